//! Type plans: flat programs that move messages between memory and CDR.

mod compile;
mod copy;
mod decode;
mod encode;
mod run;
mod slot;

pub(crate) use copy::copy;

use crate::{Error, Fault, KeyEncoding, KeyHasher, StructLayout, StructType, TypeError};
use crate::{Extensibility, Format};
use petrel_buffer::{View, HEADER_LEN};
use run::Run;
use slot::Slot;
use std::ffi::c_void;
use std::sync::Arc;

/// One step of a program. Nested structs are flattened, so offsets count from the start of the
/// message, or of the element that the program is for.
#[derive(Debug)]
#[repr(u8)]
enum Op {
    Run(Run),
    String(Slot),
    WString(Slot),
    /// A sequence of one-byte primitives.
    Bytes {
        slot: Slot,
        is_bool: bool,
    },
    Sequence(Slot, Elements),
    Array {
        offset: usize,
        len: usize,
        elements: Elements,
        path: Box<str>,
    },
}

#[derive(Debug)]
struct Elements {
    /// Bytes from one element to the next in memory.
    stride: usize,
    /// A floor on an element's serialized bytes.
    min_size: usize,
    program: Box<[Op]>,
}

impl Op {
    /// Adds this step's field to the path of `error`. A run names its fields by itself.
    #[cold]
    fn locate(&self, error: Error) -> Error {
        match self {
            Self::Run(_) => error,
            Self::Array { path, .. } => error.within(path),
            Self::String(slot)
            | Self::WString(slot)
            | Self::Bytes { slot, .. }
            | Self::Sequence(slot, _) => error.within(&slot.path),
        }
    }
}

/// The codec of one type in one memory layout. It never allocates, except through a message's own
/// containers and to describe an error.
#[derive(Debug)]
pub struct Plan {
    program: Box<[Op]>,
    fixed_size: Option<usize>,
    max_size: Option<usize>,
    is_plain: bool,
    key: Option<KeyHasher>,
    ty: Arc<StructType>,
    layout: Arc<StructLayout>,
}

impl Plan {
    pub fn compile(
        ty: Arc<StructType>,
        layout: Arc<StructLayout>,
        key_encoding: KeyEncoding,
    ) -> Result<Self, TypeError> {
        if ty.preferred_version() != crate::Version::Xcdr1 {
            return Err(TypeError::new(ty.name(), "is not final"));
        }
        let program = compile::program(&ty, &layout)?;
        let max_size = ty.max_serialized_size();
        let is_fixed = ty.is_fixed();
        Ok(Self {
            is_plain: is_fixed && compile::plain_end(&program, 0, 0).is_some(),
            program,
            fixed_size: max_size.filter(|_| is_fixed),
            max_size,
            key: KeyHasher::new(&ty, key_encoding),
            ty,
            layout,
        })
    }

    pub fn ty(&self) -> &Arc<StructType> {
        &self.ty
    }

    pub fn layout(&self) -> &Arc<StructLayout> {
        &self.layout
    }

    /// Bytes of a message in memory.
    #[inline]
    pub fn native_size(&self) -> usize {
        self.layout.size
    }

    /// Whether every field lies in memory where it lies in the serialized body. Such a message
    /// can be built in place, after [`Plan::HEADER`]. It may end in padding that the body lacks.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.is_plain
    }

    /// The encapsulation header that `serialize` writes.
    pub const HEADER: [u8; HEADER_LEN] = [0, Format::XCDR1.id(Extensibility::Final) as u8, 0, 0];

    /// The bytes of every sample, header included, if the type has no string or sequence.
    #[inline]
    pub fn fixed_size(&self) -> Option<usize> {
        self.fixed_size
    }

    /// The most bytes of a sample, header included, if the type is bounded.
    #[inline]
    pub fn max_serialized_size(&self) -> Option<usize> {
        self.max_size
    }

    #[inline]
    pub fn is_keyed(&self) -> bool {
        self.key.is_some()
    }

    /// The instance of a serialized sample: all zeros if the type has no key.
    pub fn key_hash(&self, sample: View) -> Result<[u8; 16], Error> {
        self.key.as_ref().map_or(Ok([0; 16]), |key| key.hash(sample))
    }

    /// The exact bytes that `serialize` writes if it accepts `message`, header included.
    ///
    /// # Safety
    /// `message` must be a valid message in the plan's layout, which nothing changes meanwhile,
    /// and the layout's functions must keep their contracts.
    #[inline]
    pub unsafe fn serialized_size(&self, message: *const c_void) -> usize {
        self.fixed_size.unwrap_or_else(|| {
            // SAFETY: the caller vouches for the message.
            unsafe { encode::measure(&self.program, message.cast(), 0) }.saturating_add(HEADER_LEN)
        })
    }

    /// Refuses what `serialize` would refuse, without writing anything.
    ///
    /// # Safety
    /// As for [`Plan::serialized_size`].
    pub unsafe fn validate(&self, message: *const c_void) -> Result<(), Error> {
        // SAFETY: the caller vouches for the message.
        unsafe { encode::validate(&self.program, message.cast()) }
    }

    /// Writes header and body to the start of `buffer`, and returns their length. Padding is zeroed.
    ///
    /// # Safety
    /// As for [`Plan::serialized_size`].
    #[inline]
    pub unsafe fn serialize(
        &self,
        message: *const c_void,
        buffer: &mut [u8],
    ) -> Result<usize, Error> {
        if buffer.len() < HEADER_LEN {
            return Err(Fault::BufferTooSmall.into());
        }
        let (header, body) = buffer.split_at_mut(HEADER_LEN);
        header.copy_from_slice(&Self::HEADER);
        // SAFETY: the caller vouches for the message.
        Ok(HEADER_LEN + unsafe { encode::write(&self.program, message.cast(), body) }?)
    }

    /// Replaces every field of `message`. Bytes after the last field are ignored. After an error
    /// the message's values are unspecified, but it can be destroyed or filled again.
    ///
    /// # Safety
    /// `message` must be a valid message in the plan's layout, outside `sample`, which nothing else
    /// uses meanwhile, and the layout's functions must keep their contracts.
    #[inline]
    pub unsafe fn deserialize(&self, sample: View, message: *mut c_void) -> Result<(), Error> {
        // SAFETY: the caller vouches for the message.
        unsafe { decode::read(&self.program, sample, message.cast()) }
    }
}

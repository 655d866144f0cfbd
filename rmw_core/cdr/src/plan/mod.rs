//! Type plans, which move messages between memory and CDR. The types of ROS in XCDR1 get a flat
//! program, which is fastest. Every other type and format is served by a tree.

mod compile;
mod copy;
mod decode;
mod encode;
mod run;
mod slot;
mod tree;

pub(crate) use compile::native_size;
pub(crate) use copy::copy;

use crate::{Cursor, Encoder, Extensibility, Format, Layout, Type, Version};
use crate::{Error, Fault, KeyEncoding, KeyHasher, StructLayout, StructType, TypeError};
use petrel_buffer::{View, HEADER_LEN};
use run::Run;
use slot::Slot;
use std::ffi::c_void;
use std::sync::{Arc, OnceLock};
use tree::Node;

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
    program: Option<Box<[Op]>>,
    /// With a program, it is compiled only if a sample comes in another format.
    tree: OnceLock<Box<Node>>,
    fixed_size: Option<usize>,
    max_size: Option<usize>,
    is_plain: bool,
    key: Option<Arc<KeyHasher>>,
    ty: Arc<StructType>,
    layout: Arc<StructLayout>,
}

impl Plan {
    pub fn compile(
        ty: Arc<StructType>,
        layout: Arc<StructLayout>,
        key_encoding: KeyEncoding,
    ) -> Result<Self, TypeError> {
        if layout.size > compile::MAX_NATIVE_SIZE {
            return Err(TypeError::new(ty.name(), "is larger than 2 GiB"));
        }
        let (program, tree) = match ty.is_simple() {
            true => (Some(compile::program(&ty, &layout)?), OnceLock::new()),
            false => (None, Self::compile_tree(&ty, &layout)?.into()),
        };
        let max_size = ty.max_serialized_size().filter(|_| program.is_some());
        let fixed_program = program.as_ref().filter(|_| ty.is_fixed());
        Ok(Self {
            is_plain: fixed_program.is_some_and(|ops| compile::plain_end(ops, 0, 0).is_some()),
            fixed_size: max_size.filter(|_| ty.is_fixed()),
            key: KeyHasher::new(&ty, key_encoding).map(Arc::new),
            program,
            tree,
            max_size,
            ty,
            layout,
        })
    }

    fn compile_tree(
        ty: &Arc<StructType>,
        layout: &Arc<StructLayout>,
    ) -> Result<Box<Node>, TypeError> {
        Node::compile(&Type::Struct(ty.clone()), &Layout::Struct(layout.clone()), "").map(Box::new)
    }

    fn tree(&self) -> &Node {
        self.tree.get_or_init(|| {
            Self::compile_tree(&self.ty, &self.layout).expect("the program has checked the layout")
        })
    }

    /// The format that [`Plan::serialize`] writes.
    #[inline]
    pub fn format(&self) -> Format {
        Format { version: self.ty.preferred_version(), ..Format::XCDR1 }
    }

    pub fn keys(&self) -> Option<&Arc<KeyHasher>> {
        self.key.as_ref()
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

    /// The encapsulation header of a plain message.
    pub const HEADER: [u8; HEADER_LEN] = [0, Format::XCDR1.id(Extensibility::Final) as u8, 0, 0];

    /// The bytes of every sample, header included, if the type has no string or sequence.
    #[inline]
    pub fn fixed_size(&self) -> Option<usize> {
        self.fixed_size
    }

    /// The most bytes of a sample, header included, if the type is bounded and one that ROS could have.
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
        // SAFETY: the caller vouches for the message.
        self.fixed_size.unwrap_or_else(|| unsafe {
            match &self.program {
                Some(ops) => encode::measure(ops, message.cast(), 0).saturating_add(HEADER_LEN),
                None => self.serialize_as(self.format(), message, &mut []).unwrap_or(HEADER_LEN),
            }
        })
    }

    /// Refuses what `serialize` would refuse, without writing anything.
    ///
    /// # Safety
    /// As for [`Plan::serialized_size`].
    pub unsafe fn validate(&self, message: *const c_void) -> Result<(), Error> {
        // SAFETY: the caller vouches for the message.
        unsafe {
            match &self.program {
                Some(program) => encode::validate(program, message.cast()),
                None => self.serialize_as(self.format(), message, &mut []).map(drop),
            }
        }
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
        let Some(program) = &self.program else {
            // SAFETY: the caller vouches for the message.
            let len = unsafe { self.serialize_as(self.format(), message, buffer) }?;
            return if len <= buffer.len() { Ok(len) } else { Err(Fault::BufferTooSmall.into()) };
        };
        if buffer.len() < HEADER_LEN {
            return Err(Fault::BufferTooSmall.into());
        }
        let (header, body) = buffer.split_at_mut(HEADER_LEN);
        header.copy_from_slice(&Self::HEADER);
        // SAFETY: the caller vouches for the message.
        Ok(HEADER_LEN + unsafe { encode::write(program, message.cast(), body) }?)
    }

    /// Writes a sample in any format, and returns its length. If `buffer` is shorter than that it
    /// holds nothing of use, so an empty one measures.
    ///
    /// # Safety
    /// As for [`Plan::serialized_size`].
    #[inline(never)]
    pub unsafe fn serialize_as(
        &self,
        format: Format,
        message: *const c_void,
        buffer: &mut [u8],
    ) -> Result<usize, Error> {
        // SAFETY: the caller vouches for the message.
        let body = |encoder: &mut Encoder| unsafe { self.tree().write(message.cast(), encoder) };
        Encoder::sample(buffer, format, self.ty.extensibility(), body)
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
        unsafe {
            if let Some(program) = &self.program {
                let cursor = Cursor::open(sample, Extensibility::Final)?;
                if cursor.format().version == Version::Xcdr1 {
                    return decode::read(program, cursor, message.cast());
                }
            }
            self.read_tree(sample, message)
        }
    }

    #[inline(never)]
    unsafe fn read_tree(&self, sample: View, message: *mut c_void) -> Result<(), Error> {
        let mut cursor = Cursor::open(sample, self.ty.extensibility())?;
        // SAFETY: as for `deserialize`.
        unsafe { self.tree().read(message.cast(), &mut cursor) }
    }
}

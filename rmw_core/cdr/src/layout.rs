//! Where a program keeps a sample in memory. A layout has the same shape as its [`crate::Type`].

use std::ffi::c_void;
use std::sync::Arc;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Layout {
    /// Also an enum, which is an `i32`.
    Primitive,
    /// A string of bytes, or a wide string of 16-bit units.
    Text(Container),
    /// Elements side by side, in place.
    Array(Box<Layout>),
    Sequence(Container, Box<Layout>),
    /// Also a union: its discriminator, then its cases. Those without containers may overlap.
    Struct(Arc<StructLayout>),
    /// An optional member, with the offset in its struct of a bool that tells if it is present.
    Optional {
        presence: usize,
        value: Box<Layout>,
    },
}

impl Layout {
    /// The bytes of a value of `ty` in memory, if this is a layout for it.
    pub fn size(&self, ty: &crate::Type) -> Option<usize> {
        crate::plan::native_size(ty, self, "").ok()
    }

    pub fn has_containers(&self) -> bool {
        match self {
            Self::Primitive => false,
            Self::Text(_) | Self::Sequence(..) => true,
            Self::Array(inner) | Self::Optional { value: inner, .. } => inner.has_containers(),
            Self::Struct(inner) => inner.members.iter().any(|each| each.layout.has_containers()),
        }
    }
}

#[derive(Clone, Debug)]
pub struct StructLayout {
    /// Bytes, with trailing padding.
    pub size: usize,
    pub members: Vec<MemberLayout>,
}

#[derive(Clone, Debug)]
pub struct MemberLayout {
    pub offset: usize,
    pub layout: Layout,
}

/// Returns the first element of a container, and stores their number in `len`.
pub type SpanFn = unsafe extern "C" fn(
    context: *const c_void,
    container: *const c_void,
    len: *mut usize,
) -> *const c_void;

/// Writes one byte to `target` for each element of a container.
pub type ExportFn =
    unsafe extern "C" fn(context: *const c_void, container: *const c_void, target: *mut u8);

/// Gives a container `len` elements, or returns false. Their values are about to be replaced: only
/// the containers inside them must be valid. A string also gets its terminator.
pub type ResizeFn = unsafe extern "C" fn(
    context: *const c_void,
    container: *mut c_void,
    len: usize,
    element_size: usize,
) -> bool;

/// Replaces a container's one-byte elements, or returns false. For a bool, non-zero is true.
pub type AssignFn = unsafe extern "C" fn(
    context: *const c_void,
    container: *mut c_void,
    source: *const u8,
    len: usize,
) -> bool;

/// How to find the elements of a container. Where its fields are declared, a container that
/// already has the right length is overwritten without any call.
#[derive(Clone, Copy, Debug)]
pub enum Access {
    /// The offsets of a pointer to the first element, and of a `usize` that counts them.
    Counted { data: usize, len: usize },
    /// The offsets of pointers to the first element and past the last.
    Range { begin: usize, end: usize },
    /// Contiguous elements that only a call can find.
    Call(SpanFn),
    /// One-byte elements that are stored in some other form, such as bits. The span gives only
    /// their number.
    Packed(SpanFn, ExportFn),
}

/// A string or sequence type of the program. It needs `resize`, or `assign` if its elements are
/// one-byte primitives. Given both, `assign` is used where it can be.
#[derive(Clone, Copy, Debug)]
pub struct Container {
    /// Bytes of the container itself.
    pub size: usize,
    pub access: Access,
    pub resize: Option<ResizeFn>,
    pub assign: Option<AssignFn>,
    /// The first argument of each function, on any thread.
    pub context: *const c_void,
}

// SAFETY: `context` is only handed to the functions, which callers of a plan vouch for.
unsafe impl Send for Container {}
// SAFETY: as for Send.
unsafe impl Sync for Container {}

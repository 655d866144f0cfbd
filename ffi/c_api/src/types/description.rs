//! How C describes a struct and its layout.

use super::petrel_type_t;
use crate::error::{Failure, Result};
use crate::pointer::{borrow, slice, text};
use petrel_cdr::{Access, Container, KeyEncoding, Layout, Member, MemberLayout};
use petrel_cdr::{Plan, Primitive, StructLayout, StructType, Type};
use std::ffi::{c_char, c_void};
use std::fmt::Display;
use std::sync::Arc;

/// What a member, or each of its elements, is.
pub type petrel_kind_t = u32;
pub const PETREL_KIND_BOOL: petrel_kind_t = 1;
pub const PETREL_KIND_BYTE: petrel_kind_t = 2;
pub const PETREL_KIND_CHAR: petrel_kind_t = 3;
/// A UTF-16 code unit.
pub const PETREL_KIND_WCHAR: petrel_kind_t = 4;
pub const PETREL_KIND_INT8: petrel_kind_t = 5;
pub const PETREL_KIND_UINT8: petrel_kind_t = 6;
pub const PETREL_KIND_INT16: petrel_kind_t = 7;
pub const PETREL_KIND_UINT16: petrel_kind_t = 8;
pub const PETREL_KIND_INT32: petrel_kind_t = 9;
pub const PETREL_KIND_UINT32: petrel_kind_t = 10;
pub const PETREL_KIND_INT64: petrel_kind_t = 11;
pub const PETREL_KIND_UINT64: petrel_kind_t = 12;
pub const PETREL_KIND_FLOAT: petrel_kind_t = 13;
pub const PETREL_KIND_DOUBLE: petrel_kind_t = 14;
/// Sixteen bytes.
pub const PETREL_KIND_LONG_DOUBLE: petrel_kind_t = 15;
pub const PETREL_KIND_STRING: petrel_kind_t = 16;
/// A string of UTF-16 code units.
pub const PETREL_KIND_WSTRING: petrel_kind_t = 17;
pub const PETREL_KIND_STRUCT: petrel_kind_t = 18;

/// How to find the elements of a container.
pub type petrel_access_t = u32;
/// It has a pointer at `data_offset`, and a `size_t` at `end_offset` that counts the elements.
pub const PETREL_ACCESS_COUNTED: petrel_access_t = 0;
/// It has a pointer at `data_offset`, and one past the last element at `end_offset`.
pub const PETREL_ACCESS_RANGE: petrel_access_t = 1;
/// `span` finds them. With `export_bytes`, it only counts them.
pub const PETREL_ACCESS_CALL: petrel_access_t = 2;

/// How key members are serialized for their hash.
pub type petrel_key_encoding_t = u32;
/// Big-endian XCDR2, as XTypes prescribes.
pub const PETREL_KEY_STANDARD: petrel_key_encoding_t = 0;
/// XCDR1 in this machine's byte order, as `rmw_fastrtps_cpp` does it.
pub const PETREL_KEY_NATIVE_XCDR1: petrel_key_encoding_t = 1;

/// A string or sequence type of the program. It needs `resize`, or `assign` if its elements are
/// one-byte primitives. Where its fields are declared, a container that already has the right
/// length is overwritten without any call. The functions run on any thread and must not unwind.
#[repr(C)]
pub struct petrel_container_t {
    /// `sizeof` the container itself.
    pub size: usize,
    pub access: petrel_access_t,
    pub data_offset: usize,
    pub end_offset: usize,
    /// The first argument of each function.
    pub context: *const c_void,
    /// Returns the first element, and stores their number.
    pub span: Option<
        unsafe extern "C" fn(
            context: *const c_void,
            container: *const c_void,
            len: *mut usize,
        ) -> *const c_void,
    >,
    /// For one-byte elements stored in another form, such as bits: writes one byte for each.
    pub export_bytes: Option<
        unsafe extern "C" fn(context: *const c_void, container: *const c_void, target: *mut u8),
    >,
    /// Gives it `len` elements, or returns false. Their values are about to be replaced: only the
    /// containers inside them must be valid. A string also gets its terminator.
    pub resize: Option<
        unsafe extern "C" fn(
            context: *const c_void,
            container: *mut c_void,
            len: usize,
            element_size: usize,
        ) -> bool,
    >,
    /// Replaces its one-byte elements, or returns false. For a bool, non-zero is true.
    pub assign: Option<
        unsafe extern "C" fn(
            context: *const c_void,
            container: *mut c_void,
            source: *const u8,
            len: usize,
        ) -> bool,
    >,
}

/// One member of a struct. Start from zeros: what does not apply stays zero.
#[repr(C)]
pub struct petrel_member_t {
    pub name: *const c_char,
    pub offset: usize,
    pub kind: petrel_kind_t,
    pub is_key: bool,
    /// For `PETREL_KIND_STRUCT`.
    pub nested: *const petrel_type_t,
    /// For the two string kinds.
    pub string: *const petrel_container_t,
    /// Zero is unbounded.
    pub string_bound: usize,
    /// Makes the member an array of this many.
    pub array_length: usize,
    /// Makes the member a sequence: of arrays, if it also has an `array_length`.
    pub sequence: *const petrel_container_t,
    /// Zero is unbounded.
    pub sequence_bound: usize,
}

/// A final struct, with its members in the order of their declaration.
#[repr(C)]
pub struct petrel_type_description_t {
    /// The type name that DDS announces.
    pub name: *const c_char,
    /// `sizeof` the struct.
    pub size: usize,
    pub members: *const petrel_member_t,
    pub member_count: usize,
    pub key_encoding: petrel_key_encoding_t,
}

impl petrel_type_description_t {
    /// The pointers inside must be null or valid.
    pub(super) unsafe fn compile(&self) -> Result<Plan> {
        // SAFETY: the pointers are null or valid.
        let (name, described) = unsafe {
            (
                text(self.name, "the type's name")?,
                slice(self.members, self.member_count, "members")?,
            )
        };
        let key_encoding = match self.key_encoding {
            PETREL_KEY_STANDARD => KeyEncoding::Standard,
            PETREL_KEY_NATIVE_XCDR1 => KeyEncoding::NativeXcdr1,
            other => return Err(refuse(name, format_args!("unknown key encoding {other}"))),
        };
        let (mut members, mut places) = (Vec::new(), Vec::new());
        for member in described {
            // SAFETY: as above.
            let name = unsafe { text(member.name, "a member's name") }?;
            // SAFETY: as above.
            let (ty, layout) = unsafe { member.convert(name) }?;
            members.push(Member::new(name, ty).key(member.is_key));
            places.push(MemberLayout { offset: member.offset, layout });
        }
        let layout = Arc::new(StructLayout { size: self.size, members: places });
        let ty = StructType::new(name, members).map_err(Failure::invalid)?;
        Plan::compile(ty, layout, key_encoding).map_err(Failure::invalid)
    }
}

fn refuse(name: &str, cause: impl Display) -> Failure {
    Failure::invalid(format_args!("'{}': {cause}", name.escape_debug()))
}

fn primitive(kind: petrel_kind_t) -> Option<Primitive> {
    Some(match kind {
        PETREL_KIND_BOOL => Primitive::Bool,
        PETREL_KIND_BYTE => Primitive::Byte,
        PETREL_KIND_CHAR => Primitive::Char,
        PETREL_KIND_WCHAR => Primitive::WChar,
        PETREL_KIND_INT8 => Primitive::I8,
        PETREL_KIND_UINT8 => Primitive::U8,
        PETREL_KIND_INT16 => Primitive::I16,
        PETREL_KIND_UINT16 => Primitive::U16,
        PETREL_KIND_INT32 => Primitive::I32,
        PETREL_KIND_UINT32 => Primitive::U32,
        PETREL_KIND_INT64 => Primitive::I64,
        PETREL_KIND_UINT64 => Primitive::U64,
        PETREL_KIND_FLOAT => Primitive::F32,
        PETREL_KIND_DOUBLE => Primitive::F64,
        PETREL_KIND_LONG_DOUBLE => Primitive::LongDouble,
        _ => return None,
    })
}

impl petrel_member_t {
    /// The pointers inside must be null or valid.
    unsafe fn convert(&self, name: &str) -> Result<(Type, Layout)> {
        let count = |count: usize| match u32::try_from(count) {
            Ok(count) => Ok((count != 0).then_some(count)),
            Err(_) => Err(refuse(name, format_args!("{count} elements are too many for CDR"))),
        };
        // SAFETY: the pointers are null or valid.
        let (nested, string, sequence) =
            unsafe { (self.nested.as_ref(), self.string, self.sequence.as_ref()) };
        let text_layout = || {
            // SAFETY: as above.
            let string = unsafe { borrow(string, &format!("the string container of '{name}'")) }?;
            string.convert(name).map(Layout::Text)
        };
        let bound = count(self.string_bound)?;
        let (mut ty, mut layout) = match (self.kind, primitive(self.kind)) {
            (_, Some(primitive)) => (primitive.into(), Layout::Primitive),
            (PETREL_KIND_STRING, _) => (Type::String { bound }, text_layout()?),
            (PETREL_KIND_WSTRING, _) => (Type::WString { bound }, text_layout()?),
            (PETREL_KIND_STRUCT, _) => {
                let plan =
                    &nested.ok_or_else(|| Failure::null(&format!("the type of '{name}'")))?.0;
                (Type::Struct(plan.ty().clone()), Layout::Struct(plan.layout().clone()))
            }
            (kind, _) => return Err(refuse(name, format_args!("unknown kind {kind}"))),
        };
        if let Some(len) = count(self.array_length)? {
            (ty, layout) = (ty.array(len), Layout::Array(Box::new(layout)));
        }
        if let Some(sequence) = sequence {
            ty = ty.sequence(count(self.sequence_bound)?);
            layout = Layout::Sequence(sequence.convert(name)?, Box::new(layout));
        }
        Ok((ty, layout))
    }
}

impl petrel_container_t {
    fn convert(&self, name: &str) -> Result<Container> {
        let (data, end) = (self.data_offset, self.end_offset);
        let access = match (self.access, self.span, self.export_bytes) {
            (PETREL_ACCESS_COUNTED, None, None) => Access::Counted { data, len: end },
            (PETREL_ACCESS_RANGE, None, None) => Access::Range { begin: data, end },
            (PETREL_ACCESS_CALL, Some(span), None) => Access::Call(span),
            (PETREL_ACCESS_CALL, Some(span), Some(export)) => Access::Packed(span, export),
            _ => return Err(refuse(name, "the container's access does not fit its functions")),
        };
        let Self { size, resize, assign, context, .. } = *self;
        Ok(Container { size, access, resize, assign, context })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::petrel_last_error;
    use std::ffi::CStr;

    /// A struct of 32 bytes with one member, which starts as a `uint32_t`.
    fn compile(edit: impl FnOnce(&mut petrel_member_t)) -> std::result::Result<Plan, String> {
        // SAFETY: all zeros are a valid member, and the error text is terminated.
        unsafe {
            let name = b"a\0".as_ptr().cast();
            let mut member =
                petrel_member_t { name, kind: PETREL_KIND_UINT32, ..std::mem::zeroed() };
            edit(&mut member);
            let description = petrel_type_description_t {
                name: b"T\0".as_ptr().cast(),
                size: 32,
                members: &member,
                member_count: 1,
                key_encoding: PETREL_KEY_STANDARD,
            };
            let cause = |_| CStr::from_ptr(petrel_last_error()).to_string_lossy().into();
            description.compile().map_err(cause)
        }
    }

    #[test]
    fn a_keyed_array_is_plain_and_hashes_by_the_standard() {
        let plan = compile(|member| (member.array_length, member.is_key) = (2, true)).unwrap();
        assert!(plan.is_plain());
        let hash = plan.key_hash([0, 1, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0][..].into()).unwrap();
        assert_eq!(hash, [0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0]);
    }

    #[test]
    fn a_bad_member_is_refused_by_name() {
        let cause = |edit: &dyn Fn(&mut petrel_member_t)| compile(edit).unwrap_err();
        assert_eq!(cause(&|member| member.kind = 0), "'a': unknown kind 0");
        assert_eq!(cause(&|member| member.array_length = 9), "'a' reaches outside its struct");
        assert_eq!(cause(&|member| member.kind = PETREL_KIND_STRUCT), "the type of 'a' is null");
        assert_eq!(
            cause(&|member| member.kind = PETREL_KIND_STRING),
            "the string container of 'a' is null"
        );
        // SAFETY: all zeros are a valid container.
        let sequence =
            petrel_container_t { access: PETREL_ACCESS_CALL, ..unsafe { std::mem::zeroed() } };
        assert_eq!(
            cause(&|member| member.sequence = &sequence),
            "'a': the container's access does not fit its functions"
        );
    }
}

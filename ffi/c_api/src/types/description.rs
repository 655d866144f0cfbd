//! How C describes a struct and its layout.

use super::petrel_type_t;
use crate::error::{Failure, Result};
use crate::pointer::{borrow, slice, text};
use crate::values::choice;
use petrel_cdr::{Access, Container, KeyEncoding, Layout, Member, MemberLayout};
use petrel_cdr::{Case, EnumType, Extensibility, UnionType};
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
/// In memory, an `int32_t`.
pub const PETREL_KIND_ENUM: petrel_kind_t = 19;
pub const PETREL_KIND_UNION: petrel_kind_t = 20;

/// How a type may differ between a writer and a reader.
pub type petrel_extensibility_t = u32;
pub const PETREL_FINAL: petrel_extensibility_t = 0;
pub const PETREL_APPENDABLE: petrel_extensibility_t = 1;
pub const PETREL_MUTABLE: petrel_extensibility_t = 2;

/// Unions inside unions, which may point at each other.
const MAX_UNION_DEPTH: usize = 100;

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

/// One member of a struct, or a case of a union. Start from zeros: what does not apply stays zero.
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
    /// For `PETREL_KIND_ENUM`.
    pub enumeration: *const petrel_enum_description_t,
    /// For `PETREL_KIND_UNION`.
    pub choice: *const petrel_union_description_t,
    /// Without an id, it has one more than the member before it.
    pub has_id: bool,
    pub id: u32,
    pub must_understand: bool,
    pub is_optional: bool,
    /// The offset of a `bool` that tells whether an optional member is present.
    pub presence_offset: usize,
    /// The labels of a case.
    pub labels: *const i64,
    pub label_count: usize,
    /// Whether the case also has every label that no other has.
    pub is_default: bool,
}

#[repr(C)]
pub struct petrel_literal_t {
    pub name: *const c_char,
    pub value: i32,
}

/// An enum. Its first literal is its default.
#[repr(C)]
pub struct petrel_enum_description_t {
    pub name: *const c_char,
    pub literals: *const petrel_literal_t,
    pub literal_count: usize,
    /// Zero is 32.
    pub bit_bound: u16,
    pub extensibility: petrel_extensibility_t,
}

/// A union: in memory, a struct of its discriminator and its cases. Only cases without strings and
/// sequences may overlap.
#[repr(C)]
pub struct petrel_union_description_t {
    pub name: *const c_char,
    pub size: usize,
    /// The discriminator, then the cases.
    pub members: *const petrel_member_t,
    pub member_count: usize,
    pub extensibility: petrel_extensibility_t,
    /// IDL's `@nested`, which is part of a type's identity in XTypes.
    pub is_nested: bool,
}

/// A struct, with its members in the order of their declaration.
#[repr(C)]
pub struct petrel_type_description_t {
    /// The type name that DDS announces.
    pub name: *const c_char,
    /// `sizeof` the struct.
    pub size: usize,
    pub members: *const petrel_member_t,
    pub member_count: usize,
    pub key_encoding: petrel_key_encoding_t,
    pub extensibility: petrel_extensibility_t,
    /// IDL's `@nested`, which is part of a type's identity in XTypes.
    pub is_nested: bool,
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
        // SAFETY: as above.
        let (members, layout) = unsafe { convert_members(described, self.size, 0) }?;
        let ty = StructType::extensible(name, extensibility(self.extensibility)?, members);
        let ty = ty.map_err(Failure::invalid)?.nested(self.is_nested);
        Plan::compile(ty, layout, key_encoding).map_err(Failure::invalid)
    }
}

fn extensibility(number: petrel_extensibility_t) -> Result<Extensibility> {
    use Extensibility::*;
    choice(&[Final, Appendable, Mutable], number, "extensibility")
}

/// The pointers inside must be null or valid.
unsafe fn convert_members(
    described: &[petrel_member_t],
    size: usize,
    depth: usize,
) -> Result<(Vec<Member>, Arc<StructLayout>)> {
    let (mut members, mut places) = (Vec::new(), Vec::new());
    for given in described {
        // SAFETY: the pointers are null or valid.
        let name = unsafe { text(given.name, "a member's name") }?;
        // SAFETY: as above.
        let (ty, layout) = unsafe { given.convert(name, depth) }?;
        let member = Member::new(name, ty).key(given.is_key).optional(given.is_optional);
        let member = member.must_understand(given.must_understand);
        members.push(if given.has_id { member.id(given.id) } else { member });
        places.push(MemberLayout { offset: given.offset, layout });
    }
    Ok((members, Arc::new(StructLayout { size, members: places })))
}

impl petrel_enum_description_t {
    /// The pointers inside must be null or valid.
    unsafe fn convert(&self) -> Result<Type> {
        // SAFETY: the pointers are null or valid.
        let (name, literals) = unsafe {
            let literals = slice(self.literals, self.literal_count, "literals")?.iter();
            let named = literals.map(|one| Ok((text(one.name, "a literal")?.into(), one.value)));
            (text(self.name, "an enum's name")?, named.collect::<Result<_>>()?)
        };
        let bits = if self.bit_bound == 0 { 32 } else { self.bit_bound };
        let ty = EnumType::new(name, extensibility(self.extensibility)?, bits, literals);
        ty.map(Type::Enum).map_err(Failure::invalid)
    }
}

impl petrel_union_description_t {
    /// The pointers inside must be null or valid.
    unsafe fn convert(&self, depth: usize) -> Result<(Type, Layout)> {
        // SAFETY: the pointers are null or valid.
        unsafe {
            let name = text(self.name, "a union's name")?;
            if depth > MAX_UNION_DEPTH {
                return Err(refuse(name, "it contains itself, or is nested too deep"));
            }
            let described = slice(self.members, self.member_count, "members")?;
            let (members, layout) = convert_members(described, self.size, depth)?;
            let mut members = members.into_iter().zip(described);
            let (switch, _) = members.next().ok_or_else(|| refuse(name, "it has no members"))?;
            let cases = members.map(|(member, given)| {
                let labels = slice(given.labels, given.label_count, "labels")?.into();
                Ok(Case { member, labels, is_default: given.is_default })
            });
            let cases = cases.collect::<Result<_>>()?;
            let ty = UnionType::new(name, extensibility(self.extensibility)?, switch.ty, cases);
            Ok((
                Type::Union(ty.map_err(Failure::invalid)?.nested(self.is_nested)),
                Layout::Struct(layout),
            ))
        }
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
    unsafe fn convert(&self, name: &str, depth: usize) -> Result<(Type, Layout)> {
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
            // SAFETY: as above.
            (PETREL_KIND_ENUM, _) => unsafe {
                let described = borrow(self.enumeration, &format!("the enum of '{name}'"))?;
                (described.convert()?, Layout::Primitive)
            },
            // SAFETY: as above.
            (PETREL_KIND_UNION, _) => unsafe {
                borrow(self.choice, &format!("the union of '{name}'"))?.convert(depth + 1)?
            },
            (kind, _) => return Err(refuse(name, format_args!("unknown kind {kind}"))),
        };
        if let Some(len) = count(self.array_length)? {
            (ty, layout) = (ty.array(len), Layout::Array(Box::new(layout)));
        }
        if let Some(sequence) = sequence {
            ty = ty.sequence(count(self.sequence_bound)?);
            layout = Layout::Sequence(sequence.convert(name)?, Box::new(layout));
        }
        if self.is_optional {
            layout = Layout::Optional { presence: self.presence_offset, value: Box::new(layout) };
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
                extensibility: PETREL_FINAL,
                is_nested: false,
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

//! What a sample holds, regardless of language and encoding.

use crate::extent::{Extent, XCDR1_ALIGN};
use crate::TypeError;
use petrel_buffer::HEADER_LEN;
use std::collections::HashSet;
use std::sync::Arc;

/// Every walk over a type or a sample recurses at most this deep.
const MAX_DEPTH: usize = 100;
/// The most members that a type may have, counting those of nested types at each use.
const MAX_MEMBERS: usize = 1 << 18;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Primitive {
    Bool,
    Byte,
    Char,
    /// A UTF-16 code unit.
    WChar,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
    /// Sixteen bytes in the platform's own format.
    LongDouble,
}

impl Primitive {
    /// Bytes, both in memory and serialized.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::Byte | Self::Char | Self::I8 | Self::U8 => 1,
            Self::WChar | Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
            Self::LongDouble => 16,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Type {
    Primitive(Primitive),
    /// The bound counts bytes, without the terminator.
    String {
        bound: Option<u32>,
    },
    /// UTF-16. In XCDR1 a unit takes four bytes, as in Fast CDR.
    WString {
        bound: Option<u32>,
    },
    Array {
        element: Box<Type>,
        len: u32,
    },
    Sequence {
        element: Box<Type>,
        bound: Option<u32>,
    },
    Struct(Arc<StructType>),
}

impl From<Primitive> for Type {
    fn from(primitive: Primitive) -> Self {
        Self::Primitive(primitive)
    }
}

impl Type {
    pub fn array(self, len: u32) -> Self {
        Self::Array { element: Box::new(self), len }
    }

    pub fn sequence(self, bound: Option<u32>) -> Self {
        Self::Sequence { element: Box::new(self), bound }
    }

    /// Whether every value takes the same room.
    pub(crate) fn is_fixed(&self) -> bool {
        match self {
            Self::Primitive(_) => true,
            Self::Array { element, .. } => element.is_fixed(),
            Self::Struct(ty) => ty.members.iter().all(|member| member.ty.is_fixed()),
            Self::String { .. } | Self::WString { .. } | Self::Sequence { .. } => false,
        }
    }

    /// A floor, never zero, on the serialized bytes of a value.
    pub(crate) fn min_size(&self) -> usize {
        match self {
            Self::Primitive(primitive) => primitive.size(),
            Self::Array { element, len } => element.min_size().saturating_mul(*len as usize),
            Self::Struct(ty) => {
                ty.members.iter().fold(0, |sum, member| sum.saturating_add(member.ty.min_size()))
            }
            Self::String { .. } | Self::WString { .. } | Self::Sequence { .. } => 4,
        }
    }

    /// The room of the largest value, unless that is unbounded or beyond counting.
    pub(crate) fn max_extent(&self, max_align: usize) -> Option<Extent> {
        let of = |size| Extent::primitive(size, max_align);
        match self {
            Self::Primitive(primitive) => Some(of(primitive.size())),
            Self::String { bound } => of(4).then(&of(1).repeat((*bound)? as usize)?)?.then(&of(1)),
            Self::WString { bound } => of(4).then(&of(4).repeat((*bound)? as usize)?),
            Self::Array { element, len } => element.max_extent(max_align)?.repeat(*len as usize),
            Self::Sequence { element, bound } => {
                of(4).then(&element.max_extent(max_align)?.repeat((*bound)? as usize)?)
            }
            Self::Struct(ty) => ty.max_extent(max_align),
        }
    }

    /// The room of every value in XCDR1, if all take the same.
    pub(crate) fn fixed_extent(&self) -> Option<Extent> {
        self.is_fixed().then(|| self.max_extent(XCDR1_ALIGN))?
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member {
    pub name: String,
    pub ty: Type,
    pub is_key: bool,
}

impl Member {
    pub fn new(name: impl Into<String>, ty: impl Into<Type>) -> Self {
        Self { name: name.into(), ty: ty.into(), is_key: false }
    }

    pub fn key(self, is_key: bool) -> Self {
        Self { is_key, ..self }
    }
}

/// A final struct: the type of a topic, or of a member.
#[derive(Debug, PartialEq, Eq)]
pub struct StructType {
    name: String,
    members: Vec<Member>,
    depth: usize,
    nested_members: usize,
}

impl StructType {
    pub fn new(name: impl Into<String>, members: Vec<Member>) -> Result<Arc<Self>, TypeError> {
        let name = name.into();
        let mut names = HashSet::new();
        let (mut depth, mut nested_members) = (0, 0);
        for member in &members {
            if !names.insert(&member.name) {
                return Err(TypeError::new(&member.name, "names two members"));
            }
            let (mut ty, mut levels) = (&member.ty, 1);
            while let Type::Array { element, .. } | Type::Sequence { element, .. } = ty {
                if matches!(ty, Type::Array { len: 0, .. }) {
                    return Err(TypeError::new(&member.name, "is an array of no elements"));
                }
                (ty, levels) = (element, levels + 1);
            }
            let inner = match ty {
                Type::Struct(inner) => (inner.depth, inner.nested_members),
                _ => (0, 0),
            };
            depth = depth.max(levels + inner.0);
            nested_members += 1 + inner.1;
            if depth > MAX_DEPTH {
                return Err(TypeError::new(&name, "is nested more than 100 levels deep"));
            }
            if nested_members > MAX_MEMBERS {
                return Err(TypeError::new(&name, "has more than 262144 members in all"));
            }
        }
        if members.is_empty() {
            return Err(TypeError::new(&name, "has no members"));
        }
        Ok(Arc::new(Self { name, members, depth, nested_members }))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// Whether a member of this struct itself is a key.
    pub fn is_keyed(&self) -> bool {
        self.members.iter().any(|member| member.is_key)
    }

    /// The most bytes of a sample, header included, if the type is bounded.
    pub fn max_serialized_size(&self) -> Option<usize> {
        self.max_extent(XCDR1_ALIGN)?.at(0).checked_add(HEADER_LEN)
    }

    fn max_extent(&self, max_align: usize) -> Option<Extent> {
        let mut members = self.members.iter();
        members.try_fold(Extent::EMPTY, |sum, member| sum.then(&member.ty.max_extent(max_align)?))
    }
}

//! What a sample holds, regardless of language and encoding.

mod choices;
mod structs;

pub use choices::{Case, EnumType, UnionType};
pub(crate) use structs::MAX_DEPTH;
pub use structs::{Member, StructType};

use crate::extent::Extent;
use crate::Form;
use std::sync::Arc;
use structs::Contents;

/// How a type may differ between a writer and a reader.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Extensibility {
    #[default]
    Final,
    /// Members may be added or dropped at the end.
    Appendable,
    /// Members may be added, dropped and reordered, since each is serialized with its id.
    Mutable,
}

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

    /// Whether `label` is a value of this integer. The upper half of `U64` counts as negative.
    pub(crate) fn holds(self, label: i64) -> bool {
        match self {
            Self::Bool => matches!(label, 0 | 1),
            Self::I8 => i8::try_from(label).is_ok(),
            Self::I16 => i16::try_from(label).is_ok(),
            Self::I32 => i32::try_from(label).is_ok(),
            _ => self.size() >= 8 || label >> (8 * self.size()) == 0,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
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
    Enum(Arc<EnumType>),
    Union(Arc<UnionType>),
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

    #[inline]
    pub fn form(&self) -> Form {
        let primitive = |ty: &Self| match ty {
            Self::Primitive(primitive) => Some(*primitive),
            _ => None,
        };
        match self {
            Self::Primitive(primitive) => Form::Primitive(*primitive),
            Self::Enum(ty) => Form::Enum(ty.holder()),
            Self::String { .. } | Self::WString { .. } => Form::Text,
            Self::Array { .. } => Form::Array(primitive(self.flattened().0)),
            Self::Sequence { element, .. } => Form::Sequence(primitive(element)),
            Self::Struct(_) | Self::Union(_) => Form::Aggregate,
        }
    }

    /// The element of an array's last dimension, and how many there are in all dimensions.
    /// Anything else is one of itself.
    #[inline]
    pub fn flattened(&self) -> (&Self, usize) {
        let (mut ty, mut count) = (self, 1usize);
        while let Self::Array { element, len } = ty {
            (ty, count) = (element, count.saturating_mul(*len as usize));
        }
        (ty, count)
    }

    /// The default of an enum or an integer.
    pub fn default_label(&self) -> i64 {
        match self {
            Self::Enum(ty) => ty.literals()[0].1.into(),
            _ => 0,
        }
    }

    pub(crate) fn extensibility(&self) -> Extensibility {
        match self {
            Self::Struct(ty) => ty.extensibility(),
            Self::Union(ty) => ty.extensibility(),
            _ => Extensibility::Final,
        }
    }

    fn contents(&self) -> Contents {
        match self {
            Self::Struct(ty) => ty.contents,
            Self::Union(ty) => ty.contents,
            _ => Contents::default(),
        }
    }

    /// A floor, never zero, on the serialized bytes of a value.
    pub(crate) fn min_size(&self) -> usize {
        match self {
            Self::Primitive(primitive) => primitive.size(),
            Self::Array { element, len } => element.min_size().saturating_mul(*len as usize),
            Self::Struct(ty) if !ty.contents.has_parameters && !ty.contents.has_appendable => {
                ty.members().iter().fold(0, |sum, member| sum.saturating_add(member.ty.min_size()))
            }
            Self::String { .. } | Self::WString { .. } | Self::Sequence { .. } => 4,
            Self::Struct(_) | Self::Enum(_) | Self::Union(_) => 1,
        }
    }

    /// The room of the largest value in XCDR1, unless that is unbounded or beyond counting.
    fn max_extent(&self) -> Option<Extent> {
        let of = Extent::primitive;
        match self {
            Self::Primitive(primitive) => Some(of(primitive.size())),
            Self::Enum(ty) => Some(of(ty.holder().size())),
            Self::String { bound } => of(4).then(&of(1).repeat((*bound)? as usize)?)?.then(&of(1)),
            Self::WString { bound } => of(4).then(&of(4).repeat((*bound)? as usize)?),
            Self::Array { element, len } => element.max_extent()?.repeat(*len as usize),
            Self::Sequence { element, bound } => {
                of(4).then(&element.max_extent()?.repeat((*bound)? as usize)?)
            }
            Self::Struct(ty) => ty.max_extent(),
            Self::Union(_) => None,
        }
    }

    /// The room of every value in XCDR1, if all take the same.
    fn fixed_extent(&self) -> Option<Extent> {
        match self {
            Self::Primitive(_) | Self::Enum(_) => self.max_extent(),
            Self::Array { element, len } => element.fixed_extent()?.repeat(*len as usize),
            _ => self.known_extent().copied(),
        }
    }

    /// The fixed extent of a struct, which costs nothing to ask for.
    #[inline]
    pub(crate) fn known_extent(&self) -> Option<&Extent> {
        match self {
            Self::Struct(ty) => ty.fixed_extent.as_ref(),
            _ => None,
        }
    }
}

//! The serialized forms (XTypes 1.3, 7.4.3), and what the encoder and the cursor agree on.

use crate::extent::{XCDR1_ALIGN, XCDR2_ALIGN};
use crate::{Extensibility, Fault, Member, Primitive};
use petrel_buffer::View;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    Xcdr1,
    Xcdr2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    Big,
    Little,
}

impl ByteOrder {
    pub const NATIVE: Self = if cfg!(target_endian = "big") { Self::Big } else { Self::Little };
}

impl Default for ByteOrder {
    fn default() -> Self {
        Self::NATIVE
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub version: Version,
    pub order: ByteOrder,
}

impl Format {
    /// In this machine's byte order.
    pub const XCDR1: Self = Self { version: Version::Xcdr1, order: ByteOrder::NATIVE };
    /// In this machine's byte order.
    pub const XCDR2: Self = Self { version: Version::Xcdr2, order: ByteOrder::NATIVE };

    /// The format that the encapsulation header of `sample` names.
    #[inline(always)]
    pub fn of(sample: View) -> Result<Self, Fault> {
        Self::from_id(sample.read(0).map(u16::from_be_bytes).ok_or(Fault::Truncated)?)
    }

    #[inline(always)]
    pub(crate) fn from_id(id: u16) -> Result<Self, Fault> {
        let version = match id {
            0..=3 => Version::Xcdr1,
            6..=11 => Version::Xcdr2,
            _ => return Err(Fault::Encapsulation(id)),
        };
        Ok(Self { version, order: if id & 1 == 0 { ByteOrder::Big } else { ByteOrder::Little } })
    }

    /// The encapsulation id of a sample whose type has this extensibility.
    #[inline(always)]
    pub(crate) const fn id(self, extensibility: Extensibility) -> u16 {
        self.order as u16
            + match (self.version, extensibility) {
                (Version::Xcdr1, Extensibility::Mutable) => 2,
                (Version::Xcdr1, _) => 0,
                (Version::Xcdr2, Extensibility::Final) => 6,
                (Version::Xcdr2, Extensibility::Appendable) => 8,
                (Version::Xcdr2, Extensibility::Mutable) => 10,
            }
    }

    #[inline(always)]
    pub(crate) fn is_xcdr2(self) -> bool {
        self.version == Version::Xcdr2
    }

    #[inline(always)]
    pub(crate) fn is_swapped(self) -> bool {
        self.order != ByteOrder::NATIVE
    }

    /// The alignment of a primitive of `size` bytes.
    #[inline(always)]
    pub(crate) fn align(self, size: usize) -> usize {
        size.min(if self.is_xcdr2() { XCDR2_ALIGN } else { XCDR1_ALIGN })
    }
}

/// As much of a type as decides on the headers around its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Primitive(Primitive),
    /// With the integer that holds it.
    Enum(Primitive),
    Text,
    /// With its element, if that is a primitive.
    Sequence(Option<Primitive>),
    /// With the element of its last dimension, if that is a primitive.
    Array(Option<Primitive>),
    /// A struct or a union.
    Aggregate,
}

impl Form {
    pub const fn primitive(self) -> Option<Primitive> {
        match self {
            Self::Primitive(primitive) => Some(primitive),
            _ => None,
        }
    }

    pub const fn sequence(self) -> Self {
        Self::Sequence(self.primitive())
    }

    /// An array of arrays is one array with several dimensions.
    pub const fn array(self) -> Self {
        match self {
            Self::Array(_) => self,
            _ => Self::Array(self.primitive()),
        }
    }

    /// The integer that holds a value, if the type can be a union's discriminator.
    pub const fn label_holder(self) -> Option<Primitive> {
        match self {
            Self::Primitive(Primitive::F32 | Primitive::F64 | Primitive::LongDouble) => None,
            Self::Primitive(holder) | Self::Enum(holder) => Some(holder),
            _ => None,
        }
    }

    /// Whether this is a collection before which XCDR2 puts its length in bytes.
    #[inline(always)]
    pub(crate) const fn is_delimited(self) -> bool {
        matches!(self, Self::Sequence(None) | Self::Array(None))
    }

    /// How an XCDR2 member header tells the length of a value.
    #[inline(always)]
    pub(crate) const fn length_code(self) -> u32 {
        match self {
            Self::Primitive(primitive) | Self::Enum(primitive) if primitive.size() <= 8 => {
                primitive.size().trailing_zeros()
            }
            Self::Text | Self::Sequence(None) | Self::Array(None) => 5,
            Self::Sequence(Some(element)) => match element.size() {
                1 => 5,
                4 => 6,
                8 => 7,
                _ => LENGTH_FOLLOWS,
            },
            _ => LENGTH_FOLLOWS,
        }
    }
}

/// As much of a member as decides on the header before its value.
#[derive(Clone, Copy, Debug)]
pub struct Tag {
    pub id: u32,
    pub form: Form,
    pub is_optional: bool,
    pub must_understand: bool,
}

impl Tag {
    /// Of a union's discriminator.
    pub const fn discriminator(holder: Primitive) -> Self {
        Self { id: 0, form: Form::Primitive(holder), is_optional: false, must_understand: true }
    }
}

impl From<&Member> for Tag {
    #[inline]
    fn from(member: &Member) -> Self {
        let Member { id, is_optional, must_understand, is_key, .. } = *member;
        Self { id, form: member.ty.form(), is_optional, must_understand: must_understand || is_key }
    }
}

/// The length code of an XCDR2 member whose length has a word of its own.
pub(crate) const LENGTH_FOLLOWS: u32 = 4;
pub(crate) const MEMBER_MUST_UNDERSTAND: u32 = 1 << 31;

/// The ids and flags of XCDR1's parameter headers. In a long header the flags are 16 bits higher.
pub(crate) mod parameter {
    pub const FIRST_RESERVED: u16 = 0x3f00;
    pub const LONG: u16 = 0x3f01;
    pub const END: u16 = 0x3f02;
    pub const IGNORE: u16 = 0x3f03;
    pub const ID_MASK: u16 = 0x3fff;
    pub const MUST_UNDERSTAND: u16 = 0x4000;
    pub const VENDOR: u16 = 0x8000;
}

//! The constants of XTypes annex B, and the XCDR2 idioms that its types repeat.

use petrel_cdr::{ByteOrder, Cursor, Encoder, Error, Extensibility, Fault, Form, Format};
use petrel_cdr::{Primitive, Tag, Version};

pub type Outcome = Result<(), Error>;

/// Hashes are taken of this form, so it is the only one that is written.
pub const CANONICAL: Format = xcdr2(ByteOrder::Little);
/// Any form that XCDR2 starts with a count of bytes.
const DELIMITED: Form = Form::Sequence(None);
pub const NAME_BOUND: u32 = 256;

pub const fn xcdr2(order: ByteOrder) -> Format {
    Format { version: Version::Xcdr2, order }
}

/// Kinds of types and identifiers. The kind after a small one is its large twin.
pub mod kind {
    pub const NONE: u8 = 0x00;
    pub const ALIAS: u8 = 0x30;
    pub const ENUM: u8 = 0x40;
    pub const BITMASK: u8 = 0x41;
    pub const STRUCT: u8 = 0x51;
    pub const UNION: u8 = 0x52;
    pub const BITSET: u8 = 0x53;
    pub const SEQUENCE: u8 = 0x60;
    pub const ARRAY: u8 = 0x61;
    pub const MAP: u8 = 0x62;
    pub const SMALL_STRING: u8 = 0x70;
    pub const SMALL_WSTRING: u8 = 0x72;
    pub const SMALL_SEQUENCE: u8 = 0x80;
    pub const SMALL_ARRAY: u8 = 0x90;
    pub const SMALL_MAP: u8 = 0xa0;
    pub const RECURSIVE: u8 = 0xb0;
    /// Of a collection that has the same identifier in both equivalences.
    pub const BOTH: u8 = 0xf3;
}

/// The flags of a member.
pub mod flag {
    /// A sample with a value that the reader's type cannot hold is dropped.
    pub const DISCARD: u16 = 1;
    pub const OPTIONAL: u16 = 1 << 3;
    pub const MUST_UNDERSTAND: u16 = 1 << 4;
    pub const KEY: u16 = 1 << 5;
    pub const DEFAULT: u16 = 1 << 6;
}

/// Each at the index that is its kind.
pub const PRIMITIVES: [Option<Primitive>; 18] = {
    use Primitive::*;
    [
        None,
        Some(Bool),
        Some(Byte),
        Some(I16),
        Some(I32),
        Some(I64),
        Some(U16),
        Some(U32),
        Some(U64),
        Some(F32),
        Some(F64),
        Some(LongDouble),
        Some(I8),
        Some(U8),
        None,
        None,
        Some(Char),
        Some(WChar),
    ]
};

pub fn type_flags(extensibility: Extensibility) -> u16 {
    match extensibility {
        Extensibility::Final => 1,
        Extensibility::Appendable => 2,
        Extensibility::Mutable => 4,
    }
}

pub fn extensibility(type_flags: u16) -> Extensibility {
    match type_flags & 7 {
        1 => Extensibility::Final,
        4 => Extensibility::Mutable,
        _ => Extensibility::Appendable,
    }
}

/// Of a member of a mutable struct. Its length gets a word of its own, which suits any value.
pub const fn tag(id: u32) -> Tag {
    Tag { id, form: Form::Aggregate, is_optional: false, must_understand: false }
}

/// The bytes that `body` writes. It runs twice.
pub fn to_vec(body: impl Fn(&mut Encoder) -> Outcome) -> Result<Vec<u8>, Error> {
    let mut measure = Encoder::new(&mut [], CANONICAL);
    body(&mut measure)?;
    let mut bytes = vec![0; measure.position()];
    body(&mut Encoder::new(&mut bytes, CANONICAL))?;
    Ok(bytes)
}

pub trait Write {
    fn u16(&mut self, value: u16);

    fn octets(&mut self, bytes: &[u8]);

    /// An appendable struct or union.
    fn delimited(&mut self, body: impl FnOnce(&mut Self) -> Outcome) -> Outcome;

    /// A sequence of anything but primitives.
    fn list<T>(&mut self, items: &[T], each: impl Fn(&mut Self, &T) -> Outcome) -> Outcome;
}

impl Write for Encoder<'_> {
    fn u16(&mut self, value: u16) {
        self.primitive(value.to_ne_bytes());
    }

    fn octets(&mut self, bytes: &[u8]) {
        self.primitives(1, bytes.into());
    }

    fn delimited(&mut self, body: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        self.collection(DELIMITED, body)
    }

    fn list<T>(&mut self, items: &[T], each: impl Fn(&mut Self, &T) -> Outcome) -> Outcome {
        self.delimited(|out| {
            out.length(items.len(), None)?;
            items.iter().try_for_each(|item| each(out, item))
        })
    }
}

pub trait Read: Sized {
    fn u8(&mut self) -> Result<u8, Fault>;

    fn u16(&mut self) -> Result<u16, Fault>;

    fn octets<const N: usize>(&mut self) -> Result<[u8; N], Fault>;

    /// Steps over an appendable value, and returns a cursor for its members.
    fn delimited(&mut self) -> Result<Self, Error>;

    /// Steps over a sequence of anything but primitives. Returns its length and its elements.
    fn list(&mut self) -> Result<(usize, Self), Error>;
}

impl Read for Cursor<'_> {
    fn u8(&mut self) -> Result<u8, Fault> {
        self.primitive().map(u8::from_ne_bytes)
    }

    fn u16(&mut self) -> Result<u16, Fault> {
        self.primitive().map(u16::from_ne_bytes)
    }

    fn octets<const N: usize>(&mut self) -> Result<[u8; N], Fault> {
        self.take(N)?.read(0).ok_or(Fault::Truncated)
    }

    fn delimited(&mut self) -> Result<Self, Error> {
        self.collection(DELIMITED, |inner| Ok(*inner))
    }

    fn list(&mut self) -> Result<(usize, Self), Error> {
        let mut elements = self.delimited()?;
        Ok((elements.length(usize::MAX, 1)?, elements))
    }
}

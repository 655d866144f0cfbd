//! Type objects, and the hashes that name them (XTypes 1.3, 7.3.4).

use crate::wire::{extensibility, kind, xcdr2, Outcome, Read, Write, CANONICAL};
use md5::{Digest, Md5};
use petrel_cdr::Extensibility::Final;
use petrel_cdr::{ByteOrder, Cursor, Encoder, Error, Fault};
use std::collections::HashMap;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub enum Equivalence {
    /// What matching needs. Names are only hashes.
    Minimal = 0xf1,
    Complete = 0xf2,
}

impl Equivalence {
    pub(crate) fn from_kind(kind: u8) -> Option<Self> {
        [Self::Minimal, Self::Complete].into_iter().find(|each| *each as u8 == kind)
    }
}

/// The identifier of a type that has a type object.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TypeId {
    pub equivalence: Equivalence,
    pub hash: [u8; 14],
}

impl TypeId {
    pub(crate) fn write(&self, out: &mut Encoder) {
        out.octets(&[self.equivalence as u8]);
        out.octets(&self.hash);
    }

    /// `None` for an identifier that is not a hash. The cursor is then of no further use.
    pub(crate) fn read(cursor: &mut Cursor) -> Result<Option<Self>, Fault> {
        let Some(equivalence) = Equivalence::from_kind(cursor.u8()?) else { return Ok(None) };
        Ok(Some(Self { equivalence, hash: cursor.octets()? }))
    }

    /// A `TypeIdentifierWithSize`.
    pub(crate) fn write_with_size(&self, size: u32, out: &mut Encoder) -> Outcome {
        out.delimited(|out| {
            self.write(out);
            out.u32(size);
            Ok(())
        })
    }

    /// A sequence of `TypeIdentifierWithSize`, less the identifiers that are not hashes.
    pub(crate) fn read_sized_list(cursor: &mut Cursor) -> Result<Vec<(Self, u32)>, Error> {
        let (len, mut elements) = cursor.list()?;
        (0..len).filter_map(|_| Self::read_with_size(&mut elements).transpose()).collect()
    }

    pub(crate) fn read_with_size(cursor: &mut Cursor) -> Result<Option<(Self, u32)>, Error> {
        let mut fields = cursor.delimited()?;
        let Some(id) = Self::read(&mut fields)? else { return Ok(None) };
        Ok(Some((id, fields.u32()?)))
    }
}

impl fmt::Debug for TypeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}_", self.equivalence)?;
        self.hash.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

/// One serialized type object. It refers to the types inside it by their identifiers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypeObject {
    id: TypeId,
    order: ByteOrder,
    bytes: Vec<u8>,
}

pub type Objects = HashMap<TypeId, TypeObject>;

impl TypeObject {
    /// The object that has these bytes in little-endian XCDR2.
    pub fn new(equivalence: Equivalence, bytes: Vec<u8>) -> Self {
        let [hash @ .., _, _]: [u8; 16] = Md5::digest(&bytes).into();
        Self { id: TypeId { equivalence, hash }, order: CANONICAL.order, bytes }
    }

    pub fn id(&self) -> TypeId {
        self.id
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Whether this describes a final struct or union.
    pub fn is_fixed(&self) -> bool {
        let read = |mut fields: Cursor| {
            let ([_, kind], flags) = (fields.octets()?, fields.u16()?);
            Ok(matches!(kind, kind::STRUCT | kind::UNION) && extensibility(flags) == Final)
        };
        self.cursor().delimited().and_then(read) == Ok(true)
    }

    pub(crate) fn cursor(&self) -> Cursor<'_> {
        Cursor::new(self.bytes().into(), xcdr2(self.order))
    }

    /// A sequence of `TypeIdentifierTypeObjectPair`.
    pub(crate) fn write_list(objects: &[&Self], out: &mut Encoder) -> Outcome {
        out.list(objects, |out, object| {
            object.id.write(out);
            out.delimited(|out| {
                out.octets(object.bytes.get(4..).ok_or(Fault::Truncated)?);
                Ok(())
            })
        })
    }

    /// Leaves out an object that does not have the hash that it claims. Hashes are defined on
    /// little-endian bytes, so a big-endian object is taken at its word.
    pub fn read_list(cursor: &mut Cursor) -> Result<Vec<Self>, Error> {
        let (len, mut pairs) = cursor.list()?;
        let (order, mut objects) = (cursor.format().order, Vec::new());
        for _ in 0..len {
            let Some(id) = TypeId::read(&mut pairs)? else { break };
            let size = pairs.u32()?;
            let body = pairs.take(size as usize)?.to_vec();
            let object = match order {
                ByteOrder::Little => {
                    Self::new(id.equivalence, [&size.to_le_bytes(), &body[..]].concat())
                }
                ByteOrder::Big => {
                    Self { id, order, bytes: [&size.to_be_bytes(), &body[..]].concat() }
                }
            };
            objects.extend((object.id == id).then_some(object));
        }
        Ok(objects)
    }
}

/// The name of a member of which only the hash is known.
pub(crate) fn hashed_name(hash: [u8; 4]) -> String {
    format!("#{:08x}", u32::from_be_bytes(hash))
}

pub(crate) fn known_hash(name: &str) -> Option<[u8; 4]> {
    u32::from_str_radix(name.strip_prefix('#')?, 16).ok().map(u32::to_be_bytes)
}

pub(crate) fn name_hash(name: &str) -> [u8; 4] {
    known_hash(name).unwrap_or_else(|| {
        let [a, b, c, d, ..]: [u8; 16] = Md5::digest(name).into();
        [a, b, c, d]
    })
}

//! What an endpoint announces about its type (XTypes 1.3, 7.6.3.2).

use crate::wire::{tag, to_vec, xcdr2, Outcome, Read, Write};
use crate::{TypeId, TypeObject};
use petrel_cdr::Extensibility::Mutable;
use petrel_cdr::{ByteOrder, Cursor, Encoder, Error};

const MINIMAL: u32 = 0x1001;
const COMPLETE: u32 = 0x1002;
/// Petrel's own members, which others step over as in any mutable type.
const OBJECTS: u32 = 0x01e7_0001;
const FILLER: u32 = 0x01e7_0002;
/// Announcements must stay small. The other dependencies show in the objects themselves.
const MAX_LISTED: usize = 256;

/// A type and the types inside it, each with the size of its object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Family {
    pub root: (TypeId, u32),
    /// -1 if unknown. It may exceed the number listed.
    pub dependency_count: i32,
    pub dependencies: Vec<(TypeId, u32)>,
}

impl Family {
    pub(crate) fn of(closure: &[&TypeObject]) -> Self {
        let sized = |object: &&TypeObject| (object.id(), object.bytes().len() as u32);
        Self {
            root: sized(&closure[0]),
            dependency_count: closure.len() as i32 - 1,
            dependencies: closure[1..].iter().take(MAX_LISTED).map(sized).collect(),
        }
    }

    fn write(&self, out: &mut Encoder) -> Outcome {
        out.delimited(|out| {
            self.root.0.write_with_size(self.root.1, out)?;
            out.u32(self.dependency_count as u32);
            out.list(&self.dependencies, |out, (id, size)| id.write_with_size(*size, out))
        })
    }

    fn read(cursor: &mut Cursor) -> Result<Option<Self>, Error> {
        let mut fields = cursor.delimited()?;
        let Some(root) = TypeId::read_with_size(&mut fields)? else { return Ok(None) };
        let dependency_count = fields.u32()? as i32;
        let mut dependencies = TypeId::read_sized_list(&mut fields)?;
        dependencies.truncate(MAX_LISTED);
        Ok(Some(Self { root, dependency_count, dependencies }))
    }
}

/// The value of `PID_TYPE_INFORMATION`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TypeInformation {
    pub minimal: Option<Family>,
    pub complete: Option<Family>,
    /// Only Petrel has this member: the minimal objects, or none of them if they are too large.
    pub objects: Option<Vec<TypeObject>>,
}

impl TypeInformation {
    pub const PARAMETER: u16 = 0x0075;

    /// In little-endian XCDR2.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        // Fast DDS 2 expects an encapsulation header here, and gives up unless its first byte is
        // zero. If it reads on, it takes hashes for lengths and can run out of memory.
        match self.encode(false)? {
            bytes if bytes[0] == 0 => self.encode(true),
            bytes => Ok(bytes),
        }
    }

    fn encode(&self, has_filler: bool) -> Result<Vec<u8>, Error> {
        let members = |out: &mut Encoder| {
            for (id, family) in [(MINIMAL, &self.minimal), (COMPLETE, &self.complete)] {
                if let Some(family) = family {
                    out.member(Mutable, tag(id), |out| family.write(out))?;
                }
            }
            if let Some(objects) = &self.objects {
                let objects: Vec<_> = objects.iter().collect();
                out.member(Mutable, tag(OBJECTS), |out| TypeObject::write_list(&objects, out))?;
            }
            if has_filler {
                out.member(Mutable, tag(FILLER), |out| out.length(0, None))?;
            }
            Ok(())
        };
        to_vec(|out| out.aggregate(Mutable, members))
    }

    pub fn from_bytes(bytes: &[u8], order: ByteOrder) -> Result<Self, Error> {
        let has_id = |id| [MINIMAL, COMPLETE].contains(&id);
        Cursor::new(bytes.into(), xcdr2(order)).aggregate(Mutable, has_id, |members| {
            Ok(Self {
                minimal: members.read(tag(MINIMAL), Family::read)?.flatten(),
                complete: members.read(tag(COMPLETE), Family::read)?.flatten(),
                objects: members.read(tag(OBJECTS), TypeObject::read_list)?,
            })
        })
    }
}

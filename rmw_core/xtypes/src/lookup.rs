//! The messages of the TypeLookup service (XTypes 1.3, 7.6.3.3).

use crate::wire::{tag, Outcome, Read, Write, CANONICAL};
use crate::{TypeId, TypeObject};
use petrel_buffer::View;
use petrel_cdr::Extensibility::{Final, Mutable};
use petrel_cdr::{Cursor, Encoder, Error, Fault, Version};

/// The identifiers of one request that are read.
pub const MAX_IDS: usize = 1024;
const INSTANCE_NAME_BOUND: u32 = 255;

// Hashes of the operations' and members' names.
const GET_TYPES: u32 = 0x0182_52d3;
const GET_DEPENDENCIES: u32 = 0x05aa_fb31;
const TYPE_IDS: u32 = 0x0c53_6065;
const TYPES: u32 = 0x0280_4ad1;
const COMPLETE_TO_MINIMAL: u32 = 0x0b8e_6577;
const DEPENDENT_IDS: u32 = 0x0ba4_dfc9;
const CONTINUATION: u32 = 0x0508_e3d2;

/// The two forms of the service's unions. A peer reads only its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// As the specification has it.
    Appendable,
    /// As in Cyclone DDS 0.9 and 0.10.
    Final,
}

impl Dialect {
    fn write_union(
        self,
        label: u32,
        out: &mut Encoder,
        value: impl FnOnce(&mut Encoder) -> Outcome,
    ) -> Outcome {
        let body = |out: &mut Encoder| {
            out.u32(label);
            value(out)
        };
        match self {
            Self::Appendable => out.delimited(body),
            Self::Final => body(out),
        }
    }

    /// Moves to a union's value, and returns its label.
    fn enter_union(self, cursor: &mut Cursor) -> Result<u32, Error> {
        if self == Self::Appendable {
            *cursor = cursor.delimited()?;
        }
        Ok(cursor.u32()?)
    }

    /// Of the union of operations. No message is as long as an operation's hash.
    fn detect(mut cursor: Cursor) -> Result<Self, Fault> {
        let is_label = matches!(cursor.u32()?, GET_TYPES | GET_DEPENDENCIES);
        Ok(if is_label { Self::Final } else { Self::Appendable })
    }
}

/// Names a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RequestId {
    pub writer: [u8; 16],
    pub sequence: u64,
}

impl RequestId {
    /// Reads the start of a message.
    fn open(sample: View<'_>) -> Result<(Self, Cursor<'_>), Fault> {
        let mut cursor = Cursor::open(sample, Final)?;
        if cursor.format().version != Version::Xcdr2 {
            return Err(Fault::Encapsulation(cursor.format().order as u16));
        }
        let writer = cursor.octets()?;
        let sequence = u64::from(cursor.u32()?) << 32 | u64::from(cursor.u32()?);
        Ok((Self { writer, sequence }, cursor))
    }

    fn message(&self, rest: impl Fn(&mut Encoder) -> Outcome) -> Result<Vec<u8>, Error> {
        Encoder::sample_to_vec(CANONICAL, Final, |out| {
            out.octets(&self.writer);
            out.u32((self.sequence >> 32) as u32);
            out.u32(self.sequence as u32);
            rest(out)
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    GetTypes,
    GetDependencies,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub id: RequestId,
    /// See [`instance_name`].
    pub server: String,
    pub dialect: Dialect,
    pub operation: Operation,
    pub types: Vec<TypeId>,
}

/// The name of the server in the participant that has this GUID.
pub fn instance_name(participant: [u8; 16]) -> String {
    format!("dds.builtin.TOS.{:032x}", u128::from_be_bytes(participant))
}

fn read_ids(cursor: &mut Cursor) -> Result<Vec<TypeId>, Error> {
    let (len, mut ids) = cursor.list()?;
    let hashes = (0..len.min(MAX_IDS)).map_while(|_| TypeId::read(&mut ids).transpose());
    Ok(hashes.collect::<Result<_, _>>()?)
}

/// An empty sequence of octets: all dependencies come in one reply.
fn write_no_continuation(out: &mut Encoder) -> Outcome {
    out.member(Mutable, tag(CONTINUATION), |out| out.length(0, None))
}

impl Request {
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        let is_for_types = self.operation == Operation::GetTypes;
        let arguments = |out: &mut Encoder| {
            out.member(Mutable, tag(TYPE_IDS), |out| {
                out.list(&self.types, |out, id| {
                    id.write(out);
                    Ok(())
                })
            })?;
            if is_for_types {
                return Ok(());
            }
            write_no_continuation(out)
        };
        self.id.message(|out| {
            out.string(self.server.as_bytes().into(), Some(INSTANCE_NAME_BOUND))?;
            let label = if is_for_types { GET_TYPES } else { GET_DEPENDENCIES };
            self.dialect.write_union(label, out, |out| out.aggregate(Mutable, arguments))
        })
    }

    pub fn from_bytes(sample: View<'_>) -> Result<Self, Error> {
        let (id, mut cursor) = RequestId::open(sample)?;
        let server = cursor.string(INSTANCE_NAME_BOUND as usize)?.to_vec();
        let server = String::from_utf8(server).map_err(|_| Fault::NotUtf8)?;
        let dialect = Dialect::detect(cursor)?;
        let operation = match dialect.enter_union(&mut cursor)? {
            GET_TYPES => Operation::GetTypes,
            GET_DEPENDENCIES => Operation::GetDependencies,
            other => return Err(Fault::Label(other.into()).into()),
        };
        let types = cursor.aggregate(Mutable, |_| true, |all| all.read(tag(TYPE_IDS), read_ids))?;
        Ok(Self { id, server, dialect, operation, types: types.unwrap_or_default() })
    }

    /// The reply that gives these objects, or for [`Operation::GetDependencies`] their identifiers.
    pub fn reply(&self, objects: &[&TypeObject]) -> Result<Vec<u8>, Error> {
        const OK: u32 = 0;
        let types = |out: &mut Encoder| {
            out.member(Mutable, tag(TYPES), |out| TypeObject::write_list(objects, out))?;
            out.member(Mutable, tag(COMPLETE_TO_MINIMAL), |out| TypeObject::write_list(&[], out))
        };
        let dependencies = |out: &mut Encoder| {
            out.member(Mutable, tag(DEPENDENT_IDS), |out| {
                out.list(objects, |out, each| {
                    each.id().write_with_size(each.bytes().len() as u32, out)
                })
            })?;
            write_no_continuation(out)
        };
        let (label, result): (_, &dyn Fn(&mut Encoder) -> Outcome) = match self.operation {
            Operation::GetTypes => (GET_TYPES, &types),
            Operation::GetDependencies => (GET_DEPENDENCIES, &dependencies),
        };
        self.id.message(|out| {
            out.u32(OK);
            self.dialect.write_union(label, out, |out| {
                self.dialect.write_union(OK, out, |out| out.aggregate(Mutable, |out| result(out)))
            })
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reply {
    pub request: RequestId,
    pub dialect: Dialect,
    /// The result of [`Operation::GetTypes`].
    pub objects: Vec<TypeObject>,
    /// The result of [`Operation::GetDependencies`], with the sizes of the objects.
    pub dependencies: Vec<(TypeId, u32)>,
}

impl Reply {
    /// A reply that reports a failure is an error too.
    pub fn from_bytes(sample: View<'_>) -> Result<Self, Error> {
        let (request, mut cursor) = RequestId::open(sample)?;
        let exception = cursor.u32()?;
        let dialect = Dialect::detect(cursor)?;
        let _operation = dialect.enter_union(&mut cursor)?;
        let code = dialect.enter_union(&mut cursor)?;
        if exception != 0 || code != 0 {
            return Err(Fault::Label(exception.max(code).into()).into());
        }
        let has_id = |_| true;
        cursor.aggregate(Mutable, has_id, |members| {
            let objects = members.read(tag(TYPES), TypeObject::read_list)?.unwrap_or_default();
            let dependencies = members.read(tag(DEPENDENT_IDS), TypeId::read_sized_list)?;
            Ok(Self { request, dialect, objects, dependencies: dependencies.unwrap_or_default() })
        })
    }
}

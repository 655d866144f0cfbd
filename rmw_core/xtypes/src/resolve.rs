//! From a peer's type objects to a type.
//!
//! The type model has no aliases, base types or bitmasks. They become the aliased type, leading
//! members and unsigned integers, which are serialized in the same way.

use crate::object::hashed_name;
use crate::wire::{extensibility, flag, kind, Read, NAME_BOUND, PRIMITIVES};
use crate::{Equivalence, Objects, TypeId};
use petrel_cdr::{Case, Cursor, EnumType, Extensibility, Fault, Member, Primitive};
use petrel_cdr::{StructType, Type, TypeError, UnionType};
use std::collections::{BTreeSet, HashMap};
use std::mem::size_of;
use std::sync::Arc;

/// Types inside types, counting each alias, base type and collection.
const MAX_DEPTH: usize = 64;
/// Collections and array dimensions directly inside each other.
const MAX_LEVELS: usize = 16;
/// The memory of one resolved type.
const MAX_WEIGHT: usize = 8 << 20;

/// Why type objects do not make a type.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unusable {
    #[error("a type object is malformed: {0}")]
    Malformed(#[from] petrel_cdr::Error),
    #[error(transparent)]
    Invalid(#[from] TypeError),
    #[error("Petrel does not support {0}")]
    Unsupported(&'static str),
    #[error("the type is {0}")]
    Limit(&'static str),
}

impl From<Fault> for Unusable {
    fn from(fault: Fault) -> Self {
        Self::Malformed(fault.into())
    }
}

type Result<T> = std::result::Result<T, Unusable>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Resolution {
    /// `weight` is roughly the bytes of memory that the type holds.
    Done { ty: Arc<StructType>, weight: usize },
    /// These objects are needed next. They may refer to more.
    Missing(BTreeSet<TypeId>),
}

/// The struct that `root` names. Minimal objects give it names that are only hashes.
pub fn resolve(root: TypeId, objects: &Objects) -> Result<Resolution> {
    let mut resolver =
        Resolver { objects, known: HashMap::new(), missing: BTreeSet::new(), depth: 0, weight: 0 };
    let outcome = resolver.named(root);
    // A stand-in for a missing type may be what made the outcome an error.
    if !resolver.missing.is_empty() {
        return Ok(Resolution::Missing(resolver.missing));
    }
    match outcome?.ty {
        Type::Struct(ty) => Ok(Resolution::Done { ty, weight: resolver.weight }),
        _ => Err(Unusable::Unsupported("a topic type that is not a struct")),
    }
}

#[derive(Clone)]
struct Node {
    ty: Type,
    /// How many collections it is, one inside the other.
    levels: usize,
    is_bitmask: bool,
}

impl From<Type> for Node {
    fn from(ty: Type) -> Self {
        Self { ty, levels: 0, is_bitmask: false }
    }
}

impl Node {
    fn within(self, collection: impl FnOnce(Type) -> Type) -> Result<Self> {
        if self.levels == MAX_LEVELS {
            return Err(Unusable::Limit("made of more than 16 collections inside each other"));
        }
        // Unlike a collection of integers, XCDR2 starts one of bitmasks with its size.
        let element = match self.is_bitmask {
            true => Type::Struct(StructType::new("Bitmask", vec![Member::new("bits", self.ty)])?),
            false => self.ty,
        };
        Ok(Self { ty: collection(element), levels: self.levels + 1, is_bitmask: false })
    }

    fn sequence(self, bound: u32) -> Result<Self> {
        self.within(|element| element.sequence(bounded(bound)))
    }

    fn array(self, lengths: &[u32]) -> Result<Self> {
        lengths.iter().rev().try_fold(self, |node, len| node.within(|element| element.array(*len)))
    }
}

fn bounded(bound: u32) -> Option<u32> {
    (bound != 0).then_some(bound)
}

fn read_bound(cursor: &mut Cursor, is_large: bool) -> Result<u32> {
    Ok(if is_large { cursor.u32()? } else { cursor.u8()?.into() })
}

fn read_dimensions(cursor: &mut Cursor, is_large: bool) -> Result<Vec<u32>> {
    match cursor.length(MAX_LEVELS, 1)? {
        0 => Err(Unusable::Unsupported("an array without dimensions")),
        count => (0..count).map(|_| read_bound(cursor, is_large)).collect(),
    }
}

fn read_name(cursor: &mut Cursor) -> Result<String> {
    String::from_utf8(cursor.string(NAME_BOUND as usize)?.to_vec())
        .map_err(|_| Fault::NotUtf8.into())
}

fn type_name(id: TypeId, header: &mut Cursor) -> Result<String> {
    if id.equivalence == Equivalence::Minimal {
        return Ok(format!("{id:?}"));
    }
    for _annotations in 0..2 {
        if header.u8()? != 0 {
            header.delimited()?;
        }
    }
    read_name(header)
}

fn unsupported(kind: u8) -> Unusable {
    Unusable::Unsupported(match kind {
        kind::BITSET => "bitsets",
        kind::RECURSIVE => "recursive types",
        _ if kind == kind::MAP || kind & !1 == kind::SMALL_MAP => "maps",
        _ => "a kind of type that is in the type object",
    })
}

struct Resolver<'o> {
    objects: &'o Objects,
    known: HashMap<TypeId, Node>,
    missing: BTreeSet<TypeId>,
    depth: usize,
    weight: usize,
}

impl Resolver<'_> {
    fn charge(&mut self, bytes: usize) -> Result<()> {
        self.weight += bytes;
        match self.weight {
            0..=MAX_WEIGHT => Ok(()),
            _ => Err(Unusable::Limit("larger than 8 MiB")),
        }
    }

    /// The type that an identifier stands for. Every recursion passes through here.
    fn identifier(&mut self, cursor: &mut Cursor) -> Result<Node> {
        if self.depth == MAX_DEPTH {
            return Err(Unusable::Limit("nested more than 64 levels deep, or contains itself"));
        }
        self.depth += 1;
        let node = self.identifier_within(cursor)?;
        self.depth -= 1;
        self.charge(node.levels * size_of::<Type>())?;
        Ok(node)
    }

    fn identifier_within(&mut self, cursor: &mut Cursor) -> Result<Node> {
        let kind = cursor.u8()?;
        if let Some(Some(primitive)) = PRIMITIVES.get(usize::from(kind)) {
            return Ok(Type::from(*primitive).into());
        }
        if let Some(equivalence) = Equivalence::from_kind(kind) {
            return self.named(TypeId { equivalence, hash: cursor.octets()? });
        }
        let (small, is_large) = (kind & !1, kind & 1 != 0);
        if matches!(small, kind::SMALL_SEQUENCE | kind::SMALL_ARRAY) {
            let _header = (cursor.u8()?, cursor.u16()?);
        }
        let mut bound = || read_bound(cursor, is_large);
        match small {
            kind::SMALL_STRING => Ok(Type::String { bound: bounded(bound()?) }.into()),
            kind::SMALL_WSTRING => Ok(Type::WString { bound: bounded(bound()?) }.into()),
            kind::SMALL_SEQUENCE => {
                let bound = bound()?;
                self.identifier(cursor)?.sequence(bound)
            }
            kind::SMALL_ARRAY => {
                let lengths = read_dimensions(cursor, is_large)?;
                self.identifier(cursor)?.array(&lengths)
            }
            _ => Err(unsupported(kind)),
        }
    }

    fn named(&mut self, id: TypeId) -> Result<Node> {
        if let Some(node) = self.known.get(&id) {
            return Ok(node.clone());
        }
        let node = match self.objects.get(&id) {
            Some(object) => {
                self.charge(object.bytes().len() * 2)?;
                self.object(id, &mut object.cursor().delimited()?)?
            }
            None => {
                self.missing.insert(id);
                Type::from(Primitive::I32).into()
            }
        };
        self.known.insert(id, node.clone());
        Ok(node)
    }

    fn object(&mut self, id: TypeId, cursor: &mut Cursor) -> Result<Node> {
        let [equivalence, kind] = cursor.octets()?;
        if equivalence != id.equivalence as u8 {
            return Err(unsupported(equivalence));
        }
        // These two alone are appendable.
        if kind == kind::BITMASK || (kind, id.equivalence) == (kind::ARRAY, Equivalence::Complete) {
            *cursor = cursor.delimited()?;
        }
        let extensibility = extensibility(cursor.u16()?);
        let header = &mut cursor.delimited()?;
        match kind {
            kind::STRUCT => self.structure(id, extensibility, header, cursor).map(Node::from),
            kind::UNION => self.union(id, extensibility, header, cursor).map(Node::from),
            kind::ENUM => self.enumeration(id, extensibility, header, cursor).map(Node::from),
            kind::ALIAS => self.related(cursor),
            kind::SEQUENCE => self.related(cursor)?.sequence(header.u32()?),
            kind::ARRAY => self.related(cursor)?.array(&read_dimensions(header, true)?),
            kind::BITMASK => {
                let holder = match header.u16()? {
                    0..=8 => Primitive::U8,
                    9..=16 => Primitive::U16,
                    17..=32 => Primitive::U32,
                    _ => Primitive::U64,
                };
                Ok(Node { ty: holder.into(), levels: 0, is_bitmask: true })
            }
            _ => Err(unsupported(kind)),
        }
    }

    /// An alias's body, a collection's element or a union's discriminator.
    fn related(&mut self, cursor: &mut Cursor) -> Result<Node> {
        let mut fields = cursor.delimited()?;
        let _flags = fields.u16()?;
        self.identifier(&mut fields)
    }

    fn member_name(&mut self, owner: TypeId, cursor: &mut Cursor) -> Result<String> {
        self.charge(size_of::<Case>())?;
        match owner.equivalence {
            Equivalence::Minimal => Ok(hashed_name(cursor.octets()?)),
            Equivalence::Complete => read_name(cursor),
        }
    }

    /// What the members of structs and unions start with: their id, flags and type.
    fn common(&mut self, cursor: &mut Cursor) -> Result<(u32, u16, Type)> {
        let id = cursor.u32()?.min(Member::MAX_ID + 1);
        Ok((id, cursor.u16()?, self.identifier(cursor)?.ty))
    }

    fn base_members(&mut self, header: &mut Cursor) -> Result<Vec<Member>> {
        if { *header }.u8()? == kind::NONE {
            return header.u8().map(|_| Vec::new()).map_err(Unusable::from);
        }
        let base = match self.identifier(header)?.ty {
            Type::Struct(base) => base,
            _ if !self.missing.is_empty() => return Ok(vec![stand_in_for_base()]),
            _ => return Err(Unusable::Unsupported("a base type that is not a struct")),
        };
        let most = size_of::<Member>() + NAME_BOUND as usize + MAX_LEVELS * size_of::<Type>();
        self.charge(base.members().len() * most)?;
        Ok(base.members().to_vec())
    }

    fn structure(
        &mut self,
        id: TypeId,
        extensibility: Extensibility,
        header: &mut Cursor,
        cursor: &mut Cursor,
    ) -> Result<Type> {
        let mut members = self.base_members(header)?;
        let (len, mut list) = cursor.list()?;
        for _ in 0..len {
            let fields = &mut list.delimited()?;
            let (member_id, flags, ty) = self.common(fields)?;
            let has = |flag| flags & flag != 0;
            let member = Member::new(self.member_name(id, fields)?, ty)
                .id(member_id)
                .key(has(flag::KEY))
                .optional(has(flag::OPTIONAL))
                .must_understand(has(flag::MUST_UNDERSTAND) && !has(flag::KEY));
            members.push(member);
        }
        Ok(Type::Struct(StructType::extensible(type_name(id, header)?, extensibility, members)?))
    }

    fn union(
        &mut self,
        id: TypeId,
        extensibility: Extensibility,
        header: &mut Cursor,
        cursor: &mut Cursor,
    ) -> Result<Type> {
        let discriminator = self.related(cursor)?.ty;
        // Labels are stored as signed 32-bit numbers, whatever they stand for.
        let widen = |label: u32| match discriminator.form().label_holder() {
            Some(Primitive::U32) => label.into(),
            Some(Primitive::Char | Primitive::Byte | Primitive::U8) => (label as u8).into(),
            _ => i64::from(label as i32),
        };
        let (mut cases, (len, mut list)) = (Vec::new(), cursor.list()?);
        for _ in 0..len {
            let fields = &mut list.delimited()?;
            let (member_id, flags, ty) = self.common(fields)?;
            let labels = (0..fields.length(usize::MAX, 4)?).map(|_| Ok(widen(fields.u32()?)));
            let labels = labels.collect::<Result<_>>()?;
            let member = Member::new(self.member_name(id, fields)?, ty).id(member_id);
            cases.push(Case { member, labels, is_default: flags & flag::DEFAULT != 0 });
        }
        let name = type_name(id, header)?;
        Ok(Type::Union(UnionType::new(name, extensibility, discriminator, cases)?))
    }

    fn enumeration(
        &mut self,
        id: TypeId,
        extensibility: Extensibility,
        header: &mut Cursor,
        cursor: &mut Cursor,
    ) -> Result<Type> {
        let (mut literals, mut default, (len, mut list)) = (Vec::new(), 0, cursor.list()?);
        for index in 0..len {
            let fields = &mut list.delimited()?;
            let mut common = fields.delimited()?;
            literals.push((self.member_name(id, fields)?, common.u32()? as i32));
            if common.u16()? & flag::DEFAULT != 0 {
                default = index;
            }
        }
        if default != 0 {
            literals[..=default].rotate_right(1);
        }
        let bit_bound = header.u16()?;
        Ok(Type::Enum(EnumType::new(type_name(id, header)?, extensibility, bit_bound, literals)?))
    }
}

/// Keeps a struct valid while its base is missing, so that the search goes on past it.
fn stand_in_for_base() -> Member {
    Member::new("", Primitive::I32).id(Member::MAX_ID)
}

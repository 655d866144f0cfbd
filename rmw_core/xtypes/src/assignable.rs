//! Whether a reader's type can read a writer's (XTypes 1.3, 7.2.4), under the default type
//! consistency policy: names count, and bounds do not.

use crate::object::{known_hash, name_hash};
use petrel_cdr::Extensibility::{Appendable, Final, Mutable};
use petrel_cdr::{EnumType, Member, Primitive, StructType, Type, UnionType, Version};
use std::collections::HashMap;
use std::fmt;

/// The first reason why one type cannot read another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    /// Member names, the innermost first.
    path: Vec<String>,
    reason: &'static str,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path: Vec<_> = self.path.iter().rev().map(String::as_str).collect();
        match path.join(".").as_str() {
            "" => write!(f, "the type {}", self.reason),
            path => write!(f, "member '{}' {}", path.escape_debug(), self.reason),
        }
    }
}

impl std::error::Error for Mismatch {}

type Verdict = Result<(), Mismatch>;

fn require(holds: bool, reason: &'static str) -> Verdict {
    holds.then_some(()).ok_or(Mismatch { path: Vec::new(), reason })
}

/// Blames a member, under the first of its names that is more than a hash.
fn blame(names: &[&str], verdict: Verdict) -> Verdict {
    verdict.map_err(|mut mismatch| {
        let name = names.iter().find(|name| known_hash(name).is_none()).unwrap_or(&names[0]);
        mismatch.path.push((*name).to_owned());
        mismatch
    })
}

/// Whether `reader` can read every sample of `writer` that is serialized in `version`.
pub fn check_assignable(reader: &StructType, writer: &StructType, version: Version) -> Verdict {
    let rules = Rules { version, is_exact: false, is_key: false };
    for (ty, other) in [(reader, writer), (writer, reader)] {
        let keys = by_id(other.members().iter().filter(|member| member.is_key));
        for key in ty.members().iter().filter(|member| member.is_key) {
            let verdict = require(keys.contains_key(&key.id), "is a key on one side only");
            blame(&[&key.name], verdict)?;
        }
    }
    rules.structure(reader, writer, true)
}

fn by_id<'t>(members: impl IntoIterator<Item = &'t Member>) -> HashMap<u32, &'t Member> {
    members.into_iter().map(|member| (member.id, member)).collect()
}

/// Cyclone 0.10 describes 8-bit integers as their twins, and Rust has one type for two of them.
fn twin(primitive: Primitive) -> Primitive {
    match primitive {
        Primitive::U8 => Primitive::Byte,
        Primitive::I8 => Primitive::Char,
        other => other,
    }
}

#[derive(Clone, Copy)]
struct Rules {
    version: Version,
    /// Inside a type whose end a reader finds only by reading all of it, nothing may differ.
    is_exact: bool,
    /// Inside a key, every value of the writer must fit the reader.
    is_key: bool,
}

impl Rules {
    /// `is_framed` if something other than the value itself tells where it ends.
    fn any(self, reader: &Type, writer: &Type, is_framed: bool) -> Verdict {
        match (reader, writer) {
            (Type::Primitive(ours), Type::Primitive(theirs)) => {
                require(twin(*ours) == twin(*theirs), "has another type")
            }
            (Type::String { bound }, Type::String { bound: theirs })
            | (Type::WString { bound }, Type::WString { bound: theirs }) => {
                self.bounds(*bound, *theirs)
            }
            (Type::Sequence { element, bound }, Type::Sequence { element: of, bound: theirs }) => {
                self.bounds(*bound, *theirs).and_then(|()| self.any(element, of, false))
            }
            (Type::Array { element, len }, Type::Array { element: of, len: theirs }) => {
                require(len == theirs, "has another length")?;
                self.any(element, of, false)
            }
            (Type::Enum(ours), Type::Enum(theirs)) => self.enumeration(ours, theirs),
            (Type::Struct(ours), Type::Struct(theirs)) => self.structure(ours, theirs, is_framed),
            (Type::Union(ours), Type::Union(theirs)) => self.union(ours, theirs, is_framed),
            _ => require(false, "has another type"),
        }
    }

    fn bounds(self, reader: Option<u32>, writer: Option<u32>) -> Verdict {
        require(!self.is_exact || reader == writer, "has another bound, inside a fixed type")?;
        let fits = reader.unwrap_or(u32::MAX) >= writer.unwrap_or(u32::MAX);
        require(!self.is_key || fits, "is a key with a smaller bound in the reader")
    }

    fn enumeration(self, reader: &EnumType, writer: &EnumType) -> Verdict {
        require(reader.extensibility() == writer.extensibility(), "has another extensibility")?;
        require(reader.holder() == writer.holder(), "has another size")?;
        let literals = || reader.literals().iter().map(|(name, value)| (name_hash(name), *value));
        let values: HashMap<_, _> = literals().collect();
        let names: HashMap<_, _> = literals().map(|(name, value)| (value, name)).collect();
        let must_be_same = self.is_exact || reader.extensibility() == Final;
        for (name, value) in writer.literals() {
            match (values.get(&name_hash(name)), names.contains_key(value)) {
                (Some(ours), _) if ours == value => {}
                (None, false) => require(!must_be_same && !self.is_key, "has other literals")?,
                _ => require(false, "gives a literal another name or value")?,
            }
        }
        require(!must_be_same || names.len() == writer.literals().len(), "has other literals")
    }

    /// The rules inside a struct or union.
    fn inside(self, extensibility: petrel_cdr::Extensibility, is_framed: bool) -> Self {
        let is_delimited = match extensibility {
            Final => false,
            Appendable => self.version == Version::Xcdr2,
            Mutable => true,
        };
        Self { is_exact: self.is_exact || !(is_framed || is_delimited), ..self }
    }

    fn structure(self, reader: &StructType, writer: &StructType, is_framed: bool) -> Verdict {
        let extensibility = reader.extensibility();
        require(extensibility == writer.extensibility(), "has another extensibility")?;
        let rules = self.inside(extensibility, is_framed);
        let (ours, theirs) = (reader.members(), writer.members());
        let must_be_same = rules.is_exact || extensibility == Final;
        require(!must_be_same || ours.len() == theirs.len(), "has another number of members")?;
        // A nested struct without keys of its own is a key as a whole.
        let is_key = |ty: &StructType, member: &Member| match self.is_key {
            true => member.is_key || !ty.is_keyed(),
            false => member.is_key,
        };
        if extensibility != Mutable {
            for (one, other) in ours.iter().zip(theirs) {
                let verdict = require(one.id == other.id, "has another id")
                    .and(require(one.is_optional == other.is_optional, "is optional on one side"));
                blame(&[&one.name, &other.name], verdict)?;
            }
        }
        let (our_ids, their_ids) = (by_id(ours), by_id(theirs));
        for (ty, other_ids) in [(reader, &their_ids), (writer, &our_ids)] {
            for member in ty.members().iter().filter(|each| !other_ids.contains_key(&each.id)) {
                let is_needed = member.must_understand && !member.is_optional;
                let may_lack = !(must_be_same || is_needed || is_key(ty, member));
                blame(&[&member.name], require(may_lack, "is needed, but one side lacks it"))?;
            }
        }
        let ids: HashMap<_, _> =
            theirs.iter().map(|each| (name_hash(&each.name), each.id)).collect();
        for member in ours {
            let namesake = ids.get(&name_hash(&member.name));
            let Some(other) = their_ids.get(&member.id) else {
                blame(&[&member.name], require(namesake.is_none(), "has another id"))?;
                continue;
            };
            let rules = Self { is_key: is_key(writer, other), ..rules };
            // XCDR1 pads a parameter, and so hides where an appendable value in it ends.
            let is_framed = extensibility == Mutable && self.version == Version::Xcdr2;
            let is_same_key = !self.is_key || is_key(reader, member) == rules.is_key;
            let verdict = require(namesake == Some(&member.id), "has another name")
                .and(require(is_same_key, "is a key on one side only"))
                .and_then(|()| rules.any(&member.ty, &other.ty, is_framed));
            blame(&[&member.name, &other.name], verdict)?;
        }
        require(our_ids.keys().any(|id| their_ids.contains_key(id)), "has no member in common")
    }

    fn union(self, reader: &UnionType, writer: &UnionType, is_framed: bool) -> Verdict {
        let extensibility = reader.extensibility();
        require(extensibility == writer.extensibility(), "has another extensibility")?;
        let rules = self.inside(extensibility, is_framed);
        blame(&["_d"], rules.any(reader.discriminator(), writer.discriminator(), false))?;
        let (ours, theirs) = (Branches::of(reader), Branches::of(writer));
        let must_be_same = rules.is_exact || extensibility == Final;
        let is_shared = |label| theirs.labelled.contains_key(label);
        let shared = ours.labelled.keys().filter(|label| is_shared(*label)).count();
        let is_same = [&ours, &theirs].iter().all(|side| side.labelled.len() == shared)
            && ours.default.is_some() == theirs.default.is_some();
        require(is_same || !must_be_same, "has other labels")?;
        require(is_same || shared != 0, "has no label in common")?;
        let labels = ours.labelled.keys().chain(theirs.labelled.keys());
        let selected = labels.map(|label| (ours.select(*label), theirs.select(*label)));
        let is_framed = extensibility != Final && self.version == Version::Xcdr2;
        let mut pairs: Vec<_> = selected.chain([(ours.default, theirs.default)]).collect();
        pairs.sort_unstable();
        pairs.dedup();
        for pair in pairs {
            let (Some(one), Some(other)) = pair else {
                require(!self.is_key || pair.1.is_none(), "is a key, and the reader lacks a case")?;
                continue;
            };
            let (one, other) = (&reader.cases()[one].member, &writer.cases()[other].member);
            let (has_id, has_name) =
                (one.id == other.id, name_hash(&one.name) == name_hash(&other.name));
            // Vendors number the cases differently, which only matters where ids are serialized.
            let verdict = require(has_id || extensibility != Mutable, "has another id")
                .and(require(has_name || !has_id, "has another name"))
                .and_then(|()| rules.any(&one.ty, &other.ty, is_framed));
            blame(&[&one.name, &other.name], verdict)?;
        }
        Ok(())
    }
}

/// The indices of a union's cases.
struct Branches {
    labelled: HashMap<i64, usize>,
    default: Option<usize>,
}

impl Branches {
    fn of(ty: &UnionType) -> Self {
        let cases = ty.cases().iter().enumerate();
        let labels = cases.flat_map(|(index, case)| case.labels.iter().map(move |l| (*l, index)));
        let default = ty.cases().iter().position(|case| case.is_default);
        Self { labelled: labels.collect(), default }
    }

    fn select(&self, label: i64) -> Option<usize> {
        self.labelled.get(&label).copied().or(self.default)
    }
}

//! Structs and their members.

use super::{Extensibility, Type};
use crate::extent::Extent;
use crate::{TypeError, Version};
use petrel_buffer::HEADER_LEN;
use std::collections::HashSet;
use std::sync::Arc;

/// Every walk over a type or a sample recurses at most this deep.
pub(crate) const MAX_DEPTH: usize = 100;
/// The most members that a type may have, counting those of nested types at each use.
const MAX_MEMBERS: usize = 1 << 18;
const NEXT_ID: u32 = u32::MAX;

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member {
    pub name: String,
    pub ty: Type,
    /// Unless it is given, the type that takes the member makes it one more than the one before.
    pub id: u32,
    pub is_key: bool,
    pub is_optional: bool,
    /// A reader of a mutable type that lacks this member must drop the sample. Keys imply it.
    pub must_understand: bool,
}

impl Member {
    pub const MAX_ID: u32 = 0x0fff_ffff;

    pub fn new(name: impl Into<String>, ty: impl Into<Type>) -> Self {
        let (name, ty) = (name.into(), ty.into());
        Self { name, ty, id: NEXT_ID, is_key: false, is_optional: false, must_understand: false }
    }

    pub fn id(self, id: u32) -> Self {
        Self { id, ..self }
    }

    pub fn key(self, is_key: bool) -> Self {
        Self { is_key, ..self }
    }

    pub fn optional(self, is_optional: bool) -> Self {
        Self { is_optional, ..self }
    }

    pub fn must_understand(self, must_understand: bool) -> Self {
        Self { must_understand, ..self }
    }
}

/// What a struct or union inherits from the types inside it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Contents {
    depth: usize,
    members: usize,
    /// Whether it has a mutable type or an optional member.
    pub has_parameters: bool,
    pub has_appendable: bool,
    /// Whether it has an enum or a union.
    has_choices: bool,
}

impl Contents {
    /// Checks the members of type `name`, and numbers those without an id, starting at `next_id`.
    pub fn admit<'a>(
        name: &str,
        extensibility: Extensibility,
        members: impl Iterator<Item = &'a mut Member>,
        mut next_id: u32,
    ) -> Result<Self, TypeError> {
        let (mut names, mut ids) = (HashSet::new(), HashSet::new());
        let mut all = Self {
            has_parameters: extensibility == Extensibility::Mutable,
            has_appendable: extensibility == Extensibility::Appendable,
            ..Self::default()
        };
        for member in members {
            if member.id == NEXT_ID {
                member.id = next_id;
            }
            let member: &Member = member;
            let (mut ty, mut levels, mut is_empty) = (&member.ty, 1, false);
            while let Type::Array { element, .. } | Type::Sequence { element, .. } = ty {
                is_empty |= matches!(ty, Type::Array { len: 0, .. });
                (ty, levels) = (element, levels + 1);
            }
            let inner = ty.contents();
            next_id = member.id + 1;
            all.depth = all.depth.max(levels + inner.depth);
            all.members += 1 + inner.members;
            all.has_parameters |= inner.has_parameters || member.is_optional;
            all.has_appendable |= inner.has_appendable;
            all.has_choices |= inner.has_choices || matches!(ty, Type::Enum(_) | Type::Union(_));
            let faults = [
                (!names.insert(&member.name), &member.name[..], "names two members"),
                (!ids.insert(member.id), &member.name, "has the id of another member"),
                (member.id > Member::MAX_ID, &member.name, "has an id beyond 28 bits"),
                (member.is_key && member.is_optional, &member.name, "is both a key and optional"),
                (is_empty, &member.name, "is an array of no elements"),
                (all.depth > MAX_DEPTH, name, "is nested more than 100 levels deep"),
                (all.members > MAX_MEMBERS, name, "has more than 262144 members in all"),
            ];
            if let Some((_, name, reason)) = faults.into_iter().find(|fault| fault.0) {
                return Err(TypeError::new(name, reason));
            }
        }
        if ids.is_empty() {
            return Err(TypeError::new(name, "has no members"));
        }
        Ok(all)
    }
}

/// A struct: the type of a topic, or of a member.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StructType {
    name: String,
    is_nested: bool,
    extensibility: Extensibility,
    members: Vec<Member>,
    pub(super) contents: Contents,
    last_key: Option<usize>,
    /// The members' indices by rising id. Empty if that is their order anyway.
    by_id: Box<[usize]>,
    /// The room of every value in XCDR1, if all take the same.
    pub(super) fixed_extent: Option<Extent>,
}

impl StructType {
    /// A final struct.
    pub fn new(name: impl Into<String>, members: Vec<Member>) -> Result<Arc<Self>, TypeError> {
        Self::extensible(name, Extensibility::Final, members)
    }

    pub fn extensible(
        name: impl Into<String>,
        extensibility: Extensibility,
        mut members: Vec<Member>,
    ) -> Result<Arc<Self>, TypeError> {
        let name = name.into();
        let contents = Contents::admit(&name, extensibility, members.iter_mut(), 0)?;
        let mut by_id = Vec::new();
        if members.windows(2).any(|pair| pair[0].id > pair[1].id) {
            by_id.extend(0..members.len());
            by_id.sort_unstable_by_key(|index| members[*index].id);
        }
        let is_rigid = !contents.has_parameters && !contents.has_appendable;
        let extents = members.iter().map(|member| member.ty.fixed_extent());
        Ok(Arc::new(Self {
            last_key: members.iter().rposition(|member| member.is_key),
            fixed_extent: Extent::sum(extents).filter(|_| is_rigid),
            by_id: by_id.into(),
            is_nested: false,
            name,
            extensibility,
            members,
            contents,
        }))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn extensibility(&self) -> Extensibility {
        self.extensibility
    }

    /// The same type with IDL's `@nested`, which is part of its identity in XTypes.
    pub fn nested(mut self: Arc<Self>, is_nested: bool) -> Arc<Self> {
        Arc::make_mut(&mut self).is_nested = is_nested;
        self
    }

    pub fn is_nested(&self) -> bool {
        self.is_nested
    }

    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// Whether a member of this struct itself is a key.
    pub fn is_keyed(&self) -> bool {
        self.last_key.is_some()
    }

    /// XCDR1 for a type that cannot evolve, since every DDS reads that; otherwise XCDR2, which is
    /// all that some accept for optional members and for appendable or mutable types.
    pub fn preferred_version(&self) -> Version {
        match self.contents.has_parameters || self.contents.has_appendable {
            true => Version::Xcdr2,
            false => Version::Xcdr1,
        }
    }

    /// The most bytes of a sample in XCDR1, header included. `None` if the type is unbounded, or
    /// has a union, an optional member or a mutable type in it.
    pub fn max_serialized_size(&self) -> Option<usize> {
        self.max_extent()?.at(0).checked_add(HEADER_LEN)
    }

    pub(super) fn max_extent(&self) -> Option<Extent> {
        let extents = self.members.iter().map(|member| member.ty.max_extent());
        Extent::sum(extents).filter(|_| !self.contents.has_parameters)
    }

    /// Whether it is made of final structs, primitives, strings and collections alone.
    pub(crate) fn is_simple(&self) -> bool {
        self.preferred_version() == Version::Xcdr1 && !self.contents.has_choices
    }

    pub(crate) fn is_fixed(&self) -> bool {
        self.fixed_extent.is_some()
    }

    pub(crate) fn last_key(&self) -> Option<usize> {
        self.last_key
    }

    /// A nested struct without keys of its own is a key as a whole.
    pub(crate) fn is_in_key(&self, member: &Member) -> bool {
        member.is_key || !self.is_keyed()
    }

    pub(crate) fn is_in_id_order(&self) -> bool {
        self.by_id.is_empty()
    }

    /// The members with their indices, as declared or by rising id.
    #[inline]
    pub(crate) fn ordered(&self, by_id: bool) -> impl Iterator<Item = (usize, &Member)> {
        (0..self.members.len()).map(move |place| {
            let index = self.by_id.get(place).copied().filter(|_| by_id).unwrap_or(place);
            (index, &self.members[index])
        })
    }

    /// Whether a member has this id.
    pub fn has_id(&self, id: u32) -> bool {
        self.members.iter().any(|member| member.id == id)
    }
}

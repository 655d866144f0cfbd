//! Turning one serialized form of a value into another: whole samples, bare keys and hashed keys.

use crate::cursor::limit;
use crate::{Cursor, Encoder, Error, Extensibility, Fault, Member, Primitive};
use crate::{StructType, Tag, Type, UnionType};

type Outcome = Result<(), Error>;

/// What a serialized value holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    Whole,
    /// The key members, with the headers of their types.
    Key,
    /// The key members by rising id, as if every type were final.
    FlatKey,
}

impl Scope {
    pub fn extensibility(self, declared: Extensibility) -> Extensibility {
        match self {
            Self::FlatKey => Extensibility::Final,
            _ => declared,
        }
    }

    pub fn has(self, ty: &StructType, member: &Member) -> bool {
        self == Self::Whole || ty.is_in_key(member)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Transcoder {
    pub from: Scope,
    pub to: Scope,
}

impl Transcoder {
    /// With `is_last`, nothing is read after this struct.
    pub fn structure(
        self,
        ty: &StructType,
        is_last: bool,
        cursor: &mut Cursor,
        encoder: &mut Encoder,
    ) -> Outcome {
        let (from_flat, to_flat) = (self.from == Scope::FlatKey, self.to == Scope::FlatKey);
        encoder.aggregate(self.to.extensibility(ty.extensibility()), |encoder| {
            if from_flat == to_flat || ty.is_in_id_order() {
                let can_stop = is_last && self.to != Scope::Whole && ty.is_in_id_order();
                let count = ty.last_key().filter(|_| can_stop).map_or(usize::MAX, |last| last + 1);
                return self.members(ty, count, None, cursor, encoder);
            }
            let start = *cursor;
            let mut wanted = ty.ordered(to_flat).filter(|(_, member)| self.to.has(ty, member));
            wanted.try_for_each(|(index, _)| {
                *cursor = start;
                self.members(ty, usize::MAX, Some(index), cursor, encoder)
            })
        })
    }

    /// Reads the first `count` members, and writes them, or `only` one.
    fn members(
        self,
        ty: &StructType,
        count: usize,
        only: Option<usize>,
        cursor: &mut Cursor,
        encoder: &mut Encoder,
    ) -> Outcome {
        let from = self.from.extensibility(ty.extensibility());
        let to = self.to.extensibility(ty.extensibility());
        let has_id = |id| ty.has_id(id);
        cursor.aggregate(from, has_id, |members| {
            let mut copy = |index, member: &Member| {
                let is_stored = self.from.has(ty, member);
                if !self.to.has(ty, member) || only.is_some_and(|only| only != index) {
                    let skip = |cursor: &mut Cursor| self.skip(&member.ty, cursor);
                    return if is_stored {
                        members.read(member.into(), skip).map(drop)
                    } else {
                        Ok(())
                    };
                }
                let write = |cursor: &mut Cursor| {
                    encoder.member(to, member.into(), |out| self.value(&member.ty, cursor, out))
                };
                if is_stored && members.read(member.into(), write)?.is_some() {
                    Ok(())
                } else if is_stored && self.from != Scope::Whole && !member.is_optional {
                    Err(Fault::Truncated.into())
                } else {
                    default_member(member, to, self.to, encoder)
                }
            };
            let mut all = ty.ordered(self.from == Scope::FlatKey).take(count);
            all.try_for_each(|(index, member)| {
                copy(index, member).map_err(|error| error.within(&member.name))
            })
        })
    }

    /// In a key, a nested value has only its own key members.
    fn skip(self, ty: &Type, cursor: &mut Cursor) -> Outcome {
        match self.from {
            Scope::Whole => cursor.skip(ty),
            from => Self { from, to: from }.value(
                ty,
                cursor,
                &mut Encoder::new(&mut [], cursor.format()),
            ),
        }
    }

    fn value(self, ty: &Type, cursor: &mut Cursor, encoder: &mut Encoder) -> Outcome {
        match ty {
            Type::Primitive(Primitive::Bool) => {
                encoder.primitive([u8::from(cursor.primitive()? != [0])]);
            }
            Type::Primitive(Primitive::LongDouble) => encoder.primitive::<16>(cursor.primitive()?),
            Type::Primitive(holder) => encoder.label(*holder, cursor.label(*holder)?),
            Type::Enum(ty) => encoder.label(ty.holder(), cursor.label(ty.holder())?),
            Type::String { bound } => encoder.string(cursor.string(limit(*bound))?, None)?,
            Type::WString { bound } => {
                let len = cursor.wide_length(limit(*bound))?;
                encoder.wide_string(len, None, || cursor.code_unit())?;
            }
            Type::Array { .. } | Type::Sequence { .. } => {
                cursor.collection(ty.form(), |cursor| {
                    encoder.collection(ty.form(), |encoder| self.elements(ty, cursor, encoder))
                })?;
            }
            Type::Struct(ty) => self.structure(ty, false, cursor, encoder)?,
            Type::Union(ty) => self.union(ty, cursor, encoder)?,
        }
        Ok(())
    }

    fn elements(self, ty: &Type, cursor: &mut Cursor, encoder: &mut Encoder) -> Outcome {
        let (element, count) = match ty {
            Type::Sequence { element, bound } => {
                let len = cursor.length(limit(*bound), 1)?;
                encoder.length(len, None)?;
                (&**element, len)
            }
            _ => ty.flattened(),
        };
        (0..count).try_for_each(|_| self.value(element, cursor, encoder))
    }

    fn union(self, ty: &UnionType, cursor: &mut Cursor, encoder: &mut Encoder) -> Outcome {
        let has_id = |id| ty.has_id(id);
        cursor.aggregate(self.from.extensibility(ty.extensibility()), has_id, |members| {
            let label = members.discriminator(ty.holder())?;
            write_union(ty, label, self.to, encoder, |member, encoder| {
                let copy = |cursor: &mut Cursor| self.value(&member.ty, cursor, encoder);
                Ok(members.read(member.into(), copy)?.ok_or(Fault::Truncated)?)
            })
        })
    }
}

/// Writes `label`, and lets `value` write the value of the member that it selects.
pub(crate) fn write_union(
    ty: &UnionType,
    label: i64,
    scope: Scope,
    encoder: &mut Encoder,
    value: impl FnOnce(&Member, &mut Encoder) -> Outcome,
) -> Outcome {
    let extensibility = scope.extensibility(ty.extensibility());
    encoder.aggregate(extensibility, |encoder| {
        encoder.discriminator(extensibility, ty.holder(), label)?;
        let Some(case) = ty.select(label) else { return Ok(()) };
        let member = &ty.cases()[case].member;
        let written = encoder.member(extensibility, member.into(), |out| value(member, out));
        written.map_err(|error| error.within(&member.name))
    })
}

impl Encoder<'_> {
    /// The discriminator of a union of this extensibility.
    #[inline(always)]
    pub fn discriminator(
        &mut self,
        extensibility: Extensibility,
        holder: Primitive,
        label: i64,
    ) -> Outcome {
        self.member(extensibility, Tag::discriminator(holder), |encoder| {
            encoder.label(holder, label);
            Ok(())
        })
    }

    /// A value that every reader of this type can decode: zeros, empty collections and first choices.
    pub fn default_value(&mut self, ty: &Type) -> Outcome {
        default_value(ty, Scope::Whole, self)
    }
}

fn default_member(
    member: &Member,
    extensibility: Extensibility,
    scope: Scope,
    encoder: &mut Encoder,
) -> Outcome {
    if member.is_optional {
        return encoder.absent(extensibility, member.into());
    }
    encoder.member(extensibility, member.into(), |out| default_value(&member.ty, scope, out))
}

fn default_value(ty: &Type, scope: Scope, encoder: &mut Encoder) -> Outcome {
    match ty {
        Type::Primitive(primitive) => {
            encoder.primitives(primitive.size(), [0; 16][..primitive.size()].into());
            Ok(())
        }
        Type::Enum(inner) => {
            encoder.label(inner.holder(), ty.default_label());
            Ok(())
        }
        Type::String { .. } => encoder.string([][..].into(), None),
        Type::WString { .. } => encoder.length(0, None),
        Type::Sequence { .. } => encoder.collection(ty.form(), |encoder| encoder.length(0, None)),
        Type::Array { .. } => encoder.collection(ty.form(), |encoder| {
            let (element, count) = ty.flattened();
            (0..count).try_for_each(|_| default_value(element, scope, encoder))
        }),
        Type::Struct(ty) => {
            let extensibility = scope.extensibility(ty.extensibility());
            encoder.aggregate(extensibility, |encoder| {
                ty.ordered(scope == Scope::FlatKey)
                    .filter(|(_, member)| scope.has(ty, member))
                    .try_for_each(|(_, each)| default_member(each, extensibility, scope, encoder))
            })
        }
        Type::Union(ty) => {
            // A derived union may have no value without a case, so it starts as its first.
            let label = ty.discriminator().default_label();
            let first = ty.cases().first().and_then(|case| case.labels.first().copied());
            let label = first
                .filter(|_| scope == Scope::Whole && ty.select(label).is_none())
                .unwrap_or(label);
            write_union(ty, label, scope, encoder, |member, out| {
                default_value(&member.ty, scope, out)
            })
        }
    }
}

//! The general plan, for every type and format: a tree that drives the encoder and the cursor.
//! Each unsafe function needs `at` to point at a valid value of what its node was compiled for.

use super::compile::{check_places, mismatch, native_size};
use super::copy::normalize_bools;
use super::slot::{Content, Slot};
use crate::error::join_path;
use crate::transcode::{write_union, Scope};
use crate::{Cursor, Encoder, EnumType, Error, Fault, Form, Format, Layout, Member, Primitive};
use crate::{StructLayout, StructType, Type, TypeError, UnionType};
use petrel_buffer::View;
use std::sync::Arc;

type Outcome = Result<(), Error>;

#[derive(Debug)]
pub(super) enum Node {
    Primitive(Primitive),
    /// An `i32` in memory.
    Enum(Arc<EnumType>),
    String(Slot),
    WString(Slot),
    /// A sequence of one-byte primitives, and whether they are bools.
    Bytes(Slot, bool),
    Sequence(Slot, Elements),
    /// With all its dimensions.
    Array(usize, Elements),
    Struct(Arc<StructType>, Box<[Place]>),
    /// The discriminator, then the cases.
    Union(Arc<UnionType>, Box<[Place]>),
}

#[derive(Debug)]
pub(super) struct Elements {
    /// Of the collection.
    form: Form,
    stride: usize,
    /// A floor on an element's serialized bytes.
    min_size: usize,
    node: Box<Node>,
}

#[derive(Debug)]
pub(super) struct Place {
    offset: usize,
    /// The offset of an optional member's flag.
    presence: Option<usize>,
    node: Node,
}

impl Node {
    pub fn compile(ty: &Type, layout: &Layout, path: &str) -> Result<Self, TypeError> {
        let slot =
            |container: &_, content, bound: &_| Slot::new(*container, 0, content, *bound, path);
        let elements = |element: &Type, layout| {
            let node = Box::new(Self::compile(element, layout, path)?);
            let (stride, min_size) = (native_size(element, layout, path)?, element.min_size());
            Ok(Elements { form: ty.form(), stride, min_size, node })
        };
        Ok(match (ty, layout) {
            (Type::Primitive(primitive), Layout::Primitive) => Self::Primitive(*primitive),
            (Type::Enum(ty), Layout::Primitive) => Self::Enum(ty.clone()),
            (Type::String { bound }, Layout::Text(container)) => {
                Self::String(slot(container, Content::Bytes, bound)?)
            }
            (Type::WString { bound }, Layout::Text(container)) => {
                Self::WString(slot(container, Content::Elements(2), bound)?)
            }
            (Type::Sequence { element, bound }, Layout::Sequence(container, layout)) => {
                let elements = elements(element, layout)?;
                match *elements.node {
                    Self::Primitive(kind) if kind.size() == 1 => Self::Bytes(
                        slot(container, Content::Bytes, bound)?,
                        kind == Primitive::Bool,
                    ),
                    _ => {
                        let content = Content::Elements(elements.stride);
                        Self::Sequence(slot(container, content, bound)?, elements)
                    }
                }
            }
            (Type::Array { .. }, _) => {
                let (mut element, mut layout) = (ty, layout);
                while let (Type::Array { element: inner, .. }, _) = (element, layout) {
                    let Layout::Array(inner_layout) = layout else { return Err(mismatch(path)) };
                    (element, layout) = (inner, inner_layout);
                }
                Self::Array(ty.flattened().1, elements(element, layout)?)
            }
            (Type::Struct(ty), Layout::Struct(layout)) => {
                Self::Struct(ty.clone(), places(ty.members(), layout, usize::MAX, path)?)
            }
            (Type::Union(ty), Layout::Struct(layout)) => {
                let mut members = vec![Member::new("discriminator", ty.discriminator().clone())];
                members.extend(ty.cases().iter().map(|case| case.member.clone()));
                Self::Union(ty.clone(), places(&members, layout, 1, path)?)
            }
            _ => return Err(mismatch(path)),
        })
    }

    /// The value of a discriminator or an enum.
    unsafe fn label(&self, at: *const u8) -> Result<i64, Fault> {
        let holder = if let Self::Primitive(holder) = self { *holder } else { Primitive::I32 };
        // SAFETY: the value is such an integer.
        let label = Cursor::new(unsafe { View::from_raw(at, holder.size()) }, Format::XCDR1);
        self.checked({ label }.label(holder)?)
    }

    unsafe fn set_label(&self, at: *mut u8, label: i64) -> Result<(), Fault> {
        let holder = if let Self::Primitive(holder) = self { *holder } else { Primitive::I32 };
        let mut bytes = [0; 8];
        Encoder::new(&mut bytes, Format::XCDR1).label(holder, self.checked(label)?);
        // SAFETY: the value is such an integer.
        unsafe { at.copy_from_nonoverlapping(bytes.as_ptr(), holder.size()) };
        Ok(())
    }

    fn checked(&self, label: i64) -> Result<i64, Fault> {
        match self {
            Self::Enum(ty) if ty.name_of(label).is_none() => Err(Fault::Label(label)),
            _ => Ok(label),
        }
    }

    pub unsafe fn write(&self, at: *const u8, encoder: &mut Encoder) -> Outcome {
        // SAFETY: every place, slot and element of the node lies in the value or in its containers.
        unsafe {
            match self {
                Self::Primitive(kind) => {
                    encoder.primitives(kind.size(), View::from_raw(at, kind.size()));
                }
                Self::Enum(ty) => encoder.label(ty.holder(), self.label(at)?),
                Self::String(slot) | Self::Bytes(slot, _) => {
                    let (span, is_text) = (slot.checked_span(at)?, matches!(self, Self::String(_)));
                    encoder.u32(span.1 as u32 + u32::from(is_text));
                    if let Some(target) = encoder.claim(span.1) {
                        slot.export(at, span, target.as_mut_ptr());
                    }
                    encoder.primitives(1, [0][..is_text.into()].into());
                }
                Self::WString(slot) => {
                    let (data, len) = slot.checked_span(at)?;
                    let mut units = (0..len).map(|i| data.cast::<u16>().add(i).read_unaligned());
                    encoder.wide_string(len, None, || units.next().ok_or(Fault::Truncated))?;
                }
                Self::Sequence(slot, elements) => encoder.collection(elements.form, |encoder| {
                    let (data, len) = slot.checked_span(at)?;
                    encoder.u32(len as u32);
                    elements.write(data, len, encoder)
                })?,
                Self::Array(len, elements) => {
                    encoder.collection(elements.form, |out| elements.write(at, *len, out))?;
                }
                Self::Struct(ty, places) => encoder.aggregate(ty.extensibility(), |encoder| {
                    ty.members().iter().zip(&**places).try_for_each(|(member, place)| {
                        let (extensibility, tag) = (ty.extensibility(), member.into());
                        if place.presence.is_some_and(|flag| *at.add(flag) == 0) {
                            return encoder.absent(extensibility, tag);
                        }
                        let value = |out: &mut Encoder| place.node.write(at.add(place.offset), out);
                        let written = encoder.member(extensibility, tag, value);
                        written.map_err(|error| error.within(&member.name))
                    })
                })?,
                Self::Union(ty, places) => {
                    let label = places[0].node.label(at.add(places[0].offset))?;
                    let place = &places[ty.select(label).map_or(0, |case| case + 1)];
                    write_union(ty, label, Scope::Whole, encoder, |_, encoder| {
                        place.node.write(at.add(place.offset), encoder)
                    })?;
                }
            }
        }
        Ok(())
    }

    pub unsafe fn read(&self, at: *mut u8, cursor: &mut Cursor) -> Outcome {
        // SAFETY: as for `write`; a container has room for the length that it was just given.
        unsafe {
            match self {
                Self::Primitive(kind) => read_primitives(*kind, at, 1, cursor)?,
                Self::Enum(ty) => self.set_label(at, cursor.label(ty.holder())?)?,
                Self::String(slot) => _ = slot.fill(at, cursor.string(slot.bound)?, true)?,
                Self::Bytes(slot, is_bool) => {
                    let len = cursor.length(slot.bound, 1)?;
                    if let Some(data) =
                        slot.fill(at, cursor.take(len)?, false)?.filter(|_| *is_bool)
                    {
                        normalize_bools(data, len);
                    }
                }
                Self::WString(slot) => super::decode::read_wide(slot, cursor, at)?,
                Self::Sequence(slot, elements) => cursor.collection(elements.form, |cursor| {
                    let len = cursor.length(slot.bound, elements.min_size)?;
                    elements.read(slot.resize(at, len, false)?, len, cursor)
                })?,
                Self::Array(len, elements) => {
                    cursor.collection(elements.form, |cursor| elements.read(at, *len, cursor))?;
                }
                Self::Struct(ty, places) => {
                    cursor.aggregate(
                        ty.extensibility(),
                        |id| ty.has_id(id),
                        |members| {
                            let mut all = ty.members().iter().zip(&**places);
                            all.try_for_each(|(member, place)| place.read(at, member, members))
                        },
                    )?;
                }
                Self::Union(ty, places) => {
                    cursor.aggregate(
                        ty.extensibility(),
                        |id| ty.has_id(id),
                        |members| {
                            let label = members.discriminator(ty.holder())?;
                            places[0].node.set_label(at.add(places[0].offset), label)?;
                            ty.select(label).map_or(Ok(()), |case| {
                                places[case + 1].read(at, &ty.cases()[case].member, members)
                            })
                        },
                    )?;
                }
            }
        }
        Ok(())
    }

    /// Gives the value its default.
    unsafe fn reset(&self, at: *mut u8) -> Result<(), Fault> {
        // SAFETY: as for `read`.
        unsafe {
            match self {
                Self::Primitive(kind) => at.write_bytes(0, kind.size()),
                Self::Enum(ty) => self.set_label(at, ty.literals()[0].1.into())?,
                Self::String(slot) => _ = slot.fill(at, [][..].into(), true)?,
                Self::Bytes(slot, _) => _ = slot.fill(at, [][..].into(), false)?,
                Self::WString(slot) => _ = slot.resize(at, 0, true)?,
                Self::Sequence(slot, _) => _ = slot.resize(at, 0, false)?,
                Self::Array(len, Elements { stride, node, .. }) => {
                    (0..*len).try_for_each(|index| node.reset(at.add(index * stride)))?;
                }
                Self::Struct(_, places) => places.iter().try_for_each(|place| place.reset(at))?,
                Self::Union(ty, places) => {
                    places[0].reset(at)?;
                    let case = ty.select(ty.discriminator().default_label());
                    case.map_or(Ok(()), |case| places[case + 1].reset(at))?;
                }
            }
        }
        Ok(())
    }
}

/// The members from index `first_case` on are the cases of a union.
fn places(
    members: &[Member],
    layout: &StructLayout,
    first_case: usize,
    path: &str,
) -> Result<Box<[Place]>, TypeError> {
    check_places(members, layout, first_case, path)?;
    let place = |(member, place): (&Member, &crate::MemberLayout)| {
        let path = join_path(path, &member.name);
        let (presence, layout) = match &place.layout {
            Layout::Optional { presence, value } => (Some(*presence), &**value),
            layout => (None, layout),
        };
        if presence.is_some() != member.is_optional {
            return Err(mismatch(&path));
        }
        Ok(Place {
            offset: place.offset,
            presence,
            node: Node::compile(&member.ty, layout, &path)?,
        })
    };
    members.iter().zip(&layout.members).map(place).collect()
}

unsafe fn read_primitives(
    kind: Primitive,
    at: *mut u8,
    len: usize,
    cursor: &mut Cursor,
) -> Outcome {
    // SAFETY: the caller has room for `len` such primitives.
    unsafe {
        cursor.copy_primitives(kind.size(), len, at)?;
        if kind == Primitive::Bool {
            normalize_bools(at, len);
        }
    }
    Ok(())
}

/// Here `at` is the struct or union that has the place.
impl Place {
    unsafe fn read(&self, at: *mut u8, member: &Member, members: &mut crate::Members) -> Outcome {
        // SAFETY: the member and its flag lie at their offsets.
        unsafe {
            let value = |cursor: &mut Cursor| self.node.read(at.add(self.offset), cursor);
            match members.read(member.into(), value).map_err(|error| error.within(&member.name))? {
                Some(()) => self.presence.into_iter().for_each(|flag| *at.add(flag) = 1),
                None => self.reset(at)?,
            }
        }
        Ok(())
    }

    unsafe fn reset(&self, at: *mut u8) -> Result<(), Fault> {
        // SAFETY: the member and its flag lie at their offsets.
        unsafe {
            let Some(flag) = self.presence else { return self.node.reset(at.add(self.offset)) };
            *at.add(flag) = 0;
        }
        Ok(())
    }
}

/// Here `at` holds `len` elements, and may be null if there are none.
impl Elements {
    unsafe fn write(&self, at: *const u8, len: usize, encoder: &mut Encoder) -> Outcome {
        // SAFETY: the elements lie `stride` apart.
        unsafe {
            if let (Node::Primitive(kind), 1..) = (&*self.node, len) {
                encoder.primitives(kind.size(), View::from_raw(at, len * kind.size()));
                return Ok(());
            }
            (0..len).try_for_each(|index| {
                let written = self.node.write(at.add(index * self.stride), encoder);
                written.map_err(|error| error.at_index(index))
            })
        }
    }

    unsafe fn read(&self, at: *mut u8, len: usize, cursor: &mut Cursor) -> Outcome {
        // SAFETY: the elements lie `stride` apart.
        unsafe {
            if let Node::Primitive(kind) = *self.node {
                return read_primitives(kind, at, len, cursor);
            }
            (0..len).try_for_each(|index| {
                let read = self.node.read(at.add(index * self.stride), cursor);
                read.map_err(|error| error.at_index(index))
            })
        }
    }
}

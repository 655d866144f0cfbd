//! From a type and its layout to a program.

use super::run::{Field, Run};
use super::slot::{Content, Slot};
use super::{Elements, Op};
use crate::error::join_path;
use crate::{Container, Layout, Member, Primitive, StructLayout, StructType, Type, TypeError};

/// No sample can be larger, and sums of a few such sizes cannot overflow.
pub(super) const MAX_NATIVE_SIZE: usize = i32::MAX as usize;

pub(super) fn program(ty: &StructType, layout: &StructLayout) -> Result<Box<[Op]>, TypeError> {
    let mut builder = Builder::default();
    builder.add_struct(ty, layout, 0, "")?;
    Ok(builder.finish())
}

/// Where the body ends, if `program` at `position` leaves each field of a struct at `base` in place.
pub(super) fn plain_end(program: &[Op], base: usize, position: usize) -> Option<usize> {
    program.iter().try_fold(position, |position, op| match op {
        Op::Run(run) => run.is_in_place(base, position).then(|| position + run.len(position)),
        // All elements after the first have one shape, so two decide it.
        Op::Array { offset, len, elements: Elements { stride, program, .. }, .. } => {
            let end = plain_end(program, base + offset, position)?;
            if *len > 1 {
                plain_end(program, base + offset + stride, end)?;
            }
            Some(end + (len - 1) * stride)
        }
        _ => None,
    })
}

pub(super) fn mismatch(path: &str) -> TypeError {
    TypeError::new(path, "has a layout that does not fit its type")
}

pub(crate) fn native_size(ty: &Type, layout: &Layout, path: &str) -> Result<usize, TypeError> {
    let size = match (ty, layout) {
        (Type::Primitive(primitive), Layout::Primitive) => primitive.size(),
        (Type::Array { element, len }, Layout::Array(layout)) => {
            native_size(element, layout, path)?.saturating_mul(*len as usize)
        }
        (_, Layout::Text(container) | Layout::Sequence(container, _)) => container.size,
        (Type::Enum(_), Layout::Primitive) => 4,
        (_, Layout::Struct(layout)) => layout.size,
        (_, Layout::Optional { value, .. }) => native_size(ty, value, path)?,
        _ => 0,
    };
    match size {
        0 => Err(mismatch(path)),
        1..=MAX_NATIVE_SIZE => Ok(size),
        _ => Err(TypeError::new(path, "is larger than 2 GiB")),
    }
}

/// Checks that the members lie apart in their struct. Those from index `first_case` on are the
/// cases of a union, which may share memory if they have no containers.
pub(super) fn check_places(
    members: &[Member],
    layout: &StructLayout,
    first_case: usize,
    path: &str,
) -> Result<(), TypeError> {
    if members.len() != layout.members.len() {
        return Err(mismatch(path));
    }
    let mut occupied = Vec::with_capacity(members.len());
    for (index, (member, place)) in members.iter().zip(&layout.members).enumerate() {
        let size = native_size(&member.ty, &place.layout, &join_path(path, &member.name))?;
        let may_share = index >= first_case && !place.layout.has_containers();
        occupied.push((place.offset, size, may_share, &member.name));
        if let Layout::Optional { presence, .. } = place.layout {
            occupied.push((presence, 1, false, &member.name));
        }
    }
    occupied.sort_unstable();
    let (mut used, mut reserved) = (0, 0);
    for (start, size, may_share, name) in occupied {
        let end = start.saturating_add(size);
        if end > layout.size {
            return Err(TypeError::new(&join_path(path, name), "reaches outside its struct"));
        }
        if start < if may_share { reserved } else { used } {
            return Err(TypeError::new(&join_path(path, name), "overlaps another member"));
        }
        (used, reserved) = (used.max(end), if may_share { reserved } else { end });
    }
    Ok(())
}

#[derive(Default)]
struct Builder {
    ops: Vec<Op>,
    /// The primitives since the last op.
    fields: Vec<Field>,
}

impl Builder {
    fn finish(mut self) -> Box<[Op]> {
        self.end_run();
        self.ops.into()
    }

    fn end_run(&mut self) {
        if !self.fields.is_empty() {
            self.ops.push(Op::Run(Run::new(std::mem::take(&mut self.fields))));
        }
    }

    fn add_struct(
        &mut self,
        ty: &StructType,
        layout: &StructLayout,
        base: usize,
        path: &str,
    ) -> Result<(), TypeError> {
        check_places(ty.members(), layout, usize::MAX, path)?;
        ty.members().iter().zip(&layout.members).try_for_each(|(member, place)| {
            self.add(&member.ty, &place.layout, base + place.offset, join_path(path, &member.name))
        })
    }

    fn add(
        &mut self,
        ty: &Type,
        layout: &Layout,
        offset: usize,
        path: String,
    ) -> Result<(), TypeError> {
        if let Some((primitive, count)) = primitives(ty, layout) {
            self.fields.push(Field { offset, primitive, count, path });
            return Ok(());
        }
        let slot = |container: &Container, content, bound: &Option<u32>| {
            Slot::new(*container, offset, content, *bound, &path)
        };
        let op = match (ty, layout) {
            (Type::Struct(ty), Layout::Struct(layout)) => {
                return self.add_struct(ty, layout, offset, &path);
            }
            (Type::String { bound }, Layout::Text(container)) => {
                Op::String(slot(container, Content::Bytes, bound)?)
            }
            (Type::WString { bound }, Layout::Text(container)) => {
                Op::WString(slot(container, Content::Elements(2), bound)?)
            }
            (Type::Sequence { element, bound }, Layout::Sequence(container, layout)) => {
                match (&**element, &**layout) {
                    (Type::Primitive(primitive), Layout::Primitive) if primitive.size() == 1 => {
                        let is_bool = *primitive == Primitive::Bool;
                        Op::Bytes { slot: slot(container, Content::Bytes, bound)?, is_bool }
                    }
                    _ => {
                        let elements = elements(element, layout, &path)?;
                        let content = Content::Elements(elements.stride);
                        Op::Sequence(slot(container, content, bound)?, elements)
                    }
                }
            }
            (Type::Array { element, len }, Layout::Array(layout)) => {
                let elements = elements(element, layout, &path)?;
                Op::Array { offset, len: *len as usize, elements, path: path.into() }
            }
            _ => return Err(mismatch(&path)),
        };
        self.end_run();
        self.ops.push(op);
        Ok(())
    }
}

/// The kind and number of primitives, if the value is one or an array of them.
fn primitives(ty: &Type, layout: &Layout) -> Option<(Primitive, usize)> {
    match (ty, layout) {
        (Type::Primitive(primitive), Layout::Primitive) => Some((*primitive, 1)),
        (Type::Array { element, len }, Layout::Array(layout)) => {
            primitives(element, layout).map(|(primitive, count)| (primitive, count * *len as usize))
        }
        _ => None,
    }
}

fn elements(ty: &Type, layout: &Layout, path: &str) -> Result<Elements, TypeError> {
    let stride = native_size(ty, layout, path)?;
    let mut builder = Builder::default();
    builder.add(ty, layout, 0, String::new()).map_err(|error| error.within(path))?;
    Ok(Elements { stride, min_size: ty.min_size(), program: builder.finish() })
}

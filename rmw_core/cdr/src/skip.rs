//! Stepping over serialized values without decoding them.

use crate::cursor::Cursor;
use crate::extent::Extent;
use crate::{Fault, Type};

/// Steps over a series of values. Fixed neighbours cost one step together.
#[derive(Debug, Default)]
pub(crate) struct Skip(Vec<Step>);

#[derive(Debug)]
enum Step {
    Fixed(Extent),
    /// A length, then that many units of this size.
    Text(usize),
    Sequence(Skip),
    Array(usize, Skip),
}

impl Skip {
    pub fn of(ty: &Type) -> Self {
        let mut skip = Self::default();
        skip.push(ty);
        skip
    }

    pub fn push(&mut self, ty: &Type) {
        if let Some(extent) = ty.fixed_extent() {
            return self.push_fixed(extent);
        }
        match ty {
            Type::Primitive(_) => unreachable!("a primitive has a fixed extent"),
            Type::String { .. } => self.0.push(Step::Text(1)),
            Type::WString { .. } => self.0.push(Step::Text(4)),
            Type::Array { element, len } => self.0.push(Step::Array(*len as _, Self::of(element))),
            Type::Sequence { element, .. } => self.0.push(Step::Sequence(Self::of(element))),
            Type::Struct(ty) => ty.members().iter().for_each(|member| self.push(&member.ty)),
        }
    }

    fn push_fixed(&mut self, extent: Extent) {
        if let Some(Step::Fixed(last)) = self.0.last_mut() {
            if let Some(both) = last.then(&extent) {
                return *last = both;
            }
        }
        self.0.push(Step::Fixed(extent));
    }

    pub fn once(&self, cursor: &mut Cursor) -> Result<(), Fault> {
        for step in &self.0 {
            match step {
                Step::Fixed(extent) => _ = cursor.take(extent.at(cursor.position()))?,
                Step::Text(unit) => {
                    let len = cursor.length(usize::MAX, *unit)?;
                    cursor.take(len * unit)?;
                }
                Step::Sequence(element) => {
                    let len = cursor.length(usize::MAX, 1)?;
                    element.times(cursor, len)?;
                }
                Step::Array(len, element) => element.times(cursor, *len)?,
            }
        }
        Ok(())
    }

    pub fn times(&self, cursor: &mut Cursor, count: usize) -> Result<(), Fault> {
        if let [Step::Fixed(extent)] = &self.0[..] {
            let len = extent.repeated_at(cursor.position(), count).ok_or(Fault::Truncated)?;
            return cursor.take(len).map(drop);
        }
        (0..count).try_for_each(|_| self.once(cursor))
    }
}

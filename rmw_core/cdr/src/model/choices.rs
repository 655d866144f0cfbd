//! Enums and unions.

use super::structs::Contents;
use super::{Extensibility, Member, Primitive, Type};
use crate::TypeError;
use std::collections::HashSet;
use std::sync::Arc;

/// Named values. The first is the default.
#[derive(Debug, PartialEq, Eq)]
pub struct EnumType {
    name: String,
    extensibility: Extensibility,
    bit_bound: u16,
    literals: Vec<(String, i32)>,
}

impl EnumType {
    /// `bit_bound` is 32 unless the IDL says otherwise.
    pub fn new(
        name: impl Into<String>,
        extensibility: Extensibility,
        bit_bound: u16,
        literals: Vec<(String, i32)>,
    ) -> Result<Arc<Self>, TypeError> {
        let name = name.into();
        if literals.is_empty() || !(1..=32).contains(&bit_bound) {
            return Err(TypeError::new(&name, "needs a literal, and a bit bound from 1 to 32"));
        }
        let (mut names, mut values) = (HashSet::new(), HashSet::new());
        for (literal, value) in &literals {
            if !names.insert(literal) || !values.insert(value) {
                return Err(TypeError::new(literal, "repeats another literal's name or value"));
            }
            if !Self::holder_of(bit_bound).holds((*value).into()) {
                return Err(TypeError::new(literal, "does not fit its enum's bit bound"));
            }
        }
        Ok(Arc::new(Self { name, extensibility, bit_bound, literals }))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn extensibility(&self) -> Extensibility {
        self.extensibility
    }

    pub fn bit_bound(&self) -> u16 {
        self.bit_bound
    }

    pub fn literals(&self) -> &[(String, i32)] {
        &self.literals
    }

    /// The integer that a value is serialized as.
    pub fn holder(&self) -> Primitive {
        Self::holder_of(self.bit_bound)
    }

    pub const fn holder_of(bit_bound: u16) -> Primitive {
        match bit_bound {
            0..=8 => Primitive::U8,
            9..=16 => Primitive::U16,
            _ => Primitive::I32,
        }
    }

    /// The name of the literal that has this value.
    pub fn name_of(&self, value: i64) -> Option<&str> {
        let literal = self.literals.iter().find(|literal| i64::from(literal.1) == value)?;
        Some(&literal.0)
    }
}

/// One branch of a union.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Case {
    pub member: Member,
    pub labels: Vec<i64>,
    /// Whether it also has every label that no other case has.
    pub is_default: bool,
}

/// A discriminator, and the member that it selects, if any.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnionType {
    name: String,
    is_nested: bool,
    extensibility: Extensibility,
    discriminator: Type,
    holder: Primitive,
    cases: Vec<Case>,
    pub(super) contents: Contents,
}

impl UnionType {
    /// Ids that are not given start at 0. In a mutable union they start at 1, since the
    /// discriminator is serialized as member 0.
    pub fn new(
        name: impl Into<String>,
        extensibility: Extensibility,
        discriminator: Type,
        mut cases: Vec<Case>,
    ) -> Result<Arc<Self>, TypeError> {
        let name = name.into();
        let Some(holder) = discriminator.form().label_holder() else {
            return Err(TypeError::new(&name, "needs an integer, bool, char or enum to switch on"));
        };
        let first_id = u32::from(extensibility == Extensibility::Mutable);
        let members = cases.iter_mut().map(|case| &mut case.member);
        let contents = Contents::admit(&name, extensibility, members, first_id)?;
        let (mut taken, mut has_default) = (HashSet::new(), false);
        for Case { member, labels, is_default } in &cases {
            let is_repeated = !labels.iter().all(|label| taken.insert(*label));
            let faults = [
                (is_repeated || *is_default && has_default, "repeats a label"),
                (labels.is_empty() && !is_default, "has no label"),
                (!labels.iter().all(|label| holder.holds(*label)), "has a label out of range"),
                (member.is_key || member.is_optional, "is a case, so not a key or optional"),
                (member.id < first_id, "has the id of the discriminator"),
            ];
            if let Some((_, reason)) = faults.into_iter().find(|fault| fault.0) {
                return Err(TypeError::new(&member.name, reason));
            }
            has_default |= is_default;
        }
        Ok(Arc::new(Self {
            name,
            is_nested: false,
            extensibility,
            discriminator,
            holder,
            cases,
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

    pub fn discriminator(&self) -> &Type {
        &self.discriminator
    }

    /// The integer that the discriminator is serialized as.
    pub fn holder(&self) -> Primitive {
        self.holder
    }

    pub fn cases(&self) -> &[Case] {
        &self.cases
    }

    /// The index of the case that `label` selects.
    pub fn select(&self, label: i64) -> Option<usize> {
        let exact = self.cases.iter().position(|case| case.labels.contains(&label));
        exact.or_else(|| self.cases.iter().position(|case| case.is_default))
    }

    /// Whether the discriminator or a member has this id.
    pub fn has_id(&self, id: u32) -> bool {
        id == 0 || self.cases.iter().any(|case| case.member.id == id)
    }
}

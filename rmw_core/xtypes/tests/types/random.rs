//! Seeded types, made of all that Cyclone 0.10's idlc describes as the specification does.

use fastrand::Rng;
use petrel_cdr::Extensibility::{Appendable, Final, Mutable};
use petrel_cdr::Primitive::*;
use petrel_cdr::{Case, EnumType, Member, StructType, Type, UnionType};
use std::sync::Arc;

pub struct Generator {
    pub rng: Rng,
    names: usize,
    made: Vec<Type>,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), names: 0, made: Vec::new() }
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn type_name(&mut self) -> String {
        let prefix = self.pick(&["T", "a::T", "b::c::T"]);
        self.name(prefix)
    }

    fn bound(&mut self) -> Option<u32> {
        self.pick(&[None, None, Some(1), Some(255), Some(256)])
    }

    fn element(&mut self, depth: usize) -> Type {
        let named = match self.rng.u8(..if depth == 0 { 5 } else { 11 }) {
            0..=3 => {
                return self
                    .pick(&[Bool, Byte, Char, I16, U16, I32, U32, I64, U64, F32, F64])
                    .into()
            }
            4 => return Type::String { bound: self.bound() },
            5 | 6 => return self.element(depth - 1).sequence(self.bound()),
            7 => Type::Struct(self.structure(depth - 1)),
            8 => self.union(depth - 1),
            9 if !self.made.is_empty() => return self.pick(&self.made.clone()),
            _ => self.enumeration(),
        };
        self.made.push(named.clone());
        named
    }

    fn member(&mut self, depth: usize) -> Member {
        let lengths = self.pick::<&[u32]>(&[&[], &[], &[], &[], &[3], &[2, 3], &[256]]);
        let ty = lengths.iter().fold(self.element(depth), |ty, len| ty.array(*len));
        Member::new(self.name("m"), ty)
    }

    fn enumeration(&mut self) -> Type {
        let step = self.pick(&[1, 1, 7]);
        let literals =
            (0..self.rng.i32(1..5)).map(|index| (self.name("L"), index * step)).collect();
        let (extensibility, bits) = (self.pick(&[Final, Appendable]), self.pick(&[32, 32, 16, 8]));
        Type::Enum(EnumType::new(self.type_name(), extensibility, bits, literals).unwrap())
    }

    fn union(&mut self, depth: usize) -> Type {
        let (holder, first) = self.pick(&[(I16, -2), (U16, 40_000), (I32, -1), (Byte, 200)]);
        let (count, has_default) = (self.rng.i64(1..4), self.rng.bool());
        let case = |index| {
            let is_default = has_default && index == count - 1;
            let len = if is_default { 0 } else { self.rng.i64(1..3) };
            let labels = (0..len).map(|label| first + 2 * index + label).collect();
            Case { member: Member::new(self.name("m"), self.element(depth)), labels, is_default }
        };
        let cases = (0..count).map(case).collect();
        let (name, extensibility) = (self.type_name(), self.pick(&[Final, Appendable]));
        Type::Union(UnionType::new(name, extensibility, holder.into(), cases).unwrap())
    }

    fn structure(&mut self, depth: usize) -> Arc<StructType> {
        let (extensibility, step) = (self.pick(&[Final, Appendable, Mutable]), self.pick(&[1, 9]));
        let count = self.rng.u32(1..6);
        let member = |index: u32| {
            let member = self.member(depth).id(index * step);
            match self.rng.u8(..6) {
                0 if matches!(member.ty, Type::Primitive(_)) => member.key(true),
                1 => member.optional(true),
                2 if extensibility == Mutable => member.must_understand(true),
                _ => member,
            }
        };
        let members = (0..count).map(member).collect();
        StructType::extensible(self.type_name(), extensibility, members).unwrap()
    }

    /// Shares no type with those made before.
    pub fn topic_type(&mut self) -> Arc<StructType> {
        self.made.clear();
        self.structure(3)
    }
}

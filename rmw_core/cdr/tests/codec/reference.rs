//! The plainest possible encoder, and random types and values for it.

use fastrand::Rng;
use petrel_cdr::{Member, Primitive, Primitive::*, StructType, Type};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A primitive in this machine's byte order.
    Raw(Vec<u8>),
    /// Members, elements, or the units of a string.
    List(Vec<Value>),
}

impl Value {
    pub fn items(&self) -> &[Value] {
        match self {
            Self::List(items) => items,
            Self::Raw(_) => panic!("not a list"),
        }
    }

    pub fn raw(&self) -> &[u8] {
        match self {
            Self::Raw(bytes) => bytes,
            Self::List(_) => panic!("not a primitive"),
        }
    }
}

macro_rules! values_from {
    ($($number:ty)*) => {$(
        impl From<$number> for Value {
            fn from(number: $number) -> Self {
                Self::Raw(number.to_ne_bytes().into())
            }
        }
    )*};
}
values_from!(u8 i8 u16 i16 u32 i32 u64 i64 u128 f32 f64);

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::List(text.bytes().map(Self::from).collect())
    }
}

#[macro_export]
macro_rules! list {
    ($($item:expr),*) => { $crate::reference::Value::List(vec![$($item.into()),*]) };
}

pub const STRING: Type = Type::String { bound: None };
pub const WSTRING: Type = Type::WString { bound: None };

/// A name that starts with `@` is a key.
pub fn structure<const N: usize>(members: [(&str, Type); N]) -> Arc<StructType> {
    let member = |(name, ty): (&str, Type)| {
        Member::new(name.trim_start_matches('@'), ty).key(name.starts_with('@'))
    };
    StructType::new("Test", members.map(member).into()).unwrap()
}

pub fn nested<const N: usize>(members: [(&str, Type); N]) -> Type {
    Type::Struct(structure(members))
}

pub fn encode(ty: &Arc<StructType>, value: &Value, big_endian: bool) -> Vec<u8> {
    let swap = big_endian != cfg!(target_endian = "big");
    let mut encoder = Encoder { body: Vec::new(), swap };
    encoder.value(&Type::Struct(ty.clone()), value);
    [vec![0, u8::from(!big_endian), 0, 0], encoder.body].concat()
}

pub fn encode_native(ty: &Arc<StructType>, value: &Value) -> Vec<u8> {
    encode(ty, value, cfg!(target_endian = "big"))
}

struct Encoder {
    body: Vec<u8>,
    swap: bool,
}

impl Encoder {
    fn primitive(&mut self, bytes: &[u8]) {
        let start = self.body.len().next_multiple_of(bytes.len().min(8));
        self.body.resize(start, 0);
        self.body.extend(bytes);
        if self.swap {
            self.body[start..].reverse();
        }
    }

    fn number(&mut self, number: usize) {
        self.primitive(&(number as u32).to_ne_bytes());
    }

    fn value(&mut self, ty: &Type, value: &Value) {
        let Value::List(items) = value else { return self.primitive(value.raw()) };
        match ty {
            Type::String { .. } => {
                self.number(items.len() + 1);
                self.body.extend(items.iter().map(|unit| unit.raw()[0]).chain([0]));
            }
            Type::WString { .. } => {
                self.number(items.len());
                for unit in items {
                    self.number(u16::from_ne_bytes(unit.raw().try_into().unwrap()).into());
                }
            }
            Type::Array { element, .. } => items.iter().for_each(|item| self.value(element, item)),
            Type::Sequence { element, .. } => {
                self.number(items.len());
                items.iter().for_each(|item| self.value(element, item));
            }
            Type::Struct(ty) => {
                ty.members()
                    .iter()
                    .zip(items)
                    .for_each(|(member, item)| self.value(&member.ty, item));
            }
            _ => panic!("{value:?} is no {ty:?}"),
        }
    }
}

const PRIMITIVES: [Primitive; 15] =
    [Bool, Byte, Char, WChar, I8, U8, I16, U16, I32, U32, I64, U64, F32, F64, LongDouble];

/// With `is_fixed`, it has no containers.
pub fn random_struct(rng: &mut Rng, depth: u32, is_fixed: bool) -> Arc<StructType> {
    let is_fixed = is_fixed || rng.u8(..4) == 0;
    let members = (0..rng.usize(1..6)).map(|index| {
        Member::new(format!("m{index}"), random_type(rng, depth, is_fixed)).key(rng.u8(..3) == 0)
    });
    StructType::new("Random", members.collect()).unwrap()
}

fn random_type(rng: &mut Rng, depth: u32, is_fixed: bool) -> Type {
    let bound = rng.bool().then(|| rng.u32(1..5));
    match rng.u8(..12) {
        0 | 1 if depth > 0 => Type::Struct(random_struct(rng, depth - 1, is_fixed)),
        2 | 3 if depth > 0 => random_type(rng, depth - 1, is_fixed).array(rng.u32(1..4)),
        4..=6 if depth > 0 && !is_fixed => random_type(rng, depth - 1, false).sequence(bound),
        7 if !is_fixed => Type::String { bound },
        8 if !is_fixed => Type::WString { bound },
        _ => rng.choice(PRIMITIVES).unwrap().into(),
    }
}

/// With `is_full`, each bounded container is at its bound.
pub fn random_value(rng: &mut Rng, ty: &Type, is_full: bool) -> Value {
    let mut len = |bound: &Option<u32>, most| match bound {
        Some(bound) if is_full => *bound,
        _ => rng.u32(..=bound.unwrap_or(most)),
    };
    let (element, len) = match ty {
        Type::Primitive(Bool) => return u8::from(rng.bool()).into(),
        Type::Primitive(kind) => return Value::Raw((0..kind.size()).map(|_| rng.u8(..)).collect()),
        Type::Struct(ty) => {
            let members = ty.members().iter();
            return Value::List(
                members.map(|member| random_value(rng, &member.ty, is_full)).collect(),
            );
        }
        Type::String { bound } => (&Type::Primitive(U8), len(bound, 80)),
        Type::WString { bound } => (&Type::Primitive(U16), len(bound, 9)),
        Type::Array { element, len } => (&**element, *len),
        Type::Sequence { element, bound } => (&**element, len(bound, 5)),
        _ => unreachable!(),
    };
    Value::List((0..len).map(|_| random_value(rng, element, is_full)).collect())
}

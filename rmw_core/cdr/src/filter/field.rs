//! Finding one field in a serialized sample.

use super::value::Value;
use crate::{Cursor, Error, Fault, Member, Primitive, StructType, Type, UnionType};
use std::sync::Arc;

#[derive(Debug)]
pub(super) struct Field {
    route: Vec<Move>,
    /// A primitive, an enum or a string.
    ty: Type,
}

#[derive(Debug)]
enum Move {
    /// To the member with this index.
    Member(Arc<StructType>, usize),
    Case(Arc<UnionType>, usize),
    /// To an element of this collection. All the dimensions of an array are one move.
    Element(Type, usize),
}

/// A route being built, and the type at its end.
pub(super) struct Route {
    moves: Vec<Move>,
    ty: Type,
}

impl Route {
    pub fn start(ty: &Arc<StructType>, name: &str) -> Result<Self, String> {
        Self { moves: Vec::new(), ty: Type::Struct(ty.clone()) }.member(name)
    }

    pub fn member(mut self, name: &str) -> Result<Self, String> {
        let is_named = |(_, member): &(usize, &Member)| member.name == name;
        let (owner, found) = match &self.ty {
            Type::Struct(ty) => {
                let found = ty.members().iter().enumerate().find(is_named);
                (ty.name(), found.map(|(index, member)| (Move::Member(ty.clone(), index), member)))
            }
            Type::Union(ty) => {
                let found = ty.cases().iter().map(|case| &case.member).enumerate().find(is_named);
                (ty.name(), found.map(|(index, member)| (Move::Case(ty.clone(), index), member)))
            }
            _ => return Err(format!("'{name}' follows a field that is not a struct")),
        };
        let (step, member) =
            found.ok_or_else(|| format!("{} has no field '{name}'", owner.escape_debug()))?;
        self.moves.push(step);
        Ok(Self { moves: self.moves, ty: member.ty.clone() })
    }

    pub fn index(mut self, index: u32) -> Result<Self, String> {
        let (element, limit) = match &self.ty {
            Type::Array { element, len } => (element, Some(*len)),
            Type::Sequence { element, bound } => (element, *bound),
            _ => return Err("only an array or a sequence takes an index".into()),
        };
        if let Some(limit) = limit.filter(|limit| index >= *limit) {
            return Err(format!("index {index} is out of range for {limit} elements"));
        }
        let index = index as usize;
        let flat = index.saturating_mul(element.flattened().1);
        match (&self.ty, self.moves.last_mut()) {
            (Type::Array { .. }, Some(Move::Element(Type::Array { .. }, outer))) => {
                *outer = outer.saturating_add(flat);
            }
            (Type::Array { .. }, _) => self.moves.push(Move::Element(self.ty.clone(), flat)),
            _ => self.moves.push(Move::Element(self.ty.clone(), index)),
        }
        Ok(Self { moves: self.moves, ty: (**element).clone() })
    }

    pub fn finish(self) -> Result<Field, &'static str> {
        match self.ty {
            Type::Primitive(_) | Type::Enum(_) | Type::String { .. } => {
                Ok(Field { route: self.moves, ty: self.ty })
            }
            Type::WString { .. } => Err("a wide string cannot be compared"),
            Type::Struct(_) => Err("a struct cannot be compared; name one of its fields"),
            Type::Union(_) => Err("a union cannot be compared; name one of its cases"),
            Type::Array { .. } | Type::Sequence { .. } => Err("this field needs an [index]"),
        }
    }
}

impl Field {
    pub fn is_text(&self) -> bool {
        matches!(self.ty, Type::String { .. } | Type::Primitive(Primitive::Char))
    }

    /// The value of the literal with this name, if the field is an enum that has one.
    pub fn literal(&self, name: &str) -> Option<i32> {
        let Type::Enum(ty) = &self.ty else { return None };
        ty.literals().iter().find(|literal| literal.0 == name).map(|literal| literal.1)
    }

    /// `None` if the sample lacks the field.
    pub fn read<'a>(&self, mut cursor: Cursor<'a>) -> Option<Value<'a>> {
        self.follow(&self.route, &mut cursor).ok()?
    }

    fn follow<'a>(
        &self,
        route: &[Move],
        cursor: &mut Cursor<'a>,
    ) -> Result<Option<Value<'a>>, Error> {
        let Some((step, rest)) = route.split_first() else {
            return Ok(Some(match &self.ty {
                Type::Primitive(primitive) => read_primitive(*primitive, cursor)?,
                Type::Enum(ty) => read_primitive(ty.holder(), cursor)?,
                _ => Value::Text(cursor.string(usize::MAX)?),
            }));
        };
        let onward = |cursor: &mut Cursor<'a>| self.follow(rest, cursor);
        let any_id = |_| true;
        match step {
            Move::Member(ty, index) => cursor.aggregate(ty.extensibility(), any_id, |members| {
                members.skip(&ty.members()[..*index])?;
                let value = members.read((&ty.members()[*index]).into(), onward)?;
                Ok(value.unwrap_or_else(|| self.default_along(route)))
            }),
            Move::Case(ty, index) => cursor.aggregate(ty.extensibility(), any_id, |members| {
                if ty.select(members.discriminator(ty.holder())?) != Some(*index) {
                    return Ok(None);
                }
                Ok(members.read((&ty.cases()[*index].member).into(), onward)?.flatten())
            }),
            Move::Element(ty, index) => cursor.collection(ty.form(), |cursor| {
                let element = match ty {
                    Type::Sequence { element, .. } if *index < cursor.u32()? as usize => element,
                    Type::Sequence { .. } => return Ok(None),
                    _ => ty.flattened().0,
                };
                cursor.skip_many(element, *index)?;
                onward(cursor)
            }),
        }
    }

    /// What a reader finds at the end of `route` if the writer's type lacks its first member.
    fn default_along(&self, route: &[Move]) -> Option<Value<'static>> {
        let exists = route.iter().all(|step| match step {
            Move::Member(ty, index) => !ty.members()[*index].is_optional,
            Move::Case(ty, index) => ty.select(ty.discriminator().default_label()) == Some(*index),
            Move::Element(ty, _) => matches!(ty, Type::Array { .. }),
        });
        exists.then(|| match self.ty {
            Type::String { .. } => Value::Text(b""[..].into()),
            Type::Primitive(Primitive::Char) => Value::Text(b"\0"[..].into()),
            _ => Value::Integer(self.ty.default_label().into()),
        })
    }
}

fn read_primitive<'a>(primitive: Primitive, cursor: &mut Cursor<'a>) -> Result<Value<'a>, Fault> {
    Ok(Value::Integer(match primitive {
        Primitive::U64 => u64::from_ne_bytes(cursor.primitive()?).into(),
        Primitive::Char => return cursor.take(1).map(Value::Text),
        Primitive::F32 => return Ok(Value::Single(f32::from_ne_bytes(cursor.primitive()?))),
        Primitive::F64 => return Ok(Value::Double(f64::from_ne_bytes(cursor.primitive()?))),
        Primitive::LongDouble => {
            return Ok(Value::Double(long_double(u128::from_ne_bytes(cursor.primitive()?))));
        }
        _ => cursor.label(primitive)?.into(),
    }))
}

/// A `long double` as the nearest `f64`: x87's 80 bits on x86, and IEEE binary128 elsewhere.
fn long_double(bits: u128) -> f64 {
    const BIAS: i32 = 16383;
    const ONE: u64 = 1 << 63;
    let (head, significand) = if cfg!(any(target_arch = "x86", target_arch = "x86_64")) {
        ((bits >> 64) as u16, bits as u64)
    } else {
        ((bits >> 112) as u16, (bits >> 49) as u64 | ONE)
    };
    let magnitude = match i32::from(head & 0x7fff) {
        0 => 0.0,
        0x7fff if significand != ONE => f64::NAN,
        exponent => significand as f64 / ONE as f64 * f64::from(exponent - BIAS).exp2(),
    };
    magnitude.copysign(if head >> 15 == 0 { 1.0 } else { -1.0 })
}

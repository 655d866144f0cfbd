//! Finding one field in a serialized sample.

use super::value::Value;
use crate::cursor::Cursor;
use crate::skip::Skip;
use crate::{Fault, Primitive, StructType, Type};

#[derive(Debug)]
pub(super) struct Field {
    route: Vec<Move>,
    /// `None` for a string.
    primitive: Option<Primitive>,
}

#[derive(Debug)]
enum Move {
    Over(Skip, usize),
    /// Reads a sequence's length, which must exceed this index.
    Enter(usize),
}

/// A route being built, and the type at its end.
pub(super) struct Route<'a> {
    moves: Vec<Move>,
    ty: &'a Type,
}

impl<'a> Route<'a> {
    pub fn start(ty: &'a StructType, name: &str) -> Result<Self, String> {
        Self::enter(Vec::new(), ty, name)
    }

    pub fn member(self, name: &str) -> Result<Self, String> {
        match self.ty {
            Type::Struct(ty) => Self::enter(self.moves, ty, name),
            _ => Err(format!("'{name}' follows a field that is not a struct")),
        }
    }

    fn enter(mut moves: Vec<Move>, ty: &'a StructType, name: &str) -> Result<Self, String> {
        let mut skip = Skip::default();
        for member in ty.members() {
            if member.name == name {
                moves.push(Move::Over(skip, 1));
                return Ok(Self { moves, ty: &member.ty });
            }
            skip.push(&member.ty);
        }
        Err(format!("{} has no field '{name}'", ty.name().escape_debug()))
    }

    pub fn index(mut self, index: u32) -> Result<Self, String> {
        let (element, limit) = match self.ty {
            Type::Array { element, len } => (element, Some(*len)),
            Type::Sequence { element, bound } => {
                self.moves.push(Move::Enter(index as usize));
                (element, *bound)
            }
            _ => return Err("only an array or a sequence takes an index".into()),
        };
        if let Some(limit) = limit.filter(|limit| index >= *limit) {
            return Err(format!("index {index} is out of range for {limit} elements"));
        }
        self.moves.push(Move::Over(Skip::of(element), index as usize));
        Ok(Self { moves: self.moves, ty: element })
    }

    pub fn finish(self) -> Result<Field, &'static str> {
        let primitive = match self.ty {
            Type::Primitive(primitive) => Some(*primitive),
            Type::String { .. } => None,
            Type::WString { .. } => return Err("a wide string cannot be compared"),
            Type::Struct(_) => return Err("a struct cannot be compared; name one of its fields"),
            Type::Array { .. } | Type::Sequence { .. } => {
                return Err("this field needs an [index]")
            }
        };
        Ok(Field { route: self.moves, primitive })
    }
}

impl Field {
    pub fn is_text(&self) -> bool {
        matches!(self.primitive, None | Some(Primitive::Char))
    }

    /// `None` if the sample lacks the field.
    pub fn read<'a>(&self, mut cursor: Cursor<'a>) -> Option<Value<'a>> {
        for step in &self.route {
            match step {
                Move::Over(skip, count) => skip.times(&mut cursor, *count).ok()?,
                Move::Enter(index) if *index < cursor.u32().ok()? as usize => {}
                Move::Enter(_) => return None,
            }
        }
        match self.primitive {
            None => cursor.string(usize::MAX).map(Value::Text).ok(),
            Some(primitive) => read_primitive(primitive, &mut cursor).ok(),
        }
    }
}

fn read_primitive<'a>(primitive: Primitive, cursor: &mut Cursor<'a>) -> Result<Value<'a>, Fault> {
    Ok(Value::Integer(match primitive {
        Primitive::Bool => (cursor.primitive()? != [0]).into(),
        Primitive::Byte | Primitive::U8 => u8::from_ne_bytes(cursor.primitive()?).into(),
        Primitive::I8 => i8::from_ne_bytes(cursor.primitive()?).into(),
        Primitive::I16 => i16::from_ne_bytes(cursor.primitive()?).into(),
        Primitive::WChar | Primitive::U16 => u16::from_ne_bytes(cursor.primitive()?).into(),
        Primitive::I32 => i32::from_ne_bytes(cursor.primitive()?).into(),
        Primitive::U32 => cursor.u32()?.into(),
        Primitive::I64 => i64::from_ne_bytes(cursor.primitive()?).into(),
        Primitive::U64 => u64::from_ne_bytes(cursor.primitive()?).into(),
        Primitive::Char => return cursor.take(1).map(Value::Text),
        Primitive::F32 => return Ok(Value::Single(f32::from_ne_bytes(cursor.primitive()?))),
        Primitive::F64 => return Ok(Value::Double(f64::from_ne_bytes(cursor.primitive()?))),
        Primitive::LongDouble => {
            return Ok(Value::Double(long_double(u128::from_ne_bytes(cursor.primitive()?))));
        }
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

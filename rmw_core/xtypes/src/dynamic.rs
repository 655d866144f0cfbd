//! Decoding a sample by its type alone.

use crate::Value;
use petrel_buffer::View;
use petrel_cdr::{Cursor, Error, Fault, Member, Members, Primitive, StructType, Type, UnionType};

/// A few bytes can stand for many values, so their number is bounded by the sample's size.
const BASE_VALUES: usize = 1 << 18;
const VALUES_PER_BYTE: usize = 8;
const MAX_VALUES: usize = 1 << 23;

type Result<T> = std::result::Result<T, Error>;

/// Decodes a sample in XCDR1 or XCDR2, of `ty` or of a type that is assignable to it.
pub fn decode<'t>(ty: &'t StructType, sample: View<'_>) -> Result<Value<'t>> {
    let most = sample.len().saturating_mul(VALUES_PER_BYTE).min(MAX_VALUES) + BASE_VALUES;
    Decoder { values: 0, most }.structure(ty, &mut Cursor::open(sample, ty.extensibility())?)
}

fn limit(bound: Option<u32>) -> usize {
    bound.map_or(usize::MAX, |bound| bound as usize)
}

/// An enum's value, or that of a primitive that is not a float.
fn labelled(ty: &Type, label: i64) -> Value<'_> {
    use Primitive::*;
    match ty {
        Type::Enum(ty) => Value::Enum { value: label as i32, name: ty.name_of(label) },
        Type::Primitive(Bool) => Value::Bool(label != 0),
        Type::Primitive(Char | WChar) => {
            Value::Char(char::from_u32(label as u32).unwrap_or(char::REPLACEMENT_CHARACTER))
        }
        Type::Primitive(I8 | I16 | I32 | I64) => Value::Int(label),
        _ => Value::UInt(label as u64),
    }
}

struct Decoder {
    values: usize,
    most: usize,
}

impl Decoder {
    /// Accounts for values before their memory is taken.
    fn room_for<T>(&mut self, count: usize) -> Result<Vec<T>> {
        self.values = self.values.saturating_add(count);
        if self.values > self.most {
            return Err(Fault::OverBound { len: self.values, bound: self.most }.into());
        }
        Ok(Vec::with_capacity(count))
    }

    fn value<'t>(&mut self, ty: &'t Type, cursor: &mut Cursor) -> Result<Value<'t>> {
        Ok(match ty {
            Type::Primitive(Primitive::F32) => Value::F32(f32::from_ne_bytes(cursor.primitive()?)),
            Type::Primitive(Primitive::F64) => Value::F64(f64::from_ne_bytes(cursor.primitive()?)),
            Type::Primitive(Primitive::LongDouble) => {
                Value::Bytes(cursor.primitive::<16>()?.into())
            }
            Type::Primitive(holder) => labelled(ty, cursor.label(*holder)?),
            Type::Enum(inner) => labelled(ty, cursor.label(inner.holder())?),
            Type::String { bound } => {
                let bytes = cursor.string(limit(*bound))?.to_vec();
                Value::String(String::from_utf8_lossy(&bytes).into_owned())
            }
            Type::WString { bound } => {
                let units =
                    (0..cursor.wide_length(limit(*bound))?).map(|_| Ok(cursor.code_unit()?));
                Value::String(String::from_utf16_lossy(&units.collect::<Result<Vec<_>>>()?))
            }
            Type::Array { element, len } => {
                cursor.collection(ty.form(), |cursor| self.row(element, *len as usize, cursor))?
            }
            Type::Sequence { element, bound } => cursor.collection(ty.form(), |cursor| {
                let len = cursor.length(limit(*bound), 1)?;
                self.elements(element, len, cursor, Self::value)
            })?,
            Type::Struct(ty) => self.structure(ty, cursor)?,
            Type::Union(ty) => self.union(ty, cursor)?,
        })
    }

    /// One dimension of an array. Those inside it have no header of their own.
    fn row<'t>(&mut self, element: &'t Type, len: usize, cursor: &mut Cursor) -> Result<Value<'t>> {
        self.elements(element, len, cursor, |decoder, element, cursor| match element {
            Type::Array { element, len } => decoder.row(element, *len as usize, cursor),
            _ => decoder.value(element, cursor),
        })
    }

    fn elements<'t>(
        &mut self,
        element: &'t Type,
        len: usize,
        cursor: &mut Cursor,
        each: fn(&mut Self, &'t Type, &mut Cursor) -> Result<Value<'t>>,
    ) -> Result<Value<'t>> {
        if let Type::Primitive(Primitive::Byte | Primitive::U8) = element {
            return Ok(Value::Bytes(cursor.take(len)?.to_vec()));
        }
        let mut items = self.room_for(len)?;
        for index in 0..len {
            items.push(each(self, element, cursor).map_err(|error| error.at_index(index))?);
        }
        Ok(Value::List(items))
    }

    fn member<'t>(
        &mut self,
        member: &'t Member,
        members: &mut Members,
    ) -> Result<(&'t str, Value<'t>)> {
        let value = members.read(member.into(), |cursor| self.value(&member.ty, cursor));
        let value = value.map_err(|error| error.within(&member.name))?;
        Ok((&member.name, value.unwrap_or(Value::Absent)))
    }

    fn structure<'t>(&mut self, ty: &'t StructType, cursor: &mut Cursor) -> Result<Value<'t>> {
        let has_id = |id| ty.has_id(id);
        cursor.aggregate(ty.extensibility(), has_id, |members| {
            let mut values = self.room_for(ty.members().len())?;
            for member in ty.members() {
                values.push(self.member(member, members)?);
            }
            Ok(Value::Struct(values))
        })
    }

    fn union<'t>(&mut self, ty: &'t UnionType, cursor: &mut Cursor) -> Result<Value<'t>> {
        let has_id = |id| ty.has_id(id);
        cursor.aggregate(ty.extensibility(), has_id, |members| {
            let (label, mut values) = (members.discriminator(ty.holder())?, self.room_for(2)?);
            values.push(("_d", labelled(ty.discriminator(), label)));
            if let Some(case) = ty.select(label) {
                values.push(self.member(&ty.cases()[case].member, members)?);
            }
            Ok(Value::Struct(values))
        })
    }
}

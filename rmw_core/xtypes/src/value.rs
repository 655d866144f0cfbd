//! Dynamic data: the value of a type that a program learns while it runs.

use std::fmt::{self, Write};

/// A decoded value. Its names are borrowed from its type. It displays as one line of JSON, in which
/// control characters are escaped and a number that is not finite is a string.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'t> {
    /// An optional member that is not set, or a member that the writer's type lacks.
    Absent,
    Bool(bool),
    Int(i64),
    UInt(u64),
    F32(f32),
    F64(f64),
    Char(char),
    /// Bytes that are not valid text have become U+FFFD.
    String(String),
    /// A collection of octets or `uint8`, or a long double in this machine's byte order.
    Bytes(Vec<u8>),
    /// Without a name if the type has no such literal.
    Enum {
        value: i32,
        name: Option<&'t str>,
    },
    /// A sequence, or one dimension of an array.
    List(Vec<Value<'t>>),
    /// A struct's members. A union has its discriminator as `_d`, and any member that it selects.
    Struct(Vec<(&'t str, Value<'t>)>),
}

impl Value<'_> {
    /// A member of a struct or union.
    pub fn get(&self, member: &str) -> Option<&Self> {
        let Self::Struct(members) = self else { return None };
        members.iter().find(|(name, _)| *name == member).map(|(_, value)| value)
    }
}

fn quote(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    f.write_char('"')?;
    for character in text.chars() {
        match character {
            '"' | '\\' => write!(f, "\\{character}")?,
            _ if character.is_control() => write!(f, "\\u{:04x}", u32::from(character))?,
            _ => f.write_char(character)?,
        }
    }
    f.write_char('"')
}

fn enclose<T>(
    f: &mut fmt::Formatter<'_>,
    [open, close]: [char; 2],
    items: &[T],
    each: impl Fn(&T, &mut fmt::Formatter<'_>) -> fmt::Result,
) -> fmt::Result {
    f.write_char(open)?;
    for (index, item) in items.iter().enumerate() {
        f.write_str(if index == 0 { "" } else { "," })?;
        each(item, f)?;
    }
    f.write_char(close)
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => f.write_str("null"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Int(value) => write!(f, "{value}"),
            Self::UInt(value) => write!(f, "{value}"),
            Self::F32(value) if value.is_finite() => write!(f, "{value:?}"),
            Self::F64(value) if value.is_finite() => write!(f, "{value:?}"),
            Self::F32(value) => write!(f, "\"{value}\""),
            Self::F64(value) => write!(f, "\"{value}\""),
            Self::Char(value) => quote(f, value.encode_utf8(&mut [0; 4])),
            Self::String(text) => quote(f, text),
            Self::Enum { name: Some(name), .. } => quote(f, name),
            Self::Enum { value, name: None } => write!(f, "{value}"),
            Self::Bytes(bytes) => enclose(f, ['[', ']'], bytes, |byte, f| write!(f, "{byte}")),
            Self::List(items) => enclose(f, ['[', ']'], items, Self::fmt),
            Self::Struct(members) => enclose(f, ['{', '}'], members, |(name, value), f| {
                quote(f, name)?;
                write!(f, ":{value}")
            }),
        }
    }
}

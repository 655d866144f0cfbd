//! The values that a filter compares.

use petrel_buffer::View;
use std::cmp::Ordering;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Literal {
    /// Also FALSE and TRUE, as 0 and 1.
    Integer(i128),
    Float(f64),
    Text(String),
}

impl Literal {
    pub fn value(&self) -> Value<'_> {
        match self {
            Self::Integer(value) => Value::Integer(*value),
            Self::Float(value) => Value::Decimal(*value),
            Self::Text(text) => Value::Text(text.as_bytes().into()),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Integer(i128),
    Single(f32),
    Double(f64),
    /// A literal, which has the precision of the field that it is compared with.
    Decimal(f64),
    Text(View<'a>),
}

impl<'a> Value<'a> {
    pub fn text(self) -> Option<View<'a>> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    fn number(self) -> Option<f64> {
        match self {
            Self::Integer(value) => Some(value as f64),
            Self::Single(value) => Some(value.into()),
            Self::Double(value) | Self::Decimal(value) => Some(value),
            Self::Text(_) => None,
        }
    }

    /// `None` with a NaN. A 32-bit float is compared at its own precision, so that it can equal 0.1,
    /// but not with a wider field.
    pub fn order(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Integer(left), Self::Integer(right)) => Some(left.cmp(&right)),
            (Self::Text(left), Self::Text(right)) => Some(bytes(left).cmp(bytes(right))),
            (Self::Double(_), _) | (_, Self::Double(_)) => {
                self.number()?.partial_cmp(&other.number()?)
            }
            (Self::Single(_), _) | (_, Self::Single(_)) => {
                (self.number()? as f32).partial_cmp(&(other.number()? as f32))
            }
            _ => self.number()?.partial_cmp(&other.number()?),
        }
    }
}

fn byte(text: View, index: usize) -> Option<u8> {
    text.read(index).map(|[byte]| byte)
}

fn bytes(text: View<'_>) -> impl Iterator<Item = u8> + '_ {
    (0..).map_while(move |index| byte(text, index))
}

/// The index after the UTF-8 character at `index`.
fn after_character(text: View, index: usize) -> usize {
    let is_continuation = |index: &usize| byte(text, *index).is_some_and(|byte| byte >> 6 == 0b10);
    index + 1 + (index + 1..).take_while(is_continuation).count()
}

/// Matches wildcards. On a mismatch only the latest `%` needs to take another character.
pub(super) fn is_like(text: View, pattern: View) -> bool {
    let (mut at, mut next) = (0, 0);
    let mut retry = None;
    loop {
        (at, next) = match (byte(text, at), byte(pattern, next), retry) {
            (_, Some(b'%' | b'*'), _) if next + 1 == pattern.len() => return true,
            (_, Some(b'%' | b'*'), _) => *retry.insert((at, next + 1)),
            (None, wanted, _) => return wanted.is_none(),
            (_, Some(b'_' | b'?'), _) => (after_character(text, at), next + 1),
            (found, wanted, _) if found == wanted => (at + 1, next + 1),
            (_, _, Some((at, next))) => *retry.insert((after_character(text, at), next)),
            (_, _, None) => return false,
        };
    }
}

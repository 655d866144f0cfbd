//! Content filters: the SQL subset of DDS 1.4, annex B, evaluated on serialized samples.

mod field;
mod lexer;
mod parser;
mod value;

use crate::cursor::Cursor;
use crate::{Extensibility, StructType};
use field::Field;
use parking_lot::Mutex;
use petrel_buffer::View;
use regex_lite::Regex;
use std::cmp::Ordering;
use std::sync::Arc;
use value::{Literal, Value};

/// An expression that cannot be compiled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("filter expression, at position {position}: {reason}")]
pub struct FilterError {
    /// Counts characters from 1.
    pub position: usize,
    pub reason: String,
}

/// A condition on the samples of one type.
///
/// It compares fields (`pose.position.x`, `ranges[3]`), literals and parameters (`%0`) with `=`,
/// `<>`, `!=`, `<`, `<=`, `>`, `>=` and `[NOT] BETWEEN`; tests strings with `[NOT] LIKE` (`%` or `*`
/// for any text, `_` or `?` for one character) and `[NOT] MATCH` (a regular expression for the whole
/// string); and combines these with `NOT`, `AND` and `OR`, which bind in that order. An enum
/// compares with a number or with the name of a literal, and a union's case is named like a field.
#[derive(Debug)]
pub struct Filter {
    condition: Condition,
    extensibility: Extensibility,
}

impl Filter {
    /// Each parameter is a literal, so a string has its quotes. A blank expression accepts all.
    pub fn compile<P: AsRef<str>>(
        ty: &Arc<StructType>,
        expression: &str,
        parameters: &[P],
    ) -> Result<Self, FilterError> {
        let parameters: Vec<&str> = parameters.iter().map(P::as_ref).collect();
        let filter = |condition| Self { condition, extensibility: ty.extensibility() };
        parser::parse(ty, expression, &parameters).map(filter).map_err(|mistake| FilterError {
            position: expression.char_indices().take_while(|(at, _)| *at < mistake.at).count() + 1,
            reason: mistake.reason,
        })
    }

    /// Whether the condition is true of `sample`. A field that the sample lacks, such as one past
    /// the end of a sequence, is like SQL's NULL: a test of it is neither true nor false.
    /// Allocates nothing, except that `MATCH` keeps a buffer as long as the longest string so far.
    pub fn matches(&self, sample: View) -> bool {
        Cursor::open(sample, self.extensibility)
            .is_ok_and(|cursor| self.condition.evaluate(cursor) == Some(true))
    }
}

/// A fault at a byte offset of the expression.
struct Mistake {
    at: usize,
    reason: String,
}

fn mistake<T>(at: usize, reason: impl Into<String>) -> Result<T, Mistake> {
    Err(Mistake { at, reason: reason.into() })
}

#[derive(Debug)]
enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
    Compare(Operand, Comparison, Operand),
    Between(Operand, [Operand; 2]),
    Like(Operand, Operand),
    Match(Operand, Regex, Mutex<Vec<u8>>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

#[derive(Debug)]
enum Operand {
    Field(Field),
    Literal(Literal),
}

impl Comparison {
    fn holds(self, left: Value, right: Value) -> bool {
        let Some(order) = left.order(right) else { return self == Self::Unequal };
        let test = match self {
            Self::Equal => Ordering::is_eq,
            Self::Unequal => Ordering::is_ne,
            Self::Less => Ordering::is_lt,
            Self::AtMost => Ordering::is_le,
            Self::Greater => Ordering::is_gt,
            Self::AtLeast => Ordering::is_ge,
        };
        test(order)
    }
}

impl Operand {
    fn value<'a>(&'a self, sample: Cursor<'a>) -> Option<Value<'a>> {
        match self {
            Self::Field(field) => field.read(sample),
            Self::Literal(literal) => Some(literal.value()),
        }
    }

    fn field(&self) -> Option<&Field> {
        match self {
            Self::Field(field) => Some(field),
            Self::Literal(_) => None,
        }
    }

    fn is_text(&self) -> bool {
        match self {
            Self::Field(field) => field.is_text(),
            Self::Literal(literal) => matches!(literal, Literal::Text(_)),
        }
    }
}

impl Condition {
    /// `None` is unknown.
    fn evaluate(&self, sample: Cursor) -> Option<bool> {
        match self {
            Self::All(conditions) => Self::decide(conditions, false, sample),
            Self::Any(conditions) => Self::decide(conditions, true, sample),
            Self::Not(condition) => condition.evaluate(sample).map(|holds| !holds),
            Self::Compare(left, comparison, right) => {
                Some(comparison.holds(left.value(sample)?, right.value(sample)?))
            }
            Self::Between(operand, [low, high]) => {
                let (value, low, high) =
                    (operand.value(sample)?, low.value(sample)?, high.value(sample)?);
                Some(Comparison::AtLeast.holds(value, low) && Comparison::AtMost.holds(value, high))
            }
            Self::Like(text, pattern) => {
                Some(value::is_like(text.value(sample)?.text()?, pattern.value(sample)?.text()?))
            }
            Self::Match(text, regex, buffer) => {
                let text = text.value(sample)?.text()?;
                let mut buffer = buffer.lock();
                buffer.resize(text.len(), 0);
                text.copy_to(&mut buffer);
                Some(regex.is_match(std::str::from_utf8(&buffer).ok()?))
            }
        }
    }

    /// Stops at the first condition that is `decisive`.
    fn decide(conditions: &[Self], decisive: bool, sample: Cursor) -> Option<bool> {
        let mut outcome = Some(!decisive);
        for condition in conditions {
            match condition.evaluate(sample) {
                Some(holds) if holds == decisive => return Some(decisive),
                Some(_) => {}
                None => outcome = None,
            }
        }
        outcome
    }
}

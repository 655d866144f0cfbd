use std::fmt;

/// What is wrong with a message or a serialized sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    #[error("the sample ends too early")]
    Truncated,
    #[error("encapsulation {0:#06x} does not fit the type")]
    Encapsulation(u16),
    #[error("length {len} exceeds the bound of {bound}")]
    OverBound { len: usize, bound: usize },
    #[error("the string has no terminator")]
    Unterminated,
    #[error("{0:#x} is not a UTF-16 code unit")]
    CodeUnit(u32),
    #[error("the string is not UTF-8")]
    NotUtf8,
    #[error("CDR cannot carry the character {0:?} here")]
    Character(char),
    #[error("{0} is none of the type's literals or labels")]
    Label(i64),
    #[error("member {0} must be understood, but the type lacks it")]
    NotUnderstood(u32),
    #[error("the value is larger than 4 GiB")]
    TooLarge,
    #[error("the container has a length but no data")]
    NullData,
    #[error("the buffer is too small")]
    BufferTooSmall,
    #[error("out of memory")]
    OutOfMemory,
}

/// A [`Fault`] and the field that has it. One word long, to keep results in registers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<(Fault, String)>);

impl Error {
    pub fn fault(&self) -> Fault {
        self.0 .0
    }

    /// The field, such as `poses[2].header.frame_id`. Empty if the fault is the whole sample's.
    pub fn path(&self) -> &str {
        &self.0 .1
    }

    /// Puts a member name or an `[index]` before the path.
    #[cold]
    pub fn within(mut self, outer: &str) -> Self {
        self.0 .1 = join_path(outer, self.path());
        self
    }

    #[cold]
    pub fn at_index(self, index: usize) -> Self {
        self.within(&format!("[{index}]"))
    }
}

pub(crate) fn join_path(outer: &str, inner: &str) -> String {
    let joined = outer.is_empty() || inner.is_empty() || inner.starts_with('[');
    [outer, if joined { "" } else { "." }, inner].concat()
}

impl From<Fault> for Error {
    #[cold]
    fn from(fault: Fault) -> Self {
        Self(Box::new((fault, String::new())))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path() {
            "" => self.fault().fmt(f),
            path => write!(f, "field '{}': {}", path.escape_debug(), self.fault()),
        }
    }
}

impl std::error::Error for Error {}

/// A type or layout that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("'{}' {reason}", .name.escape_debug())]
pub struct TypeError {
    name: String,
    reason: &'static str,
}

impl TypeError {
    /// `reason` continues a sentence that starts with the `name` of the type or member.
    pub(crate) fn new(name: &str, reason: &'static str) -> Self {
        Self { name: name.into(), reason }
    }

    pub(crate) fn within(self, outer: &str) -> Self {
        Self { name: join_path(outer, &self.name), ..self }
    }
}

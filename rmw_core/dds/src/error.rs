//! Why a call failed.

use crate::{SettingError, StartError, WaitError};
use petrel_rtps::{ConfigError, WriteError};

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error(transparent)]
    Start(#[from] StartError),
    #[error(transparent)]
    Config(ConfigError),
    #[error(transparent)]
    Write(WriteError),
    #[error(transparent)]
    Store(#[from] crate::StoreError),
    #[error(transparent)]
    Lookup(#[from] crate::xtypes::LookupError),
    /// A native message breaks the bounds of its type.
    #[error(transparent)]
    Message(petrel_cdr::Error),
    #[error("bad type: {0}")]
    Type(#[from] petrel_cdr::TypeError),
    #[error("{0}")]
    Invalid(&'static str),
    #[error("{0}")]
    Unsupported(&'static str),
    #[error("out of memory")]
    OutOfMemory,
    #[error("the participant has been shut down")]
    Closed,
    #[error("the participant belongs to the process that this one was forked from")]
    Forked,
    #[error("cannot wait: {0}")]
    Wait(std::io::Error),
}

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        match error {
            ConfigError::Closed => Self::Closed,
            other => Self::Config(other),
        }
    }
}

impl From<WriteError> for Error {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::Closed => Self::Closed,
            WriteError::OutOfMemory => Self::OutOfMemory,
            other => Self::Write(other),
        }
    }
}

impl From<petrel_cdr::Error> for Error {
    fn from(error: petrel_cdr::Error) -> Self {
        match error.fault() {
            petrel_cdr::Fault::OutOfMemory => Self::OutOfMemory,
            _ => Self::Message(error),
        }
    }
}

impl From<WaitError> for Error {
    fn from(error: WaitError) -> Self {
        match error {
            WaitError::Forked => Self::Forked,
            WaitError::ShutDown => Self::Closed,
            WaitError::Busy => Self::Invalid("another thread is waiting in this wait set"),
            WaitError::Io(error) => Self::Wait(error),
        }
    }
}

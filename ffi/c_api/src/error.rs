//! Numbered results, the last error's message, and the boundary that no panic crosses.

use petrel_dds::{ConfigError, Error, SettingError, WriteError};
use std::cell::Cell;
use std::ffi::c_char;
use std::fmt::Display;
use std::panic::{catch_unwind, AssertUnwindSafe};

/// The outcome of a call. For each value from `PETREL_NULL_ARGUMENT` on, `petrel_last_error` gives
/// the cause.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum petrel_result_t {
    PETREL_OK = 0,
    /// There was nothing to take.
    PETREL_NO_DATA = 1,
    /// A wait ended before what it waited for.
    PETREL_TIMEOUT = 2,
    PETREL_NULL_ARGUMENT = 10,
    PETREL_INVALID_ARGUMENT = 11,
    /// An environment variable has a bad value.
    PETREL_INVALID_SETTING = 12,
    PETREL_INCONSISTENT_QOS = 13,
    PETREL_INVALID_FILTER = 14,
    /// A message breaks its type's bounds, or bytes are not a sample of the type.
    PETREL_INVALID_SAMPLE = 15,
    PETREL_UNSUPPORTED = 16,
    PETREL_OUT_OF_MEMORY = 17,
    PETREL_LIMIT_REACHED = 18,
    /// A keep-all history stayed full for `max_blocking_time`. The sample was not written.
    PETREL_HISTORY_FULL = 19,
    /// The participant has been shut down.
    PETREL_CLOSED = 20,
    /// The operating system refused something.
    PETREL_SYSTEM_ERROR = 21,
    /// A bug in Petrel.
    PETREL_PANIC = 22,
    /// The handle belongs to the process that this one was forked from.
    PETREL_FORKED = 23,
    /// The store is damaged, of another format version, or not a store. It was left as it is.
    PETREL_BAD_STORE = 30,
    /// Another participant or program has the store open.
    PETREL_STORE_IN_USE = 31,
    /// A security file is missing, unreadable, expired or wrongly signed.
    PETREL_BAD_KEYSTORE = 40,
    /// The governance or the permissions forbid it.
    PETREL_ACCESS_DENIED = 41,
}

pub use petrel_result_t::*;

const MESSAGE_BYTES: usize = 1024;

thread_local! {
    // A plain array has no destructor, so it also works while a thread or the process exits.
    static LAST_ERROR: Cell<[u8; MESSAGE_BYTES]> = const { Cell::new([0; MESSAGE_BYTES]) };
}

/// Why the calling thread's last failed call failed. Never null, and valid until its next failure.
#[no_mangle]
pub extern "C" fn petrel_last_error() -> *const c_char {
    LAST_ERROR.with(|message| message.as_ptr().cast_const().cast())
}

/// A result other than `PETREL_OK`, whose message, if it has one, is recorded.
#[derive(Debug)]
pub(crate) struct Failure(petrel_result_t);

pub(crate) type Result<T = ()> = std::result::Result<T, Failure>;

impl Failure {
    pub(crate) const NO_DATA: Self = Self(PETREL_NO_DATA);
    pub(crate) const TIMEOUT: Self = Self(PETREL_TIMEOUT);

    #[cold]
    pub(crate) fn new(code: petrel_result_t, cause: impl Display) -> Self {
        let text = cause.to_string();
        let mut len = text.len().min(MESSAGE_BYTES - 1);
        while !text.is_char_boundary(len) {
            len -= 1;
        }
        let mut message = [0; MESSAGE_BYTES];
        message[..len].copy_from_slice(&text.as_bytes()[..len]);
        LAST_ERROR.set(message);
        Self(code)
    }

    pub(crate) fn invalid(cause: impl Display) -> Self {
        Self::new(PETREL_INVALID_ARGUMENT, cause)
    }

    #[cold]
    pub(crate) fn null(name: &str) -> Self {
        Self::new(PETREL_NULL_ARGUMENT, format_args!("{name} is null"))
    }
}

impl From<Error> for Failure {
    #[cold]
    fn from(error: Error) -> Self {
        let code = match &error {
            Error::Setting(_) => PETREL_INVALID_SETTING,
            Error::Start(start) if start.is_bad_config() => PETREL_INVALID_ARGUMENT,
            Error::Start(_) | Error::Wait(_) => PETREL_SYSTEM_ERROR,
            Error::Config(ConfigError::Qos(_)) => PETREL_INCONSISTENT_QOS,
            Error::Config(ConfigError::Filter(_)) => PETREL_INVALID_FILTER,
            Error::Config(ConfigError::Denied(_)) => PETREL_ACCESS_DENIED,
            Error::Config(ConfigError::Limit(_))
            | Error::Write(
                WriteError::TooLarge(_) | WriteError::TooManyInstances | WriteError::HistoryFull,
            ) => PETREL_LIMIT_REACHED,
            Error::Write(WriteError::Full) => PETREL_HISTORY_FULL,
            Error::Write(WriteError::Malformed) | Error::Message(_) => PETREL_INVALID_SAMPLE,
            Error::Invalid(_) | Error::Type(_) => PETREL_INVALID_ARGUMENT,
            Error::Unsupported(_) | Error::Lookup(_) => PETREL_UNSUPPORTED,
            Error::OutOfMemory | Error::Write(WriteError::OutOfMemory) => PETREL_OUT_OF_MEMORY,
            Error::Closed
            | Error::Config(ConfigError::Closed)
            | Error::Write(WriteError::Closed) => PETREL_CLOSED,
            Error::Store(store) => crate::durability::result_of(&store.fault),
            Error::Forked => PETREL_FORKED,
        };
        Self::new(code, error)
    }
}

impl From<SettingError> for Failure {
    fn from(error: SettingError) -> Self {
        Error::from(error).into()
    }
}

/// Runs the body of an exported function.
#[inline]
pub(crate) fn boundary(body: impl FnOnce() -> Result) -> petrel_result_t {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => PETREL_OK,
        Ok(Err(failure)) => failure.0,
        Err(panic) => {
            let owned = panic.downcast_ref::<String>().map(String::as_str);
            let cause = owned.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
            Failure::new(PETREL_PANIC, format_args!("internal error: {cause}")).0
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn last_error() -> String {
        // SAFETY: the message is always terminated.
        unsafe { std::ffi::CStr::from_ptr(petrel_last_error()) }.to_str().unwrap().to_owned()
    }

    #[test]
    fn a_panic_becomes_a_result_with_its_message() {
        assert_eq!(boundary(|| panic!("index {}", last_error().len())), PETREL_PANIC);
        assert_eq!(last_error(), "internal error: index 0");
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        Failure::invalid("é".repeat(MESSAGE_BYTES));
        assert_eq!(last_error(), "é".repeat(MESSAGE_BYTES / 2 - 1));
    }
}

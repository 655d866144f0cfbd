//! TRANSIENT and PERSISTENT durability.

use crate::error::petrel_result_t::{self, *};
use petrel_dds::StoreFault;
use std::ffi::{c_char, CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Whether this library was built with the cargo feature `persistence`. If not, a participant with
/// a `store` and a writer with `PETREL_PERSISTENT` give `PETREL_UNSUPPORTED`.
#[no_mangle]
pub extern "C" fn petrel_has_persistence() -> bool {
    petrel_dds::HAS_PERSISTENCE
}

/// A file's name need not be UTF-8.
pub(crate) unsafe fn store_path(path: *const c_char) -> Option<PathBuf> {
    // SAFETY: the contract.
    (!path.is_null()).then(|| OsStr::from_bytes(unsafe { CStr::from_ptr(path) }.to_bytes()).into())
}

pub(crate) fn result_of(fault: &StoreFault) -> petrel_result_t {
    match fault {
        StoreFault::InUse => PETREL_STORE_IN_USE,
        StoreFault::Foreign | StoreFault::Version(_) | StoreFault::Damaged(_) => PETREL_BAD_STORE,
        StoreFault::System(_) => PETREL_SYSTEM_ERROR,
    }
}

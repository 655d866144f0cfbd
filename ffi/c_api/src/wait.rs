//! Guards, wait sets and listeners.

use crate::endpoint::petrel_status_t;
use crate::error::{boundary, petrel_result_t, Failure};
use crate::pointer::{borrow, create, delete, part};
use crate::values::{duration, Context, PETREL_INFINITE};
use crate::{petrel_condition_t, petrel_guard_t, petrel_participant_t, petrel_wait_set_t};
use petrel_dds::{Error, Listener, WaitEntry};
use std::alloc::Layout;
use std::ffi::c_void;
use std::sync::Arc;

/// The status of a guard. The wait that reports it clears it.
pub const PETREL_TRIGGERED: petrel_status_t = 0x8000_0000;

/// Told that a status was raised `count` times, which is at least 1.
pub type petrel_listener_t = Option<unsafe extern "C" fn(context: *mut c_void, count: usize)>;

/// One thing to wait for. Several entries may have the same condition.
#[repr(C)]
pub struct petrel_wait_entry_t {
    /// An entry with null is never ready.
    pub condition: *const petrel_condition_t,
    /// The statuses to wait for.
    pub mask: petrel_status_t,
    /// Set by the wait: those of them that are raised.
    pub ready: petrel_status_t,
}

const _: () = {
    assert!(PETREL_TRIGGERED == petrel_dds::TRIGGERED);
    assert!(Layout::new::<petrel_wait_entry_t>().size() == Layout::new::<WaitEntry>().size());
};

pub(crate) unsafe fn listener(
    callback: petrel_listener_t,
    context: *mut c_void,
) -> Option<Listener> {
    let (callback, context) = (callback?, Context::new(context));
    // SAFETY: the contract.
    Some(Arc::new(move |count| unsafe { callback(context.get(), count) }))
}

#[no_mangle]
pub unsafe extern "C" fn petrel_guard_new(out: *mut *mut petrel_guard_t) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe { create(out, || Ok(petrel_guard_t::new())) })
}

#[no_mangle]
pub unsafe extern "C" fn petrel_guard_delete(guard: *mut petrel_guard_t) {
    // SAFETY: the contract.
    unsafe { delete(guard) }
}

/// Raises `PETREL_TRIGGERED`.
#[no_mangle]
pub unsafe extern "C" fn petrel_guard_trigger(guard: *const petrel_guard_t) -> petrel_result_t {
    boundary(|| {
        // SAFETY: the contract.
        unsafe { borrow(guard, "guard") }?.trigger();
        Ok(())
    })
}

#[no_mangle]
pub unsafe extern "C" fn petrel_guard_condition(
    guard: *const petrel_guard_t,
) -> *const petrel_condition_t {
    // SAFETY: the contract.
    unsafe { part(guard, petrel_guard_t::condition) }
}

/// Makes no system call, so a wait set may be made for a single wait.
#[no_mangle]
pub unsafe extern "C" fn petrel_wait_set_new(
    participant: *const petrel_participant_t,
    out: *mut *mut petrel_wait_set_t,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe { create(out, || Ok(borrow(participant, "participant")?.wait_set())) })
}

#[no_mangle]
pub unsafe extern "C" fn petrel_wait_set_delete(wait_set: *mut petrel_wait_set_t) {
    // SAFETY: the contract.
    unsafe { delete(wait_set) }
}

/// Sleeps until an entry is ready, or gives `PETREL_TIMEOUT`. Either way it sets each `ready`. A
/// timeout of 0 polls. One thread at a time may wait in a wait set.
#[no_mangle]
pub unsafe extern "C" fn petrel_wait_set_wait(
    wait_set: *const petrel_wait_set_t,
    entries: *mut petrel_wait_entry_t,
    count: usize,
    timeout: u64,
) -> petrel_result_t {
    boundary(|| {
        // SAFETY: the contract.
        let wait_set = unsafe { borrow(wait_set, "wait_set") }?;
        let entries: &mut [WaitEntry] = match (count, entries.is_null()) {
            (0, _) => &mut [],
            (_, true) => return Err(Failure::null("entries")),
            // SAFETY: the contract, and `WaitEntry` is `repr(C)` with the same fields.
            _ => unsafe { std::slice::from_raw_parts_mut(entries.cast(), count) },
        };
        let timeout = (timeout != PETREL_INFINITE).then(|| duration(timeout));
        match wait_set.wait(entries, timeout).map_err(Error::from)? {
            0 => Err(Failure::TIMEOUT),
            _ => Ok(()),
        }
    })
}

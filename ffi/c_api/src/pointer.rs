//! Checked use of the caller's pointers. `name` is the argument's, for the error message.
//!
//! Each function is unsafe for one reason: its pointer must be null or valid, as the header asks.

use crate::error::{boundary, Failure, Result};
use std::ffi::{c_char, c_void, CStr, OsStr};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

#[inline]
pub(crate) unsafe fn borrow<'a, T>(pointer: *const T, name: &str) -> Result<&'a T> {
    // SAFETY: the pointer is null or valid.
    unsafe { pointer.as_ref() }.ok_or_else(|| Failure::null(name))
}

/// An output, checked before the work that fills it begins.
#[inline]
pub(crate) unsafe fn output<'a, T>(pointer: *mut T, name: &str) -> Result<&'a mut MaybeUninit<T>> {
    // SAFETY: the pointer is null or writable.
    unsafe { pointer.cast::<MaybeUninit<T>>().as_mut() }.ok_or_else(|| Failure::null(name))
}

/// An array, which may be null when it is empty.
#[inline]
pub(crate) unsafe fn slice<'a, T>(start: *const T, len: usize, name: &str) -> Result<&'a [T]> {
    match (len, start.is_null()) {
        (0, _) => Ok(&[]),
        (_, true) => Err(Failure::null(name)),
        // SAFETY: the caller's array has `len` elements.
        _ => Ok(unsafe { std::slice::from_raw_parts(start, len) }),
    }
}

pub(crate) unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    if pointer.is_null() {
        return Err(Failure::null(name));
    }
    // SAFETY: the caller's string is terminated.
    let text = unsafe { CStr::from_ptr(pointer) }.to_str();
    text.map_err(|_| Failure::invalid(format_args!("{name} is not UTF-8")))
}

/// A file's name, which need not be UTF-8. `None` for null.
pub(crate) unsafe fn path(name: *const c_char) -> Option<PathBuf> {
    // SAFETY: the caller's string is terminated.
    (!name.is_null()).then(|| OsStr::from_bytes(unsafe { CStr::from_ptr(name) }.to_bytes()).into())
}

/// A message in the caller's memory.
#[inline]
pub(crate) fn non_null(pointer: *const c_void, name: &str) -> Result<*mut c_void> {
    if pointer.is_null() {
        return Err(Failure::null(name));
    }
    Ok(pointer.cast_mut())
}

/// Stores a new handle in `out`, unless `make` fails.
pub(crate) unsafe fn create<T>(out: *mut *mut T, make: impl FnOnce() -> Result<T>) -> Result {
    // SAFETY: the pointer is null or writable.
    let out = unsafe { output(out, "out") }?;
    out.write(Box::into_raw(Box::new(make()?)));
    Ok(())
}

/// Ends a handle from [`create`]. Null is ignored.
pub(crate) unsafe fn delete<T>(handle: *mut T) {
    boundary(|| {
        if !handle.is_null() {
            // SAFETY: the caller gives up a handle that `create` boxed.
            drop(unsafe { Box::from_raw(handle) });
        }
        Ok(())
    });
}

/// A handle borrowed from `owner`, or null if that is.
#[inline]
pub(crate) unsafe fn part<T, P>(owner: *const T, get: impl FnOnce(&T) -> &P) -> *const P {
    // SAFETY: the pointer is null or valid.
    unsafe { owner.as_ref() }.map_or(std::ptr::null(), |owner| get(owner))
}

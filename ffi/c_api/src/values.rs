//! Small values that many calls share.

use crate::error::{Failure, Result};
use crate::pointer::{slice, text};
use petrel_dds::{Guid, RequestId, INFINITE};
use std::ffi::{c_char, c_void, CString};
use std::time::Duration;

/// A duration that never ends.
pub const PETREL_INFINITE: u64 = 0xffff_ffff_ffff_ffff;

/// Names an entity on the whole network. The first 12 bytes name its participant.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct petrel_guid_t {
    pub bytes: [u8; 16],
}

/// Names an instance: the hash of its key.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct petrel_instance_t {
    pub bytes: [u8; 16],
}

/// Borrowed bytes. `data` may be null when `len` is 0.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct petrel_bytes_t {
    pub data: *const u8,
    pub len: usize,
}

/// Borrowed strings. `items` may be null when `len` is 0.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct petrel_strings_t {
    pub items: *const *const c_char,
    pub len: usize,
}

/// Names a request, so that its reply finds the way back.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct petrel_request_id_t {
    /// One of the client's endpoints. A Petrel client names its reader.
    pub client: petrel_guid_t,
    pub sequence: i64,
}

impl From<Guid> for petrel_guid_t {
    fn from(guid: Guid) -> Self {
        Self { bytes: guid.to_bytes() }
    }
}

impl From<&[u8]> for petrel_bytes_t {
    fn from(bytes: &[u8]) -> Self {
        Self { data: bytes.as_ptr(), len: bytes.len() }
    }
}

impl From<RequestId> for petrel_request_id_t {
    fn from(id: RequestId) -> Self {
        Self { client: id.client.into(), sequence: id.sequence }
    }
}

impl From<petrel_request_id_t> for RequestId {
    fn from(id: petrel_request_id_t) -> Self {
        Self { client: Guid::from_bytes(id.client.bytes), sequence: id.sequence }
    }
}

impl petrel_bytes_t {
    pub(crate) const EMPTY: Self = Self { data: std::ptr::null(), len: 0 };

    pub(crate) unsafe fn read<'a>(self, name: &str) -> Result<&'a [u8]> {
        // SAFETY: the contract.
        unsafe { slice(self.data, self.len, name) }
    }
}

impl petrel_strings_t {
    pub(crate) unsafe fn read(self, name: &str) -> Result<Vec<String>> {
        // SAFETY: the contract covers the array and each string.
        unsafe {
            let items = slice(self.items, self.len, name)?;
            items.iter().map(|&item| text(item, name).map(str::to_owned)).collect()
        }
    }
}

pub(crate) fn duration(nanoseconds: u64) -> Duration {
    match nanoseconds {
        PETREL_INFINITE => INFINITE,
        finite => Duration::from_nanos(finite),
    }
}

pub(crate) fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(PETREL_INFINITE)
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).expect("no NUL is left")
}

/// Keeps strings alive while C looks at them.
#[derive(Default)]
pub(crate) struct Strings(Vec<CString>, Vec<Vec<*const c_char>>);

impl Strings {
    pub(crate) fn one(&mut self, text: &str) -> *const c_char {
        self.0.push(c_string(text));
        self.0[self.0.len() - 1].as_ptr()
    }

    pub(crate) fn list(&mut self, texts: &[String]) -> petrel_strings_t {
        let items = texts.iter().map(|text| self.one(text)).collect();
        self.1.push(items);
        petrel_strings_t { items: self.1[self.1.len() - 1].as_ptr(), len: texts.len() }
    }
}

/// The entry of `choices` that a C constant numbers.
pub(crate) fn choice<T: Copy>(choices: &[T], number: u32, name: &str) -> Result<T> {
    let chosen = choices.get(number as usize).copied();
    chosen.ok_or_else(|| Failure::invalid(format_args!("{number} is not a valid {name}")))
}

/// The pointer that the caller wants passed to its callback.
#[derive(Clone, Copy)]
pub(crate) struct Context(*mut c_void);

// SAFETY: it is never dereferenced here, and the header says that callbacks run on any thread.
unsafe impl Send for Context {}
// SAFETY: as for Send.
unsafe impl Sync for Context {}

impl Context {
    pub(crate) const NULL: Self = Self(std::ptr::null_mut());

    pub(crate) fn new(pointer: *mut c_void) -> Self {
        Self(pointer)
    }

    pub(crate) fn get(self) -> *mut c_void {
        self.0
    }
}

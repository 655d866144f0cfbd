//! Sample memory that the application holds as native messages.

use crate::{Error, Result};
use foldhash::HashMap;
use parking_lot::Mutex;
use petrel_buffer::{PayloadMut, HEADER_LEN};
use std::ffi::c_void;
use std::ptr::NonNull;

/// The loans of one endpoint, by the address of their message.
#[derive(Default)]
pub(crate) struct Loans(Mutex<HashMap<usize, PayloadMut>>);

/// Where a message lies in its payload.
pub(crate) fn message_in(payload: &mut PayloadMut) -> NonNull<c_void> {
    NonNull::from(&mut payload[HEADER_LEN..]).cast()
}

impl Loans {
    pub(crate) fn lend(&self, mut payload: PayloadMut) -> NonNull<c_void> {
        let message = message_in(&mut payload);
        self.0.lock().insert(message.as_ptr() as usize, payload);
        message
    }

    pub(crate) fn recall(&self, message: *const c_void) -> Result<PayloadMut> {
        let payload = self.0.lock().remove(&(message as usize));
        payload.ok_or(Error::Invalid("the message is not on loan from this endpoint"))
    }
}

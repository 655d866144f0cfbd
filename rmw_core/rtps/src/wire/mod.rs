//! The bytes of RTPS (chapter 9). Either byte order is read; little-endian is written.

mod bytes;
mod inline_qos;
mod message;
mod number_set;
pub(crate) mod parameters;
mod submessage;

pub(crate) use bytes::{Cursor, Put};
pub(crate) use inline_qos::InlineQos;
pub(crate) use message::{Header, Malformed, Submessages, MESSAGE_HEADER_LEN, PROTOCOL_VERSION};
pub(crate) use number_set::NumberSet;
pub(crate) use submessage::*;

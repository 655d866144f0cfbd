//! Authentication: DDS:Auth:PKI-DH (9.3).

mod agreement;
mod certificates;
mod handshake;

pub(crate) use certificates::{certificates, check_dates, seconds, Authority, Identity};
pub(crate) use handshake::{reply, request};

//! The bytes around a protected payload, submessage or message (7.3.7, 9.5.2).

use crate::wire::{Cursor, Put};
use petrel_security_api::{Mac, Nonce};

const SEC_BODY: u8 = 0x30;
pub(super) const SEC_PREFIX: u8 = 0x31;
pub(super) const SRTPS_PREFIX: u8 = 0x33;

const HEADER_LEN: usize = 20;
/// The common MAC, and the count of the receivers' MACs.
const FOOTER_LEN: usize = 20;
const RECEIVER_MAC_LEN: usize = 20;

/// The specification's number for a transformation.
pub(super) fn kind(key_len: usize, encrypts: bool) -> u32 {
    1 + u32::from(encrypts) + 2 * u32::from(key_len == 32)
}

/// The specification's CryptoHeader.
#[derive(Clone, Copy)]
pub(super) struct Header {
    pub kind: u32,
    pub key_id: u32,
    /// The session's id, then eight bytes of the sender's choice.
    pub nonce: Nonce,
}

impl Header {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let mut cursor = Cursor::new(bytes, false);
        Some(Self { kind: cursor.u32()?, key_id: cursor.u32()?, nonce: cursor.array()? })
    }

    pub fn encrypts(&self) -> bool {
        self.kind % 2 == 0
    }

    pub fn session(&self) -> u32 {
        let [a, b, c, d, ..] = self.nonce;
        u32::from_be_bytes([a, b, c, d])
    }

    fn emit(&self, out: &mut &mut [u8]) {
        out.put(&self.kind.to_be_bytes());
        out.put(&self.key_id.to_be_bytes());
        out.put(&self.nonce);
    }
}

/// All that goes around a body of ours.
pub(super) struct Seal {
    pub header: Header,
    pub mac: Mac,
    pub receiver: Option<(u32, Mac)>,
}

/// What is protected, and so how it is framed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layer {
    Payload,
    Submessage,
    Message,
}

impl Layer {
    /// The bytes before the body.
    pub const fn lead(self, encrypts: bool) -> usize {
        let frame = if matches!(self, Self::Payload) { 0 } else { 4 };
        frame + HEADER_LEN + if encrypts { frame + 4 } else { 0 }
    }

    pub const fn most_overhead(self) -> usize {
        self.lead(true)
            + FOOTER_LEN
            + if matches!(self, Self::Payload) { 0 } else { 4 + RECEIVER_MAC_LEN }
    }

    /// Frames the `len` bytes that stand after the lead in `buffer`. Returns the whole length.
    pub fn frame(self, seal: &Seal, buffer: &mut [u8], len: usize) -> usize {
        let prefix = if self == Self::Message { SRTPS_PREFIX } else { SEC_PREFIX };
        let begin = |out: &mut &mut [u8], id: u8, len: usize| {
            if self != Self::Payload {
                out.put(&[id, 1]);
                out.put_u16(len as u16);
            }
        };
        let (capacity, encrypts) = (buffer.len(), seal.header.encrypts());
        let mut out = &mut *buffer;
        begin(&mut out, prefix, HEADER_LEN);
        seal.header.emit(&mut out);
        if encrypts {
            begin(&mut out, SEC_BODY, 4 + len);
            out.put(&(len as u32).to_be_bytes());
        }
        let mut out = &mut out[len..];
        let receivers = usize::from(seal.receiver.is_some());
        begin(&mut out, prefix + 1, FOOTER_LEN + receivers * RECEIVER_MAC_LEN);
        out.put(&seal.mac);
        out.put(&(receivers as u32).to_be_bytes());
        if let Some((id, mac)) = &seal.receiver {
            out.put(&id.to_be_bytes());
            out.put(mac);
        }
        capacity - out.len()
    }
}

/// The length of the first submessage, with its header.
pub(super) fn submessage_len(bytes: &[u8]) -> Option<usize> {
    const MAY_BE_EMPTY: [u8; 2] = [0x01, 0x09];
    let [id, flags, rest @ ..] = bytes else { return None };
    let len = match Cursor::new(rest, flags & 1 != 0).u16()? {
        0 if !MAY_BE_EMPTY.contains(id) => bytes.len(),
        len => 4 + usize::from(len),
    };
    (len <= bytes.len()).then_some(len)
}

fn split<'a>(rest: &mut &'a mut [u8], len: usize) -> Option<&'a mut [u8]> {
    let (front, back) = (len <= rest.len()).then(|| std::mem::take(rest).split_at_mut(len))?;
    *rest = back;
    Some(front)
}

pub(super) fn split_submessage<'a>(rest: &mut &'a mut [u8]) -> Option<&'a mut [u8]> {
    split(rest, submessage_len(rest)?)
}

fn split_counted<'a>(rest: &mut &'a mut [u8]) -> Option<&'a mut [u8]> {
    let len = Cursor::new(split(rest, 4)?, false).u32()?;
    split(rest, len as usize)
}

/// A peer's protected bytes, not yet checked.
pub(super) struct Envelope<'a> {
    pub header: Header,
    pub body: &'a mut [u8],
    pub mac: Mac,
    receiver_macs: &'a [u8],
}

impl<'a> Envelope<'a> {
    /// Takes a prefix submessage, its body and its postfix from the front of `rest`.
    pub fn split(rest: &mut &'a mut [u8]) -> Option<Self> {
        let prefix = split_submessage(rest)?;
        let (header, postfix) = (Header::parse(&prefix[4..])?, prefix[0].wrapping_add(1));
        let mut len = 0;
        while *rest.get(len)? != postfix {
            len += submessage_len(&rest[len..])?;
        }
        let mut body = split(rest, len)?;
        if header.encrypts() {
            split(&mut body, 4).filter(|start| start[0] == SEC_BODY)?;
            body = split_counted(&mut body)?;
        }
        let mut footer = Cursor::new(&split_submessage(rest)?[4..], false);
        let (mac, count) = (footer.array()?, footer.u32()? as usize);
        let receiver_macs = footer.bytes(count.checked_mul(RECEIVER_MAC_LEN)?)?;
        Some(Self { header, body, mac, receiver_macs })
    }

    /// A payload that is only signed has no length, so the `padding` after it must be given.
    pub fn of_payload(mut bytes: &'a mut [u8], padding: usize) -> Option<Self> {
        let header = Header::parse(split(&mut bytes, HEADER_LEN)?)?;
        let signed_len = bytes.len().checked_sub(FOOTER_LEN + padding)?;
        let body = match header.encrypts() {
            true => split_counted(&mut bytes)?,
            false => split(&mut bytes, signed_len)?,
        };
        Some(Self { header, body, mac: Cursor::new(bytes, false).array()?, receiver_macs: &[] })
    }

    pub fn receiver_macs(&self) -> impl Iterator<Item = (u32, Mac)> + 'a {
        let mut cursor = Cursor::new(self.receiver_macs, false);
        std::iter::from_fn(move || cursor.u32().zip(cursor.array()))
    }
}

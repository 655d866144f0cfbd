//! What a connection carries: the caller's greeting, then RTPS messages, each after its length.

use petrel_rtps::limits::DATAGRAM_BYTES;

/// Ends with the version of this framing. The caller's own port follows, big-endian.
const GREETING: &[u8; 8] = b"PETREL\0\x01";
const GREETING_LEN: usize = GREETING.len() + 2;
pub(super) const LENGTH_LEN: usize = 4;
/// An RTPS header.
const MIN_MESSAGE: usize = 20;

pub(super) fn greeting(port: u16) -> Vec<u8> {
    [&GREETING[..], &port.to_be_bytes()].concat()
}

pub(super) fn length(len: usize) -> [u8; LENGTH_LEN] {
    (len as u32).to_be_bytes()
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Item<'a> {
    Greeting { port: u16 },
    Message(&'a [u8]),
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Garbage;

/// Takes the next item off `bytes`, if all of it is there.
pub(super) fn next<'a>(
    bytes: &mut &'a [u8],
    is_greeted: bool,
) -> Result<Option<Item<'a>>, Garbage> {
    let (item, len) = match (is_greeted, *bytes) {
        (false, start) if start.iter().zip(GREETING).any(|(a, b)| a != b) => return Err(Garbage),
        (false, &[_, _, _, _, _, _, _, _, high, low, ..]) => {
            (Item::Greeting { port: u16::from_be_bytes([high, low]) }, GREETING_LEN)
        }
        (true, &[a, b, c, d, ref rest @ ..]) => {
            let len = u32::from_be_bytes([a, b, c, d]) as usize;
            match rest.get(..len) {
                _ if !(MIN_MESSAGE..=DATAGRAM_BYTES).contains(&len) => return Err(Garbage),
                Some(message) if message.starts_with(b"RTPS") => {
                    (Item::Message(message), LENGTH_LEN + len)
                }
                Some(_) => return Err(Garbage),
                None => return Ok(None),
            }
        }
        _ => return Ok(None),
    };
    *bytes = &bytes[len..];
    Ok(Some(item))
}

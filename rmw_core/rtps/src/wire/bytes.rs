//! Reading and writing the values that submessages and parameters are made of.

use crate::{EntityId, Guid, Locator, Protocol, SequenceNumber, Timestamp, INFINITE};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

const NANOS: u64 = 1_000_000_000;

/// Locator kinds. Those for TCP are Petrel's own, from the range for vendors.
const KINDS: [(u32, Protocol, bool); 4] = [
    (1, Protocol::Udp, false),
    (2, Protocol::Udp, true),
    (0x01e7_0004, Protocol::Tcp, false),
    (0x01e7_0008, Protocol::Tcp, true),
];

/// Reads forward through bytes. Every read answers `None` past the end.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    pub rest: &'a [u8],
    pub little_endian: bool,
}

macro_rules! read_number {
    ($($name:ident)*) => {$(
        #[inline]
        pub fn $name(&mut self) -> Option<$name> {
            let bytes = self.array()?;
            Some(if self.little_endian {
                $name::from_le_bytes(bytes)
            } else {
                $name::from_be_bytes(bytes)
            })
        }
    )*};
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(rest: &'a [u8], little_endian: bool) -> Self {
        Self { rest, little_endian }
    }

    #[inline]
    pub fn bytes(&mut self, len: usize) -> Option<&'a [u8]> {
        let bytes = self.rest.get(..len)?;
        self.rest = &self.rest[len..];
        Some(bytes)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes(N)?.try_into().ok()
    }

    read_number!(u8 u16 u32 u64 i32 i64);

    #[inline]
    pub fn entity(&mut self) -> Option<EntityId> {
        self.array().map(u32::from_be_bytes).map(EntityId)
    }

    pub fn guid(&mut self) -> Option<Guid> {
        self.array().map(Guid::from_bytes)
    }

    #[inline]
    pub fn sequence(&mut self) -> Option<SequenceNumber> {
        Some(i64::from(self.i32()?) << 32 | i64::from(self.u32()?))
    }

    /// The nearest nanosecond to a count of 2^-32 seconds.
    fn fraction(&mut self) -> Option<u64> {
        Some((u64::from(self.u32()?) * NANOS + (1 << 31)) >> 32)
    }

    pub fn timestamp(&mut self) -> Option<Timestamp> {
        Some(Timestamp((u64::from(self.u32()?) * NANOS + self.fraction()?) as i64))
    }

    pub fn duration(&mut self) -> Option<Duration> {
        let (seconds, nanos) = (self.i32()?, self.fraction()?);
        match seconds {
            i32::MAX => Some(INFINITE),
            _ => Some(Duration::from_nanos(u64::try_from(seconds).ok()? * NANOS + nanos)),
        }
    }

    /// A sequence of octets, with the padding after it.
    pub fn octets(&mut self) -> Option<&'a [u8]> {
        let len = self.u32()? as usize;
        let bytes = self.bytes(len)?;
        // The last value of a list may lack its padding.
        self.bytes(padding(len));
        Some(bytes)
    }

    pub fn string(&mut self) -> Option<String> {
        let text = self.octets()?.split(|&byte| byte == 0).next()?;
        Some(String::from_utf8_lossy(text).into_owned())
    }

    /// A counted sequence. It grows only as elements are really read.
    pub fn list<T>(&mut self, mut element: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.u32()?).map(|_| element(self)).collect()
    }

    /// The inner `None` is a locator that Petrel cannot use, such as a peer's shared memory.
    pub fn locator(&mut self) -> Option<Option<Locator>> {
        let (kind, port, address) = (self.u32()?, self.u32()?, self.array::<16>()?);
        let [.., a, b, c, d] = address;
        let usable = KINDS.iter().find(|known| known.0 == kind).zip(u16::try_from(port).ok());
        Some(usable.filter(|&(_, port)| port != 0).map(|(&(_, protocol, is_v6), port)| {
            let ip = if is_v6 { IpAddr::from(address) } else { Ipv4Addr::new(a, b, c, d).into() };
            Locator { protocol, address: SocketAddr::new(ip, port) }
        }))
    }
}

/// The bytes that bring `len` to a multiple of four.
#[inline]
pub(crate) fn padding(len: usize) -> usize {
    len.wrapping_neg() % 4
}

/// Appends little-endian values.
pub(crate) trait Put {
    fn put(&mut self, bytes: &[u8]);

    #[inline]
    fn put_u16(&mut self, value: u16) {
        self.put(&value.to_le_bytes());
    }

    #[inline]
    fn put_u32(&mut self, value: u32) {
        self.put(&value.to_le_bytes());
    }

    #[inline]
    fn put_u64(&mut self, value: u64) {
        self.put(&value.to_le_bytes());
    }

    #[inline]
    fn put_entity(&mut self, entity: EntityId) {
        self.put(&entity.0.to_be_bytes());
    }

    #[inline]
    fn put_sequence(&mut self, sequence: SequenceNumber) {
        self.put_u32((sequence >> 32) as u32);
        self.put_u32(sequence as u32);
    }

    /// Rounds up, so that peers that round down and to nearest both read the same nanosecond.
    fn put_time(&mut self, time: Duration) {
        self.put_u32(time.as_secs() as u32);
        self.put_u32((u64::from(time.subsec_nanos()) << 32).div_ceil(NANOS) as u32);
    }

    fn put_duration(&mut self, duration: Duration) {
        if duration.as_secs() >= i32::MAX as u64 {
            self.put_u32(i32::MAX as u32);
            self.put_u32(u32::MAX);
        } else {
            self.put_time(duration);
        }
    }

    fn put_octets(&mut self, bytes: &[u8]) {
        self.put_u32(bytes.len() as u32);
        self.put(bytes);
        self.put(&[0; 3][..padding(bytes.len())]);
    }

    fn put_string(&mut self, text: &str) {
        self.put_u32(text.len() as u32 + 1);
        self.put(text.as_bytes());
        self.put(&[0; 4][..1 + padding(text.len() + 1)]);
    }

    fn put_strings(&mut self, texts: &[String]) {
        self.put_u32(texts.len() as u32);
        texts.iter().for_each(|text| self.put_string(text));
    }

    fn put_locator(&mut self, locator: &Locator) {
        let wanted = (locator.protocol, locator.address.is_ipv6());
        self.put_u32(KINDS.iter().find(|kind| (kind.1, kind.2) == wanted).map_or(0, |kind| kind.0));
        self.put_u32(locator.address.port().into());
        self.put(&match locator.address.ip() {
            IpAddr::V4(ip) => ip.to_ipv6_compatible().octets(),
            IpAddr::V6(ip) => ip.octets(),
        });
    }
}

impl Put for Vec<u8> {
    fn put(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }
}

/// Writes at the front of a slice and moves past it. The caller has made room.
impl Put for &mut [u8] {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        let (front, rest) = std::mem::take(self).split_at_mut(bytes.len());
        front.copy_from_slice(bytes);
        *self = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_nanosecond_survives_the_wire() {
        let mut random = fastrand::Rng::with_seed(1);
        let edges = [0, 1, 999_999_999, 1_000_000_000];
        for nanos in edges.into_iter().chain((0..10_000).map(|_| random.u64(..1 << 50))) {
            let (duration, mut bytes) = (Duration::from_nanos(nanos), Vec::new());
            bytes.put_duration(duration);
            assert_eq!(Cursor::new(&bytes, true).duration(), Some(duration));
            let fraction = Cursor::new(&bytes[4..], true).u32().unwrap();
            assert_eq!((u64::from(fraction) * NANOS) >> 32, nanos % NANOS, "rounding down");
        }
    }

    #[test]
    fn a_claimed_count_allocates_nothing() {
        let bytes = [0xff; 8];
        assert_eq!(Cursor::new(&bytes, true).list(Cursor::string), None);
    }
}

//! The unit in which both a socket and a ring carry a link.
//!
//! A record is its kind, the length of its header, two zero bytes, the length of its body, then
//! the header and the body, padded to eight bytes.

use super::limits::PART_BYTES;
use super::Fault;
use petrel_buffer::View;
use petrel_rtps::MAX_FRAME_HEADER;

const HEAD_LEN: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A frame without a payload.
    Bare = 1,
    /// A frame with its payload, or with the rest of it after `Part` records.
    Frame,
    Part,
    /// In a ring: a frame whose body says where its payload lies.
    Lease,
    /// In a ring: the next record is at the start.
    Wrap,
    /// With a descriptor: all further frames use this ring.
    Ring,
    /// With a descriptor: the eventfd that wakes the consumer.
    Doorbell,
    /// With a descriptor: a segment of the pool. The body is its number.
    Segment,
    /// The segment of this number is not used again.
    Retire,
    /// Takes the doorbell's place until that has arrived.
    Wake,
    /// The ring or the leases have run out: drain, and answer with `Room`.
    Full,
    Room,
    /// Descriptors do not arrive: pass no more, and send on the socket what is left in the ring.
    Decline,
}

impl Kind {
    #[inline]
    fn from_byte(byte: u8) -> Option<Self> {
        use Kind::*;
        const ALL: [Kind; 13] = [
            Bare, Frame, Part, Lease, Wrap, Ring, Doorbell, Segment, Retire, Wake, Full, Room,
            Decline,
        ];
        ALL.get(usize::from(byte).wrapping_sub(1)).copied()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub kind: Kind,
    pub header: View<'a>,
    pub body: View<'a>,
}

impl<'a> Record<'a> {
    #[inline]
    pub fn new(kind: Kind, header: &'a [u8], body: View<'a>) -> Self {
        Self { kind, header: header.into(), body }
    }

    /// A record about the link itself.
    pub fn notice(kind: Kind, body: &'a [u8]) -> Self {
        Self::new(kind, &[], body.into())
    }

    /// The bytes that it takes up.
    #[inline]
    pub fn size(&self) -> usize {
        (HEAD_LEN + self.header.len() + self.body.len()).next_multiple_of(HEAD_LEN)
    }

    /// The first record in `bytes`, or `None` if they end before it does.
    #[inline]
    pub fn parse(bytes: View<'a>) -> Result<Option<Self>, Fault> {
        let Some([kind, header_len, zero, also_zero, body_len @ ..]) = bytes.read::<HEAD_LEN>(0)
        else {
            return Ok(None);
        };
        let (header_len, body_len) =
            (usize::from(header_len), u32::from_le_bytes(body_len) as usize);
        let kind = Kind::from_byte(kind).filter(|_| zero | also_zero == 0);
        let kind = kind.ok_or(Fault::Malformed("a record of an unknown kind"))?;
        if header_len > MAX_FRAME_HEADER || body_len > PART_BYTES {
            return Err(Fault::Malformed("a record that is too long"));
        }
        let split = HEAD_LEN + header_len;
        let parts = bytes.get(HEAD_LEN..split).zip(bytes.get(split..split + body_len));
        let record = parts.map(|(header, body)| Self { kind, header, body });
        Ok(record.filter(|record| record.size() <= bytes.len()))
    }

    /// # Safety
    /// `target` must be writable for `size()` bytes, which hold neither the header nor the body.
    #[inline]
    pub unsafe fn write(&self, target: *mut u8) {
        let (header_len, body_len) = (self.header.len(), self.body.len());
        let head = self.kind as u64 | (header_len as u64) << 8 | (body_len as u64) << 32;
        // SAFETY: the three parts follow each other within `size()` bytes.
        unsafe {
            target.cast::<[u8; HEAD_LEN]>().write(head.to_le_bytes());
            let header = target.add(HEAD_LEN);
            header.copy_from_nonoverlapping(self.header.as_ptr(), header_len);
            header.add(header_len).copy_from_nonoverlapping(self.body.as_ptr(), body_len);
        }
    }

    pub fn append_to(&self, bytes: &mut Vec<u8>) {
        let start = bytes.len();
        bytes.resize(start + self.size(), 0);
        // SAFETY: the vector has just grown by that much, and is borrowed exclusively.
        unsafe { self.write(bytes[start..].as_mut_ptr()) };
    }

    /// The body as `N` numbers.
    #[inline]
    pub fn numbers<const N: usize>(&self) -> Result<[u32; N], Fault> {
        let mut numbers = [0; N];
        for (index, number) in numbers.iter_mut().enumerate() {
            let bytes = self.body.read(4 * index).ok_or(Fault::Malformed("a short record"))?;
            *number = u32::from_le_bytes(bytes);
        }
        Ok(numbers)
    }
}

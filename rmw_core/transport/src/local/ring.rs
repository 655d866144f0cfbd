//! A queue of records in shared memory, from one process to one other.
//!
//! Positions count bytes and only grow. Each side keeps its own, and trusts none of the other's.

use super::limits::{LEASES, REWIND_BYTES, RING_BYTES};
use super::memory::{Access, Mapping};
use super::record::{Kind, Record};
use super::signal::Signal;
use super::Fault;
use crate::fork::Private;
use petrel_buffer::View;
use std::io;
use std::mem::size_of;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const CAPACITY: u64 = RING_BYTES as u64;
pub const FILE_BYTES: usize = size_of::<Shared>() + RING_BYTES;

/// Keeps a value away from the cache lines that the other side writes. They are fetched in pairs.
#[repr(C, align(128))]
struct Apart<T>(T);

#[repr(C)]
struct Front {
    signal: Signal,
    /// The position of the first byte of memory. It moves only while the ring is empty.
    origin: AtomicU64,
}

#[repr(C)]
struct Shared {
    front: Apart<Front>,
    /// How far the consumer has read.
    tail: Apart<AtomicU64>,
    /// A bit for each lease that the consumer has given back.
    returned: Apart<[AtomicU64; LEASES / 64]>,
}

pub struct Ring(Mapping);

impl Ring {
    pub fn open(file: BorrowedFd<'_>) -> Result<Self, Fault> {
        Mapping::open(file, FILE_BYTES..=FILE_BYTES, Access::Write).map(Self)
    }

    #[inline]
    fn shared(&self) -> &Shared {
        // SAFETY: the mapping is aligned and large enough, and `Shared` is only atomic integers.
        unsafe { &*self.0.start().cast() }
    }

    #[inline]
    pub fn signal(&self) -> &Signal {
        &self.shared().front.0.signal
    }

    #[inline]
    pub fn returned(&self) -> &[AtomicU64; LEASES / 64] {
        &self.shared().returned.0
    }

    /// The records from `position` up to `end`, which must come from the signal.
    #[inline]
    pub fn read(&self, position: u64, end: u64) -> Result<Batch<'_>, Fault> {
        let memory = self.0.view().get(size_of::<Shared>()..FILE_BYTES);
        let memory = memory.filter(|_| end.wrapping_sub(position) <= CAPACITY);
        let memory = memory.ok_or(Fault::Malformed("a ring that claims more than it can hold"))?;
        Ok(Batch { memory, origin: self.shared().front.0.origin.load(Relaxed), position, end })
    }

    /// Lets the producer reuse the bytes before `position`.
    #[inline]
    pub fn release(&self, position: u64) {
        // Pairs with the acquire in `Producer::refresh`: our reads come before its writes.
        self.shared().tail.0.store(position, Release);
    }
}

pub struct Batch<'a> {
    memory: View<'a>,
    origin: u64,
    position: u64,
    end: u64,
}

impl<'a> Batch<'a> {
    /// Where the next record starts.
    #[inline]
    pub fn position(&self) -> u64 {
        self.position
    }

    #[inline]
    pub fn next_record(&mut self) -> Result<Option<Record<'a>>, Fault> {
        const CUT_SHORT: Fault = Fault::Malformed("a record that reaches past the ring's end");
        while self.position != self.end {
            let offset = (self.position.wrapping_sub(self.origin) % CAPACITY) as usize;
            let left = self.end.wrapping_sub(self.position) as usize;
            let bytes = self.memory.get(offset..RING_BYTES.min(offset + left)).ok_or(CUT_SHORT)?;
            let record = Record::parse(bytes)?.ok_or(CUT_SHORT)?;
            if record.kind != Kind::Wrap {
                self.position = self.position.wrapping_add(record.size() as u64);
                return Ok(Some(record));
            }
            if RING_BYTES - offset > left {
                return Err(CUT_SHORT);
            }
            self.position = self.position.wrapping_add((RING_BYTES - offset) as u64);
        }
        Ok(None)
    }
}

pub struct Producer {
    ring: Ring,
    /// The end of what is written.
    head: u64,
    /// The end of what the consumer can see.
    published: u64,
    /// The consumer's position when we last looked, and our `head` then.
    tail: u64,
    looked_at: u64,
    origin: u64,
}

impl Producer {
    pub fn create() -> io::Result<(Self, Private<OwnedFd>)> {
        let (mapping, file) = Mapping::create("petrel-ring", FILE_BYTES, Access::Write)?;
        let ring = Ring(mapping);
        Ok((Self { ring, head: 0, published: 0, tail: 0, looked_at: 0, origin: 0 }, file))
    }

    #[inline]
    pub fn ring(&self) -> &Ring {
        &self.ring
    }

    #[inline]
    pub fn head(&self) -> u64 {
        self.head
    }

    /// The consumer's position as of the last `refresh`, which is at most `REWIND_BYTES` ago.
    #[inline]
    pub fn tail(&self) -> u64 {
        self.tail
    }

    pub fn refresh(&mut self) {
        let shared = self.ring.shared();
        self.tail = shared.tail.0.load(Acquire).clamp(self.tail, self.published);
        self.looked_at = self.head;
        // A link that keeps up then uses one page, which stays in the cache.
        if self.tail == self.head {
            self.origin = self.head;
            shared.front.0.origin.store(self.origin, Relaxed);
        }
    }

    /// What the consumer has not released, be it published or not.
    pub fn unread(&mut self) -> Result<Batch<'_>, Fault> {
        self.refresh();
        self.ring.read(self.tail, self.head)
    }

    #[inline]
    fn offset(&self) -> usize {
        ((self.head - self.origin) % CAPACITY) as usize
    }

    /// The bytes to skip so that a record of `size` lies in one piece.
    #[inline]
    fn gap(&self, size: usize) -> usize {
        let left = RING_BYTES - self.offset();
        if size > left {
            left
        } else {
            0
        }
    }

    #[inline]
    pub fn has_room(&mut self, size: usize) -> bool {
        let fits = |this: &Self| this.head - this.tail + (this.gap(size) + size) as u64 <= CAPACITY;
        if self.head - self.looked_at < REWIND_BYTES && fits(self) {
            return true;
        }
        self.refresh();
        fits(self)
    }

    /// Writes a record if it fits. The consumer sees it after `publish`.
    #[inline]
    pub fn push(&mut self, record: &Record<'_>) -> bool {
        let size = record.size();
        if !self.has_room(size) {
            return false;
        }
        let gap = self.gap(size);
        if gap != 0 {
            self.write(&Record::notice(Kind::Wrap, &[]));
            self.head += gap as u64;
        }
        self.write(record);
        self.head += size as u64;
        true
    }

    #[inline]
    fn write(&mut self, record: &Record<'_>) {
        let offset = self.offset();
        assert!(offset + record.size() <= RING_BYTES);
        // SAFETY: the record fits, as just checked. Only `unread` gives a view into a producer's
        // mapping, and that borrows the producer.
        unsafe { record.write(self.ring.0.start().add(size_of::<Shared>() + offset)) };
    }

    /// Shows the consumer what was pushed, and tells whether it has asked to be woken for that.
    #[inline]
    pub fn publish(&mut self, is_urgent: bool) -> bool {
        let len = self.head - self.published;
        self.published = self.head;
        len != 0 && self.ring.signal().publish(len, is_urgent)
    }
}

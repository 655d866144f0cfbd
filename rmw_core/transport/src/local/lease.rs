//! Payloads on loan: the lender's record of them, and the borrower's hold on them.

use super::limits::{CHARGE_BYTES, LEASED_BYTES, LEASES, PREFAULT_BYTES, SEGMENTS, SEGMENT_BYTES};
use super::memory::{Access, Mapping};
use super::pool::Chunk;
use super::record::Record;
use super::ring::Ring;
use super::Fault;
use parking_lot::Mutex;
use petrel_buffer::{HeapPool, Payload, Storage};
use std::any::Any;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::Arc;

/// What a payload counts towards a bound on bytes.
pub fn charge(len: usize) -> usize {
    len.min(CHARGE_BYTES)
}

/// Where a lent payload lies, and the number under which it is given back.
#[derive(Clone, Copy, Debug)]
pub struct Lease {
    pub segment: u32,
    pub offset: u32,
    pub len: u32,
    pub number: u32,
}

impl Lease {
    pub const LEN: usize = 16;

    pub fn encode(&self) -> [u8; Self::LEN] {
        let numbers = [self.segment, self.offset, self.len, self.number];
        std::array::from_fn(|index| numbers[index / 4].to_le_bytes()[index % 4])
    }

    pub fn decode(record: &Record<'_>) -> Result<Self, Fault> {
        let [segment, offset, len, number] = record.numbers()?;
        Ok(Self { segment, offset, len, number })
    }
}

/// Keeps each lent payload alive until the borrower gives it back.
#[derive(Default)]
pub struct Lender {
    lent: Vec<Option<Payload>>,
    free: Vec<u32>,
    bytes: usize,
}

impl Lender {
    pub fn is_idle(&self) -> bool {
        self.free.len() == self.lent.len()
    }

    pub fn has_room(&self, len: usize) -> bool {
        self.lent.len() - self.free.len() < LEASES && self.bytes + charge(len) <= LEASED_BYTES
    }

    /// Returns the lease's number.
    pub fn lend(&mut self, payload: Payload) -> u32 {
        let number = self.free.pop().unwrap_or_else(|| {
            self.lent.push(None);
            self.free.reserve(self.lent.len());
            self.lent.len() as u32 - 1
        });
        self.bytes += charge(payload.len());
        self.lent[number as usize] = Some(payload);
        number
    }

    /// Lets go of what the borrower has given back.
    pub fn reclaim(&mut self, ring: &Ring) {
        for (index, word) in ring.returned().iter().enumerate().take(self.lent.len().div_ceil(64)) {
            // Pairs with the release in `give_back`: the borrower's reads come before reuse.
            let mut bits = if word.load(Relaxed) == 0 { 0 } else { word.swap(0, Acquire) };
            while bits != 0 {
                let number = index * 64 + bits.trailing_zeros() as usize;
                bits &= bits - 1;
                self.end(number);
            }
        }
    }

    /// Ends a lease that the borrower has given back, or will never take up.
    #[inline]
    pub fn end(&mut self, number: usize) -> Option<Payload> {
        let payload = self.lent.get_mut(number)?.take()?;
        self.bytes -= charge(payload.len());
        self.free.push(number as u32);
        Some(payload)
    }
}

impl Drop for Lender {
    fn drop(&mut self) {
        // A hang-up does not prove that the borrower has stopped reading.
        self.lent.iter().flatten().filter_map(Payload::storage).for_each(Chunk::spoil);
    }
}

/// What a borrower shares with its payloads, which may outlive the link.
struct Account {
    ring: Arc<Ring>,
    leases: AtomicUsize,
    bytes: AtomicUsize,
    spare: Mutex<Vec<Arc<Borrowed>>>,
}

impl Account {
    fn give_back(&self, number: usize) {
        self.ring.returned()[number / 64].fetch_or(1 << (number % 64), Release);
    }
}

/// The storage of a payload in a peer's pool. Empty while it is spare.
#[derive(Default)]
struct Borrowed(Option<Hold>);

struct Hold {
    account: Arc<Account>,
    segment: Arc<Mapping>,
    range: Range<usize>,
    number: usize,
}

impl Drop for Hold {
    fn drop(&mut self) {
        if !self.segment.is_inherited() {
            self.account.give_back(self.number);
            // After that, so that the lender never counts more than we do.
            self.account.leases.fetch_sub(1, Release);
            self.account.bytes.fetch_sub(charge(self.range.len()), Release);
        }
    }
}

// SAFETY: the range was checked against the segment, which the hold keeps mapped. The hold
// changes only while no payload has the block.
unsafe impl Storage for Borrowed {
    fn memory(&self) -> (NonNull<u8>, usize) {
        self.0.as_ref().map_or((NonNull::dangling(), 0), |Hold { segment, range, .. }| {
            // SAFETY: the range is inside a mapping, which is never at address zero.
            (unsafe { NonNull::new_unchecked(segment.start().add(range.start)) }, range.len())
        })
    }

    fn is_foreign(&self) -> bool {
        true
    }

    fn recycle(mut self: Arc<Self>) {
        let hold = Arc::get_mut(&mut self).and_then(|block| block.0.take());
        if let Some(hold) = hold.filter(|hold| !hold.segment.is_inherited()) {
            hold.account.spare.lock().push(self);
        }
    }

    fn as_any(&self) -> &dyn Any {
        self
    }
}

struct PeerSegment {
    number: u32,
    memory: Arc<Mapping>,
    /// For each stretch of `PREFAULT_BYTES`, whether a payload that began or ended there has had
    /// its pages mapped.
    prefaulted: Vec<[bool; 2]>,
}

impl PeerSegment {
    fn prefault(&mut self, range: &Range<usize>) {
        let (first, last) = (range.start / PREFAULT_BYTES, range.end / PREFAULT_BYTES);
        if self.prefaulted.len() <= last {
            self.prefaulted.resize(last + 1, [false; 2]);
        }
        if !(self.prefaulted[first][0] && self.prefaulted[last][1]) {
            self.prefaulted[first][0] = true;
            self.prefaulted[first + 1..=last].iter_mut().for_each(|ended| ended[1] = true);
            self.memory.prefault(range.clone(), Access::Read);
        }
    }
}

/// Turns a peer's leases into payloads.
pub struct Borrower {
    account: Arc<Account>,
    segments: Vec<PeerSegment>,
}

impl Borrower {
    pub fn new(ring: Arc<Ring>) -> Self {
        let (leases, bytes, spare) = Default::default();
        Self { account: Arc::new(Account { ring, leases, bytes, spare }), segments: Vec::new() }
    }

    pub fn knows(&self, segment: u32) -> bool {
        self.segments.iter().any(|known| known.number == segment)
    }

    pub fn add_segment(&mut self, number: u32, file: BorrowedFd<'_>) -> Result<(), Fault> {
        if self.knows(number) || self.segments.len() >= 2 * SEGMENTS {
            return Err(Fault::Malformed("a segment too many"));
        }
        let memory = Arc::new(Mapping::open(file, 1..=SEGMENT_BYTES, Access::Read)?);
        self.segments.push(PeerSegment { number, memory, prefaulted: Vec::new() });
        Ok(())
    }

    pub fn retire(&mut self, segment: u32) {
        self.segments.retain(|known| known.number != segment);
    }

    /// The payload itself or, once half of the lender's budget is held here, a copy. So a drain
    /// always makes room, however long the application keeps its samples.
    pub fn borrow(&mut self, lease: Lease, heap: &HeapPool) -> Result<Payload, Fault> {
        const OUTSIDE: Fault = Fault::Malformed("a lease outside its segment");
        let (start, len, number) =
            (lease.offset as usize, lease.len as usize, lease.number as usize);
        let range = start..start.saturating_add(len);
        let segment = self.segments.iter_mut().find(|known| known.number == lease.segment);
        let segment = segment.filter(|_| number < LEASES).ok_or(OUTSIDE)?;
        segment.memory.view().get(range.clone()).ok_or(OUTSIDE)?;
        if len >= PREFAULT_BYTES {
            segment.prefault(&range);
        }
        let account = &self.account;
        let is_within_half = account.leases.load(Acquire) < LEASES / 2
            && account.bytes.load(Acquire) + charge(len) <= LEASED_BYTES / 2;
        account.leases.fetch_add(1, Relaxed);
        account.bytes.fetch_add(charge(len), Relaxed);
        let hold =
            Hold { account: account.clone(), segment: segment.memory.clone(), range, number };
        let mut block = account.spare.lock().pop().unwrap_or_default();
        Arc::get_mut(&mut block).expect("a spare block has one owner").0 = Some(hold);
        let payload = Payload::new(block, len);
        if is_within_half {
            Ok(payload)
        } else {
            heap.copy(payload.view()).ok_or(Fault::OutOfMemory)
        }
    }
}

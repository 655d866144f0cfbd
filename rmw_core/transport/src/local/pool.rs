//! The shared memory in which a participant keeps the payloads that it lends.

use super::limits::{
    FIRST_SEGMENT_BYTES, GROWN_SEGMENT_BYTES, PAYLOAD_BYTES, PREFAULT_BYTES, SEGMENTS,
    SHARED_FROM_BYTES,
};
use super::memory::{Access, Mapping};
use crate::fork::Private;
use parking_lot::Mutex;
use petrel_buffer::{Payload, PayloadMut, Storage, BODY_ALIGN, HEADER_LEN};
use std::any::Any;
use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

const CLASSES: usize = (PAYLOAD_BYTES / SHARED_FROM_BYTES).ilog2() as usize + 1;
/// Room before each chunk, so that its body starts on a cache line.
const LEAD: usize = 64;
const _: () = assert!(LEAD % BODY_ALIGN == 0);

/// A memfd cut into chunks of one size. It lasts as long as any of them.
pub struct Segment {
    pub number: u32,
    pub file: Private<OwnedFd>,
    memory: Mapping,
    class: usize,
    chunks: usize,
}

pub struct Chunk {
    pub segment: Arc<Segment>,
    pub offset: usize,
    /// The bytes whose pages are mapped already.
    prefaulted: AtomicUsize,
    is_spoiled: AtomicBool,
    tag: AtomicU64,
    /// A cycle while the chunk is on the shelf, broken when the pool drops.
    home: Arc<Shelf>,
}

impl Chunk {
    /// Keeps the chunk from being written again, since a lost peer may still be reading it.
    pub fn spoil(&self) {
        self.is_spoiled.store(true, Relaxed);
    }
}

// SAFETY: chunks do not overlap, a memfd starts zeroed, the segment keeps it mapped, and peers
// map it read-only.
unsafe impl Storage for Chunk {
    fn memory(&self) -> (NonNull<u8>, usize) {
        // SAFETY: the offset is inside a mapping, which is never at address zero.
        let start = unsafe { NonNull::new_unchecked(self.segment.memory.start().add(self.offset)) };
        (start, SHARED_FROM_BYTES << self.segment.class)
    }

    fn recycle(self: Arc<Self>) {
        if self.is_spoiled.load(Relaxed) || self.segment.memory.is_inherited() {
            return;
        }
        let home = self.home.clone();
        let mut stock = home.lock();
        if !stock.is_closed {
            stock.free.push(self);
        }
    }

    fn tag(&self) -> Option<&AtomicU64> {
        Some(&self.tag)
    }

    fn as_any(&self) -> &dyn Any {
        self
    }
}

type Shelf = Mutex<Stock>;

#[derive(Default)]
struct Stock {
    /// The last is reused first, while it is still in the cache.
    free: Vec<Arc<Chunk>>,
    /// The fewest free chunks since the last trim: that many were never needed.
    unused: usize,
    is_closed: bool,
}

#[derive(Default)]
struct Segments {
    live: Vec<Weak<Segment>>,
    made: u32,
}

#[derive(Default)]
pub struct Pool {
    shelves: [Arc<Shelf>; CLASSES],
    segments: Mutex<Segments>,
}

fn class_of(len: usize) -> Option<usize> {
    let class = || (len.next_power_of_two() / SHARED_FROM_BYTES).ilog2() as usize;
    (SHARED_FROM_BYTES..=PAYLOAD_BYTES).contains(&len).then(class)
}

impl Pool {
    /// `len` bytes in a chunk that is free now.
    pub fn reuse(&self, len: usize) -> Option<PayloadMut> {
        let chunk = {
            let mut stock = self.shelves[class_of(len)?].lock();
            let chunk = stock.free.pop()?;
            stock.unused = stock.unused.min(stock.free.len());
            chunk
        };
        Self::prepare(chunk, len)
    }

    fn prepare(chunk: Arc<Chunk>, len: usize) -> Option<PayloadMut> {
        let ready = chunk.prefaulted.load(Relaxed);
        if len >= ready + PREFAULT_BYTES {
            let range = chunk.offset + ready..chunk.offset + len;
            if !chunk.segment.memory.prefault(range, Access::Write) {
                return None;
            }
            chunk.prefaulted.store(len, Relaxed);
        }
        Some(PayloadMut::new(chunk, len))
    }

    /// `len` bytes in a new segment, or `None` if memory, descriptors or segments have run out.
    #[cold]
    pub fn grow(&self, len: usize) -> Option<PayloadMut> {
        let class = class_of(len)?;
        let segment = self.add_segment(class)?;
        let home = &self.shelves[class];
        let chunk = |index: usize| {
            Arc::new(Chunk {
                segment: segment.clone(),
                offset: index * (LEAD + (SHARED_FROM_BYTES << class)) + LEAD - HEADER_LEN,
                prefaulted: AtomicUsize::new(0),
                is_spoiled: AtomicBool::new(false),
                tag: AtomicU64::new(0),
                home: home.clone(),
            })
        };
        home.lock().free.extend((1..segment.chunks).rev().map(chunk));
        Self::prepare(chunk(0), len)
    }

    fn add_segment(&self, class: usize) -> Option<Arc<Segment>> {
        let mut segments = self.segments.lock();
        segments.live.retain(|segment| segment.strong_count() != 0);
        if segments.live.len() >= SEGMENTS {
            return None;
        }
        let size = SHARED_FROM_BYTES << class;
        let alike = segments.live.iter().filter_map(Weak::upgrade).filter(|s| s.class == class);
        let existing: usize = alike.map(|segment| segment.chunks).sum();
        let chunks = existing.clamp(FIRST_SEGMENT_BYTES / size, GROWN_SEGMENT_BYTES / size).max(1);
        let (memory, file) =
            Mapping::create("petrel-pool", chunks * (LEAD + size), Access::Read).ok()?;
        segments.made = segments.made.wrapping_add(1);
        let segment = Arc::new(Segment { number: segments.made, file, memory, class, chunks });
        segments.live.push(Arc::downgrade(&segment));
        Some(segment)
    }

    /// The chunk behind `payload`, if it is one of ours.
    #[inline]
    pub fn chunk_of<'a>(&self, payload: &'a Payload) -> Option<&'a Chunk> {
        let chunk = payload.storage::<Chunk>()?;
        Arc::ptr_eq(&chunk.home, &self.shelves[chunk.segment.class]).then_some(chunk)
    }

    /// Frees the segments of which nothing was needed since the last call. True if any remain.
    pub fn trim(&self) -> bool {
        for shelf in &self.shelves {
            let mut stock = shelf.lock();
            let mut busy_chunks = HashMap::new();
            for Chunk { segment, .. } in stock.free[..stock.unused].iter().map(Arc::as_ref) {
                *busy_chunks.entry(segment.number).or_insert(Arc::strong_count(segment)) -= 1;
            }
            let is_idle = |chunk: &Arc<Chunk>| busy_chunks.get(&chunk.segment.number) == Some(&0);
            let idle: Vec<_> = stock.free.iter().filter(|chunk| is_idle(chunk)).cloned().collect();
            stock.free.retain(|chunk| !is_idle(chunk));
            stock.unused = stock.free.len();
            // Unmapping is slow, and a writer may want the shelf.
            drop(stock);
            drop(idle);
        }
        self.segments.lock().live.iter().any(|segment| segment.strong_count() != 0)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        for shelf in &self.shelves {
            *shelf.lock() = Stock { is_closed: true, ..Stock::default() };
        }
    }
}

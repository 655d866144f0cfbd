//! Putting a sample together from its fragments.

use crate::change::Change;
use crate::limits::{CLAIMED_BYTES, CREDULOUS_BYTES};
use crate::wire::Fragment;
use petrel_buffer::{HeapPool, PayloadMut};
use smallvec::SmallVec;

pub(super) struct Reassembly {
    /// All but the payload, from the fragments that carried it.
    pub change: Change,
    buffer: PayloadMut,
    sample_len: usize,
    fragment_size: usize,
    /// A bit for each fragment that `buffer` has room for.
    present: SmallVec<[u64; 16]>,
    received: usize,
}

impl Reassembly {
    /// The memory that `len` bytes of a sample reserve, beside the `reserved` of all others. `None`
    /// if they are too few to begin with.
    pub fn first_capacity(fragment: Fragment, len: usize, reserved: usize) -> Option<usize> {
        let claimed = fragment.sample_len.min(CLAIMED_BYTES);
        let capacity = if reserved + claimed <= CREDULOUS_BYTES { claimed } else { 8 * len };
        // Whole fragments must be able to fill half of it, or it would never grow.
        (capacity >= fragment.sample_len.min(2 * fragment.size)).then_some(capacity.min(claimed))
    }

    pub fn new(change: Change, fragment: Fragment, buffer: PayloadMut) -> Self {
        let mut reassembly = Self {
            change,
            buffer,
            sample_len: fragment.sample_len,
            fragment_size: fragment.size,
            present: SmallVec::new(),
            received: 0,
        };
        reassembly.fit_bitmap();
        reassembly
    }

    fn fit_bitmap(&mut self) {
        self.present.resize(self.buffer.len().div_ceil(self.fragment_size).div_ceil(64), 0);
    }

    pub fn capacity(&self) -> usize {
        self.buffer.len()
    }

    /// Whether `fragment` cuts up the sample as the earlier ones did.
    #[inline]
    pub fn fits(&self, fragment: Fragment) -> bool {
        (self.sample_len, self.fragment_size) == (fragment.sample_len, fragment.size)
    }

    /// The capacity that the bytes received so far have earned, if that is more than it has.
    #[inline]
    pub fn earned_capacity(&self) -> Option<usize> {
        let is_earned = self.capacity() < self.sample_len && self.received >= self.capacity() / 2;
        is_earned.then(|| self.sample_len.min(self.capacity() * 4))
    }

    pub fn grow(&mut self, capacity: usize, heap: &HeapPool) {
        if let Some(mut larger) = heap.take(capacity) {
            larger[..self.buffer.len()].copy_from_slice(&self.buffer);
            self.buffer = larger;
            self.fit_bitmap();
        }
    }

    /// Fragments past the capacity are dropped, to be asked for again.
    #[inline]
    pub fn add(&mut self, first: usize, bytes: &[u8]) {
        for (index, bytes) in (first..).zip(bytes.chunks(self.fragment_size)) {
            let start = index * self.fragment_size;
            let Some(target) = self.buffer.get_mut(start..start + bytes.len()) else { return };
            let (word, bit) = (&mut self.present[index / 64], 1 << (index % 64));
            if *word & bit == 0 {
                *word |= bit;
                target.copy_from_slice(bytes);
                self.received += bytes.len();
            }
        }
    }

    #[inline]
    pub fn is_complete(&self) -> bool {
        self.received == self.sample_len
    }

    /// The missing fragments among the first `limit` that there is room for, counted from 0. One
    /// more is named, since only an arrival makes a sample that was refused memory try again.
    pub fn missing(&self, limit: usize) -> impl Iterator<Item = usize> + '_ {
        let all = self.sample_len.div_ceil(self.fragment_size);
        let word = |index: usize| self.present.get(index / 64).copied().unwrap_or(0);
        (0..(self.capacity() / self.fragment_size + 1).min(all).min(limit))
            .filter(move |index| word(*index) & 1 << (index % 64) == 0)
    }

    pub fn finish(self) -> Change {
        Change { payload: self.buffer.freeze(), ..self.change }
    }
}

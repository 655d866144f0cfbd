//! Turns what one remote writer sends, in any order, into its samples in order.

use super::reassembly::Reassembly;
use crate::change::Change;
use crate::context::Context;
use crate::wire::{Fragment, NumberSet};
use crate::{limits, Moment, SequenceNumber};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::Arc;

/// The incomplete samples that a best-effort reader keeps. Older ones will never be completed.
const BEST_EFFORT_PARTS: usize = 4;

// A slot is moved rarely, and boxing a reassembly would allocate for each large sample.
#[allow(clippy::large_enum_variant)]
enum Slot {
    Ready(Change),
    Partial(Reassembly),
    /// Nothing will come from here up to this number.
    Gap(SequenceNumber),
}

impl Slot {
    fn weight(&self) -> usize {
        match self {
            Self::Ready(change) => change.weight(),
            Self::Partial(part) => part.capacity() + limits::SAMPLE_OVERHEAD,
            Self::Gap(_) => limits::SAMPLE_OVERHEAD,
        }
    }
}

pub(super) struct Sequencer {
    context: Arc<Context>,
    is_reliable: bool,
    /// All below this has been handed on or given up.
    pub next: SequenceNumber,
    /// Nothing more will come below this.
    floor: SequenceNumber,
    pending: BTreeMap<SequenceNumber, Slot>,
    bytes: usize,
    /// The reliable sample that was due when it was refused memory, and how much it needs.
    starved: Option<(SequenceNumber, usize)>,
    /// The numbers that were passed over without a GAP. The caller resets it.
    pub skipped: i64,
}

impl Sequencer {
    pub fn new(context: Arc<Context>, is_reliable: bool, next: SequenceNumber) -> Self {
        Self {
            context,
            is_reliable,
            next,
            floor: 0,
            pending: BTreeMap::new(),
            bytes: 0,
            starved: None,
            skipped: 0,
        }
    }

    /// Whether a sample with this number is still of use.
    #[inline]
    pub fn wants(&self, sequence: SequenceNumber) -> bool {
        sequence >= self.next
            && matches!(self.pending.get(&sequence), None | Some(Slot::Partial(_)))
    }

    pub fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Takes the short way, if `sequence` is all that is awaited.
    #[inline]
    pub fn pass(&mut self, sequence: SequenceNumber) -> bool {
        let is_next = sequence == self.next && self.pending.is_empty();
        self.next += i64::from(is_next);
        is_next
    }

    /// Whether a sample with this number would be handed on as soon as it is complete.
    fn is_due(&self, sequence: SequenceNumber) -> bool {
        sequence <= self.next || !self.is_reliable
    }

    /// Makes room for `bytes` at `sequence`. The sample that is due always has priority.
    fn reserve(&mut self, sequence: SequenceNumber, bytes: usize) -> bool {
        let is_over = |this: &Self| this.bytes + bytes > limits::REORDER_BYTES;
        while !self.is_reliable && is_over(self) && self.abandon_one_before(sequence) {}
        let is_first = self.pending.keys().next().map_or(true, |first| sequence <= *first);
        if !is_first && is_over(self) {
            return false;
        }
        if self.fits(bytes) {
            return true;
        }
        self.context.note_limit("reassembly memory");
        // What waits behind it would otherwise keep the memory for ever.
        while self.is_due(sequence) && !self.fits(bytes) && self.remove_last() {}
        let fits = self.fits(bytes);
        if !fits && self.is_reliable && self.is_due(sequence) {
            self.starved = Some((sequence, bytes));
        }
        fits
    }

    fn fits(&self, bytes: usize) -> bool {
        self.context.reassembly_bytes.load(Ordering::Relaxed) + bytes <= limits::REASSEMBLY_BYTES
    }

    /// Whether it holds nothing, and waits for other samples to free the memory for its next.
    #[inline]
    pub fn is_starved(&self) -> bool {
        self.starved.is_some()
    }

    /// Ends that wait if the memory is there, or the sample is gone.
    pub fn review_memory(&mut self) {
        let due = self.next.max(self.floor);
        self.starved =
            self.starved.filter(|(sequence, bytes)| *sequence >= due && !self.fits(*bytes));
    }

    /// Gives up the oldest sample of a best-effort stream, if it is older than `sequence`.
    fn abandon_one_before(&mut self, sequence: SequenceNumber) -> bool {
        let oldest = self.pending.keys().next().copied().filter(|oldest| *oldest < sequence);
        oldest.into_iter().for_each(|oldest| self.give_up_before(oldest + 1));
        oldest.and_then(|oldest| self.remove(oldest)).is_some()
    }

    fn insert(&mut self, sequence: SequenceNumber, slot: Slot) {
        let is_passing = self.is_due(sequence) && !matches!(slot, Slot::Partial(_));
        self.remove(sequence);
        self.bytes += slot.weight();
        self.context.reassembly_bytes.fetch_add(slot.weight(), Ordering::Relaxed);
        self.pending.insert(sequence, slot);
        // Ever earlier samples would each get priority; the latest give way to them.
        let first = self.pending.values().next().map_or(0, Slot::weight);
        while !is_passing && self.bytes - first > limits::REORDER_BYTES {
            self.remove_last();
        }
    }

    fn remove_last(&mut self) -> bool {
        self.pending.keys().next_back().copied().and_then(|last| self.remove(last)).is_some()
    }

    fn remove(&mut self, sequence: SequenceNumber) -> Option<Slot> {
        let slot = self.pending.remove(&sequence)?;
        self.bytes -= slot.weight();
        self.context.reassembly_bytes.fetch_sub(slot.weight(), Ordering::Relaxed);
        Some(slot)
    }

    pub fn add(&mut self, change: Change) {
        if self.is_due(change.sequence) || self.reserve(change.sequence, change.weight()) {
            self.complete(change);
        }
    }

    fn complete(&mut self, change: Change) {
        if !self.is_reliable {
            self.give_up_before(change.sequence);
        }
        self.insert(change.sequence, Slot::Ready(change));
    }

    /// `describe` is told what earlier fragments said about the sample, if any came.
    #[inline]
    pub fn add_fragment(
        &mut self,
        sequence: SequenceNumber,
        fragment: Fragment,
        bytes: &[u8],
        describe: impl FnOnce(Option<&mut Change>) -> Option<Change>,
    ) {
        match self.pending.get_mut(&sequence) {
            Some(Slot::Partial(part)) if part.fits(fragment) => {
                drop(describe(Some(&mut part.change)))
            }
            _ => self.begin(sequence, fragment, bytes.len(), describe(None)),
        }
        let Some(Slot::Partial(part)) = self.pending.get_mut(&sequence) else { return };
        if !part.fits(fragment) {
            return;
        }
        part.add(fragment.index, bytes);
        let (is_complete, earned) = (part.is_complete(), part.earned_capacity());
        if is_complete || earned.is_some() {
            let Some(Slot::Partial(mut part)) = self.remove(sequence) else { return };
            if is_complete {
                return self.complete(part.finish());
            }
            match earned.filter(|capacity| self.reserve(sequence, *capacity)) {
                Some(capacity) => part.grow(capacity, &self.context.heap),
                // It begins again later, or samples could each wait for the memory of the others.
                None if self.is_due(sequence) => return,
                None => {}
            }
            self.insert(sequence, Slot::Partial(part));
        }
    }

    fn begin(
        &mut self,
        sequence: SequenceNumber,
        fragment: Fragment,
        len: usize,
        change: Option<Change>,
    ) {
        if fragment.sample_len > limits::SAMPLE_BYTES {
            self.context.note_limit("sample size");
            // Asking for it again would never end.
            self.add_gap(sequence..sequence + 1);
            self.skipped += 1;
            return;
        }
        while !self.is_reliable && self.pending.len() >= BEST_EFFORT_PARTS {
            if !self.abandon_one_before(sequence) {
                return;
            }
        }
        let reserved = self.context.reassembly_bytes.load(Ordering::Relaxed);
        let buffer = Reassembly::first_capacity(fragment, len, reserved)
            .filter(|capacity| self.reserve(sequence, *capacity))
            .and_then(|capacity| self.context.heap.take(capacity));
        if let Some((change, buffer)) = change.zip(buffer) {
            self.insert(sequence, Slot::Partial(Reassembly::new(change, fragment, buffer)));
        }
    }

    /// Answers whether the gap is news.
    pub fn add_gap(&mut self, gap: Range<SequenceNumber>) -> bool {
        let mut start = gap.start.max(self.next);
        // Only so far past what has come already. Whatever is still missing is asked for again.
        for _ in 0..NumberSet::SPAN {
            if start >= gap.end {
                break;
            }
            match self.pending.get(&start) {
                Some(Slot::Ready(_)) => start += 1,
                Some(Slot::Gap(end)) => start = *end,
                _ => {
                    let fits = start == self.next || self.reserve(start, limits::SAMPLE_OVERHEAD);
                    if fits {
                        self.insert(start, Slot::Gap(gap.end));
                    }
                    return fits;
                }
            }
        }
        false
    }

    pub fn give_up_before(&mut self, sequence: SequenceNumber) {
        self.floor = self.floor.max(sequence);
    }

    /// The next sample in order, if it is there.
    #[inline]
    pub fn pop(&mut self) -> Option<Change> {
        loop {
            let due = self.next.max(self.floor);
            let first = self.pending.first_key_value().filter(|(sequence, slot)| {
                **sequence < due || **sequence == due && !matches!(slot, Slot::Partial(_))
            });
            let Some((&sequence, _)) = first else {
                self.skipped += due - self.next;
                self.next = due;
                return None;
            };
            let passed = (sequence - self.next).max(0);
            match self.remove(sequence)? {
                Slot::Ready(change) if sequence >= self.next => {
                    self.skipped += passed;
                    self.next = sequence + 1;
                    return Some(change);
                }
                Slot::Gap(end) => {
                    self.skipped += passed;
                    self.next = self.next.max(end);
                }
                _ => {}
            }
        }
    }

    /// Adds to `missing` the samples up to `last` of which nothing has come.
    pub fn list_missing(&self, last: SequenceNumber, missing: &mut NumberSet) {
        let end = (last + 1).min(missing.base + NumberSet::SPAN);
        let mut from = self.next;
        for (&sequence, slot) in self.pending.range(..end) {
            (from..sequence).for_each(|absent| _ = missing.insert(absent));
            from = from.max(if let Slot::Gap(end) = slot { *end } else { sequence + 1 });
        }
        (from..end).for_each(|absent| _ = missing.insert(absent));
    }

    pub fn partials(&self) -> impl Iterator<Item = (SequenceNumber, &Reassembly)> {
        self.pending.iter().filter_map(|(sequence, slot)| match slot {
            Slot::Partial(part) => Some((*sequence, part)),
            _ => None,
        })
    }

    /// Frees the incomplete samples that no fragment has reached since `moment`.
    pub fn drop_partials_before(&mut self, moment: Moment) {
        let stale = self.partials().filter(|(_, part)| part.change.queued < moment);
        for sequence in stale.map(|(sequence, _)| sequence).collect::<Vec<_>>() {
            self.remove(sequence);
        }
    }
}

impl Drop for Sequencer {
    fn drop(&mut self) {
        self.context.reassembly_bytes.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

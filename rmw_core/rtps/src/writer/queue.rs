//! A writer's samples in order: its durable history, or what one destination still needs.

use crate::change::Change;
use crate::context::Map;
use crate::ledger::Ledger;
use crate::{KeyHash, Moment, SequenceNumber};
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::time::Duration;

/// How long, and up to what size of queue, a sample stays after the history depth has replaced it.
/// Without this a burst would lose samples to a path that is only briefly behind.
#[derive(Clone, Copy)]
pub(super) struct Grace {
    pub time: Duration,
    pub bytes: usize,
}

impl Grace {
    pub const NONE: Self = Self { time: Duration::ZERO, bytes: 0 };
    pub const UNSENT: Self = Self { time: Duration::from_millis(100), bytes: 4 << 20 };
}

pub(super) struct Queue {
    changes: Ledger<Change>,
    bytes: usize,
    depth: usize,
    /// Made for the first keyed sample of a keep-last queue.
    index: Option<Box<Index>>,
}

#[derive(Default)]
struct Index {
    within_depth: Map<KeyHash, SmallVec<[SequenceNumber; 2]>>,
    /// May name samples that have gone since.
    replaced: VecDeque<SequenceNumber>,
}

impl Queue {
    /// A `depth` of `usize::MAX` keeps all.
    pub fn new(depth: usize) -> Self {
        Self { changes: Ledger::default(), bytes: 0, depth, index: None }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.changes.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub fn first(&self) -> Option<&Change> {
        self.changes.first().map(|first| first.1)
    }

    pub fn get(&self, sequence: SequenceNumber) -> Option<&Change> {
        self.changes.get(sequence)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter()
    }

    #[inline]
    pub fn push(&mut self, change: Change) {
        if let Some(key) = change.key.filter(|_| self.depth != usize::MAX) {
            let index = self.index.get_or_insert_with(Box::default);
            let samples = index.within_depth.entry(key).or_default();
            samples.push(change.sequence);
            if samples.len() > self.depth {
                index.replaced.push_back(samples.remove(0));
            }
        }
        self.bytes += change.weight();
        self.changes.push(change.sequence, change);
    }

    #[inline]
    pub fn pop(&mut self) -> Option<Change> {
        self.changes.upcoming().into_iter().for_each(|change| change.payload.prefetch());
        self.remove(self.changes.first()?.0)
    }

    #[inline]
    pub fn remove(&mut self, sequence: SequenceNumber) -> Option<Change> {
        let change = self.changes.remove(sequence)?;
        self.bytes -= change.weight();
        if let Some((index, key)) = self.index.as_mut().zip(change.key) {
            if let Some(samples) = index.within_depth.get_mut(&key) {
                samples.retain(|kept| *kept != sequence);
                if samples.is_empty() {
                    index.within_depth.remove(&key);
                }
            }
        }
        Some(change)
    }

    pub fn remove_instance(&mut self, key: KeyHash) {
        let samples = match &mut self.index {
            Some(index) => index.within_depth.remove(&key).unwrap_or_default(),
            None => self.iter().filter(|c| c.key == Some(key)).map(|c| c.sequence).collect(),
        };
        samples.into_iter().for_each(|sequence| drop(self.remove(sequence)));
    }

    /// Drops samples from the front while `is_done` holds for them.
    #[inline]
    pub fn drop_while(&mut self, is_done: impl Fn(&Change) -> bool) {
        while self.first().is_some_and(&is_done) {
            self.pop();
        }
    }

    /// Drops the replaced samples whose grace is over, and the oldest past `max_bytes`. Returns how
    /// many went.
    #[inline]
    pub fn trim(&mut self, grace: Grace, max_bytes: usize, now: Moment) -> usize {
        let before = self.len();
        loop {
            let replaced = match &self.index {
                Some(index) => index.replaced.front().copied(),
                None => self.first().filter(|_| self.len() > self.depth).map(|c| c.sequence),
            };
            let Some(sequence) = replaced else { break };
            let has_grace = |change: &Change| now - change.queued < grace.time;
            if self.bytes <= grace.bytes && self.get(sequence).is_some_and(has_grace) {
                break;
            }
            self.remove(sequence);
            self.index.as_mut().map(|index| index.replaced.pop_front());
        }
        while self.bytes > max_bytes && self.len() > 1 {
            self.pop();
        }
        before - self.len()
    }

    pub fn shrink(&mut self) {
        self.changes.shrink();
    }
}

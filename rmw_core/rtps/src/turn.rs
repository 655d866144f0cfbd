//! One piece of protocol work, and what it leaves to be done once its locks are free.

use crate::context::Context;
use crate::{Counts, Guid, Moment, Observer, Policy, Status, Timestamp, Writer};
use smallvec::SmallVec;
use std::sync::Arc;

/// An observer, a status, and how often it was raised.
type Notice = (Arc<dyn Observer>, Status, usize);

/// Dropping a turn sends for the writers that it unblocked and then tells the observers, so it
/// must outlive every lock guard.
pub(crate) struct Turn {
    pub now: Moment,
    wall_time: Option<(Moment, Timestamp)>,
    notices: SmallVec<[Notice; 16]>,
    /// With the local reader that has room again, if that is the reason.
    pumps: SmallVec<[(Arc<Writer>, Option<Guid>); 4]>,
}

impl Turn {
    #[inline]
    pub fn new(now: Moment) -> Self {
        Self { now, wall_time: None, notices: SmallVec::new(), pumps: SmallVec::new() }
    }

    /// The wall clock, read once for each `now`.
    #[inline]
    pub fn wall_time(&mut self, context: &Context) -> Timestamp {
        match self.wall_time {
            Some((at, time)) if at == self.now => time,
            _ => self.wall_time.insert((self.now, context.environment.wall_time())).1,
        }
    }

    pub fn unix_seconds(&mut self, context: &Context) -> i64 {
        self.wall_time(context).0 / 1_000_000_000
    }

    #[inline]
    pub fn raise(&mut self, observer: &Arc<dyn Observer>, status: Status, count: usize) {
        observer.flags().raise(status);
        let mut recent = self.notices.iter_mut().rev().take(16);
        match recent.find(|notice| Arc::ptr_eq(&notice.0, observer) && notice.1 == status) {
            Some(notice) => notice.2 += count,
            None => self.notices.push((observer.clone(), status, count)),
        }
    }

    pub fn pump(&mut self, writer: Arc<Writer>, resumed: Option<Guid>) {
        let is_same = |last: &(Arc<Writer>, _)| Arc::ptr_eq(&last.0, &writer) && last.1 == resumed;
        if !self.pumps.last().is_some_and(is_same) {
            self.pumps.push((writer, resumed));
        }
    }
}

impl Drop for Turn {
    #[inline]
    fn drop(&mut self) {
        while !self.pumps.is_empty() {
            for (writer, resumed) in std::mem::take(&mut self.pumps) {
                writer.pump(resumed, self);
            }
        }
        for (observer, status, count) in &self.notices {
            observer.notify(*status, *count);
        }
    }
}

/// An endpoint's status counts.
pub(crate) struct Board {
    pub observer: Arc<dyn Observer>,
    /// Most endpoints only ever see `Matched`.
    counts: SmallVec<[(Status, Counts); 1]>,
    /// The latest endpoints that were refused, so that judging one again counts nothing.
    refused: Vec<Guid>,
}

impl Board {
    pub fn new(observer: Arc<dyn Observer>) -> Self {
        Self { observer, counts: SmallVec::new(), refused: Vec::new() }
    }

    fn counts(&mut self, status: Status) -> &mut Counts {
        let known = self.counts.iter().position(|entry| entry.0 == status);
        let index = known.unwrap_or_else(|| {
            self.counts.push((status, Counts::default()));
            self.counts.len() - 1
        });
        &mut self.counts[index].1
    }

    /// Moves a status's total and current counts.
    pub fn record(&mut self, status: Status, by: (i64, i64), peer: Guid, turn: &mut Turn) {
        let counts = self.counts(status);
        counts.total = counts.total.saturating_add(by.0);
        counts.total_change = counts.total_change.saturating_add(by.0);
        counts.current += by.1;
        counts.current_change += by.1;
        counts.last_peer = peer;
        turn.raise(&self.observer, status, 1);
    }

    /// Records a refused match: for a policy, or without one for the type.
    pub fn refuse(&mut self, policy: Option<Policy>, peer: Guid, turn: &mut Turn) {
        const REMEMBERED: usize = 256;
        if self.refused.contains(&peer) {
            return;
        }
        self.refused.truncate(REMEMBERED - 1);
        self.refused.insert(0, peer);
        let status = policy.map_or(Status::IncompatibleType, |_| Status::IncompatibleQos);
        self.counts(status).last_policy = policy;
        self.record(status, (1, 0), peer, turn);
    }

    pub fn matched(&mut self) -> usize {
        self.counts(Status::Matched).current as usize
    }

    pub fn take(&mut self, status: Status) -> Counts {
        if status != Status::DataAvailable {
            self.observer.flags().clear(status);
        }
        let counts = self.counts(status);
        std::mem::replace(counts, Counts { total_change: 0, current_change: 0, ..*counts })
    }
}

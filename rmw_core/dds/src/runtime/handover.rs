//! Decides when the background thread should leave the socket for user data to a busy executor.
//!
//! An executor hears of a datagram first only while it sleeps. One that is busy or spinning would
//! have the background thread woken for every datagram, to compete with it. So during a run of
//! datagrams it gets the socket on a short lease. It keeps that lease between its waits only if it
//! has lately always come back at once.

use petrel_rtps::Moment;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::Duration;

/// The longest that a datagram stays unread if the executor does not come back.
const LEASE: Duration = Duration::from_millis(1);
/// A run is this many events, none of them this long after the one before.
const RUN: u32 = 8;
const PAUSE: Duration = Duration::from_micros(200);

/// Threads may race on this. It only steers who receives.
#[derive(Default)]
struct Run {
    last: AtomicU64,
    length: AtomicU32,
}

impl Run {
    #[inline]
    fn extend(&self, count: u32, now: Moment) {
        let before = if self.is_recent(now) { self.length.load(Relaxed) } else { 0 };
        self.length.store(before.saturating_add(count), Relaxed);
        self.last.store(now.0, Relaxed);
    }

    #[inline]
    fn is_recent(&self, now: Moment) -> bool {
        now - Moment(self.last.load(Relaxed)) < PAUSE
    }

    #[inline]
    fn is_long(&self) -> bool {
        self.length.load(Relaxed) >= RUN
    }
}

#[derive(Default)]
pub(super) struct Handover {
    /// Changed only together with the background thread's poller.
    pub is_lent: AtomicBool,
    datagrams: Run,
    waits: Run,
    renewed: AtomicU64,
}

impl Handover {
    #[inline]
    pub fn note_datagrams(&self, count: u32, now: Moment) {
        self.datagrams.extend(count, now);
    }

    /// A wait has begun.
    #[inline]
    pub fn note_wait(&self, now: Moment) {
        self.waits.extend(1, now);
    }

    /// Whether the executor may keep a lease as its wait ends.
    #[inline]
    pub fn is_prompt(&self, now: Moment) -> bool {
        self.waits.is_long() && self.waits.is_recent(now)
    }

    /// For an executor that looks for samples: the end of its lease, if that is to be set now.
    #[inline]
    pub fn lease(&self, now: Moment) -> Option<Moment> {
        let is_earned = self.datagrams.is_recent(now) && self.datagrams.is_long();
        let is_due =
            || !self.is_lent.load(Relaxed) || now - Moment(self.renewed.load(Relaxed)) >= LEASE / 2;
        (is_earned && is_due()).then(|| {
            self.renewed.store(now.0, Relaxed);
            now + LEASE
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// After a second of this traffic: whether there is a lease, and whether it outlasts a wait.
    fn outcome(gap_micros: usize, datagrams: u32) -> (bool, bool) {
        let (handover, mut now) = (Handover::default(), Moment(0));
        for micros in (1_000_000..2_000_000).step_by(gap_micros) {
            now = Moment(micros * 1000);
            handover.note_wait(now);
            handover.note_datagrams(datagrams, now);
        }
        (handover.lease(now).is_some(), handover.is_prompt(now))
    }

    #[test]
    fn only_a_prompt_executor_keeps_the_socket_between_waits() {
        assert_eq!(outcome(1000, 1), (false, false));
        assert_eq!(outcome(33_000, 700), (true, false));
        assert_eq!(outcome(20, 1), (true, true));
    }
}

//! Decides when the background thread should leave the socket for user data to a busy executor.
//!
//! An executor hears of a datagram first only while it sleeps. One that is busy or spinning would
//! have the background thread woken for every datagram, to compete with it. So an executor that
//! keeps coming back gets the socket on a short lease, which it renews as it goes.

use petrel_rtps::Moment;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::Duration;

/// The longest that a datagram stays unread if the executor does not come back.
const LEASE: Duration = Duration::from_millis(2);
/// This many visits, each this soon after the last and after a datagram, earn the lease.
const STREAK: u32 = 16;
const BUSY: Duration = Duration::from_micros(200);

#[derive(Default)]
pub(super) struct Handover {
    /// Changed only together with the background thread's poller.
    pub is_lent: AtomicBool,
    last_datagram: AtomicU64,
    last_visit: AtomicU64,
    renewed: AtomicU64,
    streak: AtomicU32,
}

impl Handover {
    #[inline]
    pub fn note_datagram(&self, now: Moment) {
        self.last_datagram.store(now.0, Relaxed);
    }

    /// An executor is about to look for samples. Returns the end of the lease, if one is to be
    /// granted or renewed.
    #[inline]
    pub fn visit(&self, now: Moment) -> Option<Moment> {
        let since = |moment: &AtomicU64| now - Moment(moment.load(Relaxed));
        if since(&self.last_datagram) >= BUSY {
            return None;
        }
        let is_busy = since(&self.last_visit) < BUSY;
        let streak = if is_busy { STREAK.min(self.streak.load(Relaxed) + 1) } else { 0 };
        self.streak.store(streak, Relaxed);
        self.last_visit.store(now.0, Relaxed);
        (streak == STREAK && since(&self.renewed) >= LEASE / 2).then(|| {
            self.renewed.store(now.0, Relaxed);
            now + LEASE
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The leases given in a second of datagrams that are each followed by a visit.
    fn leases(gap_micros: u64) -> usize {
        let handover = Handover::default();
        let moments = (1_000_000..2_000_000).step_by(gap_micros as usize);
        let visit = |now: &Moment| {
            handover.note_datagram(*now);
            handover.visit(*now).is_some()
        };
        moments.map(|micros| Moment(micros * 1000)).filter(visit).count()
    }

    #[test]
    fn only_a_busy_executor_gets_the_socket() {
        assert_eq!(leases(1000), 0);
        assert_eq!(leases(20), 1000);
    }
}

//! The host's clocks.

use petrel_rtps::{Moment, Timestamp};
use rustix::time::{clock_gettime, ClockId, Timespec};
use std::time::Duration;

const NANOS: u64 = 1_000_000_000;

#[inline]
pub fn now() -> Moment {
    let time = clock_gettime(ClockId::Monotonic);
    Moment(time.tv_sec as u64 * NANOS + time.tv_nsec as u64)
}

#[inline]
pub fn wall_time() -> Timestamp {
    let time = clock_gettime(ClockId::Realtime);
    Timestamp(time.tv_sec.saturating_mul(NANOS as i64).saturating_add(time.tv_nsec as _))
}

/// The CPU time that the calling thread has used. Unlike the other clocks, a system call.
pub fn thread_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}

pub(crate) fn timespec(nanos: u64) -> Timespec {
    Timespec { tv_sec: (nanos / NANOS) as _, tv_nsec: (nanos % NANOS) as _ }
}

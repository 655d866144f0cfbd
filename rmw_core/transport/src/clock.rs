//! The host's clocks.

use petrel_rtps::{Moment, Timestamp};
use rustix::time::{clock_gettime, ClockId, Timespec};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

const NANOS: u64 = 1_000_000_000;

#[inline]
pub fn now() -> Moment {
    let time = clock_gettime(ClockId::Monotonic);
    Moment(time.tv_sec as u64 * NANOS + time.tv_nsec as u64)
}

/// Through the C library, so that it agrees with the application's where that clock is faked.
#[inline]
pub fn wall_time() -> Timestamp {
    let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    Timestamp(time.as_nanos().try_into().unwrap_or(i64::MAX))
}

/// The CPU time that the calling thread has used. Unlike the other clocks, a system call.
pub fn thread_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}

pub(crate) fn timespec(nanos: u64) -> Timespec {
    Timespec { tv_sec: (nanos / NANOS) as _, tv_nsec: (nanos % NANOS) as _ }
}

//! Waiting for any of several conditions.

use super::sleeper::Sleeper;
use super::Condition;
use crate::runtime::{Driver, Runtime};
use parking_lot::Mutex;
use petrel_rtps::Moment;
use petrel_transport::clock;
use std::io;
use std::sync::Arc;
use std::time::Duration;

/// How long a wait set that has work in hand goes without looking for more.
const FETCH_PAUSE: Duration = Duration::from_micros(20);

/// One condition in a wait. It has C's layout, so that the C ABI passes its arrays through.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct WaitEntry<'a> {
    /// An entry without one is never ready.
    pub condition: Option<&'a Condition>,
    /// The statuses to wait for.
    pub mask: u32,
    /// Set by the wait: those among them that are raised.
    pub ready: u32,
}

impl<'a> WaitEntry<'a> {
    pub fn new(condition: &'a Condition, mask: u32) -> Self {
        Self { condition: Some(condition), mask, ready: 0 }
    }
}

/// Why a wait failed.
#[derive(Debug, thiserror::Error)]
pub enum WaitError {
    #[error("this handle belongs to the process from which this one was forked")]
    Forked,
    #[error("the endpoint or its participant was closed during the wait")]
    ShutDown,
    #[error("another thread is waiting in this wait set")]
    Busy,
    #[error("cannot wait: {0}")]
    Io(io::Error),
}

/// Where one thread at a time waits. A thread that waits for samples receives them itself, so
/// each sample costs one wake-up.
pub struct WaitSet {
    driver: Arc<Driver>,
    seat: Mutex<Seat>,
}

#[derive(Default)]
struct Seat {
    sleeper: Option<Sleeper>,
    /// When it last looked for new samples.
    fetched: Moment,
}

impl WaitSet {
    pub(crate) fn new(runtime: &Runtime) -> Self {
        Self::on(runtime.driver().clone())
    }

    pub(super) fn on(driver: Arc<Driver>) -> Self {
        Self { driver, seat: Mutex::default() }
    }

    /// Waits until an entry is ready, sets every entry's `ready`, and returns how many are ready:
    /// none if the time ran out. Without a timeout, it waits for ever.
    pub fn wait(
        &self,
        entries: &mut [WaitEntry<'_>],
        timeout: Option<Duration>,
    ) -> Result<usize, WaitError> {
        let own = Some(Arc::as_ptr(&self.driver));
        let wants_samples =
            |entry: &WaitEntry<'_>| entry.condition.is_some_and(|c| c.source(entry.mask) == own);
        self.wait_as(entries.iter().any(wants_samples), entries, timeout)
    }

    pub(super) fn wait_as(
        &self,
        receives: bool,
        entries: &mut [WaitEntry<'_>],
        timeout: Option<Duration>,
    ) -> Result<usize, WaitError> {
        let driver = &*self.driver;
        if driver.is_forked() {
            return Err(WaitError::Forked);
        }
        let mut seat = self.seat.try_lock().ok_or(WaitError::Busy)?;
        if driver.is_external() {
            driver.turn(Some(Duration::ZERO));
        }
        let receives = receives || driver.is_external();
        let mut now = clock::now();
        let deadline = timeout.map_or(Moment::NEVER, |timeout| now + timeout);
        let Seat { sleeper, fetched } = &mut *seat;
        // While there is work in hand, fetching in batches spares the writers' cache lines.
        let has_work =
            |entry: &WaitEntry<'_>| entry.condition.is_some_and(|c| c.peek(entry.mask) != 0);
        if receives && (now - *fetched >= FETCH_PAUSE || !entries.iter().any(has_work)) {
            driver.fetch(now);
            *fetched = clock::now();
        }
        loop {
            let ready = self.report(entries);
            if ready == 0 {
                now = clock::now();
            }
            if ready > 0 || now >= deadline {
                if receives {
                    driver.leave(now);
                }
                return Ok(ready);
            }
            if receives {
                driver.claim_socket(now);
            }
            let sleeper = sleeper.get_or_insert_with(|| driver.sleepers().take());
            sleeper.sleep(driver, receives, entries, (now, deadline))?;
        }
    }

    #[inline]
    fn report(&self, entries: &mut [WaitEntry<'_>]) -> usize {
        let own = Arc::as_ptr(&self.driver);
        let mut count = 0;
        for entry in entries {
            entry.ready = entry.condition.map_or(0, |condition| {
                if condition.source(entry.mask).is_some_and(|source| source != own) {
                    condition.watch_from_outside();
                }
                condition.report(entry.mask)
            });
            count += usize::from(entry.ready != 0);
        }
        count
    }
}

impl Drop for WaitSet {
    fn drop(&mut self) {
        if let Some(sleeper) =
            self.seat.get_mut().sleeper.take().filter(|_| !self.driver.is_forked())
        {
            self.driver.sleepers().give_back(sleeper);
        }
    }
}

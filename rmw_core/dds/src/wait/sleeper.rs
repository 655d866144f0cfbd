//! What one thread needs in order to sleep, and to receive as it wakes.

use super::signal::{Bed, Rouse, Signal};
use super::spin::SpinAccount;
use super::{WaitEntry, WaitError};
use crate::runtime::{Driver, Source};
use parking_lot::Mutex;
use petrel_rtps::Moment;
use petrel_transport::clock;
use petrel_transport::poll::{Bell, Event, Interest, Latch, Poller};
use std::io;
use std::os::fd::AsFd;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// Idle sleepers that a participant keeps. Each holds two descriptors.
const POOLED: usize = 16;

#[derive(Default)]
pub(super) struct Rousers {
    latch: Latch,
    bell: OnceLock<Bell>,
}

impl Rouse for Rousers {
    fn rouse(&self, bed: Bed) {
        match (bed, self.bell.get()) {
            (Bed::Poller, Some(bell)) => bell.ring(),
            _ => self.latch.ring(),
        }
    }
}

pub(super) struct Sleeper {
    signal: Arc<Signal<Rousers>>,
    /// Made for the first wait that receives.
    poller: Option<Poller>,
    spin: SpinAccount,
}

/// Outlives wait sets, as rclpy makes one for each spin.
#[derive(Default)]
pub(crate) struct SleeperPool(Mutex<Vec<Sleeper>>);

impl SleeperPool {
    pub(super) fn take(&self) -> Sleeper {
        self.0.lock().pop().unwrap_or_else(|| Sleeper {
            signal: Signal::new(Rousers::default()),
            poller: None,
            spin: SpinAccount::default(),
        })
    }

    pub(super) fn give_back(&self, sleeper: Sleeper) {
        let mut pool = self.0.lock();
        if pool.len() < POOLED {
            pool.push(sleeper);
        }
    }
}

impl Sleeper {
    /// Returns when an entry may be ready, or at the deadline.
    pub fn sleep(
        &mut self,
        driver: &Driver,
        receives: bool,
        entries: &[WaitEntry<'_>],
        (now, deadline): (Moment, Moment),
    ) -> Result<(), WaitError> {
        self.signal.watch();
        for entry in entries {
            let Some(condition) = entry.condition else { continue };
            condition.attach(&self.signal, entry.mask)?;
            if condition.peek(entry.mask) != 0 {
                return Ok(());
            }
        }
        if receives {
            self.receive(driver, now, deadline).map_err(WaitError::Io)
        } else {
            self.sleep_on_latch(remaining(now, deadline));
            Ok(())
        }
    }

    fn sleep_on_latch(&self, timeout: Option<Duration>) {
        if self.signal.lie_down(Bed::Latch) {
            self.signal.rouser.latch.sleep(timeout);
            self.signal.get_up();
        }
    }

    fn receive(&mut self, driver: &Driver, mut now: Moment, deadline: Moment) -> io::Result<()> {
        let mut events = [Event::NONE; 4];
        let mut events_seen = &[][..];
        // Datagrams are looked for only on a lent socket: otherwise each wakes the background
        // thread, which delivers it.
        let has_come = || {
            self.signal.was_woken()
                || driver.has_frames()
                || driver.is_socket_lent() && driver.receive_datagrams()
        };
        if !self.spin.spin(&mut now, deadline, has_come) && driver.begin_sleep() {
            let result = self.sleep_on_poller(driver, &mut events, remaining(now, deadline));
            driver.end_sleep();
            events_seen = result?;
            now = clock::now();
        }

        self.spin.ended(now, now < deadline);
        events_seen.iter().for_each(|event| driver.serve(Source::of(event.token())));
        driver.catch_up();
        Ok(())
    }

    fn sleep_on_poller<'e>(
        &mut self,
        driver: &Driver,
        events: &'e mut [Event],
        timeout: Option<Duration>,
    ) -> io::Result<&'e [Event]> {
        if self.poller.is_none() {
            match self.open_poller(driver) {
                Ok(poller) => self.poller = Some(poller),
                Err(error) if driver.is_external() => return Err(error),
                // Out of descriptors: the background thread receives instead.
                Err(_) => self.sleep_on_latch(timeout),
            }
        }
        match &self.poller {
            Some(poller) if self.signal.lie_down(Bed::Poller) => {
                let events = self.spin.sleep(|| poller.wait(events, timeout));
                self.signal.get_up();
                events
            }
            _ => Ok(&[]),
        }
    }

    #[cold]
    fn open_poller(&self, driver: &Driver) -> io::Result<Poller> {
        let bell = match self.signal.rouser.bell.get() {
            Some(bell) => bell,
            None => Bell::new().map(|bell| self.signal.rouser.bell.get_or_init(|| bell))?,
        };
        let poller = Poller::new()?;
        poller.add(bell.as_fd(), Source::Bell as u64, Interest::Arrival)?;
        driver.enlist(&poller)?;
        Ok(poller)
    }
}

fn remaining(now: Moment, deadline: Moment) -> Option<Duration> {
    (deadline != Moment::NEVER).then(|| deadline - now)
}

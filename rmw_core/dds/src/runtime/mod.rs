//! Drives one participant's protocol with sockets, links, timers and a thread.

mod background;
mod config;
mod driver;
mod environment;
mod exit;
mod handover;
mod source;

pub use config::{Drive, Hooks, RuntimeConfig};
pub(crate) use driver::Driver;
pub(crate) use exit::call_out;
pub use petrel_transport::{DiscoveryRange, StartError};
pub(crate) use source::Source;

use parking_lot::Mutex;
use petrel_buffer::HeapPool;
use petrel_rtps::{Locators, Moment, Participant};
use petrel_transport::{clock, system};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::thread::JoinHandleExt;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

/// A running participant. Dropping it shuts it down.
pub struct Runtime {
    driver: Arc<Driver>,
    thread: Mutex<Option<JoinHandle<()>>>,
    thread_id: Option<usize>,
}

impl Runtime {
    pub fn start(config: RuntimeConfig) -> Result<Arc<Self>, StartError> {
        let driver = Arc::new(Driver::new(config)?);
        let spawn = || {
            let driver = driver.clone();
            system::spawn_without_signals("petrel", move || background::run(&driver))
        };
        let thread = (!driver.is_external()).then(spawn).transpose();
        let thread = thread.map_err(StartError::during("start a thread"))?;
        let thread_id = thread.as_ref().map(|thread| thread.as_pthread_t() as usize);
        let runtime = Arc::new(Self { driver, thread: Mutex::new(thread), thread_id });
        exit::register(&runtime);
        Ok(runtime)
    }

    #[inline]
    pub fn protocol(&self) -> &Arc<Participant> {
        &self.driver.protocol
    }

    #[inline]
    pub fn heap(&self) -> &Arc<HeapPool> {
        &self.driver.heap
    }

    pub(crate) fn driver(&self) -> &Arc<Driver> {
        &self.driver
    }

    /// Where this participant receives datagrams.
    pub fn locators(&self) -> Locators {
        self.driver.transports.locators()
    }

    /// Delivers what local writers have sent without waking anyone. Listeners may run.
    #[inline]
    pub fn catch_up(&self) {
        self.driver.catch_up();
    }

    /// With [`Drive::External`], becomes readable when [`Self::turn`] has work.
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.driver.poller.as_fd()
    }

    /// With [`Drive::External`], does the work that is due. It never blocks.
    pub fn turn(&self) {
        if self.driver.is_external() && !self.is_forked() {
            self.driver.turn(Some(Duration::ZERO));
        }
    }

    /// Whether this process is a forked child of the one that started the participant. If so, the
    /// protocol's locks may be held for good.
    #[inline]
    pub fn is_forked(&self) -> bool {
        self.driver.is_forked()
    }

    #[inline]
    pub fn is_shut_down(&self) -> bool {
        self.driver.is_stopping()
    }

    /// Lingers briefly for unacknowledged samples, says goodbye and ends the thread. Listeners and
    /// hooks may call it. Wait sets and guards still work afterwards.
    pub fn shutdown(&self) {
        if self.is_forked() {
            return;
        }
        self.driver.request_stop();
        if self.must_finish_here() {
            return self.driver.finish();
        }
        // The lock stays held, so that a second caller waits too.
        let mut thread = self.thread.lock();
        // A panic on the thread has been printed.
        let _ = thread.take().map(JoinHandle::join);
    }

    /// As `shutdown` after `request_stop`, but it gives up on a thread that is stuck at `deadline`.
    fn finish_by(&self, deadline: Moment) {
        if self.must_finish_here() {
            return self.driver.finish();
        }
        let has_ended = || {
            let thread = self.thread.try_lock();
            thread.is_some_and(|thread| thread.as_ref().map_or(true, JoinHandle::is_finished))
        };
        let lingering = || driver::LONGEST_LINGER * self.driver.is_finishing().into();
        while !has_ended() && clock::now() < deadline + lingering() {
            std::thread::sleep(Duration::from_micros(200));
        }
    }

    fn must_finish_here(&self) -> bool {
        self.thread_id.map_or(true, |id| id == system::thread_id())
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        if self.is_forked() {
            // The thread does not exist here, and the driver may be in mid-change.
            std::mem::forget((self.thread.get_mut().take(), self.driver.clone()));
        } else {
            self.shutdown();
        }
    }
}

//! Something that can be waited for: an endpoint's statuses, or a guard.

use super::listeners::{Listener, Listeners};
use super::signal::{Signal, Watchers, MASK_BITS};
use super::sleeper::Rousers;
use super::{WaitEntry, WaitError, WaitSet};
use crate::runtime::{Driver, Runtime};
use parking_lot::Mutex;
use petrel_rtps::{Observer, Status, StatusFlags};
use petrel_transport::fork;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, Weak};
use std::task::{Poll, Waker};
use std::time::Duration;

/// In a mask: the condition was triggered, and no wait has reported it yet.
pub const TRIGGERED: u32 = 1 << 31;
/// In a mask: the condition was closed.
const CLOSED: u32 = 1 << 30;
const DATA: u32 = Status::DataAvailable.mask();

/// Folds a mask into the bits that watchers have. Statuses that share a bit only wake in vain.
#[inline]
fn fold(mask: u32) -> u32 {
    (mask | mask >> MASK_BITS) & ((1 << MASK_BITS) - 1)
}

/// Why a reader needs its samples fetched from the rings while no wait set sleeps.
#[derive(Default)]
struct Eagerness {
    has_listener: bool,
    /// Its samples are sent promptly anyway.
    is_durable: bool,
    is_closed: bool,
    is_counted: bool,
}

/// The statuses of one endpoint, or a guard that the application triggers.
// The fields that a wait reads come first, to share a cache line.
#[repr(C)]
pub struct Condition {
    flags: StatusFlags,
    /// `TRIGGERED` and `CLOSED`.
    own_flags: AtomicU32,
    /// Dangling for a guard.
    driver: Weak<Driver>,
    is_reader: bool,
    /// Waited for by a task, or in another participant's wait set.
    is_watched_from_outside: AtomicBool,
    generation: u32,
    watchers: Watchers<Rousers>,
    listeners: Listeners,
    eagerness: Mutex<Eagerness>,
}

impl Condition {
    pub fn guard() -> Arc<Self> {
        Self::new(Weak::new(), false)
    }

    pub(crate) fn for_reader(runtime: &Runtime) -> Arc<Self> {
        Self::new(Arc::downgrade(runtime.driver()), true)
    }

    pub(crate) fn for_writer(runtime: &Runtime) -> Arc<Self> {
        Self::new(Arc::downgrade(runtime.driver()), false)
    }

    fn new(driver: Weak<Driver>, is_reader: bool) -> Arc<Self> {
        Arc::new(Self {
            flags: StatusFlags::default(),
            own_flags: AtomicU32::new(0),
            driver,
            is_reader,
            is_watched_from_outside: false.into(),
            generation: fork::generation(),
            watchers: Watchers::new(),
            listeners: Listeners::default(),
            eagerness: Mutex::default(),
        })
    }

    /// The mask of the statuses that are raised.
    #[inline]
    pub fn raised(&self) -> u32 {
        self.flags.get() | self.own_flags.load(SeqCst) & TRIGGERED
    }

    /// Raises [`TRIGGERED`] until a wait reports it.
    pub fn trigger(&self) {
        if !self.is_forked() {
            self.own_flags.fetch_or(TRIGGERED, SeqCst);
            self.announce(TRIGGERED, 1);
        }
    }

    /// Whether this process is a forked child of the one that made the condition.
    #[inline]
    pub fn is_forked(&self) -> bool {
        self.generation != fork::generation()
    }

    /// Sets or clears the listener for `status`, and tells a new one the count from `backlog`.
    ///
    /// On return the old listener is running on no other thread, and never runs again. A listener
    /// may call this. It runs on whichever thread raises the status, one call at a time.
    pub fn set_listener(
        &self,
        status: Status,
        listener: Option<Listener>,
        backlog: impl FnOnce() -> usize,
    ) {
        if self.is_forked() {
            return;
        }
        let (mask, is_set) = (status.mask(), listener.is_some());
        if status == Status::DataAvailable {
            // So that the backlog includes what has been sent already.
            self.catch_up();
            self.update_eagerness(|eagerness| eagerness.has_listener = is_set);
            self.listeners.take_untold(mask);
        }
        self.listeners.replace(mask, listener);
        if is_set {
            self.listeners.tell(mask, backlog());
        }
    }

    /// Takes the count of the times that `status` was raised while it had no listener. Samples are
    /// not counted: their reader knows how many are unread.
    pub fn untold(&self, status: Status) -> usize {
        self.listeners.take_untold(status.mask())
    }

    pub(crate) fn set_volatile(&self, is_volatile: bool) {
        self.update_eagerness(|eagerness| eagerness.is_durable = !is_volatile);
    }

    /// The raised statuses among `mask`; if there is none, `waker` is woken once when that may have
    /// changed. Ready with none once the condition is closed.
    pub fn poll_status(&self, mask: u32, waker: &Waker) -> Poll<u32> {
        self.poll_as(None, mask, waker)
    }

    fn poll_as(&self, ticket: Option<u64>, mask: u32, waker: &Waker) -> Poll<u32> {
        if self.is_forked() {
            return Poll::Ready(0);
        }
        if mask & DATA != 0 {
            self.watch_from_outside();
            self.catch_up();
        }
        if self.peek(mask | CLOSED) == 0 {
            self.listeners.add_waker(mask, waker, ticket);
        }
        match self.report(mask | CLOSED) {
            0 => Poll::Pending,
            raised => Poll::Ready(raised & !CLOSED),
        }
    }

    /// Waits until `status` is raised, and receives meanwhile. False if the time ran out.
    pub fn wait_for(&self, status: Status, timeout: Option<Duration>) -> Result<bool, WaitError> {
        let driver = self.driver.upgrade().ok_or(WaitError::ShutDown)?;
        let mut entries = [
            WaitEntry::new(self, status.mask() | CLOSED),
            WaitEntry::new(driver.lifetime(), CLOSED),
        ];
        let ready = WaitSet::on(driver.clone()).wait_as(true, &mut entries, timeout)?;
        match entries[0].ready & status.mask() {
            0 if ready > 0 => Err(WaitError::ShutDown),
            raised => Ok(raised != 0),
        }
    }

    /// Drops the listeners, and ends [`Self::wait_for`] and [`Self::poll_status`].
    pub(crate) fn close(&self) {
        if !self.is_forked() {
            self.own_flags.fetch_or(CLOSED, SeqCst);
            self.watchers.wake(fold(CLOSED));
            self.listeners.close();
            self.update_eagerness(|eagerness| eagerness.is_closed = true);
        }
    }

    #[inline]
    fn announce(&self, mask: u32, count: usize) {
        self.watchers.wake(fold(mask));
        let is_counted = mask & (DATA | TRIGGERED) == 0;
        if is_counted || self.listeners.want(mask) {
            self.listeners.tell(mask, count);
        }
    }

    #[inline]
    pub(super) fn peek(&self, mask: u32) -> u32 {
        (self.flags.get() | self.own_flags.load(SeqCst)) & mask
    }

    /// As `peek`, but a trigger is reported only once.
    #[inline]
    pub(super) fn report(&self, mask: u32) -> u32 {
        let raised = self.peek(mask);
        if raised & TRIGGERED == 0 {
            return raised;
        }
        raised & (self.own_flags.fetch_and(!TRIGGERED, SeqCst) | !TRIGGERED)
    }

    #[inline]
    pub(super) fn attach(&self, signal: &Arc<Signal<Rousers>>, mask: u32) -> Result<(), WaitError> {
        if !self.watchers.is_attached(signal, fold(mask)) {
            if self.is_forked() {
                return Err(WaitError::Forked);
            }
            self.watchers.attach(signal, fold(mask));
        }
        Ok(())
    }

    /// The driver whose samples an entry with this mask waits for.
    #[inline]
    pub(super) fn source(&self, mask: u32) -> Option<*const Driver> {
        (self.is_reader && mask & DATA != 0).then_some(self.driver.as_ptr())
    }

    #[inline]
    pub(super) fn watch_from_outside(&self) {
        if !self.is_watched_from_outside.load(Relaxed) && !self.is_forked() {
            self.is_watched_from_outside.store(true, Relaxed);
            self.update_eagerness(|_| ());
            self.catch_up();
        }
    }

    fn catch_up(&self) {
        if let Some(driver) = self.driver.upgrade() {
            driver.catch_up();
        }
    }

    fn update_eagerness(&self, change: impl FnOnce(&mut Eagerness)) {
        let Some(driver) = self.driver.upgrade().filter(|_| self.is_reader) else { return };
        let mut eagerness = self.eagerness.lock();
        change(&mut eagerness);
        let is_eager = !eagerness.is_closed
            && (self.is_watched_from_outside.load(Relaxed)
                || eagerness.has_listener && !eagerness.is_durable);
        if std::mem::replace(&mut eagerness.is_counted, is_eager) != is_eager {
            driver.count_eager(is_eager);
        }
    }
}

impl Observer for Condition {
    #[inline]
    fn flags(&self) -> &StatusFlags {
        &self.flags
    }

    #[inline]
    fn notify(&self, status: Status, count: usize) {
        self.announce(status.mask(), count);
    }
}

/// A future's wait for a condition. Dropping it lets go of the task, which a status that never
/// comes would otherwise keep in memory.
pub(crate) struct Awaiting<'a> {
    condition: &'a Condition,
    ticket: u64,
}

impl<'a> Awaiting<'a> {
    pub fn new(condition: &'a Condition) -> Self {
        static NEXT_TICKET: AtomicU64 = AtomicU64::new(0);
        Self { condition, ticket: NEXT_TICKET.fetch_add(1, Relaxed) }
    }

    /// As [`Condition::poll_status`].
    pub fn poll(&self, mask: u32, waker: &Waker) -> Poll<u32> {
        self.condition.poll_as(Some(self.ticket), mask, waker)
    }
}

impl Drop for Awaiting<'_> {
    fn drop(&mut self) {
        if !self.condition.is_forked() {
            self.condition.listeners.remove_wakers(self.ticket);
        }
    }
}

/// Conditions that are told of something together, for as long as each exists.
#[derive(Default)]
pub(crate) struct ConditionList(Mutex<Vec<Weak<Condition>>>);

impl ConditionList {
    pub fn add(&self, condition: &Arc<Condition>) {
        let mut all = self.0.lock();
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(condition));
    }

    pub fn trigger(&self) {
        self.living().iter().for_each(|condition| condition.trigger());
    }

    /// Has the tasks that wait for them look again.
    pub fn wake_tasks(&self) {
        self.living().iter().for_each(|condition| condition.listeners.wake_all());
    }

    fn living(&self) -> Vec<Arc<Condition>> {
        self.0.lock().iter().filter_map(Weak::upgrade).collect()
    }
}

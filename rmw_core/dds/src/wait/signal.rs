//! The handshake between a thread that raises a status and one that sleeps until it is raised.
//!
//! A waiter calls [`Signal::watch`], then [`Watchers::attach`] on each condition, then reads the
//! statuses, and sleeps if [`Signal::lie_down`] agrees. A raiser stores the status and then calls
//! [`Watchers::wake`]. Each has a full fence between its stores and its loads, so one of the two
//! sees the other.

#[cfg(all(test, loom))]
use loom::sync::{atomic, Mutex};
#[cfg(not(all(test, loom)))]
use std::sync::{atomic, Mutex};

use atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use atomic::{fence, AtomicU32, AtomicU64};
use smallvec::SmallVec;
use std::sync::{Arc, PoisonError, Weak};

const AWAKE: u32 = 0;
const WATCHING: u32 = 1;

/// What a thread sleeps on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Bed {
    Latch = 2,
    Poller = 3,
}

/// Ends a sleep, or the next one if it has not begun.
pub(super) trait Rouse {
    fn rouse(&self, bed: Bed);
}

/// One waiter's side.
pub(super) struct Signal<R> {
    id: u64,
    state: AtomicU32,
    pub rouser: R,
}

impl<R: Rouse> Signal<R> {
    pub fn new(rouser: R) -> Arc<Self> {
        static NEXT_ID: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(1);
        Arc::new(Self { id: NEXT_ID.fetch_add(1, Relaxed), state: AtomicU32::new(AWAKE), rouser })
    }

    #[inline]
    pub fn watch(&self) {
        self.state.swap(WATCHING, AcqRel);
        fence(SeqCst);
    }

    /// Whether something may have been raised since `watch`.
    #[inline]
    pub fn was_woken(&self) -> bool {
        self.state.load(Acquire) == AWAKE
    }

    /// False if the waiter has been woken already.
    #[inline]
    pub fn lie_down(&self, bed: Bed) -> bool {
        self.state.compare_exchange(WATCHING, bed as u32, AcqRel, Acquire).is_ok()
    }

    /// From here on, waking costs no system call.
    #[inline]
    pub fn get_up(&self) {
        self.state.swap(AWAKE, AcqRel);
    }

    fn wake(&self) {
        match self.state.swap(AWAKE, AcqRel) {
            AWAKE | WATCHING => {}
            bed if bed == Bed::Latch as u32 => self.rouser.rouse(Bed::Latch),
            _ => self.rouser.rouse(Bed::Poller),
        }
    }
}

struct Watcher<R> {
    id: u64,
    mask: u32,
    signal: Weak<Signal<R>>,
}

/// One condition's side. A waiter stays attached until it is woken once, so attaching to an idle
/// condition again is one load, and a waiter that has lost interest is disturbed at most once.
#[repr(C)]
pub(super) struct Watchers<R> {
    /// The id of the latest waiter above its mask, or zero.
    latest: AtomicU64,
    /// All the waiters' masks.
    interest: AtomicU32,
    list: Mutex<SmallVec<[Watcher<R>; 2]>>,
}

/// Masks use this many bits, which leaves enough for ids that never repeat.
pub(super) const MASK_BITS: u32 = 16;

impl<R: Rouse> Watchers<R> {
    pub fn new() -> Self {
        let list = Mutex::new(SmallVec::new());
        Self { latest: AtomicU64::new(0), interest: AtomicU32::new(0), list }
    }

    #[inline]
    pub fn is_attached(&self, signal: &Signal<R>, mask: u32) -> bool {
        let latest = self.latest.load(Relaxed);
        latest >> MASK_BITS == signal.id && mask & !(latest as u32) == 0
    }

    pub fn attach(&self, signal: &Arc<Signal<R>>, mut mask: u32) {
        let mut list = self.list.lock().unwrap_or_else(PoisonError::into_inner);
        list.retain(|watcher| watcher.signal.strong_count() > 0);
        match list.iter_mut().find(|watcher| watcher.id == signal.id) {
            Some(watcher) => {
                mask |= watcher.mask;
                watcher.mask = mask;
            }
            None => list.push(Watcher { id: signal.id, mask, signal: Arc::downgrade(signal) }),
        }
        self.latest.store(signal.id << MASK_BITS | u64::from(mask), Relaxed);
        self.interest.store(self.interest.load(Relaxed) | mask, Relaxed);
        drop(list);
        fence(SeqCst);
    }

    /// Call after storing the statuses in `mask`.
    #[inline]
    pub fn wake(&self, mask: u32) {
        fence(SeqCst);
        if self.interest.load(Relaxed) & mask != 0 {
            self.detach_and_wake(mask);
        }
    }

    fn detach_and_wake(&self, mask: u32) {
        let mut woken = SmallVec::<[Arc<Signal<R>>; 8]>::new();
        let mut list = self.list.lock().unwrap_or_else(PoisonError::into_inner);
        list.retain(|watcher| {
            let stays = watcher.mask & mask == 0;
            woken.extend(if stays { None } else { watcher.signal.upgrade() });
            stays
        });
        self.latest.store(0, Relaxed);
        self.interest.store(list.iter().fold(0, |all, watcher| all | watcher.mask), Relaxed);
        // A woken thread often takes this CPU at once, and then it needs the lock.
        drop(list);
        woken.iter().for_each(|signal| signal.wake());
    }
}

/// A lost wake-up shows as a deadlock.
#[cfg(all(test, loom))]
mod loom_tests {
    use super::*;
    use loom::sync::Condvar;
    use loom::thread;

    /// Whether each bed has been rung.
    #[derive(Default)]
    struct Beds(Mutex<[bool; 4]>, Condvar);

    impl Rouse for Beds {
        fn rouse(&self, bed: Bed) {
            self.0.lock().unwrap()[bed as usize] = true;
            self.1.notify_all();
        }
    }

    struct Condition(AtomicU32, Watchers<Beds>);

    impl Condition {
        fn new() -> Arc<Self> {
            Arc::new(Self(AtomicU32::new(0), Watchers::new()))
        }

        fn raise(&self, mask: u32) {
            self.0.fetch_or(mask, Relaxed);
            self.1.wake(mask);
        }

        fn raise_elsewhere(self: &Arc<Self>, masks: &'static [u32]) -> thread::JoinHandle<()> {
            let this = self.clone();
            thread::spawn(move || masks.iter().for_each(|mask| this.raise(*mask)))
        }

        fn wait(&self, signal: &Arc<Signal<Beds>>, mask: u32, bed: Bed) {
            while self.0.load(Relaxed) & mask == 0 {
                signal.watch();
                if !self.1.is_attached(signal, mask) {
                    self.1.attach(signal, mask);
                }
                if self.0.load(Relaxed) & mask == 0 && signal.lie_down(bed) {
                    let mut rung = signal.rouser.0.lock().unwrap();
                    while !std::mem::take(&mut rung[bed as usize]) {
                        rung = signal.rouser.1.wait(rung).unwrap();
                    }
                }
                signal.get_up();
            }
        }
    }

    fn check(model: impl Fn() + Send + Sync + 'static) {
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound = Some(3);
        builder.check(model);
    }

    #[test]
    fn a_waiter_that_changes_its_mask_and_its_bed_misses_nothing() {
        check(|| {
            let (condition, signal) = (Condition::new(), Signal::new(Beds::default()));
            let raiser = condition.raise_elsewhere(&[1, 2]);
            condition.wait(&signal, 1, Bed::Latch);
            condition.wait(&signal, 2, Bed::Poller);
            raiser.join().unwrap();
        });
    }

    #[test]
    fn a_late_wake_that_detaches_a_waiter_does_not_hide_the_next_status() {
        check(|| {
            let (condition, signal) = (Condition::new(), Signal::new(Beds::default()));
            condition.1.attach(&signal, 3);
            let raisers = [condition.raise_elsewhere(&[1]), condition.raise_elsewhere(&[2])];
            condition.wait(&signal, 2, Bed::Poller);
            raisers.into_iter().for_each(|raiser| raiser.join().unwrap());
        });
    }

    #[test]
    fn two_waiters_on_one_condition_both_wake() {
        check(|| {
            let condition = Condition::new();
            let waiters = [1, 3].map(|mask| {
                let condition = condition.clone();
                thread::spawn(move || {
                    condition.wait(&Signal::new(Beds::default()), mask, Bed::Latch);
                })
            });
            condition.raise(1);
            waiters.into_iter().for_each(|waiter| waiter.join().unwrap());
        });
    }
}

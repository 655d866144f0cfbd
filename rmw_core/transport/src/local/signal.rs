//! Decides when a producer must wake its consumer.
//!
//! A ring's end and the consumer's requests to be woken share one word. Each side changes it with
//! one atomic operation that also reads the other's part, so one always sees the other: either the
//! consumer finds the frame, or the producer finds the request. The producer clears a request as it
//! rings, and the drain that follows makes it again.

#[cfg(all(test, loom))]
use loom::sync::{atomic::AtomicU64, Mutex};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::PoisonError;
#[cfg(not(all(test, loom)))]
use std::sync::{atomic::AtomicU64, Mutex};

/// Ring for a frame that is not lazy.
const URGENT: u64 = 1;
/// Ring for every frame.
const ANY: u64 = 2;
/// Positions are multiples of eight.
const POSITION: u64 = !7;

/// The word in shared memory.
#[derive(Default)]
#[repr(transparent)]
pub struct Signal(AtomicU64);

impl Signal {
    /// Shows the consumer `len` more bytes, and tells whether to ring.
    #[inline]
    pub fn publish(&self, len: u64, is_urgent: bool) -> bool {
        let answered = if is_urgent { ANY | URGENT } else { ANY };
        // Releases the records to the consumer's acquiring reads of this word.
        self.0.fetch_add(len, AcqRel) & answered != 0
            && self.0.fetch_and(!answered, AcqRel) & answered != 0
    }
}

/// The threads and listeners of a participant that want every frame at once.
pub struct Sleepers {
    count: Mutex<usize>,
    /// The requests that every ring should carry. A drain that answers a doorbell sees the value
    /// stored before the request was made, through the acquire and release on the signal.
    wanted: AtomicU64,
}

impl Default for Sleepers {
    fn default() -> Self {
        Self { count: Mutex::new(0), wanted: AtomicU64::new(URGENT) }
    }
}

impl Sleepers {
    /// Adds a sleeper, and tells whether every ring still ends at the position given with it.
    #[inline]
    pub fn enter<'a>(&self, rings: impl Iterator<Item = (&'a Signal, u64)>) -> bool {
        let mut count = self.count.lock().unwrap_or_else(PoisonError::into_inner);
        *count += 1;
        self.wanted.store(URGENT | ANY, Relaxed);
        let unread =
            rings.filter(|(signal, read)| signal.0.fetch_or(ANY, AcqRel) & POSITION != *read);
        unread.count() == 0
    }

    #[inline]
    pub fn leave<'a>(&self, rings: impl Iterator<Item = (&'a Signal, u64)>) {
        let mut count = self.count.lock().unwrap_or_else(PoisonError::into_inner);
        *count = count.saturating_sub(1);
        if *count == 0 {
            self.wanted.store(URGENT, Relaxed);
            for (signal, _) in rings.filter(|(signal, _)| signal.0.load(Relaxed) & ANY != 0) {
                signal.0.fetch_and(!ANY, AcqRel);
            }
        }
    }

    /// Whether a ring has grown past `read`, or lacks a request.
    #[inline]
    pub fn is_due(&self, signal: &Signal, read: u64) -> bool {
        let word = signal.0.load(Acquire);
        word & POSITION != read || self.wanted.load(Relaxed) & !word != 0
    }

    /// Renews the requests and returns the position to drain up to. Later frames ring again.
    #[inline]
    pub fn renew(&self, signal: &Signal) -> u64 {
        let word = signal.0.load(Acquire);
        match self.wanted.load(Relaxed) & !word {
            0 => word & POSITION,
            missing => signal.0.fetch_or(missing, AcqRel) & POSITION,
        }
    }
}

/// Run with `RUSTFLAGS="--cfg loom" cargo test -p petrel-transport --lib local::signal`.
#[cfg(all(test, loom))]
mod models {
    use super::*;
    use loom::cell::UnsafeCell;
    use loom::sync::Arc;
    use loom::thread::{spawn, JoinHandle};
    use std::iter::once;
    use std::sync::atomic::Ordering::Release;

    /// A link that carries frames of eight bytes.
    #[derive(Default)]
    struct Model {
        signal: Signal,
        sleepers: Sleepers,
        frames: [UnsafeCell<bool>; 2],
        inbound: Mutex<()>,
        read: AtomicU64,
        doorbell: AtomicU64,
    }

    impl Model {
        fn check(scenario: fn(&Arc<Self>)) {
            let mut builder = loom::model::Builder::new();
            builder.preemption_bound = Some(3);
            builder.check(move || {
                let model = Arc::new(Self::default());
                model.drain();
                scenario(&model);
            });
        }

        fn send(&self, index: usize, is_urgent: bool) {
            // SAFETY: loom fails the test if this races with the read.
            self.frames[index].with_mut(|frame| unsafe { *frame = true });
            if self.signal.publish(8, is_urgent) {
                self.doorbell.fetch_add(1, Release);
            }
        }

        fn drain(&self) {
            if self.sleepers.is_due(&self.signal, self.read.load(Relaxed)) {
                let _inbound = self.inbound.lock().unwrap();
                let end = self.sleepers.renew(&self.signal);
                for frame in &self.frames[self.read.load(Relaxed) as usize / 8..end as usize / 8] {
                    // SAFETY: as in `send`.
                    assert!(frame.with(|frame| unsafe { *frame }));
                }
                self.read.store(end, Relaxed);
            }
        }

        fn answer_doorbell(&self) {
            if self.doorbell.swap(0, Acquire) != 0 {
                self.drain();
            }
        }

        fn fall_asleep(&self) {
            if !self.sleepers.enter(once((&self.signal, self.read.load(Relaxed)))) {
                self.drain();
            }
        }

        fn wake_up(&self) {
            self.sleepers.leave(once((&self.signal, self.read.load(Relaxed))));
        }

        fn assert_delivered(&self, threads: Vec<JoinHandle<()>>, frames: u64) {
            threads.into_iter().for_each(|thread| thread.join().unwrap());
            self.answer_doorbell();
            assert_eq!(self.read.load(Relaxed), 8 * frames);
        }
    }

    fn start(model: &Arc<Model>, work: fn(&Model)) -> JoinHandle<()> {
        let model = model.clone();
        spawn(move || work(&model))
    }

    #[test]
    fn urgent_frames_arrive_though_nobody_sleeps() {
        Model::check(|model| {
            let producer = start(model, |model| (0..2).for_each(|index| model.send(index, true)));
            let taker = start(model, Model::drain);
            model.answer_doorbell();
            model.assert_delivered(vec![producer, taker], 2);
        });
    }

    #[test]
    fn lazy_frames_reach_a_sleeper_while_another_thread_drains() {
        Model::check(|model| {
            let producer = start(model, |model| (0..2).for_each(|index| model.send(index, false)));
            let taker = start(model, Model::drain);
            model.fall_asleep();
            model.answer_doorbell();
            model.assert_delivered(vec![producer, taker], 2);
        });
    }

    #[test]
    fn a_thread_that_wakes_does_not_silence_one_that_falls_asleep() {
        Model::check(|model| {
            model.fall_asleep();
            let producer = start(model, |model| model.send(0, false));
            let leaver = start(model, Model::wake_up);
            model.fall_asleep();
            model.assert_delivered(vec![producer, leaver], 1);
        });
    }
}

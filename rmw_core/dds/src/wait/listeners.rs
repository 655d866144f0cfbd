//! A condition's callbacks and wakers.

use parking_lot::{Condvar, Mutex, MutexGuard};
use petrel_transport::system::thread_id;
use smallvec::SmallVec;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::Arc;
use std::task::Waker;

/// Told how many times a status was raised.
pub type Listener = Arc<dyn Fn(usize) + Send + Sync>;

/// For one status.
#[derive(Default)]
struct Slot {
    mask: u32,
    listener: Option<Listener>,
    untold: usize,
    /// The thread that is in a call. Others leave their counts to it, so that none of them waits.
    caller: Option<usize>,
    finished_calls: u64,
}

#[derive(Default)]
struct State {
    /// Only grows, so an index stays valid while the lock is released.
    slots: Vec<Slot>,
    wakers: Vec<Task>,
}

struct Task {
    mask: u32,
    waker: Waker,
    /// Names the future that takes the waker back when it is dropped, if there is one.
    ticket: Option<u64>,
}

impl State {
    fn index(&mut self, mask: u32) -> usize {
        self.slots.iter().position(|slot| slot.mask == mask).unwrap_or_else(|| {
            self.slots.push(Slot { mask, ..Slot::default() });
            self.slots.len() - 1
        })
    }

    fn interest(&self) -> u32 {
        let heard = self.slots.iter().filter(|slot| slot.listener.is_some()).map(|slot| slot.mask);
        heard.chain(self.wakers.iter().map(|task| task.mask)).fold(0, |all, mask| all | mask)
    }
}

#[derive(Default)]
pub(super) struct Listeners {
    /// The statuses that have a listener or a waker.
    interest: AtomicU32,
    state: Mutex<State>,
    call_finished: Condvar,
}

impl Listeners {
    #[inline]
    pub fn want(&self, mask: u32) -> bool {
        self.interest.load(SeqCst) & mask != 0
    }

    /// Calls the listener for the one status in `mask`, or keeps the count for a later one.
    pub fn tell(&self, mask: u32, count: usize) {
        let mut state = self.state.lock();
        let index = state.index(mask);
        state.slots[index].untold = state.slots[index].untold.saturating_add(count);
        self.wake(&mut state, mask);
        while let Slot { listener: Some(listener), untold: 1.., caller: None, .. } =
            &state.slots[index]
        {
            let listener = listener.clone();
            let count = std::mem::take(&mut state.slots[index].untold);
            state.slots[index].caller = Some(thread_id());
            MutexGuard::unlocked(&mut state, || crate::runtime::call_out(move || listener(count)));
            state.slots[index].caller = None;
            state.slots[index].finished_calls += 1;
            self.call_finished.notify_all();
        }
    }

    fn wake(&self, state: &mut MutexGuard<'_, State>, mask: u32) {
        let mut due = SmallVec::<[Waker; 4]>::new();
        while let Some(index) = state.wakers.iter().position(|task| task.mask & mask != 0) {
            due.push(state.wakers.swap_remove(index).waker);
        }
        if !due.is_empty() {
            self.interest.store(state.interest(), SeqCst);
            let wake_all = || due.into_iter().for_each(Waker::wake);
            MutexGuard::unlocked(state, || crate::runtime::call_out(wake_all));
        }
    }

    pub fn take_untold(&self, mask: u32) -> usize {
        let mut state = self.state.lock();
        let index = state.index(mask);
        std::mem::take(&mut state.slots[index].untold)
    }

    /// On return, the old listener is running on no other thread.
    pub fn replace(&self, mask: u32, listener: Option<Listener>) {
        let mut state = self.state.lock();
        let index = state.index(mask);
        let old = std::mem::replace(&mut state.slots[index].listener, listener);
        self.interest.store(state.interest(), SeqCst);
        let Slot { caller, finished_calls, .. } = state.slots[index];
        if caller.is_some_and(|caller| caller != thread_id()) {
            let is_in_call =
                |state: &mut State| state.slots[index].finished_calls == finished_calls;
            self.call_finished.wait_while(&mut state, is_in_call);
        }
        // Its destructor is the application's code.
        drop(state);
        drop(old);
    }

    pub fn add_waker(&self, mask: u32, waker: &Waker, ticket: Option<u64>) {
        let mut state = self.state.lock();
        let is_known = |task: &&mut Task| task.ticket == ticket && task.waker.will_wake(waker);
        match state.wakers.iter_mut().find(is_known) {
            Some(task) => task.mask |= mask,
            None => state.wakers.push(Task { mask, waker: waker.clone(), ticket }),
        }
        self.interest.fetch_or(mask, SeqCst);
    }

    pub fn remove_wakers(&self, ticket: u64) {
        let mut removed = SmallVec::<[Task; 2]>::new();
        let mut state = self.state.lock();
        while let Some(index) = state.wakers.iter().position(|task| task.ticket == Some(ticket)) {
            removed.push(state.wakers.swap_remove(index));
        }
        self.interest.store(state.interest(), SeqCst);
        // Their destructors are the application's code.
        drop(state);
    }

    /// Drops the listeners, and wakes the wakers for the last time.
    pub fn close(&self) {
        let masks: Vec<_> = self.state.lock().slots.iter().map(|slot| slot.mask).collect();
        masks.into_iter().for_each(|mask| self.replace(mask, None));
        self.wake_all();
    }

    pub fn wake_all(&self) {
        self.wake(&mut self.state.lock(), u32::MAX);
    }
}

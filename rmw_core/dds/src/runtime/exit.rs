//! Finishes the participants that are still running when the process exits.

use super::Runtime;
use petrel_transport::{clock, fork};
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

/// A thread that has not begun to linger by now is stuck in the application's code, and is left.
const PATIENCE: Duration = Duration::from_millis(800);

static IS_EXITING: AtomicBool = AtomicBool::new(false);
static REGISTRY: AtomicPtr<Registry> = AtomicPtr::new(std::ptr::null_mut());

/// Unlike an `atexit` handler, this runs after the application's static destructors, which may
/// still publish.
#[used]
#[link_section = ".fini_array"]
static AT_EXIT: extern "C" fn() = finish_all;

/// One for each process: a forked child may find its parent's locked for good.
struct Registry {
    generation: u32,
    runtimes: Mutex<Vec<Weak<Runtime>>>,
}

impl Registry {
    fn current() -> &'static Self {
        let generation = fork::generation();
        loop {
            let known = REGISTRY.load(Acquire);
            // SAFETY: the pointer is null or leaked.
            if let Some(registry) = unsafe { known.as_ref() }.filter(|r| r.generation == generation)
            {
                return registry;
            }
            let fresh = Box::into_raw(Box::new(Self { generation, runtimes: Mutex::default() }));
            if REGISTRY.compare_exchange(known, fresh, AcqRel, Acquire).is_err() {
                // SAFETY: made above, and never shared.
                drop(unsafe { Box::from_raw(fresh) });
            }
        }
    }
}

pub(super) fn register(runtime: &Arc<Runtime>) {
    let mut runtimes = Registry::current().runtimes.lock().unwrap_or_else(PoisonError::into_inner);
    runtimes.retain(|runtime| runtime.strong_count() > 0);
    runtimes.push(Arc::downgrade(runtime));
}

/// Runs the application's code, unless the process is exiting and has destroyed what it uses. A
/// panic in it has been printed, and must not stop the participant.
#[inline]
pub(crate) fn call_out(callback: impl FnOnce()) {
    if !IS_EXITING.load(Relaxed) {
        let _ = catch_unwind(AssertUnwindSafe(callback));
    }
}

extern "C" fn finish_all() {
    IS_EXITING.store(true, Relaxed);
    let _ = catch_unwind(|| {
        let Ok(known) = Registry::current().runtimes.lock() else { return };
        let running: Vec<_> = known.iter().filter_map(Weak::upgrade).collect();
        drop(known);
        let deadline = clock::now() + PATIENCE;
        // First all are asked, so that they linger side by side.
        running.iter().for_each(|runtime| runtime.driver.request_stop());
        running.iter().for_each(|runtime| runtime.finish_by(deadline));
        // Dropping the last reference would wait for the thread without a deadline.
        std::mem::forget(running);
    });
}

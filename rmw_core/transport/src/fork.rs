//! Keeps a forked child away from its parent's descriptors.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::Once;

static GENERATION: AtomicU32 = AtomicU32::new(0);

/// One bit for each private descriptor, up to the kernel's default `fs.nr_open`. A child may take
/// no lock, and pages that are never touched cost nothing.
static PRIVATE: [AtomicU64; (1 << 20) / 64] = {
    #[allow(clippy::declare_interior_mutable_const)]
    const NONE: AtomicU64 = AtomicU64::new(0);
    [NONE; (1 << 20) / 64]
};
static WORDS_USED: AtomicUsize = AtomicUsize::new(0);

/// Differs between a process and its forked child, once any [`Private`] has existed.
#[inline]
pub fn generation() -> u32 {
    GENERATION.load(Relaxed)
}

/// Owns a descriptor that a forked child does not share. There, every use of it fails, and it no
/// longer keeps a port or a connection open.
#[derive(Debug)]
pub struct Private<T: AsRawFd> {
    owner: ManuallyDrop<T>,
    generation: u32,
}

impl<T: AsRawFd> Private<T> {
    pub fn new(owner: T) -> Self {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            // SAFETY: the handler makes only async-signal-safe calls.
            unsafe { libc::pthread_atfork(None, None, Some(disown_all)) };
        });
        let (index, bit) = position(owner.as_raw_fd());
        if let Some(word) = PRIVATE.get(index) {
            WORDS_USED.fetch_max(index + 1, Relaxed);
            word.fetch_or(bit, Relaxed);
        }
        Self { owner: ManuallyDrop::new(owner), generation: generation() }
    }
}

impl<T: AsRawFd> Deref for Private<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.owner
    }
}

impl<T: AsRawFd> Drop for Private<T> {
    fn drop(&mut self) {
        // A child may have closed the number and used it again, as daemons do.
        if self.generation != generation() {
            return;
        }
        let (index, bit) = position(self.owner.as_raw_fd());
        if let Some(word) = PRIVATE.get(index) {
            word.fetch_and(!bit, Relaxed);
        }
        // SAFETY: this is the last use of the field.
        unsafe { ManuallyDrop::drop(&mut self.owner) };
    }
}

fn position(descriptor: RawFd) -> (usize, u64) {
    (descriptor as usize / 64, 1 << (descriptor as usize % 64))
}

/// Runs in the child. The numbers stay taken, so that a stray write cannot reach a newer file.
extern "C" fn disown_all() {
    GENERATION.fetch_add(1, Relaxed);
    // SAFETY: the path ends in NUL.
    let dead = unsafe { libc::open(b"/\0".as_ptr().cast(), libc::O_PATH | libc::O_CLOEXEC) };
    for (index, word) in PRIVATE.iter().enumerate().take(WORDS_USED.load(Relaxed)) {
        let bits = word.swap(0, Relaxed);
        for bit in (0..64).filter(|bit| bits >> bit & 1 != 0) {
            let descriptor = (index * 64 + bit) as RawFd;
            // SAFETY: a `Private` owns the descriptor, and never closes it in this process.
            unsafe {
                if libc::dup3(dead, descriptor, libc::O_CLOEXEC) < 0 {
                    libc::close(descriptor);
                }
            }
        }
    }
    // SAFETY: opened above, or -1.
    unsafe { libc::close(dead) };
}

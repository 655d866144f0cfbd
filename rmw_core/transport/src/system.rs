//! Threads, CPUs, descriptors and randomness.

use std::io;
use std::os::fd::BorrowedFd;
use std::thread::{Builder, JoinHandle};

/// Starts a named thread in which signals are blocked from its first instruction, but for those
/// that report its own faults.
pub fn spawn_without_signals(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    // SAFETY: all zeros is a valid signal set, and the calls touch only the sets given to them.
    let before = unsafe {
        let (mut blocked, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut blocked);
        for fault in [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP] {
            libc::sigdelset(&mut blocked, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
        before
    };
    let thread = Builder::new().name(name.into()).spawn(work);
    // SAFETY: `before` is the mask that the first call stored.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut()) };
    thread
}

/// Tells running threads apart. Unlike `std::thread::current`, it works while the process exits.
#[inline]
pub fn thread_id() -> usize {
    // SAFETY: takes nothing, and cannot fail.
    unsafe { libc::pthread_self() as usize }
}

/// Whether the calling thread may run on more than one CPU.
pub fn has_several_cpus() -> bool {
    rustix::thread::sched_getaffinity(None).is_ok_and(|cpus| cpus.count() > 1)
}

/// Grows the descriptor table while that is quick. Once a process has a second thread, each
/// doubling stalls for an RCU grace period, which is several milliseconds.
pub fn reserve_descriptors(any: BorrowedFd<'_>) {
    // The directory has two links, and one for each thread.
    if rustix::fs::stat("/proc/self/task").is_ok_and(|tasks| tasks.st_nlink == 3) {
        drop(rustix::io::fcntl_dupfd_cloexec(any, 511));
    }
}

/// Tells the allocator that blocks of `len` bytes come and go, as they do in a program that makes
/// a new message for each sample.
///
/// glibc gives such blocks back to the kernel, and faulting their pages in again costs several
/// times the copy. It keeps twice the largest block that it has seen freed, so it is shown a larger
/// one, which is never touched. A program that has tuned its allocator is not affected.
#[inline]
pub fn expect_allocations(len: usize) {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    /// glibc adapts to blocks between 128 KiB and 32 MiB.
    const MOST: usize = 31 << 20;
    static SHOWN: AtomicUsize = AtomicUsize::new(128 << 10);
    let wanted = len.saturating_mul(4).min(MOST);
    if wanted > SHOWN.load(Relaxed) {
        let size = wanted.next_power_of_two().min(MOST);
        SHOWN.store(size, Relaxed);
        let mut block = Vec::<u8>::new();
        // Without the memory for it, there is none to keep either.
        let _ = block.try_reserve_exact(size);
        std::hint::black_box(block);
    }
}

/// Random bytes, at most 256.
pub fn random_bytes<const N: usize>() -> io::Result<[u8; N]> {
    use rustix::rand::{getrandom, GetRandomFlags};
    let mut bytes = [0; N];
    // `INSECURE` differs only in not waiting for entropy early in a boot.
    getrandom(&mut bytes, GetRandomFlags::INSECURE)
        .or_else(|_| getrandom(&mut bytes, GetRandomFlags::empty()))?;
    Ok(bytes)
}

//! Nameless shared memory: sealed memfds and their mappings.

use super::Fault;
use crate::fork::{self, Private};
use petrel_buffer::View;
use rustix::fs::{self, MemfdFlags, SealFlags};
use rustix::io::Errno;
use rustix::mm::{self, Advice, MapFlags, ProtFlags};
use std::io;
use std::ops::{Range, RangeInclusive};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::ptr::null_mut;

/// What the other process may do with the memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

/// A whole memfd, mapped. It cannot shrink, so no access faults.
pub struct Mapping {
    start: *mut u8,
    len: usize,
    generation: u32,
}

// SAFETY: the mapping belongs to no thread, and hands out only raw pointers and views.
unsafe impl Send for Mapping {}
// SAFETY: as for Send.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Zeroed, writable memory, and the file to pass on. Pages cost nothing until they are used.
    pub fn create(name: &str, len: usize, peer: Access) -> io::Result<(Self, Private<OwnedFd>)> {
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        let file = Private::new(fs::memfd_create(name, flags)?);
        fs::ftruncate(&*file, len as u64)?;
        let mapping = Self::map(file.as_fd(), len, Access::Write)?;
        if peer == Access::Read {
            // Unknown before Linux 5.1, where only the peer's own mapping is read-only.
            let _ = fs::fcntl_add_seals(&*file, SealFlags::FUTURE_WRITE);
        }
        fs::fcntl_add_seals(&*file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        Ok((mapping, file))
    }

    /// Maps a file that a peer has passed.
    pub fn open(
        file: BorrowedFd<'_>,
        sizes: RangeInclusive<usize>,
        access: Access,
    ) -> Result<Self, Fault> {
        let needed = SealFlags::SHRINK | SealFlags::GROW;
        if !fs::fcntl_get_seals(file).is_ok_and(|seals| seals.contains(needed)) {
            return Err(Fault::Malformed("memory that is not sealed"));
        }
        let len = fs::fstat(file).ok().and_then(|status| usize::try_from(status.st_size).ok());
        let len = len
            .filter(|len| sizes.contains(len))
            .ok_or(Fault::Malformed("memory of a wrong size"))?;
        Self::map(file, len, access).map_err(|error| match error {
            Errno::NOMEM => Fault::OutOfMemory,
            _ => Fault::Malformed("memory that cannot be mapped"),
        })
    }

    fn map(file: BorrowedFd<'_>, len: usize, access: Access) -> Result<Self, Errno> {
        let protection = match access {
            Access::Read => ProtFlags::READ,
            Access::Write => ProtFlags::READ | ProtFlags::WRITE,
        };
        // SAFETY: the kernel picks an unused address.
        let start = unsafe { mm::mmap(null_mut(), len, protection, MapFlags::SHARED, file, 0)? };
        let mapping = Self { start: start.cast(), len, generation: fork::generation() };
        // SAFETY: the range is the new mapping, and the advice changes no byte.
        unsafe { mm::madvise(start, len, Advice::LinuxDontFork)? };
        Ok(mapping)
    }

    /// Maps the pages of `range` in one call instead of a fault each. False if memory has run out.
    pub fn prefault(&self, range: Range<usize>, access: Access) -> bool {
        assert!(range.start <= range.end && range.end <= self.len);
        let first = range.start / rustix::param::page_size() * rustix::param::page_size();
        let advice = match access {
            Access::Read => Advice::LinuxPopulateRead,
            Access::Write => Advice::LinuxPopulateWrite,
        };
        // SAFETY: the range is inside the mapping, and the advice changes no byte.
        let result =
            unsafe { mm::madvise(self.start.add(first).cast(), range.end - first, advice) };
        // Before Linux 5.14 the advice is unknown, and the pages fault one by one.
        !matches!(result, Err(Errno::NOMEM | Errno::FAULT))
    }

    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.start
    }

    #[inline]
    pub fn view(&self) -> View<'_> {
        // SAFETY: the bytes stay mapped until the drop.
        unsafe { View::from_raw(self.start, self.len) }
    }

    /// Whether this is a forked child, in which the memory is absent.
    #[inline]
    pub fn is_inherited(&self) -> bool {
        self.generation != fork::generation()
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // A child may have mapped something else at this address.
        if !self.is_inherited() {
            // SAFETY: the range is this mapping, and whatever points into it keeps it alive.
            let _ = unsafe { mm::munmap(self.start.cast(), self.len) };
        }
    }
}

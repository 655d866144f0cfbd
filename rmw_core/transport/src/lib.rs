//! What the protocol needs from the kernel: sockets, shared memory, clocks and wake-ups.

pub mod clock;
mod config;
pub mod fork;
mod interfaces;
mod link_local;
pub mod local;
pub mod poll;
pub mod system;
mod tcp;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
pub mod udp;

pub use config::{DiscoveryRange, IpVersions, NetworkConfig, StartError, Transport, MAX_DOMAIN};

/// The result of a system call that returns a count, or -1 and sets `errno`.
#[inline]
fn checked(result: isize) -> std::io::Result<usize> {
    usize::try_from(result).map_err(|_| std::io::Error::last_os_error())
}

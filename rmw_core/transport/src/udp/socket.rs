//! Creating UDP sockets and setting the options that `socket2` lacks.

use crate::fork::Private;
use petrel_rtps::limits::DATAGRAM_BYTES;
use socket2::{Domain, Socket, Type};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::AsRawFd;

pub(super) const UDP_SEGMENT: i32 = 103;
pub(super) const UDP_GRO: i32 = 104;

/// A socket of the family of `address`, which never blocks.
pub(super) fn open(address: IpAddr) -> io::Result<Private<Socket>> {
    let family = Domain::for_address(SocketAddr::new(address, 0));
    Ok(Private::new(Socket::new(family, Type::DGRAM.nonblocking(), None)?))
}

/// With `is_dual`, a socket for IPv6 takes IPv4 too.
pub(crate) fn prepare_to_bind(socket: &Socket, address: IpAddr, is_dual: bool) -> io::Result<()> {
    if address.is_loopback() {
        // Loopback may not be up yet. If this fails, so be it: then `bind` tells.
        let _ = socket.set_freebind_v4(true);
    }
    match address {
        IpAddr::V4(_) => Ok(()),
        IpAddr::V6(_) => socket.set_only_v6(!is_dual),
    }
}

pub(super) fn set_option<T>(socket: &Socket, level: i32, name: i32, value: T) -> io::Result<()> {
    let (start, len) = (std::ptr::addr_of!(value).cast(), std::mem::size_of::<T>() as _);
    // SAFETY: the kernel only reads the value's bytes.
    let result = unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, start, len) };
    crate::checked(result as isize).map(drop)
}

/// Whether a system call is missing, as in some sandboxes.
pub(super) fn is_unavailable(error: &io::Error) -> bool {
    error.raw_os_error() == Some(libc::ENOSYS)
}

/// What the routing table says about a destination.
pub(super) struct Route {
    pub source: IpAddr,
    pub max_datagram: usize,
}

impl Route {
    /// Sends nothing: connecting a UDP socket only looks the route up.
    pub fn to(destination: SocketAddr) -> io::Result<Self> {
        let probe = open(destination.ip())?;
        probe.connect(&destination.into())?;
        let source = probe.local_addr()?.as_socket().ok_or(io::ErrorKind::Unsupported)?.ip();
        let (mtu, headers) = match destination {
            SocketAddr::V4(_) => (rustix::net::sockopt::ip_mtu(&*probe), 28),
            SocketAddr::V6(_) => (rustix::net::sockopt::ipv6_mtu(&*probe), 48),
        };
        let mtu = mtu.unwrap_or(1500) as usize;
        Ok(Self { source, max_datagram: mtu.saturating_sub(headers).min(DATAGRAM_BYTES) })
    }
}

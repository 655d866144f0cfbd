//! This host's network interfaces, and news of their changes.

use crate::fork::Private;
use crate::StartError;
use rustix::io::Errno;
use rustix::net::netlink::SocketAddrNetlink;
use rustix::net::{self, AddressFamily, RecvFlags, SocketFlags, SocketType};
use std::ffi::CStr;
use std::io;
use std::net::IpAddr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

/// One address of an interface that is up and has a carrier.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Interface {
    pub name: String,
    pub index: u32,
    pub address: IpAddr,
    netmask: IpAddr,
    mtu: u32,
    flags: u32,
}

impl Interface {
    pub fn is_loopback(&self) -> bool {
        self.has(libc::IFF_LOOPBACK)
    }

    /// Loopback carries multicast whatever its flags say.
    pub fn can_multicast(&self) -> bool {
        self.has(libc::IFF_MULTICAST) || self.is_loopback()
    }

    /// Whether `address` is reached without a router.
    pub fn is_beside(&self, address: IpAddr) -> bool {
        match (self.address, self.netmask, address) {
            (IpAddr::V4(own), IpAddr::V4(mask), IpAddr::V4(other)) => own & mask == other & mask,
            (IpAddr::V6(own), IpAddr::V6(mask), IpAddr::V6(other)) => own & mask == other & mask,
            _ => false,
        }
    }

    /// Whether it probably leads only to this host's containers and virtual machines.
    pub fn is_internal(&self) -> bool {
        ["docker", "br-", "virbr", "veth", "cni", "lxc", "lxd", "podman", "vmnet", "vboxnet"]
            .iter()
            .any(|prefix| self.name.starts_with(prefix))
    }

    fn has(&self, flags: i32) -> bool {
        self.flags & flags as u32 == flags as u32
    }
}

/// The interfaces that the user allows. Loopback is always among them.
pub(crate) struct Selection(Vec<String>);

impl Selection {
    pub fn parse(names: &[String]) -> Result<Self, StartError> {
        let is_name = |name: &str| {
            (1..libc::IFNAMSIZ).contains(&name.len())
                && !name.contains(|c: char| c == '/' || c.is_whitespace())
        };
        match names.iter().find(|name| !is_name(name) && name.parse::<IpAddr>().is_err()) {
            Some(bad) => Err(StartError::Interface(bad.clone())),
            None => Ok(Self(names.to_vec())),
        }
    }

    pub fn is_everything(&self) -> bool {
        self.0.is_empty()
    }

    pub fn allows(&self, interface: &Interface) -> bool {
        self.is_everything()
            || interface.is_loopback()
            || self.0.iter().any(|name| names(name, interface))
    }

    pub fn warn_of_missing(&self, present: &[Interface]) {
        for name in self.0.iter().filter(|name| !present.iter().any(|i| names(name, i))) {
            log::warn!("no working network interface is {name:?}; it is used once there is one");
        }
    }
}

fn names(name: &str, interface: &Interface) -> bool {
    name == interface.name || name.parse() == Ok(interface.address)
}

/// The most useful come first, as Fast DDS keeps only four addresses of a peer. Any socket of the
/// network namespace will do.
pub(crate) fn list(socket: BorrowedFd<'_>) -> io::Result<Vec<Interface>> {
    let mut first = std::ptr::null_mut();
    // SAFETY: `first` is a place for the list.
    crate::checked(unsafe { libc::getifaddrs(&mut first) } as isize)?;
    let mut interfaces = Vec::new();
    let mut next = first;
    // SAFETY: the list and all that it points to live until `freeifaddrs`.
    unsafe {
        while let Some(entry) = next.as_ref() {
            interfaces.extend(describe(entry, socket));
            next = entry.ifa_next;
        }
        libc::freeifaddrs(first);
    }
    interfaces.retain(|interface| interface.has(libc::IFF_UP | libc::IFF_LOWER_UP));
    interfaces.sort_by_key(|interface| (interface.is_loopback(), interface.is_internal()));
    Ok(interfaces)
}

/// # Safety
/// `entry` is part of a live list from `getifaddrs`.
unsafe fn describe(entry: &libc::ifaddrs, socket: BorrowedFd<'_>) -> Option<Interface> {
    // SAFETY: the entry's addresses are null or valid, and its name ends in NUL.
    let (address, netmask, name) =
        unsafe { (ip(entry.ifa_addr)?, ip(entry.ifa_netmask)?, CStr::from_ptr(entry.ifa_name)) };
    // SAFETY: all zeros is a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    for (to, from) in request.ifr_name[..libc::IFNAMSIZ - 1].iter_mut().zip(name.to_bytes()) {
        *to = *from as _;
    }
    // SAFETY: both requests read the name and store an int at the start of the union.
    let mut ask = |what| unsafe {
        (libc::ioctl(socket.as_raw_fd(), what as _, &mut request) == 0)
            .then_some(request.ifr_ifru.ifru_mtu as u32)
    };
    let (index, mtu) = (ask(libc::SIOCGIFINDEX)?, ask(libc::SIOCGIFMTU)?);
    let name = name.to_string_lossy().into_owned();
    Some(Interface { name, index, address, netmask, mtu, flags: entry.ifa_flags })
}

/// # Safety
/// `address` is null, or points to a whole address of the family that it states.
unsafe fn ip(address: *const libc::sockaddr) -> Option<IpAddr> {
    // SAFETY: as the caller promises.
    unsafe {
        match i32::from(address.as_ref()?.sa_family) {
            libc::AF_INET => {
                let raw = address.cast::<libc::sockaddr_in>().read_unaligned().sin_addr;
                Some(raw.s_addr.to_ne_bytes().into())
            }
            libc::AF_INET6 => {
                Some(address.cast::<libc::sockaddr_in6>().read_unaligned().sin6_addr.s6_addr.into())
            }
            _ => None,
        }
    }
}

/// What the kernel has reported since the last look. Later variants include earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum News {
    Nothing,
    /// Often of no consequence: Wi-Fi drivers report each scan, and IPv6 each router
    /// advertisement.
    LinksOrIpv6,
    AddressesOrRoutes,
}

/// Becomes readable when a link, an address or a route changes.
pub(crate) struct Watcher(Private<OwnedFd>);

impl Watcher {
    pub fn new() -> io::Result<Self> {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket = net::socket_with(AddressFamily::NETLINK, SocketType::RAW, flags, None)?;
        let groups = libc::RTMGRP_LINK
            | libc::RTMGRP_IPV4_IFADDR
            | libc::RTMGRP_IPV4_ROUTE
            | libc::RTMGRP_IPV6_IFADDR
            | libc::RTMGRP_IPV6_ROUTE;
        net::bind(&socket, &SocketAddrNetlink::new(0, groups as u32))?;
        Ok(Self(Private::new(socket)))
    }

    /// Makes news of addresses, by having the kernel acknowledge an empty request.
    pub fn repeat_news(&self) {
        let mut request = [0; 16];
        request[..4].copy_from_slice(&16u32.to_ne_bytes());
        request[4..6].copy_from_slice(&(libc::NLMSG_NOOP as u16).to_ne_bytes());
        request[6..8].copy_from_slice(&(libc::NLM_F_ACK as u16).to_ne_bytes());
        // The caller asks again for as long as it lacks the news.
        let _ = net::send(self, &request, net::SendFlags::empty());
    }

    pub fn take_news(&self) -> News {
        let mut news = News::Nothing;
        // A message's header and its address family; the kernel drops the rest.
        let mut header = [0u8; 17];
        loop {
            let result = net::recv(self, &mut header, RecvFlags::empty());
            news = news.max(match (result, u16::from_ne_bytes([header[4], header[5]])) {
                (Ok(_), libc::RTM_NEWLINK | libc::RTM_DELLINK) => News::LinksOrIpv6,
                (Ok(_), _) if i32::from(header[16]) == libc::AF_INET6 => News::LinksOrIpv6,
                (Ok(_), _) | (Err(Errno::NOBUFS), _) => News::AddressesOrRoutes,
                (Err(_), _) => return news,
            });
        }
    }
}

impl AsFd for Watcher {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

//! Which addresses a participant uses, and over which version of IP.
//!
//! By default it listens on both, and speaks first over IPv6 only where IPv4 does not lead. So
//! dual-stack hosts meet once, over IPv4, and an IPv6-only host still meets them all.

use crate::interfaces::Interface;
use crate::link_local::is_link_local;
use crate::IpVersions;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

impl IpVersions {
    pub(super) fn include(self, address: IpAddr) -> bool {
        self != if address.is_ipv4() { Self::V6 } else { Self::V4 }
    }

    pub(super) fn loopback(self) -> IpAddr {
        match self {
            Self::V6 => Ipv6Addr::LOCALHOST.into(),
            _ => Ipv4Addr::LOCALHOST.into(),
        }
    }

    /// One IPv6 socket receives both versions, so a wait set still watches a single socket.
    pub(super) fn wildcard(self, has_ipv6: bool) -> IpAddr {
        match (self, has_ipv6) {
            (Self::V4, _) | (Self::Both, false) => Ipv4Addr::UNSPECIFIED.into(),
            _ => Ipv6Addr::UNSPECIFIED.into(),
        }
    }
}

fn is_outward(interface: &Interface) -> bool {
    !interface.is_loopback() && !interface.is_internal()
}

/// Leaves out the link-local address that each container's cable has, so that containers come and
/// go unnoticed.
pub(super) fn drop_container_links(interfaces: &mut Vec<Interface>) {
    if interfaces.iter().any(is_outward) {
        interfaces.retain(|own| !(own.is_internal() && is_link_local(own.address)));
    }
}

/// The addresses to announce, and to announce from, with IPv4 first.
pub(super) fn leading(all: &[Interface]) -> Vec<&Interface> {
    let has_ipv4 = all.iter().any(|own| own.address.is_ipv4() && is_outward(own));
    let has = |index, kind: fn(IpAddr) -> bool| {
        all.iter().any(|own| own.index == index && kind(own.address))
    };
    let leads = |own: &&Interface| match own.address {
        IpAddr::V4(_) => true,
        _ if own.is_loopback() || has(own.index, |address| address.is_ipv4()) => false,
        // Every interface has one, even a bridge's port.
        address if is_link_local(address) => {
            !has_ipv4 && !has(own.index, |address| !is_link_local(address))
        }
        _ => true,
    };
    let mut leading: Vec<_> = all.iter().filter(leads).collect();
    leading.sort_by_key(|own| own.address.is_ipv6());
    leading
}

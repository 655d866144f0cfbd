//! Addresses as the protocol holds them, which is without a scope.
//!
//! An IPv6 link-local address means nothing without its interface. As in BSD kernels, the interface's
//! index is folded into bits 32 to 63, which are otherwise zero.

use std::net::{IpAddr, SocketAddr, SocketAddrV6};

pub(crate) fn is_link_local(address: IpAddr) -> bool {
    matches!(address, IpAddr::V6(ip) if ip.segments()[0] & 0xffc0 == 0xfe80)
}

/// From the kernel's form to the protocol's. It also unwraps what a dual-stack socket makes of IPv4.
#[inline]
pub(crate) fn fold(address: SocketAddr) -> SocketAddr {
    match address {
        SocketAddr::V6(scoped) if is_link_local(address.ip()) && scoped.scope_id() != 0 => {
            let mut octets = scoped.ip().octets();
            octets[4..8].copy_from_slice(&scoped.scope_id().to_be_bytes());
            (octets, address.port()).into()
        }
        _ => (address.ip().to_canonical(), address.port()).into(),
    }
}

/// From the protocol's form to the kernel's.
pub(crate) fn unfold(address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V6(ip) if is_link_local(address.ip()) => {
            let mut octets = ip.octets();
            let scope = [4, 5, 6, 7].map(|at| std::mem::take(&mut octets[at]));
            SocketAddrV6::new(octets.into(), address.port(), 0, u32::from_be_bytes(scope)).into()
        }
        ip => (ip.to_canonical(), address.port()).into(),
    }
}

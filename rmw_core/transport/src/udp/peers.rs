//! Static peers, and the addresses behind their names.

use crate::link_local::{fold, is_link_local};
use crate::StartError;
use parking_lot::Mutex;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::Arc;

#[derive(Debug)]
struct Peer {
    host: String,
    /// Zero stands for the domain's discovery ports.
    port: u16,
    addresses: Mutex<Vec<SocketAddr>>,
    /// Stays set while a slow lookup of another name is in the way.
    is_due: AtomicBool,
}

impl Peer {
    fn parse(text: &str) -> Option<Self> {
        let is_name = |name: &str| {
            (1..=253).contains(&name.len())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
                && !name.chars().all(|c| c.is_ascii_digit() || c == '.')
        };
        let (host, port) = match (text.parse::<IpAddr>(), text.parse::<SocketAddr>()) {
            (Ok(address), _) => (address.to_string(), 0),
            _ if text.contains('%') => return Self::parse_scoped(text),
            (_, Ok(address)) => (address.ip().to_string(), address.port()),
            _ => {
                let (name, port) = text.split_once(':').unwrap_or((text, "0"));
                (is_name(name).then(|| name.to_ascii_lowercase())?, port.parse().ok()?)
            }
        };
        // Without its interface, a link-local address leads nowhere.
        let is_usable = !host.parse().is_ok_and(is_link_local);
        is_usable.then(|| Self { host, port, addresses: Mutex::default(), is_due: false.into() })
    }

    /// A link-local address with its interface: `fe80::1%eth0`, or `[fe80::1%eth0]:7410`.
    fn parse_scoped(text: &str) -> Option<Self> {
        let (host, port) =
            text.strip_prefix('[').map_or(Some((text, "0")), |t| t.split_once("]:"))?;
        let (address, interface) = host.split_once('%')?;
        let is_name = !interface.is_empty() && interface.chars().all(|c| c.is_ascii_graphic());
        let port =
            port.parse().ok().filter(|_| is_name && address.parse().is_ok_and(is_link_local))?;
        Some(Self { host: host.into(), port, addresses: Mutex::default(), is_due: false.into() })
    }

    /// Can block for seconds. A failure leaves the addresses that were known.
    fn resolve(&self) -> Result<(), String> {
        let found = (self.host.as_str(), self.port).to_socket_addrs().map_err(|e| e.to_string())?;
        let mut addresses: Vec<_> = found.map(fold).collect();
        addresses.dedup();
        *self.addresses.lock() = addresses;
        Ok(())
    }
}

#[derive(Debug)]
pub(super) struct StaticPeers {
    peers: Vec<Peer>,
    is_resolving: AtomicBool,
}

impl StaticPeers {
    pub fn parse(texts: &[String]) -> Result<Arc<Self>, StartError> {
        let parse = |text: &String| Peer::parse(text).ok_or_else(|| StartError::Peer(text.clone()));
        let peers = texts.iter().map(parse).collect::<Result<_, _>>()?;
        Ok(Arc::new(Self { peers, is_resolving: false.into() }))
    }

    /// Whether any of them may be another host.
    pub fn reach_outside(&self) -> bool {
        let is_loopback = |host: &str| {
            host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        };
        !self.peers.iter().all(|peer| is_loopback(&peer.host))
    }

    /// The addresses of each peer. A port of zero stands for the domain's discovery ports.
    pub fn addresses(&self) -> impl Iterator<Item = Vec<SocketAddr>> + '_ {
        self.peers.iter().map(|peer| peer.addresses.lock().clone())
    }

    /// As if each name had led there when it was last looked up.
    #[cfg(test)]
    pub fn remember(&self, address: IpAddr) {
        self.peers
            .iter()
            .for_each(|peer| *peer.addresses.lock() = vec![(address, peer.port).into()]);
    }

    pub fn resolve_now(&self) {
        for peer in &self.peers {
            if let Err(cause) = peer.resolve() {
                log::warn!("static peer {} is not reachable yet: {cause}", peer.host);
            }
        }
    }

    /// Looks names up again on a short-lived thread: those that have no address but doubtful ones.
    pub fn resolve_later(self: &Arc<Self>, is_doubtful: impl Fn(&SocketAddr) -> bool) {
        let mut is_any_due = false;
        for peer in self.peers.iter().filter(|peer| peer.host.parse::<IpAddr>().is_err()) {
            let is_due = peer.addresses.lock().iter().all(&is_doubtful);
            is_any_due |= peer.is_due.fetch_or(is_due, Relaxed) || is_due;
        }
        if !is_any_due || self.is_resolving.swap(true, Relaxed) {
            return;
        }
        let this = self.clone();
        let started = crate::system::spawn_without_signals("petrel-dns", move || {
            // A failure was reported at the start.
            let due = this.peers.iter().filter(|peer| peer.is_due.swap(false, Relaxed));
            due.for_each(|peer| drop(peer.resolve()));
            this.is_resolving.store(false, Relaxed);
        });
        if started.is_err() {
            self.is_resolving.store(false, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lookup_that_is_asked_for_during_another_is_not_lost() {
        crate::isolated!();
        let peers = StaticPeers::parse(&["0x7f.0.0.2:9".into()]).unwrap();
        peers.remember([127, 0, 0, 1].into());
        peers.is_resolving.store(true, Relaxed);
        peers.resolve_later(|_| true);
        peers.is_resolving.store(false, Relaxed);
        peers.resolve_later(|_| false);
        let is_new = || peers.addresses().eq([[SocketAddr::from(([127, 0, 0, 2], 9))]]);
        crate::testing::eventually("the new address", is_new);
    }

    #[test]
    fn peers_are_names_or_addresses_with_or_without_a_port() {
        let parse = |text| Peer::parse(text).map(|peer| format!("{} {}", peer.host, peer.port));
        assert_eq!(parse("10.0.0.2").unwrap(), "10.0.0.2 0");
        assert_eq!(parse("10.0.0.2:7412").unwrap(), "10.0.0.2 7412");
        assert_eq!(parse("Robot-1.local:9").unwrap(), "robot-1.local 9");
        assert_eq!(parse("[fd00::1]:9").unwrap(), "fd00::1 9");
        assert_eq!(parse("fe80::1%eth0").unwrap(), "fe80::1%eth0 0");
        assert_eq!(parse("[fe80::1%eth0]:9").unwrap(), "fe80::1%eth0 9");
        assert_eq!(["fe80::1", "fe80::1%", "10.0.0.2%eth0"].map(parse), [None, None, None]);
        for bad in ["", "two words", "10.0.0.256", "10.0.0", "robot:", "robot:70000", "a/24"] {
            assert_eq!(parse(bad), None, "{bad}");
        }
    }
}

//! Static peers, and the addresses behind their names.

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
            (_, Ok(address)) => (address.ip().to_string(), address.port()),
            _ => {
                let (name, port) = text.split_once(':').unwrap_or((text, "0"));
                (is_name(name).then(|| name.to_ascii_lowercase())?, port.parse().ok()?)
            }
        };
        Some(Self { host, port, addresses: Mutex::default() })
    }

    /// Can block for seconds. A failure leaves the addresses that were known.
    fn resolve(&self) -> Result<(), String> {
        let found = (self.host.as_str(), self.port).to_socket_addrs().map_err(|e| e.to_string())?;
        let mut addresses: Vec<_> = found.filter(SocketAddr::is_ipv4).collect();
        addresses.dedup();
        if addresses.is_empty() {
            return Err("it has no IPv4 address".into());
        }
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

    /// A port of zero stands for the domain's discovery ports.
    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.peers.iter().flat_map(|peer| peer.addresses.lock().clone()).collect()
    }

    pub fn resolve_now(&self) {
        for peer in &self.peers {
            if let Err(cause) = peer.resolve() {
                log::warn!("static peer {} is not reachable yet: {cause}", peer.host);
            }
        }
    }

    /// Looks names up again on a short-lived thread: all of them, or those still unknown.
    pub fn resolve_later(self: &Arc<Self>, all: bool) {
        let is_due = move |peer: &&Peer| {
            peer.host.parse::<IpAddr>().is_err() && (all || peer.addresses.lock().is_empty())
        };
        if !self.peers.iter().any(|peer| is_due(&peer)) || self.is_resolving.swap(true, Relaxed) {
            return;
        }
        let this = self.clone();
        let started = crate::system::spawn_without_signals("petrel-dns", move || {
            // A failure was reported at the start.
            this.peers.iter().filter(is_due).for_each(|peer| drop(peer.resolve()));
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
    fn peers_are_names_or_addresses_with_or_without_a_port() {
        let parse = |text| Peer::parse(text).map(|peer| format!("{} {}", peer.host, peer.port));
        assert_eq!(parse("10.0.0.2").unwrap(), "10.0.0.2 0");
        assert_eq!(parse("10.0.0.2:7412").unwrap(), "10.0.0.2 7412");
        assert_eq!(parse("Robot-1.local:9").unwrap(), "robot-1.local 9");
        assert_eq!(parse("[fe80::1]:9").unwrap(), "fe80::1 9");
        for bad in ["", "two words", "10.0.0.256", "10.0.0", "robot:", "robot:70000", "a/24"] {
            assert_eq!(parse(bad), None, "{bad}");
        }
    }
}

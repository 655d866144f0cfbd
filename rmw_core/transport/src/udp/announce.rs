//! Where a participant's announcement goes, to reach those that it does not know yet.

use super::lane::Heading;
use super::outlet::Datagrams;
use super::Network;
use crate::interfaces::Watcher;
use crate::link_local;
use crate::tcp::Tcp;
use petrel_rtps::{Locator, Path, Protocol, Reach, Spread};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

/// The participant indices that each announcement tries on a static peer.
const USUAL_INDICES: usize = 4;
/// Those that a wider one tries, as Fast DDS and Cyclone do.
const RANGE_INDICES: usize = 32;

impl Network {
    /// Leaves out the ports of this host that the `linked` participants hold.
    pub fn announce(
        &self,
        datagram: &[u8],
        spread: Spread,
        linked: &mut dyn Iterator<Item = &Locator>,
    ) {
        let datagrams = Datagrams { bytes: datagram, lengths: &[datagram.len()] };
        self.groups.send(datagrams, spread == Spread::Everywhere);
        // Of any two participants, the one with the higher index reaches the other.
        let indices =
            if spread == Spread::Usual { USUAL_INDICES } else { RANGE_INDICES.max(self.index + 1) };
        // A host with a participant in the upper half of the range may have more beyond it.
        let crowd = if spread == Spread::Usual { 0 } else { self.state.lock().highest_index + 1 };
        let present = self.call_static_peers(datagrams, indices.max(2 * crowd));
        if spread == Spread::Everywhere {
            self.call_this_host(datagrams, indices, linked);
        }
        // A name under which nobody answers may lead elsewhere by now.
        self.plan
            .peers
            .resolve_later(|at| spread == Spread::Everywhere && !present.contains(&at.ip()));
        if self.state.lock().is_outdated {
            self.watcher.iter().for_each(Watcher::repeat_news);
        }
        self.tcp().into_iter().for_each(Tcp::tidy);
    }

    /// Returns the addresses of this host, and of those on which a peer is known.
    fn call_static_peers(&self, datagrams: Datagrams<'_>, indices: usize) -> Vec<IpAddr> {
        let mut hosts: Vec<_> =
            self.plan.peers.addresses().flat_map(|all| self.one_version(all)).collect();
        hosts.sort_unstable();
        hosts.dedup();
        let (mut called, mut present) = (Vec::new(), Vec::new());
        for host in hosts {
            let ports = match host.port() {
                0 => self.plan.ports.discovery().take(indices).collect(),
                port => vec![port],
            };
            let Some(path) = self.path_to((host.ip(), ports[0]).into()) else { continue };
            let is_connected = self.tcp().is_some_and(|tcp| tcp.has_peer_on(host.ip()));
            present.extend((is_connected || path.reach == Reach::ThisHost).then_some(host.ip()));
            for port in ports {
                let to = SocketAddr::new(host.ip(), port);
                path.lane.send(&link_local::unfold(to).into(), datagrams);
                if let Some(tcp) = self.tcp() {
                    tcp.path(to, path.reach).send(datagrams.bytes, datagrams.lengths);
                }
            }
            called.push((host.ip(), path.lane));
        }
        called.dedup_by_key(|(host, _)| *host);
        let announced = &mut self.state.lock().announced;
        *announced = called;
        // A peer's paths hold its host's lane too.
        let is_shared = |(host, lane): &(_, _)| (Arc::strong_count(lane) > 1).then_some(*host);
        present.extend(announced.iter().filter_map(is_shared));
        present
    }

    /// Of a static peer's addresses, those of IPv4 unless none has a route.
    fn one_version(&self, mut addresses: Vec<SocketAddr>) -> Vec<SocketAddr> {
        let works = |to: &SocketAddr| to.is_ipv4() && self.locate((to.ip(), 1).into()).is_some();
        if addresses.iter().any(SocketAddr::is_ipv6) && addresses.iter().any(works) {
            addresses.retain(SocketAddr::is_ipv4);
        }
        addresses
    }

    /// Other vendors' participants that are confined to this host hear no multicast.
    fn call_this_host(
        &self,
        datagrams: Datagrams<'_>,
        indices: usize,
        linked: &mut dyn Iterator<Item = &Locator>,
    ) {
        let loopback = self.plan.transport.ip.loopback();
        // In the other version of IP, the same port can be someone else's.
        let is_alike = |at: &&Locator| {
            at.protocol == Protocol::Udp && at.address.is_ipv4() == loopback.is_ipv4()
        };
        let held = linked.filter(is_alike).map(|at| at.address.port());
        let held: Vec<_> = held.chain([self.discovery_port]).collect();
        let Some(lane) = self.lane(Heading::ThisHost, loopback) else { return };
        for port in self.plan.ports.discovery().take(indices).filter(|port| !held.contains(port)) {
            lane.send(&SocketAddr::new(loopback, port).into(), datagrams);
        }
        self.state.lock().home = Some(lane);
    }
}

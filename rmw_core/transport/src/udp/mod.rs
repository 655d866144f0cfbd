//! A participant's UDP sockets, and the discovery range that confines them.

mod filter;
mod inbox;
mod lane;
mod outlet;
mod peers;
mod ports;
mod socket;
#[cfg(test)]
mod tests;

pub use inbox::Inbox;
pub use lane::{RoomSignal, BACKLOG_BYTES};

use crate::interfaces::{self, Interface, News, Selection, Watcher};
use crate::{DiscoveryRange, NetworkConfig, StartError};
use lane::{Heading, Lane, Lanes, UdpPath};
use outlet::{Datagrams, Outlet};
use parking_lot::Mutex;
use peers::StaticPeers;
use petrel_rtps::{GuidPrefix, Locator, Locators, Path, Protocol, Reach};
use ports::Ports;
use socket::Route;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
/// The participant indices that each announcement tries on a static peer.
const USUAL_INDICES: usize = 4;
/// Those that a thorough one tries, as Fast DDS and Cyclone do.
const THOROUGH_INDICES: usize = 32;

/// Settings that have been checked.
pub struct Plan {
    ports: Ports,
    scope: Option<Scope>,
    selection: Selection,
    peers: Arc<StaticPeers>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    /// Nothing leaves this host or enters it.
    ThisHost,
    /// Unicast goes anywhere, and multicast stays on this host.
    StaticPeers,
    Subnet,
}

impl Plan {
    pub fn new(config: &NetworkConfig) -> Result<Self, StartError> {
        let peers = StaticPeers::parse(&config.static_peers)?;
        let scope = match config.range {
            DiscoveryRange::Off => None,
            DiscoveryRange::Localhost if peers.reach_outside() => Some(Scope::StaticPeers),
            DiscoveryRange::Localhost => Some(Scope::ThisHost),
            DiscoveryRange::Subnet => Some(Scope::Subnet),
        };
        let selection = Selection::parse(&config.interfaces)?;
        Ok(Self { ports: Ports::of(config.domain)?, scope, selection, peers })
    }
}

/// What changes with the interfaces.
#[derive(Default)]
struct State {
    interfaces: Vec<Interface>,
    /// One for each interface that multicasts. Each holds that interface's group membership, since
    /// the kernel allows a socket only twenty.
    groups: Vec<Arc<Lane>>,
    /// Keeps the lanes of the last announcement open for the next.
    announced: Vec<Arc<Lane>>,
    /// Why a path last got no socket.
    unreported: Option<io::Error>,
}

pub struct Network {
    plan: Plan,
    prefix: GuidPrefix,
    index: usize,
    discovery_port: u16,
    user_port: u16,
    receive_buffer: usize,
    user: Inbox,
    discovery: Inbox,
    multicast: Option<Inbox>,
    watcher: Option<Watcher>,
    lanes: Lanes,
    state: Mutex<State>,
}

impl Network {
    /// `None` if the range is off. Looks the static peers' names up, which can take a while.
    pub fn open(
        plan: Plan,
        prefix: GuidPrefix,
        room: RoomSignal,
    ) -> Result<Option<Self>, StartError> {
        let address = match plan.scope {
            None => return Ok(None),
            Some(Scope::ThisHost) => LOOPBACK,
            Some(_) => Ipv4Addr::UNSPECIFIED.into(),
        };
        let failed = StartError::during("open the UDP sockets");
        let (index, discovery, user) = bind_unicast(address, plan.ports).map_err(&failed)?;
        let network = Self {
            discovery_port: port_of(&discovery).map_err(&failed)?,
            user_port: port_of(&user).map_err(&failed)?,
            receive_buffer: user.socket.recv_buffer_size().map_err(&failed)?,
            multicast: or_warn(Inbox::new(address), "receive multicast"),
            // Before the first listing, so that no change falls between the two.
            watcher: or_warn(Watcher::new(), "watch the network interfaces"),
            lanes: Lanes::new(room),
            state: Mutex::default(),
            plan,
            prefix,
            index,
            user,
            discovery,
        };
        let interfaces = network.list_interfaces();
        network.plan.selection.warn_of_missing(&interfaces);
        network
            .attach_filters(&interfaces)
            .map_err(StartError::during("filter the UDP sockets"))?;
        // Whatever came before the filters did.
        for inbox in [&network.discovery, &network.user] {
            inbox.receive(|_, _| ());
        }
        if let Some(Inbox { socket, .. }) = &network.multicast {
            let group = network.plan.ports.group().into();
            let bound = socket.set_reuse_address(true).and_then(|()| socket.bind(&group));
            or_warn(bound, "bind the domain's multicast port");
        }
        network.join_groups(interfaces);
        network.plan.peers.resolve_now();
        Ok(Some(network))
    }

    /// Where user data arrives.
    pub fn user(&self) -> &Inbox {
        &self.user
    }

    /// Where discovery arrives: by unicast, and by multicast if that is possible.
    pub fn discovery(&self) -> impl Iterator<Item = &Inbox> {
        std::iter::once(&self.discovery).chain(&self.multicast)
    }

    /// Readable when `refresh` has work.
    pub fn changes(&self) -> Option<BorrowedFd<'_>> {
        self.watcher.as_ref().map(AsFd::as_fd)
    }

    /// Follows the interfaces. Returns whether paths and locators may have changed.
    pub fn refresh(&self) -> bool {
        let news = self.watcher.as_ref().map_or(News::Nothing, Watcher::take_news);
        if news == News::Nothing {
            return false;
        }
        let interfaces = self.list_interfaces();
        if news == News::Links && interfaces == self.state.lock().interfaces {
            return false;
        }
        if !self.plan.selection.is_everything() {
            or_warn(self.attach_filters(&interfaces), "filter the UDP sockets");
        }
        self.join_groups(interfaces);
        self.plan.peers.resolve_later(true);
        true
    }

    pub fn locators(&self) -> Locators {
        let state = self.state.lock();
        let is_outward = |address: &IpAddr| !address.is_loopback() && !self.is(Scope::ThisHost);
        let mut addresses: Vec<_> =
            state.interfaces.iter().map(|interface| interface.address).filter(is_outward).collect();
        if addresses.is_empty() {
            addresses.push(LOOPBACK);
        }
        addresses.truncate(petrel_rtps::limits::LOCATORS);
        let at = |port| addresses.iter().map(|ip| Locator::udp((*ip, port).into())).collect();
        let group = self.is(Scope::Subnet).then(|| Locator::udp(self.plan.ports.group()));
        Locators {
            discovery: at(self.discovery_port),
            discovery_multicast: group.into_iter().collect(),
            user: at(self.user_port),
        }
    }

    /// The bytes that can wait in the socket for user data, as the kernel counts them.
    pub fn receive_buffer(&self) -> usize {
        self.receive_buffer
    }

    /// `None` if the locator is not a unicast address that has a route and is within range.
    pub fn path(&self, locator: Locator) -> Option<Arc<dyn Path>> {
        let is_unicast = locator.protocol == Protocol::Udp
            && locator.address.port() != 0
            && !locator.address.ip().is_multicast();
        is_unicast.then(|| self.path_to(locator.address))?.map(|path| Arc::new(path) as _)
    }

    /// Sends to the multicast group and the static peers; if `thorough`, to more of their ports,
    /// and to this host's.
    pub fn announce(&self, datagram: &[u8], thorough: bool) {
        let datagrams = Datagrams { bytes: datagram, lengths: &[datagram.len()] };
        let group = self.plan.ports.group().into();
        self.state.lock().groups.iter().for_each(|lane| lane.send(&group, datagrams));

        let mut hosts = self.plan.peers.addresses();
        hosts.extend(thorough.then_some(SocketAddr::new(LOOPBACK, 0)));
        hosts.sort_unstable();
        hosts.dedup();
        // Of any two participants, the one with the higher index reaches the other.
        let indices = if thorough { THOROUGH_INDICES.max(self.index + 1) } else { USUAL_INDICES };
        let mut lanes = Vec::new();
        for host in hosts {
            let ports = match host.port() {
                0 => self.plan.ports.discovery().take(indices).collect(),
                port => vec![port],
            };
            let Some(path) = self.path_to((host.ip(), ports[0]).into()) else { continue };
            for port in ports {
                path.lane.send(&SocketAddr::new(host.ip(), port).into(), datagrams);
            }
            lanes.push(path.lane);
        }
        self.state.lock().announced = lanes;
        self.plan.peers.resolve_later(false);
    }

    /// Sends what waited for room, and returns whether nothing waits any more.
    pub fn flush(&self) -> bool {
        self.lanes.flush()
    }

    /// Logs what has gone wrong on paths. They cannot do so themselves: the protocol uses them with
    /// its locks held, and a logger may publish.
    pub fn report_errors(&self) {
        let unreported = self.state.lock().unreported.take();
        if let Some(error) = unreported {
            log::warn!("a peer is out of reach, as no UDP socket could be opened: {error}");
        }
        for (heading, error) in self.lanes.take_errors() {
            log::debug!("datagrams for {heading:?} were not sent: {error}");
        }
    }

    fn is(&self, scope: Scope) -> bool {
        self.plan.scope == Some(scope)
    }

    fn path_to(&self, to: SocketAddr) -> Option<UdpPath> {
        if !to.is_ipv4() || to.ip().is_unspecified() {
            return None;
        }
        let Route { source, max_datagram } = Route::to(to).ok()?;
        let (heading, reach) = {
            let interfaces = &self.state.lock().interfaces;
            let is_own = |address| interfaces.iter().any(|own| own.address == address);
            if to.ip().is_loopback() || to.ip() == source || is_own(to.ip()) {
                (Heading::ThisHost, Reach::ThisHost)
            } else if self.is(Scope::ThisHost)
                || !(self.plan.selection.is_everything() || is_own(source))
            {
                return None;
            } else if interfaces.iter().any(|own| own.is_beside(to.ip())) {
                (Heading::Host(to.ip()), Reach::Subnet)
            } else {
                (Heading::Host(to.ip()), Reach::Routed)
            }
        };
        // The kernel routes nothing from a loopback address off the host, even if `to` moves away.
        let confine = |outlet: &Outlet| match self.is(Scope::ThisHost) {
            true => outlet.socket.bind(&SocketAddr::new(LOOPBACK, 0).into()),
            false => Ok(()),
        };
        let lane = self.lanes.get(heading, confine);
        let lane = lane.map_err(|error| self.state.lock().unreported = Some(error)).ok()?;
        Some(UdpPath { lane, to: to.into(), reach, max_datagram })
    }

    fn list_interfaces(&self) -> Vec<Interface> {
        let listed = or_warn(interfaces::list(self.user.as_fd()), "list the network interfaces");
        listed.into_iter().flatten().filter(|found| self.plan.selection.allows(found)).collect()
    }

    fn attach_filters(&self, interfaces: &[Interface]) -> io::Result<()> {
        let indices: Vec<_> = interfaces.iter().map(|interface| interface.index).collect();
        let unicast = (!self.plan.selection.is_everything()).then_some(&indices[..]);
        let multicast = if self.is(Scope::Subnet) { unicast } else { Some(&[][..]) };
        let attach = |inbox: &Inbox, admitted: Option<&[u32]>| {
            let attached = inbox.socket.attach_filter(&filter::program(self.prefix, admitted));
            // Without a restriction to enforce, the filter only saves work.
            attached.or_else(|error| admitted.map_or(Ok(()), |_| Err(error)))
        };
        if unicast.is_some() {
            attach(&self.user, unicast)?;
        }
        attach(&self.discovery, unicast)?;
        self.multicast.as_ref().map_or(Ok(()), |inbox| attach(inbox, multicast))
    }

    /// The multicast socket hears the group on every interface where any socket has joined it. So
    /// even a confined participant hears this host's others, with no membership report of its own.
    fn join_groups(&self, interfaces: Vec<Interface>) {
        let mut joining: Vec<_> = interfaces.iter().filter(|i| i.can_multicast()).collect();
        joining.retain(|interface| interface.is_loopback() || self.is(Scope::Subnet));
        joining.dedup_by_key(|interface| interface.index);
        let join = |interface: &Interface| {
            let lane =
                self.lanes.get(Heading::Group(interface.index, interface.address), |outlet| {
                    join_group(outlet, self.plan.ports.group().ip(), interface)
                });
            or_warn(lane, &format!("multicast on {}", interface.name.escape_debug()))
        };
        // A device that went and came back has forgotten its members, so all of them start afresh.
        self.state.lock().groups.clear();
        let groups = joining.into_iter().filter_map(join).collect();
        let mut state = self.state.lock();
        (state.groups, state.interfaces) = (groups, interfaces);
    }
}

fn or_warn<T>(result: io::Result<T>, what: &str) -> Option<T> {
    result.map_err(|error| log::warn!("cannot {what}: {error}")).ok()
}

fn port_of(inbox: &Inbox) -> io::Result<u16> {
    Ok(inbox.socket.local_addr()?.as_socket().ok_or(io::ErrorKind::Unsupported)?.port())
}

/// The index, and the sockets for discovery and user data: at the first index whose ports are both
/// free, or else at any ports.
fn bind_unicast(address: IpAddr, ports: Ports) -> io::Result<(usize, Inbox, Inbox)> {
    let open = || {
        let inbox = Inbox::new(address)?;
        if address.is_loopback() {
            // Loopback may not be up yet. If this fails, so be it: then `bind` tells.
            let _ = inbox.socket.set_freebind_v4(true);
        }
        io::Result::Ok(inbox)
    };
    let bind = |inbox: &Inbox, port| inbox.socket.bind(&SocketAddr::new(address, port).into());
    let (mut discovery, user) = (open()?, open()?);
    for (index, port) in ports.discovery().enumerate() {
        if bind(&discovery, port).is_ok() {
            if bind(&user, port + 1).is_ok() {
                return Ok((index, discovery, user));
            }
            discovery = open()?;
        }
    }
    bind(&discovery, 0)?;
    bind(&user, 0)?;
    Ok((ports.discovery().count(), discovery, user))
}

fn join_group(outlet: &Outlet, group: IpAddr, interface: &Interface) -> io::Result<()> {
    let (IpAddr::V4(group), IpAddr::V4(address)) = (group, interface.address) else {
        return Err(io::ErrorKind::Unsupported.into());
    };
    let raw = |ip: Ipv4Addr| libc::in_addr { s_addr: u32::from_ne_bytes(ip.octets()) };
    let request = libc::ip_mreqn {
        imr_multiaddr: raw(group),
        imr_address: raw(address),
        imr_ifindex: interface.index as _,
    };
    socket::set_option(&outlet.socket, libc::IPPROTO_IP, libc::IP_MULTICAST_IF, request)?;
    socket::set_option(&outlet.socket, libc::IPPROTO_IP, libc::IP_ADD_MEMBERSHIP, request)
}

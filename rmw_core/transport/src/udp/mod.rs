//! A participant's sockets, and the discovery range that confines them.

mod announce;
mod family;
mod filter;
mod groups;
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
pub(crate) use socket::prepare_to_bind;

use crate::interfaces::{self, Interface, News, Selection, Watcher};
use crate::tcp::Tcp;
use crate::{link_local, DiscoveryRange, IpVersions, NetworkConfig, StartError, Transport};
use groups::Groups;
use lane::{Heading, Lane, Lanes, UdpPath};
use outlet::Outlet;
use parking_lot::Mutex;
use peers::StaticPeers;
use petrel_rtps::{GuidPrefix, Locator, Locators, Path, Protocol, Reach};
use ports::Ports;
use socket::Route;
use std::io;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

/// Settings that have been checked.
pub struct Plan {
    ports: Ports,
    transport: Transport,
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
        let (ports, transport) = (Ports::of(config.domain)?, config.transport);
        Ok(Self { ports, transport, scope, selection, peers })
    }
}

/// What changes with the interfaces.
#[derive(Default)]
struct State {
    interfaces: Vec<Interface>,
    /// An IPv6 address had no route, which the next news of IPv6 may change.
    lacks_route: bool,
    /// The interfaces could not be listed, as happens while descriptors are short.
    is_outdated: bool,
    /// The highest participant index to which a path off this host has been opened.
    highest_index: usize,
    /// Keeps the lanes of the last announcement open for the next.
    announced: Vec<(IpAddr, Arc<Lane>)>,
    /// The same for this host's ports, which only some announcements try.
    home: Option<Arc<Lane>>,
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
    groups: Groups,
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
        let Some(scope) = plan.scope else { return Ok(None) };
        let ip = plan.transport.ip;
        let has_ipv6 = scope != Scope::ThisHost
            && ip != IpVersions::V4
            && socket::open(Ipv6Addr::UNSPECIFIED.into()).is_ok();
        let address = if scope == Scope::ThisHost { ip.loopback() } else { ip.wildcard(has_ipv6) };
        let failed = StartError::during("open the sockets");
        let (index, mut discovery, user, tcp) =
            bind_unicast(address, &plan, prefix).map_err(&failed)?;
        discovery.streams = tcp.map(Box::new);
        let network = Self {
            discovery_port: port_of(&discovery).map_err(&failed)?,
            user_port: port_of(&user).map_err(&failed)?,
            receive_buffer: user.socket.recv_buffer_size().map_err(&failed)?,
            groups: Groups::new(
                plan.ports,
                ip != IpVersions::V6,
                has_ipv6 && scope == Scope::Subnet,
            ),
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
        let interfaces = network.list_interfaces().unwrap_or_default();
        network.plan.selection.warn_of_missing(&interfaces);
        network
            .attach_filters(&interfaces)
            .map_err(StartError::during("filter the UDP sockets"))?;
        // Whatever came before the filters did.
        for inbox in [&network.discovery, &network.user] {
            inbox.receive(|_, _| ());
        }
        network.tcp().map_or(Ok(()), Tcp::listen).map_err(StartError::during("listen for TCP"))?;
        network.groups.bind();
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
        std::iter::once(&self.discovery).chain(self.groups.inboxes())
    }

    /// With TCP, readable when the first of the `discovery` inboxes has work on its connections.
    pub fn streams(&self) -> Option<BorrowedFd<'_>> {
        self.tcp().map(Tcp::events)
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
        let Some(interfaces) = self.list_interfaces() else { return false };
        let lacks_route = std::mem::take(&mut self.state.lock().lacks_route);
        if news == News::LinksOrIpv6 && !lacks_route && interfaces == self.state.lock().interfaces {
            return false;
        }
        if !self.plan.selection.is_everything() {
            or_warn(self.attach_filters(&interfaces), "filter the UDP sockets");
        }
        self.join_groups(interfaces);
        self.plan.peers.resolve_later(|_| true);
        true
    }

    pub fn locators(&self) -> Locators {
        let state = self.state.lock();
        let is_outward = |address: &IpAddr| !address.is_loopback() && !self.is(Scope::ThisHost);
        let leading = family::leading(&state.interfaces).into_iter();
        let mut addresses: Vec<_> = leading.map(|own| own.address).filter(is_outward).collect();
        // This host's other programs may speak IPv4 alone.
        let loopback = self.plan.transport.ip.loopback();
        if !addresses.iter().any(|address| address.is_ipv4() == loopback.is_ipv4()) {
            addresses.insert(0, loopback);
        }
        // A peer takes the first kind that it speaks. TCP has one port for everything.
        let tcp = self.tcp().map(|_| (Protocol::Tcp, self.discovery_port));
        addresses.truncate(petrel_rtps::limits::LOCATORS / if tcp.is_some() { 2 } else { 1 });
        let at = |port| {
            let all =
                tcp.into_iter().chain([(Protocol::Udp, port)]).flat_map(|(protocol, port)| {
                    addresses
                        .iter()
                        .map(move |ip| Locator { protocol, address: (*ip, port).into() })
                });
            all.collect()
        };
        let group = self.is(Scope::Subnet).then(|| self.plan.ports.group_for(loopback));
        Locators {
            discovery: at(self.discovery_port),
            discovery_multicast: group.into_iter().map(Locator::udp).collect(),
            user: at(self.user_port),
        }
    }

    /// The bytes that can wait in the socket for user data, as the kernel counts them.
    pub fn receive_buffer(&self) -> usize {
        self.receive_buffer
    }

    /// `None` if the locator is not a unicast address that has a route and is within range.
    pub fn path(&self, Locator { protocol, address }: Locator) -> Option<Arc<dyn Path>> {
        let path: Arc<dyn Path> = match protocol {
            _ if address.port() == 0 || address.ip().to_canonical().is_multicast() => return None,
            Protocol::Udp => Arc::new(self.path_to(address)?),
            Protocol::Tcp => Arc::new(self.tcp()?.path(address, self.locate(address)?.0)),
        };
        if path.reach() != Reach::ThisHost {
            let index = self.plan.ports.discovery().position(|port| port == address.port());
            let highest = &mut self.state.lock().highest_index;
            *highest = index.unwrap_or(0).max(*highest);
        }
        Some(path)
    }

    /// Sends what waited for room, and returns whether nothing waits any more.
    pub fn flush(&self) -> bool {
        self.lanes.flush() && self.tcp().map_or(true, Tcp::is_flushed)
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

    fn tcp(&self) -> Option<&Tcp> {
        self.discovery.streams.as_deref()
    }

    fn is(&self, scope: Scope) -> bool {
        self.plan.scope == Some(scope)
    }

    /// How far away an address is and the largest datagram for it, if it is within range.
    fn locate(&self, to: SocketAddr) -> Option<(Reach, usize)> {
        let to = link_local::unfold(to);
        let ip = self.plan.transport.ip;
        // A confined participant has sockets of one version only.
        let is_unheard = self.is(Scope::ThisHost) && to.is_ipv4() != ip.loopback().is_ipv4();
        if !ip.include(to.ip()) || is_unheard || to.ip().is_unspecified() {
            return None;
        }
        let scope = if let SocketAddr::V6(to) = to { to.scope_id() } else { 0 };
        if link_local::is_link_local(to.ip()) && scope == 0 {
            return None;
        }
        let route = Route::to(to);
        let State { interfaces, lacks_route, .. } = &mut *self.state.lock();
        *lacks_route |= route.is_err() && to.is_ipv6();
        let Route { source, max_datagram } = route.ok()?;
        let near = || interfaces.iter().filter(|own| scope == 0 || own.index == scope);
        let is_own = |address| near().any(|own| own.address == address);
        let reach = if to.ip().is_loopback() || to.ip() == source || is_own(to.ip()) {
            Reach::ThisHost
        } else if self.is(Scope::ThisHost)
            || !(self.plan.selection.is_everything() || is_own(source))
        {
            return None;
        } else if near().any(|own| own.is_beside(to.ip())) {
            Reach::Subnet
        } else {
            Reach::Routed
        };
        Some((reach, max_datagram))
    }

    fn path_to(&self, to: SocketAddr) -> Option<UdpPath> {
        let (reach, max_datagram) = self.locate(to)?;
        let heading =
            if reach == Reach::ThisHost { Heading::ThisHost } else { Heading::Host(to.ip()) };
        let to = link_local::unfold(to);
        Some(UdpPath { lane: self.lane(heading, to.ip())?, to: to.into(), reach, max_datagram })
    }

    fn lane(&self, heading: Heading, family: IpAddr) -> Option<Arc<Lane>> {
        let loopback = self.plan.transport.ip.loopback();
        // The kernel routes nothing from a loopback address off the host, even if a peer moves.
        let confine = |outlet: &Outlet| match self.is(Scope::ThisHost) {
            true => outlet.socket.bind(&SocketAddr::new(loopback, 0).into()),
            false => Ok(()),
        };
        let lane = self.lanes.get(heading, family, confine);
        lane.map_err(|error| self.state.lock().unreported = Some(error)).ok()
    }

    fn list_interfaces(&self) -> Option<Vec<Interface>> {
        let listed = interfaces::list(self.user.as_fd());
        let was_outdated = std::mem::replace(&mut self.state.lock().is_outdated, listed.is_err());
        let mut listed = match was_outdated {
            true => listed.ok()?,
            false => or_warn(listed, "list the network interfaces")?,
        };
        let Plan { selection, transport, .. } = &self.plan;
        listed.retain(|found| selection.allows(found) && transport.ip.include(found.address));
        family::drop_container_links(&mut listed);
        Some(listed)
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
            self.tcp().map_or(Ok(()), |tcp| tcp.filter_callers(&filter::for_callers(&indices)))?;
        }
        attach(&self.discovery, unicast)?;
        self.groups.inboxes().try_for_each(|inbox| attach(inbox, multicast))
    }

    fn join_groups(&self, interfaces: Vec<Interface>) {
        self.groups.join(&interfaces, !self.is(Scope::Subnet), &self.lanes);
        self.state.lock().interfaces = interfaces;
    }
}

fn or_warn<T>(result: io::Result<T>, what: &str) -> Option<T> {
    result.map_err(|error| log::warn!("cannot {what}: {error}")).ok()
}

fn port_of(inbox: &Inbox) -> io::Result<u16> {
    Ok(inbox.socket.local_addr()?.as_socket().ok_or(io::ErrorKind::Unsupported)?.port())
}

/// The index, and the sockets for discovery, user data and TCP: at the first index whose ports are
/// all free, or else at any ports.
fn bind_unicast(
    address: IpAddr,
    plan: &Plan,
    prefix: GuidPrefix,
) -> io::Result<(usize, Inbox, Inbox, Option<Tcp>)> {
    let is_dual = plan.transport.ip == IpVersions::Both;
    let open = || Inbox::new(address, is_dual);
    let bind = |inbox: &Inbox, port| inbox.socket.bind(&SocketAddr::new(address, port).into());
    let listen = |port| {
        plan.transport.tcp.then(|| Tcp::bind((address, port).into(), is_dual, prefix)).transpose()
    };
    let (mut discovery, user) = (open()?, open()?);
    for (index, port) in plan.ports.discovery().enumerate() {
        if bind(&discovery, port).is_ok() {
            if let Ok(tcp) = listen(port).and_then(|tcp| bind(&user, port + 1).map(|()| tcp)) {
                return Ok((index, discovery, user, tcp));
            }
            discovery = open()?;
        }
    }
    bind(&discovery, 0)?;
    bind(&user, 0)?;
    let tcp = listen(port_of(&discovery)?)?;
    Ok((plan.ports.discovery().count(), discovery, user, tcp))
}

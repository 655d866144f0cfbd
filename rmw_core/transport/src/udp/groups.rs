//! The domain's multicast groups: hearing them, and announcing to them.

use super::lane::{Heading, Lane, Lanes};
use super::outlet::{Datagrams, Outlet};
use super::ports::Ports;
use super::{family, or_warn, socket, Inbox};
use crate::interfaces::Interface;
use crate::link_local::is_link_local;
use parking_lot::Mutex;
use socket2::SockAddr;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

pub(super) struct Groups {
    ports: Ports,
    v4: Option<Inbox>,
    v6: Option<Inbox>,
    /// One for each interface to announce on. Over IPv4 each holds that interface's membership,
    /// since the kernel allows a socket only twenty.
    lanes: Mutex<Vec<Speaker>>,
    /// The interfaces on which `v6` is a member.
    joined: Mutex<Vec<u32>>,
}

struct Speaker {
    group: SockAddr,
    lane: Arc<Lane>,
    /// Loopback, beside an interface whose multicast the kernel hands to this host's sockets too.
    /// It still matters where a firewall drops that copy.
    is_spare: bool,
}

impl Groups {
    /// Hears nothing until `bind`, so that filters can come first.
    pub fn new(ports: Ports, over_v4: bool, over_v6: bool) -> Self {
        let open = |family: IpAddr| or_warn(Inbox::new(family, false), "receive multicast");
        Self {
            ports,
            v4: over_v4.then(|| open(Ipv4Addr::UNSPECIFIED.into())).flatten(),
            v6: over_v6.then(|| open(Ipv6Addr::UNSPECIFIED.into())).flatten(),
            lanes: Mutex::default(),
            joined: Mutex::default(),
        }
    }

    pub fn inboxes(&self) -> impl Iterator<Item = &Inbox> {
        self.v4.iter().chain(&self.v6)
    }

    pub fn bind(&self) {
        // Binding to a link's group would tie the socket to one interface.
        let anywhere = (Ipv6Addr::UNSPECIFIED, self.ports.group().port()).into();
        for (inbox, address) in [(&self.v4, self.ports.group()), (&self.v6, anywhere)] {
            if let Some(Inbox { socket, .. }) = inbox {
                let bound =
                    socket.set_reuse_address(true).and_then(|()| socket.bind(&address.into()));
                or_warn(bound, "bind the domain's multicast port");
            }
        }
    }

    /// The IPv4 socket hears the group on every interface where any socket has joined it. So even a
    /// confined participant hears this host's others, with no membership report of its own.
    pub fn join(&self, interfaces: &[Interface], is_confined: bool, lanes: &Lanes) {
        let mut speaking = family::leading(interfaces);
        speaking.retain(|own| own.can_multicast() && (own.is_loopback() || !is_confined));
        speaking.dedup_by_key(|own| own.index);
        let has_cable = speaking.iter().any(|own| own.address.is_ipv4() && !own.is_loopback());
        let open = |own: &Interface| {
            let group = self.ports.group_for(own.address);
            let heading = Heading::Group(own.index, own.address);
            let lane = lanes.get(heading, own.address, |outlet| aim(outlet, group.ip(), own));
            Some(Speaker {
                group: group.into(),
                lane: or_warn(lane, &format!("multicast on {}", own.name.escape_debug()))?,
                is_spare: has_cable && own.is_loopback(),
            })
        };
        // A device that went and came back has forgotten its members, so all of them start afresh.
        self.lanes.lock().clear();
        let opened = speaking.into_iter().filter_map(open).collect();
        *self.lanes.lock() = opened;
        self.listen_over_v6(interfaces);
    }

    fn listen_over_v6(&self, interfaces: &[Interface]) {
        let Some(Inbox { socket, .. }) = &self.v6 else { return };
        let mut joined = self.joined.lock();
        for index in joined.drain(..) {
            // Fails if the interface is gone.
            let _ = socket.leave_multicast_v6(&Ports::GROUP_V6, index);
        }
        for own in interfaces.iter().filter(|own| own.address.is_ipv6() && !own.is_loopback()) {
            // An interface has several addresses, and can be joined once.
            if own.can_multicast() && socket.join_multicast_v6(&Ports::GROUP_V6, own.index).is_ok()
            {
                joined.push(own.index);
            }
        }
    }

    pub fn send(&self, datagrams: Datagrams<'_>, with_spare: bool) {
        for speaker in self.lanes.lock().iter().filter(|speaker| with_spare || !speaker.is_spare) {
            speaker.lane.send(&speaker.group, datagrams);
        }
    }
}

fn aim(Outlet { socket, .. }: &Outlet, group: IpAddr, interface: &Interface) -> io::Result<()> {
    let (IpAddr::V4(group), IpAddr::V4(address)) = (group, interface.address) else {
        if !is_link_local(interface.address) {
            // Otherwise the source would be link-local, and unlike that of our unicast. The address
            // may still be under the kernel's check for duplicates.
            socket.set_freebind_v6(true)?;
            socket.bind(&SocketAddr::new(interface.address, 0).into())?;
        }
        return socket.set_multicast_if_v6(interface.index);
    };
    let raw = |ip: Ipv4Addr| libc::in_addr { s_addr: u32::from_ne_bytes(ip.octets()) };
    let request = libc::ip_mreqn {
        imr_multiaddr: raw(group),
        imr_address: raw(address),
        imr_ifindex: interface.index as _,
    };
    socket::set_option(socket, libc::IPPROTO_IP, libc::IP_MULTICAST_IF, request)?;
    socket::set_option(socket, libc::IPPROTO_IP, libc::IP_ADD_MEMBERSHIP, request)
}

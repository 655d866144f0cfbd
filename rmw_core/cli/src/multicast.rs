//! Listens in on the discovery group, to learn whose multicast arrives.

use petrel_dds::{GuidPrefix, Locators};
use socket2::{Domain, Socket, Type};
use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, SocketAddr, UdpSocket};

#[derive(Clone, Default)]
pub struct Heard {
    pub senders: BTreeSet<GuidPrefix>,
    /// Our addresses other than loopback.
    pub own_addresses: Vec<IpAddr>,
    /// Whether our own announcement came back from one of them.
    pub has_echo: bool,
}

pub fn ipv4_group(locators: &Locators) -> Option<SocketAddr> {
    locators.discovery_multicast.iter().map(|locator| locator.address).find(SocketAddr::is_ipv4)
}

pub struct Eavesdropper {
    socket: UdpSocket,
    own: GuidPrefix,
    pub heard: Heard,
}

impl Eavesdropper {
    /// `None` if the participant does not multicast by IPv4. Otherwise it has joined the group, which
    /// is enough for every socket on the host.
    pub fn open(own: GuidPrefix, locators: &Locators) -> io::Result<Option<Self>> {
        let Some(group) = ipv4_group(locators) else { return Ok(None) };
        let socket = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
        socket.set_reuse_address(true)?;
        socket.set_nonblocking(true)?;
        socket.set_recv_buffer_size(4 << 20)?;
        socket.bind(&group.into())?;
        let addresses = locators.discovery.iter().map(|locator| locator.address.ip());
        let is_outward = |ip: &IpAddr| !ip.is_loopback() && ip.is_ipv4();
        let heard =
            Heard { own_addresses: addresses.filter(is_outward).collect(), ..Heard::default() };
        Ok(Some(Self { socket: socket.into(), own, heard }))
    }

    pub fn catch_up(&mut self) {
        const BATCH: usize = 10_000;
        // The protocol's name, its version and vendor, then the sender.
        let mut header = [0; 20];
        for _ in 0..BATCH {
            let Ok((len, source)) = self.socket.recv_from(&mut header) else { break };
            if let (20, [b'R', b'T', b'P', b'S', _, _, _, _, sender @ ..]) = (len, header) {
                self.heard.senders.insert(GuidPrefix(sender));
                self.heard.has_echo |= sender == self.own.0 && !source.ip().is_loopback();
            }
        }
    }
}

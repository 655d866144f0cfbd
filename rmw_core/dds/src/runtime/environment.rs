//! A participant's sockets, links and timer, as the protocol sees them.

use super::{DiscoveryRange, RuntimeConfig, Source, StartError};
use petrel_buffer::{HeapPool, Payload, PayloadMut};
use petrel_rtps::{
    Environment, GuidPrefix, Link, LinkPeer, Locator, Locators, Moment, Path, Receiver, Spread,
    Timestamp, VendorId,
};
use petrel_transport::local::{Local, Sink};
use petrel_transport::poll::{Alarm, Interest, Poller};
use petrel_transport::udp::{Network, Plan, RoomSignal};
use petrel_transport::{clock, system, NetworkConfig};
use std::sync::Arc;

pub(super) struct Transports {
    pub prefix: GuidPrefix,
    pub network: Option<Network>,
    pub local: Option<Local<LinkPeer>>,
    pub alarm: Alarm,
}

impl Transports {
    pub fn open(
        config: &RuntimeConfig,
        heap: &Arc<HeapPool>,
        poller: &Arc<Poller>,
    ) -> Result<Self, StartError> {
        let plan = Plan::new(&NetworkConfig {
            domain: config.domain,
            range: config.range,
            transport: config.transport,
            static_peers: config.static_peers.clone(),
            interfaces: config.interfaces.clone(),
        })?;
        let start_local = || {
            let warn = |error| log::warn!("using UDP on this host, not shared memory: {error}");
            Local::start(config.domain, heap.clone()).map_err(warn).ok()
        };
        let wants_local = config.shared_memory
            && config.security.is_none()
            && config.range != DiscoveryRange::Off;
        let local = wants_local.then(start_local).flatten();

        let mut prefix =
            GuidPrefix(system::random_bytes().map_err(StartError::during("make a GUID"))?);
        prefix.0[..2].copy_from_slice(&VendorId::PETREL.0);
        if let Some(local) = &local {
            prefix.0[2..6].copy_from_slice(&local.realm());
        }
        let room = RoomSignal { poller: poller.clone(), token: Source::Room as u64 };
        let network = Network::open(plan, prefix, room)?;
        if let Some(streams) = network.as_ref().and_then(Network::streams) {
            let watched = poller.add(streams, Source::Discovery as u64, Interest::Read);
            watched.map_err(StartError::during("watch the TCP connections"))?;
        }
        // Only now, so that the sockets do not take the enclave's other participants for a realm.
        if let Some(enclave) = &config.security {
            prefix.0[..6].copy_from_slice(&enclave.guid_start());
        }
        let alarm = Alarm::new().map_err(StartError::during("create a timer"))?;
        Ok(Self { prefix, network, local, alarm })
    }

    pub fn locators(&self) -> Locators {
        self.network.as_ref().map(Network::locators).unwrap_or_default()
    }

    /// Sends what waited for room, and returns whether all that was sent would survive an exit.
    pub fn flush(&self) -> bool {
        self.network.as_ref().map_or(true, Network::flush)
            && self.local.as_ref().map_or(true, Local::is_flushed)
    }
}

impl Environment for Transports {
    fn now(&self) -> Moment {
        clock::now()
    }

    fn wall_time(&self) -> Timestamp {
        clock::wall_time()
    }

    fn wake_at(&self, deadline: Moment) {
        self.alarm.set(deadline);
    }

    fn announce(
        &self,
        datagram: &[u8],
        spread: Spread,
        linked: &mut dyn Iterator<Item = &Locator>,
    ) {
        if let Some(network) = &self.network {
            network.announce(datagram, spread, linked);
        }
    }

    fn open(&self, locator: Locator) -> Option<Arc<dyn Path>> {
        self.network.as_ref()?.path(locator)
    }

    fn receive_buffer(&self) -> usize {
        self.network.as_ref().map_or(0, Network::receive_buffer)
    }

    fn take_shared(&self, len: usize) -> Option<PayloadMut> {
        self.local.as_ref()?.take_shared(len)
    }
}

/// Hands what links carry to the protocol. Observers run when it is dropped.
pub(super) struct Delivery<'a>(pub Receiver<'a>);

impl Sink for Delivery<'_> {
    type Peer = LinkPeer;

    fn open_link(&mut self, prefix: GuidPrefix, link: Arc<dyn Link>) -> Option<LinkPeer> {
        self.0.open_link(prefix, link)
    }

    #[inline]
    fn frame(&mut self, peer: &LinkPeer, header: &[u8], payload: Option<Payload>) {
        self.0.frame(peer, header, payload);
    }

    fn link_writable(&mut self, peer: &LinkPeer) {
        self.0.link_writable(peer);
    }

    fn close_link(&mut self, peer: LinkPeer) {
        self.0.close_link(peer);
    }
}

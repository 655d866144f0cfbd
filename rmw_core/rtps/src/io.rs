//! What the protocol needs from the world: clocks, datagram paths and links to local processes.
//!
//! The protocol calls these with its locks held, so none may block or call back into it.

use crate::{Moment, Timestamp};
use petrel_buffer::{Payload, PayloadMut};
use std::net::SocketAddr;
use std::sync::Arc;

/// How a [`Locator`] is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Protocol {
    Udp,
    Tcp,
}

/// An address at which a participant receives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Locator {
    pub protocol: Protocol,
    pub address: SocketAddr,
}

impl Locator {
    pub fn udp(address: SocketAddr) -> Self {
        Self { protocol: Protocol::Udp, address }
    }
}

/// Where a participant receives.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Locators {
    pub discovery: Vec<Locator>,
    pub discovery_multicast: Vec<Locator>,
    pub user: Vec<Locator>,
}

/// How widely an announcement is sent. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spread {
    /// The multicast group, and the first few ports of each static peer.
    Usual,
    /// The whole port range of each static peer.
    StaticRanges,
    /// This host's port range too.
    Everywhere,
}

/// The driver of one participant.
pub trait Environment: Send + Sync {
    /// The monotonic clock, the same for both ends of a [`Link`].
    fn now(&self) -> Moment;

    fn wall_time(&self) -> Timestamp;

    /// Asks for one call of `Participant::handle_timers` at `deadline`, in place of the call asked
    /// for before. The deadline may be past, or [`Moment::NEVER`].
    fn wake_at(&self, deadline: Moment);

    /// Sends a participant announcement wherever unknown peers may listen. `linked` has the
    /// locators of the peers that have a [`Link`], and so need no datagram.
    fn announce(&self, datagram: &[u8], spread: Spread, linked: &mut dyn Iterator<Item = &Locator>);

    /// A path to `locator`, or `None` if it is unusable or the discovery range forbids it.
    fn open(&self, locator: Locator) -> Option<Arc<dyn Path>>;

    /// The bytes that can wait in the socket for user data, as the kernel counts them.
    fn receive_buffer(&self) -> usize;

    /// Memory that a [`Link`] passes on without copying. `None` if a payload of this length is
    /// better copied, or if there is no such memory.
    fn take_shared(&self, len: usize) -> Option<PayloadMut>;
}

/// How far away an address is. Nearer is less.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// Loopback, or one of this host's own addresses.
    ThisHost,
    Subnet,
    Routed,
}

/// Carries datagrams to one address. It may lose, repeat and reorder them.
pub trait Path: Send + Sync {
    fn reach(&self) -> Reach;

    /// The largest datagram that travels without IP fragmentation; at most
    /// [`DATAGRAM_BYTES`](crate::limits::DATAGRAM_BYTES).
    fn max_datagram(&self) -> usize;

    /// Sends `bytes`, cut into datagrams of the given lengths. What the socket cannot take yet
    /// waits in a bounded queue.
    fn send(&self, bytes: &[u8], lengths: &[usize]);

    /// Whether datagrams are waiting in that queue.
    fn is_backlogged(&self) -> bool;
}

/// The most bytes in a frame's header.
pub const MAX_FRAME_HEADER: usize = 128;

/// How soon the other end must see a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// When its application next waits or takes. May be refused.
    Lazy,
    /// Now, whatever its application is doing. May be refused.
    Prompt,
    /// As `Prompt`, but never refused.
    Control,
    /// As `Control`, but it waits for `Link::flush` or the next frame that is not deferred.
    Deferred,
}

/// The link has no room. Its driver calls `Receiver::link_writable` when it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinkFull;

/// Carries frames to a Petrel participant on this host: all of them, once and in order.
pub trait Link: Send + Sync {
    fn send(
        &self,
        header: &[u8],
        payload: Option<&Payload>,
        urgency: Urgency,
    ) -> Result<(), LinkFull>;

    /// Sends the deferred frames.
    fn flush(&self);
}

//! The path between Petrel participants on one host, with no daemon and no file.
//!
//! Participants meet on abstract Unix sockets and keep one link to each other. A link starts on
//! its socket, and moves to a ring in shared memory once it is busy. Large payloads stay in the
//! sender's pool and are lent. If descriptors cannot be passed, it goes back to the socket. No lock
//! is shared between processes, and nothing waits for a peer.
//!
//! Locks nest in this order: the mesh, the list of rings, a link's inbound half, the protocol's
//! own, the list of all links, a link's outbound half, the pool.

mod agenda;
pub mod desk;
mod hub;
mod inbound;
mod lane;
mod lease;
pub mod limits;
mod memory;
mod mesh;
mod outbound;
mod outbox;
mod pool;
mod realm;
mod record;
mod ring;
mod signal;
mod socket;
#[cfg(all(test, not(loom)))]
mod tests;

use crate::poll::{Event, Interest};
use agenda::Task;
use hub::Hub;
use inbound::Inbound;
use limits::{SCAN_GAP, SHARED_FROM_BYTES, SLOTS, TRIM_PERIOD};
use mesh::Mesh;
use outbound::Outbound;
use parking_lot::{Mutex, RwLock};
use petrel_buffer::{HeapPool, Payload, PayloadMut};
use petrel_rtps::{GuidPrefix, Link};
use realm::Circle;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Duration;

const AGENDA_TOKEN: u64 = 0;
/// Connections take the tokens after this one.
const LISTENER_TOKEN: u64 = 1;

/// Takes what the links bring. It may use any [`Link`] and [`Local::take_shared`], but nothing
/// else of the [`Local`] that calls it.
pub trait Sink {
    type Peer: Send;

    /// `None` closes the link.
    fn open_link(&mut self, prefix: GuidPrefix, link: Arc<dyn Link>) -> Option<Self::Peer>;

    fn frame(&mut self, peer: &Self::Peer, header: &[u8], payload: Option<Payload>);

    /// A link that refused a frame has room again.
    fn link_writable(&mut self, peer: &Self::Peer);

    /// Comes after the last frame that the peer sent.
    fn close_link(&mut self, peer: Self::Peer);
}

/// Links and connections that were dropped, by cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// The peer broke the rules of the handshake, the socket or the ring.
    pub malformed: u64,
    /// The peer belongs to another user.
    pub refused: u64,
    /// Too much was waiting for the peer, or memory ran out.
    pub overflowed: u64,
}

/// Why a link cannot go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fault {
    /// Names what the peer sent.
    Malformed(&'static str),
    OutOfMemory,
}

/// The open links, for the threads that must not wait for the mesh.
struct Links<P> {
    all: Mutex<Vec<Arc<Outbound>>>,
    with_ring: RwLock<Vec<Arc<Inbound<P>>>>,
}

impl<P> Links<P> {
    fn remove(&self, link: &Arc<Inbound<P>>) {
        self.all.lock().retain(|other| !Arc::ptr_eq(other, link.outbound()));
        if link.has_ring() {
            self.with_ring.write().retain(|other| !Arc::ptr_eq(other, link));
        }
    }
}

/// One participant's end of the local path. `P` is what its [`Sink`] knows a peer by.
/// In a forked child it does nothing.
pub struct Local<P> {
    hub: Arc<Hub>,
    links: Arc<Links<P>>,
    mesh: Mutex<Option<Mesh<P>>>,
    realm: [u8; 4],
    slot: u16,
}

impl<P> Local<P> {
    /// Takes a slot in the domain. Payloads that arrive by copy go into `heap`.
    pub fn start(domain: u32, heap: Arc<HeapPool>) -> io::Result<Self> {
        let circle = Circle::of_this_process(domain)?;
        let hub = Arc::new(Hub::new(heap)?);
        hub.poller.add(hub.agenda.as_fd(), AGENDA_TOKEN, Interest::Arrival)?;
        let links = Arc::new(Links { all: Mutex::default(), with_ring: RwLock::default() });
        let mesh = Mesh::bind(hub.clone(), links.clone(), circle)?;
        Ok(Self {
            hub,
            links,
            realm: circle.realm,
            slot: mesh.slot(),
            mesh: Mutex::new(Some(mesh)),
        })
    }

    /// The same for all participants that can link, if they share a network namespace.
    pub fn realm(&self) -> [u8; 4] {
        self.realm
    }

    pub fn slot(&self) -> u16 {
        self.slot
    }

    /// Starts to link with the others, from the next [`Self::handle_events`] on.
    pub fn join(&self, prefix: GuidPrefix) -> io::Result<()> {
        self.mesh.lock().as_mut().ok_or(io::ErrorKind::NotConnected)?.join(prefix)
    }

    /// Readable for as long as [`Self::handle_events`] has work.
    pub fn events(&self) -> BorrowedFd<'_> {
        self.hub.poller.as_fd()
    }

    /// Does a bounded share of the work on sockets and timers.
    pub fn handle_events(&self, sink: &mut impl Sink<Peer = P>) {
        if self.hub.is_inherited() {
            return;
        }
        self.serve_mesh(sink);
        self.hub.log_warnings();
    }

    fn serve_mesh(&self, sink: &mut impl Sink<Peer = P>) {
        let mut mesh = self.mesh.lock();
        let mut events = [Event::NONE; 64];
        let events = self.hub.poller.wait(&mut events, Some(Duration::ZERO)).unwrap_or_default();
        let Some(mesh) = mesh.as_mut() else { return };
        // Sockets first, so that a process which restarts does not find its old link in the way.
        for event in events.iter().filter(|event| event.token() > LISTENER_TOKEN) {
            mesh.serve(event.token(), event.is_writable(), sink);
        }
        if events.iter().any(|event| event.token() == LISTENER_TOKEN) {
            mesh.accept(sink);
        }
        if events.iter().any(|event| event.token() == AGENDA_TOKEN) {
            for task in self.hub.agenda.take_due() {
                match task {
                    Task::Scan => mesh.scan(SCAN_GAP),
                    Task::Sweep => mesh.scan(SLOTS),
                    Task::Redial => mesh.redial(),
                    Task::Resume => mesh.resume(sink),
                    Task::Trim => self.trim(),
                    // Done once the mesh is unlocked.
                    Task::Warn => {}
                }
            }
        }
    }

    fn trim(&self) {
        self.reclaim();
        if self.hub.pool.trim() {
            self.hub.agenda.schedule(Task::Trim, TRIM_PERIOD);
        }
        self.links.all.lock().iter().for_each(|link| link.retire_segments());
    }

    fn reclaim(&self) {
        self.links.all.lock().iter().for_each(|link| link.reclaim());
    }

    /// An eventfd to watch by arrival and never to read. Whoever it wakes must [`Self::drain`].
    pub fn doorbell(&self) -> BorrowedFd<'_> {
        self.hub.doorbell.as_fd()
    }

    /// Whether [`Self::drain`] has work.
    #[inline]
    pub fn has_frames(&self) -> bool {
        !self.hub.is_inherited() && self.links.with_ring.read().iter().any(|link| link.is_due())
    }

    /// Delivers what each ring holds now. Later frames ring the doorbell as they deserve.
    pub fn drain(&self, sink: &mut impl Sink<Peer = P>) {
        if !self.hub.is_inherited() {
            let links = self.links.with_ring.read();
            links.iter().filter(|link| link.is_due()).for_each(|link| link.drain(sink));
        }
    }

    /// Has every frame ring the doorbell until [`Self::end_sleep`]. If frames wait already, it
    /// returns false and changes nothing.
    pub fn begin_sleep(&self) -> bool {
        let may_sleep = self.add_sleeper();
        if !may_sleep {
            self.end_sleep();
        }
        may_sleep
    }

    /// The caller drains next, since its wait may have swallowed the doorbell.
    pub fn end_sleep(&self) {
        if !self.hub.is_inherited() {
            let links = self.links.with_ring.read();
            self.hub.sleepers.leave(links.iter().filter_map(|link| link.watch()));
        }
    }

    fn add_sleeper(&self) -> bool {
        self.hub.is_inherited() || {
            let links = self.links.with_ring.read();
            self.hub.sleepers.enter(links.iter().filter_map(|link| link.watch()))
        }
    }

    /// Has every frame ring the doorbell, those that wait included, until [`Self::remove_eager`].
    pub fn add_eager(&self) {
        if !self.add_sleeper() {
            self.hub.doorbell.ring();
        }
    }

    pub fn remove_eager(&self) {
        self.end_sleep();
    }

    /// Memory that links lend instead of copying. `None` for a small payload, or if there is none.
    pub fn take_shared(&self, len: usize) -> Option<PayloadMut> {
        if len < SHARED_FROM_BYTES || self.hub.is_inherited() {
            return None;
        }
        self.hub.pool.reuse(len).or_else(|| {
            self.reclaim();
            self.hub.pool.reuse(len).or_else(|| self.hub.grow_pool(len))
        })
    }

    /// Whether the peers would get every accepted frame if this process ended now.
    pub fn is_flushed(&self) -> bool {
        self.hub.is_inherited() || self.links.all.lock().iter().all(|link| link.is_flushed())
    }

    /// Frees the slot, hangs up and drops every peer, without telling a sink.
    pub fn close(&self) {
        if !self.hub.is_inherited() {
            self.mesh.lock().take();
        }
    }

    pub fn counters(&self) -> Counters {
        self.hub.counters()
    }
}

impl<P> Drop for Local<P> {
    fn drop(&mut self) {
        if self.hub.is_inherited() {
            std::mem::forget((self.mesh.get_mut().take(), self.hub.clone()));
        }
    }
}

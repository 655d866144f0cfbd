//! Finds the other participants on this host, and keeps one link to each.
//!
//! Each listens on the abstract socket of its slot. Of two that exist, the later finds the earlier.

use super::agenda::Task;
use super::inbound::Inbound;
use super::limits::{CONNECTIONS, FIRST_REDIAL, LONGEST_REDIAL, RESUME_DELAY, SLOTS, SWEEP_DELAY};
use super::outbound::Outbound;
use super::outbox::Outbox;
use super::realm::{Circle, Hello};
use super::socket::Socket;
use super::{Fault, Hub, Links, Sink, LISTENER_TOKEN};
use crate::clock::now;
use crate::poll::Interest;
use petrel_rtps::{GuidPrefix, Link, Moment};
use rustix::io::Errno;
use std::collections::BTreeMap;
use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

/// A connection whose peer has not greeted yet. A stopped peer may take as long as it likes.
struct Handshake {
    socket: Socket,
    /// The slot that we connected to; `None` if the peer connected.
    dialed: Option<u16>,
    greeting: [u8; Hello::LEN],
    received: usize,
}

struct Neighbour<P> {
    hello: Hello,
    link: Arc<Inbound<P>>,
    is_in_ring_list: bool,
}

/// The last or next attempt to reach a slot again.
struct Redial {
    at: Moment,
    delay: Duration,
    is_pending: bool,
}

pub struct Mesh<P> {
    hub: Arc<Hub>,
    links: Arc<Links<P>>,
    circle: Circle,
    listener: Socket,
    me: Hello,
    /// Both by their token in the poller.
    handshakes: BTreeMap<u64, Handshake>,
    neighbours: BTreeMap<u64, Neighbour<P>>,
    last_token: u64,
    redials: BTreeMap<u16, Redial>,
}

impl<P> Mesh<P> {
    /// Takes the first free slot.
    pub fn bind(hub: Arc<Hub>, links: Arc<Links<P>>, circle: Circle) -> io::Result<Self> {
        let listener = Socket::new()?;
        for slot in 0..SLOTS {
            match listener.listen(&circle.address(slot)) {
                Err(Errno::ADDRINUSE) => continue,
                result => result?,
            }
            let me = Hello { slot, prefix: GuidPrefix::UNKNOWN };
            let (handshakes, neighbours, redials) = Default::default();
            let last_token = LISTENER_TOKEN;
            return Ok(Self {
                hub,
                links,
                circle,
                listener,
                me,
                handshakes,
                neighbours,
                last_token,
                redials,
            });
        }
        Err(io::Error::other(format!("all {SLOTS} local slots of the domain are taken")))
    }

    pub fn slot(&self) -> u16 {
        self.me.slot
    }

    pub fn join(&mut self, prefix: GuidPrefix) -> io::Result<()> {
        // By arrival, so that a connection which cannot be accepted is not reported over and over.
        self.hub.poller.add(self.listener.as_fd(), LISTENER_TOKEN, Interest::Arrival)?;
        self.me.prefix = prefix;
        self.hub.agenda.schedule(Task::Scan, Duration::ZERO);
        self.hub.agenda.schedule(Task::Sweep, SWEEP_DELAY);
        Ok(())
    }

    /// Connects to all lower slots, and to higher ones until `gap` in a row are empty.
    pub fn scan(&mut self, gap: u16) {
        let (mut spare, mut last_taken) = (None, self.me.slot);
        let known: Vec<u16> = self.known_slots().collect();
        for slot in 0..SLOTS {
            if slot > last_taken + gap {
                break;
            }
            match if known.contains(&slot) { Ok(true) } else { self.dial(slot, &mut spare) } {
                Ok(true) => last_taken = last_taken.max(slot),
                Ok(false) => {}
                Err(_) => {
                    self.hub.note_starvation();
                    return self.hub.agenda.schedule(Task::Sweep, SWEEP_DELAY);
                }
            }
        }
    }

    fn known_slots(&self) -> impl Iterator<Item = u16> + '_ {
        let dialed = self.handshakes.values().filter_map(|handshake| handshake.dialed);
        let linked = self.neighbours.values().map(|neighbour| neighbour.hello.slot);
        dialed.chain(linked).chain([self.me.slot])
    }

    /// Whether the slot is taken. `spare` keeps the socket of a refused attempt for the next.
    fn dial(&mut self, slot: u16, spare: &mut Option<Socket>) -> Result<bool, Errno> {
        let socket = spare.take().map_or_else(Socket::new, Ok)?;
        match socket.connect(&self.circle.address(slot)) {
            Err(Errno::CONNREFUSED) => {
                *spare = Some(socket);
                self.redials.remove(&slot);
                return Ok(false);
            }
            // Whoever of our own takes the slot later will find us.
            Ok(()) if !self.is_own_user(&socket) => {}
            Ok(()) if socket.send(&self.me.encode(&self.circle)) == Ok(Hello::LEN) => {
                if self.await_greeting(socket, Some(slot)).is_none() {
                    self.redial_later(slot);
                }
            }
            _ => self.redial_later(slot),
        }
        Ok(true)
    }

    fn is_own_user(&self, socket: &Socket) -> bool {
        let is_own = socket.peer_user() == Some(self.circle.user);
        if !is_own {
            self.hub.note_stranger();
        }
        is_own
    }

    fn await_greeting(&mut self, socket: Socket, dialed: Option<u16>) -> Option<u64> {
        if dialed.is_none() && self.handshakes.len() + self.neighbours.len() >= CONNECTIONS {
            return None;
        }
        self.last_token += 1;
        self.hub.poller.add(socket.as_fd(), self.last_token, Interest::Read).ok()?;
        let handshake = Handshake { socket, dialed, greeting: [0; Hello::LEN], received: 0 };
        self.handshakes.insert(self.last_token, handshake);
        Some(self.last_token)
    }

    fn redial_later(&mut self, slot: u16) {
        let now = now();
        let recent = self.redials.get(&slot).filter(|last| now - last.at < LONGEST_REDIAL);
        let delay = recent.map_or(FIRST_REDIAL, |last| LONGEST_REDIAL.min(2 * last.delay));
        self.redials.insert(slot, Redial { at: now + delay, delay, is_pending: true });
        self.hub.agenda.schedule(Task::Redial, delay);
    }

    pub fn redial(&mut self) {
        let (now, mut due) = (now(), Vec::new());
        for (slot, redial) in self.redials.iter_mut().filter(|(_, redial)| redial.is_pending) {
            redial.is_pending = redial.at > now;
            if redial.is_pending {
                self.hub.agenda.schedule(Task::Redial, redial.at - now);
            } else {
                due.push(*slot);
            }
        }
        for slot in due {
            if !self.known_slots().any(|known| known == slot) && self.dial(slot, &mut None).is_err()
            {
                self.redial_later(slot);
            }
        }
    }

    pub fn accept(&mut self, sink: &mut impl Sink<Peer = P>) {
        for _ in 0..CONNECTIONS {
            match self.listener.accept() {
                Ok(socket) if self.is_own_user(&socket) => {
                    if let Some(token) = self.await_greeting(socket, None) {
                        self.greet(token, sink);
                    }
                }
                Ok(_) | Err(Errno::CONNABORTED) => {}
                Err(Errno::AGAIN) => return,
                Err(_) => {
                    self.hub.note_starvation();
                    break;
                }
            }
        }
        self.hub.agenda.schedule(Task::Resume, RESUME_DELAY);
    }

    /// Tries again what lacked a descriptor.
    pub fn resume(&mut self, sink: &mut impl Sink<Peer = P>) {
        let starved = self.neighbours.iter().filter(|(_, neighbour)| neighbour.link.retry());
        for token in starved.map(|(token, _)| *token).collect::<Vec<_>>() {
            self.serve(token, true, sink);
        }
        self.accept(sink);
    }

    pub fn serve(&mut self, token: u64, is_writable: bool, sink: &mut impl Sink<Peer = P>) {
        let Some(neighbour) = self.neighbours.get_mut(&token) else {
            return self.greet(token, sink);
        };
        let link = neighbour.link.clone();
        if !link.serve(is_writable, sink) {
            let slot = neighbour.hello.slot;
            self.neighbours.remove(&token);
            self.links.remove(&link);
            if let Some(peer) = link.close() {
                sink.close_link(peer);
            }
            // The peer may live: a link is also dropped when one end has stopped for long.
            self.redial_later(slot);
        } else if link.has_ring() && !std::mem::replace(&mut neighbour.is_in_ring_list, true) {
            self.links.with_ring.write().push(link.clone());
            // A thread may have gone to sleep, or heard the doorbell, without knowing this ring.
            link.drain(sink);
        }
    }

    fn greet(&mut self, token: u64, sink: &mut impl Sink<Peer = P>) {
        let Some(mut handshake) = self.handshakes.remove(&token) else { return };
        let result = handshake.socket.receive_plain(&mut handshake.greeting[handshake.received..]);
        handshake.received += result.unwrap_or(0);
        let hello = match result {
            _ if handshake.received == Hello::LEN => {
                self.check_greeting(&handshake).map_err(|fault| self.hub.note_fault(fault)).ok()
            }
            Ok(1..) | Err(Errno::AGAIN) => {
                self.handshakes.insert(token, handshake);
                return;
            }
            Ok(0) | Err(_) => None,
        };
        match hello.filter(|hello| self.settle_rivals(hello, handshake.dialed.is_some())) {
            Some(hello) => self.open(token, handshake, hello, sink),
            None => {
                self.abandon(&handshake);
                if let Some(slot) = handshake.dialed {
                    self.redial_later(slot);
                }
            }
        }
    }

    fn check_greeting(&self, handshake: &Handshake) -> Result<Hello, Fault> {
        let hello = Hello::decode(&handshake.greeting, &self.circle)?;
        if hello.slot == self.me.slot
            || hello.prefix == self.me.prefix
            || handshake.dialed.is_some_and(|slot| slot != hello.slot)
        {
            return Err(Fault::Malformed("a greeting from the wrong participant"));
        }
        Ok(hello)
    }

    /// Whether a greeted connection is the one to keep. If an old link is in its way, the peer
    /// tries again after we have read that link to its end.
    fn settle_rivals(&mut self, hello: &Hello, is_ours: bool) -> bool {
        let mut linked = self.neighbours.values().map(|neighbour| neighbour.hello);
        if linked.any(|other| other.slot == hello.slot || other.prefix == hello.prefix) {
            return false;
        }
        let crossed = self.handshakes.iter().find(|(_, ours)| ours.dialed == Some(hello.slot));
        let Some((&token, _)) = crossed.filter(|_| !is_ours) else { return true };
        // Both have connected. The connection that the higher slot made wins.
        let theirs_wins = hello.slot > self.me.slot;
        if theirs_wins {
            self.handshakes.remove(&token).iter().for_each(|ours| self.abandon(ours));
        }
        theirs_wins
    }

    /// Closing alone would leave it open and in the poller while a child is being started.
    fn abandon(&self, handshake: &Handshake) {
        handshake.socket.hang_up();
        let _ = self.hub.poller.remove(handshake.socket.as_fd());
    }

    fn open(
        &mut self,
        token: u64,
        handshake: Handshake,
        hello: Hello,
        sink: &mut impl Sink<Peer = P>,
    ) {
        let (hub, socket) = (&self.hub, Arc::new(handshake.socket));
        // The answer leaves with the first frames, or not at all if the sink refuses the peer.
        let greeting = self.me.encode(&self.circle);
        let answer = if handshake.dialed.is_some() { &[][..] } else { &greeting };
        let outbox = Outbox::new(hub.clone(), socket.clone(), token, answer);
        let outbound = Arc::new(Outbound::new(hub.clone(), outbox));
        let Some(peer) = sink.open_link(hello.prefix, outbound.clone()) else {
            outbound.close();
            // The peer tries again, ever more rarely.
            let _ = hub.poller.remove(socket.as_fd());
            return;
        };
        outbound.flush();
        self.links.all.lock().push(outbound.clone());
        let link = Arc::new(Inbound::new(hub.clone(), socket, outbound, peer));
        self.neighbours.insert(token, Neighbour { hello, link, is_in_ring_list: false });
    }
}

impl<P> Drop for Mesh<P> {
    fn drop(&mut self) {
        // First, so that a peer which sees the hang-up finds nobody to connect to.
        self.listener.hang_up();
        let _ = self.hub.poller.remove(self.listener.as_fd());
        self.handshakes.values().for_each(|handshake| self.abandon(handshake));
        for Neighbour { link, .. } in self.neighbours.values() {
            self.links.remove(link);
            link.outbound().flush();
            link.close();
        }
    }
}

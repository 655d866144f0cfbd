//! The receiving half of a link: checks what the socket and the ring bring, and hands it on.

use super::agenda::Task;
use super::lease::{Borrower, Lease};
use super::limits::{
    DESCRIPTOR_TRIES, IDLE_BUFFER_BYTES, PAYLOAD_BYTES, READS_PER_TURN, READ_BYTES, RESUME_DELAY,
};
use super::outbound::Outbound;
use super::record::{Kind, Record};
use super::ring::Ring;
use super::signal::Signal;
use super::socket::{Received, Socket};
use super::{Fault, Hub, Sink};
use crate::fork::Private;
use parking_lot::Mutex;
use petrel_buffer::{Payload, View};
use petrel_rtps::MAX_FRAME_HEADER;
use rustix::fs::{fcntl_getfl, fstat, OFlags};
use std::mem::{replace, take};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

const OUT_OF_PLACE: Fault = Fault::Malformed("a record out of place");

/// What one read from the socket came to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    More,
    Dry,
    Starved,
    Ended,
}

#[derive(Default)]
struct State {
    /// The start of a record whose end the socket has yet to bring, and its descriptor.
    carried: Vec<u8>,
    file: Option<Private<OwnedFd>>,
    /// The start of a payload that comes in parts.
    parts: Vec<u8>,
    borrower: Option<Borrower>,
    has_passed_doorbell: bool,
    is_starved: bool,
    /// How often the descriptor that it is starved of has been tried again.
    tries: u32,
    /// The peer has been told to use the socket alone. The ring is not read any further.
    has_declined: bool,
    is_broken: bool,
    /// What the peer has said on the socket, and is not dealt with yet.
    must_drain: bool,
    owes_room: bool,
    has_room: bool,
}

pub struct Inbound<P> {
    hub: Arc<Hub>,
    socket: Arc<Socket>,
    outbound: Arc<Outbound>,
    ring: OnceLock<Arc<Ring>>,
    /// How far the ring is read. Written under the lock.
    position: AtomicU64,
    /// The ring cannot be read on for now, so nobody should spin on it.
    is_stuck: AtomicBool,
    /// Held in calls to the sink, which keeps the frames in order.
    state: Mutex<(Option<P>, State)>,
}

impl<P> Inbound<P> {
    pub fn new(hub: Arc<Hub>, socket: Arc<Socket>, outbound: Arc<Outbound>, peer: P) -> Self {
        let (ring, position, is_stuck) = Default::default();
        let state = Mutex::new((Some(peer), State::default()));
        Self { hub, socket, outbound, ring, position, is_stuck, state }
    }

    pub fn outbound(&self) -> &Arc<Outbound> {
        &self.outbound
    }

    pub fn has_ring(&self) -> bool {
        self.ring.get().is_some()
    }

    /// Whether it waits for a descriptor, and should be served again. One that will not come, as
    /// under SELinux, must not hold up the link for ever, so after a few calls it is declined.
    pub fn retry(&self) -> bool {
        let state = &mut self.state.lock().1;
        state.tries += u32::from(state.is_starved);
        if state.tries > DESCRIPTOR_TRIES && !replace(&mut state.has_declined, true) {
            (state.file, state.borrower) = (None, None);
            self.is_stuck.store(true, Relaxed);
            self.outbound.notify(Kind::Decline);
            self.hub.note_decline();
        }
        state.is_starved
    }

    /// The ring's signal and how far it is read, if it can be read.
    #[inline]
    pub fn watch(&self) -> Option<(&Signal, u64)> {
        let ring = self.ring.get().filter(|_| !self.is_stuck.load(Relaxed))?;
        Some((ring.signal(), self.position.load(Relaxed)))
    }

    #[inline]
    pub fn is_due(&self) -> bool {
        self.watch().is_some_and(|(signal, read)| self.hub.sleepers.is_due(signal, read))
    }

    /// Delivers what the ring holds now.
    pub fn drain(&self, sink: &mut impl Sink<Peer = P>) {
        self.take_turn(sink, |turn| turn.settle());
    }

    /// Delivers what the socket and the ring hold. False once the link has nothing more to give.
    pub fn serve(&self, is_writable: bool, sink: &mut impl Sink<Peer = P>) -> bool {
        let flow = self.take_turn(sink, |turn| {
            turn.state.has_room |= is_writable;
            let mut flow = Flow::More;
            for _ in 0..READS_PER_TURN {
                flow = turn.read_socket()?;
                if flow != Flow::More {
                    break;
                }
            }
            turn.settle().map(|()| flow)
        });
        flow.is_some_and(|flow| flow != Flow::Ended)
    }

    fn take_turn<S: Sink<Peer = P>, T>(
        &self,
        sink: &mut S,
        work: impl FnOnce(&mut Turn<'_, S>) -> Result<T, Fault>,
    ) -> Option<T> {
        let (peer, state) = &mut *self.state.lock();
        let peer = peer.as_ref().filter(|_| !state.is_broken)?;
        let result = work(&mut Turn { link: self, state, peer, sink });
        if let Err(fault) = result {
            self.hub.note_fault(fault);
            state.is_broken = true;
            self.is_stuck.store(true, Relaxed);
            self.outbound.close();
        }
        result.ok()
    }

    /// Hangs up. No frame is delivered after this.
    pub fn close(&self) -> Option<P> {
        let (peer, _state) = take(&mut *self.state.lock());
        self.is_stuck.store(true, Relaxed);
        self.outbound.close();
        let _ = self.hub.poller.remove(self.socket.as_fd());
        peer
    }
}

/// One thread's hold on a link.
struct Turn<'a, S: Sink> {
    link: &'a Inbound<S::Peer>,
    state: &'a mut State,
    peer: &'a S::Peer,
    sink: &'a mut S,
}

impl<S: Sink> Turn<'_, S> {
    /// Drains the ring, and acts on what the socket has brought before or meanwhile.
    fn settle(&mut self) -> Result<(), Fault> {
        if let Some(ring) = self.link.ring.get().filter(|_| !self.state.has_declined) {
            loop {
                self.state.must_drain = false;
                let is_stuck = !self.read_ring(ring)?;
                if self.link.is_stuck.load(Relaxed) != is_stuck {
                    self.link.is_stuck.store(is_stuck, Relaxed);
                    // Sleepers have passed over this ring, so its requests are renewed once more.
                    self.state.must_drain = true;
                }
                if is_stuck || !self.state.must_drain {
                    break;
                }
            }
            if !self.link.is_stuck.load(Relaxed) && take(&mut self.state.owes_room) {
                self.link.outbound.notify(Kind::Room);
            }
        }
        if take(&mut self.state.has_room) && self.link.outbound.resume() {
            self.sink.link_writable(self.peer);
        }
        Ok(())
    }

    /// False if a frame must wait for a segment that there is no descriptor for.
    fn read_ring(&mut self, ring: &Ring) -> Result<bool, Fault> {
        let (start, end) =
            (self.link.position.load(Relaxed), self.link.hub.sleepers.renew(ring.signal()));
        let mut batch = ring.read(start, end)?;
        let mut position = start;
        while let Some(record) = batch.next_record()? {
            if record.kind != Kind::Lease {
                self.accept_copy(&record)?;
            } else if !self.accept_lease(&record)? {
                break;
            }
            position = batch.position();
        }
        if position != start {
            ring.release(position);
            self.link.position.store(position, Relaxed);
        }
        if position != end && !self.state.is_starved {
            return Err(Fault::Malformed("a ring that ends in no frame"));
        }
        Ok(position == end)
    }

    fn accept_lease(&mut self, record: &Record<'_>) -> Result<bool, Fault> {
        let lease = Lease::decode(record)?;
        // A segment is in the socket before any frame names it.
        while !self.borrower()?.knows(lease.segment) {
            match self.read_socket()? {
                Flow::More => {}
                Flow::Starved => return Ok(false),
                Flow::Dry | Flow::Ended => return Err(Fault::Malformed("an unknown segment")),
            }
        }
        let heap = &self.link.hub.heap;
        let payload = self.borrower()?.borrow(lease, heap)?;
        self.deliver(record.header, Some(payload));
        Ok(true)
    }

    fn borrower(&mut self) -> Result<&mut Borrower, Fault> {
        self.state.borrower.as_mut().ok_or(OUT_OF_PLACE)
    }

    #[inline]
    fn accept_copy(&mut self, record: &Record<'_>) -> Result<(), Fault> {
        let heap = &self.link.hub.heap;
        let payload = match record.kind {
            Kind::Bare => None,
            Kind::Part => return self.add_part(record.body),
            Kind::Frame if self.state.parts.is_empty() => Some(heap.copy(record.body)),
            Kind::Frame => {
                self.add_part(record.body)?;
                Some(heap.copy(take(&mut self.state.parts)[..].into()))
            }
            _ => return Err(OUT_OF_PLACE),
        };
        self.deliver(
            record.header,
            payload.map(|copy| copy.ok_or(Fault::OutOfMemory)).transpose()?,
        );
        Ok(())
    }

    /// Memory grows with the bytes that have arrived, as no record claims a total.
    fn add_part(&mut self, part: View<'_>) -> Result<(), Fault> {
        let parts = &mut self.state.parts;
        let start = parts.len();
        if start + part.len() > PAYLOAD_BYTES {
            return Err(Fault::Malformed("a payload that is too large"));
        }
        parts.try_reserve(part.len()).map_err(|_| Fault::OutOfMemory)?;
        parts.resize(start + part.len(), 0);
        part.copy_to(&mut parts[start..]);
        Ok(())
    }

    #[inline]
    fn deliver(&mut self, header: View<'_>, payload: Option<Payload>) {
        let copy = &mut [0; MAX_FRAME_HEADER][..header.len()];
        header.copy_to(copy);
        self.sink.frame(self.peer, copy, payload);
    }

    #[inline(never)]
    fn read_socket(&mut self) -> Result<Flow, Fault> {
        let mut buffer = [0; READ_BYTES];
        let received = match self.state.has_declined {
            true => self.link.socket.receive_bytes(&mut buffer),
            false => self.link.socket.receive(&mut buffer)?,
        };
        let flow = match received {
            Received::Bytes(len, file) => {
                self.accept_bytes(&buffer[..len], file).map(|()| Flow::More)?
            }
            Received::Nothing => Flow::Dry,
            Received::Starved => Flow::Starved,
            Received::End => Flow::Ended,
        };
        let is_starved = flow == Flow::Starved;
        if replace(&mut self.state.is_starved, is_starved) != is_starved {
            self.state.tries = 0;
            self.link.outbound.set_paused(is_starved);
        }
        if is_starved {
            self.link.hub.note_starvation();
            self.link.hub.agenda.schedule(Task::Resume, RESUME_DELAY);
        }
        Ok(flow)
    }

    fn accept_bytes(&mut self, new: &[u8], file: Option<Private<OwnedFd>>) -> Result<(), Fault> {
        const STRAY: Fault = Fault::Malformed("a descriptor without a record");
        if file.is_some_and(|file| self.state.file.replace(file).is_some()) {
            return Err(STRAY);
        }
        let mut bytes = take(&mut self.state.carried);
        bytes.extend_from_slice(new);
        let mut used = 0;
        while let Some(record) = Record::parse(bytes[used..].into())? {
            self.accept_from_socket(&record)?;
            used += record.size();
        }
        bytes.drain(..used);
        if bytes.is_empty() {
            bytes.shrink_to(IDLE_BUFFER_BYTES);
            if self.state.file.is_some() {
                return Err(STRAY);
            }
        }
        self.state.carried = bytes;
        Ok(())
    }

    fn accept_from_socket(&mut self, record: &Record<'_>) -> Result<(), Fault> {
        let has_declined = self.state.has_declined;
        match (record.kind, self.link.has_ring() && !has_declined) {
            (Kind::Decline, _) => {
                self.link.outbound.leave_ring()?;
                self.state.has_room = true;
            }
            // The peer sent these before it knew.
            (
                Kind::Ring
                | Kind::Doorbell
                | Kind::Segment
                | Kind::Retire
                | Kind::Wake
                | Kind::Full,
                _,
            ) if has_declined => {}
            (Kind::Ring, false) => {
                let ring = Arc::new(Ring::open(self.take_file()?.as_fd())?);
                self.state.borrower =
                    Some(Borrower::new(self.link.ring.get_or_init(|| ring).clone()));
                self.offer_doorbell();
            }
            (Kind::Doorbell, _) => self.accept_doorbell()?,
            (Kind::Room, _) => self.state.has_room = true,
            (_, false) => self.accept_copy(record)?,
            (Kind::Segment, true) => {
                let ([number], file) = (record.numbers()?, self.take_file()?);
                self.borrower()?.add_segment(number, file.as_fd())?;
            }
            (Kind::Retire, true) => {
                let [number] = record.numbers()?;
                self.borrower()?.retire(number);
            }
            (Kind::Wake | Kind::Full, true) => {
                self.state.must_drain = true;
                self.state.owes_room |= record.kind == Kind::Full;
                self.offer_doorbell();
            }
            (_, true) => return Err(OUT_OF_PLACE),
        }
        Ok(())
    }

    fn take_file(&mut self) -> Result<Private<OwnedFd>, Fault> {
        self.state.file.take().ok_or(Fault::Malformed("a record without its descriptor"))
    }

    fn offer_doorbell(&mut self) {
        if !self.state.has_passed_doorbell {
            self.state.has_passed_doorbell = self.link.outbound.pass_doorbell();
        }
    }

    /// A write to a pipe, a socket or a file could block, raise a signal or do harm.
    fn accept_doorbell(&mut self) -> Result<(), Fault> {
        let file = self.take_file()?;
        let device = |file| fstat(file).map(|status| status.st_dev);
        if device(file.as_fd()) != device(self.link.hub.doorbell.as_fd())
            || !fcntl_getfl(&*file).is_ok_and(|flags| flags.contains(OFlags::NONBLOCK))
        {
            return Err(Fault::Malformed("a doorbell that is no eventfd"));
        }
        self.link.outbound.set_doorbell(file);
        Ok(())
    }
}

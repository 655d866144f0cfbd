//! The sending half of a link: one order of frames, over the socket first and a ring later.

use super::lane::{Lane, Lending};
use super::lease::charge;
use super::limits::{
    FRAMES_BEFORE_RING, PART_BYTES, RING_PAYLOAD_BYTES, SHARED_FROM_BYTES, WAITING_BYTES,
};
use super::outbox::Outbox;
use super::record::{Kind, Record};
use super::{Fault, Hub};
use crate::fork::Private;
use parking_lot::Mutex;
use petrel_buffer::Payload;
use petrel_rtps::{Link, LinkFull, Urgency, MAX_FRAME_HEADER};
use std::collections::VecDeque;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::Arc;

/// A frame that was accepted but has not fitted yet.
struct Waiting {
    header: Box<[u8]>,
    payload: Option<Payload>,
    /// The bytes of the payload that have gone as parts.
    sent: usize,
    /// What it counts towards `WAITING_BYTES`.
    charge: usize,
}

struct Sender {
    outbox: Outbox,
    lane: Option<Box<Lane>>,
    frames_on_socket: u32,
    waiting: VecDeque<Waiting>,
    waiting_bytes: usize,
    has_refused: bool,
    /// The peer cannot take descriptors, so there will be no ring.
    is_declined: bool,
}

/// Its lock is taken last, after the protocol's, and is never held in a call to a sink.
pub struct Outbound {
    hub: Arc<Hub>,
    may_have_leases: AtomicBool,
    sender: Mutex<Sender>,
}

impl Link for Outbound {
    fn send(
        &self,
        header: &[u8],
        payload: Option<&Payload>,
        urgency: Urgency,
    ) -> Result<(), LinkFull> {
        assert!(header.len() <= MAX_FRAME_HEADER);
        if self.hub.is_inherited() {
            return Ok(());
        }
        let sender = &mut *self.sender.lock();
        // The protocol hears of the end through `close_link`.
        if sender.outbox.is_closed() {
            return Ok(());
        }
        let (len, may_refuse) =
            (payload.map_or(0, Payload::len), matches!(urgency, Urgency::Lazy | Urgency::Prompt));
        if sender.lane.is_none() && !sender.is_declined {
            sender.consider_ring(len, may_refuse);
        }
        if len >= SHARED_FROM_BYTES {
            self.may_have_leases.store(true, Relaxed);
        }
        let mut sent = 0;
        if sender.waiting.is_empty() && sender.put(header, payload, &mut sent, &self.hub) {
            sender.finish(urgency);
            return Ok(());
        }
        sender.ask_for_room();
        if may_refuse && sent == 0 {
            sender.has_refused = true;
            return Err(LinkFull);
        }
        let charge = 2 * MAX_FRAME_HEADER + charge(len);
        sender.queue(Waiting { header: header.into(), payload: payload.cloned(), sent, charge });
        Ok(())
    }

    fn flush(&self) {
        if !self.hub.is_inherited() {
            self.sender.lock().publish();
        }
    }
}

impl Outbound {
    pub fn new(hub: Arc<Hub>, outbox: Outbox) -> Self {
        let sender = Sender {
            outbox,
            lane: None,
            frames_on_socket: 0,
            waiting: VecDeque::new(),
            waiting_bytes: 0,
            has_refused: false,
            is_declined: false,
        };
        Self { hub, may_have_leases: AtomicBool::new(false), sender: Mutex::new(sender) }
    }

    /// Goes on after the socket or the ring has made room. True if the protocol waits to hear so.
    pub fn resume(&self) -> bool {
        let sender = &mut *self.sender.lock();
        sender.outbox.unblock();
        if let Some(lane) = &mut sender.lane {
            lane.note_room();
            self.may_have_leases.store(true, Relaxed);
        }
        while let Some(mut frame) = sender.waiting.pop_front() {
            if !sender.put(&frame.header, frame.payload.as_ref(), &mut frame.sent, &self.hub) {
                sender.waiting.push_front(frame);
                sender.ask_for_room();
                return false;
            }
            sender.waiting_bytes -= frame.charge;
            sender.finish(Urgency::Deferred);
        }
        sender.waiting.shrink_to_fit();
        sender.publish();
        std::mem::take(&mut sender.has_refused)
    }

    /// Goes back to the socket for good, with all that the peer has left in the ring. A
    /// [`Self::resume`] must follow.
    pub fn leave_ring(&self) -> Result<(), Fault> {
        let sender = &mut *self.sender.lock();
        sender.is_declined = true;
        let Some(mut lane) = sender.lane.take() else { return Ok(()) };
        let mut frames = VecDeque::new();
        // The ring and the leases have bounds of their own, which may be above that of the queue.
        let recalled = lane.recall(&self.hub.heap, |header, payload| {
            frames.push_back(Waiting { header: header.into(), payload, sent: 0, charge: 0 });
        });
        // No later frame may pass those that are lost.
        let unread_parts = recalled.map_err(|fault| {
            sender.outbox.close();
            fault
        })?;
        if let Some(begun) = sender.waiting.front_mut() {
            begun.sent = begun.sent.saturating_sub(unread_parts);
        }
        frames.append(&mut sender.waiting);
        sender.waiting = frames;
        Ok(())
    }

    /// Takes back the payloads that the peer has finished with.
    pub fn reclaim(&self) {
        if self.may_have_leases.load(Relaxed) {
            let mut sender = self.sender.lock();
            let has_leases = sender.lane.as_mut().is_some_and(|lane| lane.reclaim());
            self.may_have_leases.store(has_leases, Relaxed);
        }
    }

    pub fn retire_segments(&self) {
        if let Sender { lane: Some(lane), outbox, .. } = &mut *self.sender.lock() {
            lane.retire_segments(outbox);
        }
    }

    pub fn set_doorbell(&self, doorbell: Private<OwnedFd>) {
        if let Some(lane) = &mut self.sender.lock().lane {
            lane.set_doorbell(doorbell);
        }
    }

    pub fn pass_doorbell(&self) -> bool {
        self.sender.lock().outbox.pass(Kind::Doorbell, &[], self.hub.doorbell.as_fd())
    }

    pub fn notify(&self, kind: Kind) {
        self.sender.lock().outbox.notify(kind, &[]);
    }

    pub fn set_paused(&self, is_paused: bool) {
        self.sender.lock().outbox.set_paused(is_paused);
    }

    /// Sends what is deferred, and tells whether the peer can get every frame without us.
    pub fn is_flushed(&self) -> bool {
        let mut sender = self.sender.lock();
        sender.publish();
        sender.outbox.is_closed() || (sender.waiting.is_empty() && sender.outbox.is_empty())
    }

    pub fn close(&self) {
        let mut sender = self.sender.lock();
        sender.outbox.close();
        let mut lane = sender.lane.take();
        let waiting = std::mem::take(&mut sender.waiting);
        drop(sender);
        if let Some(lane) = &mut lane {
            lane.reclaim();
        }
        drop(waiting);
    }
}

impl Sender {
    /// Most links carry discovery and little else, and are cheaper without a ring.
    fn consider_ring(&mut self, len: usize, is_data: bool) {
        self.frames_on_socket += u32::from(is_data);
        let is_worth_it = self.frames_on_socket > FRAMES_BEFORE_RING || len >= RING_PAYLOAD_BYTES;
        if is_worth_it && self.waiting.is_empty() {
            self.frames_on_socket = 0;
            self.lane = Lane::open(&mut self.outbox);
        }
    }

    /// Writes as much of a frame as fits, past the `sent` bytes of its payload. True if all did.
    #[inline]
    fn put(
        &mut self,
        header: &[u8],
        payload: Option<&Payload>,
        sent: &mut usize,
        hub: &Hub,
    ) -> bool {
        let Some(payload) = payload else {
            return self.push(&Record::new(Kind::Bare, header, [][..].into()));
        };
        if let (Some(lane), 0, SHARED_FROM_BYTES..) = (&mut self.lane, *sent, payload.len()) {
            match lane.lend(header, payload, hub, &mut self.outbox) {
                Lending::Done => return true,
                Lending::Full => return false,
                Lending::Impossible => {}
            }
        }
        loop {
            let end = payload.len().min(*sent + PART_BYTES);
            let body = payload.view().get(*sent..end).expect("the range is inside the payload");
            if end == payload.len() {
                return self.push(&Record::new(Kind::Frame, header, body));
            }
            if !self.push(&Record::new(Kind::Part, &[], body)) {
                return false;
            }
            *sent = end;
        }
    }

    #[inline]
    fn push(&mut self, record: &Record<'_>) -> bool {
        match &mut self.lane {
            Some(lane) => lane.push(record),
            None => self.outbox.push(record),
        }
    }

    #[inline]
    fn finish(&mut self, urgency: Urgency) {
        if let (Some(lane), false) = (&mut self.lane, urgency == Urgency::Lazy) {
            lane.mark_urgent();
        }
        if urgency != Urgency::Deferred {
            self.publish();
        }
    }

    #[inline]
    fn publish(&mut self) {
        match &mut self.lane {
            Some(lane) => lane.publish(&mut self.outbox),
            None => drop(self.outbox.flush()),
        }
    }

    /// A full socket reports its own room.
    fn ask_for_room(&mut self) {
        if let Some(lane) = &mut self.lane {
            lane.ask_for_room(&mut self.outbox);
        }
    }

    fn queue(&mut self, frame: Waiting) {
        self.waiting_bytes += frame.charge;
        self.waiting.push_back(frame);
        if self.waiting_bytes > WAITING_BYTES {
            self.outbox.overflow();
        }
    }
}

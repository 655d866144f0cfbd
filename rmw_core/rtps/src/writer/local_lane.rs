//! Delivery to one reader on this host, where nothing is lost on the way.

use super::queue::{Grace, Queue};
use super::terms::{Audience, Books, Place, Subscriber, Terms};
use crate::change::Change;
use crate::frame::{self, Signal};
use crate::turn::Turn;
use crate::wire::Pair;
use crate::*;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::Arc;

pub(super) struct LocalLane {
    pub subscriber: Subscriber,
    pub place: Place<Arc<Reader>>,
    pub unsent: Queue,
    /// The reader is full.
    pub is_paused: bool,
    pub acknowledged: SequenceNumber,
    pair: Pair,
    urgency: Urgency,
    sent: SequenceNumber,
    confirming: SequenceNumber,
    /// Since the last sample that was sent.
    dropped: u32,
}

impl LocalLane {
    pub fn new(
        subscriber: Subscriber,
        place: Place<Arc<Reader>>,
        terms: &Terms,
        books: &Books,
    ) -> Self {
        let (offered, requested) = (&terms.data.qos, &subscriber.data.qos);
        // These are what a reader's process must see while its application is busy.
        let is_timed = requested.deadline != INFINITE
            || !requested.minimum_separation.is_zero()
            || offered.lease_duration != INFINITE;
        let urgency = match terms.entity().is_builtin() {
            true if terms.is_deferred() => Urgency::Deferred,
            true => Urgency::Control,
            false if is_timed || requested.is_durable() => Urgency::Prompt,
            false => Urgency::Lazy,
        };
        let mut unsent = Queue::new(terms.depth);
        if requested.is_durable() {
            let wanted = books.history.iter().filter(|old| subscriber.wants(old, Audience::All));
            wanted.for_each(|old| unsent.push(old.clone()));
        }
        Self {
            pair: Pair { reader: subscriber.data.guid.entity, writer: terms.entity() },
            subscriber,
            place,
            unsent,
            is_paused: false,
            acknowledged: 0,
            urgency,
            sent: 0,
            confirming: 0,
            dropped: 0,
        }
    }

    #[inline]
    pub fn offer(&mut self, change: &Change, terms: &Terms, books: &mut Books, turn: &mut Turn) {
        if self.unsent.is_empty() && self.send(change, terms, turn) {
            return;
        }
        self.unsent.push(change.clone());
        self.pump(terms, books, turn);
    }

    pub fn pump(&mut self, terms: &Terms, books: &mut Books, turn: &mut Turn) {
        let max_bytes = terms.max_bytes(self.subscriber.is_reliable());
        let dropped = self.unsent.trim(Grace::UNSENT, max_bytes, turn.now);
        self.dropped = self.dropped.saturating_add(dropped as u32);
        terms.note_trimmed(dropped, books);
        while let Some(change) = self.unsent.first().cloned() {
            if change.expires > turn.now && !self.send(&change, terms, turn) {
                break;
            }
            self.unsent.pop();
        }
        if books.awaited.is_some() && self.subscriber.is_reliable() && self.confirming < self.sent {
            self.confirming = self.sent;
            self.signal(Signal::Confirm, terms, turn);
        }
    }

    #[inline]
    fn send(&mut self, change: &Change, terms: &Terms, turn: &mut Turn) -> bool {
        if self.is_paused {
            return false;
        }
        match &self.place {
            Place::Here(reader) => {
                let writer = terms.data.guid;
                self.is_paused = !reader.receive_local(writer, change.clone(), self.dropped, turn);
            }
            Place::At(peer) => {
                let Some(link) = peer.link() else { return false };
                // Links are drained one by one, so samples left in several would change order.
                let urgency = match self.urgency {
                    Urgency::Lazy if terms.has_rivals.load(Relaxed) => Urgency::Prompt,
                    urgency => urgency,
                };
                let send = || frame::send_sample(link, self.pair, change, self.dropped, urgency);
                if send().is_err() {
                    peer.block(&terms.writer);
                    if send().is_err() {
                        return false;
                    }
                }
            }
        }
        (self.sent, self.dropped) = (change.sequence, 0);
        true
    }

    pub fn signal(&mut self, signal: Signal, terms: &Terms, turn: &mut Turn) {
        match (&self.place, signal) {
            (Place::Here(reader), Signal::Alive) => reader.note_alive(terms.data.guid, turn),
            (Place::Here(_), _) => self.acknowledged = self.sent,
            (Place::At(peer), _) => {
                if let Some(link) = peer.link() {
                    frame::send_signal(link, self.pair, signal, self.sent);
                }
            }
        }
    }

    pub fn has_acknowledged(&self, sequence: SequenceNumber) -> bool {
        let is_sent = self.unsent.first().map_or(true, |first| first.sequence > sequence);
        !self.subscriber.is_reliable() || is_sent && self.acknowledged >= self.sent.min(sequence)
    }

    pub fn via(&self) -> Via {
        match self.place {
            Place::Here(_) => Via::Direct,
            Place::At(_) => Via::Local,
        }
    }
}

//! A writer's readers: how they come and go, and what they say.

use super::terms::Subscriber;
use super::*;
use crate::peer::Peer;
use crate::service::{pair_tag, Reply};
use crate::wire::ToWriter;

impl State {
    pub(super) fn local_lane(&mut self, reader: Guid) -> Option<&mut LocalLane> {
        self.local.iter_mut().find(|lane| lane.subscriber.data.guid == reader)
    }

    /// The lane of a remote reader, and its place in that lane.
    fn find_remote(&self, reader: Guid) -> Option<(usize, usize)> {
        self.remote.iter().enumerate().find_map(|(lane_index, lane)| {
            let readers = (lane.peer.prefix == reader.prefix).then_some(&lane.readers)?;
            Some((lane_index, readers.iter().position(|r| r.subscriber.data.guid == reader)?))
        })
    }

    fn subscribers(&self) -> impl Iterator<Item = &Subscriber> {
        let remote = self.remote.iter().flat_map(|lane| &lane.readers);
        self.local.iter().map(|lane| &lane.subscriber).chain(remote.map(|r| &r.subscriber))
    }

    fn can_deliver(&self, reply: &Reply) -> bool {
        self.subscribers().any(|subscriber| {
            subscriber.is_among(reply.audience)
                && reply.tag.as_ref().map_or(true, |tag| pair_tag(&subscriber.data) == &tag[..])
        })
    }
}

impl Writer {
    pub fn matched_count(&self) -> usize {
        self.state.lock().board.matched()
    }

    /// The matched readers, and how each is reached.
    pub fn matches(&self) -> Vec<(Guid, Via)> {
        let state = self.state.lock();
        let local = state.local.iter().map(|lane| (lane.subscriber.data.guid, lane.via()));
        let remote = state.remote.iter().flat_map(|lane| {
            lane.readers.iter().map(|r| (r.subscriber.data.guid, lane.peer.via(lane.route)))
        });
        local.chain(remote).collect()
    }

    /// Adds a compatible reader, or takes in its changed announcement. Answers whether it is new.
    pub(crate) fn add_reader(
        &self,
        data: &Arc<EndpointData>,
        place: Place<Arc<Reader>>,
        turn: &mut Turn,
    ) -> bool {
        let terms = &self.terms;
        let subscriber = self.subscriber(data, &place);
        let state = &mut *self.state.lock();
        if let Some(lane) = state.local_lane(data.guid) {
            lane.subscriber = subscriber;
            return false;
        }
        if let Some((lane, index)) = state.find_remote(data.guid) {
            state.remote[lane].readers[index].subscriber = subscriber;
            return false;
        }
        if state.is_closed && state.held.is_empty() {
            return false;
        }
        // Raised before anything is sent, so that no answer can overtake the match.
        self.has_audience.store(true, Ordering::Relaxed);
        match place {
            Place::At(peer) if peer.link().is_none() => {
                let index = self.lane_for(state, peer, data);
                state.remote[index].add(subscriber, terms, &state.books);
                state.remote[index].pump(terms, &mut state.books, turn);
            }
            place => {
                let mut lane = LocalLane::new(subscriber, place, terms, &state.books);
                lane.pump(terms, &mut state.books, turn);
                state.local.push(lane);
            }
        }
        self.note_matches(state, (1, 1), data.guid, turn);
        for reply in state.held.take() {
            self.reply_in(state, reply, turn);
        }
        true
    }

    fn subscriber(&self, data: &Arc<EndpointData>, place: &Place<Arc<Reader>>) -> Subscriber {
        let vendor = match place {
            Place::Here(_) => None,
            Place::At(peer) => Some(peer.vendor),
        };
        // Only another Petrel is sure to mean by a filter what we do.
        let filter = data.filter.as_ref().filter(|_| vendor == Some(VendorId::PETREL));
        let Terms { role, context, .. } = &self.terms;
        Subscriber {
            filter: filter
                .and_then(|filter| self.sample_type.as_ref()?.compile_filter(filter).ok()),
            speaks_cyclone: vendor.is_some_and(|vendor| role.speaks_cyclone(vendor, context)),
            data: data.clone(),
        }
    }

    fn lane_for(&self, state: &mut State, peer: Arc<Peer>, reader: &EndpointData) -> usize {
        let route = peer.route(reader);
        let is_same = |lane: &DatagramLane| Arc::ptr_eq(&lane.peer, &peer) && lane.route == route;
        state.remote.iter().position(is_same).unwrap_or_else(|| {
            state.remote.push(DatagramLane::new(peer, route, &self.terms, &state.books));
            state.remote.len() - 1
        })
    }

    pub(crate) fn remove_reader(&self, reader: Guid, turn: &mut Turn) {
        let state = &mut *self.state.lock();
        if let Some(index) = state.local.iter().position(|l| l.subscriber.data.guid == reader) {
            state.local.swap_remove(index);
        } else if let Some((lane, index)) = state.find_remote(reader) {
            state.remote[lane].remove(index);
            if state.remote[lane].readers.is_empty() {
                state.remote.swap_remove(lane);
            }
        } else {
            return;
        }
        self.note_matches(state, (0, -1), reader, turn);
        self.report_progress(state, turn);
    }

    /// Drops every lane, and with them the references to peers and readers.
    pub(crate) fn disconnect(&self, turn: &mut Turn) {
        let state = &mut *self.state.lock();
        (state.is_closed, state.local, state.remote) = (true, Vec::new(), Vec::new());
        state.books.history = Queue::new(0);
        state.books.traffic.dropped += state.held.take().len() as u64;
        self.report_progress(state, turn);
    }

    fn note_matches(&self, state: &mut State, by: (i64, i64), reader: Guid, turn: &mut Turn) {
        state.board.record(Status::Matched, by, reader, turn);
        let has_audience = state.board.matched() > 0 || self.terms.data.qos.is_durable();
        let has_links = state.local.iter().rev().any(|lane| lane.via() == Via::Local);
        self.has_audience.store(has_audience, Ordering::Relaxed);
        self.has_links.store(has_links, Ordering::Relaxed);
        if matches!(self.terms.role, Role::Client { .. }) {
            turn.raise(&state.board.observer, Status::Availability, 1);
        }
    }

    pub(crate) fn set_rivalry(&self, has_rivals: bool) {
        self.terms.has_rivals.store(has_rivals, Ordering::Relaxed);
    }

    pub(crate) fn refuse(&self, policy: Option<Policy>, reader: Guid, turn: &mut Turn) {
        self.state.lock().board.refuse(policy, reader, turn);
    }

    pub(crate) fn receive(self: &Arc<Self>, from: GuidPrefix, request: &ToWriter, turn: &mut Turn) {
        let state = &mut *self.state.lock();
        if let Some((lane, index)) = state.find_remote(from.with(request.pair().reader)) {
            state.remote[lane].receive(index, request, &self.terms, &state.books, turn.now);
            let is_answer = matches!(request, ToWriter::AckNack(ack) if !ack.is_preemptive());
            if is_answer && self.terms.entity() == datagram_lane::SOUNDER {
                state.remote[lane].peer.answer_sounding(turn.now);
            }
            turn.pump(self.clone(), None);
        }
    }

    pub(crate) fn receive_signal(
        &self,
        reader: Guid,
        signal: Signal,
        sequence: SequenceNumber,
        turn: &mut Turn,
    ) {
        let mut state = self.state.lock();
        let Some(lane) = state.local_lane(reader) else { return };
        match signal {
            Signal::Acknowledge => lane.acknowledged = sequence,
            _ => lane.is_paused = signal == Signal::Pause,
        }
        self.pump_all(&mut state, turn);
    }

    /// Writes for one participant's readers only.
    pub fn write_to(
        &self,
        participant: GuidPrefix,
        payload: &Payload,
    ) -> Result<SequenceNumber, WriteError> {
        self.write_to_in(participant, payload, &mut self.terms.context.turn())
    }

    pub(crate) fn write_to_in(
        &self,
        participant: GuidPrefix,
        payload: &Payload,
        turn: &mut Turn,
    ) -> Result<SequenceNumber, WriteError> {
        let change = self.prepare(payload, WriteOptions::default(), turn.now)?;
        let mut state = self.state.lock();
        self.admit(&mut state, &change)?;
        let audience = Audience::Client(participant.with(EntityId::PARTICIPANT));
        Ok(self.publish(&mut state, change, audience, turn))
    }

    pub(crate) fn last_sequence(&self) -> SequenceNumber {
        self.state.lock().books.last
    }

    /// Whether the readers of a remote participant have all up to `sequence`.
    pub(crate) fn is_acknowledged_by(&self, peer: GuidPrefix, sequence: SequenceNumber) -> bool {
        let state = self.state.lock();
        let mut lanes = state.remote.iter().filter(|lane| lane.peer.prefix == peer);
        lanes.all(|lane| lane.has_acknowledged(sequence))
    }

    /// Whether requests to `peer` wait for [`Self::release_requests`].
    pub(crate) fn holds_requests(&self, peer: GuidPrefix) -> bool {
        self.state.lock().remote.iter().any(|lane| lane.is_held && lane.peer.prefix == peer)
    }

    pub(crate) fn release_requests(&self, peer: GuidPrefix, turn: &mut Turn) {
        let mut state = self.state.lock();
        for lane in state.remote.iter_mut().filter(|lane| lane.peer.prefix == peer) {
            lane.is_held = false;
        }
        self.pump_all(&mut state, turn);
        turn.raise(&state.board.observer, Status::Availability, 1);
    }

    /// The readers that a request would go to now.
    pub(crate) fn ready_readers(&self) -> Vec<Arc<EndpointData>> {
        let state = self.state.lock();
        state.board.observer.flags().clear(Status::Availability);
        let remote = state.remote.iter().filter(|lane| !lane.is_held).flat_map(|l| &l.readers);
        let local = state.local.iter().map(|lane| &lane.subscriber);
        local.chain(remote.map(|r| &r.subscriber)).map(|ready| ready.data.clone()).collect()
    }

    pub(crate) fn reply(
        &self,
        payload: &Payload,
        address: impl FnOnce(Change) -> Reply,
    ) -> Result<(), WriteError> {
        let mut turn = self.terms.context.turn();
        let reply = address(self.prepare(payload, WriteOptions::default(), turn.now)?);
        let mut state = self.state.lock();
        if state.is_closed {
            return Err(WriteError::Closed);
        }
        self.reply_in(&mut state, reply, &mut turn);
        Ok(())
    }

    fn reply_in(&self, state: &mut State, reply: Reply, turn: &mut Turn) {
        if state.can_deliver(&reply) {
            self.publish(state, reply.change, reply.audience, turn);
        } else {
            let dropped = state.held.hold(reply);
            self.terms.note_dropped(dropped, "too many replies wait for clients", &mut state.books);
        }
    }

    /// Takes in an assertion of liveliness for the whole participant.
    pub(crate) fn note_participant_alive(&self, now: Moment) {
        if self.terms.data.qos.liveliness == Liveliness::ManualByParticipant {
            self.state.lock().asserted.get_or_insert(now);
            let lease = self.terms.data.qos.lease_duration;
            self.terms.context.set_alarm(&self.terms.alarm, now + lease);
        }
    }
}

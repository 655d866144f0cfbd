//! A reader's writers: how they come and go, and what they send.

use super::*;
use crate::frame::{self, Signal};
use crate::peer::RouteId;
use crate::wire::{Data, Pair, ToReader, MAX_SEQUENCE};

const MAX_BOOKMARKS: usize = 256;

impl Reader {
    pub fn matched_count(&self) -> usize {
        self.state.lock().sources.len()
    }

    /// The matched writers, and how each reaches us.
    pub fn matches(&self) -> Vec<(Guid, Via)> {
        let via = |source: &Source| match &source.place {
            Place::Here(_) => Via::Direct,
            Place::At(peer) => peer.via(source.stream.as_ref().map_or(RouteId::USER, |s| s.route)),
        };
        self.state.lock().sources.iter().map(|(guid, source)| (*guid, via(source))).collect()
    }

    pub(crate) fn matched_writers(&self) -> Vec<Arc<EndpointData>> {
        self.state.lock().sources.values().map(|source| source.data.clone()).collect()
    }

    /// The id and the announcement of a request writer, if it speaks Cyclone's dialect.
    pub(crate) fn cyclone_client(&self, writer: Guid) -> Option<(u64, Arc<EndpointData>)> {
        let state = self.state.lock();
        let source = state.sources.get(&writer)?;
        Some((source.cyclone_id?, source.data.clone()))
    }

    /// Adds a compatible writer, or takes in its changed announcement. Answers whether it is new.
    pub(crate) fn add_writer(
        &self,
        writer: &Arc<EndpointData>,
        place: Place<Weak<Writer>>,
        turn: &mut Turn,
    ) -> bool {
        let State { data, sources, inbox, bookmarks, acknack_count } = &mut *self.state.lock();
        if let Some(known) = sources.get_mut(&writer.guid) {
            known.data = writer.clone();
            return false;
        }
        let bookmark = bookmarks.iter().position(|bookmark| bookmark.0 == writer.guid);
        let resume = bookmark.and_then(|index| bookmarks.remove(index)).map(|bookmark| bookmark.1);
        let (mut stream, mut speaks_cyclone) = (None, false);
        if let Place::At(peer) = &place {
            speaks_cyclone = inbox.role.speaks_cyclone(peer.vendor, &self.context);
            if peer.link().is_none() {
                let new =
                    stream.insert(Box::new(Stream::new(&self.context, data, writer, peer, resume)));
                if inbox.is_reliable {
                    new.remind(None, acknack_count, peer, turn);
                    self.context.set_alarm(&inbox.alarm, new.due);
                }
            }
        }
        // Under ROS, Fast DDS sends hashes that differ between samples with the same key.
        let is_foreign = matches!(&place, Place::At(peer) if peer.vendor != VendorId::PETREL);
        let has_other_hashes =
            self.sample_type.as_ref().is_some_and(|own| is_foreign || !own.hashes_like(writer));
        let source = Source {
            data: writer.clone(),
            place,
            stream,
            next: resume.unwrap_or(1),
            held: VecDeque::new(),
            held_bytes: 0,
            asserted: turn.now,
            is_alive: true,
            speaks_cyclone,
            has_other_hashes,
            cyclone_id: None,
        };
        self.context.set_alarm(&inbox.alarm, source.lease_end());
        sources.insert(writer.guid, source);
        inbox.board.record(Status::Matched, (1, 1), writer.guid, turn);
        inbox.board.record(Status::Liveliness, (0, 1), writer.guid, turn);
        self.availability.iter().for_each(|client| turn.raise(client, Status::Availability, 1));
        true
    }

    /// `may_return` is set when the writer has only fallen silent.
    pub(crate) fn remove_writer(&self, writer: Guid, may_return: bool, turn: &mut Turn) {
        let State { sources, inbox, bookmarks, .. } = &mut *self.state.lock();
        let Some(mut source) = sources.remove(&writer) else { return };
        let next = source.stream.as_ref().map_or(source.next, |stream| stream.sequencer.next);
        if may_return && !writer.entity.is_builtin() && !self.repeats_on_return {
            if next > 1 {
                bookmarks.truncate(MAX_BOOKMARKS - 1);
                bookmarks.push_front((writer, next));
            }
        } else if let Some(stream) = &mut source.stream {
            // The holes will never be filled now, so what waits behind them is delivered.
            stream.sequencer.give_up_before(MAX_SEQUENCE);
            while let Some(change) = source.stream.as_mut().and_then(|s| s.sequencer.pop()) {
                inbox.accept(&mut source, change, turn);
            }
        }
        inbox.release(&mut source, true, turn);
        inbox.drop_writer(writer, turn);
        inbox.board.record(Status::Matched, (0, -1), writer, turn);
        let by = if source.is_alive { (0, -1) } else { (-1, 0) };
        inbox.board.record(Status::Liveliness, by, writer, turn);
        self.availability.iter().for_each(|client| turn.raise(client, Status::Availability, 1));
    }

    /// Drops every source and sample, and with them the references to peers and their memory.
    pub(crate) fn disconnect(&self) {
        let State { data, sources, inbox, .. } = &mut *self.state.lock();
        (*sources, inbox.holding) = (Map::default(), Vec::new());
        inbox.cache = Cache::new(&data.qos, self.guid.entity);
        inbox.update_flag();
    }

    pub(crate) fn refuse(&self, policy: Option<Policy>, writer: Guid, turn: &mut Turn) {
        self.state.lock().inbox.board.refuse(policy, writer, turn);
    }

    pub(crate) fn note_alive(&self, writer: Guid, turn: &mut Turn) {
        let State { sources, inbox, .. } = &mut *self.state.lock();
        sources.get_mut(&writer).into_iter().for_each(|source| inbox.renew(source, turn));
    }

    /// Renews the leases of a participant's writers whose kind is `up_to` or weaker.
    pub(crate) fn note_participant_alive(
        &self,
        prefix: GuidPrefix,
        up_to: Liveliness,
        turn: &mut Turn,
    ) {
        let State { sources, inbox, .. } = &mut *self.state.lock();
        for (guid, source) in sources {
            if guid.prefix == prefix && source.data.qos.liveliness <= up_to {
                inbox.renew(source, turn);
            }
        }
    }

    /// Takes a sample from this host, with the number that its writer `dropped` before it. Answers
    /// whether there is room for more; if not, the writer is told when there is.
    #[inline]
    pub(crate) fn receive_local(
        &self,
        writer: Guid,
        change: Change,
        dropped: u32,
        turn: &mut Turn,
    ) -> bool {
        let State { sources, inbox, .. } = &mut *self.state.lock();
        let Some(source) = sources.get_mut(&writer).filter(|source| source.stream.is_none()) else {
            return true;
        };
        inbox.renew(source, turn);
        if change.sequence < source.next || self.ignores_local && writer.prefix == self.guid.prefix
        {
            return true;
        }
        source.next = change.sequence + 1;
        inbox.note_lost(dropped.into(), source, turn);
        let had_room = source.held.is_empty();
        inbox.accept(source, change, turn);
        if had_room && !source.held.is_empty() {
            self.signal(source, Signal::Pause);
        }
        source.held.is_empty()
    }

    fn signal(&self, source: &Source, signal: Signal) {
        if let Place::At(peer) = &source.place {
            let pair = Pair { reader: self.guid.entity, writer: source.data.guid.entity };
            peer.link().into_iter().for_each(|link| frame::send_signal(link, pair, signal, 0));
        }
    }

    pub(super) fn release_held(&self, state: &mut State, turn: &mut Turn) {
        let State { sources, inbox, acknack_count, .. } = state;
        for index in (0..inbox.holding.len()).rev() {
            let Some(source) = sources.get_mut(&inbox.holding[index]) else { continue };
            inbox.release(source, false, turn);
            match (&source.place, &mut source.stream) {
                _ if !source.held.is_empty() => {}
                (Place::At(peer), Some(stream)) => {
                    stream.is_full = false;
                    stream.answer(None, acknack_count, peer, turn);
                }
                (Place::At(_), None) => self.signal(source, Signal::Resume),
                (Place::Here(writer), _) => {
                    writer.upgrade().into_iter().for_each(|w| turn.pump(w, Some(self.guid)))
                }
            }
        }
        // So that each writer gets its turn at the room.
        if inbox.holding.len() > 1 {
            inbox.holding.rotate_right(1);
        }
    }

    /// Takes a submessage from a remote writer.
    #[inline]
    pub(crate) fn receive(
        &self,
        writer: Guid,
        submessage: &ToReader,
        timestamp: Option<Timestamp>,
        turn: &mut Turn,
    ) {
        let State { sources, inbox, acknack_count, .. } = &mut *self.state.lock();
        let Some(source) = sources.get_mut(&writer) else { return };
        let Some(mut stream) = source.stream.take() else { return };
        let now = turn.now;
        let (mut must_answer, mut may_answer, mut is_alive) = (false, false, false);
        match submessage {
            ToReader::Data(data) => {
                let timestamp = timestamp.unwrap_or_else(|| turn.wall_time(&self.context));
                let expires = now + data.qos.lifespan.unwrap_or(source.data.qos.lifespan);
                let describe = |bytes: &[u8]| self.describe(data, bytes, timestamp, expires, now);
                if let Some(change) = stream.receive_data(data, describe, now) {
                    inbox.accept(source, change, turn);
                }
                is_alive = true;
            }
            ToReader::Gap(gap) => stream.receive_gap(gap),
            ToReader::Heartbeat(heartbeat) => {
                may_answer = stream.receive_heartbeat(heartbeat, now);
                must_answer = may_answer && !heartbeat.is_final;
                is_alive = may_answer && heartbeat.asserts_liveliness;
            }
            ToReader::HeartbeatFrag(heartbeat) => {
                must_answer = stream.receive_heartbeat_frag(heartbeat, now);
            }
        }
        while let Some(change) = stream.sequencer.pop() {
            inbox.accept(source, change, turn);
        }
        if is_alive {
            inbox.renew(source, turn);
        }
        // A filtered reader or a client is sent only some of a writer's numbers.
        let expects_all = inbox.filter.is_none() && !matches!(inbox.role, Role::Client { .. });
        let skipped = std::mem::take(&mut stream.sequencer.skipped);
        let lost = std::mem::take(&mut stream.lost)
            + skipped * i64::from(stream.has_started && expects_all);
        inbox.note_lost(lost, source, turn);
        stream.has_started |= stream.is_in_step();
        if let (Place::At(peer), true) = (&source.place, inbox.is_reliable) {
            stream.is_full = source.held_bytes >= limits::REORDER_BYTES;
            let is_data = matches!(submessage, ToReader::Data(_));
            let lacks = stream.lacks_samples();
            if must_answer
                || lacks && (may_answer || is_data && stream.should_report_hole(peer, now))
            {
                inbox.traffic.repairs += u64::from(lacks);
                let held = source.held.front().map(|first| first.sequence);
                stream.answer(held, acknack_count, peer, turn);
            }
            stream.watch(peer, now);
            self.context.set_alarm(&inbox.alarm, stream.due);
        }
        source.stream = Some(stream);
    }

    #[inline]
    fn describe(
        &self,
        data: &Data,
        bytes: &[u8],
        timestamp: Timestamp,
        expires: Moment,
        now: Moment,
    ) -> Option<Change> {
        Some(Change {
            sequence: data.sequence,
            payload: self.context.heap.copy(bytes.into())?,
            kind: data.qos.kind,
            key: data.qos.key,
            timestamp,
            expires,
            queued: now,
            request: data.qos.related,
            cyclone_id: 0,
        })
    }
}

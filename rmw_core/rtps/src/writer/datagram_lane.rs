//! Delivery to the readers of one remote participant: RTPS's stateful writer (8.4.9).
//!
//! Each lane has its own queues, so a slow destination holds back nobody else. A sample travels
//! once for all of the participant's readers; history and repairs go to each that asks.

use super::queue::{Grace, Queue};
use super::terms::{Audience, Books, Subscriber, Terms};
use super::transfer::{Framing, Transfer};
use crate::change::Change;
use crate::context::Freshness;
use crate::peer::{cost, Outbox, Peer, RouteId, MAX_RETRY};
use crate::service::Role;
use crate::turn::Turn;
use crate::wire::*;
use crate::*;
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

/// How long small samples go unacknowledged before a heartbeat asks. A reader reports a hole at
/// once, so this delays only the repair of the last sample before a pause.
const LAZY_HEARTBEAT: Duration = Duration::from_millis(25);
/// The weight of samples after which a heartbeat goes along with them.
const HEARTBEAT_WEIGHT: usize = 96 << 10;
/// Foreign readers delay their answers by this much or so.
const FOREIGN_ANSWER_DELAY: Duration = Duration::from_millis(8);
/// A sample that has been sent is worth finishing, even if a newer one has replaced it.
const REPAIR_GRACE: Grace = Grace { time: Duration::from_secs(1), bytes: 32 << 20 };
/// The writer that measures the delay to a foreign peer. Every peer reads it, and it is mostly idle.
pub(super) const SOUNDER: EntityId = EntityId::PUBLICATIONS_WRITER;

pub(super) struct RemoteReader {
    pub subscriber: Subscriber,
    /// The first sample that is meant for it.
    start: SequenceNumber,
    acknowledged: SequenceNumber,
    has_answered: bool,
    acknacks: Freshness,
    nack_frags: Freshness,
    /// When the requests of the present round of repairs came.
    round: Moment,
    /// When it last asked for a heartbeat, and got one at once.
    solicited: Moment,
}

impl RemoteReader {
    fn entity(&self) -> EntityId {
        self.subscriber.data.guid.entity
    }

    fn owes_answer(&self, next: SequenceNumber) -> bool {
        self.subscriber.is_reliable() && (!self.has_answered || self.acknowledged + 1 < next)
    }
}

pub(super) struct DatagramLane {
    pub peer: Arc<Peer>,
    pub route: RouteId,
    pub readers: SmallVec<[RemoteReader; 1]>,
    pub unsent: Queue,
    /// Flow control has stopped it, and will pump it again.
    pub is_blocked: bool,
    /// Requests wait until the server knows the reader for their replies.
    pub is_held: bool,
    framing: Framing,
    current: Option<Transfer>,
    unacknowledged: Queue,
    repairs: VecDeque<Transfer>,
    gaps: Vec<(EntityId, Range<SequenceNumber>, bool)>,
    /// All below this has been sent, begun or declared a gap.
    next: SequenceNumber,
    /// Samples up to this are history, which a volatile reader must not overhear.
    replayed: SequenceNumber,
    dropped: i64,
    heartbeat: HeartbeatPlan,
    /// Requests that come before this were made before the last repairs could arrive.
    stale_until: Moment,
    trial: Trial,
}

/// The data that was sent since the last answer, as evidence about the path.
#[derive(Default)]
struct Trial {
    sent: u64,
    was_limited: bool,
    /// What an answer has asked for again. It may take several submessages to say so.
    requested: Option<u64>,
}

struct HeartbeatPlan {
    is_wanted: bool,
    due: Moment,
    /// How many have gone out since the last answer, and when the last did.
    unanswered: u32,
    sent_at: Moment,
    weight_since: usize,
}

impl DatagramLane {
    pub fn new(peer: Arc<Peer>, route: RouteId, terms: &Terms, books: &Books) -> Self {
        let is_petrel = peer.vendor == VendorId::PETREL;
        let speaks_cyclone = terms.role.speaks_cyclone(peer.vendor, &terms.context);
        if terms.entity() == SOUNDER {
            peer.sounder.get_or_init(|| terms.writer.clone());
        }
        Self {
            is_held: matches!(terms.role, Role::Client { .. }) && !is_petrel,
            framing: Framing { role: terms.role, speaks_cyclone, is_petrel, fragment_size: 0 },
            peer,
            route,
            readers: SmallVec::new(),
            unsent: Queue::new(terms.depth),
            is_blocked: false,
            current: None,
            unacknowledged: Queue::new(terms.depth),
            repairs: VecDeque::new(),
            gaps: Vec::new(),
            next: books.last + 1,
            replayed: 0,
            dropped: 0,
            heartbeat: HeartbeatPlan {
                is_wanted: false,
                due: Moment::NEVER,
                unanswered: 0,
                sent_at: Moment(0),
                weight_since: 0,
            },
            stale_until: Moment(0),
            trial: Trial::default(),
        }
    }

    pub fn add(&mut self, subscriber: Subscriber, terms: &Terms, books: &Books) {
        let is_durable = subscriber.data.qos.is_durable();
        let start = if is_durable { 1 } else { books.last + 1 };
        if is_durable {
            if self.readers.is_empty() {
                self.next = 1;
            }
            self.replay(&subscriber, terms, books);
        }
        self.readers.push(RemoteReader {
            subscriber,
            start,
            acknowledged: start - 1,
            has_answered: false,
            acknacks: Freshness::default(),
            nack_frags: Freshness::default(),
            round: Moment(0),
            solicited: Moment(0),
        });
        self.heartbeat.is_wanted = true;
    }

    /// Queues the history for a new reader: as repairs where the lane has passed it already.
    fn replay(&mut self, subscriber: &Subscriber, terms: &Terms, books: &Books) {
        self.replayed = books.last;
        let mut coming: Vec<_> = std::iter::from_fn(|| self.unsent.pop()).collect();
        for old in books.history.iter().filter(|old| subscriber.wants(old, Audience::All)) {
            if old.sequence >= self.next {
                coming.push(terms.change_for(&self.peer, old));
            } else if self.framing.fragment_size > 0 {
                let reader = subscriber.data.guid.entity;
                let old = terms.change_for(&self.peer, old);
                self.repairs.push_back(Transfer::whole(old, reader, &self.framing));
            }
        }
        coming.sort_by_key(|change| change.sequence);
        coming.dedup_by_key(|change| change.sequence);
        self.unsent = Queue::new(terms.depth);
        coming.into_iter().for_each(|change| self.unsent.push(change));
    }

    pub fn remove(&mut self, index: usize) {
        let entity = self.readers.remove(index).entity();
        self.repairs.retain(|repair| repair.reader != entity);
        self.release();
    }

    #[inline]
    pub fn is_reliable(&self) -> bool {
        self.readers.iter().any(|reader| reader.subscriber.is_reliable())
    }

    /// The samples that it holds, and their weight.
    #[inline]
    pub fn load(&self) -> (usize, usize) {
        let (unsent, sent) = (&self.unsent, &self.unacknowledged);
        (unsent.len() + sent.len(), unsent.bytes() + sent.bytes())
    }

    /// The oldest sample that some reader still lacks.
    fn oldest(&self) -> Option<SequenceNumber> {
        let current = self.current.as_ref().map(|transfer| &transfer.change);
        self.unacknowledged.first().or(current).map(|change| change.sequence)
    }

    pub fn has_acknowledged(&self, sequence: SequenceNumber) -> bool {
        let is_sent = self.unsent.first().map_or(true, |first| first.sequence > sequence);
        let next = self.next.min(sequence + 1);
        let lags = |r: &RemoteReader| r.subscriber.is_reliable() && r.acknowledged + 1 < next;
        !self.is_reliable() || is_sent && !self.readers.iter().any(lags)
    }

    /// The samples that it holds, and the fragments that wait for flow control.
    pub fn owed(&self) -> (usize, usize) {
        let transfers = self.current.iter().chain(&self.repairs);
        (self.load().0, transfers.map(|transfer| transfer.fragments.len()).sum())
    }

    pub fn is_drained(&self) -> bool {
        self.unsent.is_empty() && self.oldest().is_none()
    }

    #[inline]
    pub fn offer(&mut self, change: &Change, terms: &Terms, books: &mut Books, now: Moment) {
        self.unsent.push(terms.change_for(&self.peer, change));
        self.trim(terms, books, now);
    }

    #[inline]
    fn trim(&mut self, terms: &Terms, books: &mut Books, now: Moment) {
        let max_bytes = terms.max_bytes(self.is_reliable());
        let dropped = self.unsent.trim(Grace::UNSENT, max_bytes, now);
        self.dropped += dropped as i64;
        let abandoned = self.unacknowledged.trim(REPAIR_GRACE, max_bytes, now);
        terms.note_trimmed(dropped + abandoned, books);
    }

    pub fn ask_for_acknowledgment(&mut self) {
        self.heartbeat.is_wanted = true;
    }

    pub fn has_work(&self, now: Moment) -> bool {
        let is_sending = self.current.is_some() || !self.unsent.is_empty() && !self.is_held;
        let is_repairing = !self.repairs.is_empty() || !self.gaps.is_empty();
        is_sending
            || is_repairing
            || self.is_blocked
            || self.heartbeat.is_wanted
            || self.heartbeat.due <= now
    }

    /// Sends what is due, as far as flow control allows.
    pub fn pump(&mut self, terms: &Terms, books: &mut Books, turn: &mut Turn) {
        self.trim(terms, books, turn.now);
        self.unacknowledged.drop_while(|change| change.expires <= turn.now);
        let peer = self.peer.clone();
        loop {
            let Some(mut outbox) = Outbox::open(&peer, self.route, turn) else {
                // There is no address now. A change of addresses pumps blocked writers.
                peer.block(&terms.writer);
                (self.is_blocked, self.heartbeat.due) = (true, turn.now + MAX_RETRY);
                break;
            };
            let allowance = outbox.allowance();
            self.is_blocked = !self.transmit(terms, books, &mut outbox, turn.now);
            self.trial.sent += (allowance - outbox.allowance()).max(0) as u64;
            self.trial.was_limited |= self.is_blocked;
            // A reader that returns after a partition has acknowledged what is only now sent.
            self.release();
            self.plan_heartbeat(terms, books, &mut outbox, turn.now);
            drop(outbox);
            if !self.is_blocked {
                break;
            }
            peer.block(&terms.writer);
            turn.now = terms.context.environment.now();
            if !peer.has_room(self.route, turn.now) {
                break;
            }
        }
        terms.context.set_alarm(&terms.alarm, self.heartbeat.due);
    }

    /// Answers whether everything was sent.
    fn transmit(
        &mut self,
        terms: &Terms,
        books: &mut Books,
        outbox: &mut Outbox,
        now: Moment,
    ) -> bool {
        let writer = terms.entity();
        let is_idle = self.oldest().is_none() && self.repairs.is_empty();
        if self.framing.fragment_size == 0
            || is_idle && !self.readers.iter().any(|reader| reader.owes_answer(self.next))
        {
            self.framing.fragment_size = outbox.fragment_size(self.framing.qos_len(&terms.data));
        }
        for (reader, range, is_lost) in std::mem::take(&mut self.gaps) {
            let lost = if is_lost { range.end - range.start } else { 0 };
            self.push_gap(Pair { reader, writer }, range, lost, outbox);
            self.heartbeat.is_wanted = true;
        }
        let may_overdraw = self.unsent.len() + self.repairs.len() <= 4;
        while let Some(repair) = self.repairs.front_mut() {
            if repair.change.expires > now
                && !repair.send(writer, &self.framing, may_overdraw, outbox, now)
            {
                return false;
            }
            self.repairs.pop_front();
            books.traffic.repairs += 1;
            if self.repairs.is_empty() {
                self.heartbeat.is_wanted = true;
                self.stale_until = now + self.peer.round_trip().least().mul_f32(0.9);
            }
        }
        while !self.is_held {
            let transfer = match self.current.take() {
                Some(transfer) => Some(transfer),
                None => self.begin_next(terms, may_overdraw, outbox, now),
            };
            let Some(mut transfer) = transfer else { return self.unsent.is_empty() };
            if !transfer.send(writer, &self.framing, may_overdraw, outbox, now) {
                self.current = Some(transfer);
                return false;
            }
            if let Some(reader) = self.next_to_replay(transfer.change.sequence, transfer.reader) {
                self.current = Some(Transfer::whole(transfer.change, reader, &self.framing));
            } else if self.is_reliable() {
                self.heartbeat.weight_since += transfer.change.weight();
                self.heartbeat.is_wanted |= transfer.fragments.end > 1 || writer.is_builtin();
                self.unacknowledged.push(Change { queued: now, ..transfer.change });
            }
        }
        true
    }

    /// Commits to the next sample only if it can start now, so that a newer one may replace it.
    #[inline]
    fn begin_next(
        &mut self,
        terms: &Terms,
        may_overdraw: bool,
        outbox: &mut Outbox,
        now: Moment,
    ) -> Option<Transfer> {
        self.unsent.drop_while(|change| change.expires <= now);
        let is_small = self.unsent.first()?.payload.len() <= super::transfer::SMALL_SAMPLE;
        if !outbox.admits(may_overdraw && is_small) {
            return None;
        }
        let change = self.unsent.pop()?;
        let reader = match &self.readers[..] {
            [only] => only.entity(),
            _ => EntityId::UNKNOWN,
        };
        let dropped = std::mem::take(&mut self.dropped);
        if change.sequence > self.next && self.is_reliable() {
            let (writer, skipped) = (terms.entity(), self.next..change.sequence);
            let mut tell =
                |reader| self.push_gap(Pair { reader, writer }, skipped.clone(), dropped, outbox);
            match terms.data.qos.is_durable() {
                // One for all would reach a reader that is still matching, and wants that history.
                true => self.readers.iter().map(RemoteReader::entity).for_each(tell),
                false => tell(reader),
            }
        }
        self.next = change.sequence + 1;
        Some(match change.sequence <= self.replayed {
            // Sends nothing itself, and is followed by one for each reader in turn.
            true => Transfer { change, reader: EntityId::UNKNOWN, fragments: 0..0 },
            false => Transfer::whole(change, reader, &self.framing),
        })
    }

    /// For a sample of the history, the reader that gets it after `last`.
    #[inline]
    fn next_to_replay(&self, sequence: SequenceNumber, last: EntityId) -> Option<EntityId> {
        let meant = self.readers.iter().filter(|reader| reader.start <= sequence);
        let later = meant.map(RemoteReader::entity).filter(|entity| *entity > last);
        (sequence <= self.replayed).then(|| later.min()).flatten()
    }

    fn push_gap(&self, pair: Pair, range: Range<SequenceNumber>, lost: i64, outbox: &mut Outbox) {
        let lost = if self.framing.is_petrel { lost } else { 0 };
        outbox.push(&Gap { pair, start: range.start, further: NumberSet::new(range.end), lost });
    }

    fn plan_heartbeat(
        &mut self,
        terms: &Terms,
        books: &mut Books,
        outbox: &mut Outbox,
        now: Moment,
    ) {
        if !self.readers.iter().any(|reader| reader.owes_answer(self.next)) {
            (self.heartbeat.is_wanted, self.heartbeat.due) = (false, Moment::NEVER);
            return;
        }
        let plan = &self.heartbeat;
        let is_awaited = books.awaited.is_some() && self.unsent.is_empty() && plan.weight_since > 0;
        let is_prompt = plan.is_wanted || is_awaited || plan.weight_since >= HEARTBEAT_WEIGHT;
        if !is_prompt && now < plan.due {
            self.heartbeat.due = plan.due.min(now + LAZY_HEARTBEAT);
            return;
        }
        let is_retry = !is_prompt && plan.unanswered > 0;
        if is_retry {
            self.peer.note_unanswered(now);
        }
        for reader in self.readers.iter().filter(|reader| reader.owes_answer(self.next)) {
            self.push_heartbeat(reader, false, terms, books, outbox);
        }
        if terms.entity() == SOUNDER {
            self.peer.disturb_sounding(now);
        }
        let retries = if is_retry { plan.unanswered } else { 0 };
        let mut timeout = self.peer.round_trip().timeout(retries);
        if !self.framing.is_petrel {
            timeout += FOREIGN_ANSWER_DELAY;
        }
        let is_urgent = is_prompt || is_retry;
        self.heartbeat = HeartbeatPlan {
            is_wanted: false,
            due: now + if is_urgent { timeout } else { timeout.max(LAZY_HEARTBEAT) },
            unanswered: plan.unanswered.saturating_add(1),
            sent_at: now,
            weight_since: 0,
        };
    }

    /// Sends each reader a heartbeat out of turn: one that asserts liveliness, or else one to answer.
    pub fn beat(&self, asserts_liveliness: bool, terms: &Terms, books: &mut Books, turn: &Turn) {
        if let Some(mut outbox) = Outbox::open(&self.peer, self.route, turn) {
            for reader in &self.readers {
                self.push_heartbeat(reader, asserts_liveliness, terms, books, &mut outbox);
            }
        }
    }

    fn push_heartbeat(
        &self,
        reader: &RemoteReader,
        asserts_liveliness: bool,
        terms: &Terms,
        books: &mut Books,
        outbox: &mut Outbox,
    ) {
        let is_durable = reader.subscriber.data.qos.is_durable();
        let is_cyclone = self.peer.vendor == VendorId::CYCLONE;
        let mut first = self.oldest().unwrap_or(self.next);
        let mut last = self.current.as_ref().map_or(self.next, |c| c.change.sequence) - 1;
        // Cyclone applies `first` to all its readers, so it must suit the one that wants most.
        if is_durable || is_cyclone {
            first = first.min(books.history.first().map_or(first, |old| old.sequence));
        } else {
            first = first.max(reader.start);
        }
        // All but its transient-local readers give up on what their first heartbeat finds missing.
        let is_patient = reader.subscriber.data.qos.durability == Durability::TransientLocal;
        if is_cyclone && !is_patient && !reader.has_answered {
            last = last.min(reader.start - 1);
        }
        let pair = Pair { reader: reader.entity(), writer: terms.entity() };
        books.heartbeat_count = books.heartbeat_count.wrapping_add(1);
        let (count, last, is_final) =
            (books.heartbeat_count, last.max(first - 1), asserts_liveliness);
        if let Some(current) = self.current.as_ref().filter(|c| c.fragments.start > 0) {
            let (sequence, fragments) = (current.change.sequence, current.fragments.start as u32);
            outbox.push(&HeartbeatFrag { pair, sequence, fragments, count });
        }
        outbox.push(&Heartbeat { pair, first, last, count, is_final, asserts_liveliness });
    }

    pub fn heartbeat_due(&self) -> Moment {
        self.heartbeat.due
    }

    /// Handles a request from `readers[index]`. A pump must follow.
    pub fn receive(
        &mut self,
        index: usize,
        request: &ToWriter,
        terms: &Terms,
        books: &Books,
        now: Moment,
    ) {
        let reader = &mut self.readers[index];
        let is_fresh = match request {
            ToWriter::AckNack(ack) => ack.is_preemptive() || reader.acknacks.accept(ack.count, now),
            ToWriter::NackFrag(nack) => reader.nack_frags.accept(nack.count, now),
        };
        if !is_fresh || !reader.subscriber.is_reliable() || self.framing.fragment_size == 0 {
            return;
        }
        // One round of repairs at a time: the heartbeat after it has the reader ask again.
        if self.repairs.is_empty() && now >= self.stale_until {
            reader.round = now;
        }
        let is_in_round = reader.round == now;
        let lacks = !matches!(request, ToWriter::AckNack(ack) if ack.missing.is_empty());
        let solicits = matches!(request, ToWriter::AckNack(ack) if !ack.is_final && !lacks);
        // A reader may ask for a heartbeat in its answer to each one.
        if solicits && now - reader.solicited >= LAZY_HEARTBEAT {
            (reader.solicited, self.heartbeat.is_wanted) = (now, true);
        }
        let queued = self.repairs.len();
        match request {
            ToWriter::AckNack(ack) if ack.is_preemptive() => {
                // The reader has matched anew, if it had answered before.
                reader.has_answered = false;
                return;
            }
            ToWriter::AckNack(ack) => {
                reader.has_answered = true;
                reader.acknowledged = (ack.missing.base - 1).min(books.last).max(reader.start - 1);
                self.release();
                for sequence in ack.missing.iter().filter(|_| is_in_round) {
                    self.repair(index, sequence, 0..usize::MAX, terms, books, now);
                }
            }
            ToWriter::NackFrag(nack) => {
                for run in nack.missing.runs().filter(|_| is_in_round) {
                    let fragments = run.start as usize - 1..run.end as usize - 1;
                    self.repair(index, nack.sequence, fragments, terms, books, now);
                }
            }
        }
        self.note_answer(lacks, queued, now);
        if lacks && !is_in_round {
            // What it asked for was not counted, so this answer says nothing.
            self.trial.requested = None;
        }
    }

    /// Call once a whole answer has been received.
    pub fn judge_pace(&mut self) {
        if let Some(requested) = self.trial.requested {
            let Trial { sent, was_limited, .. } = std::mem::take(&mut self.trial);
            if was_limited {
                self.peer.judge_pace(sent, requested);
            }
        }
    }

    fn note_answer(&mut self, lacks: bool, first_new_repair: usize, now: Moment) {
        let size = self.framing.fragment_size;
        let repair_cost =
            |r: &Transfer| r.fragments.len() as u64 * cost(r.change.payload.len().min(size));
        let requested: u64 = self.repairs.iter().skip(first_new_repair).map(repair_cost).sum();
        let plan = &mut self.heartbeat;
        // With several heartbeats out, there is no telling which one this answers.
        self.peer.note_answer((plan.unanswered == 1).then(|| now - plan.sent_at));
        *self.trial.requested.get_or_insert(0) += requested;
        plan.unanswered = 0;
        let is_owed = self.readers.iter().any(|reader| reader.owes_answer(self.next));
        plan.due = match lacks {
            _ if !is_owed => Moment::NEVER,
            true => plan.due.min(now + self.peer.round_trip().timeout(0)),
            false => now + LAZY_HEARTBEAT,
        };
    }

    fn repair(
        &mut self,
        index: usize,
        sequence: SequenceNumber,
        wanted: Range<usize>,
        terms: &Terms,
        books: &Books,
        now: Moment,
    ) {
        let reader = &self.readers[index];
        // Cyclone's readers share one stream, so any of them may ask for what another needs.
        let is_meant = sequence >= reader.start || self.peer.vendor == VendorId::CYCLONE;
        let is_swamped = self.repairs.len() + self.gaps.len() >= limits::REPAIRS;
        if is_meant && sequence >= self.next || is_swamped {
            return;
        }
        let current = self.current.as_ref().filter(|current| current.change.sequence == sequence);
        let is_durable = reader.subscriber.data.qos.is_durable();
        let old = || {
            let old = books.history.get(sequence).filter(|_| is_durable);
            let old = old.filter(|old| reader.subscriber.wants(old, Audience::All));
            old.map(|old| terms.change_for(&self.peer, old))
        };
        let own = current.map(|c| &c.change).or(self.unacknowledged.get(sequence));
        let kept = own.cloned().or_else(old);
        let is_gone = kept.is_none();
        if let Some(change) = kept.filter(|change| is_meant && change.expires > now) {
            let sent = current.map_or(self.framing.fragments(&change), |c| c.fragments.start);
            let fragments = wanted.start..wanted.end.min(sent);
            // A repair of nothing would still end in heartbeats, each of which is answered.
            if fragments.is_empty() {
                return;
            }
            self.repairs.push_back(Transfer { change, reader: reader.entity(), fragments });
            return;
        }
        // Holes have many innocent causes; only a plain stream's are surely lost samples.
        let is_lost = is_meant
            && is_gone
            && !is_durable
            && reader.subscriber.filter.is_none()
            && self.framing.role != Role::Server;
        let end = if is_meant { sequence + 1 } else { reader.start };
        match self.gaps.last_mut() {
            Some((to, range, lost))
                if (*to, *lost) == (reader.entity(), is_lost)
                    && (range.start..=range.end).contains(&sequence) =>
            {
                range.end = range.end.max(end)
            }
            _ => self.gaps.push((reader.entity(), sequence..end, is_lost)),
        }
    }

    fn release(&mut self) {
        let reliable = self.readers.iter().filter(|reader| reader.subscriber.is_reliable());
        let by_all = reliable.map(|reader| reader.acknowledged).min().unwrap_or(MAX_SEQUENCE);
        self.unacknowledged.drop_while(|change| change.sequence <= by_all);
        if self.readers.iter().all(|reader| reader.subscriber.is_reliable()) {
            self.unsent.drop_while(|change| change.sequence <= by_all);
        }
    }

    pub fn shrink(&mut self) {
        self.unsent.shrink();
        self.unacknowledged.shrink();
    }
}

//! A writer: one sequence of samples, offered to a lane for each destination.

mod burst;
mod datagram_lane;
mod kept;
mod local_lane;
mod matches;
mod queue;
mod terms;
mod transfer;

pub use kept::{Admitted, KeptWriter};
pub(crate) use terms::{Audience, Place};

use crate::change::Change;
use crate::context::{Context, Set};
use crate::deadlines::Deadlines;
use crate::frame::Signal;
use crate::service::{HeldReplies, Role};
use crate::timers::{Alarm, Timed};
use crate::turn::{Board, Turn};
use crate::*;
use burst::Burst;
use datagram_lane::DatagramLane;
use local_lane::LocalLane;
use parking_lot::Mutex;
use petrel_buffer::{Payload, PayloadMut, HEADER_LEN};
use queue::{Grace, Queue};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use terms::{Books, Terms};

pub struct Writer {
    terms: Terms,
    pub(crate) sample_type: Option<Arc<dyn SampleType>>,
    pub(crate) veto: Option<Veto>,
    /// Copies of the state, for use before its lock is taken.
    has_audience: AtomicBool,
    has_links: AtomicBool,
    state: Mutex<State>,
}

struct State {
    is_closed: bool,
    books: Books,
    local: Vec<LocalLane>,
    remote: Vec<DatagramLane>,
    board: Board,
    deadlines: Deadlines,
    /// `None` once the lease has run out, and before the first assertion.
    asserted: Option<Moment>,
    /// A write was refused, and `Writable` is owed.
    is_refusing: bool,
    /// Kept only under a limit on instances.
    instances: Set<KeyHash>,
    burst: Burst,
    held: HeldReplies,
    /// Once it is closed: what reliable readers still lack, and when that last changed.
    owed: ((usize, usize), Moment),
}

impl Writer {
    pub(crate) fn new(
        context: &Arc<Context>,
        data: Arc<EndpointData>,
        config: &EndpointConfig,
        role: Role,
        observer: Arc<dyn Observer>,
    ) -> Arc<Self> {
        let qos = &data.qos;
        let depth = match qos.history {
            // A reply is kept until its client has it, whatever the depth.
            History::KeepLast(depth) if role != Role::Server => depth as usize,
            _ => usize::MAX,
        };
        let books = Books {
            last: 0,
            history: Queue::new(depth),
            traffic: Traffic::default(),
            heartbeat_count: 0,
            awaited: None,
        };
        let state = State {
            is_closed: false,
            books,
            local: Vec::new(),
            remote: Vec::new(),
            board: Board::new(observer),
            deadlines: Deadlines::new(qos.deadline),
            asserted: None,
            is_refusing: false,
            instances: Set::default(),
            burst: Burst::default(),
            held: HeldReplies::default(),
            owed: Default::default(),
        };
        Arc::new_cyclic(|writer: &Weak<Self>| Self {
            sample_type: config.sample_type.clone(),
            veto: config.veto.clone(),
            has_audience: AtomicBool::new(data.qos.is_durable()),
            has_links: AtomicBool::new(false),
            state: Mutex::new(state),
            terms: Terms {
                context: context.clone(),
                alarm: Alarm::new(writer.clone()),
                writer: writer.clone(),
                data,
                role,
                sample_type: config.sample_type.clone(),
                depth,
                has_rivals: AtomicBool::new(false),
            },
        })
    }

    pub fn guid(&self) -> Guid {
        self.terms.data.guid
    }

    /// What it announces.
    pub fn data(&self) -> Arc<EndpointData> {
        self.terms.data.clone()
    }

    /// Whether it has been deleted. It may still be delivering.
    pub fn is_closed(&self) -> bool {
        self.state.lock().is_closed
    }

    /// Memory for a sample: shared with the other processes on this host when that saves a copy.
    #[inline]
    pub fn allocate(&self, len: usize) -> Result<PayloadMut, WriteError> {
        if len > limits::SAMPLE_BYTES {
            return Err(WriteError::TooLarge(len));
        }
        let context = &self.terms.context;
        let has_links = self.has_links.load(Ordering::Relaxed);
        let shared = has_links.then(|| context.environment.take_shared(len)).flatten();
        shared.or_else(|| context.heap.take(len)).ok_or(WriteError::OutOfMemory)
    }

    /// Whether a sample would go anywhere. If not, [`Self::skip`] does all that a write would.
    #[inline]
    pub fn has_audience(&self) -> bool {
        self.has_audience.load(Ordering::Relaxed) || self.guid().entity.is_keyed()
    }

    /// Accounts for a sample that nobody would have received.
    pub fn skip(&self) {
        let now = self.terms.context.environment.now();
        let mut state = self.state.lock();
        self.count(&mut state, KeyHash::default(), 0, now);
    }

    /// Sends on the caller's thread, and never waits.
    #[inline]
    pub fn write(
        &self,
        payload: &Payload,
        options: WriteOptions,
    ) -> Result<SequenceNumber, WriteError> {
        let mut turn = self.terms.context.turn();
        self.write_in(payload, options, &mut turn)
    }

    #[inline]
    pub(crate) fn write_in(
        &self,
        payload: &Payload,
        options: WriteOptions,
        turn: &mut Turn,
    ) -> Result<SequenceNumber, WriteError> {
        let mut change = self.prepare(payload, options, turn.now)?;
        let mut state = self.state.lock();
        self.admit(&mut state, &change)?;
        if let Role::Client { reader, .. } = self.terms.role {
            change.request = Some(RequestId { client: reader, sequence: state.books.last + 1 });
            change.cyclone_id = crate::service::cyclone_id(reader);
        }
        Ok(self.publish(&mut state, change, Audience::All, turn))
    }

    #[inline]
    pub(crate) fn prepare(
        &self,
        payload: &Payload,
        options: WriteOptions,
        now: Moment,
    ) -> Result<Change, WriteError> {
        let Terms { context, data, .. } = &self.terms;
        let is_key_only = options.kind != ChangeKind::Write;
        let is_keyed = data.guid.entity.is_keyed();
        if payload.len() > limits::SAMPLE_BYTES {
            return Err(WriteError::TooLarge(payload.len()));
        }
        if payload.len() < HEADER_LEN && !(is_key_only && payload.is_empty()) {
            return Err(WriteError::Malformed);
        }
        let hash = || self.sample_type.as_ref()?.key_hash(payload.view(), is_key_only);
        let key = is_keyed.then(|| options.key.or_else(hash).ok_or(WriteError::Malformed));
        // Passing on another process's memory would let that process change what we send.
        let payload = match payload.is_foreign() {
            true => context.heap.copy(payload.view()).ok_or(WriteError::OutOfMemory)?,
            false => payload.clone(),
        };
        Ok(Change {
            sequence: 0,
            payload,
            kind: options.kind,
            key: key.transpose()?,
            timestamp: options.timestamp.unwrap_or_else(|| context.environment.wall_time()),
            expires: now + data.qos.lifespan,
            queued: now,
            request: None,
            cyclone_id: 0,
        })
    }

    #[inline]
    fn admit(&self, state: &mut State, change: &Change) -> Result<(), WriteError> {
        if state.is_closed {
            return Err(WriteError::Closed);
        }
        if self.terms.depth == usize::MAX {
            let history = &mut state.books.history;
            history.drop_while(|old| old.expires <= change.queued);
            if history.len() >= self.max_samples()
                || history.bytes() >= limits::DURABLE_HISTORY_BYTES
            {
                return Err(WriteError::HistoryFull);
            }
        }
        if self.terms.depth == usize::MAX && self.is_full(state, 1) {
            state.is_refusing = true;
            state.board.observer.flags().clear(Status::Writable);
            return Err(WriteError::Full);
        }
        if let Some((key, most)) = change.key.zip(self.terms.data.qos.limits.max_instances) {
            if change.kind.unregisters() {
                state.instances.remove(&key);
            } else if state.instances.len() < most as usize {
                state.instances.insert(key);
            } else if !state.instances.contains(&key) {
                return Err(WriteError::TooManyInstances);
            }
        }
        Ok(())
    }

    #[inline]
    fn max_samples(&self) -> usize {
        let limits = self.terms.data.qos.limits;
        let per_topic = limits.max_samples_per_instance.filter(|_| !self.guid().entity.is_keyed());
        per_topic.or(limits.max_samples).map_or(usize::MAX, |most| most as usize)
    }

    /// Whether a keep-all writer must wait for a reader, with byte bounds cut by `divisor`.
    #[inline]
    fn is_full(&self, state: &State, divisor: usize) -> bool {
        let most = self.max_samples();
        let exceeds = |is_reliable: bool, (samples, bytes): (usize, usize)| {
            self.terms.waits(is_reliable)
                && (samples >= most || bytes >= limits::WRITER_BACKLOG_BYTES / divisor)
        };
        state.remote.iter().any(|lane| exceeds(lane.is_reliable(), lane.load()))
            || state.local.iter().any(|lane| {
                exceeds(lane.subscriber.is_reliable(), (lane.unsent.len(), lane.unsent.bytes()))
            })
    }

    #[inline]
    fn count(&self, state: &mut State, instance: KeyHash, len: usize, now: Moment) {
        state.books.last += 1;
        state.books.traffic.samples += 1;
        state.books.traffic.bytes += len as u64;
        state.deadlines.renew(instance, now);
        self.terms.context.set_alarm(&self.terms.alarm, state.deadlines.earliest);
        self.renew_lease(state, now);
    }

    #[inline]
    fn renew_lease(&self, state: &mut State, now: Moment) {
        let Terms { context, data, alarm, .. } = &self.terms;
        if data.qos.liveliness == Liveliness::ManualByParticipant {
            context.asserted.set(now);
        }
        if data.qos.liveliness != Liveliness::Automatic {
            state.asserted = Some(now);
            context.set_alarm(alarm, now + data.qos.lease_duration);
        }
    }

    #[inline]
    fn publish(
        &self,
        state: &mut State,
        mut change: Change,
        audience: Audience,
        turn: &mut Turn,
    ) -> SequenceNumber {
        let (terms, instance) = (&self.terms, change.key.unwrap_or_default());
        self.count(state, instance, change.payload.len(), turn.now);
        if change.kind != ChangeKind::Write {
            state.deadlines.forget(instance);
        }
        change.sequence = state.books.last;
        let State { books, local, remote, burst, .. } = state;
        for lane in local.iter_mut().filter(|lane| lane.subscriber.wants(&change, audience)) {
            lane.offer(&change, terms, books, turn);
        }
        // A reply is for one client, and never for those that join later.
        if terms.data.qos.is_durable() && terms.role != Role::Server {
            if !change.kind.unregisters() {
                books.history.push(change.clone());
                books.history.trim(Grace::NONE, usize::MAX, turn.now);
            } else if terms.data.qos.durability == Durability::TransientLocal {
                books.history.remove_instance(instance);
            }
        }
        if remote.is_empty() {
            return change.sequence;
        }
        let coalesces = burst.is_on(turn.now) && change.payload.len() <= transfer::SMALL_SAMPLE;
        let mut has_sent = false;
        for lane in remote.iter_mut() {
            if !lane.readers.iter().any(|reader| reader.subscriber.wants(&change, audience)) {
                continue;
            }
            lane.offer(&change, terms, books, turn.now);
            if lane.is_blocked || terms.is_deferred() {
                continue;
            }
            if coalesces && lane.unsent.bytes() < Burst::BATCH {
                terms.context.set_alarm(&terms.alarm, turn.now + Burst::TAIL);
            } else {
                lane.pump(terms, books, turn);
                has_sent = true;
            }
        }
        if has_sent {
            burst.note_send(terms.context.environment.now());
        }
        change.sequence
    }

    pub fn assert_liveliness(&self) {
        let mut turn = self.terms.context.turn();
        let mut state = self.state.lock();
        self.renew_lease(&mut state, turn.now);
        if self.terms.data.qos.lease_duration != INFINITE {
            let State { books, local, remote, .. } = &mut *state;
            local.iter_mut().for_each(|lane| lane.signal(Signal::Alive, &self.terms, &mut turn));
            remote.iter().for_each(|lane| lane.beat(true, &self.terms, books, &turn));
        }
    }

    /// Has a participant's readers answer, to measure the delay.
    pub(crate) fn sound(&self, participant: GuidPrefix, turn: &Turn) {
        let State { books, remote, .. } = &mut *self.state.lock();
        let lanes = remote.iter().filter(|lane| lane.peer.prefix == participant);
        lanes.for_each(|lane| lane.beat(false, &self.terms, books, turn));
    }

    /// Answers whether every reliable reader has all that was written. If not, asks them, and
    /// raises [`Status::Acknowledged`] when they have.
    pub fn request_acknowledgment(&self) -> bool {
        let mut turn = self.terms.context.turn();
        let mut state = self.state.lock();
        state.board.observer.flags().clear(Status::Acknowledged);
        state.books.awaited = Some(state.books.last);
        state.remote.iter_mut().for_each(DatagramLane::ask_for_acknowledgment);
        self.pump_all(&mut state, &mut turn);
        state.books.awaited.is_none()
    }

    /// Sends whatever waits. `resumed` is a local reader that has room again.
    pub(crate) fn pump(&self, resumed: Option<Guid>, turn: &mut Turn) {
        let mut state = self.state.lock();
        if let Some(lane) = resumed.and_then(|reader| state.local_lane(reader)) {
            lane.is_paused = false;
        }
        self.pump_all(&mut state, turn);
    }

    fn pump_all(&self, state: &mut State, turn: &mut Turn) {
        let State { books, local, remote, .. } = state;
        local.iter_mut().for_each(|lane| lane.pump(&self.terms, books, turn));
        for lane in remote {
            lane.judge_pace();
            if lane.has_work(turn.now) {
                lane.pump(&self.terms, books, turn);
            }
            self.terms.context.set_alarm(&self.terms.alarm, lane.heartbeat_due());
        }
        self.report_progress(state, turn);
    }

    fn report_progress(&self, state: &mut State, turn: &mut Turn) {
        if state.is_refusing && (state.is_closed || !self.is_full(state, 2)) {
            state.is_refusing = false;
            turn.raise(&state.board.observer, Status::Writable, 1);
        }
        if state.books.awaited.is_some_and(|sequence| {
            state.local.iter().all(|lane| lane.has_acknowledged(sequence))
                && state.remote.iter().all(|lane| lane.has_acknowledged(sequence))
        }) {
            state.books.awaited = None;
            turn.raise(&state.board.observer, Status::Acknowledged, 1);
        }
    }

    /// Refuses further writes. Answers whether nothing is left to deliver.
    pub(crate) fn close(&self, turn: &mut Turn) -> bool {
        let mut state = self.state.lock();
        if !std::mem::replace(&mut state.is_closed, true) {
            state.remote.iter_mut().for_each(DatagramLane::ask_for_acknowledgment);
            self.pump_all(&mut state, turn);
        }
        let local = state.local.iter().filter(|lane| lane.subscriber.is_reliable());
        let remote = state.remote.iter().filter(|lane| lane.is_reliable()).map(DatagramLane::owed);
        let owed = remote.chain(local.map(|lane| (lane.unsent.len(), 0)));
        let owed = owed.fold((0, 0), |sum, lane| (sum.0 + lane.0, sum.1 + lane.1));
        if owed != state.owed.0 {
            state.owed = (owed, turn.now);
        }
        state.held.is_empty()
            && state.local.iter().all(|lane| lane.unsent.is_empty())
            && state.remote.iter().all(DatagramLane::is_drained)
    }

    /// When a deleted writer last got further with what its reliable readers lack.
    pub fn last_progress(&self) -> Moment {
        self.state.lock().owed.1
    }

    /// Returns the counts of `status`, and clears it.
    pub fn take_status(&self, status: Status) -> Counts {
        self.state.lock().board.take(status)
    }

    pub fn traffic(&self) -> Traffic {
        self.state.lock().books.traffic
    }

    /// Lets go of what has been kept too long.
    pub(crate) fn tidy(&self, now: Moment) {
        let mut state = self.state.lock();
        let given_up = state.held.expire(now);
        self.terms.note_dropped(
            given_up,
            "the client has left, or never matched",
            &mut state.books,
        );
        state.books.history.drop_while(|old| old.expires <= now);
        state.local.iter_mut().for_each(|lane| lane.unsent.shrink());
        state.remote.iter_mut().for_each(DatagramLane::shrink);
    }
}

impl Timed for Writer {
    fn on_alarm(self: Arc<Self>, turn: &mut Turn) {
        let Terms { context, data, alarm, .. } = &self.terms;
        let mut state = self.state.lock();
        self.pump_all(&mut state, turn);
        if state.is_closed {
            return;
        }
        let missed = state.deadlines.expire(turn.now, |_| ());
        if missed > 0 {
            state.board.record(Status::DeadlineMissed, (missed, 0), Guid::default(), turn);
        }
        context.set_alarm(alarm, state.deadlines.earliest);
        if let Some(mut asserted) = state.asserted {
            if data.qos.liveliness == Liveliness::ManualByParticipant {
                asserted = asserted.max(context.asserted.get());
            }
            if asserted + data.qos.lease_duration > turn.now {
                context.set_alarm(alarm, asserted + data.qos.lease_duration);
            } else {
                state.asserted = None;
                state.board.record(Status::Liveliness, (1, 0), Guid::default(), turn);
            }
        }
    }
}

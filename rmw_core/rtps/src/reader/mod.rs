//! A reader: a source for each matched writer, feeding one cache.

mod cache;
mod inbox;
mod reassembly;
mod sequencer;
mod sources;
mod stream;
mod watch;

pub use watch::Watch;

use crate::change::Change;
use crate::context::{Context, Map};
use crate::service::Role;
use crate::timers::{Alarm, Timed};
use crate::turn::{Board, Turn};
use crate::writer::Place;
use crate::*;
use cache::Cache;
use inbox::Inbox;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Duration;
use stream::Stream;

/// An incomplete sample that gets no fragment for this long is given up, or begun again.
const REASSEMBLY_PATIENCE: Duration = Duration::from_secs(10);

pub struct Reader {
    context: Arc<Context>,
    guid: Guid,
    pub(crate) sample_type: Option<Arc<dyn SampleType>>,
    pub(crate) veto: Option<Veto>,
    ignores_local: bool,
    repeats_on_return: bool,
    /// For a client, the observer that is told when a server may have come or gone.
    availability: Option<Arc<dyn Observer>>,
    state: Mutex<State>,
}

struct State {
    data: Arc<EndpointData>,
    sources: Map<Guid, Source>,
    inbox: Inbox,
    /// Where the streams of writers that fell silent ended, so that a return repeats nothing.
    bookmarks: VecDeque<(Guid, SequenceNumber)>,
    acknack_count: i32,
}

/// A matched writer.
struct Source {
    data: Arc<EndpointData>,
    place: Place<Weak<Writer>>,
    /// For a writer whose samples come in datagrams.
    stream: Option<Box<Stream>>,
    /// For any other, the least sequence number that is new.
    next: SequenceNumber,
    /// Samples that are in order, and wait for room in the cache.
    held: VecDeque<Change>,
    held_bytes: usize,
    asserted: Moment,
    is_alive: bool,
    speaks_cyclone: bool,
    /// Its key hashes may not be those that the reader's type gives.
    has_other_hashes: bool,
    /// What a Cyclone client called itself in its last request.
    cyclone_id: Option<u64>,
}

impl Reader {
    pub(crate) fn new(
        context: &Arc<Context>,
        data: Arc<EndpointData>,
        config: &EndpointConfig,
        filter: Option<Arc<dyn SampleFilter>>,
        role: Role,
        observer: Arc<dyn Observer>,
        availability: Option<Arc<dyn Observer>>,
    ) -> Arc<Self> {
        let guid = data.guid;
        let is_keyed = guid.entity.is_keyed() && !guid.entity.is_builtin();
        Arc::new_cyclic(|reader: &Weak<Self>| {
            let inbox = Inbox {
                context: context.clone(),
                alarm: Alarm::new(reader.clone()),
                cache: Cache::new(&data.qos, guid.entity),
                board: Board::new(observer),
                traffic: Traffic::default(),
                filter,
                sample_type: config.sample_type.clone(),
                role,
                is_keyed,
                is_reliable: data.qos.is_reliable(),
                keeps_last: data.qos.history != History::KeepAll,
                holding: Vec::new(),
                watches: Vec::new(),
            };
            let (sources, bookmarks) = (Map::default(), VecDeque::new());
            Self {
                context: context.clone(),
                guid,
                sample_type: config.sample_type.clone(),
                veto: config.veto.clone(),
                ignores_local: config.ignore_local,
                repeats_on_return: config.repeat_on_return,
                availability,
                state: Mutex::new(State { data, sources, inbox, bookmarks, acknack_count: 0 }),
            }
        })
    }

    pub fn guid(&self) -> Guid {
        self.guid
    }

    /// What it announces.
    pub fn data(&self) -> Arc<EndpointData> {
        self.state.lock().data.clone()
    }

    /// Removes the oldest sample.
    #[inline]
    pub fn take(&self) -> Option<Sample> {
        self.access(Cache::take)
    }

    /// Up to `max` of the samples that `wanted` accepts, oldest first. They are removed if `take`
    /// is set, and otherwise marked as read. `wanted` runs under the reader's lock.
    pub fn select(
        &self,
        take: bool,
        max: usize,
        wanted: impl FnMut(&Sample) -> bool,
    ) -> Vec<Sample> {
        self.access(|cache| cache.select(take, max, wanted))
    }

    #[inline]
    fn access<T>(&self, act: impl FnOnce(&mut Cache) -> T) -> T {
        let mut state = self.state.lock();
        if state.inbox.cache.expiry != Moment::NEVER {
            state.inbox.cache.expire(self.context.environment.now());
        }
        let result = act(&mut state.inbox.cache);
        state.inbox.update_flag();
        let releases = !state.inbox.holding.is_empty() && state.inbox.cache.wants_more();
        if releases || !state.inbox.watches.is_empty() {
            let mut turn = self.context.turn();
            state.inbox.refresh_watches(false, &mut turn);
            self.release_held(&mut state, &mut turn);
            drop(state);
        }
        result
    }

    pub fn unread(&self) -> usize {
        self.state.lock().inbox.cache.unread
    }

    /// Returns the counts of `status`, and clears it.
    pub fn take_status(&self, status: Status) -> Counts {
        self.state.lock().inbox.board.take(status)
    }

    pub fn traffic(&self) -> Traffic {
        self.state.lock().inbox.traffic
    }

    /// Counts a sample that the application could not decode, and has reported.
    pub fn note_malformed(&self) {
        self.state.lock().inbox.traffic.dropped += 1;
        self.context.count_malformed();
    }

    /// Takes on a changed announcement, with its filter.
    pub(crate) fn change(&self, data: Arc<EndpointData>) -> Result<(), ConfigError> {
        let filter = compile(&self.sample_type, &data.filter)?;
        let mut state = self.state.lock();
        (state.data, state.inbox.filter) = (data, filter);
        Ok(())
    }

    /// Lets go of what has been kept too long.
    pub(crate) fn tidy(&self, now: Moment) {
        let mut state = self.state.lock();
        state.inbox.cache.shrink();
        let stale = Moment(now.0.saturating_sub(REASSEMBLY_PATIENCE.as_nanos() as u64));
        for stream in state.sources.values_mut().filter_map(|source| source.stream.as_mut()) {
            stream.sequencer.drop_partials_before(stale);
        }
    }
}

pub(crate) fn compile(
    sample_type: &Option<Arc<dyn SampleType>>,
    filter: &Option<ContentFilter>,
) -> Result<Option<Arc<dyn SampleFilter>>, ConfigError> {
    let compile = |filter| match sample_type {
        Some(sample_type) => sample_type.compile_filter(filter),
        None => Err("the topic's type is not known".to_owned()),
    };
    filter.as_ref().map(compile).transpose().map_err(ConfigError::Filter)
}

impl Source {
    #[inline]
    fn is_on_this_host(&self) -> bool {
        !matches!(&self.place, Place::At(peer) if peer.link().is_none())
    }

    /// When its lease ends, as far as is known.
    fn lease_end(&self) -> Moment {
        let asserted = match (&self.place, self.data.qos.liveliness) {
            (Place::Here(_), Liveliness::Automatic) => Moment::NEVER,
            (Place::At(peer), Liveliness::Automatic) => self.asserted.max(peer.last_heard.get()),
            _ => self.asserted,
        };
        asserted + self.data.qos.lease_duration
    }
}

impl Timed for Reader {
    fn on_alarm(self: Arc<Self>, turn: &mut Turn) {
        let state = &mut *self.state.lock();
        let missed = state.inbox.cache.check_deadlines(turn.now);
        if missed > 0 {
            state.inbox.board.record(Status::DeadlineMissed, (missed, 0), Guid::default(), turn);
        }
        state.inbox.cache.expire(turn.now);
        state.inbox.update_flag();
        state.inbox.refresh_watches(false, turn);
        self.release_held(state, turn);
        let State { sources, inbox, acknack_count, .. } = state;
        // A stream of short-lived samples must not ring for each one; a take checks exactly.
        let expiry = inbox.cache.expiry.max(turn.now + Duration::from_millis(2));
        let mut due = inbox.cache.deadlines.earliest.min(expiry);
        for (guid, source) in sources {
            if source.is_alive && source.lease_end() <= turn.now {
                source.is_alive = false;
                inbox.board.record(Status::Liveliness, (1, -1), *guid, turn);
                inbox.drop_writer(*guid, turn);
            } else if source.is_alive {
                due = due.min(source.lease_end());
            }
            if let (Some(stream), Place::At(peer)) = (&mut source.stream, &source.place) {
                if stream.due <= turn.now {
                    let held = source.held.front().map(|first| first.sequence);
                    stream.remind(held, acknack_count, peer, turn);
                }
                due = due.min(stream.due);
            }
        }
        self.context.set_alarm(&inbox.alarm, due);
    }
}

//! The last step of every path: from a writer's sample, in order, to the reader's cache.

use super::cache::{Author, Cache, Outcome};
use super::Source;
use crate::change::Change;
use crate::context::Context;
use crate::service::{cyclone_id, strip_cyclone_header, Role};
use crate::timers::Alarm;
use crate::turn::{Board, Turn};
use crate::*;
use petrel_buffer::Payload;
use std::sync::Arc;

pub(super) struct Inbox {
    pub context: Arc<Context>,
    pub alarm: Arc<Alarm>,
    pub cache: Cache,
    pub board: Board,
    pub traffic: Traffic,
    pub filter: Option<Arc<dyn SampleFilter>>,
    pub sample_type: Option<Arc<dyn SampleType>>,
    pub role: Role,
    pub is_keyed: bool,
    pub is_reliable: bool,
    pub keeps_last: bool,
    /// The writers that have samples waiting for room.
    pub holding: Vec<Guid>,
    pub watches: Vec<Arc<Watch>>,
}

/// What a held sample counts. It is capped, so that the largest does not push out the others.
fn charge(change: &Change) -> usize {
    change.weight().min(limits::REORDER_BYTES)
}

impl Inbox {
    #[inline]
    pub fn accept(&mut self, source: &mut Source, change: Change, turn: &mut Turn) {
        let Some(change) = self.screen(source, change) else { return };
        if source.held.is_empty() && self.cache.has_room(change.key.unwrap_or_default()) {
            return self.store(source, change, turn);
        }
        if !self.is_reliable {
            return self.reject(source, turn);
        }
        if source.held.is_empty() {
            self.holding.push(source.data.guid);
        }
        source.held_bytes += charge(&change);
        source.held.push_back(change);
        // Only a local writer that ignores the signal to pause gets this far ahead.
        while source.held_bytes > limits::HELD_BYTES {
            source.held_bytes -= source.held.pop_front().as_ref().map_or(0, charge);
            self.reject(source, turn);
        }
    }

    /// Moves waiting samples into the cache while it has room, or all of them if `is_forced`.
    pub fn release(&mut self, source: &mut Source, is_forced: bool, turn: &mut Turn) {
        while let Some(key) = source.held.front().map(|first| first.key.unwrap_or_default()) {
            if !is_forced && !self.cache.has_room(key) {
                return;
            }
            if let Some(change) = source.held.pop_front() {
                source.held_bytes -= charge(&change);
                self.store(source, change, turn);
            }
        }
        source.held = Default::default();
        self.holding.retain(|writer| *writer != source.data.guid);
    }

    /// Makes sense of a change, and drops one that is not for this reader.
    #[inline]
    fn screen(&self, source: &mut Source, mut change: Change) -> Option<Change> {
        let is_key_only = change.kind != ChangeKind::Write;
        if self.role != Role::Topic {
            change.request = Some(self.identify(source, &mut change).filter(|_| !is_key_only)?);
        }
        let is_doubtful = source.has_other_hashes && !change.payload.is_empty();
        if self.is_keyed && (change.key.is_none() || is_doubtful) {
            let hash =
                |known: &Arc<dyn SampleType>| known.key_hash(change.payload.view(), is_key_only);
            // A reader without the type cannot tell instances apart.
            let found = self.sample_type.as_ref().map_or(Some(KeyHash::default()), hash);
            change.key = found.or(change.key.filter(|_| is_key_only));
            if change.key.is_none() {
                self.context.note_malformed("sample");
                return None;
            }
        }
        let filter = self.filter.as_ref().filter(|_| !is_key_only);
        filter.map_or(true, |filter| filter.accepts(change.payload.view())).then_some(change)
    }

    fn identify(&self, source: &mut Source, change: &mut Change) -> Option<RequestId> {
        let writer = source.data.guid;
        if !source.speaks_cyclone {
            return match self.role {
                Role::Client { writer, reader } => {
                    let request = change.request.filter(|to| [writer, reader].contains(&to.client));
                    request.map(|request| RequestId { client: reader, ..request })
                }
                _ => {
                    let client = change.request.map_or(writer, |request| request.client);
                    Some(RequestId { client, sequence: change.sequence })
                }
            };
        }
        let Some((id, sequence)) = strip_cyclone_header(change, &self.context) else {
            self.context.note_malformed("sample");
            return None;
        };
        if let Role::Client { reader, .. } = self.role {
            return (id == cyclone_id(reader)).then_some(RequestId { client: reader, sequence });
        }
        source.cyclone_id = Some(id);
        Some(RequestId { client: writer, sequence })
    }

    #[inline]
    fn store(&mut self, source: &Source, change: Change, turn: &mut Turn) {
        let writer = &source.data;
        let author = Author { guid: writer.guid, strength: writer.qos.ownership_strength };
        let mut arrival = turn.wall_time(&self.context);
        if source.is_on_this_host() {
            // The clocks are the same one, but ours may have been read first.
            arrival = arrival.max(change.timestamp);
        }
        let len = change.payload.len() as u64;
        let key_of = |sample: &Payload| {
            let key = self.sample_type.as_ref()?.key_of(sample.view())?;
            self.context.heap.copy(key[..].into())
        };
        let states = self.cache.state_changes;
        match self.cache.add(author, change, key_of, arrival, turn.now) {
            Outcome::Filtered => {}
            Outcome::Rejected => self.reject(source, turn),
            outcome => {
                self.traffic.samples += 1;
                self.traffic.bytes += len;
                self.traffic.overwritten += u64::from(outcome == Outcome::Displaced);
                turn.raise(&self.board.observer, Status::DataAvailable, 1);
                let is_all = outcome == Outcome::Added && states == self.cache.state_changes;
                self.refresh_watches(is_all, turn);
            }
        }
        self.context.set_alarm(&self.alarm, self.cache.deadlines.earliest.min(self.cache.expiry));
    }

    fn reject(&mut self, source: &Source, turn: &mut Turn) {
        if self.traffic.dropped == 0 {
            self.warn(source, "dropped a sample", "the reader's history is full");
        }
        self.traffic.dropped += 1;
        self.board.record(Status::SampleRejected, (1, 0), source.data.guid, turn);
    }

    #[inline]
    pub fn note_lost(&mut self, count: i64, source: &Source, turn: &mut Turn) {
        if count > 0 {
            self.count_lost(count as u64, source);
            self.board.record(Status::SampleLost, (count, 0), source.data.guid, turn);
        }
    }

    #[cold]
    fn count_lost(&mut self, count: u64, source: &Source) {
        let (offer, is_near) = (&source.data.qos, source.is_on_this_host());
        // This reader would have let them go too, or they are old values of a lasting state.
        let is_by_design = offer.history != History::KeepAll
            && (is_near && self.keeps_last || self.is_reliable && offer.is_durable());
        if is_by_design {
            self.traffic.overwritten = self.traffic.overwritten.saturating_add(count);
            return;
        }
        if self.traffic.lost == 0 {
            let cause = match self.is_reliable || is_near {
                true => "the writer's history had to let them go before they were delivered",
                false => "the reader is best-effort, and the network or the writer dropped them",
            };
            self.warn(source, &format!("lost {count} sample(s)"), cause);
        }
        self.traffic.lost = self.traffic.lost.saturating_add(count);
    }

    #[cold]
    fn warn(&self, source: &Source, what: &str, cause: &str) {
        let EndpointData { guid, topic, .. } = &*source.data;
        if !guid.entity.is_builtin() {
            self.context.warn(format!(
                "topic {topic:?}: {what} from writer {guid}: {cause}; any more are only counted"
            ));
        }
    }

    /// Notes a sign of life from a writer.
    #[inline]
    pub fn renew(&mut self, source: &mut Source, turn: &mut Turn) {
        let lease = source.data.qos.lease_duration;
        if lease != INFINITE {
            source.asserted = turn.now;
            if !std::mem::replace(&mut source.is_alive, true) {
                self.board.record(Status::Liveliness, (-1, 1), source.data.guid, turn);
            }
            self.context.set_alarm(&self.alarm, turn.now + lease);
        }
    }

    /// Takes a writer that has gone, or lost its liveliness, out of its instances.
    pub fn drop_writer(&mut self, writer: Guid, turn: &mut Turn) {
        let Some(empty) = self.context.heap.take(0) else { return };
        let ended = self.cache.drop_writer(writer, &empty.freeze(), turn.wall_time(&self.context));
        if ended > 0 {
            turn.raise(&self.board.observer, Status::DataAvailable, ended);
            self.refresh_watches(false, turn);
        }
    }

    #[inline]
    pub fn refresh_watches(&mut self, only_newest: bool, turn: &mut Turn) {
        self.watches.iter().for_each(|watch| watch.refresh(&mut self.cache, only_newest, turn));
    }

    #[inline]
    pub fn update_flag(&self) {
        if self.cache.unread == 0 {
            self.board.observer.flags().clear(Status::DataAvailable);
        }
    }
}

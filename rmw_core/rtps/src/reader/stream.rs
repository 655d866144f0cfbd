//! One remote writer as a reader follows it: RTPS's stateful reader (8.4.12).

use super::sequencer::Sequencer;
use crate::change::Change;
use crate::context::{Context, Freshness};
use crate::peer::{Outbox, Peer, RouteId};
use crate::turn::Turn;
use crate::wire::*;
use crate::*;
use std::sync::Arc;
use std::time::Duration;

/// How often a writer that has never sent a heartbeat is asked for one, at first and at least.
const FIRST_GREETING: Duration = Duration::from_millis(50);
const MAX_WAIT: Duration = Duration::from_secs(2);
/// Foreign writers send heartbeats seconds apart, so a stalled repair is asked for again.
const FOREIGN_STALL: Duration = Duration::from_millis(12);
const MAX_NACK_FRAGS: usize = 64;

pub(super) struct Stream {
    pub sequencer: Sequencer,
    pub route: RouteId,
    /// When the reader should speak up unasked.
    pub due: Moment,
    /// The samples that are known to be lost. The caller resets it.
    pub lost: i64,
    /// Whether numbers that are passed over are losses, rather than the writer's past.
    pub has_started: bool,
    /// So many samples wait for room in the cache that no more are wanted.
    pub is_full: bool,
    pair: Pair,
    is_reliable: bool,
    /// A volatile reader must itself pass over this writer's history.
    skips_history: bool,
    has_heartbeat: bool,
    /// The last sample that the writer has sent in full.
    last: SequenceNumber,
    /// The sample that it is sending, and how many of its fragments are out.
    in_progress: (SequenceNumber, usize),
    heartbeats: Freshness,
    heartbeat_frags: Freshness,
    asked_at: Moment,
    retries: u32,
}

impl Stream {
    /// `resume` is where an earlier match with the same writer ended.
    pub fn new(
        context: &Arc<Context>,
        reader: &EndpointData,
        writer: &EndpointData,
        peer: &Peer,
        resume: Option<SequenceNumber>,
    ) -> Self {
        let is_reliable = reader.qos.is_reliable();
        let sends_gaps = [VendorId::PETREL, VendorId::FAST_DDS].contains(&peer.vendor);
        Self {
            sequencer: Sequencer::new(context.clone(), is_reliable, resume.unwrap_or(1)),
            route: peer.route(writer),
            due: if is_reliable { Moment(0) } else { Moment::NEVER },
            lost: 0,
            has_started: resume.is_some(),
            is_full: false,
            pair: Pair { reader: reader.guid.entity, writer: writer.guid.entity },
            is_reliable,
            skips_history: writer.qos.is_durable() && !reader.qos.is_durable() && !sends_gaps,
            has_heartbeat: false,
            last: 0,
            in_progress: (0, 0),
            heartbeats: Freshness::default(),
            heartbeat_frags: Freshness::default(),
            asked_at: Moment(0),
            retries: 0,
        }
    }

    /// Whether the writer's starting point is known.
    pub fn is_in_step(&self) -> bool {
        self.has_heartbeat || !self.is_reliable && self.sequencer.next > 1
    }

    /// Whether it takes no data and asks for none, so that the writer keeps it.
    #[inline]
    fn is_paused(&self) -> bool {
        self.is_full || self.sequencer.is_starved()
    }

    /// Takes in a DATA or DATA_FRAG. Returns the sample if it can be handed on at once; any others
    /// come from the sequencer.
    #[inline]
    pub fn receive_data(
        &mut self,
        data: &Data,
        describe: impl Fn(&[u8]) -> Option<Change>,
        now: Moment,
    ) -> Option<Change> {
        if self.is_paused() || !self.sequencer.wants(data.sequence) {
            return None;
        }
        self.retries = 0;
        self.last = self.last.max(data.sequence - 1);
        if let Some(fragment) = data.fragment {
            self.sequencer.add_fragment(data.sequence, fragment, data.bytes, |known| {
                let Some(known) = known else { return describe(&[]) };
                // Some writers put inline QoS and the timestamp on the first fragment only.
                match fragment.index {
                    0 => *known = describe(&[])?,
                    _ => known.queued = now,
                }
                None
            });
        } else if data.bytes.is_empty() && data.qos.kind == ChangeKind::Write {
            self.sequencer.add_gap(data.sequence..data.sequence + 1);
        } else {
            let change = describe(data.bytes)?;
            if self.sequencer.pass(data.sequence) {
                return Some(change);
            }
            self.sequencer.add(change);
        }
        None
    }

    pub fn receive_gap(&mut self, gap: &Gap) {
        if self.sequencer.add_gap(gap.start..gap.further.base) {
            self.lost += gap.lost.min(gap.further.base - gap.start);
        }
        gap.further.runs().for_each(|run| _ = self.sequencer.add_gap(run));
    }

    /// Answers whether the heartbeat is new.
    pub fn receive_heartbeat(&mut self, heartbeat: &Heartbeat, now: Moment) -> bool {
        let is_fresh = self.heartbeats.accept(heartbeat.count, now);
        if is_fresh && self.is_reliable {
            let is_first = !std::mem::replace(&mut self.has_heartbeat, true);
            if is_first && self.skips_history && !self.has_started {
                self.sequencer.give_up_before(heartbeat.last + 1);
            }
            self.sequencer.give_up_before(heartbeat.first);
            self.sequencer.review_memory();
            self.last = self.last.max(heartbeat.last);
            self.due = Moment::NEVER;
        }
        is_fresh
    }

    pub fn receive_heartbeat_frag(&mut self, heartbeat: &HeartbeatFrag, now: Moment) -> bool {
        let is_fresh = self.heartbeat_frags.accept(heartbeat.count, now);
        if is_fresh {
            self.in_progress = (heartbeat.sequence, heartbeat.fragments as usize);
        }
        is_fresh
    }

    #[inline]
    pub fn lacks_samples(&self) -> bool {
        self.is_reliable && self.last >= self.sequencer.next && !self.is_paused()
    }

    /// Whether a hole that data has just shown is worth reporting before a heartbeat comes.
    #[inline]
    pub fn should_report_hole(&self, peer: &Peer, now: Moment) -> bool {
        self.lacks_samples() && now - self.asked_at >= peer.round_trip().timeout(0)
    }

    /// Watches a foreign writer for a stall while something is incomplete.
    #[inline]
    pub fn watch(&mut self, peer: &Peer, now: Moment) {
        if self.has_heartbeat && peer.vendor != VendorId::PETREL {
            let is_waiting = self.lacks_samples() || self.sequencer.has_pending();
            let wait = || (FOREIGN_STALL * (1 << self.retries.min(10))).min(MAX_WAIT);
            self.due = if is_waiting { now + wait() } else { Moment::NEVER };
        }
    }

    /// Speaks up because `due` has come.
    pub fn remind(
        &mut self,
        held: Option<SequenceNumber>,
        count: &mut i32,
        peer: &Peer,
        turn: &Turn,
    ) {
        self.retries += 1;
        if self.has_heartbeat {
            // After this much silence, a sample that was begun has been sent in full.
            let begun = self.sequencer.partials().last().map_or(0, |(sequence, _)| sequence);
            self.last = self.last.max(begun);
            self.answer(held, count, peer, turn);
            return;
        }
        self.due = turn.now + (FIRST_GREETING * (1 << (self.retries - 1).min(10))).min(MAX_WAIT);
        *count = count.wrapping_add(1);
        // Each vendor knows a request for a first heartbeat by its own sign.
        let (base, count) = match peer.vendor {
            VendorId::CYCLONE => (1, 0),
            _ => (0, *count),
        };
        if let Some(mut outbox) = Outbox::open(peer, self.route, turn) {
            let missing = NumberSet::new(base);
            outbox.push(&AckNack { pair: self.pair, missing, count, is_final: false });
        }
    }

    /// Acknowledges what has come and asks for what has not. `held` is the first sample that the
    /// reader has had no room for; leaving it unacknowledged holds the writer back.
    pub fn answer(
        &mut self,
        held: Option<SequenceNumber>,
        count: &mut i32,
        peer: &Peer,
        turn: &Turn,
    ) {
        self.asked_at = turn.now;
        self.watch(peer, turn.now);
        let Some(mut outbox) = Outbox::open(peer, self.route, turn) else { return };
        let pair = self.pair;
        let mut next_count = || {
            *count = count.wrapping_add(1);
            *count
        };
        let mut missing = NumberSet::new(held.unwrap_or(self.sequencer.next));
        if !self.is_paused() {
            self.sequencer.list_missing(self.last, &mut missing);
        }
        outbox.push(&AckNack { pair, missing, count: next_count(), is_final: true });
        let sets = self.sequencer.partials().flat_map(|(sequence, part)| {
            let sent = match self.in_progress {
                _ if sequence <= self.last => usize::MAX,
                (current, fragments) if current == sequence => fragments,
                _ => 0,
            };
            let mut absent = part.missing(sent).map(|index| index as i64 + 1).peekable();
            std::iter::from_fn(move || {
                let mut set = NumberSet::new(*absent.peek()?);
                while absent.next_if(|number| set.insert(*number)).is_some() {}
                Some((sequence, set))
            })
        });
        for (sequence, missing) in sets.take(if self.is_paused() { 0 } else { MAX_NACK_FRAGS }) {
            outbox.push(&NackFrag { pair, sequence, missing, count: next_count() });
        }
    }
}

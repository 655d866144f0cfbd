//! Finding participants (SPDP) and endpoints (SEDP), matching them, and liveliness (RTPS 8.5).

mod announcer;
mod builtin;
pub(crate) mod data;
mod encoding;
mod endpoints;
mod handshake;
mod matching;
mod moving;
mod participants;
mod protection;
mod recovery;
mod stateless;
mod trust;

pub(crate) use builtin::Builtins;
pub use participants::PeerInfo;

use crate::context::{Context, Map, Set};
use crate::directory::Directory;
use crate::timers::Alarm;
use crate::turn::Turn;
use crate::*;
use announcer::Announcer;
use matching::Topic;
use parking_lot::RwLock;
use participants::{Farewell, Known, Lost};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

/// Announcements of endpoints wait this long for others to join them.
const FLUSH_DELAY: Duration = Duration::from_micros(200);
/// A flush wakes every peer, so the more there are, the longer the pause after one.
const FLUSH_PAUSE_PER_PEER: Duration = Duration::from_micros(500);
/// With each, ROS lists all of the participant's endpoints anew, so their number counts too.
const FLUSH_PAUSE_PER_ENDPOINT: Duration = Duration::from_micros(2);
/// The least time between two rounds of tidying, which ride on announcements.
const TIDY_PERIOD: Duration = Duration::from_secs(8);

pub(crate) struct Discovery {
    context: Arc<Context>,
    directory: Arc<RwLock<Directory>>,
    builtins: Arc<Builtins>,
    alarm: Arc<Alarm>,
    pub is_closed: bool,
    pub announcer: Announcer,
    pub events: Vec<DiscoveryEvent>,
    pub flush_due: Moment,
    flushed: Moment,

    peers: Map<GuidPrefix, Known>,
    lost: VecDeque<Lost>,
    next_recall: Moment,
    /// The newest first.
    farewells: VecDeque<Farewell>,
    fragmented: VecDeque<(GuidPrefix, stateless::Fragments)>,
    recent_move: Option<moving::Move>,
    next_lease_check: Moment,
    next_tidy: Moment,

    topics: Map<String, Topic>,
    /// How many remote endpoints are known, and the size of their announcements.
    remote_load: (usize, usize),
    last_key: u32,
    /// Deleted writers that still have samples to deliver, and when they give up.
    pub lingering: Vec<(Arc<Writer>, Moment)>,
    /// Told again to a peer that comes back, which may have missed them.
    deleted: VecDeque<(Moment, Guid)>,
    /// Clients that wait for a participant to acknowledge these announcements and keys.
    unconfirmed: Vec<(Arc<Writer>, GuidPrefix, Vec<SequenceNumber>)>,
    ignored: Set<Guid>,
    ignored_topics: Set<String>,
    secured: Option<Box<trust::Secured>>,
}

impl Discovery {
    pub fn new(
        config: ParticipantConfig,
        context: Arc<Context>,
        directory: Arc<RwLock<Directory>>,
        builtins: Arc<Builtins>,
        alarm: Arc<Alarm>,
    ) -> Self {
        let announcer = Announcer::new(config, &builtins, &context);
        let discovery = Self {
            secured: trust::Secured::new(&context, &announcer.data),
            next_tidy: context.environment.now() + TIDY_PERIOD,
            announcer,
            context,
            directory,
            builtins,
            alarm,
            is_closed: false,
            events: Vec::new(),
            flush_due: Moment::NEVER,
            flushed: Moment(0),
            peers: Map::default(),
            lost: VecDeque::new(),
            next_recall: Moment(0),
            farewells: VecDeque::new(),
            fragmented: VecDeque::new(),
            recent_move: None,
            next_lease_check: Moment::NEVER,
            topics: Map::default(),
            remote_load: (0, 0),
            last_key: 0,
            lingering: Vec::new(),
            deleted: VecDeque::new(),
            unconfirmed: Vec::new(),
            ignored: Set::default(),
            ignored_topics: Set::default(),
        };
        discovery.announce_securely(ChangeKind::Write, &mut discovery.context.turn());
        discovery
    }

    fn wake_at(&self, due: Moment) {
        self.context.set_alarm(&self.alarm, due);
    }

    fn report(&mut self, event: DiscoveryEvent, turn: &Turn) {
        self.events.push(event);
        self.wake_at(turn.now);
    }

    pub fn extension(&self, writer: EntityId) -> Option<(Arc<Writer>, Arc<Reader>)> {
        let topic =
            self.builtins.extensions.iter().find(|topic| topic.writer.guid().entity == writer)?;
        Some((topic.writer.clone(), topic.reader.clone()))
    }

    pub fn request_flush(&mut self, now: Moment) {
        if self.flush_due == Moment::NEVER {
            let directory = self.directory.read();
            let endpoints = directory.writers.len() + directory.readers.len();
            drop(directory);
            let pause = FLUSH_PAUSE_PER_PEER * self.peers.len() as u32
                + FLUSH_PAUSE_PER_ENDPOINT * endpoints as u32;
            self.flush_due = (now + FLUSH_DELAY).max(self.flushed + pause);
            self.wake_at(self.flush_due);
        }
    }

    pub fn flush(&mut self, turn: &mut Turn) {
        self.builtins.announcing().flatten().for_each(|topic| topic.writer.pump(None, turn));
        self.peers.values().filter_map(|known| known.peer.link()).for_each(|link| link.flush());
    }

    pub fn note_flushed(&mut self, now: Moment) {
        (self.flush_due, self.flushed) = (Moment::NEVER, now);
    }

    /// Handles all that the built-in readers have received.
    pub fn take_builtin_samples(&mut self, turn: &mut Turn) {
        let builtins = self.builtins.clone();
        for (topic, is_writer) in
            builtins.announcing().flat_map(|pair| pair.into_iter().zip([true, false]))
        {
            while let Some(sample) = topic.reader.take() {
                self.receive_endpoint(&sample, is_writer, turn);
            }
        }
        for (topic, is_secure) in builtins.asserting().zip([false, true]) {
            while let Some(sample) = topic.reader.take() {
                let kind = announcer::liveliness_kind(&sample);
                self.renew_leases(sample.info.writer.prefix, kind, is_secure, turn);
            }
        }
        self.take_secure_samples(turn);
    }

    fn renew_leases(
        &self,
        participant: GuidPrefix,
        up_to: Liveliness,
        is_secure: bool,
        turn: &mut Turn,
    ) {
        let is_enough = |name: &str| is_secure || !self.topic_rules(name).protects_liveliness;
        for reader in
            self.topics.iter().filter(|topic| is_enough(topic.0)).flat_map(|topic| &topic.1.readers)
        {
            reader.note_participant_alive(participant, up_to, turn);
        }
    }

    /// Tells everyone that the participant's application is alive.
    pub fn assert_liveliness(&mut self, turn: &mut Turn) {
        let kind = Liveliness::ManualByParticipant;
        announcer::write_liveliness(&self.builtins, &self.context, kind, turn);
        self.renew_leases(self.context.prefix, kind, true, turn);
        let asserted = self.context.asserted.get();
        for writer in self.topics.values().flat_map(|topic| &topic.writers) {
            writer.note_participant_alive(asserted);
        }
    }

    pub fn on_alarm(&mut self, turn: &mut Turn) {
        if self.is_closed {
            return;
        }
        let now = turn.now;
        self.check_move(now);
        if let Some(spread) = self.announcer.take_announcement(now) {
            self.retry_routes(turn);
            let announcement = self.context.announcement.lock().clone();
            self.broadcast(&announcement, spread);
            if now >= self.next_tidy {
                self.next_tidy = now + TIDY_PERIOD;
                self.tidy(now);
            }
        }
        if self.announcer.take_liveliness_tick(now) {
            announcer::write_liveliness(&self.builtins, &self.context, Liveliness::Automatic, turn);
            if self.announcer.take_assertion(self.context.asserted.get()) {
                self.assert_liveliness(turn);
            }
        }
        if now >= self.next_lease_check {
            self.check_leases(turn);
        }
        self.check_lingering(turn);
        self.on_secure_alarm(turn);
        self.wake_at(self.announcer.due().min(self.next_lease_check));
        // A flush that is due is the driver's to make, right after this.
        if self.flush_due > now {
            self.wake_at(self.flush_due);
        }
    }

    /// Multicast may work one way only, so known peers are told directly too.
    fn broadcast(&self, datagram: &[u8], spread: Spread) {
        let linked = self.peers.values().filter(|known| known.peer.link().is_some());
        let mut linked = linked.flat_map(|known| &known.data).flat_map(|d| &d.locators.discovery);
        self.context.environment.announce(datagram, spread, &mut linked);
        self.peers.values().for_each(|known| known.peer.send_announcement(datagram));
    }

    fn tidy(&self, now: Moment) {
        for topic in self.topics.values() {
            topic.writers.iter().for_each(|writer| writer.tidy(now));
            topic.readers.iter().for_each(|reader| reader.tidy(now));
        }
        for topic in self.builtins.all() {
            topic.writer.tidy(now);
            topic.reader.tidy(now);
        }
        self.context.heap.trim();
    }

    pub fn set_locators(&mut self, locators: Locators, turn: &mut Turn) {
        self.peers.values().for_each(|known| known.peer.reroute(None, turn));
        self.note_move(&locators, turn);
        self.announcer.set_locators(locators, &self.context, turn.now);
        self.announce_securely(ChangeKind::Write, turn);
        self.wake_at(turn.now);
    }

    pub fn close(&mut self, turn: &mut Turn) {
        if std::mem::replace(&mut self.is_closed, true) {
            return;
        }
        self.peers.values().filter_map(|known| known.peer.link()).for_each(|link| link.flush());
        // Twice, as nothing will repair it.
        let farewell = self.announcer.farewell(&self.context);
        for _ in 0..2 {
            self.announce_securely(ChangeKind::DisposeAndUnregister, turn);
            self.broadcast(&farewell, Spread::Usual);
        }
        let directory = std::mem::take(&mut *self.directory.write());
        directory.writers.values().for_each(|writer| writer.disconnect(turn));
        directory.readers.values().for_each(|reader| reader.disconnect());
        (self.peers, self.topics) = Default::default();
        (self.lingering, self.unconfirmed) = Default::default();
        self.secured.take().iter_mut().for_each(|secured| secured.wipe_samples());
    }
}

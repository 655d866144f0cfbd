//! What all the entities of one participant share.

use crate::secure::Security;
use crate::timers::{Alarm, Timers};
use crate::turn::Turn;
use crate::{Environment, GuidPrefix, Moment};
use parking_lot::Mutex;
use petrel_buffer::HeapPool;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::Arc;

pub(crate) type Map<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;
pub(crate) type Set<K> = std::collections::HashSet<K, foldhash::fast::RandomState>;

/// What a participant has turned away.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// Datagrams, frames, announcements and samples that could not be read.
    pub malformed: u64,
    /// Input past one of the [`crate::limits`].
    pub refused_by_limit: u64,
    /// Datagrams that were changed, lacked their protection, or came under a key that is not known.
    pub unauthentic: u64,
    /// Protected datagrams that had come before.
    pub replayed: u64,
    /// Handshakes and remote endpoints that security has refused.
    pub denied: u64,
    /// Of those, the participants that run without security.
    pub unsecured: u64,
}

pub(crate) struct Context {
    pub prefix: GuidPrefix,
    pub environment: Arc<dyn Environment>,
    pub heap: Arc<HeapPool>,
    pub timers: Timers,
    /// The participant's SPDP datagram.
    pub announcement: Mutex<Arc<[u8]>>,
    /// The bytes that wait for reassembly or reordering, in all readers.
    pub reassembly_bytes: AtomicUsize,
    /// When liveliness was last asserted by hand for the whole participant.
    pub asserted: SharedMoment,
    pub connext_speaks_cyclone: bool,
    pub security: Option<Arc<Security>>,
    counters: Mutex<(Counters, Vec<&'static str>)>,
    /// Those that wait, and the hashes of those that have been given.
    warnings: Mutex<(Vec<String>, Set<u64>)>,
}

impl Context {
    pub fn new(
        config: &crate::ParticipantConfig,
        environment: Arc<dyn Environment>,
        heap: Arc<HeapPool>,
    ) -> Self {
        Self {
            prefix: config.prefix,
            environment,
            heap,
            timers: Timers::new(),
            announcement: Mutex::new(Arc::new([])),
            reassembly_bytes: AtomicUsize::new(0),
            asserted: SharedMoment::default(),
            connext_speaks_cyclone: config.connext_speaks_cyclone,
            security: config
                .security
                .clone()
                .map(|enclave| Security::new(enclave, config.prefix).into()),
            counters: Mutex::default(),
            warnings: Mutex::default(),
        }
    }

    #[inline]
    pub fn turn(&self) -> Turn {
        Turn::new(self.environment.now())
    }

    #[inline]
    pub fn set_alarm(&self, alarm: &Arc<Alarm>, due: Moment) {
        self.timers.set(alarm, due, &*self.environment);
    }

    pub fn counters(&self) -> Counters {
        self.counters.lock().0
    }

    pub fn count_malformed(&self) {
        self.counters.lock().0.malformed += 1;
    }

    #[cold]
    pub fn note_malformed(&self, what: &'static str) {
        if self.count(what, |counters| &mut counters.malformed) {
            self.warn(format!("dropped a malformed {what}; any more are only counted"));
        }
    }

    #[cold]
    pub fn note_limit(&self, what: &'static str) {
        if self.count(what, |counters| &mut counters.refused_by_limit) {
            self.warn(format!("refused input past the limit on {what}; any more is only counted"));
        }
    }

    #[cold]
    pub fn note_forged(&self) {
        if self.count("forgery", |counters| &mut counters.unauthentic) {
            self.warn("dropped a datagram that is not authentic; any more are only counted".into());
        }
    }

    /// Counts what is too ordinary for a warning.
    #[cold]
    pub fn tally(&self, counter: fn(&mut Counters) -> &mut u64) {
        *counter(&mut self.counters.lock().0) += 1;
    }

    /// Has the driver's thread log a message, unless it has before. A logger may publish, or wait
    /// for a thread that does, so it must not be called under any lock of ours.
    #[cold]
    pub fn warn(&self, message: String) {
        const MAX_WAITING: usize = 256;
        const REMEMBERED: usize = 4096;
        let (waiting, seen) = &mut *self.warnings.lock();
        if seen.len() == REMEMBERED {
            seen.clear();
        }
        if waiting.len() < MAX_WAITING && seen.insert(seen.hasher().hash_one(&message)) {
            waiting.push(message);
        }
        self.timers.hurry(&*self.environment);
    }

    pub fn log_warnings(&self) {
        let warnings = std::mem::take(&mut self.warnings.lock().0);
        warnings.iter().for_each(|message| log::warn!("{message}"));
    }

    /// Answers whether this is the first of its kind.
    fn count(&self, what: &'static str, counter: fn(&mut Counters) -> &mut u64) -> bool {
        let (counters, seen) = &mut *self.counters.lock();
        *counter(counters) += 1;
        let is_first = !seen.contains(&what);
        if is_first {
            seen.push(what);
        }
        is_first
    }
}

/// A moment that any thread may move, and that orders nothing else.
#[derive(Default)]
pub(crate) struct SharedMoment(AtomicU64);

impl SharedMoment {
    #[inline]
    pub fn get(&self) -> Moment {
        Moment(self.0.load(Ordering::Relaxed))
    }

    #[inline]
    pub fn set(&self, moment: Moment) {
        self.0.store(moment.0, Ordering::Relaxed);
    }
}

/// Tells repeated and overtaken HEARTBEATs and ACKNACKs from new ones, by their counts.
#[derive(Default)]
pub(crate) struct Freshness(Option<(i32, Moment)>);

impl Freshness {
    pub fn accept(&mut self, count: i32, now: Moment) -> bool {
        // A peer that has matched anew counts from the start again.
        const MEMORY: std::time::Duration = std::time::Duration::from_millis(400);
        let is_fresh =
            self.0.map_or(true, |(last, at)| count.wrapping_sub(last) > 0 || now - at > MEMORY);
        if is_fresh {
            self.0 = Some((count, now));
        }
        is_fresh
    }
}

//! Moves datagrams, frames and time into the protocol, on whichever thread is awake.

use super::environment::{Delivery, Transports};
use super::handover::Handover;
use super::source::{Source, Sources};
use super::{call_out, Drive, Hooks, RuntimeConfig, StartError};
use crate::report::Reporter;
use crate::type_lookup::TypeLookup;
use crate::wait::{Condition, SleeperPool};
use parking_lot::Mutex;
use petrel_buffer::HeapPool;
use petrel_rtps::{Moment, Participant, ParticipantConfig};
use petrel_transport::poll::{Alarm, Bell, Event, Interest, Poller};
use petrel_transport::udp::{Inbox, Network};
use petrel_transport::{clock, fork, system};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::Arc;
use std::time::Duration;

/// How long a shutdown waits while no sample gets further, how long at most, and how often it
/// looks. `ros2 launch` sends SIGTERM after five seconds.
const LINGER: Duration = Duration::from_millis(500);
pub(super) const LONGEST_LINGER: Duration = Duration::from_secs(4);
const LINGER_STEP: Duration = Duration::from_millis(1);
/// Batches read from one socket before other work gets its turn.
const BATCHES: usize = 16;
const TIDY_PERIOD: Duration = Duration::from_secs(5);

pub(crate) struct Driver {
    pub(super) protocol: Arc<Participant>,
    pub(super) transports: Arc<Transports>,
    pub(super) heap: Arc<HeapPool>,
    pub(super) poller: Arc<Poller>,
    pub(crate) reporter: Reporter,
    /// Asks for a turn, in which the socket for user data is read too.
    bell: Bell,
    drive: Drive,
    generation: u32,
    hooks: Option<Arc<dyn Hooks>>,
    pub type_lookup: Option<Arc<TypeLookup>>,
    pub builtin_conditions: crate::wait::ConditionList,
    /// Those of the endpoints that a task has waited for.
    pub awaited_conditions: crate::wait::ConditionList,
    /// Turns that have asked for the hooks to run. The first runs them for all.
    hook_requests: AtomicUsize,
    /// Readers for which no wait set receives.
    eager_readers: AtomicUsize,
    next_tidy: Mutex<Moment>,
    /// Held while the order of the pollers changes.
    enlisting: Mutex<()>,
    handover: Handover,
    lease_end: Alarm,
    sleepers: SleeperPool,
    is_stopping: AtomicBool,
    is_finishing: AtomicBool,
    /// Closed when the driver stops.
    lifetime: Arc<Condition>,
}

impl Driver {
    pub(super) fn new(mut config: RuntimeConfig) -> Result<Self, StartError> {
        let failed = StartError::during("set up the event loop");
        let (heap, poller) =
            (Arc::<HeapPool>::default(), Arc::new(Poller::new().map_err(&failed)?));
        let bell = Bell::new().map_err(&failed)?;
        system::reserve_descriptors(bell.as_fd());
        let transports = Arc::new(Transports::open(&config, &heap, &poller)?);
        let (own, desk) = ((transports.prefix, transports.local.is_some()), Source::Report as u64);
        let reporter = Reporter::new(&mut config, own, transports.clone(), (&poller, desk));
        // The service's endpoints are not protected, and would give away what discovery hides.
        let has_type_lookup = config.type_lookup && config.security.is_none();
        let type_lookup = has_type_lookup.then(TypeLookup::new).transpose().map_err(&failed)?;
        let participant = ParticipantConfig {
            domain: config.domain,
            prefix: transports.prefix,
            name: config.name,
            user_data: config.user_data,
            properties: config.properties,
            locators: transports.locators(),
            connext_speaks_cyclone: config.connext_speaks_cyclone,
            extensions: type_lookup.iter().flat_map(TypeLookup::extensions).collect(),
            security: config.security,
        };
        let driver = Self {
            protocol: Participant::new(participant, transports.clone(), heap.clone()),
            transports,
            heap,
            poller,
            reporter,
            bell,
            drive: config.drive,
            generation: fork::generation(),
            hooks: config.hooks,
            type_lookup,
            builtin_conditions: Default::default(),
            awaited_conditions: Default::default(),
            hook_requests: AtomicUsize::new(0),
            eager_readers: AtomicUsize::new(0),
            next_tidy: Mutex::new(clock::now() + TIDY_PERIOD),
            enlisting: Mutex::new(()),
            handover: Handover::default(),
            lease_end: Alarm::new().map_err(&failed)?,
            sleepers: SleeperPool::default(),
            is_stopping: false.into(),
            is_finishing: false.into(),
            lifetime: Condition::guard(),
        };
        driver.watch_everything().map_err(&failed)?;
        Ok(driver)
    }

    fn watch_everything(&self) -> io::Result<()> {
        let watch = |fd, source: Source, interest| self.poller.add(fd, source as u64, interest);
        watch(self.bell.as_fd(), Source::Bell, Interest::Arrival)?;
        watch(self.transports.alarm.as_fd(), Source::Alarm, Interest::Arrival)?;
        watch(self.lease_end.as_fd(), Source::Lease, Interest::Arrival)?;
        if let Some(types) = &self.type_lookup {
            watch(types.descriptor(), Source::Types, Interest::Arrival)?;
        }
        for inbox in self.network().into_iter().flat_map(Network::discovery) {
            watch(inbox.as_fd(), Source::Discovery, Interest::Read)?;
        }
        if let Some(changes) = self.network().and_then(Network::changes) {
            watch(changes, Source::Interfaces, Interest::Read)?;
        }
        if let Some(local) = &self.transports.local {
            watch(local.events(), Source::Links, Interest::Read)?;
            local.join(self.transports.prefix)?;
            if self.is_external() {
                local.add_eager();
            }
        }
        self.sample_sources().try_for_each(|(fd, source)| watch(fd, source, Interest::Exclusive))
    }

    fn network(&self) -> Option<&Network> {
        self.transports.network.as_ref()
    }

    fn sample_sources(&self) -> impl Iterator<Item = (BorrowedFd<'_>, Source)> {
        let user = self.network().map(|network| (network.user().as_fd(), Source::User));
        let doorbell = self.transports.local.as_ref().map(|l| (l.doorbell(), Source::Doorbell));
        user.into_iter().chain(doorbell)
    }

    /// Lets a wait set's poller hear of samples ahead of the background thread.
    pub fn enlist(&self, poller: &Poller) -> io::Result<()> {
        if self.is_external() {
            return poller.add(self.poller.as_fd(), Source::Background as u64, Interest::Read);
        }
        let _enlisting = self.enlisting.lock();
        for (fd, source) in self.sample_sources() {
            poller.add(fd, source as u64, Interest::Exclusive)?;
            if source != Source::User || !self.is_socket_lent() {
                // Back to the end of the line. Adding reports what has come meanwhile.
                self.poller.remove(fd)?;
                self.poller.add(fd, source as u64, Interest::Exclusive)?;
            }
        }
        Ok(())
    }

    /// For an executor whose wait begins: delivers what has come without waking anyone.
    #[inline]
    pub fn fetch(&self, now: Moment) {
        self.handover.note_wait(now);
        if self.handover.is_prompt(now) {
            self.claim_socket(now);
        }
        if self.is_socket_lent() {
            self.receive_datagrams();
        }
        self.catch_up();
    }

    /// For an executor whose wait ends.
    #[inline]
    pub fn leave(&self, now: Moment) {
        if self.is_socket_lent() && !self.handover.is_prompt(now) {
            self.lend_socket(false);
        }
    }

    /// Lends the socket for user data to the calling executor, if the traffic calls for that.
    #[inline]
    pub fn claim_socket(&self, now: Moment) {
        if let Some(end) = self.handover.lease(now).filter(|_| !self.is_external()) {
            // In this order, an earlier lease that ends meanwhile can only cut this one short.
            self.lend_socket(true);
            self.lease_end.set(end);
        }
    }

    fn lend_socket(&self, is_lent: bool) {
        let _enlisting = self.enlisting.lock();
        let Some(network) = self.network().filter(|_| self.is_socket_lent() != is_lent) else {
            return;
        };
        let socket = network.user().as_fd();
        let result = match is_lent {
            true => self.poller.remove(socket),
            false => self.poller.add(socket, Source::User as u64, Interest::Exclusive),
        };
        match result {
            Ok(()) => self.handover.is_lent.store(is_lent, Relaxed),
            // The kernel is out of memory. Until it is not, each try reads the socket.
            Err(_) => self.lease_end.set(clock::now() + LINGER_STEP),
        }
    }

    /// Whether executors must look for datagrams even when they do not sleep.
    #[inline]
    pub fn is_socket_lent(&self) -> bool {
        self.handover.is_lent.load(Relaxed)
    }

    /// Delivers the waiting datagrams for user endpoints, and returns whether there were any.
    #[inline]
    pub fn receive_datagrams(&self) -> bool {
        let Some(network) = self.network() else { return false };
        let mut count = 0;
        let is_drained = (0..BATCHES).any(|_| !self.receive(network.user(), &mut count));
        if !is_drained {
            // No further wake-up comes for what is left.
            self.bell.ring();
        }
        if count > 0 {
            self.handover.note_datagrams(count, clock::now());
        }
        count > 0
    }

    /// One round of background work, which waits at most `timeout` for something to do.
    pub fn turn(&self, timeout: Option<Duration>) {
        self.work(self.poll(timeout));
    }

    pub(super) fn poll(&self, timeout: Option<Duration>) -> Sources {
        let mut events = [Event::NONE; 16];
        // Only a descriptor that the application has closed makes this fail.
        let events = self.poller.wait(&mut events, timeout).expect("Petrel's epoll is closed");
        Sources::of(events)
    }

    pub(super) fn work(&self, ready: Sources) {
        let is_ready = |source| ready.has(source);
        // Samples come before the news that their writer has left.
        if self.is_socket_lent()
            || [Source::User, Source::Bell, Source::Discovery].into_iter().any(is_ready)
        {
            self.receive_datagrams();
        }
        self.catch_up();
        // Timers come last, so that nothing counts as late that has only not been read.
        use Source::{Alarm, Discovery, Interfaces, Lease, Links, Report, Room, Types};
        for source in [Lease, Links, Discovery, Interfaces, Room, Types, Alarm, Report] {
            if is_ready(source) {
                self.serve(source);
            }
        }
        self.run_hooks();
    }

    pub fn serve(&self, source: Source) {
        match (source, self.network(), &self.transports.local) {
            (Source::User, ..) => drop(self.receive_datagrams()),
            (Source::Lease, ..) => self.lend_socket(false),
            (Source::Discovery, Some(network), _) => {
                for inbox in network.discovery() {
                    self.receive(inbox, &mut 0);
                }
            }
            (Source::Interfaces, Some(network), _) if network.refresh() => {
                self.protocol.set_locators(network.locators());
            }
            (Source::Room, Some(network), _) => drop(network.flush()),
            (Source::Links, _, Some(local)) => {
                local.handle_events(&mut Delivery(self.protocol.receiver()));
                self.catch_up();
            }
            (Source::Types, ..) => {
                self.type_lookup.iter().for_each(|types| types.serve(&self.protocol, &self.heap));
            }
            (Source::Alarm, ..) => {
                self.protocol.handle_timers();
                self.tidy();
            }
            (Source::Report, ..) => self.reporter.serve(&self.protocol),
            (Source::Background, ..) => self.turn(Some(Duration::ZERO)),
            // Every wake-up ends in `catch_up`, which is all that a doorbell needs.
            _ => {}
        }
    }

    /// Returns whether more may be waiting.
    #[inline]
    fn receive(&self, inbox: &Inbox, count: &mut u32) -> bool {
        let mut receiver = self.protocol.receiver();
        inbox.receive(|datagram, source| {
            *count += 1;
            receiver.datagram(datagram, source)
        })
    }

    /// Rides on the protocol's timers, so that it costs no wake-up of its own.
    fn tidy(&self) {
        let (now, mut next) = (clock::now(), self.next_tidy.lock());
        if now >= *next {
            *next = now + TIDY_PERIOD;
            drop(next);
            self.network().into_iter().for_each(Network::report_errors);
        }
    }

    fn run_hooks(&self) {
        let mut requests = match self.hook_requests.fetch_add(1, AcqRel) {
            0 => 1,
            _ => return,
        };
        while requests > 0 {
            let hooks = || self.hooks.as_ref().filter(|_| !self.is_stopping());
            let events = self.protocol.take_discovery_events();
            self.reporter.note_discoveries(&events, &self.protocol);
            if !events.is_empty() {
                if let Some(hooks) = hooks() {
                    call_out(|| hooks.on_discovery(events));
                }
                self.builtin_conditions.trigger();
            }
            if self.protocol.flush_is_due() {
                if let Some(hooks) = hooks() {
                    call_out(|| hooks.on_flush());
                }
                self.protocol.flush();
            }
            requests = self.hook_requests.fetch_sub(requests, AcqRel) - requests;
        }
    }

    #[inline]
    pub fn has_frames(&self) -> bool {
        self.transports.local.as_ref().is_some_and(|local| local.has_frames())
    }

    /// Delivers what waits in the rings.
    #[inline]
    pub fn catch_up(&self) {
        if let Some(local) = self.transports.local.as_ref().filter(|local| local.has_frames()) {
            local.drain(&mut Delivery(self.protocol.receiver()));
        }
    }

    /// Asks local writers to ring for every sample, until `end_sleep`. False if some wait already.
    #[inline]
    pub fn begin_sleep(&self) -> bool {
        self.transports.local.as_ref().map_or(true, |local| local.begin_sleep())
    }

    #[inline]
    pub fn end_sleep(&self) {
        if let Some(local) = &self.transports.local {
            local.end_sleep();
        }
    }

    /// Counts a reader that needs every sample fetched at once, or takes that back.
    pub fn count_eager(&self, is_eager: bool) {
        let local = self.transports.local.iter();
        if is_eager {
            self.eager_readers.fetch_add(1, Relaxed);
            local.for_each(|local| local.add_eager());
        } else {
            self.eager_readers.fetch_sub(1, Relaxed);
            local.for_each(|local| local.remove_eager());
        }
    }

    pub(super) fn has_eager_readers(&self) -> bool {
        self.eager_readers.load(Relaxed) > 0
    }

    pub fn sleepers(&self) -> &SleeperPool {
        &self.sleepers
    }

    pub fn lifetime(&self) -> &Condition {
        &self.lifetime
    }

    #[inline]
    pub fn is_external(&self) -> bool {
        self.drive == Drive::External
    }

    #[inline]
    pub fn is_forked(&self) -> bool {
        self.generation != fork::generation()
    }

    #[inline]
    pub(super) fn is_stopping(&self) -> bool {
        self.is_stopping.load(Acquire)
    }

    pub(super) fn is_finishing(&self) -> bool {
        self.is_finishing.load(Relaxed)
    }

    pub(super) fn request_stop(&self) {
        self.is_stopping.store(true, Release);
        self.bell.ring();
    }

    /// Lingers for unacknowledged samples and says goodbye. Only the first call does anything.
    pub(super) fn finish(&self) {
        if self.is_finishing.swap(true, Relaxed) {
            return;
        }
        self.lifetime.close();
        self.reporter.close();
        self.awaited_conditions.wake_tasks();
        self.protocol.begin_shutdown();
        let start = clock::now();
        let deadline = || {
            let writers = self.protocol.writers();
            let progress =
                writers.iter().map(|writer| writer.last_progress()).fold(start, Ord::max);
            (progress + LINGER).min(start + LONGEST_LINGER)
        };
        while !(self.protocol.is_drained() && self.transports.flush()) && clock::now() < deadline()
        {
            self.turn(Some(LINGER_STEP));
        }
        self.protocol.close();
        self.transports.flush();
        if let Some(local) = &self.transports.local {
            local.close();
        }
    }
}

//! The local path between real sockets, rings and processes, with a sink that only records.

mod bad_input;
mod cost;
mod delivery;
mod failures;
mod meeting;

use super::*;
use crate::poll::Poller;
use crate::testing::open_descriptors;
use petrel_rtps::{LinkFull, Urgency};
use rustix::process::{self, Pid, Resource, Rlimit, Signal, WaitOptions};
use std::collections::{HashMap, VecDeque};
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::time::Instant;

const PATIENCE: Duration = Duration::from_secs(60);
const MIB: usize = 1 << 20;

/// A participant's name in a test.
type Id = u16;

fn prefix(id: Id) -> GuidPrefix {
    let mut prefix = GuidPrefix([1; 12]);
    prefix.0[..2].copy_from_slice(&id.to_le_bytes());
    prefix
}

#[derive(Default)]
struct Recorder {
    links: HashMap<Id, Arc<dyn Link>>,
    /// Each frame's number, which is the start of its header, and its payload.
    frames: VecDeque<(u32, Option<Payload>)>,
    opened: usize,
    closed: usize,
    writable: usize,
    refusals_left: usize,
}

impl Sink for Recorder {
    type Peer = Id;

    fn open_link(&mut self, prefix: GuidPrefix, link: Arc<dyn Link>) -> Option<Id> {
        if self.refusals_left > 0 {
            self.refusals_left -= 1;
            return None;
        }
        let id = Id::from_le_bytes([prefix.0[0], prefix.0[1]]);
        assert!(self.links.insert(id, link).is_none(), "two links to {id}");
        self.opened += 1;
        Some(id)
    }

    fn frame(&mut self, peer: &Id, header: &[u8], payload: Option<Payload>) {
        assert!(self.links.contains_key(peer), "a frame after the close");
        let number =
            header.get(..4).map_or(0, |bytes| u32::from_le_bytes(bytes.try_into().unwrap()));
        self.frames.push_back((number, payload));
    }

    fn link_writable(&mut self, _: &Id) {
        self.writable += 1;
    }

    fn close_link(&mut self, peer: Id) {
        self.links.remove(&peer).unwrap();
        self.closed += 1;
    }
}

/// A participant whose background thread is whoever calls `turn`.
struct Node {
    local: Local<Id>,
    seen: Recorder,
    poller: Poller,
}

const DOORBELL: u64 = 1;

impl Node {
    fn new(id: Id) -> Self {
        Self::in_domain(id, 0)
    }

    fn in_domain(id: Id, domain: u32) -> Self {
        let (local, poller) =
            (Local::start(domain, Arc::default()).unwrap(), Poller::new().unwrap());
        local.join(prefix(id)).unwrap();
        poller.add(local.events(), 0, Interest::Read).unwrap();
        poller.add(local.doorbell(), DOORBELL, Interest::Exclusive).unwrap();
        Self { local, seen: Recorder::default(), poller }
    }

    /// Handles one round of events, and returns their tokens.
    fn turn(&mut self, timeout: Duration) -> Vec<u64> {
        let mut events = [Event::NONE; 2];
        let events = self.poller.wait(&mut events, Some(timeout)).unwrap();
        for event in events {
            match event.token() {
                DOORBELL => self.drain(),
                _ => self.local.handle_events(&mut self.seen),
            }
        }
        events.iter().map(|event| event.token()).collect()
    }

    fn drain(&mut self) {
        self.local.drain(&mut self.seen);
    }

    /// Sleeps until something wakes it, so a lost wake-up fails the test.
    #[track_caller]
    fn until(&mut self, mut is_done: impl FnMut(&mut Self) -> bool) {
        let start = Instant::now();
        while !is_done(self) {
            self.turn(PATIENCE);
            assert!(start.elapsed() < PATIENCE, "waited in vain");
        }
    }

    /// Sends to the only peer.
    fn send(
        &self,
        number: u32,
        payload: Option<&Payload>,
        urgency: Urgency,
    ) -> Result<(), LinkFull> {
        self.seen.links.values().next().unwrap().send(&number.to_le_bytes(), payload, urgency)
    }

    /// A payload that `assert_intact` recognises, in the pool if it can be.
    fn shared(&self, number: u32, len: usize) -> Payload {
        self.local.take_shared(len).map_or_else(|| self.private(number, len), |it| fill(it, number))
    }

    fn private(&self, number: u32, len: usize) -> Payload {
        fill(self.local.hub.heap.take(len).unwrap(), number)
    }

    /// Takes the frames so far, which must be whole and numbered from `next` on.
    #[track_caller]
    fn check_frames(&mut self, next: &mut u32) {
        for (number, payload) in self.seen.frames.drain(..) {
            assert_eq!(number, *next);
            payload.iter().for_each(|payload| assert_intact(payload, number));
            *next += 1;
        }
    }
}

/// Its period divides no size of a part, a page or a ring.
fn pattern(number: u32, len: usize) -> Vec<u8> {
    let period: [u8; 61] = std::array::from_fn(|index| (number as usize + len + index) as u8);
    let mut bytes = period.repeat(len / period.len() + 1);
    bytes.truncate(len);
    bytes
}

fn fill(mut payload: PayloadMut, number: u32) -> Payload {
    let bytes = pattern(number, payload.len());
    payload.copy_from_slice(&bytes);
    payload.freeze()
}

#[track_caller]
fn assert_intact(payload: &Payload, number: u32) {
    assert!(
        payload.view().to_vec() == pattern(number, payload.len()),
        "payload {number} is damaged"
    );
}

/// Gives each node turns until `is_done`.
#[track_caller]
fn run(nodes: &mut [Node], mut is_done: impl FnMut(&mut [Node]) -> bool) {
    let start = Instant::now();
    while !is_done(nodes) {
        assert!(start.elapsed() < PATIENCE, "waited in vain");
        if nodes.iter_mut().flat_map(|node| node.turn(Duration::ZERO)).count() == 0 {
            std::thread::sleep(Duration::from_micros(200));
        }
    }
}

/// Gives each node turns until none has anything to do now.
fn settle(nodes: &mut [Node]) {
    run(nodes, |nodes| nodes.iter_mut().flat_map(|node| node.turn(Duration::ZERO)).count() == 0);
}

fn all_linked(nodes: &mut [Node]) -> bool {
    nodes.iter().all(|node| node.seen.links.len() == nodes.len() - 1)
}

fn pair() -> [Node; 2] {
    let mut nodes = [Node::new(0), Node::new(1)];
    run(&mut nodes, all_linked);
    nodes
}

/// A pair whose first node has a ring to the second, and its doorbell.
fn pair_with_ring() -> [Node; 2] {
    let mut nodes = pair();
    (0..=limits::FRAMES_BEFORE_RING).for_each(|_| nodes[0].send(0, None, Urgency::Prompt).unwrap());
    settle(&mut nodes);
    assert_eq!(nodes[1].local.links.with_ring.read().len(), 1);
    nodes[1].seen.frames.clear();
    nodes
}

/// A forked process, killed when this drops.
struct Child(Option<Pid>);

impl Child {
    fn run(work: impl FnOnce()) -> Self {
        // SAFETY: the test is alone in its process, and the child never returns into the harness.
        match unsafe { libc::fork() } {
            0 => {
                process::set_parent_process_death_signal(Some(Signal::KILL)).unwrap();
                let has_failed = catch_unwind(AssertUnwindSafe(work)).is_err();
                // SAFETY: takes no pointer.
                unsafe { libc::_exit(has_failed.into()) }
            }
            pid => {
                assert!(pid > 0, "cannot fork");
                Self(Pid::from_raw(pid))
            }
        }
    }

    fn assert_succeeds(mut self) {
        let (_, status) = process::waitpid(self.0.take(), WaitOptions::empty()).unwrap().unwrap();
        assert_eq!(status.exit_status(), Some(0), "{status:?}");
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let Some(pid) = self.0 {
            process::kill_process(pid, Signal::KILL).unwrap();
            process::waitpid(Some(pid), WaitOptions::empty()).unwrap();
        }
    }
}

fn limit_descriptors(limit: u64) {
    let maximum = process::getrlimit(Resource::Nofile).maximum;
    process::setrlimit(Resource::Nofile, Rlimit { current: Some(limit), maximum }).unwrap();
}

/// Makes this thread subject to the limit on descriptors in flight.
fn drop_privileges() {
    let mut sets = rustix::thread::capabilities(None).unwrap();
    sets.effective.remove(sets.effective);
    rustix::thread::set_capabilities(None, sets).unwrap();
}

/// The permissions of each mapping whose line holds `name`.
fn mappings(name: &str) -> Vec<String> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let lines = maps.lines().filter(|line| line.contains(name));
    lines.map(|line| line.split(' ').nth(1).unwrap().to_owned()).collect()
}

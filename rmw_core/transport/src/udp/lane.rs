//! A socket and a bounded queue for each destination host.
//!
//! The kernel charges a datagram to its socket until it has left the host. With one socket for
//! all, a host that does not answer ARP, or one behind a slow link, would hold up the others.

use super::outlet::{Datagrams, Outlet};
use crate::poll::{Interest, Poller};
use parking_lot::Mutex;
use petrel_rtps::{Path, Reach};
use socket2::SockAddr;
use std::collections::{HashMap, VecDeque};
use std::io;
use std::net::IpAddr;
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

/// What may wait for one host. Past it, datagrams are lost.
pub const BACKLOG_BYTES: usize = 8 << 20;

/// Where to report that a full socket has room again.
#[derive(Clone)]
pub struct RoomSignal {
    pub poller: Arc<Poller>,
    pub token: u64,
}

struct Batch {
    to: SockAddr,
    bytes: Vec<u8>,
    lengths: Vec<usize>,
    sent: usize,
}

impl Batch {
    fn cost(bytes: &[u8], lengths: &[usize]) -> usize {
        std::mem::size_of::<Self>() + bytes.len() + std::mem::size_of_val(lengths)
    }
}

#[derive(Default)]
struct Backlog {
    batches: VecDeque<Batch>,
    cost: usize,
}

pub(super) struct Lane {
    pub outlet: Outlet,
    /// Whether the backlog holds anything, and so whether the poller watches the socket.
    is_backlogged: AtomicBool,
    backlog: Mutex<Backlog>,
    room: RoomSignal,
}

impl Lane {
    #[inline]
    pub fn send(&self, to: &SockAddr, mut rest: Datagrams<'_>) {
        if !self.is_backlogged.load(Relaxed) {
            rest = self.outlet.send(to, rest);
        }
        if !rest.lengths.is_empty() {
            self.queue(to, rest);
        }
    }

    #[cold]
    fn queue(&self, to: &SockAddr, Datagrams { bytes, lengths }: Datagrams<'_>) {
        let mut backlog = self.backlog.lock();
        let cost = backlog.cost + Batch::cost(bytes, lengths);
        let watch =
            || self.room.poller.add(self.outlet.socket.as_fd(), self.room.token, Interest::Room);
        if cost > BACKLOG_BYTES || (backlog.batches.is_empty() && watch().is_err()) {
            return self.outlet.last_error.store(libc::ENOBUFS, Relaxed);
        }
        let batch = Batch { to: to.clone(), bytes: bytes.into(), lengths: lengths.into(), sent: 0 };
        backlog.batches.push_back(batch);
        backlog.cost = cost;
        self.is_backlogged.store(true, Relaxed);
    }

    fn flush(&self) {
        let backlog = &mut *self.backlog.lock();
        while let Some(Batch { to, bytes, lengths, sent }) = backlog.batches.front_mut() {
            let rest = self.outlet.send(to, Datagrams { bytes, lengths }.skip(*sent));
            *sent = lengths.len() - rest.lengths.len();
            if *sent < lengths.len() {
                return;
            }
            backlog.cost -= Batch::cost(bytes, lengths);
            backlog.batches.pop_front();
        }
        if self.is_backlogged.swap(false, Relaxed) {
            *backlog = Backlog::default();
            // Fails only in a forked child.
            let _ = self.room.poller.remove(self.outlet.socket.as_fd());
        }
    }
}

/// What a lane leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Heading {
    ThisHost,
    Host(IpAddr),
    /// The hosts past the budget of descriptors.
    OtherHosts,
    /// Multicast on the interface with this index and address.
    Group(u32, IpAddr),
}

/// All of a participant's lanes. Each lasts as long as something uses it.
pub(super) struct Lanes {
    /// By heading, and by whether they are for IPv6.
    open: Mutex<HashMap<(Heading, bool), Weak<Lane>>>,
    budget: usize,
    room: RoomSignal,
}

impl Lanes {
    pub fn new(room: RoomSignal) -> Self {
        let descriptors = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
        let budget = descriptors.map_or(1024, |limit| (limit / 8).min(1024) as usize);
        Self { open: Mutex::default(), budget, room }
    }

    /// `prepare` is called if the lane is new.
    pub fn get(
        &self,
        mut heading: Heading,
        family: IpAddr,
        prepare: impl FnOnce(&Outlet) -> io::Result<()>,
    ) -> io::Result<Arc<Lane>> {
        let mut open = self.open.lock();
        open.retain(|_, lane| lane.strong_count() > 0);
        if matches!(heading, Heading::Host(_))
            && open.len() >= self.budget
            && !open.contains_key(&(heading, family.is_ipv6()))
        {
            heading = Heading::OtherHosts;
        }
        let key = (heading, family.is_ipv6());
        if let Some(lane) = open.get(&key).and_then(Weak::upgrade) {
            return Ok(lane);
        }
        let outlet = Outlet::new(family)?;
        prepare(&outlet)?;
        let (is_backlogged, backlog, room) = (false.into(), Mutex::default(), self.room.clone());
        let lane = Arc::new(Lane { outlet, is_backlogged, backlog, room });
        open.insert(key, Arc::downgrade(&lane));
        Ok(lane)
    }

    /// Why lanes have lost datagrams since the last call.
    pub fn take_errors(&self) -> Vec<(Heading, io::Error)> {
        let take = |((heading, _), lane): (&(Heading, bool), &Weak<Lane>)| {
            let code = lane.upgrade()?.outlet.last_error.swap(0, Relaxed);
            (code != 0).then(|| (*heading, io::Error::from_raw_os_error(code)))
        };
        self.open.lock().iter().filter_map(take).collect()
    }

    /// Sends what now fits, and returns whether nothing waits any more.
    pub fn flush(&self) -> bool {
        let lanes: Vec<_> = self.open.lock().values().filter_map(Weak::upgrade).collect();
        // Under each lane's lock, as its flag is set only after the poller has begun to watch.
        lanes.iter().for_each(|lane| lane.flush());
        !lanes.iter().any(|lane| lane.is_backlogged.load(Relaxed))
    }
}

pub(super) struct UdpPath {
    pub lane: Arc<Lane>,
    pub to: SockAddr,
    pub reach: Reach,
    pub max_datagram: usize,
}

impl Path for UdpPath {
    fn reach(&self) -> Reach {
        self.reach
    }

    fn max_datagram(&self) -> usize {
        self.max_datagram
    }

    fn send(&self, bytes: &[u8], lengths: &[usize]) {
        self.lane.send(&self.to, Datagrams { bytes, lengths });
    }

    fn is_backlogged(&self) -> bool {
        self.lane.is_backlogged.load(Relaxed)
    }
}

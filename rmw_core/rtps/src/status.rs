//! What an endpoint tells its application (DDS 2.2.4.1).

use crate::{Guid, Policy};
use std::sync::atomic::{AtomicU32, Ordering};

/// Something that can become true of an endpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The reader holds an unread sample. Cleared when it holds none.
    DataAvailable,
    Matched,
    IncompatibleQos,
    /// A peer uses the topic's name with another type: DDS's inconsistent topic.
    IncompatibleType,
    DeadlineMissed,
    /// A writer lost its liveliness, or that of a reader's writers changed.
    Liveliness,
    SampleLost,
    SampleRejected,
    /// A writer that refused a sample has room again. Cleared by the next refusal.
    Writable,
    /// All that was written before `Writer::request_acknowledgment` has been acknowledged.
    Acknowledged,
    /// A client may have gained or lost a server. Cleared by `Client::is_available`.
    Availability,
}

impl Status {
    pub const fn mask(self) -> u32 {
        1 << self as u32
    }
}

/// The statuses that are raised, as a mask. Only the step that reports a status clears it.
#[derive(Debug, Default)]
pub struct StatusFlags(AtomicU32);

impl StatusFlags {
    // All three are sequentially consistent: a waiter announces its sleep and then reads the
    // flags, a raiser does the reverse, and one of them must see the other.
    #[inline]
    pub fn get(&self) -> u32 {
        self.0.load(Ordering::SeqCst)
    }

    #[inline]
    pub(crate) fn raise(&self, status: Status) {
        if self.get() & status.mask() == 0 {
            self.0.fetch_or(status.mask(), Ordering::SeqCst);
        }
    }

    #[inline]
    pub(crate) fn clear(&self, status: Status) {
        self.0.fetch_and(!status.mask(), Ordering::SeqCst);
    }
}

/// Watches one endpoint.
pub trait Observer: Send + Sync {
    /// Where the endpoint keeps its raised statuses.
    fn flags(&self) -> &StatusFlags;

    /// `status` was raised `count` times. Called after the flag is set, outside every protocol
    /// lock, on whichever thread did the work. It can come just after the endpoint has closed.
    fn notify(&self, status: Status, count: usize);
}

/// The counts behind one status. A `change` is since the last time that they were taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// How often it has happened; for a reader's `Liveliness`, the writers that are not alive.
    pub total: i64,
    pub total_change: i64,
    /// For `Matched`, the present matches; for a reader's `Liveliness`, the live writers.
    pub current: i64,
    pub current_change: i64,
    /// The other endpoint involved last, if there was one.
    pub last_peer: Guid,
    /// For `IncompatibleQos`, the policy that failed last.
    pub last_policy: Option<Policy>,
}

/// What has passed through an endpoint since it was created.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub samples: u64,
    pub bytes: u64,
    /// Samples or runs of fragments that a writer sent again, or requests for them by a reader.
    pub repairs: u64,
    /// Samples that never reached a reader.
    pub lost: u64,
    /// Samples given up at a limit, or because they could not be decoded.
    pub dropped: u64,
    /// Samples that newer ones replaced in a keep-last history before they were sent or taken.
    pub overwritten: u64,
}

/// How samples travel to a matched endpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Via {
    /// Within one participant.
    Direct,
    /// Over a [`crate::Link`].
    Local,
    /// In datagrams; `None` while no address of the peer is usable.
    Network(Option<crate::Locator>),
}

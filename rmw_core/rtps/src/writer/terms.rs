//! What every lane of a writer needs to know about it.

use super::queue::Queue;
use crate::change::Change;
use crate::context::Context;
use crate::peer::Peer;
use crate::service::Role;
use crate::timers::Alarm;
use crate::*;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};

/// All but `has_rivals` is fixed when the writer is created.
pub(super) struct Terms {
    pub context: Arc<Context>,
    pub writer: Weak<Writer>,
    pub alarm: Arc<Alarm>,
    pub data: Arc<EndpointData>,
    pub role: Role,
    pub sample_type: Option<Arc<dyn SampleType>>,
    /// `usize::MAX` for keep-all.
    pub depth: usize,
    /// The topic has other writers, whose samples must not overtake ours in a reader.
    pub has_rivals: AtomicBool,
}

impl Terms {
    #[inline]
    pub fn entity(&self) -> EntityId {
        self.data.guid.entity
    }

    /// A change, with a bare key in the form that `peer` reads.
    #[inline]
    pub fn change_for(&self, peer: &Peer, change: &Change) -> Change {
        let key = (change.kind != ChangeKind::Write).then(|| self.key_for(peer, change)).flatten();
        let mut change = change.clone();
        if let Some(key) = key.and_then(|key| self.context.heap.copy(key[..].into())) {
            change.payload = key;
        }
        change
    }

    /// `None` if the key is right as it is.
    fn key_for(&self, peer: &Peer, change: &Change) -> Option<Vec<u8>> {
        let sample_type = self.sample_type.as_ref()?;
        match peer.vendor {
            // It goes by the hash, and mistakes a short key for one.
            VendorId::FAST_DDS => Some(Vec::new()),
            _ if peer.has_flat_keys => sample_type.flatten_key(change.payload.view()),
            _ => None,
        }
    }

    /// Whether a full lane makes the writer wait, which is how keep-all loses nothing.
    #[inline]
    pub fn waits(&self, is_reliable: bool) -> bool {
        is_reliable && self.depth == usize::MAX && !self.sheds_calls()
    }

    /// A server never waits, and nor does a keep-all client that is given no time to.
    #[inline]
    fn sheds_calls(&self) -> bool {
        match self.role {
            Role::Topic => false,
            Role::Client { .. } => {
                self.depth == usize::MAX && self.data.qos.max_blocking_time.is_zero()
            }
            Role::Server => true,
        }
    }

    /// The size past which a lane drops its oldest samples.
    #[inline]
    pub fn max_bytes(&self, is_reliable: bool) -> usize {
        match self.role {
            _ if self.sheds_calls() => limits::REPLY_BACKLOG_BYTES,
            _ if self.depth == usize::MAX && !is_reliable => limits::WRITER_BACKLOG_BYTES,
            _ => usize::MAX,
        }
    }

    /// Counts the samples that a lane has trimmed. Only a keep-all lane has a bound in bytes.
    #[inline]
    pub fn note_trimmed(&self, count: usize, books: &mut Books) {
        if self.depth == usize::MAX {
            self.note_dropped(count as u64, "too much is waiting for a slow reader", books);
        } else {
            books.traffic.overwritten += count as u64;
        }
    }

    #[inline]
    pub fn note_dropped(&self, count: u64, cause: &str, books: &mut Books) {
        if count > 0 && books.traffic.dropped == 0 {
            let EndpointData { guid, topic, .. } = &*self.data;
            self.context.warn(format!(
                "topic {topic:?}: writer {guid} dropped {count} sample(s): {cause}; any more are \
                 only counted"
            ));
        }
        books.traffic.dropped += count;
    }

    /// Endpoint announcements wait for the participant's next flush, so that bursts coalesce.
    #[inline]
    pub fn is_deferred(&self) -> bool {
        use crate::secure::entity as secure;
        matches!(
            self.entity(),
            EntityId::PUBLICATIONS_WRITER
                | EntityId::SUBSCRIPTIONS_WRITER
                | secure::PUBLICATIONS_WRITER
                | secure::SUBSCRIPTIONS_WRITER
        )
    }
}

/// What changes as it writes.
pub(super) struct Books {
    pub last: SequenceNumber,
    /// Empty unless the writer is durable.
    pub history: Queue,
    pub traffic: Traffic,
    pub heartbeat_count: i32,
    /// The application waits for all up to here to be acknowledged.
    pub awaited: Option<SequenceNumber>,
}

/// Whom a sample is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Audience {
    All,
    /// The client that has this endpoint.
    Client(Guid),
    /// Every client that speaks Cyclone's dialect. Cyclone applies one reader's GAP to all the
    /// readers in its process, so none of them can be left out.
    CycloneClients,
}

/// A matched reader, whatever the path to it.
pub(super) struct Subscriber {
    pub data: Arc<EndpointData>,
    pub filter: Option<Arc<dyn SampleFilter>>,
    pub speaks_cyclone: bool,
}

impl Subscriber {
    #[inline]
    pub fn is_reliable(&self) -> bool {
        self.data.qos.is_reliable()
    }

    #[inline]
    pub fn is_among(&self, audience: Audience) -> bool {
        let guid = self.data.guid;
        match audience {
            Audience::All => true,
            Audience::Client(client) if client.entity.is_reader() => client == guid,
            Audience::Client(client) => client.prefix == guid.prefix,
            Audience::CycloneClients => self.speaks_cyclone,
        }
    }

    #[inline]
    pub fn wants(&self, change: &Change, audience: Audience) -> bool {
        let passes = |filter: &Arc<dyn SampleFilter>| {
            change.kind != ChangeKind::Write || filter.accepts(change.payload.view())
        };
        self.is_among(audience) && self.filter.as_ref().map_or(true, passes)
    }
}

/// Where the other end of a match is.
#[derive(Clone)]
pub(crate) enum Place<T> {
    Here(T),
    At(Arc<Peer>),
}

use crate::{limits, ChangeKind, KeyHash, Moment, RequestId, SequenceNumber, Timestamp};
use petrel_buffer::Payload;

/// A sample on its way from a writer to a reader, by any path.
#[derive(Clone, Debug)]
pub(crate) struct Change {
    pub sequence: SequenceNumber,
    pub payload: Payload,
    pub kind: ChangeKind,
    pub key: Option<KeyHash>,
    pub timestamp: Timestamp,
    /// When its lifespan ends.
    pub expires: Moment,
    /// When it entered the queue that it is in.
    pub queued: Moment,
    /// The request that it is, or that it answers.
    pub request: Option<RequestId>,
    /// What stands for the client in Cyclone's service header.
    pub cyclone_id: u64,
}

impl Change {
    /// What it counts towards byte bounds.
    #[inline]
    pub fn weight(&self) -> usize {
        self.payload.len() + limits::SAMPLE_OVERHEAD
    }
}

//! Samples as the application sees them.

use crate::{EndpointData, Guid, KeyHash, RequestId, SequenceNumber, Timestamp};
use petrel_buffer::{Payload, View};
use std::sync::Arc;

/// What a write does to its instance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChangeKind {
    #[default]
    Write,
    Dispose,
    Unregister,
    DisposeAndUnregister,
}

impl ChangeKind {
    /// As the low bits of PID_STATUS_INFO.
    pub(crate) fn from_bits(bits: u8) -> Self {
        [Self::Write, Self::Dispose, Self::Unregister, Self::DisposeAndUnregister]
            [usize::from(bits & 3)]
    }

    pub(crate) fn disposes(self) -> bool {
        self as u8 & 1 != 0
    }

    pub(crate) fn unregisters(self) -> bool {
        self as u8 & 2 != 0
    }
}

/// Everything about a write but its bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct WriteOptions {
    /// For any kind but `Write`, the payload is the serialized key, or empty.
    pub kind: ChangeKind,
    /// Taken from the payload, through the topic's [`SampleType`], when not given.
    pub key: Option<KeyHash>,
    /// The wall clock when not given.
    pub timestamp: Option<Timestamp>,
}

impl From<ChangeKind> for WriteOptions {
    fn from(kind: ChangeKind) -> Self {
        Self { kind, ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum InstanceState {
    #[default]
    Alive,
    Disposed,
    NoWriters,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SampleInfo {
    pub writer: Guid,
    pub sequence: SequenceNumber,
    /// Counts the samples that this reader has accepted, from 1.
    pub reception_sequence: u64,
    pub source_timestamp: Timestamp,
    pub reception_timestamp: Timestamp,
    pub instance: KeyHash,
    /// Unless this is `Write`, the payload is a serialized key, or empty.
    pub kind: ChangeKind,
    /// The instance's state at the time of reading.
    pub instance_state: InstanceState,
    /// Whether this is the first look at the instance since it came alive.
    pub is_new_instance: bool,
    pub was_read: bool,
    /// On a server's reader, the request's name; on a client's, the request that is answered.
    pub request: RequestId,
}

/// A serialized sample: the encapsulation header, then the body.
#[derive(Clone, Debug)]
pub struct Sample {
    pub payload: Payload,
    pub info: SampleInfo,
}

/// A content filter, compiled.
pub trait SampleFilter: Send + Sync {
    fn accepts(&self, payload: View<'_>) -> bool;
}

/// A filter in the DDS SQL subset, as announced.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ContentFilter {
    pub expression: String,
    pub parameters: Vec<String>,
}

/// The little that the protocol must know about a topic's type.
pub trait SampleType: Send + Sync {
    /// The instance of a serialized sample, or of a serialized key. `None` if it is malformed.
    fn key_hash(&self, payload: View<'_>, is_key_only: bool) -> Option<KeyHash>;

    /// The serialized key of a serialized sample.
    fn key_of(&self, _sample: View<'_>) -> Option<Vec<u8>> {
        None
    }

    /// A serialized key as Cyclone DDS before 0.11 needs it.
    fn flatten_key(&self, _key: View<'_>) -> Option<Vec<u8>> {
        None
    }

    /// # Errors
    /// A message that says what is wrong with the expression, and where.
    fn compile_filter(&self, filter: &ContentFilter) -> Result<Arc<dyn SampleFilter>, String>;

    /// Whether `reader` can read what `writer` writes; one of the two has this type. Called under
    /// discovery's lock.
    fn relate(&self, _writer: &EndpointData, _reader: &EndpointData) -> TypeRelation {
        TypeRelation::ByName
    }

    /// Whether the key hashes that a Petrel writer sends are those that this type gives.
    fn hashes_like(&self, _writer: &EndpointData) -> bool {
        true
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeRelation {
    /// The types match if their names do.
    ByName,
    Assignable,
    NotAssignable,
    /// Not known yet; `Participant::rematch` asks again.
    Pending,
}

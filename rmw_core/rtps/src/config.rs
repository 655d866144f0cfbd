//! Complete settings for participants and endpoints, given at construction.

use crate::{
    ContentFilter, EndpointData, EntityId, GuidPrefix, Locators, Observer, Parameter, Qos,
    SampleType,
};
pub use petrel_security_api::Enclave;
use std::sync::Arc;

#[derive(Clone, Default)]
pub struct ParticipantConfig {
    pub domain: u32,
    pub prefix: GuidPrefix,
    pub name: String,
    pub user_data: Vec<u8>,
    /// Further facts for other participants to show, such as the host's name.
    pub properties: Vec<(String, String)>,
    pub locators: Locators,
    /// Speak Cyclone's service dialect to Connext, as its compatibility mode needs.
    pub connext_speaks_cyclone: bool,
    pub extensions: Vec<Extension>,
    /// Secures the participant, whose prefix must then start as the enclave demands. It takes no links.
    pub security: Option<Arc<dyn Enclave>>,
}

/// A further built-in topic, reliable and volatile, such as those of the TypeLookup service. Its
/// endpoints match those of every peer that announces them.
#[derive(Clone)]
pub struct Extension {
    pub writer: EntityId,
    pub reader: EntityId,
    /// The writer's bit in a participant's set of built-in endpoints. The reader's is the next.
    pub bit: u32,
    /// The reader's.
    pub observer: Arc<dyn Observer>,
}

/// Decides whether a remote endpoint may match.
pub type Veto = Arc<dyn Fn(&EndpointData) -> bool + Send + Sync>;

#[derive(Clone, Default)]
pub struct EndpointConfig {
    pub topic: String,
    pub type_name: String,
    pub keyed: bool,
    pub qos: Qos,
    /// Needed for content filters, and for keys that do not come with their hash.
    pub sample_type: Option<Arc<dyn SampleType>>,
    /// A reader's content filter.
    pub filter: Option<ContentFilter>,
    /// A reader drops the samples of its own participant's writers.
    pub ignore_local: bool,
    /// A durable reader gets a writer's history again when that writer returns after being lost.
    pub repeat_on_return: bool,
    /// Remote endpoints for which this returns true are passed over in silence.
    pub veto: Option<Veto>,
    /// Announced beside the standard parameters.
    pub parameters: Vec<Parameter>,
}

/// Why an endpoint could not be created or changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    #[error("inconsistent QoS: {0}")]
    Qos(&'static str),
    #[error("bad content filter: {0}")]
    Filter(String),
    #[error("{0}")]
    Limit(&'static str),
    /// By the governance or the permissions.
    #[error("{0}")]
    Denied(String),
    #[error("the participant is closed")]
    Closed,
}

/// Why a sample was not written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WriteError {
    /// Wait for [`crate::Status::Writable`] and try again.
    #[error("the keep-all history is full: a reader is not keeping up")]
    Full,
    #[error("the sample has {0} bytes, and the limit is {max}", max = crate::limits::SAMPLE_BYTES)]
    TooLarge(usize),
    #[error("the sample is malformed: it has no encapsulation header or no readable key")]
    Malformed,
    #[error("the writer has reached its max_instances")]
    TooManyInstances,
    #[error("the durable keep-all history has reached its max_samples, or 1 GiB")]
    HistoryFull,
    #[error("out of memory")]
    OutOfMemory,
    #[error("the writer is closed")]
    Closed,
}

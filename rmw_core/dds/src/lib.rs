//! The Rust API of the Petrel DDS.
//!
//! A [`Participant`] joins a domain. Its [`Publisher`]s and [`Subscriber`]s make a [`Writer`] or a
//! [`Reader`] for a [`Topic`], and a pair of topics serves a [`Client`] or a [`Server`]. Each takes
//! its whole configuration at construction, and ends when it is dropped, in any order.
//!
//! With the feature `derive`, a Rust struct is a topic's type. [`Topic::untyped`] is for raw bytes.
//!
//! ```
//! # petrel_transport::testing::isolate_example();
//! use petrel_dds::{DdsType, GroupConfig, Participant, ParticipantConfig, Qos, Topic};
//! use std::time::Duration;
//!
//! #[derive(DdsType, Debug, PartialEq)]
//! #[dds(name = "plant::Reading", appendable)]
//! struct Reading {
//!     #[dds(key, bound = 32)]
//!     sensor: String,
//!     celsius: Option<f32>,
//! }
//!
//! let participant = Participant::new(ParticipantConfig::from_environment()?)?;
//! let (topic, group) = (Topic::of::<Reading>("temperature")?, GroupConfig::default());
//! let reader = participant.subscriber(group.clone()).typed_reader(&topic, Qos::default())?;
//! let writer = participant.publisher(group).typed_writer(&topic, Qos::default())?;
//!
//! let reading = Reading { sensor: "boiler".into(), celsius: Some(81.5) };
//! writer.write(&reading)?;
//! let sample = reader.take_within(Duration::from_secs(30))?.unwrap();
//! assert_eq!(sample.data(), Some(&reading));
//!
//! writer.dispose(&reading)?;
//! let sample = reader.take_within(Duration::from_secs(30))?.unwrap();
//! assert!(sample.data().is_none() && sample.key().unwrap().sensor == "boiler");
//! # Ok::<(), petrel_dds::Error>(())
//! ```

mod builtin;
mod durability;
mod endpoint;
mod error;
mod group;
mod guard;
mod loans;
mod participant;
mod query;
mod reader;
pub mod report;
mod rpc;
mod runtime;
mod service;
mod settings;
mod topic;
mod type_lookup;
mod typed;
mod wait;
mod writer;
pub mod xtypes;

pub use builtin::{BuiltinReader, BuiltinSample, Capabilities, Discovery, Peer, TopicData};
pub use durability::{StoreError, StoreFault, HAS_PERSISTENCE};
pub use endpoint::{require_user_data, Endpoint};
pub use error::{Error, Result};
pub use group::{GroupConfig, Publisher, Subscriber};
pub use guard::Guard;
pub use participant::Participant;
pub use query::{Query, QueryCondition};
pub use reader::{Reader, ReaderConfig};
pub use rpc::RpcParameters;
pub use runtime::{DiscoveryRange, Drive, Hooks, RuntimeConfig as ParticipantConfig, StartError};
pub use service::{Client, Server, ServiceConfig};
pub use settings::{log_level, RateLimit, SettingError};
pub use topic::{Topic, TopicConfig};
pub use typed::{TypedReader, TypedSample, TypedTopic, TypedWriter};
pub use wait::{Condition, Listener, WaitEntry, WaitError, WaitSet, TRIGGERED};
pub use writer::{Loan, Writer, WriterConfig};

/// The codec: the type model, and serialization without a topic.
pub use petrel_cdr as cdr;
pub use petrel_cdr::{ByteOrder, DdsType};
#[cfg(feature = "derive")]
pub use petrel_derive::DdsType;

pub use petrel_buffer::{Payload, View};
pub use petrel_rtps::{
    ChangeKind, ConfigError, ContentFilter, Counts, DestinationOrder, DiscoveryEvent, Durability,
    Enclave, EndpointData, EntityId, Guid, GuidPrefix, History, InstanceState, KeyHash, Liveliness,
    Locator, Locators, Ownership, ParticipantData, Policy, Protocol, Qos, Reliability,
    Representation, RequestId, ResourceLimits, Sample, SampleInfo, SequenceNumber, Status,
    Timestamp, Traffic, VendorId, Veto, Via, WriteError, WriteOptions, INFINITE,
};
pub use petrel_transport::{IpVersions, Transport};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust-api.md")]
struct Manual;

/// An enum's values are 32-bit and signed, so no reader would know this one.
///
/// ```compile_fail,E0080
/// #[derive(petrel_dds::DdsType)]
/// #[repr(u32)]
/// enum Flag {
///     Top = 0x8000_0000,
/// }
/// ```
#[cfg(doctest)]
struct WideEnum;

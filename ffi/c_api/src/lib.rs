//! `libpetrel.so`: the C ABI. It converts, and leaves all logic to `petrel-dds`.
//!
//! Every exported function has the same safety contract, which heads `include/petrel.h`. A comment
//! `SAFETY: the contract` refers to it.
#![allow(non_camel_case_types, clippy::missing_safety_doc)]

pub mod builtin;
pub mod discovery;
pub mod durability;
pub mod dynamic;
pub mod endpoint;
pub mod error;
pub mod factory;
pub mod logging;
pub mod participant;
mod pointer;
pub mod qos;
pub mod query;
pub mod reader;
pub mod security;
pub mod service;
pub mod types;
pub mod values;
pub mod wait;
pub mod writer;

// A handle points straight at its entity. cbindgen.toml declares these names for C.
use petrel_dds::{
    Client as petrel_client_t, Condition as petrel_condition_t, Endpoint as petrel_endpoint_t,
    Guard as petrel_guard_t, Participant as petrel_participant_t, Publisher as petrel_publisher_t,
    QueryCondition as petrel_query_t, Reader as petrel_reader_t, Server as petrel_server_t,
    Subscriber as petrel_subscriber_t, Topic as petrel_topic_t, WaitSet as petrel_wait_set_t,
    Writer as petrel_writer_t,
};

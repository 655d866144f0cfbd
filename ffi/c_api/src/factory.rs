//! Publishers, subscribers and topics: what writers and readers are made from.

use crate::error::{boundary, petrel_result_t, Result};
use crate::pointer::{borrow, create, delete, text};
use crate::types::petrel_type_t;
use crate::values::{petrel_bytes_t, petrel_strings_t};
use crate::{petrel_participant_t, petrel_publisher_t, petrel_subscriber_t, petrel_topic_t};
use petrel_dds::{GroupConfig, TopicConfig};
use std::ffi::c_char;

/// All zero is valid: the default partition.
#[repr(C)]
pub struct petrel_group_config_t {
    /// Names, or patterns with `*`, `?` and `[]`.
    pub partitions: petrel_strings_t,
    pub group_data: petrel_bytes_t,
}

#[repr(C)]
pub struct petrel_topic_config_t {
    pub name: *const c_char,
    pub type_name: *const c_char,
    /// The topic is keyed if this type has keys. Null gives a keyless topic of serialized samples,
    /// with no native messages and no content filter.
    pub native_type: *const petrel_type_t,
    pub topic_data: petrel_bytes_t,
}

unsafe fn group(config: *const petrel_group_config_t) -> Result<GroupConfig> {
    // SAFETY: the contract.
    unsafe {
        let Some(config) = config.as_ref() else { return Ok(GroupConfig::default()) };
        Ok(GroupConfig {
            partitions: config.partitions.read("partitions")?,
            group_data: config.group_data.read("group_data")?.to_vec(),
        })
    }
}

/// `config` may be null.
#[no_mangle]
pub unsafe extern "C" fn petrel_publisher_new(
    participant: *const petrel_participant_t,
    config: *const petrel_group_config_t,
    out: *mut *mut petrel_publisher_t,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        create(out, || Ok(borrow(participant, "participant")?.publisher(group(config)?)))
    })
}

#[no_mangle]
pub unsafe extern "C" fn petrel_publisher_delete(publisher: *mut petrel_publisher_t) {
    // SAFETY: the contract.
    unsafe { delete(publisher) }
}

/// `config` may be null.
#[no_mangle]
pub unsafe extern "C" fn petrel_subscriber_new(
    participant: *const petrel_participant_t,
    config: *const petrel_group_config_t,
    out: *mut *mut petrel_subscriber_t,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        create(out, || Ok(borrow(participant, "participant")?.subscriber(group(config)?)))
    })
}

#[no_mangle]
pub unsafe extern "C" fn petrel_subscriber_delete(subscriber: *mut petrel_subscriber_t) {
    // SAFETY: the contract.
    unsafe { delete(subscriber) }
}

/// A topic is only a description: any participant can use it, and several may share a name.
#[no_mangle]
pub unsafe extern "C" fn petrel_topic_new(
    config: *const petrel_topic_config_t,
    out: *mut *mut petrel_topic_t,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        create(out, || {
            let config = borrow(config, "config")?;
            Ok(petrel_topic_t::new(TopicConfig {
                name: text(config.name, "name")?.to_owned(),
                type_name: text(config.type_name, "type_name")?.to_owned(),
                plan: config.native_type.as_ref().map(|native| native.0.clone()),
                ty: None,
                match_by_name: false,
                topic_data: config.topic_data.read("topic_data")?.to_vec(),
            })?)
        })
    })
}

#[no_mangle]
pub unsafe extern "C" fn petrel_topic_delete(topic: *mut petrel_topic_t) {
    // SAFETY: the contract.
    unsafe { delete(topic) }
}

//! The built-in topics, peers, and ignoring.

use crate::endpoint::petrel_rpc_t;
use crate::error::{boundary, petrel_result_t, Failure, Result};
use crate::factory::petrel_group_config_t;
use crate::pointer::{borrow, create, delete, part, text};
use crate::qos::{petrel_qos_default, petrel_qos_t};
use crate::reader::petrel_filter_t;
use crate::values::{nanoseconds, petrel_bytes_t, petrel_guid_t, Strings};
use crate::{petrel_condition_t, petrel_participant_t};
use petrel_dds::{BuiltinReader, BuiltinSample, EndpointData, EntityId, Guid, ParticipantData};
use petrel_dds::{Capabilities, RpcParameters, TopicData, Via};
use std::ffi::{c_char, c_void};

pub type petrel_builtin_topic_t = u32;
pub const PETREL_DCPS_PARTICIPANT: petrel_builtin_topic_t = 0;
pub const PETREL_DCPS_TOPIC: petrel_builtin_topic_t = 1;
pub const PETREL_DCPS_PUBLICATION: petrel_builtin_topic_t = 2;
pub const PETREL_DCPS_SUBSCRIPTION: petrel_builtin_topic_t = 3;

/// Reads one built-in topic, which has the participant's own entities too. It keeps only the last
/// state of each, so one that comes and goes between two takes is not seen.
pub struct petrel_builtin_reader_t(Kind);

enum Kind {
    Participants(BuiltinReader<ParticipantData>),
    Topics(BuiltinReader<TopicData>),
    Endpoints(BuiltinReader<EndpointData>),
}

/// A participant, topic, writer or reader. What does not apply to it is empty, and never null.
#[repr(C)]
pub struct petrel_builtin_sample_t {
    /// False if it has gone. The rest is then as it was last taken.
    pub is_alive: bool,
    pub guid: petrel_guid_t,
    /// Of a participant, or else of the topic.
    pub name: *const c_char,
    pub type_name: *const c_char,
    pub topic_data: petrel_bytes_t,
    /// An endpoint's policies, or a participant's `user_data` and `lease_duration`.
    pub qos: petrel_qos_t,
    pub group: petrel_group_config_t,
    pub filter: petrel_filter_t,
    pub rpc: petrel_rpc_t,
}

/// Another participant, and how it is doing.
#[repr(C)]
pub struct petrel_peer_t {
    pub guid: petrel_guid_t,
    pub vendor: [u8; 2],
    pub protocol_version: [u8; 2],
    /// The time since its last sign of life. A local peer is silent while it has nothing to say,
    /// since the kernel reports its death.
    pub silence: u64,
    /// Whether it is reached without the network.
    pub is_local: bool,
    /// False if it announces itself but does not answer.
    pub is_responsive: bool,
    pub has_liveliness: bool,
    pub has_type_lookup: bool,
    pub has_security: bool,
    pub has_topic_discovery: bool,
}

pub type petrel_builtin_visitor_t =
    Option<unsafe extern "C" fn(context: *mut c_void, sample: *const petrel_builtin_sample_t)>;

pub type petrel_peer_visitor_t =
    Option<unsafe extern "C" fn(context: *mut c_void, peer: *const petrel_peer_t)>;

/// The result borrows from `data` and `strings`.
fn describe(data: &EndpointData, strings: &mut Strings) -> petrel_builtin_sample_t {
    let (filter, rpc) = (data.filter.clone().unwrap_or_default(), RpcParameters::of(data));
    petrel_builtin_sample_t {
        is_alive: true,
        guid: data.guid.into(),
        name: strings.one(&data.topic),
        type_name: strings.one(&data.type_name),
        topic_data: data.qos.topic_data[..].into(),
        qos: (&data.qos).into(),
        group: petrel_group_config_t {
            partitions: strings.list(&data.qos.partitions),
            group_data: data.qos.group_data[..].into(),
        },
        filter: petrel_filter_t {
            expression: strings.one(&filter.expression),
            parameters: strings.list(&filter.parameters),
        },
        rpc: petrel_rpc_t {
            service_instance_name: strings.one(&rpc.service_instance_name),
            related_entity: rpc.related_entity.unwrap_or_default().into(),
            topic_aliases: strings.list(&rpc.topic_aliases),
        },
    }
}

fn visit_all<T: PartialEq>(
    reader: &BuiltinReader<T>,
    take: bool,
    convert: impl Fn(&T, &mut Strings) -> petrel_builtin_sample_t,
    visit: impl Fn(&petrel_builtin_sample_t),
) -> Result {
    let alive = |data| BuiltinSample { data, is_alive: true };
    let all = if take { reader.take()? } else { reader.read()?.into_iter().map(alive).collect() };
    for BuiltinSample { data, is_alive } in &all {
        let mut strings = Strings::default();
        visit(&petrel_builtin_sample_t { is_alive: *is_alive, ..convert(data, &mut strings) });
    }
    (!all.is_empty()).then_some(()).ok_or(Failure::NO_DATA)
}

#[no_mangle]
pub unsafe extern "C" fn petrel_builtin_reader_new(
    participant: *const petrel_participant_t,
    topic: petrel_builtin_topic_t,
    out: *mut *mut petrel_builtin_reader_t,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        let discovery = borrow(participant, "participant")?.discovery();
        create(out, || {
            Ok(petrel_builtin_reader_t(match topic {
                PETREL_DCPS_PARTICIPANT => Kind::Participants(discovery.participants()?),
                PETREL_DCPS_TOPIC => Kind::Topics(discovery.topics()?),
                PETREL_DCPS_PUBLICATION => Kind::Endpoints(discovery.publications()?),
                PETREL_DCPS_SUBSCRIPTION => Kind::Endpoints(discovery.subscriptions()?),
                _ => return Err(Failure::invalid(format_args!("{topic} is no built-in topic"))),
            }))
        })
    })
}

#[no_mangle]
pub unsafe extern "C" fn petrel_builtin_reader_delete(reader: *mut petrel_builtin_reader_t) {
    // SAFETY: the contract.
    unsafe { delete(reader) }
}

/// Has `PETREL_TRIGGERED` raised at first, and whenever there may be more to take.
#[no_mangle]
pub unsafe extern "C" fn petrel_builtin_reader_condition(
    reader: *const petrel_builtin_reader_t,
) -> *const petrel_condition_t {
    // SAFETY: the contract.
    unsafe {
        part(reader, |reader| match &reader.0 {
            Kind::Participants(reader) => reader.condition(),
            Kind::Topics(reader) => reader.condition(),
            Kind::Endpoints(reader) => reader.condition(),
        })
    }
}

/// Calls `visitor` for all that exist now or, with `take`, for what has gone, come or changed since
/// the last take. Gives `PETREL_NO_DATA` if that is nothing.
#[no_mangle]
pub unsafe extern "C" fn petrel_builtin_reader_visit(
    reader: *const petrel_builtin_reader_t,
    take: bool,
    visitor: petrel_builtin_visitor_t,
    context: *mut c_void,
) -> petrel_result_t {
    let nothing = EndpointData::default();
    let participant = |data: &ParticipantData, strings: &mut Strings| petrel_builtin_sample_t {
        guid: data.prefix.with(EntityId::PARTICIPANT).into(),
        name: strings.one(&data.name),
        qos: petrel_qos_t {
            user_data: data.user_data[..].into(),
            lease_duration: nanoseconds(data.lease_duration),
            ..petrel_qos_default()
        },
        ..describe(&nothing, strings)
    };
    let topic = |data: &TopicData, strings: &mut Strings| petrel_builtin_sample_t {
        name: strings.one(&data.name),
        type_name: strings.one(&data.type_name),
        topic_data: data.topic_data[..].into(),
        ..describe(&nothing, strings)
    };
    // SAFETY: the contract.
    boundary(|| unsafe {
        let visitor = visitor.ok_or_else(|| Failure::null("visitor"))?;
        let visit = |sample: &petrel_builtin_sample_t| visitor(context, sample);
        match &borrow(reader, "reader")?.0 {
            Kind::Participants(reader) => visit_all(reader, take, participant, visit),
            Kind::Topics(reader) => visit_all(reader, take, topic, visit),
            Kind::Endpoints(reader) => visit_all(reader, take, describe, visit),
        }
    })
}

/// Calls `visitor` for each other participant.
#[no_mangle]
pub unsafe extern "C" fn petrel_participant_peers(
    participant: *const petrel_participant_t,
    visitor: petrel_peer_visitor_t,
    context: *mut c_void,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        let visitor = visitor.ok_or_else(|| Failure::null("visitor"))?;
        for peer in borrow(participant, "participant")?.discovery().peers()? {
            let Capabilities { liveliness, type_lookup, security, topic_discovery } =
                peer.capabilities;
            let peer = petrel_peer_t {
                guid: peer.data.prefix.with(EntityId::PARTICIPANT).into(),
                vendor: peer.data.vendor.0,
                protocol_version: peer.data.protocol_version,
                silence: nanoseconds(peer.silence),
                is_local: peer.via == Via::Local,
                is_responsive: peer.is_responsive,
                has_liveliness: liveliness,
                has_type_lookup: type_lookup,
                has_security: security,
                has_topic_discovery: topic_discovery,
            };
            visitor(context, &peer);
        }
        Ok(())
    })
}

/// Forgets another participant, or one of its writers or readers, for good.
#[no_mangle]
pub unsafe extern "C" fn petrel_participant_ignore(
    participant: *const petrel_participant_t,
    guid: petrel_guid_t,
) -> petrel_result_t {
    // SAFETY: the contract.
    let participant = || unsafe { borrow(participant, "participant") };
    boundary(|| Ok(participant()?.discovery().ignore(Guid::from_bytes(guid.bytes))?))
}

/// Forgets the writers and readers that other participants have for a topic, for good.
#[no_mangle]
pub unsafe extern "C" fn petrel_participant_ignore_topic(
    participant: *const petrel_participant_t,
    name: *const c_char,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        Ok(borrow(participant, "participant")?.discovery().ignore_topic(text(name, "name")?)?)
    })
}

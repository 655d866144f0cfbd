//! Announcements as parameter lists (RTPS 9.6.2).

use crate::wire::parameters::{pid, read_payload, ListBuilder};
use crate::wire::{Cursor, Put};
use crate::*;
use std::time::Duration;

/// Our filters have a class of their own, which other vendors' writers leave to the reader. Fast DDS
/// would apply a `DDSSQL` one with its own precedences and patterns, and withhold samples that pass.
const FILTER_CLASS: &str = "PETRELSQL";
const STANDARD_FILTER_CLASS: &str = "DDSSQL";
const CYCLONE_VERSION: u16 = 0x8007;
const DEFAULT_LEASE: Duration = Duration::from_secs(100);

/// The key of an announcement, sent when its entity goes.
pub(crate) fn encode_key(guid: Guid) -> Vec<u8> {
    let is_participant = guid.entity == EntityId::PARTICIPANT;
    let id = if is_participant { pid::PARTICIPANT_GUID } else { pid::ENDPOINT_GUID };
    let mut list = ListBuilder::new();
    list.add(id, |out| out.put(&guid.to_bytes()));
    list.finish()
}

/// The endpoint that a serialized key, or a whole announcement, names.
pub(crate) fn decode_endpoint_key(payload: &[u8]) -> Option<Guid> {
    let mut guid = None;
    read_payload(payload, |id, mut value| {
        if id == pid::ENDPOINT_GUID {
            guid = value.guid();
        }
        Some(())
    })?;
    guid
}

fn add_locators(list: &mut ListBuilder, id: u16, locators: &[Locator]) {
    locators.iter().for_each(|locator| list.add(id, |out| out.put_locator(locator)));
}

fn add_octets(list: &mut ListBuilder, id: u16, bytes: &[u8]) {
    if !bytes.is_empty() {
        list.add(id, |out| out.put_octets(bytes));
    }
}

fn finish(mut list: ListBuilder, parameters: &[Parameter]) -> Vec<u8> {
    parameters.iter().for_each(|parameter| list.add(parameter.id, |out| out.put(&parameter.value)));
    list.finish()
}

fn read_locator(locators: &mut Vec<Locator>, value: &mut Cursor) -> Option<()> {
    let locator = value.locator()?;
    locators.extend(locator.filter(|_| locators.len() < limits::LOCATORS));
    Some(())
}

/// Keeps a standard parameter for others to read; fails on one that had to be understood.
fn read_other(parameters: &mut Vec<Parameter>, id: u16, value: Cursor) -> Option<()> {
    if id & pid::VENDOR_SPECIFIC != 0 {
        return Some(());
    }
    let little_endian = value.little_endian;
    if parameters.len() < limits::OTHER_PARAMETERS {
        parameters.push(Parameter { id, little_endian, value: value.rest.to_vec() });
    }
    (id & pid::MUST_UNDERSTAND == 0).then_some(())
}

/// Five words come first, and then a string such as "host/0.10.5/Linux/Linux".
fn read_cyclone_version(mut value: Cursor) -> Option<String> {
    value.array::<20>()?;
    value.string()?.split('/').nth(1).map(str::to_owned)
}

impl ParticipantData {
    /// The property under which a Cyclone DDS peer's release is listed.
    pub const CYCLONE_VERSION: &'static str = "cyclonedds.version";

    /// Whether it is a Cyclone DDS before 0.11, which leaves all headers out of a serialized key.
    pub(crate) fn has_flat_keys(&self) -> bool {
        self.properties.iter().any(|(name, version)| {
            name == Self::CYCLONE_VERSION
                && ["0.9.", "0.10."].iter().any(|v| version.starts_with(v))
        })
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut list = ListBuilder::new();
        let guid = self.prefix.with(EntityId::PARTICIPANT);
        list.add(pid::PROTOCOL_VERSION, |out| out.put(&self.protocol_version));
        list.add(pid::VENDOR_ID, |out| out.put(&self.vendor.0));
        list.add(pid::PARTICIPANT_GUID, |out| out.put(&guid.to_bytes()));
        list.add(pid::BUILTIN_ENDPOINT_SET, |out| out.put_u32(self.builtin_endpoints));
        list.add(pid::LEASE_DURATION, |out| out.put_duration(self.lease_duration));
        if let Some(domain) = self.domain {
            list.add(pid::DOMAIN_ID, |out| out.put_u32(domain));
        }
        if !self.name.is_empty() {
            list.add(pid::ENTITY_NAME, |out| out.put_string(&self.name));
        }
        let Locators { discovery, discovery_multicast, user } = &self.locators;
        add_locators(&mut list, pid::METATRAFFIC_UNICAST_LOCATOR, discovery);
        add_locators(&mut list, pid::METATRAFFIC_MULTICAST_LOCATOR, discovery_multicast);
        add_locators(&mut list, pid::DEFAULT_UNICAST_LOCATOR, user);
        add_octets(&mut list, pid::USER_DATA, &self.user_data);
        if !self.properties.is_empty() {
            list.add(pid::PROPERTY_LIST, |out| {
                out.put_u32(self.properties.len() as u32);
                for (name, value) in &self.properties {
                    out.put_string(name);
                    out.put_string(value);
                }
            });
        }
        finish(list, &self.parameters)
    }

    pub(crate) fn decode(payload: &[u8], vendor: VendorId) -> Option<Self> {
        let mut data = Self { vendor, lease_duration: DEFAULT_LEASE, ..Self::default() };
        let mut cyclone_version = None;
        read_payload(payload, |id, mut value| {
            let Locators { discovery, discovery_multicast, user } = &mut data.locators;
            match id {
                pid::PROTOCOL_VERSION => data.protocol_version = value.array()?,
                pid::VENDOR_ID => data.vendor = VendorId(value.array()?),
                pid::PARTICIPANT_GUID => data.prefix = value.guid()?.prefix,
                pid::BUILTIN_ENDPOINT_SET => data.builtin_endpoints = value.u32()?,
                pid::LEASE_DURATION => data.lease_duration = value.duration()?,
                pid::DOMAIN_ID => data.domain = Some(value.u32()?),
                pid::DOMAIN_TAG => data.domain_tag = value.string()?,
                pid::ENTITY_NAME => data.name = value.string()?,
                pid::METATRAFFIC_UNICAST_LOCATOR => read_locator(discovery, &mut value)?,
                pid::METATRAFFIC_MULTICAST_LOCATOR => {
                    read_locator(discovery_multicast, &mut value)?
                }
                pid::DEFAULT_UNICAST_LOCATOR => read_locator(user, &mut value)?,
                pid::USER_DATA => data.user_data = value.octets()?.to_vec(),
                pid::PROPERTY_LIST => {
                    data.properties = value.list(|pair| Some((pair.string()?, pair.string()?)))?
                }
                CYCLONE_VERSION if vendor == VendorId::CYCLONE => {
                    let name = ParticipantData::CYCLONE_VERSION.to_owned();
                    cyclone_version = read_cyclone_version(value).map(|version| (name, version));
                }
                _ => read_other(&mut data.parameters, id, value)?,
            }
            Some(())
        })?;
        data.properties.extend(cyclone_version);
        (data.prefix != GuidPrefix::UNKNOWN).then_some(data)
    }
}

impl EndpointData {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut list = ListBuilder::new();
        let participant = self.guid.prefix.with(EntityId::PARTICIPANT);
        list.add(pid::ENDPOINT_GUID, |out| out.put(&self.guid.to_bytes()));
        list.add(pid::PARTICIPANT_GUID, |out| out.put(&participant.to_bytes()));
        list.add(pid::TOPIC_NAME, |out| out.put_string(&self.topic));
        list.add(pid::TYPE_NAME, |out| out.put_string(&self.type_name));
        add_locators(&mut list, pid::UNICAST_LOCATOR, &self.locators);
        encode_qos(&mut list, &self.qos, self.guid.entity.is_writer());
        if let Some(filter) = &self.filter {
            list.add(pid::CONTENT_FILTER, |out| {
                out.put_string(&format!("filter_{:x}", self.guid.entity.0));
                out.put_string(&self.topic);
                out.put_string(FILTER_CLASS);
                out.put_string(&filter.expression);
                out.put_strings(&filter.parameters);
            });
        }
        finish(list, &self.parameters)
    }

    pub(crate) fn decode(payload: &[u8], vendor: VendorId, is_writer: bool) -> Option<Self> {
        let mut data = Self::default();
        if !is_writer {
            data.qos.reliability = Reliability::BestEffort;
        }
        // Cyclone leaves out a default history; the others leave out any.
        if vendor != VendorId::CYCLONE {
            data.qos.history = History::KeepLast(0);
        }
        read_payload(payload, |id, mut value| {
            match id {
                pid::ENDPOINT_GUID => data.guid = value.guid()?,
                pid::PARTICIPANT_GUID | pid::PROTOCOL_VERSION | pid::VENDOR_ID | pid::KEY_HASH => {}
                pid::TOPIC_NAME => data.topic = value.string()?,
                pid::TYPE_NAME => data.type_name = value.string()?,
                pid::UNICAST_LOCATOR => read_locator(&mut data.locators, &mut value)?,
                pid::CONTENT_FILTER => data.filter = decode_filter(value),
                pid::PETREL_TYPE_INFORMATION if vendor == VendorId::PETREL => {
                    read_other(&mut data.parameters, id & !pid::VENDOR_SPECIFIC, value)?;
                }
                _ if decode_policy(&mut data.qos, id, value)? => {}
                _ => read_other(&mut data.parameters, id, value)?,
            }
            Some(())
        })?;
        let entity = data.guid.entity;
        let is_right_kind = if is_writer { entity.is_writer() } else { entity.is_reader() };
        (is_right_kind && !entity.is_builtin() && !data.topic.is_empty()).then_some(data)
    }
}

fn decode_filter(mut value: Cursor) -> Option<ContentFilter> {
    let [_name, _topic, class, expression] = [(); 4].map(|()| value.string());
    let filter = ContentFilter { expression: expression?, parameters: value.list(Cursor::string)? };
    [FILTER_CLASS, STANDARD_FILTER_CLASS].contains(&&*class?).then_some(filter)
}

/// Policies at their defaults are left out, as every peer assumes them.
fn encode_qos(list: &mut ListBuilder, qos: &Qos, is_writer: bool) {
    list.add(pid::RELIABILITY, |out| {
        out.put_u32(qos.reliability as u32 + 1);
        out.put_duration(qos.max_blocking_time);
    });
    list.add(pid::DURABILITY, |out| out.put_u32(qos.durability as u32));
    list.add(pid::HISTORY, |out| match qos.history {
        History::KeepLast(depth) => out.put_u64(u64::from(depth.min(i32::MAX as u32)) << 32),
        History::KeepAll => out.put_u64(1 << 32 | 1),
    });
    list.add(pid::DATA_REPRESENTATION, |out| {
        let count = if is_writer { 1 } else { qos.formats().len() };
        out.put_u32(count as u32);
        qos.formats().iter().take(count).for_each(|format| out.put_u16(format.0 as u16));
    });
    for (id, duration, default) in [
        (pid::DEADLINE, qos.deadline, INFINITE),
        (pid::LIFESPAN, qos.lifespan, INFINITE),
        (pid::LATENCY_BUDGET, qos.latency_budget, Duration::ZERO),
        (pid::TIME_BASED_FILTER, qos.minimum_separation, Duration::ZERO),
    ] {
        if duration != default {
            list.add(id, |out| out.put_duration(duration));
        }
    }
    for (id, number) in [
        (pid::OWNERSHIP, qos.ownership as u32),
        (pid::OWNERSHIP_STRENGTH, qos.ownership_strength as u32),
        (pid::DESTINATION_ORDER, qos.destination_order as u32),
    ] {
        if number != 0 {
            list.add(id, |out| out.put_u32(number));
        }
    }
    if (qos.liveliness, qos.lease_duration) != (Liveliness::Automatic, INFINITE) {
        list.add(pid::LIVELINESS, |out| {
            out.put_u32(qos.liveliness as u32);
            out.put_duration(qos.lease_duration);
        });
    }
    if qos.limits != ResourceLimits::default() {
        let ResourceLimits { max_samples, max_instances, max_samples_per_instance } = qos.limits;
        list.add(pid::RESOURCE_LIMITS, |out| {
            for limit in [max_samples, max_instances, max_samples_per_instance] {
                out.put_u32(limit.map_or(u32::MAX, |limit| limit.min(i32::MAX as u32)));
            }
        });
    }
    if !qos.partitions.is_empty() {
        list.add(pid::PARTITION, |out| out.put_strings(&qos.partitions));
    }
    add_octets(list, pid::USER_DATA, &qos.user_data);
    add_octets(list, pid::TOPIC_DATA, &qos.topic_data);
    add_octets(list, pid::GROUP_DATA, &qos.group_data);
}

/// Answers whether `id` is a policy.
fn decode_policy(qos: &mut Qos, id: u16, mut value: Cursor) -> Option<bool> {
    fn choose<T: Copy>(value: &mut Cursor, kinds: &[T]) -> Option<T> {
        kinds.get(value.u32()? as usize).copied()
    }
    match id {
        pid::RELIABILITY => {
            use Reliability::*;
            qos.reliability = choose(&mut value, &[BestEffort, BestEffort, Reliable, Reliable])?;
            qos.max_blocking_time = value.duration().unwrap_or_default();
        }
        pid::DURABILITY => {
            use Durability::*;
            qos.durability = choose(&mut value, &[Volatile, TransientLocal, Transient, Persistent])?
        }
        pid::HISTORY => {
            let (kind, depth) = (value.u32()?, value.i32()?.max(0) as u32);
            qos.history = if kind == 0 { History::KeepLast(depth) } else { History::KeepAll };
        }
        pid::LIVELINESS => {
            use Liveliness::*;
            qos.liveliness = choose(&mut value, &[Automatic, ManualByParticipant, ManualByTopic])?;
            qos.lease_duration = value.duration()?;
        }
        pid::OWNERSHIP => {
            qos.ownership = choose(&mut value, &[Ownership::Shared, Ownership::Exclusive])?
        }
        pid::DESTINATION_ORDER => {
            use DestinationOrder::*;
            qos.destination_order = choose(&mut value, &[ByReception, BySource])?
        }
        pid::PRESENTATION => {
            let (scope, coherent, ordered) = (value.u32()?, value.u8()? != 0, value.u8()? != 0);
            qos.presentation = Presentation { scope, coherent, ordered };
        }
        pid::RESOURCE_LIMITS => {
            let mut limit = || value.i32().map(|limit| u32::try_from(limit).ok());
            qos.limits = ResourceLimits {
                max_samples: limit()?,
                max_instances: limit()?,
                max_samples_per_instance: limit()?,
            };
        }
        pid::DATA_REPRESENTATION => {
            let formats = value.list(|list| Some(Representation(list.u16()? as i16)))?;
            if !formats.is_empty() {
                qos.representations = formats;
            }
        }
        pid::DEADLINE => qos.deadline = value.duration()?,
        pid::LIFESPAN => qos.lifespan = value.duration()?,
        pid::LATENCY_BUDGET => qos.latency_budget = value.duration()?,
        pid::TIME_BASED_FILTER => qos.minimum_separation = value.duration()?,
        pid::OWNERSHIP_STRENGTH => qos.ownership_strength = value.i32()?,
        pid::PARTITION => qos.partitions = value.list(Cursor::string)?,
        pid::USER_DATA => qos.user_data = value.octets()?.to_vec(),
        pid::TOPIC_DATA => qos.topic_data = value.octets()?.to_vec(),
        pid::GROUP_DATA => qos.group_data = value.octets()?.to_vec(),
        _ => return Some(false),
    }
    Some(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_reads_back_with_every_policy() {
        let span = Duration::from_nanos;
        let data = EndpointData {
            guid: GuidPrefix([1; 12]).with(EntityId(0x0107)),
            topic: "rt/a".into(),
            type_name: "pkg::T".into(),
            qos: Qos {
                reliability: Reliability::BestEffort,
                max_blocking_time: INFINITE,
                durability: Durability::Persistent,
                history: History::KeepLast(7),
                limits: ResourceLimits { max_instances: Some(3), ..Default::default() },
                deadline: span(1_000_000_001),
                latency_budget: span(2),
                lifespan: span(3),
                liveliness: Liveliness::ManualByTopic,
                lease_duration: span(4),
                ownership: Ownership::Exclusive,
                ownership_strength: -5,
                destination_order: DestinationOrder::BySource,
                minimum_separation: span(6),
                presentation: Presentation::default(),
                representations: vec![Representation::XCDR2, Representation::XCDR1],
                partitions: vec!["a".into(), "bcde".into(), String::new()],
                user_data: vec![1],
                topic_data: vec![2, 3],
                group_data: vec![4, 5, 6, 7],
            },
            locators: vec![Locator::udp("[::1]:9".parse().unwrap())],
            filter: Some(ContentFilter {
                expression: "x > %0".into(),
                parameters: vec!["1".into()],
            }),
            parameters: vec![Parameter { id: 0x80, little_endian: true, value: vec![9; 4] }],
        };
        let bytes = data.encode();
        assert_eq!(EndpointData::decode(&bytes, VendorId::PETREL, false), Some(data.clone()));
        assert_eq!(decode_endpoint_key(&encode_key(data.guid)), Some(data.guid));
        assert_eq!(EndpointData::decode(&bytes, VendorId::PETREL, true), None, "not a writer");
        for len in 0..bytes.len() {
            assert_eq!(EndpointData::decode(&bytes[..len], VendorId::PETREL, false), None);
        }
    }

    #[test]
    fn a_big_endian_participant_is_read_without_its_unusable_locators() {
        let mut bytes = vec![0, 2, 0, 0, 0, 0x50, 0, 16];
        bytes.extend(GuidPrefix([5; 12]).with(EntityId::PARTICIPANT).to_bytes());
        for kind in [16, 1] {
            bytes.extend([0, 0x31, 0, 24, 0, 0, 0, kind, 0, 0, 0x1c, 0xf3]);
            bytes.extend([0; 12].into_iter().chain([10, 0, 0, 1]));
        }
        bytes.extend([0, 1, 0, 0]);
        let data = ParticipantData::decode(&bytes, VendorId::CONNEXT).unwrap();
        assert_eq!(data.locators.user, [Locator::udp("10.0.0.1:7411".parse().unwrap())]);
        assert_eq!(ParticipantData::decode(&data.encode(), VendorId::PETREL), Some(data));
    }
}

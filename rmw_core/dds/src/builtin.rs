//! What a participant knows about its domain: the built-in topics (DDS 2.2.5), and its peers.

use crate::{Condition, Participant, Result};
use parking_lot::Mutex;
use petrel_rtps::{EndpointData, EntityId, Guid, ParticipantData, Via};
use petrel_transport::clock;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

/// A participant's view of its domain.
///
/// ```
/// # petrel_transport::testing::isolate_example();
/// # use petrel_dds::*;
/// let participant = Participant::new(ParticipantConfig::default())?;
/// let (writers, wait_set) = (participant.discovery().publications()?, participant.wait_set());
///
/// let other = Participant::new(ParticipantConfig::default())?.publisher(GroupConfig::default());
/// let _writer = other.writer(&Topic::untyped("news", "Text")?, WriterConfig::default())?;
///
/// while !writers.take()?.iter().any(|change| change.is_alive && change.data.topic == "news") {
///     wait_set.wait(&mut [WaitEntry::new(writers.condition(), TRIGGERED)], None)?;
/// }
/// # Ok::<(), petrel_dds::Error>(())
/// ```
#[derive(Clone)]
pub struct Discovery(Participant);

/// A name and type for which there is a writer or a reader.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicData {
    pub name: String,
    pub type_name: String,
    /// As one of its endpoints announces it.
    pub topic_data: Vec<u8>,
}

/// Another participant, and how it is doing.
#[derive(Clone, Debug)]
pub struct Peer {
    /// With its vendor.
    pub data: Arc<ParticipantData>,
    pub capabilities: Capabilities,
    /// The time since its last sign of life. A peer on a local link is silent while it has nothing
    /// to say, since the kernel reports its death.
    pub silence: Duration,
    pub via: Via,
    /// False if it announces itself but does not answer.
    pub is_responsive: bool,
}

/// The optional services for which a participant announces built-in endpoints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capabilities {
    pub liveliness: bool,
    pub type_lookup: bool,
    pub security: bool,
    pub topic_discovery: bool,
}

impl Capabilities {
    pub fn of(participant: &ParticipantData) -> Self {
        let has = |bits: u32| participant.builtin_endpoints & bits != 0;
        Self {
            liveliness: has(0b11 << 10),
            type_lookup: has(0b1111 << 12),
            security: has(0xfff << 16),
            topic_discovery: has(0b11 << 28),
        }
    }
}

/// An entity's GUID, or a topic's name and type name.
type Key = (Guid, [String; 2]);
type Instances<T> = BTreeMap<Key, Arc<T>>;

/// A change in a built-in topic.
#[derive(Clone, Debug)]
pub struct BuiltinSample<T> {
    pub data: Arc<T>,
    /// False if the entity has gone; then `data` is the last that was taken.
    pub is_alive: bool,
}

/// Reads one built-in topic, which has the participant's own entities too. It keeps only the last
/// state of each, so one that comes and goes between two takes is not seen.
pub struct BuiltinReader<T> {
    list: fn(&petrel_rtps::Participant) -> Instances<T>,
    taken: Mutex<Instances<T>>,
    condition: Arc<Condition>,
    participant: Participant,
}

impl<T: PartialEq> BuiltinReader<T> {
    /// All that exist now.
    pub fn read(&self) -> Result<Vec<Arc<T>>> {
        Ok((self.list)(self.participant.protocol()?).into_values().collect())
    }

    /// What has gone, come or changed since the last take.
    pub fn take(&self) -> Result<Vec<BuiltinSample<T>>> {
        let protocol = self.participant.protocol()?;
        let mut taken = self.taken.lock();
        let old = std::mem::replace(&mut *taken, (self.list)(protocol));
        let sample = |data: &Arc<T>, is_alive| BuiltinSample { data: data.clone(), is_alive };
        let gone = old.iter().filter(|(key, _)| !taken.contains_key(key));
        let new = taken.iter().filter(|(key, data)| old.get(key) != Some(data));
        Ok(gone.map(|old| sample(old.1, false)).chain(new.map(|new| sample(new.1, true))).collect())
    }

    /// Has [`crate::TRIGGERED`] raised at first, and whenever there may be more to take.
    pub fn condition(&self) -> &Condition {
        &self.condition
    }
}

impl<T> Drop for BuiltinReader<T> {
    fn drop(&mut self) {
        self.condition.close();
    }
}

fn endpoints(protocol: &petrel_rtps::Participant) -> impl Iterator<Item = Arc<EndpointData>> {
    let writers = protocol.writers().into_iter().filter(|writer| !writer.is_closed());
    let readers = protocol.readers().into_iter().map(|reader| reader.data());
    protocol.remote_endpoints().into_iter().chain(writers.map(|own| own.data())).chain(readers)
}

fn side(protocol: &petrel_rtps::Participant, is_writer: bool) -> Instances<EndpointData> {
    let wanted = endpoints(protocol).filter(|data| data.guid.entity.is_writer() == is_writer);
    wanted.map(|data| ((data.guid, Default::default()), data)).collect()
}

impl Participant {
    pub fn discovery(&self) -> Discovery {
        Discovery(self.clone())
    }
}

impl Discovery {
    /// `DCPSParticipant`.
    pub fn participants(&self) -> Result<BuiltinReader<ParticipantData>> {
        self.reader(|protocol| {
            let peers = protocol.participants().into_iter().map(|peer| peer.data);
            let key = |data: &ParticipantData| data.prefix.with(EntityId::PARTICIPANT);
            let all = peers.chain([protocol.data()]);
            all.map(|data| ((key(&data), Default::default()), data)).collect()
        })
    }

    /// `DCPSTopic`.
    pub fn topics(&self) -> Result<BuiltinReader<TopicData>> {
        self.reader(|protocol| {
            let mut all: Vec<_> = endpoints(protocol).collect();
            // The last one stands for its topic, so the choice must not depend on a table's order.
            all.sort_by_key(|data| (!data.qos.topic_data.is_empty(), data.guid));
            let topic = |data: Arc<EndpointData>| {
                let (name, type_name) = (data.topic.clone(), data.type_name.clone());
                let key = (Guid::default(), [name.clone(), type_name.clone()]);
                (key, TopicData { name, type_name, topic_data: data.qos.topic_data.clone() }.into())
            };
            all.into_iter().map(topic).collect()
        })
    }

    /// `DCPSPublication`.
    pub fn publications(&self) -> Result<BuiltinReader<EndpointData>> {
        self.reader(|protocol| side(protocol, true))
    }

    /// `DCPSSubscription`.
    pub fn subscriptions(&self) -> Result<BuiltinReader<EndpointData>> {
        self.reader(|protocol| side(protocol, false))
    }

    pub fn peers(&self) -> Result<Vec<Peer>> {
        let (peers, now) = (self.0.protocol()?.participants(), clock::now());
        let describe = |peer: petrel_rtps::PeerInfo| Peer {
            capabilities: Capabilities::of(&peer.data),
            silence: now - peer.last_heard,
            via: peer.via,
            is_responsive: peer.is_responsive,
            data: peer.data,
        };
        Ok(peers.into_iter().map(describe).collect())
    }

    /// Forgets another participant, or one of its writers or readers, for good.
    pub fn ignore(&self, guid: Guid) -> Result {
        let protocol = self.0.protocol()?;
        match guid.entity {
            _ if guid.prefix == protocol.prefix() => {
                return Err(crate::Error::Invalid("a participant cannot ignore its own entities"));
            }
            EntityId::PARTICIPANT => protocol.ignore_participant(guid.prefix),
            _ => protocol.ignore_endpoint(guid),
        }
        Ok(())
    }

    /// Forgets the writers and readers that other participants have for a topic, for good.
    pub fn ignore_topic(&self, name: &str) -> Result {
        self.0.protocol().map(|protocol| protocol.ignore_topic(name))
    }

    fn reader<T>(
        &self,
        list: fn(&petrel_rtps::Participant) -> Instances<T>,
    ) -> Result<BuiltinReader<T>> {
        self.0.protocol()?;
        let condition = Condition::guard();
        condition.trigger();
        self.0.runtime.driver().builtin_conditions.add(&condition);
        Ok(BuiltinReader { list, taken: Mutex::default(), condition, participant: self.0.clone() })
    }
}

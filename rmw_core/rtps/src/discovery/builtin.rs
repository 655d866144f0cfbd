//! The reliable built-in topics, which use the same writers and readers as any other.

use crate::context::Context;
use crate::secure::entity;
use crate::service::Role;
use crate::*;
use std::sync::Arc;

const EXTENSION_DEPTH: u32 = 256;
/// A key that is lost is never sent again, so this is more than any peer can ask for.
const KEYS_DEPTH: u32 = 1 << 20;
const SPDP_ENDPOINTS: u32 = 0b11;
const STATELESS_ENDPOINTS: u32 = 0b11 << 22;
/// What every Petrel has: SPDP's two endpoints, and the six that are not extensions.
pub(super) const BASIC_ENDPOINTS: u32 = 0b1100_0011_1111;

pub(crate) struct BuiltinTopic {
    pub writer: Arc<Writer>,
    pub reader: Arc<Reader>,
    /// The writer's bit in a participant's endpoint set. The reader's is the next.
    pub bit: u32,
}

pub(crate) struct Builtins {
    pub publications: BuiltinTopic,
    pub subscriptions: BuiltinTopic,
    pub liveliness: BuiltinTopic,
    pub extensions: Vec<BuiltinTopic>,
    pub secure: Option<Box<SecureBuiltins>>,
}

/// Those of a secured participant (DDS-Security 7.4).
pub(crate) struct SecureBuiltins {
    pub publications: BuiltinTopic,
    pub subscriptions: BuiltinTopic,
    pub liveliness: BuiltinTopic,
    pub participant: BuiltinTopic,
    pub keys: BuiltinTopic,
}

#[derive(Default)]
struct Unobserved(StatusFlags);

impl Observer for Unobserved {
    fn flags(&self) -> &StatusFlags {
        &self.0
    }

    fn notify(&self, _: Status, _: usize) {}
}

impl BuiltinTopic {
    /// What a peer's writer and reader of this topic would announce, if they announced themselves.
    pub(super) fn describe(&self, peer: GuidPrefix) -> [Arc<EndpointData>; 2] {
        [self.writer.data(), self.reader.data()].map(|own| {
            Arc::new(EndpointData { guid: peer.with(own.guid.entity), ..(*own).clone() })
        })
    }
}

impl Builtins {
    pub fn new(context: &Arc<Context>, extensions: &[Extension]) -> Self {
        let config = EndpointConfig::default();
        let create = |Extension { writer, reader, bit, observer }, durability, depth| {
            let describe = |entity, history| {
                let qos = Qos { durability, history, ..Qos::default() };
                Arc::new(EndpointData {
                    guid: context.prefix.with(entity),
                    qos,
                    ..Default::default()
                })
            };
            let (writer, reader) =
                (describe(writer, History::KeepLast(depth)), describe(reader, History::KeepAll));
            BuiltinTopic {
                writer: Writer::new(
                    context,
                    writer,
                    &config,
                    Role::Topic,
                    Arc::new(Unobserved::default()),
                ),
                reader: Reader::new(context, reader, &config, None, Role::Topic, observer, None),
                bit,
            }
        };
        let topic = |writer, reader, bit| {
            let observer = Arc::new(Unobserved::default());
            create(Extension { writer, reader, bit, observer }, Durability::TransientLocal, 1)
        };
        let extend = |extension: &Extension| {
            create(extension.clone(), Durability::Volatile, EXTENSION_DEPTH)
        };
        let secure = || {
            let topic =
                |writer: EntityId, bit| topic(writer, EntityId(writer.0 & !0xff | 0xc7), bit);
            let (writer, reader) = (entity::KEYS_WRITER, entity::KEYS_READER);
            let keys =
                Extension { writer, reader, bit: 24, observer: Arc::new(Unobserved::default()) };
            Box::new(SecureBuiltins {
                publications: topic(entity::PUBLICATIONS_WRITER, 16),
                subscriptions: topic(entity::SUBSCRIPTIONS_WRITER, 18),
                liveliness: topic(entity::LIVELINESS_WRITER, 20),
                participant: topic(entity::PARTICIPANT_WRITER, 26),
                keys: create(keys, Durability::Volatile, KEYS_DEPTH),
            })
        };
        Self {
            secure: context.security.is_some().then(secure),
            publications: topic(EntityId::PUBLICATIONS_WRITER, EntityId::PUBLICATIONS_READER, 2),
            subscriptions: topic(EntityId::SUBSCRIPTIONS_WRITER, EntityId::SUBSCRIPTIONS_READER, 4),
            liveliness: topic(EntityId::LIVELINESS_WRITER, EntityId::LIVELINESS_READER, 10),
            extensions: extensions.iter().map(extend).collect(),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &BuiltinTopic> {
        [&self.publications, &self.subscriptions, &self.liveliness]
            .into_iter()
            .chain(&self.extensions)
            .chain(self.secure.iter().flat_map(|secure| {
                let SecureBuiltins { publications, subscriptions, liveliness, participant, keys } =
                    &**secure;
                [publications, subscriptions, liveliness, participant, keys]
            }))
    }

    /// The topics that announce writers and readers: the ordinary pair, then any secure one.
    pub fn announcing(&self) -> impl Iterator<Item = [&BuiltinTopic; 2]> {
        let secure = self.secure.iter().map(|secure| [&secure.publications, &secure.subscriptions]);
        [[&self.publications, &self.subscriptions]].into_iter().chain(secure)
    }

    /// The ordinary topic, then any secure one.
    pub fn asserting(&self) -> impl Iterator<Item = &BuiltinTopic> {
        [&self.liveliness].into_iter().chain(self.secure.iter().map(|secure| &secure.liveliness))
    }

    pub fn endpoint_set(&self) -> u32 {
        let stateless = STATELESS_ENDPOINTS * u32::from(self.secure.is_some());
        self.all().fold(SPDP_ENDPOINTS | stateless, |set, topic| set | 0b11 << topic.bit)
    }

    /// The writer that announces an endpoint.
    pub fn announcer_of(&self, endpoint: Guid) -> &Writer {
        let topics = match &self.secure {
            Some(secure) if is_announced_securely(endpoint.entity.0 >> 8) => {
                [&secure.publications, &secure.subscriptions]
            }
            _ => [&self.publications, &self.subscriptions],
        };
        &topics[usize::from(endpoint.entity.is_reader())].writer
    }
}

/// In a secured participant an endpoint's key tells, so that nothing need be kept to repeat the
/// news of its deletion.
pub(super) fn is_announced_securely(key: u32) -> bool {
    key % 2 == 1
}

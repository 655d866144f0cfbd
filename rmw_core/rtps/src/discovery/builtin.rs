//! The reliable built-in topics, which use the same writers and readers as any other.

use crate::context::Context;
use crate::service::Role;
use crate::*;
use std::sync::Arc;

const EXTENSION_DEPTH: u32 = 256;
const SPDP_ENDPOINTS: u32 = 0b11;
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
        Self {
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
    }

    pub fn endpoint_set(&self) -> u32 {
        self.all().fold(SPDP_ENDPOINTS, |set, topic| set | 0b11 << topic.bit)
    }

    /// The writer that announces an endpoint.
    pub fn announcer_of(&self, endpoint: Guid) -> &Writer {
        let is_writer = endpoint.entity.is_writer();
        &if is_writer { &self.publications } else { &self.subscriptions }.writer
    }
}

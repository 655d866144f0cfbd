//! The reliable built-in topics, which use the same writers and readers as any other.

use crate::context::Context;
use crate::service::Role;
use crate::*;
use std::sync::Arc;

/// SPDP's two endpoints, and the six here.
pub(super) const ENDPOINT_SET: u32 = 0b1100_0011_1111;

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
}

#[derive(Default)]
struct Unobserved(StatusFlags);

impl Observer for Unobserved {
    fn flags(&self) -> &StatusFlags {
        &self.0
    }

    fn notify(&self, _: Status, _: usize) {}
}

/// What a built-in endpoint would announce, if it announced itself.
pub(super) fn describe(guid: Guid) -> Arc<EndpointData> {
    let history = if guid.entity.is_writer() { History::KeepLast(1) } else { History::KeepAll };
    let qos = Qos { durability: Durability::TransientLocal, history, ..Qos::default() };
    Arc::new(EndpointData { guid, qos, ..EndpointData::default() })
}

impl Builtins {
    pub fn new(context: &Arc<Context>) -> Self {
        let config = EndpointConfig::default();
        let topic = |writer, reader, bit| {
            let [writer, reader] = [writer, reader].map(|id| describe(context.prefix.with(id)));
            let observer = || Arc::new(Unobserved::default());
            BuiltinTopic {
                writer: Writer::new(context, writer, &config, Role::Topic, observer()),
                reader: Reader::new(context, reader, &config, None, Role::Topic, observer(), None),
                bit,
            }
        };
        Self {
            publications: topic(EntityId::PUBLICATIONS_WRITER, EntityId::PUBLICATIONS_READER, 2),
            subscriptions: topic(EntityId::SUBSCRIPTIONS_WRITER, EntityId::SUBSCRIPTIONS_READER, 4),
            liveliness: topic(EntityId::LIVELINESS_WRITER, EntityId::LIVELINESS_READER, 10),
        }
    }

    pub fn all(&self) -> [&BuiltinTopic; 3] {
        [&self.publications, &self.subscriptions, &self.liveliness]
    }

    /// The writer that announces an endpoint.
    pub fn announcer_of(&self, endpoint: Guid) -> &Writer {
        let is_writer = endpoint.entity.is_writer();
        &if is_writer { &self.publications } else { &self.subscriptions }.writer
    }
}

//! Publishers and subscribers: the factories of writers and readers.

use crate::{Condition, Participant, Reader, ReaderConfig, Result, Topic, Writer, WriterConfig};
use petrel_rtps::EndpointConfig;
use std::sync::Arc;

/// What the endpoints of one factory share. It replaces the same fields of their [`crate::Qos`].
#[derive(Clone, Debug, Default)]
pub struct GroupConfig {
    /// Names, or patterns with `*`, `?` and `[]`. None means the default partition.
    pub partitions: Vec<String>,
    pub group_data: Vec<u8>,
}

/// Makes writers. They do not need it to live on.
#[derive(Clone)]
pub struct Publisher {
    pub(crate) participant: Participant,
    pub(crate) group: GroupConfig,
}

/// Makes readers. They do not need it to live on.
#[derive(Clone)]
pub struct Subscriber {
    pub(crate) participant: Participant,
    pub(crate) group: GroupConfig,
}

impl Publisher {
    pub fn writer(&self, topic: &Topic, config: WriterConfig) -> Result<Writer> {
        let protocol = self.participant.protocol()?;
        let (config, condition) = self.prepare(topic, config);
        if config.qos.durability >= crate::Durability::Transient {
            let Participant { keeper, runtime, .. } = &self.participant;
            let kept = keeper.join(runtime, config, condition.clone())?;
            return Ok(Writer::new(&self.participant, topic, kept.protocol(), condition).kept(kept));
        }
        let writer = protocol.create_writer(config, condition.clone())?;
        Ok(Writer::new(&self.participant, topic, writer, condition))
    }

    pub(crate) fn prepare(
        &self,
        topic: &Topic,
        WriterConfig { qos, veto }: WriterConfig,
    ) -> (EndpointConfig, Arc<Condition>) {
        let config = EndpointConfig { veto, ..topic.endpoint_config(&self.group, qos) };
        (config, Condition::for_writer(&self.participant.runtime))
    }
}

impl Subscriber {
    pub fn reader(&self, topic: &Topic, config: ReaderConfig) -> Result<Reader> {
        let protocol = self.participant.protocol()?;
        let (config, condition) = self.prepare(topic, config);
        let reader = protocol.create_reader(config, condition.clone())?;
        Ok(Reader::new(&self.participant, topic, reader, condition))
    }

    pub(crate) fn prepare(
        &self,
        topic: &Topic,
        ReaderConfig { qos, veto, ignore_local, repeat_on_return, filter }: ReaderConfig,
    ) -> (EndpointConfig, Arc<Condition>) {
        let condition = Condition::for_reader(&self.participant.runtime);
        condition.set_volatile(!qos.is_durable());
        let common = topic.endpoint_config(&self.group, qos);
        (EndpointConfig { veto, ignore_local, repeat_on_return, filter, ..common }, condition)
    }
}

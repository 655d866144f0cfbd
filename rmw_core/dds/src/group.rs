//! Publishers and subscribers: the factories of writers and readers.

use crate::Error;
use crate::{Condition, Participant, Reader, ReaderConfig, Result, Topic, Writer, WriterConfig};
use petrel_cdr::Version;
use petrel_rtps::{ConfigError, EndpointConfig, Representation};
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
        let order = config.byte_order;
        let (mut config, condition) = self.prepare(topic, config)?;
        self.participant.announce_type(topic, true, &mut config);
        if config.qos.durability >= crate::Durability::Transient {
            let Participant { keeper, runtime, .. } = &self.participant;
            let kept = keeper.join(runtime, config, condition.clone())?;
            let writer = Writer::new(&self.participant, topic, kept.protocol(), condition, order);
            return Ok(writer.kept(kept));
        }
        let writer = protocol.create_writer(config, condition.clone())?;
        Ok(Writer::new(&self.participant, topic, writer, condition, order))
    }

    pub(crate) fn prepare(
        &self,
        topic: &Topic,
        WriterConfig { mut qos, veto, rpc, .. }: WriterConfig,
    ) -> Result<(EndpointConfig, Arc<Condition>)> {
        let preferred = topic.struct_type().map(|ty| ty.preferred_version());
        match (qos.representations.first(), preferred) {
            (None, Some(Version::Xcdr2)) => qos.representations.push(Representation::XCDR2),
            (None, _) => qos.representations.push(Representation::XCDR1),
            (Some(&Representation::XCDR1 | &Representation::XCDR2), _) | (_, None) => {}
            _ => {
                return Err(Error::Unsupported("a topic with a type is written in XCDR1 or XCDR2"))
            }
        }
        let mut config = EndpointConfig { veto, ..topic.endpoint_config(&self.group, qos)? };
        rpc.announce(&mut config.parameters)?;
        Ok((config, Condition::for_writer(&self.participant.runtime)))
    }
}

impl Subscriber {
    pub fn reader(&self, topic: &Topic, config: ReaderConfig) -> Result<Reader> {
        let protocol = self.participant.protocol()?;
        let (mut config, condition) = self.prepare(topic, config)?;
        self.participant.announce_type(topic, false, &mut config);
        let reader = protocol.create_reader(config, condition.clone())?;
        Ok(Reader::new(&self.participant, topic, reader, condition))
    }

    pub(crate) fn prepare(
        &self,
        topic: &Topic,
        ReaderConfig { mut qos, veto, ignore_local, repeat_on_return, filter, rpc }: ReaderConfig,
    ) -> Result<(EndpointConfig, Arc<Condition>)> {
        if qos.representations.is_empty() {
            qos.representations = vec![Representation::XCDR1, Representation::XCDR2];
        }
        let limits = self.participant.rate_limits.iter().filter(|limit| limit.covers(topic.name()));
        let limit = limits.map(|limit| limit.separation).max().unwrap_or_default();
        if limit > qos.deadline {
            let cause = "the topic's rate limit (PETREL_RATE_LIMITS) is too slow for the deadline";
            return Err(ConfigError::Qos(cause).into());
        }
        qos.minimum_separation = qos.minimum_separation.max(limit);
        let condition = Condition::for_reader(&self.participant.runtime);
        condition.set_volatile(!qos.is_durable());
        let mut common = topic.endpoint_config(&self.group, qos)?;
        rpc.announce(&mut common.parameters)?;
        Ok((EndpointConfig { veto, ignore_local, repeat_on_return, filter, ..common }, condition))
    }
}

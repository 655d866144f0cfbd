//! Topics, and what the protocol learns from their types.

use crate::{Error, GroupConfig, Result};
use petrel_buffer::View;
use petrel_cdr::{Filter, Plan};
use petrel_rtps::{ContentFilter, EndpointConfig, KeyHash, Qos, SampleFilter, SampleType};
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub struct TopicConfig {
    pub name: String,
    pub type_name: String,
    /// Needed for native messages, keys and content filters. Without it, samples are only bytes.
    pub plan: Option<Arc<Plan>>,
    pub topic_data: Vec<u8>,
}

/// A name and a type. It is only a description: any participant can use it, and clones are cheap.
#[derive(Clone, Debug)]
pub struct Topic(Arc<TopicConfig>);

impl Topic {
    pub fn new(config: TopicConfig) -> Result<Self> {
        let is_usable = |name: &str| !name.is_empty() && !name.contains('\0');
        if !is_usable(&config.name) {
            return Err(Error::Invalid("the topic's name is empty or contains NUL"));
        }
        if !is_usable(&config.type_name) {
            return Err(Error::Invalid("the topic's type name is empty or contains NUL"));
        }
        Ok(Self(Arc::new(config)))
    }

    /// A keyless topic whose samples are only bytes.
    pub fn untyped(name: impl Into<String>, type_name: impl Into<String>) -> Result<Self> {
        let (name, type_name) = (name.into(), type_name.into());
        Self::new(TopicConfig { name, type_name, ..TopicConfig::default() })
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn type_name(&self) -> &str {
        &self.0.type_name
    }

    pub fn is_keyed(&self) -> bool {
        self.0.plan.as_ref().is_some_and(|plan| plan.is_keyed())
    }

    /// Whether messages are laid out as they are serialized, so that writers and readers lend them.
    pub fn can_loan(&self) -> bool {
        self.plain_plan().is_ok()
    }

    #[inline]
    pub(crate) fn plan(&self) -> Result<&Plan> {
        match &self.0.plan {
            Some(plan) => Ok(plan),
            None => Err(Error::Unsupported("the topic has no native type")),
        }
    }

    pub(crate) fn plain_plan(&self) -> Result<&Plan> {
        match self.plan()? {
            plan if plan.is_plain() => Ok(plan),
            _ => {
                Err(Error::Unsupported("a loan needs a type that is laid out as it is serialized"))
            }
        }
    }

    /// The policies of the group and the topic replace those in `qos`.
    pub(crate) fn endpoint_config(&self, group: &GroupConfig, qos: Qos) -> EndpointConfig {
        EndpointConfig {
            topic: self.0.name.clone(),
            type_name: self.0.type_name.clone(),
            keyed: self.is_keyed(),
            qos: Qos {
                partitions: group.partitions.clone(),
                group_data: group.group_data.clone(),
                topic_data: self.0.topic_data.clone(),
                ..qos
            },
            sample_type: self.0.plan.clone().map(|plan| Arc::new(PlannedType(plan)) as _),
            ..EndpointConfig::default()
        }
    }
}

struct PlannedType(Arc<Plan>);

impl SampleType for PlannedType {
    /// A plan reads whole samples, so a bare key must come with its hash.
    fn key_hash(&self, payload: View<'_>, is_key_only: bool) -> Option<KeyHash> {
        if is_key_only {
            return None;
        }
        self.0.key_hash(payload).ok().map(KeyHash)
    }

    fn compile_filter(
        &self,
        filter: &ContentFilter,
    ) -> std::result::Result<Arc<dyn SampleFilter>, String> {
        match Filter::compile(self.0.ty(), &filter.expression, &filter.parameters) {
            Ok(filter) => Ok(Arc::new(CompiledFilter(filter))),
            Err(error) => Err(error.to_string()),
        }
    }
}

struct CompiledFilter(Filter);

impl SampleFilter for CompiledFilter {
    fn accepts(&self, payload: View<'_>) -> bool {
        self.0.matches(payload)
    }
}

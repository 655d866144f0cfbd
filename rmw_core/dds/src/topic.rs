//! Topics, and what the protocol learns from their types.

use crate::{Error, GroupConfig, Result};
use petrel_buffer::View;
use petrel_cdr::{Filter, KeyEncoding, KeyHasher, Plan, StructType};
use petrel_rtps::{ContentFilter, EndpointConfig, KeyHash, Qos, Sample, SampleFilter, SampleType};
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub struct TopicConfig {
    pub name: String,
    pub type_name: String,
    /// Needed for keys and content filters, unless there is a plan.
    pub ty: Option<Arc<StructType>>,
    /// Needed for native messages. Its type replaces `ty`.
    pub plan: Option<Arc<Plan>>,
    pub topic_data: Vec<u8>,
    /// Announce no type information, so that only the type's name decides what matches.
    pub match_by_name: bool,
}

/// A name and a type. It is only a description: any participant can use it, and clones are cheap.
#[derive(Clone, Debug)]
pub struct Topic(Arc<TopicConfig>, Option<Arc<KnownType>>);

impl Topic {
    pub fn new(config: TopicConfig) -> Result<Self> {
        let is_usable = |name: &str| !name.is_empty() && !name.contains('\0');
        if !is_usable(&config.name) {
            return Err(Error::Invalid("the topic's name is empty or contains NUL"));
        }
        if !is_usable(&config.type_name) {
            return Err(Error::Invalid("the topic's type name is empty or contains NUL"));
        }
        let known = match (&config.plan, &config.ty) {
            (Some(plan), _) => Some((plan.ty().clone(), plan.keys().cloned())),
            (_, Some(ty)) => {
                Some((ty.clone(), KeyHasher::new(ty, KeyEncoding::Standard).map(Arc::new)))
            }
            _ => None,
        };
        Ok(Self(Arc::new(config), known.map(|(ty, keys)| Arc::new(KnownType { ty, keys }))))
    }

    /// A keyless topic whose samples are only bytes.
    pub fn untyped(name: impl Into<String>, type_name: impl Into<String>) -> Result<Self> {
        let (name, type_name) = (name.into(), type_name.into());
        Self::new(TopicConfig { name, type_name, ..TopicConfig::default() })
    }

    /// A topic for a type from [`crate::Participant::fetch_type`]. It matches by name, since that
    /// type is only serialized like the peer's, and may not pass for it.
    pub fn dynamic(name: &str, type_name: &str, ty: Arc<StructType>) -> Result<Self> {
        let (name, type_name, ty) = (name.into(), type_name.into(), Some(ty));
        Self::new(TopicConfig { name, type_name, ty, match_by_name: true, ..Default::default() })
    }

    pub(crate) fn announced_type(&self) -> Option<&Arc<StructType>> {
        self.struct_type().filter(|_| !self.0.match_by_name)
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn type_name(&self) -> &str {
        &self.0.type_name
    }

    pub fn is_keyed(&self) -> bool {
        self.keys().is_some()
    }

    pub fn struct_type(&self) -> Option<&Arc<StructType>> {
        self.1.as_ref().map(|known| &known.ty)
    }

    /// The instance that a serialized sample belongs to: all zeros if the topic has no key.
    pub fn instance(&self, sample: &[u8]) -> Result<KeyHash> {
        Ok(KeyHash(self.keys().map_or(Ok([0; 16]), |keys| keys.hash(sample.into()))?))
    }

    pub(crate) fn keys(&self) -> Option<&KeyHasher> {
        self.1.as_ref()?.keys.as_deref()
    }

    /// For a sample without data, a serialized one with its key and otherwise defaults.
    pub(crate) fn expand_key(&self, sample: &Sample) -> Option<Vec<u8>> {
        self.keys()?.sample_of(sample.payload.view()).ok()
    }

    /// Whether messages are laid out as they are serialized, so that writers and readers lend them.
    pub fn can_loan(&self) -> bool {
        self.plain_plan().is_ok()
    }

    /// Fails if the topic has none.
    #[inline]
    pub fn plan(&self) -> Result<&Plan> {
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
    pub(crate) fn endpoint_config(&self, group: &GroupConfig, qos: Qos) -> Result<EndpointConfig> {
        if group.partitions.iter().any(|name| name.contains('\0')) {
            return Err(Error::Invalid("a partition's name contains NUL"));
        }
        Ok(EndpointConfig {
            topic: self.0.name.clone(),
            type_name: self.0.type_name.clone(),
            keyed: self.is_keyed(),
            qos: Qos {
                partitions: group.partitions.clone(),
                group_data: group.group_data.clone(),
                topic_data: self.0.topic_data.clone(),
                ..qos
            },
            sample_type: self.1.clone().map(|known| known as _),
            ..EndpointConfig::default()
        })
    }
}

#[derive(Debug)]
struct KnownType {
    ty: Arc<StructType>,
    keys: Option<Arc<KeyHasher>>,
}

impl SampleType for KnownType {
    fn key_hash(&self, payload: View<'_>, is_key_only: bool) -> Option<KeyHash> {
        let keys = self.keys.as_ref()?;
        if is_key_only { keys.hash_key(payload) } else { keys.hash(payload) }.ok().map(KeyHash)
    }

    fn key_of(&self, sample: View<'_>) -> Option<Vec<u8>> {
        self.keys.as_ref()?.key_of(sample).ok()
    }

    fn flatten_key(&self, key: View<'_>) -> Option<Vec<u8>> {
        self.keys.as_ref()?.flatten_key(key).ok()
    }

    fn compile_filter(
        &self,
        filter: &ContentFilter,
    ) -> std::result::Result<Arc<dyn SampleFilter>, String> {
        match Filter::compile(&self.ty, &filter.expression, &filter.parameters) {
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

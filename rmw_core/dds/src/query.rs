//! Read and query conditions.

use crate::{Condition, Error, Participant, Reader, Result};
use petrel_cdr::Filter;
use petrel_rtps::{ChangeKind, ConfigError, ContentFilter, InstanceState, KeyHash, Sample, Watch};
use std::sync::Arc;

/// A choice among the samples that a reader holds. What is not given does not matter.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub was_read: Option<bool>,
    pub is_new_instance: Option<bool>,
    /// Any of these.
    pub instance_states: Vec<InstanceState>,
    pub instance: Option<KeyHash>,
    /// A sample without data is judged by its key, with defaults for the other members.
    pub filter: Option<ContentFilter>,
}

/// A [`Query`] on one reader.
///
/// ```
/// # petrel_transport::testing::isolate_example();
/// # use petrel_dds::*;
/// #[derive(DdsType)]
/// struct Battery {
///     #[dds(key)]
///     id: u8,
///     percent: u8,
/// }
///
/// # let participant = Participant::new(ParticipantConfig::default())?;
/// # let topic = Topic::of::<Battery>("batteries")?;
/// # let reader = participant.subscriber(Default::default()).typed_reader(&topic, Qos::default())?;
/// # let writer = participant.publisher(Default::default()).typed_writer(&topic, Qos::default())?;
/// let filter = ContentFilter { expression: "percent < %0".into(), parameters: vec!["10".into()] };
/// let low = reader.query(Query { filter: Some(filter), ..Query::default() })?;
/// writer.write(&Battery { id: 1, percent: 80 })?;
/// writer.write(&Battery { id: 2, percent: 5 })?;
///
/// low.condition().wait_for(Status::DataAvailable, None)?;
/// let samples = reader.take_many(10, Some(&low))?;
/// assert!(samples.len() == 1 && samples[0].data().unwrap().id == 2);
/// # Ok::<(), petrel_dds::Error>(())
/// ```
pub struct QueryCondition {
    watch: Arc<Watch>,
    reader: Arc<petrel_rtps::Reader>,
    condition: Arc<Condition>,
    participant: Participant,
}

impl QueryCondition {
    /// Has [`crate::Status::DataAvailable`] raised while the reader holds a sample that fits.
    pub fn condition(&self) -> &Condition {
        &self.condition
    }
}

impl Drop for QueryCondition {
    fn drop(&mut self) {
        if self.participant.is_forked() {
            // Freeing these would take locks that the parent's other threads may have held.
            return std::mem::forget((self.reader.clone(), self.watch.clone()));
        }
        self.reader.unwatch(&self.watch);
        self.condition.close();
    }
}

impl Reader {
    /// While the result lives, each take from the reader looks through its samples once more.
    pub fn query(&self, query: Query) -> Result<QueryCondition> {
        let (topic, participant) = (self.endpoint().topic(), self.endpoint().participant.clone());
        participant.check_process()?;
        let compile = |ContentFilter { expression, parameters }: &ContentFilter| {
            let ty = topic.struct_type().ok_or("the topic's type is not known")?;
            Filter::compile(ty, expression, parameters).map_err(|error| error.to_string())
        };
        let filter = query.filter.as_ref().map(compile).transpose().map_err(ConfigError::Filter)?;
        let topic = topic.clone();
        let passes = move |filter: &Filter, sample: &Sample| match sample.info.kind {
            ChangeKind::Write => filter.matches(sample.payload.view()),
            _ => topic.expand_key(sample).is_some_and(|whole| filter.matches(whole[..].into())),
        };
        let wants = Box::new(move |sample: &Sample| {
            let (info, states) = (&sample.info, &query.instance_states);
            query.was_read.map_or(true, |was_read| was_read == info.was_read)
                && query.is_new_instance.map_or(true, |is_new| is_new == info.is_new_instance)
                && query.instance.map_or(true, |instance| instance == info.instance)
                && (states.is_empty() || states.contains(&info.instance_state))
                && filter.as_ref().map_or(true, |filter| passes(filter, sample))
        });
        let condition = Condition::for_reader(&participant.runtime);
        let watch = Arc::new(Watch { wants, observer: condition.clone() });
        self.protocol.watch(watch.clone());
        Ok(QueryCondition { watch, reader: self.protocol.clone(), condition, participant })
    }

    /// As [`Reader::select`], for the samples that fit `query`, or for all.
    pub fn select_by(
        &self,
        take: bool,
        max: usize,
        query: Option<&QueryCondition>,
    ) -> Result<Vec<Sample>> {
        self.select_decoded(take, max, query, |_, sample| Ok(Some(sample.clone())))
    }

    /// As [`Reader::select_by`], through `decode`, which is told the index of its result. A sample
    /// for which it gives `None` is discarded, even by a read, and the next takes its place.
    pub fn select_decoded<T>(
        &self,
        take: bool,
        max: usize,
        query: Option<&QueryCondition>,
        mut decode: impl FnMut(usize, &Sample) -> Result<Option<T>>,
    ) -> Result<Vec<T>> {
        if query.is_some_and(|query| !Arc::ptr_eq(&query.reader, &self.protocol)) {
            return Err(Error::Invalid("the query belongs to another reader"));
        }
        let number = |sample: &Sample| sample.info.reception_sequence;
        let fits = |sample: &Sample| query.map_or(true, |query| (query.watch.wants)(sample));
        let (mut decoded, mut last) = (Vec::new(), 0);
        loop {
            let is_next = |sample: &Sample| number(sample) > last && fits(sample);
            let mut discarded = Vec::new();
            for sample in self.select(take, max - decoded.len(), is_next)? {
                last = number(&sample);
                match decode(decoded.len(), &sample)? {
                    Some(value) => decoded.push(value),
                    None => discarded.push(last),
                }
            }
            if discarded.is_empty() {
                return Ok(decoded);
            }
            if !take {
                let is_discarded =
                    |sample: &Sample| discarded.binary_search(&number(sample)).is_ok();
                self.protocol.select(true, discarded.len(), is_discarded);
            }
        }
    }
}

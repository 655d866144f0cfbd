//! Topics, writers and readers for a Rust type.

use crate::{Endpoint, Error, Publisher, Query, QueryCondition, Reader, ReaderConfig, Result};
use crate::{Subscriber, Topic, TopicConfig, Writer, WriterConfig};
use petrel_cdr::{DdsType, Fault, Format};
use petrel_rtps::{ChangeKind, KeyHash, Sample, SampleInfo, Status, WriteOptions};
use std::marker::PhantomData;
use std::ops::Deref;
use std::time::{Duration, Instant};

/// A [`Topic`] whose samples are values of `T`.
pub struct TypedTopic<T>(Topic, PhantomData<fn(T) -> T>);

impl Topic {
    pub fn of<T: DdsType>(name: impl Into<String>) -> Result<TypedTopic<T>> {
        TypedTopic::new(TopicConfig { name: name.into(), ..TopicConfig::default() })
    }
}

impl<T: DdsType> TypedTopic<T> {
    /// The type is `T`, whatever `config` says, and an empty type name stands for that of `T`.
    pub fn new(mut config: TopicConfig) -> Result<Self> {
        let ty = T::struct_type()?;
        if config.type_name.is_empty() {
            config.type_name = ty.name().into();
        }
        Ok(Self(Topic::new(TopicConfig { ty: Some(ty), plan: None, ..config })?, PhantomData))
    }

    /// The instance that `value` belongs to.
    pub fn instance(&self, value: &T) -> Result<KeyHash> {
        self.0.instance(&value.to_bytes(Format::XCDR2)?)
    }
}

impl<T> Deref for TypedTopic<T> {
    type Target = Topic;

    fn deref(&self) -> &Topic {
        &self.0
    }
}

impl<T> Clone for TypedTopic<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

/// A [`Writer`] of values of `T`.
pub struct TypedWriter<T>(Writer, PhantomData<fn(T)>);

impl Publisher {
    pub fn typed_writer<T: DdsType>(
        &self,
        topic: &TypedTopic<T>,
        config: impl Into<WriterConfig>,
    ) -> Result<TypedWriter<T>> {
        Ok(TypedWriter(self.writer(topic, config.into())?, PhantomData))
    }
}

impl<T: DdsType> TypedWriter<T> {
    pub fn endpoint(&self) -> &Endpoint {
        self.0.endpoint()
    }

    /// For what does not depend on the type, such as waiting for acknowledgments.
    pub fn untyped(&self) -> &Writer {
        &self.0
    }

    /// Serializes `value` once, into the memory that its readers get.
    pub fn write(&self, value: &T) -> Result {
        self.write_with(value, WriteOptions::default())
    }

    /// Tells readers that the instance with the key of `value` has ended.
    pub fn dispose(&self, value: &T) -> Result {
        self.write_with(value, ChangeKind::Dispose.into())
    }

    /// Tells readers that this writer has no more to say about the instance with the key of
    /// `value`. It is not disposed.
    pub fn unregister(&self, value: &T) -> Result {
        self.write_with(value, ChangeKind::Unregister.into())
    }

    /// For any kind of change but a write, only the key of `value` is sent.
    pub fn write_with(&self, value: &T, options: WriteOptions) -> Result {
        self.0.write_encoded(options, |format, buffer| value.serialize(format, buffer))
    }
}

/// A value, or news that its instance was disposed or lost its writers.
#[derive(Clone, Debug)]
pub struct TypedSample<T> {
    value: Option<T>,
    pub info: SampleInfo,
}

impl<T> TypedSample<T> {
    /// `None` if the sample only tells of its instance's state.
    pub fn data(&self) -> Option<&T> {
        self.key().filter(|_| self.info.kind == ChangeKind::Write)
    }

    pub fn into_data(self) -> Option<T> {
        self.value.filter(|_| self.info.kind == ChangeKind::Write)
    }

    /// A value whose key members name the instance. `None` only if a writer disposes, by its hash
    /// alone, an instance that the reader has no value of.
    pub fn key(&self) -> Option<&T> {
        self.value.as_ref()
    }
}

/// A [`Reader`] of values of `T`. A sample that fails to decode is counted, logged once and skipped.
pub struct TypedReader<T>(Reader, PhantomData<fn() -> T>);

impl Subscriber {
    pub fn typed_reader<T: DdsType>(
        &self,
        topic: &TypedTopic<T>,
        config: impl Into<ReaderConfig>,
    ) -> Result<TypedReader<T>> {
        Ok(TypedReader(self.reader(topic, config.into())?, PhantomData))
    }
}

impl<T: DdsType> TypedReader<T> {
    pub fn endpoint(&self) -> &Endpoint {
        self.0.endpoint()
    }

    /// For what does not depend on the type, such as changing the content filter.
    pub fn untyped(&self) -> &Reader {
        &self.0
    }

    /// Removes the oldest sample of any kind.
    pub fn take(&self) -> Result<Option<TypedSample<T>>> {
        while let Some(sample) = self.0.take_any()? {
            if let Some(sample) = self.convert(&sample)? {
                return Ok(Some(sample));
            }
        }
        Ok(None)
    }

    /// Takes the next sample that has data into `value`, whose memory it reuses, and discards those
    /// before it that have none. A sample that is skipped may leave other valid values there.
    pub fn take_into(&self, value: &mut T) -> Result<Option<SampleInfo>> {
        while let Some(sample) = self.0.take()? {
            if self.decode(&sample, value)? {
                return Ok(Some(sample.info));
            }
        }
        Ok(None)
    }

    /// As [`TypedReader::take`], but waits for a sample. `None` if `timeout` comes first.
    pub fn take_within(&self, timeout: Duration) -> Result<Option<TypedSample<T>>> {
        let (start, condition) = (Instant::now(), self.endpoint().condition());
        loop {
            let left = timeout.saturating_sub(start.elapsed());
            match self.take()? {
                None if condition.wait_for(Status::DataAvailable, Some(left))? => {}
                outcome => return Ok(outcome),
            }
        }
    }

    /// As [`TypedReader::take`], when there is a sample. It works on any executor, and dropping the
    /// future loses nothing.
    pub async fn next(&self) -> Result<TypedSample<T>> {
        loop {
            match self.take()? {
                Some(sample) => return Ok(sample),
                None => self.endpoint().raised(Status::DataAvailable).await?,
            }
        }
    }

    pub fn query(&self, query: Query) -> Result<QueryCondition> {
        self.0.query(query)
    }

    /// Up to `max` samples that fit `query`, or any. They stay in the reader, marked as read.
    pub fn read(&self, max: usize, query: Option<&QueryCondition>) -> Result<Vec<TypedSample<T>>> {
        self.0.select_decoded(false, max, query, |_, sample| self.convert(sample))
    }

    /// As [`TypedReader::read`], but removes them.
    pub fn take_many(
        &self,
        max: usize,
        query: Option<&QueryCondition>,
    ) -> Result<Vec<TypedSample<T>>> {
        self.0.select_decoded(true, max, query, |_, sample| self.convert(sample))
    }

    fn convert(&self, sample: &Sample) -> Result<Option<TypedSample<T>>> {
        let info = sample.info;
        if info.kind != ChangeKind::Write {
            let whole = self.endpoint().topic().expand_key(sample);
            let value = whole.and_then(|whole| T::from_bytes(&whole[..]).ok());
            return Ok(Some(TypedSample { value, info }));
        }
        let mut value = T::default_value();
        Ok(self.decode(sample, &mut value)?.then(|| TypedSample { value: Some(value), info }))
    }

    fn decode(&self, sample: &Sample, value: &mut T) -> Result<bool> {
        petrel_transport::system::expect_allocations(sample.payload.len());
        match value.deserialize(sample.payload.view()) {
            Err(error) if error.fault() == Fault::OutOfMemory => Err(Error::OutOfMemory),
            outcome => {
                Ok(outcome.map_err(|error| self.0.note_malformed(&sample.info, &error)).is_ok())
            }
        }
    }
}

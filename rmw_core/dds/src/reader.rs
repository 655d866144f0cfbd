//! Readers.

use crate::endpoint::Side;
use crate::loans::message_in;
use crate::{Condition, Endpoint, Error, Participant, Result, Topic};
use petrel_buffer::HEADER_LEN;
use petrel_cdr::{Fault, Plan};
use petrel_rtps::{ChangeKind, ContentFilter, History, Qos, Sample, SampleInfo, Status, Veto};
use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::Arc;

#[derive(Clone, Default)]
pub struct ReaderConfig {
    pub qos: Qos,
    /// Remote writers for which this returns true are passed over in silence.
    pub veto: Option<Veto>,
    /// Drops the samples of the participant's own writers.
    pub ignore_local: bool,
    /// A durable reader gets a writer's history again when that writer returns after being lost.
    pub repeat_on_return: bool,
    /// Needs a topic with a type.
    pub filter: Option<ContentFilter>,
    pub rpc: crate::RpcParameters,
}

impl From<Qos> for ReaderConfig {
    fn from(qos: Qos) -> Self {
        Self { qos, ..Self::default() }
    }
}

/// Receives the samples of one topic. No call waits: wait for [`Status::DataAvailable`] on the
/// endpoint's condition.
pub struct Reader {
    pub(crate) protocol: Arc<petrel_rtps::Reader>,
    has_logged_malformed: AtomicBool,
    endpoint: Endpoint,
}

impl Reader {
    pub(crate) fn new(
        participant: &Participant,
        topic: &Topic,
        protocol: Arc<petrel_rtps::Reader>,
        condition: Arc<Condition>,
    ) -> Self {
        let endpoint = Endpoint::new(participant, topic, Side::Reader(protocol.clone()), condition);
        Self { protocol, has_logged_malformed: AtomicBool::new(false), endpoint }
    }

    #[inline]
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// The next sample that has data, serialized. Those before it that only dispose or unregister
    /// an instance are discarded; [`Reader::take_any`] gives them.
    #[inline]
    pub fn take(&self) -> Result<Option<Sample>> {
        self.take_by(|| self.next_with_data())
    }

    /// The next sample of any kind.
    pub fn take_any(&self) -> Result<Option<Sample>> {
        self.take_by(|| self.protocol.take())
    }

    #[inline(always)]
    fn take_by(&self, next: impl Fn() -> Option<Sample>) -> Result<Option<Sample>> {
        self.endpoint.participant.check_process()?;
        // Leaving a keep-all reader's backlog with its writers is what holds them back.
        let has_backlog = self.endpoint.qos().history == History::KeepAll
            && self.endpoint.condition().raised() & Status::DataAvailable.mask() != 0;
        if has_backlog {
            if let Some(sample) = next() {
                return Ok(Some(sample));
            }
        }
        self.endpoint.participant.runtime.catch_up();
        Ok(next())
    }

    /// Up to `max` samples of any kind that `wanted` accepts. Unless `take`, they stay in the
    /// reader, marked as read. `wanted` must not use the reader.
    pub fn select(
        &self,
        take: bool,
        max: usize,
        wanted: impl FnMut(&Sample) -> bool,
    ) -> Result<Vec<Sample>> {
        self.endpoint.participant.check_process()?;
        self.endpoint.participant.runtime.catch_up();
        Ok(self.protocol.select(take, max, wanted))
    }

    /// As [`Reader::take`], into a native message. A sample that fails to decode is counted and
    /// skipped, and may leave other valid values in the message.
    ///
    /// # Safety
    /// `message` must be valid for the topic's plan, as for [`Plan::deserialize`].
    #[inline]
    pub unsafe fn take_native(&self, message: *mut c_void) -> Result<Option<SampleInfo>> {
        let plan = self.endpoint.topic().plan()?;
        while let Some(sample) = self.take()? {
            // SAFETY: the caller vouches for the message.
            if unsafe { self.decode(plan, &sample, message) }? {
                return Ok(Some(sample.info));
            }
        }
        Ok(None)
    }

    /// As [`Reader::take_native`] for each message in turn, but no other thread can take a sample
    /// from between them. Gives the info of those that were filled. Unlike the other takes, it
    /// allocates.
    ///
    /// # Safety
    /// As for [`Reader::take_native`], for each message.
    pub unsafe fn take_native_run(&self, messages: &[*mut c_void]) -> Result<Vec<SampleInfo>> {
        let plan = self.endpoint.topic().plan()?;
        let mut infos = Vec::new();
        while infos.is_empty() {
            let samples = self.select(true, messages.len(), |_| true)?;
            if samples.is_empty() {
                break;
            }
            for sample in samples.iter().filter(|sample| has_data(sample)) {
                // SAFETY: the caller vouches for the messages.
                if unsafe { self.decode(plan, sample, messages[infos.len()]) }? {
                    infos.push(sample.info);
                }
            }
        }
        Ok(infos)
    }

    /// Fills `message` from a sample of this reader: from one without data, its key members and
    /// defaults for the rest. False if the sample is malformed, or has neither data nor a key.
    ///
    /// # Safety
    /// As for [`Reader::take_native`].
    pub unsafe fn decode_native(&self, sample: &Sample, message: *mut c_void) -> Result<bool> {
        let (topic, plan) = (self.endpoint.topic(), self.endpoint.topic().plan()?);
        // SAFETY: the caller vouches for the message.
        unsafe {
            if has_data(sample) {
                return self.decode(plan, sample, message);
            }
            let whole = topic.expand_key(sample);
            Ok(whole.is_some_and(|whole| plan.deserialize(whole[..].into(), message).is_ok()))
        }
    }

    /// As [`Reader::take_native`], into a private, writable message that is valid until it is
    /// returned or the reader is dropped. See [`Topic::can_loan`].
    pub fn take_loan(&self) -> Result<Option<(NonNull<c_void>, SampleInfo)>> {
        let participant = &self.endpoint.participant;
        participant.check_process()?;
        let len = HEADER_LEN + self.endpoint.topic().plain_plan()?.native_size();
        let mut payload = participant.runtime.heap().take(len).ok_or(Error::OutOfMemory)?;
        // SAFETY: a plain message has no containers, so any aligned bytes of its size will do.
        let info = unsafe { self.take_native(message_in(&mut payload).as_ptr()) }?;
        Ok(info.map(|info| (self.endpoint.loans.lend(payload), info)))
    }

    pub fn return_loan(&self, message: *mut c_void) -> Result {
        self.endpoint.participant.check_process()?;
        self.endpoint.loans.recall(message).map(drop)
    }

    /// Replaces the content filter. After a failure the old one stays.
    pub fn set_filter(&self, filter: Option<ContentFilter>) -> Result {
        let participant = &self.endpoint.participant;
        participant.protocol()?.set_filter(&self.protocol, filter)?;
        participant.runtime.driver().builtin_conditions.trigger();
        Ok(())
    }

    pub fn filter(&self) -> Result<Option<ContentFilter>> {
        self.endpoint.participant.check_process()?;
        Ok(self.protocol.data().filter.clone())
    }

    #[inline]
    fn next_with_data(&self) -> Option<Sample> {
        std::iter::from_fn(|| self.protocol.take()).find(has_data)
    }

    /// False if the sample is malformed.
    ///
    /// # Safety
    /// As for [`Reader::take_native`].
    #[inline]
    unsafe fn decode(&self, plan: &Plan, sample: &Sample, message: *mut c_void) -> Result<bool> {
        petrel_transport::system::expect_allocations(sample.payload.len());
        // SAFETY: the caller vouches for the message.
        match unsafe { plan.deserialize(sample.payload.view(), message) } {
            Ok(()) => Ok(true),
            Err(error) if error.fault() == Fault::OutOfMemory => Err(error.into()),
            Err(error) => {
                self.note_malformed(&sample.info, &error);
                Ok(false)
            }
        }
    }

    #[cold]
    pub(crate) fn note_malformed(&self, info: &SampleInfo, error: &petrel_cdr::Error) {
        self.protocol.note_malformed();
        if !self.has_logged_malformed.swap(true, Ordering::Relaxed) {
            let topic = self.endpoint.topic();
            log::warn!(
                "topic {:?}: dropping samples that are not a valid {}, first from writer {}: {error}",
                topic.name(),
                topic.type_name(),
                info.writer
            );
        }
    }
}

#[inline]
fn has_data(sample: &Sample) -> bool {
    sample.info.kind == ChangeKind::Write
}

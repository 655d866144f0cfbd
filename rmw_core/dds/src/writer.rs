//! Writers.

use crate::endpoint::Side;
use crate::{Condition, Endpoint, Error, Participant, Result, RpcParameters, Topic};
use petrel_buffer::{Payload, HEADER_LEN};
use petrel_cdr::{ByteOrder, Format, Plan, Version};
use petrel_rtps::{
    ChangeKind, Qos, Representation, Status, Veto, WriteError, WriteOptions, INFINITE,
};
use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::Arc;
use std::time::{Duration, Instant};

#[derive(Clone, Default)]
pub struct WriterConfig {
    pub qos: Qos,
    /// Remote readers for which this returns true are passed over in silence.
    pub veto: Option<Veto>,
    /// Of the samples that it serializes. Their representation is a policy in `qos`.
    pub byte_order: ByteOrder,
    pub rpc: RpcParameters,
}

impl From<Qos> for WriterConfig {
    fn from(qos: Qos) -> Self {
        Self { qos, ..Self::default() }
    }
}

/// Serializes a value, or only measures it if there is no room, and gives its length.
pub(crate) trait Encode: Fn(Format, &mut [u8]) -> Encoded {}
impl<F: Fn(Format, &mut [u8]) -> Encoded> Encode for F {}
type Encoded = std::result::Result<usize, petrel_cdr::Error>;

/// Memory for one native message, valid until it is written or returned, or its writer is dropped.
#[derive(Debug)]
pub struct Loan {
    pub message: NonNull<c_void>,
    /// If true the memory is zero, and the message needs initialising. Otherwise it holds a message
    /// that this writer lent before.
    pub is_fresh: bool,
}

/// Publishes the samples of one topic, on the caller's thread.
///
/// Only a keep-all writer ever waits: for room, up to its `max_blocking_time`, after which it gives
/// [`WriteError::Full`]. Dropping a writer returns at once, and its unacknowledged samples are still
/// delivered for a moment.
pub struct Writer {
    protocol: Arc<petrel_rtps::Writer>,
    /// Marks the memory that this writer has lent.
    loan_tag: u64,
    format: Format,
    /// Whether that is the format in which the topic's plan serializes fastest.
    has_plans_format: bool,
    endpoint: Endpoint,
}

impl Writer {
    pub(crate) fn new(
        participant: &Participant,
        topic: &Topic,
        protocol: Arc<petrel_rtps::Writer>,
        condition: Arc<Condition>,
        order: ByteOrder,
    ) -> Self {
        let is_xcdr2 = protocol.data().qos.formats()[0] == Representation::XCDR2;
        let format =
            Format { version: if is_xcdr2 { Version::Xcdr2 } else { Version::Xcdr1 }, order };
        static NEXT_TAG: AtomicU64 = AtomicU64::new(1);
        Self {
            endpoint: Endpoint::new(participant, topic, Side::Writer(protocol.clone()), condition),
            loan_tag: NEXT_TAG.fetch_add(1, Ordering::Relaxed),
            has_plans_format: topic.plan().is_ok_and(|plan| plan.format() == format),
            format,
            protocol,
        }
    }

    pub(crate) fn kept(mut self, kept: crate::durability::Kept) -> Self {
        self.endpoint.kept = Some(Box::new(kept));
        self
    }

    #[inline]
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Writes a serialized sample: the encapsulation header, then the body.
    pub fn write(&self, sample: &[u8]) -> Result {
        self.write_with(sample, WriteOptions::default())
    }

    /// As [`Writer::write`], with a timestamp, a key hash or another kind of change. That other
    /// kind takes the serialized key alone, or no bytes and a key hash.
    pub fn write_with(&self, sample: &[u8], options: WriteOptions) -> Result {
        if sample.len() >= HEADER_LEN && !self.needs_bytes(&options)? {
            return self.skip();
        }
        self.send(&self.copy(sample)?, options)
    }

    /// Serializes a message once, into the memory that its readers get. For any kind of change but
    /// a write, only its key is sent.
    ///
    /// # Safety
    /// `message` must be valid for the topic's plan, as for [`Plan::serialize`].
    #[inline]
    pub unsafe fn write_native(&self, message: *const c_void, options: WriteOptions) -> Result {
        if !self.has_plans_format || options.kind != ChangeKind::Write {
            let plan = self.endpoint.topic().plan()?;
            // SAFETY: the caller vouches for the message.
            let encode = |format, to: &mut [u8]| unsafe { plan.serialize_as(format, message, to) };
            return self.write_encoded(options, encode);
        }
        if !self.needs_bytes(&options)? {
            // SAFETY: the caller vouches for the message.
            unsafe { self.endpoint.topic().plan()?.validate(message) }?;
            return self.skip();
        }
        // SAFETY: the caller vouches for the message.
        self.send(&unsafe { self.serialize(message) }?, options)
    }

    #[inline]
    pub(crate) fn write_encoded(&self, options: WriteOptions, encode: impl Encode) -> Result {
        let len = encode(self.format, &mut [])?;
        if !self.needs_bytes(&options)? {
            return self.skip();
        }
        self.send_whole(&self.encode(len, encode)?, options)
    }

    /// Sends a whole sample, or for any kind of change but a write, its key.
    #[inline]
    fn send_whole(&self, payload: &Payload, options: WriteOptions) -> Result {
        if options.kind == ChangeKind::Write {
            return self.send(payload, options);
        }
        let keys = self.endpoint.topic().keys();
        let keys =
            keys.ok_or(Error::Unsupported("a topic without a key has no instances to end"))?;
        self.send(&self.copy(&keys.key_of(payload.view())?)?, options)
    }

    /// Lends memory for a message that is then written without a copy. See [`Topic::can_loan`].
    pub fn loan(&self) -> Result<Loan> {
        let plan = self.endpoint.topic().plain_plan()?;
        if !self.has_plans_format {
            return Err(Error::Unsupported("a loan needs XCDR1 in this machine's byte order"));
        }
        let mut payload = self.running()?.allocate(HEADER_LEN + plan.native_size())?;
        let is_fresh = !payload.retag(self.loan_tag);
        if is_fresh {
            // Padding is sent too, and must not carry what the block held for another topic.
            payload.fill(0);
            payload[..HEADER_LEN].copy_from_slice(&Plan::HEADER);
        }
        Ok(Loan { message: self.endpoint.loans.lend(payload), is_fresh })
    }

    /// Writes a lent message. The loan ends even if that fails.
    pub fn write_loan(&self, message: *mut c_void, options: WriteOptions) -> Result {
        self.endpoint.participant.check_process()?;
        let mut payload = self.endpoint.loans.recall(message)?;
        if let Some(len) = self.endpoint.topic().plan()?.fixed_size() {
            payload.truncate(len);
        }
        self.send_whole(&payload.freeze(), options)
    }

    /// Ends a loan without writing it.
    pub fn return_loan(&self, message: *mut c_void) -> Result {
        self.endpoint.participant.check_process()?;
        self.endpoint.loans.recall(message).map(drop)
    }

    pub fn assert_liveliness(&self) -> Result {
        self.running().map(|protocol| protocol.assert_liveliness())
    }

    /// Waits until the reliable readers have all that was written. False if `timeout` came first.
    pub fn wait_for_acknowledgments(&self, timeout: Duration) -> Result<bool> {
        Ok(self.running()?.request_acknowledgment() || self.wait(Status::Acknowledged, timeout)?)
    }

    #[inline]
    fn encode(&self, len: usize, encode: impl Encode) -> Result<Payload> {
        let mut payload = self.running()?.allocate(len)?;
        if encode(self.format, &mut payload)? != len {
            return Err(Error::Invalid("the value changed while it was being written"));
        }
        Ok(payload.freeze())
    }

    pub(crate) fn copy(&self, sample: &[u8]) -> Result<Payload> {
        let mut payload = self.running()?.allocate(sample.len())?;
        payload.copy_from_slice(sample);
        Ok(payload.freeze())
    }

    /// # Safety
    /// As for [`Writer::write_native`].
    #[inline]
    pub(crate) unsafe fn serialize(&self, message: *const c_void) -> Result<Payload> {
        let plan = self.endpoint.topic().plan()?;
        if !self.has_plans_format {
            // SAFETY: the caller vouches for the message.
            let encode = |format, to: &mut [u8]| unsafe { plan.serialize_as(format, message, to) };
            return self.encode(encode(self.format, &mut [])?, encode);
        }
        // SAFETY: the caller vouches for the message.
        unsafe {
            let mut payload = self.running()?.allocate(plan.serialized_size(message))?;
            petrel_transport::system::expect_allocations(payload.len());
            plan.serialize(message, &mut payload)?;
            Ok(payload.freeze())
        }
    }

    /// Repeats `attempt` while the history is full, for at most `max_blocking_time`.
    #[inline]
    pub(crate) fn with_room<T, E: Into<Error>>(
        &self,
        attempt: impl Fn() -> std::result::Result<T, E>,
    ) -> Result<T> {
        let mut blocked_since = None;
        loop {
            match attempt().map_err(E::into) {
                Err(Error::Write(WriteError::Full)) => {}
                outcome => return outcome,
            }
            let blocked = blocked_since.get_or_insert_with(Instant::now).elapsed();
            let left = match self.endpoint.qos().max_blocking_time {
                INFINITE => INFINITE,
                limit => limit.saturating_sub(blocked),
            };
            if left.is_zero() {
                return Err(Error::Write(WriteError::Full));
            }
            // A little room raises nothing, so a wait that runs out is followed by a last try.
            self.wait(Status::Writable, left)?;
        }
    }

    #[inline]
    fn send(&self, payload: &Payload, options: WriteOptions) -> Result {
        if let Some(kept) = &self.endpoint.kept {
            return self.with_room(|| kept.write(payload, options, self.endpoint.qos()));
        }
        self.with_room(|| self.protocol.write(payload, options)).map(drop)
    }

    #[inline]
    fn needs_bytes(&self, options: &WriteOptions) -> Result<bool> {
        Ok(self.running()?.has_audience() || options.kind != ChangeKind::Write)
    }

    fn skip(&self) -> Result {
        self.protocol.skip();
        Ok(())
    }

    fn wait(&self, status: Status, timeout: Duration) -> Result<bool> {
        Ok(self.endpoint.condition().wait_for(status, (timeout != INFINITE).then_some(timeout))?)
    }

    #[inline]
    fn running(&self) -> Result<&petrel_rtps::Writer> {
        self.endpoint.participant.protocol().map(|_| &*self.protocol)
    }
}

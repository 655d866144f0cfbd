//! Readers.

use crate::endpoint::{petrel_rpc_t, veto};
use crate::error::{boundary, petrel_result_t, Failure, Result};
use crate::pointer::{borrow, create, delete, non_null, output, part, slice, text};
use crate::qos::petrel_qos_t;
use crate::query::{petrel_states_t, states_of};
use crate::values::{
    petrel_bytes_t, petrel_guid_t, petrel_instance_t, petrel_request_id_t, petrel_strings_t,
    Strings,
};
use crate::writer::petrel_change_t;
use crate::{petrel_endpoint_t, petrel_reader_t, petrel_subscriber_t, petrel_topic_t};
use petrel_dds::{ContentFilter, ReaderConfig, SampleInfo};
use std::ffi::{c_char, c_void};

/// A content filter in the DDS SQL subset. A null or empty expression is no filter.
#[repr(C)]
pub struct petrel_filter_t {
    pub expression: *const c_char,
    /// The values of `%0`, `%1` and so on.
    pub parameters: petrel_strings_t,
}

#[repr(C)]
pub struct petrel_reader_config_t {
    pub qos: petrel_qos_t,
    /// Unless this is empty, remote writers match only if their user data contains it.
    pub required_user_data: petrel_bytes_t,
    /// Drops the samples of the participant's own writers.
    pub ignore_local: bool,
    pub filter: petrel_filter_t,
    /// A durable reader gets a writer's history again when that writer returns after being lost.
    /// For an application that forgets what a lost writer said.
    pub repeat_on_return: bool,
    pub rpc: petrel_rpc_t,
}

#[repr(C)]
pub struct petrel_sample_info_t {
    pub writer: petrel_guid_t,
    /// Counts the writer's samples, from 1.
    pub sequence: i64,
    /// Counts the samples that this reader has accepted, from 1.
    pub reception_sequence: u64,
    pub source_timestamp: i64,
    pub reception_timestamp: i64,
    /// On a server's reader, the request's name. On a client's, the request that is answered.
    pub request: petrel_request_id_t,
    pub instance: petrel_instance_t,
    /// Only with `PETREL_WRITE` does the sample have data.
    pub change: petrel_change_t,
    pub states: petrel_states_t,
    /// False only if a writer disposes, by its hash alone, an instance with no value here.
    pub has_key: bool,
}

/// Receives a serialized sample. The bytes may be another process's: copy them before parsing.
pub type petrel_sample_visitor_t =
    Option<unsafe extern "C" fn(context: *mut c_void, data: *const u8, len: usize)>;

pub type petrel_filter_visitor_t =
    Option<unsafe extern "C" fn(context: *mut c_void, filter: *const petrel_filter_t)>;

impl petrel_filter_t {
    pub(crate) unsafe fn read(&self) -> Result<Option<ContentFilter>> {
        if self.expression.is_null() {
            return Ok(None);
        }
        // SAFETY: the contract.
        let (expression, parameters) = unsafe {
            (text(self.expression, "expression")?.to_owned(), self.parameters.read("parameters")?)
        };
        Ok((!expression.is_empty()).then_some(ContentFilter { expression, parameters }))
    }
}

impl petrel_reader_config_t {
    pub(crate) unsafe fn read(&self) -> Result<ReaderConfig> {
        // SAFETY: the contract.
        unsafe {
            Ok(ReaderConfig {
                qos: self.qos.read()?,
                veto: veto(self.required_user_data)?,
                ignore_local: self.ignore_local,
                repeat_on_return: self.repeat_on_return,
                filter: self.filter.read()?,
                rpc: self.rpc.read()?,
            })
        }
    }
}

impl From<&SampleInfo> for petrel_sample_info_t {
    #[inline]
    fn from(info: &SampleInfo) -> Self {
        Self {
            writer: info.writer.into(),
            sequence: info.sequence,
            reception_sequence: info.reception_sequence,
            source_timestamp: info.source_timestamp.0,
            reception_timestamp: info.reception_timestamp.0,
            request: info.request.into(),
            instance: petrel_instance_t { bytes: info.instance.0 },
            change: info.kind as u32,
            states: states_of(info),
            has_key: true,
        }
    }
}

/// Fills `out`, unless it is null.
#[inline]
unsafe fn report(info: &SampleInfo, out: *mut petrel_sample_info_t) {
    if !out.is_null() {
        // SAFETY: the contract.
        unsafe { out.write(info.into()) }
    }
}

#[no_mangle]
pub unsafe extern "C" fn petrel_reader_new(
    subscriber: *const petrel_subscriber_t,
    topic: *const petrel_topic_t,
    config: *const petrel_reader_config_t,
    out: *mut *mut petrel_reader_t,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        create(out, || {
            let config = borrow(config, "config")?.read()?;
            Ok(borrow(subscriber, "subscriber")?.reader(borrow(topic, "topic")?, config)?)
        })
    })
}

/// Also ends its loans.
#[no_mangle]
pub unsafe extern "C" fn petrel_reader_delete(reader: *mut petrel_reader_t) {
    // SAFETY: the contract.
    unsafe { delete(reader) }
}

#[no_mangle]
pub unsafe extern "C" fn petrel_reader_endpoint(
    reader: *const petrel_reader_t,
) -> *const petrel_endpoint_t {
    // SAFETY: the contract.
    unsafe { part(reader, petrel_reader_t::endpoint) }
}

/// Takes the next sample into an initialised native message, or gives `PETREL_NO_DATA`. Samples
/// without data are skipped. Those that fail to decode are counted and skipped, and may leave other
/// valid values in the message. `info` may be null.
#[no_mangle]
pub unsafe extern "C" fn petrel_reader_take(
    reader: *const petrel_reader_t,
    message: *mut c_void,
    info: *mut petrel_sample_info_t,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        let taken = borrow(reader, "reader")?.take_native(non_null(message, "message")?)?;
        report(&taken.ok_or(Failure::NO_DATA)?, info);
        Ok(())
    })
}

/// As `petrel_reader_take` for up to `count` messages, but no other thread can take a sample from
/// between them. `infos` is null or has room for `count`. Unlike the other takes, it allocates.
#[no_mangle]
pub unsafe extern "C" fn petrel_reader_take_many(
    reader: *const petrel_reader_t,
    messages: *const *mut c_void,
    count: usize,
    infos: *mut petrel_sample_info_t,
    taken: *mut usize,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        let (messages, taken) = (slice(messages, count, "messages")?, output(taken, "taken")?);
        messages.iter().try_for_each(|&message| non_null(message, "a message").map(drop))?;
        let run = borrow(reader, "reader")?.take_native_run(messages)?;
        if run.is_empty() {
            return Err(Failure::NO_DATA);
        }
        if !infos.is_null() {
            run.iter().enumerate().for_each(|(index, info)| report(info, infos.add(index)));
        }
        taken.write(run.len());
        Ok(())
    })
}

/// Takes the next sample that has data and lends its bytes to `visitor`, or gives
/// `PETREL_NO_DATA`. `info` may be null.
#[no_mangle]
pub unsafe extern "C" fn petrel_reader_take_serialized(
    reader: *const petrel_reader_t,
    visitor: petrel_sample_visitor_t,
    context: *mut c_void,
    info: *mut petrel_sample_info_t,
) -> petrel_result_t {
    // SAFETY: the contract; the sample outlives the visit.
    boundary(|| unsafe {
        let visitor = visitor.ok_or_else(|| Failure::null("visitor"))?;
        let sample = borrow(reader, "reader")?.take()?.ok_or(Failure::NO_DATA)?;
        report(&sample.info, info);
        visitor(context, sample.payload.view().as_ptr(), sample.payload.len());
        Ok(())
    })
}

/// As `petrel_reader_take`, into a lent message that is private and writable. It needs
/// `petrel_topic_can_loan`.
#[no_mangle]
pub unsafe extern "C" fn petrel_reader_take_loan(
    reader: *const petrel_reader_t,
    message: *mut *mut c_void,
    info: *mut petrel_sample_info_t,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        let message = output(message, "message")?;
        let (loan, taken) = borrow(reader, "reader")?.take_loan()?.ok_or(Failure::NO_DATA)?;
        message.write(loan.as_ptr());
        report(&taken, info);
        Ok(())
    })
}

#[no_mangle]
pub unsafe extern "C" fn petrel_reader_return_loan(
    reader: *const petrel_reader_t,
    message: *mut c_void,
) -> petrel_result_t {
    // SAFETY: the contract.
    let reader = || unsafe { borrow(reader, "reader") };
    boundary(|| Ok(reader()?.return_loan(non_null(message, "message")?)?))
}

/// Replaces the content filter. After a failure the old one stays.
#[no_mangle]
pub unsafe extern "C" fn petrel_reader_set_filter(
    reader: *const petrel_reader_t,
    filter: *const petrel_filter_t,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        Ok(borrow(reader, "reader")?.set_filter(borrow(filter, "filter")?.read()?)?)
    })
}

/// Calls `visitor` with the content filter, or gives `PETREL_NO_DATA` if there is none.
#[no_mangle]
pub unsafe extern "C" fn petrel_reader_filter(
    reader: *const petrel_reader_t,
    visitor: petrel_filter_visitor_t,
    context: *mut c_void,
) -> petrel_result_t {
    boundary(|| {
        let visitor = visitor.ok_or_else(|| Failure::null("visitor"))?;
        // SAFETY: the contract.
        let filter = unsafe { borrow(reader, "reader") }?.filter()?.ok_or(Failure::NO_DATA)?;
        let mut strings = Strings::default();
        let filter = petrel_filter_t {
            expression: strings.one(&filter.expression),
            parameters: strings.list(&filter.parameters),
        };
        // SAFETY: the contract.
        unsafe { visitor(context, &filter) };
        Ok(())
    })
}

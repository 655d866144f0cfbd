//! Writers.

use crate::endpoint::{petrel_rpc_t, veto};
use crate::error::{boundary, petrel_result_t, Failure, Result};
use crate::pointer::{borrow, create, delete, non_null, output, part, slice};
use crate::qos::petrel_qos_t;
use crate::values::{choice, duration, petrel_bytes_t, petrel_instance_t};
use crate::{petrel_endpoint_t, petrel_publisher_t, petrel_topic_t, petrel_writer_t};
use petrel_dds::{ByteOrder, ChangeKind, Timestamp, WriteOptions, WriterConfig};
use std::ffi::c_void;

/// As a source timestamp: read the wall clock.
pub const PETREL_NOW: i64 = 0;

pub type petrel_byte_order_t = u32;
pub const PETREL_NATIVE_ENDIAN: petrel_byte_order_t = 0;
pub const PETREL_BIG_ENDIAN: petrel_byte_order_t = 1;
pub const PETREL_LITTLE_ENDIAN: petrel_byte_order_t = 2;

/// What a sample does to its instance, as bits.
pub type petrel_change_t = u32;
/// It has data.
pub const PETREL_WRITE: petrel_change_t = 0;
pub const PETREL_DISPOSE: petrel_change_t = 1 << 0;
pub const PETREL_UNREGISTER: petrel_change_t = 1 << 1;

fn at(timestamp: i64) -> WriteOptions {
    let timestamp = (timestamp != PETREL_NOW).then_some(Timestamp(timestamp));
    WriteOptions { timestamp, ..WriteOptions::default() }
}

#[repr(C)]
pub struct petrel_writer_config_t {
    pub qos: petrel_qos_t,
    /// Unless this is empty, remote readers match only if their user data contains it.
    pub required_user_data: petrel_bytes_t,
    /// Of the samples that it serializes.
    pub byte_order: petrel_byte_order_t,
    pub rpc: petrel_rpc_t,
}

impl petrel_writer_config_t {
    pub(crate) unsafe fn read(&self) -> Result<WriterConfig> {
        let orders = [ByteOrder::NATIVE, ByteOrder::Big, ByteOrder::Little];
        // SAFETY: the contract.
        unsafe {
            Ok(WriterConfig {
                qos: self.qos.read()?,
                veto: veto(self.required_user_data)?,
                byte_order: choice(&orders, self.byte_order, "byte order")?,
                rpc: self.rpc.read()?,
            })
        }
    }
}

#[no_mangle]
pub unsafe extern "C" fn petrel_writer_new(
    publisher: *const petrel_publisher_t,
    topic: *const petrel_topic_t,
    config: *const petrel_writer_config_t,
    out: *mut *mut petrel_writer_t,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        create(out, || {
            let config = borrow(config, "config")?.read()?;
            Ok(borrow(publisher, "publisher")?.writer(borrow(topic, "topic")?, config)?)
        })
    })
}

/// Returns at once, and ends its loans. Unacknowledged samples are still delivered for a moment.
#[no_mangle]
pub unsafe extern "C" fn petrel_writer_delete(writer: *mut petrel_writer_t) {
    // SAFETY: the contract.
    unsafe { delete(writer) }
}

#[no_mangle]
pub unsafe extern "C" fn petrel_writer_endpoint(
    writer: *const petrel_writer_t,
) -> *const petrel_endpoint_t {
    // SAFETY: the contract.
    unsafe { part(writer, petrel_writer_t::endpoint) }
}

/// Writes a message of the topic's native type. Only a keep-all writer ever waits.
#[no_mangle]
pub unsafe extern "C" fn petrel_writer_write(
    writer: *const petrel_writer_t,
    message: *const c_void,
    timestamp: i64,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        Ok(borrow(writer, "writer")?.write_native(non_null(message, "message")?, at(timestamp))?)
    })
}

/// Disposes the instance with the key of `message`, unregisters it, or both.
#[no_mangle]
pub unsafe extern "C" fn petrel_writer_change(
    writer: *const petrel_writer_t,
    message: *const c_void,
    change: petrel_change_t,
    timestamp: i64,
) -> petrel_result_t {
    use ChangeKind::*;
    // SAFETY: the contract.
    boundary(|| unsafe {
        let kind = choice(&[Write, Dispose, Unregister, DisposeAndUnregister], change, "change")?;
        let options = WriteOptions { kind, ..at(timestamp) };
        Ok(borrow(writer, "writer")?.write_native(non_null(message, "message")?, options)?)
    })
}

/// The instance that a native message belongs to.
#[no_mangle]
pub unsafe extern "C" fn petrel_topic_instance(
    topic: *const petrel_topic_t,
    message: *const c_void,
    out: *mut petrel_instance_t,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        let (topic, message) = (borrow(topic, "topic")?, non_null(message, "message")?);
        let (plan, out) = (topic.plan()?, output(out, "out")?);
        plan.validate(message)?;
        let mut sample = vec![0; plan.serialized_size(message)];
        plan.serialize(message, &mut sample)?;
        out.write(petrel_instance_t { bytes: topic.instance(&sample)?.0 });
        Ok(())
    })
}

/// Writes a serialized sample: the encapsulation header, then the body.
#[no_mangle]
pub unsafe extern "C" fn petrel_writer_write_serialized(
    writer: *const petrel_writer_t,
    data: *const u8,
    len: usize,
    timestamp: i64,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        Ok(borrow(writer, "writer")?.write_with(slice(data, len, "data")?, at(timestamp))?)
    })
}

/// Whether the topic's native type is laid out as it is serialized, so that its writers and readers
/// lend messages. False for null.
#[no_mangle]
pub unsafe extern "C" fn petrel_topic_can_loan(topic: *const petrel_topic_t) -> bool {
    // SAFETY: the contract.
    unsafe { topic.as_ref() }.is_some_and(petrel_topic_t::can_loan)
}

/// Lends memory for one native message, which is then published without a copy. If `is_fresh`
/// becomes true, initialise the message. Otherwise it holds one that this writer lent before.
#[no_mangle]
pub unsafe extern "C" fn petrel_writer_loan(
    writer: *const petrel_writer_t,
    message: *mut *mut c_void,
    is_fresh: *mut bool,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        let (message, is_fresh) = (output(message, "message")?, output(is_fresh, "is_fresh")?);
        let loan = borrow(writer, "writer")?.loan()?;
        message.write(loan.message.as_ptr());
        is_fresh.write(loan.is_fresh);
        Ok(())
    })
}

/// Publishes a lent message. The loan ends even if that fails.
#[no_mangle]
pub unsafe extern "C" fn petrel_writer_write_loan(
    writer: *const petrel_writer_t,
    message: *mut c_void,
    timestamp: i64,
) -> petrel_result_t {
    // SAFETY: the contract.
    let writer = || unsafe { borrow(writer, "writer") };
    boundary(|| Ok(writer()?.write_loan(non_null(message, "message")?, at(timestamp))?))
}

/// Ends a loan without publishing it.
#[no_mangle]
pub unsafe extern "C" fn petrel_writer_return_loan(
    writer: *const petrel_writer_t,
    message: *mut c_void,
) -> petrel_result_t {
    // SAFETY: the contract.
    let writer = || unsafe { borrow(writer, "writer") };
    boundary(|| Ok(writer()?.return_loan(non_null(message, "message")?)?))
}

#[no_mangle]
pub unsafe extern "C" fn petrel_writer_assert_liveliness(
    writer: *const petrel_writer_t,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| Ok(unsafe { borrow(writer, "writer") }?.assert_liveliness()?))
}

/// Waits until the reliable readers have all that was written, or gives `PETREL_TIMEOUT`.
#[no_mangle]
pub unsafe extern "C" fn petrel_writer_wait_for_acknowledgments(
    writer: *const petrel_writer_t,
    timeout: u64,
) -> petrel_result_t {
    boundary(|| {
        // SAFETY: the contract.
        let writer = unsafe { borrow(writer, "writer") }?;
        writer.wait_for_acknowledgments(duration(timeout))?.then_some(()).ok_or(Failure::TIMEOUT)
    })
}

//! Types: compiled once from a description, then used by topics and to serialize on their own.

pub mod containers;
pub mod description;

use crate::error::*;
use crate::pointer::{borrow, create, delete, non_null, output, slice};
use description::petrel_type_description_t;
use petrel_cdr::{Fault, Plan};
use std::ffi::c_void;
use std::sync::Arc;

/// A type in one memory layout. Immutable, so any number of threads can use it.
pub struct petrel_type_t(pub(crate) Arc<Plan>);

/// What follows from a type's description.
#[repr(C)]
pub struct petrel_type_info_t {
    /// The most bytes of a sample, header included, or zero if the type is unbounded, is not final,
    /// or has an enum, a union or an optional member.
    pub max_serialized_size: usize,
    /// Whether a message in memory is its own serialized body, so that it can be loaned.
    pub is_plain: bool,
    pub is_keyed: bool,
}

impl From<petrel_cdr::Error> for Failure {
    #[cold]
    fn from(error: petrel_cdr::Error) -> Self {
        let code = match error.fault() {
            Fault::OutOfMemory => PETREL_OUT_OF_MEMORY,
            Fault::BufferTooSmall => PETREL_INVALID_ARGUMENT,
            _ => PETREL_INVALID_SAMPLE,
        };
        Self::new(code, error)
    }
}

/// Compiles a type. The description, and the nested types that it names, need not outlive the call;
/// its containers' functions and contexts must outlive every use of the type.
#[no_mangle]
pub unsafe extern "C" fn petrel_type_new(
    description: *const petrel_type_description_t,
    out: *mut *mut petrel_type_t,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        create(out, || Ok(petrel_type_t(borrow(description, "description")?.compile()?.into())))
    })
}

/// Gives up the handle. Whatever was made with the type keeps it.
#[no_mangle]
pub unsafe extern "C" fn petrel_type_delete(ty: *mut petrel_type_t) {
    // SAFETY: the contract.
    unsafe { delete(ty) }
}

#[no_mangle]
pub unsafe extern "C" fn petrel_type_get_info(
    ty: *const petrel_type_t,
    info: *mut petrel_type_info_t,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        let plan = &borrow(ty, "type")?.0;
        output(info, "info")?.write(petrel_type_info_t {
            max_serialized_size: plan.max_serialized_size().unwrap_or(0),
            is_plain: plan.is_plain(),
            is_keyed: plan.is_keyed(),
        });
        Ok(())
    })
}

/// The exact bytes, header included, that `petrel_type_serialize` writes if it accepts `message`.
#[no_mangle]
pub unsafe extern "C" fn petrel_type_serialized_size(
    ty: *const petrel_type_t,
    message: *const c_void,
    size: *mut usize,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        let plan = &borrow(ty, "type")?.0;
        output(size, "size")?.write(plan.serialized_size(non_null(message, "message")?));
        Ok(())
    })
}

/// Writes `message` as CDR, with its header, into `capacity` bytes, and stores how many it used.
#[no_mangle]
pub unsafe extern "C" fn petrel_type_serialize(
    ty: *const petrel_type_t,
    message: *const c_void,
    buffer: *mut u8,
    capacity: usize,
    size: *mut usize,
) -> petrel_result_t {
    // SAFETY: the contract. The plan only writes to the buffer.
    boundary(|| unsafe {
        let (plan, message) = (&borrow(ty, "type")?.0, non_null(message, "message")?);
        let buffer = non_null(buffer.cast(), "buffer")?.cast();
        let buffer = std::slice::from_raw_parts_mut(buffer, capacity);
        output(size, "size")?.write(plan.serialize(message, buffer)?);
        Ok(())
    })
}

/// Replaces every field of an initialised `message`. After a failure its values are unspecified,
/// but it can be destroyed or filled again.
#[no_mangle]
pub unsafe extern "C" fn petrel_type_deserialize(
    ty: *const petrel_type_t,
    sample: *const u8,
    size: usize,
    message: *mut c_void,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        let (plan, message) = (&borrow(ty, "type")?.0, non_null(message, "message")?);
        Ok(plan.deserialize(slice(sample, size, "sample")?.into(), message)?)
    })
}

/// Writes the 16 bytes that name the instance of a serialized sample; zeros if the type has no key.
#[no_mangle]
pub unsafe extern "C" fn petrel_type_key_hash(
    ty: *const petrel_type_t,
    sample: *const u8,
    size: usize,
    hash: *mut u8,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        let (plan, sample) = (&borrow(ty, "type")?.0, slice(sample, size, "sample")?);
        output(hash.cast::<[u8; 16]>(), "hash")?.write(plan.key_hash(sample.into())?);
        Ok(())
    })
}

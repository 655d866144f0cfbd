//! Clients and servers.

use crate::error::{boundary, petrel_result_t, Result};
use crate::pointer::{borrow, create, delete, non_null, output, part};
use crate::reader::petrel_reader_config_t;
use crate::values::petrel_request_id_t;
use crate::writer::petrel_writer_config_t;
use crate::{
    petrel_client_t, petrel_endpoint_t, petrel_publisher_t, petrel_reader_t, petrel_server_t,
    petrel_subscriber_t, petrel_topic_t,
};
use petrel_dds::ServiceConfig;
use std::ffi::c_void;

/// A client writes requests and reads replies, and a server does the reverse. Both factories must
/// be of one participant.
#[repr(C)]
pub struct petrel_service_config_t {
    pub publisher: *const petrel_publisher_t,
    pub subscriber: *const petrel_subscriber_t,
    pub requests: *const petrel_topic_t,
    pub replies: *const petrel_topic_t,
    pub writer: petrel_writer_config_t,
    pub reader: petrel_reader_config_t,
}

unsafe fn service<'a>(config: *const petrel_service_config_t) -> Result<ServiceConfig<'a>> {
    // SAFETY: the contract.
    unsafe {
        let config = borrow(config, "config")?;
        Ok(ServiceConfig {
            publisher: borrow(config.publisher, "publisher")?,
            subscriber: borrow(config.subscriber, "subscriber")?,
            requests: borrow(config.requests, "requests")?,
            replies: borrow(config.replies, "replies")?,
            writer: config.writer.read()?,
            reader: config.reader.read()?,
        })
    }
}

#[no_mangle]
pub unsafe extern "C" fn petrel_client_new(
    config: *const petrel_service_config_t,
    out: *mut *mut petrel_client_t,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe { create(out, || Ok(petrel_client_t::new(service(config)?)?)) })
}

#[no_mangle]
pub unsafe extern "C" fn petrel_client_delete(client: *mut petrel_client_t) {
    // SAFETY: the contract.
    unsafe { delete(client) }
}

/// The reader to take replies from.
#[no_mangle]
pub unsafe extern "C" fn petrel_client_reader(
    client: *const petrel_client_t,
) -> *const petrel_reader_t {
    // SAFETY: the contract.
    unsafe { part(client, petrel_client_t::reader) }
}

/// The endpoint that sends requests.
#[no_mangle]
pub unsafe extern "C" fn petrel_client_writer_endpoint(
    client: *const petrel_client_t,
) -> *const petrel_endpoint_t {
    // SAFETY: the contract.
    unsafe { part(client, petrel_client_t::writer_endpoint) }
}

/// Sends a native request, and gives the number that its reply will carry.
#[no_mangle]
pub unsafe extern "C" fn petrel_client_send(
    client: *const petrel_client_t,
    request: *const c_void,
    sequence: *mut i64,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        let sequence = output(sequence, "sequence")?;
        sequence.write(borrow(client, "client")?.send_native(non_null(request, "request")?)?);
        Ok(())
    })
}

/// Whether a request sent now would reach a server that can answer it.
#[no_mangle]
pub unsafe extern "C" fn petrel_client_is_available(
    client: *const petrel_client_t,
    out: *mut bool,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        output(out, "out")?.write(borrow(client, "client")?.is_available()?);
        Ok(())
    })
}

#[no_mangle]
pub unsafe extern "C" fn petrel_server_new(
    config: *const petrel_service_config_t,
    out: *mut *mut petrel_server_t,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe { create(out, || Ok(petrel_server_t::new(service(config)?)?)) })
}

#[no_mangle]
pub unsafe extern "C" fn petrel_server_delete(server: *mut petrel_server_t) {
    // SAFETY: the contract.
    unsafe { delete(server) }
}

/// The reader to take requests from.
#[no_mangle]
pub unsafe extern "C" fn petrel_server_reader(
    server: *const petrel_server_t,
) -> *const petrel_reader_t {
    // SAFETY: the contract.
    unsafe { part(server, petrel_server_t::reader) }
}

/// The endpoint that sends replies.
#[no_mangle]
pub unsafe extern "C" fn petrel_server_writer_endpoint(
    server: *const petrel_server_t,
) -> *const petrel_endpoint_t {
    // SAFETY: the contract.
    unsafe { part(server, petrel_server_t::writer_endpoint) }
}

/// Sends a native reply. It never waits: the reply is kept until its client is matched.
#[no_mangle]
pub unsafe extern "C" fn petrel_server_reply(
    server: *const petrel_server_t,
    request: *const petrel_request_id_t,
    reply: *const c_void,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        let request = (*borrow(request, "request")?).into();
        Ok(borrow(server, "server")?.reply_native(request, non_null(reply, "reply")?)?)
    })
}

//! What writers and readers have in common.

use crate::error::{boundary, petrel_result_t, Failure, Result};
use crate::pointer::{borrow, output, part, text};
use crate::qos::{petrel_policy_t, petrel_qos_t, PETREL_POLICY_NONE};
use crate::values::{petrel_bytes_t, petrel_guid_t, petrel_strings_t};
use crate::wait::{listener, petrel_listener_t};
use crate::{petrel_condition_t, petrel_endpoint_t};
use petrel_dds::{Guid, RpcParameters, Status, Veto};
use std::ffi::{c_char, c_void};

/// Something that can become true of an endpoint. Each is one bit, so that they combine as masks.
pub type petrel_status_t = u32;
/// A reader holds an unread sample. Cleared when it holds none.
pub const PETREL_DATA_AVAILABLE: petrel_status_t = 1 << 0;
pub const PETREL_MATCHED: petrel_status_t = 1 << 1;
pub const PETREL_INCOMPATIBLE_QOS: petrel_status_t = 1 << 2;
/// A peer uses the topic's name with another type.
pub const PETREL_INCOMPATIBLE_TYPE: petrel_status_t = 1 << 3;
pub const PETREL_DEADLINE_MISSED: petrel_status_t = 1 << 4;
/// A writer lost its liveliness, or that of a reader's writers changed.
pub const PETREL_LIVELINESS: petrel_status_t = 1 << 5;
pub const PETREL_SAMPLE_LOST: petrel_status_t = 1 << 6;
pub const PETREL_SAMPLE_REJECTED: petrel_status_t = 1 << 7;
/// On a client's writer: the answer of `petrel_client_is_available`, which clears it, may have
/// changed.
pub const PETREL_AVAILABILITY: petrel_status_t = 1 << 10;

const STATUSES: [(petrel_status_t, Status); 9] = [
    (PETREL_DATA_AVAILABLE, Status::DataAvailable),
    (PETREL_MATCHED, Status::Matched),
    (PETREL_INCOMPATIBLE_QOS, Status::IncompatibleQos),
    (PETREL_INCOMPATIBLE_TYPE, Status::IncompatibleType),
    (PETREL_DEADLINE_MISSED, Status::DeadlineMissed),
    (PETREL_LIVELINESS, Status::Liveliness),
    (PETREL_SAMPLE_LOST, Status::SampleLost),
    (PETREL_SAMPLE_REJECTED, Status::SampleRejected),
    (PETREL_AVAILABILITY, Status::Availability),
];

/// The counts behind one status. A change is since the last time that they were taken.
#[repr(C)]
pub struct petrel_counts_t {
    /// How often it has happened. For a reader's liveliness, the writers that are not alive.
    pub total: i64,
    pub total_change: i64,
    /// The present matches. For a reader's liveliness, the writers that are alive.
    pub current: i64,
    pub current_change: i64,
    /// The other endpoint involved last, or all zero.
    pub last_peer: petrel_guid_t,
    /// For `PETREL_INCOMPATIBLE_QOS`, the policy that failed last.
    pub last_policy: petrel_policy_t,
}

/// What an endpoint announces about its part in a service (DDS-RPC). All zero announces nothing.
#[repr(C)]
pub struct petrel_rpc_t {
    pub service_instance_name: *const c_char,
    /// The endpoint for the other direction.
    pub related_entity: petrel_guid_t,
    pub topic_aliases: petrel_strings_t,
}

impl petrel_rpc_t {
    pub(crate) unsafe fn read(&self) -> Result<RpcParameters> {
        let (name, related) = (self.service_instance_name, self.related_entity.bytes);
        // SAFETY: the contract.
        unsafe {
            let name = if name.is_null() { "" } else { text(name, "service_instance_name")? };
            Ok(RpcParameters {
                service_instance_name: name.into(),
                related_entity: (related != [0; 16]).then(|| Guid::from_bytes(related)),
                topic_aliases: self.topic_aliases.read("topic_aliases")?,
            })
        }
    }
}

pub type petrel_guid_visitor_t =
    Option<unsafe extern "C" fn(context: *mut c_void, guid: *const petrel_guid_t)>;

fn one_status(mask: petrel_status_t) -> Result<Status> {
    let found = STATUSES.iter().find(|entry| entry.0 == mask).map(|entry| entry.1);
    found.ok_or_else(|| Failure::invalid(format_args!("{mask:#x} is not one status")))
}

pub(crate) unsafe fn veto(required_user_data: petrel_bytes_t) -> Result<Option<Veto>> {
    // SAFETY: the contract.
    let required = unsafe { required_user_data.read("required_user_data") }?;
    Ok((!required.is_empty()).then(|| petrel_dds::require_user_data(required)))
}

#[no_mangle]
pub unsafe extern "C" fn petrel_endpoint_guid(
    endpoint: *const petrel_endpoint_t,
    out: *mut petrel_guid_t,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        output(out, "out")?.write(borrow(endpoint, "endpoint")?.guid().into());
        Ok(())
    })
}

/// The policies as announced. Their user data lives as long as the endpoint.
#[no_mangle]
pub unsafe extern "C" fn petrel_endpoint_qos(
    endpoint: *const petrel_endpoint_t,
    out: *mut petrel_qos_t,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        output(out, "out")?.write(borrow(endpoint, "endpoint")?.qos().into());
        Ok(())
    })
}

#[no_mangle]
pub unsafe extern "C" fn petrel_endpoint_matched_count(
    endpoint: *const petrel_endpoint_t,
    out: *mut usize,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        output(out, "out")?.write(borrow(endpoint, "endpoint")?.matched_count()?);
        Ok(())
    })
}

/// Calls `visitor` for each matched endpoint.
#[no_mangle]
pub unsafe extern "C" fn petrel_endpoint_matches(
    endpoint: *const petrel_endpoint_t,
    visitor: petrel_guid_visitor_t,
    context: *mut c_void,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        let visitor = visitor.ok_or_else(|| Failure::null("visitor"))?;
        for (guid, _) in borrow(endpoint, "endpoint")?.matches()? {
            visitor(context, &guid.into());
        }
        Ok(())
    })
}

/// Gives the counts of one status, and clears the status and the changes.
#[no_mangle]
pub unsafe extern "C" fn petrel_endpoint_take_status(
    endpoint: *const petrel_endpoint_t,
    status: petrel_status_t,
    out: *mut petrel_counts_t,
) -> petrel_result_t {
    boundary(|| {
        // SAFETY: the contract.
        let (endpoint, out) = unsafe { (borrow(endpoint, "endpoint")?, output(out, "out")?) };
        let counts = endpoint.take_status(one_status(status)?)?;
        out.write(petrel_counts_t {
            total: counts.total,
            total_change: counts.total_change,
            current: counts.current,
            current_change: counts.current_change,
            last_peer: counts.last_peer.into(),
            last_policy: counts.last_policy.map_or(PETREL_POLICY_NONE, |policy| policy as u32),
        });
        Ok(())
    })
}

/// Sets the listener of one status, or clears it with null. If there are unread samples, or the
/// status came while nobody listened, the listener is called at once with their number. On return,
/// the old listener is not running on another thread. Deleting the endpoint clears its listeners.
/// No sample goes untold, but one that arrives around this call can be told twice, or after it has
/// been taken.
#[no_mangle]
pub unsafe extern "C" fn petrel_endpoint_set_listener(
    endpoint: *const petrel_endpoint_t,
    status: petrel_status_t,
    callback: petrel_listener_t,
    context: *mut c_void,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        let endpoint = borrow(endpoint, "endpoint")?;
        Ok(endpoint.set_listener(one_status(status)?, listener(callback, context))?)
    })
}

#[no_mangle]
pub unsafe extern "C" fn petrel_endpoint_condition(
    endpoint: *const petrel_endpoint_t,
) -> *const petrel_condition_t {
    // SAFETY: the contract.
    unsafe { part(endpoint, petrel_endpoint_t::condition) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn statuses_are_the_masks_that_wait_sets_use() {
        for (constant, status) in super::STATUSES {
            assert_eq!(constant, status.mask());
        }
    }
}

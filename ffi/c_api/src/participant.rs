//! Participants.

use crate::discovery::{petrel_discovery_callback_t, petrel_flush_callback_t, Callbacks};
use crate::error::{boundary, petrel_result_t, Failure, Result};
use crate::petrel_participant_t;
use crate::pointer::{borrow, create, delete, output, path, text};
use crate::values::{c_string, choice, petrel_bytes_t, petrel_guid_t, petrel_strings_t, Context};
use petrel_dds::{DiscoveryRange, Drive, Participant, ParticipantConfig, Protocol};
use std::ffi::{c_char, c_int, c_void};
use std::os::fd::AsRawFd;
use std::sync::Arc;

/// How far a participant looks for others by itself.
pub type petrel_range_t = u32;
pub const PETREL_RANGE_SUBNET: petrel_range_t = 0;
pub const PETREL_RANGE_LOCALHOST: petrel_range_t = 1;
pub const PETREL_RANGE_OFF: petrel_range_t = 2;

/// All zero is valid: domain 0, on the whole subnet. The `PETREL_*` variables always apply.
#[repr(C)]
pub struct petrel_participant_config_t {
    pub domain: u32,
    pub range: petrel_range_t,
    /// Hosts to contact whatever the range, each a name or an address.
    pub static_peers: petrel_strings_t,
    /// Lets the `ROS_*` discovery variables that are set replace the three fields above.
    pub use_ros_variables: bool,
    /// May be null.
    pub name: *const c_char,
    pub user_data: petrel_bytes_t,
    /// May be null. Told of remote entities only, on the participant's thread, from before
    /// `petrel_participant_new` returns until shutdown.
    pub on_discovery: petrel_discovery_callback_t,
    /// May be null. Runs on the participant's thread before each batch of announcements is sent,
    /// and so can publish once for many changes.
    pub on_flush: petrel_flush_callback_t,
    /// Passed to both callbacks.
    pub context: *mut c_void,
    /// May be null. The file that keeps the samples of `PETREL_PERSISTENT` writers. It is created
    /// if it is missing, and held until shutdown.
    pub store: *const c_char,
    /// Announce the types of topics, match by them, and run the TypeLookup service.
    pub type_lookup: bool,
    /// Starts no thread. Call `petrel_participant_turn` whenever the participant's descriptor is
    /// readable; what would have run on its thread runs in that call, or in a wait.
    pub is_driven_externally: bool,
    /// May be null. Turns DDS-Security on, and shared memory off.
    pub security: *const crate::security::petrel_security_files_t,
}

/// An address at which a participant receives samples.
#[repr(C)]
pub struct petrel_locator_t {
    /// As text, without the port.
    pub address: *const c_char,
    pub port: u16,
    pub is_ipv6: bool,
    pub is_tcp: bool,
}

pub type petrel_locator_visitor_t =
    Option<unsafe extern "C" fn(context: *mut c_void, locator: *const petrel_locator_t)>;

impl petrel_participant_config_t {
    unsafe fn read(&self) -> Result<ParticipantConfig> {
        let ranges = [DiscoveryRange::Subnet, DiscoveryRange::Localhost, DiscoveryRange::Off];
        let callbacks = Callbacks {
            on_discovery: self.on_discovery,
            on_flush: self.on_flush,
            context: Context::new(self.context),
            vendors: Default::default(),
        };
        // SAFETY: the contract.
        let config = unsafe {
            ParticipantConfig {
                domain: self.domain,
                range: choice(&ranges, self.range, "discovery range")?,
                static_peers: self.static_peers.read("static_peers")?,
                name: if self.name.is_null() { "" } else { text(self.name, "name")? }.to_owned(),
                user_data: self.user_data.read("user_data")?.to_vec(),
                store: path(self.store),
                drive: if self.is_driven_externally { Drive::External } else { Drive::Thread },
                type_lookup: self.type_lookup,
                hooks: Some(Arc::new(callbacks)),
                ..ParticipantConfig::default()
            }
        };
        let config = config.with_petrel_variables()?;
        let config = if self.use_ros_variables { config.with_ros_variables()? } else { config };
        // SAFETY: the contract.
        let security = unsafe { self.security.as_ref().map(|files| files.load(config.domain)) };
        Ok(ParticipantConfig { security: security.transpose()?, ..config })
    }
}

#[no_mangle]
pub unsafe extern "C" fn petrel_participant_new(
    config: *const petrel_participant_config_t,
    out: *mut *mut petrel_participant_t,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        create(out, || {
            crate::logging::start()?;
            Ok(Participant::new(borrow(config, "config")?.read()?)?)
        })
    })
}

/// Waits briefly for unacknowledged samples, leaves the domain and ends the thread. Afterwards
/// `on_discovery` and `on_flush` are not running, and writing and creating give `PETREL_CLOSED`.
/// Guards and wait sets keep working. It may be called again.
#[no_mangle]
pub unsafe extern "C" fn petrel_participant_shutdown(
    participant: *const petrel_participant_t,
) -> petrel_result_t {
    boundary(|| {
        // SAFETY: the contract.
        unsafe { borrow(participant, "participant") }?.shutdown();
        Ok(())
    })
}

/// Shuts the participant down, if it is not yet, and ends the handle.
#[no_mangle]
pub unsafe extern "C" fn petrel_participant_delete(participant: *mut petrel_participant_t) {
    // SAFETY: the contract.
    unsafe {
        if !participant.is_null() {
            petrel_participant_shutdown(participant);
        }
        delete(participant);
    }
}

#[no_mangle]
pub unsafe extern "C" fn petrel_participant_guid(
    participant: *const petrel_participant_t,
    out: *mut petrel_guid_t,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        output(out, "out")?.write(borrow(participant, "participant")?.guid().into());
        Ok(())
    })
}

/// Whether this process is a fork of the one that made the participant. If so, the participant and
/// all that was made from it give `PETREL_FORKED`, and can only be deleted. False for null.
#[no_mangle]
pub unsafe extern "C" fn petrel_participant_is_forked(
    participant: *const petrel_participant_t,
) -> bool {
    // SAFETY: the contract.
    unsafe { participant.as_ref() }.is_some_and(Participant::is_forked)
}

/// Asks for a call of `on_flush` soon. Requests that come close together share one call.
#[no_mangle]
pub unsafe extern "C" fn petrel_participant_request_flush(
    participant: *const petrel_participant_t,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| Ok(unsafe { borrow(participant, "participant") }?.request_flush()?))
}

/// The descriptor to watch for a participant that is driven externally, or -1 for null.
#[no_mangle]
pub unsafe extern "C" fn petrel_participant_descriptor(
    participant: *const petrel_participant_t,
) -> c_int {
    // SAFETY: the contract.
    unsafe { participant.as_ref() }.map_or(-1, |participant| participant.descriptor().as_raw_fd())
}

/// Does the work that is due for a participant that is driven externally. It never blocks.
#[no_mangle]
pub unsafe extern "C" fn petrel_participant_turn(
    participant: *const petrel_participant_t,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| Ok(unsafe { borrow(participant, "participant") }?.turn()?))
}

/// Renews the lease of the writers with `PETREL_MANUAL_BY_PARTICIPANT`.
#[no_mangle]
pub unsafe extern "C" fn petrel_participant_assert_liveliness(
    participant: *const petrel_participant_t,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| Ok(unsafe { borrow(participant, "participant") }?.assert_liveliness()?))
}

/// Calls `visitor` for each address at which the participant's endpoints receive.
#[no_mangle]
pub unsafe extern "C" fn petrel_participant_locators(
    participant: *const petrel_participant_t,
    visitor: petrel_locator_visitor_t,
    context: *mut c_void,
) -> petrel_result_t {
    boundary(|| {
        let visitor = visitor.ok_or_else(|| Failure::null("visitor"))?;
        // SAFETY: the contract.
        for locator in unsafe { borrow(participant, "participant") }?.locators()?.user {
            let address = c_string(&locator.address.ip().to_string());
            let locator = petrel_locator_t {
                address: address.as_ptr(),
                port: locator.address.port(),
                is_ipv6: locator.address.is_ipv6(),
                is_tcp: locator.protocol == Protocol::Tcp,
            };
            // SAFETY: the contract.
            unsafe { visitor(context, &locator) };
        }
        Ok(())
    })
}

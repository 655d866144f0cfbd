//! Tells the caller about remote participants and endpoints.

use crate::qos::{petrel_qos_default, petrel_qos_t};
use crate::values::{petrel_guid_t, Context, Strings};
use parking_lot::Mutex;
use petrel_dds::{DiscoveryEvent, EntityId, Guid, GuidPrefix, Hooks, VendorId};
use std::collections::HashMap;
use std::ffi::{c_char, c_void};

/// A participant is found before its endpoints, and lost after them. An entity is found again when
/// its announcement changes.
#[repr(C)]
pub enum petrel_discovery_kind_t {
    PETREL_PARTICIPANT_FOUND = 0,
    PETREL_PARTICIPANT_LOST = 1,
    PETREL_WRITER_FOUND = 2,
    PETREL_WRITER_LOST = 3,
    PETREL_READER_FOUND = 4,
    PETREL_READER_LOST = 5,
}

#[repr(C)]
pub struct petrel_discovery_event_t {
    pub kind: petrel_discovery_kind_t,
    pub guid: petrel_guid_t,
    pub vendor: [u8; 2],
    /// Empty, unless a writer or reader was found.
    pub topic: *const c_char,
    /// Empty, unless a writer or reader was found.
    pub type_name: *const c_char,
    /// The policies of a writer or reader that was found, or a found participant's `user_data`.
    pub qos: petrel_qos_t,
}

/// Receives a batch of events, in order.
pub type petrel_discovery_callback_t = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        events: *const petrel_discovery_event_t,
        count: usize,
    ),
>;

pub type petrel_flush_callback_t = Option<unsafe extern "C" fn(context: *mut c_void)>;

pub(crate) struct Callbacks {
    pub(crate) on_discovery: petrel_discovery_callback_t,
    pub(crate) on_flush: petrel_flush_callback_t,
    pub(crate) context: Context,
    pub(crate) vendors: Mutex<HashMap<GuidPrefix, VendorId>>,
}

impl Callbacks {
    /// The result borrows from `event` and from what is added to `strings`.
    fn convert(&self, event: &DiscoveryEvent, strings: &mut Strings) -> petrel_discovery_event_t {
        use petrel_discovery_kind_t::*;
        let mut vendors = self.vendors.lock();
        let mut qos = petrel_qos_default();
        let mut names = ["", ""];
        let either = |guid: Guid, writer, reader| {
            (if guid.entity.is_writer() { writer } else { reader }, guid)
        };
        let (kind, guid) = match event {
            DiscoveryEvent::ParticipantFound(data) => {
                vendors.insert(data.prefix, data.vendor);
                qos.user_data = data.user_data[..].into();
                (PETREL_PARTICIPANT_FOUND, data.prefix.with(EntityId::PARTICIPANT))
            }
            DiscoveryEvent::ParticipantLost(prefix) => {
                (PETREL_PARTICIPANT_LOST, prefix.with(EntityId::PARTICIPANT))
            }
            DiscoveryEvent::EndpointFound(data) => {
                qos = (&data.qos).into();
                names = [&data.topic, &data.type_name];
                either(data.guid, PETREL_WRITER_FOUND, PETREL_READER_FOUND)
            }
            DiscoveryEvent::EndpointLost(guid) => {
                either(*guid, PETREL_WRITER_LOST, PETREL_READER_LOST)
            }
        };
        let vendor = match kind {
            PETREL_PARTICIPANT_LOST => vendors.remove(&guid.prefix),
            _ => vendors.get(&guid.prefix).copied(),
        };
        let [topic, type_name] = names.map(|name| strings.one(name));
        let vendor = vendor.unwrap_or_default().0;
        petrel_discovery_event_t { kind, guid: guid.into(), vendor, topic, type_name, qos }
    }
}

impl Hooks for Callbacks {
    fn on_discovery(&self, events: Vec<DiscoveryEvent>) {
        let Some(callback) = self.on_discovery else { return };
        let mut strings = Strings::default();
        let batch: Vec<_> = events.iter().map(|event| self.convert(event, &mut strings)).collect();
        // SAFETY: the contract; `events` and `strings` outlive the call.
        unsafe { callback(self.context.get(), batch.as_ptr(), batch.len()) }
    }

    fn on_flush(&self) {
        if let Some(callback) = self.on_flush {
            // SAFETY: the contract.
            unsafe { callback(self.context.get()) }
        }
    }
}

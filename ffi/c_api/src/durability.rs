//! TRANSIENT and PERSISTENT durability.

use crate::error::petrel_result_t::{self, *};
use petrel_dds::StoreFault;

/// Whether this library was built with the cargo feature `persistence`. If not, a participant with
/// a `store` and a writer with `PETREL_PERSISTENT` give `PETREL_UNSUPPORTED`.
#[no_mangle]
pub extern "C" fn petrel_has_persistence() -> bool {
    petrel_dds::HAS_PERSISTENCE
}

pub(crate) fn result_of(fault: &StoreFault) -> petrel_result_t {
    match fault {
        StoreFault::InUse => PETREL_STORE_IN_USE,
        StoreFault::Foreign | StoreFault::Version(_) | StoreFault::Damaged(_) => PETREL_BAD_STORE,
        StoreFault::System(_) => PETREL_SYSTEM_ERROR,
    }
}

#[cfg(all(test, feature = "persistence"))]
mod tests {
    use super::*;
    use crate::participant::*;
    use petrel_dds::{Durability, GroupConfig, Participant, Qos, Topic};
    use std::ffi::CString;
    use std::os::unix::ffi::OsStrExt;

    /// Has no socket, and so needs no isolation.
    fn open(store: &std::path::Path) -> Result<Box<Participant>, petrel_result_t> {
        let (store, mut out) =
            (CString::new(store.as_os_str().as_bytes()).unwrap(), std::ptr::null_mut());
        // SAFETY: all zeros is a valid configuration, and a handle is a box.
        unsafe {
            let config = petrel_participant_config_t {
                range: PETREL_RANGE_OFF,
                store: store.as_ptr(),
                ..std::mem::zeroed()
            };
            match petrel_participant_new(&config, &mut out) {
                PETREL_OK => Ok(Box::from_raw(out)),
                failure => Err(failure),
            }
        }
    }

    #[test]
    fn a_store_is_named_in_the_configuration_and_its_faults_are_numbered() {
        let store = std::env::temp_dir().join(format!("petrel-c-api-{}.db", std::process::id()));
        let topic = Topic::untyped("kept", "Bytes").unwrap();
        let qos = Qos { durability: Durability::Persistent, ..Qos::default() };
        for round in 0..2 {
            let home = open(&store).unwrap();
            assert_eq!(open(&store).err(), Some(PETREL_STORE_IN_USE));
            let writer = home.publisher(GroupConfig::default()).writer(&topic, qos.clone().into());
            let reader = home.subscriber(GroupConfig::default()).reader(&topic, qos.clone().into());
            assert_eq!(reader.unwrap().take().unwrap().is_some(), round == 1);
            writer.unwrap().write(&[0, 1, 0, 0]).unwrap();
        }
        std::fs::write(&store, "notes").unwrap();
        assert_eq!(open(&store).err(), Some(PETREL_BAD_STORE));
        assert_eq!(open(&store.join("below")).err(), Some(PETREL_SYSTEM_ERROR));
        std::fs::remove_file(store).unwrap();
    }
}

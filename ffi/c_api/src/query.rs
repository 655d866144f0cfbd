//! Reading and taking by state, instance and content.

use crate::error::{boundary, petrel_result_t, Failure, Result};
use crate::pointer::{borrow, create, delete, non_null, output, part, slice};
use crate::reader::{petrel_filter_t, petrel_sample_info_t};
use crate::values::petrel_instance_t;
use crate::{petrel_condition_t, petrel_query_t, petrel_reader_t};
use petrel_dds::{ChangeKind, InstanceState, KeyHash, Query};
use std::ffi::c_void;

/// The states of a sample and its instance, as bits. A sample has one from each of three groups.
pub type petrel_states_t = u32;
pub const PETREL_READ: petrel_states_t = 1 << 0;
pub const PETREL_NOT_READ: petrel_states_t = 1 << 1;
/// This is the first look at the instance since it came alive.
pub const PETREL_NEW: petrel_states_t = 1 << 2;
pub const PETREL_NOT_NEW: petrel_states_t = 1 << 3;
pub const PETREL_ALIVE: petrel_states_t = 1 << 4;
pub const PETREL_DISPOSED: petrel_states_t = 1 << 5;
pub const PETREL_NO_WRITERS: petrel_states_t = 1 << 6;

#[inline]
pub(crate) fn states_of(info: &petrel_dds::SampleInfo) -> petrel_states_t {
    PETREL_NOT_READ >> u32::from(info.was_read)
        | PETREL_NOT_NEW >> u32::from(info.is_new_instance)
        | PETREL_ALIVE << info.instance_state as u32
}

/// A choice among the samples that a reader holds. All zero chooses all.
#[repr(C)]
pub struct petrel_query_config_t {
    /// A group of which no state is given does not matter.
    pub states: petrel_states_t,
    /// May be null.
    pub instance: *const petrel_instance_t,
    /// A sample without data is judged by its key, with defaults for the other members.
    pub filter: petrel_filter_t,
}

impl petrel_query_config_t {
    unsafe fn read(&self) -> Result<Query> {
        if self.states >= PETREL_NO_WRITERS << 1 {
            return Err(Failure::invalid(format_args!(
                "{:#x} is not a set of states",
                self.states
            )));
        }
        let has = |state| self.states & state != 0;
        let either = |yes, no| (has(yes) != has(no)).then(|| has(yes));
        let all = [InstanceState::Alive, InstanceState::Disposed, InstanceState::NoWriters];
        // SAFETY: the contract.
        let (instance, filter) = unsafe { (self.instance.as_ref(), self.filter.read()?) };
        Ok(Query {
            was_read: either(PETREL_READ, PETREL_NOT_READ),
            is_new_instance: either(PETREL_NEW, PETREL_NOT_NEW),
            instance_states: all.into_iter().filter(|s| has(PETREL_ALIVE << *s as u32)).collect(),
            instance: instance.map(|instance| KeyHash(instance.bytes)),
            filter,
        })
    }
}

#[no_mangle]
pub unsafe extern "C" fn petrel_query_new(
    reader: *const petrel_reader_t,
    config: *const petrel_query_config_t,
    out: *mut *mut petrel_query_t,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        create(out, || Ok(borrow(reader, "reader")?.query(borrow(config, "config")?.read()?)?))
    })
}

#[no_mangle]
pub unsafe extern "C" fn petrel_query_delete(query: *mut petrel_query_t) {
    // SAFETY: the contract.
    unsafe { delete(query) }
}

/// Has `PETREL_DATA_AVAILABLE` raised while the reader holds a sample that fits the query.
#[no_mangle]
pub unsafe extern "C" fn petrel_query_condition(
    query: *const petrel_query_t,
) -> *const petrel_condition_t {
    // SAFETY: the contract.
    unsafe { part(query, petrel_query_t::condition) }
}

/// Fills up to `count` initialised messages and their `infos` from the oldest samples of any kind
/// that fit `query`, or gives `PETREL_NO_DATA`. A null query chooses all. Unless `take`, the samples
/// stay in the reader, marked as read. A sample without data gives its message the key members and
/// defaults for the rest, if its info says `has_key`.
#[no_mangle]
pub unsafe extern "C" fn petrel_reader_select(
    reader: *const petrel_reader_t,
    query: *const petrel_query_t,
    take: bool,
    messages: *const *mut c_void,
    count: usize,
    infos: *mut petrel_sample_info_t,
    filled: *mut usize,
) -> petrel_result_t {
    // SAFETY: the contract; `infos` has room for `count`, and no more samples are chosen.
    boundary(|| unsafe {
        let (reader, messages) = (borrow(reader, "reader")?, slice(messages, count, "messages")?);
        let filled = output(filled, "filled")?;
        non_null(infos.cast(), "infos")?;
        messages.iter().try_for_each(|&message| non_null(message, "a message").map(drop))?;
        reader.endpoint().topic().plan()?;
        let chosen = reader.select_decoded(take, count, query.as_ref(), |index, sample| {
            let has_key = reader.decode_native(sample, messages[index])?;
            let info = petrel_sample_info_t { has_key, ..(&sample.info).into() };
            let is_given = has_key || sample.info.kind != ChangeKind::Write;
            Ok(is_given.then(|| infos.add(index).write(info)))
        })?;
        (!chosen.is_empty()).then(|| _ = filled.write(chosen.len())).ok_or(Failure::NO_DATA)
    })
}

//! A string and a sequence for programs that have none of their own.

use super::description::{petrel_container_t, PETREL_ACCESS_CALL};
use super::petrel_type_t;
use crate::error::{boundary, petrel_result_t};
use crate::pointer::{borrow, non_null};
use petrel_cdr::{Layout, StructLayout};
use std::ffi::{c_char, c_void};
use std::mem::size_of;

/// A sequence, or a wide string. All zero is empty. To send memory of your own, set `data` and
/// `len`, and leave `capacity` zero: Petrel neither changes nor frees that memory.
#[repr(C)]
pub struct petrel_sequence_t {
    pub data: *mut c_void,
    pub len: usize,
    /// The bytes that Petrel has allocated.
    pub capacity: usize,
}

/// As `petrel_sequence_t`. One that Petrel has filled also has a terminator.
#[repr(C)]
pub struct petrel_string_t {
    pub data: *const c_char,
    pub len: usize,
    pub capacity: usize,
}

struct Shared(petrel_container_t);

// SAFETY: its one pointer is only compared.
unsafe impl Sync for Shared {}

/// Its address tells these containers from a program's own.
static MARK: u8 = 0;

// Found by a call, so that a program's own memory is never overwritten in place.
static CONTAINER: Shared = Shared(petrel_container_t {
    size: size_of::<petrel_sequence_t>(),
    access: PETREL_ACCESS_CALL,
    data_offset: 0,
    end_offset: 0,
    context: (&MARK as *const u8).cast(),
    span: Some(span),
    export_bytes: None,
    resize: Some(resize),
    assign: None,
});

unsafe extern "C" fn span(_: *const c_void, at: *const c_void, len: *mut usize) -> *const c_void {
    // SAFETY: the layout has one of these containers here.
    unsafe {
        let sequence = &*at.cast::<petrel_sequence_t>();
        *len = sequence.len;
        sequence.data
    }
}

/// Elements past the length keep their memory for later, and new ones are all zero.
unsafe extern "C" fn resize(_: *const c_void, at: *mut c_void, len: usize, size: usize) -> bool {
    // Strings get a terminator. An element that small has no containers, so it does no harm.
    let spare = if size <= 2 { size } else { 0 };
    let Some(needed) = len.checked_mul(size).and_then(|bytes| bytes.checked_add(spare)) else {
        return false;
    };
    // SAFETY: as for `span`; with a capacity, its data is that many bytes from `realloc`.
    unsafe {
        let sequence = &mut *at.cast::<petrel_sequence_t>();
        if needed > sequence.capacity {
            let old = if sequence.capacity == 0 { std::ptr::null_mut() } else { sequence.data };
            let new = libc::realloc(old, needed);
            if new.is_null() {
                return false;
            }
            new.add(sequence.capacity).write_bytes(0, needed - sequence.capacity);
            (sequence.data, sequence.capacity) = (new, needed);
        }
        if spare != 0 {
            sequence.data.add(needed - spare).write_bytes(0, spare);
        }
        sequence.len = len;
    }
    true
}

/// Describes `petrel_string_t` and `petrel_sequence_t`, for a member's `string` or `sequence`.
#[no_mangle]
pub extern "C" fn petrel_container() -> *const petrel_container_t {
    &CONTAINER.0
}

/// Frees what Petrel has allocated for the `petrel_string_t` and `petrel_sequence_t` in `message`,
/// and empties them. It leaves other containers, and what is inside them, alone.
#[no_mangle]
pub unsafe extern "C" fn petrel_type_release(
    ty: *const petrel_type_t,
    message: *mut c_void,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        let plan = &borrow(ty, "type")?.0;
        release_struct(plan.ty().members().iter(), plan.layout(), non_null(message, "message")?);
        Ok(())
    })
}

/// `at` must be a valid value in this layout.
unsafe fn release_struct<'a>(
    members: impl Iterator<Item = &'a petrel_cdr::Member>,
    layout: &StructLayout,
    at: *mut c_void,
) {
    // A union's discriminator has a place, but is no member.
    let members: Vec<_> = members.collect();
    for (member, place) in members.iter().rev().zip(layout.members.iter().rev()) {
        // SAFETY: the member lies at its offset.
        unsafe { release(&member.ty, &place.layout, at.add(place.offset)) };
    }
}

/// As for `release_struct`.
unsafe fn release(ty: &petrel_cdr::Type, layout: &Layout, at: *mut c_void) {
    use petrel_cdr::Type;
    // SAFETY: every part lies in the value, or in the capacity of one of our containers.
    unsafe {
        let release_all = |ty, layout: &Layout, data: *mut c_void, bytes: usize| {
            if let Some(stride) = layout.size(ty).filter(|_| layout.has_containers()) {
                (0..bytes / stride).for_each(|index| release(ty, layout, data.add(index * stride)));
            }
        };
        match (ty, layout) {
            (_, Layout::Optional { value, .. }) => release(ty, value, at),
            (Type::Struct(ty), Layout::Struct(own)) => release_struct(ty.members().iter(), own, at),
            (Type::Union(ty), Layout::Struct(layout)) => {
                release_struct(ty.cases().iter().map(|case| &case.member), layout, at);
            }
            (Type::Array { element, .. }, Layout::Array(inner)) => {
                release_all(element, inner, at, layout.size(ty).unwrap_or(0));
            }
            (_, Layout::Text(container) | Layout::Sequence(container, _))
                if container.context == CONTAINER.0.context =>
            {
                let empty = petrel_sequence_t { data: std::ptr::null_mut(), len: 0, capacity: 0 };
                let old = at.cast::<petrel_sequence_t>().replace(empty);
                if let (Type::Sequence { element, .. }, Layout::Sequence(_, inner)) = (ty, layout) {
                    release_all(element, inner, old.data, old.capacity);
                }
                if old.capacity != 0 {
                    libc::free(old.data);
                }
            }
            _ => {}
        }
    }
}

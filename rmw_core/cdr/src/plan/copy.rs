//! Most fields are so short that a call to `memcpy` would cost more than the copy.

use std::mem::{size_of, MaybeUninit};

/// Copies `len` bytes. With none, the pointers may be null.
///
/// # Safety
/// `source` must be readable and `target` writable for `len` bytes, without overlap.
#[inline(always)]
pub(crate) unsafe fn copy(source: *const u8, target: *mut u8, len: usize) {
    // SAFETY: each branch has a length between one and two times its word.
    unsafe {
        if len <= 16 {
            if len >= 8 {
                copy_ends::<u64>(source, target, len);
            } else if len >= 4 {
                copy_ends::<u32>(source, target, len);
            } else if len >= 2 {
                copy_ends::<u16>(source, target, len);
            } else if len == 1 {
                copy_ends::<u8>(source, target, len);
            }
        } else if len <= 32 {
            copy_ends::<[u8; 16]>(source, target, len);
        } else if len <= 64 {
            copy_ends::<[u8; 32]>(source, target, len);
        } else {
            std::ptr::copy_nonoverlapping(source, target, len);
        }
    }
}

/// Copies the first and the last `Word`, which may overlap.
#[inline(always)]
unsafe fn copy_ends<Word>(source: *const u8, target: *mut u8, len: usize) {
    for offset in [0, len - size_of::<Word>()] {
        // SAFETY: the caller has `len` bytes on both sides, and they hold at least one word.
        unsafe {
            let word = source.add(offset).cast::<MaybeUninit<Word>>().read_unaligned();
            target.add(offset).cast::<MaybeUninit<Word>>().write_unaligned(word);
        }
    }
}

/// Makes each of `len` bytes a valid bool.
///
/// # Safety
/// The bytes must be initialised and writable.
#[inline]
pub(super) unsafe fn normalize_bools(start: *mut u8, len: usize) {
    for index in 0..len {
        // SAFETY: the caller has `len` bytes.
        unsafe { *start.add(index) = u8::from(*start.add(index) != 0) };
    }
}

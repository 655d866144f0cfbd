use std::marker::PhantomData;
use std::ops::Range;

/// Readable bytes that another process may be changing.
///
/// A `&[u8]` would let the compiler read a length twice and get two answers. A view only copies
/// out, so whatever was checked is what gets used.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    start: *const u8,
    len: usize,
    memory: PhantomData<&'a [u8]>,
}

impl<'a> From<&'a [u8]> for View<'a> {
    #[inline]
    fn from(bytes: &'a [u8]) -> Self {
        Self { start: bytes.as_ptr(), len: bytes.len(), memory: PhantomData }
    }
}

impl<'a> View<'a> {
    /// # Safety
    /// `start` must be non-null and `len` bytes from it must stay readable for `'a`.
    #[inline]
    pub unsafe fn from_raw(start: *const u8, len: usize) -> Self {
        Self { start, len, memory: PhantomData }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn as_ptr(&self) -> *const u8 {
        self.start
    }

    /// A part of the view, or `None` if `range` reaches outside it.
    #[inline]
    pub fn get(&self, range: Range<usize>) -> Option<View<'a>> {
        (range.start <= range.end && range.end <= self.len).then(|| Self {
            start: self.start.wrapping_add(range.start),
            len: range.end - range.start,
            memory: PhantomData,
        })
    }

    /// Reads `N` bytes exactly once. Meant for lengths and other values that get checked.
    #[inline]
    pub fn read<const N: usize>(&self, offset: usize) -> Option<[u8; N]> {
        let part = self.get(offset..offset.checked_add(N)?)?;
        // SAFETY: `part` covers N readable bytes, and a byte array needs no alignment.
        let bytes = unsafe { part.start.cast::<[u8; N]>().read() };
        // The compiler must assume that memory changed here, so it cannot repeat the read.
        // SAFETY: the statement is empty.
        unsafe { std::arch::asm!("", options(nostack, preserves_flags)) };
        Some(bytes)
    }

    /// Copies the whole view.
    ///
    /// # Panics
    /// If `target` has another length.
    #[inline]
    pub fn copy_to(&self, target: &mut [u8]) {
        assert_eq!(target.len(), self.len);
        // SAFETY: both hold `len` bytes, and `target` is exclusive, so they do not overlap.
        unsafe { std::ptr::copy_nonoverlapping(self.start, target.as_mut_ptr(), self.len) }
    }

    pub fn to_vec(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.len];
        self.copy_to(&mut bytes);
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_stay_inside_the_view() {
        let view = View::from(&[1u8, 2, 3, 4][..]);
        assert_eq!(view.read::<2>(2), Some([3, 4]));
        assert_eq!(view.read::<2>(3), None);
        assert_eq!(view.read::<2>(usize::MAX), None);
        assert_eq!(view.get(1..3).unwrap().to_vec(), [2, 3]);
        assert!(view.get(1..5).is_none());
    }
}

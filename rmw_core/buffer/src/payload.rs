use crate::View;
use std::any::Any;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::Arc;

/// The CDR encapsulation header that precedes a sample's body.
pub const HEADER_LEN: usize = 4;
/// Pools align the body to this, so that a plain message can be built in place.
pub const BODY_ALIGN: usize = 16;

/// A block of sample memory.
///
/// # Safety
/// `memory` must describe initialised bytes that stay valid, and the same, while a [`Payload`] or
/// [`PayloadMut`] holds the block. Unless `is_foreign`, they must be writable, and changed by
/// nothing but that `PayloadMut`.
pub unsafe trait Storage: Send + Sync {
    /// The first byte and the capacity.
    fn memory(&self) -> (NonNull<u8>, usize);

    /// Whether another process owns the bytes.
    fn is_foreign(&self) -> bool {
        false
    }

    /// Offers the block, which nothing else holds now, for reuse. When two holders let go at the
    /// same moment the block is dropped instead, so `Drop` must release it as well.
    fn recycle(self: Arc<Self>);

    /// A word that survives recycling, if the block has one. See [`PayloadMut::retag`].
    fn tag(&self) -> Option<&AtomicU64> {
        None
    }

    fn as_any(&self) -> &dyn Any;
}

/// An immutable serialized sample. Clones share the bytes.
pub struct Payload {
    storage: ManuallyDrop<Arc<dyn Storage>>,
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: the pointer leads into `storage`, which is Send and Sync, and is only read through `&self`.
unsafe impl Send for Payload {}
// SAFETY: as for Send.
unsafe impl Sync for Payload {}

impl Payload {
    /// The first `len` bytes of `storage`.
    ///
    /// # Panics
    /// If `len` exceeds the capacity.
    #[inline]
    pub fn new(storage: Arc<dyn Storage>, len: usize) -> Self {
        let (start, capacity) = storage.memory();
        assert!(len <= capacity);
        Self { storage: ManuallyDrop::new(storage), start, len }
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
    pub fn view(&self) -> View<'_> {
        // SAFETY: `Storage` keeps `len` bytes readable while we hold it.
        unsafe { View::from_raw(self.start.as_ptr(), self.len) }
    }

    /// The bytes, unless another process owns them.
    #[inline]
    pub fn as_slice(&self) -> Option<&[u8]> {
        // SAFETY: bytes that are not foreign change only through a PayloadMut, which is unique.
        (!self.is_foreign())
            .then(|| unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len) })
    }

    #[inline]
    pub fn is_foreign(&self) -> bool {
        self.storage.is_foreign()
    }

    /// Starts to load the block's count and first bytes, for a payload that has queued long enough
    /// to have left the cache.
    #[inline]
    pub fn prefetch(&self) {
        #[cfg(target_arch = "x86_64")]
        for address in [
            Arc::as_ptr(&self.storage).cast::<u8>().wrapping_sub(16),
            self.start.as_ptr(),
            self.start.as_ptr().wrapping_add(64),
        ] {
            use std::arch::x86_64::{_mm_prefetch, _MM_HINT_T0};
            // SAFETY: a prefetch is only a hint, and is harmless at any address.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) };
        }
    }

    /// Zeroes the bytes, which were secret, and lets go of them. Gives the payload back if
    /// something else still holds them.
    pub fn wipe(mut self) -> Result<(), Self> {
        if self.is_foreign() || Arc::get_mut(&mut self.storage).is_none() {
            return Err(self);
        }
        let mut bytes = PayloadMut { payload: self, previous_tag: 0 };
        bytes.fill(0);
        Ok(())
    }

    /// The block behind the payload, if it is an `S`.
    #[inline]
    pub fn storage<S: Storage + 'static>(&self) -> Option<&S> {
        self.storage.as_any().downcast_ref()
    }
}

impl Clone for Payload {
    #[inline]
    fn clone(&self) -> Self {
        Self { storage: self.storage.clone(), start: self.start, len: self.len }
    }
}

impl Drop for Payload {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let storage = unsafe { ManuallyDrop::take(&mut self.storage) };
        if Arc::strong_count(&storage) == 1 {
            // Pairs with the release in the other holders' drops: their reads come before reuse.
            std::sync::atomic::fence(Ordering::Acquire);
            storage.recycle();
        }
    }
}

impl std::fmt::Debug for Payload {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Payload({} bytes)", self.len)
    }
}

/// A payload being filled. It starts with whatever its block held last.
#[derive(Debug)]
pub struct PayloadMut {
    payload: Payload,
    previous_tag: u64,
}

impl PayloadMut {
    /// # Panics
    /// If `storage` is shared or foreign, or `len` exceeds its capacity.
    #[inline]
    pub fn new(storage: Arc<dyn Storage>, len: usize) -> Self {
        assert!(Arc::strong_count(&storage) == 1 && Arc::weak_count(&storage) == 0);
        assert!(!storage.is_foreign());
        let previous_tag = storage.tag().map_or(0, |tag| {
            let previous = tag.load(Ordering::Relaxed);
            tag.store(0, Ordering::Relaxed);
            previous
        });
        Self { payload: Payload::new(storage, len), previous_tag }
    }

    /// Marks the block with a non-zero `tag`, and tells whether its last user left the same mark.
    /// A lender uses this to skip initialising a message that it has initialised before.
    pub fn retag(&mut self, tag: u64) -> bool {
        if let Some(word) = self.payload.storage.tag() {
            word.store(tag, Ordering::Relaxed);
        }
        self.previous_tag == tag
    }

    /// Shortens the payload to at most `len` bytes.
    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.payload.len = self.payload.len.min(len);
    }

    #[inline]
    pub fn freeze(self) -> Payload {
        self.payload
    }
}

impl Deref for PayloadMut {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: `new` checked that the block is ours alone and not foreign.
        unsafe { std::slice::from_raw_parts(self.payload.start.as_ptr(), self.payload.len) }
    }
}

impl DerefMut for PayloadMut {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `deref`, and `&mut self` is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.payload.start.as_ptr(), self.payload.len) }
    }
}

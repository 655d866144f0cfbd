use crate::{Payload, PayloadMut, Storage, View, BODY_ALIGN, HEADER_LEN};
use parking_lot::Mutex;
use std::alloc::{alloc_zeroed, dealloc, Layout};
use std::any::Any;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::Arc;

const SMALLEST_CLASS: u32 = 7;
const CLASSES: usize = 25;
const LEAD: usize = BODY_ALIGN - HEADER_LEN;

/// Heap blocks in power-of-two sizes. Once warm, taking and returning one allocates nothing.
pub struct HeapPool {
    shelves: [Arc<Shelf>; CLASSES],
}

type Shelf = Mutex<Stock>;

#[derive(Default)]
struct Stock {
    free: Vec<Arc<Block>>,
    /// The fewest free blocks since the last trim: that many were never needed.
    unused: usize,
    closed: bool,
}

struct Block {
    start: NonNull<u8>,
    layout: Layout,
    tag: AtomicU64,
    /// A cycle while the block is on the shelf, broken when the pool drops.
    home: Arc<Shelf>,
}

// SAFETY: a block owns its allocation; `Payload` and `PayloadMut` govern access to it.
unsafe impl Send for Block {}
// SAFETY: as for Send.
unsafe impl Sync for Block {}

// SAFETY: the allocation is zeroed, private to the block, and lives until its drop.
unsafe impl Storage for Block {
    fn memory(&self) -> (NonNull<u8>, usize) {
        // SAFETY: every layout is larger than LEAD, so the sum is inside the allocation.
        let start = unsafe { NonNull::new_unchecked(self.start.as_ptr().add(LEAD)) };
        (start, self.layout.size() - LEAD)
    }

    fn recycle(self: Arc<Self>) {
        let home = self.home.clone();
        let mut stock = home.lock();
        if !stock.closed {
            stock.free.push(self);
        }
    }

    fn tag(&self) -> Option<&AtomicU64> {
        Some(&self.tag)
    }

    fn as_any(&self) -> &dyn Any {
        self
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: `start` came from `alloc_zeroed` with this layout.
        unsafe { dealloc(self.start.as_ptr(), self.layout) }
    }
}

impl Default for HeapPool {
    fn default() -> Self {
        Self { shelves: std::array::from_fn(|_| Arc::default()) }
    }
}

impl HeapPool {
    /// `len` writable bytes, or `None` when memory has run out. The pages of a new large block
    /// are committed only as they are written.
    #[inline]
    pub fn take(&self, len: usize) -> Option<PayloadMut> {
        let class = len.checked_next_power_of_two()?.trailing_zeros().max(SMALLEST_CLASS);
        let shelf = self.shelves.get((class - SMALLEST_CLASS) as usize)?;
        let reused = {
            let mut stock = shelf.lock();
            let block = stock.free.pop();
            stock.unused = stock.unused.min(stock.free.len());
            block
        };
        let block = match reused {
            Some(block) => block,
            None => Self::allocate(class, shelf)?,
        };
        Some(PayloadMut::new(block, len))
    }

    #[cold]
    fn allocate(class: u32, shelf: &Arc<Shelf>) -> Option<Arc<Block>> {
        let layout = Layout::from_size_align((1 << class) + LEAD, BODY_ALIGN).ok()?;
        // SAFETY: the layout's size is not zero.
        let start = NonNull::new(unsafe { alloc_zeroed(layout) })?;
        Some(Arc::new(Block { start, layout, tag: AtomicU64::new(0), home: shelf.clone() }))
    }

    /// A private copy of `bytes`.
    #[inline]
    pub fn copy(&self, bytes: View<'_>) -> Option<Payload> {
        let mut payload = self.take(bytes.len())?;
        bytes.copy_to(&mut payload);
        Some(payload.freeze())
    }

    /// Frees the blocks that nothing has needed since the last call.
    pub fn trim(&self) {
        for shelf in &self.shelves {
            let mut stock = shelf.lock();
            let unused = stock.unused;
            let freed: Vec<_> = stock.free.drain(..unused).collect();
            stock.unused = stock.free.len();
            drop(stock);
            drop(freed);
        }
    }
}

impl Drop for HeapPool {
    fn drop(&mut self) {
        for shelf in &self.shelves {
            *shelf.lock() = Stock { closed: true, ..Stock::default() };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_is_reused_only_after_its_last_holder() {
        let pool = HeapPool::default();
        let first = pool.copy(b"abcd"[..].into()).unwrap();
        let address = first.view().as_ptr();
        assert_eq!((address as usize + HEADER_LEN) % BODY_ALIGN, 0);
        let holder = first.clone();
        drop(first);
        let other = pool.take(4).unwrap();
        assert_ne!(other.as_ptr(), address);
        assert_eq!(holder.as_slice(), Some(&b"abcd"[..]));
        drop(holder);
        assert_eq!(pool.take(4).unwrap().as_ptr(), address);
    }

    #[test]
    fn a_tag_is_lost_when_another_user_had_the_block() {
        let pool = HeapPool::default();
        assert!(!pool.take(8).unwrap().retag(7));
        assert!(pool.take(8).unwrap().retag(7));
        drop(pool.take(8));
        assert!(!pool.take(8).unwrap().retag(7));
    }

    #[test]
    fn trimming_frees_only_idle_blocks() {
        let pool = HeapPool::default();
        drop((pool.take(8), pool.take(8)));
        pool.trim();
        drop(pool.take(8));
        pool.trim();
        assert_eq!(pool.shelves[0].lock().free.len(), 1);
    }

    #[test]
    fn an_impossible_size_is_refused() {
        assert!(HeapPool::default().take(usize::MAX / 2).is_none());
    }
}

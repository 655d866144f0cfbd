//! Sample memory. A sample is serialized once, into a [`PayloadMut`], and the frozen [`Payload`]
//! is then shared by every history and path that needs it. Memory comes from a [`HeapPool`] or
//! from any other [`Storage`], such as shared memory, and goes back there when the last user ends.

mod heap;
mod payload;
mod view;

pub use heap::HeapPool;
pub use payload::{Payload, PayloadMut, Storage, BODY_ALIGN, HEADER_LEN};
pub use view::View;

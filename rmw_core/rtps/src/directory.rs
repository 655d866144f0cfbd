use crate::context::Map;
use crate::peer::Peer;
use crate::{EntityId, Guid, GuidPrefix, Reader, Writer};
use smallvec::SmallVec;
use std::sync::Arc;

/// Where incoming traffic goes. Apart from discovery's state, so that receiving never waits for
/// more of discovery than one insertion.
#[derive(Default)]
pub(crate) struct Directory {
    /// Those that send datagrams; a link names its peer itself.
    pub peers: Map<GuidPrefix, Arc<Peer>>,
    pub writers: Map<EntityId, Arc<Writer>>,
    pub readers: Map<EntityId, Arc<Reader>>,
    /// The readers of each writer that sends datagrams.
    pub followers: Map<Guid, SmallVec<[Arc<Reader>; 1]>>,
}

impl Directory {
    pub fn unfollow(&mut self, writer: Guid, reader: &Arc<Reader>) {
        if let Some(readers) = self.followers.get_mut(&writer) {
            readers.retain(|known| !Arc::ptr_eq(known, reader));
            if readers.is_empty() {
                self.followers.remove(&writer);
            }
        }
    }
}

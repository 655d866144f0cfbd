//! Read and query conditions: statuses that stand while the cache holds a sample of some kind.

use super::cache::Cache;
use super::Reader;
use crate::turn::Turn;
use crate::{Observer, Sample, Status};
use std::sync::Arc;

/// Keeps [`Status::DataAvailable`] raised on `observer` while the reader has a sample that `wants`
/// accepts. `wants` runs under the reader's lock.
pub struct Watch {
    pub wants: Box<dyn Fn(&Sample) -> bool + Send + Sync>,
    pub observer: Arc<dyn Observer>,
}

impl Watch {
    /// With `only_newest`, nothing has changed but that a sample was added.
    pub(super) fn refresh(&self, cache: &mut Cache, only_newest: bool, turn: &mut Turn) {
        let was_raised = self.observer.flags().get() & Status::DataAvailable.mask() != 0;
        if only_newest && cache.has_newest(&self.wants) {
            turn.raise(&self.observer, Status::DataAvailable, 1);
        } else if !only_newest && cache.has_any(&self.wants) != was_raised {
            match was_raised {
                true => self.observer.flags().clear(Status::DataAvailable),
                false => turn.raise(&self.observer, Status::DataAvailable, 1),
            }
        }
    }
}

impl Reader {
    pub fn watch(&self, watch: Arc<Watch>) {
        self.state.lock().inbox.watches.push(watch);
        self.access(|_| ());
    }

    pub fn unwatch(&self, watch: &Arc<Watch>) {
        self.state.lock().inbox.watches.retain(|other| !Arc::ptr_eq(other, watch));
    }
}

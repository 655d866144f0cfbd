//! TRANSIENT and PERSISTENT durability: samples that outlive their writer. See docs/durability.md.

mod backend;
#[cfg(feature = "persistence")]
mod disk;
mod index;
mod series;

pub use backend::{StoreError, StoreFault};
pub(crate) use series::Kept;

use crate::runtime::Runtime;
use crate::{Error, Result};
use backend::{Backend, Memory, SeriesName};
use parking_lot::Mutex;
use petrel_rtps::{Durability, EndpointConfig, Observer, Ownership};
use petrel_transport::fork;
use series::Series;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

/// Whether this build has the cargo feature `persistence`, which PERSISTENT writers need.
pub const HAS_PERSISTENCE: bool = cfg!(feature = "persistence");

const NO_FEATURE: Error = Error::Unsupported(
    "PERSISTENT durability needs a Petrel that was built with the cargo feature \"persistence\"",
);

/// A participant's durability service.
pub(crate) struct Keeper {
    memory: Arc<dyn Backend>,
    disk: Option<Arc<dyn Backend>>,
    series: Mutex<HashMap<(bool, SeriesName), Arc<Series>>>,
    generation: u32,
}

impl Keeper {
    pub fn new(store: Option<&Path>) -> Result<Self> {
        Ok(Self {
            memory: Arc::new(Memory::default()),
            disk: store.map(open_disk).transpose()?,
            series: Mutex::default(),
            generation: fork::generation(),
        })
    }

    /// For a writer whose durability is TRANSIENT or PERSISTENT.
    pub fn join(
        &self,
        runtime: &Runtime,
        config: EndpointConfig,
        observer: Arc<dyn Observer>,
    ) -> Result<Kept> {
        if config.qos.ownership == Ownership::Exclusive {
            // A dropped writer stays to serve its samples, and so would own them for good.
            return Err(Error::Unsupported(
                "a TRANSIENT or PERSISTENT writer cannot have exclusive ownership",
            ));
        }
        let is_persistent = config.qos.durability == Durability::Persistent;
        let backend = match &self.disk {
            _ if !is_persistent => &self.memory,
            Some(disk) => disk,
            None if HAS_PERSISTENCE => {
                return Err(Error::Invalid("a PERSISTENT writer needs a participant with a store"))
            }
            None => return Err(NO_FEATURE),
        };
        let name = SeriesName::of(&config);
        let key = (is_persistent, name.clone());
        let new = || Arc::new(Series::new(name, backend.clone(), runtime));
        let series = self.series.lock().entry(key).or_insert_with(new).clone();
        series.join(config, observer)
    }

    pub fn close(&self) {
        if self.generation == fork::generation() {
            self.disk.iter().chain([&self.memory]).for_each(|backend| backend.close());
        }
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        if self.generation != fork::generation() {
            // Closing the parent's store would roll back whatever the parent is writing.
            let series = std::mem::take(self.series.get_mut());
            std::mem::forget((series, self.disk.take(), self.memory.clone()));
        }
    }
}

#[cfg(feature = "persistence")]
fn open_disk(path: &Path) -> Result<Arc<dyn Backend>> {
    Ok(Arc::new(disk::Disk::open(path)?))
}

#[cfg(not(feature = "persistence"))]
fn open_disk(_: &Path) -> Result<Arc<dyn Backend>> {
    Err(NO_FEATURE)
}

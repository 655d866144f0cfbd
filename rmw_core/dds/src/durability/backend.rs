//! Where TRANSIENT and PERSISTENT samples are kept.

use parking_lot::Mutex;
use petrel_buffer::{HeapPool, Payload};
use petrel_rtps::{ChangeKind, EndpointConfig, KeyHash, Timestamp};
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

/// Why a store could not be used.
#[derive(Debug, thiserror::Error)]
#[error("the store {path:?} {fault}")]
pub struct StoreError {
    pub path: PathBuf,
    pub fault: StoreFault,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreFault {
    #[error("is in use by another participant or program")]
    InUse,
    #[error("is not a Petrel store, and was left as it is")]
    Foreign,
    #[error("has format version {0}, which this Petrel cannot read, and was left as it is")]
    Version(u32),
    #[error("is damaged, and was left as it is: {0:?}")]
    Damaged(String),
    #[error("cannot be read or written: {0}")]
    System(String),
}

/// Writers that agree on these share one history.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct SeriesName {
    pub topic: String,
    pub type_name: String,
    pub is_keyed: bool,
    /// Sorted, each with a NUL after it. Empty for the default partition.
    pub partitions: Vec<u8>,
}

impl SeriesName {
    pub fn of(config: &EndpointConfig) -> Self {
        let mut names: Vec<_> = config.qos.partitions.iter().map(String::as_str).collect();
        names.sort_unstable();
        names.dedup();
        if names == [""] {
            names.clear();
        }
        Self {
            topic: config.topic.clone(),
            type_name: config.type_name.clone(),
            is_keyed: config.keyed,
            partitions: names.iter().flat_map(|name| name.bytes().chain([0])).collect(),
        }
    }
}

/// One sample of a series.
#[derive(Clone, Debug)]
pub(super) struct Record {
    /// Rises in the order of writing.
    pub number: i64,
    /// `Write` or `Dispose`.
    pub kind: ChangeKind,
    /// Zero for a keyless topic.
    pub instance: KeyHash,
    pub timestamp: Timestamp,
    /// On the wall clock, which is the one that outlasts a restart.
    pub expires: Timestamp,
    pub payload: Payload,
}

/// Holds records. What is to be kept is not its concern.
pub(super) trait Backend: Send + Sync {
    /// All records of a series, in order.
    fn load(&self, series: &SeriesName, heap: &HeapPool) -> crate::Result<Vec<Record>>;

    /// Makes the whole change or none of it. On return it is as safe as this backend can make it.
    fn commit(&self, series: &SeriesName, added: Option<&Record>, removed: &[i64])
        -> crate::Result;

    /// Lets go of the records' home, so that another participant can have it.
    fn close(&self);
}

/// Shares each payload with the writer that serves it.
#[derive(Default)]
pub(super) struct Memory(Mutex<HashMap<SeriesName, BTreeMap<i64, Record>>>);

impl Backend for Memory {
    fn load(&self, series: &SeriesName, _: &HeapPool) -> crate::Result<Vec<Record>> {
        Ok(self.0.lock().entry(series.clone()).or_default().values().cloned().collect())
    }

    fn commit(
        &self,
        series: &SeriesName,
        added: Option<&Record>,
        removed: &[i64],
    ) -> crate::Result {
        let mut all = self.0.lock();
        let records = all.get_mut(series).ok_or(crate::Error::Closed)?;
        removed.iter().for_each(|number| drop(records.remove(number)));
        records.extend(added.map(|record| (record.number, record.clone())));
        Ok(())
    }

    fn close(&self) {
        self.0.lock().clear();
    }
}

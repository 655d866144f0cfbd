//! Which samples a series holds, and which of them a new one pushes out.

use super::backend::Record;
use petrel_rtps::{ChangeKind, History, KeyHash, SequenceNumber, Timestamp};
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

pub(super) const NEVER: Timestamp = Timestamp(i64::MAX);

/// The protocol writer that serves a sample, and the sample's number there.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub author: u64,
    pub sequence: SequenceNumber,
}

struct Entry {
    instance: KeyHash,
    kind: ChangeKind,
    expires: Timestamp,
    place: Place,
}

#[derive(Default)]
pub(super) struct Index {
    entries: BTreeMap<i64, Entry>,
    instances: HashMap<KeyHash, VecDeque<i64>>,
    expiries: BTreeSet<(Timestamp, i64)>,
}

impl Index {
    pub fn next_number(&self) -> i64 {
        self.entries.last_key_value().map_or(1, |(number, _)| number + 1)
    }

    /// The samples that go when `author` writes `record` at `now`.
    pub fn displaced_by(
        &self,
        record: &Record,
        author: u64,
        history: History,
        now: Timestamp,
    ) -> Vec<i64> {
        let none = VecDeque::new();
        let old = self.instances.get(&record.instance).unwrap_or(&none);
        // A reader gets the samples of two writers in any order, so a dispose is never kept beside
        // another writer's data.
        let contradicts = old.back().map(|last| &self.entries[last]).is_some_and(|last| {
            let is_foreign = |number| self.entries[number].place.author != author;
            [last.kind, record.kind].contains(&ChangeKind::Dispose) && old.iter().any(is_foreign)
        });
        let staying = match (record.kind, history) {
            (ChangeKind::Unregister, _) => usize::MAX,
            (ChangeKind::DisposeAndUnregister, _) => 0,
            _ if contradicts => 0,
            (_, History::KeepLast(depth)) => depth as usize - 1,
            (_, History::KeepAll) => usize::MAX,
        };
        let expired = self.expiries.range(..=(now, i64::MAX)).map(|(_, number)| number);
        old.iter().take(old.len().saturating_sub(staying)).chain(expired).copied().collect()
    }

    pub fn insert(&mut self, record: &Record, place: Place) {
        let Record { number, instance, kind, expires, .. } = *record;
        self.entries.insert(number, Entry { instance, kind, expires, place });
        self.instances.entry(instance).or_default().push_back(number);
        if expires != NEVER {
            self.expiries.insert((expires, number));
        }
    }

    pub fn remove(&mut self, number: i64) -> Option<Place> {
        let entry = self.entries.remove(&number)?;
        self.expiries.remove(&(entry.expires, number));
        let numbers = self.instances.get_mut(&entry.instance)?;
        numbers.remove(numbers.binary_search(&number).ok()?);
        if numbers.is_empty() {
            self.instances.remove(&entry.instance);
        }
        Some(entry.place)
    }
}

/// Takes out of `records` those that have expired or are past the depth, and gives their numbers.
pub(super) fn prune(records: &mut Vec<Record>, history: History, now: Timestamp) -> Vec<i64> {
    let mut later = HashMap::<KeyHash, u32>::new();
    records.iter().for_each(|record| *later.entry(record.instance).or_default() += 1);
    let mut removed = Vec::new();
    records.retain(|record| {
        let later = later.entry(record.instance).or_default();
        *later -= 1;
        let is_replaced = matches!(history, History::KeepLast(depth) if *later >= depth);
        let goes = is_replaced || record.expires <= now;
        removed.extend(goes.then_some(record.number));
        !goes
    });
    removed
}

//! The samples that a reader holds for its application, and the state of their instances.

use crate::change::Change;
use crate::context::Map;
use crate::deadlines::Deadlines;
use crate::ledger::Ledger;
use crate::*;
use petrel_buffer::Payload;
use smallvec::SmallVec;
use std::collections::{hash_map, VecDeque};
use std::time::Duration;

/// What became of a sample that was offered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    Added,
    /// In place of an older one, which was unread.
    Displaced,
    /// By ownership, order, rate or lifespan.
    Filtered,
    Rejected,
}

/// The writer of a sample.
#[derive(Clone, Copy)]
pub(super) struct Author {
    pub guid: Guid,
    pub strength: i32,
}

struct Entry {
    sample: Sample,
    expires: Moment,
}

#[derive(Default)]
struct Instance {
    /// The reception numbers of its samples. Left empty for the one instance of a keyless topic.
    samples: VecDeque<i64>,
    /// Its serialized key, for the samples without data that come without one.
    key: Option<Payload>,
    state: InstanceState,
    was_seen: bool,
    writers: SmallVec<[Guid; 1]>,
    owner: Option<Author>,
    newest: Option<(Timestamp, Guid)>,
    accepted: Option<Moment>,
}

pub(super) struct Cache {
    qos: Box<Qos>,
    /// Discovery takes every change as it comes, and keeps its own instances.
    is_builtin: bool,
    /// `None` for a keyless topic, which has only `single`.
    instances: Option<Map<KeyHash, Instance>>,
    single: Instance,
    entries: Ledger<Entry>,
    bytes: usize,
    received: i64,
    pub unread: usize,
    /// Counts the changes of an instance's state, and the samples that were read and pushed out.
    pub state_changes: u64,
    pub deadlines: Deadlines,
    /// No later than the first end of a lifespan.
    pub expiry: Moment,
}

fn limit(most: Option<u32>) -> usize {
    most.map_or(usize::MAX, |most| most as usize)
}

/// Puts the present state of its instance into a sample's info.
#[inline]
fn with_state<'a>(
    sample: &'a mut Sample,
    instances: &Option<Map<KeyHash, Instance>>,
    single: &Instance,
) -> &'a Sample {
    let instance = instances.as_ref().and_then(|all| all.get(&sample.info.instance));
    let Instance { state, was_seen, .. } = instance.unwrap_or(single);
    (sample.info.instance_state, sample.info.is_new_instance) = (*state, !was_seen);
    sample
}

impl Cache {
    pub fn new(qos: &Qos, entity: EntityId) -> Self {
        let is_builtin = entity.is_builtin();
        Self {
            is_builtin,
            qos: Box::new(Qos { user_data: Vec::new(), ..qos.clone() }),
            instances: (entity.is_keyed() && !is_builtin).then(Map::default),
            single: Instance::default(),
            entries: Ledger::default(),
            bytes: 0,
            received: 0,
            unread: 0,
            state_changes: 0,
            deadlines: Deadlines::new(qos.deadline),
            expiry: Moment::NEVER,
        }
    }

    #[inline]
    fn instance(&mut self, key: KeyHash) -> &mut Instance {
        match &mut self.instances {
            Some(instances) => instances.entry(key).or_default(),
            None => &mut self.single,
        }
    }

    #[inline]
    fn count(&self, key: KeyHash) -> usize {
        match &self.instances {
            Some(instances) => instances.get(&key).map_or(0, |instance| instance.samples.len()),
            None => self.entries.len(),
        }
    }

    /// Whether held samples should come in now. Near the byte bound they wait, to come in a batch.
    #[inline]
    pub fn wants_more(&self) -> bool {
        self.qos.history != History::KeepAll
            || self.bytes < limits::READER_QUEUE_BYTES - (256 << 10)
    }

    /// Whether a sample of this instance can be added before the application takes some.
    #[inline]
    pub fn has_room(&self, key: KeyHash) -> bool {
        let has_slot = self.entries.len() < limit(self.qos.limits.max_samples);
        match self.qos.history {
            History::KeepLast(depth) => has_slot || self.count(key) >= depth as usize,
            History::KeepAll => {
                has_slot
                    && self.bytes < limits::READER_QUEUE_BYTES
                    && self.count(key) < limit(self.qos.limits.max_samples_per_instance)
            }
        }
    }

    #[inline]
    pub fn add(
        &mut self,
        author: Author,
        mut change: Change,
        key_of: impl FnOnce(&Payload) -> Option<Payload>,
        arrival: Timestamp,
        now: Moment,
    ) -> Outcome {
        let key = change.key.filter(|_| self.instances.is_some()).unwrap_or_default();
        if change.expires <= now {
            return Outcome::Filtered;
        }
        if let Some(instances) = &mut self.instances {
            let most = limit(self.qos.limits.max_instances).min(limits::INSTANCES);
            let has_room = instances.len() < most;
            let instance = match instances.entry(key) {
                hash_map::Entry::Occupied(known) => known.into_mut(),
                _ if change.kind == ChangeKind::Unregister => return Outcome::Filtered,
                hash_map::Entry::Vacant(new) if has_room => new.insert(Instance::default()),
                _ => return Outcome::Rejected,
            };
            match (&instance.key, change.kind) {
                (None, ChangeKind::Write) => instance.key = key_of(&change.payload),
                (Some(key), _) if change.payload.is_empty() => change.payload = key.clone(),
                _ => {}
            }
        }
        if !self.is_builtin && !self.update_instance(key, author, &change, now) {
            self.forget_if_over(key);
            return Outcome::Filtered;
        }
        let info = SampleInfo {
            writer: author.guid,
            sequence: change.sequence,
            source_timestamp: change.timestamp,
            reception_timestamp: arrival,
            instance: change.key.unwrap_or_default(),
            kind: change.kind,
            request: change.request.unwrap_or_default(),
            ..SampleInfo::default()
        };
        self.push(Sample { payload: change.payload, info }, change.expires)
    }

    /// Answers whether the application is to see the change.
    #[inline]
    fn update_instance(
        &mut self,
        key: KeyHash,
        author: Author,
        change: &Change,
        now: Moment,
    ) -> bool {
        let Qos { ownership, destination_order, minimum_separation, .. } = *self.qos;
        let is_keyed = self.instances.is_some();
        let instance = self.instance(key);
        if change.kind.unregisters() {
            instance.writers.retain(|writer| *writer != author.guid);
        } else if is_keyed && !instance.writers.contains(&author.guid) {
            instance.writers.push(author.guid);
        }
        if ownership == Ownership::Exclusive {
            let rank = |author: Author| (author.strength, std::cmp::Reverse(author.guid));
            let outranks = |owner: Author| owner.guid != author.guid && rank(owner) > rank(author);
            if instance.owner.is_some_and(outranks) {
                return false;
            }
            instance.owner = (!change.kind.unregisters()).then_some(author);
        }
        if destination_order == DestinationOrder::BySource {
            let place = Some((change.timestamp, author.guid));
            if place < instance.newest {
                return false;
            }
            instance.newest = place;
        }
        let state = match change.kind {
            ChangeKind::Write => InstanceState::Alive,
            kind if kind.disposes() => InstanceState::Disposed,
            _ if instance.writers.is_empty() && instance.state == InstanceState::Alive => {
                InstanceState::NoWriters
            }
            _ => return false,
        };
        let has_changed = std::mem::replace(&mut instance.state, state) != state;
        if state != InstanceState::Alive {
            self.deadlines.forget(key);
            self.state_changes += 1;
            return has_changed;
        }
        instance.was_seen &= !has_changed;
        let is_too_soon = minimum_separation > Duration::ZERO
            && instance.accepted.is_some_and(|accepted| now - accepted < minimum_separation);
        if !is_too_soon {
            instance.accepted = Some(now);
        }
        self.deadlines.renew(key, now);
        self.state_changes += u64::from(has_changed);
        !is_too_soon
    }

    #[inline]
    fn push(&mut self, mut sample: Sample, expires: Moment) -> Outcome {
        let (key, is_data) = (sample.info.instance, sample.info.kind == ChangeKind::Write);
        self.received += 1;
        sample.info.reception_sequence = self.received as u64;
        self.bytes += sample.payload.len() + limits::SAMPLE_OVERHEAD;
        self.unread += 1;
        self.expiry = self.expiry.min(expires);
        self.entries.push(self.received, Entry { sample, expires });
        if let Some(instances) = &mut self.instances {
            instances.entry(key).or_default().samples.push_back(self.received);
        }
        let History::KeepLast(depth) = self.qos.history else { return Outcome::Added };
        // News of an instance's end does not push out its last data.
        let depth = depth as usize + usize::from(!is_data);
        let mut outcome = Outcome::Added;
        while self.count(key) > depth {
            let oldest = match self.instances.is_some() {
                true => self.instance(key).samples.front().copied(),
                false => self.entries.first().map(|first| first.0),
            };
            let Some(old) = oldest.and_then(|oldest| self.remove(oldest)) else { break };
            if !old.info.was_read {
                outcome = Outcome::Displaced;
            } else {
                self.state_changes += 1;
            }
        }
        outcome
    }

    #[inline]
    fn remove(&mut self, number: i64) -> Option<Sample> {
        let sample = self.entries.remove(number)?.sample;
        self.bytes -= sample.payload.len() + limits::SAMPLE_OVERHEAD;
        self.unread -= usize::from(!sample.info.was_read);
        if self.instances.is_some() {
            let samples = &mut self.instance(sample.info.instance).samples;
            samples.binary_search(&number).ok().and_then(|position| samples.remove(position));
            self.forget_if_over(sample.info.instance);
        }
        Some(sample)
    }

    fn forget_if_over(&mut self, key: KeyHash) {
        let is_over = |old: &Instance| old.samples.is_empty() && old.writers.is_empty();
        if let Some(instances) =
            self.instances.as_mut().filter(|all| all.get(&key).is_some_and(is_over))
        {
            instances.remove(&key);
            self.deadlines.forget(key);
        }
    }

    #[inline]
    pub fn take(&mut self) -> Option<Sample> {
        self.entries.upcoming().into_iter().for_each(|entry| entry.sample.payload.prefetch());
        let (number, entry) = self.entries.first()?;
        let instance = self.instance(entry.sample.info.instance);
        let (state, was_seen) = (instance.state, std::mem::replace(&mut instance.was_seen, true));
        let mut sample = self.remove(number)?;
        (sample.info.instance_state, sample.info.is_new_instance) = (state, !was_seen);
        Some(sample)
    }

    pub fn select(
        &mut self,
        take: bool,
        max: usize,
        mut wanted: impl FnMut(&Sample) -> bool,
    ) -> Vec<Sample> {
        let mut chosen = Vec::new();
        for Entry { sample, .. } in self.entries.iter_mut() {
            if chosen.len() == max {
                break;
            }
            if wanted(with_state(sample, &self.instances, &self.single)) {
                chosen.push(sample.clone());
                self.unread -= usize::from(!std::mem::replace(&mut sample.info.was_read, true));
            }
        }
        for Sample { info, .. } in &chosen {
            self.instance(info.instance).was_seen = true;
        }
        for sample in chosen.iter().filter(|_| take) {
            self.remove(sample.info.reception_sequence as i64);
        }
        chosen
    }

    pub fn has_any(&mut self, wanted: &dyn Fn(&Sample) -> bool) -> bool {
        let Self { entries, instances, single, .. } = self;
        entries.iter_mut().any(|entry| wanted(with_state(&mut entry.sample, instances, single)))
    }

    pub fn has_newest(&self, wanted: &dyn Fn(&Sample) -> bool) -> bool {
        self.entries.get(self.received).is_some_and(|entry| {
            wanted(with_state(&mut entry.sample.clone(), &self.instances, &self.single))
        })
    }

    /// Drops the samples whose lifespan is over.
    pub fn expire(&mut self, now: Moment) {
        if now < self.expiry {
            return;
        }
        self.expiry = Moment::NEVER;
        let mut over = SmallVec::<[i64; 16]>::new();
        for entry in self.entries.iter() {
            match entry.expires <= now {
                true => over.push(entry.sample.info.reception_sequence as i64),
                false => self.expiry = self.expiry.min(entry.expires),
            }
        }
        over.into_iter().for_each(|number| drop(self.remove(number)));
    }

    /// Returns how many deadlines were missed. An owner that misses one loses its instance.
    pub fn check_deadlines(&mut self, now: Moment) -> i64 {
        let Self { deadlines, instances, single, .. } = self;
        deadlines.expire(now, |key| {
            instances.as_mut().and_then(|all| all.get_mut(&key)).unwrap_or(&mut *single).owner =
                None;
        })
    }

    /// A writer has gone or lost its liveliness. Returns how many instances that left without a
    /// writer; each gets a sample, with its key or else `empty`, that says so.
    pub fn drop_writer(&mut self, writer: Guid, empty: &Payload, arrival: Timestamp) -> usize {
        let is_other = |owner: &Author| owner.guid != writer;
        self.single.owner = self.single.owner.filter(is_other);
        let (mut orphans, mut left) = (Vec::new(), Vec::new());
        for (key, instance) in self.instances.iter_mut().flatten() {
            let Some(index) = instance.writers.iter().position(|known| *known == writer) else {
                continue;
            };
            instance.writers.swap_remove(index);
            instance.owner = instance.owner.filter(is_other);
            if instance.writers.is_empty() && instance.state == InstanceState::Alive {
                instance.state = InstanceState::NoWriters;
                orphans.push(*key);
            } else {
                left.push(*key);
            }
        }
        left.into_iter().for_each(|key| self.forget_if_over(key));
        orphans.sort_unstable();
        for &instance in &orphans {
            self.deadlines.forget(instance);
            let info = SampleInfo {
                writer,
                instance,
                kind: ChangeKind::Unregister,
                source_timestamp: arrival,
                reception_timestamp: arrival,
                ..SampleInfo::default()
            };
            let payload = self.instance(instance).key.as_ref().unwrap_or(empty).clone();
            self.push(Sample { payload, info }, Moment::NEVER);
        }
        orphans.len()
    }

    pub fn shrink(&mut self) {
        self.entries.shrink();
    }
}

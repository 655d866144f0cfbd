//! The history that the writers of one topic share, and the protocol writers that serve it.
//!
//! Each sample is served by exactly one protocol writer, which is why no reader gets it twice. That
//! writer stays in the domain when its handle is dropped, until it has nothing left to serve.

use super::backend::{Backend, Record, SeriesName};
use super::index::{prune, Index, Place, NEVER};
use crate::runtime::{Driver, Runtime};
use crate::{Error, Result};
use parking_lot::Mutex;
use petrel_buffer::{HeapPool, Payload};
use petrel_rtps::{
    ChangeKind, EndpointConfig, KeptWriter, Observer, Participant, Qos, Timestamp, WriteOptions,
    INFINITE,
};
use petrel_transport::clock;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

/// Its lock nests inside discovery's and outside a writer's. No listener runs under it.
pub(super) struct Series {
    name: SeriesName,
    backend: Arc<dyn Backend>,
    protocol: Arc<Participant>,
    heap: Arc<HeapPool>,
    driver: Weak<Driver>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    index: Index,
    authors: BTreeMap<u64, Author>,
    last_author: u64,
    /// Read ahead, so that discovery does not wait for the disk.
    unclaimed: Option<Vec<Record>>,
}

struct Author {
    writer: KeptWriter,
    config: EndpointConfig,
    has_handle: bool,
    samples: usize,
}

impl Author {
    fn is_free_for(&self, config: &EndpointConfig) -> bool {
        !self.has_handle
            && (&self.config.qos, &self.config.parameters) == (&config.qos, &config.parameters)
            && self.config.veto.is_none()
            && config.veto.is_none()
    }
}

impl State {
    fn add(&mut self, record: &Record, place: Place) {
        self.index.insert(record, place);
        self.authors.entry(place.author).and_modify(|author| author.samples += 1);
    }

    fn remove(&mut self, number: i64) {
        let Some(place) = self.index.remove(number) else { return };
        self.authors.entry(place.author).and_modify(|author| {
            author.writer.forget(place.sequence);
            author.samples -= 1;
        });
    }

    /// Takes out the authors that are `done` and have no handle.
    fn retire(&mut self, done: impl Fn(&Author) -> bool) -> Vec<KeptWriter> {
        let mut retired = Vec::new();
        self.authors.retain(|_, author| {
            let goes = !author.has_handle && done(author);
            retired.extend(goes.then(|| author.writer.clone()));
            !goes
        });
        retired
    }
}

impl Series {
    pub fn new(name: SeriesName, backend: Arc<dyn Backend>, runtime: &Runtime) -> Self {
        let (protocol, heap) = (runtime.protocol().clone(), runtime.heap().clone());
        let driver = Arc::downgrade(runtime.driver());
        Self { name, backend, protocol, heap, driver, state: Mutex::default() }
    }

    /// Gives a new handle its protocol writer: if it can, the one that an earlier handle left, so
    /// that readers see one unbroken sequence.
    pub fn join(
        self: Arc<Self>,
        config: EndpointConfig,
        observer: Arc<dyn Observer>,
    ) -> Result<Kept> {
        let mut state = self.state.lock();
        // Only the latest can go on without putting new samples ahead of old ones.
        let latest = state.authors.iter_mut().rev().find(|(_, author)| !author.has_handle);
        if let Some((&id, author)) = latest.filter(|(_, author)| author.is_free_for(&config)) {
            author.has_handle = true;
            let writer = author.writer.clone();
            drop(state);
            writer.adopt(observer);
            return Ok(Kept { series: self, author: id, writer });
        }
        if state.authors.is_empty() {
            state.unclaimed = Some(self.backend.load(&self.name, &self.heap)?);
        }
        drop(state);
        let mut retired = Vec::new();
        let enrolled = self.protocol.create_kept_writer(&config, observer, |writer| {
            self.enrol(writer, &config, &mut retired).map(|author| (author, writer.clone()))
        });
        self.delete(retired);
        enrolled.map(|(author, writer)| Kept { series: self, author, writer })
    }

    /// A new writer takes the whole history over, unless a reader could then get it twice.
    fn enrol(
        &self,
        writer: &KeptWriter,
        config: &EndpointConfig,
        retired: &mut Vec<KeptWriter>,
    ) -> Result<u64> {
        let mut state = self.state.lock();
        state.last_author += 1;
        let (id, unclaimed) = (state.last_author, state.unclaimed.take());
        let mut author =
            Author { writer: writer.clone(), config: config.clone(), has_handle: true, samples: 0 };
        // Discovery's lock is held, so none of them gains a reader meanwhile.
        if state.authors.values().all(|old| !old.has_handle && old.writer.0.matched_count() == 0) {
            let mut records =
                unclaimed.map_or_else(|| self.backend.load(&self.name, &self.heap), Ok)?;
            let now = clock::wall_time();
            let removed = prune(&mut records, config.qos.history, now);
            let mut index = Index::default();
            for record in &records {
                let (key, timestamp) = (Some(record.instance), Some(record.timestamp));
                let options = WriteOptions { kind: record.kind, key, timestamp };
                let sequence = writer.restore(&record.payload, options, left(record, now))?;
                index.insert(record, Place { author: id, sequence });
            }
            self.backend.commit(&self.name, None, &removed)?;
            (state.index, author.samples) = (index, records.len());
            *retired = state.retire(|_| true);
        }
        state.authors.insert(id, author);
        Ok(id)
    }

    fn delete(&self, retired: Vec<KeptWriter>) {
        for writer in retired {
            self.protocol.delete_writer(&writer.0);
            self.driver.upgrade().iter().for_each(|driver| driver.builtin_conditions.trigger());
        }
    }
}

fn left(record: &Record, now: Timestamp) -> Duration {
    match record.expires {
        NEVER => INFINITE,
        end => Duration::from_nanos(end.0.saturating_sub(now.0).unsigned_abs()),
    }
}

/// A writer handle's share in a series.
pub(crate) struct Kept {
    series: Arc<Series>,
    author: u64,
    writer: KeptWriter,
}

impl Kept {
    pub fn protocol(&self) -> Arc<petrel_rtps::Writer> {
        self.writer.0.clone()
    }

    /// Stores a sample and then sends it, so that no reader has one that a crash could undo.
    pub fn write(&self, payload: &Payload, options: WriteOptions, qos: &Qos) -> Result {
        let Series { name, backend, state, .. } = &*self.series;
        let mut state = state.lock();
        let mut admitted = self.writer.admit(payload, options).map_err(Error::from)?;
        let (WriteOptions { kind, key, timestamp }, now) = (admitted.options(), clock::wall_time());
        let lifespan = i64::try_from(qos.lifespan.as_nanos()).unwrap_or(i64::MAX);
        let record = Record {
            number: state.index.next_number(),
            kind,
            instance: key.unwrap_or_default(),
            timestamp: timestamp.unwrap_or(now),
            expires: Timestamp(now.0.saturating_add(lifespan)),
            payload: admitted.payload().clone(),
        };
        let added = matches!(kind, ChangeKind::Write | ChangeKind::Dispose).then_some(&record);
        let removed = state.index.displaced_by(&record, self.author, qos.history, now);
        backend.commit(name, added, &removed)?;
        // In this order, so that a reader that matches between the two finds no empty history.
        let place = Place { author: self.author, sequence: admitted.publish() };
        removed.into_iter().for_each(|number| state.remove(number));
        added.into_iter().for_each(|record| state.add(record, place));
        let retired = state.retire(|author| author.samples == 0);
        drop(state);
        drop(admitted);
        self.series.delete(retired);
        Ok(())
    }

    /// Call in place of deleting the protocol writer.
    pub fn leave(&self) {
        let mut state = self.series.state.lock();
        state.authors.entry(self.author).and_modify(|author| author.has_handle = false);
        let retired = state.retire(|author| author.samples == 0);
        drop(state);
        self.series.delete(retired);
    }
}

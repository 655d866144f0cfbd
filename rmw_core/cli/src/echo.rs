//! `petrel echo`: prints the samples of a topic whose type it learns from a writer.

use crate::ros::{self, Name};
use crate::terminal::{self, Page, Style, TICK};
use crate::{session, Result};
use parking_lot::{Condvar, Mutex};
use petrel_cdr::StructType;
use petrel_dds::xtypes::{self, LookupError, Value};
use petrel_dds::*;
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long a writer may take to show up before the user is told, and to send its type.
const PATIENCE: Duration = Duration::from_secs(5);
/// For a burst, such as a writer's history. Keep-all would hold writers back.
const DEPTH: u32 = 10_000;
/// What may wait for a slow terminal, and the least that a sample counts for.
const BACKLOG_BYTES: usize = 64 << 20;
const LEAST_BYTES: usize = 4096;

type Publications = BuiltinReader<EndpointData>;

/// The newest samples that have not been printed. A history would bound only their number.
#[derive(Default)]
struct Backlog {
    samples: VecDeque<Sample>,
    bytes: usize,
    has_skipped: bool,
}

impl Backlog {
    fn push(&mut self, sample: Sample) {
        while self.bytes >= BACKLOG_BYTES && self.pop().is_some() {
            self.has_skipped = true;
        }
        self.bytes += sample.payload.len().max(LEAST_BYTES);
        self.samples.push_back(sample);
    }

    fn pop(&mut self) -> Option<Sample> {
        let sample = self.samples.pop_front()?;
        self.bytes -= sample.payload.len().max(LEAST_BYTES);
        Some(sample)
    }
}

/// Moves the reader's samples to a backlog as they come, and tells of each.
fn collect(reader: &Arc<Reader>) -> Result<Arc<(Mutex<Backlog>, Condvar)>> {
    let shared = Arc::<(Mutex<Backlog>, Condvar)>::default();
    let (source, target) = (Arc::downgrade(reader), shared.clone());
    let listener = move |_| {
        while let Some(sample) = source.upgrade().and_then(|reader| reader.take().ok()?) {
            target.0.lock().push(sample);
            target.1.notify_one();
        }
    };
    reader.endpoint().set_listener(Status::DataAvailable, Some(Arc::new(listener)))?;
    Ok(shared)
}

pub fn run(config: ParticipantConfig, wanted: &str, mut count: u64, json: bool) -> Result {
    let participant = session::join(config)?;
    let publications = participant.discovery().publications()?;
    let Some((first, ty)) = find_writer(&participant, &publications, wanted)? else {
        return Ok(());
    };
    let reader = Arc::new(subscribe(&participant, &first, publications.read()?, &ty)?);
    let (backlog, has_grown) = &*collect(&reader)?;
    // Writers may have different definitions under one name. Not all of them offer theirs.
    let mut types = HashMap::new();
    let type_of = |guid| {
        let writer = publications.read().ok()?.into_iter().find(|writer| writer.guid == guid)?;
        fetch_type(&participant, &writer).ok()
    };
    let (mut has_failed, mut has_told) = (false, false);
    while count > 0 && !terminal::is_interrupted() {
        let mut backlog = backlog.lock();
        let Some(Sample { payload, info }) = backlog.pop() else {
            has_grown.wait_for(&mut backlog, TICK);
            continue;
        };
        let has_skipped = backlog.has_skipped;
        drop(backlog);
        let own_type = types.entry(info.writer).or_insert_with(|| type_of(info.writer));
        match xtypes::decode(own_type.as_ref().unwrap_or(&ty), payload.view()) {
            Ok(value) => {
                count -= 1;
                print(&value, json)?;
            }
            Err(error) if !std::mem::replace(&mut has_failed, true) => {
                terminal::remark(&format!("skipping samples that cannot be decoded: {error}"));
            }
            Err(_) => {}
        }
        if !has_told && (has_skipped || reader.endpoint().traffic()?.overwritten > 0) {
            has_told = true;
            terminal::remark("samples come faster than they can be printed, so some are skipped");
        }
    }
    Ok(())
}

/// In steps, so that an interruption is noticed.
fn fetch_type(
    participant: &Participant,
    writer: &EndpointData,
) -> petrel_dds::Result<Arc<StructType>> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match participant.fetch_type(writer, TICK) {
            Err(Error::Lookup(LookupError::NoAnswer))
                if Instant::now() < deadline && !terminal::is_interrupted() => {}
            outcome => return outcome,
        }
    }
}

/// Waits for a writer, and fetches its type. `None` if it was interrupted.
fn find_writer(
    participant: &Participant,
    publications: &Publications,
    wanted: &str,
) -> Result<Option<(Arc<EndpointData>, Arc<StructType>)>> {
    // The reader must suit all the writers that are there already.
    if !terminal::sleep(session::QUIET) {
        return Ok(None);
    }
    let writers = || -> Result<Vec<_>> {
        let all = publications.read()?.into_iter();
        Ok(all.filter(|data| Name::of(&data.topic).is(wanted)).collect())
    };
    let mut impatient = Some(Instant::now() + PATIENCE);
    while writers()?.is_empty() {
        if impatient.is_some_and(|time| Instant::now() > time) {
            impatient = None;
            terminal::remark(&format!(
                "waiting for a writer of {wanted}; `petrel ls` lists the topics"
            ));
        }
        if !terminal::sleep(TICK) {
            return Ok(None);
        }
    }
    // Discovery may be about to bring a writer that does offer the type.
    let deadline = Instant::now() + session::QUIET;
    let mut failure = String::new();
    while Instant::now() < deadline && terminal::sleep(TICK) {
        for writer in writers()? {
            match fetch_type(participant, &writer) {
                Ok(ty) => return Ok(Some((writer, ty))),
                Err(error) => failure = explain(&writer, error),
            }
        }
    }
    match failure.is_empty() {
        _ if terminal::is_interrupted() => Ok(None),
        true => Err(format!("the writer of {wanted} left before its type was fetched").into()),
        false => Err(failure.into()),
    }
}

fn explain(writer: &EndpointData, error: Error) -> String {
    let (Name { kind, name, .. }, type_name) =
        (Name::of(&writer.topic), ros::type_name(&writer.type_name));
    match error {
        Error::Lookup(LookupError::NotAnnounced) if kind == ros::Kind::Topic => format!(
            "{name} is a ROS topic, and its publisher does not offer the type {type_name} through \
             TypeLookup; use `ros2 topic echo {name}`"
        ),
        error => format!("cannot learn {type_name}, the type of {name}: {error}"),
    }
}

/// A name that fits a pattern of partitions, since a pattern never matches another.
fn example(pattern: &str) -> String {
    let (mut name, mut rest) = (String::new(), pattern.chars());
    while let Some(character) = rest.next() {
        match character {
            '*' => {}
            '?' => name.push('_'),
            '[' => {
                let set: String = rest.by_ref().take_while(|each| *each != ']').collect();
                name.extend(set.chars().next().map(|first| if first == '!' { '~' } else { first }));
            }
            _ => name.push(character),
        }
    }
    name
}

/// A reader that asks for no more than `writer` and the others of its topic offer.
fn subscribe(
    participant: &Participant,
    writer: &EndpointData,
    mut others: Vec<Arc<EndpointData>>,
    ty: &Arc<StructType>,
) -> Result<Reader> {
    others.retain(|other| other.topic == writer.topic && other.type_name == writer.type_name);
    let offers = || others.iter().map(|other| &other.qos).chain([&writer.qos]);
    let qos = Qos {
        reliability: offers().map(|offer| offer.reliability).fold(Reliability::Reliable, Ord::min),
        durability: offers()
            .map(|offer| offer.durability)
            .fold(Durability::TransientLocal, Ord::min),
        ownership: writer.qos.ownership,
        latency_budget: INFINITE,
        history: History::KeepLast(DEPTH),
        representations: vec![Representation::XCDR1, Representation::XCDR2],
        ..Qos::default()
    };
    let names = offers().flat_map(|offer| &offer.partitions).map(|pattern| example(pattern));
    let partitions = Vec::from_iter(names.chain([String::new()]).collect::<BTreeSet<_>>());
    let topic = Topic::dynamic(&writer.topic, &writer.type_name, ty.clone())?;
    let subscriber = participant.subscriber(GroupConfig { partitions, ..GroupConfig::default() });
    Ok(subscriber.reader(&topic, qos.into())?)
}

fn print(value: &Value, json: bool) -> std::io::Result<()> {
    if json {
        return terminal::print_json(value);
    }
    let mut page = Page::default();
    write_members(&mut page, value, "");
    page.line(Style::Plain, "---");
    page.print()
}

/// A line for each member, with nested structs indented.
fn write_members(page: &mut Page, value: &Value, indent: &str) {
    let Value::Struct(members) = value else { return };
    for (name, member) in members {
        if let Value::Struct(_) = member {
            page.line(Style::Plain, format!("{indent}{name}:"));
            write_members(page, member, &format!("{indent}  "));
        } else {
            page.line(Style::Plain, format!("{indent}{name}: {member}"));
        }
    }
}

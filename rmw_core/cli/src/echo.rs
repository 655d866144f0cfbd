//! `petrel echo`: prints the samples of a topic whose type it learns from a writer.

use crate::ros::{self, Name};
use crate::terminal::{self, Page, Style, TICK};
use crate::{session, Result};
use petrel_cdr::StructType;
use petrel_dds::xtypes::{self, LookupError, Value};
use petrel_dds::*;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long a writer may take to show up before the user is told, and to send its type.
const PATIENCE: Duration = Duration::from_secs(5);
/// A slow terminal must not hold a writer back, so the history is deep but keep-last.
const DEPTH: u32 = 10_000;

pub fn run(config: ParticipantConfig, wanted: &str, mut count: u64, json: bool) -> Result {
    let participant = session::join(config)?;
    let Some((writer, ty)) = find_writer(&participant, wanted)? else { return Ok(()) };
    let reader = subscribe(&participant, &writer, &ty)?;
    let (mut has_failed, mut has_skipped) = (false, false);
    while count > 0 && !terminal::is_interrupted() {
        let Some(sample) = reader.take()? else {
            reader.endpoint().condition().wait_for(Status::DataAvailable, Some(TICK))?;
            continue;
        };
        match xtypes::decode(&ty, sample.payload.view()) {
            Ok(value) => {
                count -= 1;
                print(&value, json)?;
            }
            Err(error) if !std::mem::replace(&mut has_failed, true) => {
                terminal::remark(&format!("skipping samples that cannot be decoded: {error}"));
            }
            Err(_) => {}
        }
        if !has_skipped && reader.endpoint().traffic()?.overwritten > 0 {
            has_skipped = true;
            terminal::remark("samples come faster than they can be printed, so some are skipped");
        }
    }
    Ok(())
}

/// Waits for a writer, and fetches its type. `None` if it was interrupted.
fn find_writer(
    participant: &Participant,
    wanted: &str,
) -> Result<Option<(Arc<EndpointData>, Arc<StructType>)>> {
    let publications = participant.discovery().publications()?;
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
            match participant.fetch_type(&writer, PATIENCE) {
                Ok(ty) => return Ok(Some((writer, ty))),
                Err(error) => failure = explain(&writer, error),
            }
        }
    }
    match failure.is_empty() {
        true if terminal::is_interrupted() => Ok(None),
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

/// A reader that asks for what this writer offers, and no more.
fn subscribe(
    participant: &Participant,
    writer: &EndpointData,
    ty: &Arc<StructType>,
) -> Result<Reader> {
    let offer = &writer.qos;
    let qos = Qos {
        reliability: offer.reliability,
        durability: offer.durability.min(Durability::TransientLocal),
        ownership: offer.ownership,
        latency_budget: INFINITE,
        history: History::KeepLast(DEPTH),
        representations: vec![Representation::XCDR1, Representation::XCDR2],
        ..Qos::default()
    };
    // A pattern never matches another, so the default partition is there for a writer's `*`.
    let partitions = offer.partitions.iter().cloned().chain([String::new()]).collect();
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

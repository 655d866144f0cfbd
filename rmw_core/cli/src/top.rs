//! `petrel top`: the traffic of this host's Petrel processes, from their own counters. It does not
//! join the domain.

use crate::ros::{self, Name};
use crate::system::Answers;
use crate::terminal::{self, counted, listed, Page, Style};
use crate::Result;
use petrel_dds::report::EndpointReport;
use petrel_dds::Traffic;
use serde_json::{json, Value};
use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::time::{Duration, Instant};

/// A process that answers later misses one update.
const PATIENCE: Duration = Duration::from_millis(500);

/// In a second.
#[derive(Clone, Copy, Default)]
struct Rate {
    samples: f64,
    bytes: f64,
}

#[derive(Default)]
struct Row {
    writers: usize,
    readers: usize,
    /// By all writers together.
    sent: Rate,
    /// By the reader that gets most.
    received: Rate,
    totals: Traffic,
    is_losing: bool,
    processes: BTreeSet<String>,
}

impl Row {
    fn add(&mut self, endpoint: &EndpointReport, before: Traffic, seconds: f64) {
        let now = endpoint.traffic;
        let rate = |now: u64, before| now.saturating_sub(before) as f64 / seconds;
        let (samples, bytes) = (rate(now.samples, before.samples), rate(now.bytes, before.bytes));
        if endpoint.guid.entity.is_writer() {
            self.writers += 1;
            self.sent =
                Rate { samples: self.sent.samples + samples, bytes: self.sent.bytes + bytes };
        } else {
            self.readers += 1;
            let Rate { samples: most, bytes: most_bytes } = self.received;
            self.received = Rate { samples: most.max(samples), bytes: most_bytes.max(bytes) };
        }
        let Traffic { samples, repairs, lost, dropped, overwritten, .. } = &mut self.totals;
        let sums = [samples, repairs, lost, dropped, overwritten].into_iter();
        for (sum, more) in
            sums.zip([now.samples, now.repairs, now.lost, now.dropped, now.overwritten])
        {
            *sum = sum.saturating_add(more);
        }
        self.is_losing |= now.lost > before.lost || now.dropped > before.dropped;
    }

    fn rate(&self) -> Rate {
        let (sent, received) = (self.sent, self.received);
        Rate { samples: sent.samples.max(received.samples), bytes: sent.bytes.max(received.bytes) }
    }
}

/// The busiest come first. Services that have never been called are left out.
fn rows<'a>(now: &'a Answers, before: &Answers, seconds: f64) -> Vec<(Name<'a>, Row)> {
    let mut rows = BTreeMap::<&str, Row>::new();
    for report in now.reports() {
        for endpoint in
            report.endpoints.iter().filter(|endpoint| endpoint.topic != ros::GRAPH_TOPIC)
        {
            let row = rows.entry(&endpoint.topic).or_default();
            row.add(endpoint, before.endpoint(endpoint.guid).unwrap_or(endpoint).traffic, seconds);
            row.processes.insert(format!("{}[{}]", report.program, report.pid));
        }
    }
    let mut rows: Vec<_> = rows.into_iter().map(|(topic, row)| (Name::of(topic), row)).collect();
    rows.retain(|(name, row)| !name.is_service() || row.totals.samples > 0);
    rows.sort_by(|a, b| b.1.rate().bytes.total_cmp(&a.1.rate().bytes));
    rows
}

pub fn run(domain: u32, interval: Duration, count: u64, json: bool) -> Result {
    let mut last = (Instant::now(), Answers::gather(domain, PATIENCE)?);
    terminal::sleep(interval.saturating_sub(last.0.elapsed()));
    for left in (0..count).rev().take_while(|_| !terminal::is_interrupted()) {
        let next = (Instant::now(), Answers::gather(domain, PATIENCE)?);
        let rows = rows(&next.1, &last.1, (next.0 - last.0).as_secs_f64());
        let page = || to_text(domain, &rows, &next.1);
        let mut size = terminal::size();
        match json {
            true => terminal::print_json(&to_json(domain, &rows, &next.1))?,
            false if count == 1 => page().print()?,
            false => page().redraw()?,
        }
        let pause = || interval.saturating_sub(next.0.elapsed()).min(terminal::TICK);
        while left > 0 && !pause().is_zero() && terminal::sleep(pause()) {
            if !json && std::mem::replace(&mut size, terminal::size()) != size {
                page().redraw()?;
            }
        }
        last = next;
    }
    Ok(())
}

fn remarks(answers: &Answers) -> Vec<String> {
    let secured = answers.reports().filter(|report| report.is_secured).count();
    let late = answers.failed_with(ErrorKind::TimedOut).len();
    let others =
        [(secured, "secured participant", "kept quiet"), (late, "participant", "did not answer")];
    let others = others.into_iter().filter(|(count, ..)| *count > 0);
    others
        .map(|(count, noun, what)| format!("{} {what}.", counted(count, noun)))
        .chain(answers.gaps())
        .collect()
}

fn to_json(domain: u32, rows: &[(Name, Row)], answers: &Answers) -> Value {
    let topic = |(name, row): &(Name, Row)| {
        json!({
            "name": name.name,
            "kind": name.kind_word(),
            "writers": row.writers,
            "readers": row.readers,
            "samples_per_second": row.rate().samples,
            "bytes_per_second": row.rate().bytes,
            "lost": row.totals.lost,
            "repairs": row.totals.repairs,
            "dropped": row.totals.dropped,
            "overwritten": row.totals.overwritten,
            "processes": row.processes,
        })
    };
    let topics: Vec<_> = rows.iter().map(topic).collect();
    json!({"domain": domain, "topics": topics, "remarks": remarks(answers)})
}

/// Three figures and a decimal prefix.
fn scaled(mut number: f64) -> String {
    let mut prefixes = ["", "k", "M", "G", "T", "P", "E"].into_iter().peekable();
    while number >= 999.5 && prefixes.len() > 1 {
        number /= 1000.0;
        prefixes.next();
    }
    let decimals = usize::from(number < 99.95 && number != 0.0);
    format!("{number:.decimals$} {}", prefixes.peek().unwrap_or(&""))
}

fn to_text(domain: u32, rows: &[(Name, Row)], answers: &Answers) -> Page {
    let mut page = Page::default();
    let participants = counted(answers.reports().count(), "Petrel participant");
    page.line(Style::Plain, format!("Domain {domain}: {participants} on this host"));
    remarks(answers).iter().for_each(|remark| page.line(Style::Note, remark));
    page.blank();
    let heading =
        ["TOPIC", "PUB", "SUB", "RATE", "BANDWIDTH", "LOST", "REPAIRS", "DROPPED", "PROCESSES"];
    let line = |(name, row): &(Name, Row)| {
        let cells = [
            name.label(),
            row.writers.to_string(),
            row.readers.to_string(),
            format!("{:>9}", scaled(row.rate().samples) + "Hz"),
            format!("{:>10}", scaled(row.rate().bytes) + "B/s"),
            row.totals.lost.to_string(),
            row.totals.repairs.to_string(),
            row.totals.dropped.to_string(),
            listed(&row.processes),
        ];
        (if row.is_losing { Style::Fault } else { Style::Plain }, cells.into())
    };
    let heading = (Style::Heading, heading.map(str::to_owned).into());
    let room = terminal::size().map(|(columns, _)| columns - 1);
    page.figures([heading].into_iter().chain(rows.iter().map(line)).collect(), room);
    page
}

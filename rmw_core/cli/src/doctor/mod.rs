//! `petrel doctor`: names each problem with its topics, its nodes, its cause and its remedy.

mod participants;
mod settings;
mod topics;

use crate::session::Session;
use crate::system::{Endpoint, Member, Pair, System};
use crate::terminal::{self, counted, listed, Page, Style};
use crate::Result;
use petrel_dds::{report, ParticipantConfig};
use serde_json::{json, Value};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Setting,
    Unreachable,
    Multicast,
    Security,
    Type,
    TypeHash,
    Qos,
    Dialect,
    Silent,
    Dropped,
    Fallback,
}

impl Kind {
    /// Its name in JSON, and for a person.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Setting => ("setting", "a variable that ROS nodes read differently"),
            Self::Unreachable => ("unreachable", "announced, but out of reach"),
            Self::Multicast => ("multicast", "multicast does not get through"),
            Self::Security => ("security", "refused by security"),
            Self::Type => ("type_mismatch", "differing types"),
            Self::TypeHash => ("type_hash_mismatch", "differing type hashes"),
            Self::Qos => ("incompatible_qos", "incompatible QoS"),
            Self::Dialect => ("service_dialect", "client and server cannot understand each other"),
            Self::Silent => ("silent", "nothing flows"),
            Self::Dropped => ("dropped_samples", "dropped samples"),
            Self::Fallback => ("udp_fallback", "UDP in place of shared memory"),
        }
    }
}

/// Someone whom a problem concerns.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Party {
    role: &'static str,
    name: String,
    vendor: String,
    host: String,
}

impl Party {
    fn new(role: &'static str, name: String, member: &Member) -> Self {
        Self { role, name, vendor: member.data.vendor.to_string(), host: member.host() }
    }
}

struct Problem {
    kind: Kind,
    /// Otherwise it is worth knowing, but the system may be meant this way.
    is_fault: bool,
    topics: BTreeSet<String>,
    parties: BTreeSet<Party>,
    cause: String,
    remedy: String,
}

impl Problem {
    fn new(kind: Kind, cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        let (topics, parties) = Default::default();
        Self { kind, is_fault: true, topics, parties, cause: cause.into(), remedy: remedy.into() }
    }

    fn fault_if(self, is_fault: bool) -> Self {
        Self { is_fault, ..self }
    }

    fn of_endpoint(mut self, endpoint: Endpoint) -> Self {
        self.topics.insert(crate::ros::Name::of(&endpoint.data.topic).name.to_owned());
        self.parties.insert(Party::new(endpoint.role(), endpoint.owner(), endpoint.member));
        self
    }

    fn of_pair(self, pair: Pair) -> Self {
        self.of_endpoint(pair.writer).of_endpoint(pair.reader)
    }

    fn of_member(mut self, role: &'static str, member: &Member) -> Self {
        let mut names: Vec<_> = member.node_names().into_iter().map(str::to_owned).collect();
        names.extend(names.is_empty().then(|| member.process()));
        self.parties.extend(names.into_iter().map(|name| Party::new(role, name, member)));
        self
    }

    fn to_json(&self) -> Value {
        let party = |Party { role, name, vendor, host }: &Party| json!({"role": role, "name": name, "vendor": vendor, "host": host});
        json!({
            "kind": self.kind.names().0,
            "severity": if self.is_fault { "fault" } else { "note" },
            "topics": self.topics,
            "nodes": self.parties.iter().map(party).collect::<Vec<_>>(),
            "cause": self.cause,
            "remedy": self.remedy,
        })
    }

    fn write(&self, page: &mut Page) {
        let (style, word) =
            if self.is_fault { (Style::Fault, "FAULT") } else { (Style::Note, "NOTE") };
        let place = if self.topics.is_empty() { "" } else { " on " };
        page.line(style, format!("{word}: {}{place}{}", self.kind.names().1, listed(&self.topics)));
        let mut roles = BTreeMap::<_, Vec<_>>::new();
        for Party { role, name, vendor, host } in &self.parties {
            roles.entry(*role).or_default().push(format!("{name} ({vendor} on {host})"));
        }
        let nodes = roles.into_iter().map(|(role, names)| (role, listed(names)));
        for (label, text) in
            nodes.chain([("cause", self.cause.clone()), ("remedy", self.remedy.clone())])
        {
            page.paragraph(&format!("  {label:<10}"), &text);
        }
        page.blank();
    }
}

/// One problem for each cause, however many pairs share it. Faults come first.
fn merge(problems: Vec<Problem>) -> Vec<Problem> {
    let mut merged = BTreeMap::<_, Problem>::new();
    for mut problem in problems {
        // A fallback is one problem, on all the topics that it slows.
        let topic = problem.topics.first().filter(|_| problem.kind != Kind::Fallback).cloned();
        let key = (!problem.is_fault, problem.kind, topic, problem.cause.clone());
        if let Some(mut same) = merged.remove(&key) {
            std::mem::swap(&mut problem, &mut same);
            problem.topics.extend(same.topics);
            problem.parties.extend(same.parties);
        }
        merged.insert(key, problem);
    }
    merged.into_values().collect()
}

/// What the doctor could not see.
fn blind_spots(system: &System) -> Result<Vec<String>> {
    let mut remarks = system.answers.gaps();
    let others: BTreeSet<_> =
        report::local_participants()?.into_iter().map(|each| each.0).collect();
    let others: Vec<_> =
        others.iter().filter(|d| **d != system.domain).map(u32::to_string).collect();
    if !others.is_empty() {
        let domains = listed(others);
        remarks.push(format!("Petrel also runs on this host with ROS_DOMAIN_ID {domains}."));
    }
    if participants::count_secured(system) > 0 {
        remarks.push("The topics of participants that use DDS-Security cannot be seen.".into());
    }
    let has_network =
        system.multicast.as_ref().is_some_and(|heard| !heard.own_addresses.is_empty());
    if has_network && system.hosts().keys().all(Option::is_none) {
        remarks.push(
            "No other host was heard. If you expect one, set ROS_STATIC_PEERS to its address and \
             look again: that shows whether multicast is to blame."
                .into(),
        );
    }
    Ok(remarks)
}

/// Answers whether there is a fault.
pub fn run(
    config: ParticipantConfig,
    wanted: Option<&str>,
    wait: Duration,
    json: bool,
) -> Result<bool> {
    let mut problems = settings::examine(&settings::variable);
    let system =
        Session::new(settings::for_looking(config))?.survey(wait, participants::is_doubtful)?;
    problems.extend(participants::examine(&system));
    problems.extend(topics::examine(&system, wanted));
    let (problems, remarks) = (merge(problems), blind_spots(&system)?);
    let faults = problems.iter().filter(|problem| problem.is_fault).count();
    let nodes = system.members.values().map(|member| member.node_names().len()).sum();
    let printed = if json {
        terminal::print_json(&json!({
            "domain": system.domain,
            "hosts": system.hosts().len(),
            "participants": system.members.len(),
            "nodes": nodes,
            "faults": faults,
            "problems": problems.iter().map(Problem::to_json).collect::<Vec<_>>(),
            "remarks": remarks,
        }))
    } else {
        let mut page = Page::default();
        problems.iter().for_each(|problem| problem.write(&mut page));
        remarks.iter().for_each(|remark| page.paragraph("*", remark));
        let (style, verdict) = match faults {
            0 => (Style::Good, "No fault".into()),
            _ => (Style::Fault, counted(faults, "fault")),
        };
        let seen = [
            (nodes, "node"),
            (system.members.len(), "participant"),
            (system.hosts().len(), "host"),
        ];
        let seen = listed(seen.map(|(count, noun)| counted(count, noun)));
        page.line(style, format!("{verdict} in domain {} ({seen}).", system.domain));
        page.print()
    };
    // The verdict stands even if nobody reads to the end.
    printed.or_else(|error| if faults > 0 { Ok(()) } else { Err(error) })?;
    Ok(faults > 0)
}

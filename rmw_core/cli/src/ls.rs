//! `petrel ls`: who is there, and how they are connected.

use crate::ros::{self, Kind};
use crate::session::Session;
use crate::system::{Endpoint, Member, Pair, System, Topic};
use crate::terminal::{self, listed, plain, Page, Style};
use crate::Result;
use petrel_dds::{Locator, ParticipantConfig, VendorId, Via};
use serde_json::{json, Value};
use std::collections::BTreeSet;
use std::time::Duration;

struct Match<'a> {
    pair: Pair<'a>,
    path: String,
    /// Where a reporting end sends.
    address: Option<Locator>,
    /// Otherwise the match and its path follow from what the two ends announce.
    is_reported: bool,
}

impl<'a> Match<'a> {
    fn of(system: &System, pair: Pair<'a>) -> Option<Self> {
        let Some(reported) = system.answers.path(pair) else {
            let path = pair.is_compatible().then(|| expected_path(pair))?.into();
            return Some(Self { pair, path, address: None, is_reported: false });
        };
        let (path, address) = match reported? {
            Via::Direct => ("in-process".into(), None),
            Via::Local => ("shared memory".into(), None),
            Via::Network(None) => ("no route".into(), None),
            Via::Network(Some(to)) => (format!("{:?}", to.protocol).to_uppercase(), Some(to)),
        };
        Some(Self { pair, path, address, is_reported: true })
    }

    fn all(system: &System, topic: &Topic<'a>) -> Vec<Self> {
        topic.pairs().filter_map(|pair| Self::of(system, pair)).collect()
    }

    fn label(&self) -> String {
        format!("{}{}", self.path, if self.is_reported { "" } else { " (expected)" })
    }
}

fn expected_path(pair: Pair) -> &'static str {
    let (writer, reader) = (pair.writer.member, pair.reader.member);
    let shares_memory = match (writer.data.vendor, reader.data.vendor) {
        (VendorId::PETREL, VendorId::PETREL) => writer.data.prefix.shares_realm(reader.data.prefix),
        vendors => vendors == (VendorId::FAST_DDS, VendorId::FAST_DDS),
    };
    if writer.data.prefix == reader.data.prefix {
        "in-process"
    } else if shares_memory && writer.address() == reader.address() {
        "shared memory"
    } else {
        "UDP"
    }
}

pub fn run(config: ParticipantConfig, wait: Duration, json: bool, dot: bool) -> Result {
    let system = Session::new(config)?.survey(wait, |_| false)?;
    Ok(match (json, dot) {
        (true, _) => terminal::print_json(&to_json(&system)),
        (_, true) => to_dot(&system).print(),
        _ => to_text(&system).print(),
    }?)
}

/// Every node serves its parameters, so a service is shown only if it has a client. Its requests
/// stand for it.
fn is_shown(topic: &Topic) -> bool {
    !topic.name.is_service() || topic.name.kind == Kind::Requests && !topic.writers.is_empty()
}

fn to_text(system: &System) -> Page {
    let mut page = Page::default();
    if system.members.is_empty() {
        page.line(Style::Plain, format!("Nobody is in domain {}.", system.domain));
    }
    for mut members in system.hosts().into_values() {
        members.sort_by_key(|member| (member.node_names(), member.pid()));
        let named =
            members.iter().find(|member| member.host_name().is_some()).unwrap_or(&members[0]);
        let own_name = named.host_name().filter(|_| named.address().is_none());
        let host = own_name.map_or_else(|| named.host(), |name| format!("{name} (this host)"));
        page.line(Style::Heading, format!("Host {host}"));
        let row = |member: &&Member| {
            let nodes = if member.is_secured() {
                "(secured)".into()
            } else {
                member.node_names().join(", ")
            };
            (
                Style::Plain,
                vec![format!("  {}", member.process()), member.data.vendor.to_string(), nodes],
            )
        };
        page.table(members.iter().map(row).collect(), 0..0);
        page.blank();
    }
    for topic in system.topics().iter().filter(|topic| is_shown(topic)) {
        let noun = if topic.name.is_service() { "Service" } else { "Topic" };
        page.line(
            Style::Heading,
            format!("{noun} {}  [{}]", topic.name.name, listed(topic.types())),
        );
        let matches = Match::all(system, topic);
        let row = |each: &Match| {
            let Pair { writer, reader } = each.pair;
            let cells =
                [format!("  {}", writer.owner()), "->".into(), reader.owner(), each.label()];
            (Style::Plain, cells.into())
        };
        page.table(matches.iter().map(row).collect(), 0..0);
        let matched: BTreeSet<_> = matches
            .iter()
            .flat_map(|m| [m.pair.writer.data.guid, m.pair.reader.data.guid])
            .collect();
        for (ends, role) in [&topic.writers, &topic.readers].into_iter().zip(topic.name.roles()) {
            let alone: Vec<_> =
                ends.iter().filter(|end| !matched.contains(&end.data.guid)).collect();
            if !alone.is_empty() {
                page.paragraph(
                    &format!("  unmatched {role}:"),
                    &listed(alone.into_iter().map(Endpoint::owner)),
                );
            }
        }
    }
    page
}

fn to_json(system: &System) -> Value {
    let participant = |member: &&Member| {
        json!({
            "guid_prefix": member.data.prefix.to_string(),
            "vendor": member.data.vendor.to_string(),
            "pid": member.pid(),
            "program": member.program(),
            "secured": member.is_secured(),
            "nodes": member.node_names(),
        })
    };
    let host = |members: &Vec<&Member>| {
        json!({
            "name": members.iter().find_map(|member| member.host_name()),
            "address": members[0].address(),
            "participants": members.iter().map(participant).collect::<Vec<_>>(),
        })
    };
    let endpoint = |end: &Endpoint| {
        let (guid, type_name) = (end.data.guid.to_string(), ros::type_name(&end.data.type_name));
        json!({"guid": guid, "node": end.owner(), "type": type_name})
    };
    let matched = |each: &Match| {
        json!({
            "writer": endpoint(&each.pair.writer),
            "reader": endpoint(&each.pair.reader),
            "path": each.path,
            "address": each.address.map(|locator| locator.address),
            "reported": each.is_reported,
        })
    };
    let topic = |topic: &Topic| {
        json!({
            "name": topic.name.name,
            "kind": topic.name.kind_word(),
            "dds_name": topic.name.dds,
            "writers": topic.writers.iter().map(endpoint).collect::<Vec<_>>(),
            "readers": topic.readers.iter().map(endpoint).collect::<Vec<_>>(),
            "matches": Match::all(system, topic).iter().map(matched).collect::<Vec<_>>(),
        })
    };
    json!({
        "domain": system.domain,
        "hosts": system.hosts().values().map(host).collect::<Vec<_>>(),
        "topics": system.topics().iter().map(topic).collect::<Vec<_>>(),
    })
}

/// A string of the DOT language that shows `text` as it is.
fn quoted(text: &str) -> String {
    format!("\"{}\"", plain(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
}

/// Nodes in a box for each host, and an arrow for each match.
fn to_dot(system: &System) -> Page {
    let id = |member: &Member, name: &str| quoted(&format!("{} {name}", member.data.prefix));
    let mut lines = vec!["digraph petrel {".to_owned(), "  rankdir=LR;".into()];
    for (number, members) in system.hosts().values().enumerate() {
        lines.push(format!("  subgraph cluster_{number} {{"));
        lines.push(format!("    label={};", quoted(&members[0].host())));
        for member in members {
            let ends = member.endpoints.iter().filter(|data| data.topic != ros::GRAPH_TOPIC);
            let mut names: BTreeSet<_> =
                ends.map(|data| Endpoint { data, member }.owner()).collect();
            names.extend(member.node_names().into_iter().map(str::to_owned));
            for name in names {
                let label = quoted(&format!("{name} ({})", member.data.vendor));
                lines.push(format!("    {} [label={label}];", id(member, &name)));
            }
        }
        lines.push("  }".into());
    }
    for topic in system.topics().iter().filter(|topic| is_shown(topic)) {
        let style = if topic.name.is_service() { "dashed" } else { "solid" };
        for each in Match::all(system, topic) {
            let [from, to] =
                [each.pair.writer, each.pair.reader].map(|end| id(end.member, &end.owner()));
            let label = quoted(&format!("{}: {}", topic.name.name, each.label()));
            lines.push(format!("  {from} -> {to} [label={label}, style={style}];"));
        }
    }
    let mut page = Page::default();
    lines.iter().map(String::as_str).chain(["}"]).for_each(|line| page.line(Style::Plain, line));
    page
}

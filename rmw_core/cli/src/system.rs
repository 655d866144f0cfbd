//! A domain at one moment.

use crate::multicast::Heard;
use crate::ros::{self, Name, Node};
use crate::Result;
use petrel_dds::report::{self, EndpointReport, PeerReport, Report};
use petrel_dds::xtypes::TYPE_INFORMATION;
use petrel_dds::{Capabilities, EndpointData, Guid, GuidPrefix, ParticipantData, Via};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

/// A participant other than the command's own.
pub struct Member {
    pub data: Arc<ParticipantData>,
    /// How the command gets on with it.
    pub contact: PeerReport,
    pub known_for: Duration,
    /// Since it last announced an endpoint.
    pub unchanged_for: Duration,
    pub endpoints: Vec<Arc<EndpointData>>,
    /// `None` unless it has told of its ROS nodes.
    pub nodes: Option<Vec<Node>>,
}

impl Member {
    /// `None` is this host. Names will not do, as many hosts share one.
    pub fn address(&self) -> Option<IpAddr> {
        let locator = match self.contact.via {
            _ if self.contact.is_on_this_host => None,
            Via::Network(Some(locator)) => Some(locator),
            _ => self.data.locators.discovery.first().copied(),
        };
        locator.map(|locator| locator.address.ip())
    }

    pub fn host_name(&self) -> Option<&str> {
        let names = [report::HOST_PROPERTY, "fastdds.physical_data.host", "__Hostname"];
        // Fast DDS adds a number after a colon.
        let name = report::property(&self.data, &names)?.split(':').next()?;
        // Fast DDS 3 gives the machine's id instead, which tells a person nothing.
        let is_id = name.len() == 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        (!is_id).then_some(name)
    }

    pub fn host(&self) -> String {
        match (self.host_name(), self.address()) {
            (_, None) => "this host".into(),
            (Some(name), Some(address)) => format!("{name} ({address})"),
            (None, Some(address)) => address.to_string(),
        }
    }

    pub fn pid(&self) -> Option<u64> {
        let names = [report::PID_PROPERTY, "fastdds.physical_data.process", "__Pid"];
        report::property(&self.data, &names)?.parse().ok()
    }

    pub fn program(&self) -> Option<&str> {
        report::property(&self.data, &[report::PROGRAM_PROPERTY, "__ProcessName"])
    }

    /// The best name that it has without its nodes.
    pub fn process(&self) -> String {
        match (self.program(), self.pid()) {
            (program, Some(pid)) => format!("{}[{pid}]", program.unwrap_or("process")),
            _ => format!("participant {}", self.data.prefix),
        }
    }

    pub fn node_names(&self) -> Vec<&str> {
        self.nodes.iter().flatten().map(|node| node.name.as_str()).collect()
    }

    pub fn is_secured(&self) -> bool {
        Capabilities::of(&self.data).security
    }

    /// Whether it has ROS endpoints, and so nodes, of which it has not told.
    pub fn owes_nodes(&self) -> bool {
        let has = |wanted: fn(&EndpointData) -> bool| self.endpoints.iter().any(|e| wanted(e));
        self.nodes.is_none()
            && has(|data| data.topic == ros::GRAPH_TOPIC && data.guid.entity.is_writer())
            && has(|data| Name::of(&data.topic).kind != ros::Kind::Dds)
    }
}

#[derive(Clone, Copy)]
pub struct Endpoint<'a> {
    pub data: &'a EndpointData,
    pub member: &'a Member,
}

impl Endpoint<'_> {
    /// Its node, or else its process.
    pub fn owner(&self) -> String {
        let mut nodes = self.member.nodes.iter().flatten();
        let node = nodes.find(|node| node.endpoints.contains(&self.data.guid));
        node.map_or_else(|| self.member.process(), |node| node.name.clone())
    }

    pub fn role(&self) -> &'static str {
        Name::of(&self.data.topic).roles()[usize::from(self.data.guid.entity.is_reader())]
    }
}

/// A writer and a reader of one topic.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub writer: Endpoint<'a>,
    pub reader: Endpoint<'a>,
}

impl Pair<'_> {
    pub fn shares_partition(&self) -> bool {
        self.writer.data.qos.shares_partition(&self.reader.data.qos)
    }

    pub fn has_one_type(&self) -> bool {
        let [writer, reader] = [self.writer.data, self.reader.data];
        writer.type_name == reader.type_name
            && writer.guid.entity.is_keyed() == reader.guid.entity.is_keyed()
    }

    /// Whether XTypes decides on their types, in place of the names.
    pub fn has_type_information(&self) -> bool {
        let has = |data: &EndpointData| data.parameters.iter().any(|p| p.id == TYPE_INFORMATION);
        Name::of(&self.writer.data.topic).kind == ros::Kind::Dds
            && has(self.writer.data)
            && has(self.reader.data)
    }

    /// Whether their announcements let them match.
    pub fn is_compatible(&self) -> bool {
        let has_conflict = self.writer.data.qos.conflicts(&self.reader.data.qos).next().is_some();
        self.shares_partition() && self.has_one_type() && !has_conflict
    }
}

pub struct Topic<'a> {
    pub name: Name<'a>,
    pub writers: Vec<Endpoint<'a>>,
    pub readers: Vec<Endpoint<'a>>,
}

impl<'a> Topic<'a> {
    pub fn pairs(&self) -> impl Iterator<Item = Pair<'a>> + '_ {
        let with = |writer: &Endpoint<'a>| {
            let writer = *writer;
            self.readers.iter().map(move |reader| Pair { writer, reader: *reader })
        };
        self.writers.iter().flat_map(with)
    }

    pub fn endpoints(&self) -> impl Iterator<Item = Endpoint<'a>> + '_ {
        self.writers.iter().chain(&self.readers).copied()
    }

    pub fn types(&self) -> BTreeSet<String> {
        self.endpoints().map(|endpoint| ros::type_name(&endpoint.data.type_name)).collect()
    }
}

/// What the Petrel participants of one domain on this host said when they were asked.
#[derive(Default)]
pub struct Answers(pub BTreeMap<GuidPrefix, io::Result<Report>>);

impl Answers {
    pub fn gather(domain: u32, patience: Duration) -> Result<Self> {
        let all = report::local_participants()
            .map_err(|error| format!("cannot list this host's sockets in /proc: {error}"))?;
        let prefixes: Vec<_> =
            all.iter().filter(|each| each.0 == domain).map(|each| each.1).collect();
        let answers = report::ask(domain, &prefixes, patience);
        Ok(Self(prefixes.into_iter().zip(answers).collect()))
    }

    pub fn reports(&self) -> impl Iterator<Item = &Report> {
        self.0.values().flatten().filter(|report| !report.is_inspector)
    }

    pub fn failed_with(&self, kind: io::ErrorKind) -> Vec<GuidPrefix> {
        let fails = |answer: &io::Result<Report>| answer.as_ref().is_err_and(|e| e.kind() == kind);
        self.0.iter().filter(|(_, answer)| fails(answer)).map(|(prefix, _)| *prefix).collect()
    }

    /// Says who could not be asked, and why.
    pub fn gaps(&self) -> Vec<String> {
        let reasons = [
            (io::ErrorKind::PermissionDenied, "of another user"),
            (io::ErrorKind::InvalidData, "of another version"),
        ];
        let describe = |(kind, reason)| match self.failed_with(kind).len() {
            0 => None,
            count => Some(format!(
                "The counters of {} {reason} cannot be read.",
                crate::terminal::counted(count, "Petrel participant")
            )),
        };
        reasons.into_iter().filter_map(describe).collect()
    }

    pub fn endpoint(&self, guid: Guid) -> Option<&EndpointReport> {
        let report = self.0.get(&guid.prefix)?.as_ref().ok()?;
        report.endpoints.iter().find(|endpoint| endpoint.guid == guid)
    }

    /// Whether an end that has reported knows the other end's participant.
    pub fn are_acquainted(&self, pair: Pair) -> bool {
        let [writer, reader] = [pair.writer, pair.reader].map(|end| end.data.guid.prefix);
        let knows = |own, other| {
            let mut reports = self.reports().filter(|report| report.prefix == own);
            reports
                .any(|report| own == other || report.peers.iter().any(|peer| peer.prefix == other))
        };
        knows(writer, reader) || knows(reader, writer)
    }

    /// `None` if neither end has reported, and `Some(None)` if they are not matched.
    pub fn path(&self, pair: Pair) -> Option<Option<Via>> {
        let (writer, reader) = (pair.writer.data.guid, pair.reader.data.guid);
        [(writer, reader), (reader, writer)].into_iter().find_map(|(own, other)| {
            let found = self.endpoint(own)?.matches.iter().find(|(guid, _)| *guid == other);
            Some(found.map(|(_, via)| *via))
        })
    }
}

pub struct System {
    pub domain: u32,
    pub members: BTreeMap<GuidPrefix, Member>,
    /// `None` if the command does not multicast by IPv4.
    pub multicast: Option<Heard>,
    pub answers: Answers,
    /// From the start of the look.
    pub earlier: Answers,
}

impl System {
    pub fn new(domain: u32, members: Vec<Member>, multicast: Option<Heard>) -> Self {
        let members = members.into_iter().map(|member| (member.data.prefix, member)).collect();
        Self {
            domain,
            members,
            multicast,
            answers: Answers::default(),
            earlier: Answers::default(),
        }
    }

    /// This host comes first.
    pub fn hosts(&self) -> BTreeMap<Option<IpAddr>, Vec<&Member>> {
        let mut hosts = BTreeMap::<_, Vec<_>>::new();
        self.members
            .values()
            .for_each(|member| hosts.entry(member.address()).or_default().push(member));
        hosts
    }

    /// All but ROS's own graph topic, by name.
    pub fn topics(&self) -> Vec<Topic<'_>> {
        let mut topics = BTreeMap::new();
        for member in self.members.values() {
            for data in member.endpoints.iter().filter(|data| data.topic != ros::GRAPH_TOPIC) {
                let name = Name::of(&data.topic);
                let topic = Topic { name, writers: Vec::new(), readers: Vec::new() };
                let topic = topics.entry((name.name, name.dds)).or_insert(topic);
                match data.guid.entity.is_writer() {
                    true => topic.writers.push(Endpoint { data, member }),
                    false => topic.readers.push(Endpoint { data, member }),
                }
            }
        }
        topics.into_values().collect()
    }
}

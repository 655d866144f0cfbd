//! The command's own participant, and what it discovers.

use crate::multicast::Eavesdropper;
use crate::ros::{self, Node};
use crate::system::{Answers, Member, System};
use crate::{terminal, Result};
use parking_lot::Mutex;
use petrel_dds::report::{self, INSPECTOR};
use petrel_dds::*;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How much longer to look while something is unsettled. With the usual wait, it spans two
/// announcements of every participant.
const OVERTIME: Duration = Duration::from_secs(4);
/// Discovery is over when it has been quiet for this long.
pub const QUIET: Duration = Duration::from_millis(400);
/// A local process that takes longer to give its report has stopped.
const PATIENCE: Duration = Duration::from_secs(3);

struct Seen {
    data: Arc<ParticipantData>,
    found: Instant,
    changed: Instant,
    endpoints: BTreeMap<Guid, Arc<EndpointData>>,
}

#[derive(Default)]
struct Discovered(Mutex<BTreeMap<GuidPrefix, Seen>>);

impl Hooks for Discovered {
    fn on_discovery(&self, events: Vec<DiscoveryEvent>) {
        let (mut all, now) = (self.0.lock(), Instant::now());
        for event in events {
            match event {
                DiscoveryEvent::ParticipantFound(data) if data.name == INSPECTOR => {}
                DiscoveryEvent::ParticipantFound(data) => {
                    let endpoints = BTreeMap::new();
                    let new = Seen { data: data.clone(), found: now, changed: now, endpoints };
                    let seen = all.entry(data.prefix).or_insert(new);
                    seen.data = data;
                }
                DiscoveryEvent::ParticipantLost(prefix) => drop(all.remove(&prefix)),
                DiscoveryEvent::EndpointFound(data) => {
                    if let Some(seen) = all.get_mut(&data.guid.prefix) {
                        seen.endpoints.insert(data.guid, data);
                        seen.changed = now;
                    }
                }
                DiscoveryEvent::EndpointLost(guid) => {
                    all.get_mut(&guid.prefix).map(|seen| seen.endpoints.remove(&guid));
                }
            }
        }
    }

    fn on_flush(&self) {}
}

pub fn join(config: ParticipantConfig) -> Result<Participant> {
    if config.range == DiscoveryRange::Off {
        return Err("ROS_AUTOMATIC_DISCOVERY_RANGE is OFF, so nothing can be seen".into());
    }
    Ok(Participant::new(ParticipantConfig { name: INSPECTOR.into(), ..config })?)
}

pub struct Session {
    participant: Participant,
    domain: u32,
    discovered: Arc<Discovered>,
}

impl Session {
    pub fn new(config: ParticipantConfig) -> Result<Self> {
        let (domain, discovered) = (config.domain, Arc::<Discovered>::default());
        let participant = join(ParticipantConfig { hooks: Some(discovered.clone()), ..config })?;
        Ok(Self { participant, domain, discovered })
    }

    /// Looks for `wait`, and longer while discovery goes on or `is_doubtful` holds.
    pub fn survey(&self, wait: Duration, is_doubtful: fn(&System) -> bool) -> Result<System> {
        let start = Instant::now();
        let own = self.participant.guid().prefix;
        let mut multicast = Eavesdropper::open(own, &self.participant.locators()?)
            .map_err(|error| format!("cannot listen to the domain's multicast: {error}"))?;
        let (graph, mut nodes) = (self.graph_reader()?, BTreeMap::new());
        let earlier = Answers::gather(self.domain, QUIET)?;
        loop {
            if !terminal::sleep(terminal::TICK) {
                return Err("interrupted".into());
            }
            multicast.iter_mut().for_each(Eavesdropper::catch_up);
            while let Some(sample) = graph.take()? {
                nodes.extend(ros::decode_nodes(sample.payload.view()));
            }
            if start.elapsed() < wait {
                continue;
            }
            let heard = multicast.as_ref().map(|eavesdropper| eavesdropper.heard.clone());
            let mut system = System::new(self.domain, self.members(&nodes)?, heard);
            let is_missing = |(prefix, answer): (&GuidPrefix, &std::io::Result<report::Report>)| {
                answer.as_ref().is_ok_and(|report| !report.is_inspector && !report.is_secured)
                    && !system.members.contains_key(prefix)
            };
            let is_settled = !system.members.values().any(is_still_coming)
                && !earlier.0.iter().any(is_missing)
                && !is_doubtful(&system);
            if is_settled || start.elapsed() > wait + OVERTIME {
                (system.earlier, system.answers) =
                    (earlier, Answers::gather(self.domain, PATIENCE)?);
                return Ok(system);
            }
        }
    }

    fn graph_reader(&self) -> Result<Reader> {
        let (durability, history) = (Durability::TransientLocal, History::KeepAll);
        let qos =
            Qos { durability, history, user_data: ros::GRAPH_USER_DATA.into(), ..Qos::default() };
        let topic = Topic::untyped(ros::GRAPH_TOPIC, ros::GRAPH_TYPE)?;
        Ok(self.participant.subscriber(GroupConfig::default()).reader(&topic, qos.into())?)
    }

    fn members(&self, nodes: &BTreeMap<GuidPrefix, Vec<Node>>) -> Result<Vec<Member>> {
        let peers = self.participant.report()?.peers;
        let all = self.discovered.0.lock();
        let describe = |contact: report::PeerReport| {
            let seen = all.get(&contact.prefix)?;
            Some(Member {
                data: seen.data.clone(),
                known_for: seen.found.elapsed(),
                unchanged_for: seen.changed.elapsed(),
                endpoints: seen.endpoints.values().cloned().collect(),
                nodes: nodes.get(&contact.prefix).cloned(),
                contact,
            })
        };
        Ok(peers.into_iter().filter_map(describe).collect())
    }
}

fn is_still_coming(member: &Member) -> bool {
    let quiet = if member.endpoints.is_empty() { 4 * QUIET } else { QUIET };
    member.unchanged_for < quiet || member.owes_nodes()
}

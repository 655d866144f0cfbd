//! How a running participant tells of itself: when another process on its host asks, and in its
//! announcement. The `petrel` command is built on this.

mod encoding;
mod fallback;
mod reporter;

pub use fallback::Fallback;
pub(crate) use reporter::Reporter;

use crate::{Guid, GuidPrefix, Participant, ParticipantData, Result, Traffic, Via};
use encoding::{record, Field};
use petrel_transport::local::desk::{self, Question};
use std::io;
use std::time::{Duration, Instant};

/// The name of a participant that only looks. Nobody warns of the path to it.
pub const INSPECTOR: &str = "petrel command";

/// The properties in which a participant announces where it runs. Connext uses the same names.
pub const HOST_PROPERTY: &str = "dds.sys_info.hostname";
pub const PID_PROPERTY: &str = "dds.sys_info.process_id";
pub const PROGRAM_PROPERTY: &str = "dds.sys_info.executable_filepath";

/// A participant at one moment. One that uses DDS-Security gives other processes only its
/// `prefix`, `is_secured` and `denied`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    pub prefix: GuidPrefix,
    pub is_secured: bool,
    /// The handshakes and endpoints of secured peers that it has refused.
    pub denied: u64,
    pub is_inspector: bool,
    pub pid: u64,
    pub program: String,
    pub peers: Vec<PeerReport>,
    pub endpoints: Vec<EndpointReport>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PeerReport {
    pub prefix: GuidPrefix,
    pub via: Via,
    pub is_on_this_host: bool,
    /// False if it announces itself but does not answer.
    pub is_responsive: bool,
    pub silent_for: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EndpointReport {
    pub guid: Guid,
    pub topic: String,
    pub traffic: Traffic,
    pub matches: Vec<(Guid, Via)>,
}

record!(Report: prefix, is_secured, denied, is_inspector, pid, program, peers, endpoints);
record!(PeerReport: prefix, via, is_on_this_host, is_responsive, silent_for);
record!(EndpointReport: guid, topic, traffic, matches);

impl Participant {
    pub fn report(&self) -> Result<Report> {
        self.protocol().map(|protocol| self.runtime.driver().reporter.report(protocol))
    }
}

/// The domain and the prefix of each Petrel participant in this network namespace.
pub fn local_participants() -> io::Result<Vec<(u32, GuidPrefix)>> {
    desk::list()
}

/// Asks local participants for their reports, all at once, without joining their domain.
///
/// A stopped process gives [`io::ErrorKind::TimedOut`], another user's gives
/// [`io::ErrorKind::PermissionDenied`], and one of another version [`io::ErrorKind::InvalidData`].
pub fn ask(domain: u32, prefixes: &[GuidPrefix], patience: Duration) -> Vec<io::Result<Report>> {
    // Each open question holds a descriptor.
    const AT_ONCE: usize = 256;
    // An `Instant` cannot be infinitely far.
    let patience = patience.min(Duration::from_secs(86_400));
    let ask_some = |prefixes: &[GuidPrefix]| {
        let questions: Vec<_> = prefixes.iter().map(|each| Question::ask(domain, *each)).collect();
        let deadline = Instant::now() + patience;
        questions.into_iter().map(move |question| {
            encoding::decode(&question?.answer(deadline)?).ok_or(io::ErrorKind::InvalidData.into())
        })
    };
    prefixes.chunks(AT_ONCE).flat_map(ask_some).collect()
}

/// The value of the first of these properties that a participant announces.
pub fn property<'a>(participant: &'a ParticipantData, names: &[&str]) -> Option<&'a str> {
    let found = participant.properties.iter().find(|(name, _)| names.contains(&name.as_str()));
    found.map(|(_, value)| value.as_str())
}

//! The participant's side: it answers at its desk, and logs a fallback to UDP.

use super::*;
use crate::{DiscoveryEvent, DiscoveryRange, ParticipantConfig, VendorId};
use parking_lot::Mutex;
use petrel_rtps::{Environment, Participant as Protocol, Reach};
use petrel_transport::local::desk::Desk;
use petrel_transport::poll::{Interest, Poller};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;

pub(crate) struct Reporter {
    environment: Arc<dyn Environment>,
    desk: Mutex<Option<Desk>>,
    /// The causes that have been logged.
    fallbacks: Mutex<Vec<Fallback>>,
}

/// What a participant announces about where it runs.
fn whereabouts(config: &ParticipantConfig, has_local_path: bool) -> Vec<(String, String)> {
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    let command = std::env::args_os().next().unwrap_or_default();
    let program = Path::new(&command).file_name().unwrap_or_default().to_string_lossy();
    let fallback = if config.shared_memory { Fallback::Failed } else { Fallback::TurnedOff };
    [
        (HOST_PROPERTY, host.trim_end().to_owned()),
        (PID_PROPERTY, std::process::id().to_string()),
        (PROGRAM_PROPERTY, program.chars().take(64).collect()),
    ]
    .into_iter()
    .chain((!has_local_path).then(|| (fallback::PROPERTY, fallback.word().to_owned())))
    .map(|(name, value)| (name.to_owned(), value))
    .collect()
}

impl Reporter {
    /// Adds to the properties in `config`. The poller reports `token` when [`Self::serve`] is due.
    pub fn new(
        config: &mut ParticipantConfig,
        (prefix, has_local_path): (GuidPrefix, bool),
        environment: Arc<dyn Environment>,
        (poller, token): (&Poller, u64),
    ) -> Self {
        // Announcements travel in the clear.
        if config.security.is_none() {
            config.properties.extend(whereabouts(config, has_local_path));
        }
        let open = || {
            Desk::open(config.domain, prefix)
                .and_then(|desk| poller.add(desk.as_fd(), token, Interest::Arrival).map(|()| desk))
                .map_err(|error| log::warn!("the petrel command cannot ask this process: {error}"))
                .ok()
        };
        let desk = (config.range != DiscoveryRange::Off).then(open).flatten();
        Self { environment, desk: Mutex::new(desk), fallbacks: Mutex::default() }
    }

    #[cold]
    pub fn serve(&self, protocol: &Protocol) {
        let answer = || {
            let mut report = self.report(protocol);
            if let Report { prefix, is_secured: true, denied, .. } = report {
                report = Report { prefix, is_secured: true, denied, ..Report::default() };
            }
            encoding::encode(&report)
        };
        let outcome = self.desk.lock().as_ref().map(|desk| desk.serve(answer));
        if let Some(Err(error)) = outcome {
            log::debug!("could not answer the petrel command: {error}");
        }
    }

    pub fn close(&self) {
        self.desk.lock().take();
    }

    pub fn report(&self, protocol: &Protocol) -> Report {
        let (own, peers, now) = (protocol.data(), protocol.participants(), self.environment.now());
        let peers = peers.into_iter().map(|peer| PeerReport {
            prefix: peer.data.prefix,
            via: peer.via,
            is_on_this_host: self.is_on_this_host(peer.via),
            is_responsive: peer.is_responsive,
            silent_for: now - peer.last_heard,
        });
        let describe = |data: Arc<crate::EndpointData>, traffic, matches| EndpointReport {
            guid: data.guid,
            topic: data.topic.clone(),
            traffic,
            matches,
        };
        let counters = protocol.counters();
        let (writers, readers) = (protocol.writers(), protocol.readers());
        let writers = writers.iter().map(|w| describe(w.data(), w.traffic(), w.matches()));
        let readers = readers.iter().map(|r| describe(r.data(), r.traffic(), r.matches()));
        Report {
            prefix: own.prefix,
            is_secured: crate::Capabilities::of(&own).security,
            denied: counters.denied.saturating_sub(counters.unsecured),
            is_inspector: own.name == INSPECTOR,
            pid: std::process::id().into(),
            program: property(&own, &[PROGRAM_PROPERTY]).unwrap_or_default().to_owned(),
            peers: peers.collect(),
            endpoints: writers.chain(readers).collect(),
        }
    }

    fn is_on_this_host(&self, via: Via) -> bool {
        let Via::Network(locator) = via else { return true };
        let path = locator.and_then(|locator| self.environment.open(locator));
        path.is_some_and(|path| path.reach() == Reach::ThisHost)
    }

    /// Logs each cause once for which a Petrel on this host is reached by UDP.
    #[inline]
    pub fn note_discoveries(&self, events: &[DiscoveryEvent], protocol: &Protocol) {
        for event in events {
            let DiscoveryEvent::ParticipantFound(peer) = event else { continue };
            if peer.vendor == VendorId::PETREL && !peer.prefix.shares_realm(protocol.prefix()) {
                self.note_stranger(peer, protocol);
            }
        }
    }

    #[cold]
    fn note_stranger(&self, peer: &ParticipantData, protocol: &Protocol) {
        let (own, cause) = (protocol.data(), Fallback::of(peer).unwrap_or(Fallback::OtherRealm));
        // A participant without a local path has chosen that, or has said why.
        let is_news = Fallback::of(&own).is_none()
            && cause != Fallback::Secured
            && peer.name != INSPECTOR
            && own.name != INSPECTOR
            && !self.fallbacks.lock().contains(&cause);
        let is_near = |known: &petrel_rtps::PeerInfo| {
            known.data.prefix == peer.prefix && self.is_on_this_host(known.via)
        };
        if is_news && protocol.participants().iter().any(is_near) {
            self.fallbacks.lock().push(cause);
            let [program, pid] =
                [PROGRAM_PROPERTY, PID_PROPERTY].map(|name| property(peer, &[name]).unwrap_or("?"));
            log::warn!(
                "all topics shared with {}[{}] on this host use UDP, not shared memory: it {cause}",
                program.escape_debug(),
                pid.escape_debug(),
            );
        }
    }
}

//! What a participant says about itself, and when: its SPDP announcement and its liveliness.

use super::builtin::Builtins;
use super::encoding::encode_key;
use crate::context::Context;
use crate::secure::tokens::participant_parameters;
use crate::turn::Turn;
use crate::wire::{Data, Emit, Header, InlineQos, Pair, PROTOCOL_VERSION};
use crate::*;
use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::Arc;
use std::time::Duration;

const LEASE: Duration = Duration::from_secs(20);
const PERIOD: Duration = Duration::from_secs(3);
/// The pauses within the burst that follows a start or a change of address, in milliseconds.
const BURST: [u64; 5] = [100, 200, 400, 500, 800];
const AUTOMATIC: [u8; 4] = [0, 0, 0, 1];
const MANUAL: [u8; 4] = [0, 0, 0, 2];

pub(crate) struct Announcer {
    pub data: Arc<ParticipantData>,
    sequence: SequenceNumber,
    due: Moment,
    /// Since the last change.
    sent: usize,
    /// The leases of the writers that the participant speaks for, and how many have each.
    leases: BTreeMap<Duration, usize>,
    liveliness_due: Moment,
    last_assertion: Moment,
}

impl Announcer {
    pub(super) fn new(config: ParticipantConfig, builtins: &Builtins, context: &Context) -> Self {
        let data = ParticipantData {
            prefix: config.prefix,
            vendor: VendorId::PETREL,
            protocol_version: PROTOCOL_VERSION,
            domain: Some(config.domain),
            name: config.name,
            builtin_endpoints: builtins.endpoint_set(),
            lease_duration: LEASE,
            user_data: config.user_data,
            properties: config.properties,
            parameters: context
                .security
                .iter()
                .flat_map(|security| participant_parameters(&security.rules, true))
                .collect(),
            ..ParticipantData::default()
        };
        let mut announcer = Self {
            data: Arc::new(data),
            sequence: 0,
            due: Moment::NEVER,
            sent: 0,
            leases: BTreeMap::new(),
            liveliness_due: Moment::NEVER,
            last_assertion: Moment(0),
        };
        announcer.set_locators(config.locators, context, context.environment.now());
        announcer
    }

    pub(super) fn set_locators(&mut self, locators: Locators, context: &Context, now: Moment) {
        Arc::make_mut(&mut self.data).locators = locators;
        let public = match context.security {
            None => self.data.encode(),
            Some(_) => ParticipantData { properties: Vec::new(), ..(*self.data).clone() }.encode(),
        };
        *context.announcement.lock() = self.datagram(ChangeKind::Write, &public, context).into();
        (self.due, self.sent) = (now, 0);
    }

    /// Starts a burst of announcements that are newer than the farewell.
    ///
    /// They wait for a race inside Fast DDS, which reads the unicast farewell and a multicast
    /// announcement on two threads. If the announcement wins, it drops the farewell as outdated and
    /// keeps the old session. It acknowledges no farewell, so there is nothing to wait for but time.
    pub(super) fn return_after_farewell(&mut self, context: &Context, now: Moment) {
        const PAUSE: Duration = Duration::from_millis(200);
        self.set_locators(self.data.locators.clone(), context, now + PAUSE);
    }

    pub(super) fn farewell(&mut self, context: &Context) -> Vec<u8> {
        let key = encode_key(context.prefix.with(EntityId::PARTICIPANT));
        self.datagram(ChangeKind::DisposeAndUnregister, &key, context)
    }

    fn datagram(&mut self, kind: ChangeKind, bytes: &[u8], context: &Context) -> Vec<u8> {
        self.sequence += 1;
        let key = Some(KeyHash(context.prefix.with(EntityId::PARTICIPANT).to_bytes()));
        let data = Data {
            pair: Pair { reader: EntityId::SPDP_READER, writer: EntityId::SPDP_WRITER },
            sequence: self.sequence,
            qos: InlineQos { key, kind, ..InlineQos::default() },
            fragment: None,
            lead: &[],
            bytes,
        };
        let header = Header { source: context.prefix, destination: None };
        let parts: [&dyn Emit; 3] = [&header, &context.environment.wall_time(), &data];
        let mut datagram = vec![0; parts.iter().map(|part| part.len()).sum()];
        let mut out = &mut datagram[..];
        parts.iter().for_each(|part| part.emit(&mut out));
        datagram
    }

    pub(super) fn due(&self) -> Moment {
        self.due.min(self.liveliness_due)
    }

    /// If an announcement is due, how widely to send it.
    pub(super) fn take_announcement(&mut self, now: Moment) -> Option<Spread> {
        (now >= self.due).then(|| {
            self.due = now + BURST.get(self.sent).map_or(PERIOD, |ms| Duration::from_millis(*ms));
            self.sent += 1;
            match self.sent {
                1 | 2 => Spread::Everywhere,
                // The rest of the burst makes up for loss, and within a host there is none.
                3 | 6 => Spread::StaticRanges,
                sent if sent > 6 && sent % 3 == 2 => Spread::Everywhere,
                _ => Spread::Usual,
            }
        })
    }

    pub(super) fn add_writer(&mut self, qos: &Qos, now: Moment) {
        *self.leases.entry(lease_of(qos)).or_default() += 1;
        self.liveliness_due = self.liveliness_due.min(self.next_tick(now));
    }

    pub(super) fn remove_writer(&mut self, qos: &Qos) {
        if let Entry::Occupied(mut writers) = self.leases.entry(lease_of(qos)) {
            *writers.get_mut() -= 1;
            if *writers.get() == 0 {
                writers.remove();
            }
        }
    }

    fn next_tick(&self, now: Moment) -> Moment {
        let shortest = self.leases.keys().next().copied().unwrap_or(INFINITE);
        now + (shortest / 4).max(Duration::from_millis(1))
    }

    pub(super) fn take_liveliness_tick(&mut self, now: Moment) -> bool {
        let is_due = now >= self.liveliness_due;
        if is_due {
            self.liveliness_due = self.next_tick(now);
        }
        is_due
    }

    /// Whether the application has asserted its liveliness since the last call.
    pub(super) fn take_assertion(&mut self, asserted: Moment) -> bool {
        std::mem::replace(&mut self.last_assertion, asserted) != asserted
    }
}

/// The lease that the participant must keep up for a writer.
fn lease_of(qos: &Qos) -> Duration {
    match qos.liveliness {
        Liveliness::ManualByTopic => INFINITE,
        _ => qos.lease_duration,
    }
}

/// Writes a ParticipantMessageData (RTPS 9.6.2.1).
pub(super) fn write_liveliness(
    builtins: &Builtins,
    context: &Context,
    kind: Liveliness,
    turn: &mut Turn,
) {
    let mut message = [0; 24];
    message[1] = 1;
    message[4..16].copy_from_slice(&context.prefix.0);
    message[16..20].copy_from_slice(if kind == Liveliness::Automatic {
        &AUTOMATIC
    } else {
        &MANUAL
    });
    let key = message[4..20].try_into().ok().map(KeyHash);
    if let Some(payload) = context.heap.copy(message[..].into()) {
        // This keep-last writer refuses a sample only once it is closed.
        for topic in builtins.asserting() {
            let _ =
                topic.writer.write_in(&payload, WriteOptions { key, ..Default::default() }, turn);
        }
    }
}

/// The strongest kind of liveliness that such a message asserts.
pub(super) fn liveliness_kind(sample: &Sample) -> Liveliness {
    match sample.payload.view().read(16) {
        Some(MANUAL) if sample.info.kind == ChangeKind::Write => Liveliness::ManualByParticipant,
        _ => Liveliness::Automatic,
    }
}

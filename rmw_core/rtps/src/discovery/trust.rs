//! Which participants a secured participant admits (DDS-Security 8.8).

use super::handshake::{Authenticated, Handshakes};
use super::*;
use crate::peer::Peer;
use crate::secure::tokens::{self, class, Message};
use crate::secure::{EndpointKeys, Master, Security, Session, Shield};
use crate::wire::Data;
use petrel_buffer::Payload;
use petrel_security_api::Permissions;
use std::net::IpAddr;

/// What discovery keeps beside the rest in a secured participant.
pub(super) struct Secured {
    pub security: Arc<Security>,
    pub handshakes: Handshakes,
    message_key: Option<Arc<Master>>,
    /// Made when an endpoint first needs them.
    pub keys: Map<EntityId, EndpointKeys>,
    pub messages_sent: u64,
    pub roll_call: Moment,
    /// Samples that hold keys, to be zeroed when their writer has let go of them.
    pub samples: Vec<Payload>,
}

/// What is known of an authenticated participant.
pub(super) struct Trust {
    pub permissions: Arc<dyn Permissions>,
    expires: i64,
    /// Whether its built-in endpoints have been paired, beyond those for keys.
    pub has_joined: bool,
    /// The local and remote endpoints for which our keys have been sent.
    pub offered: Set<(EntityId, EntityId)>,
}

impl Secured {
    pub fn new(context: &Arc<Context>, own: &ParticipantData) -> Option<Box<Self>> {
        let security = context.security.clone()?;
        Some(Box::new(Self {
            handshakes: Handshakes::new(context.clone(), security.clone(), own),
            message_key: security.new_master(security.rules.message),
            security,
            keys: Map::default(),
            messages_sent: 0,
            roll_call: Moment(0),
            samples: Vec::new(),
        }))
    }

    pub fn wipe_samples(&mut self) {
        self.samples = self.samples.drain(..).filter_map(|sample| sample.wipe().err()).collect();
    }
}

impl Discovery {
    fn is_authenticated(&self, prefix: GuidPrefix) -> bool {
        self.peers.get(&prefix).is_some_and(|known| known.trust.is_some())
    }

    /// Anyone can forge a farewell, so it counts only from a peer that has no safer way.
    pub(super) fn believes_farewell(&mut self, prefix: GuidPrefix) -> bool {
        let bit = self.builtins.secure.as_ref().map_or(0, |secure| 1 << secure.participant.bit);
        let data = self.peers.get(&prefix).and_then(|known| known.data.as_ref());
        !self.is_authenticated(prefix) || data.is_some_and(|data| data.builtin_endpoints & bit == 0)
    }

    /// Takes an announcement, unless it is that of a participant that may come in without a
    /// handshake. That one is given back.
    pub(super) fn screen(
        &mut self,
        data: ParticipantData,
        source: IpAddr,
        turn: &mut Turn,
    ) -> Option<ParticipantData> {
        let Some(secured) = &self.secured else { return Some(data) };
        if let Some(known) = self.peers.get(&data.prefix).filter(|known| known.trust.is_some()) {
            known.peer.last_heard.set(turn.now);
            if known.peer.is_responsive(turn.now) {
                return None;
            }
            // Addresses that anyone could have sent are better only than ones that do not work.
            known.peer.hear(source, 0, turn);
            known.peer.reroute(Some(&data.locators), turn);
            // Others ask for a handshake when they have lost us.
            if known.peer.vendor != VendorId::FAST_DDS {
                return None;
            }
        } else if secured.security.rules.allows_unauthenticated && !tokens::has_identity(&data) {
            return Some(data);
        }
        if self.has_room_for(data.prefix) {
            let handshakes = &mut self.secured.as_mut()?.handshakes;
            handshakes.greet(data, source, turn);
            self.context.set_alarm(&self.alarm, handshakes.due());
        }
        None
    }

    /// The shield of a participant that has had no handshake, if this one is secured.
    pub(super) fn open_shield(&self, vendor: VendorId) -> Option<Shield> {
        Shield::new(self.context.security.clone()?, vendor, None)
    }

    pub fn receive_handshake(
        &mut self,
        sender: GuidPrefix,
        source: IpAddr,
        data: &Data,
        turn: &mut Turn,
    ) {
        let Some(secured) = self.secured.as_mut().filter(|_| !self.is_closed) else { return };
        let handshakes = &mut secured.handshakes;
        let known = self.peers.get(&sender).filter(|known| known.trust.is_some());
        if let Some(data) = known.and_then(|known| known.data.as_deref()) {
            if !handshakes.contains(sender) {
                let candidate = handshakes.listen(data.clone(), source, turn.now);
                candidate.into_iter().for_each(|candidate| handshakes.keep(candidate));
            }
        }
        let peer = handshakes.receive(sender, data, turn);
        self.context.set_alarm(&self.alarm, handshakes.due());
        peer.into_iter().for_each(|peer| _ = self.admit(peer, turn));
    }

    fn admit(&mut self, peer: Authenticated, turn: &mut Turn) -> Option<()> {
        let Authenticated { data, source, proof, own_challenge } = peer;
        let (prefix, secured) = (data.prefix, self.secured.as_ref()?);
        let session = Session {
            exchange_key: proof.exchange_key,
            message_key: secured.message_key.clone()?,
            labels: [own_challenge, proof.challenge].map(|[a, b, c, d, ..]| [a, b, c, d]),
        };
        let shield = Shield::new(secured.security.clone(), data.vendor, Some(session))?;
        let (key, wraps_messages) = (shield.message_key()?, secured.security.rules.message.signs);
        self.drop_peer(prefix, true, turn);
        self.has_room_for(prefix).then_some(())?;
        let peer = Peer::remote(&self.context, &data, source, Some(shield));
        self.directory.write().peers.insert(prefix, peer.clone());
        let (permissions, expires) = (proof.permissions, proof.expires);
        let trust =
            Some(Trust { permissions, expires, has_joined: false, offered: Set::default() });
        let known = Known { peer: peer.clone(), data: None, endpoints: Map::default(), trust };
        self.peers.insert(prefix, known);
        let builtins = self.builtins.clone();
        self.match_builtin(&builtins.secure.as_ref()?.keys, &peer, u32::MAX, turn);
        self.welcome_back(&data, turn);
        self.set_data(data, turn);
        let message = Message {
            destination: prefix,
            class: class::PARTICIPANT_KEYS.into(),
            ..Default::default()
        };
        self.send_keys(message, &[key], turn);
        if !wraps_messages {
            self.join(prefix, turn);
        }
        Some(())
    }

    /// Pairs the built-in endpoints, once whole messages can be read both ways.
    pub(super) fn join(&mut self, prefix: GuidPrefix, turn: &mut Turn) {
        let Some(Known { peer, data: Some(data), trust: Some(trust), .. }) =
            self.peers.get_mut(&prefix)
        else {
            return;
        };
        trust.has_joined = true;
        let (peer, endpoint_set) = (peer.clone(), data.builtin_endpoints);
        self.match_builtins(&peer, endpoint_set, turn);
    }

    /// Handles what the secure built-in readers have received.
    pub(super) fn take_secure_samples(&mut self, turn: &mut Turn) {
        let builtins = self.builtins.clone();
        let Some(secure) = &builtins.secure else { return };
        while let Some(sample) = secure.keys.reader.take() {
            match sample.payload.as_slice().and_then(Message::decode) {
                Some(message) => self.receive_keys(sample.info.writer.prefix, &message, turn),
                None => self.context.note_malformed("message of keys"),
            }
            let _ = sample.payload.wipe();
        }
        while let Some(sample) = secure.participant.reader.take() {
            self.receive_secure_announcement(&sample, turn);
        }
    }

    fn receive_secure_announcement(&mut self, sample: &Sample, turn: &mut Turn) {
        let prefix = sample.info.writer.prefix;
        if sample.info.kind != ChangeKind::Write {
            return self.remove_peer(prefix, false, turn);
        }
        let Some(Known { peer, data: Some(old), .. }) = self.peers.get(&prefix) else { return };
        let decode = |bytes| ParticipantData::decode(bytes, peer.vendor);
        match sample.payload.as_slice().and_then(decode).filter(|data| data.prefix == prefix) {
            None => self.context.note_malformed("participant announcement"),
            Some(data) if data == **old => {}
            Some(data) => {
                if old.locators != data.locators {
                    peer.reroute(Some(&data.locators), turn);
                }
                self.set_data(data, turn);
            }
        }
    }

    /// Tells authenticated participants what this one is now, or that it is leaving.
    pub(super) fn announce_securely(&self, kind: ChangeKind, turn: &mut Turn) {
        let Some(secure) = &self.builtins.secure else { return };
        let guid = self.context.prefix.with(EntityId::PARTICIPANT);
        let bytes = match kind {
            ChangeKind::Write => self.announcer.data.encode(),
            _ => encoding::encode_key(guid),
        };
        let options = WriteOptions { kind, key: Some(KeyHash(guid.to_bytes())), timestamp: None };
        if let Some(payload) = self.context.heap.copy(bytes[..].into()) {
            // This keep-last writer refuses a sample only once it is closed.
            let _ = secure.participant.writer.write_in(&payload, options, turn);
            secure.participant.writer.pump(None, turn);
        }
    }

    pub(super) fn on_secure_alarm(&mut self, turn: &mut Turn) {
        let Some(secured) = &mut self.secured else { return };
        secured.handshakes.on_alarm(turn);
        secured.wipe_samples();
        self.context.set_alarm(&self.alarm, secured.handshakes.due());
        self.end_former_sessions(turn);
        self.call_roll(turn);
        let now = turn.unix_seconds(&self.context);
        let has_expired = |known: &&Known| known.trust.as_ref().is_some_and(|t| t.expires < now);
        let expired = self.peers.values().filter(has_expired).map(|known| known.peer.prefix);
        for prefix in expired.collect::<Vec<_>>() {
            self.context
                .warn(format!("the certificate or the grant of participant {prefix} has expired"));
            self.remove_peer(prefix, true, turn);
        }
    }
}

//! Endpoints in a secured participant: their permissions, and the exchange of their keys.

use super::*;
use crate::peer::Peer;
use crate::secure::tokens::{self, class, Info, Message};
use crate::secure::{entity, EndpointKeys, Guard, Security};
use petrel_security_api::{Access, KeyMaterial, Permissions, TopicRules};
use std::collections::hash_map::Entry;

/// The rules of the endpoint's topic, if its participant may have it. An unauthenticated
/// participant has no `permissions`.
fn authorize(
    security: &Security,
    permissions: Option<&dyn Permissions>,
    data: &EndpointData,
    now: i64,
) -> Result<TopicRules, String> {
    let (is_writer, topic) = (data.guid.entity.is_writer(), &data.topic);
    let rules = security.enclave.topic_rules(topic)?;
    let is_controlled = if is_writer { rules.controls_writing } else { rules.controls_reading };
    let needs_keys = rules.protects_discovery || rules.submessage.signs || rules.payload.signs;
    match permissions {
        Some(permissions) if is_controlled => {
            permissions.check(Access { is_writer, topic, partitions: &data.qos.partitions }, now)?
        }
        None if is_controlled || needs_keys => {
            return Err(format!("the governance keeps topic {topic:?} from the unauthenticated"));
        }
        _ => {}
    }
    Ok(rules)
}

impl Discovery {
    pub(super) fn topic_rules(&self, topic: &str) -> TopicRules {
        let rules = self.context.security.as_ref().and_then(|s| s.enclave.topic_rules(topic).ok());
        rules.unwrap_or_default()
    }

    /// Checks that a new local endpoint is allowed, and adds its protection to its announcement.
    pub(super) fn authorize_local(&self, data: &mut EndpointData) -> Result<(), ConfigError> {
        let Some(security) = &self.context.security else { return Ok(()) };
        let now = self.context.turn().unix_seconds(&self.context);
        let rules = authorize(security, Some(security.enclave.permissions()), data, now);
        let rules = rules.map_err(|cause| {
            // Callers such as rcl replace the error with one of their own.
            self.context.warn(cause.clone());
            ConfigError::Denied(cause)
        })?;
        data.parameters.push(Info::of_endpoint(&rules).parameter(true));
        Ok(())
    }

    /// Whether a remote endpoint may be known. `via` is the writer that has announced it.
    pub(super) fn authorize_remote(
        &self,
        data: &EndpointData,
        via: EntityId,
        turn: &mut Turn,
    ) -> bool {
        let Some(security) = &self.context.security else { return true };
        let trust = self.peers.get(&data.guid.prefix).and_then(|known| known.trust.as_ref());
        let permissions = trust.map(|trust| &*trust.permissions);
        let topic = &data.topic;
        let cause = match authorize(security, permissions, data, turn.unix_seconds(&self.context)) {
            Err(cause) => cause,
            Ok(rules) if rules.protects_discovery && !entity::is_secure_builtin(via) => {
                format!("it announces topic {topic:?} without the protection that the governance demands")
            }
            Ok(rules) if !Info::of_endpoint(&rules).agrees_with(&data.parameters) => {
                format!("its governance protects topic {topic:?} differently")
            }
            Ok(_) => return true,
        };
        self.context.tally(|counters| &mut counters.denied);
        self.context.warn(format!("refused endpoint {}: {cause}", data.guid));
        false
    }

    /// Whether `via` may change or end what is known of a remote endpoint.
    pub(super) fn speaks_for(&self, via: EntityId, endpoint: Guid) -> bool {
        if self.secured.is_none() || entity::is_secure_builtin(via) {
            return true;
        }
        let known =
            self.peers.get(&endpoint.prefix).and_then(|k| k.endpoints.get(&endpoint.entity));
        !known.is_some_and(|(data, _)| self.topic_rules(&data.topic).protects_discovery)
    }

    /// Answers whether two compatible endpoints may be matched now. If their keys have yet to be
    /// exchanged, that is begun, and they are paired again when it has been.
    pub(super) fn secure_pair(
        &mut self,
        local: &EndpointData,
        remote: EntityId,
        peer: &Peer,
        turn: &mut Turn,
    ) -> bool {
        let Some(shield) = peer.shield() else { return true };
        let (entity, guard) = (local.guid.entity, self.guard_of(local));
        if entity::exchanges_keys(entity) {
            return true;
        }
        let Some(keys) =
            self.keys_of(entity, guard).and_then(|k| shield.protect(entity, &k, guard))
        else {
            return false;
        };
        shield.expect(remote, guard);
        let trust = self.peers.get_mut(&peer.prefix).and_then(|known| known.trust.as_mut());
        if !keys.is_empty() && trust.is_some_and(|trust| trust.offered.insert((entity, remote))) {
            let message = Message {
                destination: peer.prefix,
                destination_endpoint: peer.prefix.with(remote),
                source_endpoint: local.guid,
                class: if entity.is_writer() { class::WRITER_KEYS } else { class::READER_KEYS }
                    .into(),
                ..Message::default()
            };
            self.send_keys(message, &keys, turn);
        }
        let needs_keys = guard.submessage.signs || guard.payload.signs && remote.is_writer();
        !needs_keys || shield.has_keys(remote, entity)
    }

    /// Has the keys sent again if the two become compatible again, as the peer will expect.
    pub(super) fn part(&mut self, local: EntityId, remote: Guid) {
        if let Some(trust) = self.peers.get_mut(&remote.prefix).and_then(|k| k.trust.as_mut()) {
            trust.offered.remove(&(local, remote.entity));
        }
    }

    fn guard_of(&self, local: &EndpointData) -> Guard {
        let entity = local.guid.entity;
        let Some(security) = self.context.security.as_ref().filter(|_| entity.is_builtin()) else {
            let TopicRules { submessage, payload, .. } = self.topic_rules(&local.topic);
            return Guard { submessage, payload };
        };
        let submessage = match entity {
            _ if !entity::is_secure_builtin(entity) => return Guard::default(),
            _ if entity.0 >> 8 == entity::LIVELINESS_WRITER.0 >> 8 => security.rules.liveliness,
            _ => security.rules.discovery,
        };
        Guard { submessage, ..Guard::default() }
    }

    fn keys_of(&mut self, local: EntityId, guard: Guard) -> Option<EndpointKeys> {
        let trust::Secured { security, keys, .. } = &mut **self.secured.as_mut()?;
        if let Entry::Vacant(slot) = keys.entry(local) {
            let mut new = EndpointKeys::default();
            if guard.submessage.signs {
                new.submessage = Some(security.new_master(guard.submessage)?);
            }
            // A reader has no use for such a key, but Fast DDS waits for one of some kind.
            if guard.payload.signs && (local.is_writer() || !guard.submessage.signs) {
                new.payload = Some(security.new_master(guard.payload)?);
            }
            slot.insert(new);
        }
        keys.get(&local).cloned()
    }

    pub(super) fn send_keys(
        &mut self,
        mut message: Message,
        keys: &[KeyMaterial],
        turn: &mut Turn,
    ) {
        let Some((secured, builtins)) = self.secured.as_mut().zip(self.builtins.secure.as_ref())
        else {
            return;
        };
        secured.messages_sent += 1;
        message.id = (self.context.prefix.with(EntityId::PARTICIPANT), secured.messages_sent);
        message.tokens = keys.iter().map(tokens::key_token).collect();
        if let Some(payload) = self.context.heap.copy(message.encode()[..].into()) {
            // This keep-last writer refuses a sample only once it is closed.
            let _ = builtins.keys.writer.write_to_in(message.destination, &payload, turn);
            secured.samples.push(payload);
        }
    }

    pub(super) fn receive_keys(&mut self, sender: GuidPrefix, message: &Message, turn: &mut Turn) {
        let Some(known) =
            self.peers.get(&sender).filter(|_| message.destination == self.context.prefix)
        else {
            return;
        };
        let (peer, keys) = (known.peer.clone(), message.keys());
        let Some((shield, trust)) = peer.shield().zip(known.trust.as_ref()) else { return };
        if message.class == class::PARTICIPANT_KEYS {
            keys.iter().take(1).for_each(|key| shield.accept_message_key(key));
            return self.join(sender, turn);
        }
        let (remote, local) = (message.source_endpoint.entity, message.destination_endpoint.entity);
        let directory = self.directory.read();
        let (writer, reader) =
            (directory.writers.get(&local).cloned(), directory.readers.get(&local).cloned());
        drop(directory);
        if writer.is_none() && reader.is_none() || entity::exchanges_keys(remote) {
            return;
        }
        if !shield.accept_keys(remote, local, &keys) {
            return self.context.note_limit("endpoints with keys");
        }
        if local.is_builtin() && trust.has_joined {
            return self.join(sender, turn);
        }
        let Some(data) = known.endpoints.get(&remote).map(|known| known.0.clone()) else { return };
        match (writer, reader) {
            (Some(writer), _) if remote.is_reader() && writer.data().topic == data.topic => {
                self.pair_with_reader(&writer, &data, &peer, turn)
            }
            (_, Some(reader)) if remote.is_writer() && reader.data().topic == data.topic => {
                self.pair_with_writer(&reader, &data, &peer, turn)
            }
            _ => {}
        }
    }

    /// Drops the keys of an endpoint that has gone, ours or a peer's.
    pub(super) fn forget_keys(&mut self, Guid { prefix, entity }: Guid) {
        let Some(secured) = &mut self.secured else { return };
        if prefix == self.context.prefix {
            secured.keys.remove(&entity);
            for known in self.peers.values_mut() {
                known.peer.shield().into_iter().for_each(|shield| shield.forget_local(entity));
                known
                    .trust
                    .iter_mut()
                    .for_each(|trust| trust.offered.retain(|pair| pair.0 != entity));
            }
        } else if let Some(known) = self.peers.get_mut(&prefix) {
            known.peer.shield().into_iter().for_each(|shield| shield.forget_remote(entity));
            known.trust.iter_mut().for_each(|trust| trust.offered.retain(|pair| pair.1 != entity));
        }
    }
}

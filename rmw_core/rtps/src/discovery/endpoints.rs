//! Endpoints as they come and go: ours, which are announced, and those that peers announce.

use super::encoding::{decode_endpoint_key, encode_key};
use super::*;
use petrel_buffer::Payload;

/// How long a deleted writer goes on without progress, and how often it is looked at.
const LINGER: Duration = Duration::from_secs(1);
const LINGER_CHECK: Duration = Duration::from_millis(2);
const MAX_DELETED: usize = 4096;

impl Discovery {
    /// Checks a configuration, and gives it a GUID.
    pub fn describe(
        &mut self,
        config: &EndpointConfig,
        is_writer: bool,
    ) -> Result<EndpointData, ConfigError> {
        if self.is_closed {
            return Err(ConfigError::Closed);
        }
        if config.topic.is_empty() || config.type_name.is_empty() {
            return Err(ConfigError::Limit("a topic needs a name and a type name"));
        }
        let mut qos = Qos { representations: config.qos.formats().to_vec(), ..config.qos.clone() };
        // What the wire cannot tell from infinite must match as infinite here too.
        let Qos { deadline, lifespan, lease_duration, latency_budget, .. } = &mut qos;
        for duration in [deadline, lifespan, lease_duration, latency_budget] {
            if duration.as_secs() >= i32::MAX as u64 {
                *duration = INFINITE;
            }
        }
        if let Some(reason) = qos.inconsistency() {
            return Err(ConfigError::Qos(reason));
        }
        let mut key = self.last_key + 1;
        if self.secured.is_some() {
            let is_protected = self.topic_rules(&config.topic).protects_discovery;
            key += u32::from(builtin::is_announced_securely(key) != is_protected);
        }
        if key > 0xff_ffff {
            return Err(ConfigError::Limit("a participant can create 16,777,215 endpoints in all"));
        }
        self.last_key = key;
        let mut data = EndpointData {
            guid: self.context.prefix.with(EntityId::user(self.last_key, is_writer, config.keyed)),
            topic: config.topic.clone(),
            type_name: config.type_name.clone(),
            qos,
            locators: Vec::new(),
            filter: config.filter.clone().filter(|_| !is_writer),
            parameters: config.parameters.clone(),
        };
        self.authorize_local(&mut data)?;
        Ok(data)
    }

    pub fn encode(&self, data: &EndpointData) -> Result<Payload, ConfigError> {
        let bytes = data.encode();
        if bytes.len() > limits::ANNOUNCEMENT_BYTES {
            return Err(ConfigError::Limit(
                "an endpoint's names, QoS data and filter exceed 60,000 bytes",
            ));
        }
        self.context.heap.copy(bytes[..].into()).ok_or(ConfigError::Limit("out of memory"))
    }

    pub fn announce(&mut self, guid: Guid, kind: ChangeKind, payload: &Payload, turn: &mut Turn) {
        let options = WriteOptions { kind, key: Some(KeyHash(guid.to_bytes())), timestamp: None };
        // This keep-last writer refuses a sample only once it is closed.
        let _ = self.builtins.announcer_of(guid).write_in(payload, options, turn);
        self.request_flush(turn.now);
    }

    fn announce_end(&mut self, guid: Guid, turn: &mut Turn) {
        if let Some(key) = self.context.heap.copy(encode_key(guid)[..].into()) {
            self.announce(guid, ChangeKind::DisposeAndUnregister, &key, turn);
        }
    }

    fn retire(&mut self, data: &EndpointData, turn: &mut Turn) {
        self.announce_end(data.guid, turn);
        self.forget_keys(data.guid);
        self.deleted.truncate(MAX_DELETED - 1);
        self.deleted.push_front((turn.now, data.guid));
        self.prune(&data.topic);
    }

    pub(super) fn repeat_deletions(&mut self, since: Moment, turn: &mut Turn) {
        // It may have stopped hearing us well before we stopped hearing it.
        let is_recent = |(at, _): &&(Moment, Guid)| *at + Duration::from_secs(60) >= since;
        for (_, guid) in self.deleted.iter().take_while(is_recent).copied().collect::<Vec<_>>() {
            self.announce_end(guid, turn);
        }
    }

    pub fn add_writer(&mut self, writer: &Arc<Writer>, announcement: &Payload, turn: &mut Turn) {
        self.directory.write().writers.insert(writer.guid().entity, writer.clone());
        // First, so that on a link nothing of the writer's can come before its announcement.
        self.announce(writer.guid(), ChangeKind::Write, announcement, turn);
        self.match_writer(writer, turn);
        self.announcer.add_writer(&writer.data().qos, turn.now);
        self.wake_at(self.announcer.due());
    }

    pub fn add_reader(&mut self, reader: &Arc<Reader>, announcement: &Payload, turn: &mut Turn) {
        self.directory.write().readers.insert(reader.guid().entity, reader.clone());
        // First, so that it knows each writer that its announcement sets sending.
        self.match_reader(reader, turn);
        self.announce(reader.guid(), ChangeKind::Write, announcement, turn);
    }

    pub fn delete_writer(&mut self, writer: &Arc<Writer>, turn: &mut Turn) {
        if writer.close(turn) {
            self.finish_writer(writer, turn);
        } else if !self.lingering.iter().any(|(known, _)| Arc::ptr_eq(known, writer)) {
            self.lingering.push((writer.clone(), turn.now + LINGER));
            self.wake_at(turn.now + LINGER_CHECK);
        }
    }

    pub(super) fn check_lingering(&mut self, turn: &mut Turn) {
        for (writer, deadline) in std::mem::take(&mut self.lingering) {
            if writer.close(turn) || turn.now >= deadline.max(writer.last_progress() + LINGER) {
                self.finish_writer(&writer, turn);
            } else {
                self.lingering.push((writer, deadline));
                self.wake_at(turn.now + LINGER_CHECK);
            }
        }
    }

    fn finish_writer(&mut self, writer: &Arc<Writer>, turn: &mut Turn) {
        let data = writer.data();
        if self.directory.write().writers.remove(&data.guid.entity).is_none() {
            return;
        }
        self.unmatch_writer(writer, turn);
        self.unconfirmed.retain(|waiting| !Arc::ptr_eq(&waiting.0, writer));
        writer.disconnect(turn);
        self.retire(&data, turn);
        self.announcer.remove_writer(&data.qos);
    }

    pub fn delete_reader(&mut self, reader: &Arc<Reader>, turn: &mut Turn) {
        if self.directory.write().readers.remove(&reader.guid().entity).is_some() {
            self.unmatch_reader(reader, turn);
            reader.disconnect();
            self.retire(&reader.data(), turn);
        }
    }

    pub fn remote_endpoints(&self) -> Vec<Arc<EndpointData>> {
        let known = self.peers.values().flat_map(|known| known.endpoints.values());
        known.map(|(data, _)| data.clone()).collect()
    }

    pub(super) fn receive_endpoint(&mut self, sample: &Sample, is_writer: bool, turn: &mut Turn) {
        let Guid { prefix, entity: via } = sample.info.writer;
        let Some(peer) = self.peers.get(&prefix).map(|known| known.peer.clone()) else { return };
        // Vendors' type information can be large, but none is this large.
        if sample.payload.len() > 16 * limits::ANNOUNCEMENT_BYTES {
            return self.context.note_limit("announcement size");
        }
        let copy = sample.payload.is_foreign().then(|| sample.payload.view().to_vec());
        let bytes = copy.as_deref().or(sample.payload.as_slice()).unwrap_or_default();
        if sample.info.kind != ChangeKind::Write {
            let guid =
                decode_endpoint_key(bytes).unwrap_or(Guid::from_bytes(sample.info.instance.0));
            // Cyclone tells of a reader's end on the ordinary topic, however it announced it.
            let is_excused =
                peer.vendor == VendorId::CYCLONE && !is_writer && guid.entity.is_reader();
            if guid.prefix == prefix && (is_excused || self.speaks_for(via, guid)) {
                self.remove_remote(guid, false, turn);
            }
            return;
        }
        let Some(data) = EndpointData::decode(bytes, peer.vendor, is_writer) else {
            return self.context.note_malformed("endpoint announcement");
        };
        let is_ignored =
            self.ignored.contains(&data.guid) || self.ignored_topics.contains(&data.topic);
        if data.guid.prefix != prefix || is_ignored || !self.speaks_for(via, data.guid) {
            return;
        }
        if self.authorize_remote(&data, via, turn) {
            self.add_remote(Arc::new(data), bytes.len(), &peer, turn);
        } else {
            self.remove_remote(data.guid, false, turn);
        }
    }

    fn add_remote(
        &mut self,
        data: Arc<EndpointData>,
        size: usize,
        peer: &Arc<crate::peer::Peer>,
        turn: &mut Turn,
    ) {
        let guid = data.guid;
        match self.peers.get(&guid.prefix).and_then(|known| known.endpoints.get(&guid.entity)) {
            Some((old, _)) if *old == data => return,
            Some((old, _)) if old.topic != data.topic => self.remove_remote(guid, false, turn),
            _ => {}
        }
        let Some(known) = self.peers.get_mut(&guid.prefix) else { return };
        let (count, bytes) = match known.endpoints.get(&guid.entity) {
            Some((_, old_size)) => (self.remote_load.0, self.remote_load.1 + size - old_size),
            None => (self.remote_load.0 + 1, self.remote_load.1 + size),
        };
        if count > limits::REMOTE_ENDPOINTS || bytes > limits::REMOTE_ENDPOINT_BYTES {
            return self.context.note_limit("remote endpoints");
        }
        known.endpoints.insert(guid.entity, (data.clone(), size));
        self.remote_load = (count, bytes);
        self.match_remote(&data, peer, turn);
        self.report(DiscoveryEvent::EndpointFound(data), turn);
    }

    pub(super) fn remove_remote(&mut self, guid: Guid, may_return: bool, turn: &mut Turn) {
        let known = self.peers.get_mut(&guid.prefix);
        if let Some((data, size)) = known.and_then(|known| known.endpoints.remove(&guid.entity)) {
            self.remote_load = (self.remote_load.0 - 1, self.remote_load.1 - size);
            self.unmatch_remote(&data, may_return, turn);
            self.prune(&data.topic);
            self.report(DiscoveryEvent::EndpointLost(guid), turn);
            // Only here: a forged deletion may name a built-in endpoint, whose keys must stay.
            self.forget_keys(guid);
        }
    }

    pub fn ignore_endpoint(&mut self, guid: Guid, turn: &mut Turn) {
        self.ignored.insert(guid);
        self.remove_remote(guid, false, turn);
    }

    pub fn ignore_topic(&mut self, name: &str, turn: &mut Turn) {
        self.ignored_topics.insert(name.to_owned());
        for data in self.remote_endpoints().iter().filter(|data| data.topic == name) {
            self.remove_remote(data.guid, false, turn);
        }
    }
}

//! The keys and the demands that stand between us and one peer.

use super::entity::{KEYS_READER, KEYS_WRITER};
use super::keys::{Gate, Opener, Sealer};
use super::replay::Replays;
use super::{EndpointKeys, Master, Security};
use crate::context::Map;
use crate::{limits, EntityId, VendorId};
use parking_lot::Mutex;
use petrel_security_api::{KeyMaterial, Protection};
use std::collections::hash_map::Entry;
use std::sync::Arc;

/// How an endpoint's traffic is protected.
#[derive(Clone, Copy, Default)]
pub(crate) struct Guard {
    pub submessage: Protection,
    pub payload: Protection,
}

/// What a handshake leaves behind.
pub(crate) struct Session {
    pub exchange_key: KeyMaterial,
    pub message_key: Arc<Master>,
    /// Ours and the peer's: the start of each challenge, which marks that side's nonces.
    pub labels: [[u8; 4]; 2],
}

/// An endpoint that it has not been told of sends nothing, and is not heard.
pub(crate) struct Shield {
    pub(super) security: Arc<Security>,
    pub(super) vendor: VendorId,
    /// As in the session. A peer that is admitted without a handshake has none.
    pub(super) labels: Option<[[u8; 4]; 2]>,
    pub(super) outgoing: Mutex<Outgoing>,
    pub(super) incoming: Mutex<Incoming>,
}

#[derive(Default)]
pub(super) struct Outgoing {
    pub message: Option<Sealer>,
    pub endpoints: Map<EntityId, Sealers>,
}

#[derive(Default)]
pub(super) struct Sealers {
    pub submessage: Option<Sealer>,
    pub payload: Option<Sealer>,
}

pub(super) struct Incoming {
    pub message: Gate,
    /// The peer's two endpoints for keys share it, so it is opened before its sender is known.
    pub exchange: Option<Opener>,
    pub endpoints: Map<EntityId, Remote>,
    /// Whose submessage key each id names.
    pub owners: Map<u32, EntityId>,
}

/// A remote endpoint. Its keys may come before its announcement does.
pub(super) struct Remote {
    pub guard: Option<Guard>,
    pub submessage: Gate,
    pub payload: Gate,
    /// The local endpoints that it has sent its keys to.
    partners: Vec<EntityId>,
}

impl Shield {
    pub fn new(
        security: Arc<Security>,
        vendor: VendorId,
        session: Option<Session>,
    ) -> Option<Self> {
        let labels = session.as_ref().map(|session| session.labels);
        let replays = Replays::new(vendor, labels.unwrap_or_default()[1]);
        let message = Gate { opener: None, replays };
        let incoming =
            Incoming { message, exchange: None, endpoints: Map::default(), owners: Map::default() };
        let shield = Self {
            security,
            vendor,
            labels,
            outgoing: Mutex::default(),
            incoming: incoming.into(),
        };
        let Some(session) = session else { return Some(shield) };
        let sealer = shield.sealer(&session.message_key, shield.security.rules.message)?;
        shield.outgoing.lock().message = Some(sealer);
        Opener::install(&mut shield.incoming.lock().exchange, &session.exchange_key);
        let submessage = Some(Master::new(&shield.security, session.exchange_key)?);
        let keys = EndpointKeys { submessage, payload: None };
        let guard = Guard { submessage: Protection::ENCRYPT, ..Guard::default() };
        for entity in [KEYS_WRITER, KEYS_READER] {
            shield.protect(entity, &keys, guard)?;
            shield.expect(entity, guard);
        }
        Some(shield)
    }

    fn sealer(&self, master: &Arc<Master>, protection: Protection) -> Option<Sealer> {
        let receiver = if protection.proves_origin { Some(self.security.new_key()?) } else { None };
        Some(Sealer::new(master.clone(), receiver, self.labels?[0]))
    }

    fn gate(&self) -> Gate {
        let label = self.labels.unwrap_or_default()[1];
        Gate { opener: None, replays: Replays::new(self.vendor, label) }
    }

    /// Our key for whole messages, as the peer must be told it.
    pub fn message_key(&self) -> Option<KeyMaterial> {
        self.outgoing.lock().message.as_ref().map(Sealer::material)
    }

    /// Lets a local endpoint send to the peer. Returns the keys that the peer must be told.
    pub fn protect(
        &self,
        local: EntityId,
        keys: &EndpointKeys,
        guard: Guard,
    ) -> Option<Vec<KeyMaterial>> {
        let endpoints = &mut self.outgoing.lock().endpoints;
        if let Entry::Vacant(slot) = endpoints.entry(local) {
            let mut sealers = Sealers::default();
            if let Some(master) = &keys.submessage {
                sealers.submessage = Some(self.sealer(master, guard.submessage)?);
            }
            if let Some(master) = &keys.payload {
                sealers.payload = Some(self.sealer(master, guard.payload)?);
            }
            slot.insert(sealers);
        }
        let Sealers { submessage, payload } = endpoints.get(&local)?;
        Some(submessage.iter().chain(payload).map(Sealer::material).collect())
    }

    fn remote<'a>(
        &self,
        endpoints: &'a mut Map<EntityId, Remote>,
        entity: EntityId,
    ) -> &'a mut Remote {
        endpoints.entry(entity).or_insert_with(|| Remote {
            guard: None,
            submessage: self.gate(),
            payload: self.gate(),
            partners: Vec::new(),
        })
    }

    /// Lets a remote endpoint be heard, if what it sends is protected so.
    pub fn expect(&self, remote: EntityId, guard: Guard) {
        self.remote(&mut self.incoming.lock().endpoints, remote).guard = Some(guard);
    }

    pub fn accept_message_key(&self, key: &KeyMaterial) {
        self.install(&mut self.incoming.lock().message, key);
    }

    fn install(&self, gate: &mut Gate, key: &KeyMaterial) {
        if Opener::install(&mut gate.opener, key) {
            gate.replays = self.gate().replays;
        }
    }

    /// Takes the keys that `remote` has sent to `local`: the first for submessages, and the last
    /// for payloads. Answers false past the limit.
    pub fn accept_keys(&self, remote: EntityId, local: EntityId, keys: &[KeyMaterial]) -> bool {
        let Incoming { endpoints, owners, .. } = &mut *self.incoming.lock();
        if endpoints.len() >= limits::KEYED_ENDPOINTS && !endpoints.contains_key(&remote) {
            return false;
        }
        let known = self.remote(endpoints, remote);
        if let Some((first, last)) = keys.first().zip(keys.last()) {
            known.submessage.opener.iter().for_each(|old| _ = owners.remove(&old.id));
            owners.insert(first.id, remote);
            self.install(&mut known.submessage, first);
            self.install(&mut known.payload, last);
        }
        if !known.partners.contains(&local) {
            known.partners.push(local);
        }
        true
    }

    pub fn has_keys(&self, remote: EntityId, local: EntityId) -> bool {
        self.incoming
            .lock()
            .endpoints
            .get(&remote)
            .is_some_and(|known| known.partners.contains(&local))
    }

    pub fn forget_local(&self, local: EntityId) {
        self.outgoing.lock().endpoints.remove(&local);
        for remote in self.incoming.lock().endpoints.values_mut() {
            remote.partners.retain(|partner| *partner != local);
        }
    }

    pub fn forget_remote(&self, remote: EntityId) {
        let incoming = &mut *self.incoming.lock();
        if let Some(opener) =
            incoming.endpoints.remove(&remote).and_then(|old| old.submessage.opener)
        {
            incoming.owners.remove(&opener.id);
        }
    }
}

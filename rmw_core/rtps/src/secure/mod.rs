//! DDS-Security 1.1 on the wire. The plugins behind [`Enclave`] do all the cryptography.
//!
//! Datagrams are built and read in the clear. Each peer's [`Shield`] transforms them on their way
//! out and in, so writers and readers know nothing of keys. Discovery runs the handshake, and
//! tells the shield what each endpoint needs.

mod envelope;
mod inbound;
mod keys;
mod outbound;
mod replay;
mod shield;
pub(crate) mod tokens;

pub(crate) use inbound::Arrival;
pub(crate) use keys::{EndpointKeys, Master};
pub(crate) use shield::{Guard, Session, Shield};

use petrel_security_api::{DomainRules, Enclave, KeyMaterial, Protection, Secret};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::Arc;

/// The built-in endpoints of 7.4 (the stateless pair is no real writer and reader).
pub(crate) mod entity {
    use crate::EntityId;

    pub const STATELESS_WRITER: EntityId = EntityId(0x0002_01c3);
    pub const STATELESS_READER: EntityId = EntityId(0x0002_01c4);
    pub const KEYS_WRITER: EntityId = EntityId(0xff02_02c3);
    pub const KEYS_READER: EntityId = EntityId(0xff02_02c4);
    pub const PUBLICATIONS_WRITER: EntityId = EntityId(0xff00_03c2);
    pub const SUBSCRIPTIONS_WRITER: EntityId = EntityId(0xff00_04c2);
    pub const LIVELINESS_WRITER: EntityId = EntityId(0xff02_00c2);
    pub const PARTICIPANT_WRITER: EntityId = EntityId(0xff01_01c2);

    pub fn exchanges_keys(entity: EntityId) -> bool {
        entity == KEYS_WRITER || entity == KEYS_READER
    }

    pub fn is_secure_builtin(entity: EntityId) -> bool {
        entity.is_builtin() && entity.0 >> 24 == 0xff
    }
}

const KEY_BYTES: usize = 32;

/// A secured participant's plugins, and its source of keys.
pub(crate) struct Security {
    pub enclave: Arc<dyn Enclave>,
    pub rules: DomainRules,
    next_key_id: AtomicU32,
}

impl Security {
    pub fn new(enclave: Arc<dyn Enclave>, prefix: crate::GuidPrefix) -> Self {
        // Cyclone and Fast DDS look some keys up by id alone, so participants start far apart.
        let [.., a, b, c, d] = prefix.0;
        let next_key_id = AtomicU32::new(u32::from_be_bytes([a, b, c, d]) >> 1 | 1);
        Self { rules: enclave.domain_rules(), enclave, next_key_id }
    }

    pub fn random<const N: usize>(&self) -> Option<[u8; N]> {
        self.enclave.random(N)?[..].try_into().ok()
    }

    fn new_key(&self) -> Option<(u32, Secret)> {
        Some((self.next_key_id.fetch_add(1, Ordering::Relaxed), self.enclave.random(KEY_BYTES)?))
    }

    pub fn new_master(&self, protection: Protection) -> Option<Arc<Master>> {
        let ((id, key), salt) = (self.new_key()?, self.enclave.random(KEY_BYTES)?);
        let material = KeyMaterial { encrypts: protection.encrypts, salt, id, key, receiver: None };
        Master::new(self, material)
    }
}

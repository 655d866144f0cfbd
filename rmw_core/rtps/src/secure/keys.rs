//! Keys in use: ours, which seal, and a peer's, which open (9.5.3).

use super::envelope::{kind, Envelope, Header, Layer, Seal};
use super::replay::Replays;
use super::Security;
use petrel_security_api::{Cipher, KeyMaterial, Protection, Secret};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::Arc;

/// Far fewer than AES-GCM allows under one key, even with the largest datagrams.
const SESSION_MESSAGES: u32 = 1 << 20;

/// A key of ours. Every receiver gets the same, but each has sessions of its own.
pub(crate) struct Master {
    material: KeyMaterial,
    next_session: AtomicU32,
}

impl Master {
    pub(super) fn new(security: &Security, material: KeyMaterial) -> Option<Arc<Self>> {
        // At random, because both sides of a handshake seal with its key.
        let next_session = AtomicU32::new(u32::from_be_bytes(security.random()?) >> 1);
        Some(Arc::new(Self { material, next_session }))
    }
}

/// The keys of a local endpoint.
#[derive(Clone, Default)]
pub(crate) struct EndpointKeys {
    pub submessage: Option<Arc<Master>>,
    pub payload: Option<Arc<Master>>,
}

struct OpenSession {
    id: u32,
    used: u32,
    cipher: Box<dyn Cipher>,
    receiver: Option<Box<dyn Cipher>>,
}

/// Seals for one peer.
pub(super) struct Sealer {
    master: Arc<Master>,
    receiver: Option<(u32, Secret)>,
    label: [u8; 4],
    session: Option<OpenSession>,
}

impl Sealer {
    pub fn new(master: Arc<Master>, receiver: Option<(u32, Secret)>, label: [u8; 4]) -> Self {
        Self { master, receiver, label, session: None }
    }

    /// What the peer needs to open it.
    pub fn material(&self) -> KeyMaterial {
        KeyMaterial { receiver: self.receiver.clone(), ..self.master.material.clone() }
    }

    pub fn encrypts(&self) -> bool {
        self.master.material.encrypts
    }

    #[cold]
    fn new_session(&self, security: &Security) -> Option<OpenSession> {
        let Master { material, next_session } = &*self.master;
        // A session that came round again would repeat its nonces.
        let relaxed = Ordering::Relaxed;
        let id = next_session.fetch_update(relaxed, relaxed, |id| id.checked_add(1)).ok()?;
        let derive =
            |key, is_specific| security.enclave.cipher(key, &material.salt, id, is_specific);
        let receiver = match &self.receiver {
            Some((_, key)) => Some(derive(key, true)?),
            None => None,
        };
        Some(OpenSession { id, used: 0, cipher: derive(&material.key, false)?, receiver })
    }

    /// Protects and frames the `len` bytes after the layer's lead. Returns the whole length.
    pub fn seal(
        &mut self,
        security: &Security,
        layer: Layer,
        buffer: &mut [u8],
        len: usize,
    ) -> Option<usize> {
        if self.session.as_ref().map_or(true, |session| session.used == SESSION_MESSAGES) {
            self.session = self.new_session(security);
        }
        let (session, material) = (self.session.as_mut()?, &self.master.material);
        session.used += 1;
        let mut nonce = [0; 12];
        nonce[..4].copy_from_slice(&session.id.to_be_bytes());
        nonce[4..8].copy_from_slice(&self.label);
        nonce[8..].copy_from_slice(&session.used.to_be_bytes());
        let body = &mut buffer[layer.lead(material.encrypts)..][..len];
        let mut mac = session.cipher.seal(&nonce, body, material.encrypts)?;
        let receiver = match self.receiver.as_ref().zip(session.receiver.as_mut()) {
            Some(((id, _), cipher)) => Some((*id, cipher.seal(&nonce, &mut mac, false)?)),
            None => None,
        };
        let kind = kind(material.key.len(), material.encrypts);
        let header = Header { kind, key_id: material.id, nonce };
        Some(layer.frame(&Seal { header, mac, receiver }, buffer, len))
    }
}

/// Why protected input was dropped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// It may only have overtaken its key.
    UnknownKey,
    Forged,
    Replayed,
}

/// A peer's master key, with the cipher of its last session that proved real.
struct Lock {
    key: Secret,
    last: Option<(u32, Box<dyn Cipher>)>,
}

impl Lock {
    fn check(
        &mut self,
        session: u32,
        derive: impl FnOnce(&[u8]) -> Option<Box<dyn Cipher>>,
        check: impl FnOnce(&mut dyn Cipher) -> bool,
    ) -> bool {
        if let Some((_, cipher)) = self.last.as_mut().filter(|last| last.0 == session) {
            return check(&mut **cipher);
        }
        let Some(mut cipher) = derive(&self.key) else { return false };
        let is_right = check(&mut *cipher);
        if is_right {
            self.last = Some((session, cipher));
        }
        is_right
    }
}

/// Opens what one remote entity has sealed.
pub(super) struct Opener {
    pub id: u32,
    kind: u32,
    salt: Secret,
    common: Lock,
    /// A peer may have another for each of our endpoints.
    receivers: Vec<(u32, Lock)>,
}

impl Opener {
    /// Puts `material` in `slot`, or adds its receiver's key if the rest is there already.
    /// Answers whether the key is new.
    pub fn install(slot: &mut Option<Self>, material: &KeyMaterial) -> bool {
        let is_same = |known: &Self| known.id == material.id && known.common.key == material.key;
        let known = slot.take().filter(is_same);
        let is_new = known.is_none();
        let opener = slot.insert(known.unwrap_or_else(|| Self {
            id: material.id,
            kind: kind(material.key.len(), material.encrypts),
            salt: material.salt.clone(),
            common: Lock { key: material.key.clone(), last: None },
            receivers: Vec::new(),
        }));
        if let Some((id, key)) = &material.receiver {
            const MAX_RECEIVERS: usize = 1024;
            opener.receivers.retain(|known| known.0 != *id);
            opener.receivers.truncate(MAX_RECEIVERS - 1);
            opener.receivers.insert(0, (*id, Lock { key: key.clone(), last: None }));
        }
        is_new
    }

    /// Checks and decrypts the body, which must be protected as the governance demands.
    pub fn open(
        &mut self,
        security: &Security,
        envelope: &mut Envelope,
        demanded: Protection,
    ) -> Result<(), Refusal> {
        let (header, mut mac) = (envelope.header, envelope.mac);
        if header.key_id != self.id {
            return Err(Refusal::UnknownKey);
        }
        let (session, salt) = (header.session(), &self.salt);
        let derive = |is_specific| {
            move |key: &[u8]| security.enclave.cipher(key, salt, session, is_specific)
        };
        let mut macs = envelope.receiver_macs();
        let is_authentic = header.kind == self.kind
            && header.encrypts() >= demanded.encrypts
            && self.common.check(session, derive(false), |cipher| {
                cipher.open(&header.nonce, envelope.body, header.encrypts(), &mac)
            })
            && (!demanded.proves_origin
                || macs.any(|(id, specific)| {
                    let lock = self.receivers.iter_mut().find(|known| known.0 == id);
                    lock.is_some_and(|(_, lock)| {
                        lock.check(session, derive(true), |cipher| {
                            cipher.open(&header.nonce, &mut mac, false, &specific)
                        })
                    })
                }));
        is_authentic.then_some(()).ok_or(Refusal::Forged)
    }
}

/// An [`Opener`] that passes each packet once.
pub(super) struct Gate {
    pub opener: Option<Opener>,
    pub replays: Replays,
}

impl Gate {
    pub fn pass(
        &mut self,
        security: &Security,
        envelope: &mut Envelope,
        demanded: Protection,
    ) -> Result<(), Refusal> {
        self.opener.as_mut().ok_or(Refusal::UnknownKey)?.open(security, envelope, demanded)?;
        self.replays.admit(envelope.header.nonce).then_some(()).ok_or(Refusal::Replayed)
    }
}

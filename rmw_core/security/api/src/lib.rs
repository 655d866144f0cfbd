//! What the protocol asks of the plugins of DDS-Security 1.1.
//!
//! The plugins hold all that needs OpenSSL. They are a library of their own, so that a process
//! without security never loads it. Times are seconds since the Unix epoch.
#![forbid(unsafe_code)]

use std::hash::{Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;

/// An error is a sentence for the user, and never holds a key.
pub type Result<T> = std::result::Result<T, String>;
/// Bytes that are zeroed when dropped.
pub type Secret = zeroize::Zeroizing<Vec<u8>>;
pub type Challenge = [u8; 32];
pub type Nonce = [u8; 12];
pub type Mac = [u8; 16];

/// The files of an enclave: PEM, and S/MIME for the two documents.
#[derive(Clone, Debug, Default)]
pub struct Files {
    pub identity_ca: PathBuf,
    /// The participant's own, then any intermediate authorities'.
    pub certificate: PathBuf,
    pub private_key: PathBuf,
    pub permissions_ca: PathBuf,
    pub governance: PathBuf,
    pub permissions: PathBuf,
    pub revocation_list: Option<PathBuf>,
}

/// What `petrel_security_entry` in the plugins' library returns.
pub type Load = fn(files: &Files, domain: u32) -> Result<Arc<dyn Enclave>>;

/// Differs between builds that might lay out this crate's types differently: the type id covers
/// the compiler and its settings, and the text covers the declarations.
pub fn fingerprint() -> u64 {
    let mut hasher = std::collections::hash_map::DefaultHasher::new();
    (std::any::TypeId::of::<Load>(), include_str!("lib.rs")).hash(&mut hasher);
    hasher.finish()
}

/// A protection kind of the governance document. The default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Protection {
    pub signs: bool,
    pub encrypts: bool,
    /// With a further MAC for each receiver.
    pub proves_origin: bool,
}

impl Protection {
    pub const SIGN: Self = Self { signs: true, encrypts: false, proves_origin: false };
    pub const ENCRYPT: Self = Self { encrypts: true, ..Self::SIGN };
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DomainRules {
    pub allows_unauthenticated: bool,
    pub controls_joining: bool,
    pub message: Protection,
    pub discovery: Protection,
    pub liveliness: Protection,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TopicRules {
    pub protects_discovery: bool,
    pub protects_liveliness: bool,
    pub controls_reading: bool,
    pub controls_writing: bool,
    pub submessage: Protection,
    pub payload: Protection,
}

/// An endpoint that asks for access.
#[derive(Clone, Copy, Debug)]
pub struct Access<'a> {
    pub is_writer: bool,
    pub topic: &'a str,
    pub partitions: &'a [String],
}

/// A participant's grant.
pub trait Permissions: Send + Sync {
    /// The error names the topic and the rule.
    fn check(&self, access: Access, now: i64) -> Result<()>;
}

/// The specification's DataHolder, without the text properties, which no built-in plugin needs.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Token {
    pub class: String,
    pub values: Vec<(String, Secret)>,
}

impl Token {
    pub fn new(class: &str, values: &[(&str, &[u8])]) -> Self {
        let values = values.iter().map(|(name, value)| (name.to_string(), value.to_vec().into()));
        Self { class: class.to_owned(), values: values.collect() }
    }

    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.values.iter().find(|value| value.0 == name).map(|value| &value.1[..])
    }
}

/// The specification's KeyMaterial_AES_GCM_GMAC. A key has 16 or 32 bytes.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct KeyMaterial {
    pub encrypts: bool,
    pub salt: Secret,
    pub id: u32,
    pub key: Secret,
    /// The id and the key for one receiver's MACs.
    pub receiver: Option<(u32, Secret)>,
}

/// AES-GCM under one session key. The bytes are encrypted in place, or else only signed.
pub trait Cipher: Send {
    fn seal(&mut self, nonce: &Nonce, bytes: &mut [u8], encrypts: bool) -> Option<Mac>;

    /// Answers whether the MAC is right.
    fn open(&mut self, nonce: &Nonce, bytes: &mut [u8], encrypts: bool, mac: &Mac) -> bool;
}

/// What a handshake has proved about a peer.
pub struct Proof {
    /// Its participant data: a big-endian parameter list, without a header.
    pub announcement: Vec<u8>,
    pub permissions: Arc<dyn Permissions>,
    /// When its certificate or its grant ends.
    pub expires: i64,
    pub challenge: Challenge,
    /// Protects the exchange of all other keys.
    pub exchange_key: KeyMaterial,
}

/// A handshake that waits for the peer's next token.
pub trait Handshake: Send {
    /// The initiator also gets the final token to send. After an error it goes on waiting.
    fn finish(&self, token: &Token, now: i64) -> Result<(Proof, Option<Token>)>;
}

/// One side's part in a handshake.
#[derive(Clone, Copy)]
pub struct Opening<'a> {
    /// The other side's GUID prefix.
    pub peer: [u8; 12],
    pub challenge: Challenge,
    /// As [`Proof::announcement`].
    pub announcement: &'a [u8],
}

/// An identity with its governance and permissions, checked for one domain.
pub trait Enclave: Send + Sync {
    fn domain(&self) -> u32;

    /// How the GUID prefix of a participant with this identity must start.
    fn guid_start(&self) -> [u8; 6];

    fn domain_rules(&self) -> DomainRules;

    fn topic_rules(&self, topic: &str) -> Result<TopicRules>;

    fn permissions(&self) -> &dyn Permissions;

    /// Starts a handshake, or with the peer's `request` answers one. Returns the token to send.
    fn handshake(
        self: Arc<Self>,
        opening: Opening,
        request: Option<&Token>,
        now: i64,
    ) -> Result<(Box<dyn Handshake>, Token)>;

    fn random(&self, len: usize) -> Option<Secret>;

    /// Derives a session's key from a master key, which may be one that is `for_receiver`.
    fn cipher(
        &self,
        master: &[u8],
        salt: &[u8],
        session: u32,
        for_receiver: bool,
    ) -> Option<Box<dyn Cipher>>;
}

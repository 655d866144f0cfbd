//! The messages that carry handshakes and keys (7.2.6), and what a secured entity announces (7.4.1).

use super::envelope::kind;
use crate::wire::parameters::pid;
use crate::wire::{Cursor, Put};
use crate::{EntityId, Guid, GuidPrefix, Parameter, ParticipantData};
use petrel_security_api::*;

pub(crate) mod class {
    pub const HANDSHAKE: &str = "dds.sec.auth";
    pub const PROMPT: &str = "dds.sec.auth_request";
    pub const PARTICIPANT_KEYS: &str = "dds.sec.participant_crypto_tokens";
    pub const WRITER_KEYS: &str = "dds.sec.datawriter_crypto_tokens";
    pub const READER_KEYS: &str = "dds.sec.datareader_crypto_tokens";
}

const IDENTITY_TOKEN: u16 = 0x1001;
const PERMISSIONS_TOKEN: u16 = 0x1002;
const ENDPOINT_INFO: u16 = 0x1004;
const PARTICIPANT_INFO: u16 = 0x1005;
const IS_VALID: u32 = 1 << 31;
const KEY_CLASS: &str = "DDS:Crypto:AES_GCM_GMAC";
const KEY_VALUE: &str = "dds.cryp.keymat";
/// The most tokens in a message, and values in a token.
const MAX_ITEMS: u32 = 64;

/// Writes CDR in either byte order, padded after each value.
struct Encoder {
    bytes: Secret,
    little_endian: bool,
}

impl Encoder {
    /// Enough `capacity` leaves no copy of a key behind in growing.
    fn new(little_endian: bool, capacity: usize) -> Self {
        Self { bytes: Secret::new(Vec::with_capacity(capacity)), little_endian }
    }

    fn u32(&mut self, value: u32) {
        self.bytes.put(&if self.little_endian { value.to_le_bytes() } else { value.to_be_bytes() });
    }

    fn padded(&mut self, bytes: &[u8]) {
        self.bytes.put(bytes);
        let len = self.bytes.len().next_multiple_of(4);
        self.bytes.resize(len, 0);
    }

    fn octets(&mut self, bytes: &[u8]) {
        self.u32(bytes.len() as u32);
        self.padded(bytes);
    }

    fn string(&mut self, text: &str) {
        self.octets(format!("{text}\0").as_bytes());
    }

    fn token(&mut self, token: &Token) {
        self.string(&token.class);
        self.u32(0);
        self.u32(token.values.len() as u32);
        for (name, value) in &token.values {
            self.string(name);
            self.octets(value);
        }
    }
}

fn few<'a, T>(
    cursor: &mut Cursor<'a>,
    item: impl FnMut(&mut Cursor<'a>) -> Option<T>,
) -> Option<Vec<T>> {
    ({ *cursor }.u32()? <= MAX_ITEMS).then(|| cursor.list(item))?
}

fn read_token(cursor: &mut Cursor) -> Option<Token> {
    let class = cursor.string()?;
    few(cursor, |property| property.octets().and(property.octets()))?;
    let values = few(cursor, |value| Some((value.string()?, value.octets()?.to_vec().into())))?;
    Some(Token { class, values })
}

/// The specification's MessageIdentity.
pub(crate) type MessageId = (Guid, u64);

/// The specification's ParticipantGenericMessage.
#[derive(Clone, Default)]
pub(crate) struct Message {
    pub id: MessageId,
    pub related: MessageId,
    pub destination: GuidPrefix,
    pub destination_endpoint: Guid,
    pub source_endpoint: Guid,
    pub class: String,
    pub tokens: Vec<Token>,
}

impl Message {
    pub fn encode(&self) -> Secret {
        let mut out = Encoder::new(true, 1024);
        out.bytes.put(&[0, 1, 0, 0]);
        for (source, number) in [self.id, self.related] {
            out.bytes.put(&source.to_bytes());
            out.bytes.put_u64(number);
        }
        let participant = self.destination.with(EntityId::PARTICIPANT);
        for guid in [participant, self.destination_endpoint, self.source_endpoint] {
            out.bytes.put(&guid.to_bytes());
        }
        out.string(&self.class);
        out.u32(self.tokens.len() as u32);
        self.tokens.iter().for_each(|token| out.token(token));
        out.bytes
    }

    pub fn decode(payload: &[u8]) -> Option<Self> {
        let [0, order @ (0 | 1), _, _, body @ ..] = payload else { return None };
        let mut cursor = Cursor::new(body, *order == 1);
        Some(Self {
            id: (cursor.guid()?, cursor.u64()?),
            related: (cursor.guid()?, cursor.u64()?),
            destination: cursor.guid()?.prefix,
            destination_endpoint: cursor.guid()?,
            source_endpoint: cursor.guid()?,
            class: cursor.string()?,
            tokens: few(&mut cursor, read_token)?,
        })
    }

    /// Those that protect something; a peer may send a blank one.
    pub fn keys(&self) -> Vec<KeyMaterial> {
        let tokens = self.tokens.iter().filter(|token| token.class == KEY_CLASS);
        tokens.filter_map(|token| read_key(token.get(KEY_VALUE)?)).collect()
    }
}

pub(crate) fn key_token(material: &KeyMaterial) -> Token {
    let mut out = Encoder::new(false, 128);
    out.u32(kind(material.key.len(), material.encrypts));
    out.octets(&material.salt);
    out.u32(material.id);
    out.octets(&material.key);
    let (id, key) = material.receiver.as_ref().map_or((0, &[][..]), |(id, key)| (*id, key));
    out.u32(id);
    out.octets(key);
    Token::new(KEY_CLASS, &[(KEY_VALUE, &out.bytes)])
}

fn read_key(bytes: &[u8]) -> Option<KeyMaterial> {
    let mut cursor = Cursor::new(bytes, false);
    let kind = cursor.u32().filter(|kind| (1..=4).contains(kind))?;
    let len = if kind <= 2 { 16 } else { 32 };
    let secret = |cursor: &mut Cursor| Some(Secret::new(cursor.octets()?.get(..len)?.to_vec()));
    let (salt, id, key) = (secret(&mut cursor)?, cursor.u32()?, secret(&mut cursor)?);
    let receiver = match cursor.u32()? {
        0 => None,
        id => Some((id, secret(&mut cursor)?)),
    };
    Some(KeyMaterial { encrypts: kind % 2 == 0, salt, id, key, receiver })
}

/// An entity's protection as it is announced: the general mask, and the plugins'.
#[derive(Clone, Copy)]
pub(crate) struct Info(u16, [u32; 2]);

fn mask(bits: &[bool]) -> u32 {
    bits.iter().zip(0..).fold(IS_VALID, |mask, (bit, place)| mask | u32::from(*bit) << place)
}

impl Info {
    pub fn of_participant(rules: &DomainRules) -> Self {
        let kinds = [rules.message, rules.discovery, rules.liveliness];
        let details = [kinds.map(|kind| kind.encrypts), kinds.map(|kind| kind.proves_origin)];
        Self(PARTICIPANT_INFO, [mask(&kinds.map(|kind| kind.signs)), mask(&details.concat())])
    }

    pub fn of_endpoint(rules: &TopicRules) -> Self {
        let TopicRules { submessage, payload, .. } = rules;
        let general = mask(&[
            rules.controls_reading,
            rules.controls_writing,
            rules.protects_discovery,
            submessage.signs,
            payload.signs,
            payload.encrypts,
            rules.protects_liveliness,
        ]);
        let details = mask(&[submessage.encrypts, payload.encrypts, submessage.proves_origin]);
        Self(ENDPOINT_INFO, [general, details])
    }

    pub fn parameter(self, little_endian: bool) -> Parameter {
        parameter(self.0, little_endian, |out| self.1.into_iter().for_each(|mask| out.u32(mask)))
    }

    /// A peer may leave a mask out. Ours are enforced whatever it says.
    pub fn agrees_with(self, announced: &[Parameter]) -> bool {
        announced.iter().filter(|parameter| parameter.id == self.0).all(|parameter| {
            let mut cursor = Cursor::new(&parameter.value, parameter.little_endian);
            let agrees =
                |ours| cursor.u32().is_some_and(|mask| mask & IS_VALID == 0 || mask == ours);
            self.1.into_iter().all(agrees)
        })
    }
}

fn parameter(id: u16, little_endian: bool, write: impl FnOnce(&mut Encoder)) -> Parameter {
    let mut out = Encoder::new(little_endian, 0);
    write(&mut out);
    Parameter { id, little_endian, value: out.bytes.to_vec() }
}

/// What marks a participant as secured. The tokens' optional names are left out.
pub(crate) fn participant_parameters(rules: &DomainRules, little_endian: bool) -> Vec<Parameter> {
    let token = |id, class| parameter(id, little_endian, |out| out.token(&Token::new(class, &[])));
    vec![
        token(IDENTITY_TOKEN, "DDS:Auth:PKI-DH:1.0"),
        token(PERMISSIONS_TOKEN, "DDS:Access:Permissions:1.0"),
        Info::of_participant(rules).parameter(little_endian),
    ]
}

pub(crate) fn has_identity(data: &ParticipantData) -> bool {
    data.parameters.iter().any(|parameter| parameter.id == IDENTITY_TOKEN)
}

/// The participant data that a handshake signs: big-endian, and without what may change.
pub(crate) fn signed_announcement(data: &ParticipantData, rules: &DomainRules) -> Vec<u8> {
    let guid = data.prefix.with(EntityId::PARTICIPANT);
    let standard = [
        parameter(pid::PARTICIPANT_GUID, false, |out| out.padded(&guid.to_bytes())),
        parameter(pid::PROTOCOL_VERSION, false, |out| out.padded(&data.protocol_version)),
        parameter(pid::VENDOR_ID, false, |out| out.padded(&data.vendor.0)),
        parameter(pid::BUILTIN_ENDPOINT_SET, false, |out| out.u32(data.builtin_endpoints)),
        parameter(pid::USER_DATA, false, |out| out.octets(&data.user_data)),
    ];
    let mut out = Encoder::new(false, 0);
    for Parameter { id, value, .. } in
        standard.into_iter().chain(participant_parameters(rules, false))
    {
        out.u32(u32::from(id) << 16 | value.len() as u32);
        out.padded(&value);
    }
    out.u32(u32::from(pid::SENTINEL) << 16);
    out.bytes.to_vec()
}

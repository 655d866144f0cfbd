//! The names of participants, endpoints, instances and samples (RTPS 8.2.4, 9.3).

use std::fmt;

/// Who wrote an RTPS implementation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct VendorId(pub [u8; 2]);

impl VendorId {
    /// Provisional, until the OMG assigns one.
    pub const PETREL: Self = Self([0x01, 0xe7]);
    pub const CONNEXT: Self = Self([0x01, 0x01]);
    pub const FAST_DDS: Self = Self([0x01, 0x0f]);
    pub const CYCLONE: Self = Self([0x01, 0x10]);
}

impl fmt::Display for VendorId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::PETREL => f.write_str("Petrel"),
            Self::CONNEXT => f.write_str("Connext"),
            Self::FAST_DDS => f.write_str("Fast DDS"),
            Self::CYCLONE => f.write_str("Cyclone DDS"),
            Self([major, minor]) => write!(f, "vendor {major:02x}.{minor:02x}"),
        }
    }
}

/// Names a participant. By convention it starts with the vendor id.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GuidPrefix(pub [u8; 12]);

impl GuidPrefix {
    pub const UNKNOWN: Self = Self([0; 12]);

    /// Whether two Petrel participants would use the local path, if they were on one host.
    pub fn shares_realm(self, other: Self) -> bool {
        self.0[..6] == other.0[..6]
    }

    pub fn with(self, entity: EntityId) -> Guid {
        Guid { prefix: self, entity }
    }
}

/// Names an entity within its participant: a 24-bit key, then a kind byte.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EntityId(pub u32);

impl EntityId {
    pub const UNKNOWN: Self = Self(0);
    pub const PARTICIPANT: Self = Self(0x0000_01c1);
    pub const SPDP_WRITER: Self = Self(0x0001_00c2);
    pub const SPDP_READER: Self = Self(0x0001_00c7);
    pub const PUBLICATIONS_WRITER: Self = Self(0x0000_03c2);
    pub const PUBLICATIONS_READER: Self = Self(0x0000_03c7);
    pub const SUBSCRIPTIONS_WRITER: Self = Self(0x0000_04c2);
    pub const SUBSCRIPTIONS_READER: Self = Self(0x0000_04c7);
    pub const LIVELINESS_WRITER: Self = Self(0x0002_00c2);
    pub const LIVELINESS_READER: Self = Self(0x0002_00c7);

    pub(crate) fn user(key: u32, is_writer: bool, keyed: bool) -> Self {
        let kind = match (is_writer, keyed) {
            (true, true) => 0x02,
            (true, false) => 0x03,
            (false, false) => 0x04,
            (false, true) => 0x07,
        };
        Self(key << 8 | kind)
    }

    pub fn is_builtin(self) -> bool {
        self.0 & 0xc0 == 0xc0
    }

    pub fn is_writer(self) -> bool {
        matches!(self.0 & 0x3f, 0x02 | 0x03)
    }

    pub fn is_reader(self) -> bool {
        matches!(self.0 & 0x3f, 0x04 | 0x07)
    }

    pub fn is_keyed(self) -> bool {
        matches!(self.0 & 0x3f, 0x02 | 0x07)
    }
}

/// Names an entity on the whole network.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
// Whole words, so that copies of the structs that hold one stay aligned.
#[repr(align(8))]
pub struct Guid {
    pub prefix: GuidPrefix,
    pub entity: EntityId,
}

impl Guid {
    #[inline]
    pub fn to_bytes(self) -> [u8; 16] {
        let mut bytes = [0; 16];
        bytes[..12].copy_from_slice(&self.prefix.0);
        bytes[12..].copy_from_slice(&self.entity.0.to_be_bytes());
        bytes
    }

    pub fn from_bytes(bytes: [u8; 16]) -> Self {
        let [prefix @ .., a, b, c, d] = bytes;
        GuidPrefix(prefix).with(EntityId(u32::from_be_bytes([a, b, c, d])))
    }
}

impl std::hash::Hash for Guid {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        let [a, b, c, d, rest @ ..] = self.prefix.0;
        state.write_u64(u64::from_ne_bytes(rest));
        state.write_u64(
            u64::from(u32::from_ne_bytes([a, b, c, d])) << 32 | u64::from(self.entity.0),
        );
    }
}

impl fmt::Debug for GuidPrefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl fmt::Display for GuidPrefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl fmt::Debug for Guid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:08x}", self.prefix, self.entity.0)
    }
}

impl fmt::Display for Guid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// Names an instance of a keyed topic. A keyless topic has the one instance `KeyHash::default()`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(align(8))]
pub struct KeyHash(pub [u8; 16]);

/// Counts a writer's samples from 1.
pub type SequenceNumber = i64;

/// Names a request, so that its reply finds the way back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RequestId {
    /// One of the client's endpoints. Petrel clients name their reply reader.
    pub client: Guid,
    pub sequence: SequenceNumber,
}

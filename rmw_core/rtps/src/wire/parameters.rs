//! Parameter lists (RTPS 9.4.2.11, 9.6.2).

use super::bytes::padding;
use super::{Cursor, Put};

pub(crate) mod pid {
    pub const PAD: u16 = 0x0000;
    pub const SENTINEL: u16 = 0x0001;
    pub const LEASE_DURATION: u16 = 0x0002;
    pub const TIME_BASED_FILTER: u16 = 0x0004;
    pub const TOPIC_NAME: u16 = 0x0005;
    pub const OWNERSHIP_STRENGTH: u16 = 0x0006;
    pub const TYPE_NAME: u16 = 0x0007;
    pub const DOMAIN_ID: u16 = 0x000f;
    pub const PROTOCOL_VERSION: u16 = 0x0015;
    pub const VENDOR_ID: u16 = 0x0016;
    pub const RELIABILITY: u16 = 0x001a;
    pub const LIVELINESS: u16 = 0x001b;
    pub const DURABILITY: u16 = 0x001d;
    pub const OWNERSHIP: u16 = 0x001f;
    pub const PRESENTATION: u16 = 0x0021;
    pub const DEADLINE: u16 = 0x0023;
    pub const DESTINATION_ORDER: u16 = 0x0025;
    pub const LATENCY_BUDGET: u16 = 0x0027;
    pub const PARTITION: u16 = 0x0029;
    pub const LIFESPAN: u16 = 0x002b;
    pub const USER_DATA: u16 = 0x002c;
    pub const GROUP_DATA: u16 = 0x002d;
    pub const TOPIC_DATA: u16 = 0x002e;
    pub const UNICAST_LOCATOR: u16 = 0x002f;
    pub const DEFAULT_UNICAST_LOCATOR: u16 = 0x0031;
    pub const METATRAFFIC_UNICAST_LOCATOR: u16 = 0x0032;
    pub const METATRAFFIC_MULTICAST_LOCATOR: u16 = 0x0033;
    pub const CONTENT_FILTER: u16 = 0x0035;
    pub const HISTORY: u16 = 0x0040;
    pub const RESOURCE_LIMITS: u16 = 0x0041;
    pub const PARTICIPANT_GUID: u16 = 0x0050;
    pub const BUILTIN_ENDPOINT_SET: u16 = 0x0058;
    pub const PROPERTY_LIST: u16 = 0x0059;
    pub const ENDPOINT_GUID: u16 = 0x005a;
    pub const ENTITY_NAME: u16 = 0x0062;
    pub const KEY_HASH: u16 = 0x0070;
    pub const STATUS_INFO: u16 = 0x0071;
    pub const DATA_REPRESENTATION: u16 = 0x0073;
    pub const RELATED_SAMPLE: u16 = 0x0083;
    pub const DOMAIN_TAG: u16 = 0x4014;
    /// What Fast DDS and Connext used before `RELATED_SAMPLE` was standard.
    pub const VENDOR_RELATED_SAMPLE: u16 = 0x800f;

    pub const MUST_UNDERSTAND: u16 = 0x4000;
    /// Type information that is not for other vendors. It is reported under the standard id.
    pub const PETREL_TYPE_INFORMATION: u16 = 0x8075;
    pub const VENDOR_SPECIFIC: u16 = 0x8000;
}

/// Visits each parameter and moves past the sentinel. `None` if the list is cut short, or if
/// `visit` refuses a value.
pub(crate) fn read<'a>(
    cursor: &mut Cursor<'a>,
    mut visit: impl FnMut(u16, Cursor<'a>) -> Option<()>,
) -> Option<()> {
    loop {
        let (id, len) = (cursor.u16()?, cursor.u16()?);
        if id == pid::SENTINEL {
            return Some(());
        }
        let value = Cursor::new(cursor.bytes(len.into())?, cursor.little_endian);
        if id != pid::PAD {
            visit(id, value)?;
        }
    }
}

/// As [`read`], for a list that is a serialized payload.
pub(crate) fn read_payload<'a>(
    payload: &'a [u8],
    visit: impl FnMut(u16, Cursor<'a>) -> Option<()>,
) -> Option<()> {
    match payload {
        [0, kind @ (2 | 3), _, _, list @ ..] => read(&mut Cursor::new(list, *kind == 3), visit),
        _ => None,
    }
}

/// Builds a list that is a serialized payload.
pub(crate) struct ListBuilder(Vec<u8>);

impl ListBuilder {
    pub fn new() -> Self {
        let mut bytes = Vec::with_capacity(512);
        bytes.put(&[0, 3, 0, 0]);
        Self(bytes)
    }

    /// A value over 64 KiB gets a wrong length; callers refuse the whole list for its size.
    pub fn add(&mut self, id: u16, value: impl FnOnce(&mut Vec<u8>)) {
        self.0.put_u16(id);
        self.0.put_u16(0);
        let start = self.0.len();
        value(&mut self.0);
        self.0.resize(self.0.len() + padding(self.0.len()), 0);
        let len = (self.0.len() - start) as u16;
        self.0[start - 2..start].copy_from_slice(&len.to_le_bytes());
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.0.put_u32(pid::SENTINEL.into());
        self.0
    }
}

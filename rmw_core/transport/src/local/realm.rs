//! Who may link with whom, and the greeting that proves it.

use super::limits::{LAYOUT_VERSION, SLOTS};
use super::Fault;
use petrel_rtps::GuidPrefix;
use rustix::net::SocketAddrUnix;
use std::io;

/// What the kernel reports for a user who has no id in this user namespace.
const UNMAPPED_USER: u32 = 65534;
const MAGIC: [u8; 3] = *b"PTL";

/// This process's user, if a peer that has the same id is surely the same user.
pub fn own_user() -> io::Result<u32> {
    let user = rustix::process::geteuid().as_raw();
    let maps_all_users = |map: String| map.split_whitespace().eq(["0", "0", "4294967295"]);
    if user == UNMAPPED_USER
        && !std::fs::read_to_string("/proc/self/uid_map").is_ok_and(maps_all_users)
    {
        return Err(io::Error::other("this user cannot be told from others in its namespace"));
    }
    Ok(user)
}

/// The participants that link with each other.
#[derive(Clone, Copy, Debug)]
pub struct Circle {
    pub realm: [u8; 4],
    pub domain: u32,
    pub user: u32,
}

impl Circle {
    pub fn of_this_process(domain: u32) -> io::Result<Self> {
        let user = own_user()?;
        // A user id means the same only in one user namespace, and a moment in one time namespace.
        let namespace = |path: &str| rustix::fs::stat(path).map_or(0, |status| status.st_ino);
        let (users, time) = (namespace("/proc/self/ns/user"), namespace("/proc/self/ns/time"));
        // FNV-1a, which unlike the standard hasher is the same in every build.
        let hash = [LAYOUT_VERSION.into(), user.into(), users, time]
            .into_iter()
            .flat_map(u64::to_le_bytes)
            .fold(0x811c_9dc5, |hash: u32, byte| {
                (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
            });
        Ok(Self { realm: hash.to_be_bytes(), domain, user })
    }

    pub fn address(&self, slot: u16) -> SocketAddrUnix {
        let (domain, realm) = (self.domain, u32::from_be_bytes(self.realm));
        let name = format!("petrel/{LAYOUT_VERSION}/{domain}/{realm:08x}/{slot}");
        SocketAddrUnix::new_abstract_name(name.as_bytes()).expect("the name is short")
    }
}

/// The first bytes in each direction of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hello {
    pub slot: u16,
    pub prefix: GuidPrefix,
}

impl Hello {
    pub const LEN: usize = 26;

    pub fn encode(&self, circle: &Circle) -> [u8; Self::LEN] {
        let mut bytes = [0; Self::LEN];
        bytes[..3].copy_from_slice(&MAGIC);
        bytes[3] = LAYOUT_VERSION;
        bytes[4..8].copy_from_slice(&circle.realm);
        bytes[8..12].copy_from_slice(&circle.domain.to_le_bytes());
        bytes[12..14].copy_from_slice(&self.slot.to_le_bytes());
        bytes[14..].copy_from_slice(&self.prefix.0);
        bytes
    }

    pub fn decode(bytes: &[u8; Self::LEN], circle: &Circle) -> Result<Self, Fault> {
        let [_, _, _, _, _, _, _, _, _, _, _, _, low, high, prefix @ ..] = *bytes;
        let hello = Self { slot: u16::from_le_bytes([low, high]), prefix: GuidPrefix(prefix) };
        if hello.slot >= SLOTS || hello.encode(circle) != *bytes {
            return Err(Fault::Malformed("a greeting of another version, realm or domain"));
        }
        Ok(hello)
    }
}

//! Where a participant looks for peers.

use std::io;

/// The last domain whose ports fit in 16 bits.
pub const MAX_DOMAIN: u32 = 232;

/// How far discovery reaches by itself. Static peers add to it, unless it is off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DiscoveryRange {
    /// Nothing outside the participant, and no socket.
    Off,
    Localhost,
    /// Wherever multicast goes.
    #[default]
    Subnet,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IpVersions {
    /// IPv4, and IPv6 with the hosts that IPv4 does not reach.
    #[default]
    Both,
    V4,
    V6,
}

/// How a participant talks to other hosts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Transport {
    pub ip: IpVersions,
    /// Use TCP with the Petrel participants that do too. All others are still reached by UDP.
    pub tcp: bool,
}

#[derive(Clone, Debug, Default)]
pub struct NetworkConfig {
    pub transport: Transport,
    pub domain: u32,
    pub range: DiscoveryRange,
    /// Host names or addresses, each with or without a port.
    pub static_peers: Vec<String>,
    /// Names or addresses of the interfaces to use beside loopback. Empty means all.
    pub interfaces: Vec<String>,
}

/// Why a participant could not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("domain id {0} is impossible: RTPS has ports for domains 0 to {MAX_DOMAIN}")]
    Domain(u32),
    #[error("static peer {0:?} is not a host name or an address, with or without a port")]
    Peer(String),
    #[error("{0:?} cannot be the name or the address of a network interface")]
    Interface(String),
    #[error("cannot {what}: {source}")]
    Io { what: &'static str, source: io::Error },
}

impl StartError {
    /// Whether the settings are at fault, not the system.
    pub fn is_bad_config(&self) -> bool {
        !matches!(self, Self::Io { .. })
    }

    /// For `map_err`: names the step that failed.
    pub fn during(what: &'static str) -> impl Fn(io::Error) -> Self {
        move |source| Self::Io { what, source }
    }
}

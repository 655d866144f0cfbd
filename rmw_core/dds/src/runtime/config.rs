//! Complete settings for a participant's driver.

use petrel_rtps::{DiscoveryEvent, Enclave};
use petrel_transport::{DiscoveryRange, Transport};
use std::sync::Arc;

/// Who does a participant's background work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Drive {
    /// One thread of Petrel's.
    #[default]
    Thread,
    /// The application's event loop, through one descriptor.
    External,
}

/// Called as part of the background work, one call at a time and outside the protocol's locks.
pub trait Hooks: Send + Sync {
    /// Remote participants and endpoints came, changed or went.
    fn on_discovery(&self, events: Vec<DiscoveryEvent>);

    /// Coalesced announcements are about to be sent.
    fn on_flush(&self);
}

#[derive(Clone)]
pub struct RuntimeConfig {
    pub domain: u32,
    pub range: DiscoveryRange,
    /// Host names or addresses, each with or without a port.
    pub static_peers: Vec<String>,
    /// Names or addresses of the interfaces to use beside loopback. Empty means all.
    pub interfaces: Vec<String>,
    pub transport: Transport,
    pub shared_memory: bool,
    pub name: String,
    pub user_data: Vec<u8>,
    /// Further facts for other participants to show, such as the host's name.
    pub properties: Vec<(String, String)>,
    /// Speak Cyclone's service dialect to Connext, as its compatibility mode needs.
    pub connext_speaks_cyclone: bool,
    /// The file that keeps the samples of PERSISTENT writers. It is created if it is missing.
    pub store: Option<std::path::PathBuf>,
    /// Time-based filters for the readers of some topics, whatever their own QoS.
    pub rate_limits: Vec<crate::RateLimit>,
    /// Announce the types of topics, match by them, and run the TypeLookup service. `security`
    /// turns it off.
    pub type_lookup: bool,
    /// From `petrel_security::load`, for the same domain. It turns shared memory off.
    pub security: Option<Arc<dyn Enclave>>,
    pub drive: Drive,
    pub hooks: Option<Arc<dyn Hooks>>,
}

impl Default for RuntimeConfig {
    fn default() -> Self {
        Self {
            domain: 0,
            range: DiscoveryRange::default(),
            static_peers: Vec::new(),
            interfaces: Vec::new(),
            transport: Transport::default(),
            shared_memory: true,
            name: String::new(),
            user_data: Vec::new(),
            properties: Vec::new(),
            connext_speaks_cyclone: false,
            store: None,
            rate_limits: Vec::new(),
            type_lookup: true,
            security: None,
            drive: Drive::default(),
            hooks: None,
        }
    }
}

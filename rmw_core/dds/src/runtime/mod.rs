//! Drives one participant's protocol with sockets, links, timers and a thread.

mod config;

pub use config::{Drive, Hooks, RuntimeConfig};
pub use petrel_transport::{DiscoveryRange, StartError};

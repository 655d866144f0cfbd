//! The Rust API of the Petrel DDS.

mod runtime;

pub use runtime::{DiscoveryRange, Drive, Hooks, RuntimeConfig, StartError};

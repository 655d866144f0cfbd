//! The Rust API of the Petrel DDS.

mod runtime;
mod wait;

pub use runtime::{DiscoveryRange, Drive, Hooks, RuntimeConfig, StartError};

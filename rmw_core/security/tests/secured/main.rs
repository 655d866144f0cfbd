//! Secured participants with real keystores, on the protocol's pretend network in virtual time.

mod access;
mod files;
mod intruders;
mod store;
mod traffic;
#[allow(dead_code)]
#[path = "../../../rtps/tests/simulation/world.rs"]
mod world;

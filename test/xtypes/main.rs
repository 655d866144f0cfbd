//! Type information, matching and the TypeLookup service, between live participants.

#[path = "../../rmw_core/dds/tests/common/mod.rs"]
mod common;
mod cyclone;
mod fixture;
mod petrel;

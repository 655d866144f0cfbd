//! Derived types, instances and policies against Debian's Cyclone DDS and Fast DDS.

#[path = "../../rmw_core/dds/tests/common/mod.rs"]
mod common;
mod cyclone_policies;
mod cyclone_types;
mod fast_dds;
mod peer;
mod shapes;
mod types;

//! Derived types, instances and policies against Debian's Cyclone DDS and Fast DDS.

mod cyclone_policies;
mod cyclone_types;
mod fast_dds;
mod peer;
mod shapes;
mod types;

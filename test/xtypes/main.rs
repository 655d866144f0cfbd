//! Type information, matching and the TypeLookup service, between live participants.

mod cyclone;
mod fixture;
mod petrel;

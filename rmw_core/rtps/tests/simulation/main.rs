//! Real participants on a pretend network, in virtual time.

mod bad_input;
mod discovery;
mod faults;
mod foreign_flow;
mod forgery;
mod instances;
mod limits;
mod mixes;
mod orders;
mod policies;
mod reliability;
mod services;
mod world;

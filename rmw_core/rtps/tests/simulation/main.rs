//! Real participants on a pretend network, in virtual time.

mod bad_input;
mod discovery;
mod faults;
mod instances;
mod policies;
mod reliability;
mod services;
mod world;

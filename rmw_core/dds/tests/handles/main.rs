//! The handles, between participants of one process. Each test has its own network namespace.

mod allocation;
mod announcements;
#[path = "../common/mod.rs"]
mod common;
mod fixture;
mod lifetime;
mod loans;
mod services;
mod topics;
mod typed;

//! The driver and the wait sets, with real sockets, threads and processes.

#[path = "../common/mod.rs"]
mod common;
mod fixture;
mod listeners;
mod network;
mod process;
mod reports;
mod waiting;

//! The driver and the wait sets, with real sockets, threads and processes.

mod fixture;
mod listeners;
mod network;
mod process;
mod reports;
mod waiting;

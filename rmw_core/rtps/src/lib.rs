//! RTPS 2.5 without sockets, threads or clocks.
//!
//! A [`Participant`] gets its input through a [`Receiver`] and its time and output through an
//! [`Environment`], so the same code runs on a network and in a simulation. Any thread may call
//! anything; nothing blocks but on the crate's own short locks.
#![forbid(unsafe_code)]

mod change;
mod config;
mod context;
mod deadlines;
mod directory;
mod discovery;
mod frame;
mod ids;
mod io;
mod ledger;
pub mod limits;
mod participant;
mod peer;
mod qos;
mod reader;
mod receiver;
mod sample;
mod secure;
mod service;
mod status;
mod time;
mod timers;
mod turn;
mod wire;
mod writer;

pub use config::*;
pub use context::Counters;
pub use discovery::data::*;
pub use discovery::PeerInfo;
pub use ids::*;
pub use io::*;
pub use participant::Participant;
pub use qos::*;
pub use reader::{Reader, Watch};
pub use receiver::{LinkPeer, Receiver};
pub use sample::*;
pub use service::{Client, Server};
pub use status::*;
pub use time::*;
pub use writer::{Admitted, KeptWriter, Writer};

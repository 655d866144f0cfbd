//! RTPS 2.5 without sockets, threads or clocks.
#![forbid(unsafe_code)]
#![allow(dead_code)]

mod config;
mod discovery;
mod ids;
mod io;
pub mod limits;
mod qos;
mod sample;
mod status;
mod time;

pub use config::*;
pub use discovery::data::*;
pub use ids::*;
pub use io::*;
pub use qos::*;
pub use sample::*;
pub use status::*;
pub use time::*;

//! Conditions, listeners and wait sets.

mod condition;
mod listeners;
mod set;
mod signal;
mod sleeper;
mod spin;

pub(crate) use condition::{Awaiting, ConditionList};
pub use condition::{Condition, TRIGGERED};
pub use listeners::Listener;
pub use set::{WaitEntry, WaitError, WaitSet};
pub(crate) use sleeper::SleeperPool;
pub(crate) use spin::SpinAccount;

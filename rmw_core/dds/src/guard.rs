//! Guards.

use crate::Condition;
use std::sync::Arc;

/// Wakes a wait set on request. Clones are the same guard, and it belongs to no participant.
#[derive(Clone)]
pub struct Guard(Arc<Condition>);

impl Guard {
    pub fn new() -> Self {
        Self(Condition::guard())
    }

    /// Raises [`crate::TRIGGERED`] until a wait reports it.
    pub fn trigger(&self) {
        self.0.trigger();
    }

    pub fn condition(&self) -> &Condition {
        &self.0
    }
}

impl Default for Guard {
    fn default() -> Self {
        Self::new()
    }
}

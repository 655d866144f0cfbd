//! Why two Petrel participants on one host use UDP.

use crate::{Capabilities, ParticipantData};
use std::fmt;

/// Announced by a participant that has no local path.
pub(super) const PROPERTY: &str = "petrel.no_shared_memory";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fallback {
    TurnedOff,
    Failed,
    Secured,
    /// Both have the local path, but they cannot share it.
    OtherRealm,
}

impl Fallback {
    /// Why this participant has no local path at all, if that is so.
    pub fn of(participant: &ParticipantData) -> Option<Self> {
        match super::property(participant, &[PROPERTY]) {
            _ if Capabilities::of(participant).security => Some(Self::Secured),
            Some(word) if word == Self::TurnedOff.word() => Some(Self::TurnedOff),
            word => word.map(|_| Self::Failed),
        }
    }

    /// The value of the property.
    pub(super) fn word(self) -> &'static str {
        if self == Self::TurnedOff {
            "off"
        } else {
            "failed"
        }
    }
}

/// Speaks of the participant that is the cause.
impl fmt::Display for Fallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TurnedOff => "has PETREL_SHARED_MEMORY off",
            Self::Failed => "could not set up shared memory, for the reason in its log",
            Self::Secured => "uses DDS-Security",
            Self::OtherRealm => {
                "runs as another user, in another user or time namespace, or on another version \
                 of Petrel"
            }
        })
    }
}

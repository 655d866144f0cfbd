//! The things that wake a participant.

use petrel_transport::poll::Event;

/// What a poller's token stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    /// The poller's own bell.
    Bell,
    User,
    Doorbell,
    /// In a wait set's poller: the driver's, which no thread of ours watches.
    Background,
    Discovery,
    Links,
    Interfaces,
    Room,
    Alarm,
    /// The end of an executor's lease on the socket for user data.
    Lease,
    /// Another process asks for a report.
    Report,
    /// The TypeLookup service has work.
    Types,
}

impl Source {
    #[inline]
    pub fn of(token: u64) -> Self {
        use Source::*;
        [
            Bell, User, Doorbell, Background, Discovery, Links, Interfaces, Room, Alarm, Lease,
            Report, Types,
        ][token as usize]
    }
}

/// Those that a poll has found ready.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Sources(u16);

impl Sources {
    pub fn of(events: &[Event]) -> Self {
        Self(events.iter().fold(0, |all, event| all | 1 << event.token()))
    }

    pub fn has(self, source: Source) -> bool {
        self.0 & 1 << source as u16 != 0
    }
}

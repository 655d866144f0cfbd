use crate::Moment;
use std::time::Duration;

/// Notices an application that writes faster than datagrams can be sent one by one. Its next
/// sample is then in effect already waiting, and is better put in the same datagram.
#[derive(Default)]
pub(super) struct Burst {
    returned: Moment,
    send_time: Duration,
    streak: u32,
}

impl Burst {
    /// How long the tail of a burst waits if no further write comes.
    pub const TAIL: Duration = Duration::from_micros(200);
    /// The weight of samples that is sent in one go.
    pub const BATCH: usize = 96 << 10;
    const STREAK: u32 = 16;
    const MAX_PAUSE: Duration = Duration::from_micros(3);

    /// Called as a write begins.
    #[inline]
    pub fn is_on(&mut self, now: Moment) -> bool {
        let is_back_to_back = now - self.returned < (self.send_time / 2).min(Self::MAX_PAUSE);
        // One interruption, such as being preempted, does not end a burst.
        self.streak = match is_back_to_back {
            true => (self.streak + 1).min(2 * Self::STREAK),
            false if now - self.returned > Self::TAIL => 0,
            false => self.streak.saturating_sub(4),
        };
        self.returned = now;
        self.streak >= Self::STREAK
    }

    /// Called as a write that has sent something ends.
    #[inline]
    pub fn note_send(&mut self, now: Moment) {
        (self.send_time, self.returned) = (now - self.returned, now);
    }
}

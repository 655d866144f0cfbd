//! Keeps bulk data for another vendor's participant from filling the queue of a slow link.
//!
//! Such a peer echoes no marks, but it answers a heartbeat of a built-in topic at once. One of
//! those, a **sounding**, is on its way at any time while the pace is the limit. A late answer tells
//! of a queue, and the data between two answers tells how fast the link is. Until an answer is
//! late, nothing is held back. Amounts are in the units of [`super::cost`].

use super::flow::MIN_RATE;
use crate::Moment;
use std::time::Duration;

/// The queueing delay that bulk data may add. The peer's own delay in answering counts too.
const TARGET_DELAY: Duration = Duration::from_millis(50);
/// The least time from one sounding to the next.
const SPACING: Duration = Duration::from_millis(10);
/// Answers do not name their heartbeats, so none is repeated while it could still be in a queue.
const PATIENCE: Duration = Duration::from_millis(1500);
/// How long the answers to the topic's ordinary heartbeats are waited for.
const STRAY_PATIENCE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
struct Sounding {
    at: Moment,
    /// All that was spent before it.
    behind: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Steady,
    /// Bulk data waits for the answer to a sounding that is behind all of it.
    Draining,
    /// The next answer tells the round trip of the empty path.
    Drained,
}

pub(super) struct Gauge {
    /// For each second.
    pub ceiling: f64,
    /// No bulk data goes before this.
    pub resumes: Moment,
    phase: Phase,
    spent: u64,
    /// Whether the pace has been the limit since the last sounding.
    is_limited: bool,
    /// The earliest time for a sounding.
    next: Moment,
    pending: Option<Sounding>,
    /// The answers that are still to come to other heartbeats, and when they count as lost.
    strays: (u32, Moment),
    /// What was spent before the last sounding that was answered, and when that was.
    answered: Option<(u64, Moment)>,
    /// The round trip of the empty path.
    least: Duration,
}

impl Gauge {
    pub fn new() -> Self {
        Self {
            ceiling: f64::INFINITY,
            resumes: Moment(0),
            phase: Phase::Steady,
            spent: 0,
            is_limited: false,
            next: Moment(0),
            pending: None,
            strays: (0, Moment(0)),
            answered: None,
            // The first sounding may find a queue already. A drain corrects a guess that is too low.
            least: TARGET_DELAY,
        }
    }

    #[inline]
    pub fn spend(&mut self, cost: u64, is_limited: bool) {
        self.spent += cost;
        self.is_limited |= is_limited;
    }

    /// Notes an ordinary heartbeat, whose answer would pass for that to a sounding.
    pub fn disturb(&mut self, now: Moment) {
        if self.strays.0 == 0 || now >= self.strays.1 {
            self.strays = (0, now + STRAY_PATIENCE);
        }
        self.strays.0 += 1 + u32::from(self.abandon());
    }

    /// Gives up the sounding that is on its way, and tells whether there was one.
    fn abandon(&mut self) -> bool {
        self.phase = Phase::Steady;
        self.pending.take().is_some()
    }

    /// When [`Self::take_sounding`] has something to do.
    pub fn due(&self) -> Moment {
        match (self.pending, self.strays) {
            (Some(pending), _) => pending.at + PATIENCE,
            _ if !self.is_limited => Moment::NEVER,
            (None, (0, _)) => self.next,
            (None, (_, lost_at)) => self.next.max(lost_at),
        }
    }

    /// Whether to send a sounding now.
    pub fn take_sounding(&mut self, now: Moment) -> bool {
        if now < self.due() {
            return false;
        }
        self.next = now + SPACING;
        if self.pending.is_some() {
            self.abandon();
            // A full queue may have dropped it. A short pause makes room for the next.
            self.resumes = self.next;
            return false;
        }
        (self.is_limited, self.strays.0) = (false, 0);
        self.pending = Some(Sounding { at: now, behind: self.spent });
        true
    }

    /// Takes an answer. `rate` is what the pace allows now, with the ceiling.
    pub fn answer(&mut self, rate: f64, now: Moment) {
        self.strays.0 = self.strays.0.saturating_sub(1);
        let Some(sounding) = self.pending.take() else { return };
        let delay = now - sounding.at;
        self.least = self.least.min(delay);
        let queueing = delay - self.least;
        self.phase = match self.phase {
            Phase::Draining if now < self.resumes => {
                (self.resumes, self.next, self.is_limited) = (now, now, true);
                Phase::Drained
            }
            Phase::Draining => Phase::Steady,
            Phase::Drained => {
                // The delay that is left is not our doing: the path is longer, or others fill it.
                self.least = delay;
                Phase::Steady
            }
            Phase::Steady if queueing > TARGET_DELAY => {
                self.slow_down(sounding, queueing, rate, now);
                Phase::Draining
            }
            Phase::Steady => {
                self.speed_up(queueing, rate);
                Phase::Steady
            }
        };
        self.answered = Some((sounding.behind, now));
    }

    fn slow_down(&mut self, late: Sounding, queueing: Duration, rate: f64, now: Moment) {
        // Only if it followed the last answer closely has the link been busy since.
        let busy = self.answered.filter(|(_, at)| late.at - *at <= 2 * SPACING);
        let guess = rate * (TARGET_DELAY.as_secs_f64() / queueing.as_secs_f64()).max(0.125);
        let capacity = busy
            .map_or(guess, |(behind, at)| (late.behind - behind) as f64 / (now - at).as_secs_f64());
        self.ceiling = (0.9 * capacity.min(rate)).max(MIN_RATE);
        // In case the next sounding is lost.
        let backlog = Duration::from_secs_f64((self.spent - late.behind) as f64 / self.ceiling);
        self.resumes = now + (backlog + (now - late.at)).min(PATIENCE);
        // Not at once, or a full queue would drop it.
        (self.next, self.is_limited) = (now + SPACING, true);
    }

    fn speed_up(&mut self, queueing: Duration, rate: f64) {
        if self.ceiling <= rate {
            let headroom = 1.0 - queueing.as_secs_f64() / TARGET_DELAY.as_secs_f64();
            self.ceiling *= 1.0 + 0.1 * headroom.powi(2).max(0.1);
        }
    }
}

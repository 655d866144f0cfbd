//! How fast to send to one participant.
//!
//! Random loss, as on Wi-Fi, says nothing about congestion, so neither scheme slows down for a
//! little of it. Amounts are in the units of [`cost`].

use super::gauge::Gauge;
use crate::wire::{Echo, Mark};
use crate::{Moment, VendorId};
use std::time::Duration;

const KIB: u64 = 1024;
/// The queueing delay that bulk data may add to a path.
const TARGET_DELAY: Duration = Duration::from_millis(25);
const MIN_WINDOW: u64 = 24 * KIB;
const FIRST_WINDOW: u64 = 128 * KIB;
const MAX_WINDOW: u64 = 8192 * KIB;
/// Small, rare samples may overdraw by this much, so that they never queue behind bulk data.
pub(super) const OVERDRAFT: i64 = 32 * KIB as i64;
/// What fits a foreign participant's default receive buffer with room to spare.
const BURST: f64 = 150_000.0;
pub(super) const MIN_RATE: f64 = 200e3;
const MAX_RATE: f64 = 4e9;
/// The longest wait between two attempts to get an answer.
pub(crate) const MAX_RETRY: Duration = Duration::from_millis(500);

/// Roughly what a datagram takes of the receiver's socket buffer.
#[inline]
pub(crate) fn cost(len: usize) -> u64 {
    (len + 900 + len.min(16384) / 4) as u64
}

/// Round-trip times, smoothed as in RFC 6298.
#[derive(Clone, Copy, Default)]
pub(crate) struct RoundTrip {
    least: Option<Duration>,
    smoothed: Duration,
    deviation: Duration,
}

impl RoundTrip {
    pub fn add(&mut self, sample: Duration) {
        let distance = sample.max(self.smoothed) - sample.min(self.smoothed);
        (self.smoothed, self.deviation) = match self.least {
            None => (sample, sample / 2),
            Some(_) => ((self.smoothed * 7 + sample) / 8, (self.deviation * 3 + distance) / 4),
        };
        self.least = Some(self.least.map_or(sample, |least| least.min(sample)));
    }

    pub fn least(&self) -> Duration {
        self.least.unwrap_or_default()
    }

    /// How long to wait for an answer, after `retries` have had none.
    pub fn timeout(&self, retries: u32) -> Duration {
        const MARGIN: Duration = Duration::from_millis(2);
        let first = match self.least {
            None => Duration::from_millis(20),
            Some(_) => self.smoothed + (self.deviation * 4).max(MARGIN),
        };
        // One lost answer is more likely bad luck than a dead path.
        (first * (1 << retries.saturating_sub(1).min(10))).min(MAX_RETRY.max(first))
    }
}

/// For Petrel peers: marks in the stream come back as echoes. What is in flight stays within the
/// receiver's buffer, and within what the path carries without queueing past the target.
pub(super) struct Window {
    size: u64,
    sent: u64,
    marked: u64,
    echoed: u64,
    received: u64,
    /// The window has been the limit for data up to here, so echoes up to here may grow it.
    limited_until: u64,
    /// The round trip of the empty path. Only echoes tell it surely, as they name their marks.
    least: Duration,
    pub marked_at: Moment,
    pub retries: u32,
}

impl Window {
    pub fn new() -> Self {
        Self {
            size: FIRST_WINDOW,
            sent: 0,
            marked: 0,
            echoed: 0,
            received: 0,
            limited_until: 0,
            least: Duration::MAX,
            marked_at: Moment(0),
            retries: 0,
        }
    }

    pub fn allowance(&self) -> i64 {
        self.size as i64 - (self.sent - self.echoed) as i64
    }

    /// Answers whether a mark should follow.
    pub fn spend(&mut self, cost: u64, is_limited: bool) -> bool {
        self.sent += cost;
        if is_limited {
            self.limited_until = self.sent;
        }
        self.sent > self.marked && (is_limited || self.sent - self.marked >= self.size / 4)
    }

    /// The path is another now, and may be longer.
    pub fn forget_path(&mut self) {
        (self.least, self.retries) = (Duration::MAX, 0);
    }

    pub fn mark(&mut self, now: Moment) -> Mark {
        (self.marked, self.marked_at) = (self.sent, now);
        Mark { sent: self.sent, at: now }
    }

    pub fn echo(&mut self, echo: &Echo, round_trip: &mut RoundTrip, now: Moment) {
        if !(self.echoed..=self.sent).contains(&echo.mark.sent) || echo.mark.at > now {
            return;
        }
        let delay = now - echo.mark.at;
        round_trip.add(delay);
        let passed = echo.mark.sent - self.echoed;
        let lost = passed.saturating_sub(echo.received.wrapping_sub(self.received));
        self.least = self.least.min(delay);
        let queueing = delay - self.least;
        if queueing > TARGET_DELAY {
            if self.size == MIN_WINDOW {
                // So little cannot be the cause: the path itself has become longer.
                self.least += queueing / 8;
            }
            let excess = 1.0 - TARGET_DELAY.as_secs_f64() / queueing.as_secs_f64();
            self.size = self.size.saturating_sub((passed as f64 * excess.min(0.5)) as u64);
        } else if lost > passed / 3 {
            self.size = self.size.saturating_sub(lost / 2);
        } else if self.echoed < self.limited_until {
            let headroom = 1.0 - queueing.as_secs_f64() / TARGET_DELAY.as_secs_f64();
            self.size += (passed as f64 * headroom * headroom) as u64;
        }
        // On a long path most of a window is on its way at any time, and not in the buffer.
        let buffers = (self.least.as_secs_f64() / TARGET_DELAY.as_secs_f64()).clamp(1.0, 4.0);
        self.size =
            self.size.min((f64::from(echo.room) * buffers) as u64).clamp(MIN_WINDOW, MAX_WINDOW);
        (self.echoed, self.received, self.retries) = (echo.mark.sent, echo.received, 0);
    }
}

/// For other vendors, which give no such feedback: a rate that follows their requests for repair,
/// under a ceiling that follows the path's delay.
pub(super) struct Pace {
    /// For each second.
    rate: f64,
    tokens: f64,
    refilled: Moment,
    /// What was sent and what was requested again since the last judgment.
    evidence: (u64, u64),
    pub gauge: Option<Gauge>,
}

impl Pace {
    pub fn new(vendor: VendorId, is_this_host: bool) -> Self {
        let rate = if is_this_host { 1e9 } else { 200e6 };
        // Others may delay their answers at random, which would pass for a queue.
        let is_prompt = [VendorId::FAST_DDS, VendorId::CYCLONE].contains(&vendor);
        let gauge = (is_prompt && !is_this_host).then(Gauge::new);
        Self { rate, tokens: BURST, refilled: Moment(0), evidence: (0, 0), gauge }
    }

    /// The rate, the most to send at once, and when bulk data may go.
    #[inline]
    fn limits(&self) -> (f64, f64, Moment) {
        let Some(Gauge { ceiling, resumes, .. }) = self.gauge else {
            return (self.rate, BURST, Moment(0));
        };
        (self.rate.min(ceiling), BURST.min(ceiling * TARGET_DELAY.as_secs_f64()), resumes)
    }

    pub fn allowance(&mut self, now: Moment) -> i64 {
        let (rate, burst, resumes) = self.limits();
        let most = if now < resumes { 0.0 } else { burst };
        self.tokens = (self.tokens + (now - self.refilled).as_secs_f64() * rate).min(most);
        self.refilled = self.refilled.max(now);
        self.tokens as i64
    }

    pub fn spend(&mut self, cost: u64, is_limited: bool) {
        self.tokens -= cost as f64;
        self.gauge.iter_mut().for_each(|gauge| gauge.spend(cost, is_limited));
    }

    /// When it is worth sending again.
    pub fn ready_at(&mut self, now: Moment) -> Moment {
        let (rate, burst, resumes) = self.limits();
        let lacking = (burst / 2.0 - self.allowance(now) as f64).max(0.0);
        (now + Duration::from_secs_f64(lacking / rate)).max(resumes)
    }

    pub fn answer_sounding(&mut self, now: Moment) {
        let (rate, ..) = self.limits();
        self.gauge.iter_mut().for_each(|gauge| gauge.answer(rate, now));
    }

    /// Takes reliable data that the rate was holding back, and how much was asked for again.
    pub fn judge(&mut self, sent: u64, requested: u64) {
        self.evidence = (self.evidence.0 + sent, self.evidence.1 + requested);
        // Among a few datagrams, random loss would pass for an overflow and keep the rate low.
        if (self.evidence.0 as f64) < BURST {
            return;
        }
        let (sent, requested) = std::mem::take(&mut self.evidence);
        let delivered = 1.0 - requested as f64 / sent as f64;
        let factor = if delivered < 0.8 { delivered.max(0.4) } else { 1.25 };
        self.rate = (self.rate * factor).clamp(MIN_RATE, MAX_RATE);
    }
}

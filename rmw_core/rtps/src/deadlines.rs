use crate::context::Map;
use crate::{KeyHash, Moment, INFINITE};
use std::time::Duration;

/// The deadline policy of a writer or a reader. An instance's clock starts at its first sample.
pub(crate) struct Deadlines {
    period: Duration,
    due: Map<KeyHash, Moment>,
    /// No later than the first of `due`.
    pub earliest: Moment,
}

impl Deadlines {
    pub fn new(period: Duration) -> Self {
        Self { period, due: Map::default(), earliest: Moment::NEVER }
    }

    #[inline]
    pub fn renew(&mut self, instance: KeyHash, now: Moment) {
        if self.period != INFINITE {
            self.due.insert(instance, now + self.period);
            self.earliest = self.earliest.min(now + self.period);
        }
    }

    pub fn forget(&mut self, instance: KeyHash) {
        self.due.remove(&instance);
    }

    /// Returns how many periods have passed without a sample, and names their instances.
    pub fn expire(&mut self, now: Moment, mut missed: impl FnMut(KeyHash)) -> i64 {
        if now < self.earliest {
            return 0;
        }
        let mut total = 0i64;
        self.earliest = Moment::NEVER;
        for (instance, due) in &mut self.due {
            if *due <= now {
                let period = self.period.as_nanos() as u64;
                let periods = (now.0 - due.0) / period + 1;
                due.0 = due.0.saturating_add(periods * period);
                total = total.saturating_add(periods as i64);
                missed(*instance);
            }
            self.earliest = self.earliest.min(*due);
        }
        // Neither a tiny period nor many staggered instances may keep the thread busy.
        let rest = Duration::from_micros(500 + self.due.len() as u64);
        self.earliest = self.earliest.max(now + rest);
        total
    }
}

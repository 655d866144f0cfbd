//! Decides when a brief spin costs less CPU than the sleep that it saves.
//!
//! Spinning is paid for from an account. A spin that catches its event earns the measured cost of
//! a sleep, and every spin pays for its length, so the account empties where spinning does not pay.
//!
//! Two sides that both sleep keep each other slow, as each wait includes the other's wake-up. So a
//! waiter in a fast exchange is lent a little, at moments of the shared clock at which its partner
//! is too. Each loan that is lost doubles the time to the next.

use petrel_rtps::Moment;
use petrel_transport::{clock, system};
use std::time::Duration;

/// Long enough to outlast the partner's wake-up.
const PROBE: Duration = Duration::from_micros(100);
const LOAN: Duration = Duration::from_micros(200);
const MAX_CREDIT: Duration = Duration::from_micros(1600);
/// Bounds a measurement that an interrupt has spoiled.
const MAX_SLEEP_COST: Duration = Duration::from_micros(30);
/// The least time in which another thread can have had a turn.
const TURN: Duration = Duration::from_micros(2);
/// This many waits in a row, each ending this soon after the last, make a fast exchange.
const STREAK: u32 = 16;
const FAST: Duration = Duration::from_micros(200);
/// Loans come every 2 to the power of this many nanoseconds: from 1 ms to 0.5 s.
const MIN_PERIOD: u32 = 20;
const MAX_PERIOD: u32 = 29;

#[derive(Debug)]
pub(crate) struct SpinAccount {
    credit: Duration,
    sleep_cost: Duration,
    /// The last spin missed, or there was none: the partner is probably asleep.
    is_out_of_step: bool,
    streak: u32,
    last_end: Moment,
    last_loan: Moment,
    period: u32,
}

impl Default for SpinAccount {
    fn default() -> Self {
        Self {
            credit: Duration::ZERO,
            sleep_cost: Duration::ZERO,
            is_out_of_step: true,
            streak: 0,
            last_end: Moment(0),
            last_loan: Moment(0),
            period: MIN_PERIOD,
        }
    }
}

impl SpinAccount {
    /// Asks `has_come` for as long as the account allows, and returns its last answer.
    #[inline]
    pub fn spin(
        &mut self,
        now: &mut Moment,
        deadline: Moment,
        mut has_come: impl FnMut() -> bool,
    ) -> bool {
        let (start, allowance) = (*now, self.allowance(*now, system::has_several_cpus));
        !allowance.is_zero()
            && self.repeat(allowance.min(deadline - start), std::hint::spin_loop, || {
                *now = clock::now();
                (has_come(), *now - start)
            })
    }

    /// As `spin`, for a thread that has just woken another, which may be waiting for this CPU.
    pub fn spin_yielding(&mut self, mut has_come: impl FnMut() -> bool) -> bool {
        let start = clock::now();
        let allowance = self.allowance(start, system::has_several_cpus);
        !allowance.is_zero() && {
            let (used_before, sleep_cost) = (clock::thread_time(), self.sleep_cost);
            self.repeat(allowance, std::thread::yield_now, || {
                let (caught, waited) = (has_come(), clock::now() - start);
                let used = clock::thread_time().saturating_sub(used_before);
                (caught, yielding_cost(waited, used, sleep_cost))
            })
        }
    }

    /// `look` tells whether the event has come, and what the spin has cost so far.
    #[inline]
    fn repeat(
        &mut self,
        allowance: Duration,
        pause: impl Fn(),
        mut look: impl FnMut() -> (bool, Duration),
    ) -> bool {
        loop {
            let (caught, cost) = look();
            if caught || cost >= allowance {
                self.spun(cost, caught);
                return caught;
            }
            pause();
        }
    }

    /// Runs `sleep`, and now and then measures what that costs.
    #[inline]
    pub fn sleep<T>(&mut self, sleep: impl FnOnce() -> T) -> T {
        let started = self.wants_sleep_cost().then(clock::thread_time);
        let result = sleep();
        if let Some(started) = started {
            self.slept(clock::thread_time().saturating_sub(started));
        }
        result
    }

    /// How long a wait that starts now may spin.
    #[inline]
    fn allowance(&mut self, now: Moment, has_several_cpus: impl FnOnce() -> bool) -> Duration {
        if self.credit.is_zero() && self.streak >= STREAK && self.is_loan_due(now) {
            // Failures of long ago say nothing about this exchange.
            let is_fresh = (now.0 - self.last_loan.0) >> (MAX_PERIOD + 2) != 0;
            self.period = if is_fresh { MIN_PERIOD } else { MAX_PERIOD.min(self.period + 1) };
            self.last_loan = now;
            if has_several_cpus() {
                (self.credit, self.is_out_of_step) = (LOAN, true);
            }
        }
        // A miss puts both sides to sleep, so a late event is worth a little more than it earns.
        self.credit.min(if self.is_out_of_step { PROBE } else { self.sleep_cost * 2 })
    }

    fn is_loan_due(&self, now: Moment) -> bool {
        let period_start = Moment(now.0 >> self.period << self.period);
        period_start > self.last_loan && now - period_start < FAST
    }

    fn spun(&mut self, length: Duration, caught: bool) {
        let earned = if caught { self.sleep_cost } else { Duration::ZERO };
        self.credit = (self.credit + earned).saturating_sub(length).min(MAX_CREDIT);
        self.is_out_of_step = !caught || length > self.sleep_cost;
        if self.credit == MAX_CREDIT {
            self.period = MIN_PERIOD;
        }
    }

    /// A wait has ended. `has_event` unless its time ran out.
    #[inline]
    pub fn ended(&mut self, now: Moment, has_event: bool) {
        let is_fast = has_event && now - self.last_end < FAST;
        self.streak = if is_fast { self.streak.wrapping_add(1) } else { 0 };
        self.last_end = now;
    }

    /// Whether to measure the CPU time of the next sleep.
    #[inline]
    fn wants_sleep_cost(&self) -> bool {
        self.streak >= STREAK / 2 && (self.streak < STREAK || self.streak % 16 == 0)
    }

    /// Takes the CPU time of this thread. The waker's interrupt costs twice that again.
    fn slept(&mut self, own_cost: Duration) {
        let cost = own_cost * 3;
        self.sleep_cost = (self.sleep_cost * 3 + cost.min(MAX_SLEEP_COST)) / 4;
    }
}

/// What a spin cost that took `waited` and used the CPU for `used` of that.
fn yielding_cost(waited: Duration, used: Duration, sleep_cost: Duration) -> Duration {
    if waited > PROBE {
        // Another thread kept the CPU, and delayed the event as it could not have in a sleep.
        waited
    } else if waited > used + TURN {
        // The thread that ran meanwhile was woken without an interrupt.
        used.saturating_sub(sleep_cost * 2 / 3)
    } else {
        used
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SLEEP: Duration = Duration::from_micros(10);
    const WAITS: u32 = 200_000;

    /// The CPU time of waits whose lengths repeat the pattern, as a share of always sleeping.
    fn relative_cost(micros: &[u64], has_several_cpus: bool) -> f64 {
        let (mut account, mut now, mut cost) = (SpinAccount::default(), Moment(1), Duration::ZERO);
        for length in micros.iter().cycle().take(WAITS as usize) {
            let length = Duration::from_micros(*length);
            let allowed = account.allowance(now, || has_several_cpus);
            if !allowed.is_zero() {
                account.spun(allowed.min(length), length <= allowed);
            }
            cost += allowed.min(length);
            if length > allowed {
                cost += SLEEP;
                if account.wants_sleep_cost() {
                    account.slept(SLEEP / 3);
                }
            }
            now = now + length;
            account.ended(now, true);
        }
        cost.as_secs_f64() / (SLEEP * WAITS).as_secs_f64()
    }

    #[test]
    fn spinning_takes_over_where_it_is_cheaper_than_sleeping() {
        assert!(relative_cost(&[2], true) < 0.25);
    }

    #[test]
    fn no_rate_or_mix_of_rates_costs_noticeably_more_than_sleeping() {
        for micros in (1..250).step_by(7) {
            for pattern in [&[micros][..], &[1, micros], &[1, 1, 1, micros]] {
                let cost = relative_cost(pattern, true);
                assert!(cost < 1.01, "{pattern:?} costs {cost}");
            }
        }
    }

    #[test]
    fn a_yield_that_loses_the_cpu_empties_the_account() {
        let mut account =
            SpinAccount { credit: MAX_CREDIT, sleep_cost: SLEEP, ..Default::default() };
        account.spun(yielding_cost(SLEEP * 2, SLEEP / 2, SLEEP), true);
        assert_eq!(account.credit, MAX_CREDIT);
        account.spun(yielding_cost(Duration::from_millis(3), SLEEP / 2, SLEEP), true);
        assert_eq!(account.allowance(Moment(1), || true), Duration::ZERO);
    }

    #[test]
    fn nothing_spins_at_robot_rates_or_on_one_cpu() {
        assert_eq!(relative_cost(&[1000], true), 1.0);
        assert_eq!(relative_cost(&[30, 970], true), 1.0);
        assert_eq!(relative_cost(&[2], false), 1.0);
    }
}

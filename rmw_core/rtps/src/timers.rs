//! The deadlines of one participant, reduced to the one that its driver sleeps for.

use crate::turn::Turn;
use crate::{Environment, Moment};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

pub(crate) trait Timed: Send + Sync {
    /// Does what is due, which may be nothing, and sets the alarm again for the rest.
    fn on_alarm(self: Arc<Self>, turn: &mut Turn);
}

/// The earliest time at which its owner has work.
pub(crate) struct Alarm {
    due: AtomicU64,
    owner: Weak<dyn Timed>,
}

impl Alarm {
    pub fn new(owner: Weak<dyn Timed>) -> Arc<Self> {
        Arc::new(Self { due: AtomicU64::new(Moment::NEVER.0), owner })
    }

    fn due(&self) -> Moment {
        Moment(self.due.load(Ordering::SeqCst))
    }
}

/// Idle entities set no alarm, so a plain list of those that are set is short.
pub(crate) struct Timers(Mutex<Schedule>);

struct Schedule {
    set: Vec<Arc<Alarm>>,
    earliest: Moment,
    /// Reused between runs.
    ringing: Vec<Arc<Alarm>>,
}

impl Timers {
    pub fn new() -> Self {
        Self(Mutex::new(Schedule { set: Vec::new(), earliest: Moment::NEVER, ringing: Vec::new() }))
    }

    /// Makes `alarm` ring no later than `due`.
    #[inline]
    pub fn set(&self, alarm: &Arc<Alarm>, due: Moment, environment: &dyn Environment) {
        if due >= alarm.due() {
            return;
        }
        let mut schedule = self.0.lock();
        if alarm.due.fetch_min(due.0, Ordering::SeqCst) == Moment::NEVER.0 {
            schedule.set.push(alarm.clone());
        }
        if due < schedule.earliest {
            schedule.earliest = due;
            environment.wake_at(due);
        }
    }

    /// Has the driver run the timers at once, unless it is doing so.
    pub fn hurry(&self, environment: &dyn Environment) {
        let mut schedule = self.0.lock();
        if std::mem::take(&mut schedule.earliest) != Moment(0) {
            environment.wake_at(Moment(1));
        }
    }

    pub fn run(&self, turn: &mut Turn, environment: &dyn Environment) {
        let mut schedule = self.0.lock();
        let mut ringing = std::mem::take(&mut schedule.ringing);
        schedule.set.retain(|alarm| {
            let is_due = alarm.due() <= turn.now;
            if is_due {
                alarm.due.store(Moment::NEVER.0, Ordering::SeqCst);
                ringing.push(alarm.clone());
            }
            !is_due && alarm.owner.strong_count() > 0
        });
        // Alarms that are set meanwhile need not call the driver: the end of this run does.
        schedule.earliest = Moment(0);
        drop(schedule);
        for owner in ringing.drain(..).filter_map(|alarm| alarm.owner.upgrade()) {
            owner.on_alarm(turn);
        }
        let mut schedule = self.0.lock();
        schedule.ringing = ringing;
        schedule.earliest =
            schedule.set.iter().map(|alarm| alarm.due()).min().unwrap_or(Moment::NEVER);
        environment.wake_at(schedule.earliest);
    }
}

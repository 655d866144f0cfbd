//! The few things that the background thread does at a set time.

use crate::clock::now;
use crate::poll::Alarm;
use parking_lot::Mutex;
use petrel_rtps::Moment;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub enum Task {
    /// Connect to the slots that are probably taken.
    Scan,
    /// Connect to all slots.
    Sweep,
    /// Connect to peers that were lost.
    Redial,
    /// Try again what lacked a descriptor.
    Resume,
    /// Free idle segments.
    Trim,
    /// Log what has gone wrong.
    Warn,
}

const TASKS: [Task; 6] =
    [Task::Scan, Task::Sweep, Task::Redial, Task::Resume, Task::Trim, Task::Warn];

pub struct Agenda {
    alarm: Alarm,
    deadlines: Mutex<[Moment; TASKS.len()]>,
}

impl Agenda {
    pub fn new() -> io::Result<Self> {
        Ok(Self { alarm: Alarm::new()?, deadlines: Mutex::new([Moment::NEVER; TASKS.len()]) })
    }

    /// Makes `task` due after `delay` at the latest.
    pub fn schedule(&self, task: Task, delay: Duration) {
        let deadline = now() + delay;
        let mut deadlines = self.deadlines.lock();
        if deadlines.iter().all(|other| deadline < *other) {
            self.alarm.set(deadline);
        }
        deadlines[task as usize] = deadlines[task as usize].min(deadline);
    }

    pub fn take_due(&self) -> impl Iterator<Item = Task> {
        let now = now();
        let mut deadlines = self.deadlines.lock();
        let before = *deadlines;
        *deadlines = before.map(|deadline| if deadline <= now { Moment::NEVER } else { deadline });
        self.alarm.set(deadlines.iter().copied().fold(Moment::NEVER, Moment::min));
        TASKS.into_iter().filter(move |task| before[*task as usize] <= now)
    }
}

impl AsFd for Agenda {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.alarm.as_fd()
    }
}

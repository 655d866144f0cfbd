//! Sleeping until something happens: epoll, an eventfd and a timer.

use crate::clock::timespec;
use crate::fork::Private;
use petrel_rtps::Moment;
use rustix::event::{epoll, eventfd, EventfdFlags, PollFd, PollFlags};
use rustix::thread::futex;
use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

/// What to report about a descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    /// For as long as it is readable.
    Read,
    /// For as long as it is readable or writable.
    ReadWrite,
    /// Each arrival, once.
    Arrival,
    /// Each time that it becomes writable, once.
    Room,
    /// Each arrival, to the pollers in the order of their registration, up to the first one in
    /// which a thread sleeps. Cannot be modified.
    Exclusive,
}

impl Interest {
    fn flags(self) -> epoll::EventFlags {
        use epoll::EventFlags as Flags;
        match self {
            Self::Read => Flags::IN,
            Self::ReadWrite => Flags::IN | Flags::OUT,
            Self::Arrival => Flags::IN | Flags::ET,
            Self::Room => Flags::OUT | Flags::ET,
            Self::Exclusive => Flags::IN | Flags::ET | Flags::EXCLUSIVE,
        }
    }
}

/// One ready descriptor.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Event(libc::epoll_event);

impl Event {
    pub const NONE: Self = Self(libc::epoll_event { events: 0, u64: 0 });

    pub fn token(self) -> u64 {
        self.0.u64
    }

    /// Also true after an error or a hang-up, which a read reports.
    pub fn is_readable(self) -> bool {
        self.0.events & (libc::EPOLLIN | libc::EPOLLERR | libc::EPOLLHUP) as u32 != 0
    }

    pub fn is_writable(self) -> bool {
        self.0.events & libc::EPOLLOUT as u32 != 0
    }
}

/// `epoll_pwait2` came with Linux 5.11, and older container runtimes forbid it.
static HAS_PWAIT2: AtomicBool = AtomicBool::new(true);

#[derive(Debug)]
pub struct Poller(Private<OwnedFd>);

impl Poller {
    pub fn new() -> io::Result<Self> {
        Ok(Self(Private::new(epoll::create(epoll::CreateFlags::CLOEXEC)?)))
    }

    pub fn add(&self, source: BorrowedFd<'_>, token: u64, interest: Interest) -> io::Result<()> {
        Ok(epoll::add(self, source, epoll::EventData::new_u64(token), interest.flags())?)
    }

    pub fn modify(&self, source: BorrowedFd<'_>, token: u64, interest: Interest) -> io::Result<()> {
        Ok(epoll::modify(self, source, epoll::EventData::new_u64(token), interest.flags())?)
    }

    pub fn remove(&self, source: BorrowedFd<'_>) -> io::Result<()> {
        Ok(epoll::delete(self, source)?)
    }

    /// Returns the events that it stored: none after the timeout or a signal, and maybe sooner.
    #[inline]
    pub fn wait<'e>(
        &self,
        events: &'e mut [Event],
        timeout: Option<Duration>,
    ) -> io::Result<&'e [Event]> {
        let stored = match timeout {
            None => self.wait_millis(events, -1),
            Some(Duration::ZERO) => self.wait_millis(events, 0),
            Some(timeout) if HAS_PWAIT2.load(Relaxed) => self.wait_nanos(events, timeout),
            Some(timeout) => self.wait_in_two_steps(events, timeout),
        };
        match stored {
            Ok(count) => Ok(&events[..count]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Ok(&[]),
            Err(error) => Err(error),
        }
    }

    fn wait_millis(&self, events: &mut [Event], millis: i32) -> io::Result<usize> {
        let (start, len) = (events.as_mut_ptr().cast(), events.len() as i32);
        // SAFETY: `Event` is an `epoll_event`, and the kernel stores at most `len` of them.
        crate::checked(unsafe { libc::epoll_wait(self.0.as_raw_fd(), start, len, millis) } as isize)
    }

    fn wait_nanos(&self, events: &mut [Event], timeout: Duration) -> io::Result<usize> {
        let limit = span(timeout);
        let (start, len) = (events.as_mut_ptr(), events.len());
        // SAFETY: as in `wait_millis`; `limit` has the kernel's 64-bit layout, and no mask is given.
        let result = crate::checked(unsafe {
            libc::syscall(libc::SYS_epoll_pwait2, self.0.as_raw_fd(), start, len, &limit, 0usize, 0)
        } as isize);
        match result {
            Err(error) if matches!(error.raw_os_error(), Some(libc::ENOSYS | libc::EPERM)) => {
                HAS_PWAIT2.store(false, Relaxed);
                self.wait_in_two_steps(events, timeout)
            }
            result => result,
        }
    }

    /// Sleeps whole milliseconds in epoll, and a shorter time in `ppoll`.
    fn wait_in_two_steps(&self, events: &mut [Event], timeout: Duration) -> io::Result<usize> {
        let millis = i32::try_from(timeout.as_millis()).unwrap_or(i32::MAX);
        if millis == 0 {
            let limit = span(timeout);
            rustix::event::poll(&mut [PollFd::new(self, PollFlags::IN)], Some(&limit))?;
        }
        self.wait_millis(events, millis)
    }
}

impl AsFd for Poller {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Wakes a poller that watches it for [`Interest::Arrival`]. It is never read, which saves a
/// system call, and its 64-bit count cannot fill.
#[derive(Debug)]
pub struct Bell(Private<OwnedFd>);

impl Bell {
    pub fn new() -> io::Result<Self> {
        Ok(Self(Private::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?)))
    }

    #[inline]
    pub fn ring(&self) {
        // Fails only in a forked child, where nobody sleeps on it.
        let _ = rustix::io::write(self, &1u64.to_ne_bytes());
    }
}

impl AsFd for Bell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Wakes one thread, with no descriptor. A ring is kept until a sleep ends because of it.
#[derive(Debug, Default)]
pub struct Latch(AtomicU32);

impl Latch {
    pub fn ring(&self) {
        self.0.store(1, Release);
        let _ = futex::wake(&self.0, futex::Flags::PRIVATE, 1);
    }

    /// Returns after a ring, the timeout or a signal.
    pub fn sleep(&self, timeout: Option<Duration>) {
        let limit = timeout.map(span);
        let _ = futex::wait(&self.0, futex::Flags::PRIVATE, 0, limit.as_ref());
        self.0.swap(0, Acquire);
    }
}

fn span(duration: Duration) -> Timespec {
    timespec((Moment(0) + duration).0)
}

/// Wakes a poller that watches it for [`Interest::Arrival`], at a moment on the monotonic clock.
#[derive(Debug)]
pub struct Alarm(Private<OwnedFd>);

impl Alarm {
    pub fn new() -> io::Result<Self> {
        let flags = TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK;
        Ok(Self(Private::new(time::timerfd_create(TimerfdClockId::Monotonic, flags)?)))
    }

    /// Replaces the earlier setting. A past deadline rings at once.
    pub fn set(&self, deadline: Moment) {
        // To the kernel, zero means never.
        let nanos = if deadline == Moment::NEVER { 0 } else { deadline.0.max(1) };
        let setting = Itimerspec { it_interval: timespec(0), it_value: timespec(nanos) };
        // Fails only in a forked child.
        let _ = time::timerfd_settime(self, TimerfdTimerFlags::ABSTIME, &setting);
    }
}

impl AsFd for Alarm {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::now;

    fn tokens(poller: &Poller, timeout: Duration) -> Vec<u64> {
        let mut events = [Event::NONE; 4];
        poller.wait(&mut events, Some(timeout)).unwrap().iter().map(|e| e.token()).collect()
    }

    #[test]
    fn a_bell_and_an_alarm_report_each_ring_once_without_being_read() {
        let (poller, bell, alarm) =
            (Poller::new().unwrap(), Bell::new().unwrap(), Alarm::new().unwrap());
        poller.add(bell.as_fd(), 1, Interest::Arrival).unwrap();
        poller.add(alarm.as_fd(), 2, Interest::Arrival).unwrap();
        for deadline in [Moment(0), now(), now() + Duration::from_millis(2)] {
            alarm.set(deadline);
            assert_eq!(tokens(&poller, Duration::MAX), [2]);
            assert!(now() >= deadline);
            bell.ring();
            assert_eq!(tokens(&poller, Duration::MAX), [1]);
            assert_eq!(tokens(&poller, Duration::ZERO), []);
        }
    }

    #[test]
    fn both_ways_to_sleep_last_a_fraction_of_a_millisecond_and_report_events() {
        let (poller, bell) = (Poller::new().unwrap(), Bell::new().unwrap());
        poller.add(bell.as_fd(), 1, Interest::Arrival).unwrap();
        for wait in [Poller::wait_nanos, Poller::wait_in_two_steps] {
            for timeout in [300, 2000].map(Duration::from_micros) {
                let start = now();
                assert_eq!(wait(&poller, &mut [Event::NONE], timeout).unwrap(), 0);
                assert!(now() - start >= timeout);
                bell.ring();
                assert_eq!(wait(&poller, &mut [Event::NONE], timeout).unwrap(), 1);
            }
        }
    }
}

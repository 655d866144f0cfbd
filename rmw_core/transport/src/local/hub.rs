//! What all links of a participant share.

use super::agenda::{Agenda, Task};
use super::limits::TRIM_PERIOD;
use super::pool::Pool;
use super::signal::Sleepers;
use super::{Counters, Fault};
use crate::fork;
use crate::poll::{Bell, Poller};
use parking_lot::Mutex;
use petrel_buffer::{HeapPool, Payload, PayloadMut};
use std::io;
use std::sync::{Arc, Once};
use std::time::Duration;

pub struct Hub {
    pub poller: Poller,
    pub agenda: Agenda,
    pub doorbell: Bell,
    pub sleepers: Sleepers,
    pub pool: Pool,
    pub heap: Arc<HeapPool>,
    counters: Mutex<Counters>,
    starvation_warning: Once,
    decline_warning: Once,
    warnings: Mutex<Vec<String>>,
    generation: u32,
}

impl Hub {
    pub fn new(heap: Arc<HeapPool>) -> io::Result<Self> {
        Ok(Self {
            poller: Poller::new()?,
            agenda: Agenda::new()?,
            doorbell: Bell::new()?,
            sleepers: Sleepers::default(),
            pool: Pool::default(),
            heap,
            counters: Mutex::default(),
            starvation_warning: Once::new(),
            decline_warning: Once::new(),
            warnings: Mutex::default(),
            generation: fork::generation(),
        })
    }

    /// Whether this is a forked child, where the memory is absent and a lock may be held for ever.
    #[inline]
    pub fn is_inherited(&self) -> bool {
        self.generation != fork::generation()
    }

    pub fn grow_pool(&self, len: usize) -> Option<PayloadMut> {
        let payload = self.pool.grow(len);
        self.agenda.schedule(Task::Trim, TRIM_PERIOD);
        payload
    }

    /// The payload itself if it is in the pool, or else a copy there.
    pub fn share(&self, payload: &Payload) -> Option<Payload> {
        if self.pool.chunk_of(payload).is_some() {
            return Some(payload.clone());
        }
        let mut copy = self.pool.reuse(payload.len()).or_else(|| self.grow_pool(payload.len()))?;
        payload.view().copy_to(&mut copy);
        Some(copy.freeze())
    }

    pub fn counters(&self) -> Counters {
        *self.counters.lock()
    }

    /// Counts an event, and tells whether it is the first of its kind.
    fn count(&self, counter: impl FnOnce(&mut Counters) -> &mut u64) -> bool {
        let mut counters = self.counters.lock();
        let count = counter(&mut counters);
        *count += 1;
        *count == 1
    }

    /// Leaves a message for [`Self::log_warnings`]. A logger may publish, so it must not be called
    /// under a lock of the links or of the protocol.
    fn warn(&self, message: String) {
        self.warnings.lock().push(message);
        self.agenda.schedule(Task::Warn, Duration::ZERO);
    }

    pub fn log_warnings(&self) {
        let warnings = std::mem::take(&mut *self.warnings.lock());
        warnings.iter().for_each(|message| log::warn!("{message}"));
    }

    pub fn note_fault(&self, fault: Fault) {
        match fault {
            Fault::Malformed(what) if self.count(|counters| &mut counters.malformed) => {
                self.warn(format!("dropped a link to a process on this host, which sent {what}"));
            }
            Fault::OutOfMemory if self.count(|counters| &mut counters.overflowed) => {
                self.warn("dropped a link to a process on this host: out of memory".into());
            }
            _ => {}
        }
    }

    pub fn note_overflow(&self) {
        if self.count(|counters| &mut counters.overflowed) {
            self.warn("dropped a link to a process on this host, which has stopped reading".into());
        }
    }

    pub fn note_stranger(&self) {
        if self.count(|counters| &mut counters.refused) {
            self.warn("refused a local link to a process of another user".into());
        }
    }

    pub fn note_starvation(&self) {
        self.starvation_warning.call_once(|| {
            self.warn("local links wait for a free file descriptor; raise `ulimit -n`".into());
        });
    }

    pub fn note_decline(&self) {
        self.decline_warning.call_once(|| {
            let message =
                "cannot take file descriptors from a process on this host, so its samples \
                           are copied through a socket; check `ulimit -n`, SELinux and AppArmor";
            self.warn(message.into());
        });
    }
}

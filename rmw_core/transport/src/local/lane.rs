//! The sending end of a ring, with the payloads lent through it.

use super::lease::{Lease, Lender};
use super::limits::{LEASES, RING_BYTES, UNSEEN_BYTES};
use super::outbox::Outbox;
use super::pool::Segment;
use super::record::{Kind, Record};
use super::ring::Producer;
use super::{Fault, Hub};
use crate::fork::Private;
use petrel_buffer::{HeapPool, Payload};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Weak};

pub enum Lending {
    Done,
    Full,
    /// There is no shared memory for the payload, or its descriptor cannot be passed.
    Impossible,
}

/// Leases since the consumer last caught up or was woken.
#[derive(Default)]
struct Unseen {
    leases: usize,
    bytes: usize,
    end: u64,
}

pub struct Lane {
    producer: Producer,
    lender: Lender,
    /// The segments that the consumer has.
    passed: Vec<(u32, Weak<Segment>)>,
    doorbell: Option<Private<OwnedFd>>,
    /// Whether a frame that is not yet published is urgent.
    is_urgent: bool,
    unseen: Unseen,
    /// Where the ring ended when the consumer was last woken for a backlog.
    nudged_at: u64,
    awaits_room: bool,
}

impl Lane {
    /// Makes a ring and passes it to the peer.
    pub fn open(outbox: &mut Outbox) -> Option<Box<Self>> {
        if !outbox.flush() {
            return None;
        }
        let (producer, file) = Producer::create().ok()?;
        outbox.pass(Kind::Ring, &[], file.as_fd()).then(|| {
            Box::new(Self {
                producer,
                lender: Lender::default(),
                passed: Vec::new(),
                doorbell: None,
                is_urgent: false,
                unseen: Unseen::default(),
                nudged_at: 0,
                awaits_room: false,
            })
        })
    }

    pub fn set_doorbell(&mut self, doorbell: Private<OwnedFd>) {
        self.doorbell = Some(doorbell);
    }

    #[inline]
    pub fn push(&mut self, record: &Record<'_>) -> bool {
        self.producer.push(record)
    }

    pub fn lend(
        &mut self,
        header: &[u8],
        payload: &Payload,
        hub: &Hub,
        outbox: &mut Outbox,
    ) -> Lending {
        self.reclaim();
        self.producer.refresh();
        let size = Record::new(Kind::Lease, header, [0; Lease::LEN][..].into()).size();
        if !self.lender.has_room(payload.len()) || !self.producer.has_room(size) {
            return Lending::Full;
        }
        let Some(payload) = hub.share(payload) else { return Lending::Impossible };
        let chunk = hub.pool.chunk_of(&payload).filter(|chunk| self.pass(&chunk.segment, outbox));
        let Some(chunk) = chunk else { return Lending::Impossible };
        let (segment, offset, len) = (chunk.segment.number, chunk.offset as u32, payload.len());
        let lease = Lease { segment, offset, len: len as u32, number: self.lender.lend(payload) };
        let fits = self.producer.push(&Record::new(Kind::Lease, header, lease.encode()[..].into()));
        debug_assert!(fits, "the room was checked");
        if self.producer.tail() >= self.unseen.end {
            self.unseen = Unseen::default();
        }
        self.unseen.leases += 1;
        self.unseen.bytes += len;
        self.unseen.end = self.producer.head();
        Lending::Done
    }

    /// Sees to it that the segment is in the socket before a frame in the ring names it.
    fn pass(&mut self, segment: &Arc<Segment>, outbox: &mut Outbox) -> bool {
        if self.passed.iter().any(|(number, _)| *number == segment.number) {
            return true;
        }
        self.retire_segments(outbox);
        let is_passed =
            outbox.pass(Kind::Segment, &segment.number.to_le_bytes(), segment.file.as_fd());
        if is_passed {
            self.passed.push((segment.number, Arc::downgrade(segment)));
        }
        is_passed
    }

    /// Tells the consumer of the segments that are gone. It has given back every lease on them.
    pub fn retire_segments(&mut self, outbox: &mut Outbox) {
        self.passed.retain(|(number, segment)| {
            let is_alive = segment.strong_count() != 0;
            if !is_alive {
                outbox.notify(Kind::Retire, &number.to_le_bytes());
            }
            is_alive
        });
    }

    /// Takes back the returned leases, and tells whether any are still out.
    pub fn reclaim(&mut self) -> bool {
        self.lender.reclaim(self.producer.ring());
        !self.lender.is_idle()
    }

    /// Hands `take` the header and payload of each frame that the consumer has left in the ring,
    /// less the parts that it has read. Returns the bytes left of a last, unfinished payload.
    pub fn recall(
        &mut self,
        heap: &HeapPool,
        mut take: impl FnMut(Vec<u8>, Option<Payload>),
    ) -> Result<usize, Fault> {
        const CHANGED: Fault = Fault::Malformed("changes to a ring that it was only to read");
        self.reclaim();
        let (mut unread, mut parts) = (self.producer.unread()?, Vec::new());
        while let Some(record) = unread.next_record()? {
            let payload = match record.kind {
                Kind::Bare => None,
                Kind::Lease => {
                    Some(self.lender.end(Lease::decode(&record)?.number as usize).ok_or(CHANGED)?)
                }
                Kind::Part => {
                    parts.extend(record.body.to_vec());
                    continue;
                }
                Kind::Frame => {
                    parts.extend(record.body.to_vec());
                    let whole = std::mem::take(&mut parts);
                    Some(heap.copy(whole[..].into()).ok_or(Fault::OutOfMemory)?)
                }
                _ => return Err(CHANGED),
            };
            take(record.header.to_vec(), payload);
        }
        Ok(parts.len())
    }

    #[inline]
    pub fn mark_urgent(&mut self) {
        self.is_urgent = true;
    }

    /// Shows the consumer the frames so far, and wakes it if it asked for that or lags far behind.
    #[inline]
    pub fn publish(&mut self, outbox: &mut Outbox) {
        let is_awaited = self.producer.publish(std::mem::take(&mut self.is_urgent));
        if self.take_nudge() | is_awaited {
            match &self.doorbell {
                Some(doorbell) => drop(rustix::io::write(&**doorbell, &1u64.to_ne_bytes())),
                None => outbox.notify(Kind::Wake, &[]),
            }
        }
    }

    /// True once for each backlog, and not again until the consumer has worked through that one.
    #[inline]
    fn take_nudge(&mut self) -> bool {
        let (head, tail) = (self.producer.head(), self.producer.tail());
        let is_due = tail >= self.nudged_at
            && (head - tail >= RING_BYTES as u64 / 2
                || self.unseen.leases >= LEASES / 4
                || self.unseen.bytes >= UNSEEN_BYTES);
        if is_due {
            self.nudged_at = head;
            self.unseen = Unseen::default();
        }
        is_due
    }

    /// Has the consumer's background thread drain the ring and answer.
    pub fn ask_for_room(&mut self, outbox: &mut Outbox) {
        self.publish(outbox);
        if !std::mem::replace(&mut self.awaits_room, true) {
            outbox.notify(Kind::Full, &[]);
        }
    }

    pub fn note_room(&mut self) {
        self.awaits_room = false;
    }
}

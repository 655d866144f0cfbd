use super::flow::{cost, OVERDRAFT};
use super::{Peer, RouteId};
use crate::secure::Shield;
use crate::turn::Turn;
use crate::wire::{Data, Emit, Header};
use crate::{limits, Moment, Path, Timestamp};
use petrel_buffer::PayloadMut;
use smallvec::SmallVec;
use std::sync::Arc;

/// What one system call can send.
pub(crate) const BATCH_BYTES: usize = 65_536;
const BATCH_DATAGRAMS: usize = 64;
/// Kept free in each datagram of samples, so that a heartbeat can follow without a second one.
const TAIL_ROOM: usize = 32;

/// Packs submessages for one peer into datagrams, and sends them in batches. Dropping it sends
/// the rest.
pub(crate) struct Outbox<'a> {
    peer: &'a Peer,
    path: Arc<dyn Path>,
    now: Moment,
    max_datagram: usize,
    /// The room that a shield needs for each submessage, and for all in the open datagram.
    envelope: usize,
    envelopes: usize,
    buffer: PayloadMut,
    lengths: SmallVec<[usize; BATCH_DATAGRAMS]>,
    /// The open datagram is `buffer[start..end]`.
    start: usize,
    end: usize,
    timestamp: Option<Timestamp>,
    allowance: i64,
    /// The cost of the closed datagrams that the peer has not been charged for.
    unbilled: u64,
    has_data: bool,
    is_limited: bool,
}

impl<'a> Outbox<'a> {
    /// `None` while the route has no usable address.
    #[inline]
    pub fn open(peer: &'a Peer, route: RouteId, turn: &Turn) -> Option<Self> {
        let (path, allowance) = peer.path(route, turn.now)?;
        let overheads = |shield: &Shield| (shield.message_overhead(), Shield::SUBMESSAGE_OVERHEAD);
        let (wrapping, envelope) = peer.shield().map_or((0, 0), overheads);
        Some(Self {
            peer,
            now: turn.now,
            max_datagram: path.max_datagram().clamp(512, limits::DATAGRAM_BYTES) - wrapping,
            envelope,
            envelopes: 0,
            path,
            buffer: peer.context.heap.take(BATCH_BYTES)?,
            lengths: SmallVec::new(),
            start: 0,
            end: 0,
            timestamp: None,
            allowance,
            unbilled: 0,
            has_data: false,
            is_limited: false,
        })
    }

    /// The most payload that fits one datagram beside `qos_len` bytes of inline QoS.
    pub fn fragment_size(&self, qos_len: usize) -> usize {
        let overhead = Header::LEN + Timestamp(0).len() + Data::OVERHEAD + qos_len + TAIL_ROOM;
        (self.max_datagram - overhead - self.envelope) & !3
    }

    #[inline]
    pub fn allowance(&self) -> i64 {
        self.allowance
    }

    /// Whether flow control allows more data.
    #[inline]
    pub fn admits(&mut self, may_overdraw: bool) -> bool {
        let admits = self.allowance + OVERDRAFT * i64::from(may_overdraw) > 0;
        self.is_limited |= !admits;
        admits
    }

    #[inline]
    pub fn push(&mut self, submessage: &impl Emit) {
        self.make_room(submessage.len());
        self.append(submessage);
    }

    #[inline]
    pub fn push_data(&mut self, data: &Data, timestamp: Timestamp) {
        self.make_room(timestamp.len() + data.len());
        if self.timestamp.replace(timestamp) != Some(timestamp) {
            self.append(&timestamp);
        }
        self.append(data);
        self.has_data = true;
        // Marks go out all through a long burst, so that echoes come back while it lasts.
        if self.start + 3 * self.max_datagram > BATCH_BYTES && self.end > BATCH_BYTES / 2 {
            self.settle();
        }
    }

    #[inline]
    fn append(&mut self, part: &impl Emit) {
        let len = part.len();
        part.emit(&mut &mut self.buffer[self.end..self.end + len]);
        self.end += len;
        self.allowance -= len as i64;
    }

    #[inline]
    fn make_room(&mut self, len: usize) {
        self.envelopes += self.envelope;
        let open = self.end - self.start;
        if open > 0 && open + self.envelopes + len <= self.max_datagram {
            return;
        }
        self.envelopes = self.envelope;
        self.close_datagram();
        // A fragment may exceed a path that has narrowed since its size was fixed.
        let most = self.max_datagram.max(Header::LEN + len);
        if self.end + most > BATCH_BYTES || self.lengths.len() == BATCH_DATAGRAMS {
            self.send_batch();
        }
        let destination = Some(self.peer.prefix);
        self.append(&Header { source: self.peer.context.prefix, destination });
    }

    fn close_datagram(&mut self) {
        let len = self.end - self.start;
        if len > 0 {
            self.lengths.push(len);
            self.unbilled += cost(len);
            self.allowance -= cost(len) as i64 - len as i64;
            (self.start, self.timestamp) = (self.end, None);
        }
    }

    fn send_batch(&mut self) {
        if self.end > 0 {
            let (path, batch) = (&*self.path, &mut self.buffer[..self.end]);
            match self.peer.shield() {
                None => path.send(batch, &self.lengths),
                Some(shield) => shield.send(path, batch, &self.lengths, &self.peer.context.heap),
            }
            self.lengths.clear();
            (self.start, self.end) = (0, 0);
        }
    }

    /// Charges the peer's flow control for all that is written, adds the mark that it may ask
    /// for, and sends.
    fn settle(&mut self) {
        let open = self.end - self.start;
        let spent = std::mem::take(&mut self.unbilled) + if open > 0 { cost(open) } else { 0 };
        let spent = if std::mem::take(&mut self.has_data) { spent } else { 0 };
        if spent > 0 || self.is_limited {
            if let Some(mark) = self.peer.spend(spent, self.is_limited, self.now) {
                self.push(&mark);
            }
        }
        self.close_datagram();
        self.unbilled = 0;
        self.send_batch();
    }
}

impl Drop for Outbox<'_> {
    fn drop(&mut self) {
        self.settle();
    }
}

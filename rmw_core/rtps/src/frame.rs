//! What two Petrel participants say over a [`Link`]. A link loses and reorders nothing, so there
//! are no heartbeats, and a sample that a link has taken is as good as delivered.

use crate::change::Change;
use crate::wire::{Cursor, Pair, Put, MAX_SEQUENCE};
use crate::*;
use petrel_buffer::Payload;

const PARTICIPANT: u8 = 0;
const SAMPLE: u8 = 1;
const FIRST_SIGNAL: u8 = 2;
const HAS_KEY: u8 = 4;
const HAS_REQUEST: u8 = 8;

/// A frame about one match that carries no sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Signal {
    /// From the writer: it is alive.
    Alive,
    /// From the writer: answer with `Acknowledge` and this sequence number.
    Confirm,
    Acknowledge,
    /// From the reader: it is full.
    Pause,
    Resume,
}

pub(crate) enum Frame {
    /// The sender's announcement.
    Participant(Payload),
    /// With the number of samples that were dropped before it.
    Sample(Pair, Change, u32),
    Signal(Pair, Signal, SequenceNumber),
}

pub(crate) fn send_participant(link: &dyn Link, announcement: &Payload) {
    // A deferred frame is never refused.
    let _ = link.send(&[PARTICIPANT], Some(announcement), Urgency::Deferred);
}

pub(crate) fn send_signal(link: &dyn Link, pair: Pair, signal: Signal, sequence: SequenceNumber) {
    let mut header = [0; 17];
    let mut out = &mut header[..];
    out.put(&[FIRST_SIGNAL + signal as u8]);
    pair.emit(&mut out);
    out.put_u64(sequence as u64);
    // A control frame is never refused.
    let _ = link.send(&header, None, Urgency::Control);
}

#[inline]
pub(crate) fn send_sample(
    link: &dyn Link,
    pair: Pair,
    change: &Change,
    dropped: u32,
    urgency: Urgency,
) -> Result<(), LinkFull> {
    let mut header = [0; 80];
    let mut out = &mut header[..];
    out.put(&[SAMPLE]);
    pair.emit(&mut out);
    out.put_u64(change.sequence as u64);
    let has = |flag: u8, is_present: bool| flag * u8::from(is_present);
    let present = has(HAS_KEY, change.key.is_some()) | has(HAS_REQUEST, change.request.is_some());
    out.put(&[change.kind as u8 | present]);
    out.put_u32(dropped);
    out.put_u64(change.timestamp.0 as u64);
    out.put_u64(change.expires.0);
    if let Some(key) = change.key {
        out.put(&key.0);
    }
    if let Some(request) = change.request {
        out.put(&request.client.to_bytes());
        out.put_u64(request.sequence as u64);
    }
    let unused = out.len();
    link.send(&header[..header.len() - unused], Some(&change.payload), urgency)
}

impl Frame {
    #[inline]
    pub fn parse(header: &[u8], payload: Option<Payload>, now: Moment) -> Option<Self> {
        let mut header = Cursor::new(header, true);
        let kind = header.u8()?;
        if kind == PARTICIPANT {
            return payload.map(Self::Participant);
        }
        let pair = Pair::parse(&mut header)?;
        let sequence = header.i64().filter(|number| (0..MAX_SEQUENCE).contains(number))?;
        if kind != SAMPLE {
            use Signal::*;
            let signals = [Alive, Confirm, Acknowledge, Pause, Resume];
            let signal = signals.get(usize::from(kind - FIRST_SIGNAL))?;
            return Some(Self::Signal(pair, *signal, sequence));
        }
        let (flags, dropped) = (header.u8()?, header.u32()?);
        let (timestamp, expires) = (Timestamp(header.i64()?), Moment(header.u64()?));
        let key = if flags & HAS_KEY != 0 { Some(KeyHash(header.array()?)) } else { None };
        let request = match flags & HAS_REQUEST {
            0 => None,
            _ => Some(RequestId { client: header.guid()?, sequence: header.i64()? }),
        };
        let change = Change {
            sequence,
            payload: payload?,
            kind: ChangeKind::from_bits(flags),
            key,
            timestamp,
            expires,
            queued: now,
            request,
            cyclone_id: 0,
        };
        Some(Self::Sample(pair, change, dropped))
    }
}

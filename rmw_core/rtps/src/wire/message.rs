//! A datagram: its header, and the INFO submessages that give the others their context (8.3.4).

use super::submessage::{begin, id, LITTLE_ENDIAN};
use super::*;
use crate::{GuidPrefix, Timestamp, VendorId};
use std::time::Duration;

pub(crate) const PROTOCOL_VERSION: [u8; 2] = [2, 5];
/// What stands before the first submessage.
pub(crate) const MESSAGE_HEADER_LEN: usize = 20;

/// The rest of a datagram cannot be trusted.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Malformed;

/// The start of a datagram of ours.
pub(crate) struct Header {
    pub source: GuidPrefix,
    pub destination: Option<GuidPrefix>,
}

impl Header {
    pub const LEN: usize = 36;
}

impl Emit for Header {
    #[inline]
    fn len(&self) -> usize {
        Self::LEN - 16 * usize::from(self.destination.is_none())
    }

    #[inline]
    fn emit(&self, out: &mut &mut [u8]) {
        out.put(b"RTPS");
        out.put(&PROTOCOL_VERSION);
        out.put(&VendorId::PETREL.0);
        out.put(&self.source.0);
        if let Some(destination) = self.destination {
            begin(out, id::INFO_DST, 0, 16);
            out.put(&destination.0);
        }
    }
}

/// As INFO_TS.
impl Emit for Timestamp {
    #[inline]
    fn len(&self) -> usize {
        12
    }

    #[inline]
    fn emit(&self, out: &mut &mut [u8]) {
        begin(out, id::INFO_TS, 0, self.len());
        out.put_time(Duration::from_nanos(self.0.max(0) as u64));
    }
}

/// Walks a datagram. The public fields describe the submessage that came last.
pub(crate) struct Submessages<'a> {
    rest: &'a [u8],
    pub vendor: VendorId,
    pub source: GuidPrefix,
    pub destination: GuidPrefix,
    pub timestamp: Option<Timestamp>,
}

impl<'a> Submessages<'a> {
    #[inline]
    pub fn new(datagram: &'a [u8]) -> Result<Self, Malformed> {
        let mut cursor = Cursor::new(datagram, true);
        let Some([b'R', b'T', b'P', b'S', 2, _, major, minor]) = cursor.array() else {
            return Err(Malformed);
        };
        Ok(Self {
            source: GuidPrefix(cursor.array().ok_or(Malformed)?),
            rest: cursor.rest,
            vendor: VendorId([major, minor]),
            destination: GuidPrefix::UNKNOWN,
            timestamp: None,
        })
    }

    /// Walks other bytes, in the context that this walk has reached.
    #[inline]
    pub fn continued<'b>(&self, rest: &'b [u8]) -> Submessages<'b> {
        let Self { vendor, source, destination, timestamp, .. } = *self;
        Submessages { rest, vendor, source, destination, timestamp }
    }

    #[inline]
    pub fn read(&mut self) -> Result<Option<Submessage<'a>>, Malformed> {
        while !self.rest.is_empty() {
            if let Some(submessage) = self.step().ok_or(Malformed)? {
                return Ok(Some(submessage));
            }
        }
        Ok(None)
    }

    /// The inner `None` is a submessage that only sets the context, or that is unknown.
    #[inline]
    fn step(&mut self) -> Option<Option<Submessage<'a>>> {
        let [id, flags, rest @ ..] = self.rest else { return None };
        let (id, flags) = (*id, *flags);
        let mut cursor = Cursor::new(rest, flags & LITTLE_ENDIAN != 0);
        let len = match cursor.u16()? {
            0 if id != id::PAD && id != id::INFO_TS => cursor.rest.len(),
            len => len.into(),
        };
        let mut body = Cursor::new(cursor.bytes(len)?, cursor.little_endian);
        self.rest = cursor.rest;
        let to_reader = |submessage| Some(Some(Submessage::ToReader(submessage)));
        let to_writer = |submessage| Some(Some(Submessage::ToWriter(submessage)));
        let is_petrel = self.vendor == VendorId::PETREL;
        match id {
            id::DATA | id::DATA_FRAG => {
                return to_reader(ToReader::Data(Data::parse(id, flags, body, self.vendor)?))
            }
            id::HEARTBEAT => return to_reader(ToReader::Heartbeat(Heartbeat::parse(flags, body)?)),
            id::HEARTBEAT_FRAG => {
                return to_reader(ToReader::HeartbeatFrag(HeartbeatFrag::parse(body)?))
            }
            id::GAP => return to_reader(ToReader::Gap(Gap::parse(flags, body)?)),
            id::ACKNACK => return to_writer(ToWriter::AckNack(AckNack::parse(flags, body)?)),
            id::NACK_FRAG => return to_writer(ToWriter::NackFrag(NackFrag::parse(body)?)),
            id::MARK if is_petrel => return Some(Some(Submessage::Mark(Mark::parse(&mut body)?))),
            id::ECHO if is_petrel => return Some(Some(Submessage::Echo(Echo::parse(body)?))),
            id::INFO_TS if flags & 0x02 != 0 => self.timestamp = None,
            id::INFO_TS => self.timestamp = Some(body.timestamp()?),
            id::INFO_DST => self.destination = GuidPrefix(body.array()?),
            id::INFO_SRC => {
                body.bytes(6)?;
                self.vendor = VendorId(body.array()?);
                self.source = GuidPrefix(body.array()?);
                self.timestamp = None;
            }
            _ => {}
        }
        Some(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ChangeKind, EntityId, KeyHash, Moment, RequestId};

    const PAIR: Pair = Pair { reader: EntityId(0x0104), writer: EntityId(0x0203) };

    fn datagram(submessage: &dyn Emit) -> Vec<u8> {
        let header = Header { source: GuidPrefix([7; 12]), destination: None };
        let mut bytes = vec![0; header.len() + submessage.len()];
        let mut out = &mut bytes[..];
        header.emit(&mut out);
        submessage.emit(&mut out);
        assert!(out.is_empty(), "len() is exact");
        bytes
    }

    fn parse(bytes: &[u8]) -> Result<Option<Submessage<'_>>, Malformed> {
        Submessages::new(bytes)?.read()
    }

    #[test]
    fn each_submessage_reads_back_and_no_truncation_does() {
        let mut missing = NumberSet::new(5);
        assert!(missing.insert(5) && missing.insert(260) && !missing.insert(261));
        let qos = InlineQos {
            key: Some(KeyHash([9; 16])),
            kind: ChangeKind::Dispose,
            related: Some(RequestId { client: GuidPrefix([3; 12]).with(PAIR.reader), sequence: 8 }),
            lifespan: Some(Duration::from_millis(3)),
        };
        let data =
            Data { pair: PAIR, sequence: 1 << 33, qos, fragment: None, lead: &[], bytes: &[1; 16] };
        let part = Data { fragment: Some(Fragment { index: 2, size: 16, sample_len: 99 }), ..data };
        let (pair, count, is_final) = (PAIR, 3, true);
        let beat = Heartbeat { pair, first: 2, last: 1, count, is_final, asserts_liveliness: true };
        let frag_beat = HeartbeatFrag { pair, sequence: 4, fragments: 9, count };
        let gap = Gap { pair, start: 2, further: missing, lost: 2 };
        let ack = AckNack { pair, missing, count, is_final };
        let nack = NackFrag { pair, sequence: 4, missing, count };
        let mark = Mark { sent: 1, at: Moment(2) };
        let echo = Echo { mark, received: 3, room: 4 };
        let cases: [(&dyn Emit, Submessage); 9] = [
            (&data, Submessage::ToReader(ToReader::Data(data))),
            (&part, Submessage::ToReader(ToReader::Data(part))),
            (&beat, Submessage::ToReader(ToReader::Heartbeat(beat))),
            (&frag_beat, Submessage::ToReader(ToReader::HeartbeatFrag(frag_beat))),
            (&gap, Submessage::ToReader(ToReader::Gap(gap))),
            (&ack, Submessage::ToWriter(ToWriter::AckNack(ack))),
            (&nack, Submessage::ToWriter(ToWriter::NackFrag(nack))),
            (&mark, Submessage::Mark(mark)),
            (&echo, Submessage::Echo(echo)),
        ];
        for (emitted, expected) in cases {
            let bytes = datagram(emitted);
            assert_eq!(parse(&bytes), Ok(Some(expected)));
            for len in (0..bytes.len()).filter(|len| *len != 20) {
                assert_eq!(parse(&bytes[..len]), Err(Malformed));
            }
        }
    }

    #[test]
    fn big_endian_submessages_are_read() {
        let mut bytes = b"RTPS\x02\x01\x01\x01abcdefghijkl".to_vec();
        bytes.extend([9, 0, 0, 8, 0, 0, 0, 2, 0x80, 0, 0, 0]);
        bytes.extend([0x15, 4, 0, 0, 0, 0, 0, 16, 0, 0, 1, 4, 0, 0, 2, 3]);
        bytes.extend([0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 42]);
        let mut submessages = Submessages::new(&bytes).unwrap();
        let Ok(Some(Submessage::ToReader(ToReader::Data(data)))) = submessages.read() else {
            panic!("no DATA");
        };
        assert_eq!((data.pair, data.sequence), (PAIR, (1 << 32) + 2));
        assert_eq!(data.bytes, [0, 0, 0, 0, 0, 0, 0, 42]);
        assert_eq!(submessages.timestamp, Some(Timestamp(2_500_000_000)));
    }

    #[test]
    fn a_fragment_outside_its_sample_is_malformed() {
        let fragment = Some(Fragment { index: 7, size: 16, sample_len: 99 });
        let qos = InlineQos::default();
        let data = Data { pair: PAIR, sequence: 1, qos, fragment, lead: &[], bytes: &[1; 16] };
        assert_eq!(parse(&datagram(&data)), Err(Malformed));
    }
}

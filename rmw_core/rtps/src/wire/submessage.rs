//! The submessages between a writer and a reader, and Petrel's two for flow control.

use super::bytes::padding;
use super::{Cursor, InlineQos, NumberSet, Put};
use crate::{ChangeKind, EntityId, Moment, SequenceNumber, VendorId};

pub(super) mod id {
    pub const PAD: u8 = 0x01;
    pub const ACKNACK: u8 = 0x06;
    pub const HEARTBEAT: u8 = 0x07;
    pub const GAP: u8 = 0x08;
    pub const INFO_TS: u8 = 0x09;
    pub const INFO_SRC: u8 = 0x0c;
    pub const INFO_DST: u8 = 0x0e;
    pub const NACK_FRAG: u8 = 0x12;
    pub const HEARTBEAT_FRAG: u8 = 0x13;
    pub const DATA: u8 = 0x15;
    pub const DATA_FRAG: u8 = 0x16;
    pub const MARK: u8 = 0xe7;
    pub const ECHO: u8 = 0xe8;
}

pub(super) const LITTLE_ENDIAN: u8 = 0x01;
const FINAL: u8 = 0x02;
const LIVELINESS: u8 = 0x04;
const INLINE_QOS: u8 = 0x02;
const DATA_HAS_DATA: u8 = 0x04;
const DATA_HAS_KEY: u8 = 0x08;
const FRAGMENT_IS_KEY: u8 = 0x04;
const GAP_GROUP_INFO: u8 = 0x02;
const GAP_RELEVANT_COUNT: u8 = 0x04;

/// Leaves room to add to any sequence number that is accepted.
pub(crate) const MAX_SEQUENCE: SequenceNumber = 1 << 62;
const MIN_FRAGMENT_SIZE: usize = 16;

/// Something that can be written into a datagram.
pub(crate) trait Emit {
    /// With the submessage header; a multiple of four.
    fn len(&self) -> usize;
    fn emit(&self, out: &mut &mut [u8]);
}

#[inline]
pub(super) fn begin(out: &mut &mut [u8], id: u8, flags: u8, len: usize) {
    out.put(&[id, flags | LITTLE_ENDIAN]);
    out.put_u16((len - 4) as u16);
}

fn flag(bit: u8, is_set: bool) -> u8 {
    bit * u8::from(is_set)
}

fn sequence_from(least: SequenceNumber, cursor: &mut Cursor) -> Option<SequenceNumber> {
    cursor.sequence().filter(|number| (least..MAX_SEQUENCE).contains(number))
}

/// The two endpoints that a submessage concerns. The reader may be unknown, meaning all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pair {
    pub reader: EntityId,
    pub writer: EntityId,
}

impl Pair {
    #[inline]
    pub fn parse(cursor: &mut Cursor) -> Option<Self> {
        Some(Self { reader: cursor.entity()?, writer: cursor.entity()? })
    }

    #[inline]
    pub fn emit(self, out: &mut impl Put) {
        out.put_entity(self.reader);
        out.put_entity(self.writer);
    }
}

/// Where the bytes of a DATA_FRAG belong. They always lie inside the sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fragment {
    /// Counted from 0, though the wire counts from 1.
    pub index: usize,
    pub size: usize,
    pub sample_len: usize,
}

/// DATA, or with `fragment` DATA_FRAG.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Data<'a> {
    pub pair: Pair,
    pub sequence: SequenceNumber,
    pub qos: InlineQos,
    pub fragment: Option<Fragment>,
    /// Written before `bytes`; empty once parsed.
    pub lead: &'a [u8],
    pub bytes: &'a [u8],
}

impl<'a> Data<'a> {
    /// The fixed part of a DATA_FRAG, the larger of the two.
    pub const OVERHEAD: usize = 36;

    #[inline]
    pub(super) fn parse(id: u8, flags: u8, mut body: Cursor<'a>, from: VendorId) -> Option<Self> {
        body.u16()?;
        let to_qos = body.u16()?;
        let mut fields = Cursor::new(body.bytes(to_qos.into())?, body.little_endian);
        let (pair, sequence) = (Pair::parse(&mut fields)?, sequence_from(1, &mut fields)?);
        let qos = match flags & INLINE_QOS {
            0 => InlineQos::default(),
            _ => InlineQos::parse(&mut body, from)?,
        };
        let mut data = Self { pair, sequence, qos, fragment: None, lead: &[], bytes: body.rest };
        if id == id::DATA {
            match flags & (DATA_HAS_DATA | DATA_HAS_KEY) {
                DATA_HAS_DATA => {}
                DATA_HAS_KEY if qos.kind != ChangeKind::Write => {}
                // Nothing, or a registration: the sequence number is used, and that is all.
                0 | DATA_HAS_KEY => data.bytes = &[],
                _ => return None,
            }
            return Some(data);
        }
        let index = (fields.u32()? as usize).checked_sub(1)?;
        let (count, size) = (usize::from(fields.u16()?), usize::from(fields.u16()?));
        let sample_len = fields.u32()? as usize;
        let len = sample_len.checked_sub(index.checked_mul(size)?)?.min(count * size);
        data.fragment = Some(Fragment { index, size, sample_len });
        data.bytes = body.bytes(len)?;
        (len > 0 && size >= MIN_FRAGMENT_SIZE).then_some(data)
    }
}

impl Emit for Data<'_> {
    #[inline]
    fn len(&self) -> usize {
        let payload = self.lead.len() + self.bytes.len();
        let fixed = if self.fragment.is_some() { Self::OVERHEAD } else { 24 };
        fixed + self.qos.len() + payload + padding(payload)
    }

    #[inline]
    fn emit(&self, out: &mut &mut [u8]) {
        let payload = self.lead.len() + self.bytes.len();
        let (has_qos, is_key) = (self.qos.len() != 0, self.qos.kind != ChangeKind::Write);
        let (id, content, to_qos) = match self.fragment {
            Some(_) => (id::DATA_FRAG, flag(FRAGMENT_IS_KEY, is_key), 28),
            None if is_key => (id::DATA, flag(DATA_HAS_KEY, payload != 0), 16),
            None => (id::DATA, DATA_HAS_DATA, 16),
        };
        begin(out, id, content | flag(INLINE_QOS, has_qos), self.len());
        out.put_u16(0);
        out.put_u16(to_qos);
        self.pair.emit(out);
        out.put_sequence(self.sequence);
        if let Some(fragment) = self.fragment {
            out.put_u32(fragment.index as u32 + 1);
            out.put_u16(1);
            out.put_u16(fragment.size as u16);
            out.put_u32(fragment.sample_len as u32);
        }
        if has_qos {
            self.qos.emit(out);
        }
        out.put(self.lead);
        out.put(self.bytes);
        out.put(&[0; 3][..padding(payload)]);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Heartbeat {
    pub pair: Pair,
    pub first: SequenceNumber,
    pub last: SequenceNumber,
    pub count: i32,
    /// No answer is needed unless something is missing.
    pub is_final: bool,
    pub asserts_liveliness: bool,
}

impl Heartbeat {
    pub(super) fn parse(flags: u8, mut body: Cursor) -> Option<Self> {
        let pair = Pair::parse(&mut body)?;
        let first = sequence_from(0, &mut body)?;
        Some(Self {
            pair,
            first,
            last: sequence_from(first - 1, &mut body)?,
            count: body.i32()?,
            is_final: flags & FINAL != 0,
            asserts_liveliness: flags & LIVELINESS != 0,
        })
    }
}

impl Emit for Heartbeat {
    fn len(&self) -> usize {
        32
    }

    fn emit(&self, out: &mut &mut [u8]) {
        let flags = flag(FINAL, self.is_final) | flag(LIVELINESS, self.asserts_liveliness);
        begin(out, id::HEARTBEAT, flags, self.len());
        self.pair.emit(out);
        out.put_sequence(self.first);
        out.put_sequence(self.last);
        out.put_u32(self.count as u32);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct HeartbeatFrag {
    pub pair: Pair,
    pub sequence: SequenceNumber,
    /// How many of the sample's fragments have been sent.
    pub fragments: u32,
    pub count: i32,
}

impl HeartbeatFrag {
    pub(super) fn parse(mut body: Cursor) -> Option<Self> {
        Some(Self {
            pair: Pair::parse(&mut body)?,
            sequence: sequence_from(1, &mut body)?,
            fragments: body.u32()?,
            count: body.i32()?,
        })
    }
}

impl Emit for HeartbeatFrag {
    fn len(&self) -> usize {
        28
    }

    fn emit(&self, out: &mut &mut [u8]) {
        begin(out, id::HEARTBEAT_FRAG, 0, self.len());
        self.pair.emit(out);
        out.put_sequence(self.sequence);
        out.put_u32(self.fragments);
        out.put_u32(self.count as u32);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AckNack {
    pub pair: Pair,
    /// All before its base is acknowledged.
    pub missing: NumberSet,
    pub count: i32,
    /// No heartbeat is needed in answer.
    pub is_final: bool,
}

impl AckNack {
    pub(super) fn parse(flags: u8, mut body: Cursor) -> Option<Self> {
        Some(Self {
            pair: Pair::parse(&mut body)?,
            missing: NumberSet::parse(sequence_from(0, &mut body)?, &mut body)?,
            count: body.i32()?,
            is_final: flags & FINAL != 0,
        })
    }

    /// Whether it only asks for a first heartbeat.
    pub fn is_preemptive(&self) -> bool {
        !self.is_final && self.missing.base <= 1 && self.missing.is_empty()
    }
}

impl Emit for AckNack {
    fn len(&self) -> usize {
        24 + self.missing.bits_len()
    }

    fn emit(&self, out: &mut &mut [u8]) {
        begin(out, id::ACKNACK, flag(FINAL, self.is_final), self.len());
        self.pair.emit(out);
        out.put_sequence(self.missing.base);
        self.missing.emit_bits(out);
        out.put_u32(self.count as u32);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NackFrag {
    pub pair: Pair,
    pub sequence: SequenceNumber,
    /// Counted from 1.
    pub missing: NumberSet,
    pub count: i32,
}

impl NackFrag {
    pub(super) fn parse(mut body: Cursor) -> Option<Self> {
        Some(Self {
            pair: Pair::parse(&mut body)?,
            sequence: sequence_from(1, &mut body)?,
            missing: NumberSet::parse(body.u32().filter(|base| *base > 0)?.into(), &mut body)?,
            count: body.i32()?,
        })
    }
}

impl Emit for NackFrag {
    fn len(&self) -> usize {
        28 + self.missing.bits_len()
    }

    fn emit(&self, out: &mut &mut [u8]) {
        begin(out, id::NACK_FRAG, 0, self.len());
        self.pair.emit(out);
        out.put_sequence(self.sequence);
        out.put_u32(self.missing.base as u32);
        self.missing.emit_bits(out);
        out.put_u32(self.count as u32);
    }
}

/// The numbers from `start` up to the base of `further`, and its members, will never come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Gap {
    pub pair: Pair,
    pub start: SequenceNumber,
    pub further: NumberSet,
    /// How many of them the reader would have wanted: RTPS 2.5's relevant count.
    pub lost: i64,
}

impl Gap {
    pub(super) fn parse(flags: u8, mut body: Cursor) -> Option<Self> {
        let (pair, start) = (Pair::parse(&mut body)?, sequence_from(1, &mut body)?);
        let further = NumberSet::parse(sequence_from(1, &mut body)?, &mut body)?;
        if flags & GAP_GROUP_INFO != 0 {
            body.bytes(16)?;
        }
        let lost = if flags & GAP_RELEVANT_COUNT != 0 { sequence_from(0, &mut body)? } else { 0 };
        Some(Self { pair, start, further, lost })
    }
}

impl Emit for Gap {
    fn len(&self) -> usize {
        28 + self.further.bits_len() + 8 * usize::from(self.lost != 0)
    }

    fn emit(&self, out: &mut &mut [u8]) {
        begin(out, id::GAP, flag(GAP_RELEVANT_COUNT, self.lost != 0), self.len());
        self.pair.emit(out);
        out.put_sequence(self.start);
        out.put_sequence(self.further.base);
        self.further.emit_bits(out);
        if self.lost != 0 {
            out.put_sequence(self.lost);
        }
    }
}

/// Between Petrel participants: "this much was sent before now; tell me when you get here".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mark {
    pub sent: u64,
    pub at: Moment,
}

impl Mark {
    pub(super) fn parse(body: &mut Cursor) -> Option<Self> {
        Some(Self { sent: body.u64()?, at: Moment(body.u64()?) })
    }
}

impl Emit for Mark {
    fn len(&self) -> usize {
        20
    }

    fn emit(&self, out: &mut &mut [u8]) {
        begin(out, id::MARK, 0, self.len());
        out.put_u64(self.sent);
        out.put_u64(self.at.0);
    }
}

/// The answer to a [`Mark`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Echo {
    pub mark: Mark,
    pub received: u64,
    /// The sender's share of the receive buffer.
    pub room: u32,
}

impl Echo {
    pub(super) fn parse(mut body: Cursor) -> Option<Self> {
        Some(Self { mark: Mark::parse(&mut body)?, received: body.u64()?, room: body.u32()? })
    }
}

impl Emit for Echo {
    fn len(&self) -> usize {
        32
    }

    fn emit(&self, out: &mut &mut [u8]) {
        begin(out, id::ECHO, 0, self.len());
        out.put_u64(self.mark.sent);
        out.put_u64(self.mark.at.0);
        out.put_u64(self.received);
        out.put_u32(self.room);
    }
}

/// What a writer sends to readers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ToReader<'a> {
    Data(Data<'a>),
    Heartbeat(Heartbeat),
    HeartbeatFrag(HeartbeatFrag),
    Gap(Gap),
}

impl ToReader<'_> {
    pub fn pair(&self) -> Pair {
        match self {
            Self::Data(Data { pair, .. })
            | Self::Heartbeat(Heartbeat { pair, .. })
            | Self::HeartbeatFrag(HeartbeatFrag { pair, .. })
            | Self::Gap(Gap { pair, .. }) => *pair,
        }
    }
}

/// What a reader sends to a writer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ToWriter {
    AckNack(AckNack),
    NackFrag(NackFrag),
}

impl ToWriter {
    pub fn pair(&self) -> Pair {
        match self {
            Self::AckNack(AckNack { pair, .. }) | Self::NackFrag(NackFrag { pair, .. }) => *pair,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Submessage<'a> {
    ToReader(ToReader<'a>),
    ToWriter(ToWriter),
    Mark(Mark),
    Echo(Echo),
}

impl Submessage<'_> {
    /// The endpoint that it comes from, if any.
    pub fn sender(&self) -> Option<EntityId> {
        match self {
            Self::ToReader(submessage) => Some(submessage.pair().writer),
            Self::ToWriter(request) => Some(request.pair().reader),
            Self::Mark(_) | Self::Echo(_) => None,
        }
    }
}

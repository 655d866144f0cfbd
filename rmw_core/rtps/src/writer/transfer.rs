//! One sample on its way into datagrams, in the dialect of its destination.

use crate::change::Change;
use crate::peer::Outbox;
use crate::service::{Role, CYCLONE_HEADER};
use crate::wire::{Data, Fragment, InlineQos, Pair};
use crate::*;
use petrel_buffer::HEADER_LEN;
use std::ops::Range;

/// RTPS's "unknown" sequence number, which a request carries in place of its own.
const UNKNOWN_SEQUENCE: SequenceNumber = -1 << 32;
/// Samples up to this size count as small: they may overdraw flow control, and may coalesce.
pub(super) const SMALL_SAMPLE: usize = 2048;

/// How samples are framed for one destination.
#[derive(Clone, Copy)]
pub(super) struct Framing {
    pub role: Role,
    pub speaks_cyclone: bool,
    pub is_petrel: bool,
    /// Stays the same while any sample may need repair.
    pub fragment_size: usize,
}

impl Framing {
    /// The most inline QoS that a writer's samples carry.
    pub fn qos_len(&self, writer: &EndpointData) -> usize {
        let keyed = writer.guid.entity.is_keyed();
        InlineQos {
            key: keyed.then(KeyHash::default),
            kind: if keyed { ChangeKind::Dispose } else { ChangeKind::Write },
            related: (self.role != Role::Topic).then(RequestId::default),
            lifespan: Some(writer.qos.lifespan).filter(|lifespan| *lifespan != INFINITE),
        }
        .len()
    }

    #[inline]
    fn sample_len(&self, change: &Change) -> usize {
        change.payload.len() + CYCLONE_HEADER * usize::from(self.speaks_cyclone)
    }

    #[inline]
    pub fn fragments(&self, change: &Change) -> usize {
        self.sample_len(change).div_ceil(self.fragment_size).max(1)
    }
}

pub(super) struct Transfer {
    pub change: Change,
    pub reader: EntityId,
    /// Those still to send, counted from 0.
    pub fragments: Range<usize>,
}

impl Transfer {
    #[inline]
    pub fn whole(change: Change, reader: EntityId, framing: &Framing) -> Self {
        Self { fragments: 0..framing.fragments(&change), change, reader }
    }

    /// Sends as much as flow control allows, and answers whether that was all.
    #[inline]
    pub fn send(
        &mut self,
        writer: EntityId,
        framing: &Framing,
        may_overdraw: bool,
        outbox: &mut Outbox,
        now: Moment,
    ) -> bool {
        let change = &self.change;
        let payload = change.payload.as_slice().unwrap_or_default();
        let mut header = [0; HEADER_LEN + CYCLONE_HEADER];
        let (lead, body) = match change.request {
            Some(request) if framing.speaks_cyclone => {
                crate::service::write_cyclone_header(&mut header, payload, change, request);
                (&header[..], &payload[HEADER_LEN..])
            }
            _ => (&[][..], payload),
        };
        let related = change.request.filter(|_| !framing.speaks_cyclone).map(|request| {
            let is_request = framing.role != Role::Server;
            let sequence = if is_request { UNKNOWN_SEQUENCE } else { request.sequence };
            RequestId { sequence, ..request }
        });
        let has_lifespan = framing.is_petrel && change.expires != Moment::NEVER;
        let lifespan = has_lifespan.then(|| change.expires - now);
        let qos = InlineQos { key: change.key, kind: change.kind, related, lifespan };
        let pair = Pair { reader: self.reader, writer };
        let (size, sample_len) = (framing.fragment_size, lead.len() + body.len());
        while let Some(index) = self.fragments.clone().next() {
            if !outbox.admits(may_overdraw && sample_len <= SMALL_SAMPLE) {
                return false;
            }
            let start = (index * size).saturating_sub(lead.len());
            let end = ((index + 1) * size - lead.len()).min(body.len());
            let data = Data {
                pair,
                sequence: change.sequence,
                qos,
                fragment: (sample_len > size).then_some(Fragment { index, size, sample_len }),
                lead: if index == 0 { lead } else { &[] },
                bytes: &body[start..end],
            };
            outbox.push_data(&data, change.timestamp);
            self.fragments.start += 1;
        }
        true
    }
}

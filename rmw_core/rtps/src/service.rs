//! Requests and replies over a writer and a reader, in two dialects chosen for each peer.
//!
//! Fast DDS, Connext and Petrel name the request in inline QoS. Cyclone's rmw puts a client id and
//! a sequence number between the encapsulation header and the body.

use crate::change::Change;
use crate::context::Context;
use crate::wire::{Cursor, Put};
use crate::writer::Audience;
use crate::*;
use petrel_buffer::{Payload, HEADER_LEN};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

pub(crate) const CYCLONE_HEADER: usize = 16;
pub(crate) const CLIENT_TAG: &str = "clientid=";
pub(crate) const SERVICE_TAG: &str = "serviceid=";
/// A client that has not shown its reader by now has gone.
const REPLY_PATIENCE: Duration = Duration::from_secs(60);

/// What an endpoint is part of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Topic,
    Client { writer: Guid, reader: Guid },
    Server,
}

impl Role {
    pub fn speaks_cyclone(self, vendor: VendorId, context: &Context) -> bool {
        let is_connext_in_disguise = vendor == VendorId::CONNEXT && context.connext_speaks_cyclone;
        self != Self::Topic && (vendor == VendorId::CYCLONE || is_connext_in_disguise)
    }
}

/// The text that the two endpoints of a client or server share; empty if they have none.
pub(crate) fn pair_tag(endpoint: &EndpointData) -> &[u8] {
    let is_tag = |pair: &&[u8]| {
        [CLIENT_TAG, SERVICE_TAG].iter().any(|name| pair.starts_with(name.as_bytes()))
    };
    endpoint.qos.user_data.split(|byte| *byte == b';').find(is_tag).unwrap_or_default()
}

/// What a client calls itself in Cyclone's header: the random end of its reader's GUID, mixed with
/// the entity key.
pub(crate) fn cyclone_id(reader: Guid) -> u64 {
    let guid = u128::from_be_bytes(reader.to_bytes());
    (guid >> 32) as u64 ^ u64::from(reader.entity.0).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn is_little_endian(payload: &[u8]) -> bool {
    payload.get(1).is_some_and(|kind| kind & 1 == 1)
}

pub(crate) fn write_cyclone_header(
    mut out: &mut [u8],
    payload: &[u8],
    change: &Change,
    request: RequestId,
) {
    out.put(&payload[..HEADER_LEN]);
    for number in [change.cyclone_id, request.sequence as u64] {
        out.put_u64(if is_little_endian(payload) { number } else { number.swap_bytes() });
    }
}

/// Takes Cyclone's header out of a sample, and returns its id and sequence number.
pub(crate) fn strip_cyclone_header(change: &mut Change, context: &Context) -> Option<(u64, i64)> {
    let bytes = change.payload.as_slice()?;
    let mut cursor = Cursor::new(bytes, is_little_endian(bytes));
    let (encapsulation, header) = (cursor.bytes(HEADER_LEN)?, (cursor.u64()?, cursor.i64()?));
    let mut bare = context.heap.take(bytes.len() - CYCLONE_HEADER)?;
    let mut out = &mut bare[..];
    out.put(encapsulation);
    out.put(cursor.rest);
    change.payload = bare.freeze();
    Some(header)
}

pub(crate) struct Reply {
    pub change: Change,
    pub audience: Audience,
    /// The `pair_tag` of the reader that must be matched first, for a Cyclone client.
    pub tag: Option<Vec<u8>>,
}

/// Replies to clients whose readers are not matched yet.
#[derive(Default)]
pub(crate) struct HeldReplies {
    replies: VecDeque<Reply>,
    bytes: usize,
}

impl HeldReplies {
    /// Returns how many older replies had to go.
    pub fn hold(&mut self, reply: Reply) -> u64 {
        let dropped = self.drop_while(|held, _| held.bytes > limits::REPLY_BACKLOG_BYTES);
        self.bytes += reply.change.weight();
        self.replies.push_back(reply);
        dropped
    }

    pub fn expire(&mut self, now: Moment) -> u64 {
        self.drop_while(|_, oldest| now - oldest.change.queued > REPLY_PATIENCE)
    }

    fn drop_while(&mut self, must_go: impl Fn(&Self, &Reply) -> bool) -> u64 {
        let before = self.replies.len();
        while self.replies.front().is_some_and(|oldest| must_go(self, oldest)) {
            self.bytes -= self.replies.pop_front().map_or(0, |oldest| oldest.change.weight());
        }
        (before - self.replies.len()) as u64
    }

    pub fn is_empty(&self) -> bool {
        self.replies.is_empty()
    }

    pub fn take(&mut self) -> VecDeque<Reply> {
        std::mem::take(self).replies
    }
}

/// Sends requests with `writer`; `reader` gets the replies to those and no others.
#[derive(Clone)]
pub struct Client {
    pub writer: Arc<Writer>,
    pub reader: Arc<Reader>,
}

impl Client {
    /// Returns the number that the reply will carry.
    #[inline]
    pub fn send(&self, payload: &Payload) -> Result<SequenceNumber, WriteError> {
        self.writer.write(payload, WriteOptions::default())
    }

    /// Whether both endpoints of some server are matched, so that a request would be answered.
    pub fn is_available(&self) -> bool {
        let (readers, writers) = (self.writer.ready_readers(), self.reader.matched_writers());
        readers.iter().any(|reader| {
            let is_its_writer = |writer: &Arc<EndpointData>| {
                writer.guid.prefix == reader.guid.prefix && pair_tag(writer) == pair_tag(reader)
            };
            writers.iter().any(is_its_writer)
        })
    }
}

/// Takes requests with `reader`.
#[derive(Clone)]
pub struct Server {
    pub writer: Arc<Writer>,
    pub reader: Arc<Reader>,
}

impl Server {
    /// Sends a reply, or keeps it until the client's reader is matched.
    #[inline]
    pub fn reply(&self, request: RequestId, payload: &Payload) -> Result<(), WriteError> {
        // Only a Cyclone client is named by its writer and has an id on record.
        let cyclone =
            request.client.entity.is_writer().then(|| self.reader.cyclone_client(request.client));
        self.writer.reply(payload, |change| {
            let change = Change { request: Some(request), ..change };
            match cyclone.flatten() {
                None => Reply { change, audience: Audience::Client(request.client), tag: None },
                Some((cyclone_id, writer)) => Reply {
                    change: Change { cyclone_id, ..change },
                    audience: Audience::CycloneClients,
                    tag: Some(pair_tag(&writer).to_vec()).filter(|tag| !tag.is_empty()),
                },
            }
        })
    }
}

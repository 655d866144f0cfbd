//! The stateless endpoints that carry handshakes (DDS-Security 7.4.3). They keep no order and no
//! history, so a forged sequence number cannot shut a peer out.

use crate::peer::{Outbox, Peer, RouteId};
use crate::secure::entity::{STATELESS_READER, STATELESS_WRITER};
use crate::turn::Turn;
use crate::wire::{Data, Fragment, InlineQos, Pair};
use crate::{limits, SequenceNumber};
use std::collections::BTreeMap;

pub(super) fn send(peer: &Peer, sequence: SequenceNumber, message: &[u8], turn: &Turn) {
    let Some(mut outbox) = Outbox::open(peer, RouteId::DISCOVERY, turn) else { return };
    let (size, sample_len) = (outbox.fragment_size(0), message.len());
    for (index, bytes) in message.chunks(size).enumerate() {
        outbox.push(&Data {
            pair: Pair { reader: STATELESS_READER, writer: STATELESS_WRITER },
            sequence,
            qos: InlineQos::default(),
            fragment: (sample_len > size).then_some(Fragment { index, size, sample_len }),
            lead: &[],
            bytes,
        });
    }
}

/// The fragments of one sender's latest message. They may come from several attempts to send it.
#[derive(Default)]
pub(super) struct Fragments {
    /// The sequence number, the fragment size and the length.
    of: (SequenceNumber, usize, usize),
    parts: BTreeMap<usize, Vec<u8>>,
}

impl Fragments {
    /// Returns the message once it is whole.
    pub fn add(&mut self, data: &Data) -> Option<Vec<u8>> {
        let Some(Fragment { index, size, sample_len }) = data.fragment else {
            return Some(data.bytes.to_vec());
        };
        // Tiny fragments would cost far more memory than they hold.
        if sample_len > limits::HANDSHAKE_BYTES || size < 256 {
            return None;
        }
        if self.of != (data.sequence, size, sample_len) {
            *self = Self { of: (data.sequence, size, sample_len), parts: BTreeMap::new() };
        }
        self.parts.extend((index..).zip(data.bytes.chunks(size).map(<[u8]>::to_vec)));
        let is_whole = self.parts.len() == sample_len.div_ceil(size);
        is_whole.then(|| std::mem::take(&mut self.parts).into_values().flatten().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_gathered_unless_its_fragments_are_tiny() {
        let message: Vec<u8> = (0..=250).cycle().take(1000).collect();
        for (size, is_taken) in [(1, false), (252, false), (256, true)] {
            let (mut fragments, mut whole) = (Fragments::default(), None);
            for (index, bytes) in message.chunks(size).enumerate().rev() {
                whole = fragments.add(&Data {
                    pair: Pair { reader: STATELESS_READER, writer: STATELESS_WRITER },
                    sequence: 1,
                    qos: InlineQos::default(),
                    fragment: Some(Fragment { index, size, sample_len: message.len() }),
                    lead: &[],
                    bytes,
                });
                assert!(is_taken || fragments.parts.is_empty(), "it keeps {size}-byte fragments");
            }
            assert_eq!(whole.as_ref(), is_taken.then_some(&message));
        }
    }
}

//! Protecting the datagrams that an outbox has built in the clear.

use super::entity::{exchanges_keys, KEYS_WRITER};
use super::envelope::{submessage_len, Layer};
use super::keys::Sealer;
use super::shield::{Outgoing, Shield};
use crate::wire::{
    Data, Emit, InlineQos, Put, Submessage, Submessages, ToReader, MESSAGE_HEADER_LEN,
};
use crate::{EntityId, Path};
use petrel_buffer::HeapPool;
use smallvec::SmallVec;

const INFO_SRC_LEN: usize = 24;

/// The submessages of a datagram of ours, with what each says if it is more than context.
fn parts(datagram: &[u8]) -> impl Iterator<Item = (&[u8], Option<Submessage<'_>>)> {
    let context = Submessages::new(datagram).ok();
    let mut rest = &datagram[MESSAGE_HEADER_LEN..];
    std::iter::from_fn(move || {
        let bytes;
        (bytes, rest) = rest.split_at(submessage_len(rest)?);
        Some((bytes, context.as_ref()?.continued(bytes).read().ok()?))
    })
}

impl Shield {
    /// The most by which a datagram grows, beside the growth of its submessages.
    pub fn message_overhead(&self) -> usize {
        (Layer::Message.most_overhead() + INFO_SRC_LEN)
            * usize::from(self.security.rules.message.signs)
    }

    pub const SUBMESSAGE_OVERHEAD: usize =
        Layer::Submessage.most_overhead() + Layer::Payload.most_overhead();

    /// Sends the datagrams in `plain`, which have left room for their protection.
    pub fn send(&self, path: &dyn Path, plain: &mut [u8], lengths: &[usize], heap: &HeapPool) {
        let Some(mut buffer) = heap.take(crate::peer::BATCH_BYTES) else { return };
        let (mut rest, mut end) = (plain, 0);
        let mut sealed = SmallVec::<[usize; 64]>::new();
        for len in lengths {
            let datagram;
            (datagram, rest) = rest.split_at_mut(*len);
            let (mut most, mut has_keys) = (len + self.message_overhead(), false);
            for sender in parts(datagram).filter_map(|part| Some(part.1?.sender())) {
                most += Self::SUBMESSAGE_OVERHEAD;
                has_keys |= sender.is_some_and(exchanges_keys);
            }
            if end + most > buffer.len() {
                path.send(&buffer[..std::mem::take(&mut end)], &std::mem::take(&mut sealed));
            }
            // The peer has no key for whole messages until one of these has brought it.
            let is_wrapped = self.security.rules.message.signs && !has_keys;
            let len = self.seal_datagram(datagram, is_wrapped, &mut buffer[end..]);
            sealed.extend(len);
            end += len.unwrap_or(0);
            if has_keys {
                datagram.fill(0);
            }
        }
        if end > 0 {
            path.send(&buffer[..end], &sealed);
        }
    }

    fn seal_datagram(&self, datagram: &[u8], is_wrapped: bool, out: &mut [u8]) -> Option<usize> {
        let Outgoing { message, endpoints } = &mut *self.outgoing.lock();
        let (header, out) = out.split_at_mut(MESSAGE_HEADER_LEN);
        header.copy_from_slice(&datagram[..MESSAGE_HEADER_LEN]);
        let wrapper = if is_wrapped { Some(message.as_mut()?) } else { None };
        let hides_all = wrapper.as_ref().is_some_and(|wrapper| wrapper.encrypts());
        let start = wrapper.as_ref().map_or(0, |_| Layer::Message.lead(hides_all));
        let mut end = start;
        if is_wrapped {
            // The header is outside the MAC, so it is repeated within.
            let mut info_source = &mut out[end..];
            info_source.put(&[0x0c, 1, 20, 0, 0, 0, 0, 0]);
            info_source.put(&header[4..]);
            end += INFO_SRC_LEN;
        }
        for (bytes, submessage) in parts(datagram) {
            let sender: Option<EntityId> = match submessage.as_ref().map(Submessage::sender) {
                // Flow control belongs to no endpoint, and borrows the handshake's key.
                Some(None) if !is_wrapped && self.labels.is_some() => Some(KEYS_WRITER),
                sender => sender.flatten(),
            };
            let (envelope, payload) = match sender.map(|sender| endpoints.get_mut(&sender)) {
                None => (None, None),
                Some(Some(sealers)) => (sealers.submessage.as_mut(), sealers.payload.as_mut()),
                Some(None) => continue,
            };
            let encrypts = envelope.as_ref().map(|sealer| sealer.encrypts());
            let body =
                &mut out[end + encrypts.map_or(0, |encrypts| Layer::Submessage.lead(encrypts))..];
            let len = match (submessage, payload) {
                (Some(Submessage::ToReader(ToReader::Data(data))), Some(sealer))
                    if !data.bytes.is_empty() =>
                {
                    self.seal_payload(data, sealer, hides_all || encrypts == Some(true), body)?
                }
                _ => {
                    body[..bytes.len()].copy_from_slice(bytes);
                    bytes.len()
                }
            };
            end += match envelope {
                Some(sealer) => {
                    sealer.seal(&self.security, Layer::Submessage, &mut out[end..], len)?
                }
                None => len,
            };
        }
        if let Some(wrapper) = wrapper {
            end = wrapper.seal(&self.security, Layer::Message, out, end - start)?;
        }
        Some(MESSAGE_HEADER_LEN + end)
    }

    /// Writes a submessage with its payload sealed. As with Cyclone and Fast DDS, that is each
    /// fragment by itself.
    fn seal_payload(
        &self,
        data: Data,
        sealer: &mut Sealer,
        hides_qos: bool,
        out: &mut [u8],
    ) -> Option<usize> {
        let lead = &[0; Layer::Payload.lead(true)][..Layer::Payload.lead(sealer.encrypts())];
        // The hash of a short key is the key. The reader can take it from the payload.
        let key = data.qos.key.filter(|_| hides_qos || !sealer.encrypts());
        let data = Data { qos: InlineQos { key, ..data.qos }, lead, ..data };
        data.emit(&mut &mut *out);
        let padded = data.bytes.len().next_multiple_of(4);
        let start = data.len() - padded - lead.len();
        let len = start + sealer.seal(&self.security, Layer::Payload, &mut out[start..], padded)?;
        out[2..4].copy_from_slice(&(len as u16 - 4).to_le_bytes());
        Some(len)
    }
}

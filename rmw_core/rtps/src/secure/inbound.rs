//! Checking and decrypting a datagram, down to the submessages that may be believed.

use super::entity::{self, exchanges_keys, KEYS_READER, KEYS_WRITER};
use super::envelope::{split_submessage, Envelope, Layer, SEC_PREFIX, SRTPS_PREFIX};
use super::keys::Refusal;
use super::shield::{Incoming, Shield};
use super::Security;
use crate::context::Context;
use crate::wire::{Data, Malformed, Submessage, Submessages, ToReader, MESSAGE_HEADER_LEN};
use crate::{EntityId, GuidPrefix, Timestamp, VendorId};
use petrel_security_api::Protection;

/// What a datagram holds for a secured participant.
pub(crate) enum Arrival<'a> {
    /// An announcement or a handshake message, which anyone may send.
    Public { data: Data<'a>, is_addressed: bool },
    /// As well protected as the governance demands.
    Admitted { submessage: Submessage<'a>, timestamp: Option<Timestamp>, is_proven: bool },
}

enum Fault {
    Malformed,
    Refused(Refusal),
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Malformed> for Fault {
    fn from(_: Malformed) -> Self {
        Self::Malformed
    }
}

/// The reading of one datagram.
struct Walk<'a> {
    own: GuidPrefix,
    sender: GuidPrefix,
    shield: Option<&'a Shield>,
    context: Submessages<'static>,
    is_wrapped: bool,
}

impl Security {
    /// Decrypts `datagram` in place, and hands on what passes. `shield` is that of the participant
    /// in its header. What does not pass is counted.
    pub fn open(
        context: &Context,
        shield: Option<&Shield>,
        datagram: &mut [u8],
        mut receive: impl FnMut(Arrival),
    ) -> Result<(), Malformed> {
        let header = Submessages::new(datagram)?.continued(&[]);
        let mut rest = &mut datagram[MESSAGE_HEADER_LEN..];
        let is_wrapped = rest.first() == Some(&SRTPS_PREFIX);
        let mut walk = Walk {
            own: context.prefix,
            sender: header.source,
            shield,
            context: header,
            is_wrapped,
        };
        let mut first_refusal = None;
        if is_wrapped {
            let envelope = Envelope::split(&mut rest).ok_or(Malformed)?;
            rest = walk.open_message(envelope).unwrap_or_else(|refusal| {
                first_refusal = Some(refusal);
                &mut []
            });
        }
        while !rest.is_empty() {
            match walk.step(&mut rest, &mut receive) {
                Ok(()) => {}
                Err(Fault::Malformed) => return Err(Malformed),
                Err(Fault::Refused(refusal)) => _ = first_refusal.get_or_insert(refusal),
            }
        }
        match first_refusal {
            None => {}
            Some(Refusal::UnknownKey) => context.tally(|counters| &mut counters.unauthentic),
            Some(Refusal::Forged) => context.note_forged(),
            Some(Refusal::Replayed) => context.tally(|counters| &mut counters.replayed),
        }
        Ok(())
    }
}

impl Walk<'_> {
    fn open_message<'b>(&self, mut envelope: Envelope<'b>) -> Result<&'b mut [u8], Refusal> {
        let shield = self.shield.ok_or(Refusal::UnknownKey)?;
        let security = &shield.security;
        shield.incoming.lock().message.pass(security, &mut envelope, security.rules.message)?;
        Ok(envelope.body)
    }

    /// Whether the next submessage is from the header's participant, and for us.
    fn is_ours(&self) -> bool {
        let Submessages { source, destination, .. } = self.context;
        source == self.sender && [self.own, GuidPrefix::UNKNOWN].contains(&destination)
    }

    fn step(
        &mut self,
        rest: &mut &mut [u8],
        receive: &mut impl FnMut(Arrival),
    ) -> Result<(), Fault> {
        if rest[0] != SEC_PREFIX {
            return self.submessage(split_submessage(rest).ok_or(Malformed)?, None, receive);
        }
        let mut envelope = Envelope::split(rest).ok_or(Malformed)?;
        if !self.is_ours() {
            return Ok(());
        }
        let owner = self.shield.ok_or(Refusal::UnknownKey)?.open_submessage(&mut envelope)?;
        let result = self.submessage(envelope.body, Some(owner), receive);
        if exchanges_keys(owner) {
            envelope.body.fill(0);
        }
        result
    }

    /// `owner` is the endpoint whose key has protected the bytes.
    fn submessage(
        &mut self,
        bytes: &mut [u8],
        owner: Option<EntityId>,
        receive: &mut impl FnMut(Arrival),
    ) -> Result<(), Fault> {
        let mut parser = self.context.continued(bytes);
        let parsed = parser.read()?;
        self.context = parser.continued(&[]);
        let Some(submessage) = parsed.filter(|_| self.is_ours()) else { return Ok(()) };
        let sender = submessage.sender();
        if [Some(EntityId::SPDP_WRITER), Some(entity::STATELESS_WRITER)].contains(&sender) {
            if let Submessage::ToReader(ToReader::Data(data)) = submessage {
                receive(Arrival::Public {
                    data,
                    is_addressed: self.context.destination == self.own,
                });
            }
            return Ok(());
        }
        let shield = self.shield.ok_or(Refusal::UnknownKey)?;
        let payload = shield.admit(sender, owner, self.is_wrapped)?;
        let (timestamp, is_proven) = (self.context.timestamp, self.is_wrapped || owner.is_some());
        let submessage = match submessage {
            Submessage::ToReader(ToReader::Data(data))
                if payload.signs && !data.bytes.is_empty() =>
            {
                let start = data.bytes.as_ptr() as usize - bytes.as_ptr() as usize;
                let fragment_len = data.fragment.map(|_| data.bytes.len());
                let Data { pair, sequence, qos, fragment, .. } = data;
                let plain = shield.open_payload(pair.writer, &mut bytes[start..], payload)?;
                let bytes = plain.get(..fragment_len.unwrap_or(plain.len())).ok_or(Malformed)?;
                let data = Data { pair, sequence, qos, fragment, lead: &[], bytes };
                Submessage::ToReader(ToReader::Data(data))
            }
            other => other,
        };
        receive(Arrival::Admitted { submessage, timestamp, is_proven });
        Ok(())
    }
}

impl Shield {
    /// Returns the endpoint that has sealed it.
    fn open_submessage(&self, envelope: &mut Envelope) -> Result<EntityId, Refusal> {
        let Incoming { exchange, endpoints, owners, .. } = &mut *self.incoming.lock();
        let Some(exchange) = exchange.as_mut().filter(|key| key.id == envelope.header.key_id)
        else {
            let owner = *owners.get(&envelope.header.key_id).ok_or(Refusal::UnknownKey)?;
            let remote = endpoints.get_mut(&owner).ok_or(Refusal::UnknownKey)?;
            let demanded = remote.guard.ok_or(Refusal::UnknownKey)?.submessage;
            return remote.submessage.pass(&self.security, envelope, demanded).map(|()| owner);
        };
        exchange.open(&self.security, envelope, Protection::ENCRYPT)?;
        const READERS_SUBMESSAGES: [u8; 2] = [0x06, 0x12];
        let is_readers = envelope.body.first().is_some_and(|id| READERS_SUBMESSAGES.contains(id));
        let owner = if is_readers { KEYS_READER } else { KEYS_WRITER };
        // We seal with this key too, so our own packets could be sent back to us.
        let nonce = envelope.header.nonce;
        let is_reflected = self.labels.is_some_and(|[own, _]| nonce[4..8] == own);
        let replays = &mut endpoints.get_mut(&owner).ok_or(Refusal::UnknownKey)?.submessage.replays;
        (!is_reflected && replays.admit(nonce)).then_some(owner).ok_or(Refusal::Replayed)
    }

    /// Checks the protection that a submessage came with, and returns that of its payload.
    fn admit(
        &self,
        sender: Option<EntityId>,
        owner: Option<EntityId>,
        is_wrapped: bool,
    ) -> Result<Protection, Refusal> {
        let Some(sender) = sender else {
            let is_proven = is_wrapped || owner == Some(KEYS_WRITER) || self.labels.is_none();
            return is_proven.then(Protection::default).ok_or(Refusal::Forged);
        };
        let guard = self.incoming.lock().endpoints.get(&sender).and_then(|remote| remote.guard);
        let guard = guard.ok_or(Refusal::UnknownKey)?;
        // Cyclone leaves its ordinary built-in topics bare. Nothing protected is learnt from them.
        let is_bare = sender.is_builtin() && !entity::is_secure_builtin(sender);
        let is_exempt = exchanges_keys(sender) || is_bare && self.vendor == VendorId::CYCLONE;
        let is_enough = (is_wrapped || is_exempt || !self.security.rules.message.signs)
            && (owner == Some(sender) || !guard.submessage.signs);
        is_enough.then_some(guard.payload).ok_or(Refusal::Forged)
    }

    fn open_payload<'a>(
        &self,
        writer: EntityId,
        bytes: &'a mut [u8],
        demanded: Protection,
    ) -> Result<&'a [u8], Refusal> {
        let endpoints = &mut self.incoming.lock().endpoints;
        let gate = &mut endpoints.get_mut(&writer).ok_or(Refusal::UnknownKey)?.payload;
        // Only the MAC tells how much padding Fast DDS has put after a signed payload.
        for padding in 0..if demanded.encrypts { 1 } else { 4 } {
            let mut envelope = Envelope::of_payload(bytes, padding).ok_or(Refusal::Forged)?;
            let (start, len) =
                (Layer::Payload.lead(envelope.header.encrypts()), envelope.body.len());
            match gate.pass(&self.security, &mut envelope, demanded) {
                Ok(()) => return Ok(&bytes[start..start + len]),
                Err(Refusal::Forged) if self.vendor == VendorId::FAST_DDS => {}
                Err(refusal) => return Err(refusal),
            }
        }
        Err(Refusal::Forged)
    }
}

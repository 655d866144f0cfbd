//! Starting over with another vendor's secured participant when only one side has lost the other.
//!
//! Neither Cyclone nor Fast DDS authenticates a participant that it still knows, and our
//! announcements keep it from forgetting us. Fast DDS does not say when it has forgotten us.

use super::*;
use crate::peer::{Outbox, Peer, RouteId};
use crate::secure::entity::PARTICIPANT_WRITER;
use crate::wire::{Data, InlineQos, Pair};

/// How long a handshake with a participant that we had lost is given before a farewell. Each
/// farewell also ends a handshake that is only slow, so the next comes after twice as long.
const TRIAL: Duration = Duration::from_millis(1500);
const ROLL_CALL_PERIOD: Duration = Duration::from_secs(5);

/// The session that we have given up, and that the peer may still hold.
pub(super) struct Former {
    peer: Arc<Peer>,
    /// Since when a handshake has gone on.
    trying_since: Option<Moment>,
    trial: Duration,
}

impl Former {
    pub fn of(peer: &Arc<Peer>) -> Option<Self> {
        let is_needed = peer.shield().is_some() && peer.vendor != VendorId::PETREL;
        is_needed.then(|| Self { peer: peer.clone(), trying_since: None, trial: TRIAL })
    }
}

impl Discovery {
    /// Says farewell, under the old keys too, to those that we have lost and that ignore a handshake.
    pub(super) fn end_former_sessions(&mut self, turn: &mut Turn) {
        let Some((secured, builtins)) = self.secured.as_ref().zip(self.builtins.secure.as_ref())
        else {
            return;
        };
        for Former { peer, trying_since, trial } in
            self.lost.iter_mut().filter_map(|lost| lost.former.as_mut())
        {
            if !secured.handshakes.is_under_way(peer.prefix) {
                *trying_since = None;
            } else if turn.now - *trying_since.get_or_insert(turn.now) >= *trial {
                (*trying_since, *trial) = (Some(turn.now), *trial * 2);
                // It may have been lost for want of a route.
                peer.reroute(None, turn);
                let guid = self.context.prefix.with(EntityId::PARTICIPANT);
                let (key, kind) =
                    (Some(KeyHash(guid.to_bytes())), ChangeKind::DisposeAndUnregister);
                let farewell = Data {
                    pair: Pair { reader: EntityId::UNKNOWN, writer: PARTICIPANT_WRITER },
                    sequence: builtins.participant.writer.last_sequence() + 1,
                    qos: InlineQos { key, kind, ..InlineQos::default() },
                    fragment: None,
                    lead: &[],
                    bytes: &encoding::encode_key(guid),
                };
                Outbox::open(peer, RouteId::DISCOVERY, turn)
                    .iter_mut()
                    .for_each(|out| out.push(&farewell));
                peer.send_announcement(&self.announcer.farewell(&self.context));
                self.announcer.return_after_farewell(&self.context, turn.now);
            }
        }
    }

    /// Writes something that Fast DDS must acknowledge. If it does not, its next announcement
    /// starts a handshake.
    pub(super) fn call_roll(&mut self, turn: &mut Turn) {
        let Some(secured) = self.secured.as_mut().filter(|secured| turn.now >= secured.roll_call)
        else {
            return;
        };
        secured.roll_call = turn.now + ROLL_CALL_PERIOD;
        if self.peers.values().any(|known| known.peer.vendor == VendorId::FAST_DDS) {
            announcer::write_liveliness(&self.builtins, &self.context, Liveliness::Automatic, turn);
        }
    }
}

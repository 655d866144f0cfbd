//! Other vendors go on sending to the addresses at which they first met a participant. One that no
//! longer answers after ours have changed is told that we have left, so that it meets us anew.

use super::*;

/// Long enough for a peer that cannot answer to count as unresponsive.
const TRIAL: Duration = Duration::from_millis(1200);
/// By then, a peer that has heard no farewell has heard nothing for longer than our lease.
const ROUNDS: u32 = 25;

pub(super) struct Move {
    /// The foreign participants that may know only old addresses.
    doubtful: Vec<GuidPrefix>,
    due: Moment,
    rounds: u32,
}

impl Discovery {
    /// Call before `locators` replace those that are announced.
    pub(super) fn note_move(&mut self, locators: &Locators, turn: &mut Turn) {
        let old = &self.announcer.data.locators.discovery;
        let is_new = |at: &Locator| !at.address.ip().is_loopback() && !old.contains(at);
        let foreign = self.peers.iter().filter(|(_, known)| known.peer.vendor != VendorId::PETREL);
        let doubtful: Vec<_> = foreign.map(|(prefix, _)| *prefix).collect();
        if !doubtful.is_empty() && locators.discovery.iter().any(is_new) {
            // Something that each of them must acknowledge.
            announcer::write_liveliness(&self.builtins, &self.context, Liveliness::Automatic, turn);
            self.recent_move = Some(Move { doubtful, due: turn.now + TRIAL, rounds: 0 });
        }
    }

    pub(super) fn check_move(&mut self, now: Moment) {
        let Some(Move { doubtful, due, rounds }) = &mut self.recent_move else { return };
        if now >= *due {
            (*due, *rounds) = (now + TRIAL, *rounds + 1);
            let peer = |prefix: &GuidPrefix| self.peers.get(prefix).map(|known| &known.peer);
            doubtful.retain(|prefix| peer(prefix).is_some_and(|peer| !peer.is_responsive(now)));
            if doubtful.is_empty() || *rounds > ROUNDS {
                self.recent_move = None;
                return;
            }
            let farewell = self.announcer.farewell(&self.context);
            doubtful.iter().filter_map(peer).for_each(|peer| peer.send_announcement(&farewell));
            self.announcer.return_after_farewell(&self.context, now);
        }
        self.context.set_alarm(&self.alarm, *due);
    }
}

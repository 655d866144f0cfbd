//! Remote participants: found by announcement or by link, lost by farewell, hang-up or silence.

use super::builtin::{BuiltinTopic, BASIC_ENDPOINTS};
use super::*;
use crate::peer::{Peer, RouteId};
use crate::secure::entity;
use crate::wire::Data;
use crate::writer::Place;
use std::borrow::Cow;
use std::net::IpAddr;

/// A participant that fell silent is called this often, for this long, so that the end of a
/// partition is noticed sooner than the next periodic announcement.
const RECALL_PERIOD: Duration = Duration::from_secs(1);
const RECALL_TIME: Duration = Duration::from_secs(600);
const MAX_LOST: usize = 256;
/// How far an announcement may lag behind its farewell, as multicast does behind unicast. A later
/// one is from a participant that has started again with the same prefix.
const OVERTAKING: Duration = Duration::from_secs(1);
/// The participants whose announcements are gathered from fragments at once.
const MAX_FRAGMENTED: usize = 16;

pub(super) struct Known {
    pub peer: Arc<Peer>,
    /// A link is open before its announcement comes.
    pub data: Option<Arc<ParticipantData>>,
    /// With the size of each announcement.
    pub endpoints: Map<EntityId, (Arc<EndpointData>, usize)>,
    /// Set if it has been authenticated.
    pub trust: Option<super::trust::Trust>,
}

/// A participant that fell silent. It may still know us, however late it returns.
pub(super) struct Lost {
    prefix: GuidPrefix,
    /// Where it is called, if it still is.
    locator: Option<Locator>,
    last_heard: Moment,
    pub former: Option<super::recovery::Former>,
}

pub(super) struct Farewell {
    prefix: GuidPrefix,
    sequence: SequenceNumber,
    at: Moment,
}

/// A remote participant, and how it is doing.
#[derive(Clone, Debug)]
pub struct PeerInfo {
    pub data: Arc<ParticipantData>,
    pub last_heard: Moment,
    pub via: Via,
    /// False if it announces itself but does not answer.
    pub is_responsive: bool,
}

impl Discovery {
    pub fn participants(&self, now: Moment) -> Vec<PeerInfo> {
        let describe = |Known { peer, data, .. }: &Known| {
            Some(PeerInfo {
                data: data.clone()?,
                last_heard: peer.last_heard.get(),
                via: peer.via(RouteId::USER),
                is_responsive: peer.is_responsive(now),
            })
        };
        self.peers.values().filter_map(describe).collect()
    }

    /// Handles an SPDP sample from `sender`.
    pub fn receive_announcement(
        &mut self,
        sender: (GuidPrefix, VendorId, IpAddr),
        sample: &Data,
        turn: &mut Turn,
    ) {
        let (sender, vendor, source) = sender;
        let is_linked = |known: &Known| known.peer.link().is_some();
        if self.is_closed || self.peers.get(&sender).is_some_and(is_linked) {
            return;
        }
        if sample.qos.kind != ChangeKind::Write {
            if self.believes_farewell(sender) {
                // Anyone could have sent it, so secured readers keep their place against replays.
                let may_return = self.peers.get(&sender).is_some_and(|known| known.trust.is_some());
                self.remove_peer(sender, may_return, turn);
                self.farewells.truncate(MAX_LOST - 1);
                let (sequence, at) = (sample.sequence, turn.now);
                self.farewells.push_front(Farewell { prefix: sender, sequence, at });
            }
            return;
        }
        let mut recent = self.farewells.iter().take_while(|said| turn.now - said.at < OVERTAKING);
        if recent.any(|said| said.prefix == sender && said.sequence >= sample.sequence) {
            return;
        }
        let Some(bytes) = self.gather(sender, sample) else { return };
        let Some(data) = ParticipantData::decode(&bytes, vendor) else {
            return self.context.note_malformed("participant announcement");
        };
        let is_elsewhere =
            data.domain.is_some_and(|domain| Some(domain) != self.announcer.data.domain);
        if is_elsewhere || !data.domain_tag.is_empty() || data.prefix != sender {
            return;
        }
        let Some(data) = self.screen(data, source, turn) else { return };
        if let Some(known) = self.peers.get(&sender) {
            known.peer.last_heard.set(turn.now);
            let Some(old) = known.data.as_deref().filter(|old| **old != data) else { return };
            if old.locators != data.locators {
                known.peer.reroute(Some(&data.locators), turn);
            }
            let added = data.builtin_endpoints & !old.builtin_endpoints & self.open_endpoints();
            self.match_builtins(&known.peer.clone(), added, turn);
        } else if self.has_room_for(sender) {
            let peer = Peer::remote(&self.context, &data, source, self.open_shield(data.vendor));
            // First, so that it knows us when our endpoints arrive.
            peer.send_announcement(&self.context.announcement.lock().clone());
            self.directory.write().peers.insert(sender, peer.clone());
            self.add_peer(peer, data.builtin_endpoints, turn);
            self.welcome_back(&data, turn);
        }
        self.set_data(data, turn);
    }

    /// An announcement, once it is whole.
    fn gather<'a>(&mut self, sender: GuidPrefix, sample: &Data<'a>) -> Option<Cow<'a, [u8]>> {
        let Some(fragment) = sample.fragment else { return Some(sample.bytes.into()) };
        if fragment.sample_len > limits::ANNOUNCEMENT_BYTES {
            self.context.note_limit("announcement size");
            return None;
        }
        let begun = self.fragmented.iter().position(|(prefix, _)| *prefix == sender);
        let (_, mut parts) = begun.and_then(|at| self.fragmented.remove(at)).unwrap_or_default();
        let whole = parts.add(sample);
        if whole.is_none() {
            self.fragmented.truncate(MAX_FRAGMENTED - 1);
            self.fragmented.push_front((sender, parts));
        }
        whole.map(Cow::Owned)
    }

    /// A path fails to open without a free descriptor too, and no news tells when there is one.
    pub(super) fn retry_routes(&self, turn: &mut Turn) {
        for Known { peer, .. } in self.peers.values() {
            let lacks = |route| matches!(peer.via(route), Via::Network(None));
            if lacks(RouteId::DISCOVERY) || lacks(RouteId::USER) {
                peer.reroute(None, turn);
            }
        }
    }

    pub(super) fn has_room_for(&self, prefix: GuidPrefix) -> bool {
        if self.peers.len() >= limits::PARTICIPANTS {
            self.context.note_limit("participants");
            return false;
        }
        prefix != self.context.prefix && !self.ignored.contains(&prefix.with(EntityId::PARTICIPANT))
    }

    pub(super) fn set_data(&mut self, data: ParticipantData, turn: &Turn) {
        let Some(known) = self.peers.get_mut(&data.prefix) else { return };
        if known.peer.link().is_none() {
            self.next_lease_check = self.next_lease_check.min(turn.now + data.lease_duration);
        }
        let data = known.data.insert(Arc::new(data)).clone();
        self.wake_at(self.next_lease_check);
        self.report(DiscoveryEvent::ParticipantFound(data), turn);
    }

    fn add_peer(&mut self, peer: Arc<Peer>, endpoint_set: u32, turn: &mut Turn) {
        self.match_builtins(&peer, endpoint_set & self.open_endpoints(), turn);
        self.peers.insert(
            peer.prefix,
            Known { peer, data: None, endpoints: Map::default(), trust: None },
        );
    }

    /// The built-in endpoints that are open to a participant without a handshake.
    fn open_endpoints(&self) -> u32 {
        self.secured.as_ref().map_or(u32::MAX, |_| BASIC_ENDPOINTS)
    }

    pub(super) fn match_builtins(&mut self, peer: &Arc<Peer>, endpoint_set: u32, turn: &mut Turn) {
        for topic in self.builtins.clone().all().filter(|t| endpoint_set & 0b11 << t.bit != 0) {
            self.match_builtin(topic, peer, endpoint_set, turn);
        }
    }

    pub(super) fn match_builtin(
        &mut self,
        topic: &BuiltinTopic,
        peer: &Arc<Peer>,
        endpoint_set: u32,
        turn: &mut Turn,
    ) {
        let [writer, mut reader] = topic.describe(peer.prefix);
        // Cyclone takes these samples as it does SPDP's, and would ask for them again for ever.
        if peer.vendor == VendorId::CYCLONE && writer.guid.entity == entity::PARTICIPANT_WRITER {
            Arc::make_mut(&mut reader).qos.reliability = Reliability::BestEffort;
        }
        if endpoint_set & 1 << topic.bit != 0
            && self.secure_pair(&topic.reader.data(), writer.guid.entity, peer, turn)
        {
            self.follow(&topic.reader, &writer, peer, turn);
        }
        if endpoint_set & 2 << topic.bit != 0
            && self.secure_pair(&topic.writer.data(), reader.guid.entity, peer, turn)
        {
            topic.writer.add_reader(&reader, Place::At(peer.clone()), turn);
        }
    }

    pub(super) fn welcome_back(&mut self, data: &ParticipantData, turn: &mut Turn) {
        let last_heard =
            self.lost.iter().find(|lost| lost.prefix == data.prefix).map(|lost| lost.last_heard);
        self.lost.retain(|lost| lost.prefix != data.prefix);
        // Whoever was at this address before is not there now.
        self.stop_calling(|lost| {
            lost.locator.is_some_and(|at| data.locators.discovery.contains(&at))
        });
        if let Some(last_heard) = last_heard {
            self.repeat_deletions(last_heard, turn);
        }
    }

    fn stop_calling(&mut self, is_hopeless: impl Fn(&Lost) -> bool) {
        for lost in self.lost.iter_mut().filter(|lost| is_hopeless(lost)) {
            (lost.locator, lost.former) = (None, None);
        }
    }

    pub fn open_link(
        &mut self,
        prefix: GuidPrefix,
        link: Arc<dyn Link>,
        turn: &mut Turn,
    ) -> Option<Arc<Peer>> {
        if self.context.security.is_some() {
            return None;
        }
        self.remove_peer(prefix, true, turn);
        if self.is_closed || prefix == self.context.prefix {
            return None;
        }
        let peer = Peer::linked(&self.context, prefix, link.clone());
        // An ignored participant keeps its link, or it would only connect again.
        if self.has_room_for(prefix) {
            let announcement = self.context.heap.copy(self.announcer.data.encode()[..].into())?;
            crate::frame::send_participant(&*link, &announcement);
            self.add_peer(peer.clone(), BASIC_ENDPOINTS, turn);
            link.flush();
        }
        Some(peer)
    }

    pub fn is_current(&self, peer: &Arc<Peer>) -> bool {
        self.peers.get(&peer.prefix).is_some_and(|known| Arc::ptr_eq(&known.peer, peer))
    }

    pub fn receive_linked_announcement(&mut self, peer: &Arc<Peer>, bytes: &[u8], turn: &mut Turn) {
        match ParticipantData::decode(bytes, VendorId::PETREL)
            .filter(|data| data.prefix == peer.prefix)
        {
            Some(data) if self.is_current(peer) => {
                self.match_builtins(peer, data.builtin_endpoints & !BASIC_ENDPOINTS, turn);
                self.set_data(data, turn);
            }
            Some(_) => {}
            None => self.context.note_malformed("participant announcement"),
        }
    }

    /// `may_return` is set when the participant has not said that it is leaving.
    pub fn remove_peer(&mut self, prefix: GuidPrefix, may_return: bool, turn: &mut Turn) {
        self.secured.iter_mut().for_each(|secured| secured.handshakes.forget(prefix));
        self.drop_peer(prefix, may_return, turn);
    }

    /// As [`Self::remove_peer`], but a handshake goes on.
    pub(super) fn drop_peer(&mut self, prefix: GuidPrefix, may_return: bool, turn: &mut Turn) {
        let Some(known) = self.peers.get(&prefix) else { return };
        for entity in known.endpoints.keys().copied().collect::<Vec<_>>() {
            self.remove_remote(prefix.with(entity), may_return, turn);
        }
        for topic in self.builtins.clone().all() {
            self.unfollow(&topic.reader, prefix.with(topic.writer.guid().entity), true, turn);
            topic.writer.remove_reader(prefix.with(topic.reader.guid().entity), turn);
        }
        self.directory.write().peers.remove(&prefix);
        self.unconfirmed.retain(|waiting| waiting.1 != prefix);
        if self.peers.remove(&prefix).is_some_and(|known| known.data.is_some()) {
            self.report(DiscoveryEvent::ParticipantLost(prefix), turn);
        }
    }

    pub fn ignore_participant(&mut self, prefix: GuidPrefix, turn: &mut Turn) {
        self.ignored.insert(prefix.with(EntityId::PARTICIPANT));
        self.remove_peer(prefix, false, turn);
    }

    pub(super) fn check_leases(&mut self, turn: &mut Turn) {
        let now = turn.now;
        let leases =
            self.peers.values().filter(|known| known.peer.link().is_none()).filter_map(|known| {
                Some((
                    known.peer.clone(),
                    known.peer.last_heard.get() + known.data.as_ref()?.lease_duration,
                ))
            });
        let (expired, running): (Vec<_>, Vec<_>) = leases.partition(|(_, end)| *end <= now);
        for (peer, _) in expired {
            if let Via::Network(locator) = peer.via(RouteId::DISCOVERY) {
                self.lost.truncate(MAX_LOST - 1);
                self.lost.push_front(Lost {
                    prefix: peer.prefix,
                    locator,
                    last_heard: peer.last_heard.get(),
                    former: super::recovery::Former::of(&peer),
                });
            }
            self.remove_peer(peer.prefix, true, turn);
        }
        let first_end = running.iter().map(|(_, end)| *end).min().unwrap_or(Moment::NEVER);
        self.next_lease_check =
            self.recall(now).min(first_end.max(now + Duration::from_millis(50)));
    }

    /// Calls the lost participants if that is due, and returns when it next is.
    fn recall(&mut self, now: Moment) -> Moment {
        self.stop_calling(|lost| now - lost.last_heard >= RECALL_TIME);
        let mut locators = self.lost.iter().filter_map(|lost| lost.locator).peekable();
        if locators.peek().is_none() {
            return Moment::NEVER;
        }
        if now >= self.next_recall {
            self.next_recall = now + RECALL_PERIOD;
            let announcement = self.context.announcement.lock().clone();
            for path in locators.filter_map(|to| self.context.environment.open(to)) {
                path.send(&announcement, &[announcement.len()]);
            }
        }
        self.next_recall
    }
}

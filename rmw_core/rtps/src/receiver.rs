//! The way in: datagrams and frames, each to the endpoint that it is for.

use crate::directory::Directory;
use crate::frame::{self, Frame, Signal};
use crate::peer::Peer;
use crate::secure::{Arrival, Security};
use crate::turn::Turn;
use crate::wire::{Malformed, Submessage, Submessages, ToReader};
use crate::*;
use parking_lot::RwLockReadGuard;
use petrel_buffer::Payload;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

/// The participant at the other end of a [`Link`].
#[derive(Clone)]
pub struct LinkPeer(Arc<Peer>);

/// Takes a batch of input. Observers are told when it is dropped, so drop it after any lock that
/// they might need.
pub struct Receiver<'a> {
    participant: &'a Participant,
    turn: Turn,
    /// Frames mostly come in runs for one reader.
    last_reader: Option<Arc<Reader>>,
}

impl<'a> Receiver<'a> {
    #[inline]
    pub(crate) fn new(participant: &'a Participant) -> Self {
        Self { participant, turn: participant.context.turn(), last_reader: None }
    }

    fn read_clock(&mut self) {
        self.turn.now = self.participant.context.environment.now();
    }

    pub fn datagram(&mut self, bytes: &[u8], source: SocketAddr) {
        self.read_clock();
        // Cyclone and Connext send tiny datagrams to wake themselves and to open firewalls.
        let is_ping = bytes.len() <= 1 || bytes.starts_with(b"RTPS") && bytes.ends_with(b"PING");
        let outcome = match self.participant.context.security {
            None => self.submessages(bytes, source),
            Some(_) => self.secured_submessages(bytes, source),
        };
        if outcome.is_err() && !is_ping {
            self.participant.context.note_malformed("datagram");
        }
    }

    fn submessages(&mut self, bytes: &[u8], source: SocketAddr) -> Result<(), Malformed> {
        let participant = self.participant;
        let own = participant.context.prefix;
        let mut submessages = Submessages::new(bytes)?;
        let mut is_heard = false;
        while let Some(submessage) = submessages.read()? {
            let Submessages { source: sender, destination, vendor, timestamp, .. } = submessages;
            if sender == own || destination != own && destination != GuidPrefix::UNKNOWN {
                continue;
            }
            if let Submessage::ToReader(ToReader::Data(data)) = &submessage {
                if data.pair.writer == EntityId::SPDP_WRITER {
                    let sender = (sender, vendor, source.ip());
                    participant.discovery.lock().receive_announcement(sender, data, &mut self.turn);
                }
            }
            let directory = participant.directory.read();
            let Some(peer) = directory.peers.get(&sender) else { continue };
            if !std::mem::replace(&mut is_heard, true) {
                peer.hear(source.ip(), bytes.len(), &mut self.turn);
            }
            if let Submessage::ToReader(submessage) = &submessage {
                if submessage.pair().writer == EntityId::SPDP_WRITER && destination == own {
                    self.answer_probe(peer);
                }
            }
            self.deliver(directory, sender, submessage, timestamp);
        }
        Ok(())
    }

    fn answer_probe(&self, peer: &Peer) {
        if peer.vendor == VendorId::PETREL {
            peer.send_announcement(&self.participant.context.announcement.lock().clone());
        }
    }

    /// As [`Self::submessages`], for a secured participant.
    #[inline(never)]
    fn secured_submessages(&mut self, bytes: &[u8], source: SocketAddr) -> Result<(), Malformed> {
        let (participant, source) = (self.participant, source.ip());
        let context = &*participant.context;
        let Submessages { source: sender, vendor, .. } = Submessages::new(bytes)?;
        if sender == context.prefix {
            return Ok(());
        }
        let peer = participant.directory.read().peers.get(&sender).cloned();
        let Some(mut copy) = context.heap.take(bytes.len()) else { return Ok(()) };
        copy.copy_from_slice(bytes);
        let mut unheard = peer.as_deref();
        Security::open(context, peer.as_deref().and_then(Peer::shield), &mut copy, |arrival| {
            match arrival {
                Arrival::Public { data, is_addressed }
                    if data.pair.writer == EntityId::SPDP_WRITER =>
                {
                    let sender = (sender, vendor, source);
                    participant.discovery.lock().receive_announcement(
                        sender,
                        &data,
                        &mut self.turn,
                    );
                    peer.iter().filter(|_| is_addressed).for_each(|peer| self.answer_probe(peer));
                }
                Arrival::Public { data, .. } => participant.discovery.lock().receive_handshake(
                    sender,
                    source,
                    &data,
                    &mut self.turn,
                ),
                Arrival::Admitted { submessage, timestamp, is_proven } => {
                    // What anyone could have sent does not say where the peer is.
                    match unheard.take() {
                        Some(peer) if is_proven => peer.hear(source, bytes.len(), &mut self.turn),
                        Some(peer) => peer.count(bytes.len(), self.turn.now),
                        None => {}
                    }
                    self.deliver(participant.directory.read(), sender, submessage, timestamp);
                }
            }
        })
    }

    #[inline(always)]
    fn deliver(
        &mut self,
        directory: RwLockReadGuard<Directory>,
        sender: GuidPrefix,
        submessage: Submessage,
        timestamp: Option<Timestamp>,
    ) {
        let (participant, turn) = (self.participant, &mut self.turn);
        match submessage {
            Submessage::ToReader(submessage) => {
                let pair = submessage.pair();
                let writer = sender.with(pair.writer);
                let Some(readers) = directory.followers.get(&writer) else { return };
                for reader in readers {
                    if [EntityId::UNKNOWN, reader.guid().entity].contains(&pair.reader) {
                        reader.receive(writer, &submessage, timestamp, turn);
                    }
                }
                drop(directory);
                if pair.writer.is_builtin() {
                    participant.discovery.lock().take_builtin_samples(turn);
                }
            }
            Submessage::ToWriter(request) => {
                let entity = request.pair().writer;
                let Some(writer) = directory.writers.get(&entity).cloned() else { return };
                drop(directory);
                writer.receive(sender, &request, turn);
                if entity.is_builtin() {
                    participant.discovery.lock().confirm_clients(turn);
                }
            }
            Submessage::Mark(mark) => {
                let Some(peer) = directory.peers.get(&sender) else { return };
                peer.answer_mark(mark, participant.share_of_buffer(sender, turn.now), turn)
            }
            Submessage::Echo(echo) => directory
                .peers
                .get(&sender)
                .into_iter()
                .for_each(|peer| peer.receive_echo(&echo, turn)),
        }
    }

    /// Sends the participant's discovery data over a new link. `None` refuses the link.
    pub fn open_link(&mut self, prefix: GuidPrefix, link: Arc<dyn Link>) -> Option<LinkPeer> {
        self.read_clock();
        self.participant.discovery.lock().open_link(prefix, link, &mut self.turn).map(LinkPeer)
    }

    #[inline]
    pub fn frame(&mut self, LinkPeer(peer): &LinkPeer, header: &[u8], payload: Option<Payload>) {
        let participant = self.participant;
        peer.last_heard.set(self.turn.now);
        match Frame::parse(header, payload, self.turn.now) {
            Some(Frame::Sample(pair, change, dropped)) => {
                self.find_reader(pair.reader);
                if let Some(reader) = &self.last_reader {
                    reader.receive_local(
                        peer.prefix.with(pair.writer),
                        change,
                        dropped,
                        &mut self.turn,
                    );
                }
                if pair.reader.is_builtin() {
                    participant.discovery.lock().take_builtin_samples(&mut self.turn);
                }
            }
            Some(Frame::Signal(pair, Signal::Alive, _)) => {
                self.find_reader(pair.reader);
                if let Some(reader) = &self.last_reader {
                    reader.note_alive(peer.prefix.with(pair.writer), &mut self.turn);
                }
            }
            Some(Frame::Signal(pair, Signal::Confirm, sequence)) => {
                if let Some(link) = peer.link() {
                    frame::send_signal(link, pair, Signal::Acknowledge, sequence);
                }
            }
            Some(Frame::Signal(pair, signal, sequence)) => {
                let writer = participant.directory.read().writers.get(&pair.writer).cloned();
                if let Some(writer) = writer {
                    writer.receive_signal(
                        peer.prefix.with(pair.reader),
                        signal,
                        sequence,
                        &mut self.turn,
                    );
                }
            }
            Some(Frame::Participant(payload)) => {
                let bytes = payload.view().to_vec();
                participant.discovery.lock().receive_linked_announcement(
                    peer,
                    &bytes,
                    &mut self.turn,
                );
            }
            None => participant.context.note_malformed("frame from a local process"),
        }
    }

    #[inline]
    fn find_reader(&mut self, entity: EntityId) {
        if self.last_reader.as_ref().map(|reader| reader.guid().entity) != Some(entity) {
            self.last_reader = self.participant.directory.read().readers.get(&entity).cloned();
        }
    }

    /// Call when a link that was full has room.
    pub fn link_writable(&mut self, LinkPeer(peer): &LinkPeer) {
        peer.unblock(&mut self.turn);
    }

    pub fn close_link(&mut self, LinkPeer(peer): LinkPeer) {
        self.read_clock();
        let mut discovery = self.participant.discovery.lock();
        if discovery.is_current(&peer) {
            discovery.remove_peer(peer.prefix, true, &mut self.turn);
        }
    }
}

impl Participant {
    /// How much of the receive buffer `sender` may fill, with a quarter left for all else.
    fn share_of_buffer(&self, sender: GuidPrefix, now: Moment) -> usize {
        const MEMORY: Duration = Duration::from_millis(250);
        let mut senders = self.senders.lock();
        senders.retain(|(prefix, at)| *prefix != sender && now - *at < MEMORY);
        senders.push((sender, now));
        self.context.environment.receive_buffer() / 4 * 3 / senders.len()
    }
}

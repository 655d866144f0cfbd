//! Authenticating a participant (DDS-Security 8.8.2). The one with the lower GUID sends a request,
//! the other a reply, and the first a final message.
//!
//! A handshake runs beside whatever is known of the participant, and replaces that only when it
//! succeeds. So a peer that has lost us can start again, and a forged message admits nobody.

use super::stateless::{self, Fragments};
use super::*;
use crate::peer::Peer;
use crate::secure::tokens::{self, class, Info, Message, MessageId};
use crate::secure::Security;
use crate::wire::Data;
use petrel_security_api::{Challenge, Handshake, Opening, Proof, Token};
use std::net::IpAddr;

const FIRST_RETRY: Duration = Duration::from_millis(40);
const LAST_RETRY: Duration = Duration::from_secs(1);
/// How long a handshake goes on without news from the other side.
const PATIENCE: Duration = Duration::from_secs(20);
const PROMPT_CLASS: &str = "DDS:Auth:PKI-DH:1.0+AuthReq";
const FUTURE_CHALLENGE: &str = "future_challenge";

/// A participant with which a handshake is under way, or has just ended.
pub(super) struct Candidate {
    /// Without a shield, and so only for the handshake.
    peer: Arc<Peer>,
    data: ParticipantData,
    source: IpAddr,
    heard: Moment,
    fragments: Fragments,
    challenge: Challenge,
    /// The challenge of the request that we have answered, or of the reply that we expect.
    theirs: Option<Vec<u8>>,
    exchange: Option<Box<dyn Handshake>>,
    /// Our last message, with its sequence number.
    said: Option<(SequenceNumber, Vec<u8>)>,
    due: Moment,
    retries: u32,
    has_warned: bool,
}

/// All the handshakes of a participant.
pub(super) struct Handshakes {
    context: Arc<Context>,
    security: Arc<Security>,
    announcement: Vec<u8>,
    sequence: SequenceNumber,
    candidates: Map<GuidPrefix, Candidate>,
}

/// A participant that has proved who it is.
pub(super) struct Authenticated {
    pub data: ParticipantData,
    pub source: IpAddr,
    pub proof: Proof,
    pub own_challenge: Challenge,
}

impl Handshakes {
    pub fn new(context: Arc<Context>, security: Arc<Security>, own: &ParticipantData) -> Self {
        let announcement = tokens::signed_announcement(own, &security.rules);
        Self { context, security, announcement, sequence: 0, candidates: Map::default() }
    }

    pub fn contains(&self, prefix: GuidPrefix) -> bool {
        self.candidates.contains_key(&prefix)
    }

    pub fn is_under_way(&self, prefix: GuidPrefix) -> bool {
        self.candidates.get(&prefix).is_some_and(|candidate| candidate.due != Moment::NEVER)
    }

    pub fn forget(&mut self, prefix: GuidPrefix) {
        self.candidates.remove(&prefix);
    }

    /// Gets ready for a participant's messages.
    pub fn listen(
        &mut self,
        data: ParticipantData,
        source: IpAddr,
        now: Moment,
    ) -> Option<Candidate> {
        if self.candidates.len() >= limits::HANDSHAKES {
            let idlest = self.candidates.iter().min_by_key(|(_, candidate)| candidate.heard);
            self.forget(*idlest?.0);
        }
        Some(Candidate {
            peer: Peer::remote(&self.context, &data, source, None),
            data,
            source,
            heard: now,
            fragments: Fragments::default(),
            challenge: self.security.random()?,
            theirs: None,
            exchange: None,
            said: None,
            due: Moment::NEVER,
            retries: 0,
            has_warned: false,
        })
    }

    pub fn keep(&mut self, candidate: Candidate) {
        self.candidates.insert(candidate.data.prefix, candidate);
    }

    /// Handles the announcement of a participant that is not authenticated.
    pub fn greet(&mut self, data: ParticipantData, source: IpAddr, turn: &mut Turn) {
        // A participant that had no identity, or whose handshake has ended, needs a new one.
        let is_over = !self.is_under_way(data.prefix) && tokens::has_identity(&data);
        if let Some(known) = self.candidates.get_mut(&data.prefix).filter(|_| !is_over) {
            known.heard = turn.now;
            if known.data != data {
                known.peer = Peer::remote(&self.context, &data, source, None);
                (known.data, known.source) = (data, source);
            }
            return;
        }
        let Some(mut candidate) = self.listen(data, source, turn.now) else { return };
        candidate.peer.send_announcement(&self.context.announcement.lock().clone());
        let outcome = if !tokens::has_identity(&candidate.data) {
            self.context.tally(|counters| &mut counters.unsecured);
            Err("it runs without security".to_owned())
        } else if self.context.prefix < candidate.data.prefix {
            self.open(&mut candidate, None, turn)
        } else {
            let prompt = Token::new(PROMPT_CLASS, &[(FUTURE_CHALLENGE, &candidate.challenge)]);
            self.say(&mut candidate, class::PROMPT, prompt, MessageId::default(), turn);
            Ok(())
        };
        outcome.unwrap_or_else(|cause| self.refuse(&mut candidate, &cause));
        self.keep(candidate);
    }

    fn refuse(&self, candidate: &mut Candidate, cause: &str) {
        self.context.tally(|counters| &mut counters.denied);
        if !std::mem::replace(&mut candidate.has_warned, true) {
            let (prefix, source) = (candidate.data.prefix, candidate.source);
            self.context.warn(format!("refused participant {prefix} at {source}: {cause}"));
        }
    }

    /// Sends a request, or the reply to one.
    fn open(
        &mut self,
        candidate: &mut Candidate,
        request: Option<(&Token, MessageId)>,
        turn: &mut Turn,
    ) -> Result<(), String> {
        let (peer, challenge) = (candidate.data.prefix.0, candidate.challenge);
        let opening = Opening { peer, challenge, announcement: &self.announcement };
        let (token, related) = request.unzip();
        let now = turn.unix_seconds(&self.context);
        let (exchange, token) = self.security.enclave.clone().handshake(opening, token, now)?;
        candidate.exchange = Some(exchange);
        self.say(candidate, class::HANDSHAKE, token, related.unwrap_or_default(), turn);
        Ok(())
    }

    fn say(
        &mut self,
        to: &mut Candidate,
        class: &str,
        token: Token,
        related: MessageId,
        turn: &Turn,
    ) {
        self.sequence += 1;
        let message = Message {
            id: (self.context.prefix.with(EntityId::PARTICIPANT), self.sequence as u64),
            related,
            destination: to.data.prefix,
            class: class.to_owned(),
            tokens: vec![token],
            ..Message::default()
        };
        (to.said, to.retries) = (Some((self.sequence, message.encode().to_vec())), 0);
        to.due = turn.now + FIRST_RETRY;
        to.repeat(&mut self.sequence, turn);
    }

    /// Takes a submessage of a candidate's stateless writer.
    pub fn receive(
        &mut self,
        sender: GuidPrefix,
        data: &Data,
        turn: &mut Turn,
    ) -> Option<Authenticated> {
        let bytes = self.candidates.get_mut(&sender)?.fragments.add(data)?;
        let Some(message) = Message::decode(&bytes) else {
            self.context.note_malformed("handshake message");
            return None;
        };
        let token =
            message.tokens.first().filter(|_| message.destination == self.context.prefix)?;
        let mut candidate = self.candidates.remove(&sender)?;
        candidate.heard = turn.now;
        let outcome = match self.context.prefix < sender {
            true => self.initiate(&mut candidate, token, message.id, turn),
            false => self.answer(&mut candidate, token, message.id, turn),
        };
        let outcome = outcome.map_err(|cause| self.refuse(&mut candidate, &cause));
        self.keep(candidate);
        outcome.ok()?
    }

    fn initiate(
        &mut self,
        candidate: &mut Candidate,
        token: &Token,
        id: MessageId,
        turn: &mut Turn,
    ) -> Result<Option<Authenticated>, String> {
        let is_ended = candidate.exchange.is_none();
        if token.class == PROMPT_CLASS {
            let challenge = token.get(FUTURE_CHALLENGE).map(<[u8]>::to_vec);
            // The peer has lost us, if it is the peer: only then will its reply have this challenge.
            if is_ended && challenge.is_some() && challenge != candidate.theirs {
                candidate.challenge = self.security.random().ok_or("no random numbers")?;
                self.open(candidate, None, turn)?;
            }
            if is_ended || candidate.theirs.is_some() {
                candidate.theirs = challenge.or(candidate.theirs.take());
            }
            return Ok(None);
        }
        let challenge = token.get("challenge2");
        let is_expected = candidate.theirs.is_none() || candidate.theirs.as_deref() == challenge;
        if !token.class.ends_with("+Reply") || !is_expected {
            return Ok(None);
        }
        if is_ended {
            // It lacks our final message.
            candidate.repeat(&mut self.sequence, turn);
            return Ok(None);
        }
        let Some((peer, last)) = self.finish(candidate, token, turn)? else { return Ok(None) };
        candidate.theirs = Some(peer.proof.challenge.to_vec());
        last.into_iter().for_each(|last| self.say(candidate, class::HANDSHAKE, last, id, turn));
        candidate.due = Moment::NEVER;
        Ok(Some(peer))
    }

    fn answer(
        &mut self,
        candidate: &mut Candidate,
        token: &Token,
        id: MessageId,
        turn: &mut Turn,
    ) -> Result<Option<Authenticated>, String> {
        if token.class.ends_with("+Final") {
            let Some((peer, _)) = self.finish(candidate, token, turn)? else { return Ok(None) };
            // A later handshake must not meet the prompt that we sent for this one.
            candidate.challenge = self.security.random().ok_or("no random numbers")?;
            (candidate.said, candidate.due) = (None, Moment::NEVER);
            return Ok(Some(peer));
        }
        let challenge = token.get("challenge1").filter(|_| token.class.ends_with("+Req"));
        if challenge.is_some() && candidate.theirs.as_deref() == challenge {
            candidate.repeat(&mut self.sequence, turn);
        } else if challenge.is_some() {
            self.open(candidate, Some((token, id)), turn)?;
            candidate.theirs = challenge.map(<[u8]>::to_vec);
        }
        Ok(None)
    }

    /// `None` for a token that belongs to no handshake under way.
    fn finish(
        &self,
        candidate: &mut Candidate,
        token: &Token,
        turn: &mut Turn,
    ) -> Result<Option<(Authenticated, Option<Token>)>, String> {
        let ours =
            if self.context.prefix < candidate.data.prefix { "challenge1" } else { "challenge2" };
        let is_current = token.get(ours) == Some(&candidate.challenge);
        let Some(exchange) = candidate.exchange.as_ref().filter(|_| is_current) else {
            return Ok(None);
        };
        let (proof, last) = exchange.finish(token, turn.unix_seconds(&self.context))?;
        let list = [&[0, 2, 0, 0], &proof.announcement[..]].concat();
        let signed = ParticipantData::decode(&list, candidate.data.vendor)
            .filter(|signed| signed.prefix == candidate.data.prefix)
            .ok_or("it has signed the data of another participant")?;
        if !Info::of_participant(&self.security.rules).agrees_with(&signed.parameters) {
            return Err("its governance protects the domain differently".into());
        }
        let ParticipantData { vendor, builtin_endpoints, user_data, .. } = signed;
        let data =
            ParticipantData { vendor, builtin_endpoints, user_data, ..candidate.data.clone() };
        candidate.exchange = None;
        let (source, own_challenge) = (candidate.source, candidate.challenge);
        Ok(Some((Authenticated { data, source, proof, own_challenge }, last)))
    }

    pub fn due(&self) -> Moment {
        self.candidates.values().map(|candidate| candidate.due).min().unwrap_or(Moment::NEVER)
    }

    pub fn on_alarm(&mut self, turn: &Turn) {
        self.candidates.retain(|_, candidate| turn.now - candidate.heard < PATIENCE);
        for candidate in self.candidates.values_mut().filter(|candidate| candidate.due <= turn.now)
        {
            candidate.retries += 1;
            candidate.due =
                turn.now + (FIRST_RETRY * (1 << candidate.retries.min(8))).min(LAST_RETRY);
            // It may not know us yet, and would then drop the message.
            candidate.peer.send_announcement(&self.context.announcement.lock().clone());
            candidate.repeat(&mut self.sequence, turn);
        }
    }
}

impl Candidate {
    fn repeat(&self, sequence: &mut SequenceNumber, turn: &Turn) {
        let Some((first, message)) = &self.said else { return };
        // Other vendors drop a number that they have seen; a Petrel gathers its fragments.
        *sequence += 1;
        let number = if self.peer.vendor == VendorId::PETREL { *first } else { *sequence };
        stateless::send(&self.peer, number, message, turn);
    }
}

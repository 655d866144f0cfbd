//! The types that have been asked of peers, and when to ask again. It has no clock or socket.

use petrel_cdr::StructType;
use petrel_rtps::{GuidPrefix, Moment, VendorId};
use petrel_xtypes::lookup::{Dialect, Reply, MAX_IDS};
use petrel_xtypes::{resolve, Family, Objects, Resolution, TypeId, Unusable};
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

/// How long matching waits for a type before it goes by names.
pub const PATIENCE: Duration = Duration::from_secs(2);
/// The pause before a request is repeated doubles from the first of these to the second.
const FIRST_PAUSE: Duration = Duration::from_millis(40);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// A type that was used this lately stays, so that a full cache cannot churn.
const KEEP: Duration = Duration::from_secs(60);

const MAX_TYPES: usize = 1024;
const MAX_CACHE_BYTES: usize = 32 << 20;
/// For one type: its objects, the replies that bring them, and the peers that are asked.
pub const MAX_OBJECT_BYTES: usize = 1 << 20;
const MAX_ROUNDS: u32 = 128;
const MAX_SERVERS: usize = 64;
/// What keeping track of one identifier costs.
const ID_BYTES: usize = 64;

pub type Outcome = Result<Arc<StructType>, Unusable>;

#[derive(Debug, PartialEq, Eq)]
pub enum Progress {
    Known(Outcome),
    Pending,
    /// The peer has not answered in time, or there is no room to ask.
    Silent,
}

/// A request that is due.
#[derive(Debug, PartialEq, Eq)]
pub struct Question {
    pub server: GuidPrefix,
    pub dialect: Dialect,
    pub types: Vec<TypeId>,
}

/// A peer that has announced the type.
struct Server {
    prefix: GuidPrefix,
    dialect: Option<Dialect>,
    /// Since the last answer.
    attempts: u32,
    next_attempt: Moment,
    last_attempt: Moment,
    /// Until then, matching waits.
    patience_ends: Option<Moment>,
}

impl Server {
    fn due(&self) -> Moment {
        let asks = if self.is_asked() { self.next_attempt } else { Moment::NEVER };
        asks.min(self.patience_ends.unwrap_or(Moment::NEVER))
    }

    fn is_asked(&self) -> bool {
        self.next_attempt <= self.last_attempt
    }

    /// Cyclone does not announce which dialect it reads, so it is tried with each in turn.
    fn attempt(&mut self, now: Moment) -> Dialect {
        let is_cyclone = super::vendor_of(self.prefix) == VendorId::CYCLONE;
        let is_second = is_cyclone && self.attempts % 2 == 1;
        self.next_attempt = now + LONGEST_PAUSE.min(FIRST_PAUSE * (1 << self.attempts.min(8)));
        self.attempts += 1;
        self.dialect.unwrap_or(if is_second { Dialect::Final } else { Dialect::Appendable })
    }
}

#[derive(Default)]
struct Lookup {
    outcome: Option<Outcome>,
    objects: Objects,
    wanted: BTreeSet<TypeId>,
    servers: Vec<Server>,
    /// Those whose matching depends on the outcome.
    topics: BTreeSet<String>,
    rounds: u32,
    weight: usize,
    last_used: Moment,
}

impl Lookup {
    /// Takes the wanted ones of `offered`.
    fn absorb(&mut self, root: TypeId, offered: &Objects) -> bool {
        let new: Vec<_> = self.wanted.iter().filter_map(|id| offered.get(id)).collect();
        if new.is_empty() {
            return false;
        }
        self.objects.extend(new.into_iter().map(|object| (object.id(), object.clone())));
        self.rounds += 1;
        let size = self.objects.values().map(|object| object.bytes().len() + ID_BYTES).sum();
        let resolution = match size {
            0..=MAX_OBJECT_BYTES if self.rounds <= MAX_ROUNDS => resolve(root, &self.objects),
            _ => Err(Unusable::Limit("described in more than 1 MiB, or in more than 128 replies")),
        };
        let (outcome, weight) = match resolution {
            Ok(Resolution::Missing(ids)) => {
                self.wanted = ids.into_iter().take(MAX_IDS).collect();
                self.weight = size + self.wanted.len() * ID_BYTES;
                return true;
            }
            Ok(Resolution::Done { ty, weight }) => (Ok(ty), weight),
            Err(unusable) => (Err(unusable), 0),
        };
        let (topics, last_used) = (std::mem::take(&mut self.topics), self.last_used);
        *self = Self { outcome: Some(outcome), topics, weight, last_used, ..Self::default() };
        true
    }
}

#[derive(Default)]
pub struct Client {
    lookups: HashMap<TypeId, Lookup>,
    /// Topics whose remote endpoints must be judged again.
    pub stale_topics: BTreeSet<String>,
}

impl Client {
    /// For matching on `topic`. A peer is waited for once, so a match never goes back to pending.
    pub fn want(
        &mut self,
        family: &Family,
        peer: GuidPrefix,
        topic: &str,
        now: Moment,
    ) -> Progress {
        let Some(lookup) = self.enter(family, peer, now) else { return Progress::Silent };
        if let Some(outcome) = &lookup.outcome {
            return Progress::Known(outcome.clone());
        }
        lookup.topics.insert(topic.to_owned());
        match lookup.servers.iter().find(|server| server.prefix == peer) {
            Some(Server { patience_ends: Some(_), .. }) => Progress::Pending,
            _ => Progress::Silent,
        }
    }

    /// Keeps asking `peer` until `deadline`, even if it was silent before.
    pub fn insist(&mut self, family: &Family, peer: GuidPrefix, now: Moment, deadline: Moment) {
        let servers = self.enter(family, peer, now).into_iter().flat_map(|l| &mut l.servers);
        for server in servers.filter(|server| server.prefix == peer) {
            if !server.is_asked() {
                (server.attempts, server.next_attempt) = (0, now);
            }
            server.last_attempt = server.last_attempt.max(deadline).max(now + PATIENCE);
        }
    }

    pub fn outcome(&self, id: TypeId) -> Option<Outcome> {
        self.lookups.get(&id)?.outcome.clone()
    }

    fn enter(&mut self, family: &Family, peer: GuidPrefix, now: Moment) -> Option<&mut Lookup> {
        let root = family.root.0;
        if !self.lookups.contains_key(&root) && !self.make_room(MAX_TYPES - 1, now) {
            return None;
        }
        let lookup = self.lookups.entry(root).or_insert_with(|| {
            let listed = family.dependencies.iter().map(|(id, _)| *id);
            let wanted: BTreeSet<_> = listed.chain([root]).collect();
            Lookup { weight: wanted.len() * ID_BYTES, wanted, ..Lookup::default() }
        });
        lookup.last_used = now;
        let is_new = lookup.servers.iter().all(|server| server.prefix != peer);
        if lookup.outcome.is_none() && is_new && lookup.servers.len() < MAX_SERVERS {
            lookup.servers.push(Server {
                prefix: peer,
                dialect: None,
                attempts: 0,
                next_attempt: now,
                last_attempt: now + PATIENCE,
                patience_ends: Some(now + PATIENCE),
            });
        }
        Some(lookup)
    }

    fn weight(&self) -> usize {
        self.lookups.values().map(|lookup| lookup.weight).sum()
    }

    /// Drops the types that were used least lately, until at most `count` are left, with room.
    fn make_room(&mut self, count: usize, now: Moment) -> bool {
        while self.lookups.len() > count || self.weight() >= MAX_CACHE_BYTES {
            match self.lookups.iter().min_by_key(|(_, lookup)| lookup.last_used) {
                Some((&id, lookup)) if now - lookup.last_used >= KEEP => self.lookups.remove(&id),
                _ => return false,
            };
        }
        true
    }

    /// An object is named by its hash, so it is welcome from any peer and at any time.
    pub fn receive(&mut self, from: GuidPrefix, reply: Reply, now: Moment) {
        self.make_room(MAX_TYPES, now);
        let offered = reply.objects.into_iter().map(|object| (object.id(), object)).collect();
        let mut weight = self.weight();
        for (root, lookup) in &mut self.lookups {
            let others = weight - lookup.weight;
            if weight >= MAX_CACHE_BYTES || !lookup.absorb(*root, &offered) {
                continue;
            }
            weight = others + lookup.weight;
            for server in lookup.servers.iter_mut().filter(|server| server.prefix == from) {
                (server.dialect, server.attempts) = (Some(reply.dialect), 0);
                server.next_attempt = now;
                server.last_attempt = server.last_attempt.max(now + PATIENCE);
            }
            if lookup.outcome.is_some() {
                self.stale_topics.append(&mut lookup.topics);
            }
        }
    }

    /// The requests that are due. Nothing is expected of a peer unless `can_answer` says so.
    pub fn poll(&mut self, now: Moment, can_answer: impl Fn(GuidPrefix) -> bool) -> Vec<Question> {
        let mut questions = Vec::new();
        for Lookup { servers, wanted, topics, .. } in self.lookups.values_mut() {
            for server in servers.iter_mut().filter(|server| server.due() <= now) {
                let is_there = can_answer(server.prefix);
                if server.patience_ends.is_some_and(|end| end <= now || !is_there) {
                    server.patience_ends = None;
                    self.stale_topics.extend(topics.iter().cloned());
                }
                if server.is_asked() && server.next_attempt <= now {
                    let (dialect, types) = (server.attempt(now), wanted.iter().copied().collect());
                    questions.extend(is_there.then_some(Question {
                        server: server.prefix,
                        dialect,
                        types,
                    }));
                }
            }
        }
        questions
    }

    /// When [`Self::poll`] has work next.
    pub fn due(&self) -> Moment {
        let servers = self.lookups.values().flat_map(|lookup| &lookup.servers);
        servers.map(Server::due).min().unwrap_or(Moment::NEVER)
    }
}

#[cfg(test)]
mod tests;

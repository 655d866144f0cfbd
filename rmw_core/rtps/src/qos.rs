//! Quality-of-service policies, and which offers satisfy which requests (DDS 2.2.3).

use crate::INFINITE;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reliability {
    BestEffort,
    Reliable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Durability {
    Volatile,
    TransientLocal,
    Transient,
    Persistent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum History {
    /// The newest samples of each instance. In a peer's announcement, 0 is an unknown history.
    KeepLast(u32),
    KeepAll,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Liveliness {
    Automatic,
    ManualByParticipant,
    ManualByTopic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    Shared,
    Exclusive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DestinationOrder {
    ByReception,
    BySource,
}

/// A serialization format (XTypes 7.6.3.1).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Representation(pub i16);

impl Representation {
    pub const XCDR1: Self = Self(0);
    pub const XCDR2: Self = Self(2);
}

/// Petrel offers instance scope without coherent or ordered access, which is the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Presentation {
    pub scope: u32,
    pub coherent: bool,
    pub ordered: bool,
}

/// `None` is unlimited, up to the byte bounds in [`crate::limits`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ResourceLimits {
    pub max_samples: Option<u32>,
    pub max_instances: Option<u32>,
    pub max_samples_per_instance: Option<u32>,
}

/// The policies of a writer or reader, with those of its topic and its publisher or subscriber.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Qos {
    pub reliability: Reliability,
    /// How long a keep-all writer waits for room.
    pub max_blocking_time: Duration,
    pub durability: Durability,
    pub history: History,
    pub limits: ResourceLimits,
    pub deadline: Duration,
    pub latency_budget: Duration,
    pub lifespan: Duration,
    pub liveliness: Liveliness,
    pub lease_duration: Duration,
    pub ownership: Ownership,
    pub ownership_strength: i32,
    pub destination_order: DestinationOrder,
    /// A reader's time-based filter.
    pub minimum_separation: Duration,
    pub presentation: Presentation,
    /// A writer uses the first; a reader accepts any. In an announcement, none means XCDR1. Given
    /// none, the DDS API chooses what suits a writer's type, and both for a reader.
    pub representations: Vec<Representation>,
    pub partitions: Vec<String>,
    pub user_data: Vec<u8>,
    pub topic_data: Vec<u8>,
    pub group_data: Vec<u8>,
}

impl Default for Qos {
    /// Reliable, volatile, keep-last 1.
    fn default() -> Self {
        Self {
            reliability: Reliability::Reliable,
            max_blocking_time: Duration::from_millis(100),
            durability: Durability::Volatile,
            history: History::KeepLast(1),
            limits: ResourceLimits::default(),
            deadline: INFINITE,
            latency_budget: Duration::ZERO,
            lifespan: INFINITE,
            liveliness: Liveliness::Automatic,
            lease_duration: INFINITE,
            ownership: Ownership::Shared,
            ownership_strength: 0,
            destination_order: DestinationOrder::ByReception,
            minimum_separation: Duration::ZERO,
            presentation: Presentation::default(),
            representations: Vec::new(),
            partitions: Vec::new(),
            user_data: Vec::new(),
            topic_data: Vec::new(),
            group_data: Vec::new(),
        }
    }
}

/// A policy that a writer and a reader can disagree on, numbered as in the DDS specification.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    Durability = 2,
    Presentation = 3,
    Deadline = 4,
    LatencyBudget = 5,
    Ownership = 6,
    Liveliness = 8,
    Reliability = 11,
    DestinationOrder = 12,
    Representation = 23,
}

impl Qos {
    pub fn is_reliable(&self) -> bool {
        self.reliability == Reliability::Reliable
    }

    pub fn is_durable(&self) -> bool {
        self.durability != Durability::Volatile
    }

    /// The representations, of which there is at least one.
    pub fn formats(&self) -> &[Representation] {
        match &self.representations[..] {
            [] => &[Representation::XCDR1],
            given => given,
        }
    }

    /// The policies in which this offer falls short of `requested`.
    pub fn conflicts(&self, requested: &Qos) -> impl Iterator<Item = Policy> {
        let (offer, request) = (self.presentation, requested.presentation);
        let format = &self.formats()[0];
        [
            (Policy::Reliability, self.reliability < requested.reliability),
            (Policy::Durability, self.durability < requested.durability),
            (Policy::Deadline, self.deadline > requested.deadline),
            (
                Policy::Liveliness,
                self.liveliness < requested.liveliness
                    || self.lease_duration > requested.lease_duration,
            ),
            (Policy::LatencyBudget, self.latency_budget > requested.latency_budget),
            (Policy::Ownership, self.ownership != requested.ownership),
            (Policy::DestinationOrder, self.destination_order < requested.destination_order),
            (
                Policy::Presentation,
                offer.scope < request.scope
                    || (request.coherent && !offer.coherent)
                    || (request.ordered && !offer.ordered),
            ),
            (Policy::Representation, !requested.formats().contains(format)),
        ]
        .into_iter()
        .filter_map(|(policy, conflict)| conflict.then_some(policy))
    }

    /// This side's value of `policy`, for a person to read.
    pub fn describe(&self, policy: Policy) -> String {
        let span = |duration| match duration {
            INFINITE => "infinite".to_owned(),
            finite => format!("{finite:?}"),
        };
        match policy {
            Policy::Durability => format!("{:?}", self.durability),
            Policy::Presentation => format!("{:?}", self.presentation),
            Policy::Deadline => span(self.deadline),
            Policy::LatencyBudget => span(self.latency_budget),
            Policy::Ownership => format!("{:?}", self.ownership),
            Policy::Liveliness => {
                format!("{:?} with lease {}", self.liveliness, span(self.lease_duration))
            }
            Policy::Reliability => format!("{:?}", self.reliability),
            Policy::DestinationOrder => format!("{:?}", self.destination_order),
            Policy::Representation => format!("{:?}", self.formats()),
        }
    }

    /// Whether the two sides have a partition in common. No partition means the one named "".
    pub fn shares_partition(&self, other: &Qos) -> bool {
        let unnamed = [String::new()];
        let [ours, theirs] = [self, other].map(|qos| {
            if qos.partitions.is_empty() {
                &unnamed
            } else {
                &qos.partitions[..]
            }
        });
        let theirs: Vec<_> = theirs.iter().map(|name| (name, pattern_of(name))).collect();
        ours.iter().any(|a| {
            let own = pattern_of(a);
            theirs.iter().any(|(b, other)| match (&own, other) {
                (None, None) => a == *b,
                (Some(pattern), None) => pattern.matches(b),
                (None, Some(pattern)) => pattern.matches(a),
                (Some(_), Some(_)) => false,
            })
        })
    }

    /// What makes these policies contradict each other, if anything does.
    pub(crate) fn inconsistency(&self) -> Option<&'static str> {
        let ResourceLimits { max_samples, max_instances, max_samples_per_instance } = self.limits;
        let depth = match self.history {
            History::KeepLast(depth) => Some(depth),
            History::KeepAll => None,
        };
        let exceeds = |a: Option<u32>, b: Option<u32>| a.zip(b).is_some_and(|(a, b)| a > b);
        [
            (depth == Some(0), "the history depth is 0"),
            (
                [max_samples, max_instances, max_samples_per_instance].contains(&Some(0)),
                "a resource limit is 0",
            ),
            (
                exceeds(depth, max_samples_per_instance),
                "the history depth exceeds max_samples_per_instance",
            ),
            (
                exceeds(max_samples_per_instance, max_samples),
                "max_samples_per_instance exceeds max_samples",
            ),
            (self.deadline.is_zero(), "the deadline is 0"),
            (self.lease_duration.is_zero(), "the liveliness lease is 0"),
            (self.minimum_separation > self.deadline, "the time-based filter exceeds the deadline"),
            (self.presentation != Presentation::default(), "presentation is not supported"),
        ]
        .into_iter()
        .find_map(|(wrong, reason)| wrong.then_some(reason))
    }
}

/// `None` for a plain name. To `glob`, two stars mean something that they do not in POSIX.
fn pattern_of(partition: &str) -> Option<glob::Pattern> {
    if !partition.contains(['*', '?', '[']) {
        return None;
    }
    let mut letters: Vec<_> = partition.chars().collect();
    letters.dedup_by(|a, b| (*a, *b) == ('*', '*'));
    glob::Pattern::new(&String::from_iter(letters)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_weaker_offer_conflicts_and_a_stronger_one_does_not() {
        let weak = Qos { reliability: Reliability::BestEffort, ..Qos::default() };
        let strong = Qos {
            durability: Durability::TransientLocal,
            deadline: Duration::from_secs(1),
            lease_duration: Duration::from_secs(1),
            ..Qos::default()
        };
        assert_eq!(strong.conflicts(&weak).next(), None);
        assert_eq!(
            weak.conflicts(&strong).collect::<Vec<_>>(),
            [Policy::Reliability, Policy::Durability, Policy::Deadline, Policy::Liveliness]
        );
    }

    #[test]
    fn a_pattern_matches_names_but_not_patterns() {
        let of = |names: &[&str]| Qos {
            partitions: names.iter().map(|name| name.to_string()).collect(),
            ..Qos::default()
        };
        assert!(of(&[]).shares_partition(&of(&[""])));
        assert!(of(&["x", "arm/*"]).shares_partition(&of(&["arm/left/wrist"])));
        assert!(of(&["a1"]).shares_partition(&of(&["a[0-9]"])));
        assert!(!of(&["a*"]).shares_partition(&of(&["a*"])));
        assert!(!of(&["a"]).shares_partition(&of(&[])));
        // As in POSIX, two stars mean no more than one, and a lone bracket means itself.
        assert!(of(&["arm**"]).shares_partition(&of(&["arm/left"])));
        assert!(!of(&["a/**/b"]).shares_partition(&of(&["a/b"])));
        assert!(of(&["a["]).shares_partition(&of(&["a["])));
    }
}

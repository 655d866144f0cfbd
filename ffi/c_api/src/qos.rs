//! Quality-of-service policies.

use crate::error::Result;
use crate::values::{choice, duration, nanoseconds, petrel_bytes_t};
use petrel_dds::{
    DestinationOrder, Durability, History, Liveliness, Ownership, Qos, Reliability, Representation,
    ResourceLimits,
};

pub type petrel_reliability_t = u32;
pub const PETREL_BEST_EFFORT: petrel_reliability_t = 0;
pub const PETREL_RELIABLE: petrel_reliability_t = 1;

pub type petrel_durability_t = u32;
pub const PETREL_VOLATILE: petrel_durability_t = 0;
pub const PETREL_TRANSIENT_LOCAL: petrel_durability_t = 1;
pub const PETREL_TRANSIENT: petrel_durability_t = 2;
pub const PETREL_PERSISTENT: petrel_durability_t = 3;

pub type petrel_history_t = u32;
pub const PETREL_KEEP_LAST: petrel_history_t = 0;
pub const PETREL_KEEP_ALL: petrel_history_t = 1;

pub type petrel_liveliness_t = u32;
pub const PETREL_AUTOMATIC: petrel_liveliness_t = 0;
pub const PETREL_MANUAL_BY_PARTICIPANT: petrel_liveliness_t = 1;
pub const PETREL_MANUAL_BY_TOPIC: petrel_liveliness_t = 2;

pub type petrel_ownership_t = u32;
pub const PETREL_SHARED: petrel_ownership_t = 0;
pub const PETREL_EXCLUSIVE: petrel_ownership_t = 1;

pub type petrel_destination_order_t = u32;
pub const PETREL_BY_RECEPTION: petrel_destination_order_t = 0;
pub const PETREL_BY_SOURCE: petrel_destination_order_t = 1;

/// A policy that a writer and a reader can disagree on, numbered as in the DDS specification.
pub type petrel_policy_t = u32;
pub const PETREL_POLICY_NONE: petrel_policy_t = 0;
pub const PETREL_POLICY_DURABILITY: petrel_policy_t = 2;
pub const PETREL_POLICY_PRESENTATION: petrel_policy_t = 3;
pub const PETREL_POLICY_DEADLINE: petrel_policy_t = 4;
pub const PETREL_POLICY_LATENCY_BUDGET: petrel_policy_t = 5;
pub const PETREL_POLICY_OWNERSHIP: petrel_policy_t = 6;
pub const PETREL_POLICY_LIVELINESS: petrel_policy_t = 8;
pub const PETREL_POLICY_RELIABILITY: petrel_policy_t = 11;
pub const PETREL_POLICY_DESTINATION_ORDER: petrel_policy_t = 12;
pub const PETREL_POLICY_REPRESENTATION: petrel_policy_t = 23;

/// Data representations, as bits. A writer uses the lowest; a reader accepts any. Given none, a
/// writer uses what suits its type, and a reader accepts both.
pub type petrel_representations_t = u32;
pub const PETREL_XCDR1: petrel_representations_t = 1 << 0;
pub const PETREL_XCDR2: petrel_representations_t = 1 << 1;

const REPRESENTATIONS: [&[Representation]; 4] = [
    &[],
    &[Representation::XCDR1],
    &[Representation::XCDR2],
    &[Representation::XCDR1, Representation::XCDR2],
];

/// No resource limit.
pub const PETREL_UNLIMITED: u32 = 0xffff_ffff;

/// The policies of a writer or reader. Start from `petrel_qos_default`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct petrel_qos_t {
    pub reliability: petrel_reliability_t,
    pub durability: petrel_durability_t,
    pub history: petrel_history_t,
    /// For `PETREL_KEEP_LAST`, the samples kept of each instance.
    pub depth: u32,
    pub max_samples: u32,
    pub max_instances: u32,
    pub max_samples_per_instance: u32,
    pub liveliness: petrel_liveliness_t,
    pub lease_duration: u64,
    pub deadline: u64,
    pub lifespan: u64,
    pub latency_budget: u64,
    /// How long a keep-all writer waits for room.
    pub max_blocking_time: u64,
    /// A reader's time-based filter.
    pub minimum_separation: u64,
    pub ownership: petrel_ownership_t,
    pub ownership_strength: i32,
    pub destination_order: petrel_destination_order_t,
    pub representations: petrel_representations_t,
    pub user_data: petrel_bytes_t,
}

/// Reliable, volatile, keep-last 1.
#[no_mangle]
pub extern "C" fn petrel_qos_default() -> petrel_qos_t {
    petrel_qos_t { user_data: petrel_bytes_t::EMPTY, ..(&Qos::default()).into() }
}

/// The result borrows the user data.
impl From<&Qos> for petrel_qos_t {
    fn from(qos: &Qos) -> Self {
        let (history, depth) = match qos.history {
            History::KeepLast(depth) => (PETREL_KEEP_LAST, depth),
            History::KeepAll => (PETREL_KEEP_ALL, 0),
        };
        let limit = |limit: Option<u32>| limit.unwrap_or(PETREL_UNLIMITED);
        let bit = |format, bit| if qos.representations.contains(&format) { bit } else { 0 };
        Self {
            reliability: qos.reliability as u32,
            durability: qos.durability as u32,
            history,
            depth,
            max_samples: limit(qos.limits.max_samples),
            max_instances: limit(qos.limits.max_instances),
            max_samples_per_instance: limit(qos.limits.max_samples_per_instance),
            liveliness: qos.liveliness as u32,
            lease_duration: nanoseconds(qos.lease_duration),
            deadline: nanoseconds(qos.deadline),
            lifespan: nanoseconds(qos.lifespan),
            latency_budget: nanoseconds(qos.latency_budget),
            max_blocking_time: nanoseconds(qos.max_blocking_time),
            minimum_separation: nanoseconds(qos.minimum_separation),
            ownership: qos.ownership as u32,
            ownership_strength: qos.ownership_strength,
            destination_order: qos.destination_order as u32,
            representations: bit(Representation::XCDR1, PETREL_XCDR1)
                | bit(Representation::XCDR2, PETREL_XCDR2),
            user_data: qos.user_data[..].into(),
        }
    }
}

impl petrel_qos_t {
    pub(crate) unsafe fn read(&self) -> Result<Qos> {
        use {DestinationOrder::*, Durability::*, History::*, Liveliness::*, Reliability::*};
        let limit = |limit| (limit != PETREL_UNLIMITED).then_some(limit);
        let durabilities = [Volatile, TransientLocal, Transient, Persistent];
        let livelinesses = [Automatic, ManualByParticipant, ManualByTopic];
        let ownerships = [Ownership::Shared, Ownership::Exclusive];
        let orders = [ByReception, BySource];
        Ok(Qos {
            reliability: choice(&[BestEffort, Reliable], self.reliability, "reliability")?,
            durability: choice(&durabilities, self.durability, "durability")?,
            history: choice(&[KeepLast(self.depth), KeepAll], self.history, "history")?,
            limits: ResourceLimits {
                max_samples: limit(self.max_samples),
                max_instances: limit(self.max_instances),
                max_samples_per_instance: limit(self.max_samples_per_instance),
            },
            liveliness: choice(&livelinesses, self.liveliness, "liveliness")?,
            lease_duration: duration(self.lease_duration),
            deadline: duration(self.deadline),
            lifespan: duration(self.lifespan),
            latency_budget: duration(self.latency_budget),
            max_blocking_time: duration(self.max_blocking_time),
            minimum_separation: duration(self.minimum_separation),
            ownership: choice(&ownerships, self.ownership, "ownership")?,
            ownership_strength: self.ownership_strength,
            destination_order: choice(&orders, self.destination_order, "destination order")?,
            representations: choice(&REPRESENTATIONS, self.representations, "representation")?
                .into(),
            // SAFETY: the contract.
            user_data: unsafe { self.user_data.read("user_data") }?.to_vec(),
            ..Qos::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use petrel_dds::Policy;

    #[test]
    fn every_policy_survives_the_round_trip() {
        let given = petrel_qos_t {
            reliability: PETREL_BEST_EFFORT,
            durability: PETREL_TRANSIENT_LOCAL,
            history: PETREL_KEEP_LAST,
            depth: 2,
            max_samples: 3,
            max_instances: PETREL_UNLIMITED,
            max_samples_per_instance: 4,
            liveliness: PETREL_MANUAL_BY_TOPIC,
            lease_duration: 5,
            deadline: 6,
            lifespan: 7,
            latency_budget: 8,
            max_blocking_time: crate::values::PETREL_INFINITE,
            minimum_separation: 9,
            ownership: PETREL_EXCLUSIVE,
            ownership_strength: -10,
            destination_order: PETREL_BY_SOURCE,
            representations: PETREL_XCDR2,
            user_data: b"data"[..].into(),
        };
        // SAFETY: the user data is static.
        let qos = unsafe { given.read() }.unwrap();
        assert_eq!(
            (qos.reliability, qos.durability, qos.liveliness, qos.max_blocking_time),
            (
                Reliability::BestEffort,
                Durability::TransientLocal,
                Liveliness::ManualByTopic,
                petrel_dds::INFINITE
            )
        );
        // SAFETY: the user data is that of `qos`.
        assert_eq!(unsafe { petrel_qos_t::from(&qos).read() }.unwrap(), qos);
    }

    #[test]
    fn policies_have_the_numbers_of_the_core() {
        for (constant, policy) in [
            (PETREL_POLICY_DURABILITY, Policy::Durability),
            (PETREL_POLICY_PRESENTATION, Policy::Presentation),
            (PETREL_POLICY_DEADLINE, Policy::Deadline),
            (PETREL_POLICY_LATENCY_BUDGET, Policy::LatencyBudget),
            (PETREL_POLICY_OWNERSHIP, Policy::Ownership),
            (PETREL_POLICY_LIVELINESS, Policy::Liveliness),
            (PETREL_POLICY_RELIABILITY, Policy::Reliability),
            (PETREL_POLICY_DESTINATION_ORDER, Policy::DestinationOrder),
            (PETREL_POLICY_REPRESENTATION, Policy::Representation),
        ] {
            assert_eq!(constant, policy as u32);
        }
    }
}

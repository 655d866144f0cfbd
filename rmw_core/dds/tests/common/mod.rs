//! What the crate's test programs share. Each uses a part of it.
#![allow(dead_code)]

use petrel_dds::{Counts, Endpoint, Participant, ParticipantConfig, Status};
pub use petrel_transport::testing::PATIENCE;

pub fn participant() -> Participant {
    Participant::new(ParticipantConfig::default()).unwrap()
}

#[track_caller]
pub fn await_status(endpoint: &Endpoint, status: Status) {
    assert!(endpoint.condition().wait_for(status, Some(PATIENCE)).unwrap(), "no {status:?}");
}

/// The counts of `status`, once `is_done` accepts them.
#[track_caller]
pub fn await_counts(
    endpoint: &Endpoint,
    status: Status,
    is_done: impl Fn(Counts) -> bool,
) -> Counts {
    loop {
        let counts = endpoint.take_status(status).unwrap();
        if is_done(counts) {
            return counts;
        }
        await_status(endpoint, status);
    }
}

#[track_caller]
pub fn await_matches(endpoint: &Endpoint, count: i64) {
    await_counts(endpoint, Status::Matched, |counts| counts.current == count);
}

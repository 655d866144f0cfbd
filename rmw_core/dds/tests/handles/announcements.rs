//! What cannot be announced as it is: it is refused, or means the same on both sides.

use crate::fixture::*;
use petrel_dds::*;
use petrel_transport::isolated;
use std::time::Duration;

#[test]
fn a_participant_is_refused_unless_its_announcement_fits_a_datagram() {
    isolated!();
    let config = || ParticipantConfig { shared_memory: false, ..Default::default() };
    for bad in [
        ParticipantConfig { user_data: vec![1; 70_000], ..config() },
        ParticipantConfig { name: "n".repeat(70_000), ..config() },
        ParticipantConfig { properties: vec![Default::default(); 5000], ..config() },
        ParticipantConfig { name: "a\0b".into(), ..config() },
        ParticipantConfig { properties: vec![("a".into(), "b\0c".into())], ..config() },
    ] {
        assert!(Participant::new(bad).is_err());
    }
    let largest = || Participant::new(ParticipantConfig { user_data: vec![1; 60_000], ..config() });
    let topic = readings(false);
    let _writer = writer(&largest().unwrap(), &topic, Qos::default());
    await_matches(reader(&largest().unwrap(), &topic, Qos::default()).endpoint(), 1);
}

#[test]
fn a_partition_with_nul_is_refused() {
    isolated!();
    let (home, topic) = (participant(), readings(false));
    let group = GroupConfig { partitions: vec!["a\0b".into()], ..GroupConfig::default() };
    assert!(home.publisher(group.clone()).writer(&topic, Default::default()).is_err());
    assert!(home.subscriber(group).reader(&topic, Default::default()).is_err());
}

#[test]
fn durations_beyond_the_wires_range_match_on_both_sides() {
    isolated!();
    let age = Duration::from_secs(1 << 40);
    let qos = Qos { deadline: age, lease_duration: age, latency_budget: age, ..Qos::default() };
    let (writer, reader) = pair(&readings(false), qos);
    write(&writer, 1).unwrap();
    assert_eq!(take(&reader).0, 1);
}

#[test]
fn a_rate_limit_that_breaks_a_deadline_is_named() {
    isolated!();
    let limit = RateLimit { topic: "readings".into(), separation: Duration::from_secs(2) };
    let config = ParticipantConfig { rate_limits: vec![limit], ..Default::default() };
    let subscriber = Participant::new(config).unwrap().subscriber(GroupConfig::default());
    let qos = Qos { deadline: Duration::from_secs(1), ..Qos::default() };
    let error = subscriber.reader(&readings(false), qos.into()).err().unwrap();
    assert!(error.to_string().contains("PETREL_RATE_LIMITS"), "{error}");
}

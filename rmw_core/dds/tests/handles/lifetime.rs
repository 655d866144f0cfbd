use crate::fixture::*;
use petrel_dds::*;
use petrel_transport::isolated;

#[test]
fn dropping_an_endpoint_unmatches_it() {
    isolated!();
    let (far, topic) = (participant(), readings(false));
    let writer = writer(&participant(), &topic, Qos::default());
    let reader = reader(&far, &topic, Qos::default());
    await_matches(writer.endpoint(), 1);
    drop(reader);
    await_matches(writer.endpoint(), 0);
}

#[test]
fn a_sample_outlives_its_writer_and_that_participant() {
    isolated!();
    let (writer, reader) = pair(&readings(false), Qos::default());
    write(&writer, 1).unwrap();
    drop(writer);
    await_matches(reader.endpoint(), 0);
    assert_eq!(take(&reader).0, 1);
}

#[test]
fn after_shutdown_writes_fail_and_guards_work() {
    isolated!();
    let (participant, topic) = (participant(), readings(false));
    let writer = writer(&participant, &topic, Qos::default());
    let (wait_set, guard, loan) = (participant.wait_set(), Guard::new(), writer.loan().unwrap());
    participant.shutdown();
    participant.shutdown();
    assert!(matches!(write(&writer, 1), Err(Error::Closed)));
    let lent = writer.write_loan(loan.message.as_ptr(), WriteOptions::default());
    assert!(matches!(lent, Err(Error::Closed)));
    let subscriber = participant.subscriber(GroupConfig::default());
    assert!(matches!(subscriber.reader(&topic, Qos::default().into()), Err(Error::Closed)));
    guard.trigger();
    let mut entries = [WaitEntry { condition: Some(guard.condition()), mask: TRIGGERED, ready: 0 }];
    assert_eq!(wait_set.wait(&mut entries, Some(PATIENCE)).unwrap(), 1);
}

#[test]
fn shutdown_releases_a_blocked_writer() {
    isolated!();
    let limits = ResourceLimits { max_samples: Some(1), ..ResourceLimits::default() };
    let qos =
        Qos { history: History::KeepAll, limits, max_blocking_time: INFINITE, ..Qos::default() };
    let (participant, topic) = (participant(), readings(false));
    let (writer, reader) =
        (writer(&participant, &topic, qos.clone()), reader(&participant, &topic, qos));
    await_matches(writer.endpoint(), 1);
    std::thread::scope(|scope| {
        let writing = scope.spawn(|| (0..100).try_for_each(|id| write(&writer, id)));
        await_status(reader.endpoint(), Status::DataAvailable);
        participant.shutdown();
        assert!(matches!(writing.join().unwrap(), Err(Error::Closed)));
    });
}

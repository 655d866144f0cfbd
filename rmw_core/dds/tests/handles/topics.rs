use crate::fixture::*;
use petrel_dds::*;
use petrel_transport::isolated;
use std::sync::{mpsc, Arc};
use std::time::Duration;

#[test]
fn bytes_arrive_with_their_info() {
    isolated!();
    let (writer, reader) = pair(&Topic::untyped("raw", "Raw").unwrap(), Qos::default());
    assert!(reader.take().unwrap().is_none());
    let options = WriteOptions { timestamp: Some(Timestamp(123)), ..WriteOptions::default() };
    writer.write_with(&sample(7), options).unwrap();
    let (bytes, info) = take_bytes(&reader);
    assert_eq!((bytes, info.source_timestamp), (sample(7), Timestamp(123)));
    assert_eq!((info.writer, info.sequence), (writer.endpoint().guid(), 1));
    assert!(writer.wait_for_acknowledgments(PATIENCE).unwrap());
    assert!(matches!(write(&writer, 1), Err(Error::Unsupported(_))));
}

#[test]
fn bad_samples_are_refused_with_or_without_an_audience() {
    isolated!();
    let (participant, topic) = (participant(), bounded());
    let writer = writer(&participant, &topic, Qos::default());
    let check = || {
        let message = Bounded(b"12345".as_ptr(), 5);
        let message = (&message as *const Bounded).cast();
        // SAFETY: the message is of the topic's type.
        let error = unsafe { writer.write_native(message, WriteOptions::default()) }.unwrap_err();
        assert_eq!(error.to_string(), "field 'data': length 5 exceeds the bound of 4");
        assert!(matches!(writer.write(&[0, 1]), Err(Error::Write(WriteError::Malformed))));
    };
    check();
    let reader = reader(&participant, &topic, Qos::default());
    await_matches(writer.endpoint(), 1);
    check();
    assert!(reader.take().unwrap().is_none());
}

#[test]
fn writes_that_nobody_hears_still_count() {
    isolated!();
    let (participant, topic) = (participant(), readings(false));
    let writer = writer(&participant, &topic, Qos::default());
    write(&writer, 1).unwrap();
    let reader = reader(&participant, &topic, Qos::default());
    await_matches(writer.endpoint(), 1);
    write(&writer, 2).unwrap();
    let (id, info) = take(&reader);
    assert_eq!((id, info.sequence), (2, 2));
}

#[test]
fn a_take_passes_over_undecodable_samples_and_those_without_data() {
    isolated!();
    let (writer, reader) = pair(&readings(true), keep_last(10));
    let key = Some(KeyHash([9; 16]));
    writer.write_with(&sample(0), WriteOptions { key, ..WriteOptions::default() }).unwrap();
    writer
        .write_with(&[], WriteOptions { key, kind: ChangeKind::Dispose, timestamp: None })
        .unwrap();
    write(&writer, 3).unwrap();
    assert_eq!(take(&reader).0, 3);
    assert_eq!(reader.endpoint().traffic().unwrap().dropped, 1);
}

#[test]
fn a_late_joiner_gets_the_last_sample_of_each_key() {
    isolated!();
    let latched = Qos { durability: Durability::TransientLocal, ..Qos::default() };
    let writer = writer(&participant(), &readings(true), latched.clone());
    for id in [1, 2, 1] {
        write(&writer, id).unwrap();
    }
    let reader = reader(&participant(), &readings(true), latched);
    let taken = [take(&reader), take(&reader)].map(|(id, info)| (id, info.sequence));
    assert_eq!(taken, [(2, 2), (1, 3)]);
}

#[test]
fn a_filter_can_change_and_survives_a_bad_replacement() {
    isolated!();
    let filter = |expression: &str| {
        Some(ContentFilter { expression: expression.into(), parameters: vec!["5".into()] })
    };
    let (participant, topic) = (participant(), readings(false));
    let config = ReaderConfig { filter: filter("id > %0"), ..keep_last(10).into() };
    let reader = reader(&participant, &topic, config);
    let writer = writer(&participant, &topic, keep_last(10));
    await_matches(writer.endpoint(), 1);
    let passed = || {
        [4, 6].into_iter().for_each(|id| write(&writer, id).unwrap());
        std::iter::from_fn(|| try_take(&reader)).map(|taken| taken.0).collect::<Vec<_>>()
    };
    assert_eq!(passed(), [6]);
    reader.set_filter(filter("id < %0")).unwrap();
    let error = reader.set_filter(filter("id < nothing")).unwrap_err();
    assert!(error.to_string().contains("position 6"), "{error}");
    assert_eq!(reader.filter().unwrap(), filter("id < %0"));
    assert_eq!(passed(), [4]);
    reader.set_filter(None).unwrap();
    assert_eq!(passed(), [4, 6]);
}

#[test]
fn ignore_local_drops_only_the_participants_own_samples() {
    isolated!();
    let (home, topic) = (participant(), readings(false));
    let reader = reader(&home, &topic, ReaderConfig { ignore_local: true, ..keep_last(9).into() });
    let (own, remote) =
        (writer(&home, &topic, Qos::default()), writer(&participant(), &topic, Qos::default()));
    await_matches(remote.endpoint(), 1);
    write(&own, 1).unwrap();
    write(&remote, 2).unwrap();
    assert_eq!(take(&reader).0, 2);
}

#[test]
fn partitions_and_required_user_data_choose_the_readers() {
    isolated!();
    let (far, topic) = (participant(), readings(false));
    let group = |name: &str| GroupConfig { partitions: vec![name.into()], group_data: vec![] };
    let readers =
        [("leg", "a;key=1;"), ("arm", "key=2;"), ("arm", "a;key=1;")].map(|(name, data)| {
            let qos = Qos { user_data: data.into(), ..Qos::default() };
            far.subscriber(group(name)).reader(&topic, qos.into()).unwrap()
        });
    let config = WriterConfig {
        qos: Qos::default(),
        veto: Some(require_user_data(b"key=1;")),
        ..WriterConfig::default()
    };
    let writer = participant().publisher(group("a*")).writer(&topic, config).unwrap();
    // Endpoints are announced in order, so the others have been judged by then.
    await_matches(writer.endpoint(), 1);
    let matches = writer.endpoint().matches().unwrap();
    assert_eq!(matches, [(readers[2].endpoint().guid(), Via::Local)]);
}

#[test]
fn a_keep_all_writer_waits_for_room_and_loses_nothing() {
    isolated!();
    let qos = |max_blocking_time| Qos {
        history: History::KeepAll,
        limits: ResourceLimits { max_samples: Some(4), ..ResourceLimits::default() },
        max_blocking_time,
        ..Qos::default()
    };
    let (writer, reader) = pair(&readings(false), qos(INFINITE));
    std::thread::scope(|scope| {
        scope.spawn(|| (0..500).for_each(|id| write(&writer, id).unwrap()));
        (0..500).for_each(|id| assert_eq!(take(&reader).0, id));
    });

    let (participant, topic) = (participant(), Topic::untyped("impatient", "Raw").unwrap());
    let reader = crate::fixture::reader(&participant, &topic, qos(INFINITE));
    let writer = crate::fixture::writer(&participant, &topic, qos(Duration::from_millis(5)));
    await_matches(writer.endpoint(), 1);
    let written = (0..100).take_while(|&n| writer.write(&sample(n)).is_ok()).count() as u32;
    assert!(matches!(writer.write(&sample(0)), Err(Error::Write(WriteError::Full))));
    assert!(!writer.wait_for_acknowledgments(Duration::from_millis(5)).unwrap());
    (0..written).for_each(|n| assert_eq!(take_bytes(&reader).0, sample(n)));
    assert!(writer.wait_for_acknowledgments(PATIENCE).unwrap());
}

#[test]
fn a_new_listener_hears_of_the_backlog_and_then_of_each_sample() {
    isolated!();
    // Within a participant a write tells the listener before it returns, so the counts are exact.
    let (home, topic) = (participant(), readings(false));
    let (writer, reader) =
        (writer(&home, &topic, keep_last(10)), reader(&home, &topic, keep_last(10)));
    await_matches(writer.endpoint(), 1);
    write(&writer, 1).unwrap();
    write(&writer, 2).unwrap();
    let (sender, counts) = mpsc::channel();
    let listener = Arc::new(move |count| sender.send(count).unwrap());
    reader.endpoint().set_listener(Status::DataAvailable, Some(listener)).unwrap();
    write(&writer, 3).unwrap();
    drop(reader);
    assert_eq!(counts.iter().collect::<Vec<_>>(), [2, 1]);
}

#[test]
fn an_incompatible_offer_is_reported_with_its_policy() {
    isolated!();
    let weak = Qos { reliability: Reliability::BestEffort, ..Qos::default() };
    let writer = writer(&participant(), &readings(false), weak);
    let reader = reader(&participant(), &readings(false), Qos::default());
    for endpoint in [writer.endpoint(), reader.endpoint()] {
        await_status(endpoint, Status::IncompatibleQos);
        let counts = endpoint.take_status(Status::IncompatibleQos).unwrap();
        assert_eq!((counts.total_change, counts.last_policy), (1, Some(Policy::Reliability)));
        assert_eq!(endpoint.take_status(Status::IncompatibleQos).unwrap().total_change, 0);
    }
}

//! Policies and discovery data, with Cyclone as the writer and as the reader.

use crate::peer::*;
use crate::types::{Example, Shape};
use petrel_dds::*;
use petrel_transport::isolated;
use std::time::Duration;

/// Petrel and Cyclone, whose endpoint 0 is a writer that tells Petrel what its readers take.
struct Pair {
    cyclone: Foreign,
    echoes: TypedReader<Shape>,
    petrel: Petrel,
}

impl Pair {
    fn new() -> Self {
        let (petrel, mut cyclone) = (Petrel::start(), Foreign::cyclone());
        let echoes = petrel.reader("echo", keep_all());
        for command in ["writer ShapeType echo", "await 0 matched 1"] {
            cyclone.ask(command);
        }
        await_matches(echoes.endpoint(), 1);
        Self { cyclone, echoes, petrel }
    }

    /// Commands with semicolons between them.
    fn tell(&mut self, commands: &str) {
        commands.split("; ").for_each(|command| drop(self.cyclone.ask(command)));
    }

    /// The next `x` that a reader of Cyclone's takes.
    fn their_next(&mut self, reader: usize) -> i32 {
        assert_eq!(self.cyclone.ask(format!("relay {reader} 0")), "write");
        our_next(&self.echoes)
    }
}

fn our_next(reader: &TypedReader<Shape>) -> i32 {
    next(reader).into_data().unwrap().x
}

fn write(writer: &TypedWriter<Shape>, key: u8, x: i32, timestamp: Option<Timestamp>) {
    let options = WriteOptions { timestamp, ..WriteOptions::default() };
    writer.write_with(&Shape::example(key, x), options).unwrap();
    assert!(writer.untyped().wait_for_acknowledgments(PATIENCE).unwrap());
}

#[test]
fn the_strongest_writer_owns_an_instance_until_it_goes() {
    isolated!();
    let mut pair = Pair::new();
    let exclusive = |ownership_strength| Qos {
        ownership: Ownership::Exclusive,
        ownership_strength,
        ..keep_all()
    };
    let reader = pair.petrel.reader("out", exclusive(0));
    let [weak, strong] = [1, 2].map(|strength| pair.petrel.writer("in", exclusive(strength)));
    pair.tell("writer ShapeType out strength 1; writer ShapeType out strength 2");
    pair.tell(
        "reader ShapeType in strength 0; await 1 matched 1; await 2 matched 1; await 3 matched 2",
    );
    await_matches(reader.endpoint(), 2);
    for writer in [&weak, &strong] {
        await_matches(writer.endpoint(), 1);
    }

    pair.tell(
        "write 1 1 1; flush 1; write 2 1 2; flush 2; write 1 1 3; write 1 2 4; flush 1; close 2",
    );
    await_matches(reader.endpoint(), 1);
    pair.tell("write 1 1 5");
    assert_eq!([(); 4].map(|()| our_next(&reader)), [1, 2, 4, 5]);

    for (writer, key, x) in [(&weak, 1, 1), (&strong, 1, 2), (&weak, 1, 3), (&weak, 2, 4)] {
        write(writer, key, x, None);
    }
    drop(strong);
    pair.tell("await 3 matched 1");
    write(&weak, 1, 5, None);
    let mut taken = [(); 4].map(|()| pair.their_next(3));
    taken.sort();
    assert_eq!(taken, [1, 2, 4, 5]);
}

#[test]
fn partitions_match_by_wildcard() {
    isolated!();
    let mut pair = Pair::new();
    let group = |name: &str| GroupConfig { partitions: vec![name.into()], ..Default::default() };
    let (home, topic) = (&pair.petrel.0, |name| Topic::of::<Shape>(name).unwrap());
    let reader = home.subscriber(group("arm/*")).typed_reader(&topic("out"), keep_all()).unwrap();
    let writer = home.publisher(group("arm/left")).typed_writer(&topic("in"), keep_all()).unwrap();
    pair.tell("writer ShapeType out partition leg; writer ShapeType out partition arm/right");
    pair.tell("reader ShapeType in partition leg*; reader ShapeType in partition arm/l?f*");
    pair.tell("await 2 matched 1; await 4 matched 1");
    for endpoint in [reader.endpoint(), writer.endpoint()] {
        await_matches(endpoint, 1);
    }
    pair.tell("write 1 1 1; write 2 1 2");
    write(&writer, 1, 3, None);
    assert_eq!((our_next(&reader), pair.their_next(4)), (2, 3));
    pair.tell("await 1 matched 0; await 3 matched 0");
    assert_eq!(writer.endpoint().matched_count().unwrap(), 1);
}

#[test]
fn an_older_sample_is_dropped_when_the_source_sets_the_order() {
    isolated!();
    let mut pair = Pair::new();
    let qos = Qos { destination_order: DestinationOrder::BySource, ..keep_all() };
    let (reader, writer) = (pair.petrel.reader("out", qos.clone()), pair.petrel.writer("in", qos));
    pair.tell("writer ShapeType out order source; reader ShapeType in order source");
    pair.tell("await 1 matched 1; await 2 matched 1");
    for endpoint in [reader.endpoint(), writer.endpoint()] {
        await_matches(endpoint, 1);
    }
    for seconds in [20, 10, 30] {
        pair.tell(&format!("write 1 1 {seconds} {seconds}"));
        write(&writer, 1, seconds, Some(Timestamp(i64::from(seconds) * 1_000_000_000)));
    }
    assert_eq!([(); 2].map(|()| (our_next(&reader), pair.their_next(2))), [(20, 20), (30, 30)]);
}

#[test]
fn a_participant_keeps_its_manual_writers_alive() {
    isolated!();
    let mut pair = Pair::new();
    let lease_duration = Duration::from_millis(500);
    let qos = Qos { liveliness: Liveliness::ManualByParticipant, lease_duration, ..keep_all() };
    let reader = pair.petrel.reader::<Shape>("out", qos.clone());
    let writer = pair.petrel.writer::<Shape>("in", qos);
    pair.tell("writer ShapeType out lease 500; reader ShapeType in lease 500");
    pair.tell("await 1 matched 1; await 2 matched 1");
    for endpoint in [reader.endpoint(), writer.endpoint()] {
        await_matches(endpoint, 1);
    }
    let alive = || reader.endpoint().take_status(Status::Liveliness).unwrap().current;
    // One sample each, and then only assertions for two leases. A stalled machine needs more tries.
    let stays_alive = (0..10).any(|_| {
        pair.tell("write 1 1 1");
        write(&writer, 1, 1, None);
        for _ in 0..40 {
            pair.tell("assert 1");
            pair.petrel.0.assert_liveliness().unwrap();
            std::thread::sleep(lease_duration / 20);
        }
        alive() == 1 && pair.cyclone.ask("count 2 alive") == "1"
    });
    assert!(stays_alive);
    await_counts(reader.endpoint(), Status::Liveliness, |counts| counts.current == 0);
    pair.tell("await 2 alive 0");
}

#[test]
fn a_reader_limits_its_rate_and_its_instances() {
    isolated!();
    let mut pair = Pair::new();
    let limits = ResourceLimits { max_instances: Some(2), ..ResourceLimits::default() };
    let reader =
        pair.petrel.reader("out", Qos { minimum_separation: PATIENCE, limits, ..keep_all() });
    pair.tell("writer ShapeType out; await 1 matched 1");
    await_matches(reader.endpoint(), 1);
    pair.tell("write 1 1 1; write 1 1 2; write 1 2 3; write 1 3 4");
    await_counts(reader.endpoint(), Status::SampleRejected, |counts| counts.total == 1);
    assert_eq!([(); 2].map(|()| our_next(&reader)), [1, 3]);
    assert!(reader.take().unwrap().is_none());
}

#[test]
fn each_side_sees_what_the_other_announces() {
    isolated!();
    let mut pair = Pair::new();
    let config =
        TopicConfig { name: "a".into(), topic_data: b"about".into(), ..Default::default() };
    let group = GroupConfig { group_data: b"team".into(), ..Default::default() };
    let qos =
        Qos { user_data: b"me".into(), minimum_separation: Duration::from_secs(2), ..keep_all() };
    let rpc = RpcParameters { service_instance_name: "arm".into(), ..Default::default() };
    let subscriber = pair.petrel.0.subscriber(group);
    let topic = TypedTopic::<Shape>::new(config).unwrap();
    let reader = subscriber.typed_reader(&topic, ReaderConfig { rpc, ..qos.into() }).unwrap();
    let writer = pair.petrel.writer::<Shape>("b", keep_all());
    pair.tell("writer ShapeType a; await 1 matched 1");
    assert_eq!(pair.cyclone.ask("describe 1"), "me about team 2000");

    pair.tell("reader ShapeType b data all separation 3000 instances 5");
    await_matches(writer.endpoint(), 1);
    let (discovery, guid) = (pair.petrel.0.discovery(), writer.endpoint().matches().unwrap()[0].0);
    let readers = discovery.subscriptions().unwrap().read().unwrap();
    let qos = &readers.iter().find(|data| data.guid == guid).unwrap().qos;
    assert_eq!([&qos.user_data[..], &qos.topic_data, &qos.group_data].concat(), b"usertopicgroup");
    assert_eq!((qos.minimum_separation.as_secs(), qos.limits.max_instances), (3, Some(5)));
    let [peer] = &discovery.peers().unwrap()[..] else { panic!("one peer") };
    assert_eq!((peer.data.vendor, peer.capabilities.liveliness), (VendorId::CYCLONE, true));
    assert!(peer.silence < PATIENCE && !peer.capabilities.security);

    await_matches(reader.endpoint(), 1);
    discovery.ignore(guid.prefix.with(EntityId::PARTICIPANT)).unwrap();
    assert_eq!(reader.endpoint().matched_count().unwrap(), 0);
}

//! Typed topics, instances, queries, tasks and the built-in topics.

use crate::fixture::{await_matches, await_status, keep_last, participant, PATIENCE};
use petrel_dds::*;
use petrel_transport::isolated;
use std::future::Future;
use std::sync::Arc;
use std::task::{Context, Poll, Wake};
use std::time::{Duration, Instant};

#[derive(DdsType, Clone, Debug, PartialEq)]
#[dds(appendable)]
pub struct Robot {
    pub charge: u32,
    #[dds(key)]
    pub name: String,
}

pub fn robot(name: &str, charge: u32) -> Robot {
    Robot { name: name.into(), charge }
}

fn writer(home: &Participant, config: impl Into<WriterConfig>) -> TypedWriter<Robot> {
    home.publisher(GroupConfig::default())
        .typed_writer(&Topic::of("rt/robots").unwrap(), config)
        .unwrap()
}

fn reader(home: &Participant, config: impl Into<ReaderConfig>) -> TypedReader<Robot> {
    home.subscriber(GroupConfig::default())
        .typed_reader(&Topic::of("rt/robots").unwrap(), config)
        .unwrap()
}

pub fn pair(qos: Qos) -> (TypedWriter<Robot>, TypedReader<Robot>) {
    let pair = (writer(&participant(), qos.clone()), reader(&participant(), qos));
    await_matches(pair.0.endpoint(), 1);
    await_matches(pair.1.endpoint(), 1);
    pair
}

fn next(reader: &TypedReader<Robot>) -> TypedSample<Robot> {
    reader.take_within(PATIENCE).unwrap().unwrap()
}

fn charges(samples: Result<Vec<TypedSample<Robot>>>) -> Vec<u32> {
    samples.unwrap().into_iter().filter_map(|sample| Some(sample.into_data()?.charge)).collect()
}

struct Bell(std::sync::mpsc::SyncSender<()>);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        let _ = self.0.try_send(());
    }
}

/// Runs `meanwhile` once the future has had to wait.
fn block_on<T>(future: impl Future<Output = T> + Send, meanwhile: impl FnOnce()) -> T {
    let (bell, rung) = std::sync::mpsc::sync_channel(1);
    let (waker, mut future) = (Arc::new(Bell(bell)).into(), std::pin::pin!(future));
    let mut poll = || future.as_mut().poll(&mut Context::from_waker(&waker));
    assert!(poll().is_pending());
    meanwhile();
    loop {
        rung.recv_timeout(PATIENCE).expect("the task is woken");
        if let Poll::Ready(outcome) = poll() {
            return outcome;
        }
    }
}

#[test]
fn an_instance_is_written_disposed_revived_and_orphaned_under_its_key() {
    isolated!();
    let (writer, reader) = pair(keep_last(5));
    let instance = Topic::of("any").unwrap().instance(&robot("ada", 9)).unwrap();
    let expect = |charge, state, is_new| {
        let sample = next(&reader);
        assert_eq!(sample.data().map(|data| data.charge), charge);
        assert_eq!((&sample.key().unwrap().name[..], sample.info.instance), ("ada", instance));
        assert_eq!((sample.info.instance_state, sample.info.is_new_instance), (state, is_new));
    };
    writer.write(&robot("ada", 1)).unwrap();
    expect(Some(1), InstanceState::Alive, true);
    writer.dispose(&robot("ada", 2)).unwrap();
    expect(None, InstanceState::Disposed, false);
    writer.write(&robot("ada", 3)).unwrap();
    expect(Some(3), InstanceState::Alive, true);
    let by_hash = WriteOptions { key: Some(instance), ..ChangeKind::Unregister.into() };
    writer.untyped().write_with(&[], by_hash).unwrap();
    expect(None, InstanceState::NoWriters, false);
    writer.write(&robot("ada", 4)).unwrap();
    expect(Some(4), InstanceState::Alive, true);
    drop(writer);
    expect(None, InstanceState::NoWriters, false);
    assert!(reader.take_within(Duration::ZERO).unwrap().is_none());
}

#[test]
fn a_query_stands_while_a_sample_fits_it() {
    isolated!();
    let home = participant();
    let (writer, reader) = (writer(&home, keep_last(2)), reader(&home, keep_last(2)));
    let filter =
        Some(ContentFilter { expression: "charge < %0".into(), parameters: vec!["5".into()] });
    let low = reader.query(Query { filter, was_read: Some(false), ..Query::default() }).unwrap();
    let instance_states = vec![InstanceState::Disposed];
    let ended = reader.query(Query { instance_states, ..Query::default() }).unwrap();
    let stands = |query: &QueryCondition| query.condition().raised() != 0;
    let write = |name, charge| writer.write(&robot(name, charge)).unwrap();

    write("ada", 9);
    assert!(!stands(&low));
    write("bob", 1);
    assert!(stands(&low));
    write("bob", 8);
    write("bob", 7);
    assert!(!stands(&low), "the history has pushed it out");
    write("cy", 2);
    assert!(low.condition().wait_for(Status::DataAvailable, Some(PATIENCE)).unwrap());
    assert_eq!(charges(reader.read(9, Some(&low))), [2]);
    assert!(!stands(&low) && !stands(&ended));
    writer.dispose(&robot("bob", 0)).unwrap();
    assert!(stands(&ended));
    assert_eq!(charges(reader.take_many(9, Some(&ended))), [8, 7]);
    assert!(!stands(&ended));
    assert_eq!(charges(reader.take_many(9, None)), [9, 2]);
    assert!(self::reader(&home, keep_last(1)).read(1, Some(&low)).is_err());
}

#[test]
fn a_writer_chooses_its_format_and_a_reader_may_refuse_it() {
    isolated!();
    let home = participant();
    let only = |format| Qos { representations: vec![format], ..Qos::default() };
    let (any, picky) = (reader(&home, Qos::default()), reader(&home, only(Representation::XCDR1)));
    for (qos, byte_order, header) in [
        (only(Representation::XCDR1), ByteOrder::Big, 0),
        (Qos::default(), ByteOrder::Big, 8),
        (Qos::default(), ByteOrder::Little, 9),
    ] {
        let writer = writer(&home, WriterConfig { byte_order, ..qos.into() });
        writer.write(&robot("ada", header)).unwrap();
        let raw = any.untyped().select(false, 9, |sample| sample.info.kind == ChangeKind::Write);
        assert_eq!(raw.unwrap()[0].payload.view().to_vec()[1], header as u8);
        assert_eq!(charges(any.take_many(9, None)), [header]);
    }
    assert_eq!(charges(picky.take_many(9, None)), [0]);
    let refusals = picky.endpoint().take_status(Status::IncompatibleQos).unwrap();
    assert_eq!((refusals.total, refusals.last_policy), (2, Some(Policy::Representation)));
}

#[test]
fn a_task_is_woken_by_a_sample_a_status_and_shutdown() {
    isolated!();
    let (home, away) = (participant(), participant());
    let (reader, mut made) = (reader(&home, Qos::default()), None);
    let matched = reader.endpoint().raised(Status::Matched);
    block_on(matched, || made = Some(writer(&away, Qos::default()))).unwrap();
    let writer = made.unwrap();
    await_matches(writer.endpoint(), 1);
    let sample = block_on(reader.next(), || writer.write(&robot("ada", 1)).unwrap());
    assert_eq!(sample.unwrap().into_data(), Some(robot("ada", 1)));
    let never = reader.endpoint().raised(Status::SampleLost);
    assert!(matches!(block_on(never, || home.shutdown()), Err(Error::Closed)));
}

#[test]
fn a_rate_limit_filters_only_the_topic_that_it_names() {
    isolated!();
    for (topic, expected) in [("/robots", &[1, 3][..]), ("/others", &[1, 2, 3])] {
        let rate_limits = vec![RateLimit { topic: topic.into(), separation: PATIENCE * 10 }];
        let home = Participant::new(ParticipantConfig { rate_limits, ..Default::default() });
        let home = home.unwrap();
        let (writer, reader) = (writer(&home, keep_last(5)), reader(&home, keep_last(5)));
        for (name, charge) in [("ada", 1), ("ada", 2), ("bob", 3)] {
            writer.write(&robot(name, charge)).unwrap();
        }
        assert_eq!(charges(reader.take_many(9, None)), expected);
    }
}

/// The first change that `wanted` accepts, woken only by the reader's condition.
fn change<T: PartialEq>(
    home: &Participant,
    reader: &BuiltinReader<T>,
    wanted: impl Fn(&BuiltinSample<T>) -> bool,
) -> Arc<T> {
    let start = Instant::now();
    loop {
        let mut entries = [WaitEntry::new(reader.condition(), TRIGGERED)];
        let left = PATIENCE.saturating_sub(start.elapsed());
        assert_eq!(home.wait_set().wait(&mut entries, Some(left)).unwrap(), 1);
        if let Some(sample) = reader.take().unwrap().into_iter().find(&wanted) {
            return sample.data;
        }
    }
}

#[test]
fn the_builtin_topics_tell_what_comes_and_goes() {
    isolated!();
    let home = participant();
    let discovery = home.discovery();
    let (participants, topics) = (discovery.participants().unwrap(), discovery.topics().unwrap());
    let (writers, readers) =
        (discovery.publications().unwrap(), discovery.subscriptions().unwrap());
    assert_eq!(participants.take().unwrap()[0].data.prefix, home.guid().prefix);
    let own = reader(&home, Qos::default());
    assert_eq!(change(&home, &readers, |new| new.is_alive).guid, own.endpoint().guid());

    let away = Participant::new(ParticipantConfig { name: "away".into(), ..Default::default() });
    let rpc = RpcParameters {
        service_instance_name: "arm".into(),
        related_entity: Some(own.endpoint().guid()),
        topic_aliases: vec!["a".into(), "bcdef".into()],
    };
    let remote = writer(&away.unwrap(), WriterConfig { rpc: rpc.clone(), ..Default::default() });
    assert_eq!(change(&home, &participants, |new| new.is_alive).name, "away");
    assert_eq!(RpcParameters::of(&change(&home, &writers, |new| new.is_alive)), rpc);
    assert_eq!(change(&home, &topics, |new| new.is_alive).type_name, "Robot");
    let [peer] = &discovery.peers().unwrap()[..] else { panic!("one peer") };
    assert!(peer.data.vendor == VendorId::PETREL && peer.capabilities.liveliness);

    drop((own, remote));
    change(&home, &readers, |old| !old.is_alive);
    change(&home, &writers, |old| !old.is_alive);
    change(&home, &topics, |old| !old.is_alive);
    assert_eq!(change(&home, &participants, |old| !old.is_alive).name, "away");
    assert!(topics.read().unwrap().is_empty() && participants.read().unwrap().len() == 1);
}

#[test]
fn what_is_ignored_is_unmatched() {
    isolated!();
    for what in ["endpoint", "participant", "topic"] {
        let (home, away) = (participant(), participant());
        let (reader, writer) = (reader(&home, Qos::default()), writer(&away, Qos::default()));
        await_status(reader.endpoint(), Status::Matched);
        let writers = home.discovery().publications().unwrap();
        change(&home, &writers, |new| new.is_alive);
        match what {
            "endpoint" => home.discovery().ignore(writer.endpoint().guid()).unwrap(),
            "participant" => home.discovery().ignore(away.guid()).unwrap(),
            _ => home.discovery().ignore_topic("rt/robots").unwrap(),
        }
        assert_eq!(reader.endpoint().matched_count().unwrap(), 0, "{what}");
        assert!(writers.read().unwrap().is_empty(), "{what}");
        change(&home, &writers, |old| !old.is_alive);
        assert!(home.discovery().ignore(home.guid()).is_err());
    }
}

#[test]
fn a_dropped_future_lets_go_of_its_task_and_leaves_the_tasks_other_futures_waiting() {
    isolated!();
    let (writer, reader) = pair(Qos::default());
    let (bell, rung) = std::sync::mpsc::sync_channel(1);
    let bell = Arc::new(Bell(bell));
    let begin = || {
        let (waker, mut future) = (bell.clone().into(), Box::pin(reader.next()));
        assert!(future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        future
    };
    drop(begin());
    assert_eq!(Arc::strong_count(&bell), 1);

    let (_kept, dropped) = (begin(), begin());
    drop(dropped);
    writer.write(&robot("ada", 1)).unwrap();
    rung.recv_timeout(PATIENCE).expect("the task is woken");
}

#[test]
fn an_undecodable_sample_hides_no_other_and_is_counted_once() {
    isolated!();
    let home = participant();
    let (writer, reader) = (writer(&home, keep_last(9)), reader(&home, keep_last(9)));
    let spoil = || {
        let options = WriteOptions { key: Some(KeyHash([1; 16])), ..WriteOptions::default() };
        writer.untyped().write_with(&[0, 9, 0, 0], options).unwrap();
    };
    for charge in [1, 2] {
        spoil();
        writer.write(&robot("ada", charge)).unwrap();
    }
    assert_eq!(charges(reader.read(1, None)), [1]);
    assert_eq!(charges(reader.read(1, None)), [1]);
    assert_eq!(charges(reader.take_many(2, None)), [1, 2]);
    assert_eq!(reader.endpoint().traffic().unwrap().dropped, 2);
}

/// Writes and disposes `value`, and gives what a reader of `R` in another participant makes of that.
fn life_of<W: DdsType, R: DdsType>(value: W) -> [TypedSample<R>; 2] {
    let (publisher, subscriber) =
        (participant().publisher(Default::default()), participant().subscriber(Default::default()));
    let writer = publisher.typed_writer(&Topic::of("life").unwrap(), keep_last(2)).unwrap();
    let reader = subscriber.typed_reader(&Topic::of("life").unwrap(), keep_last(2)).unwrap();
    await_matches(writer.endpoint(), 1);
    await_matches(reader.endpoint(), 1);
    writer.write(&value).unwrap();
    writer.dispose(&value).unwrap();
    [(); 2].map(|()| reader.take_within(PATIENCE).unwrap().unwrap())
}

#[test]
fn a_disposal_has_its_key_beside_a_union_without_a_case_for_zero() {
    #[derive(DdsType)]
    #[dds(switch = u8)]
    enum Load {
        #[dds(case = 1)]
        Boxes(u32),
    }
    #[derive(DdsType)]
    struct Cart {
        loads: [Load; 1],
        #[dds(key)]
        id: u32,
    }
    isolated!();
    let [_, disposal] = life_of::<_, Cart>(Cart { loads: [Load::Boxes(3)], id: 7 });
    assert_eq!(disposal.key().map(|cart| cart.id), Some(7));
}

#[test]
fn an_instance_is_the_readers_own_though_the_writers_type_hashes_it_otherwise() {
    /// Its key is short enough to be its own hash.
    #[derive(DdsType)]
    #[dds(appendable)]
    struct Terse {
        charge: u32,
        #[dds(key, bound = 8)]
        name: String,
    }
    isolated!();
    let instance = Topic::of("any").unwrap().instance(&robot("ada", 0)).unwrap();
    let samples = life_of::<_, Robot>(Terse { charge: 1, name: "ada".into() });
    assert_eq!(samples.map(|sample| sample.info.instance), [instance; 2]);
}

#[test]
fn a_builtin_reader_is_told_of_every_change_to_its_participants_own_endpoints() {
    isolated!();
    let home = participant();
    let told = home.discovery().publications().unwrap();
    let was_told = || {
        let mut entries = [WaitEntry::new(told.condition(), TRIGGERED)];
        home.wait_set().wait(&mut entries, Some(Duration::ZERO)).unwrap() == 1
    };
    let transient = || writer(&home, Qos { durability: Durability::Transient, ..Qos::default() });
    let (unused, old, new, own) =
        (transient(), transient(), transient(), reader(&home, Qos::default()));
    old.write(&robot("ada", 1)).unwrap();
    drop(old);
    assert!(was_told());

    drop(unused);
    assert!(was_told() && told.read().unwrap().len() == 2);
    new.write(&robot("ada", 2)).unwrap();
    assert!(was_told() && told.read().unwrap().len() == 1);
    let filter = ContentFilter { expression: "charge > 1".into(), parameters: Vec::new() };
    own.untyped().set_filter(Some(filter)).unwrap();
    assert!(was_told());
}

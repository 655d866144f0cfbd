//! What happens past each limit of `docs/reliability.md` that the protocol enforces.

use crate::forgery::*;
use crate::services::{client, server};
use crate::world::*;
use petrel_rtps::limits::*;
use petrel_rtps::*;
use std::cell::RefCell;
use std::sync::Arc;

const MIB: usize = 1 << 20;

thread_local!(static WARNINGS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) });

/// A world runs on its test's thread, so each test sees its own warnings.
struct Logger;

impl log::Log for Logger {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        WARNINGS.with_borrow_mut(|warnings| warnings.push(record.args().to_string()));
    }

    fn flush(&self) {}
}

fn logging(distance: Distance) -> (World, usize) {
    // Another test may have installed it.
    let _ = log::set_logger(&Logger);
    log::set_max_level(log::LevelFilter::Warn);
    WARNINGS.take();
    let (mut world, far) = World::pair(distance);
    world.run(ms(100));
    (world, far)
}

#[track_caller]
fn assert_logged_once(world: &mut World, text: &str) {
    world.run(ms(1));
    let warnings = WARNINGS.take();
    assert_eq!(warnings.iter().filter(|line| line.contains(text)).count(), 1, "{warnings:?}");
}

/// The announcement of node 0's writer `key`, with so many bytes in vendors' parameters.
fn announcement(world: &World, key: u32, padding: usize) -> Vec<u8> {
    let mut list = vec![0, 3, 0, 0, 5, 0, 8, 0, 2, 0, 0, 0, b't', 0, 0, 0];
    for chunk in vec![0; padding].chunks(60_000) {
        list.extend([&[0, 0x80][..], &(chunk.len() as u16).to_le_bytes(), chunk].concat());
    }
    let (prefix, entity) = (world.nodes[0].prefix().0, (key << 8 | 3).to_be_bytes());
    [&list[..], &[0x5a, 0, 16, 0], &prefix, &entity, &[1, 0, 0, 0]].concat()
}

#[test]
fn endpoints_past_either_limit_are_refused_and_a_known_one_may_still_change() {
    for padding in [0, 60_000] {
        let (mut world, _) = logging(Distance::Remote);
        let (writer, reader) = world.connect(1, topic(keep_all()), topic(keep_all()));
        let mut sequence = 1;
        let mut announce = |bytes: &[u8]| {
            sequence += 1;
            forge(&world, 1, &[data(EntityId::PUBLICATIONS_WRITER, sequence, bytes)]);
        };
        let size = announcement(&world, 0, padding).len();
        let fitting = (REMOTE_ENDPOINTS - 1).min((REMOTE_ENDPOINT_BYTES - 500) / size);
        (0..fitting as u32 + 3).for_each(|key| announce(&announcement(&world, 10 + key, padding)));
        assert_eq!(world.nodes[1].remote_endpoints().len(), 1 + fitting);
        assert_eq!(world.nodes[1].counters().refused_by_limit, 3);

        let mut changed = announcement(&world, 10, padding);
        changed.splice(4..4, [0x2c, 0, 8, 0, 1, 0, 0, 0, 7, 0, 0, 0]);
        announce(&changed);
        let known = world.nodes[1].remote_endpoints();
        assert_eq!(known.iter().filter(|data| data.qos.user_data == [7]).count(), 1);
        world.write(&writer, 1, 64);
        assert_logged_once(&mut world, "limit on remote endpoints");
        assert_eq!(take_all(&reader), [1]);
    }
}

#[test]
fn an_announcement_that_is_too_large_is_refused_and_the_next_is_taken() {
    let (mut world, _) = logging(Distance::Remote);
    let qos = Qos { user_data: vec![0; ANNOUNCEMENT_BYTES], ..keep_all() };
    let own = world.nodes[0].create_writer(topic(qos), Arc::new(Flags::default()));
    assert!(matches!(own, Err(ConfigError::Limit(_))));
    for (number, padding) in (1..).zip([960_000, 2_000_000, 959_000]) {
        let bytes = announcement(&world, number, padding);
        for part in fragments(EntityId::PUBLICATIONS_WRITER, number, 60_000, &bytes) {
            forge(&world, 1, &[part]);
        }
    }
    assert_eq!(world.nodes[1].remote_endpoints().len(), 1);
    assert_eq!(world.nodes[1].counters().refused_by_limit, 2);
    assert_logged_once(&mut world, "limit on announcement size");
}

#[test]
fn announcements_keep_a_bounded_number_of_addresses_and_unknown_parameters() {
    let mut world = World::new(0, Weather::lossy(0.0));
    world.add_on(&Vec::from_iter(0..20));
    world.add();
    let parameters = vec![Parameter { id: 0x3000, little_endian: true, value: Vec::new() }; 10_000];
    world.writer(0, EndpointConfig { parameters, ..topic(keep_all()) });
    world.run(ms(100));
    assert_eq!(world.nodes[1].participants()[0].data.locators.user.len(), LOCATORS);
    assert_eq!(world.nodes[1].remote_endpoints()[0].parameters.len(), OTHER_PARAMETERS);
}

#[test]
fn instances_past_the_limit_are_rejected_and_known_ones_go_on() {
    let (mut world, far) = logging(Distance::Direct);
    let config = EndpointConfig { keyed: true, ..topic(keep_last(1)) };
    let (writer, reader) = world.connect(far, config.clone(), config);
    let sample = world.sample(0, 8);
    let is_taken = |instance: &usize| {
        let key = Some(KeyHash((*instance as u128).to_le_bytes()));
        writer.write(&sample, WriteOptions { key, ..Default::default() }).unwrap();
        reader.take().is_some()
    };
    assert_eq!((0..INSTANCES + 3).filter(is_taken).count(), INSTANCES);
    assert!(is_taken(&0));
    assert_eq!(reader.take_status(Status::SampleRejected).total, 3);
    assert_logged_once(&mut world, "the reader's history is full");
}

/// The memory that one fragment of this size earns, once claims are no longer believed.
const PART: u32 = 60_000;
const EARNED: usize = 8 * PART as usize + SAMPLE_OVERHEAD;

/// Has new writers begin samples, all but their first, until node 1 refuses one. Each writer comes
/// with a reader of its own.
fn fill_reassembly_memory(world: &mut World) -> Vec<(Arc<Writer>, Arc<Reader>)> {
    let mut hoarders = Vec::new();
    while world.nodes[1].counters().refused_by_limit == 0 {
        let config = named(&hoarders.len().to_string(), keep_all());
        let (writer, reader) = world.connect(1, config.clone(), config);
        for sequence in 2..100 {
            let place = (0, PART, 8 * PART);
            forge(world, 1, &[fragment(writer.guid().entity, sequence, place, &[0; PART as _])]);
        }
        hoarders.push((writer, reader));
    }
    assert_eq!(hoarders.len(), REASSEMBLY_BYTES.div_ceil(98 * EARNED));
    // Crumbs take what is left.
    let last = hoarders[hoarders.len() - 1].0.guid().entity;
    (100..3000).for_each(|sequence| forge(world, 1, &[data(last, sequence, &[0; 8])]));
    hoarders
}

#[test]
fn full_reassembly_memory_stops_no_sample_that_would_free_some() {
    let (mut world, _) = logging(Distance::Remote);
    let config = named("lossy", best_effort(keep_all()));
    let (lossy, listener) = world.connect(1, config.clone(), config);
    let hoarders = fill_reassembly_memory(&mut world);
    assert_logged_once(&mut world, "limit on reassembly memory");

    let whole = world.sample(5, 1000);
    let (whole, entity) = (whole.as_slice().unwrap(), |writer: &Writer| writer.guid().entity);
    forge(&world, 1, &[data(entity(&lossy), 5, whole), data(entity(&hoarders[0].0), 1, whole)]);
    assert_eq!((take_all(&listener), take_all(&hoarders[0].1)), (vec![5], vec![5]));

    world.write(&hoarders[1].0, 6, 5 * MIB);
    world.run(ms(1000));
    assert_eq!(take_all(&hoarders[1].1), [6]);
}

#[test]
fn samples_that_do_not_fit_in_reassembly_memory_together_arrive_in_turn() {
    let (mut world, _) = logging(Distance::Remote);
    let writer = world.writer(0, topic(keep_all()));
    let readers = [(); 5].map(|()| world.reader(1, topic(keep_all())));
    let hoarders = fill_reassembly_memory(&mut world);
    world.nodes[1].delete_reader(&hoarders[0].1);
    world.network.lock().sent.clear();
    world.write(&writer, 7, 35 * MIB);
    world.run_until(ms(5000), || readers.iter().all(|reader| reader.unread() == 1));
    assert!(readers.iter().all(|reader| take_all(reader) == [7]));
    let (_, sent) = world.network.lock().sent[&(0, 1)];
    assert!(sent < readers.len() * 42 * MIB, "{} MiB: readers ask in vain", sent / MIB);
    assert_logged_once(&mut world, "limit on reassembly memory");
}

#[test]
fn samples_that_find_no_room_behind_a_missing_one_are_asked_for_again() {
    let (mut world, _) = logging(Distance::Remote);
    let config = topic(durable(keep_all()));
    let (writer, reader) = world.connect(1, config.clone(), config);
    let (sample, count) = (world.sample(1, 60_000), REORDER_BYTES as u32 / 60_000 + 50);
    let send = |sequence| data(writer.guid().entity, sequence, sample.as_slice().unwrap());
    (2..=count).chain([1]).for_each(|sequence| forge(&world, 1, &[send(sequence)]));
    let mut taken = take_all(&reader).len();
    assert!((count as usize - 60..count as usize - 40).contains(&taken), "{taken}");
    for _ in 0..count {
        writer.write(&sample, WriteOptions::default()).unwrap();
        world.run(ms(1));
    }
    world.run(ms(100));
    taken += take_all(&reader).len();
    assert_eq!(taken, count as usize);
}

#[test]
fn a_flood_of_requests_queues_a_bounded_number_of_repairs() {
    let mut world = World::two(0, Weather::lossy(0.0));
    let config = topic(durable(keep_all()));
    let (writer, reader) = world.connect(1, config.clone(), config);
    (0..256).for_each(|number| world.write(&writer, number, 8));
    world.run(ms(100));
    let request = |count| {
        let fields = [word(reader.guid().entity), word(writer.guid().entity), 0, 1, 256];
        submessage([6, 3], &[&fields[..], &[u32::MAX; 8], &[count]].concat(), &[])
    };
    forge(&world, 0, &Vec::from_iter((1000..2000).map(request)));
    world.run(ms(2000));
    assert_eq!(writer.traffic().repairs, REPAIRS as u64);
}

#[test]
fn a_full_backlog_refuses_a_reliable_write_and_drops_a_best_effort_one() {
    for distance in [Distance::Linked, Distance::Remote] {
        for qos in [keep_all(), best_effort(keep_all())] {
            let (mut world, far) = logging(distance);
            let (writer, reader) = world.connect(far, topic(qos.clone()), topic(qos.clone()));
            world.stopped.push(far);
            (0..64).for_each(|number| world.write(&writer, number, 8));
            let sample = world.sample(99, MIB);
            let write = |_: &_| writer.write(&sample, WriteOptions::default()).is_ok();
            let written = (0..40).take_while(write).count();
            if qos == keep_all() {
                assert!((16..=17).contains(&written), "{written}");
                world.stopped.clear();
                world.run_until(ms(5000), || reader.unread() == 64 + written);
            } else {
                assert!(written == 40 && (24..=25).contains(&writer.traffic().dropped));
                assert_logged_once(&mut world, "too much is waiting for a slow reader");
            }
        }
    }
}

#[test]
fn a_latched_keep_all_history_is_bounded() {
    let (world, _) = World::pair(Distance::Direct);
    let (writer, sample) = (world.writer(0, topic(durable(keep_all()))), world.sample(0, MIB));
    let write = || writer.write(&sample, WriteOptions::default());
    assert_eq!((0..2000).take_while(|_| write().is_ok()).count(), DURABLE_HISTORY_BYTES / MIB);
    assert_eq!(write(), Err(WriteError::HistoryFull));
}

#[test]
fn a_full_best_effort_reader_rejects_samples() {
    let (mut world, far) = logging(Distance::Direct);
    let (writer, reader) = world.connect(far, topic(keep_all()), topic(best_effort(keep_all())));
    let sample = world.sample(0, MIB);
    (0..70).for_each(|_| _ = writer.write(&sample, WriteOptions::default()).unwrap());
    assert_eq!((reader.unread(), reader.take_status(Status::SampleRejected).total), (64, 6));
    assert_logged_once(&mut world, "the reader's history is full");
}

/// Takes samples until there have been `count`, and checks that the reader gave up none.
#[track_caller]
fn assert_all_arrive(world: &mut World, reader: &Reader, count: usize) {
    let mut sequences = Vec::new();
    world.run_until(ms(5000), || {
        sequences.extend(std::iter::from_fn(|| reader.take()).map(|sample| sample.info.sequence));
        sequences.last() == Some(&(count as i64))
    });
    assert_eq!(sequences, Vec::from_iter(1..=count as i64));
}

#[test]
fn a_full_reliable_reader_loses_none_of_the_large_samples_that_were_on_their_way() {
    let stopped = (Distance::Linked, vec![6 * MIB; 40]);
    let uneven = (Distance::Remote, vec![64 * MIB, 8, 8, 64 * MIB]);
    for (distance, lengths) in [stopped, uneven] {
        let (mut world, far) = World::pair(distance);
        let (writer, reader) = world.connect(far, topic(keep_all()), topic(keep_all()));
        let large = world.sample(0, lengths[0]);
        for len in &lengths {
            let sample = if *len == 8 { world.sample(0, 8) } else { large.clone() };
            writer.write(&sample, WriteOptions::default()).unwrap();
            if distance == Distance::Remote {
                world.run(ms(1000));
            }
        }
        world.run(ms(100));
        assert_all_arrive(&mut world, &reader, lengths.len());
    }
}

#[test]
fn a_full_reliable_reader_asks_later_for_what_a_writer_that_does_not_wait_has_kept() {
    let (mut world, far) = World::pair(Distance::Remote);
    let (writer, reader) = world.connect(far, topic(keep_last(1000)), topic(keep_all()));
    let sample = world.sample(0, MIB);
    for _ in 0..140 {
        writer.write(&sample, WriteOptions::default()).unwrap();
        world.run(ms(10));
    }
    world.network.lock().sent.clear();
    world.run(ms(1000));
    assert!(world.network.lock().sent[&(0, 1)].1 < 10_000, "nothing is sent in vain");
    assert_all_arrive(&mut world, &reader, 140);
}

#[test]
fn replies_past_the_limit_push_out_the_oldest() {
    for is_matched in [true, false] {
        let (mut world, far) = logging(Distance::Remote);
        let (server, client) = (server(&world, 0), client(&world, far));
        world.run_until(ms(100), || client.is_available());
        client.send(&world.sample(0, 8)).unwrap();
        world.run(ms(100));
        let request = server.reader.take().unwrap().info.request;
        if !is_matched {
            world.nodes[far].delete_reader(&client.reader);
            world.run(ms(100));
        }
        let reply = world.sample(1, MIB);
        (0..100).for_each(|_| server.reply(request, &reply).unwrap());
        assert_eq!(server.writer.traffic().dropped, 100 - 64);
        assert_logged_once(&mut world, "dropped 1 sample(s)");
        world.run(ms(1000));
        assert_eq!(client.reader.unread(), if is_matched { 64 } else { 0 });
        world.run(ms(70_000));
        assert_eq!(server.writer.traffic().dropped, if is_matched { 100 - 64 } else { 100 });
    }
}

#[test]
fn a_filter_that_the_writer_cannot_use_is_left_to_its_reader() {
    let (mut world, far) = World::pair(Distance::Remote);
    let untyped = EndpointConfig { sample_type: None, ..topic(keep_all()) };
    let filtered = EndpointConfig { filter: multiples_of("2"), ..topic(keep_all()) };
    let (writer, reader) = world.connect(far, untyped, filtered);
    (1..5).for_each(|number| world.write(&writer, number, 64));
    world.run(ms(10));
    assert_eq!(take_all(&reader), [2, 4]);
}

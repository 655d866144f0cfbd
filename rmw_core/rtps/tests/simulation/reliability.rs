use crate::world::*;
use petrel_rtps::*;
use std::sync::Arc;

fn storm(loss: f32) -> Weather {
    Weather { duplication: 0.1, jitter: ms(3), ..Weather::lossy(loss) }
}

#[test]
fn keep_all_delivers_everything_once_and_in_order_whatever_the_weather() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut world = World::two(seed, storm([0.0, 0.05, 0.15, 0.3][seed as usize % 4]));
        let (writer, reader) = world.connect(1, topic(keep_all()), topic(keep_all()));
        for number in 0..200 {
            let len = [8, 64, 1300, 1400, 3000, 40_000][random.usize(..6)] + 4 * random.usize(..30);
            world.write(&writer, number, len);
            world.run(ms(random.u64(..3)));
        }
        world.run_until(ms(60_000), || reader.unread() >= 200);
        world.run(ms(1000));
        assert_eq!(take_all(&reader), Vec::from_iter(0..200), "seed {seed}");
        assert_eq!(reader.traffic().lost, 0, "seed {seed}");
    }
}

#[test]
fn late_joiners_get_the_history_that_they_ask_for() {
    for distance in EVERY_DISTANCE {
        let (mut world, far) = World::pair(distance);
        world.network.lock().weather = storm(0.2);
        let writer = world.writer(0, topic(durable(keep_last(3))));
        (0..5).for_each(|number| world.write(&writer, number, 5000));
        let mut readers = Vec::new();
        for qos in [keep_all(), durable(keep_all()), durable(keep_all()), keep_all()] {
            readers.push(world.reader(far, topic(qos)));
            world.run(ms(5000));
        }
        world.write(&writer, 5, 64);
        world.run(ms(5000));
        let taken: Vec<_> = readers.iter().map(|reader| take_all(reader)).collect();
        assert_eq!(taken, [vec![5], vec![2, 3, 4, 5], vec![2, 3, 4, 5], vec![5]], "{distance:?}");
        assert!(readers.iter().all(|reader| reader.traffic().lost == 0), "{distance:?}");
    }
}

#[test]
fn history_on_its_way_reaches_only_the_readers_that_ask_for_it() {
    for distance in EVERY_DISTANCE {
        for first in 0..4 {
            let (mut world, far) = World::pair(distance);
            world.network.lock().weather.rate = Some(1_000_000);
            let writer = world.writer(0, topic(durable(keep_all())));
            (0..20).for_each(|number| world.write(&writer, number, 50_000));
            world.run(ms(1000));
            let kinds =
                [keep_all(), best_effort(keep_all())].map(|qos| [durable(qos.clone()), qos]);
            let kinds = kinds.iter().flatten().cycle().skip(first).take(4);
            let readers: Vec<_> = kinds.map(|qos| world.reader(far, topic(qos.clone()))).collect();
            world.run(ms(5000));
            world.write(&writer, 20, 64);
            world.run(ms(1000));
            for reader in readers {
                let qos = &reader.data().qos;
                let start = if qos.durability == Durability::Volatile { 20 } else { 0 };
                let case = (distance, first, qos.reliability, qos.durability);
                assert_eq!(take_all(&reader), Vec::from_iter(start..=20), "{case:?}");
            }
        }
    }
}

#[test]
fn a_sample_travels_once_for_all_readers_of_a_participant() {
    let mut world = World::two(0, Weather::lossy(0.0));
    let (writer, first) = world.connect(1, topic(keep_all()), topic(keep_all()));
    let second = world.reader(1, topic(best_effort(keep_all())));
    world.run(ms(100));
    world.network.lock().sent.clear();
    world.write(&writer, 7, 1_000_000);
    world.run(ms(100));
    assert_eq!((take_all(&first), take_all(&second)), (vec![7], vec![7]));
    assert!(world.network.lock().sent[&(0, 1)].1 < 1_100_000);
}

#[test]
fn best_effort_never_repeats_or_reorders_and_counts_what_it_loses() {
    let mut world = World::two(3, storm(0.2));
    let qos = best_effort(keep_all());
    let (writer, reader) = world.connect(1, topic(qos.clone()), topic(qos));
    for number in 0..1000 {
        world.write(&writer, number, if number % 10 == 0 { 4000 } else { 64 });
        world.run(ms(1));
    }
    world.run(ms(1000));
    let taken = take_all(&reader);
    assert!(taken.len() > 400 && taken.windows(2).all(|pair| pair[0] < pair[1]));
    let span = taken[taken.len() - 1] - taken[0] + 1;
    assert_eq!(reader.take_status(Status::SampleLost).total, i64::from(span) - taken.len() as i64);
}

#[test]
fn a_burst_beyond_the_writers_depth_reaches_a_deeper_reader() {
    for distance in EVERY_DISTANCE {
        let (mut world, far) = World::pair(distance);
        let (writer, reader) = world.connect(far, topic(keep_last(1)), topic(keep_last(5000)));
        (0..5000).for_each(|number| world.write(&writer, number, 64));
        world.run(ms(1000));
        assert_eq!(take_all(&reader), Vec::from_iter(0..5000), "{distance:?}");
    }
}

#[test]
fn a_full_keep_all_reader_holds_its_writer_back_and_loses_nothing() {
    for distance in EVERY_DISTANCE {
        let (mut world, far) = World::pair(distance);
        let limits = ResourceLimits { max_samples: Some(10), ..Default::default() };
        let flags = Arc::new(Flags::default());
        let qos = Qos { limits, ..keep_all() };
        let writer = world.nodes[0].create_writer(topic(qos.clone()), flags.clone()).unwrap();
        let reader = world.reader(far, topic(qos));
        world.run(ms(100));
        let (mut taken, mut refusals) = (Vec::new(), 0);
        for number in 0..300 {
            while writer.write(&world.sample(number, 64), WriteOptions::default()).is_err() {
                refusals += 1;
                assert!(reader.unread() <= 10);
                world.run_until(ms(2000), || {
                    taken.extend(take_all(&reader));
                    flags.has(Status::Writable)
                });
            }
            world.run(ms(1));
        }
        world.run_until(ms(2000), || {
            taken.extend(take_all(&reader));
            taken.len() >= 300
        });
        assert_eq!(taken, Vec::from_iter(0..300), "{distance:?}");
        assert!(refusals > 0, "{distance:?}");
    }
}

#[test]
fn a_full_durable_history_is_an_error_and_no_wait() {
    let (world, _) = World::pair(Distance::Direct);
    let limits = ResourceLimits { max_samples: Some(1), ..Default::default() };
    let writer = world.writer(0, topic(durable(Qos { limits, ..keep_all() })));
    world.write(&writer, 0, 64);
    assert_eq!(
        writer.write(&world.sample(1, 64), WriteOptions::default()),
        Err(WriteError::HistoryFull)
    );
}

#[test]
fn acknowledgment_waits_for_the_readers_process() {
    for distance in [Distance::Linked, Distance::Remote] {
        let (mut world, far) = World::pair(distance);
        let flags = Arc::new(Flags::default());
        let writer = world.nodes[0].create_writer(topic(keep_all()), flags.clone()).unwrap();
        let reader = world.reader(far, topic(keep_all()));
        world.run(ms(100));
        assert!(writer.request_acknowledgment());
        world.stopped.push(far);
        world.write(&writer, 1, 64);
        assert!(!writer.request_acknowledgment());
        world.run(ms(2000));
        assert!(!flags.has(Status::Acknowledged));
        world.stopped.clear();
        world.run_until(ms(1000), || flags.has(Status::Acknowledged));
        assert_eq!(take_all(&reader), [1]);
    }
}

#[test]
fn a_sample_larger_than_its_first_reservation_arrives() {
    let mut world = World::two(0, Weather::lossy(0.01));
    let (writer, reader) = world.connect(1, topic(keep_last(1)), topic(keep_last(1)));
    world.write(&writer, 9, 20 << 20);
    world.run_until(ms(5000), || reader.unread() == 1);
    assert_eq!(take_all(&reader), [9]);
}

#[test]
fn all_falls_silent_once_it_is_acknowledged() {
    let mut world = World::two(0, Weather::lossy(0.0));
    let (writer, _reader) = world.connect(1, topic(keep_all()), topic(keep_all()));
    world.write(&writer, 1, 64);
    world.run(ms(5000));
    world.network.lock().sent.clear();
    world.run(ms(30_000));
    assert_eq!(world.network.lock().sent[&(0, 1)].0, 20, "two announcements in three seconds");
}

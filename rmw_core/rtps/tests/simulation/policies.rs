//! Each policy means the same at every distance.

use crate::world::*;
use petrel_rtps::*;

#[test]
fn a_reader_keeps_the_newest_and_counts_the_rest() {
    for distance in EVERY_DISTANCE {
        let (mut world, far) = World::pair(distance);
        let (writer, reader) = world.connect(far, topic(keep_all()), topic(keep_last(3)));
        (0..10).for_each(|number| world.write(&writer, number, 64));
        world.run(ms(10));
        assert_eq!((take_all(&reader), reader.traffic().overwritten), (vec![7, 8, 9], 7));
    }
}

#[test]
fn each_period_without_a_sample_misses_the_deadline() {
    for distance in EVERY_DISTANCE {
        let (mut world, far) = World::pair(distance);
        let qos = Qos { deadline: ms(100), ..keep_all() };
        let (writer, reader) = world.connect(far, topic(qos.clone()), topic(qos));
        for number in 0..10 {
            world.run(ms(90));
            world.write(&writer, number, 64);
        }
        world.run(ms(350));
        assert_eq!(writer.take_status(Status::DeadlineMissed).total_change, 3, "{distance:?}");
        assert_eq!(reader.take_status(Status::DeadlineMissed).total_change, 3, "{distance:?}");
        assert_eq!(reader.take_status(Status::DeadlineMissed).total_change, 0);
    }
}

#[test]
fn a_lifespan_runs_from_the_write_also_for_late_joiners() {
    for distance in EVERY_DISTANCE {
        let (mut world, far) = World::pair(distance);
        let writer = world.writer(0, topic(Qos { lifespan: ms(1000), ..durable(keep_all()) }));
        for number in 0..3 {
            world.write(&writer, number, 64);
            world.run(ms(400));
        }
        let reader = world.reader(far, topic(durable(keep_all())));
        world.run(ms(100));
        assert_eq!(reader.unread(), 2, "{distance:?}");
        world.run(ms(200));
        assert_eq!(take_all(&reader), [2], "{distance:?}");
    }
}

#[test]
fn manual_liveliness_is_lost_and_regained() {
    for distance in EVERY_DISTANCE {
        for liveliness in [Liveliness::ManualByTopic, Liveliness::ManualByParticipant] {
            let (mut world, far) = World::pair(distance);
            let qos = Qos { liveliness, lease_duration: ms(100), ..keep_all() };
            let (writer, reader) = world.connect(far, topic(qos.clone()), topic(qos));
            let node = world.nodes[0].clone();
            let assert = || match liveliness {
                Liveliness::ManualByTopic => writer.assert_liveliness(),
                _ => node.assert_liveliness(),
            };
            let state = || {
                let seen = reader.take_status(Status::Liveliness);
                (writer.take_status(Status::Liveliness).total, seen.current, seen.total)
            };
            for _ in 0..10 {
                assert();
                world.run(ms(60));
                assert_eq!(state(), (0, 1, 0), "{distance:?} {liveliness:?}");
            }
            world.run(ms(200));
            assert_eq!(state(), (1, 0, 1), "{distance:?} {liveliness:?}");
            world.write(&writer, 1, 64);
            world.run(ms(10));
            assert_eq!(state(), (1, 1, 0), "{distance:?} {liveliness:?}");
        }
    }
}

#[test]
fn automatic_liveliness_lasts_as_long_as_the_process_runs() {
    for distance in [Distance::Linked, Distance::Remote] {
        let (mut world, far) = World::pair(distance);
        let qos = Qos { lease_duration: ms(100), ..keep_all() };
        let (_writer, reader) = world.connect(far, topic(qos.clone()), topic(qos));
        reader.take_status(Status::Liveliness);
        for (stopped, alive, change) in [(vec![], 1, 0), (vec![0], 0, -1), (vec![], 1, 1)] {
            world.stopped = stopped;
            world.run(ms(2000));
            let seen = reader.take_status(Status::Liveliness);
            assert_eq!((seen.current, seen.current_change), (alive, change), "{distance:?}");
        }
    }
}

#[test]
fn the_shortest_lease_is_kept_up_until_its_last_writer_has_gone() {
    let (mut world, far) = World::pair(Distance::Remote);
    let leased = |lease| topic(Qos { lease_duration: ms(lease), ..keep_all() });
    let (short, reader) = world.connect(far, leased(100), leased(4000));
    let (twin, _long) = (world.writer(0, leased(100)), world.writer(0, leased(4000)));
    for (writer, alive, rates) in [(short, 2, 40..200), (twin, 1, 1..10)] {
        world.nodes[0].delete_writer(&writer);
        world.run(ms(3000));
        world.network.lock().sent.clear();
        world.run(ms(1000));
        assert_eq!(reader.take_status(Status::Liveliness).current, alive);
        let datagrams = world.network.lock().sent[&(0, far)].0;
        assert!(rates.contains(&datagrams), "{datagrams} datagrams a second");
    }
}

#[test]
fn filtered_samples_do_not_travel_and_are_not_lost() {
    for distance in EVERY_DISTANCE {
        let (mut world, far) = World::pair(distance);
        let filtered = EndpointConfig { filter: multiples_of("10"), ..topic(keep_all()) };
        let (writer, reader) = world.connect(far, topic(keep_all()), filtered);
        world.network.lock().weather = Weather::lossy(0.2);
        (1..=30).for_each(|number| world.write(&writer, number, 100_000));
        world.run(ms(3000));
        assert_eq!(take_all(&reader), [10, 20, 30]);
        assert!(world.network.lock().sent.get(&(0, 1)).map_or(0, |sent| sent.1) < 600_000);
        assert!(world.nodes[far].set_filter(&reader, multiples_of("?")).is_err());
        world.nodes[far].set_filter(&reader, multiples_of("3")).unwrap();
        world.run(ms(3000));
        (31..=40).for_each(|number| world.write(&writer, number, 64));
        world.run(ms(3000));
        assert_eq!((take_all(&reader), reader.traffic().lost), (vec![33, 36, 39], 0));
    }
}

#[test]
fn the_time_based_filter_thins_a_stream() {
    for distance in EVERY_DISTANCE {
        let (mut world, far) = World::pair(distance);
        let thinned = Qos { minimum_separation: ms(95), ..keep_all() };
        let (writer, reader) = world.connect(far, topic(keep_all()), topic(thinned));
        world.busy.push(far);
        for number in 0..35 {
            world.write(&writer, number, 64);
            world.run(ms(10));
        }
        assert_eq!(take_all(&reader), [0, 10, 20, 30]);
    }
}

#[test]
fn a_busy_application_sees_several_writers_in_the_order_of_their_writes() {
    let (mut world, first) = World::pair(Distance::Linked);
    let second = world.add_linked_to(0);
    world.link(first, second);
    let reader = world.reader(0, topic(keep_last(10)));
    let writers = [first, second].map(|node| world.writer(node, topic(keep_last(10))));
    world.run(ms(10));
    world.busy.push(0);
    for (number, writer) in [(0, 1), (1, 0), (2, 1)] {
        world.write(&writers[writer], number, 64);
        world.run(ms(10));
    }
    world.busy.clear();
    world.run(ms(10));
    assert_eq!(take_all(&reader), [0, 1, 2]);
}

#[test]
fn a_reader_may_ignore_its_own_participant() {
    let (mut world, far) = World::pair(Distance::Linked);
    let reader = world.reader(0, EndpointConfig { ignore_local: true, ..topic(keep_all()) });
    let writers = [0, far].map(|node| world.writer(node, topic(keep_all())));
    world.run(ms(10));
    world.write(&writers[0], 1, 64);
    world.write(&writers[1], 2, 64);
    world.run(ms(10));
    assert_eq!(take_all(&reader), [2]);
}

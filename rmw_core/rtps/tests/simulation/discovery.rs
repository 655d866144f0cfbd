use crate::world::*;
use petrel_rtps::*;
use std::sync::Arc;

#[test]
fn a_crowd_finds_every_endpoint_under_loss() {
    let mut world = World::new(5, Weather { jitter: ms(2), ..Weather::lossy(0.3) });
    for _ in 0..6 {
        let node = world.add();
        for index in 0..50 {
            world.writer(node, named(&format!("{node}/{index}"), Qos::default()));
            world.reader(node, named(&format!("{}/{index}", (node + 1) % 6), Qos::default()));
        }
    }
    world.run(ms(15_000));
    for node in &world.nodes {
        assert_eq!((node.participants().len(), node.remote_endpoints().len()), (5, 500));
        assert!(node.readers().iter().all(|reader| reader.matched_count() == 1));
        assert_eq!(node.counters(), Counters::default());
    }
}

#[test]
fn every_port_is_tried_at_once_and_then_every_nine_seconds() {
    let mut world = World::new(0, Weather::lossy(0.0));
    let start = world.now();
    world.add();
    world.run(ms(20_000));
    let announced = std::mem::take(&mut world.network.lock().announced);
    let times = |least| -> Vec<_> {
        let wide = announced.iter().filter(|(_, spread)| *spread >= least);
        wide.map(|(at, _)| (*at - start).as_millis()).collect()
    };
    assert_eq!(times(Spread::Everywhere), [0, 100, 8000, 17_000]);
    assert_eq!(times(Spread::StaticRanges), [0, 100, 300, 2000, 8000, 17_000]);
    assert_eq!(times(Spread::Usual)[..8], [0, 100, 300, 700, 1200, 2000, 5000, 8000]);
}

#[test]
fn flushes_get_rarer_as_a_participant_gets_more_endpoints() {
    let flushes_in_100_ms = |endpoints| {
        let mut world = World::new(0, Weather::lossy(0.0));
        let node = world.add();
        for index in 0..endpoints {
            world.writer(node, named(&index.to_string(), Qos::default()));
        }
        let is_due = |_: &u32| {
            world.nodes[node].request_flush();
            let later = world.now() + ms(1);
            world.network.lock().now = later;
            world.nodes[node].flush_is_due()
        };
        (0..100).filter(is_due).count()
    };
    assert_eq!(flushes_in_100_ms(10), 100);
    assert!((5..=10).contains(&flushes_in_100_ms(5000)));
}

#[test]
fn a_participant_comes_before_its_endpoints_and_goes_after_them() {
    for distance in [Distance::Linked, Distance::Remote] {
        let (mut world, far) = World::pair(distance);
        let writer = world.writer(0, topic(Qos { user_data: b"a=b;".to_vec(), ..keep_last(7) }));
        world.run(ms(10));
        world.nodes[0].close();
        world.cut_links();
        world.run(ms(10));
        use DiscoveryEvent::*;
        let [ParticipantFound(node), EndpointFound(found), EndpointLost(lost), ParticipantLost(_)] =
            &world.events[far][..]
        else {
            panic!("{:?}", world.events[far]);
        };
        assert_eq!((node, found, *lost), (&world.nodes[0].data(), &writer.data(), writer.guid()));
    }
}

#[test]
fn every_deletion_in_a_row_is_seen() {
    for distance in [Distance::Linked, Distance::Remote] {
        let (mut world, far) = World::pair(distance);
        let writers = [(); 3].map(|()| world.writer(0, topic(keep_all())));
        let readers = [(); 3].map(|()| world.reader(0, topic(keep_all())));
        world.run(ms(10));
        assert_eq!(world.nodes[far].remote_endpoints().len(), 6);
        writers.iter().for_each(|writer| world.nodes[0].delete_writer(writer));
        readers.iter().for_each(|reader| world.nodes[0].delete_reader(reader));
        world.run(ms(10));
        assert!(world.nodes[far].remote_endpoints().is_empty());
    }
}

#[test]
fn a_silent_participant_is_lost_when_its_lease_ends() {
    let mut world = World::two(0, Weather::lossy(0.0));
    let (writer, _) = world.connect(1, topic(keep_all()), topic(keep_all()));
    world.stopped.push(1);
    let silence = world.run_until(ms(21_000), || writer.matched_count() == 0);
    assert!(silence > ms(19_000));
}

#[test]
fn refused_matches_are_counted_on_both_sides_with_their_cause() {
    for distance in EVERY_DISTANCE {
        let (mut world, far) = World::pair(distance);
        let writer = world.writer(0, topic(best_effort(Qos::default())));
        let strict = world.reader(far, topic(Qos::default()));
        let relaxed = best_effort(Qos::default());
        let other_type = world
            .reader(far, EndpointConfig { type_name: "Other".into(), ..topic(relaxed.clone()) });
        let apart = world.reader(far, topic(Qos { partitions: vec!["x".into()], ..relaxed }));
        world.run(ms(10_000));
        for counts in [
            writer.take_status(Status::IncompatibleQos),
            strict.take_status(Status::IncompatibleQos),
        ] {
            assert_eq!((counts.total, counts.last_policy), (1, Some(Policy::Reliability)));
        }
        assert_eq!(writer.take_status(Status::IncompatibleType).total, 1);
        assert_eq!(other_type.take_status(Status::IncompatibleType).last_peer, writer.guid());
        assert_eq!(writer.matched_count() + apart.matched_count(), 0);
    }
}

#[test]
fn what_is_ignored_or_vetoed_does_not_match() {
    let ways: [fn(&Participant, Guid); 3] = [
        |node, reader| node.ignore_participant(reader.prefix),
        |node, reader| node.ignore_endpoint(reader),
        |node, _| node.ignore_topic("numbers"),
    ];
    for ignore in ways {
        let mut world = World::two(0, Weather::lossy(0.0));
        let (writer, reader) = world.connect(1, topic(keep_all()), topic(keep_all()));
        let vetoing =
            world.writer(0, EndpointConfig { veto: Some(Arc::new(|_| true)), ..topic(keep_all()) });
        assert_eq!(vetoing.matched_count(), 0);
        ignore(&world.nodes[0], reader.guid());
        world.run(ms(10_000));
        assert_eq!(writer.matched_count(), 0);
    }
}

#[test]
fn deleted_endpoints_and_closed_participants_leave_nothing_behind() {
    for distance in EVERY_DISTANCE {
        let (mut world, far) = World::pair(distance);
        let (writer, reader) =
            world.connect(far, topic(durable(keep_all())), topic(durable(keep_all())));
        world.write(&writer, 1, 64);
        world.nodes[0].delete_writer(&writer);
        world.nodes[far].delete_reader(&reader);
        let endpoints = (Arc::downgrade(&writer), Arc::downgrade(&reader));
        drop((writer, reader));
        world.run(ms(2000));
        assert_eq!((endpoints.0.strong_count(), endpoints.1.strong_count()), (0, 0));
        assert!(world.nodes.iter().all(|node| node.remote_endpoints().is_empty()));
        world.connect(far, topic(keep_all()), topic(keep_all()));
        world.nodes.iter().for_each(|node| node.close());
        let network = Arc::downgrade(&world.network);
        drop(world);
        assert_eq!(network.strong_count(), 0, "{distance:?}");
    }
}

#[test]
fn bad_configurations_are_refused_with_their_cause() {
    let (world, _) = World::pair(Distance::Direct);
    let refusal = |config| {
        let result = world.nodes[0].create_reader(config, Arc::new(Flags::default()));
        result.err().unwrap().to_string()
    };
    assert!(refusal(topic(keep_last(0))).contains("depth is 0"));
    assert!(refusal(topic(Qos { user_data: vec![0; 70_000], ..keep_all() })).contains("60,000"));
    assert!(refusal(EndpointConfig { filter: multiples_of("x"), ..topic(keep_all()) })
        .contains("not a number"));
}

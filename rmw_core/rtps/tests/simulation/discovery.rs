use crate::forgery::{data, forge, fragments, submessage};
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

/// An announcement of node 1, with the given lease in 1/256 s and set of built-in endpoints.
fn announcement(world: &World, vendor: VendorId, lease: u64, endpoints: u32) -> Vec<u8> {
    let parameter = |id, words: &[u32], rest: &[u8]| submessage([id, 0], words, rest);
    let guid = world.nodes[1].prefix().with(EntityId::PARTICIPANT).to_bytes();
    let locator = |id, port| parameter(id, &[1, port, 0, 0, 0], &[10, 0, 0, 1]);
    let list = [
        vec![0, 3, 0, 0],
        parameter(0x50, &[], &guid),
        parameter(0x16, &[u16::from_le_bytes(vendor.0).into()], &[]),
        parameter(0x02, &[(lease >> 8) as u32, (lease as u32) << 24], &[]),
        parameter(0x58, &[endpoints], &[]),
        locator(0x32, 7410),
        locator(0x31, 7411),
        parameter(0x01, &[], &[]),
    ];
    list.concat()
}

fn announce(world: &World, vendor: VendorId, lease: u64, endpoints: u32) {
    let bytes = announcement(world, vendor, lease, endpoints);
    forge(world, 0, &[data(EntityId::SPDP_WRITER, 1, &bytes)]);
}

#[test]
fn an_announcement_that_its_farewell_has_overtaken_brings_nobody_back() {
    for was_known in [true, false] {
        let mut world = World::two(0, Weather::lossy(0.0));
        world.run(ms(if was_known { 10 } else { 0 }));
        if !was_known {
            world.stopped.push(1);
        }
        world.nodes[1].close();
        world.run(ms(10));
        announce(&world, VendorId::PETREL, 20 << 8, 0xc3f);
        assert!(world.nodes[0].participants().is_empty());
        // By now it has started again, with the same prefix.
        world.run(ms(1000));
        announce(&world, VendorId::PETREL, 20 << 8, 0xc3f);
        assert_eq!(world.nodes[0].participants().len(), 1);
    }
}

#[test]
fn built_in_endpoints_that_a_peer_announces_later_are_matched() {
    let mut world = World::two(0, Weather::lossy(0.0));
    announce(&world, VendorId::PETREL, 20 << 8, 0b11);
    world.connect(1, topic(keep_all()), topic(keep_all()));
}

#[test]
fn one_peers_short_lease_does_not_hasten_the_calls_to_a_lost_one() {
    let mut world = World::two(0, Weather::lossy(0.0));
    world.stopped.push(1);
    let lost = world.add();
    world.run(ms(100));
    world.stopped.push(lost);
    world.run(ms(25_000));
    world.network.lock().sent.clear();
    for _ in 0..180 {
        announce(&world, VendorId::CYCLONE, 25, 0b11);
        world.run(ms(50));
    }
    // One a second, and three that went to everyone.
    assert_eq!(world.network.lock().sent[&(0, lost)].0, 9 + 3);
}

#[test]
fn a_peer_that_never_lost_us_learns_of_the_deletions_that_it_missed() {
    for (has_route, seconds) in [(true, 30), (false, 30), (true, 700)] {
        let mut world = World::two(0, Weather::lossy(0.0));
        let (writer, reader) = world.connect(1, topic(keep_all()), topic(keep_all()));
        world.set_weather(1, 0, Weather::DOWN);
        world.network.lock().opens_no_path = !has_route;
        world.move_to(0, &[address(0, 0)]);
        world.run(ms(25_000));
        world.nodes[0].delete_writer(&writer);
        world.run(ms(seconds * 1000));
        assert_eq!((world.nodes[0].participants().len(), reader.matched_count()), (0, 1));
        world.network.lock().opens_no_path = false;
        world.network.lock().local_weather.clear();
        world.run(ms(5000));
        assert_eq!(reader.matched_count(), 0, "{has_route}, {seconds} s");
    }
}

#[test]
fn a_peer_that_was_met_while_descriptors_were_short_is_reached_later() {
    let mut world = World::two(0, Weather::lossy(0.0));
    world.network.lock().opens_no_path = true;
    world.run(ms(5000));
    world.network.lock().opens_no_path = false;
    let (writer, reader) = world.connect(1, topic(keep_all()), topic(keep_all()));
    world.write(&writer, 7, 64);
    world.run(ms(10));
    assert_eq!(take_all(&reader), [7]);
}

#[test]
fn a_dead_peer_with_an_endless_lease_does_not_keep_up_the_burst_after_a_move() {
    let mut world = World::two(0, Weather::lossy(0.0));
    world.stopped.push(1);
    announce(&world, VendorId::FAST_DDS, (i32::MAX as u64) << 8, 0xc3f);
    world.move_to(0, &[address(0, 9)]);
    world.run(ms(60_000));
    world.network.lock().announced.clear();
    world.run(ms(30_000));
    assert_eq!(world.nodes[0].participants().len(), 1);
    assert_eq!(world.network.lock().announced.len(), 10);
}

#[test]
fn a_participant_that_announces_itself_in_fragments_is_found() {
    let world = World::two(0, Weather::lossy(0.0));
    let mut bytes = announcement(&world, VendorId::CYCLONE, 10 << 8, 0b11);
    bytes.splice(4..4, submessage([0x2c, 0], &[3000], &[7; 3000]));
    for fragment in fragments(EntityId::SPDP_WRITER, 1, 1344, &bytes).into_iter().rev() {
        assert!(world.nodes[0].participants().is_empty());
        forge(&world, 0, &[fragment]);
    }
    assert_eq!(world.nodes[0].participants()[0].data.user_data, [7; 3000]);
    assert_eq!(world.nodes[0].counters(), Counters::default());
}

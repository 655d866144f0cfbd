use crate::world::*;
use petrel_rtps::*;
use std::time::Duration;

/// Takes what has come, and notes each sample's number and age.
fn collect(reader: &Reader, ages: &mut Vec<(u32, Duration)>) {
    while let Some(sample) = reader.take() {
        let age = sample.info.reception_timestamp.0 - sample.info.source_timestamp.0;
        ages.push((number_of(&sample), Duration::from_nanos(age as u64)));
    }
}

#[test]
fn megabyte_samples_cross_a_lossy_link_promptly() {
    for (loss, most) in [(0.01, ms(20)), (0.05, ms(70))] {
        let mut world = World::two(1, Weather { rate: Some(250_000_000), ..Weather::lossy(loss) });
        let (writer, reader) = world.connect(1, topic(keep_last(10)), topic(keep_last(10)));
        let mut ages = Vec::new();
        for number in 0..100 {
            world.write(&writer, number, 1 << 20);
            world.run(ms(100));
            collect(&reader, &mut ages);
        }
        assert_eq!(ages.len(), 100);
        ages.sort_by_key(|(_, age)| *age);
        assert!(ages[98].1 < most, "p99 age {:?} at loss {loss}", ages[98].1);
        let sent = world.network.lock().sent[&(0, 1)].1 as f32;
        assert!(sent < (100 << 20) as f32 * (1.1 + 2.0 * loss), "{sent} bytes");
    }
}

#[test]
fn a_slow_link_carries_whole_recent_frames_beside_a_prompt_small_topic() {
    const RATE: u64 = 2_500_000;
    for (frames, delay) in
        [(keep_last(1), ms(10)), (best_effort(keep_last(1)), ms(10)), (keep_last(1), ms(50))]
    {
        let mut world = World::two(2, Weather { rate: Some(RATE), delay, ..Weather::default() });
        let camera = world.connect(1, named("camera", frames.clone()), named("camera", frames));
        let pose = world.connect(1, named("pose", keep_last(10)), named("pose", keep_last(10)));
        let (mut pictures, mut poses) = (Vec::new(), Vec::new());
        let picture = world.sample(0, 6_000_000);
        for tick in 0..3000 {
            if tick % 3 == 0 {
                camera.0.write(&picture, WriteOptions::default()).unwrap();
            }
            if tick % 2 == 0 {
                world.write(&pose.0, tick / 2, 100);
            }
            world.run(ms(10));
            collect(&camera.1, &mut pictures);
            collect(&pose.1, &mut poses);
        }
        assert!(pictures.len() as u64 * 6_000_000 >= RATE * 30 * 3 / 4, "{}", pictures.len());
        assert!(pictures.iter().all(|(_, age)| *age < ms(3200) + 30 * delay), "{pictures:?}");
        assert!(poses.len() > 1490 && poses.iter().all(|(_, age)| *age < delay + ms(90)));
    }
}

#[test]
fn a_stopped_reader_holds_back_nobody_and_resumes_with_the_newest() {
    let mut world = World::two(0, Weather::lossy(0.0));
    let places = [1, world.add_linked_to(0), 0, world.add(), world.add_linked_to(0)];
    let writer = world.writer(0, topic(keep_last(5)));
    let readers = places.map(|node| world.reader(node, topic(keep_last(1000))));
    world.run(ms(100));
    world.stopped = places[..2].to_vec();
    for number in 0..500 {
        world.write(&writer, number, 20_000);
        world.run(ms(10));
    }
    for reader in &readers[2..] {
        assert_eq!(take_all(reader), Vec::from_iter(0..500));
    }
    world.run(ms(1000));
    world.stopped.clear();
    world.run(ms(2000));
    for reader in &readers[..2] {
        let taken = take_all(reader);
        assert!(taken.len() < 100 && taken.ends_with(&[495, 496, 497, 498, 499]), "{taken:?}");
        assert_eq!(reader.take_status(Status::SampleLost).total, 500 - taken.len() as i64);
    }
}

#[test]
fn data_resumes_after_a_partition_without_repeats() {
    let cuts: [&[(usize, usize)]; 3] = [&[(0, 1)], &[(1, 0)], &[(0, 1), (1, 0)]];
    for (seconds, cut) in [5, 60].into_iter().flat_map(|seconds| cuts.map(|cut| (seconds, cut))) {
        for qos in [keep_last(10), durable(keep_last(1000)), best_effort(keep_last(10))] {
            let mut world = World::two(0, Weather::lossy(0.0));
            let (writer, reader) = world.connect(1, topic(qos.clone()), topic(qos.clone()));
            let (healed, mut taken) = (10 + seconds * 10, Vec::new());
            for tick in 0..healed + 30 {
                let weather =
                    if (10..healed).contains(&tick) { Weather::DOWN } else { Weather::lossy(0.0) };
                cut.iter().for_each(|(from, to)| world.set_weather(*from, *to, weather));
                world.write(&writer, tick, 64);
                world.run(ms(100));
                taken.extend(take_all(&reader));
            }
            let case = format!("{seconds} s, {cut:?}, {qos:?}: {taken:?}");
            assert!(taken.windows(2).all(|pair| pair[0] < pair[1]), "{case}");
            assert!(taken.ends_with(&Vec::from_iter(healed + 20..healed + 30)), "{case}");
        }
    }
}

#[test]
fn a_reader_may_ask_for_the_history_again_when_a_lost_writer_returns() {
    for back in [Weather::DOWN, Weather::lossy(0.0)] {
        let mut world = World::two(0, Weather::lossy(0.0));
        let config = topic(durable(keep_last(1)));
        let (writer, once) = world.connect(1, config.clone(), config.clone());
        let again = world.reader(1, EndpointConfig { repeat_on_return: true, ..config });
        world.write(&writer, 7, 64);
        world.run(ms(100));
        assert_eq!([&once, &again].map(|reader| take_all(reader)), [[7], [7]]);
        world.set_weather(0, 1, Weather::DOWN);
        world.set_weather(1, 0, back);
        world.run(ms(60_000));
        world.network.lock().local_weather.clear();
        world.run(ms(3000));
        assert_eq!((take_all(&once), take_all(&again)), (vec![], vec![7]));
    }
}

#[test]
fn a_long_durable_history_does_not_block_its_writer_after_a_partition() {
    let mut world = World::two(0, Weather::lossy(0.0));
    let (writer, reader) =
        world.connect(1, topic(durable(keep_all())), topic(durable(keep_last(1))));
    for number in 0..20 {
        world.write(&writer, number, 1 << 20);
        world.run(ms(50));
    }
    for (weather, time) in [(Weather::DOWN, 30_000), (Weather::lossy(0.0), 5000)] {
        world.network.lock().weather = weather;
        world.run(ms(time));
    }
    world.write(&writer, 20, 64);
    world.run(ms(10));
    assert_eq!((take_all(&reader), reader.traffic().samples), (vec![20], 21));
}

#[test]
fn a_peer_that_never_lost_us_learns_what_was_deleted_meanwhile() {
    let mut world = World::two(0, Weather::lossy(0.0));
    let (writer, reader) = world.connect(1, topic(keep_all()), topic(keep_all()));
    world.set_weather(1, 0, Weather::DOWN);
    world.run(ms(30_000));
    assert!(world.nodes[0].participants().is_empty());
    world.nodes[0].delete_writer(&writer);
    world.run(ms(1000));
    assert_eq!(reader.matched_count(), 1);
    world.set_weather(1, 0, Weather::lossy(0.0));
    world.run_until(ms(3000), || reader.matched_count() == 0);
}

#[test]
fn a_link_that_is_made_again_repeats_nothing() {
    let (mut world, far) = World::pair(Distance::Linked);
    let (writer, reader) =
        world.connect(far, topic(durable(keep_all())), topic(durable(keep_all())));
    world.write(&writer, 0, 64);
    world.run(ms(1));
    world.cut_links();
    world.write(&writer, 1, 64);
    world.link(0, far);
    world.run(ms(10));
    assert_eq!(take_all(&reader), [0, 1]);
}

/// Checks that a stream loses nothing to `fault`, and is prompt again two seconds after it.
#[track_caller]
fn survives(mut world: World, fault: impl Fn(&mut World)) {
    let (writer, reader) = world.connect(1, topic(keep_all()), topic(keep_all()));
    world.run(ms(10_000));
    for tick in 0..30 {
        if tick == 10 {
            fault(&mut world);
        }
        world.write(&writer, tick, 5000);
        world.run(ms(100));
    }
    assert_eq!(take_all(&reader), Vec::from_iter(0..30));
    assert_eq!(reader.take_status(Status::Matched).total, 1);
}

#[test]
fn either_side_may_change_its_address() {
    for node in [0, 1] {
        survives(World::two(0, Weather::lossy(0.0)), |world| {
            world.move_to(node, &[address(0, 99)])
        });
    }
}

#[test]
fn a_dead_interface_is_left_for_a_live_one() {
    for (dead_at_start, dies) in [(vec![0], 0), (vec![], 0), (vec![], 1)] {
        let mut world = World::new(0, Weather::lossy(0.0));
        world.network.lock().dead_subnets = dead_at_start;
        world.add_on(&[0, 1]);
        world.add_on(&[0, 1]);
        survives(world, |world| world.network.lock().dead_subnets.push(dies));
    }
}

/// As one with a routable IPv6 address does, to a host that has only a link-local one.
#[test]
fn a_peer_may_announce_itself_from_an_address_that_we_cannot_reach() {
    for has_route in [true, false] {
        let (mut world, announced) = (World::new(0, Weather::lossy(0.0)), address(1, 1));
        world.network.lock().announcing_from.insert(1, announced);
        world.network.lock().unroutable = Some(announced).filter(|_| !has_route);
        world.add();
        world.add_with(&[0], |config| config.locators = locators(&[announced]));
        let (writer, reader) = world.connect(1, topic(keep_all()), topic(keep_all()));
        for number in 0..100 {
            world.write(&writer, number, 64);
            world.run(ms(100));
            assert_eq!(take_all(&reader), [number], "with a route: {has_route}");
        }
    }
}

#[test]
fn a_step_of_the_wall_clock_changes_nothing() {
    for hours in [-1, 1] {
        let mut world = World::two(0, Weather::lossy(0.0));
        let second = ms(1000);
        let qos = Qos { lifespan: second, deadline: second, lease_duration: second, ..keep_all() };
        let (writer, reader) = world.connect(1, topic(qos.clone()), topic(qos));
        world.write(&writer, 0, 64);
        world.network.lock().wall_offset = hours * 3_600_000_000_000;
        world.write(&writer, 1, 64);
        world.run(ms(500));
        assert_eq!(take_all(&reader), [0, 1]);
        assert_eq!(reader.take_status(Status::DeadlineMissed).total, 0);
        assert_eq!(reader.take_status(Status::Liveliness).current, 1);
    }
}

#[test]
fn a_writer_that_is_deleted_right_after_writing_still_delivers() {
    for seed in 0..20 {
        let mut world = World::two(seed, Weather::lossy(0.1));
        let (writer, reader) = world.connect(1, topic(keep_last(1)), topic(keep_last(1)));
        world.write(&writer, 1, 100_000);
        let node = world.nodes[0].clone();
        node.begin_shutdown();
        world.run_until(ms(1000), || node.is_drained());
        node.close();
        world.run(ms(10));
        assert_eq!(take_all(&reader), [1], "seed {seed}");
    }
}

#[test]
fn a_deleted_writer_goes_on_for_as_long_as_it_gets_further() {
    for is_cut in [false, true] {
        let mut world = World::two(0, Weather { rate: Some(1_000_000), ..Weather::lossy(0.0) });
        let (writer, reader) = world.connect(1, topic(keep_last(1)), topic(keep_last(1)));
        world.write(&writer, 1, 6_000_000);
        let node = world.nodes[0].clone();
        node.delete_writer(&writer);
        world.run(ms(2000));
        if is_cut {
            world.set_weather(0, 1, Weather::DOWN);
        }
        world.run_until(ms(if is_cut { 1200 } else { 6000 }), || node.is_drained());
        assert_eq!(take_all(&reader).len(), usize::from(!is_cut));
    }
}

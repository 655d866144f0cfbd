use crate::world::*;
use petrel_rtps::*;

fn keyed(qos: Qos) -> EndpointConfig {
    EndpointConfig { keyed: true, ..topic(qos) }
}

fn end(world: &World, writer: &Writer, number: u32, kind: ChangeKind) {
    writer.write(&world.sample(number, 8), WriteOptions { kind, ..Default::default() }).unwrap();
}

fn states(reader: &Reader) -> Vec<(u8, ChangeKind, InstanceState)> {
    let state = |Sample { info, .. }| (info.instance.0[0], info.kind, info.instance_state);
    std::iter::from_fn(|| reader.take()).map(state).collect()
}

#[test]
fn each_instance_has_its_own_history() {
    for distance in EVERY_DISTANCE {
        let (mut world, far) = World::pair(distance);
        let (writer, shallow) =
            world.connect(far, keyed(durable(keep_last(2))), keyed(keep_last(1)));
        for number in [100, 200, 101, 102, 300, 201, 103] {
            world.write(&writer, number, 3000);
        }
        let late = world.reader(far, keyed(durable(keep_all())));
        world.run(ms(100));
        assert_eq!(take_all(&shallow), [300, 201, 103]);
        assert_eq!(take_all(&late), [200, 102, 300, 201, 103]);
    }
}

#[test]
fn instances_are_disposed_unregistered_and_orphaned() {
    use {ChangeKind::*, InstanceState::*};
    for distance in EVERY_DISTANCE {
        let (mut world, far) = World::pair(distance);
        let (writer, reader) = world.connect(far, keyed(keep_all()), keyed(keep_all()));
        [100, 200, 300].into_iter().for_each(|number| world.write(&writer, number, 64));
        world.run(ms(10));
        assert_eq!(states(&reader), [(1, Write, Alive), (2, Write, Alive), (3, Write, Alive)]);
        end(&world, &writer, 100, Dispose);
        end(&world, &writer, 200, Unregister);
        world.nodes[0].delete_writer(&writer);
        world.run(ms(100));
        let expected =
            [(1, Dispose, Disposed), (2, Unregister, NoWriters), (3, Unregister, NoWriters)];
        assert_eq!(states(&reader), expected, "{distance:?}");
    }
}

#[test]
fn reading_leaves_samples_and_marks_them() {
    let (mut world, far) = World::pair(Distance::Direct);
    let (writer, reader) = world.connect(far, keyed(keep_all()), keyed(keep_all()));
    [100, 200].into_iter().for_each(|number| world.write(&writer, number, 64));
    let marks = |samples: Vec<Sample>| {
        Vec::from_iter(samples.iter().map(|s| (s.info.was_read, s.info.is_new_instance)))
    };
    assert_eq!(marks(reader.select(false, 1, |_| true)), [(false, true)]);
    assert_eq!(reader.unread(), 1);
    assert_eq!(marks(reader.select(true, 9, |_| true)), [(true, false), (false, true)]);
    assert!(reader.take().is_none());
}

#[test]
fn the_strongest_live_writer_owns_an_instance() {
    for distance in EVERY_DISTANCE {
        let (mut world, far) = World::pair(distance);
        let owning = |ownership_strength| {
            keyed(Qos { ownership: Ownership::Exclusive, ownership_strength, ..keep_all() })
        };
        let (weak, reader) = world.connect(far, owning(1), owning(0));
        let strong = world.writer(0, owning(2));
        for (writer, number) in [(&weak, 100), (&strong, 101), (&weak, 102), (&weak, 200)] {
            world.run(ms(10));
            world.write(writer, number, 64);
        }
        world.nodes[0].delete_writer(&strong);
        world.run(ms(100));
        world.write(&weak, 103, 64);
        world.run(ms(10));
        assert_eq!(take_all(&reader), [100, 101, 200, 103], "{distance:?}");
    }
}

#[test]
fn source_order_drops_what_is_older_than_the_newest() {
    let (mut world, far) = World::pair(Distance::Remote);
    let qos = Qos { destination_order: DestinationOrder::BySource, ..keep_all() };
    let (writer, reader) = world.connect(far, keyed(qos.clone()), keyed(qos));
    for (number, time) in [(100, 5), (101, 4), (200, 3), (102, 6)] {
        let options = WriteOptions { timestamp: Some(Timestamp(time)), ..Default::default() };
        writer.write(&world.sample(number, 64), options).unwrap();
    }
    world.run(ms(10));
    assert_eq!(take_all(&reader), [100, 200, 102]);
}

#[test]
fn instances_past_the_limit_are_refused() {
    let (mut world, far) = World::pair(Distance::Direct);
    let limited = |most| {
        keyed(Qos {
            limits: ResourceLimits { max_instances: Some(most), ..Default::default() },
            ..keep_all()
        })
    };
    let (writer, reader) = world.connect(far, limited(2), limited(1));
    [100, 200].into_iter().for_each(|number| world.write(&writer, number, 64));
    let third = writer.write(&world.sample(300, 64), WriteOptions::default());
    assert_eq!(third, Err(WriteError::TooManyInstances));
    assert_eq!(
        (take_all(&reader), reader.take_status(Status::SampleRejected).total),
        (vec![100], 1)
    );
}

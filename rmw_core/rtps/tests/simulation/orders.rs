//! Events in unlucky orders.

use crate::forgery::*;
use crate::world::*;
use petrel_rtps::*;

const MIB: usize = 1 << 20;

/// Loses every datagram with data of `writer`'s sample `sequence`, past the first `spared`.
fn lose_sample(world: &World, writer: &Writer, sequence: u32, mut spared: usize) {
    let name = [word(writer.guid().entity), 0, sequence].map(u32::to_le_bytes).concat();
    world.network.lock().censor = Some(Box::new(move |datagram| {
        let is_data = matches!(datagram.get(48), Some(0x15 | 0x16));
        let is_meant = is_data && datagram.get(60..72) == Some(&name);
        let is_lost = is_meant && spared == 0;
        spared -= usize::from(is_meant && !is_lost);
        is_lost
    }));
}

#[test]
fn a_writer_that_is_lost_before_its_first_sample_arrives_repeats_nothing() {
    let mut world = World::two(0, Weather::lossy(0.0));
    let config = topic(durable(keep_all()));
    let (writer, reader) = world.connect(1, config.clone(), config);
    lose_sample(&world, &writer, 1, 0);
    (0..3).for_each(|number| world.write(&writer, number, 64));
    world.run(ms(10));
    world.network.lock().censor = None;
    for (weather, time) in [(Weather::DOWN, 30_000), (Weather::lossy(0.0), 5000)] {
        world.network.lock().weather = weather;
        world.run(ms(time));
    }
    assert_eq!(take_all(&reader), [0, 1, 2]);
}

#[test]
fn an_unfinished_best_effort_sample_does_not_keep_large_ones_out() {
    let mut world = World::two(0, Weather::lossy(0.0));
    let config = topic(best_effort(keep_last(1)));
    let (writer, reader) = world.connect(1, config.clone(), config);
    lose_sample(&world, &writer, 1, 10);
    world.write(&writer, 0, MIB);
    world.write(&writer, 1, 64 * MIB);
    world.run(ms(1000));
    assert_eq!(take_all(&reader), [1]);
}

#[test]
fn a_large_sample_that_had_to_wait_for_memory_goes_on_when_its_turn_comes() {
    let mut world = World::two(0, Weather::lossy(0.0));
    let (writer, reader) = world.connect(1, topic(keep_last(9)), topic(keep_last(9)));
    // Once this much is claimed, samples get memory in multiples of their fragments.
    let (liar, _reader) = world.connect(1, named("lies", keep_all()), named("lies", keep_all()));
    for sequence in 1..5 {
        let place = (0, 16, 16 * MIB as u32 - 1000);
        forge(&world, 1, &[fragment(liar.guid().entity, sequence, place, &[0; 16])]);
    }
    lose_sample(&world, &writer, 1, 1);
    world.write(&writer, 0, 2000);
    world.write(&writer, 1, 65 * MIB);
    world.run(ms(1000));
    world.network.lock().censor = None;
    world.run(ms(2000));
    assert_eq!(take_all(&reader), [0, 1]);
}

#[test]
fn a_gap_for_filtered_readers_takes_no_history_from_one_that_is_still_matching() {
    let mut world = World::two(0, Weather { delay: ms(5), ..Weather::default() });
    let writer = world.writer(0, topic(durable(keep_all())));
    let filtered = EndpointConfig { filter: multiples_of("3"), ..topic(keep_all()) };
    let _filtered = [(); 2].map(|()| world.reader(1, filtered.clone()));
    world.run(ms(100));
    (1..=3).for_each(|number| world.write(&writer, number, 64));
    let late = world.reader(1, topic(durable(keep_all())));
    world.run(ms(100));
    assert_eq!(take_all(&late), [1, 2, 3]);
}

#[test]
fn a_key_that_is_repaired_from_the_history_has_the_form_that_its_reader_needs() {
    let mut world = World::two(0, Weather::lossy(0.0));
    world.network.lock().disguise = Some(VendorId::FAST_DDS);
    let config = EndpointConfig { keyed: true, ..topic(durable(keep_all())) };
    let (writer, first) = world.connect(1, config.clone(), config.clone());
    writer.write(&world.sample(100, 8), ChangeKind::Dispose.into()).unwrap();
    world.run(ms(100));
    lose_sample(&world, &writer, 1, 0);
    let late = world.reader(1, config);
    world.run(ms(100));
    world.network.lock().censor = None;
    world.run(ms(1000));
    assert_eq!([first, late].map(|reader| reader.take().unwrap().payload.len()), [0, 0]);
}

#[test]
fn a_reader_whose_every_answer_asks_for_a_heartbeat_starts_no_storm() {
    for written in [0, 2] {
        let mut world = World::two(0, Weather::lossy(0.0));
        let (writer, reader) = world.connect(1, topic(keep_all()), topic(keep_all()));
        world.stopped.push(1);
        (0..written).for_each(|number| world.write(&writer, number, 64));
        world.network.lock().sent.clear();
        let (from, to) = (word(reader.guid().entity), word(writer.guid().entity));
        for count in 1000..2000 {
            let fields = [from, to, 0, written.max(1), 0, count];
            forge(&world, 0, &[submessage([6, 1], &fields, &[])]);
            world.run(ms(1));
        }
        let (sent, _) = world.network.lock().sent[&(0, 1)];
        assert!((10..200).contains(&sent), "{sent} datagrams in a second");
    }
}

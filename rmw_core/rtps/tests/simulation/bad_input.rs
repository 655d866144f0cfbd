use crate::forgery::*;
use crate::world::*;
use petrel_rtps::*;
use std::net::SocketAddr;

/// Real datagrams of every kind, from node 0 to node 1 and back, with their endpoints still there.
fn recorded() -> (World, Vec<Vec<u8>>) {
    let mut world = World::two(1, Weather::lossy(0.2));
    world.network.lock().capture = Some(Vec::new());
    let qos = Qos { lifespan: ms(9000), lease_duration: ms(2000), ..durable(keep_last(2)) };
    let config = EndpointConfig { keyed: true, filter: multiples_of("2"), ..topic(qos) };
    let (writer, _) = world.connect(1, config.clone(), config);
    (0..20).for_each(|number| world.write(&writer, number, [64, 20_000][number as usize / 2 % 2]));
    world.run(ms(1000));
    let capture = world.network.lock().capture.take().unwrap();
    (world, capture)
}

#[test]
fn damaged_datagrams_are_counted_and_never_panic() {
    let (mut world, capture) = recorded();
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..40_000 {
        let mut datagram = capture[random.usize(..capture.len())].clone();
        for _ in 0..=random.u8(..4) {
            let at = random.usize(20..datagram.len().min([120, MTU][round % 2]));
            datagram[at] = [0, 1, 0x7f, 0xff, random.u8(..)][random.usize(..5)];
        }
        if round % 8 == 0 {
            datagram.truncate(random.usize(..datagram.len()));
        }
        for (node, other) in world.nodes.iter().zip([1, 0]) {
            node.receiver().datagram(&datagram, SocketAddr::new(address(0, other), 7410));
        }
        if round % 100 == 0 {
            world.run(ms(5));
        }
    }
    assert!(world.nodes[1].counters().malformed > 1000);
}

#[test]
fn claimed_lengths_reserve_a_bounded_amount_and_starve_no_other_writer() {
    for qos in [keep_all(), best_effort(keep_all())] {
        let mut world = World::two(0, Weather::lossy(0.0));
        let (writer, reader) = world.connect(1, topic(qos.clone()), topic(qos.clone()));
        let liars = [(); 200].map(|()| world.writer(0, topic(keep_all())));
        world.run(ms(100));
        let claim = |liar: &Writer, sequence, len| {
            forge(&world, 1, &[fragment(liar.guid().entity, sequence, (0, 16, len), &[0; 16])]);
        };
        for liar in &liars {
            (2..100).rev().for_each(|sequence| claim(liar, sequence, 1 << 30));
        }
        assert_eq!(world.nodes[1].counters(), Counters::default());
        claim(&liars[0], 1, u32::MAX);
        assert_eq!(world.nodes[1].counters().refused_by_limit, 1);
        world.set_weather(0, 1, Weather::lossy(if qos == keep_all() { 0.2 } else { 0.0 }));
        for (number, len) in (0..).zip([1 << 20, 1500, 2800, 12_000, 50_001]) {
            world.write(&writer, number, len);
        }
        world.run(ms(1000));
        assert_eq!(take_all(&reader), [0, 1, 2, 3, 4]);
    }
}

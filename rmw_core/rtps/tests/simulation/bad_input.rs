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

/// Gives node `to` submessages in the other node's name. Each is its id and flags, and its words.
fn forge(world: &World, to: usize, submessages: &[([u8; 2], Vec<u32>)]) {
    let mut datagram = [&b"RTPS\x02\x05\x01\xe7"[..], &world.nodes[1 - to].prefix().0].concat();
    for (head, words) in submessages {
        datagram.extend(head.iter().chain(&(4 * words.len() as u16).to_le_bytes()));
        datagram.extend(words.iter().flat_map(|word| word.to_le_bytes()));
    }
    world.nodes[to].receiver().datagram(&datagram, SocketAddr::new(address(0, 1 - to), 7411));
}

fn word(guid: Guid) -> u32 {
    guid.entity.0.swap_bytes()
}

#[test]
fn claimed_lengths_reserve_a_bounded_amount_and_starve_no_other_writer() {
    for qos in [keep_all(), best_effort(keep_all())] {
        let mut world = World::two(0, Weather::lossy(0.0));
        let (writer, reader) = world.connect(1, topic(qos.clone()), topic(qos.clone()));
        let liars = [(); 200].map(|()| world.writer(0, topic(keep_all())));
        world.run(ms(100));
        let claim = |liar: &Writer, sequence: u32, len: u32| {
            let fields = [28 << 16, 0, word(liar.guid()), 0, sequence, 1, 16 << 16 | 1, len];
            forge(&world, 1, &[([0x16, 1], [&fields[..], &[0; 4]].concat())]);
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

#[test]
fn a_flood_of_requests_queues_a_bounded_number_of_repairs() {
    let mut world = World::two(0, Weather::lossy(0.0));
    let config = topic(durable(keep_all()));
    let (writer, reader) = world.connect(1, config.clone(), config);
    (0..256).for_each(|number| world.write(&writer, number, 8));
    world.run(ms(100));
    let request = |count| {
        let fields = [word(reader.guid()), word(writer.guid()), 0, 1, 256];
        ([6, 3], [&fields[..], &[u32::MAX; 8], &[count]].concat())
    };
    forge(&world, 0, &Vec::from_iter((1000..2000).map(request)));
    world.run(ms(2000));
    assert_eq!(writer.traffic().repairs, limits::REPAIRS as u64);
}

#[test]
fn an_announcement_keeps_a_bounded_number_of_unknown_parameters() {
    let mut world = World::two(0, Weather::lossy(0.0));
    let parameters = vec![Parameter { id: 0x3000, little_endian: true, value: Vec::new() }; 10_000];
    world.writer(0, EndpointConfig { parameters, ..topic(keep_all()) });
    world.run(ms(100));
    assert_eq!(world.nodes[1].remote_endpoints()[0].parameters.len(), limits::OTHER_PARAMETERS);
}

#[test]
fn endpoints_past_the_limit_are_refused_and_counted() {
    const PADDING: usize = 60_000;
    let mut world = World::two(0, Weather::lossy(0.0));
    world.run(ms(100));
    let prefix = world.nodes[0].prefix().0;
    // The list is a topic's name, a vendor's parameter, and the endpoint's GUID.
    let list = [
        &[0, 3, 0, 0, 5, 0, 8, 0, 2, 0, 0, 0, b't', 0, 0, 0, 0, 0x80][..],
        &(PADDING as u16).to_le_bytes(),
        &[0; PADDING],
        &[0x5a, 0, 16, 0],
        &prefix,
    ]
    .concat();
    let fitting = limits::REMOTE_ENDPOINT_BYTES / (list.len() + 8);
    for number in 1..=fitting as u32 + 3 {
        let data = [0x15, 5, 0, 0, 0, 0, 16, 0, 0, 0, 0, 0, 0, 0, 3, 0xc2, 0, 0, 0, 0];
        let end = [(number << 8 | 3).to_be_bytes(), [1, 0, 0, 0]].concat();
        let header = b"RTPS\x02\x05\x01\xe7";
        let datagram = [&header[..], &prefix, &data, &number.to_le_bytes(), &list, &end].concat();
        world.nodes[1].receiver().datagram(&datagram, SocketAddr::new(address(0, 0), 7410));
    }
    assert_eq!(world.nodes[1].remote_endpoints().len(), fitting);
    assert_eq!(world.nodes[1].counters().refused_by_limit, 3);
}

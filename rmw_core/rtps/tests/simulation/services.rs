use crate::world::*;
use petrel_rtps::*;
use std::sync::Arc;

fn halves() -> (EndpointConfig, EndpointConfig, Arc<Flags>, Arc<Flags>) {
    (named("rq", keep_all()), named("rr", keep_all()), Arc::default(), Arc::default())
}

pub fn client(world: &World, node: usize) -> Client {
    let (requests, replies, writing, reading) = halves();
    world.nodes[node].create_client(requests, replies, writing, reading).unwrap()
}

pub fn server(world: &World, node: usize) -> Server {
    let (requests, replies, writing, reading) = halves();
    world.nodes[node].create_server(requests, replies, writing, reading).unwrap()
}

fn echo(server: &Server) {
    while let Some(request) = server.reader.take() {
        server.reply(request.info.request, &request.payload).unwrap();
    }
}

#[test]
fn each_client_gets_its_own_replies_and_no_others() {
    for distance in EVERY_DISTANCE {
        let (mut world, far) = World::pair(distance);
        let clients = [client(&world, far), client(&world, far)];
        assert!(!clients[0].is_available());
        let server = server(&world, 0);
        world.run_until(ms(100), || clients.iter().all(Client::is_available));
        let numbers =
            [0, 1, 1].map(|index| clients[index].send(&world.sample(index as u32, 5000)).unwrap());
        world.run(ms(10));
        echo(&server);
        world.run(ms(10));
        for (index, expected) in [&numbers[..1], &numbers[1..]].into_iter().enumerate() {
            let replies = clients[index].reader.select(true, 9, |_| true);
            assert!(replies.iter().all(|reply| number_of(reply) == index as u32));
            assert_eq!(Vec::from_iter(replies.iter().map(|r| r.info.request.sequence)), expected);
        }
        world.nodes[0].delete_reader(&server.reader);
        world.run_until(ms(100), || !clients[0].is_available());
    }
}

#[test]
fn a_reply_does_not_travel_to_other_clients_processes() {
    let mut world = World::two(0, Weather::lossy(0.0));
    let idle = world.add();
    let (server, caller, _idle) = (server(&world, 0), client(&world, 1), client(&world, idle));
    world.run(ms(5000));
    caller.send(&world.sample(1, 100_000)).unwrap();
    world.run(ms(10));
    world.network.lock().sent.clear();
    echo(&server);
    world.run(ms(100));
    assert_eq!(take_all(&caller.reader), [1]);
    assert!(world.network.lock().sent.get(&(0, idle)).map_or(0, |sent| sent.1) < 1000);
}

#[test]
fn a_server_that_ends_right_after_its_reply_still_delivers_it() {
    for seed in 0..40 {
        let mut world = World::two(seed, Weather::lossy(0.0));
        let server = server(&world, 0);
        world.run(ms(100));
        world.set_weather(1, 0, Weather::lossy(0.3));
        let client = client(&world, 1);
        client.send(&world.sample(1, 64)).unwrap();
        world.run_until(ms(5000), || server.reader.unread() > 0);
        echo(&server);
        world.nodes[0].begin_shutdown();
        world.run(ms(2000));
        assert_eq!(take_all(&client.reader), [1], "seed {seed}");
    }
}

#[test]
fn five_hundred_new_clients_are_each_answered_once_under_loss() {
    let mut world = World::two(7, Weather { jitter: ms(1), ..Weather::lossy(0.1) });
    let server = server(&world, 0);
    for number in 0..500 {
        let client = client(&world, 1);
        world.run_until(ms(5000), || client.is_available());
        client.send(&world.sample(number, 64)).unwrap();
        world.run_until(ms(5000), || {
            echo(&server);
            client.reader.unread() > 0
        });
        assert_eq!(take_all(&client.reader), [number]);
        world.nodes[1].delete_writer(&client.writer);
        world.nodes[1].delete_reader(&client.reader);
    }
    assert_eq!(server.reader.traffic().samples, 500);
}

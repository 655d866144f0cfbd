use super::*;
use crate::isolated;
use crate::testing::{open_descriptors, PATIENCE};
use std::io::Write;
use std::net::TcpStream;
use std::time::Instant;

fn address(port: u16) -> SocketAddr {
    ([127, 0, 0, 1], port).into()
}

fn listen(port: u16) -> Tcp {
    let tcp = Tcp::bind(address(port), false, GuidPrefix([port as u8; 12])).unwrap();
    tcp.listen().unwrap();
    tcp
}

fn message(number: usize, len: usize) -> Vec<u8> {
    b"RTPS".iter().copied().chain((number..).map(|n| n as u8)).take(len).collect()
}

fn send(path: &TcpPath, message: &[u8]) {
    path.send(message, &[message.len()]);
}

/// Serves both ends until `is_done` holds for what the second has received.
fn serve(from: &Tcp, to: &Tcp, mut is_done: impl FnMut(&[Vec<u8>]) -> bool) -> Vec<Vec<u8>> {
    let (start, mut received) = (Instant::now(), Vec::new());
    while !is_done(&received) {
        assert!(start.elapsed() < PATIENCE, "stalled after {}", received.len());
        from.receive(&mut |_, _| ());
        to.receive(&mut |message, _| received.push(message.to_vec()));
        std::thread::sleep(Duration::from_micros(200));
    }
    received
}

#[test]
fn a_stream_that_is_cut_anywhere_gives_whole_items() {
    let stream = [framing::greeting(9), framing::length(20).into(), message(0, 20)].concat();
    for cut in 0..=stream.len() {
        let mut rest = &stream[..cut];
        let greeting = framing::next(&mut rest, false).unwrap();
        assert_eq!(greeting, (cut >= 10).then_some(Item::Greeting { port: 9 }));
        let item = framing::next(&mut rest, greeting.is_some()).unwrap();
        assert_eq!(item, (cut == stream.len()).then_some(Item::Message(&stream[14..])));
    }
}

#[test]
fn a_backlog_is_bounded_and_leaves_whole_and_in_order() {
    isolated!();
    let (near, far) = (listen(1001), listen(1002));
    let path = near.path(address(1002), Reach::Subnet);
    let numbered = |number| message(number, 65_500 - number);
    (0..400).for_each(|number| send(&path, &numbered(number)));
    assert!(path.is_backlogged() && !near.is_flushed());
    let mut received = serve(&near, &far, |_| near.is_flushed());
    send(&path, &message(0, 20));
    received.extend(serve(&near, &far, |all| all.last().is_some_and(|last| last.len() == 20)));
    received.pop();
    assert!((128..200).contains(&received.len()), "{}", received.len());
    assert!(received.iter().enumerate().all(|(number, got)| *got == numbered(number)));
}

#[test]
fn the_answer_takes_the_callers_connection_and_a_restart_is_followed() {
    isolated!();
    let near = listen(1001);
    let path = near.path(address(1002), Reach::Subnet);
    for round in 0..3 {
        let far = listen(1002);
        let received = serve(&near, &far, |all| {
            send(&path, &message(round, 30));
            !all.is_empty()
        });
        assert_eq!(received[0], message(round, 30));
        let before = open_descriptors();
        send(&far.path(address(1001), Reach::Subnet), &message(7, 40));
        assert_eq!(serve(&far, &near, |all| !all.is_empty()), [message(7, 40)]);
        assert_eq!(open_descriptors(), before);
    }
}

#[test]
fn garbage_closes_its_own_connection_only() {
    isolated!();
    let (near, far) = (listen(1001), listen(1002));
    let path = near.path(address(1002), Reach::Subnet);
    let greeted = |rest: &[u8]| [&framing::greeting(1001), rest].concat();
    let not_rtps = [&framing::length(20)[..], &[1; 20]].concat();
    for garbage in [b"GET /".into(), greeted(&[0xff; 4]), greeted(&[0; 4]), greeted(&not_rtps)] {
        send(&path, &message(1, 50));
        assert_eq!(serve(&near, &far, |all| !all.is_empty()), [message(1, 50)]);
        let mut stranger = TcpStream::connect(address(1002)).unwrap();
        stranger.write_all(&garbage).unwrap();
        stranger.set_nonblocking(true).unwrap();
        assert!(serve(&near, &far, |_| matches!(stranger.read(&mut [0]), Ok(0))).is_empty());
    }
}

#[test]
fn silent_callers_are_bounded_and_keep_no_peer_out() {
    isolated!();
    use rustix::process::{getrlimit, setrlimit, Resource, Rlimit};
    let usual = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: Some(40), ..usual }).unwrap();
    let (near, far) = (listen(1001), listen(1002));
    setrlimit(Resource::Nofile, usual).unwrap();
    let before = open_descriptors();
    let crowd: Vec<_> = (0..100).map(|_| TcpStream::connect(address(1002)).unwrap()).collect();
    let path = near.path(address(1002), Reach::Subnet);
    send(&path, &message(1, 50));
    assert_eq!(serve(&near, &far, |all| !all.is_empty()), [message(1, 50)]);
    assert_eq!(open_descriptors() - before - crowd.len() - 1, 10);
}

#[test]
fn a_caller_replaces_a_call_that_a_firewall_swallows() {
    isolated!();
    let (walled, open) = (listen(1001), listen(1002));
    walled.filter_callers(&[SockFilter::new(libc::BPF_RET as u16, 0, 0, 0)]).unwrap();
    let back = open.path(address(1001), Reach::Subnet);
    send(&back, &message(0, 20));
    let forth = walled.path(address(1002), Reach::Subnet);
    send(&forth, &message(1, 30));
    serve(&walled, &open, |all| !all.is_empty());
    send(&back, &message(2, 40));
    assert_eq!(serve(&open, &walled, |all| !all.is_empty()), [message(2, 40)]);
}

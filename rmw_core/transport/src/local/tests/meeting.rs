use super::*;
use crate::isolated;
use crate::local::socket::{Received, Socket};
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

#[test]
fn every_pair_links_once_in_whatever_order_they_run() {
    isolated!();
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut nodes: Vec<_> = (0..6).map(Node::new).collect();
        for _ in 0..40 {
            nodes[random.usize(..6)].turn(Duration::ZERO);
        }
        run(&mut nodes, all_linked);
        settle(&mut nodes);
        for (slot, node) in nodes.iter().enumerate() {
            assert_eq!(usize::from(node.local.slot()), slot);
            assert_eq!((node.seen.opened, node.seen.closed), (5, 0), "seed {seed}");
            assert_eq!(node.local.counters(), Counters::default());
        }
    }
}

#[test]
fn a_participant_beyond_many_empty_slots_is_found_and_another_domain_is_not() {
    isolated!();
    let between: Vec<_> = (10..13 + SCAN_GAP).map(Node::new).collect();
    let mut far = Node::new(1);
    drop(between);
    // Its own scans are over, so the newcomer has to find it.
    while !far.turn(3 * limits::SWEEP_DELAY).is_empty() {}
    let mut nodes = [Node::in_domain(2, 1), Node::new(0), far];
    assert_eq!([0, 1].map(|index| nodes[index].local.slot()), [0, 0]);
    run(&mut nodes, |nodes| all_linked(&mut nodes[1..]));
    assert_eq!(nodes[0].seen.opened, 0);
}

#[test]
fn a_refused_peer_tries_again_without_opening_a_link_each_time() {
    isolated!();
    let mut first = Node::new(0);
    first.turn(PATIENCE);
    first.seen.refusals_left = 3;
    let mut nodes = [first, Node::new(1)];
    run(&mut nodes, all_linked);
    assert!(nodes.iter().all(|node| node.seen.closed <= 1));
    assert_eq!(nodes[0].seen.refusals_left, 0);
}

#[test]
fn restarts_in_one_slot_leave_nothing_behind() {
    isolated!();
    let mut nodes = vec![Node::new(0)];
    let before = open_descriptors();
    for id in 1..50 {
        nodes.push(Node::new(id));
        run(&mut nodes, |nodes| all_linked(nodes) && nodes[0].seen.links.contains_key(&id));
        assert_eq!(nodes[1].local.slot(), 1);
        nodes[1].send(0, Some(&nodes[1].shared(0, 50_000)), Urgency::Prompt).unwrap();
        run(&mut nodes, |nodes| nodes[0].seen.frames.pop_front().is_some());
        nodes.pop();
    }
    nodes[0].until(|node| node.seen.links.is_empty());
    assert_eq!((open_descriptors(), mappings("memfd:petrel").len()), (before, 0));
}

#[test]
fn the_participant_after_the_last_slot_is_told_why() {
    isolated!();
    let circle = Circle::of_this_process(0).unwrap();
    let listeners: Vec<_> = (0..SLOTS).map(|_| Socket::new().unwrap()).collect();
    listeners
        .iter()
        .zip(0..)
        .for_each(|(socket, slot)| socket.listen(&circle.address(slot)).unwrap());
    let error = Local::<Id>::start(0, Arc::default()).err().unwrap();
    assert_eq!(error.to_string(), "all 512 local slots of the domain are taken");
}

#[test]
fn another_user_is_told_nothing_whoever_connects() {
    let become_stranger = || {
        let user = process::Uid::from_raw(process::geteuid().as_raw() + 1);
        rustix::thread::set_thread_res_uid(user, user, user)
    };
    if std::thread::spawn(become_stranger).join().unwrap().is_err() {
        let name = "local::tests::meeting::another_user_is_told_nothing_whoever_connects";
        return writeln!(io::stderr(), "SKIPPED {name}: it needs root").unwrap();
    }
    isolated!();
    let circle = Circle::of_this_process(0).unwrap();
    let mut node = Node::new(0);
    let as_stranger = move || {
        become_stranger().unwrap();
        let (caller, listener) = (Socket::new().unwrap(), Socket::new().unwrap());
        caller.connect(&circle.address(0)).unwrap();
        caller.send(&realm::Hello { slot: 1, prefix: prefix(1) }.encode(&circle)).unwrap();
        listener.listen(&circle.address(1)).unwrap();
        (caller, listener)
    };
    let (caller, listener) = std::thread::spawn(as_stranger).join().unwrap();
    node.until(|node| node.local.counters().refused >= 2);
    for socket in [caller, listener.accept().unwrap()] {
        assert!(matches!(socket.receive(&mut [0; 64]), Ok(Received::End)));
    }
    assert_eq!(node.seen.opened, 0);
}

#[test]
fn two_hundred_unprivileged_processes_link_with_1024_descriptors() {
    isolated!();
    const PROCESSES: usize = 200;
    limit_descriptors(1024);
    drop_privileges();
    let (mut reports, report) = UnixStream::pair().unwrap();
    let work = |id: usize| {
        let mut node = Node::new(id as Id);
        node.until(|node| node.seen.links.len() == PROCESSES - 1);
        for link in node.seen.links.values() {
            link.send(&[], None, Urgency::Control).unwrap();
        }
        node.until(|node| node.seen.frames.len() == PROCESSES - 1);
        (&report).write_all(&[node.seen.closed as u8]).unwrap();
        (&report).read_exact(&mut [0]).unwrap();
    };
    let children: Vec<_> = (0..PROCESSES).map(|id| Child::run(|| work(id))).collect();
    let mut closed = [1; PROCESSES];
    reports.set_read_timeout(Some(PATIENCE)).unwrap();
    reports.read_exact(&mut closed).unwrap();
    assert_eq!(closed, [0; PROCESSES]);
    reports.write_all(&closed).unwrap();
    children.into_iter().for_each(Child::assert_succeeds);
}

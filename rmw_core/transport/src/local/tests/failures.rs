use super::*;
use crate::isolated;
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use Urgency::{Control, Lazy, Prompt};

#[test]
fn all_that_a_peer_sent_before_it_died_arrives() {
    isolated!();
    for (frames, len) in [(3, 100), (200, 100), (20, MIB)] {
        let mut node = Node::new(0);
        let child = Child::run(|| {
            let mut node = Node::new(1);
            node.until(|node| !node.seen.links.is_empty());
            (0..frames).for_each(|number| {
                node.send(number, Some(&node.shared(number, len)), Lazy).unwrap()
            });
            std::mem::forget(node);
        });
        node.until(|node| node.seen.opened == 1 || node.seen.closed == 1);
        // Unread bytes make the peer's end a reset.
        node.seen.links.values().for_each(|link| link.send(&[], None, Control).unwrap());
        while process::waitid(process::WaitId::Pid(child.0.unwrap()), EXITED).unwrap().is_none() {
            node.turn(Duration::from_millis(1));
        }
        child.assert_succeeds();
        node.until(|node| node.seen.closed == 1);
        let mut next = 0;
        node.check_frames(&mut next);
        assert_eq!(next, frames);
    }
}

const EXITED: process::WaitIdOptions = process::WaitIdOptions::EXITED
    .union(process::WaitIdOptions::NOHANG)
    .union(process::WaitIdOptions::NOWAIT);

#[test]
fn a_peer_killed_at_any_point_leaves_whole_frames_and_nothing_else() {
    isolated!();
    let mut random = fastrand::Rng::with_seed(1);
    let mut node = Node::new(0);
    let before = open_descriptors();
    for id in 1..=60 {
        let child = Child::run(|| {
            let mut node = Node::new(id);
            node.until(|node| !node.seen.links.is_empty());
            for number in 0..1_000_000 {
                let payload =
                    node.shared(number, [50, 3000, 9000, 70_000][number as usize / 10 % 4]);
                node.until(|node| node.send(number, Some(&payload), Prompt).is_ok());
            }
        });
        let (mut next, wanted) = (0, random.u32(1..100));
        node.until(|node| {
            node.check_frames(&mut next);
            next >= wanted
        });
        node.send(0, Some(&node.shared(0, 40_000)), Prompt).unwrap();
        std::thread::sleep(Duration::from_micros(random.u64(..500)));
        drop(child);
        node.send(0, None, Control).unwrap();
        node.until(|node| node.seen.links.is_empty());
        node.check_frames(&mut next);
    }
    (0..2).for_each(|_| node.local.trim());
    assert_eq!((open_descriptors(), mappings("memfd:petrel").len()), (before, 0));
    assert_eq!(node.local.counters(), Counters::default());
}

#[test]
fn writing_to_a_dead_peer_raises_no_signal() {
    isolated!();
    // SAFETY: the default action needs no handler. Rust programs start with the signal ignored.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    for len in [10, MIB] {
        let [mut node, peer] = pair();
        drop(peer);
        node.send(0, Some(&node.shared(0, len)), Prompt).unwrap();
        node.until(|node| node.seen.closed == 1);
    }
}

#[test]
fn a_stopped_peer_is_dropped_at_the_bound_and_found_again() {
    isolated!();
    for make in [pair, pair_with_ring] {
        let mut nodes = make();
        let payload = nodes[0].private(0, 3000);
        let mut sent = 0;
        while nodes[0].local.counters().overflowed == 0 {
            nodes[0].send(0, Some(&payload), Control).unwrap();
            sent += payload.len();
            assert!(sent < limits::WAITING_BYTES + MIB);
        }
        assert!(sent > limits::WAITING_BYTES / 2);
        nodes[0].until(|node| node.seen.closed == 1);
        run(&mut nodes, |nodes| nodes.iter().all(|node| node.seen.opened == 2));
        nodes[0].send(7, None, Prompt).unwrap();
        run(&mut nodes, |nodes| nodes[1].seen.frames.back().is_some_and(|frame| frame.0 == 7));
    }
}

#[test]
fn a_payload_held_past_the_end_of_its_link_does_not_change() {
    isolated!();
    let mut nodes = pair();
    nodes[0].send(0, Some(&nodes[0].shared(0, 50_000)), Prompt).unwrap();
    settle(&mut nodes);
    let [mut sender, mut receiver] = nodes;
    let held = receiver.seen.frames.pop_front().unwrap().1.unwrap();
    drop(receiver);
    sender.until(|node| node.seen.closed == 1);
    let later: Vec<_> = (1..10).map(|number| sender.shared(number, 50_000)).collect();
    drop((later, sender));
    assert_intact(&held, 0);
}

/// Takes every free descriptor, until the result drops.
fn exhaust_descriptors() -> Vec<File> {
    limit_descriptors(64);
    std::iter::from_fn(|| File::open("/dev/null").ok()).collect()
}

#[test]
fn a_process_out_of_descriptors_loses_nothing_and_does_not_spin() {
    isolated!();
    let mut nodes = [Node::new(0), Node::new(1)];
    nodes[1].turn(PATIENCE);
    let hoard = exhaust_descriptors();
    settle(&mut nodes);
    assert_eq!(nodes[0].seen.opened, 0);
    drop(hoard);
    run(&mut nodes, all_linked);

    // The first frame needs a ring and a segment, and the second another segment.
    for (mut next, len) in [(0, MIB), (1, 2 * MIB)] {
        nodes[0].send(next, Some(&nodes[0].shared(next, len)), Prompt).unwrap();
        let hoard = exhaust_descriptors();
        settle(&mut nodes);
        assert!(nodes[1].seen.frames.is_empty() && !nodes[1].local.has_frames());
        drop(hoard);
        nodes[1].until(|node| !node.seen.frames.is_empty());
        nodes[1].check_frames(&mut next);
        settle(&mut nodes);
    }
    assert!(nodes.iter().all(|node| node.seen.closed == 0));
}

/// Sends frames of these lengths, lets no descriptor arrive from then on, and checks that they
/// and later ones come all the same. To the receiver, a full table looks as SELinux's refusal does.
#[track_caller]
fn assert_flows_without_descriptors(mut nodes: [Node; 2], lens: &[Option<usize>]) {
    let (mut sent, mut next) = (0, 0);
    // The second time, the sender must not try another ring.
    for _ in 0..2 {
        for len in lens {
            let payload = len.map(|len| nodes[0].shared(sent, len));
            nodes[0].send(sent, payload.as_ref(), Control).unwrap();
            sent += 1;
        }
        let _hoard = exhaust_descriptors();
        run(&mut nodes, |nodes| {
            for (number, payload) in &nodes[1].seen.frames {
                assert_eq!(payload.as_ref().map(Payload::len), lens[*number as usize % lens.len()]);
            }
            nodes[1].check_frames(&mut next);
            next == sent
        });
    }
    settle(&mut nodes);
    assert!(nodes[0].local.is_flushed() && !nodes[1].local.has_frames());
    assert!(nodes.iter().all(|node| node.seen.closed == 0));
}

#[test]
fn a_link_whose_ring_never_arrives_goes_on_over_its_socket() {
    isolated!();
    let mixed = [Some(10), Some(MIB), None, Some(0), Some(3000), Some(5000)];
    assert_flows_without_descriptors(pair(), &mixed);
    // More than the ring holds.
    assert_flows_without_descriptors(pair(), &[&mixed[..], &[Some(3000); 200]].concat());
}

#[test]
fn a_link_whose_segment_never_arrives_goes_on_over_its_socket() {
    isolated!();
    assert_flows_without_descriptors(pair_with_ring(), &[Some(10), None, Some(MIB), Some(10)]);
}

#[test]
fn more_recalled_bytes_than_may_wait_do_not_end_a_link() {
    isolated!();
    let mut nodes = pair();
    let payload = nodes[0].shared(0, 8 * MIB);
    let frames = limits::WAITING_BYTES / payload.len() + 2;
    (0..frames).for_each(|_| nodes[0].send(0, Some(&payload), Prompt).unwrap());
    let _hoard = exhaust_descriptors();
    run(&mut nodes, |nodes| !nodes[1].seen.frames.is_empty());
    nodes[0].send(1, None, Control).unwrap();
    run(&mut nodes, |nodes| nodes[1].seen.frames.len() > frames || nodes[0].seen.closed > 0);
    assert_eq!((nodes[1].seen.frames.len(), nodes[0].seen.closed), (frames + 1, 0));
}

#[test]
fn a_payload_that_is_partly_in_an_abandoned_ring_arrives_whole() {
    isolated!();
    // The first ends inside the ring, and the second far beyond it.
    for len in [3 * limits::PART_BYTES, MIB] {
        let mut nodes = pair();
        // Makes a ring, which is then the last descriptor that either side gets.
        (0..=limits::FRAMES_BEFORE_RING).for_each(|n| nodes[0].send(n, None, Prompt).unwrap());
        let _hoard = exhaust_descriptors();
        let (mut next, last) = (0, limits::FRAMES_BEFORE_RING + 1);
        nodes[0].send(last, Some(&nodes[0].private(last, len)), Prompt).unwrap();
        run(&mut nodes, |nodes| nodes[1].seen.frames.len() > last as usize);
        assert_eq!(nodes[1].seen.frames[last as usize].1.as_ref().map(Payload::len), Some(len));
        nodes[1].check_frames(&mut next);
    }
}

#[test]
fn a_link_whose_doorbell_never_arrives_works_both_ways() {
    isolated!();
    let mut nodes = pair();
    nodes[0].send(0, Some(&nodes[0].shared(0, MIB)), Prompt).unwrap();
    nodes[1].until(|node| !node.seen.frames.is_empty());
    let _hoard = exhaust_descriptors();
    nodes[1].send(0, None, Prompt).unwrap();
    nodes[0].send(1, None, Prompt).unwrap();
    run(&mut nodes, |nodes| [0, 1].map(|node| nodes[node].seen.frames.len()) == [1, 2]);
}

#[test]
fn a_forked_child_neither_disturbs_a_link_nor_keeps_it_alive() {
    isolated!();
    let mut nodes = pair_with_ring();
    nodes[0].send(0, Some(&nodes[0].shared(0, MIB)), Prompt).unwrap();
    settle(&mut nodes);
    let mut inherited = Some(nodes);
    Child::run(|| {
        let [sender, mut receiver] = inherited.take().unwrap();
        assert_eq!(mappings("memfd:petrel").len(), 0);
        sender.send(9, None, Prompt).unwrap();
        assert!(sender.local.take_shared(MIB).is_none() && !receiver.local.has_frames());
        receiver.drain();
        drop((sender, receiver));
        assert_eq!(Node::in_domain(0, 1).local.slot(), 0);
    })
    .assert_succeeds();
    let mut nodes = inherited.unwrap();
    nodes[0].send(1, None, Prompt).unwrap();
    settle(&mut nodes);
    let mut next = 0;
    nodes[1].check_frames(&mut next);
    assert_eq!(next, 2);
    drop(nodes);

    let mut node = Node::new(0);
    let (mut ours, mut theirs) = UnixStream::pair().unwrap();
    let parent = Child::run(|| {
        let mut node = Node::new(1);
        node.until(|node| !node.seen.links.is_empty());
        let orphan = Child::run(|| {
            process::set_parent_process_death_signal(None).unwrap();
            theirs.set_read_timeout(Some(2 * PATIENCE)).unwrap();
            theirs.write_all(&[0]).unwrap();
            theirs.read_exact(&mut [0]).unwrap();
        });
        orphan.assert_succeeds();
    });
    ours.set_nonblocking(true).unwrap();
    run(std::slice::from_mut(&mut node), |_| ours.read(&mut [0]).is_ok());
    drop(parent);
    node.until(|node| node.seen.closed == 1);
    assert_eq!(Node::new(2).local.slot(), 1);
    ours.write_all(&[0]).unwrap();
}

use super::*;
use crate::isolated;
use limits::{LEASED_BYTES, LEASES, PART_BYTES, RING_BYTES};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use Urgency::{Control, Deferred, Lazy, Prompt};

/// Sends frames of every kind, with pauses at random, and checks that exactly those arrive.
fn exchange(nodes: &mut [Node; 2], seed: u64, frames: u32) {
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut sent, mut next) = (0, 0);
    while sent < frames {
        let len = match random.u8(..100) {
            0 => random.usize(..3 * RING_BYTES),
            1..=4 => random.usize(1..4) * PART_BYTES + random.usize(..3) - 1,
            5..=50 => random.usize(..2 * SHARED_FROM_BYTES),
            _ => random.usize(..100),
        };
        let make = [Node::shared, Node::private][random.usize(..2)];
        let payload = (random.u8(..10) != 0).then(|| make(&nodes[0], sent, len));
        let urgency = [Lazy, Lazy, Prompt, Control, Deferred][random.usize(..5)];
        let writable = nodes[0].seen.writable;
        match nodes[0].send(sent, payload.as_ref(), urgency) {
            Ok(()) => sent += 1,
            Err(LinkFull) => {
                assert!(matches!(urgency, Lazy | Prompt));
                run(nodes, |nodes| nodes[0].seen.writable > writable);
            }
        }
        match random.u16(..1000) {
            0 => nodes[1].drain(),
            1 | 2 => drop(nodes[random.usize(..2)].turn(Duration::ZERO)),
            3 => nodes[0].local.trim(),
            4 => nodes[1].check_frames(&mut next),
            _ => {}
        }
    }
    nodes[0].send(sent, None, Control).unwrap();
    run(nodes, |nodes| {
        nodes[1].check_frames(&mut next);
        next > frames
    });
    assert!(nodes[0].local.is_flushed());
    assert!(nodes.iter().all(|node| node.local.counters() == Counters::default()), "seed {seed}");
}

#[test]
fn frames_of_every_size_and_urgency_arrive_once_and_in_order() {
    isolated!();
    (0..6).for_each(|seed| exchange(&mut pair(), seed, 3000));
}

/// Fills the user's allowance of descriptors in flight, until the result drops.
fn exhaust_descriptors_in_flight() -> impl Sized {
    let circle = Circle::of_this_process(1).unwrap();
    let (listener, sender) = (socket::Socket::new().unwrap(), socket::Socket::new().unwrap());
    listener.listen(&circle.address(0)).unwrap();
    sender.connect(&circle.address(0)).unwrap();
    let file = std::fs::File::open("/dev/null").unwrap();
    let pass = || sender.send_with(&[0], &[file.as_fd(), file.as_fd()]);
    (0..40).for_each(|_| assert_eq!(pass(), Ok(1)));
    limit_descriptors(64);
    drop_privileges();
    assert_eq!(pass(), Err(rustix::io::Errno::TOOMANYREFS));
    (listener, sender)
}

#[test]
fn frames_are_copied_while_no_descriptor_can_be_passed() {
    isolated!();
    let (mut with_ring, mut without) =
        (pair_with_ring(), [Node::in_domain(0, 2), Node::in_domain(1, 2)]);
    run(&mut without, all_linked);
    let in_flight = exhaust_descriptors_in_flight();
    for nodes in [&mut with_ring, &mut without] {
        nodes[0].send(0, Some(&nodes[0].shared(0, MIB)), Prompt).unwrap();
        assert!(!nodes[0].local.is_flushed());
        run(nodes, |nodes| !nodes[1].seen.frames.is_empty());
        let payload = nodes[1].seen.frames.pop_front().unwrap().1.unwrap();
        assert_intact(&payload, 0);
        assert!(!payload.is_foreign());
        exchange(nodes, 7, 1500);
    }
    assert!(without[1].local.links.with_ring.read().is_empty());
    drop(in_flight);
    limit_descriptors(1024);
    without[0].send(0, Some(&without[0].shared(0, MIB)), Prompt).unwrap();
    run(&mut without, |nodes| !nodes[1].seen.frames.is_empty());
    assert!(without[1].seen.frames[0].1.as_ref().unwrap().is_foreign());
}

#[test]
fn the_doorbell_rings_only_for_those_who_wait() {
    isolated!();
    let [sender, mut receiver] = pair_with_ring();
    let rings = |receiver: &mut Node, urgency| {
        sender.send(0, None, urgency).unwrap();
        receiver.turn(Duration::ZERO).contains(&DOORBELL)
    };
    assert!(!rings(&mut receiver, Lazy));
    assert!(receiver.local.has_frames() && !receiver.local.begin_sleep());
    assert!(!rings(&mut receiver, Lazy) && !rings(&mut receiver, Deferred));
    sender.seen.links[&1].flush();
    assert!(receiver.turn(Duration::ZERO).contains(&DOORBELL));
    assert!(rings(&mut receiver, Prompt) && rings(&mut receiver, Control));
    assert!(!receiver.local.has_frames() && receiver.local.begin_sleep());
    assert!(rings(&mut receiver, Lazy) && rings(&mut receiver, Lazy));
    receiver.local.end_sleep();
    assert!(!rings(&mut receiver, Lazy));
    receiver.local.add_eager();
    assert!(receiver.turn(Duration::ZERO).contains(&DOORBELL));
    assert!(rings(&mut receiver, Lazy));
    receiver.local.remove_eager();
    assert_eq!(receiver.seen.frames.len(), 9);
    assert!(!rings(&mut receiver, Lazy));
}

#[test]
fn a_consumer_that_never_looks_is_woken_rarely_but_before_the_link_fills() {
    isolated!();
    for (len, frames, wakes) in
        [(100, 11_000, 9), (SHARED_FROM_BYTES, LEASES * 2, 8), (4 * MIB, 12, 3)]
    {
        let mut nodes = pair_with_ring();
        let (payload, mut rung) = (nodes[0].shared(0, len), 0);
        nodes[0].send(0, Some(&payload), Prompt).unwrap();
        settle(&mut nodes);
        for _ in 0..frames {
            nodes[0].send(0, Some(&payload), Lazy).unwrap();
            rung += usize::from(nodes[1].turn(Duration::ZERO).contains(&DOORBELL));
            nodes[1].seen.frames.clear();
        }
        assert_eq!(rung, wakes, "payloads of {len} bytes");
    }
}

#[test]
fn a_reader_that_keeps_every_sample_pins_half_the_budget_and_stops_nothing() {
    isolated!();
    for (len, budget) in [(SHARED_FROM_BYTES, LEASES), (8 * MIB, LEASED_BYTES / (8 * MIB))] {
        let mut nodes = pair_with_ring();
        let payload = nodes[0].shared(0, len);
        let accepted = (0..).take_while(|_| nodes[0].send(0, Some(&payload), Lazy).is_ok()).count();
        assert_eq!(accepted, budget);
        run(&mut nodes, |nodes| nodes[0].seen.writable == 1);
        let kept = nodes[1].seen.frames.iter().flat_map(|(_, payload)| payload);
        assert_eq!(kept.filter(|payload| payload.is_foreign()).count(), budget / 2);
        assert_eq!(nodes[1].seen.frames.len(), budget);
        nodes[0].send(0, Some(&payload), Lazy).unwrap();
    }
}

#[test]
fn the_largest_payload_is_lent_and_a_larger_one_gets_no_memory() {
    isolated!();
    let mut nodes = pair();
    assert!(nodes[0].local.take_shared(limits::PAYLOAD_BYTES + 1).is_none());
    // In the largest class of chunk, without touching all of its pages.
    let len = limits::PAYLOAD_BYTES / 2 + 1;
    let mut payload = nodes[0].local.take_shared(len).unwrap();
    payload[len - 1] = 7;
    nodes[0].send(0, Some(&payload.freeze()), Prompt).unwrap();
    run(&mut nodes, |nodes| !nodes[1].seen.frames.is_empty());
    let payload = nodes[1].seen.frames.pop_front().unwrap().1.unwrap();
    assert_eq!((payload.is_foreign(), payload.view().read(len - 1)), (true, Some([7])));
}

/// Checks the order as frames arrive, on whichever thread.
struct Checker<'a>(&'a Mutex<u32>);

impl Sink for Checker<'_> {
    type Peer = Id;

    fn open_link(&mut self, _: GuidPrefix, _: Arc<dyn Link>) -> Option<Id> {
        panic!("the link is open already");
    }

    fn frame(&mut self, _: &Id, header: &[u8], payload: Option<Payload>) {
        let mut next = self.0.lock();
        assert_eq!(header, next.to_le_bytes());
        assert_intact(&payload.unwrap(), *next);
        *next += 1;
    }

    fn link_writable(&mut self, _: &Id) {}

    fn close_link(&mut self, _: Id) {
        panic!("the link was lost");
    }
}

#[test]
fn a_sleeping_thread_and_the_background_thread_share_a_busy_link() {
    isolated!();
    const FRAMES: u32 = 40_000;
    let [mut sender, Node { local, .. }] = pair();
    let (next, is_over) = (Mutex::new(0), AtomicBool::new(false));
    let (sleeper, background) = (Poller::new().unwrap(), Poller::new().unwrap());
    let finished = crate::poll::Bell::new().unwrap();
    background.add(local.events(), 0, Interest::Read).unwrap();
    for poller in [&sleeper, &background] {
        poller.add(local.doorbell(), DOORBELL, Interest::Exclusive).unwrap();
        poller.add(finished.as_fd(), 2, Interest::Read).unwrap();
    }
    let wait = |poller: &Poller| {
        let token = poller.wait(&mut [Event::NONE], Some(PATIENCE)).unwrap()[0].token();
        match token {
            DOORBELL => local.drain(&mut Checker(&next)),
            _ => local.handle_events(&mut Checker(&next)),
        }
    };
    let note_end = || {
        if *next.lock() == FRAMES && !is_over.swap(true, Relaxed) {
            finished.ring();
        }
        is_over.load(Relaxed)
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !note_end() {
                wait(&background);
            }
        });
        scope.spawn(|| {
            while !note_end() {
                if local.begin_sleep() {
                    wait(&sleeper);
                    local.end_sleep();
                }
                local.drain(&mut Checker(&next));
            }
        });
        for number in 0..FRAMES {
            let payload = sender.shared(number, [10, 300, 5000, 64][number as usize % 4]);
            sender.until(|sender| sender.send(number, Some(&payload), Lazy).is_ok());
        }
        sender.until(|sender| sender.local.is_flushed());
    });
    assert_eq!(next.into_inner(), FRAMES);
}

use super::*;
use crate::isolated;
use crate::testing::Counting;
use petrel_buffer::{BODY_ALIGN, HEADER_LEN};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn page_faults() -> libc::c_long {
    // SAFETY: all zeros is a valid `rusage`, which the call fills.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        usage.ru_minflt
    }
}

#[test]
fn a_warm_link_neither_allocates_nor_faults() {
    isolated!();
    for len in [64, 3000, 4 * MIB] {
        let mut nodes = pair_with_ring();
        let mut copy = vec![1; len];
        let mut hop = |[sender, receiver]: &mut [Node; 2], value: u8| {
            let heap = || sender.local.hub.heap.take(len);
            let mut payload = sender.local.take_shared(len).or_else(heap).unwrap();
            payload.fill(value);
            assert!(receiver.local.begin_sleep());
            sender.send(0, Some(&payload.freeze()), Urgency::Lazy).unwrap();
            receiver.local.end_sleep();
            receiver.drain();
            receiver.seen.frames.pop_front().unwrap().1.unwrap().view().copy_to(&mut copy);
            assert_eq!(copy[len - 1], value);
        };
        (0..100).for_each(|value| hop(&mut nodes, value));
        let before = (ALLOCATOR.allocations(), page_faults());
        (0..100).for_each(|value| hop(&mut nodes, value));
        assert_eq!(ALLOCATOR.allocations(), before.0, "payloads of {len} bytes");
        // The kernel may move a few pages; one large payload alone has a thousand.
        assert!(page_faults() - before.1 < 30, "payloads of {len} bytes");
    }
}

#[test]
fn a_large_payload_is_read_in_place_until_it_is_given_back_and_freed_when_idle() {
    isolated!();
    let mut nodes = pair();
    let payload = nodes[0].shared(0, 4 * MIB);
    let address = payload.view().as_ptr();
    nodes[0].send(0, Some(&payload), Urgency::Prompt).unwrap();
    drop(payload);
    settle(&mut nodes);
    let held = nodes[1].seen.frames.pop_front().unwrap().1.unwrap();
    assert_eq!((held.view().as_ptr() as usize + HEADER_LEN) % BODY_ALIGN, 0);
    let mut pool = mappings("petrel-pool");
    pool.sort();
    assert_eq!(pool, ["r--s", "rw-s"]);

    (0..2).for_each(|_| nodes[0].local.trim());
    let other = nodes[0].shared(1, 4 * MIB);
    assert_intact(&held, 0);
    drop(held);
    assert_eq!(nodes[0].shared(2, 4 * MIB).view().as_ptr(), address);

    drop(other);
    nodes[0].local.trim();
    assert_eq!(mappings("petrel-pool").len(), 3);
    nodes[0].local.trim();
    settle(&mut nodes);
    assert_eq!(mappings("petrel-pool").len(), 0);
}

#[test]
fn a_deep_history_takes_few_segments() {
    isolated!();
    let node = Node::new(0);
    let history: Vec<_> = (0..2000).map(|number| node.shared(number, 5000)).collect();
    history.iter().zip(0..).for_each(|(payload, number)| assert_intact(payload, number));
    assert_eq!(mappings("petrel-pool").len(), 9);
}

#[test]
fn linked_participants_fall_silent() {
    isolated!();
    let start = Instant::now();
    let mut nodes = pair_with_ring();
    run(&mut nodes, |_| start.elapsed() > limits::SWEEP_DELAY);
    let mut turns = 0;
    for node in &mut nodes {
        while !node.turn(3 * limits::SWEEP_DELAY).is_empty() {
            turns += 1;
            assert!(turns <= 6);
        }
    }
}

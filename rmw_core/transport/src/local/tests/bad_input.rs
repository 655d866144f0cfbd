//! A peer that breaks the rules. `PETREL_FUZZ_SECONDS` makes the seeded tests run for that long.

use super::*;
use crate::isolated;
use lease::Lease;
use memory::{Access, Mapping};
use realm::Hello;
use record::{Kind, Record};
use ring::Producer;
use rustix::fs::{ftruncate, memfd_create, MemfdFlags};
use socket::Socket;

const SEGMENT_LEN: usize = 200_000;

fn for_each_seed(mut check: impl FnMut(&mut fastrand::Rng)) {
    let seconds = std::env::var("PETREL_FUZZ_SECONDS").map_or(0, |text| text.parse().unwrap());
    let end = Instant::now() + Duration::from_secs(seconds);
    for seed in (0..).take_while(|seed| *seed < 1000 || Instant::now() < end) {
        // SAFETY: takes no pointer. The isolated process's time limit is for each case.
        unsafe { libc::alarm(2 * PATIENCE.as_secs() as u32) };
        let result = catch_unwind(AssertUnwindSafe(|| check(&mut fastrand::Rng::with_seed(seed))));
        assert!(result.is_ok(), "seed {seed}");
    }
}

fn damage(bytes: &mut [u8], random: &mut fastrand::Rng) {
    for _ in 0..random.usize(1..4) {
        let values = [0, 1, 0x7f, 0xff, random.u8(..14), random.u8(..)];
        bytes[random.usize(..bytes.len())] = values[random.usize(..values.len())];
    }
}

fn encode(kind: Kind, body: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    Record::notice(kind, body).append_to(&mut bytes);
    bytes
}

/// The peer of the node in slot 0, written by hand.
struct Mock(Socket);

impl Mock {
    fn connect() -> (Self, [u8; Hello::LEN]) {
        let (circle, socket) = (Circle::of_this_process(0).unwrap(), Socket::new().unwrap());
        socket.connect(&circle.address(0)).unwrap();
        (Self(socket), Hello { slot: 1, prefix: prefix(1) }.encode(&circle))
    }

    fn link(node: &mut Node) -> Self {
        let (mock, hello) = Self::connect();
        mock.0.send(&hello).unwrap();
        node.until(|node| node.seen.links.contains_key(&1));
        mock
    }

    fn pass(&self, kind: Kind, file: BorrowedFd<'_>) {
        self.0.send_with(&encode(kind, &1u32.to_le_bytes()), &[file]).unwrap();
    }

    /// Passes a ring and segment 1, and returns the ring's producer and its raw memory.
    fn share_memory(&self) -> (Producer, Mapping) {
        let (producer, file) = Producer::create().unwrap();
        self.pass(Kind::Ring, file.as_fd());
        self.pass(
            Kind::Segment,
            Mapping::create("mock", SEGMENT_LEN, Access::Read).unwrap().1.as_fd(),
        );
        (producer, Mapping::open(file.as_fd(), 0..=usize::MAX, Access::Write).unwrap())
    }

    /// Hangs up, and has the node read everything that it was given.
    fn leave(self, node: &mut Node) {
        drop(self);
        settle(std::slice::from_mut(node));
        assert!(node.seen.links.is_empty());
        for payload in node.seen.frames.drain(..).flat_map(|(_, payload)| payload) {
            assert!(payload.view().to_vec().len() <= limits::RING_BYTES);
        }
    }
}

#[test]
fn only_a_valid_greeting_opens_a_link() {
    isolated!();
    let mut node = Node::new(0);
    for_each_seed(|random| {
        let (mock, valid) = Mock::connect();
        let mut hello = valid;
        damage(&mut hello, random);
        let slot = u16::from_le_bytes([hello[12], hello[13]]);
        let is_valid =
            hello[..12] == valid[..12] && (1..SLOTS).contains(&slot) && hello[14..] != prefix(0).0;
        let before = (node.seen.opened, node.local.counters().malformed);
        for piece in hello.chunks(random.usize(1..=Hello::LEN)) {
            mock.0.send(piece).unwrap();
            node.turn(Duration::ZERO);
        }
        mock.leave(&mut node);
        let after = (node.seen.opened, node.local.counters().malformed);
        assert_eq!(after, (before.0 + usize::from(is_valid), before.1 + u64::from(!is_valid)));
    });
}

/// Runs seeded cases against one node, which must refuse many and be none the worse.
fn survives(mut misbehave: impl FnMut(&Mock, &mut Node, &mut fastrand::Rng)) {
    let mut node = Node::new(0);
    let before = open_descriptors();
    for_each_seed(|random| {
        let mock = Mock::link(&mut node);
        misbehave(&mock, &mut node, random);
        mock.leave(&mut node);
    });
    let refused = node.local.counters().malformed as usize;
    assert!((node.seen.opened / 10..node.seen.opened).contains(&refused), "{refused} refused");
    assert_eq!((open_descriptors(), mappings("memfd:").len()), (before, 0));
    run(&mut [node, Node::new(1)], all_linked);
}

#[test]
fn damaged_records_on_the_socket_do_no_harm() {
    isolated!();
    survives(|mock, node, random| {
        let mut kinds = [Kind::Bare, Kind::Frame, Kind::Part, Kind::Room];
        if random.bool() {
            mock.share_memory();
            kinds = [Kind::Retire, Kind::Wake, Kind::Full, Kind::Room];
        }
        let records =
            (0..8).map(|_| encode(kinds[random.usize(..4)], &[1; 24][..random.usize(4..24)]));
        let mut bytes = records.collect::<Vec<_>>().concat();
        damage(&mut bytes, random);
        let file = Mapping::create("mock", ring::FILE_BYTES, Access::Write).unwrap().1;
        for piece in bytes.chunks(random.usize(8..100)) {
            // The node may have hung up by now.
            let _ = match random.u8(..20) {
                0 => mock.0.send_with(piece, &[file.as_fd()]),
                _ => mock.0.send(piece),
            };
            node.turn(Duration::ZERO);
        }
    });
}

#[test]
fn a_damaged_ring_does_no_harm() {
    isolated!();
    survives(|mock, node, random| {
        let (mut producer, memory) = mock.share_memory();
        settle(std::slice::from_mut(node));
        for number in 0..8 {
            let lease = Lease {
                segment: 1,
                offset: random.u32(..100_000),
                len: random.u32(..100_000),
                number,
            };
            let kind =
                [Kind::Lease, Kind::Lease, Kind::Frame, Kind::Part, Kind::Bare][random.usize(..5)];
            assert!(producer.push(&Record::new(kind, &[], lease.encode()[..].into())));
        }
        producer.publish(true);
        let records = ring::FILE_BYTES - limits::RING_BYTES;
        // SAFETY: the range is mapped, and the node runs on this thread.
        let bytes = unsafe { std::slice::from_raw_parts_mut(memory.start(), records + 8 * 24) };
        damage(if random.u8(..4) == 0 { &mut bytes[..16] } else { &mut bytes[records..] }, random);
        node.drain();
    });
}

#[test]
fn a_consumer_that_scribbles_on_the_ring_does_not_harm_the_producer() {
    isolated!();
    let node = Node::new(0);
    let payload = node.shared(0, 5000);
    for_each_seed(|random| {
        let (mut producer, file) = Producer::create().unwrap();
        let memory = Mapping::open(file.as_fd(), 0..=usize::MAX, Access::Write).unwrap();
        let mut lender = lease::Lender::default();
        for _ in 0..40 {
            let offset = [0, 8, 128, 256, 264][random.usize(..5)];
            let value = [random.u64(..), random.u64(..1 << 19), u64::MAX][random.usize(..3)];
            // SAFETY: the word is mapped and aligned, and nothing else uses it now.
            unsafe { memory.start().add(offset).cast::<u64>().write(value) };
            producer.push(&Record::notice(
                Kind::Frame,
                &[0; limits::PART_BYTES][random.usize(..9000)..],
            ));
            producer.publish(random.bool());
            assert!(producer.head() - producer.tail() <= limits::RING_BYTES as u64);
            assert!(lender.lend(payload.clone()) < 40);
            lender.reclaim(producer.ring());
        }
    });
}

#[test]
fn each_unsafe_descriptor_or_lease_closes_the_link() {
    isolated!();
    let unsealed = memfd_create("mock", MemfdFlags::CLOEXEC).unwrap();
    ftruncate(&unsealed, ring::FILE_BYTES as u64).unwrap();
    let sealed = |len, access| Mapping::create("mock", len, access).unwrap().1;
    let lend = |mock: &Mock, lease: Lease| {
        let (mut producer, _) = mock.share_memory();
        producer.push(&Record::notice(Kind::Lease, &lease.encode()));
        producer.publish(true);
    };
    let pass_segment = |mock: &Mock, file: BorrowedFd<'_>| {
        mock.pass(Kind::Ring, sealed(ring::FILE_BYTES, Access::Write).as_fd());
        mock.pass(Kind::Segment, file);
    };
    let valid = Lease { segment: 1, offset: 0, len: SEGMENT_LEN as u32, number: 0 };
    let cases: [&dyn Fn(&Mock); 11] = [
        &|mock| mock.pass(Kind::Ring, unsealed.as_fd()),
        &|mock| mock.pass(Kind::Ring, sealed(ring::FILE_BYTES - 1, Access::Write).as_fd()),
        &|mock| pass_segment(mock, unsealed.as_fd()),
        &|mock| pass_segment(mock, sealed(limits::SEGMENT_BYTES + 1, Access::Read).as_fd()),
        &|mock| mock.pass(Kind::Doorbell, Socket::new().unwrap().as_fd()),
        &|mock| mock.pass(Kind::Room, unsealed.as_fd()),
        &|mock| assert!(mock.0.send(&encode(Kind::Ring, &[])).is_ok()),
        &|mock| assert!(mock.0.send_with(&[0], &[unsealed.as_fd(), unsealed.as_fd()]).is_ok()),
        &|mock| lend(mock, Lease { offset: 1, ..valid }),
        &|mock| lend(mock, Lease { segment: 2, ..valid }),
        &|mock| lend(mock, Lease { number: limits::LEASES as u32, ..valid }),
    ];
    let mut node = Node::new(0);
    for (case, count) in cases.into_iter().zip(1..) {
        let mock = Mock::link(&mut node);
        case(&mock);
        node.until(|node| node.seen.links.is_empty());
        assert_eq!((node.local.counters().malformed, node.seen.frames.len()), (count, 0));
    }
    let mock = Mock::link(&mut node);
    lend(&mock, valid);
    node.until(|node| node.seen.frames.len() == 1);
}

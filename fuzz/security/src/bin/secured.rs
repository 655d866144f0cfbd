//! Datagrams into two secured participants: envelopes, handshake messages, keys and announcements.
//!
//! The input is a governance, how far the two have got, then datagrams, each after its length.
#![no_main]

use libfuzzer_sys::fuzz_target;
use petrel_fuzz_security::world::*;
use petrel_fuzz_security::{seeds, Gullible};
use petrel_rtps::{Enclave, Reader, Writer};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

/// The delay of the network, and so one step of the meeting.
const HOP: Duration = Duration::from_micros(200);
const STEPS: u8 = 24;

struct Pair(World, Arc<Writer>, Arc<Reader>);

impl Pair {
    fn new(governance: u8) -> Self {
        let mut world = World::new(0, Weather::lossy(0.0));
        let enclave: Arc<dyn Enclave> = Arc::new(Gullible::new(governance));
        for _ in 0..2 {
            world.add_with(&[0], |config| config.security = Some(enclave.clone()));
        }
        let (writer, reader) =
            (world.writer(0, topic(keep_last(2))), world.reader(1, topic(keep_last(2))));
        Self(world, writer, reader)
    }

    fn step(&mut self, number: u8) {
        if number + 4 >= STEPS {
            self.0.write(&self.1, 1, if number.is_multiple_of(2) { 8 } else { 1500 });
        }
        self.0.run(HOP);
    }
}

impl Drop for Pair {
    fn drop(&mut self) {
        self.0.nodes.iter().for_each(|node| node.close());
    }
}

/// Each datagram of a sound meeting, at the step before it arrives.
fn plant() {
    let mut all = Vec::new();
    for governance in 0..Gullible::GOVERNANCES {
        let mut pair = Pair::new(governance);
        for step in 0..STEPS {
            pair.0.network.lock().capture = Some(Vec::new());
            pair.step(step);
            for datagram in pair.0.network.lock().capture.take().unwrap() {
                let len = (datagram.len() as u16).to_le_bytes();
                all.push([&[governance, step + 1][..], &len, &datagram].concat());
            }
        }
        assert!(pair.2.unread() > 0, "the participants do not meet");
    }
    seeds::plant(all);
}

fuzz_target!(init: plant(), |input: &[u8]| {
    let [governance, steps, rest @ ..] = input else { return };
    let (mut pair, mut rest) = (Pair::new(*governance), rest);
    (0..STEPS.min(*steps)).for_each(|step| pair.step(step));
    while let [low, high, tail @ ..] = rest {
        let datagram;
        (datagram, rest) = tail.split_at(tail.len().min(u16::from_le_bytes([*low, *high]).into()));
        for (node, other) in pair.0.nodes.iter().zip([1, 0]) {
            node.receiver().datagram(datagram, SocketAddr::new(address(0, other), 7410));
        }
    }
    pair.0.run(4 * HOP);
    while pair.2.take().is_some() {}
});

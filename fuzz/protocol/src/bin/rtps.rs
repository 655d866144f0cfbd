//! Datagrams and frames into a live participant, between steps of its application and its clock.
//!
//! The input is the peer's vendor, then steps. A step is its kind, an argument, a length and bytes.
#![no_main]

use libfuzzer_sys::fuzz_target;
use petrel_fuzz_protocol::{recording, seeds, Node, REMOTE, VENDORS};
use std::time::Duration;

const DATAGRAM: u8 = 0;
const FRAME: u8 = 1;
const WORK: u8 = 2;
const WAIT: u8 = 3;

fn step(kind: u8, argument: u8, bytes: &[u8]) -> Vec<u8> {
    [&[kind, argument], &(bytes.len() as u16).to_le_bytes(), bytes].concat()
}

fn plant() {
    let mut steps = Vec::new();
    for traffic in [&recording().meeting, &recording().working] {
        steps.extend(traffic.datagrams.iter().map(|datagram| step(DATAGRAM, REMOTE, datagram)));
        steps.extend(traffic.frames.iter().map(|(header, payload)| {
            let bytes = [header, payload.as_deref().unwrap_or_default()].concat();
            step(FRAME, header.len() as u8, &bytes)
        }));
    }
    seeds::plant(steps.chunks(3).enumerate().map(|(number, steps)| {
        [vec![number as u8], step(WORK, 2, &[]), steps.concat(), step(WAIT, 6, &[])].concat()
    }));
}

fuzz_target!(init: plant(), |input: &[u8]| {
    let [vendor, rest @ ..] = input else { return };
    let (node, mut rest) = (Node::subject(VENDORS[usize::from(*vendor) % VENDORS.len()]), rest);
    while let [kind, argument, low, high, tail @ ..] = rest {
        let bytes;
        (bytes, rest) = tail.split_at(tail.len().min(u16::from_le_bytes([*low, *high]).into()));
        match kind % 4 {
            DATAGRAM => node.receive(bytes, *argument),
            FRAME => {
                let (header, payload) = bytes.split_at(bytes.len().min((*argument).into()));
                node.receive_frame(header, (*kind < 128).then_some(payload));
            }
            WORK => node.work(*argument),
            _ => node.wait(Duration::from_millis((1 << (argument % 16)) - 1)),
        }
    }
    node.work(0);
    node.wait(Duration::from_millis(50));
});

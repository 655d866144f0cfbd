//! What a linked peer writes into its ring.
//!
//! The input is steps: a position in the ring's file, a length, and the bytes to write there. The
//! consumer looks after each.
#![no_main]

use libfuzzer_sys::fuzz_target;
use petrel_fuzz_memory::link::*;
use petrel_fuzz_memory::seeds;
use std::os::unix::fs::FileExt;

fn step(position: u64, bytes: &[u8]) -> Vec<u8> {
    [&(position as u32).to_le_bytes()[..3], &[bytes.len() as u8], bytes].concat()
}

/// Writes records, and moves the ring's end past them.
fn push(records: &[u8]) -> Vec<u8> {
    [step(RECORDS, records), step(0, &(records.len() as u64).to_le_bytes())].concat()
}

/// Returns how many frames arrived.
fn play(mut input: &[u8]) -> usize {
    let (peer, ring) = (Peer::connect(), sealed_memory(RING_FILE_BYTES));
    peer.send(&greeting(), None);
    settle();
    peer.send(&record(RING, &[]), Some(&ring));
    peer.send(&record(SEGMENT, &1u32.to_le_bytes()), Some(&sealed_memory(20_000)));
    let mut frames = settle();
    while let [a, b, c, len, rest @ ..] = input {
        let bytes;
        (bytes, input) = rest.split_at(rest.len().min((*len).into()));
        let position = u64::from(u32::from_le_bytes([*a, *b, *c, 0]));
        if ring.write_all_at(bytes, position).is_err() {
            // Past the end, which stands for records on the socket.
            peer.send(bytes, None);
        }
        frames += settle();
    }
    frames
}

fn plant() {
    let lease = |number| record(LEASE, &[1, 16, 5000, number].map(u32::to_le_bytes).concat());
    let lent = push(&[lease(0), record(FRAME, &[1; 9]), lease(1)].concat());
    assert_eq!(play(&lent), 3, "valid input is refused: the layout has changed");
    let retired =
        [&lent[..], &step(RING_FILE_BYTES, &record(RETIRE, &1u32.to_le_bytes()))].concat();
    seeds::plant([lent, retired, push(&[record(PART, &[1; 20]), record(FRAME, &[2; 5])].concat())]);
}

fuzz_target!(init: plant(), |input: &[u8]| {
    play(input);
});

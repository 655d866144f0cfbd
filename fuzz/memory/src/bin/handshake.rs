//! What a local peer sends on its socket, from the greeting on.
//!
//! The input is pieces: the descriptor to pass with one, its length, and its bytes.
#![no_main]

use libfuzzer_sys::fuzz_target;
use petrel_fuzz_memory::link::*;
use petrel_fuzz_memory::seeds;
use std::fs::File;

fn piece(descriptor: u8, bytes: &[u8]) -> Vec<u8> {
    [&[descriptor, bytes.len() as u8], bytes].concat()
}

/// Returns how many frames arrived.
fn play(mut input: &[u8]) -> usize {
    let (peer, mut frames) = (Peer::connect(), 0);
    while let [descriptor, len, rest @ ..] = input {
        let bytes;
        (bytes, input) = rest.split_at(rest.len().min((*len).into()));
        let file = match descriptor {
            1 => Some(sealed_memory(RING_FILE_BYTES)),
            2 => Some(sealed_memory(4096)),
            3 => Some(File::from(
                rustix::event::eventfd(0, rustix::event::EventfdFlags::NONBLOCK).unwrap(),
            )),
            4 => Some(File::open("/dev/null").unwrap()),
            _ => None,
        };
        peer.send(bytes, file.as_ref());
        frames += settle();
    }
    frames
}

fn plant() {
    let (hello, number) = (piece(0, &greeting()), 1u32.to_le_bytes());
    let frames = [record(PART, &[1; 20]), record(FRAME, &[2; 20])].concat();
    let plain = [hello.clone(), piece(0, &record(FRAME, &[3; 9]))].concat();
    assert_eq!(play(&plain), 1, "valid input is refused: the layout has changed");
    let with_memory = [
        hello.clone(),
        piece(1, &record(RING, &[])),
        piece(2, &record(SEGMENT, &number)),
        piece(0, &[record(WAKE, &[]), record(RETIRE, &number)].concat()),
    ];
    seeds::plant([plain, [hello, piece(0, &frames)].concat(), with_memory.concat()]);
}

fuzz_target!(init: plant(), |input: &[u8]| {
    play(input);
});

//! Submessages that no Petrel would send, or not at that time.

use crate::world::*;
use petrel_rtps::*;
use std::net::SocketAddr;

/// Gives node `to` of two a datagram in the other's name.
pub fn forge(world: &World, to: usize, submessages: &[Vec<u8>]) {
    let prefix = world.nodes[1 - to].prefix().0;
    let datagram = [&b"RTPS\x02\x05\x01\xe7"[..], &prefix, &submessages.concat()].concat();
    world.nodes[to].receiver().datagram(&datagram, SocketAddr::new(address(0, 1 - to), 7411));
}

/// `head` is its id and its flags.
pub fn submessage(head: [u8; 2], words: &[u32], rest: &[u8]) -> Vec<u8> {
    let words = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    let len = u16::try_from(words.len() + rest.len()).unwrap();
    [&head[..], &len.to_le_bytes(), &words, rest].concat()
}

pub fn word(entity: EntityId) -> u32 {
    entity.0.swap_bytes()
}

pub fn data(writer: EntityId, sequence: u32, bytes: &[u8]) -> Vec<u8> {
    submessage([0x15, 5], &[16 << 16, 0, word(writer), 0, sequence], bytes)
}

/// `place` is the fragment's index, the size of each, and the length of the sample.
pub fn fragment(writer: EntityId, sequence: u32, place: (u32, u32, u32), bytes: &[u8]) -> Vec<u8> {
    let (index, size, len) = place;
    let words = [28 << 16, 0, word(writer), 0, sequence, index + 1, size << 16 | 1, len];
    submessage([0x16, 1], &words, bytes)
}

/// The fragments of a sample, each of `size` bytes.
pub fn fragments(writer: EntityId, sequence: u32, size: usize, sample: &[u8]) -> Vec<Vec<u8>> {
    let place = |index| (index, size as u32, sample.len() as u32);
    let cut = |(index, bytes)| fragment(writer, sequence, place(index), bytes);
    (0..).zip(sample.chunks(size)).map(cut).collect()
}

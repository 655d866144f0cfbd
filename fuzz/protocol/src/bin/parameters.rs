//! A parameter list, as a live participant gets it: as each kind of announcement, and as inline QoS.
#![no_main]

use libfuzzer_sys::fuzz_target;
use petrel_fuzz_protocol::{prefix, recording, seeds, Node, REMOTE, VENDORS};
use petrel_rtps::{EntityId, VendorId};
use std::time::Duration;

const INLINE_QOS: u8 = 2;
const HAS_DATA: u8 = 4;
const LITTLE_ENDIAN_LIST: [u8; 4] = [0, 3, 0, 0];

/// A DATA with a number beyond any so far, and a HEARTBEAT that gives up those before it.
fn datagram(vendor: VendorId, writer: EntityId, flags: u8, content: &[u8]) -> Vec<u8> {
    let pair = [[0; 4], writer.0.to_be_bytes()].concat();
    let sequence = [0, 1000].map(u32::to_le_bytes).concat();
    let heartbeat = [&[7, 1, 28, 0][..], &pair, &sequence, &sequence, &[0, 0, 1, 0]].concat();
    let data = [&[0x15, 1 | flags, 0, 0, 0, 0, 16, 0][..], &pair, &sequence, content].concat();
    [&b"RTPS\x02\x05"[..], &vendor.0, &prefix(REMOTE).0, &heartbeat, &data].concat()
}

fn plant() {
    let datagrams = recording().meeting.datagrams.iter();
    seeds::plant(datagrams.filter_map(|datagram| {
        let start = datagram.windows(4).position(|bytes| bytes == LITTLE_ENDIAN_LIST)?;
        Some(&datagram[start..])
    }));
}

fuzz_target!(init: plant(), |list: &[u8]| {
    let vendor = VENDORS[list.len() % VENDORS.len()];
    let node = Node::subject(vendor);
    let as_qos = [list.get(4..).unwrap_or_default(), &[0, 1, 0, 0, 2, 0, 0, 0]].concat();
    // The peer's keyed writer, and its server's.
    for writer in [EntityId(0x502), EntityId(0x903)] {
        node.receive(&datagram(vendor, writer, INLINE_QOS | HAS_DATA, &as_qos), REMOTE);
    }
    for writer in
        [EntityId::PUBLICATIONS_WRITER, EntityId::SUBSCRIPTIONS_WRITER, EntityId::SPDP_WRITER]
    {
        node.receive(&datagram(vendor, writer, HAS_DATA, list), REMOTE);
    }
    for seconds in [0, 3] {
        node.work(2);
        node.wait(Duration::from_secs(seconds));
    }
});

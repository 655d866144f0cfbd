//! Classic BPF that drops unwanted datagrams before they wake anyone.

use petrel_rtps::GuidPrefix;
use socket2::SockFilter;

/// The filter sees the UDP header, then "RTPS", the version and the vendor, then the GUID prefix.
const PREFIX_OFFSET: u32 = 16;
/// The vendor id and the realm, with which a prefix starts.
const REALM_END: u32 = PREFIX_OFFSET + 6;
const PACKET_LOOPBACK: u32 = 5;

const ACCEPT: SockFilter = SockFilter::new(libc::BPF_RET as u16, 0, 0, u32::MAX);
const DROP: SockFilter = SockFilter::new(libc::BPF_RET as u16, 0, 0, 0);

fn load(size: u32, offset: u32) -> SockFilter {
    SockFilter::new((libc::BPF_LD | libc::BPF_ABS | size) as u16, 0, 0, offset)
}

fn load_fact(fact: i32) -> SockFilter {
    load(libc::BPF_W, (libc::SKF_AD_OFF + fact) as u32)
}

/// Skips the given number of instructions.
fn if_equal(value: u32, then: u8, otherwise: u8) -> SockFilter {
    SockFilter::new((libc::BPF_JMP | libc::BPF_JEQ) as u16, then, otherwise, value)
}

/// Of what this host sent, drops the messages of `own`'s realm, which has links for them. Of what
/// other hosts sent, accepts what came through the `admitted` interfaces; `None` means all.
pub(super) fn program(own: GuidPrefix, admitted: Option<&[u32]>) -> Vec<SockFilter> {
    let [a, b, c, d, e, f, ..] = own.0;
    let mut program = vec![
        load_fact(libc::SKF_AD_PKTTYPE),
        if_equal(PACKET_LOOPBACK, 2, 0),
        load_fact(libc::SKF_AD_HATYPE),
        if_equal(libc::ARPHRD_LOOPBACK.into(), 0, 6),
        // From this host. A load past the end drops the datagram, which is too short for RTPS.
        load(libc::BPF_W, PREFIX_OFFSET),
        if_equal(u32::from_be_bytes([a, b, c, d]), 0, 3),
        load(libc::BPF_H, REALM_END - 2),
        if_equal(u16::from_be_bytes([e, f]).into(), 0, 1),
        DROP,
        ACCEPT,
    ];
    program.extend(admitted.map_or(vec![ACCEPT], through));
    program
}

/// For a TCP listener: accepts what came from this host or through the `admitted` interfaces.
pub(super) fn for_callers(admitted: &[u32]) -> Vec<SockFilter> {
    let is_own = if_equal(libc::ARPHRD_LOOPBACK.into(), 0, 1);
    [load_fact(libc::SKF_AD_HATYPE), is_own, ACCEPT].into_iter().chain(through(admitted)).collect()
}

fn through(interfaces: &[u32]) -> Vec<SockFilter> {
    let tests = interfaces.iter().flat_map(|index| [if_equal(*index, 0, 1), ACCEPT]);
    std::iter::once(load_fact(libc::SKF_AD_IFINDEX)).chain(tests).chain([DROP]).collect()
}

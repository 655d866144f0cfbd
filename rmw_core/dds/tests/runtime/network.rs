use crate::fixture::*;
use petrel_dds::*;
use petrel_transport::isolated;
use petrel_transport::testing::{shell, Host};

#[test]
fn samples_flow_over_a_link_that_comes_late_changes_or_is_made_again() {
    isolated!();
    let (host, home) = (Host::new(), participant());
    let (writer, reader) = (writer(&host.run(participant), "roam"), reader(&home, "roam"));
    let pass = |number| {
        host.run(|| write(&writer, number));
        assert_eq!(receive(&home.wait_set(), &reader), number);
    };
    host.connect("eth0", 1);
    host.run(|| await_match(writer.endpoint()));
    pass(1);
    shell("ip addr del 10.0.1.1/24 dev eth0; ip addr add 10.0.1.9/24 dev eth0");
    pass(2);
    shell("ip link del eth0");
    host.connect("eth0", 2);
    pass(3);
}

#[test]
fn a_large_sample_crosses_a_slow_link_whole() {
    isolated!();
    let (host, home) = (Host::new(), participant());
    host.connect("eth0", 1);
    shell("tc qdisc add dev eth0 root tbf rate 100mbit burst 64k limit 10m");
    let (writer, reader) = (writer(&home, "large"), reader(&host.run(participant), "large"));
    await_match(writer.endpoint());
    let sent: Vec<u8> =
        [0, 1, 0, 0].into_iter().chain((0..3_000_000).map(|i| (i % 251) as u8)).collect();
    writer.write(&sent).unwrap();
    let condition = reader.endpoint().condition();
    assert!(host.run(|| condition.wait_for(Status::DataAvailable, Some(PATIENCE)).unwrap()));
    assert!(reader.take().unwrap().unwrap().payload.view().to_vec() == sent);
}

#[test]
fn a_static_peer_is_found_without_multicast() {
    isolated!();
    let host = Host::new();
    host.connect("eth0", 1);
    shell("ip link set eth0 multicast off");
    let home = start(ParticipantConfig {
        range: DiscoveryRange::Localhost,
        static_peers: vec!["10.0.1.2".into()],
        ..ParticipantConfig::default()
    });
    let (writer, reader) = (writer(&home, "static"), reader(&host.run(participant), "static"));
    await_match(writer.endpoint());
    write(&writer, 7);
    eventually("the sample", || reader.take().unwrap().map(number) == Some(7));
}

#[test]
fn range_off_serves_its_own_endpoints_with_no_socket() {
    isolated!();
    let home = start(ParticipantConfig { range: DiscoveryRange::Off, ..Default::default() });
    let (writer, reader) = connect(&home, &home, "alone");
    assert_eq!(while_asleep(|| receive(&home.wait_set(), &reader), || write(&writer, 7)), 7);
    assert_eq!(shell("ss --no-header --all --udp --unix"), "");
}

#[test]
fn deleted_endpoints_are_all_unmatched_at_their_peer() {
    isolated!();
    each_transport(|config| {
        let (left, right) = (start(config.clone()), start(config));
        let (writers, readers): (Vec<_>, Vec<_>) =
            ["first", "second"].map(|topic| connect(&left, &right, topic)).into_iter().unzip();
        drop(readers);
        for writer in writers {
            eventually("no match", || writer.endpoint().matched_count().unwrap() == 0);
        }
    });
}

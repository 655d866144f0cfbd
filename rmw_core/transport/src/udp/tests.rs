//! Real sockets, between network namespaces.

use super::*;
use crate::poll::{Event, Interest, Poller};
use crate::testing::{eventually, remove_system_calls, shell, Host, PATIENCE};
use crate::{isolated, DiscoveryRange::*};
use petrel_rtps::Spread::{self, *};
use std::net::UdpSocket;
use std::time::Duration;

fn config(range: DiscoveryRange, peers: &[&str]) -> NetworkConfig {
    let static_peers = peers.iter().map(|peer| peer.to_string()).collect();
    NetworkConfig { range, static_peers, ..NetworkConfig::default() }
}

fn at(address: &str) -> Locator {
    Locator::udp(address.parse().unwrap())
}

/// The IP counter of that name in the calling thread's namespace.
fn ip_counter(name: &str) -> u64 {
    let table = std::fs::read_to_string("/proc/thread-self/net/snmp").unwrap();
    let mut rows = table.lines().map(str::split_whitespace);
    let mut columns = rows.next().unwrap().zip(rows.next().unwrap());
    columns.find(|(title, _)| *title == name).unwrap().1.parse().unwrap()
}

struct Node {
    network: Network,
    poller: Arc<Poller>,
}

impl Node {
    fn new(config: NetworkConfig, realm: u8) -> Self {
        let poller = Arc::new(Poller::new().unwrap());
        let room = RoomSignal { poller: poller.clone(), token: 7 };
        let prefix = GuidPrefix([1, 0xe7, 0, 0, 0, realm, 0, 0, 0, 0, 0, 0]);
        let network = Network::open(Plan::new(&config).unwrap(), prefix, room).unwrap().unwrap();
        Self { network, poller }
    }

    fn subnet(realm: u8) -> Self {
        Self::new(config(Subnet, &[]), realm)
    }

    fn announce(&self, spread: Spread) {
        self.announce_beside(spread, &[]);
    }

    fn announce_beside(&self, spread: Spread, linked: &[Locator]) {
        let message = [b"RTPS\x02\x05\x01\xe7", &self.network.prefix.0[..]].concat();
        self.network.announce(&message, spread, &mut linked.iter());
    }

    /// The realms whose announcements are waiting.
    fn heard(&self) -> Vec<u8> {
        let mut realms = Vec::new();
        for inbox in self.network.discovery() {
            while inbox.receive(|datagram, _| realms.push(datagram[13])) {}
        }
        realms.sort_unstable();
        realms.dedup();
        realms
    }

    fn hears(&self, realm: u8, announce: impl Fn()) {
        eventually("an announcement", || {
            announce();
            self.heard().contains(&realm)
        });
    }

    fn collect(&self, count: usize) -> Vec<Vec<u8>> {
        let mut datagrams = Vec::new();
        eventually("all datagrams", || {
            while self.network.user().receive(|datagram, _| datagrams.push(datagram.to_vec())) {}
            datagrams.len() >= count
        });
        datagrams
    }

    fn path_to(&self, other: &Node) -> Arc<dyn Path> {
        self.network.path(other.network.locators().user[0]).unwrap()
    }
}

fn numbered(lengths: &[usize]) -> Vec<Vec<u8>> {
    let datagram = |(index, len): (usize, &usize)| (0..*len).map(|i| (index + i) as u8).collect();
    lengths.iter().enumerate().map(datagram).collect()
}

fn neighbour(name: &str, subnet: u8) -> Host {
    let host = Host::new();
    host.connect(name, subnet);
    host
}

#[test]
fn participants_take_the_first_free_index_and_then_any_port() {
    isolated!();
    let _half_of_the_first = UdpSocket::bind("0.0.0.0:65411").unwrap();
    let start = |range| Node::new(NetworkConfig { domain: 232, ..config(range, &[]) }, 1);
    let nodes: Vec<_> = [Subnet, Localhost].into_iter().cycle().take(64).map(start).collect();
    let ports =
        |index: usize| (nodes[index].network.discovery_port, nodes[index].network.user_port);
    assert_eq!([ports(0), ports(1), ports(61)], [(65412, 65413), (65414, 65415), (65534, 65535)]);
    assert!(ports(62).0 < 65400);
    nodes[0].path_to(&nodes[63]).send(b"x", &[1]);
    assert_eq!(nodes[63].collect(1), [b"x"]);
}

#[test]
fn range_off_opens_nothing_and_bad_settings_are_named() {
    isolated!();
    let room = RoomSignal { poller: Arc::new(Poller::new().unwrap()), token: 0 };
    let plan = Plan::new(&config(Off, &["10.0.0.2"])).unwrap();
    assert!(Network::open(plan, GuidPrefix::UNKNOWN, room).unwrap().is_none());
    let refusal = |config| Plan::new(&config).err().unwrap().to_string();
    assert!(refusal(config(Subnet, &["10.0.0.999"])).contains("10.0.0.999"));
    let interfaces = vec!["eth0 eth1".into()];
    assert!(refusal(NetworkConfig { interfaces, ..config(Subnet, &[]) }).contains("eth0 eth1"));
}

#[test]
fn one_realm_is_silent_on_its_own_host_only() {
    isolated!();
    let host = neighbour("eth0", 1);
    let (first, twin, stranger) = (Node::subnet(1), Node::subnet(1), Node::subnet(2));
    stranger.hears(1, || first.announce(Everywhere));
    assert_eq!((first.heard(), twin.heard()), (vec![], vec![]));
    let remote = host.run(|| Node::subnet(1));
    twin.hears(1, || host.run(|| remote.announce(Usual)));
}

#[test]
fn every_pair_of_ranges_meets_on_one_host_without_multicast_flags_or_routes() {
    isolated!();
    shell("ip link set lo multicast off");
    let nodes = [Node::subnet(1), Node::new(config(Localhost, &[]), 2)];
    for spread in [Usual, Everywhere] {
        nodes[0].hears(2, || nodes[1].announce(spread));
        nodes[1].hears(1, || nodes[0].announce(spread));
    }
    // As Fast DDS and Cyclone listen when confined to this host.
    let foreign = UdpSocket::bind("0.0.0.0:7472").unwrap();
    foreign.set_read_timeout(Some(PATIENCE)).unwrap();
    for node in &nodes {
        node.announce(Everywhere);
        assert_eq!(foreign.recv(&mut [0; 64]).unwrap(), 20);
    }
}

#[test]
fn this_hosts_ports_are_tried_unless_a_linked_participant_holds_them() {
    isolated!();
    let node = Node::subnet(1);
    let listen = |port| UdpSocket::bind(("127.0.0.1", port)).unwrap();
    let (linked, namesake, last) = (listen(7412), listen(7414), listen(7472));
    node.announce(StaticRanges);
    node.announce_beside(Everywhere, &[at("10.0.1.1:7412"), at("[::1]:7414")]);
    for socket in [&namesake, &last] {
        socket.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
        assert_eq!(socket.recv(&mut [0; 64]).unwrap(), 20);
    }
    for socket in [linked, namesake] {
        socket.set_nonblocking(true).unwrap();
        assert!(socket.recv(&mut [0; 64]).is_err());
    }
}

#[test]
fn a_listener_on_loopback_hears_the_multicast_of_a_cable() {
    isolated!();
    let _host = neighbour("eth0", 1);
    let (open, confined) = (Node::subnet(1), Node::new(config(Localhost, &[]), 2));
    confined.hears(1, || open.announce(Usual));
    open.hears(2, || confined.announce(Usual));
}

#[test]
fn a_static_peers_whole_range_is_tried_only_when_asked() {
    isolated!();
    let host = neighbour("eth0", 1);
    let node = Node::new(config(Localhost, &["10.0.1.2"]), 1);
    let far = host.run(|| UdpSocket::bind("0.0.0.0:7472").unwrap());
    far.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
    for (spread, datagram) in [(Usual, &b"usual"[..]), (StaticRanges, b"wide")] {
        node.network.announce(datagram, spread, &mut [].iter());
    }
    assert_eq!(far.recv(&mut [0; 64]).unwrap(), b"wide".len());
}

#[test]
fn localhost_without_peers_sends_nothing_out_and_lets_nothing_in() {
    isolated!();
    let host = neighbour("eth0", 1);
    let confined = Node::new(config(Localhost, &["localhost"]), 1);
    confined.announce(Everywhere);
    assert_eq!(confined.network.locators().user, [at("127.0.0.1:7411")]);
    assert!(confined.network.path(at("10.0.1.2:7411")).is_none());
    assert_eq!(confined.network.path(at("10.0.1.1:7411")).unwrap().reach(), Reach::ThisHost);
    assert!(!shell("ip maddr show dev eth0").contains("239.255.0.1"));
    assert_eq!(host.run(|| ip_counter("InReceives")), 0);

    // This one makes the host join the group on the cable.
    let open = Node::subnet(2);
    let outsider = host.run(|| Node::new(config(Subnet, &["10.0.1.1"]), 3));
    open.hears(3, || host.run(|| outsider.announce(Everywhere)));
    assert_eq!(confined.heard(), []);
}

#[test]
fn localhost_with_peers_uses_unicast_only() {
    isolated!();
    let (friend_host, other_host) = (neighbour("eth0", 1), neighbour("eth1", 2));
    let (node, open) = (Node::new(config(Localhost, &["10.0.1.2"]), 1), Node::subnet(4));
    let friend = friend_host.run(|| Node::new(config(Localhost, &["10.0.1.1:7410"]), 2));
    let other = other_host.run(|| Node::subnet(3));
    friend.hears(1, || node.announce(Usual));
    node.hears(2, || friend_host.run(|| friend.announce(Usual)));
    open.hears(3, || other_host.run(|| other.announce(Everywhere)));
    assert!(!node.heard().contains(&3));
    assert_eq!(other.heard(), []);
}

#[test]
fn only_the_chosen_interfaces_are_used() {
    isolated!();
    let (chosen_host, other_host) = (neighbour("eth0", 1), neighbour("eth1", 2));
    let node =
        Node::new(NetworkConfig { interfaces: vec!["eth0".into()], ..config(Subnet, &[]) }, 1);
    let open = Node::subnet(4);
    let chosen = chosen_host.run(|| Node::subnet(2));
    let other = other_host.run(|| Node::new(config(Subnet, &["10.0.2.1"]), 3));
    assert_eq!(node.network.locators().user, [at("10.0.1.1:7411")]);
    assert!(node.network.path(at("10.0.2.2:7411")).is_none());
    chosen.hears(1, || node.announce(Everywhere));
    open.hears(3, || other_host.run(|| other.announce(Everywhere)));
    assert_eq!((node.heard(), other.heard()), (vec![], vec![]));
}

#[test]
fn a_link_that_comes_late_changes_or_is_made_again_is_followed() {
    isolated!();
    let (host, node) = (Host::new(), Node::subnet(1));
    let remote = host.run(|| Node::subnet(2));
    assert_eq!(node.network.locators().user, [at("127.0.0.1:7411")]);
    let meet_at = |address| {
        eventually(address, || {
            node.network.refresh() && node.network.locators().user == [at(address)]
        });
        host.run(|| remote.network.refresh());
        remote.hears(1, || node.announce(Usual));
        node.hears(2, || host.run(|| remote.announce(Usual)));
    };
    host.connect("eth0", 1);
    meet_at("10.0.1.1:7411");
    shell("ip addr del 10.0.1.1/24 dev eth0; ip addr add 10.0.1.9/24 dev eth0");
    meet_at("10.0.1.9:7411");
    shell("ip link del eth0");
    host.connect("eth0", 1);
    meet_at("10.0.1.1:7411");
}

#[test]
fn paths_know_their_reach_and_their_mtu() {
    isolated!();
    let _host = neighbour("eth0", 1);
    shell("ip route add 10.9.0.0/16 via 10.0.1.2 mtu 1280; ip route add 224.0.0.0/4 dev eth0");
    let node = Node::subnet(1);
    let facts = |to| node.network.path(at(to)).map(|path| (path.reach(), path.max_datagram()));
    assert_eq!(facts("10.0.1.1:1"), Some((Reach::ThisHost, 65_500)));
    assert_eq!(facts("10.0.1.2:1"), Some((Reach::Subnet, 1472)));
    assert_eq!(facts("10.9.0.1:1"), Some((Reach::Routed, 1252)));
    for bad in ["10.8.0.1:1", "10.0.1.2:0", "0.0.0.0:1", "239.255.0.1:1", "10.0.1.255:1"] {
        assert_eq!(facts(bad), None, "{bad}");
    }
    assert_eq!(facts("[::ffff:239.255.0.1]:1"), None);
}

/// Sends runs of every shape, and returns the packets that the IP layer was given for them.
fn packets_for_a_batch(prepare: impl FnOnce(&Node, &UdpPath)) -> u64 {
    let host = neighbour("eth0", 1);
    let (sender, receiver) = (Node::subnet(1), host.run(|| Node::subnet(2)));
    let path = sender.network.path_to(receiver.network.locators().user[0].address).unwrap();
    prepare(&receiver, &path);
    let rising = (1..=36).collect();
    let lengths = [vec![1472; 46], vec![900], vec![20; 70], rising].concat();
    // The first datagram waits for ARP.
    path.send(b"x", &[1]);
    receiver.collect(1);
    let before = host.run(|| ip_counter("InReceives"));
    path.send(&numbered(&lengths).concat(), &lengths);
    assert_eq!(receiver.collect(lengths.len()), numbered(&lengths));
    assert_eq!(ip_counter("FragCreates"), 0);
    host.run(|| ip_counter("InReceives")) - before
}

#[test]
fn runs_of_datagrams_travel_as_one_packet_each() {
    isolated!();
    assert!(packets_for_a_batch(|_, _| ()) < 60);
}

#[test]
fn batches_arrive_where_the_kernel_refuses_to_segment() {
    isolated!();
    let refuse = |_: &Node, path: &UdpPath| {
        const SO_NO_CHECK: i32 = 11;
        socket::set_option(&path.lane.outlet.socket, libc::SOL_SOCKET, SO_NO_CHECK, 1).unwrap();
    };
    assert!(packets_for_a_batch(refuse) >= 153);
}

#[test]
fn batches_arrive_without_gro_sendmmsg_and_recvmmsg() {
    isolated!();
    packets_for_a_batch(|receiver, _| {
        let socket = &receiver.network.user.socket;
        socket::set_option(socket, libc::IPPROTO_UDP, socket::UDP_GRO, 0).unwrap();
        remove_system_calls(&[libc::SYS_sendmmsg, libc::SYS_recvmmsg]);
    });
}

#[test]
fn a_stalled_host_has_a_bounded_queue_and_holds_up_no_other() {
    isolated!();
    let (slow_host, quick_host) = (neighbour("eth0", 1), neighbour("eth1", 2));
    shell("tc qdisc add dev eth0 root tbf rate 8kbit burst 2k limit 50m");
    let (sender, quick) = (Node::subnet(1), quick_host.run(|| Node::subnet(3)));
    let slow_path = sender.path_to(&slow_host.run(|| Node::subnet(2)));
    let dead_path = sender.network.path(at("10.0.2.99:7411")).unwrap();
    let (bytes, lengths) = (vec![0; 1400 * 40], [1400; 40]);
    let resident = || {
        let pages = std::fs::read_to_string("/proc/self/statm").unwrap();
        pages.split(' ').nth(1).unwrap().parse::<usize>().unwrap() * rustix::param::page_size()
    };
    let before = resident();
    for round in 0..1000 {
        slow_path.send(&bytes, &lengths);
        if round < 20 {
            dead_path.send(&bytes, &lengths);
        }
    }
    assert!(slow_path.is_backlogged() && !sender.network.flush());
    assert!(resident() - before < 2 * BACKLOG_BYTES);
    let quick_path = sender.path_to(&quick);
    quick_path.send(&bytes, &lengths);
    assert!(!quick_path.is_backlogged());
    assert_eq!(quick.collect(40).len(), 40);
}

#[test]
fn a_backlog_leaves_in_order_as_the_poller_reports_room() {
    isolated!();
    let host = neighbour("eth0", 1);
    shell("tc qdisc add dev eth0 root tbf rate 8kbit burst 4k limit 50m");
    let (sender, receiver) = (Node::subnet(1), host.run(|| Node::subnet(2)));
    let path = sender.path_to(&receiver);
    path.send(b"x", &[1]);
    receiver.collect(1);
    let sent = numbered(&[1400; 600]);
    sent.chunks(20).for_each(|batch| path.send(&batch.concat(), &[1400; 20]));
    assert!(path.is_backlogged());

    // Slow enough for this thread to keep up, even with a stock receive buffer on a busy machine.
    shell("tc qdisc change dev eth0 root tbf rate 8mbit burst 4k limit 50m");
    sender.poller.add(receiver.network.user().as_fd(), 0, Interest::Read).unwrap();
    let (mut received, mut events) = (Vec::new(), [Event::NONE; 2]);
    while received.len() < sent.len() {
        let events = sender.poller.wait(&mut events, Some(PATIENCE)).unwrap();
        assert!(!events.is_empty(), "stalled after {} datagrams", received.len());
        if events.iter().any(|event| event.token() == 7) {
            sender.network.flush();
        }
        receiver.network.user().receive(|datagram, _| received.push(datagram.to_vec()));
    }
    assert!(received == sent && !path.is_backlogged());
}

#[test]
fn many_hosts_stay_within_a_share_of_the_descriptors() {
    isolated!();
    use rustix::process::{setrlimit, Resource, Rlimit};
    let host = neighbour("eth0", 1);
    let receiver = host.run(|| Node::subnet(2));
    setrlimit(Resource::Nofile, Rlimit { current: Some(64), maximum: Some(64) }).unwrap();
    let sender = Node::subnet(1);
    let open = |end| sender.network.path(at(&format!("10.0.1.{end}:7411"))).unwrap();
    let _paths: Vec<_> = (3..200).map(open).collect();
    open(2).send(b"x", &[1]);
    assert_eq!(receiver.collect(1), [b"x"]);
}

#[test]
fn tcp_takes_calls_through_the_chosen_interfaces_only() {
    isolated!();
    let (chosen, other) = (neighbour("eth0", 1), neighbour("eth1", 2));
    let (interfaces, transport) =
        (vec!["eth0".into()], Transport { tcp: true, ..Default::default() });
    let _node = Node::new(NetworkConfig { interfaces, transport, ..config(Subnet, &[]) }, 1);
    let call = |to, millis| {
        std::net::TcpStream::connect_timeout(&at(to).address, Duration::from_millis(millis)).is_ok()
    };
    assert!(call("10.0.1.1:7410", 20_000) && chosen.run(|| call("10.0.1.1:7410", 20_000)));
    assert!(!other.run(|| call("10.0.2.1:7410", 300)));
}

#[test]
fn an_ipv6_address_that_comes_late_is_followed_and_a_renewed_one_changes_nothing() {
    isolated!();
    let (host, node) = (neighbour("eth0", 1), Node::subnet(1));
    let remote = host.run(|| Node::subnet(2));
    shell("ip -4 address flush dev eth0; ip address add fd00::1/64 dev eth0");
    remote.hears(1, || {
        host.run(|| remote.network.refresh());
        node.network.refresh();
        node.announce(Usual);
    });
    assert_eq!(node.network.locators().user, [at("127.0.0.1:7411"), at("[fd00::1]:7411")]);
    eventually("a link-local address", || shell("ip address show dev eth0").contains("fe80"));
    node.network.refresh();
    shell("ip address change fd00::1/64 dev eth0 valid_lft 900 preferred_lft 900");
    assert!(!node.network.refresh());
}

#[test]
fn a_static_peers_name_is_followed_to_a_new_address() {
    isolated!();
    let host = neighbour("eth0", 1);
    // A name to us, which the C library resolves with no server.
    let node = Node::new(config(Localhost, &["0xa.0.1.2"]), 1);
    let friend = host.run(|| Node::subnet(2));
    // One old address has a route, and one has none.
    for old in [[10, 0, 1, 9], [10, 8, 0, 1]] {
        node.network.plan.peers.remember(old.into());
        friend.heard();
        friend.hears(1, || node.announce(Everywhere));
    }
}

#[test]
fn a_crowded_static_peer_is_tried_beyond_the_usual_range() {
    isolated!();
    let host = neighbour("eth0", 1);
    let node = Node::new(config(Localhost, &["10.0.1.2"]), 1);
    let far = host.run(|| UdpSocket::bind("0.0.0.0:7490").unwrap());
    far.set_read_timeout(Some(PATIENCE)).unwrap();
    node.network.announce(b"first", StaticRanges, &mut [].iter());
    let _to_one_that_answered = node.network.path(at("10.0.1.2:7472")).unwrap();
    node.network.announce(b"next", StaticRanges, &mut [].iter());
    assert_eq!(far.recv(&mut [0; 64]).unwrap(), b"next".len());
}

#[test]
fn a_change_that_comes_while_descriptors_are_short_is_followed_later() {
    isolated!();
    use rustix::process::{getrlimit, setrlimit, Resource, Rlimit};
    let (_host, node) = (neighbour("eth0", 1), Node::subnet(1));
    shell("ip addr del 10.0.1.1/24 dev eth0; ip addr add 10.0.1.9/24 dev eth0");
    let usual = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: Some(0), ..usual }).unwrap();
    node.network.refresh();
    setrlimit(Resource::Nofile, usual).unwrap();
    assert_eq!(node.network.locators().user, [at("10.0.1.1:7411")]);
    node.announce(Usual);
    assert!(node.network.refresh());
    assert_eq!(node.network.locators().user, [at("10.0.1.9:7411")]);
}

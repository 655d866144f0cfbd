"""IPv6, and TCP where UDP is blocked, between hosts."""

import re
import sys

import pytest

from harness import CYCLONE_PEER, eventually
from steps import IMAGE, await_match, call, connect, exchange

pytestmark = pytest.mark.petrel_only

CYCLONE_IPV6 = {"CYCLONEDDS_URI": "<General><Transport>udp6</Transport></General>"}
TCP = {"PETREL_TRANSPORT": "tcp"}
ALL_UDP = "meta l4proto udp drop"

# Prints "refused", or "closed" once the other end has hung up on these bytes.
KNOCK = """
import socket, sys
try:
    with socket.create_connection((sys.argv[1], 7410), 20) as line:
        line.sendall(b"GET / HTTP/1.1\\r\\n\\r\\n")
        print("answered" if line.recv(1) else "closed")
except ConnectionRefusedError:
    print("refused")
"""


def add_host(stage, name, *ipv6, ipv4=False):
    host = stage.network.add_host(name)
    host.shell("ip -6 address flush dev eth0" + ("" if ipv4 else "; ip -4 address flush dev eth0"))
    for address in ipv6:
        host.shell(f"ip address add {address}/64 dev eth0 nodad")
    return host


def guard(host, *rules):
    """Replaces the firewall of the host's cable."""
    body = "".join(f"iifname eth0 {rule}\n" for rule in rules)
    table = f"table inet wall {{ chain in {{ type filter hook input priority 0;\n{body}}}\n}}\n"
    host.run(["nft", "-f", "-"], stdin="flush ruleset\n" + table)


def counted(host):
    return [int(count) for count in re.findall(r"packets (\d+)", host.shell("nft list ruleset"))]


def talk(first, second):
    """Small and large messages and a service call, in both directions."""
    nodes = first.node(name="first"), second.node(name="second")
    for name, (source, sink) in ("there", nodes), ("back", nodes[::-1]):
        publisher, subscription = connect(source, sink, name, IMAGE)
        sent = [publisher.publish(data={"random_bytes": size}) for size in (3, 1500, 3 << 20)]
        assert subscription.wait("message", 3) == sent
        sink.service(name=name)
        assert call(source, name, "test_msgs/srv/BasicTypes", int64_value=5)["int64_value"] == -5
    return nodes


@pytest.mark.parametrize("routable", [True, False], ids=["routable", "link-local"])
@pytest.mark.parametrize("other", ["ipv6-only", "dual-stack"])
def test_an_ipv6_only_host_needs_no_setting(stage, routable, other):
    first = add_host(stage, "first", "fe80::1", *["fd00::1"] * routable)
    second = add_host(stage, "second", "fe80::2", "fd00::2", ipv4=other == "dual-stack")
    talk(stage.spawn(first), stage.spawn(second))


def test_dual_stack_hosts_use_ipv4_alone(stage):
    hosts = [add_host(stage, f"host{n}", f"fe80::{n}", f"fd00::{n}", ipv4=True) for n in (1, 2)]
    for host in hosts:
        guard(host, "meta nfproto ipv6 meta l4proto udp counter")
    talk(*map(stage.spawn, hosts))
    assert [counted(host) for host in hosts] == [[0], [0]]


def test_udp6_makes_dual_stack_hosts_use_ipv6_alone(stage):
    hosts = [add_host(stage, f"host{n}", f"fe80::{n}", f"fd00::{n}", ipv4=True) for n in (1, 2)]
    guard(hosts[0], "meta nfproto ipv4 counter")
    talk(*(stage.spawn(host, PETREL_TRANSPORT="udp6") for host in hosts))
    assert counted(hosts[0]) == [0]


def test_two_links_may_have_the_same_link_local_addresses(stage):
    middle, left = add_host(stage, "middle", "fe80::1"), add_host(stage, "left", "fe80::2")
    right = add_host(stage, "right")
    middle.shell(f"ip link add eth1 type veth peer name eth1 netns {right.pid}")
    for host, number in (middle, 1), (right, 2):
        host.shell(
            "ip link set eth1 addrgenmode none; ip link set eth1 up\n"
            f"ip address add fe80::{number}/64 dev eth1 nodad"
        )
    node = stage.spawn(middle).node(name="middle")
    for host in left, right:
        exchange(node, stage.spawn(host).node(name=host.name), host.name)


@pytest.mark.parametrize("peer", ["fd00::2", "[fe80::2%eth0]:7410", "both"])
def test_static_peers_over_ipv6(stage, peer):
    first, second = (add_host(stage, f"host{n}", f"fe80::{n}", f"fd00::{n}") for n in (1, 2))
    first.shell("printf '10.9.9.9 both\\nfd00::2 both\\n' >> /etc/hosts")
    for host in first, second:
        guard(host, "ip6 daddr ff00::/8 meta l4proto udp drop")
    source = stage.spawn(first, ROS_STATIC_PEERS=peer).node(name="source")
    exchange(source, stage.spawn(second).node(name="sink"))


@pytest.mark.cyclone_peer
@pytest.mark.parametrize("addresses", ["routable", "link-local", "dual-stack"])
def test_cyclone_in_its_ipv6_mode(stage, addresses):
    is_dual, prefixes = addresses == "dual-stack", ["fe80"] + ["fd00"] * (addresses != "link-local")
    ours, theirs = (
        add_host(stage, f"host{n}", *(f"{prefix}::{n}" for prefix in prefixes), ipv4=is_dual)
        for n in (1, 2)
    )
    theirs.start([CYCLONE_PEER, "mirror"], foreign=True, env=CYCLONE_IPV6)
    node = stage.spawn(ours, PETREL_TRANSPORT="udp6" * is_dual).node(name="node")
    publisher = node.publisher(topic="ping", type=IMAGE)
    subscription = node.subscription(topic="pong", type=IMAGE)
    await_match(publisher, subscription)
    sent = [publisher.publish(data=[7] * size) for size in (3, 20_000)]
    assert subscription.wait("message", 2) == sent


def test_tcp_carries_user_data_where_only_discovery_gets_through(stage):
    hosts = [stage.network.add_host(name) for name in ("first", "second")]
    for host in hosts:
        guard(host, "udp dport 7411 counter drop")
    talk(*(stage.spawn(host, **TCP) for host in hosts))
    assert [counted(host) for host in hosts] == [[0], [0]]


@pytest.mark.parametrize("peer", ["second", "fd00::2"])
def test_tcp_needs_no_udp_and_calls_in_one_direction_only(stage, peer):
    first = add_host(stage, "first", "fd00::1", ipv4=peer == "second")
    second = add_host(stage, "second", "fd00::2", ipv4=True)
    guard(first, ALL_UDP, "tcp flags syn / syn,ack drop")
    guard(second, ALL_UDP)
    talk(stage.spawn(first, ROS_STATIC_PEERS=peer, **TCP), stage.spawn(second, **TCP))


def test_tcp_loses_nothing_to_garbage_or_to_a_broken_connection(stage):
    first, second = (stage.network.add_host(name) for name in ("first", "second"))
    guard(second, ALL_UDP)
    source = stage.spawn(first, ROS_STATIC_PEERS="second", **TCP).node(name="source")
    publisher, subscription = connect(source, stage.spawn(second, **TCP).node(name="sink"))
    sent = [publisher.publish(data="before")]
    assert first.run([sys.executable, "-c", KNOCK, "second"]) == "closed\n"
    guard(second, ALL_UDP, "meta l4proto tcp counter reject with tcp reset")
    sent.append(publisher.publish(data="during"))
    eventually(lambda: counted(second)[0] >= 3, True)
    guard(second, ALL_UDP)
    sent.append(publisher.publish(data="after"))
    assert subscription.wait("message", 3) == sent


def test_a_peer_without_tcp_is_reached_by_udp(stage):
    first, second = (stage.network.add_host(name) for name in ("first", "second"))
    talk(stage.spawn(first, **TCP), stage.spawn(second))


@pytest.mark.parametrize("transport", ["tcp", "tcp6"])
def test_localhost_range_takes_no_call_from_outside(stage, transport):
    inside = add_host(stage, "inside", "fd00::1", ipv4=True)
    outside = add_host(stage, "outside", "fd00::2", ipv4=True)
    env = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "PETREL_SHARED_MEMORY": "off"}
    talk(*(stage.spawn(inside, PETREL_TRANSPORT=transport, **env) for _ in range(2)))
    listening = inside.shell("ss -Hltn | awk '{print $4}'").split()
    loopback = "127.0.0.1" if transport == "tcp" else "[::1]"
    assert sorted(listening) == [f"{loopback}:7410", f"{loopback}:7412"]
    for address in "inside", "fd00::1":
        assert outside.run([sys.executable, "-c", KNOCK, address]) == "refused\n"

"""Stages each fault, and checks the diagnosis and what the nodes log."""

import json
import re
import signal
import sys

import pytest

from command import CHATTER, IMAGE, STRING, diagnose, node, parties, petrel, warnings
from harness import CYCLONE, CYCLONE_PEER, FAST_DDS, PETREL, Peer, eventually, is_installed
from harness.rmw import launcher
from security.keystores import Keystore

pytestmark = pytest.mark.petrel_only

# With an argument, its std_msgs is as if built from another definition.
TALKER = """
import ctypes, sys, rclpy
from std_msgs.msg import String
rclpy.init()
String.__class__.__import_type_support__()
if sys.argv[1:]:
    path = next(line.split()[-1] for line in open("/proc/self/maps")
                if "libstd_msgs__rosidl_generator_c" in line)
    get_hash = ctypes.CDLL(path).std_msgs__msg__String__get_type_hash
    get_hash.restype = ctypes.c_void_p
    ctypes.memset(get_hash(None) + 1, 0xAB, 32)
node = rclpy.create_node("talker", enable_rosout=False, start_parameter_services=False)
publisher = node.create_publisher(String, "chatter", 10)
rclpy.spin(node)
"""


def firewall(host, rule):
    chain = f"chain input {{ type filter hook input priority 0; {rule}; }}"
    host.run(["nft", "-f", "-"], stdin=f"table ip test {{\n{chain}\n}}\n")


@pytest.mark.cyclone_peer
def test_a_healthy_system_of_three_vendors_has_no_fault_and_logs_nothing(robot, laptop):
    laptop.start([CYCLONE_PEER, "mirror"], foreign=True)
    places = [(robot, PETREL), (robot, PETREL), (laptop, PETREL), (robot, FAST_DDS)]
    places += [(laptop, FAST_DDS)] + [(laptop, CYCLONE)] * is_installed(CYCLONE)
    peers = [Peer(host, rmw) for host, rmw in places]
    nodes = [peer.node(name=f"node{n}", parameters={}) for n, peer in enumerate(peers)]
    publisher = nodes[0].publisher(**CHATTER)
    subscriptions = [each.subscription(**CHATTER) for each in nodes]
    # A reader that takes nothing, whose history overwrites its samples.
    nodes[1].subscription(**CHATTER, depth=1, held=True)
    nodes[0].subscription(topic="pong", type=IMAGE)
    nodes[0].service(name="ours")
    nodes[3].service(name="theirs")
    clients = [nodes[3].client(name="ours"), nodes[1].client(name="theirs")]
    eventually(publisher.matched, len(nodes) + 1)
    for subscription in subscriptions:
        eventually(subscription.matched, 1)
    for _ in range(20):
        publisher.publish(data="hello")
    for client in clients:
        client.send_once_ready(int64_value=1)
        client.wait("response")

    result = petrel(robot, "doctor", "--json")
    verdict = json.loads(result.stdout)
    assert (result.returncode, verdict["problems"], result.stderr) == (0, [], "")
    assert (verdict["hosts"], verdict["nodes"]) == (2, len(nodes))
    assert [line for each in nodes for line in warnings(each)] == []


def test_a_healthy_system_on_ipv6_alone_has_no_fault(robot, laptop):
    for number, host in enumerate([robot, laptop], 1):
        host.shell(f"ip address add fd00::{number}/64 dev eth0 nodad")
    near, _ = (node(host, host.name, PETREL_TRANSPORT="udp6") for host in (robot, laptop))
    eventually(near.node_names, ["/laptop", "/robot"])
    diagnose(robot, [], PETREL_TRANSPORT="udp6")
    diagnose(robot, [])


def test_faults_between_endpoints_are_named_and_logged_once(robot, laptop):
    ours, theirs = node(robot, "ours"), node(laptop, "theirs", FAST_DDS)
    ours.publisher(topic="scan", type=STRING, reliability="best_effort")
    theirs.subscription(topic="scan", type=STRING, durability="transient_local")
    theirs.publisher(topic="image", type=STRING)
    ours.subscription(topic="image", type=IMAGE)
    ours.subscription(topic="arm/idle", type=STRING)

    types, durability, reliability = diagnose(robot, ["type_mismatch"] + ["incompatible_qos"] * 2)
    assert types["topics"] == ["/image"]
    assert f"publisher has type {STRING}, but the subscriber has {IMAGE}" in types["cause"]
    assert reliability["topics"] == ["/scan"]
    assert parties(reliability) == {"/ours": "publisher", "/theirs": "subscriber"}
    assert reliability["cause"] == (
        "Reliability: the publisher offers BestEffort, but the subscriber requests Reliable."
    )
    assert "offers Volatile, but the subscriber requests TransientLocal" in durability["cause"]

    assert diagnose(laptop, ["type_mismatch"], "image")[0]["topics"] == ["/image"]
    assert diagnose(robot, ["silent"], "/arm/idle")[0]["cause"] == "It has no publisher."
    assert diagnose(robot, ["silent"], "/idle")[0]["remedy"] == "Did you mean /arm/idle?"

    eventually(lambda: len(warnings(ours)), 2)
    image, scan = sorted(warnings(ours), key=lambda line: "scan" in line)
    assert "rt/image" in image
    assert "Image_" in image
    assert "offers Reliability BestEffort" in scan


def test_differing_type_hashes(robot):
    robot.start([sys.executable, "-c", TALKER, "stale"], rmw=PETREL)
    node(robot, "listener", FAST_DDS).subscription(**CHATTER)
    (problem,) = diagnose(robot, ["type_hash_mismatch"])
    assert parties(problem) == {"/talker": "publisher", "/listener": "subscriber"}
    assert f"publisher has RIHS01_{'ab' * 32}, and the subscriber has RIHS01_" in problem["cause"]


@pytest.mark.cyclone_peer
def test_a_fast_dds_client_facing_a_cyclone_server(robot):
    robot.start([CYCLONE_PEER, "server"], foreign=True)
    node(robot, "caller", FAST_DDS).client(name="negate")
    (problem,) = diagnose(robot, ["service_dialect"])
    assert problem["topics"] == ["/negate"]
    assert {each["role"]: each["vendor"] for each in problem["nodes"]} == {
        "client": "Fast DDS",
        "server": "Cyclone DDS",
    }


def test_a_peer_that_is_announced_but_does_not_hear_us(network, robot, laptop):
    network.partition(robot, laptop, one_way=True)
    node(laptop, "far", FAST_DDS)
    (problem,) = diagnose(robot, ["unreachable"], "--wait=4")
    assert (
        f"answers nothing that is sent to {network.link(laptop).address}:7410" in problem["cause"]
    )


def test_a_firewall_that_passes_discovery_but_not_samples(robot, laptop):
    firewall(robot, "udp dport 7411 drop")
    node(laptop, "far", FAST_DDS).publisher(**CHATTER)
    (problem,) = diagnose(robot, ["unreachable"])
    assert "samples do not arrive" in problem["cause"]


def test_a_stopped_process(robot):
    stopped = node(robot, "stopped").peer.process
    stopped.send_signal(signal.SIGSTOP)
    assert "is stopped" in diagnose(robot, ["unreachable"])[0]["cause"]
    stopped.send_signal(signal.SIGCONT)
    diagnose(robot, [])


@pytest.mark.network(multicast=False)
def test_a_switch_that_drops_multicast(robot, laptop):
    node(laptop, "far", FAST_DDS)
    (problem,) = diagnose(robot, ["multicast"], ROS_STATIC_PEERS="laptop")
    assert (problem["severity"], parties(problem)) == ("fault", {"/far": "node"})
    assert re.search(r"No multicast arrives from (laptop \()?10\.77\.0\.2\b", problem["cause"])

    near = node(robot, "near", ROS_STATIC_PEERS="laptop")
    eventually(near.node_names, ["/far", "/near"])
    assert diagnose(robot, ["multicast"], ROS_STATIC_PEERS="laptop")[0]["severity"] == "note"


def test_a_host_that_drops_its_own_multicast(robot):
    firewall(robot, "iifname eth0 ip daddr 224.0.0.0/4 drop")
    assert "cannot hear its own multicast" in diagnose(robot, ["multicast"])[0]["cause"]


def test_a_fallback_to_udp_is_named_with_its_cause_and_logged_once(robot):
    listener = node(robot, "listener")
    subscription = listener.subscription(**CHATTER)
    refuser = node(robot, "refuser", PETREL_SHARED_MEMORY="off")
    refuser.publisher(**CHATTER)
    robot.start(["unshare", "--map-root-user", *launcher(PETREL), sys.executable, "-c", TALKER])
    eventually(subscription.matched, 2)

    apart, off = diagnose(robot, ["udp_fallback"] * 2)
    assert f"[{refuser.peer.process.pid}] has PETREL_SHARED_MEMORY off" in off["cause"]
    assert parties(off) == {"/refuser": "publisher", "/listener": "subscriber"}
    assert "another user or time namespace" in apart["cause"]
    assert parties(apart) == {"/talker": "publisher", "/listener": "subscriber"}

    eventually(lambda: len(warnings(listener)), 2)
    assert sum("PETREL_SHARED_MEMORY off" in line for line in warnings(listener)) == 1
    assert warnings(refuser) == []


def test_lost_samples_are_named_and_logged_once(network, robot, laptop):
    settings = CHATTER | {"reliability": "best_effort"}
    publisher = node(laptop, "talker", FAST_DDS).publisher(**settings)
    listener = node(robot, "listener")
    subscription = listener.subscription(**settings)

    def deliver(text):
        publisher.publish(data=text)
        return {"data": text} in subscription.seen("message")

    eventually(lambda: deliver("first"), True)
    for turn in "second", "third":
        network.set_loss(100)
        for _ in range(10):
            publisher.publish(data="lost")
        network.set_loss(0)
        eventually(lambda turn=turn: deliver(turn), True)

    (problem,) = diagnose(robot, ["dropped_samples"])
    assert (problem["severity"], parties(problem)) == ("fault", {"/listener": "subscriber"})
    assert "lost 20 on the way" in problem["cause"]
    (line,) = warnings(listener)
    assert '"rt/chatter": lost 10 sample(s)' in line


def test_samples_dropped_at_byte_bounds_are_named_and_logged_once(robot, laptop):
    settings = {
        "topic": "image",
        "type": IMAGE,
        "reliability": "best_effort",
        "history": "keep_all",
    }
    camera, viewer = node(robot, "camera"), node(laptop, "viewer")
    publisher = camera.publisher(**settings)
    # One fills its own history, and the other the publisher's queue for it.
    camera.subscription(**settings, held=True)
    viewer.subscription(**settings, held=True)
    eventually(publisher.matched, 2)
    viewer.peer.process.send_signal(signal.SIGSTOP)
    for _ in range(18):
        publisher.publish(data={"random_bytes": 4 << 20})
    viewer.peer.process.kill()

    writing, reading = diagnose(robot, ["dropped_samples"] * 2)
    assert "too much waited" in writing["cause"]
    assert "had no room for" in reading["cause"]
    logged = sorted(warnings(camera), key=lambda line: "history is full" in line)
    assert len(logged) == 2
    assert all("rt/image" in line for line in logged)
    assert "slow reader" in logged[0]
    assert "history is full" in logged[1]


def test_security_refusals_are_named_and_nothing_secret_is(robot, tmp_path):
    store = Keystore(tmp_path / "ours")
    first, second = (node(robot, f"secret_{n}", **store.enclave(n).ros_variables()) for n in "ab")
    publisher = first.publisher(topic="secret", type=STRING)
    second.subscription(topic="secret", type=STRING)
    eventually(publisher.matched, 1)
    # Twice, since they refuse the doctor itself.
    diagnose(robot, [])
    diagnose(robot, [])
    for view in ["ls", "--json"], ["top", "--json", "--count=1", "--interval=0.1"]:
        printed = petrel(robot, *view).stdout
        assert "secured" in printed
        assert "secret" not in printed
        assert "python" not in printed

    outsider = node(robot, "outsider", FAST_DDS)
    (problem,) = diagnose(robot, ["security"])
    assert sorted(parties(problem).values()) == ["secured", "secured", "unsecured"]
    assert parties(problem)["/outsider"] == "unsecured"
    outsider.peer.close()

    node(robot, "stranger", **Keystore(tmp_path / "theirs").enclave("a").ros_variables())
    assert "has refused the identity" in diagnose(robot, ["security"])[0]["cause"]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"ROS_DOMAIN_ID": "many"}, "a whole number from 0 to 232"),
        ({"ROS_AUTOMATIC_DISCOVERY_RANGE": "OFF"}, "nothing can be seen"),
    ],
)
def test_it_exits_with_2_when_it_cannot_look(robot, setting, message):
    result = petrel(robot, "doctor", **setting)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr

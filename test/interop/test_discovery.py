"""Discovery settings, by the tables of "Improved Dynamic Discovery" in the ROS 2 documentation."""

import os
import time

import pytest

from harness import FAST_DDS, PETREL, RemoteError, eventually
from steps import exchange

RANGE, PEERS = "ROS_AUTOMATIC_DISCOVERY_RANGE", "ROS_STATIC_PEERS"
SETTINGS = [(reach, peer) for peer in (False, True) for reach in ("OFF", "LOCALHOST", "SUBNET")]
# Rows and columns follow SETTINGS; O means that the two discover each other.
SAME_HOST = ["XXXXXX", "XOOXOO", "XOOXOO"] * 2
TWO_HOSTS = ["XXXXXX", "XXXXOO", "XXOXOO", "XXXXXX", "XOOXOO", "XOOXOO"]
# Petrel is stricter than the table in one case: it takes nothing from other hosts under this.
SEALED = ("LOCALHOST", False)
# How long those who must not meet are given, after those who must have met.
QUIET_SECONDS = 0.7


def node_with(peer, name, domain, setting, other_address):
    reach, has_peer = setting
    env = {"ROS_DOMAIN_ID": str(domain), RANGE: reach, PEERS: other_address * has_peer}
    return peer.node_in_new_context(name=name, env=env)


def assert_meetings(pairs, expected):
    """`expected` has an O for each pair of nodes that must see each other, and an X otherwise."""

    def meetings():
        seen = (len(a.node_names()) + len(b.node_names()) - 2 for a, b in pairs)
        return "".join("X?O"[count] for count in seen)

    eventually(meetings, expected)
    if "X" in expected:
        time.sleep(QUIET_SECONDS)
        assert meetings() == expected


@pytest.mark.parametrize(
    "arrangement", ["one-host", "two-hosts", "fastdds-one-host", "fastdds-two-hosts"]
)
def test_range_and_static_peers(stage, arrangement):
    ours, theirs = stage.arrange(arrangement)
    remote = ours.host is not theirs.host
    our_address, their_address = (stage.network.link(peer.host).address for peer in (ours, theirs))
    for our_setting, row in zip(SETTINGS, TWO_HOSTS if remote else SAME_HOST, strict=True):
        print("our setting:", our_setting)
        pairs, expected = [], ""
        # Each cell has a domain to itself.
        for domain, (their_setting, cell) in enumerate(zip(SETTINGS, row, strict=True), 1):
            a = node_with(ours, "ours", domain, our_setting, their_address)
            b = node_with(theirs, "theirs", domain, their_setting, our_address)
            pairs.append((a, b))
            sealed = (PETREL, SEALED) in [(ours.rmw, our_setting), (theirs.rmw, their_setting)]
            expected += "X" if remote and sealed else cell
        assert_meetings(pairs, expected)
        ours.reset()
        theirs.reset()


@pytest.mark.routes(only=lambda route: route != "one-process" and not route.startswith("from-"))
def test_domains_are_separate(fresh_peers):
    first, second = fresh_peers
    pairs = [
        (
            first.node_in_new_context(name="a", env={"ROS_DOMAIN_ID": ours}),
            second.node_in_new_context(name="b", env={"ROS_DOMAIN_ID": theirs}),
        )
        for ours, theirs in [("1", "2"), ("101", "101"), ("232", "232")]
    ]
    assert_meetings(pairs, "XOO")


@pytest.mark.petrel_only
def test_an_impossible_domain_is_an_error_that_names_it(stage):
    peer = stage.spawn(stage.network.add_host("host"))
    with pytest.raises(RemoteError, match=r"(?is)domain.*\b233\b"):
        peer.node_in_new_context(name="a", env={"ROS_DOMAIN_ID": "233"})


@pytest.mark.parametrize("other", [None, FAST_DDS], ids=["same", "fastdds"])
@pytest.mark.parametrize("who_names_the_peer", ["we", "they"])
@pytest.mark.network(multicast=False)
def test_without_multicast_one_side_names_the_other(
    stage, robot, laptop, other, who_names_the_peer
):
    we = who_names_the_peer == "we"
    # An address where nobody answers comes first.
    ours = stage.spawn(robot, **{PEERS: "10.77.0.200;laptop" * we}).node(name="ours")
    theirs = stage.spawn(laptop, other, **{PEERS: "robot" * (not we)}).node(name="theirs")
    exchange(ours, theirs, "there")
    exchange(theirs, ours, "back")


@pytest.mark.petrel_only
@pytest.mark.network(multicast=False)
def test_settings_work_as_people_type_them(stage, robot, laptop):
    typed = {
        PEERS: " 10.77.0.200; 10.77.0.201, Laptop;\r",
        "PETREL_SHARED_MEMORY": "Off\r",
        "PETREL_LOG": " WARN ",
    }
    exchange(stage.spawn(robot, **typed).node(name="ours"), stage.spawn(laptop).node(name="theirs"))


@pytest.mark.parametrize("other", [None, FAST_DDS], ids=["same", "fastdds"])
def test_a_host_with_only_loopback(stage, other):
    host = stage.network.add_host("offline", up=False)
    ours = stage.spawn(host).node(name="ours")
    theirs = stage.spawn(host, other).node(name="theirs")
    exchange(ours, theirs, "there")
    exchange(theirs, ours, "back")


LOCAL_ONLY = [{RANGE: "LOCALHOST"}]
if os.environ.get("ROS_DISTRO") == "jazzy":
    LOCAL_ONLY.append({"ROS_LOCALHOST_ONLY": "1"})


@pytest.mark.petrel_only
@pytest.mark.parametrize("env", LOCAL_ONLY, ids=lambda env: next(iter(env)))
def test_localhost_sends_nothing_off_the_host_and_takes_nothing(
    stage, robot, laptop, env, tmp_path
):
    capture = stage.network.capture(tmp_path / "wire.pcapng")
    first, second = (stage.spawn(robot, **env).node(name=name) for name in ("first", "second"))
    outsiders = [
        stage.spawn(laptop, rmw, **{PEERS: "robot"}).node(name=rmw) for rmw in (PETREL, FAST_DDS)
    ]
    exchange(first, second)
    exchange(*outsiders)
    time.sleep(QUIET_SECONDS)
    assert first.node_names() == ["/first", "/second"]
    assert outsiders[0].node_names() == [f"/{FAST_DDS}", f"/{PETREL}"]
    inside = stage.network.link(robot).address
    traffic = capture.fields("udp", "ip.src", "ip.dst")
    assert inside in {target for _, target in traffic}
    assert inside not in {source for source, _ in traffic}

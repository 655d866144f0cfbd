"""petrel ls, top and echo on ROS nodes."""

import json
import os
import subprocess

import pytest

from command import CHATTER, node, petrel
from harness import FAST_DDS, eventually

pytestmark = pytest.mark.petrel_only


def test_ls_shows_hosts_vendors_nodes_and_paths(network, robot, laptop):
    talker = node(robot, "talker")
    publisher = talker.publisher(**CHATTER)
    for each in talker, node(robot, "near"), node(laptop, "far", FAST_DDS):
        each.subscription(**CHATTER)
    eventually(publisher.matched, 3)

    def look(host, **env):
        seen = json.loads(petrel(host, "ls", "--json", **env).stdout)
        members = {
            (name, each["name"], member["vendor"])
            for each in seen["hosts"]
            for member in each["participants"]
            for name in member["nodes"]
        }
        matches = [
            m for topic in seen["topics"] if topic["name"] == "/chatter" for m in topic["matches"]
        ]
        return members, {m["reader"]["node"]: (m["path"], m["reported"]) for m in matches}

    members = {
        ("/talker", "robot", "Petrel"),
        ("/near", "robot", "Petrel"),
        # Fast DDS 3 does not announce its host's name.
        ("/far", "laptop" if os.environ["ROS_DISTRO"] == "jazzy" else None, "Fast DDS"),
    }
    paths = {"/talker": "in-process", "/near": "shared memory", "/far": "UDP"}
    for host, reported in (robot, True), (laptop, False):
        expected = {name: (path, reported) for name, path in paths.items()}
        eventually(lambda host=host: look(host), (members, expected))
    assert look(robot, ROS_DOMAIN_ID="1") == (set(), {})

    edge = '[label="/chatter: shared memory", style=solid];'
    eventually(lambda: edge in petrel(robot, "ls", "--dot").stdout, True)


def test_top_shows_traffic_without_subscribing(robot):
    publisher = node(robot, "talker").publisher(**CHATTER)
    node(robot, "listener").subscription(**CHATTER)
    eventually(publisher.matched, 1)
    top = robot.start(["petrel", "top", "--json", "--interval=0.1"], stdout=subprocess.PIPE)

    def chatter():
        publisher.publish(data="x" * 991)
        topics = json.loads(top.stdout.readline())["topics"]
        return next((topic for topic in topics if topic["name"] == "/chatter"), {})

    row = next(row for row in (chatter() for _ in range(300)) if row.get("samples_per_second"))
    assert round(row["bytes_per_second"] / row["samples_per_second"]) == 1000
    assert (row["writers"], row["readers"], row["lost"], row["dropped"]) == (1, 1, 0, 0)
    assert publisher.matched() == 1
    top.terminate()
    assert top.wait(30) == 0


def test_echo_says_that_a_ros_topic_offers_no_type(robot):
    node(robot, "talker").publisher(**CHATTER)
    result = petrel(robot, "echo", "/chatter")
    assert (result.returncode, result.stdout) == (2, "")
    assert "ros2 topic echo /chatter" in result.stderr


def test_echo_learns_a_type_from_cyclone(robot):
    robot.start(["ddsperf", "-D", "60", "pub", "20Hz", "size", "14"], foreign=True)
    result = petrel(robot, "echo", "DDSPerfRDataKS", "--count=3", "--json")
    samples = [json.loads(line) for line in result.stdout.splitlines()]
    first = samples[0]["seq"]
    assert [(each["seq"], each["keyval"], len(each["baggage"])) for each in samples] == [
        (first + n, 0, 2) for n in range(3)
    ]

"""TRANSIENT durability through the C ABI, against Cyclone and ROS 2."""

import subprocess
from pathlib import Path

import pytest

from harness import CYCLONE_PEER, find_library
from steps import IMAGE

TRANSIENT_LOCAL, TRANSIENT, PERSISTENT = "123"
pytestmark = [pytest.mark.petrel_only, pytest.mark.xdist_group("durability")]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    built, library = tmp_path_factory.mktemp("durable") / "durable", find_library("petrel")
    source, headers = Path(__file__).with_name("durable.c"), library.parent.parent / "include"
    strict = ["-Wall", "-Wextra", "-Werror"]
    subprocess.run(["cc", *strict, "-I", headers, source, library, "-o", built], check=True)
    return built


@pytest.fixture
def latecomer(network, program):
    """A host beside one whose writer has come and gone."""
    keeper = network.add_host("keeper").start([program, "keep"], stdout=subprocess.PIPE)
    assert keeper.stdout.readline() == "deleted\n"
    return network.add_host("latecomer")


@pytest.mark.cyclone_peer
def test_late_cyclone_readers_get_what_a_deleted_writer_left(latecomer):
    def recall(kind):
        return latecomer.run(
            [CYCLONE_PEER, "recall", kind, "2"], foreign=True, timeout=20
        ).splitlines()

    for kind in TRANSIENT_LOCAL, TRANSIENT:
        assert recall(kind) == ["2 at 2000000000", "3 at 3000000000"]
    assert recall(PERSISTENT) == ["refused policy 2"]


def test_a_late_ros_subscription_gets_it_too(stage, latecomer):
    node = stage.spawn(latecomer).node(name="node")
    subscription = node.subscription(topic="kept", type=IMAGE, durability="transient_local")
    assert [image["width"] for image in subscription.wait("message", 2)] == [2, 3]


@pytest.mark.cyclone_peer
def test_our_transient_reader_matches_cyclones_transient_writer(network, program):
    network.add_host("theirs").start([CYCLONE_PEER, "keep"], foreign=True)
    lines = network.add_host("ours").run([program, "recall"]).splitlines()
    assert lines == [f"{width} at {width}000000000" for width in (1, 2, 3)]


def test_the_default_build_refuses_persistence_and_says_why(network, program, tmp_path):
    output = network.add_host("host").run([program, "persist"], cwd=tmp_path)
    unsupported = 16
    assert output.startswith(f"0 {unsupported} {unsupported} ")
    assert 'cargo feature "persistence"' in output
    assert list(tmp_path.iterdir()) == []

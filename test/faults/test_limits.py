"""The largest sample, and what is past a limit."""

import sys

import pytest

from faults.driver import MB, Stream
from harness import eventually
from harness.isolation import ROOT

# A UInt8MultiArray has 16 bytes beside its data.
LARGEST_DATA = 1024 * MB - 16


def capped(megabytes):
    return ["prlimit", f"--data={megabytes * MB}"]


@pytest.mark.parametrize("place", ["robot", "laptop"], ids=["one-host", "two-hosts"])
def test_a_very_large_sample_arrives(request, spawn, robot, place, full):
    size = LARGEST_DATA if full else 80 * MB
    stream = Stream("map", spawn(robot), spawn(request.getfixturevalue(place)), size=size, count=1)
    stream.subscriptions[0].reaches("received", 1, timeout=300)


def test_a_larger_sample_is_refused_without_a_copy_and_the_next_arrives(spawn, robot):
    source, sink = spawn(robot, prefix=capped(1300)), spawn(robot)
    stream = Stream("map", source, sink, size=LARGEST_DATA + 1, count=1)
    stream.publisher.reaches("refused", 1, timeout=120)
    assert "1073741825 bytes, and the limit is 1073741824" in source.log()
    source.start("publish", "small", topic="map", count=1, readers=1)
    stream.subscriptions[0].assert_got(1)


def test_claims_past_the_limits_commit_no_memory_and_stop_nothing(network, spawn, robot, laptop):
    sink = spawn(robot, prefix=capped(200))
    eventually(sink.nodes, 1)
    stream = Stream("scan", spawn(laptop), sink, size=MB, hz=5, keep_all=True)
    stream.flows()
    addresses = [network.link(host).address for host in (laptop, robot)]

    def refusals():
        laptop.run([sys.executable, "-m", "faults.claims", *addresses], cwd=ROOT / "test")
        return [sink.log().count(f"limit on {what}") for what in ("sample size", "participants")]

    # A busy machine drops some of the datagrams.
    eventually(refusals, [1, 1])
    stream.flows()
    assert sink.footprint().memory < 100 * MB
    stream.assert_nothing_lost()

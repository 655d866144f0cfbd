"""Interfaces that come, go and change, and partitions."""

import json
import time

import pytest

from faults.driver import KB, Stream
from harness import Network, eventually


def both_ways(first, second, **options):
    options = {"hz": 20, "size": 3 * KB, "keep_all": True} | options
    return [Stream("there", first, second, **options), Stream("back", second, first, **options)]


def readdress(link):
    link.readdress("10.77.0.99")


def cycle(link):
    link.down()
    time.sleep(1)
    link.up()


def recreate(link):
    link.delete()
    time.sleep(1)
    link.create()


@pytest.mark.parametrize("change", [readdress, cycle, recreate])
def test_a_link_may_come_late_and_change(network, spawn, laptop, change):
    robot = network.add_host("robot", up=False)
    link, source = network.link(robot), spawn(robot)
    local = Stream("local", source, spawn(robot), hz=100, depth=10_000)
    remote = both_ways(source, spawn(laptop))
    local.flows()
    for step in (link.up, lambda: change(link)):
        step()
        for stream in remote:
            stream.flows()
    for stream in [local, *remote]:
        stream.assert_nothing_lost()


def test_local_traffic_outlives_every_link(network, spawn, robot):
    source = spawn(robot)
    early = Stream("early", source, spawn(robot), hz=100, depth=10_000)
    early.flows()
    network.link(robot).delete()
    late = Stream("late", source, spawn(robot), hz=100, depth=10_000)
    for stream in (early, late):
        stream.flows()
        stream.assert_nothing_lost()


def bytes_sent(host):
    links = json.loads(host.shell("ip -json -stats link"))
    return sum(link["stats64"]["tx"]["bytes"] for link in links)


def test_each_peer_is_reached_by_one_path_among_several_interfaces(network, spawn, robot, laptop):
    with Network(subnet="10.78.0") as second, Network(subnet="10.70.0") as dead:
        camera = second.add_host("camera")
        for host in (robot, laptop):
            second.attach(host, interface="eth1")
            dead.attach(host, interface="eth2")
        dead.set_loss(100)
        for host in (robot, laptop, camera):
            host.shell(
                "ip link add docker0 up type bridge\n"
                "ip address add 172.17.0.1/16 dev docker0\n"
                "ip link add container up master docker0 type veth peer name inside\n"
                "ip link set inside up"
            )
        source, sinks = spawn(robot), [spawn(laptop), spawn(camera)]
        eventually(source.nodes, 3)
        before = bytes_sent(robot)
        stream = Stream("scan", source, *sinks, size=100 * KB, hz=50, count=50, keep_all=True)
        for subscription in stream.subscriptions:
            subscription.assert_got(50)
        # A second path to either would add half again.
        assert 1 < (bytes_sent(robot) - before) / (2 * 50 * 100 * KB) < 1.4

        streams = both_ways(source, sinks[0])
        for failing, working in [(network, second), (second, network)]:
            working.set_loss(0)
            failing.set_loss(100)
            for stream in streams:
                stream.flows()
        for stream in streams:
            stream.assert_nothing_lost()
        sinks[1].close()


@pytest.mark.parametrize("one_way", [False, True], ids=["both-ways", "one-way"])
def test_data_resumes_after_a_partition_without_repeats(
    network, spawn, robot, laptop, one_way, full
):
    ends = spawn(robot), spawn(laptop)
    streams = both_ways(*ends)
    latched = Stream("latched", *ends, hz=5, latched=True, depth=1000)
    for stream in [*streams, latched]:
        stream.flows()
    network.partition(robot, laptop, one_way=one_way)
    time.sleep(60 if full else 5)
    network.heal()
    for stream in [*streams, latched]:
        stream.flows()
        stream.subscriptions[0].assert_sound()
    # Past a lease the endpoints part, and only a latched topic makes up for the time between.
    for stream in [latched] if full else [*streams, latched]:
        stream.assert_nothing_lost()
    for end in ends:
        eventually(end.nodes, 2)

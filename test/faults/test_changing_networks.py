"""Interfaces that come, go and change, and partitions."""

import json
import time

import pytest

from faults.driver import KB, Stream, Worker
from harness import FAST_DDS, Network, eventually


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


def test_fast_dds_follows_us_to_a_new_address(network, spawn, robot, laptop):
    ours, theirs = spawn(robot), Worker(laptop, rmw=FAST_DDS)
    streams = both_ways(ours, theirs, keep_all=False)
    for stream in streams:
        stream.flows()
    readdress(network.link(robot))
    for stream in [*streams, Stream("later", theirs, ours, hz=20)]:
        stream.flows()
        stream.subscriptions[0].assert_sound()
    for worker in (ours, theirs):
        eventually(worker.nodes, 2)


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
def test_a_short_partition_loses_and_repeats_nothing(network, spawn, robot, laptop, one_way):
    streams = both_ways(spawn(robot), spawn(laptop))
    for stream in streams:
        stream.flows()
    network.partition(robot, laptop, one_way=one_way)
    time.sleep(5)
    network.heal()
    for stream in streams:
        stream.flows()
        stream.assert_nothing_lost()


def test_data_and_the_graph_return_after_a_partition_outlasts_the_lease(
    network, spawn, robot, laptop, full
):
    source, sinks = spawn(robot), [spawn(laptop), spawn(network.add_host("deaf"))]
    latched = Stream("latched", source, *sinks, hz=5, latched=True, depth=1000)
    streams = [latched, Stream("there", source, *sinks, hz=20)]
    streams += [Stream(f"from_{sink.host.name}", sink, source, hz=20) for sink in sinks]
    everyone = [source, *sinks, Worker(laptop, "foreign", rmw=FAST_DDS)]
    for stream in streams:
        stream.flows()
    for worker in everyone:
        eventually(worker.nodes, 4)
    network.partition(robot, laptop)
    network.partition(robot, sinks[1].host, one_way=True)
    end = time.monotonic() + 60 * full
    for worker in everyone:
        eventually(worker.nodes, 2 if worker is source else 3, timeout=60)
    time.sleep(max(0, end - time.monotonic()))
    network.heal()
    for stream in streams:
        stream.flows()
        for subscription in stream.subscriptions:
            subscription.assert_sound()
    # The endpoints had parted, so only a latched topic makes up for the time between.
    latched.assert_nothing_lost()
    for worker in everyone:
        eventually(worker.nodes, 4)

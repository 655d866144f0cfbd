"""Loss, little bandwidth, and readers that do not keep up."""

import os

import pytest

from faults.driver import KB, MB, Activity, Stream
from faults.links import slow_down


def ip_counts(host):
    lines = [line.split()[1:] for line in host.shell("cat /proc/net/snmp").splitlines()]
    pairs = (zip(*pair, strict=True) for pair in zip(lines[::2], lines[1::2], strict=True))
    return {name: int(value) for pair in pairs for name, value in pair}


@pytest.mark.parametrize("percent", [1, 5])
def test_megabyte_samples_all_cross_a_lossy_link(network, spawn, robot, laptop, percent):
    network.set_loss(percent)
    stream = Stream("scan", spawn(robot), spawn(laptop), size=MB, hz=10, count=20, depth=20)
    stream.subscriptions[0].assert_got(20)


def test_best_effort_frames_fit_stock_buffers_without_ip_fragments(spawn, robot, laptop):
    camera, viewer = spawn(robot), spawn(laptop)
    options = {"size": 6 * MB, "best_effort": True, "depth": 10}
    frames = viewer.start("subscribe", "frames", **options)
    publisher = camera.start("publish", "frames", hz=10, count=8, paused=True, **options)
    # Best effort promises nothing until each side knows the other.
    for end in (frames, publisher):
        end.reaches("matched", 1)
    publisher.resume()
    frames.assert_got(8)
    assert "rb425984" in laptop.shell("ss --udp --all --memory")
    assert ip_counts(robot)["FragCreates"] == 0
    assert ip_counts(laptop)["RcvbufErrors"] == 0


@pytest.mark.skipif(not os.access("/dev/net/tun", os.W_OK), reason="needs access to /dev/net/tun")
def test_a_slow_link_carries_whole_frames_and_a_small_topic_between_them(
    network, spawn, robot, laptop
):
    slow_down(network, laptop, megabits=20, delay_ms=10)
    source, sink = spawn(robot), spawn(laptop)
    poses = Stream("pose", source, sink, hz=50, depth=1000, record=True)
    poses.flows()
    camera = Stream("frames", source, sink, size=6 * MB, hz=30, depth=1, record=True)
    frames = camera.subscriptions[0]
    frames.reaches("received", 2, timeout=90)
    camera.publisher.end()
    poses.assert_nothing_lost()
    frames.assert_sound()
    assert frames["skipped"] > 0, "old frames were queued"
    # A frame takes 2.5 s, so a pose that waited for one would be older than this.
    ages = sorted(poses.subscriptions[0].series()["ages"])
    assert 10e6 < ages[len(ages) // 2] < 1e9


def test_five_hundred_new_clients_are_each_answered_once_under_loss(network, spawn, robot, laptop):
    network.set_loss(10)
    server = spawn(robot).start("serve", "echo")
    callers = [spawn(laptop).start("call", "echo", count=10, together=10) for _ in range(5)]
    for caller in callers:
        caller.assert_got(100)
    server.assert_got(500)


def stuck_readers(network, spawn, source, laptop, topic):
    """Matches a slow and a stopped reader on each host, and one that is then cut off."""
    lost = network.add_host("lost")
    for host in (source.host, laptop):
        spawn(host).start("subscribe", topic, hold_ms=300)
    stopped = [spawn(host) for host in (source.host, laptop)]
    for worker in [*stopped, spawn(lost)]:
        worker.start("subscribe", topic)
    source.start("publish", "probe", topic=topic, count=0).reaches("matched", 5)
    for worker in stopped:
        worker.freeze()
    network.partition(source.host, lost)
    return stopped


def test_readers_that_are_stuck_cost_the_others_nothing(network, spawn, robot, laptop):
    source = spawn(robot)
    stopped = stuck_readers(network, spawn, source, laptop, "scan")
    options = {"size": 50 * KB, "depth": 150}
    sound = [spawn(host).start("subscribe", "scan", **options) for host in (robot, laptop)]
    source.start("publish", "scan", hz=100, count=300, readers=7, **options)
    for subscription in sound:
        subscription.assert_got(300)
    source.start("publish", "later", topic="scan", hz=20)
    for worker in stopped:
        worker.thaw()
        Activity(worker, "scan").flows()


def test_readers_that_are_stuck_neither_hold_up_a_writer_nor_fill_it(network, spawn, robot, laptop):
    source = spawn(robot)
    stuck_readers(network, spawn, source, laptop, "scan")
    scans = source.start("publish", "scan", size=60 * KB, count=10_000, depth=5, readers=5)
    scans.reaches("sent", 10_000)
    assert source.footprint().memory < 150 * MB

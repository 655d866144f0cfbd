"""Processes that die, stop, exit, crowd together or are kept apart."""

import os
import random
import signal
import time
from dataclasses import replace
from pathlib import Path

import pytest

from faults.churn import start_victim
from faults.driver import KB, MB, Activity, Stream, Worker
from harness import eventually

WITHOUT_PRIVILEGES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
# The capability only lets it read the build folder, which may be private.
OTHER_USER = [
    *("setpriv", "--reuid=4321", "--regid=4321", "--clear-groups"),
    *("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"),
]
needs_users = pytest.mark.skipif(
    Path("/proc/self/uid_map").read_text().split()[2] == "1", reason="only root can change user"
)


def handles(worker):
    return replace(worker.footprint(), memory=0)


def test_two_hundred_processes_are_killed_or_stopped_at_any_point(spawn, robot):
    source, sink = spawn(robot), spawn(robot)
    steady = Stream("steady", source, sink, size=20 * KB, hz=100, depth=1000)
    lent = Stream("lent", source, sink, loan=True, hz=4, depth=100)
    noise = [sink.start("subscribe", "noise"), sink.start("subscribe", "lent_noise", loan=True)]
    steady.publisher.reaches("sent", 30)
    lent.flows()
    before = [worker.footprint() for worker in (source, sink)]
    chance = random.Random(5)
    for _ in range(25):
        victims = [start_victim(robot, chance, lends=number >= 6) for number in range(8)]
        # The first three are hit while they start, and the others in full flow.
        for number, victim in enumerate(victims):
            if number >= 3:
                Activity(victim, "steady").flows()
            if number >= 6:
                Activity(victim, "lent_noise").reaches("sent", 1)
            time.sleep(chance.random() / 30)
            victim.freeze() if number % 2 else victim.process.kill()
        steady.flows()
        for victim in victims:
            victim.kill()
        # A lease would take 20 s.
        eventually(lambda: sink.nodes("victim"), 0, timeout=10)
    for stream in (steady, lent):
        stream.assert_nothing_lost()
    for subscription in noise:
        subscription.assert_sound()
        assert subscription["writers"] > 10
    # ROS's tracing makes those.
    assert robot.shell("ls -A --ignore='lttng-*' /dev/shm") == ""
    # The source's pool keeps the segments that it grew, until they have been idle for a while.
    for worker, earlier in zip((source, sink), before, strict=True):
        eventually(lambda w=worker, e=earlier: w.footprint().descriptors <= e.descriptors, True)
        eventually(lambda w=worker, e=earlier: w.footprint().memory < e.memory + 16 * MB, True)


@pytest.mark.parametrize(
    "prefix",
    [
        ["unshare", "--mount", "--ipc", "sh", "-c", 'mount -t tmpfs x /dev/shm; exec "$@"', "sh"],
        ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"],
        ["unshare", "--map-root-user"],
        pytest.param(OTHER_USER, marks=needs_users),
    ],
    ids=["dev-shm", "pid-namespace", "user-namespace", "user"],
)
def test_data_flows_to_and_from_a_process_with_another(spawn, robot, prefix):
    ends = spawn(robot), spawn(robot, prefix=prefix)
    for name, direction in [("there", ends), ("back", ends[::-1])]:
        stream = Stream(name, *direction, size=MB, count=5, keep_all=True)
        stream.subscriptions[0].assert_got(5)


@needs_users
def test_another_user_cannot_map_our_memory(spawn, robot):
    source, friend, stranger = spawn(robot), spawn(robot), spawn(robot, prefix=OTHER_USER)
    Stream("scan", source, friend, stranger, size=MB, hz=10).flows()
    assert friend.footprint().shared_mappings > 0
    assert stranger.footprint().shared_mappings == 0
    files = Path(f"/proc/{source.process.pid}/fd").iterdir()
    segment = next(file for file in files if "memfd" in os.readlink(file))
    read = ["dd", f"if={segment}", "of=/dev/null", "count=1"]
    robot.run(read)
    with pytest.raises(RuntimeError, match="Permission denied"):
        robot.run([*OTHER_USER, *read], env={"LC_ALL": "C"})


@pytest.mark.network(multicast=False)
def test_two_hundred_unprivileged_processes_meet_without_multicast(spawn, robot):
    robot.shell("ip link set eth0 multicast off")
    prefix = ["prlimit", "--nofile=1024", *WITHOUT_PRIVILEGES]
    crowd = [spawn(robot, prefix=prefix) for _ in range(200)]
    # As with /parameter_events, everyone hears everyone.
    heard = [member.start("subscribe", "events", latched=True, depth=200) for member in crowd]
    for member in crowd:
        member.start("publish", "own", topic="events", latched=True, count=1)
    for member, events in zip(crowd, heard, strict=True):
        events.reaches("writers", 200, timeout=120)
        eventually(member.nodes, 200)
    for member in crowd:
        member.process.kill()
    for member in crowd:
        member.kill()


@pytest.mark.parametrize("seconds", [3600, -3600])
def test_a_step_of_the_wall_clock_changes_nothing(spawn, robot, laptop, seconds):
    source, sinks = spawn(robot), [spawn(robot), spawn(laptop)]
    stream = Stream("pose", source, *sinks, hz=50, depth=1000, period_ms=30_000)
    stream.flows()
    for host in (robot, laptop):
        for worker in [source, *sinks]:
            if worker.host is host:
                worker.ask("step-clock", seconds=seconds)
        stream.publisher.reaches("sent", stream.publisher["sent"] + 25)
        stream.flows()
    for subscription in stream.subscriptions:
        assert subscription["wall_time"] / 1e9 == pytest.approx(time.time() + seconds, abs=600)
    stream.assert_nothing_lost()


def publish_and_exit(stream, ending):
    source = stream.publisher.worker
    stream.publisher.reaches("matched", len(stream.subscriptions))
    for subscription in stream.subscriptions:
        subscription.reaches("matched", 1)
    stream.publisher.resume()
    source.tell("await-end", name=stream.publisher.name)
    if ending != "shutdown":
        source.tell(ending)
    source.close()
    for subscription in stream.subscriptions:
        subscription.assert_got(1)


@pytest.mark.parametrize("ending", ["shutdown", "exit-running", "exit-static"])
@pytest.mark.parametrize("size", [64, 200 * KB])
def test_a_publisher_may_exit_right_after_publishing(spawn, robot, laptop, ending, size):
    ends = spawn(robot), spawn(robot), spawn(laptop)
    publish_and_exit(Stream("last", *ends, size=size, count=1, paused=True), ending)


@pytest.mark.parametrize("ending", ["shutdown", "exit-running"])
def test_an_exit_waits_for_a_sample_that_is_still_crossing(spawn, robot, laptop, ending):
    # The sample takes 1.2 s.
    robot.shell("tc qdisc add dev eth0 root tbf rate 4mbit burst 16k latency 1s")
    source = spawn(robot)
    stream = Stream("map", source, spawn(laptop), size=560 * KB, count=1, paused=True)
    publish_and_exit(stream, ending)


@pytest.mark.parametrize("ending", ["interrupt", "exit-running", "exit-static"])
def test_a_busy_process_exits_with_its_link_down(network, spawn, robot, laptop, ending):
    source, sink = spawn(robot), spawn(laptop)
    # A static node's destructor waits for its threads, so only there nothing may wait for a reader.
    streams = [
        Stream("there", source, sink, size=100 * KB, hz=200, keep_all=ending != "exit-static"),
        Stream("back", sink, source, hz=100),
        Stream("local", spawn(robot), source, size=10 * KB, hz=200),
    ]
    for stream in streams:
        stream.flows()
    network.link(robot).down()
    # Until a keep-all history is full, and the publishing thread waits.
    streams[0].publisher.reaches("sent", streams[0].subscriptions[0]["received"] + 150)
    time.sleep(0.2)
    started = time.monotonic()
    source.process.send_signal(signal.SIGINT) if ending == "interrupt" else source.tell(ending)
    source.await_exit()
    # Waiting for the peer's lease would take 20 s.
    assert time.monotonic() - started < 10


def assert_no_growth(workers, warm_up, work):
    warm_up()
    before = [worker.footprint() for worker in workers]
    work()
    for worker, earlier in zip(workers, before, strict=True):
        eventually(lambda w=worker: handles(w), replace(earlier, memory=0))
        growth = worker.footprint().memory - earlier.memory
        print(f"{worker} grew by {growth // KB} KB")
        assert growth < 2 * MB


def test_five_thousand_cycles_of_entities_leak_nothing(spawn, robot, laptop):
    workers = [spawn(robot, "busy"), spawn(robot, "near"), spawn(laptop, "far")]
    for worker in workers[1:]:
        worker.start("subscribe", "cycles")
    eventually(workers[0].nodes, 3)

    def cycle(count):
        workers[0].start("churn", "cycles", count=count, hz=1000).reaches("cycles", count, 90)
        for worker in workers[1:]:
            eventually(lambda w=worker: (w.nodes(), Activity(w, "cycles")["matched"]), (3, 0))

    assert_no_growth(workers, lambda: cycle(200), lambda: cycle(5000))


def test_five_hundred_restarts_of_a_peer_leak_nothing(spawn, robot, laptop):
    workers = [spawn(robot, "near"), spawn(laptop, "far")]
    for worker in workers:
        worker.start("serve", worker.name)
    eventually(workers[0].nodes, 2)

    def restart(count):
        for _ in range(count // 10):
            peers = [Worker(robot, "peer") for _ in range(10)]
            calls = [p.start("call", w.name, count=1) for p in peers for w in workers]
            for call in calls:
                call.reaches("received", 1)
            for peer in peers:
                peer.close()
        for worker in workers:
            eventually(worker.nodes, 2)

    assert_no_growth(workers, lambda: restart(20), lambda: restart(500))

"""How quickly each fault is overcome. Each run has its own network, with stock socket buffers."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from faults.driver import KB, MB, Activity, Stream, Worker
from faults.links import slow_down
from harness import Network, eventually

from .process import Run, RunError
from .scenarios import Figures, percentiles

_PATIENCE_SECONDS = 12
_SLOW_LINK_MEGABITS = 20


class Stage:
    """A worker on a robot, and one on a laptop."""

    def __init__(self, run: Run, network: Network, link_is_up: bool) -> None:
        assert run.rmw
        self.rmw, self.time_scale, self.network = run.rmw, run.lab.time_scale, network
        self.robot = network.add_host("robot", up=link_is_up)
        self.laptop = network.add_host("laptop")
        self.link = network.link(self.robot)
        self.source = Worker(self.robot, "source", rmw=self.rmw)
        self.sink = Worker(self.laptop, "sink", rmw=self.rmw)
        for worker in (self.source, self.sink):
            worker.nodes()

    def stream(self, name: str, **options: Any) -> Stream:
        return Stream(name, self.source, self.sink, record=True, **options)

    def flowing(self) -> Activity:
        poses = self.stream("pose", hz=100).subscriptions[0]
        poses.reaches("received", 20, _PATIENCE_SECONDS)
        return poses


def staged(
    run: Run, scenario: Callable[..., Figures], link_is_up: bool = True, **options: Any
) -> Figures:
    try:
        with Network() as network:
            return scenario(Stage(run, network, link_is_up), **options)
    except AssertionError as error:
        raise RunError("failed", " ".join(str(error).split())[:300]) from None


def loss(stage: Stage, percent: int) -> Figures:
    count = max(10, round(100 * stage.time_scale))
    stream = stage.stream("scan", size=MB, hz=10, count=count, paused=True)
    scans = stream.subscriptions[0]
    scans.reaches("matched", 1, _PATIENCE_SECONDS)
    stage.network.set_loss(percent)
    stream.publisher.resume()
    time.sleep(count / 10)
    with suppress(AssertionError):
        scans.reaches("received", count, timeout=3)
    scans.assert_sound()
    ages = scans.series()["ages"]
    assert ages, "no sample arrived"
    return {**percentiles(ages), "lost": count - len(ages)}


def slow_link(stage: Stage) -> Figures:
    slow_down(stage.network, stage.laptop, megabits=_SLOW_LINK_MEGABITS, delay_ms=10)
    poses = stage.stream("pose", hz=50).subscriptions[0]
    poses.reaches("received", 1, _PATIENCE_SECONDS)
    frames = stage.stream("frames", size=6 * MB, hz=30, depth=1).subscriptions[0]
    time.sleep(9)
    frames.reaches("received", 4, _PATIENCE_SECONDS)
    frames.assert_sound()
    seen = frames.series()
    arrivals = [sent + age for sent, age in zip(seen["times"], seen["ages"], strict=True)]
    megabits = 6 * MB * 8e3 * (len(arrivals) - 1) / (arrivals[-1] - arrivals[0])
    return {
        "rate not used": 100 * (1 - megabits / _SLOW_LINK_MEGABITS),
        "oldest frame": max(seen["ages"]),
        "oldest pose": max(poses.series()["ages"]),
    }


def _resumption(poses: Activity, repair: Callable[[], None]) -> Figures:
    """From the start of `repair` until a sample arrives that was sent after its end."""
    start = time.monotonic_ns()
    repair()
    end = time.monotonic_ns()
    poses.reaches("newest", end, _PATIENCE_SECONDS)
    poses.assert_sound()
    seen = poses.series()
    pairs = zip(seen["times"], seen["ages"], strict=True)
    return {"data flows": next(sent + age for sent, age in pairs if sent >= end) - start}


def late_link(stage: Stage) -> Figures:
    poses = stage.stream("pose", hz=100).subscriptions[0]
    # Past the burst of announcements that follows a start.
    time.sleep(2.5)
    return _resumption(poses, stage.link.up)


def new_address(stage: Stage) -> Figures:
    return _resumption(stage.flowing(), lambda: stage.link.readdress("10.77.0.99"))


def new_interface(stage: Stage) -> Figures:
    poses = stage.flowing()
    stage.link.delete()
    time.sleep(2)
    return _resumption(poses, stage.link.create)


def partition(stage: Stage) -> Figures:
    poses = stage.flowing()
    stage.network.partition(stage.robot, stage.laptop)
    time.sleep(5 * stage.time_scale)
    return _resumption(poses, stage.network.heal)


def kill(stage: Stage) -> Figures:
    victim = Worker(stage.robot, "victim", rmw=stage.rmw)
    eventually(lambda: stage.source.nodes("victim"), 1)
    start = time.monotonic_ns()
    victim.kill()
    eventually(lambda: stage.source.nodes("victim"), 0)
    return {"gone from the graph": time.monotonic_ns() - start}


def interrupt(stage: Stage) -> Figures:
    stage.stream("scan", size=100 * KB, hz=50).flows()
    stage.link.down()
    time.sleep(0.5)
    start = time.monotonic_ns()
    stage.source.process.send_signal(signal.SIGINT)
    eventually(lambda: stage.source.process.poll() is None, False)
    stage.source.await_exit()
    return {"exit": time.monotonic_ns() - start}

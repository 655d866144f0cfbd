"""Runs mixed traffic through random faults, and checks every sample. Exits with 1 on a failure."""

import argparse
import random
import sys
import time
from collections import Counter
from collections.abc import Callable
from functools import partial

from harness import Network, eventually, isolate

from .churn import start_victim
from .driver import KB, MB, Footprint, Stream, Worker

_REPORT_SECONDS = 60
# Pools and queues grow with a backlog, and shrink once they have been idle for a while.
_SETTLING_SECONDS = 90
# Over a bare node. The endpoints, the workers' own messages and the bounded lists take about 1 MB.
_ALLOWED_GROWTH = 2 * MB
# A sample of 10 KB takes a block of 16, and its place in the history.
_MAP_BYTES = 17 * KB


class Soak:
    """Two workers on a robot and one on a laptop, which run from start to end."""

    def __init__(self, network: Network, chance: random.Random, load: int) -> None:
        self._network, self._chance = network, chance
        self._hosts = robot, laptop = network.add_host("robot"), network.add_host("laptop")
        self.workers = Worker(robot, "driver"), Worker(robot, "planner"), Worker(laptop, "viewer")
        driver, planner, viewer = self.workers
        self._bare = {worker: worker.memory_in_use() for worker in self.workers}
        self._maps_kept = 100 * load
        self._map = Stream(
            "map", planner, viewer, size=10 * KB, hz=load, latched=True, depth=self._maps_kept
        )
        self._lossless = [
            Stream("odometry", driver, planner, viewer, hz=20 * load, keep_all=True),
            Stream("scan", driver, planner, viewer, size=100 * KB, hz=2 * load, keep_all=True),
            Stream("goal", viewer, driver, planner, size=3 * KB, hz=5 * load, keep_all=True),
            self._map,
            Stream("lent", driver, planner, loan=True, hz=1, depth=20),
        ]
        lossy = [
            Stream("steady", driver, planner, viewer, size=20 * KB, hz=5 * load),
            Stream("image", driver, viewer, size=300 * KB, hz=load, depth=1, best_effort=True),
        ]
        self._streams = self._lossless + lossy
        self._server = planner.start("serve", "echo")
        self._callers = [w.start("call", "echo", size=2 * KB, hz=load) for w in (driver, viewer)]
        self._readers = [
            *(subscription for stream in self._streams for subscription in stream.subscriptions),
            *(worker.start("subscribe", "noise") for worker in self.workers),
            planner.start("subscribe", "lent_noise", loan=True),
            self._server,
            *self._callers,
        ]
        self.faults: list[Callable[[], None]] = [
            self.loss,
            self.partition,
            self.link_down,
            self.new_address,
            self.new_interface,
            self.clock_step,
            self.stopped_process,
            self.killed_process,
            self.entity_churn,
        ]

    def check(self) -> int:
        """Waits for fresh data everywhere, and returns the number of samples so far."""
        moment = time.monotonic_ns()
        for stream in self._streams:
            for subscription in stream.subscriptions:
                subscription.reaches("newest", moment)
        for reader in self._readers:
            reader.assert_sound()
        return sum(reader["received"] for reader in self._readers)

    def finish(self) -> None:
        """Ends the traffic, and checks that all has arrived."""
        for stream in self._streams:
            stream.publisher.end()
        for stream in self._lossless:
            stream.assert_nothing_lost()
        for caller in self._callers:
            caller.assert_got(caller.end())
        self._server.assert_got(sum(caller["sent"] for caller in self._callers))

    def growth(self, worker: Worker) -> int:
        """The memory in use beyond that of a bare node and of a latched history."""
        maps = self._map.publisher
        history = min(maps["sent"], self._maps_kept) * _MAP_BYTES if maps.worker is worker else 0
        return worker.memory_in_use() - self._bare[worker] - history

    def _pause(self) -> None:
        """For less than a lease, after which a peer counts as gone and may miss samples."""
        time.sleep(self._chance.expovariate(1) % 5)

    def loss(self) -> None:
        self._network.set_loss(self._chance.choice([1, 5, 20]))
        self._pause()
        self._network.set_loss(0)

    def partition(self) -> None:
        first, second = self._chance.sample(self._hosts, 2)
        self._network.partition(first, second, one_way=self._chance.random() < 0.5)
        self._pause()
        self._network.heal()

    def link_down(self) -> None:
        link = self._network.link(self._chance.choice(self._hosts))
        link.down()
        self._pause()
        link.up()

    def new_address(self) -> None:
        link = self._network.link(self._chance.choice(self._hosts))
        first = 10 if link.host is self._hosts[0] else 110
        link.readdress(f"{self._network.subnet}.{first + self._chance.randrange(100)}")

    def new_interface(self) -> None:
        link = self._network.link(self._chance.choice(self._hosts))
        link.delete()
        self._pause()
        link.create()

    def clock_step(self) -> None:
        host, seconds = self._chance.choice(self._hosts), self._chance.choice([-3600, 3600])
        for worker in self.workers:
            if worker.host is host:
                worker.ask("step-clock", seconds=seconds)

    def stopped_process(self) -> None:
        worker = self._chance.choice(self.workers)
        worker.freeze()
        self._pause()
        worker.thaw()

    def killed_process(self) -> None:
        victim = start_victim(
            self._chance.choice(self._hosts), self._chance, lends=self._chance.random() < 0.25
        )
        time.sleep(self._chance.random() / 2)
        if self._chance.random() < 0.5:
            victim.freeze()
            self._pause()
        victim.kill()

    def entity_churn(self) -> None:
        for worker in self.workers:
            worker.start("churn", "cycles", topic="noise", count=10, hz=100).reaches("cycles", 10)


def _leftovers(soak: Soak, worker: Worker, before: Footprint) -> str:
    # Not resident memory: each thread's arena keeps what was freed after its largest backlog.
    if (growth := soak.growth(worker)) > _ALLOWED_GROWTH:
        return f"{worker} uses {growth // KB} KB more than at the start"
    now = worker.footprint()
    # A link that was quiet at first has a doorbell by now.
    has_grown = now.descriptors > before.descriptors + 2 or now.threads > before.threads
    return f"{worker} grew from {before} to {now}" if has_grown else ""


def _run(soak: Soak, chance: random.Random, seconds: float) -> None:
    start = reported = time.monotonic()
    soak.entity_churn()
    soak.check()
    before = [worker.footprint() for worker in soak.workers]
    done: Counter[str] = Counter()
    waiting: list[Callable[[], None]] = []
    while time.monotonic() - start < seconds:
        # Each kind has its turn before any has another.
        waiting = waiting or chance.sample(soak.faults, len(soak.faults))
        fault = waiting.pop()
        done[fault.__name__] += 1
        try:
            fault()
            samples = soak.check()
        except AssertionError as error:
            raise AssertionError(f"at fault {done.total()}, {fault.__name__}: {error}") from None
        if time.monotonic() - reported >= _REPORT_SECONDS:
            reported = time.monotonic()
            used = ", ".join(f"{w.memory_in_use() / MB:.1f}" for w in soak.workers)
            resident = ", ".join(f"{w.footprint().memory / MB:.1f}" for w in soak.workers)
            memory = f"{used} MB in use, {resident} MB resident"
            print(f"{reported - start:.0f} s: {samples} samples, {memory}", flush=True)
    samples = soak.check()
    soak.finish()
    print(", ".join(f"{count} x {name.replace('_', ' ')}" for name, count in sorted(done.items())))
    print(f"{samples} samples through {done.total()} faults: none damaged, repeated or lost")
    for worker, earlier in zip(soak.workers, before, strict=True):
        eventually(partial(_leftovers, soak, worker, earlier), "", _SETTLING_SECONDS)
        print(f"{worker}: {soak.growth(worker) // KB} KB more in use, {worker.footprint()}")
    for worker in soak.workers:
        worker.close()


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__, allow_abbrev=False)
    parser.add_argument("--minutes", type=float, default=20, help="default: 20")
    parser.add_argument("--load", type=int, default=1, help="multiplies the rates (default: 1)")
    parser.add_argument("--seed", type=int, help="repeats the faults of an earlier run")
    parser.add_argument("--no-build", action="store_true", help="use what was built last")
    arguments = parser.parse_args()
    if not arguments.minutes > 0 or not 1 <= arguments.load <= 100:
        parser.error("--minutes must be above 0, and --load from 1 to 100")
    isolate()
    seed = random.randrange(1_000_000) if arguments.seed is None else arguments.seed
    print(f"seed {seed}", flush=True)
    chance = random.Random(seed)
    try:
        with Network() as network:
            _run(Soak(network, chance, arguments.load), chance, arguments.minutes * 60)
    except (AssertionError, LookupError) as error:
        sys.exit(f"FAILED: {error}")


if __name__ == "__main__":
    main()

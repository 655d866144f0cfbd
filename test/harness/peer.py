"""Drives an rclpy process from a test.

    peer = Peer(host, PETREL)
    subscription = peer.node(name="listener").subscription(topic="/a", type="std_msgs/msg/String")
    assert subscription.wait("message") == [{"data": "hello"}]

A call on a `Remote` runs the method of that name in `harness.scripted`. The process reports
messages and events unasked, so waiting for one never wakes its executor.
"""

import json
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from .host import Host
from .isolation import ROOT

# Only a failing test waits this long, so it can be generous to a loaded machine.
PATIENCE_SECONDS = 30.0

T = TypeVar("T")


class RemoteError(Exception):
    """A call raised an exception in the peer."""


def eventually(probe: Callable[[], T], expected: T, timeout: float = PATIENCE_SECONDS) -> None:
    """Polls until `probe` returns `expected`."""
    deadline, pause = time.monotonic() + timeout, 0.005
    while (found := probe()) != expected:
        if time.monotonic() > deadline:
            raise AssertionError(f"after {timeout} s:\n   found {found!r}\nexpected {expected!r}")
        time.sleep(pause)
        pause = min(1.5 * pause, 0.1)


class Remote:
    """An object in a peer process."""

    def __init__(self, peer: "Peer", number: int) -> None:
        self.peer = peer
        self._number = number

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if method.startswith("_"):
            raise AttributeError(method)
        return partial(self.peer.invoke, self._number, method)

    def seen(self, kind: str) -> list[Any]:
        """The reports of one kind so far."""
        return self.wait(kind, 0)

    def wait(self, kind: str, count: int = 1, timeout: float = PATIENCE_SECONDS) -> list[Any]:
        """All reports of one kind, once there are at least `count`."""
        return self.peer.reports(self._number, kind, lambda got: len(got) >= count, timeout)

    def wait_latest(self, kind: str, **fields: Any) -> None:
        """Waits until the latest report of one kind has these fields."""

        def done(got: list[Any]) -> bool:
            return bool(got) and fields.items() <= got[-1].items()

        self.peer.reports(self._number, kind, done, PATIENCE_SECONDS)


class Peer(Remote):
    """An rclpy process on a host. Its first answer proves that it runs on `rmw`."""

    def __init__(self, host: Host, rmw: str, env: Mapping[str, str] | None = None) -> None:
        super().__init__(self, 0)
        self.host = host
        self.rmw = rmw
        self.log = ""
        self._answers = 0
        self._ended = False
        self._changed = threading.Condition()
        self._reports: defaultdict[tuple[int, str], list[Any]] = defaultdict(list)
        pipe = subprocess.PIPE
        self.process = host.start(
            [sys.executable, "-m", "harness.scripted", rmw],
            rmw=rmw,
            env={"OPENBLAS_NUM_THREADS": "1", **(env or {})},
            cwd=ROOT / "test",
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            errors="replace",
        )
        self._readers = [
            threading.Thread(target=reader, daemon=True)
            for reader in (self._read_reports, self._read_log)
        ]
        for reader in self._readers:
            reader.start()

    def __repr__(self) -> str:
        return f"{self.rmw} on {self.host.name}"

    def invoke(self, target: int, method: str, /, **arguments: Any) -> Any:
        print(json.dumps([target, method, arguments]), file=self.process.stdin, flush=True)
        self._answers += 1
        answers = self.reports(0, "answer", lambda got: len(got) >= self._answers, PATIENCE_SECONDS)
        form, value = answers[self._answers - 1]
        if form == "error":
            raise RemoteError(f"{self}: {method}: {value}")
        return Remote(self, value) if form == "object" else value

    def reports(
        self, source: int, kind: str, done: Callable[[list[Any]], bool], timeout: float
    ) -> list[Any]:
        with self._changed:
            got = self._reports[source, kind]
            self._changed.wait_for(lambda: done(got) or self._ended, timeout)
            if done(got):
                return list(got)
            why = f"ended with {self.process.wait()}" if self._ended else f"waited {timeout} s"
            last = f"{got[-3:]!r:.600}"
        raise AssertionError(f"{self} {why}; {len(got)} reports of '{kind}', ending {last}")

    def close(self) -> int:
        """Shuts the process down in order and returns its exit status."""
        assert self.process.stdin
        self.process.stdin.close()
        status = self.process.wait(PATIENCE_SECONDS)
        for reader in self._readers:
            reader.join()
        return status

    def _read_reports(self) -> None:
        for line in self.process.stdout or ():
            if not line.endswith("\n"):
                break  # Killed in the middle of a report.
            source, kind, value = json.loads(line)
            with self._changed:
                self._reports[source, kind].append(value)
                self._changed.notify_all()
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def _read_log(self) -> None:
        for line in self.process.stderr or ():
            self.log += line
            print(f"[{self}] {line}", end="", file=sys.stderr)

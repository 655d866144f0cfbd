"""Drives the worker program. `worker/main.cpp` is the other side."""

import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import PETREL, Host, eventually
from harness.peer import PATIENCE_SECONDS

KB = 1024
MB = 1024 * KB


def program() -> str:
    prefixes = os.environ.get("AMENT_PREFIX_PATH", "").split(":")
    folders = ":".join(f"{prefix}/lib/petrel_bench" for prefix in prefixes)
    if (found := shutil.which("fault_worker", path=folders)) is None:
        raise LookupError("fault_worker is not built: run scripts/test faults")
    return found


@dataclass(frozen=True)
class Footprint:
    memory: int
    """Resident bytes that are not those of a file."""
    descriptors: int
    threads: int
    shared_mappings: int


class Worker:
    """A process with one node and stock socket buffers. `prefix` is a command that starts it."""

    def __init__(
        self, host: Host, name: str = "worker", *, prefix: Sequence[str] = (), rmw: str = PETREL
    ) -> None:
        self.host, self.name = host, name
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = host.start(
            [*prefix, program(), name],
            foreign=rmw != PETREL,
            env={"RMW_IMPLEMENTATION": rmw},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )
        assert self.process.stdin
        assert self.process.stdout
        self._input, self._output = self.process.stdin.fileno(), self.process.stdout
        self._unanswered = 0
        self._unread = b""

    def __repr__(self) -> str:
        return f"{self.name} on {self.host.name}"

    def log(self) -> str:
        return os.pread(self._log.fileno(), MB, 0).decode(errors="replace")

    def tell(self, command: str, **options: float | str) -> None:
        """Sends a command without waiting for it to be obeyed."""
        words = (f"{k}={v if isinstance(v, str) else int(v)}" for k, v in options.items())
        try:
            os.write(self._input, f"{command} {' '.join(words)}\n".encode())
        except BrokenPipeError:
            raise self._failure("has ended") from None
        self._unanswered += 1

    def ask(self, command: str, **options: float | str) -> dict[str, list[int]]:
        self.tell(command, **options)
        poller = select.poll()
        poller.register(self._output, select.POLLIN)
        while self._unanswered:
            line, newline, rest = self._unread.partition(b"\n")
            if newline:
                self._unread = rest
                self._unanswered -= line.startswith(b'{"event"')
            elif not poller.poll(2 * PATIENCE_SECONDS * 1000):
                raise self._failure(f"does not answer '{command}'")
            elif data := os.read(self._output.fileno(), MB):
                self._unread += data
            else:
                raise self._failure("has ended")
        return {key: value for key, value in json.loads(line).items() if key != "event"}

    def start(self, kind: str, name: str, **options: float | str) -> "Activity":
        """Starts to publish, subscribe, serve, call or churn, on the topic `name` by default."""
        self.tell(kind, name=name, **options)
        return Activity(self, name)

    def nodes(self, prefix: str = "") -> int:
        return self.ask("nodes", name=prefix)["nodes"][0]

    def memory_in_use(self) -> int:
        """Bytes from malloc, and shared ones. The footprint also has what glibc keeps for reuse."""
        return self.ask("heap")["heap"][0] + self._resident("RssShmem:")

    def _resident(self, *kinds: str) -> int:
        words = Path(f"/proc/{self.process.pid}/status").read_text().split()
        return KB * sum(int(words[words.index(kind) + 1]) for kind in kinds)

    def footprint(self) -> Footprint:
        folder = Path(f"/proc/{self.process.pid}")
        return Footprint(
            self._resident("RssAnon:", "RssShmem:"),
            len(os.listdir(folder / "fd")),
            len(os.listdir(folder / "task")),
            (folder / "maps").read_text().count("/memfd:"),
        )

    def freeze(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def kill(self) -> None:
        self.process.kill()
        self._reap(-signal.SIGKILL)

    def close(self) -> None:
        """Shuts it down in order."""
        assert self.process.stdin
        self.process.stdin.close()
        self.await_exit()

    def await_exit(self) -> None:
        self._reap(0)

    def _reap(self, status: int) -> None:
        if self.process.wait(PATIENCE_SECONDS) != status or "panicked" in self.log():
            raise self._failure("did not end cleanly")
        with self.process, self._log:
            pass

    def _failure(self, what: str) -> AssertionError:
        return AssertionError(f"{self} {what} (status {self.process.poll()}): {self.log()[-2000:]}")


@dataclass(frozen=True)
class Activity:
    worker: Worker
    name: str

    def series(self) -> dict[str, list[int]]:
        return defaultdict(list, self.worker.ask("counts", name=self.name))

    def __getitem__(self, count: str) -> int:
        return sum(self.series()[count])

    def reaches(self, count: str, least: int, timeout: float = PATIENCE_SECONDS) -> None:
        try:
            eventually(lambda: min(self[count], least), least, timeout)
        except AssertionError as error:
            counts = {key: values[-1] for key, values in self.series().items()}
            raise AssertionError(f"{self}: '{count}' {error}\n{counts}") from None

    def flows(self) -> None:
        """Waits until a subscription gets a sample that was sent after now."""
        self.reaches("newest", time.monotonic_ns())

    def resume(self) -> None:
        """Starts a publisher that was made with option `paused`."""
        self.worker.tell("resume", name=self.name)

    def end(self) -> int:
        """Has it send no more, and returns how many it has sent."""
        self.worker.tell("end", name=self.name)
        self.reaches("ended", 1)
        return self["sent"]

    def assert_sound(self) -> None:
        """Nothing that came was damaged, repeated or out of order."""
        series = self.series()
        assert not series["damaged"] + series["repeated"], f"{self}: {series}"

    def assert_got(self, sent: int) -> None:
        self.reaches("received", sent)
        self.assert_sound()
        assert self["received"] == sent, f"{self}: {self['received']} of {sent}"


class Stream:
    """A publisher that starts once it has matched a subscription in each of `sinks`."""

    def __init__(self, name: str, source: Worker, *sinks: Worker, **options: float | str) -> None:
        self.subscriptions = [sink.start("subscribe", name, **options) for sink in sinks]
        self.publisher = source.start("publish", name, readers=len(sinks), **options)

    def flows(self) -> None:
        for subscription in self.subscriptions:
            subscription.flows()

    def assert_nothing_lost(self) -> int:
        """Ends the stream, and returns its length."""
        sent = self.publisher.end()
        assert sent > 0, f"{self.publisher} sent nothing"
        for subscription in self.subscriptions:
            subscription.assert_got(sent)
        return sent

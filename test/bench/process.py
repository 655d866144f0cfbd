"""One run of a workload, and its processes. `program/src/process.hpp` is the other side."""

import json
import math
import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import PETREL, Host

Event = dict[str, list[int]]

_UNSUPPORTED_STATUS = 3
_EXIT_SECONDS = 10


class RunError(Exception):
    """A run gave no figures. `outcome` is the word for the table."""

    def __init__(self, outcome: str, detail: str) -> None:
        super().__init__(f"{outcome}: {detail}")
        self.outcome = outcome


@dataclass(frozen=True)
class Lab:
    """What all runs share: the workload program, and two hosts on one switch."""

    program: Path
    near: Host
    far: Host
    far_address: str
    time_scale: float
    patience: float
    """Multiplies the time that a run is allowed."""


class Process:
    """Prints events as JSON lines. A line on its input means "go", and the end of it "stop"."""

    def __init__(self, run: "Run", role: str, popen: subprocess.Popen[str], log: Path) -> None:
        assert popen.stdin is not None
        assert popen.stdout is not None
        self._run, self._role, self._popen, self._log = run, role, popen, log
        self._input, self._output = popen.stdin, popen.stdout
        self._unread = b""

    def expect(self, name: str) -> Event:
        while True:
            line, newline, rest = self._unread.partition(b"\n")
            if not newline:
                self._read_more(name)
                continue
            self._unread = rest
            if line.startswith(b'{"event"'):
                event = json.loads(line)
                if event.pop("event") == name:
                    return dict(event)

    def go(self) -> None:
        # If the process has died, the next `expect` says why.
        with suppress(BrokenPipeError):
            os.write(self._input.fileno(), b"\n")

    def stop(self) -> None:
        self._input.close()

    def cpu_nanoseconds(self) -> int:
        self.check_health()
        # The kernel's id for the CPU clock of a process, as clock_getcpuclockid computes it.
        return time.clock_gettime_ns(~self._popen.pid << 3 | 2)

    def threads(self) -> int:
        return len(os.listdir(f"/proc/{self._popen.pid}/task"))

    def pss_bytes(self) -> int:
        words = Path(f"/proc/{self._popen.pid}/smaps_rollup").read_text().split()
        return int(words[words.index("Pss:") + 1]) * 1024

    def check_health(self) -> None:
        if self._popen.poll():
            raise self._failure()

    def await_clean_exit(self) -> None:
        try:
            self._popen.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            raise RunError("timed out", f"{self._role} did not shut down") from None
        self.check_health()

    def kill(self) -> None:
        self._popen.kill()

    def reap(self) -> None:
        with self._popen:
            pass

    def _read_more(self, awaited: str) -> None:
        poller = select.poll()
        poller.register(self._output, select.POLLIN)
        while not poller.poll(250) and time.monotonic() < self._run.deadline:
            # Silence is often the result of another process's death.
            self._run.check_health()
        if not poller.poll(0):
            raise RunError(
                "timed out",
                f"no '{awaited}' from {self._role} within {self._run.seconds_allowed:g} s",
            )
        data = os.read(self._output.fileno(), 1 << 20)
        if not data:
            self._popen.wait()
            raise self._failure()
        self._unread += data

    def _failure(self) -> RunError:
        status = self._popen.returncode
        said = " ".join(self._log.read_text(errors="replace").split())[-300:]
        outcomes = {_UNSUPPORTED_STATUS: "unsupported", -signal.SIGALRM: "timed out"}
        detail = f"{self._role} ended with status {status}: {said!a}"
        return RunError(outcomes.get(status, "failed"), detail)


class Run(AbstractContextManager["Run"]):
    """Starts processes on one rmw (or none, for a floor), and ends them all when it is left."""

    def __init__(self, lab: Lab, rmw: str | None, seconds_allowed: float) -> None:
        self.lab = lab
        self.rmw = rmw
        self.remark = ""
        self.seconds_allowed = seconds_allowed
        self.restart_deadline()
        self._lifetime = math.ceil(2 * seconds_allowed) + _EXIT_SECONDS
        self._processes: list[Process] = []
        self._on_petrel: list[Process] = []
        self._cleanup = ExitStack()
        self._logs = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory()))
        for host in (lab.near, lab.far):
            # Each host has a /dev/shm of its own, where a killed Fast DDS leaves its segments.
            self._cleanup.callback(host.shell, "find /dev/shm -maxdepth 1 -type f -delete")

    def start(
        self,
        role: str,
        *,
        far: bool = False,
        rmw: str | None = None,
        script: Sequence[str] = (),
        enclave: str = "",
        **options: Any,
    ) -> Process:
        """Starts a role of the workload program, or of the `script` that stands for it."""
        rmw = rmw or self.rmw
        milliseconds = options.get("milliseconds", 400) * self.lab.time_scale
        options |= {"lifetime": self._lifetime, "milliseconds": math.ceil(milliseconds)}
        words = [f"{k}={int(v) if isinstance(v, bool) else v}" for k, v in options.items()]
        log = self._logs / str(len(self._processes))
        with log.open("w") as errors:
            popen = (self.lab.far if far else self.lab.near).start(
                [*(script or [str(self.lab.program)]), role, *words],
                # The program loads the rmw itself, so only a script needs the harness's help.
                rmw=rmw if script else None,
                foreign=rmw != PETREL,
                env={"RMW_IMPLEMENTATION": rmw or "", "BENCH_ENCLAVE": enclave},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
            )
        process = Process(self, role, popen, log)
        self._cleanup.callback(process.reap)
        self._processes.append(process)
        if rmw == PETREL:
            self._on_petrel.append(process)
        return process

    def restart_deadline(self) -> None:
        """For a workload whose staging takes long. Call it once at most."""
        self.deadline = time.monotonic() + self.seconds_allowed

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds * self.lab.time_scale)

    def cpu_nanoseconds(self) -> int:
        return sum(process.cpu_nanoseconds() for process in self._processes)

    def check_health(self) -> None:
        for process in self._processes:
            process.check_health()

    def finish(self) -> None:
        """Petrel must also shut down cleanly. Peers are killed, which saves minutes."""
        self.check_health()
        for process in self._on_petrel:
            process.stop()
        for process in self._on_petrel:
            process.await_clean_exit()

    def __exit__(self, *_: object) -> None:
        # All are killed before any is awaited: survivors of a crowd would starve the dying.
        for process in self._processes:
            process.kill()
        self._cleanup.close()


def expect_all(processes: Iterable[Process], name: str) -> list[Event]:
    return [process.expect(name) for process in processes]

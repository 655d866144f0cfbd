"""A pretend machine, made of namespaces."""

import os
import subprocess
import uuid
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from .isolation import is_isolated
from .rmw import launcher, memory_cap

Command = Sequence[str | Path]

# Settings of the developer's own shell that would change what a test sees.
_AMBIENT_SETTINGS = (
    "CYCLONEDDS_",
    "FASTDDS_",
    "FASTRTPS_",
    "RMW_",
    "ROS_AUTOMATIC_DISCOVERY_RANGE",
    "ROS_DISABLE_LOANED_MESSAGES",
    "ROS_DISCOVERY_SERVER",
    "ROS_DOMAIN_ID",
    "ROS_LOCALHOST_ONLY",
    "ROS_SECURITY_",
    "ROS_STATIC_PEERS",
)

# Holds the namespaces until its input closes. Fast DDS 3 tells hosts apart by /etc/machine-id.
_BOOT = """
mount -t tmpfs tmpfs /dev/shm
replace() {
  echo "$2" > /dev/shm/file
  [ ! -e "$1" ] || mount --bind /dev/shm/file "$1"
  rm /dev/shm/file
}
replace /etc/hosts "127.0.0.1 localhost"
replace /etc/machine-id "$2"
hostname "$1"
ip link set lo up
echo ready
exec cat
"""


class Host(AbstractContextManager["Host"]):
    """Has its own network stack, /dev/shm, name and machine id, and at first only loopback."""

    def __init__(self, name: str) -> None:
        if not is_isolated():
            raise RuntimeError("call harness.isolate() before making a host")
        self.name = name
        self._processes: list[subprocess.Popen[str]] = []
        namespaces = ["unshare", "--net", "--mount", "--uts", "--ipc"]
        self._holder = subprocess.Popen(
            [*namespaces, "sh", "-ec", _BOOT, "boot", name, uuid.uuid4().hex],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        if self._holder.stdout is None or self._holder.stdout.readline() != "ready\n":
            self.close()
            raise RuntimeError(f"could not create the namespaces of host {name}")

    @property
    def pid(self) -> int:
        """A process that is in this host's namespaces."""
        return self._holder.pid

    def start(
        self,
        command: Command,
        *,
        rmw: str | None = None,
        foreign: bool = False,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        **popen_arguments: Any,
    ) -> subprocess.Popen[str]:
        """Starts a process that ends with the host at the latest.

        `rmw` selects its middleware. Any but Petrel runs under a memory cap, and so does a
        `foreign` program, which is one that uses another DDS directly. `env` adds variables.
        """
        enter = ["nsenter", f"--target={self.pid}", "--net", "--mount", "--uts", "--ipc"]
        prefix = launcher(rmw) if rmw else memory_cap() if foreign else []
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(_AMBIENT_SETTINGS)}
        process = subprocess.Popen(
            [*enter, f"--wd={cwd or Path.cwd()}", *prefix, *command],
            env={**inherited, "ROS_LOG_DIR": "/dev/shm/log", **(env or {})},
            text=True,
            **popen_arguments,
        )
        self._processes.append(process)
        return process

    def run(
        self, command: Command, *, stdin: str = "", timeout: float = 60, **start_arguments: Any
    ) -> str:
        """Runs a command to its end and returns its output. Raises if it fails."""
        pipe = subprocess.PIPE
        process = self.start(command, stdin=pipe, stdout=pipe, stderr=pipe, **start_arguments)
        try:
            output, errors = process.communicate(stdin, timeout)
        finally:
            process.kill()
        if process.returncode != 0:
            raise RuntimeError(f"{self.name}: {command} ended with {process.returncode}: {errors}")
        return output

    def shell(self, script: str) -> str:
        return self.run(["sh", "-ec", script])

    def close(self) -> None:
        """Kills this host's processes. The kernel then removes its interfaces and files."""
        processes = [*self._processes, self._holder]
        for process in processes:
            process.kill()
        for process in processes:
            process.wait()
            # Output pipes stay open for whoever is still reading them.
            if process.stdin:
                with suppress(BrokenPipeError):
                    process.stdin.close()
        self._processes.clear()

    def __exit__(self, *_: object) -> None:
        self.close()

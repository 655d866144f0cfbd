"""Packet captures, read by tshark."""

import subprocess
import time
from contextlib import AbstractContextManager
from pathlib import Path

from .host import Host

# dumpcap gets packets from the kernel in blocks, every 250 ms.
_FLUSH_SECONDS = 0.6


class Capture(AbstractContextManager["Capture"]):
    """Records the UDP traffic on one interface of a host, from now until `stop`."""

    def __init__(self, host: Host, interface: str, path: Path) -> None:
        self.path = path
        self._host = host
        self._process = host.start(
            ["dumpcap", "-q", "-B", "32", "-i", interface, "-f", "ip and udp", "-w", path],
            stderr=subprocess.PIPE,
        )
        said = ""
        for line in self._process.stderr or ():
            if line.startswith("File:"):
                return
            said += line
        raise RuntimeError(f"dumpcap did not start: {said}")

    def stop(self) -> None:
        if self._process.poll() is None:
            time.sleep(_FLUSH_SECONDS)
            self._process.terminate()
            self._process.wait(30)

    def fields(self, display_filter: str, *names: str) -> list[list[str]]:
        """Stops, and returns the named fields of each packet that passes a Wireshark filter."""
        self.stop()
        columns = [f"-e{name}" for name in names or ["frame.number"]]
        # Some of the ports in use are registered to other protocols.
        options = ["-n", "-o", "udp.try_heuristic_first:TRUE", "-T", "fields", *columns]
        output = self._host.run(["tshark", "-r", self.path, "-Y", display_filter, *options])
        return [line.split("\t") for line in output.splitlines()]

    def __exit__(self, *_: object) -> None:
        self.stop()

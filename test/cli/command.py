"""Runs the installed petrel command, and the nodes that it looks at."""

import json
import shutil
import subprocess
import time
from typing import Any

from harness import PETREL, Host, Peer, Remote
from harness.peer import PATIENCE_SECONDS

STRING = "std_msgs/msg/String"
IMAGE = "sensor_msgs/msg/Image"
CHATTER = {"topic": "chatter", "type": STRING}


def node(host: Host, name: str, rmw: str = PETREL, **env: str) -> Remote:
    """A node in a process of its own."""
    made: Remote = Peer(host, rmw, env).node(name=name)
    return made


def petrel(host: Host, *arguments: str, **env: str) -> subprocess.CompletedProcess[str]:
    """Runs the command with no variable but those given, so without ROS."""
    program = shutil.which("petrel")
    assert program, "petrel is not on the PATH: scripts/build installs it"
    settings = [f"{name}={value}" for name, value in env.items()]
    pipe = subprocess.PIPE
    process = host.start(["env", "-i", *settings, program, *arguments], stdout=pipe, stderr=pipe)
    output, errors = process.communicate(timeout=2 * PATIENCE_SECONDS)
    return subprocess.CompletedProcess(arguments, process.returncode, output, errors)


def diagnose(host: Host, kinds: list[str], *arguments: str, **env: str) -> list[dict[str, Any]]:
    """The doctor's problems, once they are of these kinds. A loaded machine may need more looks."""
    deadline, wait = time.monotonic() + PATIENCE_SECONDS, 0.5
    while True:
        result = petrel(host, "doctor", "--json", f"--wait={wait}", *arguments, **env)
        problems: list[dict[str, Any]] = json.loads(result.stdout)["problems"]
        assert result.returncode == any(each["severity"] == "fault" for each in problems)
        found = [each["kind"] for each in problems]
        if found == kinds or time.monotonic() > deadline:
            assert found == kinds, problems
            return problems
        wait = 4


def parties(problem: dict[str, Any]) -> dict[str, str]:
    """The role of each node in a problem."""
    return {each["name"]: each["role"] for each in problem["nodes"]}


def warnings(source: Remote) -> list[str]:
    """What Petrel has logged through ROS in a node's process."""
    lines = source.peer.log.splitlines()
    return [line for line in lines if line.startswith("[WARN]") and "petrel" in line]

"""A slow link. Not every kernel has netem, so VDE's wirefilter makes the delay."""

import subprocess
import uuid

from harness import Host, Network, eventually


def slow_down(network: Network, host: Host, *, megabits: int, delay_ms: int) -> None:
    """Delays a host's frames each way, and limits those towards it, behind a queue of a second."""
    switch, port = network.switch, network.link(host).port
    folder = f"/dev/shm/{uuid.uuid4().hex}"
    switch.shell(
        "ip link add delay up type bridge mcast_snooping 0\n"
        "ip tuntap add near mode tap; ip link set near master bridge0 up\n"
        "ip tuntap add far mode tap; ip link set far master delay up\n"
        f"ip link set {port} master delay\n"
        f"tc qdisc add dev {port} root tbf rate {megabits}mbit burst 16k latency 1s"
    )
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    switch.start(
        ["vde_switch", "--hub", "--tap", "far", "--sock", folder], stdin=pipe, stdout=nowhere
    )
    eventually(lambda: "ctl" in switch.shell(f"ls {folder} || true"), True)
    switch.start(
        ["wirefilter", "-v", f"{folder}:tap://near", "-d", str(delay_ms)],
        stdin=pipe,
        stdout=nowhere,
        stderr=nowhere,
    )
    eventually(lambda: "disabled" in switch.shell("bridge link"), False)

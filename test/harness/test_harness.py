"""The harness does to traffic and processes what it says."""

import os
import subprocess
import sys

import pytest

from harness import Network
from harness.isolation import ROOT

GROUP = "239.1.2.3"
RECEIVER = f"""
import socket, sys
s = socket.socket(type=socket.SOCK_DGRAM)
s.bind(("", 9000))
s.setsockopt(0, socket.IP_ADD_MEMBERSHIP, socket.inet_aton("{GROUP}") + bytes(4))
print(flush=True)
sys.stdin.read()
s.settimeout(0.2)
count = 0
try:
    while s.recv(9):
        count += 1
except TimeoutError:
    print(count)
"""
SENDER = """
import socket, sys
s = socket.socket(type=socket.SOCK_DGRAM)
for _ in range(100):
    s.sendto(b"x", (sys.argv[1], 9000))
"""


def arrivals(source, target, address=None):
    """How many of 100 datagrams arrive."""
    pipe = subprocess.PIPE
    receiver = target.start([sys.executable, "-Sc", RECEIVER], stdin=pipe, stdout=pipe)
    receiver.stdout.readline()
    source.run([sys.executable, "-Sc", SENDER, address or target.name])
    return int(receiver.communicate(timeout=30)[0])


def test_pytest_has_only_loopback():
    links = subprocess.check_output(["ip", "-brief", "link", "show", "up"], text=True)
    assert [line.split()[0] for line in links.splitlines()] == ["lo"]


def test_loss_partition_and_link_changes(network):
    a, b = network.add_host("a"), network.add_host("b")
    assert arrivals(a, b) == 100
    network.set_loss(50)
    assert 15 < arrivals(a, b) < 85
    network.set_loss(0)
    network.partition(a, b, one_way=True)
    assert (arrivals(a, b), arrivals(b, a)) == (0, 100)
    network.heal()
    link = network.link(b)
    link.down()
    with pytest.raises(RuntimeError, match="unreachable"):
        b.run([sys.executable, "-Sc", SENDER, "a"])
    link.up()
    link.readdress("10.77.0.99")
    link.delete()
    link.create()
    assert arrivals(a, b, "10.77.0.99") == 100


@pytest.mark.parametrize(("multicast", "expected"), [(True, 100), (False, 0)])
def test_multicast_and_capture(multicast, expected, tmp_path):
    with Network(multicast=multicast) as network:
        a, b = network.add_host("a"), network.add_host("b")
        capture = network.capture(tmp_path / "sent.pcapng")
        assert arrivals(a, b, GROUP) == expected
        assert capture.fields("udp", "ip.dst") == [[GROUP]] * 100


def test_hosts_share_no_memory_and_take_their_processes_with_them():
    with Network() as network:
        a, b = network.add_host("a"), network.add_host("b")
        a.shell("touch /dev/shm/mine")
        assert (a.shell("ls /dev/shm"), b.shell("ls /dev/shm")) == ("mine\n", "")
        assert a.run(["sh", "-c", "ulimit -d"], foreign=True) == "2000000\n"
        sleeper = a.start(["sleep", "600"])
    assert sleeper.returncode == -9
    assert "mine" not in os.listdir("/dev/shm")


def test_killing_an_isolated_command_ends_all_that_it_started():
    command = [ROOT / "scripts/isolate", "sh", "-c", "setsid sleep 600 & echo; sleep 600"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as outer:
        outer.stdout.readline()
        outer.kill()
        # The pipe closes only when the last process that inherited it is gone.
        assert outer.communicate(timeout=30)[0] == b""

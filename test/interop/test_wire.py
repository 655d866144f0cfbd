"""What we send is well formed, and what is not well formed does us no harm."""

import random
import struct
import sys

import pytest

from harness import FAST_DDS
from steps import IMAGE, call, connect, exchange

SUBMESSAGES = {
    "ACKNACK": 0x06,
    "HEARTBEAT": 0x07,
    "DATA": 0x15,
    "DATA_FRAG": 0x16,
    "NACK_FRAG": 0x12,
}

# Pauses so that the receiver's socket buffer does not drop the datagrams for it.
SEND_LINES = """
import socket, sys, time
s = socket.socket(type=socket.SOCK_DGRAM)
for count, line in enumerate(sys.stdin):
    port, _, payload = line.partition(" ")
    s.sendto(bytes.fromhex(payload), (sys.argv[1], int(port)))
    if count % 20 == 0:
        time.sleep(0.002)
"""


def converse(source, sink, prefix, image_size):
    """Sends a latched topic with every timed policy, an image and a service call."""
    timed = {"deadline": 60, "lifespan": 60, "liveliness_lease_duration": 60}
    publisher, subscription = connect(
        source,
        sink,
        f"{prefix}_text",
        durability="transient_local",
        liveliness="manual_by_topic",
        **timed,
    )
    publisher.assert_liveliness()
    sent = publisher.publish(data="odd")
    assert subscription.wait("message") == [sent]
    publisher.destroy()
    publisher, subscription = connect(source, sink, f"{prefix}_image", IMAGE)
    sent = publisher.publish(data={"random_bytes": image_size})
    assert subscription.wait("message") == [sent]
    sink.service(name=prefix)
    assert call(source, prefix, "test_msgs/srv/BasicTypes", int64_value=1)["int64_value"] == -1


@pytest.mark.petrel_only
def test_tshark_finds_nothing_malformed_and_no_ip_fragment(stage, tmp_path):
    network = stage.network
    capture = network.capture(tmp_path / "wire.pcapng")
    first, second = (stage.spawn(network.add_host(name)).node(name=name) for name in "ab")
    foreign = stage.spawn(network.add_host("foreign"), FAST_DDS).node(name="foreign")
    converse(first, foreign, "there", 100_001)
    converse(foreign, first, "back", 100_001)
    foreign.peer.close()
    # Loss brings out the repair messages.
    network.set_loss(10)
    converse(first, second, "lossy", 400_001)
    network.set_loss(0)
    first.peer.close()

    ours = f"ip.src != {network.link(foreign.peer.host).address}"
    faults = "_ws.malformed || _ws.expert.severity >= error || ip.flags.mf == 1 || !rtps"
    assert capture.fields(f"{ours} && ({faults})", "frame.number", "_ws.col.Info") == []
    kinds = {int(n, 16) for (row,) in capture.fields(ours, "rtps.sm.id") for n in row.split(",")}
    assert kinds >= set(SUBMESSAGES.values())


def damaged(datagram, chance):
    """Truncations, and copies with extreme or random bytes after the RTPS header."""
    for _ in range(8):
        yield datagram[: chance.randrange(len(datagram))]
    for _ in range(16):
        at = chance.randrange(20, len(datagram), 2)
        patch = chance.choice([b"\xff" * 4, b"\xff\xff\xff\x7f", bytes(4), chance.randbytes(2)])
        yield datagram[:at] + patch + datagram[at + len(patch) :]


@pytest.mark.petrel_only
def test_damaged_datagrams_leave_a_node_working(stage, tmp_path):
    network = stage.network
    here, there = network.add_host("here"), network.add_host("there")
    capture = network.capture(tmp_path / "wire.pcapng")
    victim = stage.spawn(here).node(name="victim")
    speaker = stage.spawn(there).node(name="speaker")
    converse(speaker, victim, "real", 10_001)
    # Killed, so that the victim still has the matches that lead the copies to its readers.
    speaker.peer.process.kill()

    address = network.link(here).address
    recorded = capture.fields(f"rtps && ip.src != {address}", "udp.dstport", "udp.payload")
    assert len(recorded) > 10
    chance = random.Random(1)
    lines = [
        f"{port} {copy.hex()}\n"
        for port, payload in recorded[:300]
        if len(datagram := bytes.fromhex(payload)) > 20
        for copy in damaged(datagram, chance)
    ]
    there.run([sys.executable, "-c", SEND_LINES, address], stdin="".join(lines))

    newcomer = stage.spawn(there).node(name="newcomer")
    exchange(newcomer, victim, "towards")
    exchange(victim, newcomer, "away")


@pytest.mark.petrel_only
@pytest.mark.routes(only=lambda route: not route.startswith("to-"))
def test_a_malformed_sample_is_dropped_and_the_next_arrives(pair):
    publisher, subscription = connect(*pair)
    little_endian, big_endian = b"\0\1\0\0", b"\0\0\0\0"
    for length in 9, 0x7FFFFFFF, 0xFFFFFFFF:
        publisher.publish_serialized(
            hex=(little_endian + struct.pack("<I4s", length, b"cut")).hex()
        )
    publisher.publish_serialized(hex=little_endian.hex())
    publisher.publish_serialized(hex=(big_endian + struct.pack(">I4s", 4, b"big")).hex())
    assert subscription.wait("message") == [{"data": "big"}]

"""`python -m faults.claims OWN_ADDRESS ADDRESS` plays a broken peer of the first node at ADDRESS.

It announces more participants than the limit, and begins samples that it never finishes.
"""

import itertools
import socket
import struct
import sys
import time

DISCOVERY_PORT = 7410
SPDP_WRITER, PUBLICATIONS_WRITER = b"\0\1\0\xc2", b"\0\0\3\xc2"
HAS_PUBLICATIONS_WRITER = 4
LARGEST_SAMPLE = 1 << 30


def text(value: str) -> bytes:
    return struct.pack("<I", len(value) + 1) + value.encode() + b"\0"


def parameter_list(parameters: dict[int, bytes]) -> bytes:
    padded = ((key, value + bytes(-len(value) % 4)) for key, value in parameters.items())
    items = b"".join(struct.pack("<HH", key, len(value)) + value for key, value in padded)
    return b"\0\3\0\0" + items + b"\1\0\0\0"


def prefix(number: int) -> bytes:
    return b"broken.." + struct.pack(">I", number)


def datagram(sender: int, writer: bytes, sequence: int, body: bytes, claim: int = 0) -> bytes:
    """A DATA, or the first DATA_FRAG of a sample of `claim` bytes."""
    fields = bytes(4) + writer + struct.pack("<II", 0, sequence)
    if claim:
        fields += struct.pack("<IHHI", 1, 1, len(body), claim)
    kind = b"\x16\1" if claim else b"\x15\5"
    submessage = kind + struct.pack("<HHH", 0, 0, len(fields)) + fields + body
    return b"RTPS\2\5\0\0" + prefix(sender) + submessage


def main(own_address: str, address: str) -> None:
    outlet = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    outlet.bind((own_address, 0))
    locator = struct.pack("<II12x", 1, outlet.getsockname()[1]) + socket.inet_aton(own_address)

    sent = itertools.count()

    def send(message: bytes) -> None:
        outlet.sendto(message, (address, DISCOVERY_PORT))
        if next(sent) % 20 == 0:
            time.sleep(0.005)

    def announce(number: int, builtins: int) -> None:
        guid, lease = prefix(number) + b"\0\0\1\xc1", struct.pack("<II", 100, 0)
        facts = {0x50: guid, 0x58: struct.pack("<I", builtins), 2: lease, 0x31: locator}
        send(datagram(number, SPDP_WRITER, 1, parameter_list(facts | {0x32: locator})))

    announce(0, HAS_PUBLICATIONS_WRITER)
    for number in range(1, 201):
        writer = struct.pack(">I", number << 8 | 3)
        names = {5: text("rt/scan"), 7: text("std_msgs::msg::dds_::UInt8MultiArray_")}
        send(
            datagram(
                0, PUBLICATIONS_WRITER, number, parameter_list({0x5A: prefix(0) + writer} | names)
            )
        )
        for sequence, claim in enumerate([LARGEST_SAMPLE + 1, LARGEST_SAMPLE, LARGEST_SAMPLE], 1):
            send(datagram(0, writer, sequence, bytes(16), claim))
    for number in range(1, 5000):
        announce(number, 0)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""A node whose graph message has the older layout."""

import time

from harness import PETREL, Peer, eventually

PROGRAM = "petrel_humble_node"
FROM_PETREL = "graph of vendor 01e7"


def test_we_read_a_humble_graph_and_send_it_none(robot, laptop, tmp_path):
    def start(name, *arguments):
        with (tmp_path / name).open("w") as output:
            laptop.start([PROGRAM, *arguments], foreign=True, stdout=output)
        return (tmp_path / name).read_text

    humble = start("humble")
    peer = Peer(robot, PETREL)
    node = peer.node(name="new")
    eventually(node.node_names, ["/new", "/old/talker"])
    assert [each["node"] for each in node.endpoints(topic="/chatter")] == ["/old/talker"]
    chatter = node.subscription(
        topic="/chatter", type="std_msgs/msg/String", durability="transient_local"
    )
    assert chatter.wait("message") == [{"data": "hello from Humble"}]

    # The same program does get our graph once it claims a type hash.
    current = start("current", "typehash=RIHS01_0;")
    eventually(lambda: FROM_PETREL in current(), True)
    time.sleep(0.3)
    assert FROM_PETREL not in humble()
    assert peer.close() == 0

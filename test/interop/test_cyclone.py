"""Cyclone DDS as a peer: the program in cyclone/, and rmw_cyclonedds_cpp where it is installed."""

import hashlib
import random
import subprocess

import pytest

from harness import CYCLONE, CYCLONE_PEER, FAST_DDS, eventually, is_installed
from steps import IMAGE, answer_to, await_match, call, exchange


@pytest.fixture(
    params=[
        pytest.param(name, marks=pytest.mark.cyclone_peer) for name in ("one-host", "two-hosts")
    ]
)
def hosts(request, stage):
    """Our host, and Cyclone's."""
    ours = stage.network.add_host("ours")
    return ours, ours if request.param == "one-host" else stage.network.add_host("theirs")


def start_client(host, first, count, size):
    command = [CYCLONE_PEER, "client", str(first), str(count), str(size)]
    process = host.start(command, foreign=True, stdout=subprocess.PIPE)

    def check():
        output, _ = process.communicate(timeout=30)
        assert output.splitlines() == [f"{-n} {size}" for n in range(first, first + count)]

    return check


def test_images_cross_both_ways(stage, hosts):
    ours, theirs = hosts
    mirror = theirs.start([CYCLONE_PEER, "mirror"], foreign=True)
    node = stage.spawn(ours).node(name="node")
    publisher = node.publisher(topic="ping", type=IMAGE)
    subscription = node.subscription(topic="pong", type=IMAGE)
    await_match(publisher, subscription)
    expected = [publisher.publish(encoding="small", data=[1, 2, 3]) | {"data": [3, 2, 1]}]
    for size in 1345, 65_537, 4 << 20:
        digest = hashlib.sha1(random.Random(size).randbytes(size)[::-1]).hexdigest()
        sent = publisher.publish(width=size, data={"random_bytes": size})
        expected.append(sent | {"data": f"{size} items, sha1 {digest}"})
    assert subscription.wait("message", len(expected)) == expected
    assert mirror.poll() is None


def test_we_call_a_cyclone_server(stage, hosts):
    ours, theirs = hosts
    theirs.start([CYCLONE_PEER, "server"], foreign=True)
    node = stage.spawn(ours).node(name="caller")
    clients = [node.client(name="negate") for _ in range(2)]
    for turn, size in enumerate([0, 3, 100_001], 1):
        requests = [
            client.send_once_ready(
                int64_value=10 * turn + n, int8_value=-1, string_value="x" * size
            )
            for n, client in enumerate(clients)
        ]
        for client, request in zip(clients, requests, strict=True):
            assert client.wait("response", turn)[-1] == answer_to(request)


def test_cyclone_clients_call_our_server(stage, hosts):
    ours, theirs = hosts
    service = stage.spawn(ours).node(name="server").service(name="negate")
    for check in [start_client(theirs, 100, 10, 3), start_client(theirs, 200, 3, 100_001)]:
        check()
    assert len(service.seen("request")) == 13


@pytest.mark.petrel_only
def test_one_server_answers_cyclone_fast_dds_and_petrel_at_once(stage, hosts):
    ours, theirs = hosts
    service = stage.spawn(ours).node(name="server").service(name="negate", held=True)
    clients = [
        stage.spawn(theirs, rmw).node(name="caller").client(name="negate")
        for rmw in (FAST_DDS, stage.rmw)
    ]
    for client in clients:
        eventually(client.ready, True)
    check_cyclone = start_client(theirs, 1000, 20, 2000)
    watcher = service.peer.node(name="watcher")
    eventually(lambda: watcher.ask(query="count_clients", arguments=["/negate"]), 3)
    service.release()
    for turn in range(1, 21):
        requests = [
            client.send(int64_value=100 * n + turn, string_value="y" * 2000)
            for n, client in enumerate(clients)
        ]
        for client, request in zip(clients, requests, strict=True):
            assert client.wait("response", turn)[-1] == answer_to(request)
    check_cyclone()


@pytest.mark.skipif(not is_installed(CYCLONE), reason=f"{CYCLONE} is not installed")
def test_topics_services_and_graph_with_rmw_cyclonedds(stage):
    ours = stage.spawn(stage.network.add_host("ours")).node(name="ours")
    theirs = stage.spawn(stage.network.add_host("theirs"), CYCLONE).node(name="theirs")
    for source, sink, name in (ours, theirs, "there"), (theirs, ours, "back"):
        eventually(source.node_names, ["/ours", "/theirs"])
        exchange(source, sink, name)
        sink.service(name=name)
        assert call(source, name, "test_msgs/srv/BasicTypes", int64_value=5)["int64_value"] == -5

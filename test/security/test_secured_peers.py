"""The system's Cyclone DDS and Fast DDS, which are built with security, as peers."""

import hashlib
import random
import shutil
import subprocess

import pytest

from harness import CYCLONE, eventually, is_installed
from interop.steps import IMAGE, answer_to, await_match, call, connect, exchange, repeat_until
from security.keystores import GOVERNANCES

CYCLONE_PEER, FAST_DDS_PEER = "petrel_cyclone_peer", "petrel_fastdds_peer"

# The names decide the order of the GUIDs, and so which side begins the handshake.
CASES = [(name, "ec", "ab" if n % 2 else "ba") for n, name in enumerate(GOVERNANCES)]
CASES += [("default", "ec", "ab"), ("default", "rsa", "ab"), ("default", "rsa", "ba")]


def start(host, program, enclave, *arguments, lease=20, key_bits=256, **options):
    if not shutil.which(program):
        pytest.skip(f"{program} is not built: scripts/test builds it")
    if program == FAST_DDS_PEER:
        return host.start([program, enclave.folder, str(lease), str(key_bits)], foreign=True)
    env = enclave.cyclone_variables()
    env["CYCLONEDDS_URI"] += f"<Discovery><LeaseDuration>{lease}s</LeaseDuration></Discovery>"
    return host.start([program, *arguments], foreign=True, env=env, **options)


@pytest.mark.parametrize(("governance", "key", "names"), CASES)
@pytest.mark.parametrize("program", [CYCLONE_PEER, FAST_DDS_PEER])
def test_images_cross_both_ways(stage, store, program, governance, key, names):
    ours, theirs = (store.enclave(name, key=key, **GOVERNANCES[governance]) for name in names)
    mirror = start(stage.network.add_host("theirs"), program, theirs, "mirror")
    peer = stage.spawn(stage.network.add_host("ours"), **ours.ros_variables())
    node = peer.node(name="node")
    publisher = node.publisher(topic="ping", type=IMAGE)
    durability = "transient_local" if program == FAST_DDS_PEER else "volatile"
    subscription = node.subscription(topic="pong", type=IMAGE, durability=durability)
    await_match(publisher, subscription)
    step = -1 if program == CYCLONE_PEER else 1
    expected = [publisher.publish(data=[1, 2, 3]) | {"data": [1, 2, 3][::step]}]
    for size in 1345, 4 << 20 if governance == "default" else 100_001:
        digest = hashlib.sha1(random.Random(size).randbytes(size)[::step]).hexdigest()
        sent = publisher.publish(width=size, data={"random_bytes": size})
        expected.append(sent | {"data": f"{size} items, sha1 {digest}"})
    assert subscription.wait("message", len(expected)) == expected
    assert mirror.poll() is None
    assert "not authentic" not in peer.log


@pytest.mark.parametrize(("governance", "kind"), [("sign", 1), ("encrypt-origin", 2)])
def test_a_peer_with_aes_128_keys_is_read(stage, store, tmp_path, governance, kind):
    ours, theirs = (store.enclave(name, **GOVERNANCES[governance]) for name in "ab")
    near, far = stage.network.add_host("ours"), stage.network.add_host("theirs")
    start(far, FAST_DDS_PEER, theirs, key_bits=128)
    node = stage.spawn(near, **ours.ros_variables()).node(name="node")
    publisher = node.publisher(topic="ping", type=IMAGE)
    subscription = node.subscription(topic="pong", type=IMAGE, durability="transient_local")
    await_match(publisher, subscription)
    with stage.network.capture(tmp_path / "capture") as capture:
        sent = publisher.publish(data=[1, 2, 3])
        assert subscription.wait("message") == [sent]
    # The start of a protected message, up to its kind: AES128_GMAC or AES128_GCM.
    assert bytes([0x33, 1, 20, 0, 0, 0, 0, kind]) in capture.path.read_bytes()


@pytest.mark.parametrize("names", ["ab", "ba"])
@pytest.mark.parametrize("program", [CYCLONE_PEER, FAST_DDS_PEER])
def test_a_peer_that_we_have_lost_but_that_still_knows_us_comes_back(stage, store, program, names):
    near, far = stage.network.add_host("ours"), stage.network.add_host("theirs")
    start(far, program, store.enclave(names[0]), "mirror", lease=2)
    node = stage.spawn(near, **store.enclave(names[1]).ros_variables()).node(name="node")
    publisher = node.publisher(topic="ping", type=IMAGE)
    subscription = node.subscription(topic="pong", type=IMAGE)
    await_match(publisher, subscription)
    stage.network.partition(near, far)
    await_match(publisher, subscription, count=0)
    stage.network.heal()
    repeat_until(lambda: publisher.publish(width=7), lambda: subscription.seen("message"))


def test_services_cross_both_ways_with_cyclone(stage, store):
    ours, theirs = store.enclave("a"), store.enclave("b")
    host = stage.network.add_host("host")
    server = start(host, CYCLONE_PEER, theirs, "server")
    node = stage.spawn(host, **ours.ros_variables()).node(name="node")
    client = node.client(name="negate")
    request = client.send_once_ready(int64_value=7, string_value="x" * 100_001)
    assert client.wait("response") == [answer_to(request)]
    server.kill()
    node.service(name="negate")
    caller = start(host, CYCLONE_PEER, theirs, "client", "1", "2", "3", stdout=subprocess.PIPE)
    assert caller.communicate(timeout=30)[0].splitlines() == ["-1 3", "-2 3"]


@pytest.mark.skipif(not is_installed(CYCLONE), reason=f"{CYCLONE} is not installed")
def test_topics_services_and_graph_with_rmw_cyclonedds(stage, store):
    ours, theirs = (
        stage.spawn(stage.network.add_host(name), rmw, **store.enclave(name).ros_variables()).node(
            name=name
        )
        for name, rmw in [("ours", None), ("theirs", CYCLONE)]
    )
    for source, sink, name in (ours, theirs, "there"), (theirs, ours, "back"):
        eventually(source.node_names, ["/ours", "/theirs"])
        exchange(source, sink, name)
        sink.service(name=name)
        assert call(source, name, "test_msgs/srv/BasicTypes", int64_value=5)["int64_value"] == -5
    publisher, subscription = connect(ours, theirs, "brief")
    subscription.destroy()
    await_match(publisher, count=0)

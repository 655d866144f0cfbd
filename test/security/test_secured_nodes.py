"""Petrel nodes under the ROS_SECURITY_* variables."""

import re
from pathlib import Path

import pytest

from harness import PETREL, Peer, RemoteError, eventually
from interop.steps import IMAGE, STRING, call, connect, exchange
from security.keystores import GOVERNANCES, Keystore

SECRET = "the combination is 31415926"


def memory_map(peer):
    return Path(f"/proc/{peer.process.pid}/maps").read_text()


@pytest.mark.parametrize("governance", GOVERNANCES)
def test_topics_large_samples_services_and_the_graph(stage, store, governance):
    near = stage.network.add_host("near")
    # One of the kinds stays on one host.
    far = near if governance == "encrypt" else stage.network.add_host("far")
    peers = [
        stage.spawn(host, **store.enclave(name, **GOVERNANCES[governance]).ros_variables())
        for host, name in [(near, "a"), (far, "b")]
    ]
    a, b = (peer.node(name=name) for peer, name in zip(peers, "ab", strict=True))
    for source, sink, name in (a, b, "there"), (b, a, "back"):
        eventually(source.node_names, ["/a", "/b"])
        exchange(source, sink, name)
        sink.service(name=name)
        assert call(source, name, "test_msgs/srv/BasicTypes", int64_value=5)["int64_value"] == -5
    publisher, subscription = connect(a, b, "image", IMAGE)
    sent = publisher.publish(data={"random_bytes": 4 << 20})
    assert subscription.wait("message") == [sent]
    peers[1].close()
    eventually(a.node_names, ["/a"], timeout=15)


def test_outsiders_on_either_host_get_nothing_and_a_capture_shows_nothing(stage, store, tmp_path):
    near, far = stage.network.add_host("near"), stage.network.add_host("far")
    revoked = store.enclave("revoked")
    revocations = store.revoke(revoked)
    insiders = [store.enclave("a"), store.enclave("b")]
    for enclave in insiders:
        (enclave.folder / "crl.pem").write_bytes(revocations)
    foreign = Keystore(tmp_path / "foreign").enclave("a")
    with stage.network.capture(tmp_path / "capture") as capture:
        a = stage.spawn(near, **insiders[0].ros_variables())
        b = stage.spawn(far, **insiders[1].ros_variables())
        strangers = [
            stage.spawn(near),
            stage.spawn(near, **foreign.ros_variables()),
            stage.spawn(far, **revoked.ros_variables()),
        ]
        latched = {"topic": "safe", "type": STRING, "durability": "transient_local"}
        source, sink = a.node(name="a"), b.node(name="b")
        publisher, subscription = connect(source, sink, **latched)
        sent = publisher.publish(data=SECRET)
        outside = [stranger.node(name="stranger") for stranger in strangers]
        listeners = [node.subscription(**latched) for node in outside]
        forged = [node.publisher(**latched).publish(data="forged") for node in outside]
        for peer in a, b:
            for cause in "without security", "has been revoked":
                eventually(lambda peer=peer, cause=cause: cause in peer.log, True)
        # Whichever side gets the first certificate refuses it.
        eventually(lambda: "does not vouch" in a.log + strangers[1].log, True)
        exchange(source, sink, "unnamed")
        last = publisher.publish(data=SECRET + "!")
        assert subscription.wait("message", 2) == [sent, last]
        for node, listener, own in zip(outside, listeners, forged, strict=True):
            assert listener.wait("message") == [own]
            assert node.node_names() == ["/stranger"]
        assert source.node_names() == ["/a", "/b"]
    recorded = capture.path.read_bytes()
    assert b"DDS:Auth:PKI-DH:1.0+Final" in recorded
    assert SECRET.encode() not in recorded
    assert b"rt/unnamed" not in recorded
    # Only the plain node has a local path, and only it is spared the plugins.
    assert len(re.findall(r"@petrel/\d", near.shell("cat /proc/net/unix"))) == 1
    assert "memfd:petrel" not in memory_map(a)
    assert "libpetrel_security" in memory_map(a)
    assert "libpetrel_security" not in memory_map(strangers[0])


def test_a_refused_endpoint_names_the_topic_and_the_rule(stage, store):
    denial = "<topics><topic>rt/brakes</topic></topics>"
    rules = f"<deny_rule><domains><id>0</id></domains><publish>{denial}</publish></deny_rule>"
    enclave = store.enclave("a", rules=rules, topics="r[qr]/a/* rt/parameter_events rt/b*")
    node = stage.spawn(stage.network.add_host("host"), **enclave.ros_variables()).node(name="a")
    node.subscription(topic="brakes", type=STRING)
    with pytest.raises(RemoteError, match='publish topic "rt/brakes": rule 1 of grant "/a"'):
        node.publisher(topic="brakes", type=STRING)
    with pytest.raises(RemoteError):
        node.subscription(topic="camera", type=STRING)
    # rcl replaces this error with one of its own, so it is logged too.
    cause = 'subscribe to topic "rt/camera": no rule of grant "/a" allows it'
    eventually(lambda: cause in node.peer.log, True)


def test_only_the_permissive_strategy_runs_without_a_file_and_none_with_a_bad_one(network, store):
    host, enclave = network.add_host("host"), store.enclave("a")

    def start(strategy):
        peer = Peer(host, PETREL, enclave.ros_variables(strategy))
        return peer.close(), peer.log

    (enclave.folder / "governance.p7s").write_text("not signed")
    status, log = start("Permissive")
    assert status != 0
    assert 'governance.p7s": is not a signed' in log
    (enclave.folder / "key.pem").unlink()
    status, log = start("Enforce")
    assert status != 0
    assert "lacks key.pem" in log
    status, log = start("Permissive")
    assert status == 0
    assert "WITHOUT security" in log

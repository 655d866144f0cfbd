"""Each side sees the other's nodes and endpoints, and sees them go."""

import json

import pytest
from ament_index_python import get_package_share_path

from harness import eventually
from steps import STRING, connect

SERVICE = "test_msgs/srv/BasicTypes"
# Fractions that a coarser clock on the wire would change.
OFFERED = {
    "reliability": "reliable",
    "durability": "transient_local",
    "liveliness": "manual_by_topic",
    "deadline": 100.5,
    "lifespan": 200.25,
    "liveliness_lease_duration": 300.1,
}
REQUESTED = {
    "reliability": "best_effort",
    "durability": "volatile",
    "liveliness": "automatic",
    "deadline": 400.3,
    "liveliness_lease_duration": 500.0,
}


def string_hash():
    description = json.loads((get_package_share_path("std_msgs") / "msg/String.json").read_text())
    return description["type_hashes"][0]["hash_string"]


def view(node, namespace):
    """What a node knows of the node `source` and its names."""

    def own(query, *arguments):
        answer = node.ask(query=query, arguments=arguments)
        names = {name.removeprefix(namespace): types for name, types in answer}
        return {name: names[name] for name in ("/out", "/in", "/serve", "/use") if name in names}

    counts = {"publishers": "out", "subscribers": "in", "services": "serve", "clients": "use"}
    return {
        "topics": own("get_topic_names_and_types"),
        "services": own("get_service_names_and_types"),
        "counts": [
            node.ask(query=f"count_{kind}", arguments=[f"{namespace}/{name}"])
            for kind, name in counts.items()
        ],
        "owned": [
            own(f"get_{kind}_names_and_types_by_node", "source", namespace)
            for kind in ("publisher", "subscriber", "service", "client")
        ],
    }


def test_endpoints_with_their_types_qos_and_owners_come_and_go(pair):
    source, sink = pair
    namespace = source.namespace()
    endpoints = [
        source.publisher(topic="out", type=STRING, **OFFERED),
        source.subscription(topic="in", type=STRING, **REQUESTED),
        source.service(name="serve"),
        source.client(name="use"),
    ]
    named = [[f"{namespace}/{name}", namespace, "/"] for name in ("sink", "source")]
    eventually(
        lambda: sorted(
            [f"{space}/{name}", space, enclave]
            for name, space, enclave in sink.ask(
                query="get_node_names_and_namespaces_with_enclaves"
            )
            if space == namespace
        ),
        named,
    )
    owned = [{"/out": [STRING]}, {"/in": [STRING]}, {"/serve": [SERVICE]}, {"/use": [SERVICE]}]
    present = {
        "topics": owned[0] | owned[1],
        "services": owned[2] | owned[3],
        "counts": [1] * 4,
        "owned": owned,
    }
    eventually(lambda: view(sink, namespace), present)

    for topic, kind, qos in ("out", "publisher", OFFERED), ("in", "subscription", REQUESTED):
        (seen,) = sink.endpoints(topic=topic)
        assert qos.items() <= seen.pop("qos").items()
        assert seen == {
            "kind": kind,
            "node": f"{namespace}/source",
            "type": STRING,
            "hash": string_hash(),
            "gid": source.endpoints(topic=topic)[0]["gid"],
        }

    for endpoint in endpoints:
        endpoint.destroy()
    absent = {"topics": {}, "services": {}, "counts": [0] * 4, "owned": [{}] * 4}
    eventually(lambda: view(sink, namespace), absent)
    source.destroy()
    eventually(lambda: f"{namespace}/source" in sink.node_names(), False)


@pytest.mark.routes(only=lambda route: route != "one-process")
def test_a_process_that_exits_leaves_the_graph(fresh_peers):
    source, sink = (peer.node(name=name) for peer, name in zip(fresh_peers, "ab", strict=True))
    _, subscription = connect(source, sink)
    eventually(sink.node_names, ["/a", "/b"])
    assert source.peer.close() == 0
    eventually(sink.node_names, ["/b"])
    eventually(subscription.matched, 0)


@pytest.mark.petrel_only
def test_a_killed_process_on_the_same_host_leaves_the_graph_before_any_lease_ends(stage):
    victim, survivor = stage.arrange("one-host")
    sink = survivor.node(name="b")
    _, subscription = connect(victim.node(name="a"), sink)
    victim.process.kill()
    eventually(sink.node_names, ["/b"], timeout=5)
    eventually(subscription.matched, 0)
    # LTTng's files come from ROS 2's tracing library.
    assert victim.host.shell("find /dev/shm -type f ! -name 'lttng-*'") == ""

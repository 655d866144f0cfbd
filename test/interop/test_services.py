"""Services, and what ROS 2 builds on them. `source` calls and `sink` serves."""

import pytest

from harness import eventually
from steps import STRING, answer_to, await_match, call

GOAL_SUCCEEDED, GOAL_CANCELED = 4, 5


def test_each_client_gets_its_own_responses(pair):
    source, sink = pair
    clients = [source.client(name="negate") for _ in range(3)]
    assert not clients[0].ready()
    service = sink.service(name="negate")
    for client in clients:
        eventually(client.ready, True)
    # Every client uses the same sequence numbers. The sizes need one datagram, then many.
    for turn, size in enumerate([0, 5, 200_001], 1):
        requests = [
            client.send(int64_value=10 * turn + number, float64_value=0.5, string_value="x" * size)
            for number, client in enumerate(clients)
        ]
        for client, request in zip(clients, requests, strict=True):
            assert client.wait("response", turn)[-1] == answer_to(request)
    assert len(service.seen("request")) == 9
    service.destroy()
    eventually(clients[0].ready, False)


@pytest.mark.routes(only=lambda route: route != "one-process")
def test_the_first_call_is_answered_as_soon_as_the_service_is_ready(fresh_peers):
    caller, server = fresh_peers
    server.node(name="server").service(name="negate")
    node = caller.node(name="caller")
    for number in range(10):
        response = call(node, "negate", "test_msgs/srv/BasicTypes", int64_value=number)
        assert response["int64_value"] == -number


@pytest.mark.petrel_only
@pytest.mark.routes(only=lambda route: not route.startswith("to-"))
def test_fifty_clients_of_a_slow_server_all_get_responses(pair):
    source, sink = pair
    service = sink.service(name="slow", delay=0.01, held=True)
    clients = [source.client(name="slow") for _ in range(50)]
    requests = [client.send_once_ready(int64_value=n) for n, client in enumerate(clients)]
    service.release()
    assert [client.wait("response") for client in clients] == [[answer_to(r)] for r in requests]


def test_introspection_names_the_client_and_the_call(pair):
    source, sink = pair
    sink.service(name="negate", introspect=True)
    events = sink.subscription(topic="negate/_service_event", type="test_msgs/srv/BasicTypes_Event")
    await_match(events)
    call(source, "negate", "test_msgs/srv/BasicTypes", int64_value=7)
    received, sent = events.wait("message", 2)
    assert (received["request"][0]["int64_value"], sent["response"][0]["int64_value"]) == (7, -7)
    for field in "client_gid", "sequence_number":
        assert received["info"][field] == sent["info"][field]
    assert any(received["info"]["client_gid"])


def test_parameters_lifecycle_and_type_descriptions(pair):
    source, sink = pair
    namespace = sink.namespace()
    managed = sink.peer.node(
        name="managed", namespace=namespace, lifecycle=True, parameters={"speed": 1}
    )

    def ask(service, type, /, **fields):
        return call(source, f"managed/{service}", type, **fields)

    speed = {"name": "speed", "value": {"type": 2, "integer_value": 42}}
    changed = ask("set_parameters", "rcl_interfaces/srv/SetParameters", parameters=[speed])
    assert changed["results"][0]["successful"]
    read = ask("get_parameters", "rcl_interfaces/srv/GetParameters", names=["speed"])
    assert read["values"][0]["integer_value"] == 42
    assert "speed" in ask("list_parameters", "rcl_interfaces/srv/ListParameters")["result"]["names"]

    for transition, state in ("configure", "inactive"), ("activate", "active"):
        change = {"label": transition}
        assert ask("change_state", "lifecycle_msgs/srv/ChangeState", transition=change)["success"]
        assert ask("get_state", "lifecycle_msgs/srv/GetState")["current_state"]["label"] == state

    managed.publisher(topic="described", type=STRING)
    eventually(lambda: len(source.endpoints(topic="described")), 1)
    described = ask(
        "get_type_description",
        "type_description_interfaces/srv/GetTypeDescription",
        type_name=STRING,
        type_hash=source.endpoints(topic="described")[0]["hash"],
    )
    assert described["successful"], described["failure_reason"]
    assert described["type_description"]["type_description"]["fields"][0]["name"] == "data"


def test_an_action_gives_feedback_is_cancelled_and_succeeds(pair):
    source, sink = pair
    sink.action_server(name="fibonacci")
    client = source.action_client(name="fibonacci")
    eventually(client.ready, True)
    client.send(order=0)
    assert client.wait("feedback")[0] == [0, 1]
    client.cancel()
    assert client.wait("result")[0]["status"] == GOAL_CANCELED
    client.send(order=7)
    result = {"status": GOAL_SUCCEEDED, "result": {"sequence": [0, 1, 1, 2, 3, 5, 8]}}
    assert client.wait("result", 2)[1] == result

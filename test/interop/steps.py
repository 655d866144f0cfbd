"""Steps that many tests take."""

from collections.abc import Callable
from typing import Any

from harness import Remote, eventually

STRING = "std_msgs/msg/String"
IMAGE = "sensor_msgs/msg/Image"


def await_match(*endpoints: Remote, count: int = 1) -> None:
    for endpoint in endpoints:
        eventually(endpoint.matched, count)


def repeat_until(action: Callable[[], object], done: Callable[[], object]) -> None:
    """For an action whose effect may be lost or may expire."""

    def attempt() -> bool:
        action()
        return bool(done())

    eventually(attempt, True)


def connect(
    source: Remote, sink: Remote, topic: str = "chatter", type: str = STRING, **settings: Any
) -> tuple[Remote, Remote]:
    """A publisher and a subscription with the same settings, matched."""
    publisher = source.publisher(topic=topic, type=type, **settings)
    subscription = sink.subscription(topic=topic, type=type, **settings)
    await_match(publisher, subscription)
    return publisher, subscription


def exchange(source: Remote, sink: Remote, topic: str = "chatter") -> None:
    """Checks that a message crosses."""
    publisher, subscription = connect(source, sink, topic)
    sent = publisher.publish(data="hello")
    assert subscription.wait("message") == [sent]


def answer_to(request: dict[str, Any]) -> dict[str, Any]:
    """What the tests' servers respond."""
    return request | {"int64_value": -request["int64_value"]}


def call(node: Remote, service: str, type: str, /, **fields: Any) -> Any:
    """Calls a service once, from a new client."""
    client = node.client(name=service, type=type)
    client.send_once_ready(**fields)
    return client.wait("response")[0]

"""Publishers and subscriptions. Each reports the events that it was asked for, by their name."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.duration import Duration
from rclpy.event_handler import PublisherEventCallbacks, SubscriptionEventCallbacks

from .channel import Scripted
from .values import fill, interface, plain, profile


class Gate(ReentrantCallbackGroup):  # type: ignore[misc]
    """While it is held, the executor takes nothing, so samples stay in the middleware."""

    def __init__(self, held: bool) -> None:
        super().__init__()
        self.held = held

    def can_execute(self, entity: Any) -> bool:
        return not self.held


def _event_callbacks(owner: Scripted, events: Sequence[str]) -> dict[str, Any]:
    def reporter(event: str) -> Callable[[Any], None]:
        def report(status: Any) -> None:
            fields = {name: getattr(status, name) for name in dir(status) if name[0] != "_"}
            owner.report(event, {name: getattr(v, "name", v) for name, v in fields.items()})

        return report

    return {"use_default_callbacks": False} | {event: reporter(event) for event in events}


class Publisher(Scripted):
    def __init__(
        self, node: Any, topic: str, type: str, events: Sequence[str] = (), **qos: Any
    ) -> None:
        super().__init__()
        self._node = node
        self._type = interface(type)
        callbacks = PublisherEventCallbacks(**_event_callbacks(self, events))
        self._publisher = node.create_publisher(
            self._type, topic, profile(qos), event_callbacks=callbacks
        )

    def publish(self, **fields: Any) -> Any:
        """Returns the message in the form that a subscription reports."""
        return self._send(fill(self._type(), fields))

    def publish_fixtures(self) -> list[Any]:
        """Publishes every sample that test_msgs has of this type."""
        fixtures = import_module("test_msgs.message_fixtures")
        return [self._send(message) for message in fixtures.get_test_msg(self._type.__name__)]

    def publish_serialized(self, hex: str) -> None:
        self._publisher.publish(bytes.fromhex(hex))

    def matched(self) -> Any:
        return self._publisher.get_subscription_count()

    def assert_liveliness(self) -> None:
        self._publisher.assert_liveliness()

    def wait_for_all_acked(self, seconds: float) -> Any:
        return self._publisher.wait_for_all_acked(Duration(seconds=seconds))

    def destroy(self) -> None:
        self._node.destroy_publisher(self._publisher)

    def _send(self, message: Any) -> Any:
        self._publisher.publish(message)
        return plain(message)


class Subscription(Scripted):
    """Reports each "message"."""

    def __init__(
        self,
        node: Any,
        topic: str,
        type: str,
        events: Sequence[str] = (),
        held: bool = False,
        **qos: Any,
    ) -> None:
        super().__init__()
        self._node = node
        self._gate = Gate(held)
        self._subscription = node.create_subscription(
            interface(type),
            topic,
            lambda message: self.report("message", plain(message)),
            profile(qos),
            callback_group=self._gate,
            event_callbacks=SubscriptionEventCallbacks(**_event_callbacks(self, events)),
        )

    def matched(self) -> Any:
        return self._subscription.get_publisher_count()

    def set_filter(self, expression: str, parameters: Sequence[str] = ()) -> None:
        """rclpy has this from Kilted on."""
        self._subscription.set_content_filter(expression, list(parameters))

    def release(self) -> None:
        self._gate.held = False

    def destroy(self) -> None:
        self._node.destroy_subscription(self._subscription)

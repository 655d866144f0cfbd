"""A node: makes the other objects, and answers graph queries."""

from typing import Any

import rclpy.lifecycle
import rclpy.node

from .channel import Scripted
from .services import Client, FibonacciClient, FibonacciServer, Service
from .topics import Publisher, Subscription
from .values import announced


class Node(Scripted):
    def __init__(
        self,
        context: Any,
        executor: Any,
        name: str,
        namespace: str = "/",
        lifecycle: bool = False,
        parameters: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self._node = (rclpy.lifecycle.Node if lifecycle else rclpy.node.Node)(
            name,
            namespace=namespace,
            context=context,
            enable_rosout=False,
            start_parameter_services=parameters is not None,
        )
        self._node.declare_parameters("", list((parameters or {}).items()))
        self._actions: list[FibonacciServer | FibonacciClient] = []
        self._executor = executor
        if executor:
            executor.add_node(self._node)

    def publisher(self, **arguments: Any) -> Publisher:
        return Publisher(self._node, **arguments)

    def subscription(self, **arguments: Any) -> Subscription:
        return Subscription(self._node, **arguments)

    def service(self, **arguments: Any) -> Service:
        return Service(self._node, **arguments)

    def client(self, **arguments: Any) -> Client:
        return Client(self._node, **arguments)

    def action_server(self, name: str) -> Scripted:
        self._actions.append(FibonacciServer(self._node, name))
        return self._actions[-1]

    def action_client(self, name: str) -> Scripted:
        self._actions.append(FibonacciClient(self._node, name))
        return self._actions[-1]

    def namespace(self) -> Any:
        return self._node.get_namespace()

    def ask(self, query: str, arguments: list[Any] | None = None) -> Any:
        """Calls a graph method of rclpy's node, such as count_publishers."""
        return getattr(self._node, query)(*arguments or [])

    def node_names(self) -> list[str]:
        return sorted(self._node.get_fully_qualified_node_names())

    def endpoints(self, topic: str) -> list[dict[str, Any]]:
        """What `ros2 topic info --verbose` shows: publishers, then subscriptions."""
        return [
            {
                "kind": info.endpoint_type.name.lower(),
                "node": f"{info.node_namespace.rstrip('/')}/{info.node_name}",
                "type": info.topic_type,
                "hash": str(info.topic_type_hash),
                "gid": bytes(info.endpoint_gid).hex(),
                "qos": announced(info.qos_profile),
            }
            for info in self._node.get_publishers_info_by_topic(topic)
            + self._node.get_subscriptions_info_by_topic(topic)
        ]

    def destroy(self) -> None:
        if self._node is None:
            return
        while self._actions:
            self._actions.pop().destroy()
        if self._executor:
            self._executor.remove_node(self._node)
        self._node.destroy_node()
        self._node = None

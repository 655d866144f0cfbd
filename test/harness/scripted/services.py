"""Services and actions."""

import time
from typing import Any

from rclpy.action import ActionClient, ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.service_introspection import ServiceIntrospectionState
from rclpy.task import Future

from .channel import Scripted
from .topics import Gate
from .values import fill, interface, plain, profile


class Service(Scripted):
    """A test_msgs/srv/BasicTypes server that reports each "request".

    The response is the request with `int64_value` negated.
    """

    def __init__(
        self, node: Any, name: str, delay: float = 0, held: bool = False, introspect: bool = False
    ) -> None:
        super().__init__()
        self._node = node
        self._delay = delay
        kind = interface("test_msgs/srv/BasicTypes")
        self._gate = Gate(held)
        self._service = node.create_service(kind, name, self._respond, callback_group=self._gate)
        if introspect:
            state = ServiceIntrospectionState.CONTENTS
            self._service.configure_introspection(node.get_clock(), profile({}), state)

    def release(self) -> None:
        self._gate.held = False

    def destroy(self) -> None:
        self._node.destroy_service(self._service)

    def _respond(self, request: Any, response: Any) -> Any:
        self.report("request", plain(request))
        time.sleep(self._delay)
        for name in request.get_fields_and_field_types():
            setattr(response, name, getattr(request, name))
        response.int64_value = -request.int64_value
        return response


class Client(Scripted):
    """Reports each "response"."""

    def __init__(self, node: Any, name: str, type: str = "test_msgs/srv/BasicTypes") -> None:
        super().__init__()
        self._node = node
        self._type = interface(type)
        self._client = node.create_client(self._type, name)

    def ready(self) -> Any:
        return self._client.service_is_ready()

    def send(self, **fields: Any) -> Any:
        """Returns the request in the form that a service reports."""
        request = fill(self._type.Request(), fields)
        future = self._client.call_async(request)
        future.add_done_callback(lambda done: self.report("response", plain(done.result())))
        return plain(request)

    def send_once_ready(self, **fields: Any) -> Any:
        """Leaves no time between the server's first sighting and the request."""
        while not self.ready():
            time.sleep(0.001)
        return self.send(**fields)

    def destroy(self) -> None:
        self._node.destroy_client(self._client)


class FibonacciServer(Scripted):
    """Gives feedback for each term. A goal of order 0 runs until it is cancelled."""

    def __init__(self, node: Any, name: str) -> None:
        super().__init__()
        self._node = node
        self._type = interface("test_msgs/action/Fibonacci")
        self._server = ActionServer(
            node,
            self._type,
            name,
            self._execute,
            callback_group=ReentrantCallbackGroup(),
            cancel_callback=lambda _: CancelResponse.ACCEPT,
        )

    def destroy(self) -> None:
        self._server.destroy()

    async def _execute(self, goal: Any) -> Any:
        terms = [0, 1]
        while len(terms) != goal.request.order and not goal.is_cancel_requested:
            await self._pause()
            if goal.request.order:
                terms.append(terms[-1] + terms[-2])
            goal.publish_feedback(self._type.Feedback(sequence=terms))
        if goal.is_cancel_requested:
            goal.canceled()
        else:
            goal.succeed()
        return self._type.Result(sequence=terms)

    async def _pause(self) -> None:
        elapsed = Future(executor=self._node.executor)
        timer = self._node.create_timer(0.02, lambda: elapsed.done() or elapsed.set_result(None))
        await elapsed
        self._node.destroy_timer(timer)


class FibonacciClient(Scripted):
    """Reports "feedback" and each "result"."""

    def __init__(self, node: Any, name: str) -> None:
        super().__init__()
        self._type = interface("test_msgs/action/Fibonacci")
        self._client = ActionClient(node, self._type, name)
        self._goal: Any = None

    def ready(self) -> Any:
        return self._client.server_is_ready()

    def send(self, order: int) -> None:
        self._client.send_goal_async(
            self._type.Goal(order=order),
            lambda message: self.report("feedback", plain(message.feedback.sequence)),
        ).add_done_callback(self._accepted)

    def cancel(self) -> None:
        self._goal.cancel_goal_async()

    def destroy(self) -> None:
        self._client.destroy()

    def _accepted(self, future: Any) -> None:
        self._goal = future.result()
        self._goal.get_result_async().add_done_callback(
            lambda done: self.report("result", plain(done.result()))
        )

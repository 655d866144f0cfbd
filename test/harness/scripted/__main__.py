"""Runs each call on the executor's thread, between callbacks, until the input ends."""

import json
import os
import sys
import threading
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.task import Future

from .channel import Scripted, objects
from .node import Node


class Process(Scripted):
    def __init__(self) -> None:
        super().__init__()
        self._executor: Any = None
        self._contexts: list[Any] = []
        self._nodes: list[Node] = []

    def node(self, **arguments: Any) -> Node:
        self._nodes.append(Node(self._contexts[0], self._executor, **arguments))
        return self._nodes[-1]

    def node_in_new_context(self, env: dict[str, str], **arguments: Any) -> Node:
        """A node whose context starts with other variables. Nothing runs its callbacks."""
        saved = dict(os.environ)
        os.environ.update(env)
        try:
            context = self._new_context()
        finally:
            os.environ.clear()
            os.environ.update(saved)
        self._nodes.append(Node(context, None, **arguments))
        return self._nodes[-1]

    def reset(self) -> None:
        """Destroys every node, and every context but the first."""
        while self._nodes:
            self._nodes.pop().destroy()
        while len(self._contexts) > 1:
            context = self._contexts.pop()
            context.shutdown()
            context.destroy()

    def serve(self) -> None:
        self._executor = SingleThreadedExecutor(context=self._new_context())
        ended = Future()
        threading.Thread(target=self._read_calls, args=[ended], daemon=True).start()
        self._executor.spin_until_future_complete(ended)
        self.reset()
        self._executor.shutdown()
        self._contexts[0].shutdown()

    def _new_context(self) -> Any:
        context = rclpy.Context()
        context.init(["--ros-args", "--disable-external-lib-logs"])
        self._contexts.append(context)
        return context

    def _read_calls(self, ended: Any) -> None:
        for line in sys.stdin:
            self._executor.create_task(self._answer, *json.loads(line))
        self._executor.create_task(ended.set_result, None)

    def _answer(self, target: int, method: str, arguments: dict[str, Any]) -> None:
        try:
            result = getattr(objects[target], method)(**arguments)
            answer = (
                ["object", result.number] if isinstance(result, Scripted) else ["value", result]
            )
        except Exception as error:
            answer = ["error", f"{type(error).__name__}: {error}"]
        self.report("answer", answer)


if (loaded := rclpy.get_rmw_implementation_identifier()) != sys.argv[1]:
    sys.exit(f"asked for {sys.argv[1]}, but this process runs on {loaded}")
Process().serve()

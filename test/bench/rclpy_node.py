"""The `ping` and `pong` roles in rclpy, with the same options and events as the C++ program."""

import array
import json
import os
import signal
import sys
import threading
import time

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.utilities import get_rmw_implementation_identifier
from sensor_msgs.msg import Image


def report(event: str, **fields: list[int]) -> None:
    print(json.dumps({"event": event, **fields}), flush=True)


def pong(node: "rclpy.Node", executor: SingleThreadedExecutor) -> None:
    publisher = node.create_publisher(Image, "pong", 10)
    node.create_subscription(Image, "ping", publisher.publish, 10)
    stopped = threading.Event()
    stop = node.create_guard_condition(stopped.set)

    def await_stop() -> None:
        sys.stdin.read()
        stop.trigger()

    waiter = threading.Thread(target=await_stop, daemon=True)
    waiter.start()
    report("ready")
    while not stopped.is_set():
        executor.spin_once()
    waiter.join()


def ping(node: "rclpy.Node", executor: SingleThreadedExecutor, size: int, seconds: float) -> None:
    request = Image(data=array.array("B", os.urandom(size)))
    replies: list[Image] = []
    publisher = node.create_publisher(Image, "ping", 10)
    node.create_subscription(Image, "pong", lambda reply: replies.append(reply), 10)
    # Probes have width 0.
    while not replies:
        publisher.publish(request)
        executor.spin_once(timeout_sec=0.05)

    def trip() -> int:
        request.width += 1
        replies.clear()
        start = time.monotonic_ns()
        publisher.publish(request)
        while not replies or replies[-1].width == 0:
            executor.spin_once()
        elapsed = time.monotonic_ns() - start
        if (replies[-1].width, replies[-1].data.tobytes()) != (request.width, payload):
            sys.exit("the reply differs from the request")
        return elapsed

    def run_for(duration: float) -> list[int]:
        end = time.monotonic() + duration
        times = [trip()]
        while time.monotonic() < end:
            times.append(trip())
        return times

    payload = request.data.tobytes()
    run_for(seconds / 5)
    report("start")
    times = run_for(seconds)
    report("end")
    sys.stdin.readline()
    report("result", times=times)


def main() -> None:
    role = sys.argv[1]
    options = {key: int(value) for key, value in (word.split("=") for word in sys.argv[2:])}
    signal.alarm(options["lifetime"])
    rclpy.init(args=[])
    if get_rmw_implementation_identifier() != os.environ["RMW_IMPLEMENTATION"]:
        sys.exit(f"rclpy runs on {get_rmw_implementation_identifier()}")
    node = rclpy.create_node(role)
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    if role == "ping":
        ping(node, executor, options["size"], options["milliseconds"] / 1000)
    else:
        pong(node, executor)
    node.destroy_node()
    rclpy.shutdown()


if __name__ == "__main__":
    main()

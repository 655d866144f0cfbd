"""Messages and QoS, from JSON and to it."""

import hashlib
import random
from array import array
from enum import Enum
from importlib import import_module
from typing import Any

from rclpy import qos
from rclpy.duration import Duration

_POLICIES = {
    "history": qos.HistoryPolicy,
    "reliability": qos.ReliabilityPolicy,
    "durability": qos.DurabilityPolicy,
    "liveliness": qos.LivelinessPolicy,
}
_DURATIONS = ("deadline", "lifespan", "liveliness_lease_duration")
_INFINITE = 2**63 - 1


def interface(name: str) -> Any:
    """The class of a type such as std_msgs/msg/String."""
    module, _, member = name.replace("/", ".").rpartition(".")
    return getattr(import_module(module), member)


def fill(message: Any, fields: dict[str, Any]) -> Any:
    """Sets fields from nested dicts and lists. {"random_bytes": N} fills a uint8 sequence."""
    for name, value in fields.items():
        if isinstance(value, dict) and "random_bytes" in value:
            size = value["random_bytes"]
            value = array("B", random.Random(size).randbytes(size))
        elif isinstance(value, dict):
            value = fill(getattr(message, name), value)
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            sequence = message.get_fields_and_field_types()[name]
            element = interface(sequence[len("sequence<") : -1].replace("/", "/msg/"))
            value = [fill(element(), item) for item in value]
        setattr(message, name, value)
    return message


def plain(value: Any) -> Any:
    """A message as dicts and lists, with a digest in place of each long array."""
    if hasattr(value, "get_fields_and_field_types"):
        return {name: plain(getattr(value, name)) for name in value.get_fields_and_field_types()}
    if isinstance(value, array) and len(value) > 1000:
        return f"{len(value)} items, sha1 {hashlib.sha1(value).hexdigest()}"
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value.hex() if isinstance(value, bytes) else value


def profile(settings: dict[str, Any]) -> Any:
    """Reliable, volatile and 100 deep, unless `settings` has other policy names or seconds."""
    arguments = {"history": "keep_last", "depth": 100, "liveliness": "automatic", **settings}
    for name, value in arguments.items():
        if name in _POLICIES:
            arguments[name] = _POLICIES[name][value.upper()]
        elif name in _DURATIONS:
            arguments[name] = Duration(nanoseconds=round(value * 1e9))
    return qos.QoSProfile(**arguments)


def announced(policies: Any) -> dict[str, Any]:
    """The policies that discovery carries, in the form that `profile` takes. None is infinite."""
    kinds: dict[str, Enum] = {name: getattr(policies, name) for name in _POLICIES}
    del kinds["history"]
    spans = {name: getattr(policies, name).nanoseconds for name in _DURATIONS}
    return {name: kind.name.lower() for name, kind in kinds.items()} | {
        name: None if span == _INFINITE else span / 1e9 for name, span in spans.items()
    }

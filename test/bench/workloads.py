"""Every workload, with its targets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from harness import CYCLONE, FAST_DDS

from . import fault_scenarios as faults
from . import scenarios
from .process import Run
from .scenarios import RCLPY, Figures, crowd, entities, first_call, frames, pair, solo, stream

KB = 1024
MB = 1024 * KB
SECOND = 1e9


@dataclass(frozen=True)
class Row:
    """One figure of a workload. It has a target when one of the last three fields is set."""

    figure: str
    unit: str = "ns"
    speedup: float | None = None
    """Petrel must be this many times better than the better peer."""
    at_most: float | None = None
    growth: tuple[str, float] | None = None
    """Petrel's figure may be at most this many times its figure in the named workload."""


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    scenario: Callable[[Run], Figures]
    rows: Sequence[Row]
    seconds_allowed: float = 8
    floor: bool = False
    """Runs without an rmw."""
    heavy: bool = False
    """Takes the peers seconds, so they run it once."""
    partner: str | None = None
    """The rmw at the other end, where that is fixed."""
    plotted_size: int | None = None
    rivals: Sequence[str] = ()
    """For a floor with a target, the floors that are its peers."""


def _latency(speedup: float = 1, cpu: float | None = None) -> list[Row]:
    rows = [Row("p50", speedup=speedup), Row("p99", speedup=1)]
    return [*rows, Row("CPU", speedup=cpu)] if cpu else rows


def _rate(speedup: float = 1) -> list[Row]:
    return [Row("rate", "/s", speedup=speedup)]


def _floor(name: str, title: str, scenario: Callable[[Run], Figures]) -> Workload:
    return Workload(name, title, scenario, [Row("p50")], floor=True)


def _trip(name: str, title: str, rows: Sequence[Row], **options: Any) -> Workload:
    return Workload(name, title, partial(pair, **options), rows, partner=options.get("partner"))


def _plotted(name: str, title: str, rows: Sequence[Row], size: int, **options: Any) -> Workload:
    return Workload(name, title, partial(pair, size=size, **options), rows, plotted_size=size)


_SERVICE = ("client", "server")
# Paced, so that both sizes find the reader asleep and pay for one wake-up.
_LOAN: dict[str, Any] = {"roles": ("loan-writer", "loan-reader"), "hz": 500}
_AT_30_HZ: dict[str, Any] = {"hz": 30, "milliseconds": 1000}
_BRIEF: dict[str, Any] = {"milliseconds": 200}
_NET_64 = _trip("net-64", "Two hosts, 64 B round trip", _latency(1.7, cpu=1), far=True)

# fmt: off
DEFAULT = [
    _floor("futex", "Floor: futex round trip", partial(solo, role="futex")),
    _floor("futex-1khz", "Floor: futex round trip at 1 kHz", partial(solo, role="futex", hz=1000)),
    _floor("udp", "Floor: two hosts, UDP round trip", scenarios.udp_floor),
    _floor("udp-2m", "Floor: two hosts, only send 2 MB within the MTU",
           partial(scenarios.udp_floor, roles=("udp-burst", "udp-sink"), size=2 * MB, hz=30)),
    _floor("memcpy", "Floor: copy 4 MB", partial(solo, role="memcpy", size=4 * MB, **_BRIEF)),
    _floor("memcpy-30hz", "Floor: copy 4 MB at 30 Hz",
           partial(solo, role="memcpy", size=4 * MB, **_AT_30_HZ)),
    _plotted("rtt-64", "64 B round trip", _latency(2, cpu=1), 64),
    _trip("rtt-1khz", "64 B round trip at 1 kHz", _latency(2, cpu=2), hz=1000),
    _trip("rtt-idle", "64 B round trip, 200 idle subscriptions", _latency(2), idle=200),
    _trip("service", "Service round trip", _latency(2), roles=_SERVICE),
    _plotted("rtt-4k", "4 KB round trip", _latency(), 4 * KB, **_BRIEF),
    _plotted("rtt-64k", "64 KB round trip", _latency(2), 64 * KB),
    _plotted("rtt-512k", "512 KB round trip", _latency(), 512 * KB, **_BRIEF),
    _plotted("rtt-4m", "4 MB round trip", _latency(), 4 * MB, **_BRIEF),
    _trip("rtt-4m-30hz", "4 MB round trip at 30 Hz", _latency(10), size=4 * MB, **_AT_30_HZ),
    Workload("fan-out", "6 MB at 30 Hz to 4 readers, age",
             partial(frames, viewers=4, size=6 * MB, **_AT_30_HZ),
             [*_latency(15, cpu=5), Row("lost", "frames", at_most=0)]),
    Workload("stream", "64 B keep-all stream", stream, _rate(15)),
    Workload("codec", "Serialize and deserialize 1,000 transforms and twists",
             partial(solo, role="codec", type="twists", size=1000, **_BRIEF), _latency(10)),
    _trip("rclpy-64", "rclpy, 64 B round trip", _latency(1.3), script=RCLPY, size=64),
    _trip("rclpy-1m", "rclpy, 1 MB round trip", _latency(2), script=RCLPY, size=MB),
    _trip("loan-64", "Borrow and publish 64 B at 500 Hz", _latency(), size=64, **_LOAN),
    _trip("loan-4m", "Borrow and publish 4 MB at 500 Hz",
          [*_latency(), Row("p50", growth=("loan-64", 1.5))],
          size=4 * MB, **_LOAN),
    Workload("filter", "64 B keep-all stream, 1 in 100 passes a filter",
             partial(stream, type="plain", filter=True, **_BRIEF), _rate()),
    _NET_64,
    _trip("net-service", "Two hosts, service round trip", _latency(1.5), roles=_SERVICE, far=True),
    _trip("net-1m", "Two hosts, 1 MB round trip at 30 Hz", _latency(2),
          far=True, size=MB, **_AT_30_HZ),
    Workload("net-stream", "Two hosts, 64 B keep-all stream", partial(stream, far=True), _rate(8)),
    Workload("secured-64", "Secured, 64 B round trip", scenarios.secured_pair, _latency(1.5)),
    Workload("secured-1m", "Secured, 1 MB round trip", partial(scenarios.secured_pair, size=MB),
             _latency(1.5)),
    Workload("start", "From rmw_init, with a running server", first_call,
             [Row("first reply", speedup=2), Row("shutdown", speedup=1)]),
    Workload("crowd-20", "20 processes of 42 endpoints",
             partial(crowd, processes=20, endpoints=42, idle_seconds=3),
             [Row("whole graph", speedup=5), Row("CPU", speedup=5),
              Row("idle CPU a second", speedup=5), Row("idle PSS", "B", speedup=1.5),
              Row("threads added", "", at_most=1)], seconds_allowed=15),
    Workload("crowd-50", "50 processes of 42 endpoints", partial(crowd, processes=50, endpoints=42),
             [Row("whole graph", at_most=SECOND)], seconds_allowed=5, heavy=True),
    Workload("crowd-200", "200 processes of 12 endpoints",
             partial(crowd, processes=200, endpoints=12),
             [Row("whole graph", at_most=5 * SECOND)], heavy=True),
]
# fmt: on


def _wide(name: str, title: str, cpu: float | None = None, **options: Any) -> Workload:
    return _trip(name, title, _latency(cpu=cpu), **(_BRIEF | options))


def _tenfold(name: str, title: str, size: int, **options: Any) -> list[Workload]:
    """A workload at some size and at ten times that. `title` has a {} for the size."""
    key = options.pop("size_option", "size")
    rows = [*_latency(), Row("p50", growth=(name, 10))]
    larger: dict[str, Any] = _BRIEF | options | {key: 10 * size}
    return [
        _wide(name, title.format(f"{size:,}"), **options, **{key: size}),
        _trip(f"{name}-x10", title.format(f"{10 * size:,}"), rows, **larger),
    ]


def _writers(count: int) -> Workload:
    scenario = partial(stream, processes=2, writers=count // 2, **_BRIEF)
    return Workload(f"writers-{count}", f"{count} writers to one reader", scenario, _rate())


def _apis(prefix: str, where: str, far: bool, speedup: float) -> list[Workload]:
    """Petrel's own APIs beside those of two other DDS, all with their default settings."""
    title, trip = f"{where}, 64 B round trip: ", partial(scenarios.without_ros, far=far)
    cyclone = _floor(f"{prefix}-ddsperf", f"{title}Cyclone", partial(scenarios.ddsperf, far=far))
    zerodds = _floor(f"{prefix}-zerodds", f"{title}ZeroDDS", partial(trip, name="zerodds"))
    ours = [
        _floor(
            f"{prefix}-{name.lower()}", f"{title}Petrel in {name}", partial(trip, name=name.lower())
        )
        for name in ("Rust", "C")
    ]
    rows, rivals = [Row("p50", speedup=speedup)], [cyclone.name, zerodds.name]
    return [
        replace(cyclone, heavy=True),
        zerodds,
        *(replace(each, rows=rows, rivals=rivals) for each in ours),
    ]


_ON_ENTITIES = [
    "create",
    "list topics",
    "count publishers",
    "describe publishers",
    "describe node",
    "destroy",
]

# fmt: off
WIDE = [
    DEFAULT[0],
    *_apis("api", "One host", far=False, speedup=2),
    *_apis("api-net", "Two hosts", far=True, speedup=1),
    _NET_64,
    _wide("c-image", "C Image of 200 KB, round trip", type="c-image", size=200 * KB),
    _wide("c-joints", "C JointState of 30 joints, round trip", type="c-joints", size=30),
    _wide("joints", "JointState of 300 joints, round trip", type="joints", size=300),
    *_tenfold("string", "String of {} characters, round trip", 3000, type="string"),
    *_tenfold("tf", "TFMessage of {} links, round trip", 70, type="tf"),
    *_tenfold("markers", "MarkerArray of {} markers, round trip", 50, type="markers"),
    *_tenfold("cloud", "PointCloud2 of {} bytes, round trip", 240_000, type="cloud"),
    Workload("codec-poses", "Serialize and deserialize 1,000 poses",
             partial(solo, role="codec", type="poses", size=1000, **_BRIEF), _latency(5)),
    _wide("fresh", "2 MB round trip, a new message for each take", size=2 * MB, fresh=True),
    Workload("one-process", "One process, 10 KB round trip",
             partial(solo, role="ping", size=10 * KB, one_process=True, **_BRIEF), _latency()),
    _wide("best-effort", "Best effort, 1 KB round trip", size=KB, best_effort=True),
    _wide("net-best-effort", "Two hosts, best effort, 1 KB round trip",
          size=KB, best_effort=True, far=True),
    _wide("transient-local", "Transient-local, 1 KB round trip", size=KB, latched=True),
    *_tenfold("late-join", "A new subscription gets {} latched messages", 20,
              size_option="depth", roles=("late-joiner", "latch"), latched=True),
    _wide("serialized", "300 KB round trip through a serialized take",
          size=300 * KB, serialized=True),
    _wide("callbacks", "64 B round trip with callbacks", callbacks=True, cpu=1),
    _trip("callbacks-1khz", "64 B round trip with callbacks at 1 kHz", _latency(), callbacks=True,
          hz=1000),
    _wide("net-callbacks", "Two hosts, 64 B round trip with callbacks",
          callbacks=True, cpu=1, far=True),
    _wide("service-100k", "100 KB service round trip", roles=_SERVICE, size=100 * KB),
    _wide("net-tf", "Two hosts, TFMessage of 200 links, round trip", type="tf", size=200, far=True),
    _writers(10),
    _writers(100),
    Workload("net-filter", "Two hosts, 64 B keep-all stream, 1 in 100 passes a filter",
             partial(stream, type="plain", filter=True, far=True, **_BRIEF), _rate()),
    _wide("to-fastdds", "64 B round trip to a Fast DDS node", partner=FAST_DDS),
    _wide("to-cyclone", "64 B round trip to a Cyclone node", partner=CYCLONE),
    _wide("net-to-fastdds", "Two hosts, 100 KB round trip to a Fast DDS node",
          partner=FAST_DDS, size=100 * KB, far=True),
    _wide("net-to-cyclone", "Two hosts, 100 KB round trip to a Cyclone node",
          partner=CYCLONE, size=100 * KB, far=True),
    Workload("entities", "1,000 endpoints", partial(entities, endpoints=1000),
             [Row(figure, speedup=1) for figure in _ON_ENTITIES]),
    Workload("entities-x10", "10,000 endpoints", partial(entities, endpoints=10_000),
             [row for figure in _ON_ENTITIES
              for row in (Row(figure, speedup=1), Row(figure, growth=("entities", 10)))],
             seconds_allowed=15, heavy=True),
]
# fmt: on


def _fault(
    name: str, title: str, scenario: Callable[..., Figures], *rows: Row, **options: Any
) -> Workload:
    staged = partial(faults.staged, scenario=scenario, **options)
    return Workload(name, title, staged, rows, heavy=True)


def _flows(seconds: float) -> Row:
    return Row("data flows", at_most=seconds * SECOND)


# fmt: off
FAULTS = [
    *(_fault(f"loss-{percent}", f"1 MB at 10 Hz with {percent}% frame loss, age", faults.loss,
             Row("p99", at_most=most * SECOND), Row("lost", "samples", at_most=0), percent=percent)
      for percent, most in [(1, 0.02), (5, 0.07)]),
    _fault("slow-link", "6 MB at 30 Hz and a 50 Hz pose over 20 Mbit/s", faults.slow_link,
           Row("rate not used", "%", at_most=25), Row("oldest frame", at_most=4 * SECOND),
           Row("oldest pose", at_most=0.2 * SECOND)),
    _fault("late-link", "The link comes up late", faults.late_link, _flows(2), link_is_up=False),
    _fault("new-address", "The address changes", faults.new_address, _flows(2)),
    _fault("new-interface", "The interface is made again", faults.new_interface, _flows(2)),
    _fault("partition", "A partition of 5 s ends", faults.partition, _flows(3)),
    _fault("kill", "A local node is killed", faults.kill,
           Row("gone from the graph", at_most=0.5 * SECOND)),
    _fault("interrupt", "Ctrl-C with the link down", faults.interrupt, Row("exit", at_most=SECOND)),
]
# fmt: on

ALL = {workload.name: workload for workload in [*DEFAULT, *WIDE, *FAULTS]}

# Each role of the program runs in one of these.
_SMOKE_NAMES = """futex udp udp-2m memcpy rtt-64 service fan-out stream codec rclpy-64 loan-64
    filter net-1m start crowd-20 c-joints late-join serialized callbacks entities kill"""
SMOKE = [ALL[name] for name in _SMOKE_NAMES.split()]

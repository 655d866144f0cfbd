"""How each kind of workload is staged. Times are in nanoseconds."""

import math
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from security.keystores import Keystore

from .process import Process, Run, RunError, expect_all

Figures = dict[str, float]

RCLPY = (sys.executable, str(Path(__file__).with_name("rclpy_node.py")))


def percentiles(samples: Sequence[int]) -> Figures:
    """By nearest rank, so p99 of fewer than 100 samples is the largest."""
    ranked = sorted(samples)
    return {f"p{p}": ranked[math.ceil(len(ranked) * p / 100) - 1] for p in (50, 99)}


def _steps(run: Run, measurer: Process) -> tuple[list[int], float]:
    """What each measured step returned, and the CPU time of all processes for each step."""
    measurer.expect("start")
    before = run.cpu_nanoseconds()
    measurer.expect("end")
    cpu = run.cpu_nanoseconds() - before
    measurer.go()
    times = measurer.expect("result")["times"]
    return times, cpu / len(times)


def solo(run: Run, role: str, **options: Any) -> Figures:
    times, cpu = _steps(run, run.start(role, **options))
    return {**percentiles(times), "CPU": cpu}


def pair(
    run: Run,
    roles: tuple[str, str] = ("ping", "pong"),
    *,
    far: bool = False,
    partner: str | None = None,
    **options: Any,
) -> Figures:
    """One role measures and another answers, on the rmw `partner` if one is named."""
    run.start(roles[1], far=far, rmw=partner, **options).expect("ready")
    return solo(run, roles[0], **options)


def secured_pair(run: Run, **options: Any) -> Figures:
    """Under SROS2's default governance."""
    with tempfile.TemporaryDirectory() as folder:
        enclave = Keystore(Path(folder)).enclave("bench")
        try:
            return pair(run, enclave=str(enclave.folder), **options)
        except RunError as error:
            if "-DSECURITY=ON" in str(error):
                raise RunError("unsupported", "built without security") from None
            raise


def udp_floor(
    run: Run, roles: tuple[str, str] = ("udp-ping", "udp-pong"), **options: Any
) -> Figures:
    return pair(run, roles, far=True, address=run.lab.far_address, **options)


def ddsperf(run: Run, far: bool) -> Figures:
    """Cyclone DDS without ROS, answering from its receive threads."""
    if shutil.which("ddsperf") is None:
        raise RunError("skipped", "ddsperf is not installed")
    other = run.lab.far if far else run.lab.near
    with other.start(["ddsperf", "-D2.3", "pong"], foreign=True, stdout=subprocess.DEVNULL):
        output = run.lab.near.run(["ddsperf", "-D2.2", "ping", "size", "64"], foreign=True)
    seconds = re.findall(r"50% ([\d.]+)us .*99% ([\d.]+)us", output)
    if not seconds:
        raise RunError("failed", "ddsperf printed no latency")
    # It prints half of each round trip, in microseconds.
    return {"p50": float(seconds[-1][0]) * 2000, "p99": float(seconds[-1][1]) * 2000}


def without_ros(run: Run, name: str, far: bool) -> Figures:
    """A round trip through the own API of a DDS."""
    program = shutil.which(f"{name}-round-trip")
    if program is None:
        raise RunError("skipped", "not built; `--only 'api-*'` builds it")
    return pair(run, far=far, script=[program])


def frames(run: Run, viewers: int, **options: Any) -> Figures:
    watching = [run.start("viewer", **options) for _ in range(viewers)]
    expect_all(watching, "ready")
    labels, cpu = _steps(run, run.start("camera", viewers=viewers, **options))
    # A frame that has not arrived after this long counts as lost.
    time.sleep(0.3 * run.lab.patience)
    for viewer in watching:
        viewer.stop()
    ages = [
        age
        for seen in expect_all(watching, "result")
        for label, age in zip(seen["labels"], seen["ages"], strict=True)
        if label >= labels[0]
    ]
    if not ages:
        raise RunError("failed", "no measured frame arrived")
    return {**percentiles(ages), "CPU": cpu, "lost": len(labels) * viewers - len(ages)}


def stream(run: Run, *, far: bool = False, processes: int = 1, **options: Any) -> Figures:
    """The rate counts published messages, until the reader has taken the last that it wants."""
    options |= {"keep_all": True, "processes": processes}
    reader = run.start("drain", far=far, **options)
    writers = [run.start("flood", index=index, **options) for index in range(processes)]
    expect_all([reader, *writers], "ready")
    start = time.monotonic_ns()
    for writer in writers:
        writer.go()
    result = reader.expect("result")
    if options.get("filter") and not result["filtered"][0]:
        run.remark = "cannot filter, so the reader took every message"
    return {"rate": result["published"][0] / (result["finished"][0] - start) * 1e9}


def first_call(run: Run) -> Figures:
    run.start("server").expect("ready")
    run.sleep(0.2)
    results = []
    for _ in range(3):
        caller = run.start("first-call")
        results.append(caller.expect("result"))
        caller.await_clean_exit()
    return {key: statistics.median(each[key][0] for each in results) for key in results[0]}


def crowd(run: Run, processes: int, endpoints: int, idle_seconds: float = 0) -> Figures:
    """The clock starts once every process is loaded and has only `rmw_init` left to call."""
    members = [
        run.start("crowd-member", index=index, processes=processes, endpoints=endpoints)
        for index in range(processes)
    ]
    expect_all(members, "ready")
    run.restart_deadline()
    own_threads = members[0].threads()
    cpu = run.cpu_nanoseconds()
    start = time.monotonic_ns()
    for member in members:
        member.go()
    finished = max(result["finished"][0] for result in expect_all(members, "result"))
    figures: Figures = {"whole graph": finished - start, "CPU": run.cpu_nanoseconds() - cpu}
    if idle_seconds:
        run.sleep(1)
        cpu, idle_since = run.cpu_nanoseconds(), time.monotonic()
        run.sleep(idle_seconds)
        cpu = run.cpu_nanoseconds() - cpu
        figures |= {
            "idle CPU a second": cpu / processes / (time.monotonic() - idle_since),
            "idle PSS": statistics.mean(member.pss_bytes() for member in members),
            "threads added": max(member.threads() for member in members) - own_threads,
        }
    return figures


def entities(run: Run, endpoints: int) -> Figures:
    process = run.start("entities", endpoints=endpoints)
    times = process.expect("result") | process.expect("destroyed")
    return {key: statistics.median(series) for key, series in times.items()}

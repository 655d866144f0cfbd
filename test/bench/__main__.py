"""Runs workloads on each rmw in turn, and prints the medians with the ratios between them."""

import argparse
import fnmatch
import os
import sys
import time
from pathlib import Path

from harness import CYCLONE, FAST_DDS, PETREL, Network, is_installed, isolate

from . import plot, table, workloads
from .process import Lab, Run, RunError
from .results import FLOOR, Results
from .workloads import Workload

_SHORT_NAMES = {"petrel": PETREL, "fastdds": FAST_DDS, "cyclone": CYCLONE}


def _names(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--list", action="store_true", help="name the workloads and exit")
    choice = parser.add_mutually_exclusive_group().add_argument
    choice("--only", type=_names, nargs="+", metavar="NAME", help="workloads, or patterns: 'net-*'")
    choice("--wide", action="store_true", help="other types, sizes and features")
    choice("--faults", action="store_true", help="loss, a slow link, and times to recover")
    choice("--smoke", action="store_true", help="check briefly that each role works on Petrel")
    add("--rmw", type=_names, nargs="+", help="petrel, fastdds, cyclone, or a package's name")
    add("--rounds", type=int, help="runs on each rmw (default: 3)")
    add("--scale", type=float, help="multiplies the time spent measuring (default: 1)")
    add("--markdown", type=Path, metavar="FILE", help="also write the table here")
    add("--json", type=Path, metavar="FILE", help="write the figures of every round here")
    add("--plot", type=Path, metavar="FILE", help="draw latency by size here, as SVG")
    add("--no-build", action="store_true", help="use what was built last")
    return parser


def _prefixes() -> list[Path]:
    return [Path(each) for each in os.environ.get("AMENT_PREFIX_PATH", "").split(":") if each]


def _find_rmws() -> list[str]:
    """The rmws in the ament index, Petrel first. Puts their libraries on the library path."""
    found = {}
    for prefix in reversed(_prefixes()):
        for entry in prefix.glob("share/ament_index/resource_index/rmw_typesupport/*"):
            found[entry.name] = str(prefix / "lib")
    found.pop("rmw_implementation", None)
    path = [os.environ.get("LD_LIBRARY_PATH", ""), *found.values()]
    os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, path))
    return sorted(found, key=lambda rmw: (rmw != PETREL, rmw != FAST_DDS, rmw))


def _choose_rmws(arguments: argparse.Namespace) -> list[str]:
    installed = _find_rmws()
    if arguments.rmw or arguments.smoke:
        names = [name for words in arguments.rmw or [["petrel"]] for name in words]
        chosen = list(dict.fromkeys(_SHORT_NAMES.get(name, name) for name in names))
        if missing := [rmw for rmw in chosen if rmw not in installed]:
            sys.exit(f"not on AMENT_PREFIX_PATH: {', '.join(missing)}")
        return chosen
    for rmw in _SHORT_NAMES.values():
        if rmw not in installed:
            print(f"Skipped: {rmw} is not on AMENT_PREFIX_PATH.\n")
    return installed


def _choose_workloads(arguments: argparse.Namespace) -> list[Workload]:
    if arguments.only is None:
        return (
            workloads.SMOKE
            if arguments.smoke
            else workloads.WIDE
            if arguments.wide
            else workloads.FAULTS
            if arguments.faults
            else workloads.DEFAULT
        )
    names = []
    for pattern in (pattern for words in arguments.only for pattern in words):
        if not (matches := fnmatch.filter(workloads.ALL, pattern)):
            sys.exit(f"no workload is named {pattern!a}: see --list")
        names += matches
    return [workloads.ALL[name] for name in dict.fromkeys(names)]


def _find_program() -> Path:
    for prefix in _prefixes():
        if (program := prefix / "lib/petrel_bench/workload").exists():
            return program
    sys.exit("the benchmark is not built: run scripts/bench without --no-build")


def _run_once(lab: Lab, workload: Workload, rmw: str, results: Results) -> None:
    rounds = results.of(workload.name, rmw)
    # A run that cannot work, or that takes seconds, would only use up the time again.
    hopeless = not rounds.figures and any(each.outcome != "failed" for each in rounds.errors)
    if hopeless or (workload.heavy and rmw != PETREL and (rounds.figures or rounds.errors)):
        return
    allowed = workload.seconds_allowed * max(1, lab.time_scale)
    try:
        if workload.partner and not is_installed(workload.partner):
            raise RunError("skipped", f"{workload.partner} is not installed")
        with Run(lab, None if rmw == FLOOR else rmw, allowed * lab.patience) as run:
            figures = workload.scenario(run)
            run.finish()
        rounds.figures.append(figures)
        rounds.remark = run.remark
    except RunError as error:
        rounds.errors.append(error)


def _measure(lab: Lab, results: Results, rounds: int) -> None:
    for workload in results.workloads:
        start = time.monotonic()
        rmws = results.contenders(workload)
        for number in range(rounds):
            # Each round starts with another rmw, so that none always follows the same one.
            first = number % len(rmws)
            for rmw in rmws[first:] + rmws[:first]:
                _run_once(lab, workload, rmw, results)
        print(f"{workload.name}: {time.monotonic() - start:.1f} s", file=sys.stderr)


def _publish(results: Results, arguments: argparse.Namespace) -> None:
    text = table.markdown(results)
    print(text, end="")
    if arguments.markdown:
        arguments.markdown.write_text(text)
    if arguments.json:
        arguments.json.write_text(table.as_json(results))
    if picture := plot.latency_by_size(results):
        path = arguments.plot or Path(os.environ["BENCH_PLOT"])
        path.write_text(picture)
        print(f"Latency by size: {path}")
    elif arguments.plot:
        sys.exit("no plot: it needs two sizes, such as rtt-64 and rtt-64k")


def main() -> int:
    parser = _parser()
    arguments = parser.parse_args()
    rounds, scale = (1, 0.2) if arguments.smoke else (3, 1.0)
    rounds = rounds if arguments.rounds is None else arguments.rounds
    scale = scale if arguments.scale is None else arguments.scale
    if rounds < 1 or not 0 < scale <= 100:
        parser.error("--rounds must be at least 1, and --scale above 0 and at most 100")
    for path in filter(None, (arguments.markdown, arguments.json, arguments.plot)):
        if path.is_dir() or not os.access(path.parent, os.W_OK):
            parser.error(f"cannot write {path}")
    if arguments.list:
        for workload in workloads.ALL.values():
            group = " (faults)" if workload in workloads.FAULTS else " (wide)"
            print(
                f"{workload.name:18}{workload.title}{group * (workload not in workloads.DEFAULT)}"
            )
        return 0
    isolate()
    results = Results(_choose_workloads(arguments), _choose_rmws(arguments))
    program = _find_program()
    with Network() as network:
        near, far = network.add_host("near"), network.add_host("far")
        # The smoke run is a test, and must pass on a loaded machine.
        patience = 5 if arguments.smoke else 1
        _measure(
            Lab(program, near, far, network.link(far).address, scale, patience), results, rounds
        )
    _publish(results, arguments)
    return 1 if results.failures(PETREL) or results.failures(FLOOR) else 0


if __name__ == "__main__":
    sys.exit(main())

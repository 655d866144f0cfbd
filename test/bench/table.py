"""Results as a Markdown table, aligned so that it also reads well in a terminal, and as JSON."""

import json
from collections import Counter
from dataclasses import asdict

from harness import CYCLONE, FAST_DDS, PETREL

from .results import FLOOR, Results, Rounds
from .workloads import Row, Workload

NAMES = {PETREL: "Petrel", FAST_DDS: "Fast DDS", CYCLONE: "Cyclone"}

_SCALES: dict[str, list[tuple[float, str]]] = {
    "ns": [(1e9, "s"), (1e6, "ms"), (1e3, "µs")],
    "/s": [(1e6, "M/s"), (1e3, "k/s")],
    "B": [(2**20, "MB"), (2**10, "KB")],
}


def quantity(value: float, unit: str) -> str:
    scale, name = next((each for each in _SCALES.get(unit, []) if value >= each[0]), (1, unit))
    scaled = value / scale
    return f"{scaled:{'.0f' if scaled >= 100 else '.3g'}} {name}".rstrip()


def _cell(rounds: Rounds, row: Row) -> str:
    median = rounds.median(row.figure)
    if median is None:
        return rounds.errors[0].outcome if rounds.errors else ""
    return quantity(median, row.unit) + (" *" if rounds.errors or rounds.remark else "")


def _target(row: Row) -> str:
    if row.at_most is not None:
        return f"≤ {quantity(row.at_most, row.unit)}"
    if row.growth is not None:
        return f"≤ {row.growth[1]:g}x {row.growth[0]}"
    return f"{row.speedup:g}x"


def _line(results: Results, workload: Workload, row: Row) -> list[str]:
    first = row is workload.rows[0]
    return [
        *([workload.name, workload.title] if first else ["", ""]),
        row.figure,
        *(_cell(results.of(workload.name, rmw), row) for rmw in results.rmws),
        *_outcome(results, workload, row),
    ]


def _outcome(results: Results, workload: Workload, row: Row) -> list[str]:
    if workload.floor and not workload.rivals:
        return ["", "", ""]
    verdict = results.verdict(workload, row)
    return [
        "" if verdict.ratio is None else f"{verdict.ratio:.2f}x",
        _target(row),
        {True: "pass", False: "MISS", None: ""}[verdict.passed],
    ]


def _aligned(header: list[str], lines: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *lines, strict=True)]
    rule = ["-" * width for width in widths]
    padded = (map(str.ljust, line, widths) for line in [header, rule, *lines])
    return "\n".join(f"| {' | '.join(line)} |" for line in padded)


def _notes(results: Results) -> list[str]:
    notes = []
    for workload in results.workloads:
        for rmw in results.contenders(workload):
            rounds = results.of(workload.name, rmw)
            who = f"- {workload.name}, {NAMES.get(rmw, rmw)}"
            if rounds.remark:
                notes.append(f"{who}: {rounds.remark}")
            if rounds.errors:
                share = f"{len(rounds.errors)} of {len(rounds.errors) + len(rounds.figures)}"
                notes.append(f"{who}, {share} rounds: `{str(rounds.errors[0]).replace('`', '')}`")
    return notes


def markdown(results: Results) -> str:
    floors = [
        [
            each.name,
            each.title,
            _cell(results.of(each.name, FLOOR), each.rows[0]),
            *_outcome(results, each, each.rows[0]),
        ]
        for each in results.workloads
        if each.floor
    ]
    lines = [
        _line(results, each, row)
        for each in results.workloads
        if not each.floor
        for row in each.rows
    ]
    names = [NAMES.get(rmw, rmw) for rmw in results.rmws]
    header = ["Name", "Workload", "Figure", *names, "Ratio", "Target", "Result"]
    tally = Counter(line[-1] for line in [*lines, *(each for each in floors if each[-2])])
    parts = [
        _aligned(["Name", "Without ROS", "p50", *header[-3:]], floors) if floors else "",
        _aligned(header, lines) if lines else "",
        "\n".join(_notes(results)),
        f"{tally['pass']} passed, {tally['MISS']} missed, {tally['']} with nothing to compare.",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def as_json(results: Results) -> str:
    def describe(workload: Workload) -> dict[str, object]:
        rounds = {rmw: results.of(workload.name, rmw) for rmw in results.contenders(workload)}
        rows = [
            asdict(row)
            | asdict(results.verdict(workload, row))
            | {"medians": {rmw: each.median(row.figure) for rmw, each in rounds.items()}}
            for row in workload.rows
        ]
        raw = {
            rmw: vars(each) | {"errors": list(map(str, each.errors))}
            for rmw, each in rounds.items()
        }
        return {"title": workload.title, "rows": rows, "rounds": raw}

    return json.dumps({each.name: describe(each) for each in results.workloads}, indent=1) + "\n"

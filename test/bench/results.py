"""The figures of all rounds, and Petrel's verdict on each row."""

import statistics
from collections import defaultdict
from dataclasses import dataclass, field

from harness import PETREL

from .process import RunError
from .scenarios import Figures
from .workloads import Row, Workload

FLOOR = "floor"


@dataclass
class Rounds:
    """What one rmw did on one workload."""

    figures: list[Figures] = field(default_factory=list)
    errors: list[RunError] = field(default_factory=list)
    remark: str = ""

    def median(self, figure: str) -> float | None:
        return statistics.median(each[figure] for each in self.figures) if self.figures else None


@dataclass(frozen=True)
class Verdict:
    ratio: float | None = None
    passed: bool | None = None
    """None when there is nothing to compare."""


class Results:
    def __init__(self, workloads: list[Workload], rmws: list[str]) -> None:
        self.workloads = workloads
        self.rmws = rmws
        self._rounds: dict[tuple[str, str], Rounds] = defaultdict(Rounds)

    def of(self, workload: str, rmw: str) -> Rounds:
        return self._rounds[workload, rmw]

    def contenders(self, workload: Workload) -> list[str]:
        return [FLOOR] if workload.floor else self.rmws

    def failures(self, rmw: str) -> list[str]:
        return [
            workload.name
            for workload in self.workloads
            if any(error.outcome != "skipped" for error in self.of(workload.name, rmw).errors)
        ]

    def verdict(self, workload: Workload, row: Row) -> Verdict:
        """One failed round is a miss for Petrel. A peer keeps the rounds that it finished."""
        own = FLOOR if workload.rivals else PETREL
        if workload.name in self.failures(own):
            return Verdict(passed=False)
        ours = self.of(workload.name, own).median(row.figure)
        if ours is None:
            return Verdict()
        if row.at_most is not None:
            return Verdict(passed=ours <= row.at_most)
        if row.growth is not None:
            smaller, allowed = row.growth
            base = self.of(smaller, PETREL).median(row.figure)
            return Verdict(ours / base, ours / base <= allowed) if base else Verdict()
        others = [(rival, FLOOR) for rival in workload.rivals]
        others = others or [(workload.name, rmw) for rmw in self.rmws if rmw != PETREL]
        peers = (self.of(*other).median(row.figure) for other in others)
        theirs = [figure for figure in peers if figure is not None]
        if row.speedup is None or not theirs:
            return Verdict()
        # An idle process can use no CPU at all; one nanosecond stands for that.
        ratio = ours / max(theirs) if row.unit == "/s" else min(theirs) / max(ours, 1)
        return Verdict(ratio, ratio >= row.speedup)

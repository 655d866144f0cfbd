"""Round-trip time by message size, as an SVG with logarithmic axes."""

import math
from html import escape
from itertools import cycle

from .results import Results
from .table import NAMES, quantity

_WIDTH, _HEIGHT = 720, 420
_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 590, 50, 370
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"]

Curve = list[tuple[int, float]]


def _curves(results: Results) -> dict[str, Curve]:
    curves = {
        rmw: sorted(
            (workload.plotted_size, median)
            for workload in results.workloads
            if workload.plotted_size and (median := results.of(workload.name, rmw).median("p50"))
        )
        for rmw in results.rmws
    }
    return {rmw: curve for rmw, curve in curves.items() if curve}


def _text(x: float, y: float, words: str, anchor: str = "middle", fill: str = "#333") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{fill}">{escape(words)}</text>'


def latency_by_size(results: Results) -> str | None:
    """None unless at least two sizes were measured."""
    curves = _curves(results)
    sizes = sorted({size for curve in curves.values() for size, _ in curve})
    if len(sizes) < 2:
        return None
    decades = [math.log10(time) for curve in curves.values() for _, time in curve]
    lowest, highest = math.floor(min(decades)), math.floor(max(decades)) + 1

    def x(size: int) -> float:
        return _LEFT + (_RIGHT - _LEFT) * math.log(size / sizes[0], sizes[-1] / sizes[0])

    def y(time: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * (math.log10(time) - lowest) / (highest - lowest)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}"'
        ' font-family="sans-serif" font-size="13">',
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="white"/>',
        _text(_WIDTH / 2, 26, "Median round trip between two processes (lower is better)"),
        _text((_LEFT + _RIGHT) / 2, _BOTTOM + 40, "Image size"),
    ]
    for time in (10**decade for decade in range(lowest, highest + 1)):
        parts.append(f'<path d="M{_LEFT} {y(time):.1f}H{_RIGHT}" stroke="#ddd"/>')
        parts.append(_text(_LEFT - 10, y(time) + 4, quantity(time, "ns"), "end"))
    parts += [_text(x(size), _BOTTOM + 20, quantity(size, "B")) for size in sizes]
    for place, ((rmw, curve), colour) in enumerate(zip(curves.items(), cycle(_COLOURS))):
        points = [(f"{x(size):.1f}", f"{y(time):.1f}") for size, time in curve]
        line = " ".join(map(",".join, points))
        parts.append(f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts += [f'<circle cx="{cx}" cy="{cy}" r="3.5" fill="{colour}"/>' for cx, cy in points]
        parts.append(
            _text(_RIGHT + 16, _TOP + 4 + 20 * place, NAMES.get(rmw, rmw), "start", colour)
        )
    return "\n".join([*parts, "</svg>\n"])

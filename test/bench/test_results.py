"""The verdicts follow from the figures."""

import json
from xml.etree import ElementTree

import pytest

from bench import plot, table
from bench.process import RunError
from bench.results import FLOOR, Results, Verdict
from bench.scenarios import percentiles
from bench.workloads import ALL
from harness import CYCLONE, FAST_DDS, PETREL

RMWS = [PETREL, FAST_DDS, CYCLONE]


def results_with(**by_workload):
    """Each argument gives, for each rmw, the value that every figure has in each round."""
    results = Results([ALL[name.replace("_", "-")] for name in by_workload], RMWS)
    for workload, by_rmw in zip(results.workloads, by_workload.values(), strict=True):
        for rmw, values in zip(RMWS, by_rmw, strict=True):
            rounds = results.of(workload.name, rmw)
            for value in values:
                if isinstance(value, str):
                    rounds.errors.append(RunError(value, "why"))
                else:
                    rounds.figures.append({row.figure: value for row in workload.rows})
    return results


@pytest.mark.parametrize(
    ("figures", "expected"),
    [
        ({"rtt_64": ([10, 900, 50], [100], [300])}, Verdict(2, True)),
        ({"rtt_64": ([80], [300], [100])}, Verdict(1.25, False)),
        ({"rtt_64": ([50], ["failed", 100], ["timed out"])}, Verdict(2, True)),
        ({"rtt_64": ([1, 1, "failed"], [100], [100])}, Verdict(None, False)),
        ({"rtt_64": ([50], ["failed"], [])}, Verdict(None, None)),
        ({"stream": ([1400], [10], [100])}, Verdict(14, False)),
        ({"stream": ([1500], [100], [10])}, Verdict(15, True)),
        ({"crowd_50": ([0.9e9], ["timed out"], ["failed"])}, Verdict(None, True)),
        ({"crowd_50": ([1.1e9], ["timed out"], ["failed"])}, Verdict(None, False)),
        ({"to_cyclone": (["skipped"], ["skipped"], [])}, Verdict(None, None)),
    ],
)
def test_verdict(figures, expected):
    results = results_with(**figures)
    workload = results.workloads[0]
    assert results.verdict(workload, workload.rows[0]) == expected


@pytest.mark.parametrize(("larger", "passed"), [(100, True), (110, False)])
def test_growth_compares_petrel_with_itself(larger, passed):
    results = results_with(tf=([10], [1], [1]), tf_x10=([larger], [1], [1]))
    workload = results.workloads[1]
    assert results.verdict(workload, workload.rows[-1]) == Verdict(larger / 10, passed)


def test_every_growth_target_names_a_workload_with_that_figure():
    for row in (row for workload in ALL.values() for row in workload.rows if row.growth):
        assert row.figure in [other.figure for other in ALL[row.growth[0]].rows]


def test_percentiles():
    assert percentiles(range(200, 0, -1)) == {"p50": 100, "p99": 198}


def test_table_json_and_plot():
    results = results_with(rtt_64=([2e4], [1e5], ["timed out"]), rtt_4m=([9e6], [8e6], [2e7]))
    text = table.markdown(results)
    cells = [cell.strip() for cell in text.splitlines()[2].split("|")]
    assert cells[3:-1] == ["p50", "20 µs", "100 µs", "timed out", "5.00x", "2x", "pass"]
    assert "3 passed, 2 missed" in text
    assert json.loads(table.as_json(results))["rtt-4m"]["rows"][0]["passed"] is False
    picture = ElementTree.fromstring(plot.latency_by_size(results))
    assert len(picture.findall("{*}circle")) == 5


def test_an_api_is_judged_against_the_better_reference():
    figures = {"api-ddsperf": 30, "api-zerodds": 20, "api-rust": 5, "api-c": 16}
    results = Results([ALL[name] for name in figures], RMWS)
    for name, p50 in figures.items():
        results.of(name, FLOOR).figures.append({"p50": p50})
    verdicts = [results.verdict(each, each.rows[0]) for each in results.workloads[2:]]
    assert verdicts == [Verdict(4, True), Verdict(1.25, False)]
    assert "1 passed, 1 missed, 0 with" in table.markdown(results)

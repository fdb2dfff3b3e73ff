import sys

import numpy as np
import pytest

import harness
from harness import Row, Suite, Unavailable, faster, within
from pufast._utils.threads import allowed_threads


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """A clock that moves only when a test adds to it."""
    now = [0.0]
    monkeypatch.setattr(harness.time, "perf_counter", lambda: now[0])
    monkeypatch.setattr(harness, "PAUSE", 0)
    return now


def test_measure_keeps_the_best_run_within_the_budget(clock):
    costs = [5, 3, 1, 2, 0.5]

    def call():
        clock[0] += costs.pop(0)

    assert harness.measure(call, budget=10).seconds == 1
    assert costs == [0.5]


def test_fastest_tries_each_thread_count_and_drops_poor_answers(clock):
    def solver(cost, answer):
        def call():
            clock[0] += cost * allowed_threads()
            return answer, allowed_threads()

        return call

    calls = {"slow": solver(3, True), "quick": solver(2, True), "wrong": solver(1, False)}
    best = harness.fastest(calls, accept=lambda result: result[0])
    assert (best.seconds, best.label, best.result) == (2, "quick, 1 thread", (True, 1))


@pytest.mark.parametrize(
    ("row", "cells"),
    [
        (Row("a", 0.01, "b", 0.03, faster(2)), "30 ms | 3× faster | at least 2× faster | yes"),
        (Row("a", 1, "b", 3, faster(4)), "3× faster | at least 4× faster | **no** |"),
        (Row("a", 4.6, "b", 1, faster(1)), "4.6× slower | no slower | **no** |"),
        (Row("a", 1, "b", 3, faster(2), sound=False), "**no** (answer not good enough)"),
        (Row("a", 3, "b", 2, within(1.25)), "1.5× slower | at most 1.25× slower | **no**"),
        (Row("a", 1, "b", 4, within(2)), "4× faster | at most 2× slower | yes"),
        (Row("a", 1, "b", 1.001), "| the same |"),
        (Row("a", 9, "1,000 rows", 1, within(12)), "9× as long | at most 12× as long | yes"),
        (Row("a", 5e8, "b", 4e9, within(0.25), unit="B"), "12.5% as much | at most 25% as much"),
    ],
)
def test_a_row_says_whether_its_target_is_met(row, cells):
    assert cells in harness.markdown([row])


def test_a_suite_filters_cases_and_reports_those_that_cannot_run():
    suite = Suite("title")

    @suite.case
    def present():
        yield Row("first", 1.0)

    @suite.case
    def absent():
        raise Unavailable("no data")

    assert [row.work for row in suite.run("pres")] == ["first"]
    assert [row.quality for row in suite.run()] == ["", "not run: no data"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can reset the peak")
def test_footprint_counts_temporary_memory_but_not_an_earlier_peak():
    np.ones(40_000_000)
    used = harness.footprint(lambda: np.ones(10_000_000).sum())
    assert used.bytes == pytest.approx(80e6, rel=0.1)
    assert used.result == 10_000_000

import subprocess
import sys

import numpy as np
import pytest

import harness
import report
from harness import Row, Suite, Table, within


@pytest.fixture
def update(monkeypatch, tmp_path):
    """Runs cases whose time is the figure given, and returns the page and the failures."""
    suite, figure = Suite("Section"), []

    @suite.case
    def first():
        """How the first is measured."""
        yield Row("one", 1 / figure[-1], "peer", np.float64(1), within(1), sound=np.True_)

    @suite.case
    def second():
        yield Table(["name", "figure"], [["two", str(figure[-1])]])

    monkeypatch.setattr(harness, "in_child", lambda _, module, name: suite.run_case(name))

    def run(value, *names):
        figure.append(value)
        failed = report.update({"m": suite}, names, tmp_path)
        report.write_page(tmp_path / "benchmarks.md", "# Title", {"m": suite}, tmp_path)
        return (tmp_path / "benchmarks.md").read_text(encoding="utf-8"), failed

    return run


def test_a_partial_run_replaces_only_its_own_rows(update):
    page, _ = update(2, "m.first", "m.second")
    assert "| one | 500 ms |" in page
    assert "meets 1 of 1" in page
    page, _ = update(0.5, "m.first")
    assert "| one | 2 s |" in page
    assert "| two | 2 |" in page
    assert "meets 0 of 1" in page
    assert "- `first`: How the first is measured." in page


def test_a_failed_case_loses_its_old_figures_and_the_rest_still_run(update):
    update(2, "m.first")
    page, failed = update(0, "m.first", "m.second")
    assert failed == ["m.first"]
    assert "500 ms" not in page
    assert "failed with ZeroDivisionError" in page
    assert "| two | 0 |" in page


def test_the_command_finds_cases_in_every_module():
    command = [sys.executable, report.__file__, "--list"]
    cases = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert {case.split(".")[0] for case in cases} == set(report.MODULES)

"""The GPU half of benchmarks/gpu.py runs, and times calls that give the CPU's answers."""

import pytest

import gpu as benchmark
import harness


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(harness, "measure", lambda call: harness.Timing(1.0, call()))
    monkeypatch.setattr(benchmark, "COLUMNS", 16)


@pytest.mark.parametrize("name", benchmark.WORK)
def test_every_run_gives_the_same_answer(name):
    work = benchmark.WORK[name](150)
    seconds, errors = benchmark.compare(work, gpu=True)
    assert set(seconds) == set(benchmark.RUNS[: 4 if work.plain else 3])
    assert max(errors.values()) < (1e-2 if "fit" in name else 1e-5)


def test_the_tables_and_the_plot_cover_both_devices():
    times, wins, plot = benchmark.run(["scores"], [50, 100], [], gpu=True)
    assert [line[:4] for line in times.lines] == [
        ["scores", n, "1 s", "1 s"] for n in ("50", "100")
    ]
    assert wins.lines == [["scores", "no size measured", "no size measured"]]
    assert list(plot.panels["Seconds"]) == list(benchmark.RUNS[:4])

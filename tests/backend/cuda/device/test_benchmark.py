"""The GPU half of benchmarks/gpu.py runs, and times calls that give the CPU's answers."""

import json

import pytest

import gpu as benchmark
import gpu_work
import harness


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(harness, "measure", lambda call, **_: harness.Timing(1.0, call()))
    monkeypatch.setattr(gpu_work, "COLUMNS", 16)
    gpu_work.table.cache_clear()


@pytest.mark.filterwarnings("ignore:.*(hardly bounds|predicts one class)")  # on so few rows
@pytest.mark.parametrize("name", benchmark.WORK)
def test_every_run_gives_the_same_answer(name):
    work = benchmark.WORK[name](150)
    seconds, errors = benchmark.compare(work, gpu=True)
    assert set(seconds) == set(benchmark.RUNS[: 4 if work.plain else 3])
    assert max(errors.values()) < (1e-5 if name in benchmark.PASSES else 1e-2)


def test_each_figure_is_written_down_and_a_failure_stops_nothing(monkeypatch, tmp_path):
    def fail(rows):
        raise MemoryError

    monkeypatch.setitem(benchmark.WORK, "Gram matrix", fail)
    monkeypatch.setitem(benchmark.PARTS, "passes", ["Gram matrix", "risk and gradient"])
    monkeypatch.setattr(benchmark, "SHAPES", [(7, "float32", "F")])
    failed = benchmark.run("passes", [50, 100], tmp_path / "passes.jsonl", gpu=True)
    machine, *records = map(json.loads, (tmp_path / "passes.jsonl").read_text().splitlines())
    assert failed == ["Gram matrix"] * 2
    assert machine["peak"] > 0
    assert [(record["rows"], set(record["seconds"])) for record in records] == [
        (100, set(benchmark.RUNS[:4])),
        (50, set(benchmark.RUNS[:4])),
        (1000, {"GPU"}),
    ]
    assert max(record["difference"]["GPU"] for record in records) < 1e-5

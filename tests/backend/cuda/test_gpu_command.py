"""`./run gpu` and `./run gpu-report`, as far as they go without a GPU."""

import json
import os
import runpy
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import gpu as benchmark
import gpu_report

ROOT = Path(__file__).parents[3]
steps = runpy.run_path(str(ROOT / "tools" / "gpu_steps.py"))


def python(source):
    return [sys.executable, "-c", source]


def test_without_a_gpu_it_says_so_and_builds_nothing(tmp_path):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho No devices were found\nexit 6\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    command = [ROOT / "run", "gpu", "--out", tmp_path / "results"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 1
    assert "There is no GPU here" in done.stderr
    assert not (tmp_path / "results").exists()


def test_a_step_that_fails_or_hangs_does_not_stop_the_next(tmp_path, monkeypatch):
    monkeypatch.setitem(steps["run_stages"].__globals__, "LIMIT", 3)
    plan = {
        "fails": lambda _: [[python("exit(1)"), python("print('beside')")], [python("print(7*7)")]],
        "is missing": lambda _: [[["no-such-program"]]],
        "hangs": lambda _: [[python("import time; time.sleep(600)")]],
        "passes": lambda _: [[python("print(6*6)")]],
    }
    assert steps["run_steps"](plan, tmp_path, dict(os.environ)) == list(plan)[:3]
    assert "beside\n" in (tmp_path / "fails.log").read_text()
    assert "49" not in (tmp_path / "fails.log").read_text().splitlines()
    assert "36" in (tmp_path / "passes.log").read_text().splitlines()

    assert steps["run_steps"]({"fails": plan["passes"]}, tmp_path, dict(os.environ)) == []
    outcomes = json.loads((tmp_path / "steps.json").read_text())
    assert [outcome["passed"] for outcome in outcomes.values()] == [True, False, False, True]


def test_a_step_ends_with_the_command(tmp_path):
    """Or it would go on using the GPU during the next run's timings."""
    work = "import os, time; print(os.getpid(), flush=True); time.sleep(60)"
    source = f"""if True:
        import runpy, sys
        steps = runpy.run_path({str(ROOT / "tools" / "gpu_steps.py")!r})
        steps["STEPS"]["build"] = lambda _: [[{python(work)!r}]]
        steps["main"]()
    """
    log = tmp_path / "build.log"
    with subprocess.Popen([*python(source), "build", "--out", tmp_path]) as command:
        while command.poll() is None and not (log.exists() and log.read_text().count("\n") == 2):
            time.sleep(0.05)
        command.terminate()
    with pytest.raises(ProcessLookupError):
        os.kill(int(log.read_text().split()[-1]), signal.SIGKILL)


def test_the_tests_load_no_plugin_that_the_python_happens_to_have(tmp_path):
    """pytest-benchmark 5.2 warns as this one does when it meets xdist, and warnings are errors."""
    (record := tmp_path / "noisy-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: noisy\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[pytest11]\nnoisy = noisy\n")
    (tmp_path / "noisy.py").write_text(
        "import warnings\ndef pytest_configure(): warnings.warn('disabled by xdist')\n"
    )
    paths = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    [[command]] = steps["tests"](tmp_path)
    step = {"tests": lambda _: [[[*command, "--collect-only", __file__]]]}
    failed = steps["run_steps"](step, tmp_path, os.environ | {"PYTHONPATH": paths})
    assert failed == [], (tmp_path / "tests.log").read_text()


def test_the_benchmark_runs_its_cpu_half_but_that_makes_no_page(tmp_path, monkeypatch):
    monkeypatch.setitem(benchmark.PARTS, "passes", ["risk and gradient"])
    assert benchmark.run("passes", [200], tmp_path / "passes.jsonl", gpu=False) == []
    record = json.loads((tmp_path / "passes.jsonl").read_text().splitlines()[1])
    assert list(record["seconds"]) == ["CPU"]
    with pytest.raises(SystemExit, match="was not measured on a GPU"):
        gpu_report.read(tmp_path)


def test_the_page_names_the_size_from_which_the_gpu_always_wins():
    def wins_from(*times):
        sizes = zip((1, 10, 100, 1000), times, strict=True)
        records = [{"rows": rows, "seconds": {"CPU": 2, "GPU": gpu}} for rows, gpu in sizes]
        return gpu_report.wins_from(records, "GPU")

    assert wins_from(1, 3, 1, 1) == "100 rows"
    assert wins_from(1, 1, 1, 3) == "never"


def test_the_page_says_slower_where_the_gpu_is():
    assert gpu_report.against(1.0, 4.6) == "4.6× faster"
    assert gpu_report.against(4.6, 1.0) == "4.6× slower"

"""Runs the tests in ``device/`` on the kernels' own source, built for the CPU with sanitizers."""

import json
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from runpy import run_path

import pytest

HERE = Path(__file__).parent
emulation = run_path(str(HERE / "emulation" / "run.py"))
OBSTACLE = emulation["obstacle"]()
needs_emulation = pytest.mark.skipif(OBSTACLE is not None, reason=str(OBSTACLE))


@pytest.fixture(scope="module")
def run(request, tmp_path_factory):
    cache = getattr(request.config, "cache", None)
    folder = cache.mkdir("emulation") if cache else tmp_path_factory.mktemp("emulation")

    def run(tests, *options, edits=None):
        module = emulation["build"](folder, edits)
        return emulation["run_tests"](module, HERE / "device" / tests, *options)

    return run


@needs_emulation
def test_the_device_tests_pass_under_emulation(run):
    outcome = run("", "--tb=short")
    assert outcome.returncode == 0, outcome.stdout
    assert re.search(r"\d+ passed", outcome.stdout)
    assert "no GPU to test on" not in outcome.stdout


@needs_emulation
@pytest.mark.parametrize(
    ("edits", "test", "symptom"),
    [
        pytest.param(
            {"rbf.cu": ("__syncthreads();  // the panels have been used", "")},
            "test_kernel_primitives.py::test_distances",
            "Not equal to tolerance",
            id="a removed barrier",
        ),
        pytest.param(
            # The extra row is read but its sum is never stored, so every answer stays right.
            {"rbf.cu": ("first_ + i < x.rows", "first_ + i <= x.rows")},
            "test_kernel_primitives.py::test_matvec_when_either_table_is_long",
            "AddressSanitizer: heap-buffer-overflow",
            id="an off-by-one bound",
        ),
        pytest.param(
            {"project.cu": ("grid.sum(sums);", "if (thread() != 3) grid.sum(sums);")},
            "test_kernel_primitives.py::test_project_ends_on_nan",
            "diverge",
            id="a thread that leaves its warp",
        ),
    ],
)
def test_the_emulation_catches(run, edits, test, symptom):
    outcome = run(test, "-x", "--tb=short", edits=edits)
    assert outcome.returncode != 0
    assert symptom in outcome.stdout


@pytest.mark.skipif(find_spec("cupy") is None, reason="CuPy is not installed")
def test_the_installed_cupy_has_all_that_the_stand_in_offers():
    recorded = HERE / "emulation" / "site" / "cupy" / "api.json"
    command = [sys.executable, HERE / "emulation" / "record_api.py", recorded]
    shared = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert shared == json.loads(recorded.read_text())

"""Build with CUDA, test on the GPU, and time it against the CPU. `./run gpu` calls this.

Every step writes its log into one folder as it goes, and a failure does not stop the next step.
Nothing is installed or downloaded.
"""

import argparse
import json
import os
import runpy
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build" / "gpu"
SITE = BUILD / "site"
DEVICE_TESTS = ROOT / "tests" / "backend" / "cuda" / "device"
CORES = len(os.sched_getaffinity(0))
LIMIT = 600  # seconds for one step, after which it is taken to hang
# The Python in use may have any plugins, and a warning from one would stop the tests.
NO_PLUGINS = ["env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1"]
PYTEST = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
PYTEST += ["-p", "xdist", "-p", "hypothesispytest"]
# Between them these launch every kernel.
SANITIZED = {
    "test_matrix_passes.py": (
        "test_evaluate_in or test_hessian or test_gram or test_column"
        " or test_together or test_scores_of_each"
    ),
    "test_kernel_primitives.py": "test_rbf or test_matvec or test_project",
    "test_draws_and_steps.py": "test_uniform or test_minibatch",
    "test_inputs_and_outputs.py": "test_ops_give",  # for rbf_matvec in float32
}
SANITIZERS = {
    # CuPy asks for every attribute that it knows of, and passes over those that CUDA refuses.
    "memcheck": ["--report-api-errors", "no"],
    "racecheck": [],
    "synccheck": [],
}

Command = list[str | Path]
Stages = list[list[Command]]
"""The commands of one stage run side by side."""


def build(folder: Path) -> Stages:
    """Into a folder of its own, so that the Python in use stays as it was."""
    import pybind11

    shutil.copytree(ROOT / "python" / "pufast", SITE / "pufast", dirs_exist_ok=True)
    tree = BUILD / "cmake"
    configure: Command = ["cmake", "-S", ROOT, "-B", tree, "-DCMAKE_BUILD_TYPE=Release"]
    configure += ["-DPUFAST_CUDA=ON", f"-DPython_EXECUTABLE={sys.executable}"]
    configure += [f"-Dpybind11_DIR={pybind11.get_cmake_dir()}"]
    return [
        [configure],
        [["cmake", "--build", tree, "--parallel", str(CORES)]],
        [["cmake", "--install", tree, "--prefix", SITE]],
    ]


def tests(folder: Path) -> Stages:
    """In several processes, since most of the time goes to CuPy's compiling its own kernels."""
    return [[[*NO_PLUGINS, *PYTEST, "-n", str(min(CORES, 12)), DEVICE_TESTS]]]


def sanitizer(folder: Path) -> Stages:
    # Only pufast's kernels are checked: the libraries' take long, and are not ours to mend.
    options = ["--error-exitcode", "1", "--kernel-name", "kns=pufast"]
    command = [*NO_PLUGINS, "PUFAST_WITHOUT_POOL=1", "compute-sanitizer", *options]
    return [
        [
            [*command, "--tool", tool, *own, *PYTEST, DEVICE_TESTS / name, "-k", some]
            for tool, own in SANITIZERS.items()
            for name, some in SANITIZED.items()
        ]
    ]


def benchmark(part: str, *options: str) -> Callable[[Path], Stages]:
    script = ROOT / "benchmarks" / "gpu.py"
    return lambda folder: [[[sys.executable, script, part, "--out", folder, *options]]]


STEPS: dict[str, Callable[[Path], Stages]] = {
    "build": build,
    "tests": tests,
    "passes": benchmark("passes"),
    "sanitizer": sanitizer,
    "methods": benchmark("methods"),
    "other-fits": benchmark("other-fits"),
}


def rehearsal() -> tuple[dict[str, Callable[[Path], Stages]], dict[str, str]]:
    """The steps that the emulation can take, on tiny tables, and their environment."""
    emulation = runpy.run_path(str(ROOT / "tests" / "backend" / "cuda" / "emulation" / "run.py"))
    steps = {part: benchmark(part, "--rows", "300") for part in ("passes", "methods", "other-fits")}
    return {"tests": tests, **steps}, emulation["environment"](emulation["build"]())


def run_stages(stages: Stages, log: Path, environment: dict[str, str]) -> bool:
    deadline = time.monotonic() + LIMIT
    with log.open("w", encoding="utf-8") as file:
        for stage in stages:
            running: list[subprocess.Popen[bytes]] = []
            try:
                for command in stage:
                    print("$", *command, file=file, flush=True)
                    running.append(
                        subprocess.Popen(
                            command,
                            cwd=ROOT,
                            env=environment,
                            stdout=file,
                            stderr=file,
                            start_new_session=True,
                        )
                    )
                statuses = [process.wait(deadline - time.monotonic()) for process in running]
                if any(statuses):
                    return False
            except (OSError, subprocess.TimeoutExpired) as error:
                print(error, file=file)
                return False
            finally:
                for process in running:
                    if process.poll() is None:
                        os.killpg(process.pid, signal.SIGKILL)
                        process.wait()
    return True


def run_steps(
    steps: dict[str, Callable[[Path], Stages]], folder: Path, environment: dict[str, str]
) -> list[str]:
    """The names of those that failed. ``steps.json`` keeps the last outcome of each."""
    folder.mkdir(parents=True, exist_ok=True)
    record = folder / "steps.json"
    outcomes = json.loads(record.read_text("utf-8")) if record.exists() else {}
    for name, step in steps.items():
        began, log = time.monotonic(), folder / f"{name}.log"
        print(f"{name}: ", end="", flush=True)
        passed = run_stages(step(folder), log, environment)
        outcomes[name] = {"passed": passed, "seconds": round(time.monotonic() - began)}
        record.write_text(json.dumps(outcomes, indent=1) + "\n", encoding="utf-8")
        print("passed" if passed else f"FAILED (see {log})", f"in {outcomes[name]['seconds']} s")
    return [name for name in steps if not outcomes[name]["passed"]]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run gpu", description=__doc__)
    parser.add_argument("steps", nargs="*", metavar="STEP", help="of: " + ", ".join(STEPS))
    parser.add_argument("--out", type=Path, default=BUILD / "results", metavar="FOLDER")
    parser.add_argument("--emulate", action="store_true", help="rehearse without a GPU")
    options = parser.parse_args()
    # A step has a session of its own, so only `run_stages` can end it.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Without PUFAST_NEEDS_GPU, tests that were all skipped would pass.
    environment = os.environ | {"PYTHONPATH": str(SITE), "PUFAST_NEEDS_GPU": "1"}
    steps, environment = rehearsal() if options.emulate else (STEPS, environment)
    environment["PYTHONUNBUFFERED"] = "1"
    environment["PATH"] += os.pathsep + sysconfig.get_path("scripts")
    for name in options.steps:
        if name not in steps:
            parser.error(f"there is no step {name!r}. Choose among {', '.join(steps)}.")
    wanted = (
        {"build", *options.steps} if options.steps else steps
    )  # a build that is current is quick
    chosen = {name: step for name, step in steps.items() if name in wanted}
    failed = run_steps(chosen, options.out.resolve(), environment)
    print(f"The results are in {options.out}. `./run gpu-report {options.out}` makes their page.")
    if failed:
        sys.exit("These steps failed: " + ", ".join(failed))


if __name__ == "__main__":
    main()

"""Time the CPU against the GPU, and add each figure to a folder as soon as it is known.

`./run gpu` calls this, and `gpu_report.py` turns the folder into the manual's page. Without a GPU
it runs the CPU half and says so.
"""

import argparse
import gc
import importlib
import json
import os
import sys
import traceback
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning

import gpu_work
import harness
from gpu_work import METHODS, OTHER_FITS, PASSES, SHAPES, WORK
from pufast._backend import describe_cuda, select_backend, use_backend
from pufast._backend.cuda.arrays import CudaUnavailableError

RUNS = ("CPU", "GPU", "GPU with transfer", "CuPy", "PyTorch")
ROWS = (2_000, 10_000, 50_000, 300_000, 2_000_000, 10_000_000)
# Beyond these the solver refuses, or the CPU would take most of the time that there is.
MOST_ROWS = dict.fromkeys(("nnPU in minibatches", "KMM", "uLSIF", "KLIEP"), 2_000_000)
MOST_ROWS["exact KMM"] = 50_000
PARTS = {"passes": PASSES, "methods": METHODS, "other-fits": OTHER_FITS}
CPU_BUDGET, GPU_BUDGET = 1.0, 0.25  # seconds after which a timing is not repeated again


def has_gpu():
    try:
        return select_backend("cuda", 1).name == "cuda"
    except CudaUnavailableError:
        return False


def cuda_torch():
    try:
        torch = importlib.import_module("torch")
    except ImportError:
        return None
    return torch if torch.cuda.is_available() else None


def timed(gpu, call):
    """Each run ends by waiting for the whole device."""
    call()  # CuPy compiles its kernels on first use, which can outlast the time allowed
    wait = gpu.xp.cuda.Device().synchronize
    return harness.measure(lambda: (call(), wait())[0], budget=GPU_BUDGET, repeats=20, pause=0)


def time_on_gpu(work, torch, transfer):
    with use_backend("cuda", None) as gpu:

        def round_trip():
            return gpu.to_host(work.ours(gpu, *map(gpu.to_device, work.arrays))())

        arrays = [gpu.to_device(array) for array in work.arrays]
        timings = {"GPU": timed(gpu, work.ours(gpu, *arrays))}
        if transfer:
            timings["GPU with transfer"] = timed(gpu, round_trip)
        if work.plain:
            timings["CuPy"] = timed(gpu, work.plain(gpu.xp, *arrays))
        if work.plain and torch and not scipy.sparse.issparse(work.arrays[0]):
            timings["PyTorch"] = timed(gpu, work.plain(torch, *map(torch.from_dlpack, arrays)))
            torch.cuda.empty_cache()
    return timings


def compare(work, gpu, torch=None, transfer=True):
    """The seconds of each run, and how far its answer is from the CPU's, as a share of that."""
    cpu = select_backend("cpu", None)
    with warnings.catch_warnings():
        limited = f".*(in {gpu_work.EXACT_STEPS} iterations|max_iter={gpu_work.EPOCHS} epochs)"
        warnings.filterwarnings("ignore", limited, ConvergenceWarning)
        timings = {"CPU": harness.measure(work.ours(cpu, *work.arrays), budget=CPU_BUDGET)}
        timings |= time_on_gpu(work, torch, transfer) if gpu else {}
    answers = {run: work.answer(timing.result) for run, timing in timings.items()}
    size = np.abs(answers["CPU"]).max()
    errors = {run: np.abs(answer - answers["CPU"]).max() / size for run, answer in answers.items()}
    return {run: timing.seconds for run, timing in timings.items()}, errors


def figures(name, rows, gpu, torch):
    work = WORK[name](rows)
    # The upload would be all of a pass's time, so one pass shows it.
    seconds, errors = compare(work, gpu, torch, name not in list(PASSES)[1:])
    errors = {run: float(error) for run, error in errors.items()}
    return {"rows": rows, "seconds": seconds, "difference": errors, "bytes": work.bytes_read}


def shape_figures(size, columns, dtype, order):
    """Risk and gradient on about ``size`` entries, made on the GPU from copies of one block."""
    with use_backend("cuda", None) as gpu:
        xp, rows = gpu.xp, max(1, size // columns // 1000) * 1000
        block = gpu_work.normal(1000, columns).astype(dtype)
        table = xp.asarray(xp.tile(xp.asarray(block), (rows // 1000, 1)), order=order)
        coef, label = np.linspace(-0.1, 0.1, columns + 1), np.arange(1000) % 2.0
        labels = xp.tile(xp.asarray(label), rows // 1000)
        timing = timed(gpu, partial(gpu_work.gradient, gpu.matrix(table), coef, labels))
    expected = gpu_work.gradient(select_backend("cpu", 1).matrix(block), coef, label) * rows / 1000
    error = float(np.abs(timing.result - expected).max() / np.abs(expected).max())
    found = {"seconds": {"GPU": timing.seconds}, "difference": {"GPU": error}}
    return {"rows": rows, "shape": [columns, dtype, order], "bytes": table.nbytes, **found}


def describe(gpu):
    machine = {"host": harness.describe_machine(("numpy", "scikit-learn", "torch"))}
    if gpu:  # two transfers in each cycle of the memory's clock, which is in kHz
        attributes = select_backend("cuda", 1).xp.cuda.Device().attributes
        peak = 2e3 * attributes["MemoryClockRate"] * attributes["GlobalMemoryBusWidth"] / 8
        machine |= {"gpu": describe_cuda(), "peak": peak}
    return machine


def run(part, sizes, path, gpu, torch=None):
    """Writes the machine, and then a line for each figure. Returns the work that failed."""
    cases = [
        (name, partial(figures, name, rows, gpu, torch))
        for rows in sorted(sizes, reverse=True)
        for name in PARTS[part]
        if rows <= MOST_ROWS.get(name, rows)
    ]
    if part == "passes" and gpu:
        size = max(sizes) * gpu_work.COLUMNS
        cases += [("shapes", partial(shape_figures, size, *shape)) for shape in SHAPES]
    failed = []
    with path.open("w", encoding="utf-8") as file:
        print(json.dumps(describe(gpu)), file=file, flush=True)
        for name, case in cases:
            try:
                record = {"work": name, **case()}
            except Exception:
                traceback.print_exc()
                failed.append(name)
                continue
            print(json.dumps(record), file=file, flush=True)
            times = (f"{run} {harness.format_figure(t)}" for run, t in record["seconds"].items())
            print(f"{name}, {record['rows']:,} rows:", ", ".join(times), flush=True)
    return failed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--rows", nargs="+", type=int, default=ROWS, metavar="N")
    parser.add_argument("--out", type=Path, default=harness.ROOT / "build" / "gpu" / "results")
    options = parser.parse_args()
    gpu = has_gpu()
    if not gpu and os.environ.get("PUFAST_NEEDS_GPU"):
        sys.exit(f"There is no GPU to time. CUDA: {describe_cuda()}")
    torch = cuda_torch() if gpu and options.part == "passes" else None
    gc.freeze()  # or the collection before each timing would search all of these libraries
    options.out.mkdir(parents=True, exist_ok=True)
    failed = run(options.part, options.rows, options.out / f"{options.part}.jsonl", gpu, torch)
    if not gpu:
        print("There is no GPU to use, so only the CPU half ran.")
    if failed:
        sys.exit("These failed: " + "; ".join(failed))


if __name__ == "__main__":
    main()

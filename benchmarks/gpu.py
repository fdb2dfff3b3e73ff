"""CPU against GPU, for each kernel and each estimator.

    python benchmarks/gpu.py [WORD ...] [--rows 48842 1000000] [--plots FOLDER]

Without a GPU it runs the CPU half and says so.
"""

import argparse
import importlib
import sys
import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning

import harness
import pufast
import report
from harness import Plot, Table, format_figure
from pufast._backend import describe_cuda, select_backend, use_backend
from pufast._backend.cuda_arrays import CudaUnavailableError, on_host
from pufast._objectives import RowObjective
from pufast.density_ratio import KLIEP, KMM, ULSIF

ROWS = (48_842, 300_000, 2_000_000, 10_000_000)
EXACT_ROWS = (2_000, 10_000, 50_000)
COLUMNS, SPARSE_ENTRIES, CENTRES, EXACT_STEPS = 108, 14, 256, 100
GAMMA = 1 / (2 * COLUMNS)
RUNS = ("CPU", "GPU", "GPU with transfer", "CuPy", "PyTorch")


@dataclass
class Work:
    """``ours(backend, *arrays)`` returns the call to time, and so does ``plain(library, ...)``.

    What happens before they return is preparation, which only the time with transfer includes.
    """

    arrays: tuple
    ours: Any
    plain: Any = None
    bytes_read: int = 0
    answer: Any = on_host


@cache
def table(rows, sparse):
    """float32 rows with Adult's width and, if sparse, its 14 entries a row; labels; the prior."""
    rng = np.random.default_rng(0)
    if sparse:
        group = COLUMNS // SPARSE_ENTRIES
        columns = rng.integers(group, size=(rows, SPARSE_ENTRIES), dtype=np.int32)
        columns += group * np.arange(SPARSE_ENTRIES, dtype=np.int32)
        starts = np.arange(0, columns.size + 1, SPARSE_ENTRIES)
        values = rng.standard_normal(columns.size, np.float32)
        X = scipy.sparse.csr_matrix((values, columns.ravel(), starts), (rows, COLUMNS))
    else:
        X = rng.standard_normal((rows, COLUMNS), np.float32)
    score = X @ rng.standard_normal(COLUMNS, np.float32)
    positive = 3 * score / score.std() + rng.logistic(size=rows) > 1.6
    return X, (positive & (rng.random(rows) < 0.3)).astype(float), float(positive.mean())


def matrix_pass(ours, plain, sparse=False):
    """``ours(matrix, coef, label)`` beside ``plain(library, X, coef, label)``."""

    def work(rows):
        X, label, _ = table(rows, sparse)
        coef = np.append(np.linspace(-0.1, 0.1, COLUMNS), 0.0)

        def prepare(backend, X, label, _):
            matrix = backend.matrix(X)
            return lambda: ours(matrix, coef, label)

        def prepare_plain(library, X, label, slopes):
            label = library.asarray(label, dtype=X.dtype)
            return lambda: plain(library, X, slopes, label)

        size = X.data.nbytes + X.indices.nbytes if sparse else X.nbytes
        arrays = X, label, coef[:-1].astype(np.float32)
        return Work(arrays, prepare, plain and prepare_plain, size)

    return work


def gradient(matrix, coef, label):
    objective = RowObjective("logistic", (1, 0, 1))
    return matrix.evaluate(objective, coef[None], label, native_precision=True)[1][0, :-1]


def plain_gradient(library, X, slopes, label):
    z = X @ slopes
    float((library.logaddexp(z, 0 * z) - label * z).sum())
    return X.T @ (1 / (1 + library.exp(-z)) - label)


def hessian_product(matrix, coef, label):
    return matrix.hessian_product(label[None], coef[None])[0, :-1]


def gram(matrix, coef, label):
    return matrix.gram(label + 1)[:-1, :-1]


def plain_rbf(library, X, Y):
    return library.exp(GAMMA * (2 * X @ Y.T - (X * X).sum(1)[:, None] - (Y * Y).sum(1)))


def in_tiles(library, X, function):
    return library.hstack([function(X[at : at + 2**18]) for at in range(0, len(X), 2**18)])


def rbf_tiles(rows):
    """The whole matrix would not fit, so only the first column of each tile is kept."""
    X = table(rows, False)[0]

    def ours(backend, X, Y):
        rbf = backend.kernels.rbf
        return lambda: in_tiles(backend.xp, X, lambda x: rbf(x, Y, GAMMA, np.float32)[:, 0] + 0)

    def plain(library, X, Y):
        return lambda: in_tiles(library, X, lambda x: plain_rbf(library, x, Y)[:, 0] + 0)

    return Work((X, X[:CENTRES]), ours, plain)


def rbf_matvec(rows):
    X = table(rows, False)[0]

    def ours(backend, X, Y, weights):
        return lambda: backend.kernels.matvec(X, Y, weights, GAMMA, np.float32)

    def plain(library, X, Y, weights):
        weights = library.asarray(weights, dtype=X.dtype)
        return lambda: in_tiles(library, X, lambda x: plain_rbf(library, x, Y) @ weights)

    return Work((X, X[:CENTRES], np.linspace(0, 1, min(rows, CENTRES))), ours, plain)


def projection(rows):
    def ours(backend, values, ones):
        return lambda: backend.kernels.project(values, ones, ones, 3.0, rows, rows)[0]

    return Work((np.random.default_rng(0).normal(size=rows), np.ones(rows)), ours)


def classifier(method):
    def work(rows):
        X, label, prior = table(rows, False)

        def ours(backend, X, label):
            return lambda: method(prior=prior, random_state=0).fit(X, label)

        return Work((X, label), ours, answer=lambda model: model.decision_function(X[:1000]))

    return work


def density_ratio(kind, **settings):
    def work(rows):
        X, label, _ = table(rows, False)

        def ours(backend, source, target):
            return lambda: kind(random_state=0, **settings).fit(source, target).weights_

        return Work((X, X[label > 0]), ours)

    return work


WORK = {
    "scores": matrix_pass(lambda m, coef, _: m.scores(coef), lambda _, X, w, label: X @ w),
    "risk and gradient": matrix_pass(gradient, plain_gradient),
    "Hessian product": matrix_pass(hessian_product, lambda _, X, w, h: X.T @ (h * (X @ w))),
    "Gram matrix": matrix_pass(gram, lambda _, X, w, label: (X.T * (label + 1)) @ X),
    "column moments": matrix_pass(
        lambda m, coef, _: m.column_moments()[1], lambda _, X, w, label: (X * X).sum(0)
    ),
    "sparse risk and gradient": matrix_pass(gradient, plain_gradient, sparse=True),
    "sparse Gram matrix": matrix_pass(gram, None, sparse=True),
    "RBF tiles": rbf_tiles,
    "RBF matvec": rbf_matvec,
    "KMM projection": projection,
    "WPU fit": classifier(pufast.WPUClassifier),
    "uPU fit": classifier(pufast.UPUClassifier),
    "nnPU fit": classifier(pufast.NNPUClassifier),
    "PUSB fit": classifier(pufast.PUSBClassifier),
    "SAR-PU fit": classifier(pufast.SARPUClassifier),
    "PGPU fit": classifier(pufast.PGPUClassifier),
    "KMM fit": density_ratio(KMM),
    "uLSIF fit": density_ratio(ULSIF),
    "KLIEP fit": density_ratio(KLIEP),
    "exact KMM fit": density_ratio(KMM, solver="exact", tol=1e-15, max_iter=EXACT_STEPS),
}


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


def time_on_gpu(work, torch, **options):
    """A `Timing` for each run on the GPU. Each ends by waiting for the whole device."""
    with use_backend("cuda", None) as gpu:

        def timed(call):
            call()  # CuPy compiles its kernels on first use, which can outlast the time allowed
            return harness.measure(
                lambda: (call(), gpu.xp.cuda.Device().synchronize())[0], **options
            )

        def round_trip():
            return gpu.to_host(work.ours(gpu, *map(gpu.to_device, work.arrays))())

        timings = {"GPU with transfer": timed(round_trip)}
        arrays = [gpu.to_device(array) for array in work.arrays]
        timings["GPU"] = timed(work.ours(gpu, *arrays))
        if work.plain:
            timings["CuPy"] = timed(work.plain(gpu.xp, *arrays))
        if work.plain and torch and not scipy.sparse.issparse(work.arrays[0]):
            gpu.xp.get_default_memory_pool().free_all_blocks()
            timings["PyTorch"] = timed(work.plain(torch, *map(torch.from_dlpack, arrays)))
            torch.cuda.empty_cache()
    return timings


def compare(work, gpu, torch=None, **options):
    """The seconds of each run, and how far its answer is from the CPU's, as a share of that."""
    cpu = select_backend("cpu", None)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", f".*in {EXACT_STEPS} iterations", ConvergenceWarning)
        timings = {"CPU": harness.measure(work.ours(cpu, *work.arrays), **options)}
        try:
            timings |= time_on_gpu(work, torch, **options) if gpu else {}
        except (MemoryError, getattr(torch, "OutOfMemoryError", MemoryError)) as error:
            print(f"  not run on the GPU: {error}", file=sys.stderr)
    answers = {run: work.answer(timing.result) for run, timing in timings.items()}
    size = np.abs(answers["CPU"]).max()
    errors = {run: np.abs(answer - answers["CPU"]).max() / size for run, answer in answers.items()}
    return {run: timing.seconds for run, timing in timings.items()}, errors


def wins_from(seconds, run):
    """The least size from which ``run`` beats the CPU at every size measured."""
    sizes = [rows for rows, times in seconds.items() if run in times]
    winning = None
    for rows in sorted(sizes, reverse=True):
        if seconds[rows][run] >= seconds[rows]["CPU"]:
            break
        winning = rows
    return "" if not sizes else f"{winning:,} rows" if winning else "no size measured"


def peak_bandwidth():
    """Bytes a second: two transfers in each cycle of the memory's clock, which is in kHz."""
    attributes = select_backend("cuda", 1).xp.cuda.Device().attributes
    return 2e3 * attributes["MemoryClockRate"] * attributes["GlobalMemoryBusWidth"] / 8


def run(names, sizes, exact_sizes, gpu, torch=None, **options):
    """The table of times, the table of sizes from which the GPU wins, and a plot for each work."""
    seconds, lines = {name: {} for name in names}, {}
    for rows in sorted({*sizes, *exact_sizes}):
        for name in names:
            if rows not in (exact_sizes if name == "exact KMM fit" else sizes):
                continue
            work = WORK[name](rows)
            times, errors = compare(work, gpu, torch, **options)
            seconds[name][rows] = times
            line = [name, f"{rows:,}", *(format_figure(times.get(run)) for run in RUNS)]
            if "GPU" in times:
                share = work.bytes_read / times["GPU"] / peak_bandwidth()
                line += [f"{times['CPU'] / times['GPU']:.3g}×", f"{share:.0%}" if share else ""]
                line += [f"{errors['GPU']:.0e}", f"{errors['CuPy']:.0e}" if work.plain else ""]
            lines[name, rows] = line + [""] * (11 - len(line))
            print("  " + " | ".join(filter(None, line)), file=sys.stderr)
        table.cache_clear()

    header = ["Work", "Rows", *RUNS, "CPU over GPU", "Of peak bandwidth"]
    header += ["GPU's difference", "CuPy's difference"]
    items = [Table(header, [lines[name, rows] for name in names for rows in seconds[name]])]
    if gpu:
        wins = [[name, *(wins_from(seconds[name], run) for run in RUNS[1:3])] for name in names]
        items.append(Table(["Work", *RUNS[1:3]], wins, "The GPU is faster than the CPU from:"))
    for name, by_size in seconds.items():
        points = {run: [(n, t[run]) for n, t in by_size.items() if run in t] for run in RUNS}
        curves = {run: tuple(zip(*pairs, strict=True)) for run, pairs in points.items() if pairs}
        items.append(
            Plot(f"gpu-{name.lower().replace(' ', '-')}", name, "Rows", {"Seconds": curves})
        )
    return items


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*", help="parts of: " + ", ".join(WORK))
    parser.add_argument("--rows", nargs="+", type=int, default=ROWS, metavar="N")
    parser.add_argument("--exact-rows", nargs="+", type=int, default=EXACT_ROWS, metavar="N")
    parser.add_argument("--plots", type=Path, default=harness.ROOT / "build" / "gpu-plots")
    options = parser.parse_args()
    names = [name for name in WORK if any(word in name for word in options.words or [""])]
    if not names:
        parser.error("no such work. There is: " + ", ".join(WORK))
    gpu = has_gpu()
    torch = cuda_torch() if gpu else None
    items = run(names, options.rows, options.exact_rows, gpu, torch)

    print(f"\n{harness.markdown(items)}\n\n{harness.describe_machine()}\nCUDA: {describe_cuda()}")
    if not gpu:
        print("There is no GPU to use, so only the CPU half ran.")
    elif not torch:
        print("PyTorch with CUDA is not installed, so it was left out.")
    if not harness.version("matplotlib"):
        sys.exit("The plots need matplotlib: pip install matplotlib")
    options.plots.mkdir(parents=True, exist_ok=True)
    for plot in (item for item in items if isinstance(item, Plot)):
        report.draw(plot, options.plots)
    print(f"The plots are in {options.plots}")


if __name__ == "__main__":
    main()

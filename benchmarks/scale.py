"""Time and memory as the rows grow to millions."""

import os
import shutil
import tempfile
from functools import partial
from itertools import pairwise

import numpy as np

import harness
import problems
from harness import Plot, Row, Suite, Unavailable, footprint, format_figure, measure, within
from problems import METHODS, Problem, classifier

suite = Suite("Scale")
run = suite.run

LINEAR_ROWS = (10_000, 100_000, 1_000_000, 10_000_000)
LINEAR_COLUMNS = 100
KERNEL_ROWS = (10_000, 100_000, 1_000_000)
KERNEL_COLUMNS = 20
# Resident memory moves in steps of up to 2 MB, so growth is measured from no less than this.
RESOLUTION = 2e6


def cost(call):
    """The footprint of a call, with the best time of at least two runs unless it is long."""
    used = footprint(call)
    seconds = measure(call, budget=1).seconds if used.seconds < 10 else used.seconds
    return harness.Footprint(used.bytes, min(seconds, used.seconds), used.result)


def head(problem, n_rows):
    return Problem(problem.X[:n_rows], problem.y[:n_rows], problem.X_test, problem.y_test)


def fit_call(method, problem, **options):
    model = classifier(method, prior=problem.prior, **options)
    return partial(model.fit, problem.X, problem.labels)


def memory_row(work, used, beside, size, factor, answer):
    answer = f"{format_figure(used.seconds)}, {answer}"
    return Row(f"{work}: added memory", used.bytes, beside, size, within(factor), answer, unit="B")


def growth_rows(name, sizes, costs):
    """The steepest tenfold step in time, and in memory."""
    times = [used.seconds for used in costs]
    memories = [max(used.bytes, RESOLUTION) for used in costs]
    for quantity, unit, values in [("time", "s", times), ("memory", "B", memories)]:
        steps = pairwise(zip(sizes, values, strict=True))
        (few, small), (many, large) = max(steps, key=lambda step: step[1][1] / step[0][1])
        work = f"{name}, {many:,} rows: {quantity}"
        yield Row(work, large, f"{few:,} rows", small, within(12), unit=unit)


def growth_plot(name, title, sizes, costs):
    times = {key: (sizes, [used.seconds for used in c]) for key, c in costs.items()}
    memories = {
        key: (sizes, [max(used.bytes, RESOLUTION) / 1e6 for used in c]) for key, c in costs.items()
    }
    return Plot(name, title, "Rows", {"Fit time (s)": times, "Added memory (MB)": memories})


def input_size():
    size = 4 * LINEAR_ROWS[-1] * LINEAR_COLUMNS
    if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 2 * size:
        raise Unavailable(f"needs {format_figure(2 * size, 'B')} of memory")
    return size


@suite.case
def ten_million_rows():
    """Each linear method on up to ten million rows of 100 Gaussian float32 columns. The rows grow
    tenfold at each step from 10,000 up, and the tables show the step where the cost grew most.
    Memory under 2 MB counts as 2 MB."""
    size = input_size()
    whole = problems.dense(LINEAR_ROWS[-1], LINEAR_COLUMNS, np.float32)
    parts = [head(whole, n_rows) for n_rows in LINEAR_ROWS]
    costs = {}
    for method in METHODS:
        costs[method] = [cost(fit_call(method, part)) for part in parts]
        used = costs[method][-1]
        work = f"{method}, {LINEAR_ROWS[-1]:,} rows"
        yield memory_row(work, used, "the input", size, 0.25, whole.describe(used.result))
    for method in METHODS:
        yield from growth_rows(method, LINEAR_ROWS, costs[method])
    yield growth_plot("scaling", "Linear models, 100 float32 columns", LINEAR_ROWS, costs)


@suite.case
def memory_map():
    """The same ten million rows in a read-only memory map. Its pages are read once beforehand, so
    they count as input."""
    size = input_size()
    if shutil.disk_usage(tempfile.gettempdir()).free < 1.2 * size:
        raise Unavailable(f"needs {format_figure(1.2 * size, 'B')} of temporary disk space")
    with tempfile.TemporaryFile() as file:  # has no name, so a killed run leaves nothing behind
        create = partial(np.memmap, file, mode="w+")
        problem = problems.dense(LINEAR_ROWS[-1], LINEAR_COLUMNS, np.float32, allocate=create)
        problem.X.flush()
        problem.X = np.memmap(file, np.float32, "r", shape=problem.X.shape)
        problem.X[:, 0].sum()
        for method in METHODS:
            used = footprint(fit_call(method, problem))
            answer = problem.describe(used.result)
            yield memory_row(f"{method}, memory map", used, "the input", size, 0.25, answer)


@suite.case
def million_rows_with_kernels():
    """Default settings on up to a million rows of 20 Gaussian float64 columns. For the density
    ratios the target has as many rows again, shifted by 0.5 in one column, and the error is the
    root mean square distance from the true ratio."""
    from pufast.density_ratio import KMM, ULSIF

    whole = problems.dense(KERNEL_ROWS[-1], KERNEL_COLUMNS)
    target = np.random.default_rng(2).standard_normal(whole.X.shape)
    target[:, 0] += 0.5
    truth = np.exp(0.5 * whole.X[:, 0] - 0.125)
    costs, answers = {}, {}
    for name, estimator in {"KMM": KMM, "uLSIF": ULSIF}.items():
        fit = estimator(random_state=0).fit
        costs[name] = [cost(partial(fit, whole.X[:n], target[:n])) for n in KERNEL_ROWS]
        error = np.sqrt(np.mean((costs[name][-1].result.weights_ - truth) ** 2))
        answers[name] = f"error {error:.3f} (uniform weights {truth.std():.3f})"
    for method in ("uPU", "PGPU"):
        name = f"{method}, rbf"
        costs[name] = [cost(fit_call(method, head(whole, n), model="rbf")) for n in KERNEL_ROWS]
        answers[name] = whole.describe(costs[name][-1].result)
    for name, answer in answers.items():
        work = f"{name}, {KERNEL_ROWS[-1]:,} rows"
        yield memory_row(work, costs[name][-1], "a set limit", 2e9, 1, answer)
    for name in costs:
        yield from growth_rows(name, KERNEL_ROWS, costs[name])
    yield growth_plot("kernel-scaling", "Kernel models, 20 float64 columns", KERNEL_ROWS, costs)


@suite.case
def wide_data():
    """A dense 2,000 × 20,000 float64 table, for which a matrix of columns by columns would take
    3.2 GB."""
    rng = np.random.default_rng(0)
    y = (rng.random(3000) < 0.3) * 1
    X = rng.standard_normal((len(y), 20_000))
    X[:, :1000] += 0.5 * y[:, None]
    problem = Problem(X[:2000], y[:2000], X[2000:], y[2000:])
    for method in METHODS:
        used = footprint(fit_call(method, problem))
        answer = problem.describe(used.result)
        yield memory_row(f"{method}, wide", used, "the input", problem.X.nbytes, 1, answer)


if __name__ == "__main__":
    suite.main()

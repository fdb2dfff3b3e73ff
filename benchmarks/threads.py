"""Threads must never make a fit slower: the default beside ``n_jobs=1``, where they might."""

import multiprocessing
import os
import subprocess
import sys
from contextlib import ExitStack
from functools import partial

import numpy as np
from joblib.externals.loky import get_reusable_executor
from sklearn.model_selection import GridSearchCV

import harness
import problems
from harness import Row, Suite, Unavailable, measure, within
from problems import METHODS, classifier

suite = Suite("Threads")
run = suite.run

# Two timings of the very same work differ by up to a tenth.
NO_SLOWER = within(1.1)


def fit_all(problem, n_jobs=None, before=lambda: None):
    models = []
    for method in METHODS:
        before()
        model = classifier(method, prior=problem.prior, n_jobs=n_jobs)
        models.append(model.fit(problem.X, problem.labels))
    return models


def beside_one_thread(work, problem, fit, rounds=2):
    """``fit(n_jobs)`` gives models. The two settings take turns, so that drift hits both."""
    timings = {None: [], 1: []}
    for _ in range(rounds):
        for n_jobs, found in timings.items():
            found.append(measure(partial(fit, n_jobs), repeats=20, budget=0.8))
    ours, serial = (min(found, key=lambda timing: timing.seconds) for found in timings.values())

    def quality(models):
        return f"mean accuracy {np.mean([problem.accuracy(model) for model in models]):.2%}"

    answers = quality(ours.result), quality(serial.result)
    return Row(work, ours.seconds, "`n_jobs=1`", serial.seconds, NO_SLOWER, *answers)


def medium():
    return problems.dense(30_000, 50)


@suite.case
def small_tables():
    """All six methods in a row, on 20 Gaussian columns. A tenth is allowed for noise, here and
    below."""
    for n_rows in (200, 2000, 20_000):
        problem = problems.dense(n_rows, 20)
        yield beside_one_thread(f"{n_rows:,} rows", problem, partial(fit_all, problem))


@suite.case
def grid_search():
    """uPU on 30,000 × 50, with 8 penalties and 5 folds, in worker processes."""
    problem = medium()

    def search(n_jobs):
        model = classifier("uPU", prior=problem.prior, n_jobs=n_jobs)
        grid = GridSearchCV(model, {"alpha": np.logspace(-4, -1, 8)}, n_jobs=-1)
        return [grid.fit(problem.X, problem.labels)]

    search(None)
    yield beside_one_thread("Inside `GridSearchCV(n_jobs=-1)`", problem, search)
    get_reusable_executor().shutdown()


@suite.case
def beside_blas():
    """All six on 30,000 × 50, each straight after a NumPy product whose threads still spin."""
    problem, square = medium(), np.ones((300, 300))
    fit = partial(fit_all, problem, before=lambda: square @ square)
    yield beside_one_thread("Between BLAS calls", problem, fit)


def _on_one_core():
    problem = medium()
    fit_all(problem)
    core = min(os.sched_getaffinity(0))
    for thread in os.listdir("/proc/self/task"):
        os.sched_setaffinity(int(thread), {core})
    return beside_one_thread("Confined to one core", problem, partial(fit_all, problem))


@suite.case
def short_of_cores():
    """All six on 30,000 × 50 with less processor time than pufast counts on: while another process
    keeps each core busy, and confined to one core after its threads have started. A container's
    quota is the easier case, since pufast reads it and starts fewer threads; it is not timed."""
    problem = medium()
    with ExitStack() as stack:
        for _ in range(harness.CORES):
            spin = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", spin])).kill)
        row = beside_one_thread("Every core busy", problem, partial(fit_all, problem))
    yield row
    if sys.platform != "linux":
        raise Unavailable("confining a process to one core needs Linux")
    yield harness.in_child(_on_one_core)


def _timed_fits():
    problem = medium()
    timing = measure(partial(fit_all, problem))
    return timing.seconds, np.array([model.coef_ for model in timing.result])


@suite.case
def forked_child():
    """All six on 30,000 × 50 in a child forked after its parent has fitted. The coefficients must
    be the same, bit for bit."""
    seconds, coef = _timed_fits()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        child_seconds, child_coef = pool.apply_async(_timed_fits).get(timeout=120)
    same = np.array_equal(coef, child_coef)
    answer = "the same coefficients" if same else "other coefficients"
    yield Row(
        "In a forked child", child_seconds, "the parent", seconds, NO_SLOWER, answer, sound=same
    )


if __name__ == "__main__":
    suite.main()

"""Threads must never make a fit slower: the default beside ``n_jobs=1``, where they might."""

import math
import multiprocessing
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial

import numpy as np
from joblib.externals.loky import get_reusable_executor
from sklearn.model_selection import GridSearchCV

import harness
import problems
from harness import Row, Suite, Timing, Unavailable, within
from problems import METHODS, classifier
from pufast._utils import quota as _quota
from quota import under_quota

suite = Suite("Threads")
run = suite.run

# Two timings of the very same work differ by up to a tenth.
NO_SLOWER = within(1.1)
TURNS = 31


def fit_all(problem, n_jobs=None, before=lambda: None):
    models = []
    for method in METHODS:
        before()
        model = classifier(method, prior=problem.prior, n_jobs=n_jobs)
        models.append(model.fit(problem.X, problem.labels))
    return models


def timed(call, *arguments):
    start = time.perf_counter()
    result = call(*arguments)
    return Timing(time.perf_counter() - start, result)


def in_turns(first, second):
    """The median `Timing` that each call returns. They take turns, so that drift hits both."""
    calls, timings = (first, second), ([], [])
    for call in calls:
        call()
    for turn in range(TURNS):
        for side in (turn % 2, 1 - turn % 2):
            timings[side].append(calls[side]())
    return [sorted(found, key=lambda timing: timing.seconds)[TURNS // 2] for found in timings]


def beside_one_thread(work, problem, fit):
    """``fit(n_jobs)`` gives models."""
    ours, serial = in_turns(partial(timed, fit, None), partial(timed, fit, 1))

    def quality(models):
        return f"mean accuracy {np.mean([problem.accuracy(model) for model in models]):.2%}"

    answers = quality(ours.result), quality(serial.result)
    return Row(work, ours.seconds, "`n_jobs=1`", serial.seconds, NO_SLOWER, *answers)


@cache
def medium():
    return problems.dense(30_000, 50)


@suite.case
def small_tables():
    """All six methods in a row, on 20 Gaussian columns. Here and below, the two sides take 31
    turns each, a time is their median, and a tenth is allowed for noise."""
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
    keeps each core busy, and confined to one core after its threads have started."""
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


def _with_quota():
    return beside_one_thread("", medium(), partial(fit_all, medium()))


@suite.case
def cpu_quota():
    """All six on 30,000 × 50 under a quota of processor time, as in a container. The quota is real
    if the benchmark already runs under one, or may make a cgroup of its own. Otherwise the child
    process is stopped and continued by signals, and reads its quota from mock files."""
    if sys.platform != "linux":
        raise Unavailable("a CPU quota needs Linux")
    own = _quota.cpu_quota()
    for cores in [own] if own < math.inf else [harness.CORES / 2, harness.CORES * 3 / 4]:
        row, kind = under_quota(_with_quota, cores)
        yield replace(row, work=f"A quota of {cores:g} core{'s' * (cores != 1)} ({kind})")


def _timed_fits():
    return timed(lambda: np.array([model.coef_ for model in fit_all(medium())]))


@suite.case
def forked_child():
    """All six on 30,000 × 50 in a child forked after its parent has fitted. The coefficients must
    be the same, bit for bit."""
    _timed_fits()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        child, parent = in_turns(lambda: pool.apply_async(_timed_fits).get(120), _timed_fits)
    same = np.array_equal(child.result, parent.result)
    answer = "the same coefficients" if same else "other coefficients"
    yield Row(
        *("In a forked child", child.seconds, "the parent", parent.seconds, NO_SLOWER, answer),
        sound=same,
    )


if __name__ == "__main__":
    suite.main()

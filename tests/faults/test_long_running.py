"""A server's life: fits in several threads at once, and fit after fit."""

import ctypes
import gc
import os
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import pufast
from faults.cases import EVERY, Case, advice_is_expected, apart, each
from pufast.density_ratio import KLIEP, KMM, ULSIF

pytestmark = advice_is_expected


def classify(make, X, s, **options):
    return make(**options).fit(X, s).predict_proba(X)


def weigh(make, X, s, **options):
    return make(random_state=0, n_components=16, **options).fit(X, X[s == 1]).predict(X)


def estimate(X, s, **options):
    return pufast.estimate_prior(X, s, random_state=0, **options).interval


JOBS = [
    *(partial(classify, make) for make in EVERY),
    *(partial(weigh, make) for make in (KMM, ULSIF, KLIEP)),
    estimate,
]


def test_different_fits_at_once_give_the_bits_that_each_gives_alone():
    X, s, _ = apart(300)
    X.flags.writeable = s.flags.writeable = False

    def run(job):
        return job(X, s, n_jobs=2)

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(run, JOBS))
    for job, result in zip(JOBS, together, strict=True):
        assert_array_equal(result, run(job), err_msg=str(job))


@each([Case(pufast.UPUClassifier, model) for model in ("linear", "rbf", "trees")])
def test_one_model_answers_several_threads(make):
    """The tables are long enough for the callers to compete for the kernels' own threads."""
    model, X = make(n_jobs=2).fit(*apart()[:2]), apart(60_000)[0]
    parts, start = [X[at:] for at in range(4)], threading.Barrier(4)

    def answer(part):
        start.wait(60)
        return model.feature_importances_, model.decision_function(part)

    with ThreadPoolExecutor(4) as pool:
        for part, (shares, scores) in zip(parts, list(pool.map(answer, parts)), strict=True):
            assert_array_equal(scores, model.decision_function(part))
            assert_array_equal(shares, model.feature_importances_)


@each(EVERY)
def test_the_training_rows_are_let_go_without_waiting_for_the_collector(make):
    X, s, _ = apart(600)
    rows = weakref.ref(X)
    gc.disable()
    try:
        model = make().fit(X, s)
        del X
        assert rows() is None, model
    finally:
        gc.enable()


class _Heap(ctypes.Structure):
    """glibc's ``struct mallinfo2``."""

    _fields_ = [(f"count{at}", ctypes.c_size_t) for at in range(10)]


def held():
    """Bytes that malloc has out, to C++ and NumPy too; Python's own blocks; and open files."""
    gc.collect()
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    heap = ctypes.CDLL(None).mallinfo2
    heap.restype = _Heap
    found = heap()
    return np.array(
        [found.count4 + found.count7, sys.getallocatedblocks(), len(os.listdir("/dev/fd"))]
    )


@pytest.mark.skipif(not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="needs glibc 2.33")
def test_a_thousand_fits_leak_nothing():
    X, s, _ = apart(80)
    tables = X, scipy.sparse.csr_matrix(X), X.astype(np.float32)
    quick = [partial(classify, Case(pufast.UPUClassifier, model)) for model in ("linear", "rbf")]
    jobs = JOBS + quick * ((330 - len(JOBS)) // 2 + 1)

    def fit(count):
        for at in range(count):
            jobs[at % len(jobs)](tables[at % len(jobs) % 3], s)

    fit(len(JOBS) + 6)  # every job once on its table, which fills the caches
    for _ in range(2):  # the allocators' own caches level off, and a leak would not
        before = held()
        fit(1000)
        if ((grown := held() - before) < [32_000, 500, 1]).all():
            return
    pytest.fail(f"1,000 fits kept these bytes, Python blocks and open files: {grown}")

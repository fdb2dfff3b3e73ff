import os
import subprocess
import sys

import pytest

from pufast._utils.openmp import cores_are_free

FIT = """
import os, numpy as np, pufast, scipy.sparse
from pufast._models import fold_booster
from pufast._utils import openmp
fold_booster._VALUES_A_THREAD = 1
X = np.random.default_rng(0).normal(size=(3000, 4))
s = (X[:, 0] > 0) & (np.arange(3000) % 2 == 0)
objective, counts = fold_booster._Rounds.__call__, []

def counting(*arguments):
    counts.append(len(os.listdir("/proc/self/task")))
    return objective(*arguments)

def fit(table, free):
    openmp.cores_are_free = lambda threads: free
    counts.clear()
    model = pufast.UPUClassifier(model="trees", prior=0.5, n_jobs=3, random_state=0, tol=0.01)
    return model.fit(table, s).decision_function(table), counts[-1]

fold_booster._Rounds.__call__ = counting
for table in (X, scipy.sparse.csr_matrix(X)):
    (alone, fewer), (in_a_team, more) = fit(table, False), fit(table, True)
    assert more >= fewer + 2, (fewer, more)
    assert (alone == in_a_team).all()
"""


def test_on_busy_cores_lightgbm_starts_no_team_and_grows_the_same_trees():
    pytest.importorskip("lightgbm")
    environment = {**os.environ, "OMP_WAIT_POLICY": "passive"}
    subprocess.run([sys.executable, "-c", FIT], check=True, timeout=200, env=environment)


def test_threads_that_share_a_core_do_not_find_it_free():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert not cores_are_free(3)
    finally:
        os.sched_setaffinity(0, allowed)

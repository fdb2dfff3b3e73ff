"""How often X is read when none of it can be kept."""

import dask.array as da
import numpy as np
import pytest

import pufast.dask
from problems import logistic_problem
from pufast._backend import HOST
from pufast._backend.matrix import GramPass, ProductPass, RiskPass
from pufast._backend.objectives import RowObjective
from pufast.dask._backend import ClusterBackend
from pufast.dask._cluster import Cluster
from pufast.dask._reading import Input


@pytest.fixture
def counted(monkeypatch):
    """Makes a Dask array of a table, and a list that gets an entry each time that is read."""
    monkeypatch.setattr("pufast.dask._cluster.Cluster.room", lambda _: 0)

    def make(X):
        reads = []
        rows = da.from_array(X, -1).map_blocks(lambda x: reads.append(1) or x, meta=X[:0])
        return rows, reads

    return make


def test_many_passes_and_many_scores_take_one_read_each(counted, monkeypatch):
    problem, backend = logistic_problem(300), ClusterBackend(1)
    X, reads = counted(problem.X)
    table = Input(Cluster(None, None), X, "X")
    matrix, here = backend.matrix(table.numbers()), HOST.matrix(problem.X)
    coef, label = np.random.default_rng(0).normal(size=(3, 5)), problem.s * 1.0

    def passes(label):
        risk = RiskPass(RowObjective("logistic", (1.0, 0.0, 2.0)), coef[:1], label)
        return [risk, GramPass(label), ProductPass(label[None], coef[1:2])]

    reads.clear()
    found = matrix.together(passes(table.spread(label)))
    assert len(reads) == 1
    for ours, theirs in zip(found, here.together(passes(label)), strict=True):
        np.testing.assert_allclose(ours.values, theirs.values)
        np.testing.assert_allclose(ours.parts, theirs.parts)
    monkeypatch.setattr("pufast.dask._cluster.Cluster.room", lambda _: 10**6)
    scores = [*map(backend.collect, matrix.scores_of_each(coef))]
    np.testing.assert_allclose(scores, here.scores_of_each(coef))
    assert len(reads) == 2


@pytest.mark.parametrize(
    ("classifier", "most"), [(pufast.NNPUClassifier, 8), (pufast.SARPUClassifier, 15)]
)
def test_the_reads_of_a_fit(classifier, most, counted):
    problem = logistic_problem(60_000)
    X, reads = counted(problem.X)
    model = pufast.dask.fit(classifier(prior=problem.prior), X, problem.s)
    assert len(reads) <= most
    local = classifier(prior=problem.prior).fit(problem.X, problem.s)
    assert model.n_iter_ == local.n_iter_
    np.testing.assert_allclose(model.coef_, local.coef_, atol=1e-9)


def test_many_labels_share_all_reads_but_that_of_the_starting_sample(counted):
    problem, counts = logistic_problem(60_000), []
    for labels in 1, 6:
        X, reads = counted(problem.X)
        Y = problem.y[:, None] * (np.random.default_rng(0).random((60_000, labels)) < 0.4)
        many = pufast.MultiLabelPUClassifier(estimator=pufast.NNPUClassifier(), prior=0.4)
        pufast.dask.fit(many, X, Y)
        counts.append(len(reads))
    assert counts[1] <= counts[0] + 5

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist

from pufast._backend.cpu import CpuBackend
from pufast._models.centres import draw_positions
from pufast._models.nystrom import Nystrom

BACKEND = CpuBackend(2)


def fit(table, n_components=100, gamma=None, **options):
    rng = np.random.default_rng(0)
    return Nystrom.fit(BACKEND, table, gamma=gamma, n_components=n_components, rng=rng, **options)


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, scipy.sparse.csr_matrix])
def test_features_on_all_rows_reproduce_the_kernel(form):
    X, scale = np.random.default_rng(0).normal(size=(62, 5)) + 1e6, np.arange(1.0, 6)
    model = fit(form(X), scale=scale)
    features = model.features(BACKEND, form(X))
    scaled = (X - 1e6) * scale
    assert_allclose(model.gamma, 1 / np.median(pdist(scaled, "sqeuclidean")))
    expected = np.exp(-model.gamma * cdist(scaled, scaled, "sqeuclidean"))
    assert_allclose(features @ features.T, expected, atol=1e-9)


@pytest.mark.parametrize(("columns", "tolerance"), [(2, 1e-2), (30, 1e-3)])
def test_scores_are_features_times_coef_in_float32_too(columns, tolerance):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40_000, columns))
    model = fit(X, 200)
    features = model.features(BACKEND, X)
    coef = rng.normal(size=features.shape[1])
    scores = model.scores(BACKEND, X, coef)
    assert features.dtype == np.float32
    assert_allclose(features @ coef, scores, atol=tolerance)
    assert model.scores(BACKEND, X[7:8], coef)[0] == scores[7]


def test_repeated_rows_add_no_features():
    X = np.repeat(np.eye(3), 50, axis=0)
    assert fit(X).features(BACKEND, X).shape == (150, 3)
    assert fit(X[:50]).features(BACKEND, X).shape == (150, 1)


def test_weights_count_as_repeated_rows():
    rng = np.random.default_rng(0)
    X, weight = rng.normal(size=(30, 4)), rng.integers(4, size=30)
    weighted, repeated = fit(X, weight=weight.astype(float)), fit(X.repeat(weight, axis=0))
    assert weighted.gamma == repeated.gamma
    first, second = weighted.features(BACKEND, X), repeated.features(BACKEND, X)
    assert_allclose(first @ first.T, second @ second.T, atol=1e-9)


def test_a_weighted_draw_estimates_sums_without_bias():
    rng, weight = np.random.default_rng(0), np.repeat([0.0, 1, 5, 400], [50, 100, 100, 1])
    totals = np.zeros(len(weight))
    for _ in range(1000):
        positions, mass = draw_positions(BACKEND, len(weight), 40, rng, weight)
        totals[positions] += mass / 1000
    assert_allclose(np.add.reduceat(totals, [0, 50, 150, 250]), [0, 100, 500, 400], rtol=0.05)

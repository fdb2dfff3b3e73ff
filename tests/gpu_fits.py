"""A small problem, and the comparison of a fit on the GPU with the same fit on the CPU."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import clone

PRIOR = 0.38


def problem(n=300, width=4):
    """Rows with zeros and a column far from the origin, and labels."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, width)) * (rng.random((n, width)) < 0.8)
    positive = rng.random(n) < expit(X[:, :3] @ [3, -2, 1] - 1)
    X[:, -1] += 1e4
    return X, (positive & (rng.random(n) < 0.5)).astype(int)


def assert_same_fit(gpu, model, X, y, tolerance=1e-5, **per_row):
    """Fits ``model`` to host arrays and to their copies on the GPU, and returns the second."""
    model.set_params(random_state=0)
    expected = clone(model).fit(X, y, **per_row)
    table, labels = gpu.to_device(X), gpu.to_device(y)
    model.fit(table, labels, **{name: gpu.to_device(value) for name, value in per_row.items()})

    scores = expected.decision_function(X)
    close = {"rtol": tolerance, "atol": tolerance * np.abs(scores).max()}
    assert scores.std() > 0.01
    assert_allclose(model.decision_function(table).get(), scores, **close)
    assert_allclose(model.decision_function(X), scores, **close)
    assert_allclose(model.predict_proba(table).get(), expected.predict_proba(X), **close)
    clear = np.abs(scores) > 2 * close["atol"]
    assert_array_equal(model.predict(table).get()[clear], expected.predict(X)[clear], strict=True)
    assert model.score(table, labels) == pytest.approx(expected.score(X, y), abs=1e-3)
    assert b"cupy" not in pickle.dumps(model)
    return model


def name_of(model):
    return "".join(repr(model).split())


def samples():
    rng = np.random.default_rng(0)
    return rng.normal(size=(120, 2)), rng.normal(0.4, 0.8, size=(90, 2))

"""`risk_and_gradient` with a column of coefficients for each problem."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pufast._backend.objectives import LOSSES
from pufast._backend.reference.passes import dense, loss
from pufast.ops import risk_and_gradient
from strategies import rngs, tables

RNG = np.random.default_rng(0)
X, Y, COEF = RNG.normal(size=(40, 3)), RNG.integers(2, size=(40, 2)), RNG.normal(size=(3, 2))


def by_formula(X, y, coef, intercept, prior, weight, name, non_negative, scenario):
    z = X @ coef + intercept
    plus, minus = loss(name, z)[:2], loss(name, -z)[:2] * [[1], [-1]]
    labeled, population = (
        side / (side.sum() or 1)
        for side in (weight * y, weight * (1 - y * (scenario != "censoring")))
    )
    positive, negative = prior * labeled * plus, (population - prior * labeled) * minus
    terms = positive if non_negative and negative[0].sum() < 0 else positive + negative
    return terms[0].sum(), terms[1] @ X, terms[1].sum()


@given(
    tables(),
    rngs,
    st.sampled_from([2, 5, 33]),
    st.sampled_from(LOSSES),
    st.booleans(),
    st.sampled_from(["censoring", "case-control"]),
)
def test_each_problem_follows_the_formula(table, rng, count, name, non_negative, scenario):
    n, d = table.shape
    if d == count:
        count += 1
    coef, intercept = rng.normal(size=(d, count)) / np.sqrt(d), rng.normal(size=count)
    y = rng.random((n, count)) < rng.choice([0, 0.3, 1], count)  # so some lack a side
    weight, prior = rng.integers(3, size=(n, count)), rng.uniform(0.05, 0.95, count)
    y, weight, prior = (each[..., 0] if rng.random() < 0.3 else each for each in (y, weight, prior))
    weight.flat[0] = 1
    options = {"loss": name, "non_negative": non_negative, "scenario": scenario}
    found = risk_and_gradient(
        table, y, coef, intercept, prior=prior, sample_weight=weight, **options
    )
    assert [each.shape for each in found] == [(count,), (d, count), (count,)]
    y, weight = (np.broadcast_to(each.reshape(n, -1), (n, count)) for each in (y, weight))
    for at, own in enumerate(np.broadcast_to(prior, count)):
        given = dense(table), y[:, at], coef[:, at], intercept[at], own, weight[:, at]
        for actual, expected in zip(found, by_formula(*given, *options.values()), strict=True):
            assert_allclose(actual[..., at], expected, atol=1e-4 if table.dtype == "f4" else 1e-10)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("unit", [None, 1e-60, 1.0, 1e60])
def test_many_logistic_risks_of_floats(unit):
    table, coef = RNG.normal(size=(1003, 21)).astype("f4"), 4 * RNG.normal(size=(21, 19))
    y, weight = RNG.random((1003, 19)) < 0.2, RNG.random(1003) if unit else np.ones(1003)
    found = risk_and_gradient(table, y, coef, 1.0, prior=0.4, sample_weight=unit and unit * weight)
    for at in range(19):
        given = dense(table), y[:, at], coef[:, at], 1.0, 0.4, weight
        expected = by_formula(*given, "logistic", False, "censoring")
        for actual, value in zip(found, expected, strict=True):
            assert_allclose(actual[..., at], value, atol=1e-5)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        pd.DataFrame,
        scipy.sparse.csr_matrix,
        np.ndarray.tolist,
        lambda Y: 2.0 * Y - 1,
    ],
)
def test_any_form_of_labels_gives_what_single_calls_do(form):
    found = risk_and_gradient(X, form(Y), COEF, 0.5, prior=[0.7, 0.8])
    for at, prior in enumerate([0.7, 0.8]):
        alone = risk_and_gradient(X, Y[:, at], COEF[:, at], 0.5, prior=prior)
        for actual, expected in zip(found, alone, strict=True):
            assert_allclose(actual[..., at], expected, atol=1e-13)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"coef": COEF.T}, "a row for each column of X"),
        ({"coef": COEF * np.nan}, "coef contains NaN"),
        ({"intercept": np.zeros(3)}, "intercept is for 3"),
        ({"intercept": [0, np.inf]}, "intercept=inf"),
        ({"prior": [0.5]}, "prior is for 1"),
        ({"prior": [0.5, 1.5]}, "prior=1.5"),
        ({"y": Y[:, :1]}, "y is for 1"),
        ({"y": Y[1:]}, "40 rows, but y has 39"),
        ({"y": 3 * Y}, "y holds 3"),
        ({"sample_weight": -Y}, "column 0 of sample_weight is -1"),
        ({"X": np.where(X > 2, np.nan, X)}, "X contains NaN"),
    ],
)
def test_bad_input_is_named(changes, message):
    given = {"X": X, "y": Y, "coef": COEF, "intercept": [0, 0], "prior": 0.6}
    with pytest.raises(ValueError, match=message):
        risk_and_gradient(**given | changes)

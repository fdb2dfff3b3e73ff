import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from problems import pu_risks
from pufast._backend.objectives import LOSSES
from pufast.ops import risk_and_gradient
from strategies import rngs, tables

scenarios = st.sampled_from(["censoring", "case-control"])


@pytest.mark.parametrize("loss", LOSSES)
@given(tables(rows=st.integers(4, 70)), rngs, scenarios, st.booleans(), st.booleans())
def test_matches_the_definition_and_its_finite_differences(
    loss, table, rng, scenario, non_negative, weighted
):
    n, d = table.shape
    X = (table.toarray() if scipy.sparse.issparse(table) else table).astype(float)
    s = rng.permutation(np.arange(n) < max(1, n // 6)).astype(int)
    weight = rng.uniform(0.5, 1, n) if weighted else None
    theta = np.append(rng.normal(size=d) / np.sqrt(d) + X[s == 1].mean(0), rng.normal())

    def risk(theta):
        positive, negative = pu_risks(loss, X @ theta[:-1] + theta[-1], s, 0.6, scenario, weight)
        return positive + (max(negative, 0) if non_negative else negative)

    options = {"loss": loss, "scenario": scenario, "non_negative": non_negative}
    value, *gradient = risk_and_gradient(
        table, s, theta[:-1], theta[-1], prior=0.6, sample_weight=weight, **options
    )
    tolerance = (1e-4 if table.dtype == np.float32 else 1e-6) * max(1, abs(value))
    assert value == pytest.approx(risk(theta), abs=tolerance / 10)
    differences = [(risk(theta + h) - risk(theta - h)) / 2e-7 for h in 1e-7 * np.eye(d + 1)]
    assert_allclose(np.append(*gradient), differences, atol=tolerance)


def test_the_case_worked_by_hand():
    arguments = [[10.0], [10.0], [-10.0], [-10.0]], [1, 1, 0, 0], [1.0], 0.0
    options = {"prior": 0.5, "loss": "sigmoid", "scenario": "case-control"}
    assert risk_and_gradient(*arguments, **options)[0] == pytest.approx(-0.5, abs=1e-4)
    clipped = risk_and_gradient(*arguments, non_negative=True, **options)[0]
    assert clipped == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("loss", LOSSES)
def test_scores_of_ten_thousand(loss):
    z, s = np.array([1e4, -1e4, 1e4, -1e4, 1e4]), np.array([1, 1, 0, 0, 0])
    value, *gradient = risk_and_gradient(z[:, None], s, [1.0], 0.0, prior=0.5, loss=loss)
    assert value == pytest.approx(sum(pu_risks(loss, z, s, 0.5)))
    assert np.isfinite(np.append(*gradient)).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": [[0, 1], [0, np.nan], [1, 1]]}, "NaN in column 1"),
        ({"X": [[0, 1], [-np.inf, 0], [1, 1]]}, "infinity in column 0"),
        ({"X": np.full((3, 2), 1e308), "coef": [9, 9]}, "overflow"),
        ({"y": [0, 1]}, "3 rows and 2 labels"),
        ({"y": [0, 0, 0]}, "no labeled row"),
        ({"y": [1, 1, 1]}, "no unlabeled row"),
        ({"coef": [1]}, "2 columns"),
        ({"coef": [1, np.nan]}, "coef contains NaN"),
        ({"intercept": np.nan}, "intercept"),
        ({"prior": 1.0}, "prior"),
        ({"prior": 0.1}, "below the labeled share"),
        ({"loss": "hinge"}, "double-hinge"),
        ({"sample_weight": [1, -1, 1]}, "row 1"),
    ],
)
def test_bad_input(change, message):
    arguments = {"X": np.eye(3, 2), "y": [1, 0, 0], "coef": [1, 1], "intercept": 0, "prior": 0.5}
    with pytest.raises(ValueError, match=message):
        risk_and_gradient(**arguments | change)

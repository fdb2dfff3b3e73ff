"""AutoPUClassifier with model="trees"."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from problems import logistic_problem, posterior
from pufast import AutoPUClassifier

NEW = logistic_problem(seed=1).X


def fit(X, s, prior, **options):
    return AutoPUClassifier(model="trees", prior=prior, random_state=0, **options).fit(X, s)


@pytest.mark.parametrize(
    ("mechanism", "scenario", "propensity"),
    [
        ("random", "censoring", lambda X: 0.4 + 0 * X[:, 0]),
        ("random", "case-control", lambda X: 0.4 + 0 * X[:, 0]),
        ("gap", "censoring", lambda X: 0.6 * posterior(X)),
        ("attributes", "censoring", lambda X: expit(2 * X[:, 3])),
    ],
)
def test_the_mechanism_is_found_and_undone(mechanism, scenario, propensity):
    data = logistic_problem(5000, scenario=scenario, propensity=propensity)
    model = fit(pd.DataFrame(data.X, columns=list("abcd")), data.s, data.prior, scenario=scenario)
    new = pd.DataFrame(NEW, columns=list("abcd"))
    p = model.predict_proba(new)[:, 1]
    assert model.mechanism_ == mechanism
    assert model.propensity_columns_ == (("d",) if mechanism == "attributes" else ())
    assert np.abs(p - posterior(NEW)).mean() < 0.1
    assert p.mean() == pytest.approx(posterior(NEW).mean(), abs=0.03)
    if scenario == "censoring":
        assert np.average(np.abs(model.predict_propensity(new) - propensity(NEW)), weights=p) < 0.1


def test_a_shape_that_no_plane_follows_is_not_taken_for_a_bias():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4))
    y = np.abs(X[:, 0] - 0.5) < 0.6
    model = fit(X, y & (rng.random(3000) < 0.3), y.mean())
    assert model.mechanism_ == "random"
    assert np.mean(model.predict(X) == y) > 0.95


def test_under_thirty_labeled_rows_no_mechanism_is_claimed():
    data = logistic_problem(600)
    s = np.isin(np.arange(600), np.argsort(-posterior(data.X))[:25])
    model = fit(data.X, s, 0.35)
    assert (model.mechanism_, model.evidence_) == ("random", ())
    assert model.explanation_.startswith("There are too few labeled rows")
    assert model.explanation_.endswith("This rests on the given prior, 0.35.")

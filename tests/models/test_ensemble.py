"""The forest and the ensemble, under every method and on awkward tables."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, ShuffleSplit

import pufast
from problems import CLASSIFIERS
from pufast import UPUClassifier, classic, pnu
from pufast._review.out_of_fold import out_of_fold

pytestmark = pytest.mark.parametrize("model", ["forest", "ensemble"])


@pytest.fixture(autouse=True)
def _few_trees(monkeypatch):
    monkeypatch.setattr("pufast._models.ensemble.model.TREES", 96)


@cache
def _ring(size, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(size, 4))
    truth = (X[:, :2] ** 2).sum(axis=1) < 2 * np.log(4 / 3)
    return X, (truth & (rng.random(size) < 0.4)).astype(int), truth


def ring(size=1500, seed=0):
    """A quarter of the rows are positive, in a disc that no line can cut out."""
    return tuple(part.copy() for part in _ring(size, seed))


def fitted(model, X, y, method=UPUClassifier, fit=None, **arguments):
    arguments = {"prior": 0.25, "random_state": 0} | arguments
    return method(model=model, **arguments).fit(X, y, **fit or {})


def area(model, change):
    """The AUC on new rows, with both tables changed alike."""
    (X, y, _), (new, _, truth) = ring(), ring(seed=1)
    return roc_auc_score(truth, fitted(model, change(X), y).decision_function(change(new)))


@pytest.mark.parametrize(
    "method", [*CLASSIFIERS, classic.TwoStepClassifier, classic.WeightedLogisticClassifier]
)
def test_each_method_follows_a_curved_class(model, method):
    (X, y, _), (new, _, truth) = ring(), ring(seed=1)
    found = fitted(model, X, y, method)
    assert np.mean(found.predict(new) == truth) > 0.88
    assert_array_equal(found.predict(new), found.predict_proba(new)[:, 1] > 0.5)
    assert found.feature_importances_[:2].min() > 2 * found.feature_importances_[2:].max()
    assert not hasattr(found, "coef_")


def test_known_negatives(model):
    X, y, truth = ring()
    negatives = {"known_negative": ~truth & (np.arange(len(y)) % 5 == 0)}
    found = fitted(model, X, y, pnu.PNUClassifier, negatives)
    assert np.mean(found.predict(X) == truth) > 0.9


@pytest.mark.parametrize(
    "method",
    [
        classic.BaggingPUClassifier,
        classic.BiasedSVMClassifier,
        classic.CentroidClassifier,
        pnu.AUCClassifier,
    ],
)
def test_a_method_that_needs_coefficients_says_so(model, method):
    with pytest.raises(ValueError, match="'linear' or 'rbf'"):
        fitted(model, *ring()[:2], method)


@pytest.mark.parametrize("scenario", ["censoring", "case-control"])
def test_the_prior(model, scenario):
    X, y, _ = ring(3000)
    if scenario == "case-control":
        more, labeled, _ = ring(3000, seed=1)
        X, y = np.vstack([X, more[labeled == 1]]), np.repeat([0, 1], [3000, labeled.sum()])
    found = pufast.estimate_prior(X, y, model=model, scenario=scenario, random_state=0)
    assert found.prior == pytest.approx(0.25, abs=0.04)


def test_the_seed_decides_the_fit_and_threads_do_not(model):
    X, y, _ = ring()
    one, more, other = (
        fitted(model, X, y, **own).decision_function(X)
        for own in ({"n_jobs": 1}, {"n_jobs": 3}, {"random_state": 1})
    )
    assert_allclose(more, one, atol=1e-4)
    assert np.abs(other - one).max() > 0.01


def test_a_rows_score_does_not_depend_on_the_others(model):
    X, y, _ = ring()
    found = fitted(model, X, y)
    assert_allclose(found.decision_function(X[7:8]), found.decision_function(X)[7:8], atol=1e-9)


def test_sparse_is_dense(model):
    X, y, _ = ring()
    X[X > 0.3] = 0
    X[::13, 0] = np.nan
    forms = X, scipy.sparse.csr_matrix(X)
    scores = [fitted(model, a, y).decision_function(b) for a in forms for b in forms]
    assert_allclose(scores[1:], [scores[0]] * 3, atol=1e-3)


def _huge_cell(X):
    X[3, 0], X[5, 1] = 1e30, -3.4e38
    return X


@pytest.mark.filterwarnings("ignore:X has .* taken as missing")
@pytest.mark.parametrize(
    "change", [_huge_cell, lambda X: np.exp(3 * X), lambda X: X * [1e9, 1e-9, 1, 1] + 1e-6]
)
def test_units_tails_and_stray_cells_do_not_matter(model, change):
    assert area(model, change) == pytest.approx(area(model, np.asarray), abs=0.005)


def test_a_linear_class_in_the_logarithms_of_amounts(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 8))
    truth = X.sum(axis=1) > 1.9
    y = truth & (rng.random(3000) < 0.3)
    plain, amounts = (
        roc_auc_score(truth[2000:], fitted(model, T[:2000], y[:2000]).decision_function(T[2000:]))
        for T in (X, np.exp(2 * X))
    )
    assert amounts > plain - 0.01 > 0.9


def test_repeated_rows_leave_the_prior_alone(model):
    X, y, _ = ring()
    once, thrice = (
        pufast.estimate_prior(np.tile(X, (n, 1)), np.tile(y, n), model=model, random_state=0).prior
        for n in (1, 3)
    )
    assert thrice == pytest.approx(once, rel=0.15)


def test_categories_and_gaps_carry_the_class(model):
    rng = np.random.default_rng(0)
    code, size = rng.integers(40, size=3000), rng.normal(size=3000)
    size[rng.random(3000) < 0.1] = np.nan
    truth = (code % 6 == 0) | np.isnan(size)
    X = pd.DataFrame({"town": [f"t{c:02}" for c in code], "size": size})
    found = fitted(model, X, truth & (rng.random(3000) < 0.4))
    assert np.mean(found.predict(X) == truth) > 0.97
    new = pd.DataFrame({"town": ["never seen", None], "size": [0.0, 0.0]})
    assert np.isfinite(found.decision_function(new)).all()


def test_rows_of_no_weight_teach_nothing(model):
    X, y, truth = ring()
    wrong = ~truth & (X[:, 2] > 1) & (np.arange(len(y)) % 2 == 0)
    weights = {"sample_weight": (~wrong).astype(float)}
    kept, ignored = (fitted(model, X, y | wrong, fit=own, prior=0.3) for own in (None, weights))
    assert kept.predict(X[wrong]).mean() > 0.9
    assert ignored.predict(X[wrong]).mean() < 0.15


@pytest.mark.filterwarnings("ignore:.*predicts one class")
@pytest.mark.parametrize("cv", [5, GroupKFold(4)], ids=["count", "splitter"])
def test_a_group_is_held_out_whole(model, cv):
    """A group's rows are alike and share a label, which tells nothing of any other group."""
    rng, groups = np.random.default_rng(0), np.arange(1500) // 5
    X = rng.normal(size=(300, 3))[groups] + rng.normal(0, 0.001, (1500, 3))
    y = (rng.random(300) < 0.3)[groups]
    scores = [
        out_of_fold(UPUClassifier(model=model, prior=0.5, cv=c, random_state=0), X, y, groups=g)
        for c, g in ((5, None), (cv, groups))
    ]
    apart, together = (roc_auc_score(y, each.score) for each in scores)
    assert apart > 0.9
    assert together < 0.6


def test_a_splitter_that_holds_out_only_some_rows(model):
    X, y, truth = ring()
    found = fitted(model, X, y, cv=ShuffleSplit(2, test_size=0.3, random_state=0))
    assert np.mean(found.predict(X) == truth) > 0.9


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("method", CLASSIFIERS)
@pytest.mark.parametrize("kind", ["tiny", "constant", "blank", "one column"])
def test_a_table_with_next_to_nothing_in_it(model, method, kind):
    X, y, _ = ring(200)
    X, y = {
        "tiny": (X[:8], np.arange(8) < 3),
        "constant": (np.ones_like(X), y),
        "blank": (X * [1, np.nan, 1, 0], y),
        "one column": (X[:, :1], y),
    }[kind]
    assert np.isfinite(fitted(model, X, y, method, prior=0.5).predict_proba(X)).all()


def test_infinity_is_refused(model):
    X, y, _ = ring()
    found = fitted(model, X, y)
    X[0, 0] = np.inf
    with pytest.raises(ValueError, match="infinit"):
        found.predict(X)

"""Labels, seeds, and the tools that people put around an estimator."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.inspection import partial_dependence
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import pufast
from faults.cases import EVERY, LINEAR, PRIOR, WRAPPERS, Case, advice_is_expected, apart, auc, each
from pufast.density_ratio import KLIEP, KMM, ULSIF

X, S, TRUTH = apart(200)
SPELLINGS = [2 * S - 1, S == 1, 1.0 * S]
wrappers = each([Case(cls) for cls in WRAPPERS])


@advice_is_expected
@each(EVERY)
def test_spellings_of_the_labels_and_copies_of_the_model_agree(make):
    model = make().fit(X, S)
    scores, called = model.decision_function(X), model.predict(X) == 1
    assert_array_equal(pickle.loads(pickle.dumps(model)).decision_function(X), scores)
    for y in SPELLINGS if make.model == "linear" else SPELLINGS[:1]:
        other = clone(model).fit(X, y)
        assert_array_equal(other.decision_function(X), scores)
        assert_array_equal(other.predict(X), np.where(called, y.max(), y.min()), strict=True)
    rebuilt = eval(repr(model), {make.cls.__name__: make.cls})
    assert rebuilt.get_params() == model.get_params() == make().get_params()


def test_spellings_of_the_labels_give_the_same_prior():
    found = {pufast.estimate_prior(X, y, random_state=0) for y in (S, *SPELLINGS)}
    assert len(found) == 1


@advice_is_expected
@each(LINEAR)
def test_a_search_over_a_pipeline_and_its_partial_dependence(make):
    pipeline = Pipeline([("scale", StandardScaler()), ("pu", make())])
    search = GridSearchCV(pipeline, {"pu__alpha": [0.01, 0.1]}, cv=2, error_score="raise").fit(X, S)
    assert search.best_estimator_["pu"].alpha_ == search.best_params_["pu__alpha"]
    assert search.best_score_ > 0.8
    for method in ("predict_proba", "decision_function"):
        found = partial_dependence(search, X, [0], response_method=method, grid_resolution=3)
        assert (np.diff(found["average"][0]) > 0).all()
    assert "alpha" in search.best_estimator_._repr_html_()


@pytest.mark.parametrize("cls", [KMM, ULSIF, KLIEP])
def test_a_ratio_can_be_rebuilt_from_its_repr(cls):
    model = cls(gamma=0.5, random_state=0)
    rebuilt = eval(repr(model), {cls.__name__: cls})
    assert_array_equal(*(each.fit(X, X[TRUTH]).weights_ for each in (model, rebuilt)))


@advice_is_expected
@wrappers
def test_xgboost_gets_0_and_1(make):
    """It refuses any other labels."""
    trees = pytest.importorskip("xgboost").XGBClassifier(n_estimators=8, max_depth=2, n_jobs=1)
    model = make(estimator=trees, cv=2).fit(X, 2 * S - 1)
    assert auc(model, X, TRUTH) > 0.95
    named = make(estimator=trees, cv=2, pos_label="case").fit(X, np.where(S, "case", "other"))
    assert_allclose(named.decision_function(X), -model.decision_function(X))


def unseeded():
    return make_pipeline(StandardScaler(), ExtraTreesClassifier(2, min_samples_leaf=5))


@advice_is_expected
@wrappers
def test_the_seed_reaches_an_unseeded_estimator_inside_a_pipeline(make):
    inner = unseeded()
    first, second, other = (
        make(estimator=inner, cv=2, random_state=seed).fit(X, S).decision_function(X)
        for seed in (0, 0, 1)
    )
    assert_array_equal(first, second)
    assert (first != other).any()
    assert inner[-1].random_state is None


@advice_is_expected
def test_the_prior_around_xgboost_and_around_an_unseeded_estimator():
    trees = pytest.importorskip("xgboost").XGBClassifier(n_estimators=8, max_depth=2, n_jobs=1)
    for inner in (trees, unseeded()):
        first, second = (
            pufast.estimate_prior(X, y, estimator=inner, cv=2, random_state=0)
            for y in (S, 2 * S - 1)
        )
        assert first == second
        assert first.interval[0] < PRIOR < first.interval[1]

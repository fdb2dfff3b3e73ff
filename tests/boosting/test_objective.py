"""pufast.boosting in both interfaces of both libraries."""

import pickle
import subprocess
import sys

import lightgbm
import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from problems import logistic_problem, posterior, pu_risks
from pufast.boosting import PUObjective

METHODS = ["likelihood", "upu", "nnpu"]
SCENARIOS = ["censoring", "case-control"]
NEW = logistic_problem(seed=2).X


def lightgbm_train(objective, train, valid):
    data, held = (
        lightgbm.Dataset(X, y, weight=w, init_score=np.full(len(y), objective.initial_score))
        for X, y, w in (train, valid)
    )
    options = {"objective": objective, "num_leaves": 4, "verbosity": -1, "num_threads": 1}
    stop = [lightgbm.early_stopping(10, verbose=False)]
    booster = lightgbm.train(
        options, data, 200, [held], feval=objective.lightgbm_metric, callbacks=stop
    )
    return objective.probability(booster.predict(NEW), init_score=objective.initial_score)


def lightgbm_estimator(objective, train, valid):
    model = lightgbm.LGBMRegressor(objective=objective, num_leaves=4, verbosity=-1, n_jobs=1)
    model.fit(*train[:2], sample_weight=train[2])
    return objective.probability(pickle.loads(pickle.dumps(model)).predict(NEW))


def xgboost_train(objective, train, valid):
    data, held = (xgboost.DMatrix(X, y, weight=w, nthread=1) for X, y, w in (train, valid))
    booster = xgboost.train(
        {"max_depth": 2, "eta": 0.2, "base_score": objective.initial_score, "nthread": 1},
        data,
        200,
        evals=[(held, "held")],
        obj=objective,
        custom_metric=objective.xgboost_metric,
        early_stopping_rounds=10,
        verbose_eval=False,
    )
    return objective.probability(booster.predict(xgboost.DMatrix(NEW, nthread=1)))


def xgboost_estimator(objective, train, valid):
    model = xgboost.XGBClassifier(
        objective=objective,
        eval_metric=objective.xgboost_metric,
        base_score=objective.prior,
        early_stopping_rounds=10,
        max_depth=2,
        n_jobs=1,
    )
    held = {"eval_set": [valid[:2]], "sample_weight_eval_set": [valid[2]], "verbose": False}
    model.fit(*train[:2], sample_weight=train[2], **held)
    return pickle.loads(pickle.dumps(model)).predict_proba(NEW)[:, 1]


@pytest.mark.parametrize(
    ("method", "scenario", "weighted"),
    [
        ("likelihood", "censoring", False),
        ("likelihood", "case-control", True),
        ("upu", "case-control", False),
        ("nnpu", "censoring", True),
    ],
)
@pytest.mark.parametrize(
    "fit", [lightgbm_train, lightgbm_estimator, xgboost_train, xgboost_estimator]
)
def test_each_interface_learns_the_posterior(fit, method, scenario, weighted):
    sets = []
    for seed in (0, 1):
        data = logistic_problem(3000, seed, scenario)
        X, s, weight = data.X, data.s, None
        if weighted:  # false labels that count for nothing
            X, s, weight = np.vstack([X, X]), np.r_[s, 1 - data.y], np.repeat([1.0, 0.0], len(s))
        sets.append((X, s, weight))
    p = fit(PUObjective(data.prior, method=method, scenario=scenario), *sets)
    assert np.abs(p - posterior(NEW)).mean() < 0.13  # unlabeled as negative is off by 0.23


def test_known_propensities_undo_a_bias():
    def biased(X):
        return 0.1 + 0.8 * expit(4 * X[:, 3])

    pair = [logistic_problem(6000, seed, propensity=biased) for seed in (0, 1)]
    objective = PUObjective(pair[0].prior, method="upu")
    known = [(data.X, objective.labels(data.s, data.propensity), None) for data in pair]
    plain = [(data.X, data.s, None) for data in pair]
    errors = [np.abs(lightgbm_train(objective, *s) - posterior(NEW)).mean() for s in (known, plain)]
    assert errors[0] < 0.12 < 0.15 < errors[1]


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("method", METHODS)
def test_the_metric_is_the_risk_and_the_gradient_is_its_slope(method, scenario):
    rng = np.random.default_rng(0)
    s, z, w = np.arange(40) % 5 == 0, rng.normal(size=40), rng.random(40)
    objective, labeled = PUObjective(0.4, method=method, scenario=scenario), w[s].sum()
    if method != "likelihood":
        expected, size = sum(pu_risks("logistic", z, s, 0.4, scenario, w)), labeled / 0.4
    else:
        ratio = labeled * expit(z) / 0.4
        p = ratio / (w.sum() if scenario == "censoring" else ratio + w[~s].sum())
        expected, size = -np.average(np.log(np.where(s, p, 1 - p)), weights=w), w.sum()
    assert objective.lightgbm_metric(s, z, w) == ("pu_risk", pytest.approx(expected), False)

    gradient, curvature = objective(s, z, w)
    up, down = (
        np.array([objective.xgboost_metric(s, z + step, w) for step in h * np.eye(40)])
        for h in (1e-6, -1e-6)
    )
    assert_allclose(gradient, size * (up - down) / 2e-6, atol=1e-6)
    assert (np.abs(gradient) <= 10 * curvature + 1e-15).all()


def test_nnpu_stops_lowering_a_negative_n():
    s, z = [1, 1, 0, 0], [3.0, 3.0, -3.0, -3.0]
    upu, nnpu = (PUObjective(0.5, method=m, scenario="case-control")(s, z)[0] for m in METHODS[1:])
    assert_allclose(upu, [-1, -1, 2 * expit(-3), 2 * expit(-3)])
    assert_allclose(nnpu, [-expit(-3), -expit(-3), 0, 0])


def test_extreme_scores_and_a_fully_labeled_class_stay_finite():
    for method in METHODS:
        terms = PUObjective(0.5, method=method)([1, 1, 0, 0], [1e4, -1e4, 1e4, -1e4])
        assert np.isfinite(terms).all()
        assert (terms[1] > 0).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: PUObjective("auto"), "prior='auto' cannot be used"),
        (lambda: PUObjective(0.5, method="wpu"), "method='wpu' is unknown"),
        (lambda: PUObjective(0.1)([1, 0], [0, 0]), "below the labeled share"),
        (lambda: PUObjective(0.5)([1, -1], [0, 0]), "y is -1 at row 1"),
        (lambda: PUObjective(0.5)([2, 0], [0, 0]), "y is 2 at row 0"),
        (lambda: PUObjective(0.5)([0, 0], [0, 0]), "no labeled row"),
        (lambda: PUObjective(0.5)([1, 0], [0, np.nan]), "not all finite"),
        (lambda: PUObjective(0.5).labels([1, 0], [0.5, 0.5]), "need method='upu'"),
        (lambda: PUObjective(0.5, method="upu").labels([1, 0], [0, 1]), "is 0.0 at row 0"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_an_unlabeled_rows_propensity_is_not_needed():
    assert_array_equal(PUObjective(0.5, method="upu").labels([1, 0], [0.25, np.nan]), [4, 0])
    assert_array_equal(PUObjective(0.5, method="upu").labels([1, 0], 0.25), [4, 0])


def test_it_imports_neither_library():
    code = "import sys, pufast.boosting; sys.exit(bool({'lightgbm', 'xgboost'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_xgboost_that_drops_weights_draws_a_warning(monkeypatch):
    xgboost = pytest.importorskip("xgboost")
    X, y = np.arange(40.0)[:, None], np.arange(40) % 4 == 0
    objective = PUObjective(0.5)
    monkeypatch.setattr(xgboost, "__version__", "2.0.3")
    with pytest.warns(UserWarning, match=r"XGBoost 2\.0\.3 does not pass sample_weight"):
        xgboost.XGBClassifier(objective=objective, n_estimators=1).fit(X, y)
    xgboost.train({}, xgboost.DMatrix(X, y), 1, obj=objective)
    monkeypatch.setattr(xgboost, "__version__", "2.1.0")
    xgboost.XGBClassifier(objective=objective, n_estimators=1).fit(X, y)

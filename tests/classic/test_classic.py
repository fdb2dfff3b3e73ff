"""The classic methods, each against its definition or a known answer."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import normalize
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from problems import logistic_problem, loss, posterior, pu_risks
from pufast import SARPUClassifier, UPUClassifier
from pufast.classic import (
    BaggingPUClassifier,
    BiasedSVMClassifier,
    CentroidClassifier,
    TwoStepClassifier,
    WeightedLogisticClassifier,
)
from pufast.datasets import label_positives, make_two_gaussians

DATA, NEW = logistic_problem(400), logistic_problem(4000, 9)
X, S = DATA.X, DATA.s
PRIOR_FREE = [
    WeightedLogisticClassifier,
    BiasedSVMClassifier,
    TwoStepClassifier,
    BaggingPUClassifier,
]


def noise(rows, columns, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns)), (np.arange(rows) % 4 == 0) * 1


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (WeightedLogisticClassifier, LogisticRegression(tol=1e-9)),
        (BiasedSVMClassifier, SVC(kernel="linear", tol=1e-8)),
    ],
)
def test_a_given_cost_is_scikit_learns_class_weight(ours, theirs):
    theirs.set_params(C=1 / (0.02 * (4 * S + 1).sum()), class_weight={0: 1, 1: 5}).fit(X, S)
    model = ours(cost=5, alpha=0.02, standardize=False).fit(X, S)
    assert_allclose(model.decision_function(X), theirs.decision_function(X), atol=2e-3)


@pytest.mark.parametrize("classifier", PRIOR_FREE)
@pytest.mark.parametrize("scenario", ["censoring", "case-control"])
def test_comes_near_the_best_f1_with_no_prior(classifier, scenario):
    scores = []
    for seed in range(3):  # Lee and Liu's score is noisy, and flat near its top
        data = logistic_problem(2000, seed, scenario, lambda X: 0.3)
        model = classifier(scenario=scenario, random_state=0).fit(data.X, data.s)
        scores.append(f1_score(NEW.y, model.predict(NEW.X)))
    assert model.prior_ is None
    assert not model.calibrated_
    assert np.mean(scores) > f1_score(NEW.y, posterior(NEW.X) > 0.4) - 0.03


@pytest.mark.parametrize("share", [0.8, 0.1])
def test_the_cost_follows_the_share_that_is_labeled(share):
    draws = (logistic_problem(4000, seed, propensity=lambda X: share) for seed in range(5))
    costs = [WeightedLogisticClassifier(random_state=0).fit(d.X, d.s).cost_ for d in draws]
    assert 0.6 < np.median(costs) / (2.5 / share - 1) < 1.7  # F1 is best at a cut of 0.4


@pytest.mark.parametrize("method", ["spies", "rocchio"])
def test_mined_negatives_are_negative(method):
    table, y = make_two_gaussians(1000, separation=5, random_state=0)
    s = label_positives(y, 0.3, random_state=0)
    model = TwoStepClassifier(method=method, random_state=0).fit(table, s)
    assert y[model.reliable_negative_].mean() < 0.09
    assert model.reliable_negative_[y == 0].mean() > 0.9
    assert np.mean(model.predict(table) == y) > 0.95


def test_rocchio_is_the_published_rule_on_text():
    counts = np.random.default_rng(0).poisson(np.exp(X @ np.ones((4, 1)) * np.arange(-3, 4) / 9))
    rows = normalize(counts)
    p, u = rows[S == 1].mean(axis=0), rows[S == 0].mean(axis=0)
    positive, negative = normalize([16 * p - 4 * u, 16 * u - 4 * p])
    model = TwoStepClassifier(method="rocchio", standardize=False)
    model.fit(scipy.sparse.csr_matrix(counts), S)
    assert_array_equal(model.reliable_negative_, (rows @ positive < rows @ negative) & (S == 0))


@pytest.mark.parametrize("method", ["spies", "rocchio"])
def test_two_steps_score_at_chance_on_noise(method):
    table, s = noise(600, 40)
    model = TwoStepClassifier(method=method, random_state=0)
    assert cross_val_score(model, table, s).mean() == pytest.approx(0.5, abs=0.06)
    mined = model.fit(table, s).reliable_negative_ | (s == 1)
    assert model.score(table[mined], s[mined]) > 0.75  # what mining before the split would show


def test_constant_columns_leave_nothing_to_mine():
    with pytest.warns(UserWarning, match="one class"), pytest.warns(match="No unlabeled row"):
        TwoStepClassifier().fit(np.ones((400, 2)), S)


@pytest.mark.parametrize("estimator", [None, DecisionTreeClassifier()])
@pytest.mark.parametrize("grouped", [False, True])
def test_out_of_bag_scores_are_at_chance_on_copies_of_noise(estimator, grouped):
    table, s = (part.repeat(3, axis=0) for part in noise(240, 40))
    groups = np.arange(720) // 3 if grouped else None
    table = table + grouped * noise(720, 40, 1)[0] / 100
    model = BaggingPUClassifier(prior=0.3, n_estimators=20, estimator=estimator, random_state=0)
    assert model.fit(table, s, groups=groups).score(table, s) > 0.72
    assert roc_auc_score(s, model.oob_decision_function_) == pytest.approx(0.5, abs=0.1)


def test_out_of_bag_scores_find_hidden_positives_whichever_label_sorts_first():
    y = np.where(S, "fraud", "unknown")
    model = BaggingPUClassifier(pos_label="fraud", random_state=0).fit(X, y)
    assert roc_auc_score(DATA.y[S == 0], -model.oob_decision_function_[S == 0]) > 0.85
    assert np.abs(model.oob_decision_function_ - model.decision_function(X)).mean() < 0.15


@pytest.mark.parametrize("name", ["logistic", "squared", "double-hinge"])
def test_a_centroid_of_radius_0_is_upu(name):
    expected = UPUClassifier(prior=0.4, loss=name).fit(X, S).coef_
    assert_allclose(CentroidClassifier(prior=0.4, loss=name, radius=0).fit(X, S).coef_, expected)


def test_the_double_hinge_is_the_decomposed_bound_on_the_hinge():
    z = np.linspace(-3, 3, 25)
    bound = (np.maximum(1 - z, 0) + np.maximum(1 + z, 0)) / 2 + (1 - z) / 2
    assert_allclose(bound, 1 + loss("double-hinge", z))


@pytest.mark.parametrize("scenario", ["censoring", "case-control"])
@pytest.mark.parametrize("name", ["logistic", "squared"])
def test_the_centroid_is_the_worst_in_its_ellipsoid(name, scenario):
    def risk(theta):
        z = X @ theta[:-1] + theta[-1]
        error = np.sqrt(theta[:-1] @ np.cov(X[S == 1].T, ddof=0) @ theta[:-1] / S.sum())
        penalty = 0.01 * theta[:-1] @ theta[:-1] / 2
        return sum(pu_risks(name, z, S, 0.4, scenario)) + 2 * 0.4 * error + penalty

    options = {"alpha": 0.01, "standardize": False, "scenario": scenario}
    model = CentroidClassifier(prior=0.4, radius=2, loss=name, **options).fit(X, S)
    assert_allclose(
        np.r_[model.coef_[0], model.intercept_], minimize(risk, np.ones(5)).x, atol=3e-3
    )


def test_lbe_is_sar_pu_with_every_column_in_the_propensity():
    def propensity(X):
        return expit(X @ [0.5, 0, 0, 1.5])

    data = logistic_problem(6000, 0, propensity=propensity)
    ones = np.column_stack([data.X, np.ones(6000)])

    def lbe(theta):
        p = expit(ones @ theta[:5]) * expit(ones @ theta[5:])
        return -np.log(np.where(data.s, p, 1 - p)).mean()

    theta = minimize(lbe, np.r_[1, -1, 1, np.zeros(7)]).x
    f, e = expit(ones @ theta[:5]), expit(ones @ theta[5:])
    model = SARPUClassifier(prior=f.mean(), alpha=0).fit(data.X, data.s)
    assert_allclose(model.predict_proba(data.X)[:, 1], f, atol=0.01)
    assert_allclose(model.predict_propensity(data.X), e, atol=0.01)
    model = SARPUClassifier(prior=data.prior, alpha=0).fit(data.X, data.s)
    assert np.abs(model.predict_proba(data.X)[:, 1] - posterior(data.X)).mean() < 0.03


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (BiasedSVMClassifier(cost=0), "cost=0 cannot be used"),
        (TwoStepClassifier(method="knn"), "method='knn' is unknown"),
        (TwoStepClassifier(noise=1), "noise=1 cannot be used"),
        (BaggingPUClassifier(n_estimators=0), "n_estimators=0 cannot be used"),
        (BaggingPUClassifier(max_samples=0.5), "max_samples=0.5 cannot be used"),
        (CentroidClassifier(radius=-1), "radius=-1 cannot be used"),
        (CentroidClassifier(loss="ramp"), "loss='ramp' is unknown"),
        (TwoStepClassifier(cv=[(np.arange(400), np.flatnonzero(S == 0))]), "there is no spy"),
        (BiasedSVMClassifier(cv=[(np.arange(400), np.flatnonzero(S))]), "cost cannot be chosen"),
    ],
)
def test_bad_arguments(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, S)


def test_arguments_with_no_effect_are_named():
    with pytest.warns(UserWarning, match="noise has no effect"):
        TwoStepClassifier(method="rocchio", noise=0.2).fit(X, S)

"""PNU classification, the energy-distance prior and AUC optimisation, against their definitions."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from problems import logistic_problem, loss, posterior
from pufast import UPUClassifier
from pufast.datasets import make_two_gaussians
from pufast.pnu import AUCClassifier, PNUClassifier

SCENARIOS = ["censoring", "case-control"]
BOTH = [PNUClassifier, AUCClassifier]
NEW = logistic_problem(4000, 9)


def three_samples(n=400, negatives=40, scenario="censoring", seed=0, labeled=0.4):
    """X, the labels, the mask of known negatives, and the true classes."""
    data, other = logistic_problem(n, seed, scenario, lambda X: labeled), logistic_problem(n, 99)
    if scenario == "censoring":
        return data.X, data.s, (data.y == 0) & (np.cumsum(data.y == 0) <= negatives), data.y
    X = np.vstack([data.X, other.X[other.y == 0][:negatives]])
    s, y = (np.pad(side, (0, negatives)) for side in (data.s, data.y))
    return X, s, np.arange(len(X)) >= len(data.X), y


def masks(s, known, scenario):
    return s > 0, known, (s + known == 0) | (scenario == "censoring")


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("name", ["logistic", "squared"])
@pytest.mark.parametrize("eta", [-1, -0.4, 0, 0.7, 1])
def test_pnu_minimises_the_published_risk(eta, name, scenario):
    X, s, known, _ = three_samples(scenario=scenario)
    L, Q, M = masks(s, known, scenario)

    def risk(theta):
        z = X @ theta[:-1] + theta[-1]
        up, down = loss(name, z), loss(name, -z)
        pn = 0.4 * up[L].mean() + 0.6 * down[Q].mean()
        pu = 0.4 * (up - down)[L].mean() + down[M].mean()
        nu = 0.6 * (down - up)[Q].mean() + up[M].mean()
        mixed = (1 - abs(eta)) * pn + abs(eta) * (pu if eta >= 0 else nu)
        return mixed + 0.05 * theta[:-1] @ theta[:-1] / 2

    options = {"prior": 0.4, "alpha": 0.05, "standardize": False, "scenario": scenario}
    model = PNUClassifier(eta=eta, loss=name, **options).fit(X, s, known_negative=known)
    expected = minimize(risk, np.zeros(5), tol=1e-9).x
    assert_allclose(np.r_[model.coef_[0], model.intercept_], expected, atol=1e-4)


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("eta", [-0.4, 0, 0.7, 1])
def test_auc_minimises_the_risk_over_all_pairs(eta, scenario):
    X, s, known, _ = three_samples(120, 20, scenario)
    L, Q, M = masks(s, known, scenario)

    def risk(coef):
        pairs = loss("squared", np.subtract.outer(X @ coef, X @ coef))

        def mean(upper, lower):
            block = pairs[upper][:, lower]
            return block[~np.eye(len(block), dtype=bool)].mean() if upper is lower else block.mean()

        pu, nu = (mean(L, M) - 0.4 * mean(L, L)) / 0.6, (mean(M, Q) - 0.6 * mean(Q, Q)) / 0.4
        mixed = (1 - abs(eta)) * mean(L, Q) + abs(eta) * (pu if eta >= 0 else nu)
        return mixed + 0.05 * coef @ coef / 2

    options = {"prior": 0.4, "alpha": 0.05, "standardize": False, "scenario": scenario}
    model = AUCClassifier(eta=eta, **options).fit(X, s, known_negative=known)
    assert_allclose(model.coef_[0], minimize(risk, np.zeros(4), tol=1e-9).x, atol=1e-5)


@pytest.mark.parametrize("narrow", [600, 0])
def test_an_indefinite_auc_risk_raises_alpha(narrow, monkeypatch):
    monkeypatch.setattr("pufast._solvers.moments.NARROW", narrow)
    X, s = np.random.default_rng(0).normal(size=(100, 30)), np.arange(100) < 8
    lowest = np.linalg.eigvalsh(np.cov(X.T, ddof=0) + (7 / 8 - 1.6) * np.cov(X[s].T))[0] / 0.4
    assert lowest < -1
    with pytest.warns(UserWarning, match="has no minimum, so alpha was raised"):
        model = AUCClassifier(prior=0.8, alpha=0.01, standardize=False).fit(X, s)
    assert -2 * lowest <= model.alpha_ <= -4 * lowest
    assert AUCClassifier(prior=0.8, alpha=-1.1 * lowest, standardize=False).fit(X, s).alpha_ == (
        -1.1 * lowest
    )


def test_auc_on_wide_data_forms_no_square_matrix(monkeypatch):
    X, s, known, _ = three_samples()
    narrow = AUCClassifier(prior=0.4, eta=0.5).fit(X, s, known_negative=known)
    monkeypatch.delattr("pufast._solvers.design.Design.gram")
    wide = scipy.sparse.hstack([X, scipy.sparse.csr_matrix((len(X), 50_000))], "csr")
    model = AUCClassifier(prior=0.4, eta=0.5).fit(wide, s, known_negative=known)
    assert_allclose(model.decision_function(wide), narrow.decision_function(X), atol=1e-5)


@pytest.mark.parametrize("prior", [0.4, "auto"])
def test_without_known_negatives_pnu_is_upu(prior):
    X, s, known, _ = three_samples(negatives=0)
    model = PNUClassifier(prior=prior, random_state=0).fit(X, s, known_negative=known)
    assert model.eta_ == 1
    assert_allclose(model.coef_, UPUClassifier(prior=prior, random_state=0).fit(X, s).coef_)


@pytest.mark.parametrize("classifier", BOTH)
@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("negatives", [0, 1, 2, 12, 300])
def test_works_with_any_number_of_negatives(classifier, scenario, negatives):
    X, s, known, _ = three_samples(1500, negatives, scenario)
    model = classifier(scenario=scenario, random_state=0).fit(X, s, known_negative=known)
    if negatives == 300:
        low, high = model._prior_estimate.interval
        assert high - 0.15 < low < NEW.prior < high
    else:  # too few for the energy distance
        rows = masks(s, known, scenario)[2] | (s > 0)
        plain = UPUClassifier(scenario=scenario, random_state=0).fit(X[rows], s[rows])
        assert model.prior_ == pytest.approx(plain.prior_, abs=0.02)
    best = roc_auc_score(NEW.y, posterior(NEW.X))
    assert roc_auc_score(NEW.y, model.decision_function(NEW.X)) > best - 0.01
    assert np.mean(model.predict(NEW.X) == NEW.y) > 0.79


def test_many_negatives_make_up_for_few_positives():
    errors = []
    for seed in range(5):
        X, s, known, y = three_samples(1000, 300, seed=seed, labeled=0.04)
        pnu = PNUClassifier(prior=y.mean(), random_state=0).fit(X, s, known_negative=known)
        assert pnu.eta_ < 0
        fits = pnu, UPUClassifier(prior=y.mean()).fit(X, s)
        errors.append(
            [np.abs(f.predict_proba(NEW.X)[:, 1] - posterior(NEW.X)).mean() for f in fits]
        )
    with_negatives, without = np.mean(errors, axis=0)
    assert with_negatives < 0.6 * without


@pytest.mark.parametrize("classifier", BOTH)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_table_with_no_unlabeled_row_left(classifier, scenario):
    data = logistic_problem(600)
    model = classifier(prior=data.y.mean(), scenario=scenario)
    model.fit(data.X, data.y, known_negative=data.y == 0)
    assert np.mean(model.predict(NEW.X) == NEW.y) > 0.81


@pytest.mark.parametrize("name", ["double-hinge", "sigmoid", "ramp"])
def test_the_other_losses_are_calibrated(name):
    X, s, known, _ = three_samples(1000, 200, "case-control")
    model = PNUClassifier(prior=NEW.prior, eta=-0.2, loss=name, scenario="case-control")
    model.fit(X, s, known_negative=known)
    assert np.abs(model.predict_proba(NEW.X)[:, 1] - posterior(NEW.X)).mean() < 0.09


def test_hidden_positives_are_counted_among_the_rows_still_unknown():
    X, s, known, y = three_samples(4000, 1800)
    model = PNUClassifier(prior=y.mean(), eta=0).fit(X, s, known_negative=known)
    rest = s + known == 0
    assert model.hidden_positive_proba(X[rest]).sum() == pytest.approx(y[rest].sum(), rel=0.03)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_energy_prior_is_the_published_formula(scenario):
    X, s, known, _ = three_samples(scenario=scenario)
    P, N, U = X[s > 0], X[known], X[s + known == 0]
    pp, nn = (cdist(side, side).sum() / (len(side) * (len(side) - 1)) for side in (P, N))
    pn = cdist(P, N).mean()
    share = (pn - nn - cdist(U, P).mean() + cdist(U, N).mean()) / (2 * pn - pp - nn)
    model = PNUClassifier(prior="energy", eta=0, standardize=False, scenario=scenario)
    expected = (len(P) + share * len(U)) / len(X) if scenario == "censoring" else share
    assert model.fit(X, s, known_negative=known).prior_ == pytest.approx(expected)


@pytest.mark.parametrize("prior", [0.1, 0.7])
def test_the_energy_prior_sees_through_overlap_on_a_long_table(prior):
    X, y = make_two_gaussians(15_000, prior=prior, separation=1.5, random_state=0)
    asked = np.arange(len(y)) < 4000
    model = PNUClassifier(eta=0, random_state=0).fit(X, y * asked, known_negative=asked & (y == 0))
    assert model.prior_ == pytest.approx(prior, abs=0.02)


@pytest.mark.parametrize("classifier", BOTH)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_weights_count_as_repeated_rows(classifier, scenario):
    X, s, known, _ = three_samples(scenario=scenario)
    weight = np.random.default_rng(0).integers(4, size=len(s))
    model = classifier(prior="energy", eta=0.3, scenario=scenario)
    expected = model.fit(X, s, weight, known_negative=known).coef_
    model.fit(X.repeat(weight, 0), s.repeat(weight), known_negative=known.repeat(weight))
    assert_allclose(model.coef_, expected, atol=1e-5)


def test_negatives_of_one_group_cannot_be_held_out():
    X, s, known, _ = three_samples()
    groups = np.where(known, -1, np.arange(len(s)))
    model = PNUClassifier(prior=0.4).fit(X, s, groups=groups, known_negative=known)
    positive, negative = 0.4**2 / s.sum(), 0.6**2 / known.sum()
    assert model.eta_ == pytest.approx((negative - positive) / (negative + positive + 1 / len(s)))


@pytest.mark.parametrize("classifier", BOTH)
@pytest.mark.parametrize(
    ("options", "known", "message"),
    [
        ({}, lambda s: np.arange(5), r"known_negative has shape \(5,\)"),
        ({}, lambda s: np.arange(len(s)), "is 2 at row 2, but must be a mask"),
        ({}, lambda s: s, "also in known_negative"),
        ({"eta": 2}, lambda s: None, "eta=2 cannot be used"),
        ({"eta": 0.5}, lambda s: None, "needs rows in known_negative"),
        ({"prior": "energy"}, lambda s: None, "needs at least 2"),
        ({"prior": 0.5}, lambda s: s == 0, "rows that are not known negatives"),
        ({"scenario": "case-control"}, lambda s: s == 0, "none shows the prior"),
    ],
)
def test_bad_input(classifier, options, known, message):
    X, s, *_ = three_samples(100)
    with pytest.raises(ValueError, match=message):
        classifier(**options).fit(X, s, known_negative=known(s))

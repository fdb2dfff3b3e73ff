"""What sets each method apart."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from problems import INTERCEPT, SLOPES, logistic_problem, posterior
from pufast import NNPUClassifier, PGPUClassifier, PUSBClassifier, SARPUClassifier, UPUClassifier
from pufast._backend.objectives import LOSSES
from pufast.density_ratio import KMM

SCENARIOS = ["censoring", "case-control"]
RBF = {"model": "rbf", "n_components": 48}


def by_column(X):
    return expit(-0.5 + 1.5 * X[:, 0])


def error(model, X):
    return np.abs(model.predict_proba(X)[:, 1] - posterior(X)).mean()


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("classifier", [UPUClassifier, NNPUClassifier])
def test_every_loss_gives_probabilities_near_the_truth(classifier, loss):
    data = logistic_problem(6000)
    assert error(classifier(prior=data.prior, loss=loss).fit(data.X, data.s), data.X) < 0.09


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_both_scenarios_recover_the_true_coefficients(scenario):
    data = logistic_problem(100_000, scenario=scenario, propensity=lambda X: 0.8)
    model = UPUClassifier(prior=data.prior, scenario=scenario).fit(data.X, data.s)
    assert_allclose(np.append(model.coef_, model.intercept_), [*SLOPES, INTERCEPT], atol=0.12)


def test_nnpu_raises_its_automatic_alpha_only_when_labels_are_biased():
    for propensity, raised in ((lambda X: 0.4, False), (lambda X: 0.5 * posterior(X) ** 3, True)):
        data = logistic_problem(4000, propensity=propensity)
        plain, clipped = (
            classifier(prior=data.prior).fit(data.X, data.s)
            for classifier in (UPUClassifier, NNPUClassifier)
        )
        assert (clipped.alpha_ > plain.alpha_) == raised
        assert (plain.risk_ < 0) == raised
        assert clipped.risk_ > 0


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("options", [{}, RBF])
@pytest.mark.parametrize("method", ["risk", "density-ratio"])
def test_pusb_calls_the_priors_share_of_the_population_positive(method, options, scenario):
    data = logistic_problem(3000, scenario=scenario, propensity=lambda X: 0.6 * posterior(X))
    model = PUSBClassifier(prior=data.prior, method=method, scenario=scenario, random_state=0)
    population = (data.s == 0) | (scenario == "censoring")
    called = model.set_params(**options).fit(data.X, data.s).predict(data.X)[population]
    assert called.mean() == pytest.approx(data.prior, abs=1 / 3000)
    assert np.mean(called == data.y[population]) > 0.8
    assert not model.calibrated_


@pytest.mark.parametrize(("prior", "share"), [(0.32, 0.2), (0.38, 0.5)])
def test_pusb_keeps_tied_rows_together_on_the_nearer_side(prior, share):
    X = np.repeat([2.0, 1, 0], [20, 30, 50])[:, None]
    s = np.isin(np.arange(100), [*range(12), 20, 21, 22])
    assert PUSBClassifier(prior=prior).fit(X, s).predict(X).mean() == share


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("options", [{}, RBF])
def test_sarpu_undoes_labeling_by_a_column(scenario, options):
    data = logistic_problem(12_000, scenario=scenario, propensity=by_column)
    options = {"prior": data.prior, "scenario": scenario, "random_state": 0, **options}
    known = SARPUClassifier(**options).fit(data.X, data.s, propensity=data.propensity)
    learned = SARPUClassifier(propensity_features=[0], **options).fit(data.X, data.s)
    naive = error(UPUClassifier(**options).fit(data.X, data.s), data.X)
    assert max(error(known, data.X), error(learned, data.X)) < min(0.06, naive / 2)
    propensity = learned.predict_propensity(data.X)
    assert np.corrcoef(propensity, data.propensity)[0, 1] > 0.97
    if scenario == "censoring":
        assert_allclose(propensity, data.propensity, atol=0.08)
        assert learned.predict_proba(data.X)[:, 1].mean() == pytest.approx(data.prior, abs=1e-5)


def test_sarpu_finds_the_prior_when_few_columns_drive_the_labeling():
    data = logistic_problem(20_000, propensity=lambda X: expit(1.5 * X[:, 3]))
    frame = pd.DataFrame(data.X, columns=list("abcd"))
    priors = [
        SARPUClassifier(propensity_features=selection).fit(frame, data.s).prior_
        for selection in (["d"], "d", [-1], slice(3, 4), np.array([False, False, False, True]))
    ]
    assert len(set(priors)) == 1
    assert priors[0] == pytest.approx(data.prior, abs=0.02)


def test_sarpu_on_all_columns_does_not_swap_roles():
    data = logistic_problem(12_000, propensity=lambda X: expit(X @ SLOPES / 2 - 1))
    assert error(SARPUClassifier(prior=data.prior).fit(data.X, data.s), data.X) < 0.05


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_constant_propensity_gives_the_fit_for_random_labeling(scenario):
    data, options = logistic_problem(scenario=scenario), {"prior": 0.4, "scenario": scenario}
    known = SARPUClassifier(**options).fit(data.X, data.s, propensity=np.where(data.s, 0.3, np.nan))
    assert_allclose(known.coef_, UPUClassifier(**options).fit(data.X, data.s).coef_, atol=1e-5)
    with pytest.raises(ValueError, match="learned none"):
        known.predict_propensity(data.X)


def test_small_propensities_are_raised_and_impossible_ones_refused():
    data = logistic_problem()
    with pytest.raises(ValueError, match="no minimum"):
        SARPUClassifier().fit(data.X, data.s, propensity=0.05)
    with pytest.warns(UserWarning, match="raised to min_propensity"):
        model = SARPUClassifier(min_propensity=0.4).fit(data.X, data.s, propensity=0.05)
    assert model.prior_ == pytest.approx(data.s.mean() / 0.4)


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("boundary", ["prior", "smallest", "cv", -0.7])
def test_pgpu_relabels_by_its_boundary(boundary, scenario):
    data = logistic_problem(1500, scenario=scenario, propensity=lambda X: 0.8 * posterior(X))
    model = PGPUClassifier(prior=data.prior, boundary=boundary, scenario=scenario, random_state=0)
    gap, limit = model.fit(data.X, data.s).gap_, model.boundary_
    positive = (data.s == 1) | (gap > 0)
    assert_array_equal(model.relabeled_, np.where(positive, 1, np.where(gap <= limit, -1, 0)))
    assert not model.weights_[model.relabeled_ == 0].any()
    if boundary == "prior":
        population = gap[(data.s == 0) | (scenario == "censoring")]
        assert np.mean(population > limit) == pytest.approx(data.prior, abs=1e-3)
    elif boundary == "smallest":
        assert limit == pytest.approx(np.sort(gap[data.s == 1])[:3].mean())
    elif boundary != "cv":
        assert limit == boundary


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("boundary", ["prior", "cv"])
def test_pgpu_is_accurate_under_posterior_labeling(boundary, scenario):
    model, right = PGPUClassifier(boundary=boundary, scenario=scenario, random_state=0), []
    for seed in range(3):
        data = logistic_problem(1500, seed, scenario, lambda X: 0.8 * posterior(X))
        model.set_params(prior=data.prior).fit(data.X, data.s)
        right.append(np.mean(model.predict(data.X) == data.y))
    assert np.mean(right) > 0.82


@pytest.mark.parametrize("kmm", [True, KMM(solver="exact", gamma=0.1)])
def test_pgpu_weights_make_the_kept_rows_match_the_population(kmm):
    data = logistic_problem(1000, propensity=lambda X: 0.3)
    model = PGPUClassifier(prior=data.prior, kmm=kmm, random_state=0).fit(data.X, data.s)
    unweighted, weighted = (
        np.linalg.norm(np.average(data.X, 0, weight) - data.X.mean(0))
        for weight in (model.relabeled_ != 0, model.weights_)
    )
    assert weighted < unweighted / 4


def test_pgpu_needs_no_prior_for_the_published_boundaries():
    data = logistic_problem(propensity=posterior)
    model = PGPUClassifier(boundary="cv", kmm=False, random_state=0).fit(data.X, data.s)
    assert model.prior_ is None
    assert np.mean(model.predict(data.X) == data.y) > 0.8
    with pytest.raises(ValueError, match="none can be made negative"):
        PGPUClassifier(boundary=-1).fit(data.X, data.s)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_pgpu_weights_from_a_sample_are_near_those_from_all_rows(scenario, monkeypatch):
    data = logistic_problem(12_000, scenario=scenario)
    model = PGPUClassifier(prior=data.prior, scenario=scenario, random_state=0)
    expected = model.fit(data.X, data.s).weights_
    monkeypatch.setattr("pufast._classifiers.pgpu._MATCHED_ROWS", 4000)
    error = np.abs(model.fit(data.X, data.s).weights_ - expected).mean()
    assert 0 < error < np.abs(expected - (model.relabeled_ != 0)).mean() / 2


@pytest.mark.parametrize("n_labeled", [200, 2000, 8000])
def test_pgpu_under_case_control_does_not_follow_the_number_of_labeled_rows(n_labeled):
    pool, population = logistic_problem(30_000, seed=1), logistic_problem(2000)
    X = np.vstack([pool.X[pool.y == 1][:n_labeled], population.X])
    model = PGPUClassifier(prior=pool.prior, scenario="case-control", random_state=0)
    called = model.fit(X, np.arange(len(X)) < n_labeled).predict(pool.X)
    assert np.mean(called == pool.y) > np.mean((posterior(pool.X) > 0.5) == pool.y) - 0.015


def test_pusb_chooses_its_bandwidth_without_splitting_a_group():
    data, new = logistic_problem(200), logistic_problem(2000, seed=1)
    X = data.X.repeat(10, 0) + 0.01 * np.random.default_rng(0).normal(size=(2000, 4))
    model = PUSBClassifier(prior=data.prior, method="density-ratio", model="rbf", random_state=0)
    leaky, grouped = (
        np.mean(model.fit(X, data.s.repeat(10), groups=groups).predict(new.X) == new.y)
        for groups in (None, np.arange(2000) // 10)
    )
    assert grouped > leaky + 0.03


def test_a_huge_column_that_the_penalty_cannot_hold():
    data = logistic_problem(2000)
    spike = 1e5 * (data.s == 1) * (np.arange(2000) % 20 == 0)
    X, options = np.column_stack([data.X, spike]), {"prior": data.prior, "standardize": False}
    with pytest.warns(UserWarning, match="ran away"):
        UPUClassifier(**options).fit(X, data.s)
    with pytest.warns(UserWarning, match="one class only.* standardize=True"):
        NNPUClassifier(**options).fit(X, data.s)
    assert np.mean(SARPUClassifier(**options).fit(X, data.s).predict(X) == data.y) > 0.78

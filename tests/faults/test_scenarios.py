"""The prior mistaken for the positives' share of the unlabeled, or one scenario for the other.

With a prior of 0.5 and 80% of the positives labeled, that share is 1/6.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_score

import pufast
from faults.cases import EVERY, PRIOR_METHODS, Case, advice_is_expected, apart, each
from pufast.classic import TwoStepClassifier

pytestmark = advice_is_expected


def samples(n, gap):
    """The labeled rows of one table stand beside all the rows of another."""
    (X, s, _), (population, *_) = (apart(n, k, prior=0.5, labeled=0.8, gap=gap) for k in (0, 1))
    labels = np.repeat([1, 0], [s.sum(), len(population)])
    return {"censoring": (X, s), "case-control": (np.vstack([X[s == 1], population]), labels)}


OVERLAPPING, SEPARATE = samples(3000, gap=2), samples(500, gap=6)
NEW = apart(2000, 2, prior=0.5, gap=2)[0]
BEST = NEW[:, :2].sum(axis=1) > 2**0.5


# Without its refit, WPU is only as right as its model of the labels, and no plane fits these.
@each([case for case in EVERY if case.own != {"weighted": False}])
def test_both_scenarios_recover_the_best_classifier(make):
    for scenario, (X, s) in OVERLAPPING.items():
        model = make(prior=0.5, scenario=scenario).fit(X, s)
        assert np.mean(model.predict(NEW) == BEST) > 0.93, scenario
        if model.calibrated_:
            share = model.hidden_positive_proba(X[s == 0]).mean()
            assert share == pytest.approx(1 / 6 if scenario == "censoring" else 0.5, abs=0.05)


@pytest.mark.parametrize("method", PRIOR_METHODS)
@pytest.mark.parametrize(("scenario", "share"), [("censoring", 1 / 6), ("case-control", 0.5)])
def test_the_prior_and_the_hidden_share_are_told_apart(method, scenario, share):
    X, s = SEPARATE[scenario]
    found = pufast.estimate_prior(X, s, method=method, scenario=scenario, random_state=0)
    error = 0.15 if method == "tice" else 0.05  # it is rough, but never near the other share
    assert found.prior == pytest.approx(0.5, abs=error)
    assert found.n_hidden / (s == 0).sum() == pytest.approx(share, abs=error)


@pytest.mark.parametrize("model", ["linear", "rbf", "trees"])
@pytest.mark.parametrize("scenario", OVERLAPPING)
def test_a_constant_propensity_gives_the_fit_for_random_labeling(model, scenario):
    X, s = OVERLAPPING[scenario]
    plain = Case(pufast.UPUClassifier, model)(prior=0.5, scenario=scenario).fit(X, s)
    prior = "auto" if scenario == "censoring" else 0.5  # there the propensity tells it
    known = Case(pufast.SARPUClassifier, model)(prior=prior, scenario=scenario)
    known.fit(X, s, propensity=0.8)
    assert known.prior_ == pytest.approx(0.5)
    assert_allclose(known.decision_function(NEW), plain.decision_function(NEW), atol=1e-4)


@pytest.mark.parametrize("model", ["rbf", "trees"])
@pytest.mark.parametrize("method", ["spies", "rocchio"])
def test_flexible_two_step_models_score_at_chance_on_noise(model, method):
    X, s, _ = apart(1500, prior=0.5, gap=0)
    two_steps = Case(TwoStepClassifier, model)(prior="auto", method=method)
    assert cross_val_score(two_steps, X, s, cv=3).mean() == pytest.approx(0.5, abs=0.05)

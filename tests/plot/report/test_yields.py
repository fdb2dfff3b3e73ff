import numpy as np
import pytest
from scipy.special import expit

from problems import logistic_problem, posterior
from pufast._data.pu_labels import PULabels
from pufast._review.out_of_fold import OutOfFold
from pufast._review.yields import estimate_yields

TOPS = np.array([20, 100, 500, 1000]) - 1


def yields_of(data, scenario="censoring", propensity=None, weight=None, score=None):
    score = posterior(data.X) if score is None else score
    held = OutOfFold(data.s > 0, score, None, 0.381, None, 5, propensity)
    return estimate_yields(held, PULabels(data.s.astype(float), weight, scenario == "censoring"))


def leaning(X):
    return 0.1 + 0.6 * expit(2 * X[:, 0])


@pytest.mark.parametrize("scenario", ["censoring", "case-control"])
@pytest.mark.parametrize("biased", [False, True])
def test_the_range_holds_the_true_count(scenario, biased):
    covered, errors = [], []
    for seed in range(100):
        data = logistic_problem(2000, seed, scenario, leaning if biased else lambda X: 0.3)
        found = yields_of(data, scenario, data.propensity if biased else None)
        truth = data.y[found.order].cumsum()[TOPS]
        covered.append((found.low[TOPS] <= truth + 0.5) & (truth - 0.5 <= found.high[TOPS]))
        errors.append(found.expected[TOPS] / truth - 1)
    assert np.mean(covered, axis=0).min() >= 0.9
    assert np.abs(np.mean(errors, axis=0))[2:].max() < 0.05


def test_a_bias_that_is_not_allowed_for_overfills_the_top():
    data = logistic_problem(10_000, propensity=lambda X: 0.9 * posterior(X) ** 3)
    assert yields_of(data).overfull
    assert not yields_of(logistic_problem(10_000)).overfull


def test_positives_that_are_never_labeled_are_left_to_the_model():
    data = logistic_problem(5000, propensity=lambda X: 0.9 * (1 - posterior(X)) ** 3)
    f, e = posterior(data.X), data.propensity
    held = OutOfFold(data.s > 0, f, f * (1 - e) / (1 - f * e), 0.381, None, 5, e)
    found = estimate_yields(held, PULabels(data.s.astype(float), None, True))
    assert found.expected[499] == pytest.approx(data.y[found.order[:500]].sum(), rel=0.05)


def test_tied_scores_are_no_better_than_chance_however_the_rows_are_sorted():
    data = logistic_problem(5000)
    data.s = np.sort(data.s)[::-1]
    found = yields_of(data, score=np.zeros(5000))
    assert found.expected[999] == pytest.approx(1000 * found.by_chance, rel=0.2)


def test_relative_weights_change_nothing():
    data = logistic_problem(2000)
    plain, weighted = yields_of(data), yields_of(data, weight=np.full(2000, 1e-3))
    np.testing.assert_allclose([weighted.low, weighted.high], [plain.low, plain.high], atol=1e-6)

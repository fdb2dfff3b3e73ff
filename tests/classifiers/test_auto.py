"""What the automatic classifier finds, on data whose labeling is known."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.model_selection import PredefinedSplit

from problems import logistic_problem, posterior
from pufast import AutoPUClassifier
from pufast.datasets import label_positives

PROPENSITIES = {
    "random": (lambda X: np.full(len(X), 0.4), "random", ()),
    "clearest": (lambda X: 0.6 * posterior(X), "gap", ()),
    "hardest": (lambda X: 1 - posterior(X), "gap", ()),
    "a column that says nothing": (lambda X: expit(2 * X[:, 3] - 0.5), "attributes", (3,)),
    "a column that the class follows": (lambda X: expit(2 * X[:, 1]), "attributes", (1,)),
}
NEW = logistic_problem(4000, 99).X


def fit(data, **options):
    return AutoPUClassifier(prior=data.prior, random_state=0, **options).fit(data.X, data.s)


@pytest.mark.parametrize("scenario", ["censoring", "case-control"])
@pytest.mark.parametrize("labeling", PROPENSITIES)
def test_finds_the_mechanism_and_the_true_probabilities(labeling, scenario):
    propensity, mechanism, columns = PROPENSITIES[labeling]
    data = logistic_problem(12_000, 1, scenario, propensity)
    model = fit(data, scenario=scenario)
    assert (model.mechanism_, model.propensity_columns_) == (mechanism, columns)
    assert np.abs(model.predict_proba(NEW)[:, 1] - posterior(NEW)).mean() < 0.05
    hidden = model.hidden_positive_proba(data.X[data.s == 0]).sum()
    assert hidden == pytest.approx(data.y[data.s == 0].sum(), rel=0.05)
    if scenario == "censoring":
        error = np.abs(model.predict_propensity(NEW) - propensity(NEW))
        assert np.average(error, weights=posterior(NEW)) < 0.05


@pytest.mark.parametrize("scenario", ["censoring", "case-control"])
def test_a_steep_propensity_still_gives_the_classes_and_the_count(scenario):
    """The labels do not determine how sharp the posterior is, so that is not checked."""
    data = logistic_problem(12_000, 1, scenario, lambda X: posterior(X) ** 10)
    model = fit(data, scenario=scenario)
    assert model.mechanism_ == "gap"
    assert np.mean(model.predict(NEW) == (posterior(NEW) > 0.5)) > 0.95
    hidden = model.hidden_positive_proba(data.X[data.s == 0]).sum()
    assert hidden == pytest.approx(data.y[data.s == 0].sum(), rel=0.05)


def test_random_labeling_is_seldom_called_biased():
    found = [fit(logistic_problem(800, seed)).mechanism_ for seed in range(12)]
    assert found.count("random") >= 11


def test_the_evidence_favours_what_was_chosen_and_the_explanation_names_it():
    data = logistic_problem(4000, 2, propensity=lambda X: np.where(X[:, 3] > 0, 0.7, 0.1))
    frame = pd.DataFrame(data.X[:, :3], columns=["a", "b", "c"])
    frame["clinic"] = np.where(data.X[:, 3] > 0, "north", "south")
    model = AutoPUClassifier(prior=data.prior, random_state=0).fit(frame, data.s)
    random, gap, attributes = model.evidence_
    assert (random.mechanism, random.log_likelihood, random.reclassified) == ("random", 0, 0)
    assert attributes.log_likelihood > gap.log_likelihood + 2 * attributes.standard_error > 0
    assert attributes.alpha == model.alpha_
    assert model.propensity_columns_ == ("clinic",)
    assert "depended on column 'clinic'" in model.explanation_
    with pytest.warns(UserWarning, match="label"):
        model.threshold_for_recall(frame, data.s)


def test_without_a_prior_it_does_not_vouch_for_random_labeling():
    data = logistic_problem(2000, 3)
    with pytest.warns(UserWarning, match="assumes that positives were labeled at random"):
        model = AutoPUClassifier(random_state=0).fit(data.X, data.s)
    assert "no evidence that labeling was random" in model.explanation_


def test_a_kernel_model_finds_the_column_too():
    """With few centres. Many can take on the propensity's shape, and then "gap" ties with it."""
    data = logistic_problem(6000, 4, propensity=PROPENSITIES["a column that says nothing"][0])
    model = fit(data, model="rbf", n_components=12)
    assert model.propensity_columns_ == (3,)
    error = np.abs(model.predict_propensity(data.X) - data.propensity)
    assert error[data.y == 1].mean() < 0.08


@pytest.mark.parametrize("seed", range(3))
def test_the_boundary_is_found_when_only_a_slab_along_it_is_labeled(seed):
    """The slab passes through the middle of the data, so the labeled rows point nowhere."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(3000, 6))
    p = expit(12 * (X[:, 0] + 0.3))
    y = rng.random(3000) < p
    s = label_positives(y, 0.2, mechanism="hardest", posterior=p, random_state=seed)
    model = AutoPUClassifier(prior=y.mean(), random_state=0).fit(X, s)
    assert np.mean(model.predict(X) == y) > 0.92
    assert "look most like negatives" in model.explanation_


def test_the_propensity_does_not_take_over_where_the_classes_separate():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 60))
    y = X[:, :10].sum(axis=1) > 0
    model = AutoPUClassifier(prior=y.mean(), random_state=0)
    model.fit(X, label_positives(y, 0.3, random_state=0))
    assert model.mechanism_ == "random"
    assert np.mean(model.predict(X) == y) > 0.83


def test_with_far_more_columns_than_labels_new_rows_are_still_called_at_the_prior():
    rng = np.random.default_rng(0)
    y = rng.random(2400) < 0.2
    telling = rng.random((2400, 30)) < np.where(y, 0.3, 0.01)[:, None]
    noise = scipy.sparse.random(2400, 3000, density=0.004, random_state=0).sign()
    X = scipy.sparse.hstack([scipy.sparse.csr_matrix(telling * 1.0), noise], format="csr")
    model = AutoPUClassifier(prior=0.2, random_state=0)
    model.fit(X[:1200], label_positives(y[:1200], 0.3, random_state=0))
    assert np.mean(model.predict(X[1200:]) == y[1200:]) > 0.95


def test_a_given_alpha_is_kept():
    model = fit(logistic_problem(600), alpha=0.3)
    assert {model.alpha_, *(item.alpha for item in model.evidence_)} == {0.3}


@pytest.mark.parametrize("count", [1, 5, 15])
def test_a_few_labels_give_a_sound_fit_and_no_claim(count):
    rng = np.random.default_rng(count)
    y = np.arange(400) < 100
    X = rng.normal(size=(400, 2)) + 4 * y[:, None]
    model = AutoPUClassifier(prior=0.25, random_state=0).fit(X, np.arange(400) < count)
    assert np.mean(model.predict(X) == y) > 0.85
    assert "too few labeled rows" in model.explanation_


@pytest.mark.parametrize("scenario", ["censoring", "case-control"])
def test_weights_count_as_repeated_rows_that_share_a_fold(scenario):
    data = logistic_problem(600, 5, scenario, PROPENSITIES["hardest"][0])
    repeats = np.random.default_rng(0).integers(1, 4, len(data.s))
    fold, rows = np.arange(len(data.s)) % 4, np.repeat(np.arange(len(data.s)), repeats)
    weighted, repeated = (
        AutoPUClassifier(prior=data.prior, scenario=scenario, cv=PredefinedSplit(folds))
        for folds in (fold, fold[rows])
    )
    weighted.fit(data.X, data.s, repeats)
    repeated.fit(data.X[rows], data.s[rows])
    assert_allclose(weighted.coef_, repeated.coef_, rtol=1e-3, atol=1e-3)
    errors = [model.evidence_[1].standard_error for model in (weighted, repeated)]
    assert errors[0] == pytest.approx(errors[1], rel=0.01)


def test_copies_of_a_row_in_one_group_are_no_further_evidence():
    data = logistic_problem(400, 6)
    rows = np.repeat(np.arange(400), 15)
    model = AutoPUClassifier(prior=data.prior, random_state=0)
    assert model.fit(data.X[rows], data.s[rows], groups=rows).mechanism_ == "random"


@pytest.mark.filterwarnings("ignore:.*(assumes that positives|predicts one class)")
def test_without_a_prior_a_curved_class_is_not_taken_for_labeling_by_a_column():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 4))
    niche = np.exp(-((X[:, 0] - 0.7) ** 2) - (X[:, 1] - 0.5) ** 2)
    model = AutoPUClassifier(random_state=0).fit(X, rng.random(5000) < 0.4 * niche)
    assert model.mechanism_ == "random"
    assert "curved boundary" in model.explanation_

    data = logistic_problem(4000, 2, propensity=PROPENSITIES["a column that says nothing"][0])
    assert 3 in model.fit(data.X, data.s).propensity_columns_


@pytest.mark.filterwarnings("ignore:.*(assumes that positives|look much like)")
@pytest.mark.parametrize("seed", [2, 6, 7])
def test_a_class_in_one_column_is_not_swapped_with_a_labeling_in_another(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(6000, 4))
    truth = rng.random(6000) < expit(2 * X[:, 0] - 3)
    s = truth & (rng.random(6000) < 0.9 * expit(3 * X[:, 1] + 1))
    few = {"n_estimators": 96}
    model = AutoPUClassifier(model="forest", model_params=few, random_state=0).fit(X, s)
    assert 0 not in model.propensity_columns_
    assert np.corrcoef(model.decision_function(X), X[:, 0])[0, 1] > 0.5


@pytest.mark.filterwarnings("ignore:.*assumes that positives were labeled at random")
def test_the_far_edge_of_a_band_is_not_taken_for_a_bias():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100_000, 40), np.float32)
    a, b, c, d, e = X[:, :5].T
    score = 3 - 4 * (a - 1) ** 2 - 4 * (b - a * c) ** 2 - 2 * (d > 0.5) + 1.5 * e - c**2
    truth = rng.random(len(X)) < expit(2 * score - 4)
    labels = truth & (rng.random(len(X)) < 0.3)
    coarse = {"model": "ensemble", "model_params": {"n_estimators": 64}, "random_state": 0}
    model = AutoPUClassifier(**coarse).fit(X, labels)
    assert model.prior_ == pytest.approx(truth.mean(), abs=0.015)


@pytest.mark.parametrize("seed", [11, 12])
def test_a_strong_penalty_does_not_swap_the_classifier_with_a_rising_propensity(seed):
    propensity = PROPENSITIES["clearest"][0]
    model = fit(logistic_problem(12_000, seed, "censoring", propensity))
    error = np.abs(model.predict_propensity(NEW) - propensity(NEW))
    assert np.average(error, weights=posterior(NEW)) < 0.05

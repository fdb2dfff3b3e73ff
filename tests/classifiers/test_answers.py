"""Which unlabeled rows are positive, and the threshold that promises a recall."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import binom
from sklearn.exceptions import NotFittedError

import pufast
from problems import CLASSIFIERS, logistic_problem, posterior
from pufast._classifiers.answers import safe_rank


def by_last_column(X):
    return expit(2 * X[:, 3])


DATA, HELD = logistic_problem(1000), logistic_problem(1000, seed=1)
BIASED = logistic_problem(20_000, propensity=by_last_column)
MODEL = pufast.UPUClassifier(prior=DATA.prior).fit(DATA.X, DATA.s)
CALIBRATED = [pufast.UPUClassifier, pufast.NNPUClassifier, pufast.SARPUClassifier]


def assert_finds_the_hidden(chance, data, e):
    f, unlabeled = posterior(data.X), data.s == 0
    assert np.abs(chance - f * (1 - e) / (1 - f * e))[unlabeled].mean() < 0.06
    assert chance[unlabeled].sum() == pytest.approx(data.y[unlabeled].sum(), rel=0.07)


@pytest.mark.parametrize("classifier", CALIBRATED)
@pytest.mark.parametrize("scenario", ["censoring", "case-control"])
def test_hidden_probabilities_are_near_the_true_ones(classifier, scenario):
    data = logistic_problem(20_000, scenario=scenario)
    model = classifier(prior=data.prior, scenario=scenario).fit(data.X, data.s)
    e = 0.4 if scenario == "censoring" else 0.0
    assert_finds_the_hidden(model.hidden_positive_proba(data.X), data, e)


@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize(("scenario", "share"), [("censoring", 0.4), ("case-control", 0.0)])
def test_wpu_is_right_where_its_model_of_the_labels_is(weighted, scenario, share):
    """With a level for each group, a logistic model of the labels is not misspecified."""
    rng, f = np.random.default_rng(0), np.array([0.1, 0.5, 0.9])
    group = rng.integers(3, size=30_000)
    s = rng.random(30_000) < 0.4 * f[group]
    if scenario == "case-control":
        group, s = np.append(group[s], group), np.arange(s.sum() + 30_000) < s.sum()
    model = pufast.WPUClassifier(prior=0.5, weighted=weighted, scenario=scenario)
    chance = model.fit(np.eye(3)[group], s).hidden_positive_proba(np.eye(3))
    assert_allclose(chance, f * (1 - share) / (1 - f * share), atol=0.03)


def test_a_learned_propensity_is_used():
    model = pufast.SARPUClassifier(prior=BIASED.prior, propensity_features=[3])
    chance = model.fit(BIASED.X, BIASED.s).hidden_positive_proba(BIASED.X)
    assert_finds_the_hidden(chance, BIASED, BIASED.propensity)
    f, e = model.predict_proba(BIASED.X)[:, 1], model.predict_propensity(BIASED.X)
    assert_allclose(chance, f * (1 - e) / (1 - f * e))


def test_given_propensities_are_asked_for_again():
    X, e = BIASED.X, BIASED.propensity
    model = pufast.SARPUClassifier(prior=BIASED.prior).fit(X, BIASED.s, propensity=e)
    assert_finds_the_hidden(model.hidden_positive_proba(X, propensity=e), BIASED, e)
    assert_allclose(model.hidden_positive_proba(X, propensity=0), model.predict_proba(X)[:, 1])
    with pytest.raises(ValueError, match="Pass them as propensity"):
        model.hidden_positive_proba(X)
    for bad in np.nan, 1.5, -0.1:
        with pytest.raises(ValueError, match=r"at row 0, outside \[0, 1\]"):
            model.hidden_positive_proba(X, propensity=bad)
    with pytest.warns(UserWarning, match="propensity has no effect"):
        MODEL.hidden_positive_proba(X, propensity=e)


@pytest.mark.parametrize("loss", ["logistic", "squared"])
def test_nothing_is_hidden_when_every_positive_is_labeled(loss):
    model = pufast.UPUClassifier(label_frequency=1, loss=loss).fit(DATA.X, DATA.y)
    assert_array_equal(model.hidden_positive_proba(np.vstack([DATA.X, 1e4 * DATA.X])), 0)


@pytest.mark.parametrize("classifier", [pufast.PUSBClassifier, pufast.PGPUClassifier])
def test_scores_that_are_no_probabilities_are_refused(classifier):
    with pytest.raises(ValueError, match="calibrated_ is false"):
        classifier(prior=0.4, random_state=0).fit(DATA.X, DATA.s).hidden_positive_proba(DATA.X)


@pytest.mark.parametrize("count", [1, 2, 28, 29, 100, 5000])
@pytest.mark.parametrize(("recall", "confidence"), [(0.9, 0.95), (0.5, 0.8), (0.99, 0.3)])
def test_the_rank_is_the_last_that_the_binomial_allows(count, recall, confidence):
    allowed = binom.sf(np.arange(count), count, 1 - recall) >= confidence
    assert safe_rank(count, recall, confidence) == allowed.sum()


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_the_threshold_is_an_order_statistic_of_the_labeled_scores(classifier):
    model = classifier(prior=DATA.prior, random_state=0).fit(DATA.X, DATA.s)
    rows = HELD.X[HELD.s == 1][:100]
    X, y = np.vstack([rows, HELD.X[HELD.s == 0]]), np.repeat([1, 0], [100, (HELD.s == 0).sum()])
    threshold = model.threshold_for_recall(X, y)
    assert threshold == pytest.approx(np.sort(model.decision_function(rows))[4])
    assert threshold == pytest.approx(model.threshold_for_recall(rows, np.ones(100)))


def test_the_promise_is_kept_at_its_rate_and_not_much_more_often():
    world = logistic_problem(50_000, seed=2)
    positives, rng = world.X[world.y == 1], np.random.default_rng(0)
    scores = MODEL.decision_function(positives)
    thresholds = [
        MODEL.threshold_for_recall(rng.choice(positives, 200), np.ones(200), 0.8, 0.7)
        for _ in range(500)
    ]
    assert 0.66 < np.mean([np.mean(scores >= t) >= 0.8 for t in thresholds]) < 0.8


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_tied_rows_all_pass(library):
    frame = library({"size": np.where(DATA.X[:, 0] > 0, "large", "small"), "a": DATA.X[:, 1] > 0})
    model = pufast.UPUClassifier(prior=DATA.prior).fit(frame, DATA.s)
    scores, threshold = model.decision_function(frame), model.threshold_for_recall(frame, DATA.s)
    assert np.mean(scores[DATA.s == 1] - 1e-12 >= threshold) >= 0.9
    assert np.mean(scores[DATA.s == 1] >= threshold + 1e-6) < 0.9
    assert len(set(model.hidden_positive_proba(frame))) == 4


def test_a_positive_label_that_sorts_first():
    y, held = (np.where(data.s, "fraud", "unknown") for data in (DATA, HELD))
    model = pufast.UPUClassifier(prior=DATA.prior, pos_label="fraud").fit(DATA.X, y)
    assert_array_equal(
        model.decision_function(DATA.X) <= model.threshold_for_recall(HELD.X, held),
        MODEL.decision_function(DATA.X) >= MODEL.threshold_for_recall(HELD.X, HELD.s),
    )
    assert_array_equal(model.hidden_positive_proba(HELD.X), MODEL.hidden_positive_proba(HELD.X))


@pytest.mark.parametrize(("promise", "needed"), [((), 29), ((0.5, 0.75), 2), ((0.99, 0.99), 459)])
def test_too_few_labeled_rows_are_refused_with_the_count_needed(promise, needed):
    X = HELD.X[:needed]
    lowest = MODEL.decision_function(X).min()
    assert MODEL.threshold_for_recall(X, np.ones(needed), *promise) == pytest.approx(lowest)
    for count in 0, needed - 1:
        with pytest.raises(ValueError, match=f"at least {needed} labeled rows, but y has {count}"):
            MODEL.threshold_for_recall(X, np.arange(needed) < count, *promise)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"recall": 1}, "recall=1 cannot"),
        ({"confidence": 95}, "confidence=95 cannot"),
        ({"y": HELD.s + 1}, "fitted on the labels"),
        ({"y": HELD.s[1:]}, "1000 rows and 999 labels"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        MODEL.threshold_for_recall(**{"X": HELD.X, "y": HELD.s} | arguments)


def test_both_need_a_fit():
    with pytest.raises(NotFittedError):
        pufast.UPUClassifier().hidden_positive_proba(HELD.X)
    with pytest.raises(NotFittedError):
        pufast.UPUClassifier().threshold_for_recall(HELD.X, HELD.s)


def test_a_model_that_found_biased_labeling_warns():
    data, held = (logistic_problem(10_000, seed, propensity=posterior) for seed in (0, 1))
    model = pufast.SARPUClassifier(prior=data.prior).fit(data.X, data.s)
    with pytest.warns(UserWarning, match="only on positives like the labeled ones"):
        threshold = model.threshold_for_recall(held.X, held.s)
    assert np.mean(model.decision_function(held.X[held.y == 1]) >= threshold) < 0.85

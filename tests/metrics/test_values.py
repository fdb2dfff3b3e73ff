import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import metrics as supervised

import pufast
from problems import logistic_problem, posterior
from pufast import metrics

OF_CLASSES = ["precision_score", "recall_score", "f1_score", "accuracy_score"]
OF_SCORES = ["roc_auc_score", "average_precision_score"]
Y = np.array([1, 1, 1, 1, 0, 0, 0, 0, 0, 0])
CALLED = np.array([1, 1, 1, 0, 1, 1, 1, 0, 0, 0])


def measure(name, y, values, prior, **options):
    if name in ("recall_score", "lee_liu_score"):
        options.pop("clip", None)
        return getattr(metrics, name)(y, values, **options)
    return getattr(metrics, name)(y, values, prior=prior, **options)


def output(name, scores, cut=0.5):
    return scores if name in OF_SCORES else scores > cut


@st.composite
def tables(draw):
    """Labels of both kinds, scores with ties, and whole weights."""
    row = st.tuples(st.booleans(), st.integers(-3, 3), st.integers(0, 3))
    first = [(label, draw(st.integers(-3, 3)), 1) for label in (True, False)]
    y, scores, weight = np.array(first + draw(st.lists(row, max_size=25))).T
    return y, scores.astype(float), weight


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        ("censoring", [0.625, 0.75, 0.75 / 1.1, 0.65, 0.9375]),  # r = 3/4, m = 6/10
        ("case-control", [0.75, 0.75, 0.75, 0.75, 1.125]),  # m = 3/6
    ],
)
def test_a_case_by_hand(scenario, expected):
    names = [*OF_CLASSES, "lee_liu_score"]
    found = [measure(name, Y, CALLED, 0.5, scenario=scenario) for name in names]
    assert found == pytest.approx(expected)


def test_propensities_and_ties_by_hand():
    e = [0.5, 0.5, 0.5, 0.1, *[np.nan] * 6]
    assert metrics.recall_score(Y, CALLED, propensity=e) == pytest.approx(6 / 16)
    assert metrics.precision_score(Y, CALLED, prior=0.8, propensity=e) == pytest.approx(0.5)
    # L against M: 3/4 * 4/10 wins, and 3/4 * 6/10 + 1/4 * 4/10 ties.
    assert metrics.roc_auc_score(Y, CALLED, prior=0.5) == pytest.approx((0.575 - 0.25) / 0.5)


@pytest.mark.parametrize("scenario", ["censoring", "case-control"])
@pytest.mark.parametrize("biased", [False, True])
def test_estimates_are_near_the_true_labels_figures(scenario, biased):
    chance = (lambda X: 0.05 + 0.9 * expit(2 * X[:, 0] - 2)) if biased else (lambda X: 0.3)
    data = logistic_problem(60_000, scenario=scenario, propensity=chance)
    population = (data.s == 0) | (scenario == "censoring")
    options = {"scenario": scenario, "propensity": data.propensity if biased else None}
    for name in OF_CLASSES + OF_SCORES:
        values = output(name, posterior(data.X))
        truth = getattr(supervised, name)(data.y[population], values[population])
        assert measure(name, data.s, values, data.prior, **options) == pytest.approx(
            truth, abs=0.02
        )
        if biased and name == "recall_score":
            assert metrics.recall_score(data.s, values) > truth + 0.06


@given(tables())
def test_with_every_positive_labeled_they_are_scikit_learns(table):
    y, scores, weight = table
    prior, options = np.average(y, weights=weight), {"sample_weight": weight}
    for name in OF_CLASSES + OF_SCORES:
        quiet = {"zero_division": 0} if name in OF_CLASSES[:3] else {}
        truth = getattr(supervised, name)(y, output(name, scores), **options, **quiet)
        assert measure(name, y, output(name, scores), prior, **options) == pytest.approx(truth)
    for name in ("roc_curve", "precision_recall_curve"):
        truth = getattr(supervised, name)(y, scores, drop_intermediate=False, **options)
        for ours, theirs in zip(measure(name, y, scores, prior, **options), truth, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-12)


@given(tables(), st.sampled_from(["censoring", "case-control"]))
def test_weights_are_repeats_and_an_even_propensity_changes_nothing(table, scenario):
    y, scores, weight = table
    options = {"prior": 0.99, "scenario": scenario, "clip": False}
    for name in [*OF_CLASSES, *OF_SCORES, "lee_liu_score"]:
        values = output(name, scores)
        repeated = measure(name, y.repeat(weight), values.repeat(weight), **options)
        weighted = measure(name, y, values, sample_weight=weight, propensity=0.2, **options)
        assert weighted == pytest.approx(repeated, abs=1e-9)


@given(tables(), st.floats(0.01, 0.99))
def test_the_areas_are_those_of_the_curves_and_clipped_curves_are_proper(table, prior):
    y, scores, _ = table
    options = {"prior": prior, "scenario": "case-control"}
    fpr, tpr, _ = metrics.roc_curve(y, scores, clip=False, **options)
    area = np.diff(fpr) @ (tpr[1:] + tpr[:-1]) / 2
    assert metrics.roc_auc_score(y, scores, clip=False, **options) == pytest.approx(area, abs=1e-9)
    fpr, tpr, _ = metrics.roc_curve(y, scores, **options)
    assert (fpr[0], tpr[0], fpr[-1], tpr[-1]) == (0, 0, 1, 1)
    assert (np.diff(fpr) >= 0).all()
    precision, recall, _ = metrics.precision_recall_curve(y, scores, **options)
    assert ((precision >= 0) & (precision <= 1)).all()
    area = -np.diff(recall) @ precision[:-1]
    assert metrics.average_precision_score(y, scores, **options) == pytest.approx(area)


def test_an_estimate_far_outside_is_clipped_with_a_warning():
    assert metrics.precision_score(Y, Y, prior=0.8, clip=False) == pytest.approx(2)
    with pytest.warns(UserWarning, match="precision is 2, and was clipped"):
        assert metrics.precision_score(Y, Y, prior=0.8) == 1
    assert metrics.precision_score(Y, Y, prior=0.41) == 1


def test_ratios_are_zero_when_none_of_the_population_is_called():
    for name in ("precision_score", "f1_score", "lee_liu_score"):
        assert measure(name, Y, 0 * Y, 0.5) == 0
        assert measure(name, Y, Y, 0.5, scenario="case-control") == 0


def test_a_positive_label_that_sorts_first():
    data = logistic_problem()
    y, prior = np.where(data.s, "fraud", "unknown"), pufast.estimate_prior(data.X, data.s)
    model = pufast.UPUClassifier(prior=prior, pos_label="fraud").fit(data.X, y)
    called, z = model.predict(data.X), model.decision_function(data.X)
    options = {"prior": prior, "pos_label": "fraud", "clip": False}
    f1 = metrics.f1_score(data.s, z < 0, prior=prior.prior, clip=False)
    assert metrics.f1_score(pd.Series(y), pd.Series(called), **options) == f1 > 0.7
    assert metrics.f1_score(y, z < 0, **options) == f1
    area = metrics.roc_auc_score(data.s, -z, prior=prior, clip=False)
    assert metrics.roc_auc_score(y, model.predict_proba(data.X), **options) == pytest.approx(area)
    with pytest.warns(UserWarning, match="negate it"):
        metrics.roc_auc_score(y, z, **options)
    with pytest.warns(UserWarning, match="'fraud' is taken to mark"):
        metrics.recall_score(y, called)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("f1_score", {"values": CALLED[:5]}, "y_pred has 5 rows, but y has 10"),
        ("f1_score", {"values": CALLED / 2}, "holds 0.5.*not scores"),
        ("f1_score", {"values": CALLED.astype(str)}, "holds '1'"),
        ("f1_score", {"values": np.array([pd.NA] * 10)}, "missing value"),
        ("f1_score", {"values": None}, "one predicted class"),
        ("f1_score", {"y": []}, "no rows"),
        ("f1_score", {"y": 0 * Y}, "no labeled row"),
        ("f1_score", {"prior": "auto"}, "estimate_prior"),
        ("f1_score", {"prior": 0.01}, "below the labeled share"),
        ("f1_score", {"scenario": "other"}, "scenario"),
        ("f1_score", {"propensity": 1.0 - Y}, "propensity is 0.0 at row 0"),
        ("f1_score", {"sample_weight": Y}, "zero on every unlabeled row"),
        ("roc_curve", {"values": np.where(Y, 1, np.nan)}, "y_score is nan at row 4"),
        ("roc_auc_score", {"values": np.ones((10, 3))}, "one score for each row"),
    ],
)
def test_bad_input_is_named(name, change, message):
    with pytest.raises(ValueError, match=message):
        measure(name, **{"y": Y, "values": CALLED, "prior": 0.5, **change})


def test_docstrings_list_their_parameters():
    assert "propensity : array" in metrics.roc_curve.__doc__
    assert "prior :" not in metrics.recall_score.__doc__

"""Probabilities that leave [0, 1], and rankings that clipping has spoiled."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from faults.cases import EVERY, WRAPPERS, Case, advice_is_expected, apart, each

pytestmark = advice_is_expected
X, S, _ = apart()
FAR = np.vstack([sign * size * X[:10] for sign in (-1, 1) for size in (30, 1e6, 1e30, 1e200)])


def towards_the_positives(furthest):
    return np.outer(np.linspace(2, furthest, 100), [1, 1, 0])


@each(EVERY)
def test_far_from_the_data_chances_stay_chances_and_the_top_has_no_ties(make):
    model = make().fit(X, S)
    chances = [model.predict_proba(FAR)]
    np.testing.assert_allclose(chances[0].sum(axis=1), 1)
    if model.calibrated_:
        chances.append(model.hidden_positive_proba(FAR))
    if hasattr(model, "predict_propensity"):
        chances.append(model.predict_propensity(FAR))
    assert all(((each >= 0) & (each <= 1)).all() for each in chances)
    assert np.isfinite(model.decision_function(FAR)).all()
    if make.model == "linear":
        assert (np.diff(model.decision_function(towards_the_positives(1000))) > 0).all()
    elif make.model == "rbf":  # trees tie by nature
        assert len(set(model.decision_function(X))) == len(X)


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize(
    ("estimator", "dtype"),
    [
        (LogisticRegression(), np.float64),
        (make_pipeline(StandardScaler(), LogisticRegression()), np.float32),
        (LinearSVC(), np.float64),
        (GaussianNB(var_smoothing=0.5), np.float64),
    ],
    ids=["logistic", "float32", "calibrated", "bayes"],
)
def test_an_outside_estimator_keeps_its_ranking_where_its_probability_is_1(
    wrapper, estimator, dtype
):
    model = Case(wrapper)(estimator=estimator, cv=2).fit(X.astype(dtype), S)
    line = towards_the_positives(300).astype(dtype)
    scores = model.decision_function(line)
    steps = np.diff(scores)
    assert (steps != 0 if isinstance(estimator, GaussianNB) else steps > 0).all()  # it bends
    assert np.abs(scores).max() > 40
    np.testing.assert_allclose(model.decision_function(line[-1:]), scores[-1:], rtol=1e-5)

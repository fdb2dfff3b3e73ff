"""Accuracy with default settings, with 30% of the positives labeled and the true prior."""

from contextlib import nullcontext

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

import real_data
from problems import SIX
from pufast import AutoPUClassifier
from pufast._backend.objectives import LOSSES
from pufast.datasets import label_positives, load_adult


def draws(X, y, mechanism, count):
    options = {"mechanism": mechanism}
    if mechanism == "posterior":
        model = LogisticRegression(solver="newton-cholesky").fit(scale(X), y)
        options["posterior"] = model.predict_proba(scale(X))[:, 1]
    return [label_positives(y, 0.3, random_state=seed, **options) for seed in range(count)]


@pytest.mark.parametrize(
    ("mechanism", "least", "best"),
    [("random", [83.5, 84.5, 84.5, 83.5, 83.5, 83.5], 84.5), ("posterior", 83.0, 84.5)],
)
def test_adult(data_folder, mechanism, least, best):
    adult = load_adult(data_folder / "adult")
    models = [classifier(prior=adult.y_train.mean(), random_state=0) for classifier in SIX]
    right = [
        [model.fit(adult.X_train, s).predict(adult.X_test) == adult.y_test for model in models]
        for s in draws(adult.X_train, adult.y_train, mechanism, 5)
    ]
    accuracy = 100 * np.mean(right, axis=(0, 2))
    assert (accuracy >= least).all(), accuracy
    assert accuracy.max() >= best


@pytest.mark.parametrize("mechanism", ["random", "posterior"])
@pytest.mark.parametrize("name", real_data.SMALL_UCI)
def test_no_method_collapses_on_a_small_set(data_folder, name, mechanism):
    X, X_test, y, y_test = train_test_split(*real_data.load(name, data_folder), random_state=0)
    (s,) = draws(X, y, mechanism, 1)
    for model in [*(classifier() for classifier in SIX), *(SIX[1](loss=loss) for loss in LOSSES)]:
        tails = name == "image_segmentation"  # its two columns of variances
        with pytest.warns(UserWarning, match="extreme values") if tails else nullcontext():
            called = model.set_params(prior=y.mean(), random_state=0).fit(X, s).predict(X_test)
        assert min(called[y_test == 1].mean(), 1 - called[y_test == 0].mean()) > 0.6, model


@pytest.mark.filterwarnings("ignore:A few extreme values")
@pytest.mark.parametrize(
    ("name", "fraction", "mechanism", "least"),
    [("image_segmentation", 0.3, "hardest", 0.9), ("splice", 0.1, "random", 0.85)],
    ids=["the mirror image is tried", "loose folds do not vouch for a weak penalty"],
)
def test_the_automatic_search(data_folder, name, fraction, mechanism, least):
    X, y = real_data.load(name, data_folder)
    size = int(0.7 * len(y))
    X, X_test, y, y_test = train_test_split(X, y, train_size=size, stratify=y, random_state=100)
    options = {"mechanism": mechanism, "random_state": 100}
    if mechanism == "hardest":
        supervised = LogisticRegression(solver="newton-cholesky").fit(scale(X), y)
        options["posterior"] = supervised.predict_proba(scale(X))[:, 1]
    model = AutoPUClassifier(prior=y.mean(), random_state=0)
    model.fit(X, label_positives(y, fraction, **options))
    assert np.mean(model.predict(X_test) == y_test) > least

"""Accuracy with default settings, with 30% of the positives labeled and the true prior."""

from contextlib import nullcontext

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

import real_data
from problems import SIX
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

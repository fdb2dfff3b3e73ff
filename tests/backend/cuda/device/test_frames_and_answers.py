"""Encoded frames, importances, hidden probabilities and thresholds, against the CPU's."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from problems import logistic_problem
from pufast import SARPUClassifier, UPUClassifier

DATA = logistic_problem(300)


@pytest.mark.parametrize("options", [{}, {"model": "rbf", "n_components": 16}])
def test_a_frame_with_text(gpu, options):
    frame = pd.DataFrame({"a": DATA.X[:, 0], "ward": (np.arange(300) % 20).astype(str)})
    ours, plain = (
        UPUClassifier(prior=0.4, device=device, random_state=0, **options).fit(frame, DATA.s)
        for device in ("cuda", "cpu")
    )
    assert_allclose(ours.predict_proba(frame), plain.predict_proba(frame), atol=1e-4)
    assert_allclose(ours.feature_importances_, plain.feature_importances_, atol=1e-4)


@pytest.mark.parametrize("known", [False, True])
def test_answers_on_rows_that_are_on_the_gpu(gpu, known):
    given = {"propensity": 0.4} if known else {}
    model = SARPUClassifier(prior=0.4).fit(DATA.X, DATA.s, **given)
    X, y = gpu.to_device(DATA.X), gpu.to_device(DATA.s)
    chance = model.hidden_positive_proba(X, **given)
    assert isinstance(chance, gpu.xp.ndarray)
    assert_allclose(gpu.to_host(chance), model.hidden_positive_proba(DATA.X, **given))
    expected = model.threshold_for_recall(DATA.X, DATA.s)
    assert model.threshold_for_recall(X, y) == pytest.approx(expected)

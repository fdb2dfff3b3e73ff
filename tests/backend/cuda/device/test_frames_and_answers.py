"""Encoded frames, importances, hidden probabilities and thresholds, against the CPU's."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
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


@pytest.mark.parametrize("layout", [np.array, scipy.sparse.csr_matrix])
def test_stray_values_on_the_gpu(gpu, layout):
    X = DATA.X.copy()
    X[::20, 0], X[:, 1] = -9999, np.exp(2.5 * X[:, 1])

    def answers(table, **options):
        model = UPUClassifier(random_state=0, **options).fit(table, DATA.s)
        return [model.prior_, *gpu.to_host(model.decision_function(table))]

    for options in {"missing": [-9999]}, {}:
        with pytest.warns(UserWarning, match="-9999 in column 0|variance of column 1") as caught:
            ours = answers(gpu.to_device(layout(X)), **options)
        assert len(caught) == (1 if options else 3)
        with pytest.warns(UserWarning, match="variance of column 1"):
            assert_allclose(ours, answers(layout(X), missing=[-9999]), atol=1e-3)

"""So few known positives, or so ordered, that a careless split or batch would have none."""

from functools import partial

import numpy as np
import pytest
from sklearn.svm import LinearSVC

import pufast
from faults.cases import (
    EVERY,
    PRIOR,
    PRIOR_METHODS,
    WRAPPERS,
    Case,
    advice_is_expected,
    apart,
    auc,
    each,
)

pytestmark = advice_is_expected
NEW, _, TRUTH = apart(seed=1)
TOO_FEW = "There is 1 labeled row.* at least 2"


def unless_too_few(count, call):
    """The result, or None if a lone labeled row is refused with the count that is needed."""
    try:
        return call()
    except ValueError:
        if count > 1:
            raise
    with pytest.raises(ValueError, match=TOO_FEW):
        call()
    return None


@each(EVERY)
@pytest.mark.parametrize("count", [5, 1])
def test_400_rows_with_a_few_positives(make, count):
    X, s, _ = apart(labeled=count / 100)
    for prior in (PRIOR, "auto") if make.model == "linear" else (PRIOR,):
        model = unless_too_few(count, partial(make(prior=prior).fit, X, s))
        assert model is None or auc(model, NEW, TRUTH) > 0.8


@pytest.mark.parametrize("method", PRIOR_METHODS)
@pytest.mark.parametrize("count", [5, 1])
def test_the_prior_from_a_few_positives_is_as_unsure_as_it_should_be(method, count):
    X, s, _ = apart(labeled=count / 100)
    found = unless_too_few(
        count, lambda: pufast.estimate_prior(X, s, method=method, random_state=0)
    )
    if found is not None:
        low, high = found.interval
        assert s.mean() - 1e-12 <= low <= found.prior <= high <= 1
        assert high - low > 0.1


@pytest.mark.parametrize("cls", WRAPPERS)
def test_an_estimator_that_must_be_calibrated_says_how_many_it_needs(cls):
    model = Case(cls)(estimator=LinearSVC(), cv=2)
    with pytest.raises(ValueError, match="Give at least 4 labeled"):
        model.fit(*apart(labeled=0.02)[:2])
    assert auc(model.fit(*apart(labeled=0.04)[:2]), NEW, TRUTH) > 0.8


def by_label(first):
    """With the hidden positives together too."""
    X, s, y = apart()
    order = np.argsort(s + y, kind="stable")[:: -1 if first else 1]
    return X[order], s[order]


@each(EVERY)
def test_rows_sorted_by_label(make):
    model = make(prior="auto").fit(*by_label(first=True))
    assert auc(model, NEW, TRUTH) > 0.95
    assert np.mean(model.predict(NEW) == TRUTH) > 0.85


@pytest.mark.parametrize("method", PRIOR_METHODS)
def test_the_prior_from_rows_sorted_by_label(method):
    found = pufast.estimate_prior(*by_label(first=False), method=method, random_state=0)
    assert found.prior == pytest.approx(PRIOR, abs=0.08)


@pytest.mark.parametrize(
    "options", [{}, {"loss": "sigmoid"}, {"model": "rbf", "n_components": 32}], ids=str
)
def test_a_prior_of_one_percent_in_batches_of_64(options):
    """Four in five batches drawn at random would have no labeled row."""
    X, s, y = apart(6000, prior=0.01, labeled=1 / 3, gap=6)
    model = pufast.NNPUClassifier(prior=0.01, batch_size=64, random_state=0, **options).fit(X, s)
    assert auc(model, X[s == 0], y[s == 0]) > 0.99
    assert model.predict(X[y]).mean() > 2 / 3
    assert model.predict(X[~y]).mean() < 0.001

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from pufast import UPUClassifier, estimate_prior
from pufast._data.copies import units_of
from pufast._data.folds import DEALT_ROWS
from pufast._data.pu_labels import PULabels
from pufast._fit.context import open_context
from pufast._fit.options import FitOptions
from pufast._review.out_of_fold import out_of_fold


def table(size, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.random(size) < 0.2
    return rng.normal(size=(size, 4)) + 1.5 * y[:, None], y & (rng.random(size) < 0.3)


def folds(X, s, **arguments):
    with open_context(FitOptions.check(random_state=0), X, s, **arguments) as context:
        return np.argmax([test for _, test in context.folds()], axis=0)


def with_text(X):
    return {"x": X[:, 0], "gap": np.full(len(X), np.nan), "sign": np.where(X[:, 1] > 0, "+", "-")}


@pytest.mark.parametrize(
    "form",
    [
        np.float32,
        scipy.sparse.csr_matrix,
        lambda X: pd.DataFrame(with_text(X)),
        lambda X: pl.DataFrame(with_text(X)),
        lambda X: pd.DataFrame(with_text(X) | {"row": [f"r{at}" for at in range(len(X))]}),
    ],
)
def test_copies_share_a_fold(form):
    X, s = table(300)
    fold = folds(form(np.vstack([X, X])), np.tile(s, 2))
    assert_array_equal(fold[:300], fold[300:])


def test_a_long_table_in_which_only_labeled_rows_are_repeated():
    X, s = table(DEALT_ROWS)
    again = np.flatnonzero(s)[:2000]
    fold = folds(np.vstack([X, X[again]]), np.r_[s, s[again]])
    assert_array_equal(fold[again], fold[DEALT_ROWS:])


def test_rows_that_differ_only_in_text_or_are_very_common_are_no_copies():
    X, s = table(300)
    labels = PULabels(s * 1.0, None, True)
    assert units_of(pd.DataFrame({"x": 1.0, "name": map(str, range(300))}), labels, None) is None
    assert units_of(X[:, :1] > 0, labels, None) is None


def test_images_of_bytes():
    X, s = np.random.default_rng(0).integers(256, size=(200, 2, 3), dtype=np.uint8), table(200)[1]
    units = units_of(np.vstack([X, X]), PULabels(np.tile(s, 2) * 1.0, None, True), None)
    assert_array_equal(units, np.tile(np.arange(200), 2))


def test_rows_that_match_by_chance_are_separate_evidence():
    X, s = table(2000)
    with open_context(FitOptions.check(), (3 * X).round(), s) as context:
        assert context.units is not None
        assert context.dependent is None


def test_a_table_of_small_categories_is_split_freely():
    X, s = table(2000)
    with open_context(FitOptions.check(), X.round(), s) as context:
        assert context.units is None


@pytest.mark.parametrize(
    ("model", "method"),
    [("linear", "auto"), ("trees", "auto"), ("linear", "km2"), ("linear", "likelihood")],
)
def test_repeated_rows_give_the_prior_of_their_groups(model, method):
    X, s = table(600)
    rows, options = np.tile(np.arange(600), 3), {"model": model, "method": method}
    found = estimate_prior(X[rows], s[rows], random_state=0, **options)
    assert found == estimate_prior(X[rows], s[rows], groups=rows, random_state=0, **options)


def test_one_model_scores_all_the_copies_of_a_held_out_row():
    X, s = table(300)
    model = UPUClassifier(prior=0.2, random_state=0)
    score = out_of_fold(model, np.vstack([X, X]), np.tile(s, 2)).score
    np.testing.assert_allclose(score[:300], score[300:], atol=1e-9)

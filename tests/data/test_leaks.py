import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

from pufast import AutoPUClassifier, UPUClassifier, estimate_prior
from pufast._review.out_of_fold import fit_and_hold_out
from pufast.diagnostics import sweep_prior

RNG = np.random.default_rng(0)
Y = RNG.random(3000) < 0.2
S, X = Y & (RNG.random(3000) < 0.4), RNG.normal(size=(3000, 2)) + 2 * Y[:, None]
NOISE = RNG.random(3000)


def leaking(work, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        work(*arguments)
    found = (str(each.message).partition(" gives the label away") for each in caught)
    return [column for column, given_away, _ in found if given_away]


@pytest.mark.parametrize(
    "column",
    [
        S,
        NOISE - S,
        S & (NOISE < 0.6),
        np.where(S, NOISE, np.nan),
        np.where(S, np.nan, NOISE),
    ],
)
@pytest.mark.parametrize("form", [np.asarray, np.float32, scipy.sparse.csr_matrix])
def test_each_way_of_giving_the_label_away(column, form):
    assert leaking(UPUClassifier(prior=0.2).fit, form(np.c_[X, column]), S) == ["Column 2"]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_many_categories_that_give_it_away_together(frame):
    desk = (2 * (20 * NOISE).astype(int) + S).astype(str)
    table = frame({"x": X[:, 0], "town": (40 * NOISE).astype(int).astype(str), "desk": desk})
    assert leaking(UPUClassifier(prior=0.2).fit, table, S) == ["Column 'desk'"]


@pytest.mark.parametrize(
    "work",
    [
        estimate_prior,
        AutoPUClassifier(random_state=0).fit,
        lambda X, y: fit_and_hold_out(UPUClassifier(), X, y),
        lambda X, y: sweep_prior(UPUClassifier(prior=0.2), X, y, [0.3]),
    ],
)
def test_it_is_said_once(work):
    assert leaking(work, np.c_[S, X], S) == ["Column 0"]


def test_a_column_that_tells_the_true_class_is_no_leak():
    assert leaking(UPUClassifier(prior=0.2).fit, np.c_[X, Y], S) == []


def test_luck_among_many_columns_is_no_leak():
    wide, s = np.random.default_rng(0).normal(size=(15, 20_000)), np.arange(15) < 5
    assert (wide[s].min(axis=0) > wide[~s].max(axis=0)).any()
    assert leaking(UPUClassifier(prior=0.5).fit, wide, s) == []


@pytest.mark.parametrize(
    ("labeled", "unlabeled", "named"),
    [("seen on day {}", None, "'note'"), ("confirmed on day {}", "on day {}", "'note:confirmed'")],
)
def test_free_text_gives_it_away_by_being_there_or_by_a_word(labeled, unlabeled, named):
    forms = (labeled if each else unlabeled for each in S)
    notes = [form and form.format(row) for row, form in enumerate(forms)]
    table = pd.DataFrame({"x": X[:, 0], "note": notes})
    assert leaking(UPUClassifier(prior=0.2, text=["note"]).fit, table, S) == [f"Column {named}"]

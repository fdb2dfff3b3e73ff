import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from problems import logistic_problem
from pufast import UPUClassifier

DATA = logistic_problem(300)
X, S = DATA.X, DATA.s > 0


def marked(mark, blank):
    return [mark if s else blank for s in S]


def fit(y, **options):
    return UPUClassifier(prior=DATA.prior, **options).fit(X, y)


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (np.where(S, 1, np.nan), [0, 1]),
        (marked(1, None), [0, 1]),
        (np.array(marked(1, ""), object), [0, 1]),
        (marked(True, None), [False, True]),
        (pd.array(marked(1, None), "Int64"), [0, 1]),
        (pd.array(marked(True, None), "boolean"), [False, True]),
        (np.ma.masked_array(np.ones(len(S)), ~S), [0, 1]),
        (pl.Series(marked(1, None)), [0, 1]),
        (marked("yes", np.nan), ["", "yes"]),
        (marked("yes", ""), ["", "yes"]),
        (pd.Series(marked("yes", None), dtype="category"), ["", "yes"]),
    ],
)
def test_a_blank_marks_an_unlabeled_row(y, classes):
    model, plain = fit(y), fit(S)
    assert model.classes_.tolist() == classes
    assert_array_equal(model.decision_function(X), plain.decision_function(X))
    assert model.score(X, y) == plain.score(X, S)


def test_the_filled_rows_are_the_positives_even_if_they_are_the_most():
    y = np.where(np.arange(len(S)) % 3, "yes", "")
    assert UPUClassifier(prior=0.7, alpha=1e-3).fit(X + (y == "")[:, None], y).pos_label_ == "yes"


def test_blanks_beside_two_values_need_pos_label():
    y = S.astype(float)
    y[np.flatnonzero(~S)[:9]] = np.nan
    with pytest.raises(ValueError, match="set pos_label"):
        fit(y)
    assert_array_equal(fit(y, pos_label=1).coef_, fit(S).coef_)
    assert np.isnan(y).sum() == 9


@pytest.mark.parametrize("blank", [None, "unknown"])
def test_a_guessed_mark_is_warned_of_at_the_callers_line(blank):
    with pytest.warns(UserWarning, match="'fraud' is taken to mark") as caught:
        fit(marked("fraud", blank))
    assert [each.filename for each in caught] == [__file__]

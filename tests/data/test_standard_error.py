"""The standard error by which one fit is judged better than another."""

import numpy as np
import pytest

from pufast._fit.context import open_context
from pufast._fit.options import FitOptions

GAINS = np.array([3.0, -4.0, 12.0, 0.0])
LABELS = np.array([1, 0, 1, 0])


def standard_error(copies=1, weight=1, groups=None, rows=slice(None)):
    X, y = np.arange(4.0 * copies)[:, None], np.repeat(LABELS, copies)
    with open_context(FitOptions.check(), X, y, np.full(len(y), weight), groups) as context:
        return context.standard_error(weight * np.repeat(GAINS, copies)[rows], rows)


def test_independent_rows_add_in_squares():
    assert standard_error() == pytest.approx(13)
    assert standard_error(copies=9) == pytest.approx(3 * 13)


def test_a_whole_weight_counts_as_that_many_rows():
    assert standard_error(weight=9) == pytest.approx(3 * 13)


def test_the_rows_of_a_group_count_as_one():
    groups = np.repeat(["d", "a", "c", "b"], 9)
    assert standard_error(copies=9, groups=groups) == pytest.approx(9 * 13)
    assert standard_error(copies=9, groups=groups, rows=np.arange(18)) == pytest.approx(9 * 5)

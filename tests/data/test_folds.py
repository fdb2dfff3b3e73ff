"""The folds of a table that is too long to shuffle."""

import numpy as np
import pytest

from pufast._backend import HOST
from pufast._data.folds import split
from pufast._data.pu_labels import PULabels

ROWS = 300_000


def folds(labeled, seed=0):
    sample = PULabels(1.0 * (np.arange(ROWS) < labeled), None, censoring=True)
    return np.array(list(split(HOST, sample, 5, None, None, np.random.default_rng(seed))))


def test_each_row_is_held_out_once_and_the_folds_are_nearly_even():
    train, test = folds(150_000).transpose(1, 0, 2)
    assert (test.sum(axis=0) == 1).all()
    assert (train == ~test).all()
    for side in np.split(test, 2, axis=1):
        assert side.sum(axis=1) == pytest.approx(30_000, rel=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_a_few_labeled_rows_are_dealt_evenly(seed):
    assert sorted(folds(7, seed)[:, 1, :7].sum(axis=1)) == [1, 1, 1, 2, 2]


def test_one_labeled_row_is_refused():
    with pytest.raises(ValueError, match="There is 1 labeled row"):
        folds(1)

"""Tables of word counts, whose columns share one unit.

Unit variance would blow each rare word up until it could fit its own few rows.
"""

from dataclasses import replace

import numpy as np

from pufast._data.columns import Columns
from pufast._utils.typing import Array, Floats

_FEWEST_WORDS = 500


def are_counts(rare: Array) -> bool:
    """Of a mask of the columns that are mostly 0: whether there are many, and nearly all are."""
    return bool(len(rare) >= _FEWEST_WORDS and rare.mean() >= 0.9)


def _shares_set(columns: Columns) -> tuple[Floats, Floats]:
    """About what share of each column is not 0, and its mean square."""
    square = columns.variance + columns.mean**2
    return np.maximum(columns.filled, columns.mean**2 / np.maximum(square, 1e-300)), square


def word_counts(columns: Columns, plain: Array) -> Array:
    """A mask of the ``plain`` columns that are counts or weights of words, in a table of such."""
    if plain.sum() < _FEWEST_WORDS:
        return plain & False
    share, square = _shares_set(columns)
    used = plain & (square > 0)
    rare = used & (share < 0.5)
    if not (are_counts(rare[used]) and columns.filled[rare].any()):
        return plain & False
    # A column in another unit, such as a price among the words, is standardised as usual.
    size = np.log(np.where(used, square, 1.0) / np.where(used, share, 1.0)) / 2
    return used & (columns.mean > 0) & (np.abs(size - np.median(size[used])) < np.log(10))


def scaled_as_one(columns: Columns, words: Array) -> Columns:
    """These columns get one scale, at which their values other than 0 are about 1."""
    if not words.any():
        return columns
    share, square = (each[words].sum() for each in _shares_set(columns))
    scale = np.where(
        words & (columns.variance > 0), np.sqrt(share / (square or 1.0)), columns.scale
    )
    return replace(columns, scale=scale, filled=np.where(words, 0.0, columns.filled))

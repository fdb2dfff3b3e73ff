"""The groups of a table on a cluster. Those of a long table stay there."""

import operator
from functools import partial

import numpy as np
import pandas as pd

from pufast._backend import HOST, Backend
from pufast._data import folds
from pufast._data.lazy import is_lazy
from pufast._utils.typing import Array, Floats, Given
from pufast.dask._blocks import Block
from pufast.dask._reading import Input
from pufast.dask._rows import apply, reduce

_BUCKETS = 2**14


def _examples(part: Block) -> Array:
    """One group of a partition, once all of them are checked."""
    column = np.asarray(part)
    folds.group_numbers(column)
    return column[:1].copy()


def _both(first: Array, second: Array) -> Array:
    """An example of the type that holds both, unless one is text and the other a number."""
    folds.group_numbers(np.array([first[0], second[0]], object))
    return np.concatenate([first, second])[:1]


def read_groups(table: Input, groups: Given) -> Array | None:
    if groups is None:
        return None
    if not is_lazy(groups):
        column = folds.check_groups(HOST, groups, table.shape[0])
        assert column is not None
        table.check_index(groups, "groups")
        return table.spread(folds.group_numbers(column))
    given, example = table.beside(groups, "groups", _examples, _both)
    dtype = object if example.dtype.kind in "SU" else example.dtype  # whatever their lengths
    return apply(np.asarray, given, dtype, meta=np.empty(0, dtype)).array


def for_splits(backend: Backend, groups: Array | None) -> Array | None:
    """On the client, if the table is short enough for all its folds to be dealt there."""
    return groups if groups is None or len(groups) > folds.DEALT_ROWS else backend.collect(groups)


def _by_bucket(groups: Array, values: Floats) -> Floats:
    buckets = (pd.util.hash_array(groups) % _BUCKETS).astype(np.intp)
    return np.asarray(np.bincount(buckets, values, _BUCKETS), float)


def effect_of(groups: Array, apart: Array) -> float:
    """As `folds.group_effect`, from values whose sum is 0.

    Groups are hashed into buckets. They are independent, so that moves the result by about 1%.
    """
    together: Floats = reduce(_by_bucket, operator.add, groups, apart)
    return max(1.0, float(together @ together) / max(float(apart @ apart), 1e-9))


def _least(count: int, *parts: Array) -> Array:
    return np.unique(np.concatenate(parts))[:count]


def count_up_to(most: int, groups: Array) -> int:
    """How many groups there are, or ``most`` if there are more."""
    least = partial(_least, most)
    found = reduce(least, least, groups)
    return 0 if found is None else len(found)

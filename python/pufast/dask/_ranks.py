"""Exact order statistics of a vector on a cluster, from summaries of a fixed size."""

from functools import partial
from typing import NamedTuple

import numpy as np

from pufast._backend import HOST
from pufast._utils.typing import Array, Floats
from pufast.dask._rows import reduce

_BUCKETS = 2048


def _least_of_both(
    count: int, first: tuple[Array, ...], second: tuple[Array, ...]
) -> tuple[Array, ...]:
    return HOST.least(count, *map(np.concatenate, zip(first, second, strict=True)))


def least(count: int, key: Array, *others: Array) -> tuple[Array, ...]:
    """The key and the other vectors at the ``count`` rows of least key, in the table's order."""
    return reduce(partial(HOST.least, count), partial(_least_of_both, count), key, *others)


class _Buckets(NamedTuple):
    """The values that agree in all but their last ``shift`` bits share a bucket. They rise."""

    shift: int
    low: Floats
    high: Floats
    weight: Floats


def _bucketed(shift: int, low: Floats, high: Floats, weight: Floats) -> _Buckets:
    order = np.argsort(low, kind="stable")
    bits = (low[order] + 0.0).view(np.int64)  # adding 0 makes -0 into 0
    ranks = np.where(bits < 0, bits ^ np.iinfo(np.int64).max, bits)  # they rise with the values
    while True:
        cells = ranks >> shift
        firsts = np.flatnonzero(np.append(True, cells[1:] != cells[:-1]))
        if len(firsts) <= _BUCKETS:
            break
        shift += (len(firsts) // _BUCKETS).bit_length()
    high, weight = np.maximum.reduceat(high[order], firsts), np.add.reduceat(weight[order], firsts)
    return _Buckets(shift, low[order[firsts]], high, weight)


def _summary(values: Floats, weight: Floats) -> _Buckets:
    return _bucketed(0, values, values, weight)


def _merged(first: _Buckets, second: _Buckets) -> _Buckets:
    joined = map(np.concatenate, zip(first[1:], second[1:], strict=True))
    return _bucketed(max(first.shift, second.shift), *joined)


def around_share(values: Array, weight: Array, share: float) -> tuple[Floats, Floats]:
    """Few values and weights that are exact where ``share`` of the weight lies above.

    Each pass splits the bucket at that place, until it holds one value. Every other bucket is
    represented by its value that is nearest to that one.
    """
    buckets, at = np.array([[-np.inf], [np.inf], [0.0]]), 0
    while buckets[0, at] < buckets[1, at]:
        inside = (weight > 0) & (values >= buckets[0, at]) & (values <= buckets[1, at])
        finer = reduce(_summary, _merged, values[inside], weight[inside])[1:]
        buckets = np.hstack([buckets[:, :at], finer, buckets[:, at + 1 :]])
        below = np.cumsum(buckets[2])
        at = min(int(np.searchsorted(below, (1 - share) * below[-1])), len(below) - 1)
    return np.append(buckets[1, :at], buckets[0, at:]), buckets[2]

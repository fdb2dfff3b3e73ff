"""Columns in which a few extreme cells, or a heavy tail, make nearly all of the variance."""

from dataclasses import dataclass

import numpy as np

from pufast._backend import Backend
from pufast._data.columns import Columns
from pufast._data.glimpse import glimpse, in_groups, numeric_columns, quantiles
from pufast._utils.typing import Array, ArrayModule, Floats, Positions, Table

# The most that the standard deviation may be, over the distances from the median that half of the
# values keep to, and nine in ten. A normal column has 1.5 and 0.6. A log-normal one passes the
# first at a sigma of about 1.3, and a few typos pass the second when they make 80% of the variance.
_STRETCHES = np.array([[7.0], [1.4]])
_SPIKE = 5.0  # the most that it may be over that of all but the least, or the greatest, value
_EVEN = 0.55  # the mean deviation over the standard one is less than this in a stretched column
_SKEW = 1.4  # the logarithm of how much longer an amount's upper tail is, as at sigma 0.85
_FEWEST_FOR_SKEW = 30  # distinct values; fewer can be that lopsided by chance
_ROWS, _FEWEST = 4000, 3


def _bulk(lines: Floats) -> tuple[Floats, Floats]:
    """Each line's median, and the distances from it of half and of nine tenths of the others."""
    ordered, count = np.sort(lines), (~np.isnan(lines)).sum(axis=1)
    median = quantiles(ordered, [0.5], 0 * count, count)[0]
    apart = np.sort(np.abs(ordered - median[:, None]))
    equal = (apart == 0).sum(axis=1)
    reach = quantiles(apart, [0.5, 0.9], equal, count - 1)
    return median, np.where(count - equal >= _FEWEST, reach, np.nan)


def _moments(xp: ArrayModule, lines: Array, among: Array) -> tuple[Array, Array]:
    """The mean and the variance of the entries that a mask leaves in each line."""
    count = xp.maximum(among.sum(axis=1), 1)
    mean = xp.where(among, lines, 0.0).sum(axis=1) / count
    return mean, (xp.where(among, lines - mean[:, None], 0.0) ** 2).sum(axis=1) / count


def stretched(backend: Backend, table: Table, columns: Columns) -> Positions:
    """Those columns of a table with gaps, from a glimpse and from their ``columns``."""
    seen = numeric_columns(backend, table, columns.filled)
    found = (
        _stretched(backend, glimpse(backend, table, at), at, columns) for at in in_groups(seen)
    )
    return np.concatenate([seen[:0], *found])


def _stretched(backend: Backend, lines: Array, seen: Positions, columns: Columns) -> Positions:
    xp, spread = backend.xp, np.sqrt(columns.variance[seen])
    gap = xp.isnan(lines)
    mean, variance = _moments(xp, lines, ~gap)
    deviation = _moments(xp, xp.abs(lines - mean[:, None]), ~gap)[0]
    filled, found = xp.where(gap, mean[:, None], lines), np.zeros(len(seen), bool)
    # One value that recurs, as a code does. Not 0, which sparse counts are full of.
    for end in filled.min(axis=1), filled.max(axis=1):
        centre, rest = _moments(xp, lines, ~gap & (lines != end[:, None]))
        far = (rest > 1e-24 * centre**2) & (_SPIKE**2 * rest < variance)
        found |= backend.to_host(far & (end != 0)) & (columns.filled[seen] > 0.5)
    if len(uneven := np.flatnonzero(backend.to_host(deviation) < _EVEN * spread)):
        reach = _bulk(backend.to_host(lines[backend.to_device(uneven)]))[1]
        found[uneven] |= (spread[uneven] > _STRETCHES * reach).any(axis=0)
    return seen[found]


@dataclass(frozen=True)
class Taming:
    """Some columns become asinh((x - centre) / scale), held to a limit, less the same of 0.

    With a centre of 0 and a scale below all of its values, that is an amount's logarithm.
    """

    columns: Positions
    curves: Floats
    """The centres, the scales and the limits."""

    @classmethod
    def find(cls, backend: Backend, table: Table, columns: Columns) -> "Taming":
        """Of the stretched columns, and of those that are more symmetric in their logarithms."""
        wild = stretched(backend, table, columns)
        seen = numeric_columns(backend, table, columns.filled)
        if len(seen := seen[columns.filled[seen] > 0.5]):
            seen = seen[_may_be_amounts(backend, glimpse(backend, table, seen))]
        seen = np.union1d(wild, seen)
        if not len(seen):
            return cls(seen, np.zeros((3, 0)))
        lines, is_wild = backend.to_host(glimpse(backend, table, seen, _ROWS)), np.isin(seen, wild)
        ordered, count = np.sort(lines), (~np.isnan(lines)).sum(axis=1)
        zeros, (median, (_, reach)) = (ordered <= 0).sum(axis=1), _bulk(lines)
        least, small, middle, large = quantiles(ordered, [0.0, 0.05, 0.5, 0.95], zeros, count)
        with np.errstate(all="ignore"):
            skew = np.log((large - middle) / (middle - small))
            of_logs = np.log(np.log(large / middle) / np.log(middle / small))
        amount = (skew > np.maximum(np.abs(of_logs), _SKEW)) & (ordered[:, 0] >= 0)
        distinct = (np.diff(ordered) > 0).sum(axis=1)
        amount &= is_wild | ((zeros <= count / 100) & (distinct >= _FEWEST_FOR_SKEW))
        as_amount = 0 * least, np.where(zeros > 0, small, least) / 10, 0 * least + np.inf
        curves = np.where(amount, as_amount, [median, reach, 0 * reach + 2.5])
        kept = amount | (is_wild & (reach > 0))
        return cls(seen[kept], curves[:, kept])

    def of(self, backend: Backend, table: Table) -> Table:
        """A copy of the table, with its gaps."""
        xp, table = backend.xp, table.copy()

        def tamed(values: Array, centre: Array, scale: Array, limit: Array) -> Array:
            bent, zero = (xp.arcsinh((x - centre) / scale) for x in (values, 0.0))
            return xp.clip(bent, -limit, limit) - xp.clip(zero, -limit, limit)

        columns, curves = backend.to_device(self.columns), backend.to_device(self.curves)
        if backend.sparse.issparse(table):
            among = xp.isin(table.indices, columns)
            own = curves[:, xp.searchsorted(columns, table.indices[among])]
            table.data[among] = tamed(table.data[among], *own)
        else:
            table[:, columns] = tamed(table[:, columns], *curves)
        return table


def _may_be_amounts(backend: Backend, lines: Array) -> Array:
    """A mask on the host, of the lines that are never negative and mostly below their mean."""
    gap = backend.xp.isnan(lines)
    known, count = backend.xp.where(gap, 0.0, lines), (~gap).sum(axis=1)
    below = ((lines * count[:, None]) < known.sum(axis=1)[:, None]).sum(axis=1)
    return backend.to_host((known.min(axis=1) >= 0) & (below > 0.55 * count))

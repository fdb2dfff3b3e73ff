"""The columns as the ensemble's smooth models see them, tamed so that no few cells dominate."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse
from sklearn.preprocessing import normalize

from pufast._backend import Backend
from pufast._data.counts import are_counts
from pufast._data.glimpse import quantiles
from pufast._models.contributions import as_dense
from pufast._utils.typing import Array, Floats, Positions, Table

CENTRE, SCALE, LOW, HIGH, FACTOR, FILL = range(6)
_LINEAR_REACH = 3.0  # median deviations; an amount's scale turns logarithmic beyond them
_SKEW = 2.0  # the logarithm of how much longer the upper tail must be for that, as at sigma 1.2
_TAIL = 0.002  # the share of values at each end that may be stray
_STRAIGHT = 100.0  # at this scale, asinh is a straight line over the weights of words
_WORDS_VARIANCE = 4.0  # of all the words together, for each of the user's columns
_CURVE_ROWS = 8000


def _curves(values: Floats) -> Floats:
    """The curve of each line of values."""
    ordered, count = np.sort(values), (~np.isnan(values)).sum(axis=1)
    ordered[count == 0] = 0.0
    zeros, first = (ordered <= 0).sum(axis=1), np.zeros_like(count)
    least, median, most = quantiles(ordered, [0.0, 0.5, 1.0], first, count)
    with np.errstate(all="ignore"):
        apart = np.sort(np.abs(ordered - median[:, None]))
        deviation = quantiles(apart, [0.5], (apart == 0).sum(axis=1), count)[0]
        # A column that is more symmetric in its logarithms, as amounts are, is taken in those.
        small, middle, large = quantiles(ordered, [0.05, 0.5, 0.95], zeros, count)
        skew = np.log((large - middle) / (middle - small))
        skew_of_logs = np.log(np.log(large / middle) / np.log(middle / small))
        amount = (least >= 0) & (skew > np.maximum(np.abs(skew_of_logs), _SKEW))
        curves = np.zeros((6, len(values)))
        curves[CENTRE] = np.where(amount, 0.0, median)
        curves[SCALE] = np.where(amount, small, _LINEAR_REACH * deviation)
        curves[SCALE, ~((curves[SCALE] > 0) & np.isfinite(curves[SCALE]))] = 1.0
        bent = np.arcsinh((ordered - curves[CENTRE, :, None]) / curves[SCALE, :, None]).clip(
            -50, 50
        )
    low, curves[FILL], high = quantiles(bent, [_TAIL, 0.5, 1 - _TAIL], first, count)
    room = np.where(high > low, (high - low) / 4, 1.0)
    curves[LOW], curves[HIGH] = low - room, high + room
    bent = np.where(np.isnan(bent), curves[FILL, :, None], bent)
    bent = bent.clip(curves[LOW, :, None], curves[HIGH, :, None])
    # A column of two values is an indicator, and would count for too much if it were standardised.
    two = ((ordered == least[:, None]) | (ordered == most[:, None])).sum(axis=1) >= count
    spread = np.where(two, np.ptp(bent, axis=1), bent.std(axis=1))
    curves[FACTOR] = np.where(spread > 1e-9, 1 / np.maximum(spread, 1e-9), 0.0)
    return curves


def _word_curves(columns: Array, values: Floats, rows: int, width: int) -> Floats:
    """Counts are damped, and weighted by how rare their column is, as in TF-IDF."""
    count = np.bincount(columns, minlength=width)
    logs = np.bincount(columns, np.log(np.abs(values)), width)
    curves = np.zeros((6, width))
    curves[SCALE] = np.exp(logs / np.maximum(count, 1))
    curves[LOW], curves[HIGH] = -5.0, 5.0
    curves[FACTOR] = (count > 0) * (1 + np.log((1 + rows) / (1 + count)))
    return curves


@dataclass(frozen=True)
class SmoothFeatures:
    """One feature for each column, and then indicators of categories and of gaps.

    A number x becomes asinh((x - centre) / scale), held to [low, high], less the same of 0 so that
    a sparse table stays sparse, and times a factor. A gap is filled before that shift.
    """

    curves: Floats
    """Those six values, each as a line with an entry for each column."""
    marked: Positions
    """The columns that have indicators."""
    levels: Positions
    """For each of those, the codes that have one; 0 for a number. A gap has one more."""
    unit_length: bool
    """Whether each row is then scaled to length 1, as suits a table of word counts."""

    @classmethod
    def fit(cls, table: Table, categorical: tuple[int, ...], words: int = 0) -> "SmoothFeatures":
        """The last ``words`` columns are TF-IDF already, and only get their share of the weight."""
        if words:
            plain = cls.fit(table[:, :-words], categorical)
            curves = np.zeros((6, words))
            curves[SCALE], curves[LOW], curves[HIGH] = _STRAIGHT, -1.0, 1.0
            curves[FACTOR] = _STRAIGHT * np.sqrt(_WORDS_VARIANCE * (table.shape[1] - words))
            return replace(plain, curves=np.hstack([plain.curves, curves]))
        (rows, width), entries = table.shape, scipy.sparse.coo_array(table)
        known = ~np.isnan(entries.data) & (entries.data != 0)
        gaps = np.unique(entries.col[np.isnan(entries.data)])
        columns, values = entries.col[known], entries.data[known].astype(float)
        rare = np.bincount(columns, minlength=width) < rows / 2
        if counts := are_counts(rare):
            curves = _word_curves(columns, values, rows, width)
        else:
            curves = _curves(np.ascontiguousarray(as_dense(table[:: 1 + rows // _CURVE_ROWS]).T))
        curves[FACTOR, list(categorical)] = 0.0
        marked = np.union1d(gaps, categorical).astype(np.intp)
        codes = np.nan_to_num(as_dense(table[:, marked]), nan=-1).max(axis=0, initial=-1) + 1
        levels = np.where(np.isin(marked, categorical), codes, 0).astype(np.intp)
        return cls(curves, marked, levels, counts)

    @property
    def origin(self) -> Positions:
        """For each feature, the position of its column."""
        return np.append(np.arange(self.curves.shape[1]), np.repeat(self.marked, self.levels + 1))

    def _bent(self, values: Floats, columns: Array | slice) -> Floats:
        centre, scale, low, high, _, fill = self.curves[:, columns]
        with np.errstate(over="ignore"):
            bent = np.arcsinh((values - centre) / scale)
        np.copyto(bent, fill, where=np.isnan(bent))
        return np.clip(bent, low, high, out=bent)

    @cached_property
    def _at_zero(self) -> Floats:
        return self._bent(np.zeros(self.curves.shape[1]), slice(None))

    def _numbers(self, values: Floats, columns: Array | slice) -> Floats:
        return (self._bent(values, columns) - self._at_zero[columns]) * self.curves[FACTOR, columns]

    def _indicators(self, table: Table) -> Table:
        codes, starts = as_dense(table[:, self.marked]), np.append(0, np.cumsum(self.levels + 1))
        gap = np.isnan(codes)
        row, column = np.nonzero(gap | ((codes >= 0) & (codes < self.levels)))
        places = starts[column] + np.where(gap, self.levels, codes)[row, column].astype(int)
        return scipy.sparse.csr_matrix((np.ones(len(row)), (row, places)), (len(codes), starts[-1]))

    def of(self, backend: Backend, table: Table) -> Table:
        """The features of a host table's rows: sparse if they are mostly 0."""
        if self.unit_length:
            table = backend.pack_if_sparse(table)
        if isinstance(table, np.ndarray):
            features = self._numbers(table, slice(None))
        else:
            arrays = self._numbers(table.data, table.indices), table.indices, table.indptr
            features = scipy.sparse.csr_matrix(arrays, table.shape)
        if len(self.marked):
            marks = self._indicators(table)
            if isinstance(features, np.ndarray) and marks.shape[1] <= 8 * features.shape[1]:
                features = np.hstack([features, as_dense(marks)])
            else:
                features = scipy.sparse.hstack([scipy.sparse.csr_matrix(features), marks], "csr")
        return normalize(features, copy=False) if self.unit_length else features

"""Warns of a column that gives the label away.

Small samples of the rows rule out nearly every column at little cost. The few that are left are
judged on a large one.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import filterfalse

import numpy as np
import scipy.sparse
from scipy.special import betaln

from pufast._data.added import is_added
from pufast._data.cells import CATEGORIES, read_cells
from pufast._data.frames import Column, Frame, columns_of, is_pandas, rows_of
from pufast._data.glimpse import in_groups
from pufast._data.pu_labels import PULabels
from pufast._utils.typing import Array, Floats, Names, Positions, Table
from pufast._utils.warn import warn

# Labeled rows and unlabeled rows.
_SCREENS, _JUDGED = ((64, 192), (500, 2000)), (20_000, 20_000)
_PRECISION, _MOST_UNLABELED = 0.95, 0.1
_FEWEST_IN_CATEGORY, _ROWS_OF_A_LEVEL = 5, 10
_LUCK = 1e-3

_inner = ContextVar("inner_fit", default=False)


@contextmanager
def inner_fits() -> Iterator[None]:
    """For the fits that pufast makes on the way to an answer. They do not look at columns again."""
    token = _inner.set(True)
    try:
        yield
    finally:
        _inner.reset(token)


def _as_numbers(column: Column, rows: Positions, labeled: int, fewest: int) -> Floats:
    """A category becomes its share of labeled rows, or 0 if it has under ``fewest`` rows.

    A missing one stays NaN, since free text can give the label away just by being there.
    """
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return np.asarray(column)[rows].astype(float)
    try:
        if is_pandas(column) and column.dtype.name in ("str", "string", "category"):
            positions = column.array.take(rows).factorize()[0]  # a new series would cost far more
        else:
            cells = read_cells(rows_of(column, rows))
            if cells.distinct is None or (cells.kind is None and CATEGORIES not in cells.kinds()):
                return cells.quantities()
            positions = cells.values
    except (TypeError, OverflowError, NotImplementedError):  # reported where X is encoded
        return np.zeros(len(rows))
    codes = positions + 1
    count = np.bincount(codes)
    share = np.bincount(codes[:labeled], minlength=len(count)) / np.maximum(count, fewest)
    if np.count_nonzero(count) * _ROWS_OF_A_LEVEL > len(rows) and fewest > 1:
        share[:] = 0.0  # a value for each record, whose rows share their label as they should
    return np.append(np.nan, np.where(count >= fewest, share, 0.0)[1:])[codes]


def _read(
    X: "Frame | Table", sides: list[Positions], among: Positions | None, fewest: int
) -> tuple[Floats, Positions]:
    """These rows as numbers, the labeled first; and the positions of the columns that were read."""
    rows, labeled = np.concatenate(sides), len(sides[0])
    if isinstance(X, np.ndarray) and X.dtype.kind == "f":
        if among is None:
            return X[rows], np.arange(X.shape[1])
        return X[np.ix_(rows, among)], among
    if isinstance(X, scipy.sparse.spmatrix | scipy.sparse.sparray):
        table = scipy.sparse.csr_matrix(X[rows])
        if among is None:  # a column that tells the sides apart is often filled on one of them
            parts = np.split(table.indices, [table.indptr[labeled]])
            found = (np.unique(part, return_counts=True) for part in parts)
            pairs = zip(found, sides, strict=True)
            among = np.union1d(*(at[4 * count >= len(side)] for (at, count), side in pairs))
        entries, values = table.tocoo(), np.zeros((len(rows), len(among)))
        kept = np.isin(entries.col, among, kind="sort")
        values[entries.row[kept], np.searchsorted(among, entries.col[kept])] = entries.data[kept]
        return values, among
    among = np.arange(X.shape[1]) if among is None else among
    columns = list(columns_of(X))
    return np.array([_as_numbers(columns[at], rows, labeled, fewest) for at in among]).T, among


def _orderings(values: Floats) -> list[Floats]:
    """The ways in which a column can put some rows first: high, low, missing or present."""
    gaps = np.isnan(values)
    if not gaps.any():
        return [values, -values]
    return [*(np.where(gaps, -np.inf, sign * values) for sign in (1, -1)), gaps * 1.0, ~gaps * 1.0]


def _suspects(values: Floats, labeled: int, odds: float) -> Array:
    """A mask of the columns in which hardly an unlabeled row reaches the labeled rows' top third.

    ``odds`` is the table's labeled rows over its unlabeled ones.
    """
    expected = (len(values) - labeled) * min(odds * (1 / _PRECISION - 1), _MOST_UNLABELED)
    suspect = np.zeros(values.shape[1], bool)
    for order in _orderings(values):
        cut = np.sort(order[:labeled], axis=0)[2 * labeled // 3]
        suspect |= (order[labeled:] >= cut).sum(axis=0) <= expected + 3 * expected**0.5 + 1
    return suspect


def _separates(values: Floats, labeled: int, odds: float) -> bool:
    """Whether the highest values pick out the labeled rows, and hardly any others."""
    distinct, codes = np.unique(-values, return_inverse=True)
    hits, others = (
        np.cumsum(np.bincount(side, minlength=len(distinct))) for side in np.split(codes, [labeled])
    )
    recall, reached = hits / hits[-1], others / others[-1]
    precision = odds * recall / (odds * recall + reached)
    nearly_all = (recall >= 0.95) & (precision >= _PRECISION) & (hits >= 5)
    surely = (recall >= 0.5) & (precision >= 0.995) & (hits >= 30)
    return bool(((nearly_all | surely) & (reached < _MOST_UNLABELED)).any())


def _leaking(X: "Frame | Table", labels: PULabels) -> Iterator[int]:
    sides = [np.flatnonzero(side) for side in labels.present()]
    # Among many columns and few rows, one may put the labeled rows first by luck.
    log_orders = -betaln(len(sides[0]) + 1, len(sides[1]) + 1) - math.log1p(sum(map(len, sides)))
    if log_orders < math.log(max(X.shape[1], 1) / _LUCK):
        return
    rng, odds = np.random.default_rng(0), labels.labeled / labels.unlabeled

    def draw(sizes: tuple[int, int]) -> list[Positions]:
        pairs = zip(sides, sizes, strict=True)
        return [rng.choice(rows, min(len(rows), size), replace=False) for rows, size in pairs]

    among = None
    for drawn in map(draw, _SCREENS):
        values, among = _read(X, drawn, among, fewest=1)
        groups = in_groups(np.arange(len(among)))
        suspects = (at[_suspects(values[:, at], len(drawn[0]), odds)] for at in groups)
        among = among[np.concatenate([np.zeros(0, np.intp), *suspects])]
        if not len(among):
            return
    drawn = draw(_JUDGED)
    values, among = _read(X, drawn, among, _FEWEST_IN_CATEGORY)
    for at, column in zip(among, values.T, strict=True):
        if any(_separates(order, len(drawn[0]), odds) for order in _orderings(column)):
            yield int(at)


def warn_of_leaks(X: "Frame | Table", labels: PULabels, names: Names | None) -> bool:
    """And say if it did. X is on the host: a frame, an array of floats or objects, or CSR."""
    leaking = [] if _inner.get() else list(_leaking(X, labels))
    named = [at if names is None else str(names[at]) for at in leaking]
    for name in (used := [*filterfalse(is_added, named)]):
        warn(
            f"Column {name!r} gives the label away: by itself it tells known "
            "positives from all other rows, so it will keep hidden positives hidden. Drop it if it "
            "was filled in because a row was labeled."
        )
    return bool(used)

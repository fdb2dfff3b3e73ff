"""A few evenly spaced rows of a table, which show what is usual in its columns."""

import numpy as np

from pufast._backend import Backend
from pufast._utils.typing import Array, ArrayModule, Floats, Positions, Table

_CELLS, _FEWEST_ROWS, _SCORED_ROWS = 2**15, 256, 2000
_AT_A_TIME = 2048
_MOST_SPARSE, _LEAST_FILLED = 1024, 0.01


def numeric_columns(backend: Backend, table: Table, filled: Floats) -> Positions:
    """Those worth a glimpse. ``filled`` is each column's share of cells other than 0 and 1."""
    if not backend.sparse.issparse(table):
        return np.flatnonzero(filled)
    found = np.flatnonzero(filled >= _LEAST_FILLED)
    return np.sort(found[np.argsort(-filled[found], kind="stable")[:_MOST_SPARSE]])


def glimpsed_rows(shape: tuple[int, int], rows: int = _FEWEST_ROWS) -> slice:
    return slice(0, shape[0], max(1, shape[0] // max(rows, _CELLS // shape[1])))


def scored_rows(size: int, xp: ArrayModule = np) -> Array:
    """Enough rows to show what a score does on the table."""
    return xp.arange(0, size, 1 + size // _SCORED_ROWS)


def in_groups(columns: Positions) -> list[Positions]:
    """So few at a time that what is made of a wide table's rows stays small beside it."""
    return [columns[start : start + _AT_A_TIME] for start in range(0, len(columns), _AT_A_TIME)]


def glimpse(backend: Backend, table: Table, columns: Positions, rows: int = _FEWEST_ROWS) -> Array:
    """A line for each of these columns, on the device: of at least so many rows, if there are."""
    at = glimpsed_rows(table.shape, rows)
    some = table[np.r_[at] if backend.is_spread(table) else at]
    if len(columns) < table.shape[1]:
        some = some[:, backend.to_device(columns)]
    lines = some.toarray().T if backend.sparse.issparse(some) else some.T
    return backend.xp.ascontiguousarray(lines, dtype=np.float64)


def quantiles(ordered: Floats, shares: list[float], start: Array, stop: Array) -> Floats:
    """Of the entries from ``start`` to ``stop`` in each sorted line."""
    at = start + np.outer(shares, np.maximum(stop - start - 1, 0)).round().astype(int)
    return ordered[np.arange(len(ordered)), np.minimum(at, ordered.shape[1] - 1)]

"""A few evenly spaced rows of a table, which show what is usual in its columns."""

import numpy as np

from pufast._backend import Backend
from pufast._utils.typing import Array, Floats, Positions, Table

_CELLS, _FEWEST_ROWS = 2**15, 256
_MOST_SPARSE, _LEAST_FILLED = 1024, 0.01


def numeric_columns(backend: Backend, table: Table, filled: Floats) -> Positions:
    """Those worth a glimpse. ``filled`` is each column's share of cells other than 0 and 1."""
    if not backend.sparse.issparse(table):
        return np.flatnonzero(filled)
    found = np.flatnonzero(filled >= _LEAST_FILLED)
    return np.sort(found[np.argsort(-filled[found], kind="stable")[:_MOST_SPARSE]])


def glimpse(backend: Backend, table: Table, columns: Positions, rows: int = _FEWEST_ROWS) -> Array:
    """A line for each of these columns, on the device: of at least so many rows, if there are."""
    size, width = table.shape
    step = max(1, size // max(rows, _CELLS // width))
    some = table[np.arange(0, size, step)] if backend.is_spread(table) else table[::step]
    if len(columns) < width:
        some = some[:, backend.to_device(columns)]
    lines = some.toarray().T if backend.sparse.issparse(some) else some.T
    return backend.xp.ascontiguousarray(lines, dtype=np.float64)


def quantiles(ordered: Floats, shares: list[float], start: Array, stop: Array) -> Floats:
    """Of the entries from ``start`` to ``stop`` in each sorted line."""
    at = start + np.outer(shares, np.maximum(stop - start - 1, 0)).round().astype(int)
    return ordered[np.arange(len(ordered)), np.minimum(at, ordered.shape[1] - 1)]

"""What the columns hold, and the table with its gaps filled."""

from dataclasses import dataclass

import numpy as np

from pufast._backend import Backend
from pufast._data.arrays import refuse_non_finite
from pufast._utils.typing import Array, Csr, Floats, Names, Positions, Table


@dataclass(frozen=True)
class Columns:
    mean: Floats
    """It also stands in for a missing value."""
    variance: Floats
    """Exactly 0 for a constant column."""
    scale: Floats
    """What standardising multiplies by: 1 for a 0/1 column and for a constant one."""
    distant: Positions
    """The positions of the columns so far from 0 that sums of their squares would cancel."""
    filled: Floats
    """The share of the rows whose value is neither 0 nor 1."""


def fill_missing(backend: Backend, table: Table, values: Floats) -> Table:
    """A copy with each NaN replaced by its column's value."""
    return backend.map_rows(_filled, table, values)


def _filled(backend: Backend, table: Table, values: Floats) -> Table:
    xp, fill = backend.xp, backend.to_device(values.astype(table.dtype))
    if not backend.sparse.issparse(table):
        return xp.where(xp.isnan(table), fill, table)
    table = table.copy()
    missing = xp.isnan(table.data)
    table.data[missing] = fill[table.indices[missing]]
    return table


def count_stored(backend: Backend, table: Csr) -> Floats:
    """How many entries a sparse table stores in each column."""
    return backend.to_host(backend.xp.bincount(table.indices, minlength=table.shape[1]))


def shift_stored(backend: Backend, table: Csr, shift: Floats) -> Csr:
    """A copy of a sparse table, with each column's shift subtracted from its stored entries."""
    table = table.copy()
    table.data -= backend.to_device(shift.astype(table.dtype))[table.indices]
    return table


def centre_columns(
    backend: Backend, table: Table, mean: Floats, distant: Positions
) -> tuple[Table, Floats]:
    """The table to read, and how much nearer to 0 it is when read with a dense centre.

    Only a sparse column without zeros can be moved, and that takes a copy of the values.
    """
    shift = mean.astype(table.dtype).astype(float)
    if not backend.sparse.issparse(table):
        return table, shift
    moved = np.zeros(len(mean))
    if len(distant):
        full = distant[backend.sum_rows(count_stored, table)[distant] == table.shape[0]]
        moved[full] = shift[full]
        table = backend.map_rows(shift_stored, table, moved)
    return table, moved


def column_statistics(
    backend: Backend,
    table: Table,
    weight: Array | None,
    names: Names | None = None,
    moments: Floats | None = None,
) -> tuple[Table, Columns]:
    """The table with its gaps filled, and its columns' weighted moments, from any given sums."""
    total = table.shape[0] if weight is None else float(weight.sum())
    if moments is None:
        moments = backend.matrix(table).column_moments(weight)
    first, second, missing, other = moments
    if not np.isfinite(second).all():
        refuse_non_finite(backend, table, allow_nan=True, names=names)
        column = int(np.isfinite(second).argmin())
        raise ValueError(
            f"Column {column if names is None else repr(names[column])} of X has values too large "
            "to square. Divide it by a constant, or write NaN where they stand for 'missing'."
        )
    mean = first / total
    if missing.any():
        mean = first / np.maximum(total - missing, 1e-12 * total)
        second = second + missing * mean**2
        table = fill_missing(backend, table, mean)

    variance = second / total - mean**2
    distant = np.flatnonzero(variance < 1e-6 * mean**2)
    if len(distant):
        moved, shift = centre_columns(backend, table, mean, distant)
        centre = None if backend.sparse.issparse(table) else shift
        first, second = backend.matrix(moved, centre).column_moments(weight)[:2, distant] / total
        mean[distant], variance[distant] = shift[distant] + first, second - first**2
    variance[variance <= np.maximum((1e-14 * mean) ** 2, 1e-290)] = 0.0

    numeric = (other > 0) & (variance > 0)
    scale = 1 / np.sqrt(np.where(numeric, variance, 1.0))
    if table.dtype == np.float32 and not 1e-12 < scale.min() <= scale.max() < 1e12:
        table = table.astype(np.float64)  # products of such values would leave float32's range
    return table, Columns(mean, variance, scale, distant, other / total)

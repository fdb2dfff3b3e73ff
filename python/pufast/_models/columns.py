"""What the columns hold, and the table made ready for the solvers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pufast._backend import Backend
from pufast._backend.remote import divertible
from pufast._data.arrays import refuse_non_finite
from pufast._solvers.design import Design
from pufast._utils.typing import Array, Floats, Table

_PACKED_DENSITY = 0.25
_PACKED_BYTES = 256 * 2**20  # beyond this, a packed copy may take an eighth of the input's size


@dataclass(frozen=True)
class Columns:
    mean: Floats
    """It also stands in for a missing value."""
    variance: Floats
    """Exactly 0 for a constant column."""
    scale: Floats
    """What standardising multiplies by: 1 for a 0/1 column and for a constant one."""
    distant: Any
    """The positions of the columns so far from 0 that sums of their squares would cancel."""


@divertible
def fill_missing(backend: Backend, table: Table, values: Floats) -> Table:
    """A copy with each NaN replaced by its column's value."""
    xp, fill = backend.xp, backend.to_device(values.astype(table.dtype))
    if not backend.sparse.issparse(table):
        return xp.where(xp.isnan(table), fill, table)
    table = table.copy()
    missing = xp.isnan(table.data)
    table.data[missing] = fill[table.indices[missing]]
    return table


@divertible
def pack_if_sparse(backend: Backend, table: Table) -> Table:
    """One-hot data is mostly zeros even when it arrives dense, and passes cost less packed."""
    if backend.sparse.issparse(table) or table.shape[1] < 16:
        return table
    glimpse = table[:: max(1, len(table) // 64)]
    if int((glimpse != 0).sum()) > _PACKED_DENSITY * glimpse.size:
        return table
    room = max(_PACKED_BYTES, table.nbytes // 8) // (table.itemsize + 4)
    packed = backend.pack(table, min(room, int(1.5 * _PACKED_DENSITY * table.size), 2**31 - 1))
    return table if packed is None else packed


@divertible
def count_stored(backend: Backend, table: Table) -> Any:
    """How many entries a sparse table stores in each column."""
    return backend.to_host(backend.xp.bincount(table.indices, minlength=table.shape[1]))


@divertible
def shift_stored(backend: Backend, table: Table, shift: Floats) -> Table:
    """A copy of a sparse table, with each column's shift subtracted from its stored entries."""
    table = table.copy()
    table.data -= backend.to_device(shift.astype(table.dtype))[table.indices]
    return table


def _centre(backend: Backend, table: Table, mean: Floats, distant: Any) -> tuple[Table, Floats]:
    """The table to read, and how much nearer to 0 it is when read with a dense centre.

    Only a sparse column without zeros can be moved, and that takes a copy of the values.
    """
    shift = mean.astype(table.dtype).astype(float)
    if not backend.sparse.issparse(table):
        return table, shift
    moved = np.zeros(len(mean))
    if len(distant):
        full = distant[count_stored(backend, table)[distant] == table.shape[0]]
        moved[full] = shift[full]
        table = shift_stored(backend, table, moved)
    return table, moved


def centred_design(
    backend: Backend, table: Table, columns: Columns, scale: Floats
) -> tuple[Design, Floats]:
    """The design of ``(table - mean) * scale``, and the part of the mean taken from its table."""
    table, shift = _centre(backend, table, columns.mean, columns.distant)
    centre = None if backend.sparse.issparse(table) else shift
    scale = np.where(columns.variance > 0, scale, 0.0)
    return Design(
        backend, table, centre, columns.mean - shift, scale, columns.variance * scale**2
    ), shift


def column_statistics(
    backend: Backend, table: Table, weight: Array | None, names: Any = None
) -> tuple[Table, Columns]:
    """The table with its gaps filled, and its columns' weighted moments."""
    total = table.shape[0] if weight is None else float(weight.sum())
    first, second, missing, other = backend.matrix(table).column_moments(weight)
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
        moved, shift = _centre(backend, table, mean, distant)
        centre = None if backend.sparse.issparse(table) else shift
        first, second = backend.matrix(moved, centre).column_moments(weight)[:2, distant] / total
        mean[distant], variance[distant] = shift[distant] + first, second - first**2
    variance[variance <= np.maximum((1e-14 * mean) ** 2, 1e-290)] = 0.0

    numeric = (other > 0) & (variance > 0)
    scale = 1 / np.sqrt(np.where(numeric, variance, 1.0))
    if table.dtype == np.float32 and not 1e-12 < scale.min() <= scale.max() < 1e12:
        table = table.astype(np.float64)  # products of such values would leave float32's range
    return table, Columns(mean, variance, scale, distant)

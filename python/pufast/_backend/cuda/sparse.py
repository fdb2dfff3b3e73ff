"""Sparse tables in the forms that the CUDA kernels read."""

import numpy as np

from pufast._backend.cuda.protocols import Lines, Pieces
from pufast._utils.typing import ArrayModule, Csr

_LEAST_PIECE = 256


def lines(xp: ArrayModule, table: Csr) -> Lines:
    """The rows of a CSR matrix or the columns of a CSC one, copied only where types differ."""
    return (
        xp.ascontiguousarray(table.data),
        xp.ascontiguousarray(table.indices, dtype=np.int32),
        xp.ascontiguousarray(table.indptr, dtype=np.int64),
    )


def checked_rows(xp: ArrayModule, table: Csr) -> Lines:
    """The rows of a CSR matrix. The kernels trust indices, so all are checked in one wait."""
    if max(table.shape) >= 2**31:
        raise ValueError(
            f"A sparse matrix on a GPU has at most 2**31 - 1 rows and columns, but this one's "
            f"shape is {table.shape}. Pass fewer at a time, or use device='cpu'."
        )
    starts, indices = table.indptr, table.indices
    sound = starts.shape == (table.shape[0] + 1,) and indices.shape == table.data.shape
    if sound:
        flag = (starts[0] == 0) & (starts[-1] == len(indices)) & (starts[1:] >= starts[:-1]).all()
        if len(indices):
            flag &= (indices.min() >= 0) & (indices.max() < table.shape[1])
        sound = bool(flag)
    if not sound:
        raise ValueError(
            f"The sparse matrix is corrupt: its indices do not fit its shape {table.shape} and its "
            "data. Build it again from its entries."
        )
    return lines(xp, table)


def cut_columns(xp: ArrayModule, columns: Lines, most_cuts: int) -> Pieces:
    """The columns cut at regular intervals into pieces, and each column's first piece."""
    values, indices, starts = columns
    interval = max(_LEAST_PIECE, -(-len(values) // most_cuts))
    cuts = xp.arange(0, len(values), interval, dtype=np.int64)
    cuts_before = (starts + (interval - 1)) // interval
    first_piece = xp.arange(len(starts), dtype=np.int64) + cuts_before
    return (values, indices, xp.sort(xp.concatenate([starts, cuts]))), first_piece

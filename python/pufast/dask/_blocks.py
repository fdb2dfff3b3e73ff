"""One partition's rows, whether an array, a sparse matrix or a pandas object."""

import zlib
from collections.abc import Callable, Sequence
from numbers import Real
from typing import TypeAlias, TypeVar, cast

import numpy as np
import pandas as pd
import scipy.sparse

from pufast._backend import HOST
from pufast._data.arrays import as_table
from pufast._data.frames import is_pandas, rows_of
from pufast._utils.typing import Array, Floats, Table

_MARKED_ROWS = 16

Block: TypeAlias = "Table | pd.DataFrame | pd.Series"
SomeBlock = TypeVar("SomeBlock", bound=Block)


def opened(part: Block) -> Block:
    """The partition in a form whose rows can be taken."""
    if scipy.sparse.issparse(part) and part.shape[0]:
        return scipy.sparse.csr_matrix(as_table(HOST, part))
    return part


def sliced(part: Block, rows: slice) -> Block:
    return rows_of(part, cast(Array, rows))


def aligned(block: Block) -> Block:
    """An array that came from another worker lies anywhere in a buffer, which the core refuses."""
    return np.require(block, requirements="A") if isinstance(block, np.ndarray) else block


def stack(pieces: Sequence[SomeBlock]) -> SomeBlock:
    if len(pieces) == 1:
        return pieces[0]
    if scipy.sparse.issparse(pieces[0]):
        return scipy.sparse.vstack(pieces, format="csr")
    concatenate: Callable[..., SomeBlock] = pd.concat if is_pandas(pieces[0]) else np.concatenate
    return concatenate(pieces)


def _as_number(cell: object) -> float:
    return float(cell) if isinstance(cell, Real) else zlib.crc32(str(cell).encode()) % 1000


def _size_of(values: Array) -> Floats:
    return np.log1p(np.abs(np.nan_to_num(values.astype(float), posinf=0.0, neginf=0.0)))


def mark(part: Block) -> Floats:
    """The number of rows, and a number for each of a few. Rounding hardly changes them."""
    size = part.shape[0]
    few = rows_of(part, np.linspace(0, size - 1, _MARKED_ROWS if size else 0).astype(np.intp))
    if scipy.sparse.issparse(few):
        sizes = scipy.sparse.csr_matrix(few)
        sizes.data = _size_of(sizes.data)
        return np.append(size, np.asarray(sizes.sum(axis=1)))
    few = np.asarray(few)
    if few.dtype.kind not in "biuf":
        few = np.vectorize(_as_number, otypes=[float])(few)
    return np.append(size, _size_of(few).sum(axis=tuple(range(1, few.ndim))))


def reopened(part: Block, name: str, expected: Floats) -> Block:
    """`opened`, for a partition that must be what it was when it had this `mark`."""
    part = opened(part)
    found = mark(part)
    if found[0] != expected[0] or not np.allclose(found, expected, rtol=1e-4, atol=1e-4):
        raise ValueError(
            f"A partition of {name} had other rows, or another order, when it was computed again, "
            "so its rows cannot be matched with their labels. That follows a shuffle or an "
            "unseeded draw, or a change to the files. Write the table to Parquet, and read that."
        )
    return part

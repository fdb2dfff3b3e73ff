"""Turns what users pass into tables and per-row vectors on a back end."""

from functools import partial
from typing import Any, cast

import numpy as np
import scipy.sparse
from sklearn.utils import check_array

from pufast._backend import Backend, gpu_of, receive
from pufast._backend.cpu import core_matrix
from pufast._backend.cuda import CudaBackend
from pufast._backend.cuda.arrays import is_gpu_sparse
from pufast._data.frames import is_mixed_frame, numeric_frame
from pufast._data.lazy import refuse_lazy
from pufast._utils.typing import Array, Given, Names, Table

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


def as_table(backend: Backend, X: Given, name: str = "X") -> Table:
    """A float32 or float64 table, dense or canonical CSR. It may be the user's own: never write.

    The values are not read here; see `refuse_non_finite`.
    """
    if type(X) is np.ndarray and X.ndim == 2 and X.dtype in _FLOATS and X.size:
        return backend.to_device(X)
    refuse_lazy(X, name)
    if gpu_of(X) is not None:
        if isinstance(backend, CudaBackend):
            return _gpu_table(backend, X, name)
        X = backend.to_host(X)
    if scipy.sparse.issparse(X):
        _check_structure(X, name)
    elif isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(X.dtype if X.dtype in _FLOATS else float), np.nan)
    elif is_mixed_frame(X):
        X = numeric_frame(X, name)
    table = check_array(
        X, accept_sparse="csr", dtype=_FLOATS, ensure_all_finite=False, input_name=name
    )
    if scipy.sparse.issparse(table) and not core_matrix(table).canonical:
        table = table.copy()
        table.has_canonical_format = table.has_sorted_indices = False
        table.sum_duplicates()
    return backend.to_device(table)


def _gpu_table(backend: CudaBackend, X: Any, name: str) -> Table:
    """`as_table` for a table that is on a GPU, and that never leaves it."""
    sparse = is_gpu_sparse(X)
    X = X if sparse else backend.to_device(X)
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(
            f"{name} has shape {X.shape}, but needs two dimensions and at least one row and one "
            "column. Use reshape(-1, 1) for a single column, or reshape(1, -1) for a single row."
        )
    if X.dtype.kind not in "biuf":
        raise ValueError(f"{name} holds {X.dtype} values, not real numbers. Convert them first.")
    if sparse:
        with X.data.device:
            _check_structure(X, name)
            X = (X if X.dtype in _FLOATS else X.astype(np.float64)).tocsr()  # cuSPARSE has no bool
            # A new matrix of the same arrays, since the user's remembers what it was last told.
            X = backend.sparse.csr_matrix((X.data, X.indices, X.indptr), shape=X.shape)
            if not X.has_canonical_format:
                X = X.copy()
                X.sum_duplicates()
        X = backend.to_device(X)
    return X if X.dtype in _FLOATS else X.astype(np.float64)


def _check_structure(X: scipy.sparse.spmatrix, name: str) -> None:
    """SciPy's conversions trust the indices, so they are checked before any is made."""
    if X.ndim != 2 or X.format not in ("csr", "csc", "bsr", "coo"):
        return
    if X.shape[1] >= 2**31:
        raise ValueError(
            f"{name} has {X.shape[1]} columns, over the limit of 2**31 - 1. Drop the empty "
            "ones, or hash them into fewer."
        )

    def within(indices: Array, size: int) -> bool:
        sound = indices.shape == X.data.shape[:1] and indices.dtype.kind == "i"
        return bool(sound and (not indices.size or 0 <= indices.min() <= indices.max() < size))

    if X.format == "coo":
        sound = within(X.row, X.shape[0]) and within(X.col, X.shape[1])
    else:
        shape = np.floor_divide(X.shape, getattr(X, "blocksize", 1))
        outer, inner = shape[::-1] if X.format == "csc" else shape
        starts = X.indptr
        sound = starts.shape == (outer + 1,) and starts[0] == 0 and starts[-1] <= len(X.data)
        sound = sound and bool((starts[1:] >= starts[:-1]).all()) and within(X.indices, inner)
    if not sound:
        raise ValueError(
            f"The sparse matrix {name} is corrupt: its indices do not fit its shape {X.shape} "
            "and its data. Build it again from its entries."
        )


def refuse_non_finite(
    backend: Backend,
    table: Table,
    name: str = "X",
    *,
    allow_nan: bool = False,
    names: Names | None = None,
) -> None:
    """Raise if there is an infinity or, unless allowed, a NaN, and say where the first one is."""
    backend.check_rows(partial(_refuse_non_finite, name, allow_nan, names), table)


def _refuse_non_finite(
    name: str, allow_nan: bool, names: Names | None, backend: Backend, table: Table, first_row: int
) -> None:
    xp = backend.xp
    values = table.data[:, None] if backend.sparse.issparse(table) else table
    step = max(1, backend.block_entries // values.shape[1])
    for start in range(0, len(values), step):
        block = values[start : start + step]
        bad = xp.isinf(block) if allow_nan else ~xp.isfinite(block)
        if not bool(bad.any()):
            continue
        row, column = divmod(int(bad.argmax()), values.shape[1])
        infinite = bool(xp.isinf(block[row, column]))
        row += start
        if backend.sparse.issparse(table):
            row, column = int((table.indptr <= row).sum()) - 1, int(table.indices[row])
        label = column if names is None else repr(names[column])
        cure = "a finite value, or with NaN if it is missing" if allow_nan else "a finite value"
        raise ValueError(
            f"{name} contains {'infinity' if infinite else 'NaN'} in column {label}, first at row "
            f"{first_row + row}. Replace it with {cure}, or drop the row."
        )


def as_finite_table(backend: Backend, X: Given, name: str = "X") -> Table:
    table = as_table(backend, X, name)
    refuse_non_finite(backend, table, name, names=getattr(X, "columns", None))
    return table


def as_finite_pair(
    backend: Backend, X: Given, Y: Given, names: tuple[str, str]
) -> tuple[Table, Table]:
    """Two finite tables with as many columns each."""
    x = as_finite_table(backend, X, names[0])
    y = x if Y is X else as_finite_table(backend, Y, names[1])
    if x.shape[1] != y.shape[1]:
        raise ValueError(
            f"{names[0]} has {x.shape[1]} columns, but {names[1]} has {y.shape[1]}. "
            "Give both the same columns."
        )
    return x, y


def as_array(backend: Backend, given: Given) -> Array:
    """Of any shape and type: on the back end's GPU if it is on one, and otherwise on the host."""
    if isinstance(given, scipy.sparse.spmatrix | scipy.sparse.sparray):
        return given.toarray()
    return np.asarray(given) if gpu_of(given) is None else cast(Array, receive(backend, given))


def as_vector(backend: Backend, values: Given, size: int, name: str, each: str = "row") -> Array:
    """A contiguous float64 vector with one entry for ``each`` row or column of X."""
    if backend.is_spread(values):
        return cast(Array, values)
    refuse_lazy(values, name)
    try:
        values = receive(backend, values)
        xp = np if gpu_of(values) is None else backend.xp
        vector = xp.asarray(values)
        if vector.dtype.kind in "cmM":
            raise TypeError(f"its type is {vector.dtype}")
        vector = xp.asarray(vector, np.float64, "C")
        vector = vector if xp is not np or vector.flags.aligned else vector.copy()
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold real numbers, but {error}.") from None
    if vector.shape != (size,):
        raise ValueError(
            f"{name} has shape {vector.shape}, but X has {size} {each}s. Give one value for each."
        )
    return backend.to_device(vector)


def as_vector_or_constant(backend: Backend, values: Given, size: int, name: str) -> Array:
    """`as_vector`, where a single number stands for every row."""
    return as_vector(backend, np.full(size, values) if np.isscalar(values) else values, size, name)


def as_weights(
    backend: Backend, weights: Given, size: int, name: str = "sample_weight", all_zero: bool = False
) -> Array | None:
    """Finite, non-negative row weights that are not all zero, unless allowed; or None."""
    if weights is None:
        return None
    vector = as_vector_or_constant(backend, weights, size, name)
    valid = (vector >= 0) & (vector < 1e100)
    if not bool(valid.all()):
        row = int(valid.argmin())
        raise ValueError(
            f"{name} is {float(vector[row])} at row {row}. A weight counts as repeats of its row, "
            "so give a finite number that is not negative."
        )
    if not all_zero and float(vector.max()) < 1e-100:
        raise ValueError(f"{name} is zero for every row. Give some rows a positive weight.")
    return vector


def check_propensity(
    propensity: Array,
    needed: Array,
    *,
    least: float = 0.0,
    also: str = "; an unlabeled row's may be NaN",
) -> None:
    """Raises unless it is in (least, 1] at the ``needed`` rows. ``also`` ends the message."""
    invalid = needed & ~((propensity > least) & (propensity <= 1))
    if bool(invalid.any()):
        row = int(invalid.argmax())
        raise ValueError(
            f"propensity is {float(propensity[row])} at row {row}, outside (0, 1]. Give the chance "
            f"that the row is labeled if it is positive{also}."
        )

"""Reads the observed labels of many problems: a table with a column for each."""

from collections.abc import Hashable, Sequence

import numpy as np
import scipy.sparse

from pufast import _core
from pufast._backend import Backend, gpu_of
from pufast._data.blanks import blanks
from pufast._data.lazy import refuse_lazy
from pufast._utils.typing import Array, Given, Positions


def _check_shape(shape: tuple[int, ...], size: int, name: str) -> None:
    if len(shape) != 2 or not shape[1]:
        raise ValueError(
            f"{name} has shape {shape}, but needs a row for each row of X and a column for each "
            "label. Turn names of labels into such a table with pandas.get_dummies or "
            "scikit-learn's MultiLabelBinarizer."
        )
    if shape[0] != size:
        raise ValueError(f"X has {size} rows, but {name} has {shape[0]}. Give both the same rows.")


def _marked(cells: Array, pos_label: object, name: str) -> Array:
    """A mask of the known positives. The other cells must be blank, or share one value."""
    marked = np.zeros(cells.shape, bool)
    filled = cells[present := ~blanks(cells)]
    marked[present] = found = filled == (1 if pos_label is None else pos_label)
    others = filled[~found]
    if len(others):
        first = others[:1].tolist()[0]
        stray = (
            others[:1] if pos_label is None and first not in (0, -1) else others[others != first]
        )
        if len(stray):
            found = repr(stray[:1].tolist()[0]) + (
                "" if stray[0] == first else f" beside {first!r}"
            )
            mark, rest = (1, "0") if pos_label is None else (pos_label, "one other value")
            raise ValueError(
                f"{name} holds {found}. Give {mark!r} where a row is known to have a label, and "
                f"{rest} everywhere else."
            )
    return marked


def label_names(Y: Given, count: int) -> list[Hashable]:
    """A frame's column names, or else the positions."""
    names = list(getattr(Y, "column_names", getattr(Y, "columns", range(count))))
    if len(set(names)) < count:
        repeated = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"Y has more than one column named {repeated!r}. Rename or drop one.")
    return names


def labeled_positions(backend: Backend, Y: Given, size: int, pos_label: object) -> list[Positions]:
    """For each column, the rising positions of its known positives, on the host."""
    if Y is None:
        raise ValueError("This requires Y to be passed, but the target y is None.")
    refuse_lazy(Y, "Y")
    Y = Y if gpu_of(Y) is None else backend.to_host(Y)
    if isinstance(Y, scipy.sparse.spmatrix | scipy.sparse.sparray):
        _check_shape(Y.shape, size, "Y")
        stored = scipy.sparse.csc_matrix(Y, copy=True)
        stored.sum_duplicates()
        stored.data = _marked(stored.data, pos_label, "Y")
        stored.eliminate_zeros()
        return np.split(stored.indices.astype(np.intp), stored.indptr[1:-1])
    try:
        cells = np.ma.filled(Y, 0) if isinstance(Y, np.ma.MaskedArray) else np.asarray(Y)
    except ValueError:  # a list of each row's labels
        cells = np.empty(size)
    _check_shape(cells.shape, size, "Y")
    return [
        np.flatnonzero(_marked(column, pos_label, f"Column {name!r} of Y"))
        for name, column in zip(label_names(Y, cells.shape[1]), cells.T, strict=True)
    ]


def label_lines(backend: Backend, cells: Array, size: int) -> Sequence[Array]:
    """For each column of 0s and 1s, a line that this back end's passes take as labels."""
    _check_shape(cells.shape, size, "y")
    if gpu_of(cells) is not None:
        marked = cells == 1
        if bool((marked | (cells == 0)).all()) or bool((marked | (cells == -1)).all()):
            return list(backend.xp.ascontiguousarray(marked.T, np.float64))
        cells = backend.to_host(cells)
    lines, values = None, np.array([0, 1], cells.dtype if cells.dtype.kind in "biuf" else int)
    if cells.dtype == values.dtype and cells.flags.f_contiguous:  # as one long column
        lines = _core.label_lines(cells.T.reshape(-1, 1), values, backend.threads)
    elif cells.dtype == values.dtype:
        lines = _core.label_lines(np.ascontiguousarray(cells), values, backend.threads)
    if lines is None:
        lines = np.ascontiguousarray(_marked(cells.T, None, "y")).view(np.uint8)
    lines = lines.reshape(-1, size)
    return list(lines if backend.name == "cpu" else backend.to_device(lines).astype(np.float64))

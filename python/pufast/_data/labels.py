"""Reads the observed labels: which value marks a known positive, and which rows have it."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from sklearn.exceptions import DataConversionWarning

from pufast._backend import Backend, gpu_of, receive
from pufast._data.blanks import fill_blanks
from pufast._data.lazy import refuse_lazy
from pufast._utils.typing import Array, Given
from pufast._utils.warn import warn


@dataclass(frozen=True)
class Classes:
    values: Array
    """The two label values, sorted."""
    positive: int
    """The position of the known positives' value among them."""

    @property
    def pos_label(self) -> object:
        """That value, as a plain Python one."""
        return self.values.tolist()[self.positive]


def as_column(y: Given, size: int) -> Array:
    """One label for each row, of any type. A GPU's labels must already be CuPy's."""
    if y is None:
        raise ValueError(
            "This requires y to be passed, but the target y is None. Give 1 for each known "
            "positive and 0 for each unlabeled row."
        )
    refuse_lazy(y, "y")
    if isinstance(y, np.ma.MaskedArray) and np.ma.is_masked(y):
        y = y.tolist()  # None where it is masked
    column = np.asarray(y) if gpu_of(y) is None else cast(Array, y)
    if column.dtype.kind in "US" and not isinstance(y, np.ndarray):
        as_given = np.asarray(y, dtype=object)  # NumPy would turn a NaN among text into "nan"
        column = column if all(isinstance(v, str | bytes) for v in set(as_given.flat)) else as_given
    if column.ndim == 2 and column.shape[1] == 1:
        warn(
            "A column-vector y was passed when a 1d array was expected. Pass y.ravel().",
            DataConversionWarning,
        )
        column = column[:, 0]
    if column.ndim != 1:
        raise ValueError(f"y should be a 1d array, one label a row, but has shape {column.shape}.")
    if len(column) != size:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {size} rows and {len(column)} labels. "
            "Give one label for each row."
        )
    return column


def _sorted_values(backend: Backend, column: Array) -> Array:
    """Found without sorting where they are two numbers."""
    if column.dtype.kind in "biuf":
        low, high = column.min(), column.max()
        if low < high and int((column == low).sum() + (column == high).sum()) == len(column):
            return np.array([low.item(), high.item()], column.dtype)
    return np.unique(backend.to_host(column))


def distinct(backend: Backend, column: Array) -> Array:
    """The sorted values, unless one is missing or they cannot be sorted."""
    try:
        values = _sorted_values(backend, column)
        present = np.isfinite(values) if values.dtype.kind == "f" else values == values
        sound = bool(present.all()) and values[0] is not None
    except TypeError:
        sound = False
    if not sound:
        raise ValueError(
            "y contains NaN, infinity or other missing values, or mixes numbers with text. Give "
            "every unlabeled row one value, such as 0, and every known positive another. If the "
            "missing values are unlabeled rows, set pos_label to the known positives' value."
        )
    return values


def _zeros_and_ones(backend: Backend, column: Array) -> Array | None:
    """The usual labels as floats, checked in one read; or None if they are anything else."""
    if column.dtype.kind not in "biu" or not column.dtype.isnative:
        return None
    unsigned = column.view(f"u{column.itemsize}")  # a negative number becomes a huge one
    if int(unsigned.max()) != 1 or (bool(column[:64].all()) and bool(column.all())):
        return None
    return backend.to_device(column if backend.name == "cpu" else column != 0).astype(np.float64)


def _choose_positive(values: Array, column: Array, pos_label: object) -> int:
    listed = values.tolist()
    if pos_label is not None:
        if not np.isscalar(pos_label) or pos_label not in listed:
            raise ValueError(
                f"y has no labeled row: pos_label={pos_label!r} is not among its values {listed}. "
                "Set pos_label to the value that marks the known positives."
            )
        return int(listed.index(pos_label))
    if listed in ([0, 1], [-1, 1]):
        return 1
    positive = int(2 * int((column == values[1]).sum()) <= len(column))
    warn(
        f"y holds {listed[0]!r} and {listed[1]!r}, and {listed[positive]!r} is taken to mark the "
        "known positives, as the rarer value (or on a tie the greater). Set pos_label to say so."
    )
    return positive


def encode_labels(
    backend: Backend, y: Given, size: int, pos_label: object
) -> tuple[Classes, Array]:
    """The classes, and a float64 vector that is 1 at the known positives and 0 elsewhere."""
    column, pos_label = fill_blanks(backend, as_column(receive(backend, y), size), pos_label)
    if pos_label is None or (np.isscalar(pos_label) and pos_label == 1):
        label = _zeros_and_ones(backend, column)
        if label is not None:
            return Classes(np.array([0, 1], column.dtype), 1), label
    values = distinct(backend, column)
    listed = values[:5].tolist()
    if len(values) > 2:
        continuous = values.dtype.kind == "f" and (values != np.round(values)).any()
        raise ValueError(
            ("Unknown label type: continuous. " if continuous else "")
            + f"Only binary classification is supported. y has {len(values)} label values "
            f"({', '.join(map(repr, listed))}{', ...' if len(values) > 5 else ''}). Give one value "
            "to the known positives and another to all other rows."
        )
    if len(values) == 1:
        labeled = listed[0] == (1 if pos_label is None else pos_label)
        raise ValueError(
            f"y has only one class, {listed[0]!r}, so there is "
            + (
                "no unlabeled row. Add the rows whose class is unknown, labeled 0."
                if labeled
                else "no labeled row. Mark the known positives with 1, or with pos_label."
            )
        )
    positive = _choose_positive(values, column, pos_label)
    label = backend.to_device(column == values[positive]).astype(np.float64)
    return Classes(values, positive), label


def _as_fitted(backend: Backend, y: Given, size: int, fitted: Classes) -> Array:
    column, known = as_column(receive(backend, y), size), fitted.values.tolist()
    column, _ = fill_blanks(backend, column, fitted.pos_label, known[1 - fitted.positive])
    unknown = [value for value in distinct(backend, column).tolist() if value not in known]
    if unknown:
        raise ValueError(
            f"y holds {unknown[0]!r}, but the model was fitted on the labels {known}. Use those."
        )
    return column


def read_as(backend: Backend, y: Given, size: int, fitted: Classes) -> Array:
    """`encode_labels` for labels that must be the ones a model was fitted on."""
    column = _as_fitted(backend, y, size, fitted)
    return encode_labels(backend, column, size, fitted.pos_label)[1]


def labeled_rows(backend: Backend, y: Given, size: int, fitted: Classes) -> Array:
    """`read_as` as a mask, which may hold every row or none."""
    column = _as_fitted(backend, y, size, fitted)
    return backend.to_device(column == fitted.pos_label)

"""Labels in which a blank marks an unlabeled row: NaN, None, pandas' NA or empty text."""

import numpy as np

from pufast._backend import Backend
from pufast._utils.typing import Array
from pufast._utils.warn import warn

_YES = ("1", "1.0", "true", "t", "yes", "y", "x", "positive")
_NO = ("0", "0.0", "-1", "-1.0", "false", "f", "no", "n")


def missing_labels(column: Array) -> Array:
    """A mask of the cells that hold no value at all."""
    if column.dtype.kind != "O":
        return column != column
    import pandas as pd

    return np.asarray(pd.isna(column))


def blanks(column: Array) -> Array:
    blank = missing_labels(column)
    if column.dtype.kind in "OUT":
        blank[~blank] = column[~blank] == ""
    return blank


def _opposite(mark: object) -> object:
    """The value that stands for the unlabeled rows in ``classes_``."""
    if isinstance(mark, str | bytes):
        return mark[:0]
    return not mark if isinstance(mark, bool) else int(mark == 0)


def _unlabeled_value(values: list[object], pos_label: object) -> object:
    """What a blank is read as beside these other values, or None if that is in doubt."""
    if pos_label is not None:
        others = [value for value in values if value != pos_label]
        if len(others) == len(values) or len(others) > 1:
            return None
        return others[0] if others else _opposite(values[0])
    if len(values) != 1 or (word := str(values[0]).lower()) in _NO:
        return None
    if word not in _YES:
        warn(
            f"y holds {values[0]!r} and blanks, and {values[0]!r} is taken to mark the known "
            "positives. Set pos_label to say so."
        )
    return _opposite(values[0])


def fill_blanks(
    backend: Backend, column: Array, pos_label: object, unlabeled: object = None
) -> tuple[Array, object]:
    """The labels with a value in each blank, and the value that marks the known positives.

    ``unlabeled`` is the value to fill in, if it is known. Labels that have no blank, or in which
    its meaning is in doubt, come back as they are.
    """
    searched = pos_label is None or (np.isscalar(pos_label) and pos_label != "")
    if column.dtype.kind not in "fOUT" or not searched or not bool((blank := blanks(column)).any()):
        return column, pos_label
    filled = backend.to_host(column[~blank])
    if filled.dtype.kind == "O":
        values = [v.item() if isinstance(v, np.generic) else v for v in dict.fromkeys(filled)]
    else:
        values = np.unique(filled).tolist()
    if unlabeled is None:
        plain = all(isinstance(v, str | bytes | int | float) and v != np.inf for v in values)
        if not plain or (unlabeled := _unlabeled_value(values, pos_label)) is None:
            return column, pos_label
    if column.dtype.kind != "O" and isinstance(unlabeled, str) != (column.dtype.kind in "UT"):
        return column, pos_label
    if column.dtype.kind == "f":
        column = column.copy()
        column[blank] = unlabeled
    else:
        column = np.where(blank, np.array(unlabeled), column)
        if column.dtype.kind == "O" and all(
            isinstance(v, int | float) for v in [*values, unlabeled]
        ):
            column = np.array(column.tolist())
    return column, values[0] if pos_label is None else pos_label

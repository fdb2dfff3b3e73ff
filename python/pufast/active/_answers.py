"""What `tell` is given, checked."""

from numbers import Real

import numpy as np
import pandas as pd

from pufast._backend import HOST
from pufast._data.labels import Classes
from pufast._data.lazy import refuse_lazy
from pufast._utils.typing import Array, Floats, Given


def read_rows(given: Given, label: Floats) -> Array:
    refuse_lazy(given, "rows")
    rows = np.atleast_1d(np.asanyarray(HOST.to_host(given)))
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        raise ValueError(
            f"rows holds {rows.dtype} values in shape {rows.shape}. Give positions in X, as ask "
            "returns them; for a mask, numpy.flatnonzero(mask)."
        )
    rows = rows.astype(np.intp)
    if (outside := (rows < 0) | (rows >= len(label))).any():
        raise ValueError(
            f"rows holds {rows[outside][0]}, but X has {len(label)} rows. Give positions counted "
            "from 0, not the labels of a frame's index."
        )
    if (labeled := label[rows] > 0).any():
        raise ValueError(
            f"Row {rows[labeled][0]} is a known positive in y already. Leave it out, or correct y "
            "and call fit again."
        )
    distinct, counts = np.unique(rows, return_counts=True)
    if (counts > 1).any():
        raise ValueError(f"rows holds {distinct[counts.argmax()]} twice. Give one answer for it.")
    return rows


def read_answers(given: Given, size: int, classes: Classes) -> Floats:
    """1 for a positive, 0 for a negative, and NaN where nobody could tell."""
    refuse_lazy(given, "answers")
    cells = np.atleast_1d(np.array(given.tolist() if hasattr(given, "tolist") else given, object))
    if cells.shape != (size,):
        raise ValueError(
            f"answers has shape {cells.shape}, but there are {size} rows. Give one for each."
        )
    values, positive = classes.values.tolist(), classes.pos_label
    # Where y is made of numbers or flags, 0 and 1 might mean its values.
    plain = positive == 1 or not isinstance(positive, Real)

    def read(cell: object) -> float:
        if pd.isna(cell):
            return np.nan
        if isinstance(cell, bool | np.bool_) and not isinstance(positive, bool):
            return float(cell)
        if cell in values:
            return float(cell == positive)
        if plain and cell in (0, 1):
            return float(cell)
        raise ValueError(
            f"answers holds {cell!r}. Give True for a positive and False for a negative, or one of "
            f"y's values {values}; or None for a row that nobody could tell."
        )

    return np.array([read(cell) for cell in cells], float)

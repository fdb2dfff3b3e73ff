"""The rows that a user has checked, and what checking them showed."""

from numbers import Real

import numpy as np
import pandas as pd

from pufast._backend import HOST
from pufast._data.labels import Classes
from pufast._data.lazy import refuse_lazy
from pufast._utils.typing import Floats, Given, Positions

_FLAGS = Classes(np.array([False, True]), 1)


def read_positions(given: Given, size: int, name: str) -> Positions:
    refuse_lazy(given, name)
    rows = np.atleast_1d(np.asanyarray(HOST.to_host(given)))
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        raise ValueError(
            f"{name} holds {rows.dtype} values in shape {rows.shape}. Give positions in X, which "
            "are whole numbers; for a mask, numpy.flatnonzero(mask)."
        )
    rows = rows.astype(np.intp)
    if (outside := (rows < 0) | (rows >= size)).any():
        raise ValueError(
            f"{name} holds {rows[outside][0]}, but X has {size} rows. Give positions counted "
            "from 0, not the labels of a frame's index."
        )
    return rows


def read_answered(given: Given, size: int, name: str) -> Positions:
    rows = read_positions(given, size, name)
    distinct, counts = np.unique(rows, return_counts=True)
    if (counts > 1).any():
        raise ValueError(f"{name} holds {distinct[counts.argmax()]} twice. Give one answer for it.")
    return rows


def refuse_labeled(rows: Positions, label: Floats, then: str) -> None:
    if (labeled := label[rows] > 0).any():
        raise ValueError(
            f"Row {rows[labeled][0]} is a known positive in y already. Leave it out, or correct y "
            f"and call {then} again."
        )


def read_answers(given: Given, size: int, classes: Classes, name: str = "answers") -> Floats:
    """1 for a positive, 0 for a negative, and NaN where nobody could tell."""
    refuse_lazy(given, name)
    cells = np.atleast_1d(np.array(given.tolist() if hasattr(given, "tolist") else given, object))
    if cells.shape != (size,):
        raise ValueError(
            f"{name} has shape {cells.shape}, but there are {size} rows. Give one for each."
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
            f"{name} holds {cell!r}. Give True for a positive and False for a negative, or one of "
            f"y's values {values}; or None for a row that nobody could tell."
        )

    return np.array([read(cell) for cell in cells], float)


def _pairs(given: Given) -> tuple[list[object], list[object]] | None:
    """The keys and the values of a mapping or a pandas Series."""
    if not hasattr(given, "items"):
        return None
    items = list(given.items())
    return [key for key, _ in items], [value for _, value in items]


def refuse_index_labels(checked: Given, X: Given) -> None:
    """A Series that was taken from a frame has its labels, which need not be positions."""
    if not isinstance(checked, pd.Series) or not isinstance(X, pd.DataFrame):
        return
    if not X.index.equals(pd.RangeIndex(len(X))):
        raise ValueError(
            "checked is a Series, and the labels in X's index are not its positions. Give a dict "
            "by position, such as dict(zip(X.index.get_indexer(checked.index), checked))."
        )


def read_checked(given: Given, label: Floats, classes: Classes) -> Floats:
    """An answer for every row of the table, which is NaN if it has not been checked."""
    known = np.full(len(label), np.nan)
    if given is None:
        return known
    if (pairs := _pairs(given)) is None:
        raise ValueError(
            f"checked is a {type(given).__name__}. Give a dict from each checked row's position to "
            "True or False, such as dict(zip(rows, answers))."
        )
    rows = read_answered(pairs[0], len(label), "checked")
    known[rows] = read_answers(pairs[1], len(rows), classes, "checked")
    refuse_labeled(np.flatnonzero(known == 0), label, "rank")
    return known


def read_audit_answers(given: Given, rows: Positions) -> Floats:
    if isinstance(given, pd.Series) and not np.array_equal(given.index, rows):
        raise ValueError(
            "answers is a Series whose index is not audit.rows, so it is unclear which answer is "
            "whose. Give its values in the order of audit.rows, or a dict by position."
        )
    if (pairs := _pairs(given)) is not None:
        given = [*map(dict(zip(*pairs, strict=True)).get, rows.tolist())]
    answers = read_answers(given, len(rows), _FLAGS)
    if np.isnan(answers).all():
        raise ValueError(
            "answers has none for the audit's rows. Give True or False for each of audit.rows."
        )
    return answers

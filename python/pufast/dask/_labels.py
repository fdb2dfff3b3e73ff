"""The observed labels of a table on a cluster."""

from collections.abc import Hashable
from typing import TypeAlias

import numpy as np

from pufast._backend import HOST
from pufast._data.blanks import missing_labels
from pufast._data.label_table import label_names, labeled_positions
from pufast._data.labels import Classes, as_column, distinct, encode_labels
from pufast._data.lazy import is_lazy
from pufast._utils.typing import Array, Given
from pufast.dask._blocks import Block
from pufast.dask._reading import Input, whole_rows
from pufast.dask._rows import apply

_MOST_VALUES = 3  # one too many

_Counted: TypeAlias = tuple[Array, Array, bool]
"""The least few values, how many rows have each, and whether any row has none."""


def _least(column: Array) -> Array:
    return distinct(HOST, column)[:_MOST_VALUES] if len(column) else column


def _count(part: Block) -> _Counted:
    column = as_column(part, part.shape[0])
    column = column[~missing_labels(column)]
    values = _least(column)
    counts = np.array([(column == value).sum() for value in values], np.int64)
    return values, counts, len(column) < part.shape[0]


def _add(first: _Counted, second: _Counted) -> _Counted:
    both, counts = map(np.concatenate, zip(first[:2], second[:2], strict=True))
    values = _least(both)
    totals = np.array([counts[both == value].sum() for value in values], np.int64)
    return values, totals, first[2] or second[2]


def _is(block: Block, value: object) -> Array:
    column = np.asarray(block)
    found = ~missing_labels(column)
    found[found] = column[found] == value
    return found


def read_labels(table: Input, y: Given, pos_label: object) -> tuple[Classes, Array]:
    """As `encode_labels`. The workers keep a byte for each row."""
    if not is_lazy(y):
        classes, label = encode_labels(HOST, y, table.shape[0], pos_label)
        table.check_index(y, "y")
        return classes, table.spread(label > 0).astype(float)
    given, (values, counts, has_gaps) = table.beside(y, "y", _count, _add)
    if len(values) > 2:
        raise ValueError(
            "Only binary classification is supported. y has more than two label values, such as "
            f"{values.tolist()}. Give one to the known positives and another to all other rows."
        )
    like = np.repeat(values, 2 - (counts < counts.max(initial=0)))  # the same value is the rarer
    if has_gaps:
        like = np.append(like, np.array([np.nan], float if like.dtype.kind in "iuf" else object))
    classes = encode_labels(HOST, like, len(like), pos_label)[0]
    labeled = apply(_is, given, classes.values[classes.positive], meta=np.empty(0, bool))
    return classes, labeled.held().array.astype(float)


def _marks(Y: Given, size: int, pos_label: object) -> Array:
    positions = labeled_positions(HOST, Y, size, pos_label)
    marks = np.zeros((size, len(positions)), bool)
    for column, rows in zip(marks.T, positions, strict=True):
        column[rows] = True
    return marks


def _marks_of_block(block: Block, pos_label: object) -> Array:
    return _marks(block, block.shape[0], pos_label)


def read_label_table(table: Input, Y: Given, pos_label: object) -> tuple[list[Hashable], Array]:
    """The names of many labels, and a mask of their known positives with a column for each."""
    if not is_lazy(Y):
        marks = _marks(Y, table.shape[0], pos_label)
        table.check_index(Y, "Y")
        return label_names(Y, marks.shape[1]), table.spread(marks)
    whole = whole_rows(Y, "Y")
    names = label_names(whole, whole.shape[1])
    meta = np.empty((0, len(names)), bool)
    return names, apply(
        _marks_of_block, table.along(whole, "Y")[0], pos_label, meta=meta
    ).held().array

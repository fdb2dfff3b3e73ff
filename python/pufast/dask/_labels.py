"""The observed labels of a table on a cluster."""

from typing import Any

import numpy as np

from pufast._backend import HOST
from pufast._data.labels import Classes, as_column, distinct, encode_labels
from pufast._data.lazy import is_lazy
from pufast.dask._reading import Input
from pufast.dask._rows import ClusterRows, apply

_MOST_VALUES = 3  # one too many


def _count(part: Any) -> tuple[Any, Any]:
    column = as_column(part, len(part))
    values = distinct(HOST, column)[:_MOST_VALUES]
    return values, np.array([(column == value).sum() for value in values])


def _add(first: Any, second: Any) -> tuple[Any, Any]:
    both, counts = map(np.concatenate, zip(first, second, strict=True))
    values = distinct(HOST, both)[:_MOST_VALUES]
    return values, np.array([counts[both == value].sum() for value in values])


def _is(block: Any, value: Any) -> Any:
    return np.asarray(block) == value


def read_labels(table: Input, y: Any, pos_label: Any) -> tuple[Classes, ClusterRows]:
    """As `encode_labels`. The workers keep a byte for each row."""
    if not is_lazy(y):
        classes, label = encode_labels(HOST, y, table.shape[0], pos_label)
        return classes, table.spread(label > 0).astype(float)
    given, (values, counts) = table.beside(y, "y", _count, _add)
    if len(values) > 2:
        raise ValueError(
            "Only binary classification is supported. y has more than two label values, such as "
            f"{values.tolist()}. Give one to the known positives and another to all other rows."
        )
    like = np.repeat(values, 1 + (counts > counts.min()))  # the same value is the rarer
    classes = encode_labels(HOST, like, len(like), pos_label)[0]
    labeled = apply(_is, given, classes.values[classes.positive], meta=np.empty(0, bool))
    return classes, labeled.held().astype(float)

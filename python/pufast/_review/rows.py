"""The user's table and per-row arguments, in forms that rows can be taken from."""

import inspect
from typing import TYPE_CHECKING, Protocol, cast

import numpy as np
import scipy.sparse

from pufast._backend import HOST, receive
from pufast._classifiers.base import PUClassifier, check_arguments
from pufast._data.folds import check_groups
from pufast._data.frames import as_mixed
from pufast._data.lazy import refuse_lazy
from pufast._data.pu_labels import PULabels
from pufast._utils.typing import Array, Given
from pufast.metrics._rows import LabeledRows

if TYPE_CHECKING:
    from typing_extensions import Self


class Indexable(Protocol):
    """An array, a sparse matrix or a data frame, for `rows_of`."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __getitem__(self, rows: Array, /) -> "Self": ...


def as_indexable(X: Given) -> Indexable:
    refuse_lazy(X, "X")
    if isinstance(X, scipy.sparse.spmatrix | scipy.sparse.sparray):
        return X.tocsr()
    if hasattr(X, "shape"):
        return cast(Indexable, X)
    mixed = as_mixed(X)  # NumPy would turn the numbers beside a string into strings
    return cast(Indexable, np.asarray(X) if mixed is None else mixed)


def spaced_rows(size: int, most: int) -> Array:
    """At most ``most`` positions, in order, the same at each call."""
    if size <= most:
        return np.arange(size)
    return np.sort(np.random.default_rng(0).choice(size, most, replace=False))


def read_rows(
    model: PUClassifier,
    X: Indexable,
    y: Given,
    sample_weight: Given,
    groups: Given,
    propensity: Given,
) -> tuple[PULabels, dict[str, Array]]:
    """The labels as the model reads them, and the per-row keywords of its ``fit``, on the host."""
    check_arguments(model)
    pos_label = getattr(model, "pos_label_", model.pos_label)
    rows = LabeledRows(y, model.scenario, pos_label, sample_weight, propensity)
    if X.shape[:1] != (rows.size,):
        raise ValueError(f"X has shape {X.shape}, but y has {rows.size} labels. Give one a row.")
    if propensity is not None:
        if "propensity" not in inspect.signature(model.fit).parameters:
            raise ValueError(f"{type(model).__name__} takes no propensity. Use SARPUClassifier.")
        propensity = np.broadcast_to(np.asarray(receive(HOST, propensity), float), rows.size)
    groups = check_groups(HOST, groups, rows.size)
    given = {"sample_weight": rows.labels.weight, "groups": groups, "propensity": propensity}
    return rows.labels, {name: values for name, values in given.items() if values is not None}

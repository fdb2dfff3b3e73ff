"""A design on which one score sees the classifier's features and the other the propensity's."""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from pufast._backend import Backend
from pufast._data.columns import Columns
from pufast._models.feature_map import FeatureMap, linear_features
from pufast._models.functions import DecisionFunction, LinearFunction
from pufast._solvers.design import Design
from pufast._utils.typing import Floats, Names, Positions, Table


def select_columns(selection: object, n_columns: int, names: Names | None) -> Positions:
    """The positions that ``propensity_features`` means: positions, names, a slice or a mask."""
    everything = np.arange(n_columns)
    if isinstance(selection, slice):
        with suppress(TypeError):
            return everything[selection]
    items = [selection]
    if np.iterable(selection) and not isinstance(selection, str):
        items = list(selection)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != n_columns:
            raise ValueError(
                f"propensity_features is a mask of {len(items)} entries, but X has {n_columns} "
                "columns. Give one entry for each."
            )
        return np.flatnonzero(np.array(items))
    known = {} if names is None else {name: at for at, name in enumerate(names)}
    positions = []
    for item in items:
        if isinstance(item, int | np.integer) and -n_columns <= item < n_columns:
            positions.append(int(everything[item]))
        elif isinstance(item, str) and item in known:
            positions.append(known[item])
        else:
            raise ValueError(
                f"propensity_features names {item!r}, which is no column of X. Give positions "
                f"below {n_columns}, or the column names of a data frame."
            )
    return np.unique(np.array(positions, np.intp))


@dataclass(frozen=True)
class JointFeatures:
    """The classifier's design, with the propensity's columns appended if it lacks them."""

    design: Design
    penalty: Floats
    """At alpha = 1, for each of the two scores."""
    free: Floats | None
    """Which entries of each score may move. None if both see everything."""
    feature_map: FeatureMap
    appended: FeatureMap | None = None
    chosen: Positions = field(default_factory=lambda: np.empty(0, np.intp))
    """The columns that were appended."""

    def widen(self, theta: Floats) -> Floats:
        """Coefficients of the classifier's own features, as the first score's."""
        extra = self.penalty.shape[1] - len(theta)
        return np.concatenate([theta[:-1], np.zeros(extra), theta[-1:]])

    def narrow(self, theta: Floats) -> Floats:
        return np.append(theta[: len(self.feature_map.penalty) - 1], theta[-1])

    def propensity_function(self, theta: Floats) -> DecisionFunction:
        if self.appended is None:
            return self.feature_map.decision(theta)
        coef = np.zeros(len(self.feature_map.fill) + 1)
        own = self.appended.coefficients(theta[len(self.feature_map.penalty) - 1 :])
        coef[np.append(self.chosen, -1)] = own
        return LinearFunction(coef, self.feature_map.fill)


def joint_features(
    backend: Backend,
    feature_map: FeatureMap,
    table: Table,
    columns: Columns,
    standardize: bool,
    chosen: Positions | None,
) -> JointFeatures:
    """The propensity is linear in the ``chosen`` columns, or for None in every feature."""
    width = len(feature_map.penalty) - 1
    if chosen is None:
        penalty = np.array([feature_map.penalty] * 2)
        return JointFeatures(feature_map.design, penalty, None, feature_map)
    if feature_map.kernel is None or not len(chosen):
        free = np.ones((2, width + 1))
        free[1, :-1] = np.isin(np.arange(width), chosen)
        # Fewer columns need less holding down, so the penalty follows their share of the variance.
        variance = columns.variance * columns.scale**2
        share = variance[chosen].sum() / variance.sum() if variance[chosen].any() else 1.0
        penalty = np.outer([1.0, share], feature_map.penalty)
        return JointFeatures(feature_map.design, penalty, free, feature_map)
    return _with_columns_appended(backend, feature_map, table, columns, standardize, chosen)


def _with_columns_appended(
    backend: Backend,
    feature_map: FeatureMap,
    table: Table,
    columns: Columns,
    standardize: bool,
    chosen: Positions,
) -> JointFeatures:
    """Kernel features for the classifier, and beside them the propensity's own columns."""
    width = len(feature_map.penalty) - 1
    xp, features = backend.xp, feature_map.design.table
    values = table[:, backend.to_device(chosen)]
    values = values.toarray() if backend.sparse.issparse(values) else values
    moments = columns.mean[chosen], columns.variance[chosen], columns.scale[chosen]
    appended = linear_features(
        backend, values, Columns(*moments, chosen[:0], columns.filled[chosen]), standardize
    )
    centred = (values - backend.to_device(appended.shift)).astype(features.dtype)
    parts = feature_map.design, appended.design
    design = Design(
        backend,
        xp.concatenate([features, centred], axis=1),
        np.append(feature_map.shift, np.zeros(len(chosen))),
        np.concatenate([part.offset for part in parts]),
        np.concatenate([part.scale for part in parts]),
        np.concatenate([part.variance for part in parts]),
    )
    position = np.arange(width + len(chosen) + 1)
    free = np.array([(position < width) | (position == position[-1]), position >= width], float)
    # On the scale of the kernel features' penalty, which the one alpha has to serve as well.
    relative = appended.spread / feature_map.spread
    penalty = np.concatenate([feature_map.penalty[:-1], appended.penalty * relative])
    return JointFeatures(design, np.array([penalty] * 2), free, feature_map, appended, chosen)

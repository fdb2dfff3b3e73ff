"""The features that our own models are linear in: the columns, or a kernel map of them."""

from dataclasses import dataclass, replace

import numpy as np

from pufast._backend import Backend
from pufast._data.columns import Columns, centre_columns, column_statistics
from pufast._models.functions import DecisionFunction, KernelFunction, LinearFunction
from pufast._models.nystrom import Nystrom
from pufast._solvers.design import Design
from pufast._utils.typing import Array, Floats, Table


@dataclass(frozen=True)
class FeatureMap:
    """A design, the penalty's shape on it, and the way back from ``theta`` to a fitted model."""

    design: Design
    shift: Floats
    """Subtracted from the features before the design sees them."""
    penalty: Floats
    """The penalty on each entry of theta at alpha = 1."""
    spread: float
    """The total variance that the penalty has to hold down; the automatic alpha follows it."""
    fill: Floats
    """For each column, the value that stands in for a missing one."""
    kernel: Nystrom | None = None
    """None if the features are the columns."""

    def coefficients(self, theta: Floats) -> Floats:
        """The same scores, as coefficients of the features themselves."""
        coef = self.design.coefficients(theta)
        coef[-1] -= coef[:-1] @ self.shift
        return coef

    def decision(self, theta: Floats) -> DecisionFunction:
        coef = self.coefficients(theta)
        if self.kernel is None:
            return LinearFunction(coef, self.fill)
        return KernelFunction(self.kernel, coef, self.fill)


def _centred_design(backend: Backend, table: Table, columns: Columns) -> tuple[Design, Floats]:
    """The design of ``(table - mean) * scale``, and the part of the mean taken from its table."""
    table, shift = centre_columns(backend, table, columns.mean, columns.distant)
    centre = None if backend.sparse.issparse(table) else shift
    scale = np.where(columns.variance > 0, columns.scale, 0.0)
    offset, variance = columns.mean - shift, columns.variance * scale**2
    return Design(backend, table, centre, offset, scale, variance), shift


def linear_features(
    backend: Backend, table: Table, columns: Columns, standardize: bool
) -> FeatureMap:
    """The solver always works on standardised columns; only the penalty follows ``standardize``."""
    design, shift = _centred_design(backend, table, columns)
    squares = columns.scale**2
    spread = float(columns.variance @ squares) or 1.0
    penalty = np.append(np.ones(len(squares)) if standardize else squares, 0.0)
    if not standardize and columns.variance.any():
        spread /= float(np.median(squares[columns.variance > 0]))
    return FeatureMap(design, shift, penalty, spread, columns.mean)


def kernel_features(
    backend: Backend,
    table: Table,
    fill: Floats,
    weight: Array | None,
    drawn_by: Array | None,
    *,
    gamma: float | None,
    n_components: int,
    rng: np.random.Generator,
    scale: Floats | None,
) -> FeatureMap:
    """On centres drawn by the weights ``drawn_by``. The keywords are those of `Nystrom.fit`."""
    kernel = Nystrom.fit(
        backend,
        table,
        gamma=gamma,
        n_components=n_components,
        rng=rng,
        weight=drawn_by,
        scale=scale,
    )
    return kernel_map(backend, kernel, kernel.features(backend, table), fill, weight)


def kernel_map(
    backend: Backend, kernel: Nystrom, values: Array, fill: Floats, weight: Array | None
) -> FeatureMap:
    """From the kernel's features, which are ``values``."""
    features, columns = column_statistics(backend, values, weight)
    # One factor for all brings the features to a size at which `tol` means what it does elsewhere.
    spread = float(columns.variance.sum()) or 1.0
    columns = replace(columns, scale=np.full(len(columns.scale), np.sqrt(10 / spread)))
    design, shift = _centred_design(backend, features, columns)
    return FeatureMap(design, shift, np.append(columns.scale**2, 0.0), spread, fill, kernel)

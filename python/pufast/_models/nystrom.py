"""Features whose inner products approximate an RBF kernel."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import lapack

from pufast._backend import Backend
from pufast._models.centres import (
    MEDIAN_ROWS,
    distances_among,
    draw_rows,
    median_gamma,
    warn_of_flat_kernel,
    working_type,
)
from pufast._models.expansion import KernelExpansion
from pufast._utils.typing import Array, Floats, Table

# A centre is dropped if the others explain all but this share of its kernel. What is left of it
# would be too small to matter under any penalty, and mostly rounding in float32.
_LEAST_PIVOT = 1e-6


@dataclass(frozen=True)
class Nystrom:
    """features = rbf(rows, centres) @ whitening. Everything here is on the host."""

    centres: Table
    whitening: Floats
    """The inverse of the upper Cholesky factor of the centres' kernel matrix."""
    gamma: float
    scale: Floats | None

    @classmethod
    def fit(
        cls,
        backend: Backend,
        table: Table,
        *,
        gamma: float | None,
        n_components: int,
        rng: np.random.Generator,
        weight: Array | None = None,
        scale: Floats | None = None,
    ) -> "Nystrom":
        """Centres drawn by ``weight`` from a finite table, whose columns ``scale`` multiplies."""
        rows, mass = draw_rows(backend, table, max(n_components, MEDIAN_ROWS), rng, weight)
        distances = distances_among(backend, rows, scale)
        if gamma is None:
            gamma = median_gamma(distances, mass)
        else:
            warn_of_flat_kernel(distances, mass, gamma)
        first = slice(n_components)
        return cls.on_centres(rows[first], distances[first, first], gamma, scale)

    @classmethod
    def on_centres(
        cls, centres: Table, distances: Floats, gamma: float, scale: Floats | None
    ) -> "Nystrom":
        """The features on these centres, less those that add nothing to the others."""
        with np.errstate(over="ignore", under="ignore"):
            kernel = np.exp(-gamma * distances)
        kernel[kernel < 1e-18] = 0  # products of such values are subnormal, and slow
        factor, pivots, rank, _ = lapack.dpstrf(kernel, tol=_LEAST_PIVOT)
        whitening = np.triu(lapack.dtrtri(factor[:rank, :rank])[0])
        return cls(centres[pivots[:rank] - 1], np.ascontiguousarray(whitening), gamma, scale)

    def features(self, backend: Backend, table: Table) -> Array:
        """One row of features for each row: dense, in C order, and float32 if there are many."""
        rank = len(self.whitening)
        dtype = working_type(table.shape[0], rank)
        return backend.map_rows(self.features_as, table, dtype, like=np.empty((0, rank), dtype))

    def features_as(self, backend: Backend, table: Table, dtype: DTypeLike) -> Array:
        rank, centres = len(self.whitening), backend.to_device(self.centres)
        whitening = backend.to_device(self.whitening.astype(dtype))
        features = backend.xp.empty((table.shape[0], rank), dtype)
        for rows, block in backend.row_blocks(table, max(4 * rank, backend.block_entries // rank)):
            kernel = backend.kernels.rbf(block, centres, self.gamma, dtype, self.scale)
            backend.kernels.product(kernel, whitening, features[rows])
        return features

    def scores(self, backend: Backend, table: Table, coef: Floats) -> Array:
        """features @ coef, in float64 and without storing the features."""
        expansion = KernelExpansion(self.centres, self.whitening @ coef, self.gamma, self.scale)
        return expansion.scores(backend, table)

"""The kernel primitives."""

import numpy as np
from numpy.typing import DTypeLike

from pufast._backend.reference.passes import dense
from pufast._utils.typing import Array, Floats, Table


class ReferenceKernels:
    """``_backend.Kernels``, on dense float64 copies."""

    def distances(self, x: Table, y: Table, scale: Floats | None = None) -> Floats:
        rows, factor = dense(x), 1.0 if scale is None else scale
        return np.column_stack([(((rows - row) * factor) ** 2).sum(axis=1) for row in dense(y)])

    def rbf(
        self, x: Table, y: Table, gamma: float, dtype: DTypeLike, scale: Floats | None = None
    ) -> Array:
        return np.exp(-gamma * self.distances(x, y, scale)).astype(dtype)

    def matvec(
        self,
        x: Table,
        y: Table,
        weights: Floats,
        gamma: float,
        dtype: DTypeLike,
        scale: Floats | None = None,
    ) -> Array:
        return self.rbf(x, y, gamma, np.float64, scale) @ weights

    def product(self, a: Array, b: Array, out: Array) -> None:
        out[:] = dense(a) @ dense(b)

    def symmetric_product(self, gram: Array, vector: Floats) -> Floats:
        return dense(gram) @ vector

    def project(
        self, values: Floats, step: Floats, weight: Floats, upper: float, low: float, high: float
    ) -> tuple[Floats, Floats]:
        def clipped(shift: float) -> Floats:
            return np.clip(values + shift * step, 0, upper)

        total = weight @ clipped(0.0)
        near = far = 0.0
        if not low <= total <= high:
            far = ((upper - values) / step).max() if total < low else (-values / step).min()
            for _ in range(200):
                middle = (near + far) / 2
                reached = weight @ clipped(middle)
                short = reached < low if total < low else reached > high
                near, far = (middle, far) if short else (near, middle)
        return clipped(far), np.array([far])

    def storage_limit(self) -> int:
        return 2**30

"""A weighted sum of RBF kernels."""

from dataclasses import dataclass

import numpy as np

from pufast._backend import Backend
from pufast._utils.typing import Array, Floats, Table


@dataclass(frozen=True)
class KernelExpansion:
    """offset + rbf(rows, centres) @ coef. Everything here is on the host."""

    centres: Table
    coef: Floats
    gamma: float
    scale: Floats | None
    offset: float = 0.0

    def scores(self, backend: Backend, table: Table) -> Array:
        centres, coef = backend.to_device(self.centres), backend.to_device(self.coef)
        sums = backend.kernels.matvec(table, centres, coef, self.gamma, np.float64, self.scale)
        sums += self.offset
        return sums

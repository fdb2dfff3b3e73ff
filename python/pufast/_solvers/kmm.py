"""What the two solvers of kernel mean matching share."""

from dataclasses import dataclass

from pufast._backend import Backend
from pufast._models.expansion import KernelExpansion
from pufast._typing import Array


@dataclass(frozen=True)
class Bounds:
    """Weights lie in [0, upper], and their mean within ``slack`` of 1."""

    upper: float
    slack: float

    def project(
        self, backend: Backend, values: Array, step: Array, share: Array
    ) -> tuple[Array, Array]:
        low, high = max(0.0, 1 - self.slack), 1 + self.slack
        return backend.kernels.project(values, step, share, self.upper, low, high)


@dataclass(frozen=True)
class Matching:
    weights: Array
    alpha: float
    n_iter: int
    converged: bool
    model: KernelExpansion | None = None
    """Gives the weight of any row, once clipped to the bounds."""

"""What the two solvers of kernel mean matching share."""

from dataclasses import dataclass

from pufast._models.expansion import KernelExpansion
from pufast._utils.typing import Array


@dataclass(frozen=True)
class Bounds:
    """Weights lie in [0, upper], and their mean within ``slack`` of 1."""

    upper: float
    slack: float


@dataclass(frozen=True)
class Matching:
    weights: Array
    alpha: float
    n_iter: int
    converged: bool
    model: KernelExpansion | None = None
    """Gives the weight of any row, once clipped to the bounds."""

"""What a table offers to the solvers, on any device.

Per-row vectors (labels, weights, curvatures, scores) are contiguous float64 arrays that stay on
the device. Coefficients, gradients and Gram matrices are on the host. A coefficient vector has one
entry for each column and then the intercept.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from pufast._backend.objectives import RowObjective
from pufast._utils.typing import Array, Floats


class RiskPass(NamedTuple):
    """The arguments of `Matrix.evaluate`."""

    objective: RowObjective
    coef: Floats
    label: Array
    weight: Array | None = None
    curvature: Array | None = None


class ProductPass(NamedTuple):
    """Those of `Matrix.hessian_product`."""

    curvature: Array
    coef: Floats


class GramPass(NamedTuple):
    weight: Array


Pass: TypeAlias = RiskPass | ProductPass | GramPass


class Sums(NamedTuple):
    """What a pass gives: a gradient with its parts, a product or a Gram matrix."""

    values: Floats
    parts: Floats = np.empty(0)


class Matrix(Protocol):
    """The fused passes over one table. ``reference/passes.py`` gives their formulas."""

    shape: tuple[int, int]

    def scores(self, coef: Floats) -> Array:
        """Each row's score, computed in double precision."""

    def scores_of_each(self, coef: Floats) -> Sequence[Array]:
        """`scores` for each line of ``coef``."""

    def together(self, passes: Sequence[Pass], native_precision: bool = False) -> list[Sums]:
        """The passes of any number of problems, in as few reads of the table as it can do with."""

    def evaluate(
        self,
        objective: RowObjective,
        coef: Floats,
        label: Array,
        weight: Array | None = None,
        curvature: Array | None = None,
        native_precision: bool = False,
    ) -> tuple[Floats, Floats]:
        """The three weighted sums of parts, and the gradient of their mix.

        ``coef`` and the gradient have one row for each score. ``curvature``, of shape
        (objective.n_curvatures, n_rows), is overwritten. ``native_precision`` allows float32
        arithmetic on float32 data. A NaN or an infinity in the table always reaches the gradient.
        """

    def hessian_product(self, curvature: Array, vector: Floats) -> Floats:
        """The Hessian with these row curvatures, times a vector shaped as ``coef``."""

    def gram(self, weight: Array) -> Floats:
        """The sum over rows of weight times the outer product of [row, 1]."""

    def column_moments(self, weight: Array | None = None) -> Floats:
        """Four weighted sums for each column: x, x², NaNs, and values other than 0 and 1."""

    def in_single(self) -> "Matrix | None":
        """The same passes in float32 arithmetic, or None unless that is much faster."""


@dataclass(frozen=True)
class AdamSteps:
    """Minibatch steps for a GPU to take without the host. The arrays are on the GPU.

    ``_solvers/minibatch.py`` has the method, and takes the same steps one by one on the CPU.
    """

    unbiased: RowObjective
    correction: RowObjective
    label: Array
    """Of one batch; all are alike."""
    weight: Array
    """A line for each batch. The batches are the matrix's rows, in order."""
    scale: Array
    offset: Array
    penalty: Array
    beta: float
    discount: float
    rate: float
    forgetting: float
    taken: int
    moments: Array
    """Updated: theta, and the running means of the gradient and of its square."""
    negative: Array
    """Updated: the running mean of N, as one entry."""

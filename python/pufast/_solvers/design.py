"""A matrix seen in standardised coordinates."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pufast._backend import Backend, Matrix
from pufast._backend.matrix import GramPass, Pass, Sums
from pufast._backend.objectives import RowObjective
from pufast._utils.typing import Array, Floats, Positions, Table


@dataclass(frozen=True)
class Design:
    """The passes over ``(table - centre - offset) * scale``, which is never formed.

    The kernels subtract ``centre`` from dense rows. ``offset`` and ``scale`` are applied to the
    small vectors on either side of a pass, so sparse rows stay sparse. ``theta`` has one row for
    each score, with the intercept last.
    """

    backend: Backend
    table: Table
    centre: Floats | None
    offset: Floats
    scale: Floats
    variance: Floats
    """Of each column, once it is scaled."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.table.shape

    @cached_property
    def matrix(self) -> Matrix:
        return self.backend.matrix(self.table, self.centre)

    def take(self, rows: Array | slice) -> "Design":
        return replace(self, table=self.table[rows])

    def take_columns(self, kept: Positions) -> "Design":
        """Of a sparse table. The copy is made on the host."""
        table = self.backend.to_device(self.backend.to_host(self.table)[:, kept])
        own = self.offset[kept], self.scale[kept], self.variance[kept]
        return Design(self.backend, table, None, *own)

    def in_single(self) -> "Design | None":
        """The same design with float32 arithmetic, or None unless that is much faster."""
        if (matrix := self.matrix.in_single()) is None:
            return None
        twin = copy(self)
        vars(twin)["matrix"] = matrix
        return twin

    def coefficients(self, theta: Floats) -> Floats:
        """The same scores, as coefficients of ``table - centre``."""
        coef = np.empty(theta.shape)
        np.multiply(theta[..., :-1], self.scale, out=coef[..., :-1])
        coef[..., -1] = theta[..., -1] - coef[..., :-1] @ self.offset
        return coef

    def _standardize(self, sums: Floats) -> Floats:
        """Turns sums of the matrix's rows into sums of standardised rows, in place."""
        sums[:, :-1] -= sums[:, -1:] * self.offset
        sums[:, :-1] *= self.scale
        return sums

    def scores(self, theta: Floats) -> Array:
        return self.matrix.scores(self.coefficients(theta))

    def scores_of_each(self, thetas: Floats) -> Sequence[Array]:
        return self.matrix.scores_of_each(self.coefficients(thetas))

    def together(self, passes: Sequence[Pass]) -> list[Sums]:
        """Each pass has a theta as its ``coef``."""
        found = self.matrix.together(
            [
                work
                if isinstance(work, GramPass)
                else work._replace(coef=self.coefficients(work.coef))
                for work in passes
            ]
        )
        for work, sums in zip(passes, found, strict=True):
            self._standardize(sums.values)
            if isinstance(work, GramPass):
                self._standardize(sums.values.T)
        return found

    def evaluate(
        self,
        objective: RowObjective,
        theta: Floats,
        label: Array,
        weight: Array | None,
        curvature: Array | None = None,
    ) -> tuple[Floats, Floats]:
        coef = self.coefficients(theta)
        parts, gradient = self.matrix.evaluate(objective, coef, label, weight, curvature)
        return parts, self._standardize(gradient)

    def hessian_product(self, curvature: Array, vector: Floats) -> Floats:
        return self._standardize(self.matrix.hessian_product(curvature, self.coefficients(vector)))

    def gram(self, weight: Array) -> Floats:
        return self._standardize(self._standardize(self.matrix.gram(weight)).T)


def column_sums(matrix: Matrix | Design, weight: Array) -> Floats:
    """The weighted sum of each column, in double precision."""
    # Every row scores 1 on the intercept alone, so this Hessian product is the plain sum.
    intercept = np.zeros((1, matrix.shape[1] + 1))
    intercept[0, -1] = 1
    return matrix.hessian_product(weight[None], intercept)[0, :-1]


def combine_columns(matrix: Matrix, coef: Floats) -> Array:
    """matrix @ coef, with no intercept."""
    return matrix.scores(np.append(coef, 0.0))

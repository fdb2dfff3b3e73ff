"""The likelihood of the labels when the propensity's score is a + g z + v · x, with few v."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from pufast._solvers.problem import Constraint, Point, Problem
from pufast._typing import Floats


def _steepness(g: float) -> tuple[float, float, float]:
    """The factor on the penalty of w, and its first two derivatives.

    Where the propensity rises with z, the log of f e has slope (1 + g) w, so the factor is
    (1 + g)²: any less, and sharing the slope would be a way around the penalty, in which e ends up
    doing the classifier's work. Where it falls, the two sides have their own slopes, so 1 + g².
    """
    root = math.hypot(g, 0.1)
    return 0.9 + g * g + g + root, 2 * g + 1 + g / root, 2 + 0.01 / root**3


@dataclass
class TiedPoint(Point):
    pair: Any = None
    """The same point of the problem with two free scores."""


@dataclass(frozen=True)
class TiedProblem(Problem):
    """A two-score likelihood in the parameters ``[w, b, v, g, a]``, the one row of theta.

    The classifier's score is z = w · x + b, and the propensity's is a + g z + v · x[columns].
    """

    columns: Any = field(default_factory=lambda: np.empty(0, np.intp))
    soft: Constraint | None = None
    """Stands in for ``constraint`` as a mere penalty, which takes the solver a single round."""

    @cached_property
    def width(self) -> int:
        return len(self.design.scale) + 1

    @cached_property
    def pair(self) -> Problem:
        none = np.zeros((2, self.width))
        shared = self.design, self.objective, self.label, self.weight
        return Problem(*shared, none, self.share, constraint=self.constraint or self.soft)

    def both(self, theta: Floats) -> Floats:
        """The coefficients of the two scores."""
        return self._push(theta, theta, 0.0)

    def _push(self, theta: Floats, step: Floats, dg: float) -> Floats:
        both = np.outer([1.0, theta[0, -2]], step[0, : self.width])
        both[1] += dg * theta[0, : self.width]
        both[1, self.columns] += step[0, self.width : -2]
        both[1, -1] += step[0, -1]
        return both

    def pull(self, theta: Floats, z: Floats, u: Floats) -> Floats:
        """Derivatives by the two scores' coefficients, along axis 0, as those by the parameters."""
        by_g = theta[0, : self.width] @ u
        return np.concatenate([z + theta[0, -2] * u, u[self.columns], [by_g], u[-1:]])

    def _masked(self, vector: Floats) -> Floats:
        return vector if self.free is None else vector * self.free

    def _strength(self, theta: Floats) -> tuple[Floats, Floats]:
        """The penalty on each parameter at this g, and its pull on w at a factor of 1."""
        strength = self.penalty[0].copy()
        strength[: self.width] *= _steepness(theta[0, -2])[0]
        return strength, (self.penalty * theta)[0, : self.width]

    def _bends(self, point: Any) -> tuple[Floats, Floats]:
        """What the two scores' Hessian lacks: a diagonal, and the terms between g and w."""
        diagonal, force = self._strength(point.theta)
        _, slope, bend = _steepness(point.theta[0, -2])
        diagonal[-2] += bend * (force @ point.theta[0, : self.width]) / 2
        return diagonal, point.pair.gradient[1] + slope * force

    def at(self, theta: Floats) -> TiedPoint:
        pair, (strength, force) = self.pair.at(self.both(theta)), self._strength(theta)
        value = pair.value + float(strength @ theta[0] ** 2) / 2
        gradient = self.pull(theta, *pair.gradient) + strength * theta
        gradient[0, -2] += _steepness(theta[0, -2])[1] * (force @ theta[0, : self.width]) / 2
        gradient = self._masked(gradient)
        return TiedPoint(theta, value, gradient, pair.parts, None, pair.multiplier, pair=pair)

    def hessian(self, point: Any, step: int = 1) -> Floats:
        return self.tie(point, self.pair.hessian(point.pair, step))

    def tie(self, point: Any, hessian: Floats) -> Floats:
        """The Hessian by the parameters, from that by the two scores' coefficients."""
        for _ in range(2):
            hessian = self.pull(point.theta, hessian[: self.width], hessian[self.width :]).T
        diagonal, cross = self._bends(point)
        hessian[-2, : self.width] += cross
        hessian[: self.width, -2] += cross
        hessian[np.diag_indices_from(hessian)] += diagonal
        return hessian

    def hessian_product(self, point: Any, vector: Floats) -> Floats:
        pushed = self._push(point.theta, vector, vector[0, -2])
        product = self.pull(point.theta, *self.pair.hessian_product(point.pair, pushed))
        diagonal, cross = self._bends(point)
        product[: self.width] += vector[0, -2] * cross
        product[-2] += vector[0, : self.width] @ cross
        return self._masked(product + diagonal * vector)

    def hessian_diagonal(self, point: Any) -> Floats:
        z, u = self.pair.hessian_diagonal(point.pair)
        w, g = point.theta[0, : self.width], point.theta[0, -2]
        rows = np.concatenate([z + g**2 * u, u[self.columns], [w**2 @ u, u[-1]]])
        return (rows + self._bends(point)[0])[None]

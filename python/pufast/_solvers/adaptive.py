"""The likelihood of the labels when the propensity follows the score z and a few columns."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import expit, log_expit

from pufast._backend.matrix import GramPass
from pufast._solvers.problem import Constraint, Point, Problem
from pufast._solvers.steps import Steps, run, together
from pufast._utils.typing import Floats, Positions

T, G, A = -3, -2, -1  # where theta holds the ceiling, the slope and the level of the propensity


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
    pair: Point = field(kw_only=True)
    """The same point of the problem with two free scores."""
    by_ceiling: Floats | None = None
    """The Hessian's row for t, once it has been needed."""


def as_tied(point: Point) -> TiedPoint:
    """The solver gives a problem only the points that the problem made."""
    assert isinstance(point, TiedPoint)
    return point


@dataclass(frozen=True)
class TiedProblem(Problem):
    """A two-score likelihood in the parameters ``[w, b, v, t, g, a]``, the one row of theta.

    The classifier's score is z = w · x + b, and the propensity is
    sigma(t) sigma(a + g z + v · x[columns]).
    """

    columns: Positions = field(default_factory=lambda: np.empty(0, np.intp))
    soft: Constraint | None = None
    """Stands in for ``constraint`` as a mere penalty, which takes the solver a single round."""

    @cached_property
    def width(self) -> int:
        return len(self.design.scale) + 1

    def pair(self, t: float) -> tuple[Problem, float]:
        """The problem in the two scores at this ceiling, and its offset's derivative by t."""
        offset, slope = t, 1.0
        if self.objective.kind == "case-control-likelihood":
            offset, slope = self.objective.offset + log_expit(t), expit(-t)
        problem = Problem(
            self.design,
            replace(self.objective, offset=float(offset)),
            self.label,
            self.weight,
            penalty=np.zeros((2, self.width)),
            share=self.share,
            constraint=self.constraint or self.soft,
        )
        return problem, slope

    def both(self, theta: Floats) -> Floats:
        """The coefficients of the two scores."""
        return self._push(theta, theta, 0.0)

    def _push(self, theta: Floats, step: Floats, dg: float) -> Floats:
        both = np.outer([1.0, theta[0, G]], step[0, : self.width])
        both[1] += dg * theta[0, : self.width]
        both[1, self.columns] += step[0, self.width : T]
        both[1, -1] += step[0, A]
        return both

    def pull(self, theta: Floats, z: Floats, u: Floats) -> Floats:
        """Derivatives by the two scores' coefficients, along axis 0, as those by the parameters."""
        by_g = theta[0, : self.width] @ u
        return np.concatenate([z + theta[0, G] * u, u[self.columns], [0 * by_g, by_g], u[-1:]])

    def _masked(self, vector: Floats) -> Floats:
        return vector if self.free is None else vector * self.free

    def _strength(self, theta: Floats) -> tuple[Floats, Floats]:
        """The penalty on each parameter at this g, and its pull on w at a factor of 1."""
        strength = self.penalty[0].copy()
        strength[: self.width] *= _steepness(theta[0, G])[0]
        return strength, (self.penalty * theta)[0, : self.width]

    def at(self, theta: Floats) -> Steps[TiedPoint]:
        problem, slope = self.pair(theta[0, T])
        pair = yield from problem.at(self.both(theta))
        strength, force = self._strength(theta)
        value = pair.value + float(strength @ theta[0] ** 2) / 2
        gradient = self.pull(theta, *pair.gradient) + strength * theta
        gradient[0, T] += slope * self.objective.mix[0] * pair.parts[1]
        gradient[0, G] += _steepness(theta[0, G])[1] * (force @ theta[0, : self.width]) / 2
        gradient = self._masked(gradient)
        return TiedPoint(
            theta, value, gradient, pair.parts, pair.curvature, pair.multiplier, pair=pair
        )

    def _by_ceiling(self, point: TiedPoint) -> Steps[Floats]:
        """A difference of gradients, which spares the kernels three more sums."""
        theta, pair, step = point.theta, point.pair, 1e-6
        _, before = self.pair(theta[0, T])
        problem, after = self.pair(theta[0, T] + step)
        ahead = yield from replace(problem, constraint=None).at(pair.theta)
        change = ahead.gradient - pair.gradient
        change[:1] += pair.from_constraint
        row = self.pull(theta, *change)
        row[T] = self.objective.mix[0] * (after * ahead.parts[1] - before * pair.parts[1])
        row[T] += step * self.penalty[0, T]
        return self._masked(row[None])[0] / step

    def _lacking(self, point: TiedPoint) -> Steps[tuple[Floats, dict[int, Floats]]]:
        """What the two scores' Hessian lacks: a diagonal, and terms in the rows of g and t."""
        diagonal, force = self._strength(point.theta)
        _, slope, curvature = _steepness(point.theta[0, G])
        diagonal[G] += curvature * (force @ point.theta[0, : self.width]) / 2
        rows = {G: np.zeros(len(diagonal))}
        rows[G][: self.width] = point.pair.gradient[1] + slope * force
        if self.free is None or self.free[0, T]:
            if point.by_ceiling is None:
                point.by_ceiling = yield from self._by_ceiling(point)
            rows[T] = point.by_ceiling.copy()
            diagonal[T], rows[T][T] = rows[T][T], 0.0
        return diagonal, rows

    def hessian(self, point: Point, step: int = 1) -> Steps[Floats]:
        """Rows and columns of parameters that may not move are left incomplete."""
        point = as_tied(point)
        scores, theta, width = self.pair(0.0)[0], point.theta, self.width
        own = np.arange(width, theta.size)
        own = own[(self._masked(np.ones_like(theta))[0, own] > 0) & (own != theta.size + T)]
        if step > 1 or len(own) > 3:
            hessian = yield from scores.hessian(point.pair, step)
            for _ in range(2):
                hessian = self.pull(theta, hessian[:width], hessian[width:]).T
        else:
            hessian = yield from self._by_products(point, scores, own)
        diagonal, rows = yield from self._lacking(point)
        for at, row in rows.items():
            hessian[at] += row
            hessian[:, at] += row
        hessian.flat[:: len(hessian) + 1] += diagonal
        return hessian

    def _by_products(self, point: TiedPoint, scores: Problem, own: Positions) -> Steps[Floats]:
        """One Gram matrix in place of three, and a product for each of e's parameters."""
        (zz, zu, uu), theta, width = point.pair.curvature, point.theta, self.width
        g, hessian = theta[0, G], np.zeros((theta.size, theta.size))
        weight = zz + g * (2 * zu + g * uu)
        [(hessian[:width, :width], _)] = yield [(self.design, GramPass(weight))]
        if (outer := point.pair.outer) is not None:
            hessian[:width, :width] += np.outer(outer[0], outer[0])
        units = [np.eye(1, theta.size, at) for at in own]
        products = yield from together(
            scores.hessian_product(point.pair, self._push(theta, unit, unit[0, G]))
            for unit in units
        )
        for at, product in zip(own, products, strict=True):
            hessian[at] = hessian[:, at] = self.pull(theta, *product)
        return hessian

    def hessian_product(self, point: Point, vector: Floats) -> Steps[Floats]:
        point = as_tied(point)
        pushed = self._push(point.theta, vector, vector[0, G])
        by_scores = yield from self.pair(0.0)[0].hessian_product(point.pair, pushed)
        product = self.pull(point.theta, *by_scores)
        diagonal, rows = yield from self._lacking(point)
        for at, row in rows.items():
            product += vector[0, at] * row
            product[at] += vector[0] @ row
        return self._masked(product + diagonal * vector)

    def hessian_diagonal(self, point: Point) -> Floats:
        point = as_tied(point)
        z, u = self.pair(0.0)[0].hessian_diagonal(point.pair)
        w, g = point.theta[0, : self.width], point.theta[0, G]
        rows = np.concatenate([z + g**2 * u, u[self.columns], [0.0, w**2 @ u, u[-1]]])
        return np.maximum(rows + np.abs(run(self._lacking(point))[0]), 1e-12)[None]

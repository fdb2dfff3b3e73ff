"""What Newton's method minimises: a penalised risk, perhaps with a term for a constraint."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pufast._backend.matrix import GramPass, Pass, ProductPass, RiskPass
from pufast._backend.objectives import RowObjective
from pufast._solvers.design import Design
from pufast._solvers.propensity_penalty import PenaltyTerms, PropensityPenalty
from pufast._solvers.steps import Steps
from pufast._utils.typing import Array, Floats


@dataclass(frozen=True)
class Constraint:
    """Adds the largest ``t * (mixed parts - target)`` over t in [low, high] to a risk.

    With t in [0, 1] that is max(0, ·), and with t unbounded an equality. The method of multipliers
    rounds it off by keeping t near ``multiplier``, the more loosely the greater the ``stiffness``.
    It is a function of the first score.
    """

    objective: RowObjective
    low: float
    high: float
    target: float = 0.0
    multiplier: float = 0.0
    stiffness: float = 1.0


@dataclass
class Point:
    """A problem's value and derivatives at ``theta``."""

    theta: Floats
    value: float
    gradient: Floats
    parts: Floats
    curvature: Array
    multiplier: float = 0.0
    """The constraint's best t here."""
    from_constraint: Floats | float = 0.0
    """Its part of the first score's gradient."""
    outer: Floats | None = None
    """The Hessian also holds this vector's outer product."""
    propensity_penalty: PenaltyTerms | None = None
    grams: tuple[int, list[Floats]] | None = None
    """A step and the Hessian's blocks from it, if they came in the same read as the rest."""

    @cached_property
    def norm(self) -> float:
        return math.sqrt(np.vdot(self.gradient, self.gradient))

    @cached_property
    def residual(self) -> float:
        """The largest gradient entry; on wide data, many small entries count too."""
        return max(float(np.abs(self.gradient).max()), self.norm / 100)


@dataclass(frozen=True)
class Problem:
    """A row objective summed over a design, plus ``sum(penalty * theta**2) / 2``."""

    design: Design
    objective: RowObjective
    label: Array
    weight: Array | None
    penalty: Floats
    share: float
    """About how much of the risk comes from positives. Gradients are as small as it is."""
    free: Floats | None = None
    """1 for each entry of theta that may move, and 0 for the others."""
    constraint: Constraint | None = None
    propensity_penalty: PropensityPenalty | None = None
    gram_step: int = 0
    """If not 0, `at` brings the Gram matrices of `hessian` with this step. Only for a cluster."""

    def at(self, theta: Floats) -> Steps[Point]:
        bound, empty = self.constraint, self.design.backend.empty
        objectives = [self.objective] if bound is None else [self.objective, bound.objective]
        curvatures = [empty(self.label, each.n_curvatures) for each in objectives]
        passes: list[Pass] = [
            RiskPass(each, theta[: each.n_scores], self.label, self.weight, curvature)
            for each, curvature in zip(objectives, curvatures, strict=True)
        ]
        if step := self.gram_step:
            passes += [GramPass(self._sampled(w, step)) for each in curvatures for w in each]
        found = yield [(self.design, work) for work in passes]
        sums, grams = found[: len(objectives)], [each.values for each in found[len(objectives) :]]
        point, *terms = (
            Point(theta, float(parts @ each.mix), gradient, parts, curvature)
            for each, (gradient, parts), curvature in zip(objectives, sums, curvatures, strict=True)
        )
        pull = self.penalty * theta
        point.value += float(np.vdot(pull, theta)) / 2
        point.gradient += pull
        if self.propensity_penalty is not None:
            point.propensity_penalty = self.propensity_penalty.at(theta)
            point.value += point.propensity_penalty.value
            point.gradient += point.propensity_penalty.gradient
        if bound is not None:
            term = terms[0]
            excess = term.value - bound.target
            t = min(max(bound.multiplier + bound.stiffness * excess, bound.low), bound.high)
            point.multiplier = t
            point.value += t * excess - (t - bound.multiplier) ** 2 / (2 * bound.stiffness)
            point.from_constraint = t * term.gradient
            point.gradient[:1] += point.from_constraint
            term.curvature *= t
            point.curvature[:1] += term.curvature
            if grams:
                grams[0] += t * grams.pop()
            if bound.low < t < bound.high:
                point.outer = np.zeros_like(theta)
                point.outer[:1] = np.sqrt(bound.stiffness) * term.gradient
        if self.free is not None:
            point.gradient *= self.free
        point.grams = (step, grams) if grams else None
        return point

    def _sampled(self, weight: Array, step: int) -> Array:
        if step == 1:
            return weight
        sampled = self.design.backend.full(self.label, 0.0)
        sampled[::step] = step * weight[::step]
        return sampled

    def hessian(self, point: Point, step: int = 1) -> Steps[Floats]:
        """Exact, or estimated from every ``step``-th row."""
        if point.grams is not None and point.grams[0] == step:
            blocks = [each.copy() for each in point.grams[1]]
        else:
            sums = yield [(self.design, GramPass(self._sampled(w, step))) for w in point.curvature]
            blocks = [each.values for each in sums]
        hessian = blocks[0] if len(blocks) == 1 else np.block([blocks[:2], blocks[1:]])
        hessian.flat[:: len(hessian) + 1] += self.penalty.ravel()
        if point.outer is not None:
            hessian += np.outer(point.outer, point.outer)
        if point.propensity_penalty is not None:
            hessian += point.propensity_penalty.hessian()
        return hessian

    def near_kinks(self, point: Point) -> Point:
        """The point, without the curvatures that together add less than the penalty does.

        A kinked loss curves at few rows, and a Gram matrix skips the others.
        """
        spread = len(self.label) * (float(self.design.variance.mean()) or 1.0)
        least = float(self.penalty[:, :-1].min()) / spread
        return replace(point, curvature=point.curvature * (abs(point.curvature) > least))

    def hessian_product(self, point: Point, vector: Floats) -> Steps[Floats]:
        [(product, _)] = yield [(self.design, ProductPass(point.curvature, vector))]
        product += self.penalty * vector
        if point.outer is not None:
            product += np.vdot(point.outer, vector) * point.outer
        if point.propensity_penalty is not None:
            product += point.propensity_penalty.product(vector)
        return product if self.free is None else product * self.free

    def hessian_diagonal(self, point: Point) -> Floats:
        """A positive estimate that takes no pass, as if every row had the mean curvature."""
        totals = [float(abs(weight).sum()) for weight in point.curvature[::2]]
        rows = np.outer(totals, np.append(self.design.variance, 1.0))
        diagonal = rows + self.penalty
        if point.propensity_penalty is not None:
            diagonal += point.propensity_penalty.diagonal()
        return np.maximum(diagonal, 1e-12)

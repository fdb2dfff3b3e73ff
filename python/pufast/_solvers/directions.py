"""Two ways to find Newton's direction: a factorised Hessian, or conjugate gradients."""

from copy import copy
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from pufast._solvers.conjugate_gradients import conjugate_gradients
from pufast._solvers.problem import Point, Problem
from pufast._solvers.steps import Steps, already
from pufast._utils.typing import Floats

WIDE = 300
"""With more coefficients than this, building and factorising a Hessian is most of a step."""


class Directions(Protocol):
    def propose(self, problem: Problem, point: Point, tolerance: float) -> Steps[Floats]:
        """A direction of descent, scaled so that a step of 1 is the first to try."""

    def observe(self, before: Point, after: Point, step: float) -> None:
        """Learn from the step that was taken."""

    def prepare(self, problem: Problem, point: Point) -> Steps[None]:
        """Do at this point what each `fork` would otherwise do for itself."""

    def fork(self) -> "Directions":
        """A copy that goes its own way, for a similar problem."""

    def foreseeing(self, problem: Problem) -> Problem:
        """The problem to evaluate next. Where reads are dear, it brings what `propose` may need."""


def sampling_step(problem: Problem) -> int:
    """One row in this many gives the Hessian to about a tenth. Odd, in case rows come in pairs."""
    if problem.objective.traits.quadratic:
        return 1
    return len(problem.label) // max(5000, 100 * problem.penalty.shape[1]) | 1


def directions_for(problem: Problem) -> Directions:
    """A factorisation where it costs no more than some passes, so never for wide data."""
    size, table = problem.penalty.size, problem.design.table
    if size <= WIDE or (size <= 2048 and size**3 <= 200 * table.size):
        # A Gram matrix costs about a pass for each 20 columns, and a better one saves passes.
        return Factorised(min(sampling_step(problem), size // 8 | 1))
    return ConjugateGradients()


class Factorised:
    """Cholesky of the Hessian, kept and corrected by BFGS for as long as that converges fast.

    It is built from every ``step``-th row, and from more each time that a new one does badly.
    """

    def __init__(self, step: int) -> None:
        self._step = step
        self._factor: Floats | None = None
        self._moving = np.empty(0, np.intp)
        self._pairs: list[tuple[Floats, Floats]] = []
        self._damping = 0.0

    def _factorise(self, problem: Problem, point: Point) -> Steps[Floats]:
        wide = problem.objective.traits.kinked and point.theta.size > WIDE
        curved = problem.near_kinks(point) if wide else point
        hessian = yield from problem.hessian(curved, self._step)
        self._moving = np.arange(len(hessian))
        if problem.free is not None:
            self._moving = np.flatnonzero(problem.free)
            hessian = hessian[np.ix_(self._moving, self._moving)]
        # The floor bounds a step where the risk is flat, and vanishes at the optimum.
        longest = max(1e4, 100 * float(np.abs(point.theta).max()))
        flat = not problem.objective.traits.quadratic
        floor = flat * float(np.abs(point.gradient).max()) / longest + 1e-16
        diagonal = hessian.diagonal().copy()
        damping = max(floor, self._damping / 16)
        while np.isfinite(damping):
            np.fill_diagonal(hessian, diagonal + damping)
            factor, failed = dpotrf(hessian, lower=1, clean=0)
            if not failed:
                break
            damping = max(4 * damping, 1e-6 * float(np.median(np.abs(diagonal))))
        self._damping, self._pairs = damping if damping > floor else 0.0, []
        return np.asarray(factor)

    def prepare(self, problem: Problem, point: Point) -> Steps[None]:
        if self._factor is None:
            self._factor = yield from self._factorise(problem, point)

    def fork(self) -> "Factorised":
        return copy(self)

    def foreseeing(self, problem: Problem) -> Problem:
        step = self._step if self._factor is None or self._pairs else self._step // 3 | 1
        cheap = problem.penalty.size <= min(WIDE, 40 * step)  # about two passes' arithmetic
        spread = problem.design.backend.is_spread(problem.label)
        return replace(problem, gram_step=step) if cheap and spread else problem

    def propose(self, problem: Problem, point: Point, tolerance: float) -> Steps[Floats]:
        yield from self.prepare(problem, point)
        vector = -point.gradient.ravel()[self._moving]
        shares = []
        for move, change in reversed(self._pairs):
            shares.append(move @ vector)
            vector -= shares[-1] * change
        vector = dpotrs(self._factor, vector, lower=1)[0]
        for move, change in self._pairs:
            vector += (shares.pop() - change @ vector) * move
        direction = np.zeros(point.theta.size)
        direction[self._moving] = vector
        return direction.reshape(point.theta.shape)

    def observe(self, before: Point, after: Point, step: float) -> None:
        move = (after.theta - before.theta).ravel()[self._moving]
        change = (after.gradient - before.gradient).ravel()[self._moving]
        curvature = float(move @ change)
        left = after.norm / before.norm
        if step == 1 and left < (0.25 if self._step == 1 else 0.4) and curvature > 0:
            pair = move / np.sqrt(curvature), change / np.sqrt(curvature)
            self._pairs = [*self._pairs, pair]  # a fork may share the old list
        else:
            self._step = self._step if self._pairs else self._step // 3 | 1
            self._factor = None


class ConjugateGradients:
    """Truncated and diagonally preconditioned. It only ever multiplies by the Hessian."""

    def propose(self, problem: Problem, point: Point, tolerance: float) -> Steps[Floats]:
        enough = max(point.norm * min(0.3, np.sqrt(point.norm / problem.share)), tolerance / 2)
        multiply = partial(problem.hessian_product, point)
        diagonal = problem.hessian_diagonal(point)
        return (yield from conjugate_gradients(multiply, -point.gradient, diagonal, enough, 250))[0]

    def observe(self, before: Point, after: Point, step: float) -> None:
        """Each direction starts afresh, so there is nothing to keep."""

    def prepare(self, problem: Problem, point: Point) -> Steps[None]:
        return already(None)

    def fork(self) -> "ConjugateGradients":
        return self

    def foreseeing(self, problem: Problem) -> Problem:
        return problem

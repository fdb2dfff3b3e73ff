"""The search over labeling mechanisms and penalties."""

from dataclasses import dataclass, replace

import numpy as np

from pufast._classifiers.auto.evidence import Trial, can_compare
from pufast._classifiers.auto.likelihood import Calibration, Likelihood, Shape, calibrate
from pufast._classifiers.auto.proposals import boundary_starts, coarse, column_gains
from pufast._solvers.adaptive import G, T, as_tied
from pufast._solvers.directions import Directions, directions_for
from pufast._solvers.newton import minimize
from pufast._solvers.options import SolverOptions
from pufast._solvers.problem import Point
from pufast._utils.typing import Array, Floats

# The factor of each step in alpha, the gain in log-likelihood that it needs, and the most steps.
_STEPS = ((0.25, 1.0, 4), (4.0, 0.5, 2))
_MOST_COLUMNS = 6
_GAP = Shape(gap=True)


@dataclass(frozen=True)
class Candidate(Trial):
    shape: Shape
    theta: Floats
    by_fold: Floats
    """How each fold's parameters differ from theta."""
    calibration: Calibration


class Search:
    """``eligible`` marks the columns of the design that the propensity may use."""

    def __init__(
        self,
        likelihood: Likelihood,
        folds: list[tuple[Array, Array]],
        eligible: Array,
        solver: SolverOptions,
        fixed_alpha: bool,
    ) -> None:
        self.likelihood, self.eligible = likelihood, eligible
        self.solver, self.fixed_alpha = solver, fixed_alpha
        self.folds = [(likelihood.weighted(train), test) for train, test in folds]
        xp = likelihood.design.backend.xp
        count = xp.asarray(sum(test.astype(float) for _, test in folds))
        self.scored = likelihood.weighted(count > 0)
        self.count = xp.maximum(count, 1.0)
        self.column_price = float(np.log(max(eligible.sum(), 1))) + 1

    def _fit(
        self, shape: Shape, alpha: float, start: Floats, shared: Directions | None = None
    ) -> Point:
        problem = self.likelihood.problem(shape, alpha)
        return minimize(problem, start, self.likelihood.solver, directions=shared)

    def _judge(
        self, shape: Shape, alpha: float, start: Floats, near: Floats | float = 0.0
    ) -> Candidate:
        """``near`` is the ``by_fold`` of a similar candidate, to start the folds from."""
        shared = directions_for(self.likelihood.problem(shape, alpha))
        theta = self._fit(shape, alpha, start, shared).theta
        thetas = theta + near + np.zeros((len(self.folds), 1, 1))
        return self._held_out(shape, alpha, theta, thetas, shared, exact=False)

    def settle(self, found: Candidate) -> Candidate:
        """With its folds solved closely, so that the way it was found leaves no trace."""
        shared = directions_for(self.likelihood.problem(found.shape, found.alpha))
        thetas = found.theta + found.by_fold
        return self._held_out(found.shape, found.alpha, found.theta, thetas, shared, exact=True)

    def _held_out(
        self,
        shape: Shape,
        alpha: float,
        theta: Floats,
        thetas: Floats,
        shared: Directions,
        exact: bool,
    ) -> Candidate:
        """Solves each fold from its entry of ``thetas``, and calibrates the held-out scores."""
        xp = self.likelihood.design.backend.xp
        z, by_columns = xp.zeros((2, len(self.count)))
        for own, (fold, test) in zip(thetas, self.folds, strict=True):
            solver = SolverOptions(min(fold.solver.tol, 1e-5), 40) if exact else fold.solver
            problem = fold.problem(shape, alpha)
            own[:] = minimize(problem, own.copy(), solver, directions=shared).theta
            for mean, values in zip((z, by_columns), fold.raw_scores(shape, own), strict=True):
                mean += test * values / self.count

        calibration = calibrate(self.scored, shape, z, by_columns, theta[0, T:])
        z, u = calibration.scores(xp, z, by_columns)
        of_rows = self.scored.labels.weighted(self.scored.of_rows(z, u))
        of_rows *= self.likelihood.rows_per_weight
        total = (
            float(of_rows.sum())
            - (shape != Shape())
            - shape.gap
            - self.column_price * len(shape.columns)
        )
        self.solver.say(f"{shape.mechanism}, alpha {alpha:.3g}: log-likelihood {total:.1f}")
        trial = shape.mechanism, alpha, z > 0, of_rows, total
        return Candidate(*trial, shape, theta, thetas - theta, calibration)

    def _tune(self, first: Candidate) -> Candidate:
        """Weaken or strengthen the penalty for as long as that gains something."""
        best = first
        for factor, needed, most in () if self.fixed_alpha else _STEPS:
            for _ in range(most):
                trial = self._judge(best.shape, best.alpha * factor, best.theta, best.by_fold)
                if trial.total < best.total + needed:
                    break
                best = trial
            if best is not first:
                break
        return best

    def _falling(self, alpha: float, usual: Floats) -> Floats | None:
        """The best of several rough fits in which the propensity falls as the score rises."""
        likelihood, points = coarse(self.likelihood), []
        for w in boundary_starts(likelihood, usual):
            start = np.append(w, [2.0, -1.0, 0.0])[None]
            random = likelihood.problem(Shape(), alpha)
            start = minimize(random, start, SolverOptions(2e-3, 25)).theta
            points.append(minimize(likelihood.problem(_GAP, alpha), start, SolverOptions(1e-3, 15)))
        points = [point for point in points if point.theta[0, G] < -0.2]
        return min(points, key=lambda point: point.value).theta if points else None

    def _gaps(self, random: Candidate, alpha: float, usual: Floats) -> list[Candidate]:
        """The optimum nearest to random labeling, and another if the propensity may fall."""
        near = self._judge(_GAP, random.alpha, random.theta, random.by_fold)
        if (start := self._falling(alpha, usual)) is None:
            return [near]
        # Under a weak penalty, a rising propensity also gains by fitting noise.
        rival = random if near.theta[0, G] > 0 else near
        far = self._fit(_GAP, alpha, start)
        known = self._fit(rival.shape, alpha, rival.theta)
        if (known.value - far.value) * self.likelihood.rows < 1:
            return [near]
        return [near, self._judge(_GAP, alpha, far.theta)]

    def _attributes(self, base: Candidate) -> list[Candidate]:
        """Adds columns one at a time, while each raises the likelihood more than chance would.

        The propensity never gets more than half of them, or it could pass for the classifier.
        """
        shape, rows = base.shape, self.likelihood.rows
        point = self.likelihood.problem(shape, base.alpha).at(base.theta)
        for _ in range(min(_MOST_COLUMNS, int(self.eligible.sum()) // 2)):
            problem = self.likelihood.problem(shape, base.alpha)
            gains = column_gains(problem, point, rows) * self.eligible
            if gains.max() < self.column_price / 2:
                break
            wider = replace(shape, columns=(*shape.columns, int(gains.argmax())))
            trial = self._fit(wider, base.alpha, np.insert(point.theta, T, 0.0, axis=1))
            if (point.value - trial.value) * rows < self.column_price:
                break
            shape, point = wider, as_tied(trial)
        if not shape.columns:
            return []
        near = np.insert(base.by_fold, [T] * len(shape.columns), 0.0, axis=2)
        return [self._judge(shape, base.alpha, point.theta, near)]

    def run(self, usual: Floats, alpha: float) -> list[Candidate]:
        """The candidates, simplest first. ``usual`` is a classifier for random labeling."""
        first = self._judge(Shape(), alpha, self.likelihood.start(usual))
        random = self._tune(first)
        if not can_compare(self.likelihood.labels.labeled * self.likelihood.rows_per_weight):
            return [random]
        # Under a strong penalty, any extra parameter gains by undoing it.
        base = random if random.alpha < alpha else first
        gaps = self._gaps(random, alpha, usual)
        others = [*gaps, *self._attributes(base)]
        gap = max(gaps, key=lambda candidate: candidate.total)
        if gap.total > random.total + self.column_price and gap.alpha <= alpha:
            others += self._attributes(gap)
        top = max(other.total for other in others)
        for at, other in enumerate(others):  # only those that may yet win are worth tuning
            level = (random if other.alpha == random.alpha else first).total
            if other.total > max(level + 4, level + 0.75 * (top - level)):
                others[at] = self._tune(other)
        return [random, *others]

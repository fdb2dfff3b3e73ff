"""Fits of a linear or a kernel model under each way of labeling, and the choice of a penalty."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh

from pufast._classifiers.auto.evidence import Trial
from pufast._classifiers.auto.likelihood import Calibration, Likelihood, Shape, calibrate
from pufast._data.pu_labels import PULabels
from pufast._data.ranking import cut_at_share
from pufast._solvers.adaptive import G, T
from pufast._solvers.directions import Directions, directions_for
from pufast._solvers.newton import minimize, minimizing
from pufast._solvers.options import SolverOptions
from pufast._solvers.problem import Point
from pufast._solvers.steps import Steps, run, together
from pufast._utils.typing import Array, Floats

# The factor of each step in alpha, the gain in log-likelihood that it needs, and the most steps.
_STEPS = ((0.25, 1.0, 4), (4.0, 0.5, 2))
_WIDEST = 600  # beyond this many columns, no square matrix is built
_FALLING = -0.2  # a flatter slope of the propensity is as good as none
_GAP = Shape(gap=True)


@dataclass(frozen=True)
class Candidate(Trial):
    shape: Shape
    theta: Floats
    by_fold: Floats
    """How each fold's parameters differ from theta."""
    calibration: Calibration
    shared: Directions
    """What its folds start from."""
    settled: bool

    @property
    def falls(self) -> bool:
        """Whether the positives nearest to the boundary are labeled most."""
        return self.shape.gap and self.calibration.g < 0


def _thinnest(likelihood: Likelihood) -> Floats:
    """The direction in which the labeled rows vary least, compared with all rows."""
    design, labels = likelihood.design, likelihood.labels
    seen = np.flatnonzero(likelihood.visible[:-1])
    everything = design.gram(labels.weighted(design.backend.xp.ones(len(labels.label))))
    everything = everything[np.ix_(seen, seen)] / labels.total
    labeled = design.gram(labels.weighted(labels.label)) / labels.labeled
    labeled = labeled[np.ix_(seen, seen)] - np.outer(labeled[-1, seen], labeled[-1, seen])
    noise = 0.03 / len(seen) + 0.5 / (labels.labeled * likelihood.rows_per_weight)
    labeled[np.diag_indices_from(labeled)] += noise * np.trace(everything) + 1e-12
    direction = np.zeros(len(likelihood.visible))
    direction[seen] = eigh(everything, labeled, subset_by_index=[len(seen) - 1] * 2)[1][:, 0]
    return direction


def _boundary_starts(likelihood: Likelihood, usual: Floats) -> list[Floats]:
    """Classifiers to start from if the positives nearest the boundary were labeled most.

    The labeled rows then lie in a slab along the boundary, and ``usual``, which points at them,
    may well lie within it. Only the prior can tell which side of the slab is positive.
    """
    design, labels = likelihood.design, likelihood.labels
    directions = [np.append(usual[:-1], 0.0)]
    if len(usual) <= _WIDEST:
        directions += [thinnest := _thinnest(likelihood), -thinnest]
    starts = []
    for direction in directions:
        z = design.scores(direction)
        low, high, cut = (
            cut_at_share(design.backend, z, labels.population_weight, share)
            for share in (0.9, 0.1, likelihood.prior)
        )
        spread = max((high - low) / 2.56, (labels.population_sum(z * z) / labels.total) ** 0.5 / 2)
        if spread > 1e-9:
            starts.append(np.append(direction[:-1], -cut) / spread)
    return starts


def _mirrored(theta: Floats) -> Floats:
    """A falling propensity and the classifier in each other's place, which fit nearly as well."""
    t, g, a = theta[0, T:]
    w = g * theta[0, :T]
    w[-1] += a
    return np.append(w, [t, 1 / g, -a / g])[None]


def _coarse(likelihood: Likelihood) -> Likelihood:
    """Evenly spaced rows of each kind, enough to tell one basin of the likelihood from another."""
    xp, labels = likelihood.design.backend.xp, likelihood.labels
    present = labels.weighted(xp.ones(len(labels.label))) > 0
    sides = [xp.flatnonzero(present & (labels.label == label)) for label in (1, 0)]
    step = min(len(sides[0]) // 700, len(sides[1]) // 1500)
    if step < 2:
        return likelihood
    rows = xp.concatenate([side[::step] for side in sides])
    weight = None if labels.weight is None else labels.weight[rows]
    kept = PULabels(labels.label[rows], weight, labels.censoring)
    return replace(likelihood, design=likelihood.design.take(rows), labels=kept)


class Search:
    def __init__(
        self,
        likelihood: Likelihood,
        folds: list[tuple[Array, Array]],
        solver: SolverOptions,
        fixed_alpha: bool,
    ) -> None:
        self.likelihood, self.solver, self.fixed_alpha = likelihood, solver, fixed_alpha
        self.folds = [(likelihood.weighted(train), test) for train, test in folds]
        xp = likelihood.design.backend.xp
        count = xp.asarray(sum(test.astype(float) for _, test in folds))
        self.scored = likelihood.weighted(count > 0)
        self.count = xp.maximum(count, 1.0)

    def _fitting(self, shape: Shape, alpha: float, start: Floats) -> Steps[Point]:
        return minimizing(self.likelihood.problem(shape, alpha), start, self.likelihood.solver)

    def _judge(
        self, shape: Shape, alpha: float, start: Floats, near: Floats | float = 0.0
    ) -> Candidate:
        """``near`` is the ``by_fold`` of a similar candidate, to start the folds from."""
        problem = self.likelihood.problem(shape, alpha)
        shared = directions_for(problem)
        point = minimize(problem, start, self.likelihood.solver, directions=shared)
        run(shared.prepare(problem, point))
        thetas = point.theta + near + np.zeros((len(self.folds), 1, 1))
        return self._held_out(shape, alpha, point.theta, thetas, shared, exact=False)

    def settle(self, found: Candidate) -> Candidate:
        """With its folds solved closely, so that the way it was found leaves no trace."""
        if found.settled:
            return found
        thetas = found.theta + found.by_fold
        return self._held_out(found.shape, found.alpha, found.theta, thetas, found.shared, True)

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
        solves = []
        for own, (fold, _) in zip(thetas, self.folds, strict=True):
            solver = SolverOptions(min(fold.solver.tol, 1e-5), 40) if exact else fold.solver
            solves.append(minimizing(fold.problem(shape, alpha), own, solver, None, shared.fork()))
        thetas = np.array([point.theta for point in run(together(solves))])
        for mean, lines in zip(
            (z, by_columns), self.likelihood.raw_scores(shape, thetas), strict=False
        ):
            for values, (_, test) in zip(lines, self.folds, strict=True):
                mean += test * values / self.count

        calibration = calibrate(self.scored, shape, z, by_columns, theta[0, T:])
        z, u = calibration.scores(xp, z, by_columns)
        of_rows = self.scored.labels.weighted(self.scored.of_rows(z, u))
        of_rows *= self.likelihood.rows_per_weight
        total = float(of_rows.sum()) - (shape != Shape()) - shape.gap - len(shape.columns)
        self.solver.say(f"{shape.mechanism}, alpha {alpha:.3g}: log-likelihood {total:.1f}")
        trial = shape.mechanism, alpha, z > 0, of_rows, total
        return Candidate(*trial, shape, theta, thetas - theta, calibration, shared, exact)

    def _tune(self, first: Candidate) -> Candidate:
        """Weaken or strengthen the penalty for as long as that gains something."""
        best = first
        for factor, needed, most in () if self.fixed_alpha else _STEPS:
            for _ in range(most):
                trial = self._judge(best.shape, best.alpha * factor, best.theta, best.by_fold)
                if trial.total >= best.total + needed and (factor < 1 or trial.shape.gap):
                    # Under a weak penalty, a loose fold remembers the rows that it started with.
                    # Under a strong one it may be on its way to swapping f with e.
                    trial = self.settle(trial)
                if trial.total < best.total + needed:
                    break
                best = trial
            if best is not first:
                break
        return best

    def _falling(self, alpha: float, usual: Floats) -> Floats | None:
        """The best of several rough fits in which the propensity falls as the score rises."""
        likelihood = _coarse(self.likelihood)

        def fitting(w: Floats) -> Steps[Point]:
            start, random = np.append(w, [2.0, -1.0, 0.0])[None], likelihood.problem(Shape(), alpha)
            start = (yield from minimizing(random, start, SolverOptions(2e-3, 25))).theta
            falling = likelihood.problem(_GAP, alpha)
            return (yield from minimizing(falling, start, SolverOptions(1e-3, 15)))

        points = run(together(map(fitting, _boundary_starts(likelihood, usual))))
        points = [point for point in points if point.theta[0, G] < _FALLING]
        return min(points, key=lambda point: point.value).theta if points else None

    def _gaps(self, random: Candidate, usual: Floats, alpha: float) -> list[Candidate]:
        """The optimum nearest to random labeling, and another if the propensity may fall."""
        near = self._judge(_GAP, random.alpha, random.theta, random.by_fold)
        if (start := self._falling(alpha, usual)) is None:
            return [near]
        # Under a weak penalty, a rising propensity also gains by fitting noise.
        rival = random if near.theta[0, G] > 0 else near
        both = self._fitting(_GAP, alpha, start), self._fitting(rival.shape, alpha, rival.theta)
        far, known = run(together(both))
        if (known.value - far.value) * self.likelihood.rows < 1:
            return [near]
        if far.theta[0, G] < _FALLING:
            mirrored = run(self._fitting(_GAP, alpha, _mirrored(far.theta)))
            far = min(far, mirrored, key=lambda point: point.value)
        return [near, self._judge(_GAP, alpha, far.theta)]

    def run(self, usual: Floats, alpha: float, columns: tuple[int, ...] | None) -> list[Candidate]:
        """The candidates, with random labeling first.

        ``usual`` is a classifier for random labeling. ``columns`` are those of the design that
        labeling may depend on, or None if there are too few labels to try any other way.
        """
        first = self._judge(Shape(), alpha, self.likelihood.start(usual))
        random = self._tune(first)
        if columns is None:
            return [random]
        # Under a strong penalty, any extra parameter gains by undoing it.
        base = random if random.alpha < alpha else first
        others = self._gaps(base, usual, alpha)
        if columns:
            places = [T] * len(columns)
            start = np.insert(base.theta, places, 0.0, axis=1)
            near = np.insert(base.by_fold, places, 0.0, axis=2)
            others.insert(0, self._judge(Shape(columns=columns), base.alpha, start, near))
        for at, other in enumerate(others):  # only those that may yet win are worth tuning
            if other.total > (random if other.alpha == random.alpha else first).total + 4:
                others[at] = self._tune(other)
        return [random, *others]

"""Models whose score is linear in some features: the columns, or a kernel map of them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from pufast._backend.objectives import TRAITS, RowObjective
from pufast._data.pu_labels import PULabels
from pufast._models.base import Fit, Learner, Model, Risk, log_loss
from pufast._models.feature_map import FeatureMap, kernel_features
from pufast._models.functions import DecisionFunction
from pufast._solvers.coarse import coarse_start
from pufast._solvers.directions import Directions, directions_for
from pufast._solvers.newton import minimize, minimizing, minimizing_alike
from pufast._solvers.options import ROUGH, SolverOptions, SolverReport
from pufast._solvers.problem import Constraint, Point, Problem
from pufast._solvers.steps import Steps, run
from pufast._utils.typing import Array, Floats

_RAISES, _RAISE = 4, 10**0.5
# Separable classes put N a little below 0 by chance, and there more penalty does harm.
_FAR_BELOW = 0.5


@dataclass(frozen=True)
class CoefficientFit(Fit):
    feature_map: FeatureMap
    theta: Floats
    solved_parts: Floats | None = None
    """Of the solver's last pass."""

    def scores(self) -> Array:
        return self.feature_map.design.scores(self.theta)

    def decision(self, cut: float = 0.0) -> DecisionFunction:
        return self.feature_map.decision(np.append(self.theta[:-1], self.theta[-1] - cut))

    @property
    def ran_away(self) -> bool:
        return bool(np.abs(self.theta).max() > 1e4)

    def some_scores(self, rows: Array) -> Array:
        return self.feature_map.design.take(rows).scores(self.theta)

    def parts(self, labels: PULabels, loss: str) -> Floats:
        if self.solved_parts is not None and not TRAITS[loss].kinked:
            return self.solved_parts
        exact, design = RowObjective(loss, (0.0, 0.0, 0.0)), self.feature_map.design
        return design.evaluate(exact, self.theta[None], labels.label, labels.weight)[0]


def risk_problem(feature_map: FeatureMap, risk: Risk, alpha: float) -> Problem:
    penalty = alpha * feature_map.penalty[None]
    return Problem(feature_map.design, risk.objective, risk.label, risk.weight, penalty, risk.prior)


class LogisticLearner:
    """Logistic regression. Each fit starts from the last, and shares its factorisation."""

    def __init__(
        self,
        feature_map: FeatureMap,
        alpha: float,
        options: SolverOptions,
        report: SolverReport | None = None,
    ) -> None:
        self._feature_map, self._alpha = feature_map, alpha
        self._options, self._report = options, report
        self._theta, self._share = np.zeros((1, len(feature_map.penalty))), 0.5
        self._directions: Directions | None = None

    def fit(self, label: Array, weight: Array | None) -> CoefficientFit:
        problem = risk_problem(self._feature_map, log_loss(label, weight), self._alpha)
        start, share = self._theta.copy(), problem.share
        start[0, -1] += np.log(share / (1 - share) * (1 - self._share) / self._share)
        if self._directions is None or abs(share / self._share - 1) > 0.2:
            self._directions, start = directions_for(problem), run(coarse_start(problem, start))
        self._theta = minimize(problem, start, self._options, self._report, self._directions).theta
        self._share = share
        return CoefficientFit(self._feature_map, self._theta[0])


def _constant_start(problem: Problem) -> Floats:
    start = np.zeros_like(problem.penalty)
    start[0, -1] = np.log(problem.share / (1 - problem.share))
    return start


def logistic_fits(
    feature_map: FeatureMap,
    alpha: float,
    label: Array,
    weights: Iterable[Array],
    options: SolverOptions,
    report: SolverReport | None = None,
) -> Steps[Floats]:
    """A line of theta for each of some similar weightings of the rows, such as folds."""
    problems = [risk_problem(feature_map, log_loss(label, weight), alpha) for weight in weights]
    start = yield from coarse_start(problems[0], _constant_start(problems[0]))
    return (yield from minimizing_alike(problems, start, options, report))[:, 0]


def sound_start(problem: Problem, point: Point) -> Floats:
    """The unbiased optimum as a start for a bounded risk, unless it ran far away."""
    return point.theta if point.value > -10 * problem.share else _constant_start(problem)


class CoefficientModel(Model):
    """It also lets a method set up a problem of its own in the coefficients."""

    has_coefficients = True
    memorizes = False
    score_variance: ClassVar[float]
    """The variance of the scores under the Gaussian prior that the automatic penalty stands for."""

    def auto_alpha(self, rows: float) -> float:
        size = rows * self.data.labels.rows_per_weight
        return self.feature_map.spread / (self.score_variance * size)

    def learner(self, alpha: float | None = None, *, rough: bool = False) -> Learner:
        alpha = self.auto_alpha(self.data.labels.total) if alpha is None else alpha
        if rough:
            return LogisticLearner(self.feature_map, alpha, ROUGH)
        return LogisticLearner(self.feature_map, alpha, self.options.solver, self.report)

    def problem(self, risk: Risk, alpha: float) -> Problem:
        return risk_problem(self.feature_map, risk, alpha)

    def scores_by_fold(self, weights: Iterable[Array]) -> Iterable[Array]:
        labels, features = self.data.labels, self.feature_map
        alpha, solver = self.auto_alpha(labels.total), self.options.solver
        thetas = run(logistic_fits(features, alpha, labels.label, weights, solver, self.report))
        return features.design.scores_of_each(thetas)

    def solving(
        self, problem: Problem, start: Floats | None = None, *, rough: bool = False
    ) -> Steps[Point]:
        """Without a start, a loss that is not convex starts from the logistic loss's optimum."""
        if start is None:
            start = yield from coarse_start(problem, _constant_start(problem))
            if not problem.objective.traits.convex:
                convex = replace(problem, objective=replace(problem.objective, kind="logistic"))
                start = sound_start(problem, (yield from minimizing(convex, start, ROUGH)))
        if rough:
            return (yield from minimizing(problem, start, ROUGH))
        return (yield from minimizing(problem, start, self.options.solver, self.report))

    def solve(self, problem: Problem, start: Floats | None = None, *, rough: bool = False) -> Point:
        return run(self.solving(problem, start, rough=rough))

    def minimizing(self, risk: Risk, alpha: float) -> Steps[Fit]:
        point = yield from self.solving(self.problem(risk, alpha))
        return CoefficientFit(self.feature_map, point.theta[0], point.parts)

    def minimize(self, risk: Risk, alpha: float) -> Fit:
        return run(self.minimizing(risk, alpha))

    def unbiased_optimum(self, loss: str, prior: float, alpha: float) -> Steps[tuple[Point, float]]:
        """And the penalty. An automatic one is raised while N is far below 0 at the optimum."""
        labels, start = self.data.labels, None
        raises_left = _RAISES if self.options.alpha is None else 0
        while True:
            self.report.failure = None  # only the last of these solves counts
            problem = self.problem(Risk.unbiased(labels, loss, prior), alpha)
            point = yield from self.solving(problem, start)
            if not raises_left or labels.risks(point.parts, prior)[1] >= -_FAR_BELOW * prior:
                return point, alpha
            start, raises_left, alpha = point.theta, raises_left - 1, alpha * _RAISE

    def minimizing_non_negative(
        self, loss: str, prior: float, alpha: float
    ) -> Steps[tuple[Fit, float]]:
        labels = self.data.labels
        point, alpha = yield from self.unbiased_optimum(loss, prior, alpha)
        if not labels.risks(point.parts, prior)[1] >= 0:
            positive = Risk(labels.positive_risk(loss, prior), labels.label, labels.weight, prior)
            clip = Constraint(labels.negative_risk(loss, prior), 0, 1, 0, 0.5, 1 / prior)
            self.report.failure = None
            clipped = replace(self.problem(positive, alpha), constraint=clip)
            point = yield from self.solving(clipped, point.theta)
        return CoefficientFit(self.feature_map, point.theta[0], point.parts), alpha

    def minimize_non_negative(self, loss: str, prior: float, alpha: float) -> tuple[Fit, float]:
        return run(self.minimizing_non_negative(loss, prior, alpha))


class LinearModel(CoefficientModel):
    is_linear = True
    score_variance = 4.0


class KernelModel(CoefficientModel):
    has_kernel = True
    score_variance = 16.0

    def _make_features(self) -> FeatureMap:
        data, weight = self.data, self.data.labels.weight
        return kernel_features(
            data.backend,
            data.table.values,
            data.table.columns.mean,
            weight,
            drawn_by=weight,
            scale=self.kernel_scale,
            gamma=self.options.gamma,
            n_components=self.options.n_components,
            rng=data.rng,
        )

"""Minimising a PU risk, for the classifiers that do."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from pufast._backend.objectives import LOSSES, TRAITS, RowObjective
from pufast._backend.row_terms import row_terms
from pufast._classifiers.base import PUClassifier
from pufast._data.params import check_choice
from pufast._data.pu_labels import PULabels
from pufast._fit.context import FitContext
from pufast._models.boosted_risk import BoostedRisk
from pufast._models.fold_booster import TreeFit
from pufast._models.learners import CoefficientFit, Fit
from pufast._solvers.coarse import coarse_start
from pufast._solvers.newton import Control, minimize
from pufast._solvers.problem import Point, Problem
from pufast._utils.links import sigmoid
from pufast._utils.typing import Array, Floats


def effective_rows(labeled: float, prior: float) -> float:
    """The size of a fully labeled table whose risk is about as noisy as the unbiased one."""
    return 0.25 * labeled / prior


@dataclass(frozen=True)
class Risk:
    """A mean of a row objective, which any model can minimise."""

    objective: RowObjective
    label: Array
    weight: Array | None
    prior: float

    @classmethod
    def unbiased(cls, sample: PULabels, loss: str, prior: float) -> "Risk":
        return cls(sample.unbiased_risk(loss, prior), sample.label, sample.weight, prior)

    def problem(self, context: FitContext, alpha: float) -> Problem:
        design, penalty = context.feature_map.design, alpha * context.feature_map.penalty[None]
        return Problem(design, self.objective, self.label, self.weight, penalty, self.prior)

    def grow(
        self, context: FitContext, alpha: float, non_negative: bool = False
    ) -> TreeFit[BoostedRisk]:
        size = context.sample.labeled * context.sample.rows_per_weight / self.prior
        goal = BoostedRisk(self.objective, self.label, self.weight, self.prior, size)
        goal = replace(goal, non_negative=non_negative, threads=context.backend.threads)
        return context.booster.grow(goal, alpha)

    def minimize(self, context: FitContext, alpha: float) -> tuple[Fit, Floats | None]:
        """The task's model, and the sums of the objective's parts if they came with it."""
        if context.settings.trees:
            return self.grow(context, alpha), None
        point = minimize_unbiased(context, self.problem(context, alpha))
        return CoefficientFit(context.feature_map, point.theta[0]), point.parts


def unbiased_problem(
    context: FitContext, sample: PULabels, loss: str, prior: float, alpha: float
) -> Problem:
    return Risk.unbiased(sample, loss, prior).problem(context, alpha)


def constant_start(problem: Problem) -> Floats:
    start = np.zeros_like(problem.penalty)
    start[0, -1] = np.log(problem.share / (1 - problem.share))
    return start


def sound_start(problem: Problem, point: Point) -> Floats:
    """The unbiased optimum as a start for a bounded risk, unless it ran far away."""
    return point.theta if point.value > -10 * problem.share else constant_start(problem)


def minimize_unbiased(
    context: FitContext,
    problem: Problem,
    start: Floats | None = None,
    control: Control | None = None,
) -> Point:
    """A loss that is not convex starts from the logistic loss's optimum."""
    if start is None:
        start = coarse_start(problem, constant_start(problem))
        if not problem.objective.traits.convex:
            convex = replace(problem, objective=replace(problem.objective, kind="logistic"))
            start = sound_start(problem, minimize(convex, start, context.control.rough()))
    return minimize(problem, start, control or context.control)


def _parts(sample: PULabels, fit: Fit, loss: str) -> Floats:
    """The sums of the unsmoothed loss's three parts."""
    if isinstance(fit, CoefficientFit):
        exact = RowObjective(loss, (0.0, 0.0, 0.0))
        return fit.feature_map.design.evaluate(exact, fit.theta[None], sample.label, sample.weight)[
            0
        ]
    z, parts = fit.scores(), (RowObjective(loss, tuple(mix)) for mix in np.eye(3))
    return np.array([row_terms(part, z, sample.label, sample.weight)[0].sum() for part in parts])


def _honest_scores(sample: PULabels, fit: Fit) -> tuple[PULabels, Array]:
    """Rows whose scores behave like those of new rows, and those scores."""
    if isinstance(fit, TreeFit):
        return sample.reweighted(fit.held_out.mask), fit.held_out.scores
    return sample, fit.scores()


def _temperature(xp: Any, sample: PULabels, scores: Array, prior: float) -> float:
    """The factor a for which sigma(a * score) has the least unbiased estimate of Brier's score."""
    labeled = sample.weighted(sample.label) * (2 * prior / sample.labeled)

    def brier(log_factor: float) -> float:
        p = sigmoid(xp, scores * float(np.exp(log_factor)))
        return sample.population_sum(p * p) / sample.population - float((p * labeled).sum())

    found = minimize_scalar(brier, bounds=(-5, 3), method="bounded", options={"xatol": 0.01})
    return float(np.exp(found.x))


@dataclass(kw_only=True, eq=False, repr=False)
class RiskClassifier(PUClassifier):
    loss: str = "logistic"

    def _check_own_arguments(self) -> None:
        check_choice("loss", self.loss, LOSSES)

    def _begin(self, context: FitContext) -> float:
        """Settles the prior and alpha, and returns the prior."""
        self.prior_ = prior = self._needed_prior(context)
        # The sigmoid loss is at most a quarter as steep as the others, so less penalty holds it.
        rows = effective_rows(context.sample.labeled, prior) * (4 if self.loss == "sigmoid" else 1)
        self.alpha_ = self._chosen_alpha(context, rows)
        return prior

    def _conclude(
        self, context: FitContext, fit: Fit, parts: Floats | None, prior: float
    ) -> tuple[float, float]:
        """The fit's unsmoothed positive risk and N. Also settles the probabilities."""
        self.calibrated_, self._linear_link = True, self.loss == "squared"
        proper = self.loss in ("logistic", "squared")
        self._factor = 1.0
        if not proper:
            sample, scores = _honest_scores(context.sample, fit)
            self._factor = _temperature(context.backend.xp, sample, scores, prior)
            # A slope cannot mend a cut that is in the wrong place, and the mean then shows it.
            p = sigmoid(context.backend.xp, self._factor * scores)
            mean = sample.population_sum(p) / sample.population
            self.calibrated_ = abs(mean - prior) < min(prior, 1 - prior) / 4
        if parts is None or TRAITS[self.loss].kinked:
            parts = _parts(context.sample, fit, self.loss)
        return context.sample.risks(parts, prior)

    def _probability(self, xp: Any, z: Array) -> Array:
        return xp.clip((z + 1) / 2, 0, 1) if self._linear_link else sigmoid(xp, self._factor * z)

"""Minimising a PU risk, for the classifiers that do."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from pufast._classifiers.base import PUClassifier
from pufast._links import sigmoid
from pufast._models.learners import SpaceFit
from pufast._objectives import CONVEX_LOSSES, KINKED_LOSSES, LOSSES, RowObjective
from pufast._sample import Sample
from pufast._solvers.coarse import coarse_start
from pufast._solvers.newton import Control, minimize
from pufast._solvers.problem import Point, Problem
from pufast._task import Task
from pufast._typing import Array, Floats
from pufast._validation.params import check_choice


def effective_rows(labeled: float, prior: float) -> float:
    """The size of a fully labeled table whose risk is about as noisy as the unbiased one."""
    return 0.25 * labeled / prior


def unbiased_problem(task: Task, sample: Sample, loss: str, prior: float, alpha: float) -> Problem:
    objective, penalty = sample.unbiased_risk(loss, prior), alpha * task.space.penalty[None]
    return Problem(task.space.design, objective, sample.label, sample.weight, penalty, prior)


def constant_start(problem: Problem) -> Floats:
    start = np.zeros_like(problem.penalty)
    start[0, -1] = np.log(problem.share / (1 - problem.share))
    return start


def sound_start(problem: Problem, point: Point) -> Floats:
    """The unbiased optimum as a start for a bounded risk, unless it ran far away."""
    return point.theta if point.value > -10 * problem.share else constant_start(problem)


def minimize_unbiased(
    task: Task, problem: Problem, start: Floats | None = None, control: Control | None = None
) -> Point:
    """A loss that is not convex starts from the logistic loss's optimum."""
    if start is None:
        start = coarse_start(problem, constant_start(problem))
        if problem.objective.kind not in CONVEX_LOSSES:
            convex = replace(problem, objective=replace(problem.objective, kind="logistic"))
            start = sound_start(problem, minimize(convex, start, task.control.rough()))
    return minimize(problem, start, control or task.control)


def _temperature(task: Task, scores: Array, prior: float) -> float:
    """The factor a for which sigma(a * score) has the least unbiased estimate of Brier's score."""
    sample, xp = task.sample, task.backend.xp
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

    def _begin(self, task: Task) -> float:
        """Settles the prior and alpha, and returns the prior."""
        self.prior_ = prior = self._needed_prior(task)
        # The sigmoid loss is at most a quarter as steep as the others, so less penalty holds it.
        rows = effective_rows(task.sample.labeled, prior) * (4 if self.loss == "sigmoid" else 1)
        self.alpha_ = self._chosen_alpha(task, rows)
        return prior

    def _conclude(
        self, task: Task, theta: Floats, parts: Floats | None, prior: float
    ) -> tuple[SpaceFit, float, float]:
        """The fit, and its unsmoothed positive risk and N. Also settles the probabilities."""
        fit, sample = SpaceFit(task.space, theta[0]), task.sample
        self.calibrated_, self._linear_link = True, self.loss == "squared"
        proper = self.loss in ("logistic", "squared")
        self._factor = 1.0
        if not proper:
            scores = fit.scores()
            self._factor = _temperature(task, scores, prior)
            # A slope cannot mend a cut that is in the wrong place, and the mean then shows it.
            p = sigmoid(task.backend.xp, self._factor * scores)
            mean = sample.population_sum(p) / sample.population
            self.calibrated_ = abs(mean - prior) < min(prior, 1 - prior) / 4
        if parts is None or self.loss in KINKED_LOSSES:
            exact = RowObjective(self.loss, (0.0, 0.0, 0.0))
            parts, _ = task.space.design.evaluate(exact, theta, sample.label, sample.weight)
        return fit, *sample.risks(parts, prior)

    def _probability(self, xp: Any, z: Array) -> Array:
        return xp.clip((z + 1) / 2, 0, 1) if self._linear_link else sigmoid(xp, self._factor * z)

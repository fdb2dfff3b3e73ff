"""Ordinary classifiers of weighted, soft labels, which some PU methods are built around."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pufast._backend import Backend
from pufast._backend.objectives import RowObjective
from pufast._data.pu_labels import PULabels
from pufast._models.boosted_risk import BoostedRisk
from pufast._models.feature_map import FeatureMap
from pufast._models.fold_booster import FoldBooster, TreeFit
from pufast._models.functions import DecisionFunction
from pufast._solvers.coarse import coarse_start
from pufast._solvers.directions import Directions, directions_for
from pufast._solvers.newton import Control, minimize
from pufast._solvers.problem import Problem
from pufast._utils.typing import Array, Floats


class Fit(Protocol):
    def scores(self) -> Array:
        """The log-odds at the training rows."""

    def decision(self, cut: float = 0.0) -> DecisionFunction:
        """The model whose score is the log-odds less ``cut``."""


class Learner(Protocol):
    @property
    def memorizes(self) -> bool:
        """Whether its scores on the rows that it was trained on cannot be trusted."""

    def fit(self, label: Array, weight: Array | None) -> Fit:
        """Count each row as positive with weight ``label``, and negative with the rest."""


@dataclass(frozen=True)
class CoefficientFit:
    feature_map: FeatureMap
    theta: Floats

    def scores(self) -> Array:
        return self.feature_map.design.scores(self.theta)

    def decision(self, cut: float = 0.0) -> DecisionFunction:
        return self.feature_map.decision(np.append(self.theta[:-1], self.theta[-1] - cut))


def _log_loss(label: Array, weight: Array | None) -> tuple[RowObjective, float]:
    """The mean logistic loss, and the share of positives."""
    total = len(label) if weight is None else float(weight.sum())
    share = float((label if weight is None else label * weight).sum()) / total
    objective = RowObjective("logistic", (1 / total, 0.0, 1 / total))
    return objective, min(max(share, 1e-12), 1 - 1e-12)


class LogisticLearner:
    """Logistic regression. Each fit starts from the last, and shares its factorisation."""

    memorizes = False

    def __init__(self, feature_map: FeatureMap, alpha: float, control: Control) -> None:
        self._space, self._penalty, self._control = (
            feature_map,
            alpha * feature_map.penalty[None],
            control,
        )
        self._theta = np.zeros_like(self._penalty)
        self._share = 0.5
        self._directions: Directions | None = None

    def fit(self, label: Array, weight: Array | None) -> CoefficientFit:
        objective, share = _log_loss(label, weight)
        problem = Problem(self._space.design, objective, label, weight, self._penalty, share)
        start = self._theta.copy()
        start[0, -1] += np.log(share / (1 - share) * (1 - self._share) / self._share)
        if self._directions is None or abs(share / self._share - 1) > 0.2:
            self._directions, start = directions_for(problem), coarse_start(problem, start)
        self._theta = minimize(problem, start, self._control, self._directions).theta
        self._share = share
        return CoefficientFit(self._space, self._theta[0])


@dataclass(frozen=True)
class TreeLearner:
    """Boosted trees with the logistic loss."""

    booster: FoldBooster
    alpha: float
    memorizes: bool = True

    def fit(
        self, label: Array, weight: Array | None, every_fold: bool = False
    ) -> TreeFit[BoostedRisk]:
        (objective, share), booster = _log_loss(label, weight), self.booster
        size = booster.sample.rows_per_weight / objective.mix[0]
        goal = BoostedRisk(
            objective, label, weight, share, size, bounded=True, threads=booster.threads
        )
        return booster.grow(goal, self.alpha, every_fold=every_fold)


def held_out_scores(
    backend: Backend, learner: Learner, sample: PULabels, folds: Iterable[tuple[Array, Array]]
) -> tuple[Array, Array]:
    """Each row's mean log-odds of being labeled, by fits that did not see it; and who has any."""
    total, count = backend.xp.zeros((2, len(sample.label)))
    for train, test in folds:
        total += test * learner.fit(sample.label, sample.weighted(train.astype(float))).scores()
        count += test
    return total / backend.xp.maximum(count, 1), count > 0

"""Boosted trees as a model."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar

import numpy as np

from pufast._backend import Backend
from pufast._data.params import check_count, check_number
from pufast._models.base import Fit, Learner, Risk, log_loss
from pufast._models.boosted_likelihood import BoostedLikelihood
from pufast._models.boosted_risk import BoostedRisk
from pufast._models.ensemble.flexible import FlexibleModel
from pufast._models.fold_booster import MOST_LEAVES, FoldBooster, import_lightgbm
from pufast._models.functions import DecisionFunction, LinearFunction, SumFunction
from pufast._models.tree_sums import TreeFunction
from pufast._utils.typing import Array

_LEAF_PENALTY = 5.0  # the automatic alpha, times the number of rows


class TreeModel(FlexibleModel):
    settings: ClassVar = {
        "learning_rate": partial(check_number, high=1, ends="(]"),
        "num_leaves": partial(check_count, least=2, most=MOST_LEAVES),
    }

    @classmethod
    def check_device(cls, backend: Backend) -> None:
        if backend.name != "cpu":
            raise ValueError(
                "model='trees' is fitted on the CPU only, but device='cuda' was asked for or X is "
                "on a GPU. Set device='cpu', or choose model='linear' or 'rbf'."
            )
        import_lightgbm()

    @cached_property
    def booster(self) -> FoldBooster:
        data, seed = self.data, int(self.data.rng.integers(2**31 - 1))
        table = data.backend.pack_if_sparse(data.table.coded)
        rows = table, data.table.categorical, data.labels, data.folds()
        solver, settings = self.options.solver, self.options.settings
        return FoldBooster(*rows, solver, self.report, seed, data.backend.threads, settings)

    def auto_alpha(self, rows: float) -> float:
        return _LEAF_PENALTY / (rows * self.data.labels.rows_per_weight)

    def learner(self, alpha: float | None = None, *, rough: bool = False) -> Learner:
        alpha = self.auto_alpha(self.data.labels.total) if alpha is None else alpha
        return _TreeLearner(self, self.booster, alpha)

    @cached_property
    def held_out(self) -> tuple[Array, Array]:
        """One fit already grows a model for each fold."""
        labels, alpha = self.data.labels, self.auto_alpha(self.data.labels.total)
        learner = _TreeLearner(self, self.booster, alpha, every_fold=True)
        held = learner.fit(labels.label, labels.weight).held_out
        return held.scores, held.mask > 0

    def boosted(self, risk: Risk, size: float) -> BoostedRisk:
        threads = self.data.backend.threads
        label, weight = risk.label, risk.weight
        return BoostedRisk(risk.objective, label, weight, risk.prior, size, threads=threads)

    def minimize(self, risk: Risk, alpha: float, *, non_negative: bool = False) -> Fit:
        size = self.data.labels.labeled * self.data.labels.rows_per_weight / risk.prior
        objective = replace(self.boosted(risk, size), non_negative=non_negative)
        return self.booster.grow(objective, alpha)

    def minimize_non_negative(self, loss: str, prior: float, alpha: float) -> tuple[Fit, float]:
        risk = Risk.unbiased(self.data.labels, loss, prior)
        return self.minimize(risk, alpha, non_negative=True), alpha

    def maximize_likelihood(
        self, prior: float, alpha: float, linear: DecisionFunction | None = None
    ) -> tuple[Fit, DecisionFunction]:
        backend, table = self.data.backend, self.data.table
        rest = None if linear is None else linear(backend, table.values, table.encoded_names)
        start = BoostedLikelihood.start(self.data.labels, prior, backend.threads, rest)
        fit = self.booster.grow(start, alpha)
        level = fit.objective.level
        if linear is not None:
            fill = table.columns.mean
            constant = LinearFunction(np.append(np.zeros_like(fill), level), fill)
            return fit, SumFunction((linear, constant))
        return fit, TreeFunction.constant(level, table.coded.shape[1])


@dataclass(frozen=True)
class _TreeLearner:
    model: TreeModel
    booster: FoldBooster
    alpha: float
    every_fold: bool = False

    def fit(self, label: Array, weight: Array | None) -> Fit:
        risk = log_loss(label, weight)
        size = self.model.data.labels.rows_per_weight / risk.objective.mix[0]
        objective = replace(self.model.boosted(risk, size), bounded=True)
        return self.booster.grow(objective, self.alpha, every_fold=self.every_fold)

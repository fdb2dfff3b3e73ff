"""The forest and the ensemble as models.

They fit labeled against unlabeled rows once. A method then works on the held-out scores, with a
linear model whose one column they are. So it sets the scale and the cut, and keeps the order.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from pufast._backend.row_terms import row_terms
from pufast._data.table import InputTable, RawTable
from pufast._data.training import TrainingData
from pufast._models.base import Fit, HeldOut, Learner, Model, Risk, log_loss
from pufast._models.coefficients import LinearModel
from pufast._models.ensemble.fitting import Stacked, fit_stack
from pufast._models.ensemble.rows import HostRows
from pufast._models.functions import DecisionFunction, LinearFunction, capped
from pufast._utils.typing import Array, Floats


@dataclass(frozen=True)
class _RescaledFit(Fit):
    """A line in the stacked score, and the objective that it minimises."""

    model: "ForestModel"
    slope: float
    intercept: float
    risk: Risk
    propensity: Floats | None = None
    """A likelihood's second score at each row."""

    @classmethod
    def of(cls, model: "ForestModel", inner: Fit, risk: Risk) -> "_RescaledFit":
        line = inner.decision()
        assert isinstance(line, LinearFunction)
        return cls(model, float(line.coef[0]), float(line.coef[-1]), risk)

    def _on_host(self) -> Floats:
        return self.slope * self.model.stacked.scores + self.intercept

    def scores(self) -> Array:
        return self.model.data.backend.to_device(self._on_host())

    def decision(self, cut: float = 0.0) -> DecisionFunction:
        z = self.model.stacked.function
        intercept = self.slope * z.intercept + self.intercept - cut
        return replace(z, weights=self.slope * z.weights, intercept=intercept)

    @property
    def held_out(self) -> HeldOut:
        backend, risk, z = self.model.data.backend, self.risk, self._on_host()
        mask = self.model.host_rows.holdout.scored.astype(float)
        weight = mask if risk.weight is None else mask * backend.to_host(risk.weight)
        scores = z if self.propensity is None else np.array([z, self.propensity])
        losses = row_terms(risk.objective, scores, backend.to_host(risk.label), weight)[0]
        return HeldOut(*map(backend.to_device, (z, mask, losses)))


@dataclass(frozen=True)
class _RescaledLearner:
    model: "ForestModel"
    inner: Learner

    def fit(self, label: Array, weight: Array | None) -> Fit:
        return _RescaledFit.of(self.model, self.inner.fit(label, weight), log_loss(label, weight))


class ForestModel(Model):
    standardizes = False
    holds_out = True
    smooth: ClassVar[bool] = False
    """Whether linear and kernel models are stacked with the forests."""

    @cached_property
    def host_rows(self) -> HostRows:
        return HostRows.of(self.data, self.options.solver.announce)

    @cached_property
    def stacked(self) -> Stacked:
        return fit_stack(self.host_rows, self.smooth)

    def with_positives_weighted(self, factor: Array) -> "ForestModel":
        """The members learn from the weighted rows, since a method cannot reorder their scores."""
        model = type(self)(self.data, self.options, self.report)
        labels = self.host_rows.labels.reweighted(self.data.backend.to_host(factor))
        model.host_rows = replace(self.host_rows, labels=labels)
        return model

    def _linear_in(self, *columns: Floats) -> LinearModel:
        data = self.data
        raw = RawTable.read(data.backend, np.column_stack(columns))
        parts = data.labels, data.classes, data.groups, data.cv, data.rng
        inner = TrainingData(data.backend, InputTable(data.backend, raw, data.labels), *parts)
        return LinearModel(inner, self.options, self.report)

    @cached_property
    def _inner(self) -> LinearModel:
        return self._linear_in(self.stacked.scores)

    @cached_property
    def held_out(self) -> tuple[Array, Array]:
        scores = capped(np, self.stacked.scores, self.stacked.ceiling)
        return self.data.backend.to_device(scores), self.data.backend.to_device(
            self.host_rows.holdout.scored
        )

    def auto_alpha(self, rows: float) -> float:
        """One slope needs next to no penalty."""
        return 1 / (_SCORE_VARIANCE * rows * self.data.labels.rows_per_weight)

    def learner(self, alpha: float | None = None, *, rough: bool = False) -> Learner:
        alpha = self.auto_alpha(self.data.labels.total) if alpha is None else alpha
        return _RescaledLearner(self, self._inner.learner(alpha, rough=rough))

    def minimize(self, risk: Risk, alpha: float) -> Fit:
        return _RescaledFit.of(self, self._inner.minimize(risk, alpha), risk)

    def minimize_non_negative(self, loss: str, prior: float, alpha: float) -> tuple[Fit, float]:
        fit, alpha = self._inner.minimize_non_negative(loss, prior, alpha)
        return _RescaledFit.of(self, fit, Risk.unbiased(self.data.labels, loss, prior)), alpha

    def maximize_likelihood(
        self, prior: float, alpha: float, linear: LinearFunction | None = None
    ) -> tuple[Fit, DecisionFunction]:
        raise NotImplementedError


_SCORE_VARIANCE = 16.0


class EnsembleModel(ForestModel):
    smooth = True

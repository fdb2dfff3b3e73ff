"""The forest and the ensemble as models.

They fit labeled against unlabeled rows once. A method then works on the held-out scores, with a
linear model whose one column they are. So it sets the scale and the cut, and keeps the order.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from pufast._backend.row_terms import row_terms
from pufast._data.params import check_count
from pufast._data.pu_labels import PULabels
from pufast._data.table import InputTable, RawTable
from pufast._data.training import TrainingData
from pufast._models.base import Fit, HeldOut, Learner, Risk, log_loss, loss_parts
from pufast._models.coefficients import LinearModel
from pufast._models.ensemble.fitting import Stacked, fit_stack
from pufast._models.ensemble.flexible import FlexibleModel
from pufast._models.ensemble.functions import BlendFunction
from pufast._models.ensemble.stack import LEAST_SLOPE
from pufast._models.functions import DecisionFunction, LinearFunction, SumFunction, capped
from pufast._solvers.design import Design
from pufast._solvers.likelihood import maximize_likelihood
from pufast._utils.links import log_sigmoid, sigmoid
from pufast._utils.typing import Array, Floats

TREES = 400  # in each forest; 150 of them score each training row
_SCORE_VARIANCE = 16.0  # the automatic penalty's, which on one slope is next to none
_LEVEL_PENALTY = 0.01  # keeps e's level finite where every positive is labeled
_MOST_WEIGHT = 10.0  # of a labeled row, as a multiple of the median one's


@dataclass(frozen=True)
class _RescaledFit(Fit):
    """A line in the stacked score, and the objective that it minimises."""

    model: "ForestModel"
    slope: float
    intercept: float
    risk: Risk
    propensity: Floats | None = None
    """A likelihood's second score at each row."""

    def rising(self) -> "_RescaledFit":
        """With a slope that keeps the order, where noise has made it flat or negative."""
        rise = max(LEAST_SLOPE - self.slope, 0.0)
        shift = rise * float(self.model.stacked.scores.mean())
        return replace(self, slope=self.slope + rise, intercept=self.intercept - shift)

    @classmethod
    def of(cls, model: "ForestModel", inner: Fit, risk: Risk) -> "_RescaledFit":
        line = inner.decision()
        assert isinstance(line, LinearFunction)
        return cls(model, float(line.coef[0]), float(line.coef[-1]), risk).rising()

    def _on_host(self) -> Floats:
        return self.slope * self.model.stacked.scores + self.intercept

    def scores(self) -> Array:
        return self.model.data.backend.to_device(self._on_host())

    def parts(self, labels: PULabels, loss: str) -> Floats:
        return loss_parts(self._on_host(), labels.on_host(self.model.data.backend), loss)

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
        return HeldOut(z, mask, losses, self.propensity)


@dataclass(frozen=True)
class _RescaledLearner:
    model: "ForestModel"
    inner: Learner

    def fit(self, label: Array, weight: Array | None) -> Fit:
        return _RescaledFit.of(self.model, self.inner.fit(label, weight), log_loss(label, weight))


class ForestModel(FlexibleModel):
    holds_out_all = finds_text = True
    settings: ClassVar = {"n_estimators": check_count}
    smooth: ClassVar[bool] = False
    """Whether linear and kernel models are stacked with the forests."""

    @cached_property
    def stacked(self) -> Stacked:
        if self._twin is not None:
            return self._twin.stacked
        trees = int(self.options.settings.get("n_estimators", TREES))
        return fit_stack(self.host_rows, self.smooth_members if self.smooth else None, trees)

    def with_positives_weighted(self, factor: Array) -> "ForestModel":
        """The members learn from the weighted rows, since a method cannot reorder their scores."""
        model = type(self)(self.data, self.options, self.report)
        labels = self.host_rows.labels.reweighted(self.data.backend.to_host(factor))
        model.host_rows = replace(self.host_rows, labels=labels)
        return model

    @cached_property
    def _inner(self) -> LinearModel:
        data = self.data
        raw = RawTable.read(data.backend, self.stacked.scores[:, None])
        parts = data.labels, data.classes, data.groups, data.cv, data.rng
        table = InputTable(data.backend, raw, data.labels)
        inner = TrainingData(data.backend, table, *parts, origin=data)
        return LinearModel(inner, self.options, self.report)

    @cached_property
    def held_out(self) -> tuple[Array, Array]:
        scores, to_device = (
            capped(np, self.stacked.scores, self.stacked.ceiling),
            self.data.backend.to_device,
        )
        return to_device(scores), to_device(self.host_rows.holdout.scored)

    def free_losses(self) -> Floats:
        rows, scores = self.host_rows, capped(np, self.stacked.scores, self.stacked.ceiling)
        losses = -log_sigmoid(np, (2 * rows.labels.label - 1) * scores)
        return rows.labels.weighted(losses * rows.holdout.scored) * rows.rows_per_weight

    def auto_alpha(self, rows: float) -> float:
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
        self, prior: float, alpha: float, linear: DecisionFunction | None = None
    ) -> tuple[Fit, DecisionFunction]:
        """Under a ``linear`` propensity, the members learn from rows weighted by its inverse."""
        backend, table, labels = self.data.backend, self.data.table, self.host_rows.labels
        model, rest = self, np.zeros(len(labels.label))
        if linear is not None:
            rest = backend.to_host(linear(backend, table.values, table.encoded_names))
            surprise, labeled = -log_sigmoid(np, rest), labels.label > 0
            surprise = np.minimum(surprise - np.median(surprise[labeled]), math.log(_MOST_WEIGHT))
            model = self.with_positives_weighted(np.exp(surprise * labeled))
        z = model.stacked.scores
        centre = float(rest @ labels.label / labels.label.sum())
        columns = np.column_stack([z] if linear is None else [z, rest - centre])
        ones, unit = np.ones(columns.shape[1]), np.eye(columns.shape[1] + 1)
        theta = maximize_likelihood(
            Design(self.host_rows.backend, columns, None, 0 * ones, ones, ones),
            labels,
            np.array([alpha * unit[0], _LEVEL_PENALTY / labels.total * unit[-1]]),
            np.array([unit[0] + unit[-1], unit[-1]]),
            unit[0],
            prior,
            True,
            self.options.solver,
            self.report,
            slopes=ones - unit[0, :-1],
        ).theta
        slope, intercept, level = map(float, (theta[0, 0], theta[0, -1], theta[1, -1] - centre))
        rest += level
        labeled_share = sigmoid(np, slope * z + intercept) * sigmoid(np, rest)
        mean = labels.population_sum(labeled_share) / labels.population
        objective = labels.likelihood(labels.rows_per_weight, max(mean, 1e-300))
        risk = Risk(objective, labels.label, labels.weight, prior)
        fit = _RescaledFit(model, slope, intercept, risk, rest).rising()
        if linear is None:
            return fit, BlendFunction((), np.zeros(0), level, np.zeros(table.coded.shape[1]))
        fill = table.columns.mean
        return fit, SumFunction((linear, LinearFunction(np.append(0 * fill, level), fill)))


class EnsembleModel(ForestModel):
    smooth = True

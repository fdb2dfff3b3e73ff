"""What a method may ask of its model. A new kind implements `Model`, and joins `_methods`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Protocol

import numpy as np
from sklearn.base import BaseEstimator

from pufast._backend import Backend
from pufast._backend.objectives import RowObjective
from pufast._backend.row_terms import row_terms
from pufast._data.pu_labels import PULabels
from pufast._data.training import TrainingData
from pufast._models.feature_map import FeatureMap, linear_features
from pufast._models.functions import DecisionFunction
from pufast._solvers.options import SolverOptions, SolverReport
from pufast._solvers.steps import Steps, already
from pufast._utils.typing import Array, Floats

if TYPE_CHECKING:
    from typing_extensions import Self


@dataclass(frozen=True)
class ModelOptions:
    """The user's arguments, checked. None stands for "auto"."""

    name: str = "linear"
    alpha: float | None = None
    gamma: float | None = None
    n_components: int = 256
    standardize: bool = True
    estimator: BaseEstimator | None = None
    solver: SolverOptions = field(default_factory=SolverOptions)
    settings: Mapping[str, float] = field(default_factory=dict)
    """The user's ``model_params``."""


@dataclass(frozen=True)
class Risk:
    """A mean of a row objective."""

    objective: RowObjective
    label: Array
    weight: Array | None
    prior: float

    @classmethod
    def unbiased(cls, labels: PULabels, loss: str, prior: float) -> "Risk":
        return cls(labels.unbiased_risk(loss, prior), labels.label, labels.weight, prior)


@dataclass(frozen=True)
class HeldOut:
    """A fit as seen by rows that it did not learn from."""

    scores: Floats
    mask: Floats
    """1 for a row that has such a score, and 0 for the others."""
    losses: Floats
    """Each row's share of what the fit minimised."""
    propensity: Floats | None = None
    """The log-odds of e, for a fit of the likelihood by a model that `holds_out_all`."""


class Fit(ABC):
    """A fitted model, which still has its training rows."""

    @abstractmethod
    def scores(self) -> Array:
        """The log-odds at the training rows."""

    @abstractmethod
    def decision(self, cut: float = 0.0) -> DecisionFunction:
        """What is kept: the function whose score is the log-odds less ``cut``."""

    @property
    def held_out(self) -> HeldOut:
        """Of a model that `holds_out`."""
        raise NotImplementedError

    @property
    def ran_away(self) -> bool:
        """Whether the risk kept falling as some coefficient grew without bound."""
        return False

    def some_scores(self, rows: Array) -> Array | None:
        """The scores of a few rows, if that is cheaper than `scores`."""
        return None

    def parts(self, labels: PULabels, loss: str) -> Floats:
        """The sums of the unsmoothed loss's three parts."""
        return loss_parts(self.scores(), labels, loss)


def loss_parts(z: Floats, labels: PULabels, loss: str) -> Floats:
    """`Fit.parts`, of scores and labels on the host."""
    parts = [RowObjective(loss, mix) for mix in ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))]
    return np.array([row_terms(part, z, labels.label, labels.weight)[0].sum() for part in parts])


class Learner(Protocol):
    """An ordinary classifier of weighted, soft labels."""

    def fit(self, label: Array, weight: Array | None) -> Fit:
        """Count each row as positive with weight ``label``, and negative with the rest."""


def log_loss(label: Array, weight: Array | None) -> Risk:
    """The mean logistic loss, which a `Learner` minimises."""
    total = len(label) if weight is None else float(weight.sum())
    share = float((label if weight is None else label * weight).sum()) / total
    objective = RowObjective("logistic", (1 / total, 0.0, 1 / total))
    return Risk(objective, label, weight, min(max(share, 1e-12), 1 - 1e-12))


class Model(ABC):
    """One kind of score, bound to one fit's rows. It keeps what several fits can share."""

    has_coefficients: ClassVar[bool] = False
    """Whether the score is linear in `feature_map`. Such a model is a `CoefficientModel`."""
    is_linear: ClassVar[bool] = False
    """Whether those features are the columns themselves."""
    has_kernel: ClassVar[bool] = False
    """Whether it uses ``gamma`` and ``n_components``."""
    standardizes: ClassVar[bool] = True
    memorizes: ClassVar[bool] = True
    """Whether its scores on the rows that it was trained on cannot be trusted."""
    holds_out: ClassVar[bool] = False
    """Whether each fit comes with `Fit.held_out`. Such a model is a `FlexibleModel`."""
    holds_out_all: ClassVar[bool] = False
    """Whether that has a score for every row that ``cv`` holds out, however long the table."""
    finds_text: ClassVar[bool] = False
    """Whether columns of prose are read as words without being named."""
    settings: ClassVar[Mapping[str, Callable[[str, object], float]]] = {}
    """The keys of ``model_params``, each with the check of its name and value."""

    def __init__(self, data: TrainingData, options: ModelOptions, report: SolverReport) -> None:
        self.data, self.options, self.report = data, options, report
        self._whole: tuple[Self, Array | None] | None = None

    def share_features(self, whole: "Self", rows: Array | None) -> None:
        """Its data is all of another model's rows, or these, so it may use that one's features."""
        self._whole = whole, rows

    @classmethod
    def check_device(cls, backend: Backend) -> None:
        """Raises, before any data is read, if the model cannot be fitted there."""
        return None

    # What every model supplies

    @abstractmethod
    def auto_alpha(self, rows: float) -> float:
        """The penalty for a risk that is as noisy as a supervised one on this many rows."""

    @abstractmethod
    def learner(self, alpha: float | None = None, *, rough: bool = False) -> Learner:
        """By default with the automatic penalty. ``rough`` fits only take part in a search."""

    @abstractmethod
    def minimize(self, risk: Risk, alpha: float) -> Fit:
        """The fit of least penalised risk."""

    @abstractmethod
    def minimize_non_negative(self, loss: str, prior: float, alpha: float) -> tuple[Fit, float]:
        """The same for nnPU's risk, and the penalty, which it may raise if it is automatic."""

    def minimizing(self, risk: Risk, alpha: float) -> Steps[Fit]:
        """`minimize`, in step with other fits to the same features if the model can be."""
        return already(self.minimize(risk, alpha))

    def minimizing_non_negative(
        self, loss: str, prior: float, alpha: float
    ) -> Steps[tuple[Fit, float]]:
        return already(self.minimize_non_negative(loss, prior, alpha))

    def scores_by_fold(self, weights: Iterable[Array]) -> Iterable[Array]:
        """Every row's score by a learner of the labels, under each of these weights."""
        learner = self.learner()
        return (learner.fit(self.data.labels.label, weight).scores() for weight in weights)

    def with_positives_weighted(self, factor: Array) -> "Model":
        """The model for a risk in which each labeled row stands for so many positives."""
        return self

    # What follows from that

    def chosen_alpha(self, rows: float) -> float:
        """The user's penalty, or else `auto_alpha`."""
        return self.auto_alpha(rows) if self.options.alpha is None else self.options.alpha

    @cached_property
    def held_out(self) -> tuple[Array, Array]:
        """Out-of-fold log-odds of being labeled, and a mask of the rows that have one."""
        labels, xp, folds = self.data.labels, self.data.backend.xp, list(self.data.folds())
        total, count = xp.zeros((2, len(labels.label)))
        scores = self.scores_by_fold(labels.weighted(train.astype(float)) for train, _ in folds)
        for (_, test), of_fold in zip(folds, scores, strict=True):
            total += test * of_fold
            count += test
        return total / xp.maximum(count, 1), count > 0

    @cached_property
    def feature_map(self) -> FeatureMap:
        """What its score is linear in; for any other model, the columns."""
        if self._whole is None or self.data.table.columns is not self._whole[0].data.table.columns:
            return self._make_features()
        whole, rows = self._whole[0].feature_map, self._whole[1]
        return whole if rows is None else replace(whole, design=whole.design.take(rows))

    def _make_features(self) -> FeatureMap:
        backend, table = self.data.backend, self.data.table
        return linear_features(backend, table.values, table.columns, self.options.standardize)

    @property
    def kernel_scale(self) -> Floats | None:
        """What the columns are multiplied by before distances are taken."""
        if not self.options.standardize:
            return None
        columns = self.data.table.columns
        return np.where(columns.variance > 0, columns.scale, 0.0)

"""One fit's checked data, and the tools that are built on it when a method asks for them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from pufast._backend import Backend
from pufast._folds import check_groups, check_splitter, split
from pufast._models.columns import Columns, pack_if_sparse, survey
from pufast._models.external import ExternalLearner, check_estimator
from pufast._models.learners import Learner, LogisticLearner, held_out_scores
from pufast._models.nystrom import Nystrom
from pufast._models.space import Space, kernel_space, linear_space
from pufast._sample import SCENARIOS, Sample
from pufast._solvers.newton import Control
from pufast._typing import Array, Floats, Table
from pufast._validation.arrays import as_table, as_weights
from pufast._validation.labels import Classes, encode_labels
from pufast._validation.params import check_auto, check_choice, check_count, check_flag, check_rng

# The variance of the scores under the Gaussian prior that the automatic penalty stands for.
_SCORE_VARIANCE = {"linear": 4.0, "rbf": 16.0}


@dataclass
class Settings:
    """The arguments that say how the data was drawn and what to fit to it."""

    scenario: str
    model: str
    gamma: Any
    n_components: int
    standardize: bool
    pos_label: Any
    cv: Any
    random_state: Any
    estimator: Any = None
    control: Control = field(default_factory=Control)

    def __post_init__(self) -> None:
        check_choice("scenario", self.scenario, SCENARIOS)
        check_choice("model", self.model, tuple(_SCORE_VARIANCE))
        self.gamma = check_auto("gamma", self.gamma)
        check_count("n_components", self.n_components)
        check_flag("standardize", self.standardize)
        check_splitter(self.cv)
        if self.estimator is not None:
            check_estimator(self.estimator)


class Task:
    classes: Classes
    columns: Columns
    table: Table
    """The values with their gaps filled, and packed if they are mostly zeros."""

    def __init__(
        self, backend: Backend, settings: Settings, X: Any, y: Any, sample_weight: Any, groups: Any
    ) -> None:
        self.backend, self.settings, self.control, self.given = (
            backend,
            settings,
            settings.control,
            X,
        )
        self.rng = check_rng(settings.random_state)
        self._raw = as_table(backend, X)
        size = self._raw.shape[0]
        self.classes, label = encode_labels(backend, y, size, settings.pos_label)
        weight = as_weights(backend, sample_weight, size)
        self.sample = Sample(label, weight, settings.scenario == "censoring")
        self._groups = check_groups(backend, groups, size)
        self.names = getattr(X, "columns", None)
        packed = pack_if_sparse(backend, self._raw)
        self.table, self.columns = survey(backend, packed, weight, self.names)

    @property
    def kernel_scale(self) -> Floats | None:
        """What the columns are multiplied by before distances are taken."""
        if not self.settings.standardize:
            return None
        return np.where(self.columns.variance > 0, self.columns.scale, 0.0)

    @cached_property
    def space(self) -> Space:
        if self.settings.model == "linear":
            return linear_space(self.backend, self.table, self.columns, self.settings.standardize)
        kernel = Nystrom.fit(
            self.backend,
            self.table,
            gamma=self.settings.gamma,
            n_components=self.settings.n_components,
            rng=self.rng,
            weight=self.sample.weight,
            scale=self.kernel_scale,
        )
        features = kernel.features(self.backend, self.table)
        return kernel_space(self.backend, kernel, features, self.columns.mean, self.sample.weight)

    def auto_alpha(self, rows: float) -> float:
        """The penalty for a risk that is as noisy as a supervised one on this many rows."""
        size = rows * self.sample.rows_per_weight
        return self.space.spread / (_SCORE_VARIANCE[self.settings.model] * size)

    def learner(self, alpha: float | None = None) -> Learner:
        estimator = self.settings.estimator
        if estimator is not None:
            fill = self.columns.mean
            return ExternalLearner(estimator, self.backend, self.given, self._raw, fill, self.rng)
        alpha = self.auto_alpha(self.sample.total) if alpha is None else alpha
        return LogisticLearner(self.space, alpha, self.control)

    def folds(self) -> Iterator[tuple[Array, Array]]:
        cv = self.settings.cv
        return split(self.backend, self.sample, cv, self.given, self._groups, self.rng)

    @cached_property
    def held_out(self) -> tuple[Array, Array]:
        """Out-of-fold log-odds of being labeled, and a mask of the rows that have one."""
        return held_out_scores(self.backend, self.learner(), self.sample, self.folds())

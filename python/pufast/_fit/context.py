"""One fit's checked data, and the tools that are built on it when a method asks for them."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from pufast._backend import Backend, use_backend
from pufast._backend.remote import divertible
from pufast._data.arrays import as_table, as_weights, refuse_non_finite
from pufast._data.cells import Cells
from pufast._data.encoder import Encoder
from pufast._data.folds import DEALT_ROWS, check_groups, check_splitter, split
from pufast._data.frames import as_mixed, is_mixed_frame
from pufast._data.labels import encode_labels
from pufast._data.params import check_auto, check_choice, check_count, check_flag, check_rng
from pufast._data.pu_labels import SCENARIOS, PULabels
from pufast._models.columns import Columns, column_statistics, pack_if_sparse
from pufast._models.feature_map import FeatureMap, kernel_features, linear_features
from pufast._models.fold_booster import LEAF_PENALTY, FoldBooster, import_lightgbm
from pufast._models.learners import Learner, LogisticLearner, TreeLearner, held_out_scores
from pufast._models.outside import OutsideFunction, OutsideLearner, check_estimator, template_for
from pufast._solvers.newton import Control
from pufast._utils.typing import Array, Floats, Table
from pufast._utils.warn import warn

# The variance of the scores under the Gaussian prior that the automatic penalty stands for.
SCORE_VARIANCE = {"linear": 4.0, "rbf": 16.0}
MODELS = (*SCORE_VARIANCE, "trees")


@dataclass
class FitOptions:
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
        check_choice("model", self.model, MODELS)
        self.gamma = check_auto("gamma", self.gamma)
        check_count("n_components", self.n_components)
        check_flag("standardize", self.standardize)
        check_splitter(self.cv)
        if self.estimator is not None:
            check_estimator(self.estimator)
        if self.model != "rbf" and (self.gamma, self.n_components) != (None, 256):
            name = "n_components" if self.gamma is None else "gamma"
            warn(f"{name} has no effect unless model='rbf'. Leave it at its default.")
        if self.trees and not self.standardize:
            warn("standardize has no effect with model='trees'. Leave it at its default.")
            self.standardize = True  # for the propensities and the kernel matching beside them

    @property
    def trees(self) -> bool:
        return self.model == "trees" and self.estimator is None


def _check_trees(backend: Backend) -> None:
    if backend.name != "cpu":
        raise ValueError(
            "model='trees' is fitted on the CPU only, but device='cuda' was asked for or X is on a "
            "GPU. Set device='cpu', or choose model='linear' or 'rbf'."
        )
    import_lightgbm()


class FitContext:
    """``shape`` and ``names`` are of the user's columns; ``table`` may have more, one-hot."""

    def __init__(
        self,
        backend: Backend,
        settings: FitOptions,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
    ) -> None:
        self.backend, self.settings, self.control = backend, settings, settings.control
        if settings.trees:
            _check_trees(backend)
        self.given, self.names = X, getattr(X, "columns", None)
        self.rng = check_rng(settings.random_state)
        self._mixed = as_mixed(X)
        self.shape = (self._raw if self._mixed is None else self._mixed).shape
        self.classes, label = encode_labels(backend, y, self.shape[0], settings.pos_label)
        weight = as_weights(backend, sample_weight, self.shape[0])
        self.sample = PULabels(label, weight, settings.scenario == "censoring")
        self.groups = check_groups(backend, groups, self.shape[0])

    @cached_property
    def _read(self) -> tuple[Encoder, list[Cells]]:
        weight, each = self.sample.weight, self.sample.rows_per_weight
        repeats = None if weight is None else self.backend.to_host(weight) * each
        return Encoder.learn(self._mixed, repeats)

    @property
    def encoder(self) -> Encoder | None:
        """None if the columns are all plain numbers."""
        return None if self._mixed is None else self._read[0]

    @cached_property
    def _raw(self) -> Table:
        if self.encoder is None:
            return as_table(self.backend, self.given)
        return self.backend.to_device(self.encoder.one_hot(self._read[1]))

    @cached_property
    def coded(self) -> Table:
        """The user's columns, with a category as its code and NaN kept. It may be their own."""
        encoder, backend = self.encoder, self.backend
        table = self._raw if encoder is None else backend.to_device(encoder.coded(self._read[1]))
        refuse_non_finite(backend, table, allow_nan=True, names=self.names)
        return table

    @property
    def categorical(self) -> tuple[int, ...]:
        """The columns of `coded` that hold codes."""
        return () if self.encoder is None else self.encoder.categorical

    @property
    def origin(self) -> Any:
        """For each column of `table`, the position of the user's column that it comes from."""
        return np.arange(self.shape[1]) if self.encoder is None else self.encoder.origin

    def expand(self, positions: Any) -> Any:
        """The columns of `table` that come from these of the user's."""
        return np.flatnonzero(np.isin(self.origin, positions))

    def label(self, position: int) -> Any:
        """The name of one of the user's columns, or in an array its position."""
        return int(position) if self.names is None else self.names[int(position)]

    @property
    def encoded_names(self) -> Any:
        """Of the columns of `table`, such as "workclass=Private"; None for an array of numbers."""
        return self.names if self.encoder is None else self.encoder.names

    @cached_property
    def _surveyed(self) -> tuple[Table, Columns]:
        packed = pack_if_sparse(self.backend, self._raw)
        return column_statistics(self.backend, packed, self.sample.weight, self.encoded_names)

    @property
    def table(self) -> Table:
        """The values with their gaps filled, and packed if they are mostly zeros."""
        return self._surveyed[0]

    @property
    def columns(self) -> Columns:
        return self._surveyed[1]

    @property
    def kernel_scale(self) -> Floats | None:
        """What the columns are multiplied by before distances are taken."""
        if not self.settings.standardize:
            return None
        return np.where(self.columns.variance > 0, self.columns.scale, 0.0)

    @cached_property
    def feature_map(self) -> FeatureMap:
        if self.settings.model == "linear":
            return linear_features(
                self.backend, self.table, self.columns, self.settings.standardize
            )
        settings, table, weight = self.settings, self.table, self.sample.weight
        centres = {"gamma": settings.gamma, "n_components": settings.n_components, "rng": self.rng}
        fill, scale = self.columns.mean, self.kernel_scale
        return kernel_features(self.backend, table, fill, weight, weight, scale=scale, **centres)

    @cached_property
    def booster(self) -> FoldBooster:
        seed, threads = int(self.rng.integers(2**31 - 1)), self.backend.threads
        table = pack_if_sparse(self.backend, self.coded)
        folds = self.folds()
        return FoldBooster(table, self.categorical, self.sample, folds, self.control, seed, threads)

    def auto_alpha(self, rows: float) -> float:
        """The penalty for a risk that is as noisy as a supervised one on this many rows."""
        size = rows * self.sample.rows_per_weight
        if self.settings.trees:
            return LEAF_PENALTY / size
        return self.feature_map.spread / (SCORE_VARIANCE[self.settings.model] * size)

    def linear(self) -> "FitContext":
        """The same data with a linear model, and the default limits for its solves."""
        context = copy(self)
        context.settings, context._surveyed = copy(self.settings), self._surveyed
        context.settings.model = "linear"
        context.settings.control = context.control = Control(verbose=self.control.verbose)
        return context

    def local_sample(self) -> "FitContext":
        """A task whose labels fit on this machine: this one, unless its rows are elsewhere."""
        return self

    def learner(self, alpha: float | None = None) -> Learner:
        estimator = self.settings.estimator
        if estimator is not None:
            if self._mixed is not None or is_mixed_frame(self.given):  # it has its own encoding
                template = OutsideFunction(estimator, as_given=True)
                X = self.given if self._mixed is None else self._mixed
            else:
                template = template_for(estimator, self.given, self.columns.mean)
                X = template.prepare(self.backend, self._raw, self.names)
            return OutsideLearner(template, self.backend, X, self.groups, self.rng)
        alpha = self.auto_alpha(self.sample.total) if alpha is None else alpha
        if self.settings.trees:
            return TreeLearner(self.booster, alpha)
        return LogisticLearner(self.feature_map, alpha, self.control)

    def folds(self) -> Iterator[tuple[Array, Array]]:
        cv = self.settings.cv
        return split(self.backend, self.sample, cv, self.given, self.groups, self.rng)

    def folds_among(self, rows: Any) -> list[tuple[Array, Array]]:
        """The folds of these rows. Of a long table no others are dealt, if ``cv`` allows it."""
        sample, cv = self.sample, self.settings.cv
        if self.shape[0] <= DEALT_ROWS or self.groups is not None or not isinstance(cv, Integral):
            return [(train[rows], test[rows]) for train, test in self.folds()]
        weight = None if sample.weight is None else sample.weight[rows]
        drawn = PULabels(sample.label[rows], weight, sample.censoring)
        return list(split(self.backend, drawn, cv, None, None, self.rng))

    @cached_property
    def held_out(self) -> tuple[Array, Array]:
        """Out-of-fold log-odds of being labeled, and a mask of the rows that have one."""
        learner = self.learner()
        if isinstance(learner, TreeLearner):  # one fit already grows a model for each fold
            held = learner.fit(self.sample.label, self.sample.weight, every_fold=True).held_out
            return held.scores, held.mask > 0
        return held_out_scores(self.backend, learner, self.sample, self.folds())


@divertible
@contextmanager
def open_context(
    settings: FitOptions, X: Any, y: Any, weight: Any, groups: Any, device: Any, n_jobs: Any
) -> Iterator[FitContext]:
    """The task, on its back end for as long as the fit lasts."""
    with use_backend(device, n_jobs, X) as backend:
        yield FitContext(backend, settings, X, y, weight, groups)

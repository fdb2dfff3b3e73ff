"""Boosted trees on LightGBM, for any objective.

One model is grown on the training rows of each fold, all in step. They stop together, at the round
that is best on the held-out rows, and the result is their mean.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Generic, Protocol, TypeVar

import numpy as np
import scipy.sparse

from pufast._data.pu_labels import PULabels
from pufast._models.base import Fit, HeldOut
from pufast._models.tree_sums import Dumped, TreeFunction, read_trees
from pufast._solvers.options import SolverOptions, SolverReport
from pufast._utils.openmp import TeamSwitch
from pufast._utils.typing import Array, Floats, Table

MOST_LEAVES = 2**17  # LightGBM's limit
_PATIENCE = 12
_ENOUGH_HELD_OUT = 4000  # labeled rows; the folds beyond them cost much and add little
_FEW_LABELED = 1000
_VALUES_A_THREAD = 100_000  # with fewer, LightGBM's threads mostly wait for each other

Objective = TypeVar("Objective", bound="BoostingObjective")
Result = TypeVar("Result")


class BoostingObjective(Protocol):
    """What the trees minimise: a mean risk times ``size``, over the rows that a mask keeps."""

    @property
    def size(self) -> float:
        """The factor that brings a labeled row's gradient to about 1."""

    @property
    def intercept(self) -> float:
        """What is added to the trees' scores before the methods below see them."""

    def review(self: Objective, held: Floats, mask: Floats) -> tuple[Objective, Floats]:
        """Itself for the next round, and each row's share of the risk, at held-out scores."""

    def derivatives(self, scores: Floats, mask: Floats) -> tuple[Floats, Floats]:
        """Each row's gradient, and a curvature that is not negative."""


@dataclass(frozen=True)
class TreeFit(Fit, Generic[Objective]):
    function: TreeFunction
    objective: Objective
    """As it was at the round that is kept."""
    at_that_round: HeldOut
    table: Table
    threads: int

    @property
    def held_out(self) -> HeldOut:
        return self.at_that_round

    def scores(self) -> Floats:
        return self.function.forest.scores(self.table, self.threads) + self.function.intercept

    def decision(self, cut: float = 0.0) -> TreeFunction:
        return replace(self.function, intercept=self.function.intercept - cut)


def import_lightgbm() -> ModuleType:
    try:
        import lightgbm
    except (ImportError, OSError) as error:
        raise ImportError(
            f"model='trees' needs LightGBM, which could not be imported ({error}). Install it with "
            '`pip install ".[trees]"` in the folder of pufast, or with `pip install lightgbm`.'
        ) from error
    return lightgbm


class _Rounds(Generic[Objective]):
    """The objective that LightGBM calls before each round, with the folds as its classes."""

    def __init__(
        self, objective: Objective, train: Array, test: Array, solver: SolverOptions
    ) -> None:
        self.objective, self.solver, self.train = objective, solver, train.astype(float)
        self.test = test / np.maximum(test.sum(axis=0), 1)
        self.mask = test.any(axis=0).astype(float)
        self.derivatives = np.empty((2, *train.shape), np.float32)
        self.risks: list[float] = []
        self.best = 0

    def __call__(self, scores: Floats, _: object) -> tuple[Array, Array]:
        scores = scores.T.reshape(self.train.shape)
        held = np.einsum("ki,ki->i", self.test, scores)
        objective, losses = self.objective.review(held + self.objective.intercept, self.mask)
        risk = float(losses.sum() / self.mask.mean()) / objective.size
        self.solver.say(f"round {len(self.risks)}: held-out risk {risk:.6g}")
        if not self.risks or risk < self.risks[self.best] - self.solver.tol:
            self.best = len(self.risks)
            self.kept = objective, HeldOut(held + objective.intercept, self.mask, losses)
        self.objective = objective
        self.risks.append(risk)
        for fold, mask in enumerate(self.train):
            z = scores[fold] + objective.intercept
            self.derivatives[:, fold] = objective.derivatives(z, mask)
        gradient, curvature = self.derivatives.reshape(2, -1)
        return gradient, curvature

    @property
    def stalled(self) -> bool:
        return len(self.risks) > self.best + _PATIENCE + self.best // 10

    @property
    def cut_short(self) -> bool:
        """Whether the limit came while a tenth of the rounds still made 2% of all the progress."""
        limit, least = self.solver.max_iter, self.risks[self.best]
        if len(self.risks) <= limit or self.best < limit - 2:
            return False
        return self.risks[limit * 9 // 10] - least > 0.02 * (self.risks[0] - least)


def _options(table: Table, categorical: list[int], labeled: float) -> dict[str, object]:
    """The labeled rows carry the evidence, so it is their number that the trees follow."""
    sparse = scipy.sparse.issparse(table)
    return {
        "objective": "none",
        "metric": "none",
        "verbosity": -1,
        "deterministic": True,
        "force_row_wise" if sparse else "force_col_wise": True,
        "feature_pre_filter": False,
        "learning_rate": 0.2,
        "num_leaves": int(np.clip(math.sqrt(labeled) / 6, 4, 127)),
        "min_data_in_leaf": 0,
        "min_data_in_bin": 3 if table.shape[0] > 1000 else 1,
        "min_data_per_group": int(np.clip(table.shape[0] / 100, 1, 100)),
        "cat_smooth": float(np.clip(table.shape[0] / 100, 1, 10)),
        "min_sum_hessian_in_leaf": min(1.0, labeled / 50),
        "max_delta_step": 3.0,
        "feature_fraction_bynode": 0.5 if table.shape[1] > 8 else 1.0,
        # Thresholds drawn at random smooth a boundary that few rows could not place.
        "extra_trees": labeled < _FEW_LABELED and not sparse and not categorical,
    }


class FoldBooster:
    """One fit's binned table and folds, from which any number of models can be grown."""

    def __init__(
        self,
        table: Table,
        categorical: Iterable[int],
        labels: PULabels,
        folds: Iterable[tuple[Array, Array]],
        solver: SolverOptions,
        report: SolverReport,
        seed: int,
        threads: int,
        settings: Mapping[str, float],
    ) -> None:
        self._lightgbm, categorical = import_lightgbm(), list(categorical)
        self.table, self._solver, self._report, self._threads = table, solver, report, threads
        masks = np.array(list(folds), bool).reshape(-1, 2, table.shape[0])
        self._train, self._test = masks[:, 0], masks[:, 1]
        labeled_held, unlabeled_held = (
            np.cumsum(np.count_nonzero(self._test & side, axis=1)) for side in labels.present()
        )
        if not (labeled_held.any() and unlabeled_held.any()):
            raise ValueError(
                "cv holds out no labeled row, or no unlabeled row, so the number of trees cannot "
                "be chosen. Use a splitter that shuffles or stratifies, or a number of folds."
            )
        enough = (labeled_held >= _ENOUGH_HELD_OUT) & (unlabeled_held >= _ENOUGH_HELD_OUT)
        self._enough = int(enough.argmax()) + 1 if enough.any() else None
        self._options = _options(table, categorical, labels.labeled * labels.rows_per_weight)
        self._options.update(settings)
        useful = max(1, table.size // _VALUES_A_THREAD)
        self._options.update(seed=seed, num_threads=min(threads, useful))
        self._teams = TeamSwitch(min(threads, useful))
        self._data = self._lightgbm.Dataset(
            scipy.sparse.csr_matrix(table) if scipy.sparse.issparse(table) else table,
            np.zeros(table.shape[0], np.float32),
            categorical_feature=categorical,
            params=self._options,
        )

    def grow(
        self, objective: Objective, alpha: float, *, every_fold: bool = False
    ) -> TreeFit[Objective]:
        """``alpha`` is the penalty on the squares of each tree's leaves, beside the mean risk."""
        folds = slice(None if every_fold else self._enough)
        rounds = _Rounds(objective, self._train[folds], self._test[folds], self._solver)
        count = len(rounds.train)
        trees = self._boost(rounds, {"num_class": count, "lambda_l2": alpha * objective.size})
        self._report.n_iter += rounds.best
        if rounds.cut_short:
            self._report.failure = (
                f"the held-out risk was still falling after max_iter={self._solver.max_iter} "
                "rounds of trees. Raise max_iter."
            )
        forest, gains = read_trees(trees, 1 / count, self.table.shape[1])
        kept, held_out = rounds.kept
        function = TreeFunction(forest, kept.intercept, gains)
        return TreeFit(function, kept, held_out, self.table, self._threads)

    def _boost(self, rounds: _Rounds[Objective], options: dict[str, object]) -> list[Dumped]:
        """LightGBM runs on a new thread, which gets a new OpenMP team.

        The team of the calling thread may be one that a fork has left without its members, and
        would be waited for in vain. The caller also stays free to hear Ctrl-C.
        """
        with ThreadPoolExecutor(1) as thread, ExitStack() as ending:
            ending.callback(thread.submit, self._teams.restore)

            def call(function: Callable[..., Result], *arguments: object) -> Result:
                thread.submit(self._teams.follow_load).result()
                return thread.submit(function, *arguments).result()

            data = call(self._data.construct)
            if not any(data.feature_num_bin(column) > 1 for column in range(self.table.shape[1])):
                rounds(np.zeros(rounds.train.shape).T, data)  # LightGBM refuses constant columns
                return []
            booster = call(self._lightgbm.Booster, {**self._options, **options}, data)
            grown = []  # a round that finds no split may add no trees
            while len(rounds.risks) <= self._solver.max_iter and not rounds.stalled:
                grown.append(booster.current_iteration())
                call(booster.update, None, rounds)
            kept = grown[rounds.best]
            return call(booster.dump_model, kept)["tree_info"] if kept else []

"""The ensemble's linear and kernel models: logistic regressions on a balanced sample, by folds."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from pufast._data.columns import column_statistics
from pufast._models.coefficients import logistic_fits
from pufast._models.ensemble.functions import SmoothFunction, SmoothKernel, blocks
from pufast._models.ensemble.holdout import HELD_OUT, TRAINS
from pufast._models.ensemble.rows import HostRows
from pufast._models.feature_map import FeatureMap, kernel_map, linear_features
from pufast._solvers.options import SolverOptions
from pufast._solvers.steps import Steps, run, together
from pufast._utils.typing import Floats

# The variance that each model's penalty allows its scores. A weak signal needs the first linear
# model and a sharp boundary the second, and the stack finds out which it is.
_LINEAR_VARIANCES, _KERNEL_VARIANCE = (1.0, 32.0), 4.0
# A fold starts from the first, which saw its rows. Its solve must be close enough to forget them.
_SOLVER = SolverOptions(3e-5, 50)


class SmoothMembers:
    """The models of each fold. ``held_out`` has a line of scores for each member."""

    def __init__(self, rows: HostRows) -> None:
        rows.say("Fitting linear and kernel models")
        self._rows, self._sample, backend = rows, (sample := rows.smooth_sample), rows.backend
        table, columns = column_statistics(backend, sample.table, None)
        self._spread = np.sqrt(columns.variance)
        linear = linear_features(
            backend, table, replace(columns, scale=0 * columns.scale + 1), True
        )
        self._nystrom, ready = rows.nystrom(), rows.prepared
        values = (
            self._nystrom.features(backend, table) if ready is None else ready.kernel[sample.at]
        )
        kernel = kernel_map(backend, self._nystrom, values, columns.mean, None)
        solves = [self._by_fold(linear, each) for each in _LINEAR_VARIANCES]
        *lines, self._kernel = run(together([*solves, self._by_fold(kernel, _KERNEL_VARIANCE)]))
        self._linear = np.array(lines)
        self.held_out = self._held_out()

    def _by_fold(self, feature_map: FeatureMap, variance: float) -> Steps[Floats]:
        """Each fold's coefficients."""
        rows, sample = self._rows, self._sample
        alpha = feature_map.spread / (variance * sample.evidence)
        trains = rows.holdout.folds[:, rows.holdout.part[sample.at]] == TRAINS
        label, weights = rows.labels.label[sample.at], sample.weight * np.ascontiguousarray(trains)
        thetas = yield from logistic_fits(feature_map, alpha, label, weights, _SOLVER)
        return np.array([*map(feature_map.coefficients, thetas)])

    def _expansion(self, coef: Floats) -> SmoothKernel:
        """Without the intercept."""
        kernel = self._nystrom
        return SmoothKernel(kernel.centres, kernel.whitening @ coef[:-1], kernel.gamma)

    def _held_out(self) -> Floats:
        """A row that no fold holds out gets the mean of them all."""
        backend, table, holdout = self._rows.backend, self._rows.table, self._rows.holdout
        held = holdout.folds == HELD_OUT
        held[:, ~held.any(axis=0)] = True
        mixes, mix_of_part = np.unique(held / held.sum(axis=0), return_inverse=True, axis=1)
        mix_of_row = mix_of_part.ravel()[holdout.part]
        scores = np.empty((len(self._linear) + 1, table.shape[0]))
        if (ready := self._rows.prepared) is not None:
            members = [
                *((ready.smooth, coef) for coef in self._linear),
                (ready.kernel, self._kernel),
            ]
            for line, (values, coef) in zip(scores, members, strict=True):
                each = backend.matrix(values).scores_of_each(mixes.T @ coef)
                line[:] = np.array(each)[mix_of_row, np.arange(len(line))]
            return scores
        for number, mix in enumerate(mixes.T):
            kernel, level = self._expansion(mix @ self._kernel), mix @ self._kernel[:, -1]
            for rows in blocks(table, np.flatnonzero(mix_of_row == number)):
                block = self._rows.smooth_at(rows)
                scores[:-1, rows] = backend.matrix(block).scores_of_each(mix @ self._linear)
                scores[-1, rows] = kernel.scores(backend, block) + level
        return scores

    def combined(self, weights: Floats) -> SmoothFunction:
        """The members' weighted sum, each as the mean of its folds."""
        linear, kernel = (
            weights[:-1] @ self._linear.mean(axis=1),
            weights[-1] * self._kernel.mean(axis=0),
        )
        linear[-1] += kernel[-1]
        kernels = self._expansion(kernel) if weights[-1] else None
        return SmoothFunction(self._sample.features, linear, kernels, self._mean)

    @cached_property
    def _mean(self) -> Floats:
        """Of the features over the whole table, so each side of the sample gets its true weight."""
        rows, sample = self._rows, self._sample
        labeled, unlabeled = (side.sum() for side in rows.sides)
        weight = sample.weight * np.where(rows.labels.label[sample.at] > 0, labeled, unlabeled)
        return rows.backend.matrix(sample.table).column_moments(weight)[0] / weight.sum()

    @property
    def linear(self) -> tuple[Floats, SmoothFunction]:
        """The held-out scores of the least penalised linear member, and its function."""
        which = len(self._linear) - 1
        return self.held_out[which], self.combined(np.eye(len(self.held_out))[which])

    def gains(self) -> Floats:
        """For each member, how much each column moves its score. The kernel's are not known."""
        terms, origin = (
            self._linear.mean(axis=1)[:, :-1] * self._spread,
            self._sample.features.origin,
        )
        return np.sqrt([np.bincount(origin, each**2) for each in (*terms, 0 * terms[0])])

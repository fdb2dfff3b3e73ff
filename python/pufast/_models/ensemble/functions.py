"""A fitted forest or ensemble, as functions of new rows. They are computed on the host."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pufast._backend import Backend, CpuBackend
from pufast._data.arrays import refuse_non_finite
from pufast._models.contributions import Contributions, Credit, of_linear
from pufast._models.ensemble.bins import Bins
from pufast._models.ensemble.features import SmoothFeatures
from pufast._models.ensemble.forest import BaggedForest
from pufast._models.expansion import KernelExpansion
from pufast._models.functions import DecisionFunction, capped
from pufast._models.integrated_gradients import of_kernels
from pufast._utils.typing import Array, Floats, Names, Positions, Table

_DOUBT = 0.02  # about one vote in fifty, which keeps a unanimous forest's log-odds finite
_BLOCK_ENTRIES = 2**20


def log_odds(shares: Floats) -> Floats:
    return np.log((shares + _DOUBT) / (1 + _DOUBT - shares))


def blocks(table: Table, rows: Positions) -> Iterator[Positions]:
    """The rows in pieces whose features are small beside a long table."""
    size = max(256, _BLOCK_ENTRIES * table.shape[0] // max(table.size, 1))
    return (rows[start : start + size] for start in range(0, len(rows), size))


class HostFunction(DecisionFunction):
    coded: ClassVar[bool] = True

    @abstractmethod
    def scores(self, host: Backend, table: Table) -> Floats:
        """Of a host table that holds no infinity."""

    def __call__(self, backend: Backend, table: Table, names: Names | None) -> Array:
        refuse_non_finite(backend, table, allow_nan=True, names=names)
        return backend.to_device(self.scores(CpuBackend(backend.threads), backend.to_host(table)))


@dataclass(frozen=True)
class ForestsFunction(HostFunction):
    """A weighted sum of the forests' log-odds."""

    bins: Bins
    forests: tuple[BaggedForest, ...]
    weights: Floats

    def scores(self, host: Backend, table: Table) -> Floats:
        bins, width = self.bins.of(table, host.threads), len(self.bins.columns)
        total = np.zeros(table.shape[0])
        for forest, weight in zip(self.forests, self.weights, strict=True):
            total += weight * log_odds(forest.shares(bins, width, host.threads))
        return total

    def contributions(self, host: Backend, table: Table, credit: Credit) -> Contributions:
        bins, width = self.bins.of(table, host.threads), len(self.bins.columns)
        total = Contributions(np.zeros((len(bins), width)), 0.0)
        for forest, weight in zip(self.forests, self.weights, strict=True):
            total += forest.contributions(bins, width, host.threads).through(log_odds).times(weight)
        terms = credit.of_columns(self.bins.columns).summed(total.terms)
        return Contributions(terms, total.constant)


@dataclass(frozen=True)
class SmoothKernel:
    """A weighted sum of kernels of the smooth features."""

    centres: Table
    coef: Floats
    gamma: float

    def scores(self, host: Backend, features: Table) -> Floats:
        return host.kernels.matvec(features, self.centres, self.coef, self.gamma, np.float64)


@dataclass(frozen=True)
class SmoothFunction(HostFunction):
    """A linear function of the smooth features, and perhaps a sum of kernels of them."""

    features: SmoothFeatures
    coef: Floats
    """With the intercept last."""
    kernel: SmoothKernel | None = None
    mean: Floats | None = None
    """Of the features in the training table. Old models lack it, and measure them from 0."""

    def scores(self, host: Backend, table: Table) -> Floats:
        scores = np.empty(table.shape[0])
        for rows in blocks(table, np.arange(len(scores))):
            block = self.features.of(host, table[rows[0] : rows[-1] + 1])
            scores[rows] = host.matrix(block).scores(self.coef)
            if self.kernel is not None:
                scores[rows] += self.kernel.scores(host, block)
        return scores

    def contributions(self, host: Backend, table: Table, credit: Credit) -> Contributions:
        features, credit = self.features.of(host, table), credit.of_columns(self.features.origin)
        mean = np.zeros(len(credit.origin)) if self.mean is None else self.mean
        found = of_linear(features, self.coef, mean, credit)
        if self.kernel is None:
            return found
        kernels = KernelExpansion(self.kernel.centres, self.kernel.coef, self.kernel.gamma, None)
        return found + of_kernels(features, kernels, mean, credit)


@dataclass(frozen=True)
class BlendFunction(HostFunction):
    """A weighted sum of functions that read categories as codes."""

    parts: tuple[DecisionFunction, ...]
    weights: Floats
    intercept: float
    importances: Floats
    """How much the score rests on each column, up to a factor."""
    ceiling: float | None = None
    """The log-odds at which the probability levels off, if it does so below 1."""

    def scores(self, host: Backend, table: Table) -> Floats:
        total = np.full(table.shape[0], self.intercept)
        for part, weight in zip(self.parts, self.weights, strict=True):
            if isinstance(part, HostFunction):
                total += weight * part.scores(host, table)
            else:
                total += weight * part(host, table, None)
        return total if self.ceiling is None else capped(np, total, self.ceiling)

    def contributions(self, host: Backend, table: Table, credit: Credit) -> Contributions:
        total, ceiling = credit.constant(table.shape[0], self.intercept), self.ceiling
        for part, weight in zip(self.parts, self.weights, strict=True):
            total += part.contributions(host, table, credit).times(weight)
        return total if ceiling is None else total.through(lambda z: capped(np, z, ceiling))


def importances_of_part(function: DecisionFunction) -> Floats:
    """Of a function that has them: a blend, or boosted trees."""
    return np.asarray(vars(function)["importances"], float)

"""Fitted models: each turns a table into scores, and holds only host data."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pufast._backend import Backend
from pufast._data.arrays import refuse_non_finite
from pufast._data.columns import fill_missing
from pufast._models.contributions import Contributions, Credit, of_linear
from pufast._models.expansion import KernelExpansion
from pufast._models.integrated_gradients import of_kernels
from pufast._models.nystrom import Nystrom
from pufast._utils.typing import Array, ArrayModule, Floats, Names, Table


class DecisionFunction(ABC):
    coded: ClassVar[bool] = False
    """Whether it reads the user's columns, with a category as its code, and not one-hot ones."""
    as_given: bool = False
    """Whether it gets the user's frame untouched, in place of a table."""

    @abstractmethod
    def __call__(self, backend: Backend, table: Table, names: Names | None) -> Array:
        """Each row's score. NaN is missing, and infinity an error that uses the column names."""

    def attributes(self, sign: float) -> dict[str, object]:
        """The public attributes of a classifier whose scores are ``sign`` times these."""
        return {}

    def contributions(self, host: Backend, table: Table, credit: Credit) -> Contributions:
        """The scores of a host table that holds no infinity, split among the columns."""
        raise ValueError(
            f"This model's score, a {type(self).__name__}, cannot be split among the columns. Fit "
            "one of pufast's own models, such as model='ensemble'."
        )


def overflow_in_row(row: int) -> ValueError:
    return ValueError(
        f"Row {row} of X has values so large that its score overflows. "
        "Write NaN where they stand for 'missing', or drop the row."
    )


def complete(backend: Backend, table: Table, fill: Floats, names: Names | None) -> Table:
    """The table itself if every value is finite, or else a copy with its gaps filled."""
    if bool(backend.xp.isfinite(backend.matrix(table).scores(np.zeros(len(fill) + 1))).all()):
        return table
    refuse_non_finite(backend, table, allow_nan=True, names=names)
    return fill_missing(backend, table, fill)


@dataclass(frozen=True)
class LinearFunction(DecisionFunction):
    coef: Floats
    """In the user's units, with the intercept last."""
    fill: Floats

    def attributes(self, sign: float) -> dict[str, object]:
        return {"coef_": sign * self.coef[None, :-1], "intercept_": sign * self.coef[-1:]}

    def __call__(self, backend: Backend, table: Table, names: Names | None) -> Array:
        scores = backend.matrix(table).scores(self.coef)
        if bool(backend.xp.isfinite(scores).all()):
            return scores
        scores = backend.matrix(complete(backend, table, self.fill, names)).scores(self.coef)
        finite = backend.xp.isfinite(scores)
        if not bool(finite.all()):
            raise overflow_in_row(int(finite.argmin()))
        return scores

    def contributions(self, host: Backend, table: Table, credit: Credit) -> Contributions:
        return of_linear(complete(host, table, self.fill, None), self.coef, self.fill, credit)


@dataclass(frozen=True)
class KernelFunction(DecisionFunction):
    """A linear score of Nyström features, which are never stored."""

    features: Nystrom
    coef: Floats
    """With the intercept last."""
    fill: Floats

    def attributes(self, sign: float) -> dict[str, object]:
        return {"gamma_": self.features.gamma}

    def __call__(self, backend: Backend, table: Table, names: Names | None) -> Array:
        table = complete(backend, table, self.fill, names)
        return self.features.scores(backend, table, self.coef[:-1]) + float(self.coef[-1])

    def contributions(self, host: Backend, table: Table, credit: Credit) -> Contributions:
        basis, level = self.features, float(self.coef[-1])
        coef = basis.whitening @ self.coef[:-1]
        kernels = KernelExpansion(basis.centres, coef, basis.gamma, basis.scale, level)
        return of_kernels(complete(host, table, self.fill, None), kernels, self.fill, credit)


@dataclass(frozen=True)
class SumFunction(DecisionFunction):
    parts: tuple[DecisionFunction, ...]

    def __call__(self, backend: Backend, table: Table, names: Names | None) -> Array:
        first, *others = (part(backend, table, names) for part in self.parts)
        return sum(others, start=first)


def capped(xp: ArrayModule, u: Array, ceiling: float) -> Array:
    """The log-odds of sigma(ceiling) sigma(u)."""
    return -xp.logaddexp(np.logaddexp(0.0, -ceiling) - u, -ceiling)


@dataclass(frozen=True)
class CappedFunction(DecisionFunction):
    """A probability that levels off below 1, at the log-odds ``ceiling``."""

    scorer: DecisionFunction
    """Named as in the model files."""
    ceiling: float

    def __call__(self, backend: Backend, table: Table, names: Names | None) -> Array:
        return capped(backend.xp, self.scorer(backend, table, names), self.ceiling)

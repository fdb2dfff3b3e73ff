"""Scores split into a term for each column and a constant, and the arithmetic on such splits.

Everything here is on the host.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import scipy.sparse

from pufast._utils.typing import Array, Floats, Positions, Table

Terms: TypeAlias = "Floats | scipy.sparse.csr_array"
"""A row for each row of a table."""

_SHORTEST_CHORD = 1e-6  # the slope of a shorter one would be mostly rounding


def as_dense(table: Table) -> Floats:
    return np.asarray(table if isinstance(table, np.ndarray) else table.toarray(), float)


def sparse_distances(table: Table, baseline: Floats, scale: Floats) -> scipy.sparse.csr_array:
    """Each row less the baseline, and then scaled."""
    ones, row = map(scipy.sparse.csr_array, (np.ones((table.shape[0], 1)), baseline[None]))
    return (scipy.sparse.csr_array(table) - ones @ row) @ scipy.sparse.diags_array(scale)


@dataclass(frozen=True)
class Contributions:
    """A row's score is the sum of its terms and the constant."""

    terms: Terms
    constant: float

    def __add__(self, other: "Contributions") -> "Contributions":
        return Contributions(self.terms + other.terms, self.constant + other.constant)

    def times(self, factor: float) -> "Contributions":
        return Contributions(factor * self.terms, factor * self.constant)

    def plus(self, shift: float) -> "Contributions":
        return Contributions(self.terms, self.constant + shift)

    def through(self, link: Callable[[Floats], Floats]) -> "Contributions":
        """Of a smooth, rising function of the score. A row's terms are all scaled alike."""
        start, run = np.array([self.constant]), self.terms.sum(axis=1)
        run[np.abs(run) < _SHORTEST_CHORD] = _SHORTEST_CHORD
        slopes = (link(start + run) - link(start)) / run
        terms = self.terms * slopes[:, None]
        if scipy.sparse.issparse(terms):
            terms = scipy.sparse.csr_array(terms)
        return Contributions(terms, float(link(start)[0]))


@dataclass(frozen=True)
class Credit:
    """Which column of the result gets the terms of each column that a function reads."""

    origin: Positions
    width: int
    """Of the result."""
    sparse: bool
    """Whether the result is."""
    centred: Array
    """A mask of the columns whose terms are measured from the mean. The others' are from 0, so
    that an empty cell has none."""

    def of_columns(self, columns: Positions) -> "Credit":
        """For another table, whose columns are made from these of the first."""
        return Credit(self.origin[columns], self.width, self.sparse, self.centred[columns])

    def baseline(self, mean: Floats) -> Floats:
        """The row from which terms are measured."""
        return np.where(self.centred, mean, 0.0)

    def constant(self, rows: int, score: float) -> Contributions:
        """Of a score that is the same for all."""
        zeros = scipy.sparse.csr_array if self.sparse else np.zeros
        return Contributions(zeros((rows, self.width)), score)

    @cached_property
    def _indicator(self) -> scipy.sparse.csr_array:
        size = len(self.origin)
        arrays = np.ones(size), self.origin, np.arange(size + 1)
        return scipy.sparse.csr_array(arrays, shape=(size, self.width))

    def summed(self, terms: Terms) -> Terms:
        """In the result's columns, and dense or sparse as it is."""
        if self.sparse:
            return scipy.sparse.csr_array(terms) @ self._indicator
        if np.array_equal(self.origin, np.arange(self.width)):
            return as_dense(terms)
        return as_dense(terms @ self._indicator)


def of_linear(table: Table, coef: Floats, mean: Floats, credit: Credit) -> Contributions:
    """Each slope times the distance from the baseline. ``coef`` has the intercept last."""
    slopes, baseline = coef[:-1], credit.baseline(mean)
    if isinstance(table, np.ndarray):
        terms = credit.summed((table - baseline) * slopes)
    elif credit.sparse:
        terms = credit.summed(sparse_distances(table, baseline, slopes))
    else:
        terms = credit.summed(scipy.sparse.csr_array(table) @ scipy.sparse.diags_array(slopes))
        terms -= credit.summed((slopes * baseline)[None])
    return Contributions(terms, float(slopes @ baseline + coef[-1]))

"""Many labels over a table on a cluster: fitted there, or on one sample that serves them all."""

import operator
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from pufast._data.folds import FEWEST, group_numbers
from pufast._data.pu_labels import PULabels
from pufast._data.training import TrainingData
from pufast._models.base import Model
from pufast._multilabel.problems import Problems
from pufast._utils.typing import Array, Floats, Positions
from pufast.dask._context import ClusterContext, Spread
from pufast.dask._groups import count_up_to, for_splits
from pufast.dask._rows import ClusterRows, apply, reduce
from pufast.dask._sample import Sample


def _totals(marks: Array, weight: Floats | None) -> Floats:
    return marks.sum(axis=0, dtype=float) if weight is None else weight @ marks


def _greatest(marks: Array, values: Floats) -> Floats:
    return (marks * values).max(axis=1)


@dataclass(frozen=True)
class ClusterProblems(Problems):
    """Its masks, weights and groups are on the cluster, and it keeps no positions."""

    marks: Array
    """A column for each label."""

    context_type = ClusterContext

    @classmethod
    def of(
        cls, spread: Spread, background: str, names: list[Hashable], marks: Array
    ) -> "ClusterProblems":
        table = spread.backend, spread.options, background, spread.raw()
        return cls(*table, names, [], spread.weight, spread.groups, marks)

    @property
    def shape_here(self) -> tuple[int, int]:
        return 0, self.raw.shape[1]

    def shares(self) -> list[float]:
        counts: Floats = reduce(_totals, operator.add, self.marks, None)
        return list((counts + 0.5) / (self.raw.shape[0] + 1))

    def mask(self, at: int) -> Array:
        return self.marks[:, at]

    @cached_property
    def _has_any(self) -> Array:
        return apply(np.any, self.marks, 1).array

    def has_enough(self, at: int) -> tuple[bool, bool]:
        rows, mask = self.rows(at), self.mask(at)
        units = cast(ClusterRows, mask).layout.positions() if self.groups is None else self.groups
        present = mask | True if self.weight is None else self.weight > 0
        among = slice(None) if rows is None else rows
        first, second = (
            count_up_to(FEWEST, units[among][(present & side)[among]]) for side in (mask, ~mask)
        )
        return first == FEWEST, second == FEWEST

    def _some_of(self, present: Array) -> Array:
        return cast(ClusterRows, present).layout.positions().array == int(present.argmax())

    def _groups_at(self, rows: Positions | None) -> Array | None:
        return for_splits(self.backend, super()._groups_at(rows))

    def labels_of(self, at: int) -> PULabels:
        return self._labels(self.mask(at), self.rows(at))

    def rarity(self) -> Array:
        """One over the size of each row's rarest label, or 0 if it has none."""
        totals: Floats = reduce(_totals, operator.add, self.marks, self.weight)
        return apply(_greatest, self.marks, 1 / np.where(totals > 0, totals, np.inf)).array


@dataclass(frozen=True)
class SampledProblems(Problems):
    on_cluster: ClusterProblems
    sample: Sample

    @classmethod
    def of(cls, whole: ClusterProblems, sample: Sample) -> "SampledProblems":
        groups = sample.of(whole.groups)
        return cls(
            whole.backend,
            whole.options,
            whole.background,
            sample.raw(),
            whole.names,
            [np.flatnonzero(column) for column in whole.marks[sample.rows].T],
            sample.weight(),
            None if groups is None else group_numbers(groups),
            whole,
            sample,
        )

    def shares(self) -> list[float]:
        return self.on_cluster.shares()

    def data(self, at: int) -> tuple[TrainingData, Model, Positions | None]:
        data, shared, rows = super().data(at)
        if not self.sample.is_whole:
            labels = self.sample.matched(data.labels, self.on_cluster.labels_of(at), self.rows(at))
            data = replace(data, labels=labels)
        return data, shared, rows

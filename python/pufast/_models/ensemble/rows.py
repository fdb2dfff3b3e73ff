"""The rows that an ensemble learns from, on the host."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral

import numpy as np

from pufast._backend import Backend, CpuBackend
from pufast._data.copies import copies_in_numbers
from pufast._data.folds import group_numbers
from pufast._data.pu_labels import PULabels
from pufast._data.training import TrainingData
from pufast._models.centres import draw_positions
from pufast._models.ensemble.bins import Bins
from pufast._models.ensemble.features import SmoothFeatures
from pufast._models.ensemble.holdout import Holdout
from pufast._models.ensemble.prepared import Prepared
from pufast._models.nystrom import Nystrom
from pufast._utils.typing import Array, Floats, Positions, Table

_MOST_LABELED, _UNLABELED_EACH, _FEWEST_UNLABELED = 20_000, 3, 2000
_CENTRES = 128
_MOST_PREPARED = 2**27  # entries


@dataclass(frozen=True)
class SmoothSample:
    """A sample of the rows in which each side weighs the same, as smooth features."""

    at: Positions
    weight: Floats
    evidence: int
    """How many rows' worth it holds."""
    features: SmoothFeatures
    table: Table


@dataclass(frozen=True)
class HostRows:
    backend: Backend
    table: Table
    """With a category as its code, and NaN for a missing value."""
    categorical: tuple[int, ...]
    labels: PULabels
    rows_per_weight: float
    groups: Array | None
    cv: int | list[tuple[Array, Array]]
    rng: np.random.Generator
    say: Callable[[str], None]
    """Is told of each step."""
    words: int = 0
    """How many of the last columns are words of free text."""
    prepared: Prepared | None = None

    @classmethod
    def of(cls, data: TrainingData, say: Callable[[str], None]) -> "HostRows":
        to_host, labels = data.backend.to_host, data.labels
        cv: int | list[tuple[Array, Array]]
        if isinstance(data.cv, Integral):
            cv = int(data.cv)
        else:
            cv = [(to_host(train), to_host(test)) for train, test in data.folds()]
        return cls(
            CpuBackend(data.backend.threads),
            to_host(data.table.coded),
            data.table.categorical,
            labels.on_host(data.backend),
            labels.rows_per_weight,
            data.groups,
            cv,
            data.rng,
            say,
            data.table.words,
        )

    @cached_property
    def units(self) -> Positions | None:
        """A number that rows share if they are held out together: a group, or a row's copies."""
        if self.groups is not None:
            return group_numbers(self.groups)
        copies = copies_in_numbers(self.backend, self.table, self.labels)
        return None if copies is None else copies.units

    @cached_property
    def holdout(self) -> Holdout:
        if isinstance(self.cv, int):
            return Holdout.deal(self.labels, self.units, self.cv, self.rng)
        return Holdout.of_splits(self.cv)

    @cached_property
    def distinct_labeled(self) -> int:
        """How many labeled rows there are, if copies count once."""
        labeled = self.labels.present()[0]
        if self.units is None or self.groups is not None:
            return int(labeled.sum())
        return len(np.unique(self.units[labeled]))

    @property
    def sides(self) -> tuple[Floats, Floats]:
        """Each row's weight as a labeled row, and as an unlabeled one."""
        return self.labels.weighted(self.labels.label), self.labels.weighted(1 - self.labels.label)

    @cached_property
    def smooth_sample(self) -> SmoothSample:
        labeled = min(self.distinct_labeled, _MOST_LABELED)
        counts = _MOST_LABELED, max(_UNLABELED_EACH * labeled, _FEWEST_UNLABELED)
        drawn = [
            draw_positions(self.backend, len(side), count, self.rng, side)
            for side, count in zip(self.sides, counts, strict=True)
        ]
        at = np.concatenate([rows for rows, _ in drawn])
        order = np.argsort(at)
        weight = np.concatenate([mass / mass.sum() for _, mass in drawn])[order]
        if self.prepared is None:
            table = self.table[at[order]]
            features = SmoothFeatures.fit(table, self.categorical, self.words)
            table = features.of(self.backend, table)
        else:
            features, table = self.prepared.features, self.prepared.smooth[at[order]]
        table = self.backend.pack_if_sparse(table)
        return SmoothSample(at[order], weight, 2 * labeled, features, table)

    def with_rng(self, rng: np.random.Generator) -> "HostRows":
        """The same folds and sample, for a fit that is to make its own further draws."""
        twin = replace(self, rng=rng)
        vars(twin).update(units=self.units, holdout=self.holdout, smooth_sample=self.smooth_sample)
        return twin

    def smooth_at(self, rows: Positions) -> Table:
        """The smooth features of some rows."""
        if self.prepared is not None:
            return self.prepared.smooth[rows]
        return self.smooth_sample.features.of(self.backend, self.table[rows])

    def binned(self) -> tuple[Bins, Array]:
        if self.prepared is not None:
            return self.prepared.bins, self.prepared.binned
        present, threads = (
            np.flatnonzero(np.logical_or(*self.labels.present())),
            self.backend.threads,
        )
        bins = Bins.find(self.table, present, self.rng, threads)
        return bins, bins.of(self.table, threads)

    def nystrom(self) -> Nystrom:
        if self.prepared is not None:
            return self.prepared.nystrom
        sample = self.smooth_sample
        return Nystrom.fit(
            self.backend,
            sample.table,
            gamma=None,
            n_components=_CENTRES,
            rng=self.rng,
            weight=sample.weight,
        )

    def prepare(self) -> Prepared | None:
        """None for a table so long that each fit had better make its own, block by block."""
        if self.table.size + _CENTRES * self.table.shape[0] > _MOST_PREPARED:
            return None
        features, nystrom = self.smooth_sample.features, self.nystrom()
        smooth = self.backend.pack_if_sparse(features.of(self.backend, self.table))
        kernel = nystrom.features(self.backend, smooth)
        return Prepared(*self.binned(), features, smooth, nystrom, kernel)

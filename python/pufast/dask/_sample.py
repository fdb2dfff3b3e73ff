"""The weighted sample of a long table that a forest or an ensemble is fitted on, at the client.

Unlabeled rows that resemble the labeled ones say most about the boundary and the prior. A small
forest finds them, and they are drawn more often. Each row then weighs as much as all those that it
stands for, so every weighted mean is the whole table's.
"""

import math
import pickle
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from scipy.special import expit

from pufast._backend import Backend
from pufast._classifiers.wpu import WPUClassifier
from pufast._data.arrays import refuse_non_finite
from pufast._data.frames import rows_of
from pufast._data.labels import Classes
from pufast._data.params import check_rng
from pufast._data.pu_labels import PULabels
from pufast._data.table import InputTable, RawTable
from pufast._data.training import TrainingData
from pufast._fit.context import FitContext
from pufast._fit.typing import TextColumns
from pufast._models.centres import draw_positions
from pufast._utils.typing import Array, Floats, Positions
from pufast._utils.warn import kept_back
from pufast.dask._blocks import Block
from pufast.dask._context import Spread
from pufast.dask._predict import for_workers
from pufast.dask._rows import apply

_LABELED_ROWS, _UNLABELED_ROWS = 50_000, 250_000
_MOST_LABELS = 5  # any more share the labeled rows of so many
_PILOT_LABELED, _PILOT_UNLABELED, _PILOT_TREES = 10_000, 40_000, 16


@dataclass(frozen=True)
class SampledLabels(PULabels):
    """Their weights count the table's rows, and so overstate what the sample knows."""

    evidence: float

    @property
    def rows_per_weight(self) -> float:
        return self.evidence

    def reweighted(self, factor: Array) -> "SampledLabels":
        return replace(self, weight=self.weighted(factor))

    def on_host(self, backend: Backend) -> "SampledLabels":
        return self


def _chance_of_label(block: Block, wanted: Array, pickled: bytes, shift: float) -> Floats:
    """A row that counts for nothing may hold what the model refuses."""
    chance = np.zeros(len(wanted))
    if wanted.any():
        rows = block if wanted.all() else rows_of(block, np.flatnonzero(wanted))
        with kept_back([]):
            chance[wanted] = expit(pickle.loads(pickled).decision_function(rows) + shift)
    return chance


def _pilot(spread: Spread, weight: Array, favour: Array, rng: np.random.Generator) -> Array:
    """About how likely each row is to be labeled."""
    backend, reading, labeled = spread.backend, spread.options.reading, favour > 0
    sides = (weight * favour, _PILOT_LABELED), (weight * ~labeled, _PILOT_UNLABELED)
    first, second = (draw_positions(backend, len(side), n, rng, side)[0] for side, n in sides)
    rows = np.sort(np.concatenate([first, second]))
    forest = WPUClassifier(
        label_frequency=1.0,
        weighted=False,
        model="forest",
        model_params={"n_estimators": _PILOT_TREES},
        text="auto" if reading.text is None else cast(TextColumns, reading.text),
        missing="auto" if reading.missing is None else list(reading.missing),
        n_jobs=spread.options.n_jobs,
        random_state=int(rng.integers(2**31 - 1)),
    )
    with kept_back([]):  # the fit itself will say what there is to say of the table
        forest.fit(spread.table.at(rows), np.isin(rows, first))
    odds = float(weight[labeled].sum()) / float(weight[~labeled].sum())
    given = weight > 0, for_workers(forest), math.log(odds * len(second) / len(first))
    return apply(_chance_of_label, spread.table.given, *given, meta=np.empty(0)).held().array


def _mean_repeats(weight: Floats, repeats: Floats) -> float:
    return float(weight @ repeats / weight.sum())


@dataclass(frozen=True)
class Sample:
    spread: Spread
    rng: np.random.Generator
    rows: Positions
    """Rising."""
    repeats: Floats | None = None
    """How many of the table's rows each stands for. None if they are all here."""
    noise: float = 1.0
    """By how much drawing the unlabeled rows multiplies the variance that the labeled ones give."""

    @classmethod
    def draw(cls, spread: Spread, favour: Array, labels: int) -> "Sample":
        backend, rng = spread.backend, check_rng(spread.options.random_state)
        size, most = spread.table.shape[0], _LABELED_ROWS * min(labels, _MOST_LABELS)
        if size <= most + _UNLABELED_ROWS:
            return cls(spread, rng, np.arange(size))
        weight = backend.full(favour, 1.0) if spread.weight is None else spread.weight
        of_labeled, of_others, chance = weight * favour, weight * (favour == 0), 0 * weight
        if (of_others > 0).sum() > _UNLABELED_ROWS and of_labeled.any():
            chance = _pilot(spread, weight, favour, rng)
            of_others *= chance + of_others @ chance / of_others.sum()  # half are drawn evenly
        drawn = []
        for side, count in (of_labeled, most), (of_others, _UNLABELED_ROWS):
            if side.any():
                rows, mass = draw_positions(backend, size, count, rng, side)
                drawn.append((rows, mass / side[rows]))
        rows, repeats = map(np.concatenate, zip(*drawn, strict=True))
        mass, labeled = repeats * weight[rows], favour[rows] > 0
        noise = 1.0
        if labeled.any():
            of_all = _mean_repeats(mass * (labeled - chance[rows]) ** 2, repeats)
            noise = max(noise, of_all / _mean_repeats(mass * labeled, repeats))
        order = np.argsort(rows)
        return cls(spread, rng, rows[order], repeats[order], noise)

    @property
    def is_whole(self) -> bool:
        return self.repeats is None

    def of(self, values: Array | None) -> Array | None:
        """The sample's entries of something on the cluster."""
        return None if values is None else values[self.rows]

    def weight(self) -> Floats | None:
        own = self.of(self.spread.weight)
        return own if self.repeats is None else self.repeats * (1.0 if own is None else own)

    def raw(self) -> RawTable:
        """It is encoded without the repeats.

        With them, a category that one unlabeled row has would be common, and one that a labeled row
        has would be rare. That would give the label away.
        """
        spread = self.spread
        raw = RawTable.read(spread.backend, spread.table.at(self.rows), spread.options.reading)
        own = self.of(spread.weight)
        return replace(raw, encode=lambda labels: raw.encode(PULabels(labels.label, own, True)))

    def matched(
        self, labels: PULabels, whole: PULabels, among: Positions | None = None
    ) -> PULabels:
        """The labels of the sample, or of these rows of it, with the totals of the ``whole``."""
        if self.repeats is None:
            return labels
        label, repeats = labels.label, self.repeats if among is None else self.repeats[among]
        factors = whole.labeled / labels.labeled, whole.unlabeled / labels.unlabeled
        weight = labels.weighted(np.where(label > 0, *factors))
        evidence = whole.rows_per_weight / (self.noise * _mean_repeats(weight * label, repeats))
        return SampledLabels(label, weight, labels.censoring, evidence)

    def context(self, whole: PULabels, classes: Classes) -> FitContext:
        backend, options, groups = self.spread.backend, self.spread.options, self.spread.groups
        labels = PULabels(whole.label[self.rows], self.weight(), whole.censoring)
        labels = self.matched(labels, whole)
        table = InputTable(backend, self.raw(), labels)
        data = TrainingData(backend, table, labels, classes, self.of(groups), options.cv, self.rng)
        return FitContext.of(data, options)


@contextmanager
def sampled(spread: Spread, favour: Array, labels: int = 1) -> Iterator[Sample]:
    """All of a short table. A labeled row's chance follows ``favour``, which is 0 for the others.

    An error that names a row is put right, since the sample numbers its rows anew.
    """
    sample, table = None, spread.table
    try:
        yield (sample := Sample.draw(spread, favour, labels))
    except ValueError as error:
        if (sample and sample.is_whole) or not re.search(r"[Rr]ow \d", str(error)):
            raise
        if not table.mixed:
            names = getattr(table.header, "columns", None)
            refuse_non_finite(spread.backend, table.numbers(), allow_nan=True, names=names)
        raise ValueError(f"{error} Rows are counted within a sample or a partition.") from None

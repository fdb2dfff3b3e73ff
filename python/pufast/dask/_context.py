"""One fit's data on a cluster, and the bounded part of it that the prior is estimated on."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from pufast._backend import Backend
from pufast._backend.remote import collect
from pufast._data.arrays import as_weights
from pufast._data.encoder import Encoder
from pufast._data.params import check_rng
from pufast._data.pu_labels import PULabels
from pufast._fit.context import FitContext, FitOptions
from pufast._models.centres import draw_positions
from pufast._models.feature_map import FeatureMap
from pufast._utils.typing import Table
from pufast.dask._encoding import learn_encoder, one_hot
from pufast.dask._labels import read_labels
from pufast.dask._reading import Input

_WHOLE_ROWS = 200_000  # up to here the prior is estimated on every row
_LABELED_ROWS, _UNLABELED_ROWS = 25_000, 100_000
# Where labeled rows are rare the hidden positives may be too, so more unlabeled rows are drawn.
_ENOUGH_LABELED, _MOST_UNLABELED_ROWS = 4000, 1_000_000


class ClusterContext(FitContext):
    def __init__(
        self, backend: Backend, settings: FitOptions, table: Input, y: Any, sample_weight: Any
    ) -> None:
        self.backend, self.settings, self.control = backend, settings, settings.control
        self.given, self.names = table.header, getattr(table.header, "columns", None)
        self.rng, self.groups = check_rng(settings.random_state), None
        self._input, self.shape = table, table.shape
        self.classes, label = read_labels(table, y, settings.pos_label)
        weight = None if sample_weight is None else table.vector(sample_weight, "sample_weight")
        weight = as_weights(backend, weight, self.shape[0])
        self.sample = PULabels(label, weight, settings.scenario == "censoring")

    @cached_property
    def _repeats(self) -> Any:
        weight = self.sample.weight
        return None if weight is None else weight * self.sample.rows_per_weight

    @cached_property
    def encoder(self) -> Encoder | None:
        return learn_encoder(self._input, self._repeats) if self._input.mixed else None

    @cached_property
    def _raw(self) -> Table:
        if self.encoder is None:
            return self._input.numbers()
        return one_hot(self._input, self._repeats, self.encoder)

    def bring_here(self) -> None:
        """Moves all the rows to the client, for a method that would draw them all anyway."""
        self._raw, sample = collect(self._raw), self.sample
        self.sample = PULabels(collect(sample.label), collect(sample.weight), sample.censoring)

    def local_sample(self) -> FitContext:
        sample, size = self.sample, self.shape[0]
        if size <= _WHOLE_ROWS:
            return _Drawn(self, np.arange(size), collect(sample.weight))
        sides = sample.weighted(sample.label), sample.weighted(1 - sample.label)
        sizes = [int((side > 0).sum()) for side in sides]
        more = min(_ENOUGH_LABELED * size // sizes[0], _MOST_UNLABELED_ROWS)
        counts, drawn = (_LABELED_ROWS, max(_UNLABELED_ROWS, more)), []
        totals = sample.labeled, sample.unlabeled
        for side, count, total, present in zip(sides, counts, totals, sizes, strict=True):
            rows, mass = draw_positions(self.backend, size, count, self.rng, side)
            drawn.append((rows, mass * (total / present / mass.mean())))  # no more evidence each
        rows, mass = map(np.concatenate, zip(*drawn, strict=True))
        order = np.argsort(rows)
        return _Drawn(self, rows[order], None if sample.weight is None else mass[order])


class _Drawn(FitContext):
    """Some rows of a task, on the client, with the whole task's columns and features."""

    def __init__(self, whole: FitContext, rows: Any, weight: Any) -> None:
        self.backend, self.settings, self.control = whole.backend, whole.settings, whole.control
        self.given, self.rng, self.groups = None, whole.rng, None
        self._whole, self._rows, self.shape = whole, rows, (len(rows), whole.shape[1])
        self.sample = PULabels(whole.sample.label[rows], weight, whole.sample.censoring)
        self._surveyed = whole.table[rows], whole.columns

    @cached_property
    def feature_map(self) -> FeatureMap:
        return replace(
            self._whole.feature_map, design=self._whole.feature_map.design.take(self._rows)
        )

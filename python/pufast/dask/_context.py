"""One fit's data on a cluster, and the bounded part of it that the prior is estimated on."""

from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from pufast._data.arrays import as_weights
from pufast._data.folds import group_effect, one_per_group
from pufast._data.labels import Classes
from pufast._data.params import check_rng
from pufast._data.pu_labels import PULabels
from pufast._data.reading import Value
from pufast._data.table import Encoded, InputTable, RawTable
from pufast._data.training import TrainingData
from pufast._fit.context import FitContext
from pufast._fit.options import FitOptions
from pufast._models.centres import draw_positions
from pufast._utils.typing import Array, Given, Positions
from pufast.dask._backend import ClusterBackend
from pufast.dask._encoding import learn_encoder, one_hot
from pufast.dask._groups import effect_of, for_splits, read_groups
from pufast.dask._reading import Input
from pufast.dask._rows import ClusterRows, apply

_WHOLE_ROWS = 200_000  # up to here the prior is estimated on every row
_LABELED_ROWS, _UNLABELED_ROWS = 25_000, 100_000
# Where labeled rows are rare the hidden positives may be too, so more unlabeled rows are drawn.
_ENOUGH_LABELED, _MOST_UNLABELED_ROWS = 4000, 1_000_000


def _encode(table: Input, missing: tuple[Value, ...], labels: PULabels) -> Encoded:
    """Trees are grown on the client, so a cluster has no need of the coded form."""
    repeats = None if labels.weight is None else labels.weight * labels.rows_per_weight
    encoder = learn_encoder(table, repeats, missing) if table.mixed else None
    numbers = table.numbers if encoder is None else partial(one_hot, table, repeats, encoder)
    return Encoded(encoder, numbers, numbers)


@dataclass(frozen=True)
class Spread:
    """A table on a cluster, with the weights and the groups of its rows."""

    backend: ClusterBackend
    options: FitOptions
    table: Input
    weight: Array | None
    groups: Array | None

    @classmethod
    def read(
        cls,
        backend: ClusterBackend,
        options: FitOptions,
        table: Input,
        sample_weight: Given,
        groups: Given,
    ) -> "Spread":
        weight = None if sample_weight is None else table.vector(sample_weight, "sample_weight")
        weight = as_weights(backend, weight, table.shape[0])
        return cls(backend, options, table, weight, read_groups(table, groups))

    def raw(self) -> RawTable:
        table, reading = self.table, self.options.reading
        encode = partial(_encode, table, reading.missing or ())
        return RawTable(table.header, table.shape, encode, None, reading)

    def context(self, labels: PULabels, classes: Classes) -> FitContext:
        backend, options, rng = self.backend, self.options, check_rng(self.options.random_state)
        table, groups = InputTable(backend, self.raw(), labels), for_splits(backend, self.groups)
        data = TrainingData(backend, table, labels, classes, groups, options.cv, rng)
        return ClusterContext.of(data, options)


class ClusterContext(FitContext):
    def label_effect(self) -> float:
        backend, labels, groups = self.backend, self.labels, self.dependent
        if groups is not None and backend.is_spread(groups):
            return effect_of(groups, labels.weighted(labels.label - labels.labeled / labels.total))
        return group_effect(
            backend, groups, *map(backend.collect, (labels.label, self.row_weights))
        )

    def one_per_group(self, groups: Array) -> Array:
        """Among the rows of a sample, if the table is long."""
        rows, labels = self._drawn()
        kept = rows[one_per_group(self.backend, labels, groups[rows], self.rng) > 0]
        positions = cast(ClusterRows, self.labels.label).layout.positions()
        return apply(np.isin, positions, kept).array.astype(float)

    def _drawn(self) -> tuple[Positions, PULabels]:
        """The rising positions of a bounded number of rows, and their labels on the client."""
        labels, size, collect = self.labels, self.table.shape[0], self.backend.collect
        if size <= _WHOLE_ROWS:
            weight = None if labels.weight is None else collect(labels.weight)
            return np.arange(size), PULabels(collect(labels.label), weight, labels.censoring)
        sides = labels.weighted(labels.label), labels.weighted(1 - labels.label)
        sizes = [int((side > 0).sum()) for side in sides]
        more = min(_ENOUGH_LABELED * size // sizes[0], _MOST_UNLABELED_ROWS)
        counts, drawn = (_LABELED_ROWS, max(_UNLABELED_ROWS, more)), []
        totals = labels.labeled, labels.unlabeled
        for side, count, total, present in zip(sides, counts, totals, sizes, strict=True):
            rows, mass = draw_positions(self.backend, size, count, self.rng, side)
            drawn.append((rows, mass * (total / present / mass.mean())))  # no more evidence each
        rows, mass = map(np.concatenate, zip(*drawn, strict=True))
        order = np.argsort(rows)
        rows, weight = rows[order], None if labels.weight is None else mass[order]
        return rows, PULabels(labels.label[rows], weight, labels.censoring)

    def local_sample(self) -> FitContext:
        """Some rows, on the client, with the whole table's column statistics and features."""
        rows, labels = self._drawn()
        table, groups = self.table.take(rows, labels), self.groups
        groups = None if groups is None else groups[rows]
        data = replace(self.model.data, table=table, labels=labels, groups=groups)
        drawn = FitContext.of(data, self.options, self.report)
        drawn.coefficient_model.share_features(self.coefficient_model, rows)
        return drawn

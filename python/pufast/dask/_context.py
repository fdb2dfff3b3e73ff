"""One fit's data on a cluster, and the bounded part of it that the prior is estimated on."""

from dataclasses import replace
from functools import partial

import numpy as np

from pufast._data.arrays import as_weights
from pufast._data.params import check_rng
from pufast._data.pu_labels import PULabels
from pufast._data.reading import Value
from pufast._data.table import Encoded, InputTable, RawTable
from pufast._data.training import TrainingData
from pufast._fit.context import FitContext
from pufast._fit.options import FitOptions
from pufast._models.centres import draw_positions
from pufast._utils.typing import Array, Given
from pufast.dask._backend import ClusterBackend
from pufast.dask._encoding import learn_encoder, one_hot
from pufast.dask._labels import read_labels
from pufast.dask._reading import Input

_WHOLE_ROWS = 200_000  # up to here the prior is estimated on every row
_LABELED_ROWS, _UNLABELED_ROWS = 25_000, 100_000
# Where labeled rows are rare the hidden positives may be too, so more unlabeled rows are drawn.
_ENOUGH_LABELED, _MOST_UNLABELED_ROWS = 4000, 1_000_000


def _encode(table: Input, missing: tuple[Value, ...], labels: PULabels) -> Encoded:
    """A cluster has no trees, and so no need of the coded form."""
    repeats = None if labels.weight is None else labels.weight * labels.rows_per_weight
    encoder = learn_encoder(table, repeats, missing) if table.mixed else None
    numbers = table.numbers if encoder is None else partial(one_hot, table, repeats, encoder)
    return Encoded(encoder, numbers, numbers)


def read_context(
    backend: ClusterBackend,
    options: FitOptions,
    table: Input,
    y: Given,
    sample_weight: Given,
    most_here: int,
) -> FitContext:
    """A table of up to ``most_here`` rows is brought to the client."""
    rng = check_rng(options.random_state)
    encode = partial(_encode, table, options.reading.missing or ())
    raw = RawTable(table.header, table.shape, encode, None, options.reading)
    classes, label = read_labels(table, y, options.pos_label)
    weight = None if sample_weight is None else table.vector(sample_weight, "sample_weight")
    weight = as_weights(backend, weight, table.shape[0])
    labels = PULabels(label, weight, options.scenario == "censoring")
    if table.shape[0] <= most_here:
        encoded = raw.encode(labels)
        values = backend.collect(encoded.one_hot())
        raw = replace(raw, encode=lambda _: replace(encoded, one_hot=lambda: values))
        labels = PULabels(backend.collect(label), backend.collect(weight), labels.censoring)
    data = TrainingData(
        backend, InputTable(backend, raw, labels), labels, classes, None, options.cv, rng
    )
    return ClusterContext.of(data, options)


class ClusterContext(FitContext):
    def local_sample(self) -> FitContext:
        labels, size = self.labels, self.table.shape[0]
        if size <= _WHOLE_ROWS:
            weight = None if labels.weight is None else self.backend.collect(labels.weight)
            return self._at(np.arange(size), weight)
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
        return self._at(rows[order], None if labels.weight is None else mass[order])

    def _at(self, rows: Array, weight: Array | None) -> FitContext:
        """These rows, on the client, with the whole table's column statistics and features."""
        labels = PULabels(self.labels.label[rows], weight, self.labels.censoring)
        table = self.table.take(rows, labels)
        drawn = FitContext.of(
            replace(self.model.data, table=table, labels=labels), self.options, self.report
        )
        drawn.coefficient_model.share_features(self.coefficient_model, rows)
        return drawn

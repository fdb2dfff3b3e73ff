"""The checked rows that one fit learns from."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from pufast._backend import Backend
from pufast._data import folds
from pufast._data.labels import Classes
from pufast._data.pu_labels import PULabels
from pufast._data.table import InputTable
from pufast._utils.typing import Array


@dataclass(frozen=True)
class TrainingData:
    backend: Backend
    table: InputTable
    labels: PULabels
    classes: Classes
    groups: Array | None
    """On the host."""
    cv: object
    """A number of folds, a splitter or a list of splits."""
    rng: np.random.Generator

    def folds(self) -> Iterator[tuple[Array, Array]]:
        """Masks of each fold's training rows and held-out rows. Each call deals them anew."""
        given = self.table.raw.given
        return folds.split(self.backend, self.labels, self.cv, given, self.groups, self.rng)

    def folds_among(self, rows: Array | slice) -> list[tuple[Array, Array]]:
        """The folds of these rows. Of a long table no others are dealt, if ``cv`` allows it."""
        labels, short = self.labels, self.table.shape[0] <= folds.DEALT_ROWS
        if short or self.groups is not None or not isinstance(self.cv, Integral):
            return [(train[rows], test[rows]) for train, test in self.folds()]
        weight = None if labels.weight is None else labels.weight[rows]
        drawn = PULabels(labels.label[rows], weight, labels.censoring)
        return list(folds.split(self.backend, drawn, self.cv, None, None, self.rng))

    def standard_error(self, values: Array, rows: Array | slice = slice(None)) -> float:
        """Of the sum of weighted, held-out differences between two models, at these rows.

        The rows of a group count as one. Otherwise a weight of 3 is three independent rows, if the
        weights are repeats.
        """
        to_host, weight = self.backend.to_host, self.labels.weight
        values = to_host(values)
        if self.groups is not None:
            among = rows if isinstance(rows, slice) else to_host(rows)
            values = np.bincount(folds.group_numbers(self.groups)[among], values)
        elif weight is not None and self.labels.rows_per_weight == 1:
            values = values / np.sqrt(np.maximum(to_host(weight[rows]), 1.0))
        return float(np.linalg.norm(values))

"""The checked rows that one fit learns from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral

import numpy as np
import scipy.sparse

from pufast._backend import Backend
from pufast._data import folds
from pufast._data.copies import Copies, find_copies
from pufast._data.labels import Classes
from pufast._data.leaks import warn_of_leaks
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
    """On the host, but for those of a long table on a cluster."""
    cv: object
    """A number of folds, a splitter or a list of splits."""
    rng: np.random.Generator
    origin: "TrainingData | None" = field(default=None, kw_only=True)
    """The same rows in the user's own columns, which say what rows are copies."""
    leaks_in: "Callable[[], TrainingData] | None" = field(default=None, kw_only=True)
    """The rows in which to look for a leak, if these are too select to show one."""

    @cached_property
    def _copies(self) -> Copies | None:
        """None beside groups or a splitter, since those are the user's word on how to split."""
        if self.groups is not None or not isinstance(self.cv, Integral):
            return None
        if self.origin is not None:
            return self.origin._copies  # noqa: SLF001
        return find_copies(self.backend, self.table, self.labels)

    @property
    def units(self) -> Array | None:
        """What rows share if every split keeps them together: a group, or being copies."""
        return self.groups if self._copies is None else self._copies.units

    @property
    def dependent(self) -> Array | None:
        """What rows share if they are not separate evidence: a group, or being one record."""
        return self.units if self._copies is None or self._copies.repeats else None

    def warn_of_leaks(self) -> None:
        """Unless the rows are on a GPU or a cluster."""
        table = self.table
        if self.backend.name != "cpu" or self.backend.is_spread(self.labels.label):
            return
        if self.leaks_in is not None:
            self.leaks_in().warn_of_leaks()
        elif table.raw.mixed is not None:
            if not warn_of_leaks(table.raw.mixed, self.labels, table.names) and table.words:
                assert table.encoder is not None
                names = np.array(table.encoder.names, object)[table.encoder.is_word(coded=False)]
                present = scipy.sparse.csr_matrix(table.coded[:, -table.words :]).sign()
                warn_of_leaks(present, self.labels, tuple(names))
        else:
            warn_of_leaks(table.one_hot, self.labels, table.encoded_names)

    def folds(self) -> Iterator[tuple[Array, Array]]:
        """Masks of each fold's training rows and held-out rows. Each call deals them anew."""
        given = self.table.raw.given
        return folds.split(self.backend, self.labels, self.cv, given, self.units, self.rng)

    def folds_among(self, rows: Array | slice) -> list[tuple[Array, Array]]:
        """The folds of these rows. Of a long table no others are dealt, if ``cv`` allows it."""
        labels, units, short = self.labels, self.units, self.table.shape[0] <= folds.DEALT_ROWS
        units_here = units is not None and not self.backend.is_spread(units)
        if short or units_here or not isinstance(self.cv, Integral):
            return [(train[rows], test[rows]) for train, test in self.folds()]
        weight = None if labels.weight is None else labels.weight[rows]
        drawn = PULabels(labels.label[rows], weight, labels.censoring)
        units = None if units is None else units[rows]
        return list(folds.split(self.backend, drawn, self.cv, None, units, self.rng))

    def standard_error(self, values: Array, rows: Array | slice = slice(None)) -> float:
        """Of the sum of weighted, held-out differences between two models, at these rows.

        The rows of a group count as one. Otherwise a weight of 3 is three independent rows, if the
        weights are repeats.
        """
        to_host, weight = self.backend.to_host, self.labels.weight
        values = to_host(values)
        if self.dependent is not None:
            among = rows if isinstance(rows, slice) else to_host(rows)
            values = np.bincount(folds.group_numbers(self.dependent[among]), values)
        elif weight is not None and self.labels.rows_per_weight == 1:
            values = values / np.sqrt(np.maximum(to_host(weight[rows]), 1.0))
        return float(np.linalg.norm(values))

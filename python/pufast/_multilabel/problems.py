"""A table and its labels, as one PU problem for each label."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import ClassVar

import numpy as np
from sklearn.model_selection import check_cv

from pufast._backend import Backend
from pufast._data.arrays import as_weights
from pufast._data.folds import FEWEST, check_groups, group_numbers, masks_of
from pufast._data.frames import refuse_repeated_names
from pufast._data.label_table import label_names, labeled_positions
from pufast._data.labels import Classes
from pufast._data.params import check_rng
from pufast._data.pu_labels import PULabels
from pufast._data.table import InputTable, RawTable
from pufast._data.training import TrainingData
from pufast._fit.context import FitContext
from pufast._fit.options import FitOptions
from pufast._fit.typing import Folds, Splitter
from pufast._models.base import Model
from pufast._utils.typing import Array, Floats, Given, Positions

BACKGROUNDS = ("all", "unlabeled", "labeled")
_UNSPLIT = (
    "A split of cv has no known positive, or no unlabeled row, for {}. Use a splitter that "
    "stratifies, or give cv a number of folds."
)
_CLASSES = Classes(np.array([0, 1]), 1)


@dataclass(frozen=True)
class Problems:
    backend: Backend
    options: FitOptions
    background: str
    raw: RawTable
    names: list[Hashable]
    labeled: list[Positions]
    """Each label's known positives."""
    weight: Floats | None
    groups: Array | None

    context_type: ClassVar[type[FitContext]] = FitContext

    @classmethod
    def read(
        cls,
        backend: Backend,
        options: FitOptions,
        background: str,
        X: Given,
        Y: Given,
        sample_weight: Given,
        groups: Given,
    ) -> "Problems":
        options.model_type.check_device(backend)
        refuse_repeated_names(getattr(X, "columns", None))
        raw = RawTable.read(backend, X, options.reading)
        labeled = labeled_positions(backend, Y, raw.shape[0], options.pos_label)
        weight = as_weights(backend, sample_weight, raw.shape[0])
        groups = check_groups(backend, groups, raw.shape[0])
        return cls(
            backend,
            options,
            background,
            raw,
            label_names(Y, len(labeled)),
            labeled,
            None if weight is None else backend.to_host(weight),
            None if groups is None else group_numbers(groups),
        )

    @property
    def shape_here(self) -> tuple[int, int]:
        """Of the table, without any rows that are on a cluster."""
        return self.raw.shape

    def shares(self) -> list[float]:
        """Each label's share of labeled rows, kept from 0 and 1."""
        return [(len(rows) + 0.5) / (self.raw.shape[0] + 1) for rows in self.labeled]

    def mask(self, at: int) -> Array:
        """Of one label's known positives."""
        mask = np.zeros(self.raw.shape[0], bool)
        mask[self.labeled[at]] = True
        return mask

    @cached_property
    def _has_any(self) -> Array:
        return np.bincount(np.concatenate(self.labeled), minlength=self.raw.shape[0]) > 0

    def rows(self, at: int) -> Positions | None:
        """Those that a label's fit learns from, or None for all."""
        if self.background == "all":
            return None
        kept = self._has_any if self.background == "labeled" else ~self._has_any | self.mask(at)
        return None if kept.all() else np.flatnonzero(kept)

    def _sides(self, at: int) -> tuple[Array, Array]:
        """Masks of the known positives, and of the unlabeled rows, that its fit learns from."""
        rows, mask = self.rows(at), self.mask(at)
        kept = np.ones(len(mask), bool) if self.weight is None else self.weight > 0
        if rows is not None:
            kept &= np.bincount(rows, minlength=len(mask)) > 0
        return kept & mask, kept & ~mask

    def has_enough(self, at: int) -> tuple[bool, bool]:
        """Known positives, and unlabeled rows."""
        first, second = (
            np.count_nonzero(side if self.groups is None else np.bincount(self.groups, side))
            for side in self._sides(at)
        )
        return bool(first >= FEWEST), bool(second >= FEWEST)

    def _labels(self, mask: Array, rows: Positions | None) -> PULabels:
        among, to_device = slice(None) if rows is None else rows, self.backend.to_device
        weight = None if self.weight is None else to_device(self.weight[among])
        return PULabels(to_device(mask[among].astype(float)), weight, self.background == "all")

    def _some_of(self, present: Array) -> Array:
        """A mask that has some of these rows, and lacks some."""
        return np.cumsum(present) % 2 > 0

    def _groups_at(self, rows: Positions | None) -> Array | None:
        return self.groups if rows is None or self.groups is None else self.groups[rows]

    @cached_property
    def whole(self) -> FitContext:
        """What the fits share. Its labels only say which rows the features should suit."""
        present = self._has_any | True if self.weight is None else self.weight > 0
        mask = self._some_of(present) if self._has_any[present].all() else self._has_any
        labels, options = self._labels(mask, None), self.options
        table = InputTable(self.backend, self.raw, labels)
        rng = check_rng(options.random_state)
        data = TrainingData(self.backend, table, labels, _CLASSES, self.groups, 2, rng)
        whole = FitContext.of(data, options)
        whole.warn_of_tails()  # here, what is wrong with X is not put down to a label
        if whole.model.holds_out:
            _ = table.coded
        return whole

    @cached_property
    def _among_labeled(self) -> Model:
        """The model that the fits share if they all learn from the rows with some label."""
        rows, whole = np.flatnonzero(self._has_any), self.whole.model.data
        present = self._has_any if self.weight is None else self._has_any & (self.weight > 0)
        labels = self._labels(self._some_of(present), rows)
        data = replace(whole, table=whole.table.part(rows, labels), labels=labels, groups=None)
        return FitContext.of(data, self.options).model

    def _splits(self, at: int) -> Iterator[tuple[Array, Array]]:
        """A splitter's masks. It is asked about the whole table, as it would be for one label."""
        return masks_of(self._splitter, self.raw.given, self.mask(at), self.groups)

    @cached_property
    def _splitter(self) -> Splitter:
        return check_cv(self.options.cv)

    def cv(self, at: int) -> Folds:
        """The user's, for the label's own rows."""
        if isinstance(self.options.cv, Integral):
            return self.options.cv
        rows = slice(None) if (own := self.rows(at)) is None else own
        return [(np.flatnonzero(a[rows]), np.flatnonzero(b[rows])) for a, b in self._splits(at)]

    def data(self, at: int) -> tuple[TrainingData, Model, Positions | None]:
        """A label's data, the model whose features it shares, and which of that one's rows."""

        def whole() -> TrainingData:
            """Against other labels alone, an honest column may well tell a label apart."""
            return replace(self.whole.model.data, labels=self._labels(self.mask(at), None))

        rows, shared, leaks_in = self.rows(at), self.whole.model, None
        labels, groups = self._labels(self.mask(at), rows), self._groups_at(rows)
        if rows is not None and self.background == "labeled":
            shared, rows, leaks_in = self._among_labeled, None, whole
        table = shared.data.table if rows is None else shared.data.table.part(rows, labels)
        data = replace(shared.data, table=table, labels=labels, groups=groups, cv=self.cv(at))
        return replace(data, leaks_in=leaks_in), shared, rows

    def shortages(self) -> Iterator[tuple[int, str]]:
        """Each label that cannot be fitted, with the cause and the cure. It goes in at ``{}``."""
        units = "" if self.groups is None else "groups with "
        for at in range(len(self.names)):
            labeled, unlabeled = self.has_enough(at)
            if not labeled:
                yield at, f"There are under {FEWEST} {units}known positives for {{}}. Add more."
            elif not unlabeled:
                cure = "Add more rows or labels, or choose another background."
                yield at, f"There are under {FEWEST} {units}unlabeled rows for {{}}. {cure}"
            elif not isinstance(self.options.cv, Integral) and not self._suits_splits(at):
                yield at, _UNSPLIT

    def _suits_splits(self, at: int) -> bool:
        trains, tests = zip(*self._splits(at), strict=True)
        parts = *trains, np.any(tests, axis=0)
        return all((part & side).any() for side in self._sides(at) for part in parts)

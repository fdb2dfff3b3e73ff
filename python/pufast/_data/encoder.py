"""Turns a table with text, categories or dates into numbers, the same way at fit and later."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from pufast._compat import OldAttributes
from pufast._data import cells as kinds
from pufast._data.cells import CATEGORIES, NOTHING, NUMBERS, Cells, kind_of, read_cells
from pufast._data.frames import Column, Frame, columns_of
from pufast._data.levels import Levels
from pufast._data.reading import ReadOptions, Value
from pufast._utils.typing import Floats, Names, Table

MOST_INDICATORS = 100_000
_CURES = {
    NUMBERS: "Convert it with pandas.to_numeric, and write NaN for a missing value",
    kinds.DATES: "Convert text with pandas.to_datetime, and drop a zone with tz_localize(None)",
    kinds.ZONED_DATES: "Convert text with pandas.to_datetime, and add the zone with tz_localize",
    kinds.DURATIONS: "Convert it with pandas.to_timedelta",
    kinds.TIMES: "Convert it to datetime.time",
}


@contextmanager
def reading(label: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, OverflowError, NotImplementedError) as error:
        raise ValueError(
            f"Column {label} of X holds values that are no number, text, category or date "
            f"({error}). Spread them over columns of those, or drop it."
        ) from None


def kinds_in(cells: Cells) -> set[str]:
    """What a column's cells hold, unless its type says that they are categories."""
    found = cells.kinds()
    return {CATEGORIES} if found and cells.kind == CATEGORIES else found


def settle(found: set[str], label: str) -> str:
    """How to read a column that holds these kinds of cells."""
    if not found:
        return NOTHING
    if CATEGORIES in found:
        return CATEGORIES
    if len(found) > 1:
        raise ValueError(
            f"Column {label} of X mixes {' and '.join(sorted(found))}. Convert it to one of them."
        )
    return found.pop()


@dataclass(frozen=True)
class Feature:
    """How one of the user's columns is read."""

    name: str
    label: str
    """How a message refers to it."""
    kind: str
    levels: Levels | None = None

    def read(self, column: Column, missing: tuple[Value, ...] = ()) -> Cells:
        if self.kind == NOTHING:
            return Cells(NUMBERS, np.zeros(len(column)))
        with reading(self.label):
            cells = read_cells(column, as_categories=self.levels is not None).without(missing)
            if self.levels is not None or cells.kind == self.kind:
                return cells
            wrong = cells.kinds() - {self.kind}
        if wrong:
            examples = (value for value in cells.distinct or () if kind_of(value) in wrong)
            example = next((f" such as {value!r:.60}" for value in examples), "")
            found = "text" if CATEGORIES in wrong else min(wrong)
            raise ValueError(
                f"Column {self.label} of X holds {found}{example}, but held {self.kind} when the "
                f"model was fitted. {_CURES[self.kind]}."
            )
        return cells

    def quantities(self, cells: Cells) -> Floats:
        with reading(self.label):
            return cells.quantities()


@dataclass(frozen=True)
class Encoder(OldAttributes):
    features: tuple[Feature, ...]
    missing: tuple[Value, ...] = ()
    """The values that the user named as missing."""

    @classmethod
    def of_numbers(
        cls, width: int, names: Names | None, missing: tuple[Value, ...] = ()
    ) -> Encoder:
        return cls(tuple(Feature(*naming(names, at), NUMBERS) for at in range(width)), missing)

    @classmethod
    def learn(
        cls, X: Frame | np.ndarray, repeats: Floats | None, options: ReadOptions | None = None
    ) -> tuple[Encoder, list[Cells]]:
        """The encoder, and X as it reads it. A row that is repeated 0 times is all missing."""
        features, table, names = [], [], getattr(X, "columns", None)
        missing = (options or ReadOptions()).missing or ()
        present = None if repeats is None or repeats.all() else repeats > 0
        for at, column in enumerate(columns_of(X)):
            name, label = naming(names, at)
            with reading(label):
                cells = read_cells(column).without(missing)
                cells = cells if present is None else cells.only(present)
                kind = settle(kinds_in(cells), label)
                levels = Levels.learn(cells, repeats, label) if kind == CATEGORIES else None
            features.append(Feature(name, label, kind, levels))
            table.append(features[-1].read(column) if kind == NOTHING else cells)
        return cls.of(features, missing), table

    @classmethod
    def of(cls, features: Sequence[Feature], missing: tuple[Value, ...] = ()) -> Encoder:
        """The encoder of these features, unless they have too many categories."""
        encoder = cls(tuple(features), missing)
        widths = np.diff(encoder._starts)
        if (total := widths[list(encoder.categorical)].sum()) > MOST_INDICATORS:
            raise ValueError(
                f"The columns of X have {total:,} categories in all, over the limit of "
                f"{MOST_INDICATORS:,}. Drop some columns or merge their categories: column "
                f"{features[int(widths.argmax())].label} has the most, {widths.max():,}."
            )
        return encoder

    @cached_property
    def _starts(self) -> NDArray[np.intp]:
        """Where each feature's one-hot columns start, and the last one's end."""
        widths = [len(each.levels.indicators) if each.levels else 1 for each in self.features]
        return np.cumsum([0, *widths])

    @property
    def origin(self) -> NDArray[np.intp]:
        """For each one-hot column, the position of the user's column."""
        return np.repeat(np.arange(len(self.features)), np.diff(self._starts))

    @property
    def categorical(self) -> tuple[int, ...]:
        return tuple(at for at, feature in enumerate(self.features) if feature.levels)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Of the one-hot columns."""
        names: list[str] = []
        for each in self.features:
            ends = [f"={level}" for level in each.levels.indicators] if each.levels else [""]
            names += [each.name + end for end in ends]
        return tuple(names)

    def read(self, X: Frame | np.ndarray) -> list[Cells]:
        pairs = zip(self.features, columns_of(X), strict=True)
        return [feature.read(column, self.missing) for feature, column in pairs]

    def coded(self, table: Sequence[Cells]) -> Floats:
        """One column for each of the user's, with a category as its code and NaN kept."""
        values = np.empty((len(table), len(table[0].values)))
        for row, each, cells in zip(values, self.features, table, strict=True):
            row[:] = each.levels.codes(cells) if each.levels else each.quantities(cells)
        return values.T

    def one_hot(self, table: Sequence[Cells]) -> Table:
        """CSR if it is mostly zeros. A quantity keeps its NaN."""
        if not self.categorical:
            return self.coded(table)
        size, count, width = len(table[0].values), len(table), int(self._starts[-1])
        values, columns = np.empty((count, size)), np.empty((count, size), np.int32)
        for at, (each, cells) in enumerate(zip(self.features, table, strict=True)):
            position = each.levels.positions(cells) if each.levels else 0
            values[at] = position >= 0 if each.levels else each.quantities(cells)
            columns[at] = self._starts[at] + np.maximum(position, 0)
        if width < 16 or width < 4 * count:
            dense = np.zeros((width, size))
            dense[columns, np.arange(size)] = values
            return dense.T
        arrays = values.T.ravel(), columns.T.ravel(), count * np.arange(size + 1)
        packed = scipy.sparse.csr_matrix(arrays, shape=(size, width))
        packed.eliminate_zeros()
        return packed


def naming(names: Names | None, position: int) -> tuple[str, str]:
    if names is None:
        return f"x{position}", str(position)
    name = names[position]
    return str(name), repr(name) if isinstance(name, str) else str(name)

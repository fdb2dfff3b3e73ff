"""Turns a table with text, categories or dates into numbers, the same way at fit and later."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from pufast._compat import OldAttributes
from pufast._data import cells as kinds
from pufast._data.added import passes_over
from pufast._data.cells import CATEGORIES, NOTHING, NUMBERS, TEXT, Cells, kind_of, read_cells
from pufast._data.frames import Column, Frame, columns_of
from pufast._data.levels import Levels
from pufast._data.reading import ReadOptions, Value
from pufast._data.words import Words, is_prose
from pufast._utils.typing import Floats, Names, Table
from pufast._utils.warn import warn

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
class Feature(OldAttributes):
    """How one of the user's columns is read."""

    name: str
    label: str
    """How a message refers to it."""
    kind: str
    levels: Levels | None = None
    words: Words | None = None

    @classmethod
    def learn(
        cls, name: str, label: str, cells: Cells, repeats: Floats | None, text: bool | None
    ) -> tuple[Feature, Cells]:
        """And the cells as it reads them. ``text`` is None if prose is to be recognised."""
        if passes_over(name, label):
            return cls(name, label, NOTHING), cells
        kind = settle(kinds_in(cells), label)
        if text and kind not in (CATEGORIES, NOTHING):
            raise ValueError(
                f"text names column {label} of X, which holds {kind}. Leave it out of text, or "
                "convert it to strings."
            )
        if kind != CATEGORIES:
            return cls(name, label, kind), cells
        if text or (text is None and is_prose(cells, repeats)):
            if found := Words.learn(cells, repeats):
                return cls(name, label, TEXT, words=found[0]), found[1]
            warn(f"Column {label} of X has no word that is in two rows, so it is ignored. Drop it.")
            return cls(name, label, NOTHING), cells
        return cls(name, label, kind, Levels.learn(cells, repeats, label)), cells

    @property
    def parts(self) -> tuple[str, ...]:
        """What follows the name in each of its one-hot columns."""
        if self.words:
            return tuple(f":{word}" for word in self.words.names)
        return tuple(f"={level}" for level in self.levels.indicators) if self.levels else ("",)

    def read(self, column: Column, missing: tuple[Value, ...] = ()) -> Cells:
        if self.kind == NOTHING:
            return Cells(NUMBERS, np.zeros(len(column)))
        with reading(self.label):
            if self.words:
                return self.words.read(read_cells(column, as_categories=True).without(missing))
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
        options = options or ReadOptions()
        missing, text = options.missing or (), options.text_columns(names, X.shape[1])
        present = None if repeats is None or repeats.all() else repeats > 0
        for at, column in enumerate(columns_of(X)):
            name, label = naming(names, at)
            with reading(label):
                cells = read_cells(column).without(missing)
                cells = cells if present is None else cells.only(present)
                named = None if text is None else at in text
                feature, cells = Feature.learn(name, label, cells, repeats, named)
            features.append(feature)
            table.append(feature.read(column) if feature.kind == NOTHING else cells)
        return cls.of(features, missing), table

    @classmethod
    def of(cls, features: Sequence[Feature], missing: tuple[Value, ...] = ()) -> Encoder:
        """The encoder of these features, unless they have too many categories."""
        encoder = cls(tuple(features), missing)
        widths = np.array([len(each.levels.indicators) if each.levels else 0 for each in features])
        if (total := widths.sum()) > MOST_INDICATORS:
            raise ValueError(
                f"The columns of X have {total:,} categories in all, over the limit of "
                f"{MOST_INDICATORS:,}. Drop some columns or merge their categories: column "
                f"{features[int(widths.argmax())].label} has the most, {widths.max():,}."
            )
        return encoder

    @cached_property
    def _starts(self) -> NDArray[np.intp]:
        """Where each feature's one-hot columns start, and the last one's end."""
        return np.cumsum([0, *(len(each.parts) for each in self.features)])

    @property
    def origin(self) -> NDArray[np.intp]:
        """For each one-hot column, the position of the user's column."""
        return np.repeat(np.arange(len(self.features)), np.diff(self._starts))

    @property
    def coded_origin(self) -> NDArray[np.intp]:
        """The same for each column of `coded`."""
        return np.append(np.arange(len(self.features)), self.origin[self.is_word(coded=False)])

    def is_word(self, coded: bool) -> NDArray[np.bool_]:
        """A mask of the one-hot or the `coded` columns that are words of free text."""
        mask = np.array([each.words is not None for each in self.features])[self.origin]
        return np.append(np.zeros(len(self.features), bool), mask[mask]) if coded else mask

    @property
    def words(self) -> tuple[str, ...]:
        """The word in each column that `is_word`, in either form."""
        return tuple(chain(*(each.words.names for each in self.features if each.words)))

    @property
    def categorical(self) -> tuple[int, ...]:
        return tuple(at for at, feature in enumerate(self.features) if feature.levels)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Of the one-hot columns."""
        return tuple(each.name + part for each in self.features for part in each.parts)

    def read(self, X: Frame | np.ndarray) -> list[Cells]:
        pairs = zip(self.features, columns_of(X), strict=True)
        return [feature.read(column, self.missing) for feature, column in pairs]

    def coded(self, table: Sequence[Cells]) -> Table:
        """One column for each of the user's, with a category as its code and NaN kept.

        Free text has its length there. Its words follow all those columns, and the table is CSR.
        """
        values = np.empty((len(table), len(table[0].values)))
        for row, each, cells in zip(values, self.features, table, strict=True):
            row[:] = each.levels.codes(cells) if each.levels else each.quantities(cells)
        if words := [cells.words for cells in table if cells.words is not None]:
            return scipy.sparse.hstack([scipy.sparse.csr_matrix(values.T), *words], "csr")
        return values.T

    def one_hot(self, table: Sequence[Cells]) -> Table:
        """CSR if it is mostly zeros. A quantity keeps its NaN."""
        if any(each.words for each in self.features):
            blocks = (
                Encoder((each,)).one_hot([cells]) if cells.words is None else cells.words
                for each, cells in zip(self.features, table, strict=True)
            )
            return scipy.sparse.hstack([*map(scipy.sparse.csr_matrix, blocks)], "csr")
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

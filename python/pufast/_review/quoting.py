"""How a cell is quoted as a reason: its value as the user knows it, and where that stands."""

import datetime as dt
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

import numpy as np

from pufast._backend import HOST
from pufast._classifiers.answers import FittedState
from pufast._data.arrays import as_table
from pufast._data.cells import (
    DATES,
    DURATIONS,
    NOTHING,
    NUMBERS,
    TEXT,
    TIMES,
    ZONED_DATES,
    read_cells,
)
from pufast._data.encoder import Feature, naming
from pufast._data.frames import Column, as_mixed, columns_of, is_mixed_frame, is_pandas
from pufast._data.words import documents_of, split
from pufast._models.contributions import as_dense
from pufast._utils.typing import Floats, Given

Value: TypeAlias = bool | float | str | dt.date | dt.time | dt.timedelta | None

_END = 0.3  # the share of a column's values that count as low, and as high
_ENDS = {NUMBERS: ("low", "high"), DURATIONS: ("short", "long")}
_MANY = 20  # a column with no more distinct values is no identifier, whatever its name
_CHANCE_REPEATS = 10  # where so many are due and there is none, the numbers were handed out
_IDENTIFIER = re.compile(r"(?:^|[\W_])(?i:id|uid|key)$|[a-z](?:Id|ID)$")
_MIDNIGHT = dt.datetime(1970, 1, 1)


@dataclass(frozen=True)
class Reason:
    """A cell that raised its row's score. ``str`` gives it in words: "amount 6,564: high"."""

    column: str
    value: Value
    """None if it is missing. A category is given by its name, and a zoned date in UTC."""
    contribution: float
    """How far it moved the score towards the positive class."""
    standing: str | None = None
    """A word such as "high" or "early", if the value is towards an end of its column."""
    is_word: bool = False
    """Whether the value is one word of a column of free text."""

    def __str__(self) -> str:
        if self.is_word:
            return f'{self.column} has "{self.value}"'
        quote = f"{self.column} {_in_words(self.value, 'year' in self.column.lower())}"
        return quote if self.standing is None else f"{quote}: {self.standing}"


Quoter: TypeAlias = Callable[[int, float], Reason | None]
"""One column's reason, from a row's position and its contribution. None if it is no evidence."""


def _number_in_words(number: float, year: bool) -> str:
    if 1000 <= abs(number) < 1e15:
        return f"{number:.0f}" if year and number < 10_000 else f"{number:,.0f}"
    return f"{number + 0.0:.4g}"


def _in_words(value: Value, year: bool) -> str:
    if value is None:
        return "missing"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return _number_in_words(value, year)
    if isinstance(value, dt.datetime):
        return f"{value.date()} {value:%H:%M %Z}".rstrip()
    if isinstance(value, dt.time):
        return f"{value:%H:%M}"
    if isinstance(value, dt.timedelta):
        seconds, units = value.total_seconds(), {"day": 86400, "hour": 3600, "minute": 60}
        unit = next((name for name, size in units.items() if abs(seconds) >= size), "second")
        count = _number_in_words(seconds / units.get(unit, 1), False)
        return f"{count} {unit}" + "s" * (count != "1")
    return " ".join(str(value).split()) or "blank"


def _restorer(kind: str, whole: bool, flags: bool) -> Callable[[float], Value]:
    """The way back from `Cells.quantities`. Dates that are all ``whole`` days have no time."""

    def moment(days: float) -> Value:
        try:
            found = _MIDNIGHT + dt.timedelta(seconds=round(86400 * days))
        except OverflowError:  # NumPy's years go beyond Python's
            return str(np.datetime64(math.floor(days), "D"))
        if kind == ZONED_DATES:
            return found.replace(tzinfo=dt.timezone.utc)
        return found.date() if whole else found

    if kind in (DATES, ZONED_DATES):
        return moment
    if kind == TIMES:
        return lambda seconds: (_MIDNIGHT + dt.timedelta(seconds=seconds)).time()
    if kind == DURATIONS:
        return lambda seconds: dt.timedelta(seconds=seconds)
    return bool if flags else float


def _is_identifier(name: str, ordered: Floats) -> bool:
    """Of whole numbers: named like one, or too crowded to be all distinct by chance."""
    size, distinct = len(ordered), 1 + np.count_nonzero(np.diff(ordered))
    if distinct <= _MANY:
        return False
    crowded = size**2 / 2 > _CHANCE_REPEATS * (ordered[-1] - ordered[0])
    return bool(_IDENTIFIER.search(name) or (distinct == size and crowded))


def _never(row: int, contribution: float) -> None:
    return None


def _of_quantities(name: str, kind: str, values: Floats, flags: bool) -> Quoter:
    ordered = np.sort(values[~np.isnan(values)])
    whole = bool((ordered == ordered.round()).all())
    if kind == NUMBERS and whole and _is_identifier(name, ordered):
        return _never
    restore, (low, high) = _restorer(kind, whole, flags), _ENDS.get(kind, ("early", "late"))
    indicator = kind == NUMBERS and whole and not ((ordered < 0) | (ordered > 1)).any()

    def quote(row: int, contribution: float) -> Reason:
        if math.isnan(value := float(values[row])):
            return Reason(name, None, contribution)
        below, up_to = ordered.searchsorted(value), ordered.searchsorted(value, "right")
        place = (below + up_to) / (2 * len(ordered))  # equal values count half
        standing = low if place < _END else high if place > 1 - _END else None
        return Reason(name, restore(value), contribution, None if indicator else standing)

    return quote


def _of_categories(name: str, levels: tuple[str, ...], codes: Floats) -> Quoter:
    counts = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(levels) + 1)
    counts[-1] = 0  # the rare values share a code, and nothing was learned of any one of them

    def quote(row: int, contribution: float) -> Reason | None:
        if math.isnan(code := codes[row]):
            return Reason(name, None, contribution)
        return Reason(name, levels[int(code)], contribution) if counts[int(code)] > 1 else None

    return quote


def _of_feature(feature: Feature, column: Column) -> Quoter:
    if feature.kind in (NOTHING, TEXT):
        return _never
    cells = feature.read(column)
    if feature.levels is not None:
        return _of_categories(feature.name, feature.levels.names, feature.levels.codes(cells))
    flags = "bool" in str(column.dtype).lower() or set(map(type, cells.distinct or ())) == {bool}
    return _of_quantities(feature.name, feature.kind, feature.quantities(cells), flags)


def _of_word(name: str, word: str, words_in: Callable[[int], set[str]]) -> Quoter:
    def quote(row: int, contribution: float) -> Reason | None:
        return Reason(name, word, contribution, is_word=True) if word in words_in(row) else None

    return quote


def _word_reader(column: Column) -> Callable[[int], set[str]]:
    cells = read_cells(column, as_categories=True)
    texts = documents_of(cells)
    return cache(lambda row: set(split(texts[cells.values[row]])))


def _column_reader(X: Given) -> Callable[[int], Column]:
    """A frame is not converted as a whole, which takes long if it is wide."""
    if is_pandas(X):
        return lambda at: X.iloc[:, at]
    if (mixed := X if is_mixed_frame(X) else as_mixed(X)) is not None:
        return list(columns_of(mixed)).__getitem__
    table = as_table(HOST, X)
    by_column = table if isinstance(table, np.ndarray) else table.tocsc()
    return lambda at: as_dense(by_column[:, at : at + 1])[:, 0]


def quoter_of(model: object, X: Given) -> Callable[[int], Quoter]:
    """From a position among `terms_by_word` to its `Quoter`. Only then is the column read."""
    encoder, read = FittedState.of(model).encoder, _column_reader(X)
    names = getattr(X, "columns", getattr(model, "feature_names_in_", None))
    if encoder is None:
        return lambda at: _of_feature(Feature(*naming(names, at), NUMBERS), read(at))
    features, origin, words = encoder.features, encoder.coded_origin, encoder.words
    reader = cache(lambda at: _word_reader(read(at)))

    def quoter(at: int) -> Quoter:
        if at < len(features):
            return _of_feature(features[at], read(at))
        column = int(origin[at])
        return _of_word(features[column].name, words[at - len(features)], reader(column))

    return quoter

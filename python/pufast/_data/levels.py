"""The levels of one categorical column: which are kept, and which one a cell means."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
from numpy.typing import NDArray

from pufast._data.cells import NUMBERS, Cells, kind_of
from pufast._utils.typing import Floats
from pufast._utils.warn import warn

MOST_LEVELS = 10_000
_MANY = 20  # with no more distinct values than this, a column is surely meant as categories
_TRUTHS = {"true": 1.0, "false": 0.0}


def _text(value: object) -> str:
    """A level's name, which is the same for 1, 1.0 and "1"."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, bool | np.bool_) or kind_of(value) != NUMBERS:
        return str(value)
    number = cast(float, value)  # or another kind of number, which must not be rounded to one
    return str(int(number)) if abs(number) < np.inf and number == int(number) else str(number)


def _number(text: str) -> float | None:
    with suppress(ValueError):
        return float(text)
    return _TRUTHS.get(text.lower())


@dataclass(frozen=True)
class Levels:
    """A level's code is its position in ``names``; every other value has the next code."""

    names: tuple[str, ...]
    pooled: bool
    """Whether the fit saw values too rare for a level of their own."""
    missing: bool
    """Whether it saw missing values."""

    @classmethod
    def learn(cls, cells: Cells, repeats: Floats | None, label: str) -> "Levels":
        """``repeats`` is how many rows each row counts as, and ``label`` names the column."""
        assert cells.distinct is not None
        counts = np.bincount(cells.values + 1, repeats, len(cells.distinct) + 1)
        least = min(max(counts.sum() / 100, 2), 5)
        missing, counts = bool(counts[0]), counts[1:]
        names = np.fromiter(cells.distinct, object, len(cells.distinct))
        if set(map(type, cells.distinct)) != {str}:
            names, merged = np.unique(np.array([*map(_text, names)], object), return_inverse=True)
            counts = np.bincount(merged, counts)
        common = counts >= least * (1 - 1e-9)
        if common.sum() > MOST_LEVELS:
            raise ValueError(
                f"Column {label} of X has {common.sum():,} categories that are not rare, over the "
                f"limit of {MOST_LEVELS:,}. Drop it if it is an identifier, convert it to numbers "
                "if it is a quantity, or merge its categories into fewer."
            )
        if len(names) > _MANY:
            _warn_if_misread(cells, label, counts[~common].sum() / counts.sum())
        kept = sorted(names[common])
        return cls(tuple(kept), not common.all(), missing)

    @property
    def indicators(self) -> tuple[str, ...]:
        """The name of each one-hot column."""
        return self.names + ("(other)",) * self.pooled + ("(missing)",) * self.missing

    @cached_property
    def _by_text(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.names)}

    @cached_property
    def _by_number(self) -> dict[float | None, int]:
        """The levels that a number can only mean, as 1234 means "01234"."""
        codes: dict[float | None, int] = {}
        for code, number in enumerate(map(_number, self.names)):
            exact = number is not None and abs(number) < 2**53
            codes[number] = code if exact and number not in codes else len(self.names)
        return codes

    def _code(self, value: object) -> int:
        text, other = value if type(value) is str else _text(value), len(self.names)
        code = self._by_text.get(text)
        if code is None and kind_of(value) == NUMBERS:
            return self._by_number.get(_number(text), other)
        return self._by_text.get(text.removesuffix(".0"), other) if code is None else code

    def codes(self, cells: Cells) -> Floats:
        """Each cell's code, or NaN."""
        return np.array([*map(self._code, cells.distinct or ()), np.nan])[cells.values]

    def positions(self, cells: Cells) -> NDArray[np.int32]:
        """Each cell's one-hot column, or -1 if the fit saw nothing like it."""
        codes = np.array([*map(self._code, cells.distinct or ()), -1], np.int32)
        if not self.pooled:
            codes[codes == len(self.names)] = -1
        if self.missing:
            codes[-1] = len(self.names) + self.pooled
        return codes[cells.values]


def _is_number(value: object) -> bool:
    return _number(value) is not None if isinstance(value, str) else kind_of(value) == NUMBERS


def _warn_if_misread(cells: Cells, label: str, rare: float) -> None:
    values = cells.distinct or []
    if cells.kind is None:
        others = [value for value in values if not _is_number(value)]
        if others and len(values) - len(others) > max(_MANY, len(others)):
            return warn(
                f"Column {label} of X mixes numbers with values such as {others[0]!r}, so it is "
                "read as categories. If it is a quantity, convert it with pandas.to_numeric("
                "errors='coerce'); if not, with astype('category')."
            )
    if rare > 0.5:
        warn(
            f"Column {label} of X looks like an identifier or free text: {rare:.0%} of its cells "
            "hold a value too rare to learn from, and those count as one category. Drop it, name "
            "it in text if it is prose, or convert it if it holds numbers or dates."
        )

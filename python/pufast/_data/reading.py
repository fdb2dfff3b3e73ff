"""The arguments that say how X is to be read, checked."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from numbers import Integral, Real

from pufast._utils.typing import Names

Value = float | str


@dataclass(frozen=True)
class ReadOptions:
    """By default a table is taken as it is."""

    text: tuple[Hashable, ...] | None = ()
    """The columns of free text, or None to recognise them."""
    missing: tuple[Value, ...] | None = ()
    """The values that mean missing, or None to recognise the usual codes."""
    finds_counts: bool = False
    """Whether a table of word counts is scaled as one, and not column by column."""

    def text_columns(self, names: Names | None, width: int) -> set[int] | None:
        """Their positions. A whole number that is no column's name is a position."""
        if not self.text:
            return None if self.text is None else set()
        known: dict[Hashable, int] = {at: at % width for at in range(-width, width)}
        known |= {name: at for at, name in enumerate(() if names is None else names)}
        if unknown := [each for each in self.text if each not in known]:
            raise ValueError(
                f"text names {unknown[0]!r}, which is no column of X. Give the column names of a "
                f"data frame, or positions below {width}."
            )
        return {known[each] for each in self.text}

    def refuse_text(self, names: Names | None, width: int) -> None:
        """For a table of plain numbers."""
        if self.text and self.text_columns(names, width):
            raise ValueError(
                f"text names column {self.text[0]!r} of X, which holds numbers. Leave it out of "
                "text, or give the strings themselves in a data frame."
            )


def _listed(name: str, given: object, kind: type, wanted: str) -> list[object] | None:
    """None for "auto". A single item counts as a list of one."""
    if isinstance(given, str) and given == "auto":
        return None
    if given is None:
        return []
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes | dict)
    items = list(given) if several and isinstance(given, Iterable) else [given]
    if not all(isinstance(item, str | kind) and not isinstance(item, bool) for item in items):
        raise ValueError(
            f"{name}={given!r:.80} cannot be used. Give 'auto', None, or a list of {wanted}."
        )
    return items


def check_text(text: object) -> tuple[Hashable, ...] | None:
    items = _listed("text", text, Integral, "column names or positions")
    return None if items is None else tuple(items)


def check_missing(missing: object) -> tuple[Value, ...] | None:
    """Without NaN, which is always missing."""
    items = _listed("missing", missing, Real, "the numbers or strings that mean missing")
    if items is None:
        return None
    values = [float(item) if isinstance(item, Real) else str(item) for item in items]
    return tuple(each for each in values if isinstance(each, str) or not math.isnan(each))

"""From raw cells to the data frame that a classifier takes, the same way at fit and later."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pufast._cli.tables import kinds
from pufast._cli.tables.categories import respelled
from pufast._cli.tables.cells import MISSING, NO, NO_NUMBER, YES, TextCells, emptied, flags
from pufast._cli.tables.conventions import DATE, NUMBER, Conventions, readings_of
from pufast._cli.tables.dates import doubtful_centuries
from pufast._cli.tables.kinds import CATEGORY, MARK, TEXT
from pufast._cli.tables.messages import UsageError, counted, listed, notify, quoted
from pufast._cli.tables.source import TableSource

_LEFT_OUT = {
    kinds.IDENTIFIER: (
        "nearly every row has a value of its own, as in an identifier or free text. "
        "Give it to --id or --drop to say so, or to --text to learn from its words"
    ),
    kinds.EMPTY: "it is empty",
    kinds.NESTED: "it holds lists, records or bytes",
}
_CONVENTIONS = {(NUMBER, "."), (NUMBER, ","), (DATE, "dmy"), (DATE, "mdy")}
_WANTED = {NUMBER: "a number", DATE: "a date", CATEGORY: "a category that the model has seen"}


@dataclass(frozen=True)
class Schema:
    """How the columns were read at fit. It is saved with the model."""

    kinds: dict[str, str]
    categories: dict[str, list[str]] = field(default_factory=dict)
    """Of the columns that have few, so that other spellings and new ones can be recognised."""
    conventions: dict[str, str] = field(default_factory=dict)
    separator: str | None = None
    widths: list[int] = field(default_factory=list)
    """If the file had no header, the numbers of columns under which positions mean the same."""
    identifier: str | None = None
    missing: list[str] = field(default_factory=list)
    """The cells that the user named as missing."""

    def as_json(self) -> dict[str, object]:
        return asdict(self) | {"kinds": [list(pair) for pair in self.kinds.items()]}

    @classmethod
    def from_json(cls, stored: Any) -> "Schema":
        try:
            schema = cls(**stored | {"kinds": dict(stored["kinds"])})
            named = [*schema.missing, schema.identifier or ""]
            texts = chain(schema.kinds, *schema.categories.values(), named)
            if (
                set(schema.kinds.values()) <= set(kinds.KINDS)
                and set(schema.conventions.items()) <= _CONVENTIONS
                and isinstance(schema.missing, list)
                and set(map(type, texts)) == {str}
                and set(map(type, schema.widths)) <= {int}
            ):
                return schema
        except (AttributeError, TypeError, KeyError, ValueError):
            pass
        raise UsageError("The model describes its columns in a way unknown here. Fit it again.")


def infer_kinds(
    source: TableSource,
    names: Sequence[str],
    categorical: Collection[str],
    text: Collection[str] | None = (),
    missing: Sequence[str] = (),
) -> dict[str, str]:
    """The kind of each of these columns that is usable. Prose is found if ``text`` is None."""
    table, found = source.load(), {}
    for name in names:
        if name in categorical or name in (text or ()):
            found[name] = CATEGORY if name in categorical else TEXT
            continue
        column = emptied(table[name], missing)
        found[name] = kinds.infer_kind(name, column)
        wordy = text is None and found[name] in (CATEGORY, kinds.IDENTIFIER)
        if wordy and kinds.holds_prose(column):
            found[name] = TEXT
    for reason, words in _LEFT_OUT.items():
        if left := [name for name, kind in found.items() if kind == reason]:
            each = "Column" if len(left) == 1 else "Each of the columns"
            notify(f"{each} {listed(left)} is left out: {words}.")
    usable = {name: kind for name, kind in found.items() if kind in kinds.KINDS}
    if not usable:
        raise UsageError(
            f"{source.path} has no column to learn from. Add some, drop fewer, or name a column of "
            "free text in --text."
        )
    return usable


@dataclass
class _Strays:
    """The cells of one column that could not be read."""

    count: int = 0
    read: int = 0
    row: int = 0
    examples: dict[str, None] = field(default_factory=dict)


class FeatureReader:
    """Reads the rows of one source in order, and then reports what it could not read."""

    def __init__(
        self, source: TableSource, schema: Schema, given: Mapping[str, str | None]
    ) -> None:
        self.source, self.schema, self.given, self.rows = source, schema, given, 0
        self.columns = {name: source.match(name) or "" for name in schema.kinds}
        self._check_columns()
        at_fit = dict(schema.conventions)
        if source.separator != schema.separator:  # another program wrote this file
            at_fit.pop(NUMBER, None)
        found = {self.columns[name]: kind for name, kind in schema.kinds.items()}
        self.conventions = Conventions(source, found, given, at_fit)
        self._strays = {name: _Strays() for name in schema.kinds}

    def _check_columns(self) -> None:
        source, widths = self.source, self.schema.widths
        if widths and (source.has_header or len(source.names) not in widths):
            if not (source.has_header and all(self.columns.values())):
                raise UsageError(
                    f"The model knows its columns by position, so {source.path} needs "
                    f"{widths[0]} columns in the same order, and no header. Or fit on a file with "
                    "a header."
                )
        elif not widths and not source.has_header and not all(self.columns.values()):
            raise UsageError(
                f"{source.path} seems to have no header. Add one that names the columns "
                f"{listed(self.columns)}."
            )
        if absent := [name for name, found in self.columns.items() if not found]:
            raise UsageError(
                f"{source.path} lacks {counted(len(absent), 'column')} that the model uses: "
                f"{listed(absent)}.{source.hint(absent[0])}"
            )

    def _note(self, name: str, cells: TextCells, read: np.ndarray, blank: np.ndarray) -> None:
        strays, wrong = self._strays[name], ~read & ~blank
        strays.read += cells.rows(read)
        if wrong.any():
            strays.count += cells.rows(wrong)
            strays.row = strays.row or self.rows + cells.first(wrong)[0]
            if len(strays.examples) < 3:
                strays.examples |= dict.fromkeys(cells.values.filter(wrong)[:3].to_pylist())

    def _categories(self, name: str, cells: TextCells) -> pd.Categorical:
        levels = cells.categories().to_pandas().array
        if (known := self.schema.categories.get(name)) is not None:
            levels = respelled(levels, known)
            self._note(name, cells, np.array(levels.isin(known)), cells.among(MISSING))
        return levels.take(cells.codes)

    def _column(self, name: str, column: pa.ChunkedArray) -> np.ndarray | pd.Categorical:
        kind, column = self.schema.kinds[name], emptied(column, self.schema.missing)
        if kind == TEXT:
            return kinds.documents(column)
        if kind == NUMBER and kinds.is_number(column.type):
            return kinds.floats(column)
        if kind == NUMBER and pa.types.is_duration(column.type):
            return column.to_numpy() / np.timedelta64(1, "s")
        if kind == DATE and kinds.is_date(column.type):
            return column.to_numpy().astype("datetime64[us]")
        cells = TextCells(column)
        if kind == CATEGORY:
            return self._categories(name, cells)
        blank = cells.among(MISSING + NO_NUMBER)
        if kind in (NUMBER, DATE):
            values = self.conventions.values(self.columns[name], cells)
            if kind == NUMBER and np.isnan(values[~blank]).any():
                values = np.select(
                    [cells.among(("true",)), cells.among(("false",))], [1, 0], values
                )
        else:
            numbers = readings_of(cells, NUMBER).settled(".")
            values = np.select([cells.among(YES), cells.among(NO)], [1, 0], numbers)
        self._note(name, cells, ~np.isnan(values), blank)
        if kind == DATE and doubtful_centuries(cells.lower, values).any():
            notify(
                f"Column {quoted(name)} has two-digit years from 40 to 69, which are read as 2040 "
                "to 2069. If they are of the last century, write them with four digits."
            )
        if kind == NUMBER:
            percent = flags(pc.ends_with(cells.values, "%"))
            if percent.any() and (np.abs(values[~percent]) > 1).any():
                notify(f"Column {quoted(name)} mixes plain numbers with percentages: 5% is 0.05.")
        return (np.where(np.isnan(values), 0, values) if kind == MARK else values)[cells.codes]

    def read(self, chunk: pa.Table) -> pd.DataFrame:
        frame = {name: self._column(name, chunk[own]) for name, own in self.columns.items()}
        for name, values in frame.items():
            if self.schema.kinds[name] not in (CATEGORY, DATE, TEXT) and np.isinf(values).any():
                raise UsageError(
                    f"{self.source.path}, column {quoted(name)}: data row "
                    f"{self.rows + int(np.isinf(values).argmax()) + 1:,} is infinite. Empty that "
                    "cell, or put a number in it."
                )
        self.rows += len(chunk)
        return pd.DataFrame(frame, copy=False)

    def finish(self) -> None:
        for name, strays in self._strays.items():
            if not strays.count:
                continue
            kind, examples = self.schema.kinds[name], listed(list(strays.examples)[:3])
            found = (
                f"{self.source.path}, column {quoted(name)}: {strays.count:,} of its cells "
                f"{'is' if strays.count == 1 else 'are'} not {_WANTED.get(kind, 'yes or no')} "
                f"({examples}), first in data row {strays.row:,}."
            )
            if kind != CATEGORY and not strays.read and len(strays.examples) >= 3:
                raise UsageError(f"{found} Write the column as it was when the model was fitted.")
            taken = "rare" if kind == CATEGORY else "no" if kind == MARK else "missing"
            notify(f"{found} Such cells count as {taken}.")

    def completed(self) -> Schema:
        """The schema, with the conventions that this file shows."""
        usual = {kind: way for kind in (NUMBER, DATE) if (way := self.conventions.usual(kind))}
        return replace(self.schema, conventions=usual, separator=self.source.separator)

"""Whether 1,234 is a thousand and 01/02 is in January, settled once for a whole file."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pufast._cli.tables.cells import MISSING, NO_NUMBER, TextCells, as_text, is_text, search
from pufast._cli.tables.dates import read_dates
from pufast._cli.tables.messages import UsageError, notify, quoted
from pufast._cli.tables.numbers import Readings, read_numbers
from pufast._cli.tables.source import TableSource

NUMBER, DATE = "number", "date"


def readings_of(cells: TextCells, kind: str) -> Readings:
    if kind == DATE:
        return read_dates(cells.lower)
    return read_numbers(cells.values, cells.among(MISSING + NO_NUMBER))


def _may_tell(text: pa.Array, kind: str) -> bool:
    return bool(search(pc.unique(text), r"^\D*\d\d?[-/]" if kind == DATE else "[.,]").any())


class Conventions:
    """Asks in turn a flag, the column's other cells, the other columns, and the model's fit.

    The file is searched from its start, and only as far as needed, so the answer does not depend
    on which chunk asks.
    """

    def __init__(
        self,
        source: TableSource,
        kinds: Mapping[str, str],
        given: Mapping[str, str | None],
        at_fit: Mapping[str, str] | None = None,
    ) -> None:
        self.source, self.given, self.at_fit = source, given, at_fit or {}
        self.kinds = {name: kind for name, kind in kinds.items() if kind in (NUMBER, DATE)}
        self._shown: dict[str, set[str]] = {name: set() for name in self.kinds}
        self._chunks = source.chunks()

    def _search_on(self) -> bool:
        chunk = next(self._chunks, None)
        if chunk is None:
            return False
        for name, shown in self._shown.items():
            column, kind = chunk[name], self.kinds[name]
            if not shown and is_text(column.type) and _may_tell(as_text(column), kind):
                shown |= readings_of(TextCells(column), kind).shown
        return True

    def _in_file(self, kind: str) -> set[str]:
        return set().union(
            *(ways for name, ways in self._shown.items() if self.kinds[name] == kind)
        )

    def usual(self, kind: str) -> str | None:
        """The file's convention, if it shows one."""
        if self.given.get(kind) or kind not in self.kinds.values():
            return self.given.get(kind)
        while not self._in_file(kind) and self._search_on():
            pass
        ways = self._in_file(kind)
        return ways.pop() if len(ways) == 1 else self.at_fit.get(kind)

    def _settle(self, name: str, example: str) -> str:
        kind, source = self.kinds[name], self.source
        if way := self.given.get(kind):
            return way
        while not self._shown[name] and self._search_on():
            pass
        ways = self._shown[name] or self._in_file(kind)
        if len(ways) == 1:
            return next(iter(ways))
        if not ways and kind in self.at_fit:
            return self.at_fit[kind]
        where = f"{source.path}, column {quoted(name)}:"
        if kind == DATE:
            raise UsageError(
                f"{where} {quoted(example)} is ambiguous, for the day may come first or second. "
                "Give --date-order dmy or --date-order mdy."
            )
        if not ways and "." in example and source.separator != ";":
            return "."
        if not ways and source.separator == ",":
            notify(f"{where} commas are taken to part thousands. If not, give --decimal comma.")
            return "."
        raise UsageError(
            f"{where} {quoted(example)} is ambiguous, for its mark may part thousands or decimals. "
            "Give --decimal point or --decimal comma."
        )

    def values(self, name: str, cells: TextCells) -> np.ndarray:
        """What each of a column's distinct cells means."""
        kind = self.kinds[name]
        readings = readings_of(cells, kind)
        ambiguous = readings.ambiguous
        if self.source.whole is not None:  # these are all its cells, so there is no need to search
            self._shown[name] |= readings.shown
        if kind == NUMBER:  # a cell that can be read only one way is read that way
            way = self._settle(name, cells.first(ambiguous)[1]) if ambiguous.any() else "."
            return readings.settled(way)
        ordered = ambiguous | readings.only("dmy") | readings.only("mdy")
        if not ordered.any():
            return readings.by["dmy"]
        way = self._settle(name, cells.first(ambiguous if ambiguous.any() else ordered)[1])
        if (contrary := readings.only("mdy" if way == "dmy" else "dmy")).any():
            raise UsageError(
                f"{self.source.path}, column {quoted(name)}: {quoted(cells.first(contrary)[1])} is "
                f"no date in the order {way}. Write all dates one way, and check --date-order."
            )
        return readings.by[way]

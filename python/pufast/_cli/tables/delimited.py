"""CSV and its kin. Arrow splits the blocks that are plain, and the csv module all the others."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, dropwhile, islice
from typing import Protocol, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pufast._cli.tables.encoding import open_text
from pufast._cli.tables.layout import HEAD_ROWS, TableLayout, data_rows, find_layout, matches
from pufast._cli.tables.messages import UsageError, counted, notify, quoted
from pufast._cli.tables.source import TableSource

BLOCK_CHARACTERS = 1 << 21
_SEPARATORS = "\t;|,"  # on a tie the first wins, since commas also occur inside numbers
_LONGEST_CELL = 1 << 24


class _Reader(Iterable[list[str]], Protocol):
    @property
    def line_num(self) -> int: ...


@dataclass(frozen=True)
class _Dialect:
    separator: str
    spaced: bool = True
    """Whether spaces after a separator belong to it."""
    quotes: bool = True

    def reader(self, lines: Iterable[str], strict: bool = False) -> _Reader:
        return csv.reader(
            lines,
            delimiter=self.separator,
            skipinitialspace=self.spaced,
            quoting=csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE,
            strict=strict,
        )

    def fits(self, lines: list[str]) -> bool:
        with suppress(csv.Error):
            return bool(list(self.reader(lines, strict=True)))
        return False


def _evidence(lines: list[str], separator: str, wanted: Collection[str]) -> tuple[bool, int, int]:
    rows = [row for row in _Dialect(separator).reader(lines) if row]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    named = max((matches(row, wanted) for row in rows[:30] if len(row) > 1), default=0)
    return widths.total() >= len(rows) / 2, named, max(widths.values(), default=0)


def _find_dialect(lines: list[str], stated: str | None, wanted: Collection[str]) -> _Dialect:
    if not stated and lines and re.fullmatch(r'"[^"]*"( "[^"]*")+\s*', lines[0]):
        return _Dialect(" ")  # as R writes, and then the cells may hold any other separator
    evidence = {s: _evidence(lines, s, wanted) for s in stated or _SEPARATORS}
    separator = max(evidence, key=evidence.__getitem__)
    if not stated and not evidence[separator][2] and _evidence(lines, " ", wanted)[0]:
        return _Dialect(" ")
    text = "".join(lines)
    spaced = text.count(separator + " ") > text.count(separator) / 2
    dialect = _Dialect(separator, spaced)
    # Many programs that write tabs never quote. The last line may open a cell that ends later.
    if separator == "\t" and not (dialect.fits(lines) or dialect.fits(lines[: HEAD_ROWS - 1])):
        tabs = dropwhile(
            lambda count: not count, (line.count("\t") for line in lines if line.strip())
        )
        return replace(dialect, quotes=len(set(tabs)) > 1)
    return dialect


class _Blocks:
    """One pass over the rows of a file."""

    def __init__(self, path: str, text: TextIO, dialect: _Dialect, width: int, line: int) -> None:
        self.path, self.text, self.dialect, self.line = path, text, dialect, line
        self.names = [str(place) for place in range(width)]
        self.short, self.first_short = 0, 0

    def __iter__(self) -> Iterator[pa.Table]:
        # Each column costs a little in each block, so wide tables take larger ones.
        size = BLOCK_CHARACTERS * min(1 + len(self.names) // 30, 32)
        while lines := self.text.readlines(size):
            table = self._plain(lines)
            yield self._general(lines) if table is None else table
        if self.short:
            notify(
                f"{self.path} has {counted(self.short, 'row')} with fewer than {len(self.names)} "
                f"cells, first on line {self.first_short:,}. The cells at the end are taken as "
                "missing."
            )

    def _plain(self, lines: list[str]) -> pa.Table | None:
        data = "".join(lines).encode()
        if b'"' in data or data.startswith(b"\xef\xbb\xbf") or self.dialect.separator == " ":
            return None
        with suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 1, column_names=self.names
                ),
                pyarrow.csv.ParseOptions(delimiter=self.dialect.separator),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(self.names, pa.string())),
            )
            self.line += len(lines)
            if self.dialect.spaced:
                return pa.table([pc.utf8_ltrim(c, " ") for c in table.columns], self.names)
            return table
        return None

    def _records(self, lines: list[str]) -> tuple[list[list[str]], int]:
        """At least the rows that start in these lines, and how many lines they took."""
        reader = self.dialect.reader(chain(lines, self.text), strict=True)
        rows: list[list[str]] = []
        try:
            rows.extend(islice(reader, len(lines)))
        except csv.Error:
            # Text after a closing quote does no harm unless a quote has swallowed a line.
            where = f"{self.path}, line {self._line_of(rows, len(rows)):,}"
            try:
                loose = list(self.dialect.reader([*lines, "\n"]))
            except csv.Error as error:
                raise UsageError(f"{where} cannot be read ({error}). Correct it.") from None
            if reader.line_num <= len(lines) == len(loose) - 1:
                return loose[:-1], len(lines)
            raise UsageError(
                f"{where}: a quotation mark is not closed where its cell ends. Remove it, or quote "
                'the cell and write it as "".'
            ) from None
        return rows, reader.line_num

    def _line_of(self, rows: list[list[str]], row: int) -> int:
        breaks = re.findall(r"\r\n?|\n", " ".join(chain.from_iterable(rows[:row])))
        return self.line + row + len(breaks) + 1

    def _general(self, lines: list[str]) -> pa.Table:
        rows, used = self._records(lines)
        lists, width = pa.array(rows, pa.list_(pa.string())), len(self.names)
        cells, offsets = lists.values, lists.offsets.to_numpy()
        starts, sizes = offsets[:-1], np.diff(offsets)
        if (sizes != width).any():
            filled = np.flatnonzero(pc.utf8_length(pc.utf8_trim_whitespace(cells)).to_numpy())
            owner = np.searchsorted(offsets, filled, "right") - 1
            if (beyond := np.flatnonzero(filled - starts[owner] >= width)).size:
                row = int(owner[beyond[0]])
                raise UsageError(
                    f"{self.path}, line {self._line_of(rows, row):,} has {sizes[row]} cells, but "
                    f"the table has {width} columns. Put quotes around any cell that holds "
                    f"{quoted(self.dialect.separator)}, and give each column a name."
                )
            if (short := np.unique(owner[sizes[owner] < width])).size:
                self.first_short = self.first_short or self._line_of(rows, int(short[0]))
                self.short += len(short)
        self.line += used
        places = (pa.array(starts + place, mask=sizes <= place) for place in range(width))
        return pa.table([cells.take(place).fill_null("") for place in places], self.names)


def _with_row_names(
    path: str, rows: list[list[str]], wanted: Collection[str], header: str | None
) -> TableLayout | None:
    """The layout, if the header has no cell above a first column of row names, as in R."""
    whole = rows[:-1] if len(rows) > HEAD_ROWS / 2 else rows  # the last may be cut short
    widths = Counter(len(row) for row in whole[1:] if row)
    width = max(widths, key=widths.__getitem__, default=0)
    start = next((at for at, row in enumerate(whole) if len(row) == width), 0)
    body = [row for row in whole[start:] if len(row) == width and any(row)]
    if not start or len(rows[start - 1]) != width - 1 or len({row[0] for row in body}) < len(body):
        return None
    names = ["", *rows[start - 1]]
    last = max((at for at, name in enumerate(names) if name.strip()), default=0)
    if last < 2 or not any(row[last].strip() for row in body):  # rows may end in a separator
        return None
    layout = find_layout(path, [*rows[: start - 1], names, *rows[start:]], wanted, header)
    return layout if layout.header == names[: last + 1] else None


def open_delimited(
    path: str, location: str, wanted: Collection[str], encoding: str, header: str | None
) -> TableSource:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    try:
        with open_text(path, location, encoding) as text:
            lines = list(islice(text, HEAD_ROWS))
        if lines and re.match(r"\s*(\[\s*([{[]|$)|<(\?xml|!doctype|html|table))", lines[0], re.I):
            raise UsageError(
                f"{path} holds a JSON array, XML or HTML. Save the table as CSV or JSON lines."
            )
        stated = re.fullmatch(r'"?sep=([^\r\n"])"?\1*\s*', lines[0], re.I) if lines else None
        skip = int(bool(stated))
        dialect = _find_dialect(lines[skip:], stated[1] if stated else None, wanted)
        rows = list(dialect.reader(lines[skip:]))
        named = _with_row_names(path, rows, wanted, header)
        layout = named or find_layout(path, rows, wanted, header)
    except csv.Error as error:
        raise UsageError(f"{path} cannot be read as a table ({error}). Save it as CSV.") from None
    layout.announce(path)
    if named:
        notify(
            f"{path}: the header is one cell short, so the first column is taken as row names, "
            "and called column1. If another column lacks its name, add it."
        )
    reader = dialect.reader(lines[skip:])
    list(islice(reader, layout.start))
    skip += reader.line_num

    def read() -> Iterator[pa.Table]:
        with open_text(path, location, encoding) as text:
            list(islice(text, skip))
            blocks = _Blocks(path, text, dialect, len(layout.header), skip)
            yield from data_rows(path, iter(blocks), layout.header)

    columns = range(len(layout.header))
    marked, index = encoding != "utf-8", [0] if named else []
    return TableSource(path, layout.header, read, dialect.separator, marked, columns, index)

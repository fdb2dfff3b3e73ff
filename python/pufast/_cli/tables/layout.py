"""Where a table lies among titles, notes, empty rows and totals, in a text file or a sheet."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import median_high

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pufast._cli.tables.cells import MISSING, NO_NUMBER, flags
from pufast._cli.tables.messages import UsageError, counted, listed, notify, quoted
from pufast._cli.tables.numeric_header import is_numeric_header
from pufast._cli.tables.source import check_width, key

HEAD_ROWS = 200
_FIGURE = re.compile(r"[-+−(]?[$€£¥]? ?[.,]?\d[-+\d.,:/ \xa0'eETZ]*[%$€£)]?")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe|gesamt", re.IGNORECASE)
_Row = Sequence[str]


@dataclass(frozen=True)
class TableLayout:
    header: list[str]
    """All blank if there is none."""
    start: int
    """How many rows come before the data."""
    skipped: list[str]
    """The first cell of each row above the data that is neither empty nor the header."""
    numeric: bool = False
    """Whether the header was known only by the pattern of its numbers."""

    def announce(self, path: str) -> None:
        if self.numeric:
            notify(
                f"{path}: the row {listed(self.header, 4)} is taken as the header. If it is data, "
                "give --header no."
            )
        if self.skipped:
            notify(
                f"{path}: skipped {counted(len(self.skipped), 'row')} above the data, starting "
                f"with {quoted(self.skipped[0])}."
            )


def _filled(row: _Row) -> list[str]:
    return [cell for cell in row if cell.strip()]


def _reach(row: _Row) -> int:
    return max((place for place, cell in enumerate(row, 1) if cell), default=0)


def _is_word(cell: str) -> bool:
    return cell.lower() not in MISSING + NO_NUMBER and not _FIGURE.fullmatch(cell)


def _figure_columns(body: list[_Row]) -> list[int]:
    columns = []
    for place, cells in enumerate(zip(*body, strict=True)):
        if sum(bool(_FIGURE.fullmatch(cell)) for cell in cells) > 4 * sum(map(_is_word, cells)):
            columns.append(place)
    return columns


def _recurs(row: _Row, below: list[_Row]) -> float:
    """The share of a row's cells that are found again in their columns, as a header's are not."""
    others = [other for other in below if other != row]
    again = sum(any(other[i] == cell for other in others) for i, cell in enumerate(row) if cell)
    return again / len(_filled(row))


def _holds_units(row: _Row, figures: list[int]) -> bool:
    """Whether a row has no figure, and words or only dashes above several columns of figures."""
    over = [row[i] for i in figures if row[i].lower() not in MISSING]
    if len(over) < 2 or any(_FIGURE.fullmatch(cell) for cell in row):
        return False
    return sum(map(_is_word, over)) > 1 or len(over) == len(_filled(row))


def matches(row: _Row, wanted: Collection[str]) -> int:
    return len(set(map(key, row)).intersection(map(key, wanted))) if wanted else 0


def find_layout(
    path: str, head: Sequence[_Row], wanted: Collection[str], has_header: str | None = None
) -> TableLayout:
    """The layout that the first rows show.

    ``wanted`` are names that the header should have. ``has_header`` is "yes" or "no", if known.
    """
    numbers = [number for number, row in enumerate(head) if _filled(row)]
    if not numbers:
        raise UsageError(f"{path} is empty. Export it again.")
    width = max(_reach([cell.strip() for cell in head[n]]) for n in numbers)
    check_width(path, width)  # before every row is made as wide
    rows: list[_Row] = [
        [cell.strip() for cell in head[n][:width]] + [""] * (width - len(head[n])) for n in numbers
    ]
    body = rows[len(rows) // 2 :][-40:]
    usual, figures = median_high(len(_filled(row)) for row in body), _figure_columns(body)

    def is_words(row: _Row) -> bool:
        words = sum(_is_word(row[i]) for i in figures)
        return words > 0 and words >= sum(bool(_FIGURE.fullmatch(row[i])) for i in figures)

    wide = [i for i, row in enumerate(rows) if len(_filled(row)) > usual / 2]
    above = next((i for i in wide if not is_words(rows[i])), len(rows)) if figures else 0
    # A header may hold figures, such as years, and then only the wanted names give it away.
    words = [name for name in wanted if not _FIGURE.fullmatch(name)]
    found = (
        i
        for i in wide
        if matches(rows[i], words) or (i == wide[0] and matches(rows[i], wanted) > 1)
    )
    named = [i for i in islice(found, 1) if _recurs(rows[i], rows[i + 1 :]) <= 0.5]
    choices = [i for i in wide if i < above] + named
    if not choices and not figures:
        choices = [i for i in wide[:1] if _recurs(rows[i], rows[i + 1 :]) < 0.5]
    numeric = not (choices or has_header) and is_numeric_header(rows[wide[0]], rows[wide[0] + 1 :])
    if numeric or has_header == "yes":
        choices = choices or wide[:1]
    if choices and has_header != "no":
        at = max(choices, key=lambda i: (matches(rows[i], wanted), len({*rows[i], ""}), -i))
        first = at + 1
        first += first < len(rows) and _holds_units(rows[first], figures)
        start, header = numbers[first - 1] + 1, list(head[numbers[at]])
        longest = max(map(_reach, rows[at:]))
        header = header[:longest]
    else:
        at, first = -1, wide[0]
        start = numbers[first]
        longest = median_high(len(head[n]) for n in numbers[first:])
        header = [""] * min(longest, max(map(_reach, rows[first:])))
    skipped = [_filled(rows[i])[0] for i in range(first) if i != at]
    return TableLayout(header, start, skipped, numeric)


def _equal_rows(table: pa.Table, row: _Row) -> np.ndarray:
    found = np.ones(len(table), bool)
    for column, cell in zip(table.columns, row, strict=True):
        found &= flags(pc.equal(pc.utf8_trim(column, " \t\xa0\ufeff\x1a"), cell.strip()))
        if not found.any():
            break
    return found


def is_footer(row: _Row, body: Sequence[_Row]) -> bool:
    """Whether a table's last row is a total or a note, to judge by the rows above it."""
    cells = _filled(row)
    place = row.index(cells[0])
    if not body or any(other[place] == cells[0] for other in body):
        return False
    if _TOTAL.fullmatch(cells[0].strip()):
        return True
    # Beside identifiers, a lone word may be a row with nothing known; a note has spaces or marks.
    lone = len(cells) == 1 and place == 0 and not re.fullmatch(r"[-\w./@]+", cells[0].strip())
    return lone and median_high(len(_filled(other)) for other in body) > 2


def count_footers(path: str, tail: Sequence[_Row]) -> int:
    count = 0
    while count < min(5, len(tail) - 1) and is_footer(tail[-1 - count], tail[: -1 - count]):
        count += 1
    if count:
        notify(
            f"{path}: skipped {counted(count, 'row')} below the data, starting with "
            f"{quoted(_filled(tail[-count])[0])}."
        )
    return count


def data_rows(path: str, chunks: Iterator[pa.Table], header: _Row) -> Iterator[pa.Table]:
    """Chunks of text without their empty rows, repeats of the header, and the last one's totals."""
    last = None
    for chunk in chunks:
        junk = _equal_rows(chunk, [""] * len(header))
        if any(header) and (again := _equal_rows(chunk, header)).any():
            notify(f"{path}: skipped rows that repeat the header.")
            junk |= again
        chunk = chunk.filter(~junk) if junk.any() else chunk
        if last is not None and len(chunk) < HEAD_ROWS:
            chunk = pa.concat_tables([last, chunk])
        elif last is not None:
            yield last
        last = chunk
    if last is not None:
        tail = last.slice(max(len(last) - 20, 0))
        rows: list[_Row] = list(zip(*(c.to_pylist() for c in tail.columns), strict=True))
        yield last.slice(0, len(last) - count_footers(path, [r for r in rows if _filled(r)]))

"""A sheet of an xlsx file. It is read whole, because its text lies in one shared list."""

from __future__ import annotations

import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime, time
from itertools import islice, zip_longest
from typing import TYPE_CHECKING

import openpyxl
import pyarrow as pa
from openpyxl.utils import range_boundaries

from pufast._cli.tables.layout import HEAD_ROWS, count_footers, find_layout, matches
from pufast._cli.tables.messages import UsageError, listed, notify, quoted
from pufast._cli.tables.source import SHEET_ROWS, TableSource, in_chunks, key

if TYPE_CHECKING:
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._read_only import ReadOnlyWorksheet

_FORMULA = object()
_ESCAPE = re.compile("_x(00[01][0-9A-F]|005F|FFF[EF])_")
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")


@contextmanager
def _opened(path: str, location: str, *, results: bool) -> Iterator[openpyxl.Workbook]:
    try:
        with open(location, "rb") as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles that it skips
            book = openpyxl.load_workbook(file, read_only=True, data_only=results, keep_links=False)
            with closing(book):
                yield book
    except (UsageError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets out whatever its zip and XML readers raise
        raise UsageError(
            f"{path} is not an xlsx workbook, or is damaged ({error}). Save it as xlsx or CSV; "
            "unpack a zip archive first."
        ) from None


def _value(cell: ReadOnlyCell) -> object:
    value = cell.value
    if cell.data_type == "f":
        return _FORMULA
    if isinstance(value, str):
        return _ESCAPE.sub(lambda code: chr(int(code[1], 16)), value) if "_x" in value else value
    if type(value) is int and re.fullmatch("00+", cell.number_format or ""):
        return f"{value:0{len(cell.number_format)}}"
    return value


def _cells(sheet: ReadOnlyWorksheet) -> Iterator[Sequence[ReadOnlyCell]]:
    sheet.reset_dimensions()  # the size that a file states may be wrong
    for number, row in enumerate(sheet.iter_rows(), 1):
        if number > SHEET_ROWS:  # it makes up the rows before any number that a file names
            raise ValueError("a row's number is beyond the last of a sheet")
        yield row


def _text(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, float):  # a fourth decimal shows that its point parts no thousands
        return re.sub(r"^(-?[1-9]\d{0,2}\.\d{3})$", r"\g<1>0", str(value))
    return "" if value is None else str(value)


def _choose(
    path: str, book: openpyxl.Workbook, name: str | None, wanted: Collection[str]
) -> ReadOnlyWorksheet:
    if name is not None:
        for sheet in book.worksheets:
            if key(sheet.title) == key(name):
                return sheet
        raise UsageError(
            f"--sheet: {path} has no sheet {quoted(name)}. It has {listed(book.sheetnames, 12)}."
        )
    merit = {}
    for sheet in book.worksheets:
        head = [[_text(cell.value) for cell in row] for row in islice(_cells(sheet), 50)]
        named = max((matches(row, wanted) for row in head), default=0)
        full = sum(sum(map(bool, row)) > 1 for row in head)
        merit[sheet] = (full > 1, named, sheet.sheet_state == "visible", full > 10)
    best = [sheet for sheet in merit if merit[sheet] == max(merit.values())]
    if len(best) > 1 and merit[best[0]][0]:
        titles = listed([sheet.title for sheet in best], 12)
        raise UsageError(f"{path} has several sheets with a table: {titles}. Choose with --sheet.")
    if sum(table for table, *_ in merit.values()) > 1:
        notify(f"{path}: read the sheet {quoted(best[0].title)}. Choose another with --sheet.")
    return best[0]


def _fill_formulas(path: str, sheet: ReadOnlyWorksheet, rows: list[list[object]]) -> None:
    for row, cells in zip(rows, _cells(sheet), strict=True):
        for place, cell in enumerate(cells):
            if row[place] is _FORMULA:
                if cell.value is None and cell.data_type == "n":
                    raise UsageError(
                        f"{path}: the formula in cell {cell.coordinate} has no saved result. Open "
                        "the file in a spreadsheet program and save it again."
                    )
                row[place] = _value(cell)


def _merged_ranges(sheet: ReadOnlyWorksheet) -> list[tuple[int, int, int, int]]:
    """openpyxl lists them only if it builds an object for every cell that they cover."""
    with sheet._get_source() as xml:  # noqa: SLF001
        return [range_boundaries(found.decode()) for found in _MERGED.findall(xml.read())]


def _is_filled(row: list[object]) -> bool:
    return any(_text(value).strip() for value in row)


def _fill_merged(rows: list[list[object]], ranges: list[tuple[int, int, int, int]]) -> None:
    """Gives a merged cell's value to each row beside it. An empty row stays empty."""
    for left, top, _, bottom in ranges:
        if 0 < top <= len(rows) and left <= len(rows[top - 1]):
            for row in filter(_is_filled, rows[top:bottom]):
                row += [None] * (left - len(row))
                if row[left - 1] is None:
                    row[left - 1] = rows[top - 1][left - 1]


def _column(values: tuple[object, ...]) -> tuple[pa.Array, bool]:
    """The cells in their own type if they share one, or else as text; and whether they mix."""
    types = set(map(type, values)) - {type(None)}
    if types and (len(types) == 1 or types == {int, float}):
        try:
            return pa.array(values), False
        except (OverflowError, pa.ArrowException):
            pass
    return pa.array(map(_text, values), pa.string()), True


def visible_sheets(path: str, location: str) -> dict[str, list[list[str]]]:
    """The text of each sheet that has any, with no search for a header."""
    with _opened(path, location, results=True) as book:
        sheets = {
            sheet.title: [[_text(_value(cell)) for cell in cells] for cells in _cells(sheet)]
            for sheet in book.worksheets
            if sheet.sheet_state == "visible"
        }
    return {title: rows for title, rows in sheets.items() if any(map(any, rows))}


def open_workbook(
    path: str, location: str, wanted: Collection[str], name: str | None, has_header: str | None
) -> TableSource:
    with _opened(path, location, results=False) as book:
        sheet = _choose(path, book, name, wanted)
        rows = [list(map(_value, cells)) for cells in _cells(sheet)]
        merged = _merged_ranges(sheet)
    if any(_FORMULA in row for row in rows):
        with _opened(path, location, results=True) as book:
            _fill_formulas(path, book[sheet.title], rows)
    _fill_merged(rows, merged)
    rows = list(filter(_is_filled, rows))
    columns = [c for c in zip_longest(*rows) if any(value not in (None, "") for value in c)]

    def texts(part: slice) -> list[tuple[str, ...]]:
        return list(zip(*(map(_text, column[part]) for column in columns), strict=True))

    layout = find_layout(path, texts(slice(HEAD_ROWS)), wanted, has_header)
    layout.announce(path)
    header = layout.header + [""] * (len(columns) - len(layout.header))
    end = len(rows) - count_footers(path, texts(slice(max(layout.start, len(rows) - 20), None)))
    typed = [_column(column[layout.start : end]) for column in columns]
    table = pa.table([array for array, _ in typed], [str(i) for i in range(len(typed))])

    mixed = [place for place, (_, mixes) in enumerate(typed) if mixes]
    return TableSource(path, header, lambda: in_chunks(table), marked=True, untyped=mixed)

"""Writes an xlsx file in which text stays text and numbers stay numbers."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date
from typing import TYPE_CHECKING, BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import pyarrow as pa
import pyarrow.compute as pc
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils import get_column_letter
from openpyxl.writer.excel import ExcelWriter

from pufast._cli.tables.cells import as_text
from pufast._cli.tables.kinds import is_number
from pufast._cli.tables.messages import UsageError
from pufast._cli.tables.origin import Origin

if TYPE_CHECKING:
    from openpyxl.worksheet._write_only import WriteOnlyWorksheet

_LONGEST = 32_767
_NOT_IN_XML = "\0-\x08\x0b-\x1f\ufffe\uffff"
# A spreadsheet reads _x0041_ as A, unless its first underscore is itself escaped.
_ESCAPED = re.compile(f"[{_NOT_IN_XML}]|_(?=x[0-9A-Fa-f]{{4}}[_{_NOT_IN_XML}])")


def _is_beyond_a_sheet(value: object) -> bool:
    """A spreadsheet would round so long a number, and show #### for so early a date."""
    if isinstance(value, date):
        return value.year < 1900
    return isinstance(value, int) and abs(value) >= 10**15


def _cell(sheet: "WriteOnlyWorksheet", value: object) -> object:
    if isinstance(value, float) and not math.isfinite(value):
        value = None if math.isnan(value) else str(value)
    elif _is_beyond_a_sheet(value):
        value = str(value)
    if not isinstance(value, str):
        return value
    text = _ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", value)
    if len(text) > _LONGEST:
        raise UsageError(
            f"--out: a sheet's cell holds {_LONGEST:,} characters. Write .csv instead."
        )
    if not text.startswith(("=", "+", "-", "@", "#")):
        return text or None
    cell = WriteOnlyCell(sheet, text)
    cell.data_type, cell.quotePrefix = "s", True
    return cell


def _values(column: pa.ChunkedArray) -> list[object]:
    kind = column.type
    if pa.types.is_timestamp(kind) and kind.tz is None:
        column = column.cast(pa.timestamp("us"), safe=False)
        days = column.cast(pa.date32(), safe=False)
        return (days if days.cast(column.type).equals(column) else column).to_pylist()
    native = is_number(kind) or pa.types.is_boolean(kind) or pa.types.is_date(kind)
    native = native or pa.types.is_time(kind) or pa.types.is_duration(kind)
    return (column if native else as_text(column)).to_pylist()


def _columns(origin: Origin, chunk: pa.Table) -> list[list[object]]:
    columns = list(map(_values, chunk.columns))
    for at in origin.may_be_numbers():
        text = pc.utf8_trim(as_text(chunk.column(at)), " ")
        numbers = origin.numbers(text, chunk.column_names[at]).to_pylist()
        columns[at] = [t if n is None else n for t, n in zip(columns[at], numbers, strict=True)]
    return columns


def write_sheet(
    file: BinaryIO, origin: Origin, header: Sequence[str], chunks: Iterable[pa.Table]
) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("pufast")
    sheet.freeze_panes = "A2"
    for place, name in enumerate(header, 1):  # a date in too narrow a column shows as ####
        sheet.column_dimensions[get_column_letter(place)].width = min(max(len(name) + 2, 19), 40)
    try:
        sheet.append([_cell(sheet, name) for name in header])
        for chunk in chunks:
            for row in zip(*_columns(origin, chunk), strict=True):
                sheet.append([_cell(sheet, value) for value in row])
        with ZipFile(file, "w", ZIP_DEFLATED) as archive:
            ExcelWriter(book, archive).write_data()
    finally:
        if not sheet.closed:  # or it would complain when it is collected
            with suppress(Exception):
                sheet.close()

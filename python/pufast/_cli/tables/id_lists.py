"""The rows of a file that lists ids.

A list is too narrow to show its own header or separator: "Acme Corp" may be one cell or two. So
this gives every way to read it, and the table's ids decide among them.
"""

import csv
from contextlib import suppress

from pufast._cli.tables import formats
from pufast._cli.tables.cells import as_text
from pufast._cli.tables.encoding import find_encoding, open_text
from pufast._cli.tables.json_lines import holds_json_lines, open_json_lines
from pufast._cli.tables.messages import UsageError
from pufast._cli.tables.reading import open_columnar, open_file
from pufast._cli.tables.source import TableSource

Rows = list[list[str]]


def _rows_of(source: TableSource) -> Rows:
    header = ["" if name.startswith("__index_level_") else name for name in source.header]
    columns = [as_text(column).to_pylist() for column in source.load().columns]
    return [header, *map(list, zip(*columns, strict=True))]


def _splits(path: str, lines: list[str]) -> list[Rows]:
    found = []
    for separator in "\t;|, ":
        if separator == "\t" or any(separator in line for line in lines):
            with suppress(csv.Error):
                reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
                found.append(list(reader))
    if not found:
        raise UsageError(f"--known: {path} has a quotation mark that is not closed. Remove it.")
    return found


def _squared(rows: Rows) -> Rows:
    rows = [row for row in rows if any(cell.strip() for cell in row)]
    if len(rows) == 1:  # all on one line
        return [[cell] for cell in rows[0]]
    if len(rows) > 1 and all(len(row) == len(rows[0]) + 1 and row[-1] for row in rows[1:]):
        return [["", *rows[0]], *rows[1:]]  # R writes no cell above its row names
    return rows


def read_list(path: str, identifier: str, encoding: str | None) -> dict[str, list[Rows]]:
    """For each sheet, each way to split it into rows and cells. Any header is among the rows."""
    with open_file(path) as (path, location, form):
        if form == formats.WORKBOOK:
            from pufast._cli.tables.workbook import visible_sheets

            sheets = {title: [rows] for title, rows in visible_sheets(path, location).items()}
        elif form != formats.TEXT:
            sheets = {"": [_rows_of(open_columnar(path, location, form))]}
        elif holds_json_lines(path, location, encoding := find_encoding(path, location, encoding)):
            sheets = {"": [_rows_of(open_json_lines(path, location, [identifier], encoding))]}
        else:
            with open_text(path, location, encoding) as text:
                sheets = {"": _splits(path, [line.rstrip(" \r\n\x1a") + "\n" for line in text])}
    sheets = {title: list(filter(None, map(_squared, ways))) for title, ways in sheets.items()}
    if not any(sheets.values()):
        raise UsageError(f"--known: {path} is empty. List one id on each line.")
    return {title: ways for title, ways in sheets.items() if ways}

"""Rows as they were read, with columns added, in the format that the output's name asks for."""

import gzip
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from pufast._cli.tables.cells import ArrowColumn, as_text, flags, search, substitute
from pufast._cli.tables.messages import UsageError, notify, quoted
from pufast._cli.tables.numbers import CURRENCY
from pufast._cli.tables.origin import Origin
from pufast._cli.tables.source import SHEET_ROWS, TableSource, key
from pufast._utils.atomic import atomic_write, is_stream

_FORMATS = {".csv": ",", ".txt": ",", ".tsv": "\t", ".parquet": "parquet", ".xlsx": "xlsx"}
_SHEET_ROWS = SHEET_ROWS - 1
_FORMULA = r"^\s*[-+=@＝＋－＠]"
_HARMLESS = (
    rf"^\s*(-+|[-+] ?{CURRENCY}?[\d.,' \xa0\x{{202f}}]+([eE][-+]?\d+)? ?(%|{CURRENCY})?)\s*$"
)


def output_format(path: str) -> str:
    name = path.lower()
    extension = os.path.splitext(name.removesuffix(".gz"))[1]
    found = _FORMATS.get(extension, "," if is_stream(path) else "")
    if not found or (name.endswith(".gz") and len(found) > 1):
        raise UsageError(
            f"--out: the name {path} does not tell the format. End it in .csv, .tsv, .csv.gz, "
            ".tsv.gz, .parquet or .xlsx."
        )
    return found


def check_rows(path: str, count: int, other_cure: str = "") -> None:
    if count > _SHEET_ROWS and output_format(path) == "xlsx":
        raise UsageError(
            f"--out: a sheet holds {_SHEET_ROWS:,} rows. Write .csv or .parquet.{other_cure}"
        )


def _within_limit(path: str, chunks: Iterable[pa.Table]) -> Iterator[pa.Table]:
    count = 0
    for chunk in chunks:
        check_rows(path, count := count + len(chunk))
        yield chunk


def added_names(source: TableSource, wanted: Iterable[str]) -> list[str]:
    """Names for our columns that none of the file's has."""
    taken, names = set(map(key, source.names)), []
    for base in wanted:
        name, copy = base, 1
        while name in taken:
            copy += 1
            name = f"{base}_{copy}"
        if copy > 1:
            notify(f"{source.path} already has a column {quoted(base)}, so the new one is {name}.")
        names.append(name)
    return names


def _fields(column: ArrowColumn, separator: str) -> pa.Array:
    text = as_text(column)
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return text
    encoded = text.dictionary_encode()
    cells = encoded.dictionary
    formula = search(cells, _FORMULA)
    formula[formula] = ~search(cells.filter(formula), _HARMLESS)
    # A spreadsheet may split at any of these, and so find a formula inside an unquoted cell.
    special = search(cells, '[,;\t"\r\n]' if separator == "," else '[\t"\r\n]|[,;]\\s*[-+=@]')
    if not (formula.any() or special.any()):
        return text
    cells = pc.if_else(formula, pc.binary_join_element_wise("'", cells, ""), cells)
    enclosed = pc.binary_join_element_wise('"', substitute(cells, '"', '""'), '"', "")
    return pc.if_else(special, enclosed, cells).take(encoded.indices)


def _lines(columns: Iterable[ArrowColumn], separator: str) -> pa.Buffer:
    lines = pc.binary_join_element_wise(*(_fields(c, separator) for c in columns), separator)
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer()


def _write_text(
    file: BinaryIO | gzip.GzipFile,
    header: Sequence[str],
    chunks: Iterable[pa.Table],
    separator: str,
) -> None:
    file.write(_lines([pa.array([name]) for name in header], separator))
    for chunk in filter(len, chunks):
        file.write(b"\n")
        file.write(_lines(chunk.columns, separator))
    file.write(b"\n")


def _number_types(origin: Origin) -> Mapping[int, pa.DataType]:
    """The columns of text that hold only numbers and blanks, all the way down."""
    types = dict.fromkeys(origin.may_be_numbers(), pa.null())
    for chunk in origin.source.chunks() if types else ():
        for at in list(types):
            text = pc.unique(as_text(chunk.column(at)))
            text = text.filter(flags(pc.not_equal(text, "")))
            if origin.numbers(text, origin.source.names[at]).null_count:
                del types[at]
            elif len(text) and types[at] != pa.float64():
                types[at] = pa.float64() if search(text, "[.,eE]").any() else pa.int64()
    return {at: kind for at, kind in types.items() if kind != pa.null()}


def _write_parquet(file: BinaryIO, origin: Origin, chunks: Iterator[pa.Table]) -> None:
    import pyarrow.parquet

    types = _number_types(origin)

    def typed(chunk: pa.Table) -> pa.Table:
        for at in origin.source.untyped:
            name, text = chunk.column_names[at], as_text(chunk.column(at))
            if at in types:
                chunk = chunk.set_column(at, name, origin.numbers(text, name).cast(types[at]))
            else:
                chunk = chunk.set_column(at, name, pc.if_else(pc.equal(text, ""), None, text))
        return chunk

    tables = map(typed, chunks)
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def write_table(path: str, origin: Origin, chunks: Iterator[pa.Table]) -> None:
    """Each chunk holds the source's columns and then the added ones. There is at least one."""
    source, form, first = origin.source, output_format(path), next(chunks)
    header = [*source.header] if source.has_header else [*source.names]
    header += first.column_names[len(header) :]
    chunks = _within_limit(path, chain([first], chunks))
    with atomic_write(path) as file:
        if form == "parquet":
            _write_parquet(file, origin, chunks)
        elif form == "xlsx":
            from pufast._cli.tables.sheet import write_sheet

            write_sheet(file, origin, header, chunks)
        elif path.lower().endswith(".gz"):
            with gzip.GzipFile("", "wb", 4, file, mtime=0) as packed:
                _write_text(packed, header, chunks, form)
        else:
            if source.marked and not is_stream(path):
                file.write("\ufeff".encode())
            _write_text(file, header, chunks, form)

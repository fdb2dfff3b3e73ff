"""Opens a table by what its bytes are, whatever its name."""

import gzip
import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO

from pufast._cli.tables import formats
from pufast._cli.tables.delimited import open_delimited
from pufast._cli.tables.encoding import find_encoding, open_bytes
from pufast._cli.tables.json_lines import holds_json_lines, open_json_lines
from pufast._cli.tables.messages import UsageError, notify, suggestion
from pufast._cli.tables.source import TableSource


def _check_exists(path: str) -> None:
    if os.path.isdir(path):
        raise UsageError(f"{path} is a folder. Give a CSV, TSV, Parquet or xlsx file.")
    if not os.path.exists(path):
        folder, name = os.path.split(path)
        others = os.listdir(folder or ".") if os.access(folder or ".", os.R_OK | os.X_OK) else []
        raise UsageError(f"There is no file {path}.{suggestion(name, others)}")


@contextmanager
def open_file(path: str, wanted: Collection[str] = ()) -> Iterator[tuple[str, str, str]]:
    """A file's name in messages, a place where it can be read again and again, and its format."""
    with ExitStack() as stack:

        def copy(file: BinaryIO | gzip.GzipFile) -> str:
            spool = stack.enter_context(tempfile.NamedTemporaryFile(prefix="pufast-"))
            shutil.copyfileobj(file, spool)
            spool.flush()
            return spool.name

        location = path
        if path == "-":
            path, location = "standard input", copy(sys.stdin.buffer)
        elif not os.path.isfile(path):  # a pipe can be read only once
            _check_exists(path)
            with open(path, "rb") as pipe:
                location = copy(pipe)
        with open_bytes(path, location) as file:
            form = formats.find_format(path, file.read(formats.START_BYTES), wanted)
            if form != formats.TEXT and isinstance(file, gzip.GzipFile):
                file.seek(0)
                location = copy(file)
        if form == formats.WORKBOOK:
            formats.refuse_other_zips(path, location)
        yield path, location, form


def open_columnar(path: str, location: str, form: str) -> TableSource:
    from pufast._cli.tables.parquet import open_feather, open_parquet

    return (open_parquet if form == formats.PARQUET else open_feather)(path, location)


@contextmanager
def open_table(
    path: str,
    wanted: Collection[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    header: str | None = None,
) -> Iterator[TableSource]:
    """The table at ``path``, or on standard input for "-".

    ``wanted`` are names that its header should have; they help to find it, and its sheet. A text
    file's encoding is detected unless it is given. ``header`` is that of --header.
    """
    with open_file(path, wanted) as (path, location, form):
        if encoding is not None and form != formats.TEXT:
            notify(f"--encoding has no effect on {path}, which is not a text file.")
        if form == formats.WORKBOOK:
            from pufast._cli.tables.workbook import open_workbook

            yield open_workbook(path, location, wanted, sheet, header)
            return
        if sheet is not None:
            notify(f"--sheet has no effect on {path}, which is not a workbook.")
        if form != formats.TEXT:
            yield open_columnar(path, location, form)
            return
        encoding = find_encoding(path, location, encoding)
        if holds_json_lines(path, location, encoding):
            yield open_json_lines(path, location, wanted, encoding)
        else:
            yield open_delimited(path, location, wanted, encoding, header)

"""Opens a table by what its bytes are, whatever its name."""

import gzip
import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO

from pufast._cli.tables.delimited import open_delimited
from pufast._cli.tables.encoding import open_bytes
from pufast._cli.tables.messages import UsageError, notify, suggestion
from pufast._cli.tables.source import TableSource

_PARQUET, _ZIP = b"PAR1", b"PK\x03\x04"
_REFUSED = {
    b"\xd0\xcf\x11\xe0": "is an old xls workbook, or has a password. Save it as plain xlsx or CSV",
    b"BZh9": "is packed with bzip2. Unpack it, or use gzip",
    b"\xfd7zX": "is packed with xz. Unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "is packed with Zstandard. Unpack it, or use gzip",
    b"%PDF": "is a PDF. Give a CSV, TSV, Parquet or xlsx file",
}


def _check_exists(path: str) -> None:
    if os.path.isdir(path):
        raise UsageError(f"{path} is a folder. Give a CSV, TSV, Parquet or xlsx file.")
    if not os.path.exists(path):
        folder, name = os.path.split(path)
        others = os.listdir(folder or ".") if os.access(folder or ".", os.R_OK | os.X_OK) else []
        raise UsageError(f"There is no file {path}.{suggestion(name, others)}")


@contextmanager
def open_table(
    path: str, wanted: Collection[str] = (), sheet: str | None = None, encoding: str | None = None
) -> Iterator[TableSource]:
    """The table at ``path``, or on standard input for "-".

    ``wanted`` are names that its header should have; they help to find it, and its sheet. A text
    file's encoding is detected unless it is given.
    """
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
            start = file.read(4)
            if start in (_PARQUET, _ZIP) and isinstance(file, gzip.GzipFile):
                file.seek(0)
                location = copy(file)
        if start in _REFUSED:
            raise UsageError(f"{path} {_REFUSED[start]}.")
        if encoding is not None and start in (_PARQUET, _ZIP):
            notify(f"--encoding has no effect on {path}, which is not a text file.")
        if start == _ZIP:
            from pufast._cli.tables.workbook import open_workbook

            yield open_workbook(path, location, wanted, sheet)
            return
        if sheet is not None:
            notify(f"--sheet has no effect on {path}, which is not a workbook.")
        if start == _PARQUET:
            from pufast._cli.tables.parquet import open_parquet

            yield open_parquet(path, location)
        else:
            yield open_delimited(path, location, wanted, encoding)

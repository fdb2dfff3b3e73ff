"""The text in a file's bytes."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from pufast._cli.tables.messages import UsageError, notify

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_WINDOWS = [bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256)]


def _as_windows(error: Any) -> tuple[str, int]:
    return _WINDOWS[error.object[error.start]], error.start + 1


codecs.register_error("pufast-windows", _as_windows)


@contextmanager
def open_bytes(path: str, location: str) -> Iterator[Any]:
    """The file's bytes, unpacked if they are gzip."""
    try:
        with open(location, "rb") as file:
            if file.peek(2)[:2] != b"\x1f\x8b":
                yield file
                return
            with gzip.GzipFile(fileobj=file) as unpacked:
                yield unpacked
    except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeError) as error:
        raise UsageError(f"{path} is damaged or cut short ({error}). Copy it again.") from None


def _count_characters(file: Any) -> tuple[int, int]:
    """How many characters beyond ASCII are good UTF-8, and how many bytes are not."""
    decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
    good = bad = 0
    while True:
        block = file.read(1 << 20)
        text = decoder.decode(block, final=not block)
        if not text.isascii():
            wrong = len(text.encode("utf-8", "replace")) - len(text.encode("utf-8", "ignore"))
            good, bad = good + len(text) - len(text.encode("ascii", "ignore")) - wrong, bad + wrong
        if not block:
            return good, bad


def find_encoding(path: str, location: str) -> str:
    """The encoding. Without a byte-order mark the whole file is read, for one byte can decide."""
    with open_bytes(path, location) as file:
        start = file.read(4096)
        for mark, encoding in _MARKS.items():
            if start.startswith(mark):
                return encoding
        even, odd = start[::2].count(0), start[1::2].count(0)
        if max(even, odd) > len(start) / 8 + 10 * min(even, odd):
            return "utf-16-be" if even > odd else "utf-16-le"
        if sum(byte < 9 or 13 < byte < 26 for byte in start) > max(len(start) / 25, 4):
            raise UsageError(f"{path} is not a table. Give a CSV, TSV, Parquet or xlsx file.")
        file.seek(0)
        good, bad = _count_characters(file)
    if bad:
        notify(
            f"{path} is not {'all ' * (good > bad)}UTF-8, so Windows-1252 was assumed. If its text "
            "comes out garbled, save it as UTF-8."
        )
    return "cp1252" if bad and bad >= good else "utf-8"


@contextmanager
def open_text(path: str, location: str, encoding: str) -> Iterator[TextIO]:
    errors = "strict" if encoding.startswith(("utf-16", "utf-32")) else "pufast-windows"
    with (
        open_bytes(path, location) as file,
        io.TextIOWrapper(file, encoding, errors, newline="") as text,
    ):
        yield text

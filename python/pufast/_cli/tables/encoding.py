"""The text in a file's bytes."""

import codecs
import gzip
import io
import math
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from charset_normalizer import from_bytes

from pufast._cli.tables.messages import UsageError, notify

_MARKED = ["utf-16", "utf-32"]
_UNMARKED = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
_WHOLE_CHARACTERS = re.compile(rb"(?s)(?:.{4})*..[^\xd8-\xdb]{2}|.{0,2}")  # no half of an emoji
_MISFIT = "\udcff"  # no sound text holds it


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    """As Windows reads a byte. Python's cp1252 refuses five that Windows lets through."""
    assert isinstance(error, UnicodeDecodeError)
    byte = error.object[error.start]
    return bytes([byte]).decode("cp1252", "ignore") or chr(byte), error.start + 1


def _as_misfit(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return _MISFIT, error.end


codecs.register_error("pufast-windows", _as_windows)
codecs.register_error("pufast-misfit", _as_misfit)


@contextmanager
def open_bytes(path: str, location: str) -> Iterator[io.BufferedReader | gzip.GzipFile]:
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


@contextmanager
def open_text(path: str, location: str, encoding: str) -> Iterator[TextIO]:
    errors = "pufast-windows" if encoding in ("cp1252", "utf-8-sig") else "strict"
    with (
        open_bytes(path, location) as file,
        io.TextIOWrapper(file, encoding, errors, newline="") as text,
    ):
        yield text


def _is_binary(text: str) -> bool:
    return len(re.findall(r"[\0-\x08\x0e-\x19]", text)) > max(len(text) / 25, 4)


def _may_be_table(text: str) -> bool:
    return bool(re.search(r"[\t\n\r ,;|]", text)) and not _is_binary(text)


def _detect(start: bytes, binary: bool) -> str | None:
    """The form of Unicode that a file's first bytes show, unless it is plain UTF-8.

    The library's measure of how well text reads is made for prose. On a table of figures and
    signs it refuses sound text, and takes UTF-8 for Windows-1252, so it is not relied on.
    """
    if start.startswith(codecs.BOM_UTF8):
        return "utf-8-sig"
    matches = from_bytes(
        _WHOLE_CHARACTERS.findall(start)[0],
        cp_isolation=_MARKED + _UNMARKED if binary else _MARKED,
        threshold=math.inf,
        preemptive_behaviour=False,
    )
    names = (match.encoding for match in matches if match.bom or _may_be_table(str(match)))
    return next((codecs.lookup(name).name for name in names), None)


def _first_misfit(path: str, location: str, encoding: str) -> int | None:
    """The first line that is not in this encoding. It may be the last, so all are read."""
    line = 1
    with (
        open_bytes(path, location) as file,
        io.TextIOWrapper(file, encoding, "pufast-misfit") as text,
    ):
        while block := text.read(1 << 16):
            before, misfit, _ = block.partition(_MISFIT)
            line += before.count("\n")
            if misfit:
                return line
    return None


def _checked(path: str, location: str, start: bytes, found: str | None, given: str) -> str:
    """The encoding that --encoding names, if the file fits it. A byte-order mark overrules it."""
    cure = "Name the encoding that the file was saved in, or leave the flag out."
    if found and found not in _UNMARKED:
        if not given.startswith(found.removesuffix("-sig")):
            notify(f"--encoding has no effect on {path}, whose byte-order mark says otherwise.")
        given = found
    elif given in _MARKED:
        raise UsageError(
            f"--encoding: {given} needs a byte-order mark, and {path} has none. Give {given}-le "
            f"or {given}-be, or leave the flag out."
        )
    if line := _first_misfit(path, location, given):
        raise UsageError(f"--encoding: {path}, line {line:,} is not {given}. {cure}")
    if (text := start.decode(given, "ignore")) and not _may_be_table(text):
        raise UsageError(f"--encoding: {path} is not a table when read as {given}. {cure}")
    return given


def find_encoding(path: str, location: str, given: str | None = None) -> str:
    """The encoding to read the file in. ``given`` is that of --encoding."""
    with open_bytes(path, location) as file:
        start = file.read(4096)
    binary = _is_binary(start.decode("latin-1"))  # as UTF-16 and UTF-32 also are, byte by byte
    found = _detect(start, binary)
    if given is not None:
        return _checked(path, location, start, found, given)
    if found is not None:
        return found
    if binary:
        raise UsageError(f"{path} is not a table. Give a CSV, TSV, Parquet or xlsx file.")
    if _first_misfit(path, location, "utf-8") is None:
        return "utf-8"
    notify(
        f"{path} is not all UTF-8, so Windows-1252 was assumed. If its text comes out garbled, "
        "give --encoding, or save it as UTF-8."
    )
    return "cp1252"

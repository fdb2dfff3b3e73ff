"""A column's cells as tidy text. Each distinct cell is looked at once."""

import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

ArrowColumn: TypeAlias = "pa.Array | pa.ChunkedArray"

_SHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")
MISSING = ("", "?", "na", "n/a", "nan", "nat", "null", "<na>", "\\n", *_SHEET_ERRORS)
NO_NUMBER = ("none", "-", "--", "–", "—", ".", "n.a.")
"""Missing among numbers and dates, but categories in their own right."""
YES, NO = ("true", "yes"), ("false", "no")

_PLAIN = {0x2212: "-", 0xA0: " ", 0x2009: " ", 0x202F: " ", 0xFEFF: "", 0x200B: ""}
_PLAIN |= {0xFEE0 + ord(mark): mark for mark in "0123456789.,+-%"}


def flags(array: ArrowColumn) -> np.ndarray:
    return np.array(array.fill_null(False) if array.null_count else array, bool)


def search(text: pa.Array, pattern: str) -> np.ndarray:
    return flags(pc.match_substring_regex(text, pattern)) if len(text) else np.zeros(0, bool)


def substitute(text: pa.Array, pattern: str, replacement: str) -> pa.Array:
    return pc.replace_substring_regex(text, pattern, replacement)


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _spelled(cell: pa.Scalar) -> str | None:
    try:
        return str(cell.as_py()) if cell.is_valid else None
    except (OverflowError, LookupError, ValueError):  # it holds a time that Python has no type for
        return " ".join(pa.array([cell], cell.type).to_string(window=2**30).split())


def as_text(column: ArrowColumn) -> pa.Array:
    """Any column as text, with "" for a null."""
    if pa.types.is_timestamp(column.type):
        text = substitute(column.cast(pa.string()), r"\.0+(Z|[-+]\d+)?$", r"\1")
        column = substitute(text, " 00:00:00$", "")
    text = None
    if not pa.types.is_duration(column.type):  # a cast would drop its unit
        with suppress(pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, records, raw bytes
            text = column.cast(pa.string())
    if text is None:
        text = pa.array(map(_spelled, column), pa.string())
    text = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    return text.fill_null("") if text.null_count else text


def _tidied(text: pa.Array) -> pa.Array:
    if (foreign := ~flags(pc.string_is_ascii(text))).any():
        cells = text.filter(foreign).to_pylist()
        plain = [unicodedata.normalize("NFC", cell).translate(_PLAIN) for cell in cells]
        text = pc.replace_with_mask(text, pa.array(foreign), pa.array(plain, pa.string()))
    return pc.utf8_trim(text, " \t\r\n\0\u3000")


def emptied(column: pa.ChunkedArray, values: Sequence[str]) -> pa.ChunkedArray:
    """A column of text with these values made null. Any other is left as it is."""
    if not (values and is_text(column.type)):
        return column
    named = pc.is_in(pc.utf8_trim_whitespace(column), pa.array(values, column.type))
    return pc.if_else(named, None, column)


class TextCells:
    """Row ``i`` holds ``values[codes[i]]``. Every other array has one entry for each value."""

    def __init__(self, column: ArrowColumn) -> None:
        encoded = as_text(column).dictionary_encode()
        self.values = _tidied(encoded.dictionary)
        self.codes = encoded.indices.to_numpy()

    @classmethod
    def stacked(cls, columns: Iterable[ArrowColumn]) -> "TextCells":
        """One column of several files, whose types may differ."""
        return cls(pa.concat_arrays([as_text(column) for column in columns]))

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.values))

    @cached_property
    def lower(self) -> pa.Array:
        return pc.utf8_lower(self.values)

    def among(self, words: tuple[str, ...]) -> np.ndarray:
        return flags(pc.is_in(self.lower, pa.array(words, pa.string())))

    def rows(self, chosen: np.ndarray) -> int:
        return int(self.counts[chosen].sum())

    def first(self, chosen: np.ndarray) -> tuple[int, str]:
        """The first row that holds a chosen value, counted from 1, and that value."""
        row = int(chosen[self.codes].argmax())
        return row + 1, self.values[int(self.codes[row])].as_py()

    def categories(self) -> pa.DictionaryArray:
        """The values, with missing ones null, 12.0 the same as 12, and YES the same as yes."""
        text = substitute(self.values, r"^(-?\d+)\.0$", r"\1")
        text = pc.if_else(self.among(YES + NO), self.lower, text)
        return pc.if_else(self.among(MISSING), None, text).dictionary_encode()

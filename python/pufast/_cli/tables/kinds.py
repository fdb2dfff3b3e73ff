"""What a column holds, judged once from all its cells when a model is fitted."""

import re

import numpy as np
import pyarrow as pa

from pufast._cli.tables.cells import (
    MISSING,
    NO,
    NO_NUMBER,
    YES,
    ArrowColumn,
    TextCells,
    is_text,
    search,
)
from pufast._cli.tables.conventions import DATE, NUMBER, readings_of
from pufast._cli.tables.messages import notify, quoted
from pufast._data.cells import read_cells
from pufast._data.words import is_prose

BOOLEAN, MARK, CATEGORY, TEXT = "boolean", "mark", "category", "text"
"""A mark is a column of yes and blank, in which a blank means no."""
KINDS = (NUMBER, DATE, BOOLEAN, MARK, CATEGORY, TEXT)
IDENTIFIER, EMPTY, NESTED = "identifier", "empty", "nested"

_ONES, _ZEROS = (*YES, "1", "1.0"), (*NO, "0", "0.0")
_MANY, _SAMPLE = 20, 1000
_KEY_NAME = re.compile(r"(?i:(^|[\W_])(id|key|uid|index|nr)$|^id[\W_]|^row$)|[a-z](ID|Id)$")


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_date(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) or pa.types.is_date(kind)


def floats(column: ArrowColumn) -> np.ndarray:
    if pa.types.is_decimal(column.type):  # a direct cast does not round to the nearest
        column = column.cast(pa.string())
    return column.cast(pa.float64(), safe=False).to_numpy()


def _kind_of_numbers(name: str, distinct: np.ndarray, filled: int, size: int) -> str:
    if np.isin(distinct, (0, 1)).all():
        return MARK if filled < size and distinct.all() else BOOLEAN
    if len(distinct) <= _MANY or (distinct != np.round(distinct)).any():
        return NUMBER
    named = _KEY_NAME.search(name)
    if len(distinct) == filled and (named or np.ptp(distinct) < 2 * filled):
        return IDENTIFIER
    if named and named[0].lower().strip("_ ") != "index":
        notify(
            f"Column {quoted(name)} is named like an identifier, but is used as a quantity. If it "
            "is one, give it to --id, --group, --drop or --categorical."
        )
    return NUMBER


def _read(cells: TextCells, kind: str) -> np.ndarray:
    """The values as numbers or dates, under any convention. A sample rules out most text."""
    if len(cells.values) > _SAMPLE:
        sample = cells.values.take(cells.codes[:: len(cells.codes) // _SAMPLE])
        sample = pa.concat_arrays([sample, cells.values[:: len(cells.values) // _SAMPLE]])
        if np.isnan(_read_all(TextCells(sample), kind)).all():
            return np.full(len(cells.values), np.nan)
    return _read_all(cells, kind)


def _read_all(cells: TextCells, kind: str) -> np.ndarray:
    return readings_of(cells, kind).settled("." if kind == NUMBER else "dmy")


def _is_mostly(cells: TextCells, valid: np.ndarray, filled: np.ndarray) -> bool:
    """Whether the cells that are not valid are a few strays, or a few words that recur."""
    share, words = cells.rows(valid) / cells.rows(filled), int((filled & ~valid).sum())
    return share >= 0.9 or valid.sum() > max(_MANY, 4 * words)


def _kind_of_text(name: str, cells: TextCells, size: int) -> str:
    filled = ~cells.among(MISSING + NO_NUMBER)
    if not filled.any():
        return CATEGORY if cells.rows(cells.among(MISSING)) < size else EMPTY
    if cells.among(_ONES + _ZEROS)[filled].all():
        return MARK if not cells.among(_ZEROS).any() and not filled.all() else BOOLEAN
    numbers = _read(cells, NUMBER)
    valid = ~np.isnan(numbers)
    if _is_mostly(cells, valid, filled):
        values = numbers[valid]
        whole = (values == np.round(values)).all()
        if not (whole and search(cells.values, r"^(0\d+|\d{19,})$").any()):
            return _kind_of_numbers(name, np.unique(values), cells.rows(valid), size)
        if 31 < filled.sum() <= 0.9 * cells.rows(filled):
            notify(f"Column {quoted(name)} has leading zeros or long codes: read as categories.")
    elif _is_mostly(cells, ~np.isnan(_read(cells, DATE)), filled):
        return DATE
    elif cells.rows(valid) >= cells.rows(filled) / 2:
        notify(
            f"Column {quoted(name)} mixes numbers with text such as "
            f"{quoted(cells.first(filled & ~valid)[1])}, so it is read as categories. If it is a "
            "quantity, empty or correct those cells; if not, give it to --categorical."
        )
    distinct = filled.sum()
    unique = distinct > 0.9 * cells.rows(filled) and distinct >= min(_MANY, size)
    return IDENTIFIER if unique else CATEGORY


def documents(column: ArrowColumn) -> np.ndarray:
    """Each cell as a string, or None."""
    cells = TextCells(column)
    values = np.array(cells.values.to_pylist(), object)
    values[cells.among(MISSING)] = None
    return values[cells.codes]


def holds_prose(column: pa.ChunkedArray) -> bool:
    """By the library's rule."""
    return is_text(column.type) and is_prose(read_cells(documents(column)), None)


def infer_kind(name: str, column: pa.ChunkedArray) -> str:
    """One of `KINDS`, or the reason to leave the column out."""
    kind = column.type
    if column.null_count == len(column):
        return EMPTY
    if pa.types.is_nested(kind) or "binary" in str(kind):
        return NESTED
    if is_date(kind):
        return DATE
    if pa.types.is_duration(kind):
        return NUMBER
    if is_number(kind):
        values = floats(column)
        values = values[~np.isnan(values)]
        distinct = np.unique(values)
        return _kind_of_numbers(name, distinct, len(values), len(column)) if len(values) else EMPTY
    if pa.types.is_dictionary(kind):
        return CATEGORY
    return _kind_of_text(name, TextCells(column), len(column))

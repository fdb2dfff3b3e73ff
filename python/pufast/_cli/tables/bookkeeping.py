"""Columns that say where a row was stored, and nothing about the row."""

import re
from collections.abc import Collection

import pyarrow.compute as pc

from pufast._cli.tables.cells import TextCells, as_text, search
from pufast._cli.tables.messages import notify, quoted
from pufast._cli.tables.source import TableSource

_INDEX_NAME = re.compile(r"__index_level_\d+__|Unnamed: 0(\.\d+)?")
_MANY = 20


def _holds_row_numbers(source: TableSource, at: int) -> bool:
    """As pandas' to_csv and R's write.csv write them, in a first column with no name."""
    name = source.header[at].strip()
    if not (_INDEX_NAME.fullmatch(name) or (at == 0 and not name and source.has_header)):
        return False
    distinct = pc.unique(as_text(source.load().column(at)))
    return len(distinct) > _MANY and bool(search(distinct, r"^(0|[1-9]\d*)$").all())


def without_index(source: TableSource, names: list[str], kept: Collection[str]) -> list[str]:
    """These columns, less those that hold a data frame's index, unless they are to be ``kept``."""
    index = {
        name
        for at, name in enumerate(source.names)
        if (at in source.index or _holds_row_numbers(source, at)) and name not in kept
    }
    for name in filter(index.__contains__, names):
        notify(
            f"Column {quoted(name)} is left out: it is the index that pandas or R stored. To "
            "learn from it, save it as an ordinary column with a name."
        )
    return [name for name in names if name not in index]


def _marks_file(main: TableSource, positives: TableSource, name: str) -> bool:
    own = main.load()[name]
    if len(own) < 2 or len(TextCells(own[:100]).categories().unique()) > 1:
        return False
    cells = TextCells.stacked([own, positives.load()[positives.match(name)]])
    codes = cells.categories().indices.fill_null(-1).to_numpy()[cells.codes]
    return bool((codes[: len(own)] == codes[0]).all() and (codes[len(own) :] != codes[0]).all())


def without_file_markers(main: TableSource, positives: TableSource, names: list[str]) -> list[str]:
    """These columns, less those with one value in all of ``main`` and in none of ``positives``."""
    markers = [name for name in names if _marks_file(main, positives, name)]
    for name in markers:
        value = as_text(main.load()[name][:1])[0].as_py()
        notify(
            f"Column {quoted(name)} is left out: it only tells the two files apart. It is "
            f"{quoted(value) if value else 'empty'} in every row of {main.path}, and in none of "
            f"{positives.path}."
        )
    return [name for name in names if name not in markers]

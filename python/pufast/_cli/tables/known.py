"""Which rows of a table a list of ids marks as known positives."""

import re
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pufast._cli.tables.cells import flags
from pufast._cli.tables.id_lists import Rows, read_list
from pufast._cli.tables.ids import TableIds, ids_of
from pufast._cli.tables.kinds import IDENTIFIER, infer_kind
from pufast._cli.tables.messages import UsageError, counted, listed, notify, quoted
from pufast._cli.tables.source import TableSource, key

_TITLE_ROWS = 30
_ROW_NUMBERS = re.compile(r"|Unnamed: 0|index")


@dataclass(frozen=True)
class _Listed:
    """One column of a list, below any header."""

    ids: pa.Array
    found: pa.Array
    named: bool
    header: str
    """The first cell, if it was taken as the header only because it is no id."""
    filled: int
    """How many cells are."""

    @property
    def matched(self) -> int:
        return int(pc.count_distinct(self.found).as_py())


def _counts_rows(cells: tuple[str, ...]) -> bool:
    """Whether this is an index. Its numbers may all happen to be ids too."""
    if not all(cell.strip().isdecimal() and len(cell) < 19 for cell in cells[1:]):
        return False
    numbers = [int(cell) for cell in cells[1:]]
    in_order = bool(numbers) and numbers[0] <= 2 and bool((np.diff(numbers) == 1).all())
    return in_order or bool(_ROW_NUMBERS.fullmatch(cells[0].strip()))


def _columns(rows: Rows, identifier: str, table: TableIds) -> list[_Listed]:
    """The columns that may hold the ids: the one that is named so, or all but an index."""

    def column(cells: tuple[str, ...], named: bool, header: str = "") -> _Listed:
        ids = ids_of(pa.array(cells, pa.string()))
        ids = pc.unique(filled := ids.filter(pc.not_equal(ids, "")))
        return _Listed(ids, table.find(ids), named, header, len(filled))

    columns = [c for c in zip_longest(*rows, fillvalue="") if any(cell.strip() for cell in c)]
    for cells in columns:
        for at, cell in enumerate(cells[:_TITLE_ROWS]):
            if key(cell) == key(identifier):
                return [column(cells[at + 1 :], True)]
    indexed = len(columns) > 1 and _counts_rows(columns[0])
    found = []
    for cells in columns[indexed:]:
        is_id = column(cells[:1], False).matched and not (indexed and not columns[0][0].strip())
        headed = len(cells) > 1 and not is_id
        found.append(column(cells[headed:], False, cells[0].strip() * headed))
    return found


def _choose(path: str, ways: list[Rows], identifier: str, table: TableIds) -> _Listed:
    readings = [_columns(rows, identifier, table) for rows in ways]
    columns = max(readings, key=lambda each: max((c.matched, c.named) for c in each))
    best, *others = sorted(columns, key=lambda column: -column.matched)
    spilt = (each for each in others if each.matched and 2 * each.filled < best.filled + 2)
    if (others and others[0].matched > best.matched / 2) or any(spilt):
        raise UsageError(
            f"--known: several columns of {path} hold ids of the table. Write one id on each line, "
            f"or give the file a header in which the right column is named {quoted(identifier)}."
        )
    return best


def read_known(path: str, source: TableSource, identifier: str, encoding: str | None) -> np.ndarray:
    """1 for each row whose id is in the list at ``path``, and 0 for every other row."""
    table = TableIds(source.load()[identifier])
    sheets = read_list(path, identifier, encoding)
    columns = {title: _choose(path, ways, identifier, table) for title, ways in sheets.items()}
    if len(titles := [title for title, column in columns.items() if column.matched]) > 1:
        raise UsageError(
            f"--known: several sheets of {path} hold ids of the table: {listed(titles)}. Save "
            "the list in a file of its own."
        )
    column = max(columns.values(), key=lambda column: column.matched)
    where = f"column {quoted(identifier)} of {source.path}"
    if not column.matched:
        raise UsageError(
            f"--known: no id in {path} is in {where}. The list has "
            f"{listed(column.ids.to_pylist(), 3) or 'none'}, and the column has "
            f"{listed(table.distinct[:3].to_pylist()) or 'none'}. Check --id, or write the ids "
            "one way."
        )
    marked = flags(pc.is_in(table.rows, column.found.drop_null()))
    if marked.all():
        raise UsageError(
            f"--known: {path} lists every row of {source.path}. List only the known positives, "
            "and keep the rows whose class is unknown in the table."
        )
    absent = column.ids.filter(column.found.is_null()).to_pylist()
    told = (
        f"--known: {len(column.ids) - len(absent):,} of {counted(len(column.ids), 'id')} in {path} "
        f"matched {where}, in {counted(int(marked.sum()), 'row')}."
    )
    if absent:
        told += f" Not found: {listed(absent)}."
    if column.header:
        told += f" The first, {quoted(column.header)}, is not there and is taken as a header."
    elif not column.named and column.ids[0].as_py() == "0":
        told += " The first, '0', is taken as an id. Delete it if it is pandas' header."
    if (respelled := np.flatnonzero(flags(pc.not_equal(column.ids, column.found)))).size:
        at = int(respelled[0])
        told += (
            f" {len(respelled):,} matched but for case or leading zeros: "
            f"{quoted(column.ids[at])} is read as {quoted(column.found[at])}."
        )
    notify(told)
    return marked.astype(np.int8)


def refuse_id_list(main: TableSource, first: TableSource, identifier: str | None) -> None:
    """Stops if the first of two files has nothing to learn from, but ids of the second."""
    if len(first.names) > 2 or len(main.names) <= len(first.names):
        return
    shared = {main.match(name) for name in first.header if name.strip()} - {None, identifier}
    if len(shared) > 1 or any(infer_kind(str(n), main.load()[n]) != IDENTIFIER for n in shared):
        return
    cells, overlap = ids_of(first.load().columns[-1]), {}
    for name in [identifier] if identifier else main.names[:50]:
        ids = pc.unique(ids_of(main.load()[name]))
        if name == identifier or len(ids) > 0.9 * len(main.load()):
            overlap[name] = flags(pc.is_in(cells, ids)).mean(), bool(name in main.header)
    best = max(overlap, key=overlap.__getitem__, default=None)
    if best is not None and (identifier or overlap[best][0] >= 0.5):
        raise UsageError(
            f"{first.path} seems to be a list of ids, with no columns to learn from. Give the "
            f"table first, and the list to --known: {main.path} --known {first.path} --id "
            f"{quoted(best)}."
        )

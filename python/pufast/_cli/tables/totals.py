"""Takes the rows of totals and subtotals out of a table that a model is to be fitted on."""

from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pyarrow as pa

from pufast._cli.tables.cells import MISSING, NO_NUMBER, TextCells, as_text, is_text, search
from pufast._cli.tables.conventions import NUMBER, readings_of
from pufast._cli.tables.kinds import floats, is_number
from pufast._cli.tables.messages import counted, notify, quoted
from pufast._cli.tables.source import TableSource
from pufast._cli.tables.sums import find_totals

_MOST_COLUMNS, _SAMPLE_ROWS, _NAMED_ROWS = 100, 200, 5


def _numbers(column: pa.ChunkedArray) -> np.ndarray | None:
    """The column's numbers, if most of its filled cells are numbers."""
    if is_number(column.type):
        return floats(column)
    if not is_text(column.type):
        return None
    sample = TextCells(column.take(np.arange(0, len(column), len(column) // _SAMPLE_ROWS + 1)))
    filled = ~sample.among(MISSING + NO_NUMBER)
    readings = readings_of(sample, NUMBER)
    if sample.rows(~np.isnan(readings.settled("."))) < sample.rows(filled) / 2:
        return None
    if readings.only(".").any() or not search(sample.values, r"[^-\d]|^$").any():
        with suppress(pa.ArrowInvalid):  # plain numbers need no look at each distinct cell
            return floats(column)
    cells = TextCells(column)
    readings = readings_of(cells, NUMBER)
    return readings.settled("," if readings.shown == {","} else ".")[cells.codes]


def _described(table: pa.Table, row: int) -> str:
    cells = (as_text(column[row : row + 1])[0].as_py().strip() for column in table.columns)
    return f"{row + 1:,} ({quoted(next(filter(None, cells)))})"


def drop_totals(source: TableSource, labels: Collection[str]) -> None:
    """Leaves ``source`` without them. The columns in ``labels`` name rows, and are not summed."""
    table = source.load()
    names = [name for name in source.names if name not in labels]
    found = (_numbers(table[name]) for name in names[:: len(names) // _MOST_COLUMNS + 1])
    columns = [np.where(np.isinf(each), np.nan, each) for each in found if each is not None]
    if not columns or not len(rows := find_totals(columns)):
        return
    more = f" and {len(rows) - _NAMED_ROWS:,} more" * (len(rows) > _NAMED_ROWS)
    notify(
        f"{source.path}: left out {counted(len(rows), 'row')} of totals, whose numbers sum up "
        f"other rows: data row {', '.join(_described(table, r) for r in rows[:_NAMED_ROWS])}"
        f"{more}. If that is wrong, give --keep-totals."
    )
    source.whole = table.filter(~np.isin(np.arange(len(table)), rows))

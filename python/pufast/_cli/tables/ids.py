"""Finding ids from another file in a table's column, however a spreadsheet has respelled them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pufast._cli.tables.cells import ArrowColumn, TextCells, substitute


def ids_of(column: ArrowColumn) -> pa.Array:
    """Tidy text, with 12.0 the same as 12."""
    cells = TextCells(column)
    return substitute(cells.values, r"^(-?\d+)\.0$", r"\1").take(cells.codes)


def _loosely(ids: pa.Array) -> pa.Array:
    return substitute(pc.utf8_lower(ids), r"^0+(\d+)$", r"\1")


class TableIds:
    def __init__(self, column: ArrowColumn) -> None:
        self.rows = ids_of(column)
        self.distinct = pc.unique(self.rows.filter(pc.not_equal(self.rows, "")))
        loose = _loosely(self.distinct).dictionary_encode()
        codes = loose.indices.to_numpy()
        alone = np.bincount(codes)[codes] == 1
        self._loose, self._spelled = (
            loose.dictionary.take(codes[alone]),
            self.distinct.filter(alone),
        )

    def find(self, ids: pa.Array) -> pa.Array:
        """Each id as the table spells it, or null. Case and zeros count only if they must."""
        alike = self._spelled.take(pc.index_in(_loosely(ids), self._loose))
        return pc.if_else(pc.is_in(ids, self.distinct), ids, alike)

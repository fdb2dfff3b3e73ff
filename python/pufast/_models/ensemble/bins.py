"""A table as one byte for each cell, which is all that a forest sees of it."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse

from pufast import _core
from pufast._backend.cpu import core_matrix
from pufast._utils.typing import Array, Floats, Positions, Table

_SAMPLE = 20_000  # rows, which puts about 80 in a bin
# A sparse table's bins are dense, so only its commonest columns get any: this many at most, and
# fewer if their bins would take more than both this many bytes and the table itself.
_SPARSE_COLUMNS, _SPARSE_BYTES = 1024, 2**28


def _kept_columns(table: Table) -> Positions:
    rows, width = table.shape
    if isinstance(table, np.ndarray):
        return np.arange(width)
    room = max(_SPARSE_BYTES, table.data.nbytes + table.indices.nbytes) // rows
    stored = np.bincount(table.indices, minlength=width)
    return np.sort(np.argsort(-stored, kind="stable")[: min(_SPARSE_COLUMNS, max(room, 1))])


@dataclass(frozen=True)
class Bins:
    """The edges between the bins of some of a table's columns, as in ``cpp/bins.hpp``.

    They are found without the labels, so that no row's own label can reach its held-out score.
    """

    columns: Positions
    starts: Array
    edges: Floats

    @classmethod
    def find(cls, table: Table, rows: Positions, rng: np.random.Generator, threads: int) -> "Bins":
        """From a sample of these rows."""
        if len(rows) > _SAMPLE:
            rows = np.sort(rng.choice(rows, _SAMPLE, replace=False))
        columns = _kept_columns(table)
        sample = _select(table if len(rows) == table.shape[0] else table[rows], columns)
        transposed = (
            sample.T if isinstance(sample, np.ndarray) else scipy.sparse.csr_array(sample.T)
        )
        return cls(columns, *_core.find_edges(core_matrix(transposed), threads))

    def of(self, table: Table, threads: int) -> Array:
        """Each row's bins, padded with zeros."""
        matrix = core_matrix(_select(table, self.columns))
        return _core.bin_rows(matrix, self.starts, self.edges, threads)


def _select(table: Table, columns: Positions) -> Table:
    return table if len(columns) == table.shape[1] else table[:, columns]

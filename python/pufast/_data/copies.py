"""Finds the rows that a table holds more than once, so that no split parts them."""

from dataclasses import dataclass

import numpy as np

from pufast import _core
from pufast._backend import HOST, Backend
from pufast._backend.cpu import core_matrix
from pufast._data.cells import read_cells
from pufast._data.folds import DEALT_ROWS
from pufast._data.frames import Column, Frame, columns_of, rows_of
from pufast._data.pu_labels import PULabels
from pufast._data.table import InputTable, RawTable
from pufast._utils.typing import Array, Given, Positions, Table

_MOST_COPIES = 20
_FEWEST_UNITS = 8  # on each side
_AGREEMENT = 0.9
_BLOCK_ENTRIES = 2**22
_CLUSTER_SAMPLE = 20_000  # rows; the others' keys are fetched only if these have copies


@dataclass(frozen=True)
class Copies:
    units: Positions
    """A number that the copies of a row share."""
    repeats: bool
    """Whether they are one record given again, and so hold no more evidence than one row.

    Separate records can match by chance too, but each of those was labeled or not by itself.
    """

    @property
    def are_categories(self) -> bool:
        """Whether most rows match another by chance. A fold must then see each kind to learn it."""
        return not self.repeats and 2 * int((np.bincount(self.units) == 1).sum()) < len(self.units)

    @classmethod
    def of_keys(cls, keys: Array, labels: PULabels) -> "Copies | None":
        """None if no rows are to be kept together. Equal rows have equal keys.

        A row that recurs very often is no copy but a common value, as in a table of a few
        categories, and holding it out whole would hide that value.
        """
        order = np.argsort(keys)
        starts = np.flatnonzero(np.append(True, np.diff(keys[order]) != 0))
        count = np.diff(starts, append=len(keys))
        if not ((count > 1) & (count <= _MOST_COPIES)).any():
            return None
        first, units = np.repeat(np.minimum.reduceat(order, starts), count), np.empty_like(order)
        units[order] = np.where(np.repeat(count > _MOST_COPIES, count), order, first)
        labeled, unlabeled = (np.bincount(units, side) for side in labels.present())
        if min(np.count_nonzero(labeled), np.count_nonzero(unlabeled)) < _FEWEST_UNITS:
            return None
        alike, mixed = labeled @ (labeled - 1), labeled @ unlabeled
        return cls(units, bool(alike > _AGREEMENT * (alike + mixed)))


def _has_ties(keys: Array) -> bool:
    return not np.diff(np.sort(keys)).all()


def _hashes(backend: Backend, table: Table) -> Array:
    """A column with one for each row. A dense table may have any type and any number of axes."""
    if not isinstance(table, np.ndarray) or (table.ndim == 2 and table.dtype in ("f4", "f8")):
        return _core.hash_rows(core_matrix(table), backend.threads)[:, None]
    size = max(1, _BLOCK_ENTRIES * len(table) // table.size)
    blocks = (block for _, block in backend.row_blocks(table, size))
    return np.vstack([_hashes(backend, b.reshape(len(b), -1).astype(float)) for b in blocks])


def _sample_has_ties(backend: Backend, table: Table, labels: PULabels) -> bool:
    """Where 1% of a side's rows have a copy, a sample of this size holds 12 pairs on average."""
    rng, drawn = np.random.default_rng(0), []
    for side in labels.present():
        rows = np.flatnonzero(side)
        drawn.append(rng.choice(rows, min(len(rows), int(50 * len(rows) ** 0.5)), replace=False))
    return _has_ties(_hashes(backend, table[np.sort(np.concatenate(drawn))])[:, 0])


def copies_in_numbers(backend: Backend, table: Table, labels: PULabels) -> Copies | None:
    """Of a table on the host. A long one is read whole only if a sample of it has copies."""
    if table.shape[0] > DEALT_ROWS and not _sample_has_ties(backend, table, labels):
        return None
    return Copies.of_keys(_hashes(backend, table)[:, 0], labels)


def _column_hashes(columns: list[Column]) -> Array:
    """Without text that never recurs, such as the row ids that a join leaves on its copies."""
    cells = [read_cells(column) for column in columns]
    kept = [each for each in cells if len(each.distinct or ()) < len(each.values)] or cells
    values = np.array([each.values for each in kept], float)
    return _hashes(HOST, values.T)[:, 0]


def _copies_in_mixed(X: "Frame | Array", labels: PULabels) -> Copies | None:
    """Text is slow to compare, so it is read only in the rows whose numbers match another's."""
    size = X.shape[0]
    rows, keys = np.arange(size), np.arange(size, dtype=np.uint64)
    if numbers := [c for c in columns_of(X) if getattr(c.dtype, "kind", "O") in "biuf"]:
        _, kind, count = np.unique(_column_hashes(numbers), return_inverse=True, return_counts=True)
        rows = np.flatnonzero(count[kind] > 1)
    if not len(rows):
        return None
    try:
        hashes = _column_hashes(list(columns_of(rows_of(X, rows))))
    except (TypeError, NotImplementedError):  # cells that only an outside estimator can read
        return None
    keys[rows] = hashes | np.uint64(2**63)
    return Copies.of_keys(keys, labels)


def _copies_on_gpu(backend: Backend, table: InputTable, labels: PULabels) -> Copies | None:
    """A row's key is its place along a random direction. Keys leave the device only if two tie."""
    scale = table.columns.scale * (table.columns.variance > 0)
    direction = np.append(scale * np.random.default_rng(0).normal(size=len(scale)), 0.0)
    keys = backend.matrix(table.values).scores(direction)
    ranked = backend.xp.sort(keys)
    if not bool((ranked[1:] == ranked[:-1]).any()):
        return None
    return Copies.of_keys(backend.to_host(keys), labels.on_host(backend))


def _copies_on_cluster(backend: Backend, table: Table, labels: PULabels) -> Copies | None:
    """Only in a table that is short enough for its folds to be dealt on the client."""
    if (size := table.shape[0]) > DEALT_ROWS:
        return None
    hashes = backend.map_rows(_hashes, table, like=np.empty((0, 1), np.uint64))
    rows = np.random.default_rng(0).choice(size, min(size, _CLUSTER_SAMPLE), replace=False)
    if not _has_ties(hashes[np.sort(rows)][:, 0]):
        return None
    keys = backend.collect(hashes)[:, 0]
    weight = None if labels.weight is None else backend.collect(labels.weight)
    return Copies.of_keys(keys, PULabels(backend.collect(labels.label), weight, labels.censoring))


def _copies_in(backend: Backend, table: InputTable, labels: PULabels) -> Copies | None:
    if table.raw.mixed is not None:
        return _copies_in_mixed(table.raw.mixed, labels.on_host(backend))
    if backend.is_spread(labels.label):
        return _copies_on_cluster(backend, table.values, labels)
    if backend.name != "cpu":
        return _copies_on_gpu(backend, table, labels)
    return copies_in_numbers(backend, table.smallest, labels)


def find_copies(backend: Backend, table: InputTable, labels: PULabels) -> Copies | None:
    """The copies that folds are to keep together."""
    copies = _copies_in(backend, table, labels)
    return None if copies is None or copies.are_categories else copies


def units_of(X: Given, labels: PULabels, groups: Array | None) -> Array | None:
    """The groups, or without any a number that the copies of a row share. X is not yet checked."""
    if groups is not None:
        return groups
    if not (isinstance(X, np.ndarray) and X.dtype.kind in "biuf"):
        copies = _copies_in(HOST, InputTable(HOST, RawTable.read(HOST, X), labels), labels)
    else:
        copies = copies_in_numbers(HOST, np.asarray(X), labels) if X.size else None
    return None if copies is None or copies.are_categories else copies.units

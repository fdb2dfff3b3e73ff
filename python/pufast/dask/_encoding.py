"""The encoder of a frame with text, categories or dates, learned from counts."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from pufast._data.added import passes_over
from pufast._data.cells import CATEGORIES, NOTHING, Cells, read_cells
from pufast._data.encoder import Encoder, Feature, kinds_in, naming, reading, settle
from pufast._data.frames import columns_of
from pufast._data.levels import Levels
from pufast._data.reading import Value
from pufast._utils.typing import Array, Floats, Table
from pufast.dask._reading import Input
from pufast.dask._rows import apply, reduce

_MOST_DISTINCT = 100_000  # in one column; every one of them travels to the client
Missing = tuple[Value, ...]


def _cells(
    frame: pd.DataFrame,
    repeats: Floats | None,
    missing: Missing,
    columns: Iterable[int],
    as_categories: bool = False,
) -> Iterator[Cells]:
    present = None if repeats is None or repeats.all() else repeats > 0
    for at in columns:
        with reading(naming(frame.columns, at)[1]):
            cells = read_cells(frame.iloc[:, at], as_categories).without(missing)
        yield cells if present is None else cells.only(present)


def _kinds(frame: pd.DataFrame, repeats: Floats | None, missing: Missing) -> list[set[str]]:
    found = []
    for at, cells in enumerate(_cells(frame, repeats, missing, range(frame.shape[1]))):
        with reading(naming(frame.columns, at)[1]):
            found.append(kinds_in(cells))
    return found


def _all_kinds(first: list[set[str]], second: list[set[str]]) -> list[set[str]]:
    return [ours | theirs for ours, theirs in zip(first, second, strict=True)]


Counts = list[Counter[object] | None]
"""For each column, the rows that have each value, with None for missing; None if too many."""


def _counts(
    frame: pd.DataFrame, repeats: Floats | None, missing: Missing, columns: list[int]
) -> Counts:
    found: Counts = []
    for cells in _cells(frame, repeats, missing, columns, as_categories=True):
        values = [None, *(cells.distinct or ())]
        counts = np.bincount(cells.values + 1, repeats, len(values)).tolist()
        few = len(values) <= _MOST_DISTINCT
        found.append(Counter(dict(zip(values, counts, strict=True))) if few else None)
    return found


def _all_counts(first: Counts, second: Counts) -> Counts:
    pairs = zip(first, second, strict=True)
    sums = (None if ours is None or theirs is None else ours + theirs for ours, theirs in pairs)
    return [None if each is None or len(each) > _MOST_DISTINCT else each for each in sums]


def _levels(counts: Counter[object] | None, label: str) -> Levels:
    if counts is None:
        raise ValueError(
            f"Column {label} of X has over {_MOST_DISTINCT:,} distinct values, too many to count "
            "on a cluster. Drop it if it is an identifier, convert it to numbers if it is a "
            "quantity, or merge its categories into fewer."
        )
    values = [value for value in counts if value is not None]
    cells = Cells(None, np.arange(-1, len(values)), values)
    return Levels.learn(cells, np.array([counts[value] for value in (None, *values)], float), label)


def learn_encoder(table: Input, repeats: Array | None, missing: Missing) -> Encoder:
    """As `Encoder.learn`, in a pass for the columns' kinds and one for their levels."""
    names = [naming(table.header.columns, at) for at in range(table.shape[1])]
    found = reduce(_kinds, _all_kinds, table.given, repeats, missing)
    kinds = [
        NOTHING if passes_over(name, label) else settle(each, label)
        for each, (name, label) in zip(found, names, strict=True)
    ]
    columns = [at for at, kind in enumerate(kinds) if kind == CATEGORIES]
    counts = reduce(_counts, _all_counts, table.given, repeats, missing, columns) if columns else []
    levels = {at: _levels(each, names[at][1]) for at, each in zip(columns, counts, strict=True)}
    return Encoder.of(
        [Feature(*names[at], kind, levels.get(at)) for at, kind in enumerate(kinds)], missing
    )


def _one_hot(frame: pd.DataFrame, repeats: Floats | None, encoder: Encoder) -> Table:
    if repeats is None or repeats.all():
        return encoder.one_hot(encoder.read(frame))
    # A row that counts for nothing is all missing, since it may hold what the encoder refuses.
    table = [
        feature.read(column)
        if feature.kind == NOTHING
        else read_cells(column, feature.levels is not None)
        .without(encoder.missing)
        .only(repeats > 0)
        for feature, column in zip(encoder.features, columns_of(frame), strict=True)
    ]
    return encoder.one_hot(table)


def one_hot(table: Input, repeats: Array | None, encoder: Encoder) -> Table:
    missing = [Cells(None, np.full(1, -1), [])] * table.shape[1]
    example = encoder.one_hot(missing)
    row_bytes = example.nbytes if isinstance(example, np.ndarray) else 12 * table.shape[1]
    return apply(_one_hot, table.given, repeats, encoder, meta=example[:0]).held(row_bytes).array

"""Warns of a difference between the samples that the columns' units have hidden from the kernel."""

import numpy as np
import scipy.sparse

from pufast._backend import Backend
from pufast._models.centres import stack_rows, take_rows, values_at
from pufast._utils.typing import Array, Floats, Names, Positions, Table
from pufast._utils.warn import warn

_ROWS, _FEWEST_ROWS = 2000, 20  # of each sample
_MOST_COLUMNS = 500
_SWAMPED = 5.0  # the widest column's standard deviation over another's
_LEAST_GAP = 0.1  # standard deviations
_STANDARD_ERRORS = 4.5


def _dense(rows: Table) -> tuple[Floats, Positions]:
    """And the columns' positions. A sparse table keeps its fullest ones."""
    if isinstance(rows, np.ndarray):
        return rows.astype(float), np.arange(rows.shape[1])
    used, at, count = np.unique(rows.indices, return_inverse=True, return_counts=True)
    narrow = scipy.sparse.csr_matrix((rows.data, at, rows.indptr), (rows.shape[0], len(used) + 1))
    fullest = np.argsort(-count, kind="stable")[:_MOST_COLUMNS]
    return narrow[:, fullest].toarray().astype(float), used[fullest]


def _gaps(values: Floats, share: Floats) -> Floats:
    """How far each column's mean under ``share``, in the first rows, is from that in the rest.

    It is in standard deviations, and 0 where sampling could explain it.
    """
    source, target = values[: len(share)], values[len(share) :]
    gap = np.abs(share @ source - target.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-9)
    return np.where(gap > _STANDARD_ERRORS * np.sqrt(share @ share + 1 / len(target)), gap, 0.0)


def warn_of_swamped_columns(
    backend: Backend, source: Table, target: Table, weights: Array, names: Names | None
) -> None:
    """Looks for a narrow column whose mean or spread differs, with the weights and without."""
    if source.shape[1] < 2 or min(source.shape[0], target.shape[0]) < _FEWEST_ROWS:
        return
    rng, tables = np.random.default_rng(0), (source, target)
    drawn: list[Positions] = [
        np.sort(rng.choice(t.shape[0], min(t.shape[0], _ROWS), replace=False)) for t in tables
    ]
    pairs = zip(tables, drawn, strict=True)
    values, columns = _dense(stack_rows(*(backend.to_host(take_rows(backend, *p)) for p in pairs)))
    values -= values[0].copy()
    spread = values.std(axis=0)
    narrow = np.flatnonzero((spread > 0) & (_SWAMPED * spread < spread.max(initial=0)))
    if not len(narrow):
        return
    standard = (values[:, narrow] - values[:, narrow].mean(axis=0)) / spread[narrow]
    weight = values_at(backend, weights, drawn[0]) + 1e-12
    shares = weight / weight.sum(), np.full(len(weight), 1 / len(weight))
    gaps = np.max([np.minimum(*(_gaps(v, s) for s in shares)) for v in (standard, standard**2)], 0)
    if gaps.max() > _LEAST_GAP:
        hidden, widest = narrow[gaps.argmax()], spread.argmax()
        first, second = (
            at if names is None else str(names[at]) for at in columns[[widest, hidden]].tolist()
        )
        warn(
            f"Column {first!r} swamps the distances between rows: its spread is "
            f"{spread[widest] / spread[hidden]:,.0f} times that of column {second!r}, in which the "
            "weighted source still differs from the target. Standardise the columns, with one "
            "scaler for both samples."
        )

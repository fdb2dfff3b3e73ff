"""What each `divertible` step does on a cluster. Results, and random draws, are one machine's."""

import copy
import operator
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from pufast._backend import Backend
from pufast._backend.draws import can_reserve, reserve
from pufast._backend.remote import blank, collect, constant, uniform
from pufast._data.arrays import as_vector, refuse_non_finite
from pufast._data.ranking import cut_at_share, mean_of_lowest
from pufast._models.centres import draw_positions, row_blocks
from pufast._models.columns import count_stored, fill_missing, pack_if_sparse, shift_stored
from pufast._models.nystrom import Nystrom
from pufast._utils.typing import Floats, Table
from pufast.dask._blocks import stack
from pufast.dask._ranks import around_share, least
from pufast.dask._recipes import Here
from pufast.dask._rows import ClusterRows, apply, diverts, reduce


def _on_block(table: Table, here: Here, function: Any, *arguments: Any) -> Any:
    return function(here.backend, table, *arguments)


def _listed(values: Any) -> list[Any]:
    return [values]


@diverts(collect)
def _collect(values: ClusterRows) -> Any:
    return stack(reduce(_listed, operator.add, values) or [values.node.meta])


def _filled(span: range, value: float, *stacked: int) -> Floats:
    return np.full((*stacked, len(span)), value)


@diverts(constant)
def _constant(backend: Backend, like: ClusterRows, value: float) -> ClusterRows:
    return like.layout.generate(_filled, value)


@diverts(blank)
def _blank(backend: Backend, like: ClusterRows, count: int) -> ClusterRows:
    return like.layout.generate(_filled, 0.0, count)


def _drawn(span: range, bits: Any) -> Floats:
    return np.random.Generator(copy.deepcopy(bits).advance(int(span.start))).random(len(span))


@diverts(uniform)
def _uniform(backend: Backend, like: ClusterRows, rng: np.random.Generator) -> ClusterRows:
    """Each block jumps ahead to its own part of the generator's stream."""
    bits = reserve(rng, len(like)) if can_reserve(rng) else np.random.PCG64(rng.integers(2**63))
    return like.layout.generate(_drawn, bits)


@diverts(draw_positions)
def _draw_positions(
    backend: Backend, size: int, count: int, rng: np.random.Generator, weight: ClusterRows
) -> tuple[Any, Floats]:
    present = np.flatnonzero(weight > 0)
    mass: Any = weight[present]
    sampled = len(present) > count
    priority = mass / (1 - uniform(backend, mass, rng)) if sampled else mass
    key, positions, mass = least(count + 1, -priority, present, mass)  # type: ignore[arg-type]
    if sampled:
        last = key.argmax()
        positions, mass = np.delete(positions, last), np.delete(mass, last).clip(-key[last])
    order = rng.permutation(len(positions))
    return positions[order], mass[order]


@diverts(cut_at_share)
def _cut_at_share(xp: Any, scores: ClusterRows, weight: ClusterRows | None, share: float) -> float:
    weight = scores.layout.generate(_filled, 1.0) if weight is None else weight
    return cut_at_share(xp, *around_share(scores, weight, share), share)


@diverts(mean_of_lowest)
def _mean_of_lowest(xp: Any, scores: ClusterRows, weight: ClusterRows, amount: float) -> float:
    count, present = int(amount), weight > 0
    while True:
        count = 8 * count + 8
        values, mass = least(count, scores[present], weight[present])
        if len(values) < count or mass.sum() >= amount:
            return mean_of_lowest(xp, values, mass, amount)


@diverts(row_blocks)
def _row_blocks(table: ClusterRows, size: int) -> Iterator[tuple[slice, ClusterRows]]:
    """The workers cut their own blocks."""
    yield slice(None), table


@diverts(pack_if_sparse)
def _pack_if_sparse(backend: Backend, table: ClusterRows) -> ClusterRows:
    """Never: partitions might disagree, and reading them costs more than their zeros do."""
    return table


@diverts(fill_missing)
def _fill_missing(backend: Backend, table: ClusterRows, values: Floats) -> ClusterRows:
    return apply(_on_block, table, Here, fill_missing, values, meta=table.node.meta)


@diverts(count_stored)
def _count_stored(backend: Backend, table: ClusterRows) -> Any:
    return reduce(_on_block, operator.add, table, Here, count_stored)


@diverts(shift_stored)
def _shift_stored(backend: Backend, table: ClusterRows, shift: Floats) -> ClusterRows:
    return apply(_on_block, table, Here, shift_stored, shift, meta=table.node.meta)


@diverts(Nystrom.features_as)
def _features_as(nystrom: Nystrom, backend: Backend, table: ClusterRows, dtype: Any) -> ClusterRows:
    meta = np.empty((0, len(nystrom.whitening)), dtype)
    features = apply(_on_block, table, Here, nystrom.features_as, dtype, meta=meta)
    return features.held(meta.shape[1] * meta.itemsize)


@diverts(as_vector)
def _as_vector(backend: Backend, values: ClusterRows, size: int, name: str) -> ClusterRows:
    """It was converted, and matched with the table's rows, when it was read."""
    return values


def _complaint(table: Table, here: Here, check: Any) -> str | None:
    try:
        check(here.backend, table, first_row=here.start)
    except ValueError as error:
        return str(error)
    return None


def _first(first: Any, second: Any) -> Any:
    return first


@diverts(refuse_non_finite)
def _refuse_non_finite(
    backend: Backend, table: ClusterRows, name: str = "X", **options: Any
) -> None:
    check = partial(refuse_non_finite, name=name, **options)
    if complaint := reduce(_complaint, _first, table, Here, check):
        raise ValueError(complaint)

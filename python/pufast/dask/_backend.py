"""The back end of a cluster. Its results, and its random draws, are one machine's.

Values that are on the client, such as a drawn sample, get the CPU's back end.
"""

import copy
import operator
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import cast

import numpy as np
import scipy.sparse

from pufast._backend import Backend, Matrix
from pufast._backend.cpu import CpuBackend
from pufast._backend.draws import can_reserve, reserve
from pufast._compat import old_names
from pufast._utils.typing import Array, Floats, Moved, SomeTable, Table
from pufast.dask._blocks import stack
from pufast.dask._passes import ClusterKernels, ClusterMatrix
from pufast.dask._ranks import around_share, least
from pufast.dask._recipes import Here, Result
from pufast.dask._rows import apply, on_cluster, reduce


def _on_block(
    table: Table, here: Here, function: Callable[..., Result], *arguments: object
) -> Result:
    return function(here.backend, table, *arguments)


def _listed(values: Table) -> list[Table]:
    return [values]


def _filled(span: range, value: float, *stacked: int) -> Floats:
    return np.full((*stacked, len(span)), value)


def _drawn(span: range, bits: np.random.PCG64) -> Floats:
    return np.random.Generator(copy.deepcopy(bits).advance(int(span.start))).random(len(span))


def _complaint(
    table: Table, here: Here, check: Callable[[Backend, Table, int], None]
) -> str | None:
    try:
        check(here.backend, table, here.start)
    except ValueError as error:
        return str(error)
    return None


def _first(first: Result, second: Result) -> Result:
    return first


def _is_sparse(table: Table) -> bool:
    return bool(scipy.sparse.issparse(table.meta if on_cluster(table) else table))


class ClusterBackend(CpuBackend):
    sparse = SimpleNamespace(issparse=_is_sparse)

    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        self.kernels = ClusterKernels(threads)

    def matrix(self, table: Table, centre: Floats | None = None) -> Matrix:
        if self.is_spread(table):
            return ClusterMatrix(table, centre)
        return super().matrix(table, centre)

    def is_spread(self, values: object) -> bool:
        return on_cluster(values)

    def collect(self, values: Moved) -> Moved:
        if not on_cluster(values):
            return values
        pieces: list[Table] = reduce(_listed, operator.add, values)
        return cast(Moved, stack(pieces or [values.meta]))

    def full(self, like: Table, value: float) -> Array:
        if not on_cluster(like):
            return super().full(like, value)
        return like.layout.generate(_filled, value).array

    def empty(self, like: Array, count: int) -> Array:
        if not on_cluster(like):
            return super().empty(like, count)
        return like.layout.generate(_filled, 0.0, count).array

    def uniform(self, like: Array, rng: np.random.Generator) -> Array:
        """Each block jumps ahead to its own part of the generator's stream."""
        if not on_cluster(like):
            return super().uniform(like, rng)
        bits = reserve(rng, len(like)) if can_reserve(rng) else np.random.PCG64(rng.integers(2**63))
        return like.layout.generate(_drawn, bits).array

    def least(self, count: int, key: Array, *others: Array) -> tuple[Array, ...]:
        return (least if self.is_spread(key) else super().least)(count, key, *others)

    def around_share(
        self, scores: Array, weight: Array | None, share: float
    ) -> tuple[Array, Array]:
        if not self.is_spread(scores):
            return super().around_share(scores, weight, share)
        return around_share(scores, self.full(scores, 1.0) if weight is None else weight, share)

    def map_rows(
        self,
        function: Callable[..., SomeTable],
        table: Table,
        *arguments: object,
        like: Array | None = None,
    ) -> SomeTable:
        if not on_cluster(table):
            return super().map_rows(function, table, *arguments)
        meta = table.meta if like is None else like
        mapped = apply(_on_block, table, Here, function, *arguments, meta=meta)
        if like is not None:
            mapped.held(like.shape[1] * like.itemsize)
        return cast(SomeTable, mapped)

    def sum_rows(
        self, function: Callable[[Backend, SomeTable], Floats], table: SomeTable
    ) -> Floats:
        if not on_cluster(table):
            return super().sum_rows(function, table)
        return reduce(_on_block, operator.add, table, Here, function)

    def max_rows(
        self, function: Callable[[Backend, SomeTable], Floats], table: SomeTable
    ) -> Floats:
        if not on_cluster(table):
            return super().max_rows(function, table)
        return reduce(_on_block, np.maximum, table, Here, function)

    def check_rows(self, check: Callable[[Backend, Table, int], None], table: Table) -> None:
        if not on_cluster(table):
            super().check_rows(check, table)
        elif complaint := reduce(_complaint, _first, table, Here, check):
            raise ValueError(complaint)

    def row_blocks(self, table: SomeTable, size: int) -> Iterator[tuple[slice, SomeTable]]:
        if self.is_spread(table):  # the workers cut their own blocks
            return iter([(slice(None), table)])
        return super().row_blocks(table, size)

    def pack_if_sparse(self, table: Table) -> Table:
        """Partitions might disagree, and reading them costs more than their zeros do."""
        return table if self.is_spread(table) else super().pack_if_sparse(table)


__getattr__ = old_names(__name__)

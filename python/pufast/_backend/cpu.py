"""The CPU back end: thin calls into the compiled core."""

from collections.abc import Sequence
from typing import Final

import numpy as np
import scipy.sparse
from numpy.typing import DTypeLike

from pufast import _core
from pufast._backend.base import Backend
from pufast._backend.cuda.arrays import on_host
from pufast._backend.matrix import GramPass, Matrix, Pass, ProductPass, RiskPass, Sums
from pufast._backend.objectives import RowObjective
from pufast._utils.memory import spare_bytes
from pufast._utils.typing import Array, ArrayModule, Csr, Floats, Moved, Table

_PLAIN: Final = ("C_CONTIGUOUS", "ALIGNED")
_PACKED_DENSITY = 0.25
_PACKED_BYTES = 256 * 2**20  # beyond this, a packed copy may take an eighth of the input's size


def core_matrix(table: Table, centre: Floats | None = None) -> _core.CheckedMatrix:
    """The compiled core's checked view of a table."""
    if isinstance(table, np.ndarray):
        if not table.flags.aligned or table.itemsize not in table.strides:
            table = np.require(table, requirements=_PLAIN)
        return _core.CheckedMatrix(table, centre)
    return _core.CheckedMatrix(
        np.require(table.data, requirements=_PLAIN),
        np.require(table.indices, np.int32, _PLAIN),
        np.require(table.indptr, np.int64, _PLAIN),
        table.shape[1],
    )


class CpuMatrix:
    def __init__(self, table: Table, centre: Floats | None, threads: int) -> None:
        self.shape: tuple[int, int] = table.shape
        self._view = core_matrix(table, centre)
        self._threads = threads

    def scores(self, coef: Floats) -> Array:
        return _core.scores(self._view, coef, self._threads)

    def scores_of_each(self, coef: Floats) -> Sequence[Array]:
        return list(_core.scores(self._view, coef, self._threads))

    def together(self, passes: Sequence[Pass], native_precision: bool = False) -> list[Sums]:
        """A Gram matrix takes its own read, which costs little beside its arithmetic."""
        risks = [
            (objective.kind, objective.mix, objective.smoothing, objective.offset, *others)
            for objective, *others in (work for work in passes if isinstance(work, RiskPass))
        ]
        products = [work for work in passes if isinstance(work, ProductPass)]
        found = _core.together(self._view, risks, products, native_precision, self._threads)
        evaluated, multiplied = (Sums(*each[::-1]) for each in found[0]), map(Sums, found[1])
        return [
            Sums(self.gram(work.weight))
            if isinstance(work, GramPass)
            else next(evaluated if isinstance(work, RiskPass) else multiplied)
            for work in passes
        ]

    def evaluate(
        self,
        objective: RowObjective,
        coef: Floats,
        label: Array,
        weight: Array | None = None,
        curvature: Array | None = None,
        native_precision: bool = False,
    ) -> tuple[Floats, Floats]:
        work = RiskPass(objective, coef, label, weight, curvature)
        gradient, parts = self.together([work], native_precision)[0]
        return parts, gradient

    def hessian_product(self, curvature: Array, vector: Floats) -> Floats:
        return self.together([ProductPass(curvature, vector)])[0].values

    def gram(self, weight: Array) -> Floats:
        return _core.gram(self._view, weight, self._threads)

    def column_moments(self, weight: Array | None = None) -> Floats:
        return _core.column_moments(self._view, weight, self._threads)

    def in_single(self) -> None:
        return None


class CpuKernels:
    def __init__(self, threads: int) -> None:
        self._threads = threads

    def distances(self, x: Table, y: Table, scale: Floats | None = None) -> Array:
        return _core.distances(core_matrix(x), core_matrix(y), scale, self._threads)

    def rbf(
        self, x: Table, y: Table, gamma: float, dtype: DTypeLike, scale: Floats | None = None
    ) -> Array:
        single = np.dtype(dtype) == np.float32
        return _core.rbf(core_matrix(x), core_matrix(y), gamma, single, scale, self._threads)

    def matvec(
        self,
        x: Table,
        y: Table,
        weights: Array,
        gamma: float,
        dtype: DTypeLike,
        scale: Floats | None = None,
    ) -> Array:
        single = np.dtype(dtype) == np.float32
        return _core.matvec(
            core_matrix(x), core_matrix(y), weights, gamma, single, scale, self._threads
        )

    def product(self, a: Array, b: Array, out: Array) -> None:
        _core.product(core_matrix(a), core_matrix(b), out, self._threads)

    def symmetric_product(self, gram: Array, vector: Array) -> Array:
        return _core.symmetric_product(core_matrix(gram), vector, self._threads)

    def project(
        self, values: Array, step: Array, weight: Array, upper: float, low: float, high: float
    ) -> tuple[Array, Array]:
        return _core.project(values, step, weight, upper, low, high)

    def storage_limit(self) -> int:
        return min(2**31, spare_bytes() // 2)


class CpuBackend(Backend):
    name = "cpu"
    block_entries = 2**20
    xp: ArrayModule = np
    sparse = scipy.sparse

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.kernels = CpuKernels(threads)
        self._largest: tuple[Csr, CpuMatrix] | None = None

    def to_device(self, array: Moved) -> Moved:
        return self.to_host(array)

    def to_host(self, array: Moved) -> Moved:
        return on_host(array)

    def matrix(self, table: Table, centre: Floats | None = None) -> Matrix:
        """The largest sparse table is checked only once: a back end lasts for just one call."""
        if self._largest and self._largest[0] is table:
            return self._largest[1]
        matrix = CpuMatrix(table, centre, self.threads)
        if isinstance(table, np.ndarray):
            return matrix
        if not self._largest or table.nnz >= self._largest[0].nnz:
            self._largest = table, matrix
        return matrix

    def pack_if_sparse(self, table: Table) -> Table:
        """One-hot data is mostly zeros even when it arrives dense, and passes cost less packed."""
        if not isinstance(table, np.ndarray) or table.shape[1] < 16:
            return table
        glimpse = table[:: max(1, len(table) // 64)]
        if int((glimpse != 0).sum()) > _PACKED_DENSITY * glimpse.size:
            return table
        room = max(_PACKED_BYTES, table.nbytes // 8) // (table.itemsize + 4)
        packed = self.pack(table, min(room, int(1.5 * _PACKED_DENSITY * table.size), 2**31 - 1))
        return table if packed is None else packed

    def pack(self, table: Array, most: int) -> Csr | None:
        """A dense table as CSR, or None if that needs over ``most`` entries."""
        arrays = _core.pack(core_matrix(table), most, self.threads)
        if arrays is None:
            return None
        # Assigned, because the constructor would widen the indices to match the row pointers.
        packed = scipy.sparse.csr_matrix(table.shape, dtype=table.dtype)
        packed.data, packed.indices, indptr = arrays
        packed.indptr = indptr.astype(np.int32)
        packed.has_canonical_format = True
        return packed

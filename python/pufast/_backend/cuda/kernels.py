"""The primitives of the kernel methods on a GPU."""

import math
from collections import deque

import numpy as np
from numpy.typing import DTypeLike

from pufast._backend.cuda.arrays import is_gpu_sparse
from pufast._backend.cuda.device import Device
from pufast._backend.cuda.protocols import Lines, RowsView, Where
from pufast._backend.cuda.sparse import checked_rows
from pufast._utils.typing import Array, Floats, Table


class CudaKernels:
    def __init__(self, device: Device) -> None:
        self._device, self._xp = device, device.cupy
        self._checked: deque[tuple[Table, Lines]] = deque(maxlen=2)

    def _rows(self, table: Table) -> RowsView:
        """Checking sparse indices waits for the GPU, so an iteration's tables are remembered."""
        if not is_gpu_sparse(table):
            return table
        for known, rows in self._checked:
            if known is table:
                return rows
        self._checked.append((table, checked_rows(self._xp, table)))
        return self._checked[-1][1]

    def _pairs(
        self, x: Table, y: Table, gamma: float, dtype: DTypeLike, scale: Floats | None
    ) -> tuple[Where, RowsView, RowsView, Array, bool]:
        """The arguments that every kernel over pairs of rows starts with."""
        if x.shape[1] != y.shape[1]:
            raise ValueError(f"The tables have {x.shape[1]} and {y.shape[1]} columns.")
        factor = math.sqrt(gamma) * (np.ones(x.shape[1]) if scale is None else scale)
        # Rounding a float64 table before the differences would lose those far from the origin.
        single = x.dtype == y.dtype == np.dtype(dtype) == np.float32
        sizes = np.abs(factor[factor != 0])
        single = single and bool(((sizes > 1e-30) & (sizes < 1e30)).all())
        return self._device.where(), self._rows(x), self._rows(y), self._xp.asarray(factor), single

    def distances(self, x: Table, y: Table, scale: Floats | None = None) -> Array:
        out = self._xp.empty((x.shape[0], y.shape[0]))
        self._device.kernels.store_pairs(*self._pairs(x, y, 1.0, np.float64, scale), False, out)
        return out

    def rbf(
        self, x: Table, y: Table, gamma: float, dtype: DTypeLike, scale: Floats | None = None
    ) -> Array:
        out = self._xp.empty((x.shape[0], y.shape[0]), dtype)
        self._device.kernels.store_pairs(*self._pairs(x, y, gamma, dtype, scale), True, out)
        return out

    def matvec(
        self,
        x: Table,
        y: Table,
        weights: Array,
        gamma: float,
        dtype: DTypeLike,
        scale: Floats | None = None,
    ) -> Array:
        out = self._xp.empty(x.shape[0])
        self._device.kernels.rbf_matvec(*self._pairs(x, y, gamma, dtype, scale), weights, out)
        return out

    def product(self, a: Array, b: Array, out: Array) -> None:
        self._xp.dot(a, b, out=out)

    def symmetric_product(self, gram: Array, vector: Array) -> Array:
        return gram.dot(vector.astype(gram.dtype, copy=False)).astype(np.float64, copy=False)

    def project(
        self, values: Array, step: Array, weight: Array, upper: float, low: float, high: float
    ) -> tuple[Array, Array]:
        out, shift = self._xp.empty(len(values)), self._xp.empty(1)
        bounds = upper, low, high
        self._device.kernels.project(
            self._device.where(), values, step, weight, *bounds, out, shift
        )
        return out, shift

    def storage_limit(self) -> int:
        return self._device.free_bytes() // 2

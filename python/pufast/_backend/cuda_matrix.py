"""The matrix passes on a GPU. A pass uploads the coefficients and downloads one small vector."""

from functools import cached_property
from typing import Any

import numpy as np

from pufast._backend.cuda_device import Device
from pufast._backend.cuda_sparse import Lines, checked_rows, cut_columns, lines
from pufast._objectives import RowObjective
from pufast._typing import Array, Floats, Table

_PARTS = 3
_MOMENTS = 4
_MOST_CUTS = 16384  # a few pieces for each warp of the largest GPU
_WORKSPACE = 2**24  # entries in a Gram matrix's temporary arrays


class _CudaMatrix:
    """What dense and sparse tables share. Each says how the kernels should see it."""

    def __init__(self, device: Device, table: Table) -> None:
        self.shape: tuple[int, int] = table.shape
        self._device, self._xp, self._table = device, device.cupy, table

    def _view(self, real: Any = np.float64, sums: bool = True) -> tuple[Any, ...]:
        raise NotImplementedError

    def _real(self, native_precision: bool) -> Any:
        return np.float64

    def _run(
        self, kernel: Any, view: Any, coef: Floats, real: Any, size: int, *arguments: Any
    ) -> Array:
        slopes = self._xp.asarray(np.ascontiguousarray(coef[:, :-1], real))
        out = self._xp.empty(size)
        kernel(self._device.where(), view, slopes, coef[:, -1].tolist(), out, *arguments)
        return out

    def _sums(self, kernel: Any, coef: Floats, real: Any, *arguments: Any) -> tuple[Floats, Floats]:
        sums = self._run(kernel, self._view(real), coef, real, coef.size + _PARTS, *arguments).get()
        return sums[-_PARTS:], sums[:-_PARTS].reshape(coef.shape)

    def scores(self, coef: Floats) -> Array:
        kernel = self._device.kernels.scores
        return self._run(kernel, self._view(sums=False), coef[None], np.float64, self.shape[0])

    def evaluate(
        self,
        objective: RowObjective,
        coef: Floats,
        label: Array,
        weight: Array | None = None,
        curvature: Array | None = None,
        native_precision: bool = False,
    ) -> tuple[Floats, Floats]:
        settings = objective.code, objective.mix, objective.smoothing, objective.offset
        kernel, real = self._device.kernels.evaluate, self._real(native_precision)
        return self._sums(kernel, coef, real, *settings, label, weight, curvature)

    def hessian_product(self, curvature: Array, vector: Floats) -> Floats:
        return self._sums(self._device.kernels.hessian_product, vector, np.float64, curvature)[1]

    def column_moments(self, weight: Array | None = None) -> Floats:
        out = self._xp.empty((_MOMENTS, self.shape[1]))
        self._device.kernels.column_moments(self._device.where(), self._view(), weight, out)
        return out.get()


def _mirrored(upper: Floats) -> Floats:
    return np.triu(upper) + np.triu(upper, 1).T


class CudaDenseMatrix(_CudaMatrix):
    def __init__(self, device: Device, table: Table, centre: Floats | None) -> None:
        super().__init__(device, table)
        self._centre = (
            self._xp.zeros(table.shape[1]) if centre is None else self._xp.asarray(centre)
        )

    def _view(self, real: Any = np.float64, sums: bool = True) -> tuple[Any, ...]:
        return self._table, self._centre.astype(real, copy=False)

    def _real(self, native_precision: bool) -> Any:
        return self._table.dtype if native_precision else np.float64

    def gram(self, weight: Array) -> Floats:
        """By cuBLAS in the table's type, over blocks of the rows whose weight is not 0."""
        xp, side, real = self._xp, self.shape[1] + 1, self._table.dtype
        total, rows = xp.zeros((side, side)), xp.flatnonzero(weight)
        if not len(rows):
            return np.zeros((side, side))
        size = xp.abs(weight).max()  # the weights themselves may be beyond float32's range
        centre, step = self._centre.astype(real), max(256, _WORKSPACE // side)
        for start in range(0, len(rows), step):
            chosen = rows[start : start + step]
            block = xp.empty((len(chosen), side), real)
            xp.subtract(self._table[chosen], centre, out=block[:, :-1])
            block[:, -1] = 1
            total += block.T.dot(block * (weight[chosen] / size).astype(real)[:, None])
        return _mirrored((total * size).get())


class CudaSparseMatrix(_CudaMatrix):
    """The first pass that sums over rows makes a copy by columns, which later passes reuse."""

    def __init__(self, device: Device, table: Table) -> None:
        super().__init__(device, table)
        self._rows = checked_rows(self._xp, table)

    @cached_property
    def _columns(self) -> Lines:
        return lines(self._xp, self._table.tocsc())

    @cached_property
    def _pieces(self) -> tuple[Lines, Array]:
        return cut_columns(self._xp, self._columns, _MOST_CUTS)

    def _view(self, real: Any = np.float64, sums: bool = True) -> tuple[Any, ...]:
        return self._rows, self.shape[1], self._pieces if sums else None

    def gram(self, weight: Array) -> Floats:
        xp, width = self._xp, self.shape[1]
        if not self._table.has_canonical_format:
            table = self._table.copy()
            table.sum_duplicates()
            return CudaSparseMatrix(self._device, table).gram(weight)
        pieces = cut_columns(xp, self._columns, max(1, min(_MOST_CUTS, _WORKSPACE // width)))
        out = xp.empty((width + 1, width + 1))
        view = self._rows, width, pieces
        self._device.kernels.sparse_gram(self._device.where(), view, weight, out[:-1])
        out[-1] = weight.sum()
        return _mirrored(out.get())

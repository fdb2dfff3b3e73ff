"""The matrix passes on a GPU. A pass uploads the coefficients and downloads one small vector."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from pufast._backend.cuda.device import Device
from pufast._backend.cuda.protocols import GpuArray, Lines, MatrixView, Pieces
from pufast._backend.cuda.sparse import checked_rows, cut_columns, lines
from pufast._backend.matrix import AdamSteps, Pass, Sums, alone
from pufast._backend.objectives import RowObjective
from pufast._utils.typing import Array, Csr, Floats, Table

_PARTS = 3
_MOMENTS = 4
_MOST_CUTS = 16384  # a few pieces for each warp of the largest GPU
_WORKSPACE = 2**24  # entries in a sparse Gram matrix's temporary arrays


class CudaMatrix:
    """What dense and sparse tables share. Each says how the kernels should see it."""

    def __init__(self, device: Device, table: Table) -> None:
        self.shape: tuple[int, int] = table.shape
        self._device, self._xp, self._table = device, device.cupy, table

    def _view(self, real: DTypeLike = np.float64, sums: bool = True) -> MatrixView:
        raise NotImplementedError

    def _real(self, native_precision: bool = False) -> DTypeLike:
        return np.float64

    def _run(
        self,
        kernel: Callable[..., None],
        view: MatrixView,
        coef: Floats,
        real: DTypeLike,
        size: int,
        *arguments: object,
    ) -> GpuArray:
        slopes = self._xp.asarray(np.ascontiguousarray(coef[:, :-1], real))
        out = self._xp.empty(size)
        kernel(self._device.where(), view, slopes, coef[:, -1].tolist(), out, *arguments)
        return out

    def _sums(
        self, kernel: Callable[..., None], coef: Floats, real: DTypeLike, *arguments: object
    ) -> tuple[Floats, Floats]:
        sums = self._run(kernel, self._view(real), coef, real, coef.size + _PARTS, *arguments).get()
        return sums[-_PARTS:], sums[:-_PARTS].reshape(coef.shape)

    def scores(self, coef: Floats) -> Array:
        kernel = self._device.kernels.scores
        return self._run(kernel, self._view(sums=False), coef[None], np.float64, self.shape[0])

    def scores_of_each(self, coef: Floats) -> Sequence[Array]:
        return [self.scores(line) for line in coef]

    def together(self, passes: Sequence[Pass], native_precision: bool = False) -> list[Sums]:
        return [alone(self, work, native_precision) for work in passes]

    def evaluate(
        self,
        objective: RowObjective,
        coef: Floats,
        label: Array,
        weight: Array | None = None,
        curvature: Array | None = None,
        native_precision: bool = False,
    ) -> tuple[Floats, Floats]:
        settings = objective.kind, objective.mix, objective.smoothing, objective.offset
        kernel, real = self._device.kernels.evaluate, self._real(native_precision)
        return self._sums(kernel, coef, real, *settings, label, weight, curvature)

    def hessian_product(self, curvature: Array, vector: Floats) -> Floats:
        return self._sums(self._device.kernels.hessian_product, vector, self._real(), curvature)[1]

    def gram(self, weight: Array) -> Floats:
        return self._gram(self._view(), weight)

    def _gram(self, view: MatrixView, weight: Array) -> Floats:
        out = self._xp.empty((self.shape[1] + 1,) * 2)
        self._device.kernels.gram(self._device.where(), view, weight, out[:-1])
        out[-1] = weight.sum()
        upper = out.get()
        return np.triu(upper) + np.triu(upper, 1).T

    def column_moments(self, weight: Array | None = None) -> Floats:
        out = self._xp.empty((_MOMENTS, self.shape[1]))
        self._device.kernels.column_moments(self._device.where(), self._view(), weight, out)
        return out.get()

    def in_single(self) -> "CudaMatrix | None":
        return None

    def take_steps(self, steps: AdamSteps) -> None:
        """Queues them all, without waiting."""
        self._device.kernels.adam_steps(self._device.where(), self._view(), steps)


class CudaDenseMatrix(CudaMatrix):
    def __init__(
        self, device: Device, table: Table, centre: Floats | None, always_native: bool = False
    ) -> None:
        super().__init__(device, table)
        self._centre, self._always_native = centre, always_native
        self._centres: dict[DTypeLike, Array] = {}

    def _view(self, real: DTypeLike = np.float64, sums: bool = True) -> MatrixView:
        if real not in self._centres:
            self._centres[real] = (
                self._xp.zeros(self.shape[1], real)
                if self._centre is None
                else self._xp.asarray(self._centre, real)
            )
        return self._table, self._centres[real]

    def _real(self, native_precision: bool = False) -> DTypeLike:
        return self._table.dtype.type if native_precision or self._always_native else np.float64

    def in_single(self) -> "CudaDenseMatrix | None":
        if self._table.dtype != np.float32 or not self._device.slow_in_double:
            return None
        return CudaDenseMatrix(self._device, self._table, self._centre, always_native=True)


class CudaSparseMatrix(CudaMatrix):
    """The first pass that sums over rows makes a copy by columns, which later passes reuse."""

    _table: Csr

    def __init__(self, device: Device, table: Csr) -> None:
        super().__init__(device, table)
        self._rows = checked_rows(self._xp, table)

    @cached_property
    def _columns(self) -> Lines:
        columns = self._table.tocsc()
        columns.sort_indices()  # a minibatch is found in a column by bisection
        return lines(self._xp, columns)

    @cached_property
    def _pieces(self) -> Pieces:
        return cut_columns(self._xp, self._columns, _MOST_CUTS)

    def _view(self, real: DTypeLike = np.float64, sums: bool = True) -> MatrixView:
        return self._rows, self.shape[1], self._pieces if sums else None

    def gram(self, weight: Array) -> Floats:
        width = self.shape[1]
        if not self._table.has_canonical_format:
            table = self._table.copy()
            table.sum_duplicates()
            return CudaSparseMatrix(self._device, table).gram(weight)
        pieces = cut_columns(self._xp, self._columns, max(1, min(_MOST_CUTS, _WORKSPACE // width)))
        return self._gram((self._rows, width, pieces), weight)

"""The matrix passes on a GPU. A batch of them has one upload and one download, both small."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import DTypeLike

from pufast._backend.cuda.device import Device
from pufast._backend.cuda.protocols import Lines, MatrixView, Pieces, Problem
from pufast._backend.cuda.sparse import checked_rows, cut_columns, lines
from pufast._backend.matrix import AdamSteps, GramPass, Pass, ProductPass, RiskPass, Sums
from pufast._backend.objectives import RowObjective
from pufast._utils.typing import Array, Csr, Floats, Table

_PARTS = 3
_MOMENTS = 4
_MOST_CUTS = 16384  # a few pieces for each warp of the largest GPU
_WORKSPACE = 2**24  # entries in a sparse Gram matrix's temporary arrays


def _problem(work: RiskPass | ProductPass) -> Problem:
    intercepts = work.coef[:, -1].tolist()
    if isinstance(work, ProductPass):
        return intercepts, work.curvature
    row = work.objective
    vectors = work.curvature, work.label, work.weight
    return intercepts, *vectors, row.kind, row.mix, row.smoothing, row.offset


def _symmetric(upper: Floats) -> Floats:
    return np.triu(upper) + np.triu(upper, 1).T


class CudaMatrix:
    """What dense and sparse tables share. Each says how the kernels should see it."""

    def __init__(self, device: Device, table: Table) -> None:
        self.shape: tuple[int, int] = table.shape
        self._device, self._xp, self._table = device, device.cupy, table

    def _view(self, real: DTypeLike = np.float64, sums: bool = True) -> MatrixView:
        raise NotImplementedError

    def _real(self, native_precision: bool = False) -> DTypeLike:
        return np.float64

    def _slopes(self, coef: Floats, real: DTypeLike = np.float64) -> Array:
        return self._xp.asarray(np.ascontiguousarray(coef[:, :-1], real))

    def _queue_sums(
        self, passes: Sequence[RiskPass | ProductPass], real: DTypeLike, out: Array
    ) -> None:
        slopes = self._slopes(np.concatenate([work.coef for work in passes]), real)
        problems = [_problem(work) for work in passes]
        self._device.kernels.sums(self._device.where(), self._view(real), slopes, problems, out)

    def _gram_view(self) -> MatrixView:
        return self._view()

    def _queue_grams(self, weights: Sequence[Array], out: Array) -> None:
        view = self._gram_view()
        for weight, upper in zip(weights, out, strict=True):
            self._device.kernels.gram(self._device.where(), view, weight, upper[:-1])
            upper[-1] = weight.sum()

    def scores(self, coef: Floats) -> Array:
        return self.scores_of_each(coef[None])[0]

    def scores_of_each(self, coef: Floats) -> Sequence[Array]:
        if not len(coef):
            return []
        view, out = self._view(sums=False), self._xp.empty(len(coef) * self.shape[0])
        intercepts = coef[:, -1].tolist()
        self._device.kernels.scores(self._device.where(), view, self._slopes(coef), intercepts, out)
        return list(out.reshape(len(coef), self.shape[0]))

    def together(self, passes: Sequence[Pass], native_precision: bool = False) -> list[Sums]:
        """Up to eight lines of coefficients share a read. A Gram matrix takes its own."""
        fused = [work for work in passes if not isinstance(work, GramPass)]
        weights = [work.weight for work in passes if isinstance(work, GramPass)]
        starts = [0, *accumulate(len(work.coef) for work in fused)]
        side = self.shape[1] + 1
        end = starts[-1] * (side + _PARTS)
        out = self._xp.empty(end + len(weights) * side**2)
        if fused:
            self._queue_sums(fused, self._real(native_precision), out[:end])
        if weights:
            self._queue_grams(weights, out[end:].reshape(-1, side, side))

        found = out.get()
        grams = map(_symmetric, found[end:].reshape(-1, side, side))
        table = found[:end].reshape(-1, side + _PARTS)
        shares = (table[start:stop] for start, stop in pairwise(starts))
        results = []
        for work in passes:
            if isinstance(work, GramPass):
                results.append(Sums(next(grams)))
            else:
                own = next(shares)
                values, parts = own[:, :side].copy(), own[0, side:].copy()
                results.append(Sums(values, parts) if isinstance(work, RiskPass) else Sums(values))
        return results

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
        return self.together([GramPass(weight)])[0].values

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

    def _gram_view(self) -> MatrixView:
        width = self.shape[1]
        if not self._table.has_canonical_format:
            table = self._table.copy()
            table.sum_duplicates()
            return CudaSparseMatrix(self._device, table)._gram_view()  # noqa: SLF001
        pieces = cut_columns(self._xp, self._columns, max(1, min(_MOST_CUTS, _WORKSPACE // width)))
        return self._rows, width, pieces

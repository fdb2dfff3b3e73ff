"""The passes and the kernel primitives on a cluster. Each block of rows gets the CPU's."""

import operator
from collections.abc import Sequence
from itertools import chain, islice
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from pufast._backend.cpu import CpuKernels, CpuMatrix
from pufast._backend.matrix import Pass, RiskPass, Sums
from pufast._backend.objectives import RowObjective
from pufast._data.glimpse import glimpsed_rows, scored_rows
from pufast._utils.typing import Array, Floats, Table
from pufast.dask._recipes import Here
from pufast.dask._rows import ClusterRows, apply, on_cluster, reduce

_VECTOR = np.empty(0)
_ROUNDS = 200


def _pass(table: Table, here: Here, centre: Floats | None, name: str, *arguments: object) -> Any:
    return getattr(CpuMatrix(table, centre, here.threads), name)(*arguments)


def _together(
    table: Table,
    here: Here,
    centre: Floats | None,
    native_precision: bool,
    kinds: list[type[Pass]],
    *fields: Any,
) -> list[Sums]:
    """The passes come as their fields, all in a row, since each may be a recipe."""
    given = iter(fields)
    passes = [kind(*islice(given, len(kind._fields))) for kind in kinds]
    return CpuMatrix(table, centre, here.threads).together(passes, native_precision)


def _add_each(first: list[Sums], second: list[Sums]) -> list[Sums]:
    return [Sums(*map(np.add, *pair)) for pair in zip(first, second, strict=True)]


def _lines(table: Table, here: Here, centre: Floats | None, coef: Floats) -> Floats:
    """With a column for each line of ``coef``."""
    return np.column_stack(CpuMatrix(table, centre, here.threads).scores_of_each(coef))


def _column(table: Floats, at: int) -> Floats:
    return np.ascontiguousarray(table[:, at])


def _curvature(
    table: Table,
    here: Here,
    centre: Floats | None,
    objective: RowObjective,
    coef: Floats,
    label: Array,
    weight: Array | None,
    native_precision: bool,
) -> Floats:
    curvature = np.empty((objective.n_curvatures, len(label)))
    matrix = CpuMatrix(table, centre, here.threads)
    matrix.evaluate(objective, coef, label, weight, curvature, native_precision)
    return curvature


class ClusterMatrix:
    """Each pass is the sum of the CPU's over the blocks of every partition."""

    def __init__(self, table: Table, centre: Floats | None) -> None:
        self.shape: tuple[int, int] = table.shape
        self._on = table, Here, centre

    def scores(self, coef: Floats) -> Array:
        return apply(_pass, *self._on, "scores", coef, meta=_VECTOR).held().array

    def scores_of_each(self, coef: Floats) -> Sequence[Array]:
        scores = apply(_lines, *self._on, coef, meta=np.empty((0, len(coef)))).held()
        return [apply(_column, scores, at).array for at in range(len(coef))]

    def _without_curvature(self, work: Pass, native_precision: bool) -> Pass:
        """It becomes a recipe, and is not stored: a pass that needs it has the rows at hand."""
        if not isinstance(work, RiskPass):
            return work
        if on_cluster(curvature := work.curvature):
            given = *self._on, *work[:4], native_precision
            # In place, since a Gram pass of the same read may be made from it already.
            curvature.node.follow(apply(_curvature, *given, meta=curvature.meta).node)
        return work._replace(curvature=None)

    def together(self, passes: Sequence[Pass], native_precision: bool = False) -> list[Sums]:
        sent = [self._without_curvature(work, native_precision) for work in passes]
        kinds = [type(work) for work in sent]
        return reduce(_together, _add_each, *self._on, native_precision, kinds, *chain(*sent))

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
        sums = self.together([work], native_precision)[0]
        return sums.parts, sums.values

    def hessian_product(self, curvature: Array, vector: Floats) -> Floats:
        return reduce(_pass, operator.add, *self._on, "hessian_product", curvature, vector)

    def gram(self, weight: Array) -> Floats:
        return reduce(_pass, operator.add, *self._on, "gram", weight)

    def column_moments(self, weight: Array | None = None) -> Floats:
        """This read also brings the evenly spaced rows that a fit goes on to look at."""
        table = cast(ClusterRows, self._on[0])
        rows = np.union1d(np.r_[glimpsed_rows(self.shape)], scored_rows(self.shape[0]))
        return table.sum_and_keep(rows, _pass, *self._on[1:], "column_moments", weight)

    def in_single(self) -> None:
        return None


def _kernel(x: Table, here: Here, name: str, *arguments: object) -> Array:
    return getattr(CpuKernels(here.threads), name)(x, *arguments)


def _sums_at(y: Table, here: Here, x: Table, *arguments: object) -> Floats:
    return _kernel(x, here, "matvec", y, *arguments)


def _clipped_sum(moved: Floats, step: Floats, weight: Floats, upper: float) -> Floats:
    """The weighted sum of the clipped values, and its derivative by the shift."""
    clipped = moved.clip(0, upper)
    return np.array([(weight * clipped).sum(), (weight * step)[clipped == moved].sum()])


def _shift(
    values: Array, step: Array, weight: Array, upper: float, low: float, high: float
) -> float:
    """Newton's method on a piecewise linear sum, kept within a bracket. Each round is a pass."""

    def at(shift: float) -> Floats:
        return reduce(_clipped_sum, operator.add, values + shift * step, step, weight, upper)

    shift, (total, slope) = 0.0, at(0.0)
    if not (total < low or total > high):
        return shift
    wanted = low if total < low else high
    end = ((upper - values) / step).max() if total < low else (-values / step).min()
    below, above = sorted([0.0, float(end)])
    for _ in range(_ROUNDS):
        ahead = shift + (wanted - total) / slope if slope > 0 else np.nan
        ahead = ahead if below < ahead < above else (below + above) / 2
        if ahead == shift:
            break
        shift, (total, slope) = float(ahead), at(ahead)
        if abs(total - wanted) <= 1e-13 * wanted:
            break
        below, above = (shift, above) if total < wanted else (below, shift)
    return shift


class ClusterKernels(CpuKernels):
    """One table may be on the cluster, and the other is then a few centres."""

    def rbf(
        self, x: Table, y: Table, gamma: float, dtype: DTypeLike, scale: Floats | None = None
    ) -> Array:
        if not on_cluster(x):
            return super().rbf(x, y, gamma, dtype, scale)
        meta = np.empty((0, y.shape[0]), dtype)
        return apply(_kernel, x, Here, "rbf", y, gamma, dtype, scale, meta=meta).array

    def matvec(
        self,
        x: Table,
        y: Table,
        weights: Array,
        gamma: float,
        dtype: DTypeLike,
        scale: Floats | None = None,
    ) -> Array:
        given = weights, gamma, dtype, scale
        if on_cluster(x):
            return apply(_kernel, x, Here, "matvec", y, *given, meta=_VECTOR).held().array
        if on_cluster(y):
            return reduce(_sums_at, operator.add, y, Here, x, *given)
        return super().matvec(x, y, *given)

    def project(
        self, values: Array, step: Array, weight: Array, upper: float, low: float, high: float
    ) -> tuple[Array, Array]:
        if not isinstance(values, ClusterRows):
            return super().project(values, step, weight, upper, low, high)
        shift = _shift(values, step, weight, upper, low, high)
        return (values + shift * step).clip(0, upper), np.array([shift])

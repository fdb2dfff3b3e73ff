"""The Kullback-Leibler importance estimation procedure, by sequential quadratic programming.

Maximising the target mean of log r with a source mean of 1 is minimising the source mean of r less
the target mean of log r, over coefficients that are not negative.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.optimize

from pufast._backend import Backend, Matrix
from pufast._models.centres import working_type
from pufast._models.expansion import KernelExpansion
from pufast._models.ratio_sample import RatioSample
from pufast._solvers.design import column_sums, combine_columns
from pufast._utils.typing import Array, Floats, Table
from pufast.density_ratio._solvers.bandwidths import (
    BandwidthSearch,
    Effort,
    Gammas,
    cautious_loss,
    decay,
)

_EFFORT = Effort(rows=6000, folds=3, held_out=2000, dtype=np.float32)
_SEARCH_TOL, _SEARCH_STEPS = 1e-2, 15
_CAUTION = 0.5  # less than uLSIF's, since the sign constraint already curbs overfitting
# A kernel counts as covering at least this many source rows, or its coefficient has no bound.
_LEAST_ROWS = 0.01


@dataclass(frozen=True)
class Ascent:
    coef: Floats
    n_iter: int
    converged: bool


def _newton_target(hessian: Floats, gradient: Floats, coef: Floats) -> Floats:
    """The minimiser, without negative entries, of the quadratic model about ``coef``."""
    unit = np.sqrt(np.maximum(np.diag(hessian), 1e-12 * np.diag(hessian).max()))
    scaled = hessian / np.outer(unit, unit)
    for ridge in np.logspace(-10, 2, 7):  # the least that outweighs the rounding
        factor, failed = scipy.linalg.lapack.dpotrf(scaled + ridge * np.eye(len(coef)))
        if not failed:
            break
    pull = scipy.linalg.solve_triangular(factor, gradient / unit, trans="T", check_finite=False)
    try:
        wanted = factor @ (coef * unit) - pull
        return scipy.optimize.nnls(factor, wanted, maxiter=30 * len(coef))[0] / unit
    except (RuntimeError, np.linalg.LinAlgError):  # it cycled, so settle for a descent direction
        return np.maximum(coef - gradient / unit**2, 0)


def _maximize_likelihood(
    backend: Backend,
    kernel: Matrix,
    share: Array,
    cost: Floats,
    start: Floats,
    tol: float,
    max_iter: int,
) -> Ascent:
    """Maximise share @ log(kernel @ coef), where cost @ coef is 1, to within ``tol``.

    Only the columns in which ``start`` is positive take part.
    """
    xp, used = backend.xp, np.flatnonzero(start > 0)
    coef = start / (cost @ start)
    ratio = combine_columns(kernel, coef)
    for n_iter in range(max_iter + 1):
        pull = column_sums(kernel, share / ratio)[used]
        if np.log((pull / cost[used]).max()) <= tol:  # by Jensen, a bound on what is left to gain
            return Ascent(coef, n_iter, converged=True)
        if n_iter == max_iter:
            break
        hessian = kernel.gram(share / ratio**2)[np.ix_(used, used)]
        direction = np.zeros(len(coef))
        direction[used] = _newton_target(hessian, cost[used] - pull, coef[used]) - coef[used]
        growth = combine_columns(kernel, direction) / ratio
        # The quadratic model knows nothing of log's pole, so no ratio may fall too far in one step.
        length, slope = 0.9 / max(0.9, -float(growth.min())), (cost[used] - pull) @ direction[used]
        for _ in range(30):
            change = length * (cost @ direction) - float(share @ xp.log1p(length * growth))
            if change <= 0.01 * length * slope:
                break
            length /= 2
        coef = coef + length * direction
        total = float(cost @ coef)
        coef, ratio = coef / total, ratio * (1 + length * growth) / total
    return Ascent(coef, max_iter, converged=False)


def _choose_gamma(search: BandwidthSearch, gammas: Gammas) -> float:
    backend, folds = search.backend, search.folds
    xp, source_share, target_share = backend.xp, search.source.share, search.target.share
    distances = search.distances(search.target)
    nearest = distances.min(axis=1)
    distances -= nearest[:, None]
    masses = np.zeros((len(folds), distances.shape[1]))  # each fold's fit starts from its last

    def outside(array: Array, rows: slice) -> Array:
        if rows.start == 0:
            return array[rows.stop :]
        return xp.concatenate([array[: rows.start], array[rows.stop :]])

    def trained(kernel: Array, share: Array, rows: slice) -> tuple[Matrix, Array]:
        share = outside(share, rows)
        return backend.matrix(outside(kernel, rows)), share / share.sum()

    def judge(gamma: float, source: Array, target: Array) -> tuple[float, None]:
        at_source, at_target = [], []
        for fold, mass in zip(folds, masses, strict=True):
            cost = column_sums(*trained(source, source_share, fold.source))
            cost = np.maximum(cost, _LEAST_ROWS / len(source))
            kernel, share = trained(target, target_share, fold.target)
            mass[fold.centres] += 0.01 / len(fold.centres)
            coef = _maximize_likelihood(
                backend, kernel, share, cost, mass / cost, _SEARCH_TOL, _SEARCH_STEPS
            ).coef
            mass[:] = coef * cost
            at_source.append(combine_columns(backend.matrix(source[fold.source]), coef))
            at_target.append(combine_columns(backend.matrix(target[fold.target]), coef))
        n_source, n_target = folds[-1].source.stop, folds[-1].target.stop
        log_loss = gamma * nearest[:n_target] - xp.log(xp.concatenate(at_target))
        loss = cautious_loss(
            backend,
            _CAUTION,
            (xp.concatenate(at_source), source_share[:n_source]),
            (log_loss, target_share[:n_target]),
        )
        return float(loss), None

    return search.best(gammas, [search.distances(search.source), distances], judge)[0]


def _target_kernel(
    backend: Backend, table: Table, centres: Table, gamma: float, scale: Floats | None
) -> Array:
    """The kernel matrix, in which a row that is far from every centre has been scaled up.

    That moves no optimum, and prevents the logarithm of 0.
    """
    xp, dtype = backend.xp, working_type(table.shape[0], centres.shape[0])
    kernel = backend.kernels.rbf(table, centres, gamma, dtype, scale)
    far = xp.flatnonzero(kernel.max(axis=1) < 1e-4)
    block_rows = max(centres.shape[0], backend.block_entries // centres.shape[0])
    for _, rows in backend.row_blocks(far, block_rows):
        if len(rows):
            distances = backend.kernels.distances(table[rows], centres, scale)
            distances -= distances.min(axis=1)[:, None]
            kernel[rows] = decay(backend, distances, gamma, dtype)
    return kernel


def solve_kliep(
    backend: Backend,
    source: RatioSample,
    target: RatioSample,
    *,
    n_components: int,
    scale: Floats | None,
    rng: np.random.Generator,
    gammas: Gammas,
    tol: float,
    max_iter: int,
) -> tuple[KernelExpansion, Ascent]:
    """The ratio, whose source mean is 1."""
    search = BandwidthSearch(backend, source, target, n_components, scale, _EFFORT, rng)
    searched = search.folds and len(gammas) != 1
    gamma = _choose_gamma(search, gammas) if searched else search.unsearched(gammas)
    centres = backend.to_device(search.centres)
    kernel = _target_kernel(backend, target.table, centres, gamma, scale)
    means = backend.to_host(
        backend.kernels.matvec(centres, source.table, source.share, gamma, np.float64, scale)
    )
    cost = np.maximum(means, _LEAST_ROWS / source.size)
    ascent = _maximize_likelihood(
        backend, backend.matrix(kernel), target.share, cost, 1 / cost, tol, max_iter
    )
    mean = means @ ascent.coef
    if not mean > 1e-200:
        raise ValueError(
            f"At gamma={gamma:g} no kernel on a target row reaches any source row, so the ratio "
            "cannot have a source mean of 1. Lower gamma, or leave it at 'auto'."
        )
    kept = np.flatnonzero(ascent.coef > 0)
    return KernelExpansion(search.centres[kept], ascent.coef[kept] / mean, gamma, scale), ascent

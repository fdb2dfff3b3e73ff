"""The Kullback-Leibler importance estimation procedure, by sequential quadratic programming.

Maximising the target mean of log r with a source mean of 1 is minimising the source mean of r less
the target mean of log r, over coefficients that are not negative.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.optimize

from pufast._backend import Backend, Matrix
from pufast._models.centres import row_blocks, working_type
from pufast._models.expansion import KernelExpansion
from pufast._models.samples import Sample, column_sums, combine_columns
from pufast._solvers.bandwidths import Search, cautious_loss, decay
from pufast._typing import Array, Floats

_WIDEST = 2.0**-2
_SEARCH_TOL, _SEARCH_STEPS = 1e-2, 15
_BLOCK_ENTRIES = 2**20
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
    energy = hessian / np.outer(unit, unit)
    for ridge in np.logspace(-10, 2, 7):  # the least that outweighs the rounding
        factor, failed = scipy.linalg.lapack.dpotrf(energy + ridge * np.eye(len(coef)))
        if not failed:
            break
    pull = scipy.linalg.solve_triangular(factor, gradient / unit, trans="T", check_finite=False)
    solution, _ = scipy.optimize.nnls(
        factor, factor @ (coef * unit) - pull, maxiter=100 * len(coef)
    )
    return solution / unit


def maximise_likelihood(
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
    coef, counted = start / (cost @ start), share > 0
    for n_iter in range(max_iter + 1):
        ratio = combine_columns(kernel, coef)
        pull = column_sums(kernel, share / ratio)[used]
        if np.log((pull / cost[used]).max()) <= tol:  # by Jensen, a bound on what is left to gain
            return Ascent(coef, n_iter, converged=True)
        if n_iter == max_iter:
            break
        hessian = kernel.gram(share / ratio**2)[np.ix_(used, used)]
        direction = np.zeros(len(coef))
        direction[used] = _newton_target(hessian, cost[used] - pull, coef[used]) - coef[used]
        growth = combine_columns(kernel, direction) / ratio * counted
        # The quadratic model knows nothing of log's pole, so no ratio may fall too far in one step.
        length, slope = 0.9 / max(0.9, -float(growth.min())), (cost[used] - pull) @ direction[used]
        for _ in range(30):
            change = length * (cost @ direction) - float(share @ xp.log1p(length * growth))
            if change <= 0.01 * length * slope:
                break
            length /= 2
        coef = coef + length * direction
        coef /= cost @ coef
    return Ascent(coef, max_iter, converged=False)


def _choose_gamma(search: Search) -> float:
    backend, folds = search.backend, search.folds()
    xp, source_share, target_share = backend.xp, search.source.share, search.target.share
    distances = search.distances(search.target)
    nearest = distances.min(axis=1)
    distances -= nearest[:, None]
    starts = [np.zeros(distances.shape[1]) for _ in folds]

    def judge(gamma: float, source: Array, target: Array) -> tuple[float, None]:
        costs = np.array(
            [column_sums(backend.matrix(source[rows]), source_share[rows]) for rows, _, _ in folds]
        )
        masses = np.array([float(source_share[rows].sum()) for rows, _, _ in folds])
        at_source, at_target = xp.empty(len(source)), xp.empty(len(target))
        kernel = backend.matrix(target)
        for index, (source_rows, target_rows, centres) in enumerate(folds):
            cost = np.delete(costs, index, axis=0).sum(axis=0) / np.delete(masses, index).sum()
            cost = np.maximum(cost, _LEAST_ROWS / len(source))
            share = target_share.copy()
            share[target_rows] = 0
            share /= share.sum()
            start = starts[index]
            start[centres] += 0.1 / len(centres)
            coef = maximise_likelihood(
                backend, kernel, share, cost, start / cost, _SEARCH_TOL, _SEARCH_STEPS
            ).coef
            starts[index] = coef * cost
            at_source[source_rows] = combine_columns(backend.matrix(source[source_rows]), coef)
            at_target[target_rows] = combine_columns(backend.matrix(target[target_rows]), coef)
        surprise = gamma * nearest - xp.log(at_target)
        return float(
            cautious_loss(backend, (at_source, source_share), (surprise, target_share))
        ), None

    return search.best([search.distances(search.source), distances], _WIDEST, judge)[0]


def solve_kliep(
    search: Search,
    source: Sample,
    target: Sample,
    *,
    gamma: float | None,
    tol: float,
    max_iter: int,
) -> tuple[KernelExpansion, Ascent]:
    """The ratio, whose source mean is 1. A gamma of None is cross-validated."""
    backend, scale = search.backend, search.scale
    if gamma is None:
        gamma = _choose_gamma(search) if search.n_folds > 1 else search.median_gamma()
    centres = backend.to_device(search.centres)
    shape = len(target.share), centres.shape[0]
    # Each row is divided by its largest kernel, which moves no optimum and prevents log 0.
    kernel = backend.xp.empty(shape, working_type(*shape))
    for rows, block in row_blocks(target.table, max(shape[1], _BLOCK_ENTRIES // shape[1])):
        distances = backend.kernels.distances(block, centres, scale)
        distances -= distances.min(axis=1)[:, None]
        kernel[rows] = decay(backend, distances, gamma)
    means = backend.to_host(
        backend.kernels.matvec(centres, source.table, source.share, gamma, np.float64, scale)
    )
    cost = np.maximum(means, _LEAST_ROWS / source.size)
    ascent = maximise_likelihood(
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

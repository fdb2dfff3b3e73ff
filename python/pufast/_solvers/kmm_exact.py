"""The quadratic program of kernel mean matching, by accelerated projected gradient steps."""

from collections.abc import Callable

import numpy as np

from pufast._backend import Backend
from pufast._models.centres import working_type
from pufast._models.samples import Sample
from pufast._solvers.kmm import Bounds, Matching
from pufast._typing import Array, Floats, Table

_CHECK_EVERY = 10


def _gram_product(
    backend: Backend, table: Table, gamma: float, scale: Floats | None
) -> Callable[[Array], Array]:
    """Multiplies by the Gram matrix, which is stored only if it fits."""
    kernels, rows = backend.kernels, table.shape[0]
    dtype = working_type(rows, rows)
    if rows * rows * np.dtype(dtype).itemsize > kernels.storage_limit():
        return lambda vector: kernels.matvec(table, table, vector, gamma, dtype, scale)
    gram = kernels.rbf(table, table, gamma, dtype, scale)
    return lambda vector: kernels.symmetric_product(gram, vector)


def solve_exact(
    backend: Backend,
    source: Sample,
    target: Sample,
    *,
    gamma: float,
    scale: Floats | None,
    alpha: float,
    bounds: Bounds,
    tol: float,
    max_iter: int,
) -> Matching:
    """Minimise (MMD² + alpha * mean (weights - 1)²) / 2, starting from uniform weights.

    It stops when the second half of the iterations gave less than ``tol`` of the whole decrease.
    Between those checks, nothing leaves the device.
    """
    xp, kernels, share = backend.xp, backend.kernels, source.share
    density, wanted = (
        kernels.matvec(source.table, sample.table, sample.share, gamma, np.float64, scale)
        for sample in (source, target)
    )
    multiply = _gram_product(backend, source.table, gamma, scale)
    # A matrix without negative entries is at most the diagonal of its row sums.
    step = 1 / xp.maximum(density + alpha, 1e-30)
    start = density - wanted
    weights, gradient = xp.ones(len(share)), start
    move, change, age = xp.zeros(len(share)), xp.zeros(len(share)), xp.zeros(())
    gains, rounding = [0.0], 1e-15 * float(share @ density)

    for iteration in range(1, max_iter + 1):
        momentum = age / (age + 3)
        slope = gradient + momentum * change
        ahead = weights + momentum * move - step * slope
        moved, _ = bounds.project(backend, ahead, step, share)
        move, weights = moved - weights, moved
        # Only the move is multiplied, so float32 errs by a share of the move, not of the gradient.
        weighted_move = share * move
        change = multiply(weighted_move) + alpha * move
        gradient = gradient + change
        age = (age + 1) * (slope @ weighted_move <= 0)  # restart after going uphill
        if iteration % _CHECK_EVERY == 0:
            gains.append(float((share * (1 - weights)) @ (gradient + start)) / 2)
            if gains[-1] - gains[(len(gains) - 1) // 2] <= tol * gains[-1] + rounding:
                return Matching(weights, alpha, iteration, converged=True)
    return Matching(weights, alpha, max_iter, converged=False)

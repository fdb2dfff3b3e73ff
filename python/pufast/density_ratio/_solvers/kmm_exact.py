"""The quadratic program of kernel mean matching, by accelerated projected gradient steps."""

from collections.abc import Callable

import numpy as np

from pufast._backend import Backend
from pufast._models.centres import working_type
from pufast._models.ratio_sample import RatioSample
from pufast._solvers.options import SolverOptions
from pufast._utils.typing import Array, Floats, Table
from pufast.density_ratio._solvers.kmm import Bounds, Matching

_CHECK_EVERY = 10
_POWER_STEPS = 15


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


class _Descent:
    """Projected gradient steps in the metric of a diagonal plus a charge on the mean's change.

    The Gram matrix's largest eigenvalue belongs to nearly constant weights, and would alone set
    the length of a plain step. The charge covers it, so the diagonal need only cover the rest.
    One extra variable, the room left under the mean's upper bound, carries the charge and turns
    both bounds on the mean into one equality, which the back end can project on.
    """

    def __init__(
        self,
        backend: Backend,
        multiply: Callable[[Array], Array],
        share: Array,
        density: Array,
        alpha: float,
        bounds: Bounds,
    ) -> None:
        xp = backend.xp
        diagonal = density + share @ density
        level = 1 / diagonal / (share @ (1 / diagonal))
        probe = backend.to_device(np.random.default_rng(0).standard_normal(len(share)))
        for _ in range(_POWER_STEPS):  # the largest eigenvalue among moves that keep the mean
            probe = probe - level * (share @ probe)
            size = xp.sqrt(share @ (diagonal * probe**2))
            probe = multiply(share * probe / (size + 1e-100)) / diagonal
        # By Cauchy-Schwarz, a tenth more here and 11 times the mean's own curvature suffice.
        # Another tenth is for the shortfall of the power method.
        largest = 1.2 * max(float(size), 1e-4)
        charge = 11 * float(share @ (density * level**2))

        self._backend, self._upper = backend, min(bounds.upper, 1e9)
        self._high = min(1 + bounds.slack, 1e6)
        self._unit = max(self._high - max(0.0, 1 - bounds.slack), 1e-15) / self._upper
        self._share = xp.append(share, xp.full(1, self._unit))
        self._step = xp.append(
            1 / (largest * diagonal + alpha), xp.full(1, 1 / (charge * self._unit))
        )
        self._values = xp.empty(len(self._share))

    def __call__(self, weights: Array, gradient: Array) -> Array:
        self._values[:-1] = weights - self._step[:-1] * gradient
        self._values[-1:] = (self._high - self._share[:-1] @ weights) / self._unit
        moved, _ = self._backend.kernels.project(
            self._values, self._step, self._share, self._upper, self._high, self._high
        )
        return moved[:-1]


def solve_exact(
    backend: Backend,
    source: RatioSample,
    target: RatioSample,
    gamma: float,
    scale: Floats | None,
    alpha: float,
    bounds: Bounds,
    limits: SolverOptions,
) -> Matching:
    """Minimise (MMD² + alpha * mean (weights - 1)²) / 2, starting from uniform weights.

    It stops when the second half of the iterations gave less than ``tol`` of the whole decrease.
    Between those checks, nothing leaves the device.
    """
    xp, kernels, share = backend.xp, backend.kernels, source.share
    rows, others = (backend.pack_if_sparse(sample.table) for sample in (source, target))
    density = kernels.matvec(rows, rows, share, gamma, np.float64, scale)
    wanted = kernels.matvec(rows, others, target.share, gamma, np.float64, scale)
    multiply = _gram_product(backend, rows, gamma, scale)
    descend = _Descent(backend, multiply, share, density, alpha, bounds)
    start = density - wanted
    weights, gradient = xp.ones(len(share)), start
    move, change, age = xp.zeros(len(share)), xp.zeros(len(share)), xp.zeros(())
    gains, rounding = [0.0], 1e-15 * float(share @ density)

    for iteration in range(1, limits.max_iter + 1):
        momentum = age / (age + 3)
        slope = gradient + momentum * change
        moved = descend(weights + momentum * move, slope)
        move, weights = moved - weights, moved
        # Only the move is multiplied, so float32 errs by a share of the move, not of the gradient.
        weighted_move = share * move
        change = multiply(weighted_move) + alpha * move
        gradient = gradient + change
        age = (age + 1) * (slope @ weighted_move <= 0)  # restart after going uphill
        if iteration % _CHECK_EVERY == 0:
            gains.append(float((share * (1 - weights)) @ (gradient + start)) / 2)
            if gains[-1] - gains[(len(gains) - 1) // 2] <= limits.tol * gains[-1] + rounding:
                return Matching(weights, alpha, iteration, converged=True)
    return Matching(weights, alpha, limits.max_iter, converged=False)

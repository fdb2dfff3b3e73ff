"""Kernel mean matching."""

import math
from collections.abc import Sequence

from pufast._backend import Backend
from pufast._data.params import check_auto, check_choice, check_count, check_number, check_rng
from pufast._models.centres import MEDIAN_ROWS, distances_among, median_gamma
from pufast._models.nystrom import Nystrom
from pufast._models.ratio_sample import RatioSample, draw_pooled
from pufast._solvers.options import SolverOptions
from pufast._utils.typing import Array, Floats
from pufast._utils.warn import warn
from pufast.density_ratio._base import RatioEstimator
from pufast.density_ratio._solvers.bandwidths import check_gammas
from pufast.density_ratio._solvers.kmm import Bounds
from pufast.density_ratio._solvers.kmm_exact import solve_exact
from pufast.density_ratio._solvers.kmm_low_rank import solve_low_rank
from pufast.density_ratio._solvers.kmm_search import choose_gamma

EXACT_ROWS = 100_000


class KMM(RatioEstimator):
    """Weight the source so that its mean in a kernel's feature space is the target's.

    Minimises MMD² + alpha * mean((weights - 1)²), with each weight in [0, B] and their mean within
    ``eps`` of 1 (Huang et al. 2006). Assumes that the source covers the target's support.

    Parameters
    ----------
    solver : {"low-rank", "exact"}, default="low-rank"
        "low-rank" matches Nyström features, in time and memory linear in the rows, and can weight
        new rows. "exact" solves the published quadratic program, for at most 100,000 source rows.
        Without a penalty its optimum fits the sampling noise, and is far from the true ratio.
    gamma : float, list of floats or "auto", default="auto"
        The kernel is exp(-gamma * |x - x'|²), on the columns as given. "auto" is one over the
        median squared distance between rows. The choice from a list is cross-validated.
    alpha : float or "auto", default="auto"
        The penalty. "auto" weighs the gap between the samples against their sampling noise; for
        the exact solver it is 0, as published.
    n_components : int, default=256
        The most features of the low-rank solver.
    B : float, default=1000
        The greatest weight; at least 1.
    eps : float or "auto", default="auto"
        How far the mean weight may be from 1. "auto" is the published 1 - 1/√n_source.
    tol : float, default=5e-4
        The low-rank solver stops when a step would change the weights by less than this, in root
        mean square. The exact one stops when the second half of its iterations gave less than this
        share of the objective's decrease.
    max_iter : int, default=10000
    device : {"auto", "cpu", "cuda"}, default="auto"
        "auto" is where the data is.
    n_jobs : int, optional
        Threads; by default, every core that is allowed.
    random_state : int, RandomState or Generator, optional
        Draws the centres, and the rows that set ``gamma``.

    Attributes
    ----------
    weights_ : array of shape (n_source,)
        The ratio at each source row.
    gamma_, alpha_ : float
        The values used.
    n_iter_ : int

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> source, target = rng.normal(0, 2, (5000, 1)), rng.normal(0, 1, (5000, 1))
    >>> KMM(random_state=0).fit(source, target).predict([[0.0]]).round()
    array([2.])
    """

    def __init__(
        self,
        *,
        solver: str = "low-rank",
        gamma: float | Sequence[float] | str = "auto",
        alpha: float | str = "auto",
        n_components: int = 256,
        B: float = 1000.0,
        eps: float | str = "auto",
        tol: float = 5e-4,
        max_iter: int = 10_000,
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: object = None,
    ) -> None:
        self.solver = solver
        self.gamma = gamma
        self.alpha = alpha
        self.n_components = n_components
        self.B = B
        self.eps = eps
        self.tol = tol
        self.max_iter = max_iter
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _solve(
        self, backend: Backend, source: RatioSample, target: RatioSample, scale: Floats | None
    ) -> Array:
        exact = check_choice("solver", self.solver, ("low-rank", "exact")) == "exact"
        gammas = check_gammas(self.gamma)
        alpha = check_auto("alpha", self.alpha, "[)" if exact else "()")
        n_components = check_count("n_components", self.n_components)
        eps = check_auto("eps", self.eps, "[)")
        bounds = Bounds(
            check_number("B", self.B, 1, ends="[)"),
            1 - 1 / math.sqrt(source.size) if eps is None else eps,
        )
        tol, max_iter = check_number("tol", self.tol), check_count("max_iter", self.max_iter)
        limits = SolverOptions(tol, max_iter)
        rng = check_rng(self.random_state)
        if exact and n_components != 256:
            warn("n_components has no effect with solver='exact'. Leave it at its default.")
        if exact and len(source.share) > EXACT_ROWS:
            raise ValueError(
                f"X_source has {len(source.share):,} rows, but solver='exact' takes at most "
                f"{EXACT_ROWS:,}, since each of its steps visits every pair. Use solver='low-rank'."
            )

        count = MEDIAN_ROWS if exact else max(n_components, MEDIAN_ROWS)
        rows, shares = draw_pooled(backend, source, target, count, rng)
        distances = distances_among(backend, rows, scale)
        if gammas:
            gamma = choose_gamma(
                backend,
                source,
                target,
                gammas,
                n_components=n_components,
                scale=scale,
                alpha=alpha or None,
                bounds=bounds,
                rng=rng,
            )
        else:
            gamma = median_gamma(distances, shares)
        if exact:
            found = solve_exact(backend, source, target, gamma, scale, alpha or 0.0, bounds, limits)
        else:
            first = slice(n_components)
            nystrom = Nystrom.on_centres(rows[first], distances[first, first], gamma, scale)
            found = solve_low_rank(backend, source, target, nystrom, alpha, bounds, limits, rng)
        self._model, self._upper = found.model, bounds.upper
        self.gamma_, self.alpha_, self.n_iter_ = gamma, found.alpha, found.n_iter
        if not found.converged:
            self._warn_unconverged(found.n_iter, max_iter)
        return found.weights

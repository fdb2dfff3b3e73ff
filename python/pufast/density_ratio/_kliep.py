"""The Kullback-Leibler importance estimation procedure."""

from collections.abc import Sequence

from pufast._backend import Backend
from pufast._data.params import check_count, check_number, check_rng
from pufast._models.ratio_sample import RatioSample
from pufast._utils.typing import Array, Floats
from pufast.density_ratio._base import RatioEstimator
from pufast.density_ratio._solvers.bandwidths import check_gammas
from pufast.density_ratio._solvers.kliep import solve_kliep


class KLIEP(RatioEstimator):
    """Fit the ratio by maximum likelihood, as a non-negative sum of kernels on target rows.

    Maximises the target mean of log ratio, with a source mean of 1 (Sugiyama et al. 2008). Assumes
    that the source covers the target's support.

    Parameters
    ----------
    gamma : float, list of floats or "auto", default="auto"
        The kernel is exp(-gamma * |x - x'|²), on the columns as given. "auto" is cross-validated,
        and so is the choice from a list.
    n_components : int, default=128
        The most kernels.
    tol : float, default=1e-4
        The fit stops when the mean log ratio is provably within this of its maximum.
    max_iter : int, default=200
    device : {"auto", "cpu", "cuda"}, default="auto"
        "auto" is where the data is.
    n_jobs : int, optional
        Threads; by default, every core that is allowed.
    random_state : int, RandomState or Generator, optional
        Draws the centres and the folds.

    Attributes
    ----------
    weights_ : array of shape (n_source,)
        The ratio at each source row.
    gamma_ : float
        The value used.
    n_iter_ : int

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> source, target = rng.normal(0, 2, (5000, 1)), rng.normal(0, 1, (5000, 1))
    >>> KLIEP(random_state=0).fit(source, target).predict([[0.0]]).round()
    array([2.])
    """

    def __init__(
        self,
        *,
        gamma: float | Sequence[float] | str = "auto",
        n_components: int = 128,
        tol: float = 1e-4,
        max_iter: int = 200,
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: object = None,
    ) -> None:
        self.gamma = gamma
        self.n_components = n_components
        self.tol = tol
        self.max_iter = max_iter
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _solve(
        self, backend: Backend, source: RatioSample, target: RatioSample, scale: Floats | None
    ) -> Array:
        model, ascent = solve_kliep(
            backend,
            source,
            target,
            n_components=check_count("n_components", self.n_components),
            scale=scale,
            rng=check_rng(self.random_state),
            gammas=check_gammas(self.gamma),
            tol=check_number("tol", self.tol),
            max_iter=check_count("max_iter", self.max_iter),
        )
        self._model, self.gamma_, self.n_iter_ = model, model.gamma, ascent.n_iter
        if not ascent.converged:
            self._warn_unconverged(ascent.n_iter, self.max_iter)
        return model.scores(backend, source.table)

"""Unconstrained least-squares importance fitting."""

from collections.abc import Sequence

from pufast._backend import Backend
from pufast._data.params import check_auto, check_count, check_number, check_rng
from pufast._models.ratio_sample import RatioSample
from pufast._utils.typing import Array, Floats
from pufast.density_ratio._base import RatioEstimator
from pufast.density_ratio._solvers.bandwidths import check_gammas
from pufast.density_ratio._solvers.ulsif import solve_ulsif


class ULSIF(RatioEstimator):
    """Fit the ratio by least squares, as a sum of kernels on target rows, and clip it at 0.

    The method of Kanamori, Hido and Sugiyama (2009). Assumes that the source covers the target's
    support; where it may not, the relative ratio (Yamada et al. 2011) stays bounded.

    Parameters
    ----------
    gamma : float, list of floats or "auto", default="auto"
        The kernel is exp(-gamma * |x - x'|²), on the columns as given. "auto" is cross-validated,
        and so is the choice from a list.
    alpha : float or "auto", default="auto"
        The L2 penalty on the kernels' coefficients. "auto" is cross-validated.
    relative : float in [0, 1), default=0
        Estimate target / (relative * target + (1 - relative) * source), whose true value is at
        most 1 / relative.
    n_components : int, default=128
        The most kernels.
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
    gamma_, alpha_ : float
        The values used.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> source, target = rng.normal(0, 2, (5000, 1)), rng.normal(0, 1, (5000, 1))
    >>> ULSIF(random_state=0).fit(source, target).predict([[0.0]]).round()
    array([2.])
    """

    def __init__(
        self,
        *,
        gamma: float | Sequence[float] | str = "auto",
        alpha: float | str = "auto",
        relative: float = 0.0,
        n_components: int = 128,
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: object = None,
    ) -> None:
        self.gamma = gamma
        self.alpha = alpha
        self.relative = relative
        self.n_components = n_components
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _solve(
        self, backend: Backend, source: RatioSample, target: RatioSample, scale: Floats | None
    ) -> Array:
        model, self.alpha_ = solve_ulsif(
            backend,
            source,
            target,
            n_components=check_count("n_components", self.n_components),
            scale=scale,
            rng=check_rng(self.random_state),
            gammas=check_gammas(self.gamma),
            alpha=check_auto("alpha", self.alpha),
            relative=check_number("relative", self.relative, 0, 1, "[)"),
        )
        self._model, self.gamma_ = model, model.gamma
        return backend.xp.maximum(model.scores(backend, source.table), 0)

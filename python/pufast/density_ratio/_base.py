"""The checks and the interface that the density-ratio estimators share."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from pufast._backend import HOST, Backend, deliver, prediction_device, use_backend, use_device
from pufast._data.arrays import as_finite_pair, as_finite_table
from pufast._data.frames import match_columns
from pufast._models.centres import MEDIAN_ROWS, distances_among, warn_of_flat_kernel
from pufast._models.expansion import KernelExpansion
from pufast._models.ratio_sample import RatioSample, draw_pooled
from pufast._utils.rollback import restored_on_failure
from pufast._utils.typing import Array, Floats, Given, Table
from pufast._utils.warn import warn
from pufast.density_ratio._units import warn_of_swamped_columns

Self = TypeVar("Self", bound="RatioEstimator")


class RatioEstimator(BaseEstimator):
    gamma: float | Sequence[float] | str
    gamma_: float
    device: str
    n_jobs: int | None
    _model: KernelExpansion | None
    _upper = math.inf

    def fit(self: Self, X_source: Given, X_target: Given) -> Self:
        """Estimate the target's density over the source's, and set ``weights_``.

        Parameters
        ----------
        X_source : array, data frame or sparse matrix of shape (n_source, n_features)
            The rows to weight. They must be finite.
        X_target : array, data frame or sparse matrix of shape (n_target, n_features)
            The rows that the weighted source should resemble.
        """
        with restored_on_failure(self):
            self._fit(X_source, X_target)
        return self

    def _fit(self, X_source: Given, X_target: Given) -> None:
        with use_backend(self.device, self.n_jobs, X_source, X_target) as backend:
            source, target = as_finite_pair(backend, X_source, X_target, ("X_source", "X_target"))
            check_columns(self, X_source, source, reset=True)
            if hasattr(X_source, "columns") and hasattr(X_target, "columns"):
                check_columns(self, X_target, target, reset=False)
            self.weights_ = deliver(backend, fit_samples(self, backend, source, target), X_source)

    def predict(self, X: Given) -> Array:
        """The ratio at each row of ``X``, of shape (n_rows,)."""
        check_is_fitted(self, "gamma_")
        with use_device(prediction_device(self.device), self.n_jobs, X) as backend:
            table = as_finite_table(backend, X)
            check_columns(self, X, table, reset=False)
            ratio = expansion_of(self).scores(backend, table)
            return deliver(backend, ratio.clip(0, self._upper), X)

    def _solve(
        self, backend: Backend, source: RatioSample, target: RatioSample, scale: Floats | None
    ) -> Array:
        raise NotImplementedError

    def _warn_unconverged(self, n_iter: int, max_iter: int) -> None:
        cure = "Raise max_iter or tol." if n_iter >= max_iter else "Rounding stopped it: raise tol."
        message = f"{type(self).__name__} did not converge in {n_iter} iterations. {cure}"
        warn(message, ConvergenceWarning)

    def __getstate__(self) -> dict[str, object]:
        state = dict(super().__getstate__())
        if "weights_" in state:
            state["weights_"] = HOST.to_host(state["weights_"])
        return state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def check_columns(ratio: RatioEstimator, X: Given, table: Table, *, reset: bool) -> None:
    match_columns(ratio, X if hasattr(X, "columns") else table, reset=reset)


def fit_tables(
    ratio: RatioEstimator,
    backend: Backend,
    source: Table,
    target: Table,
    *,
    source_weight: Array | None = None,
    target_weight: Array | None = None,
    scale: Floats | None = None,
) -> Array:
    """Fit to finite tables whose columns ``scale`` multiplies. Returns the device's weights."""
    first = RatioSample.of(backend, source, source_weight)
    second = RatioSample.of(backend, target, target_weight)
    weights = ratio._solve(backend, first, second, scale)  # noqa: SLF001
    if not isinstance(ratio.gamma, str):
        rows, shares = draw_pooled(backend, first, second, MEDIAN_ROWS, np.random.default_rng(0))
        warn_of_flat_kernel(distances_among(backend, rows, scale), shares, ratio.gamma_)
    return weights


def fit_samples(ratio: RatioEstimator, backend: Backend, source: Table, target: Table) -> Array:
    """`fit_tables` for a user's two samples, whose columns may be in any units."""
    weights, names = (
        fit_tables(ratio, backend, source, target),
        getattr(ratio, "feature_names_in_", None),
    )
    warn_of_swamped_columns(backend, source, target, weights, names)
    return weights


def expansion_of(ratio: RatioEstimator) -> KernelExpansion:
    """The fitted ratio, before it is clipped."""
    if (expansion := ratio._model) is None:  # noqa: SLF001
        raise ValueError(
            "solver='exact' weights only the rows that it was fitted on: read weights_, or "
            "fit with solver='low-rank' to weight new rows."
        )
    return expansion

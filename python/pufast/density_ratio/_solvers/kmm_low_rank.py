"""Kernel mean matching on Nyström features F, by semismooth Newton steps in the dual.

The weights are the projection of 1 + F a on the bounds, where the mean of weights * F, less the
target's mean of F, plus alpha * a, is 0. Only the source's features are stored.
"""

from dataclasses import replace

import numpy as np
import scipy.linalg

from pufast._backend import Backend
from pufast._models.centres import working_type
from pufast._models.expansion import KernelExpansion
from pufast._models.nystrom import Nystrom
from pufast._models.ratio_sample import RatioSample
from pufast._solvers.design import column_sums, combine_columns
from pufast._solvers.options import SolverOptions
from pufast._utils.typing import Array, Floats
from pufast.density_ratio._solvers.kmm import Bounds, Matching

_SPREAD_ROWS = 1024


def _choose_alpha(
    source_moments: Floats, target_moments: Floats, gap: Floats, n_source: float, n_target: float
) -> float:
    """The penalty under which the gap between the two mean features is likeliest.

    A penalty is a normal prior on the coefficients. Along each principal axis the gap is then
    normal too, and its variance is the prior's plus that of sampling.
    """
    eigenvalues, axes = np.linalg.eigh(source_moments)
    eigenvalues = np.maximum(eigenvalues, 1e-12)
    unit = 1 / n_source + 1 / n_target
    noise = unit * np.maximum(eigenvalues, ((target_moments @ axes) * axes).sum(axis=0))
    alphas = unit * np.geomspace(1e4, 0.1, 41)
    variance = noise + unit * eigenvalues**2 / alphas[:, None]
    deviance = (np.log(variance) + (gap @ axes) ** 2 / variance).sum(axis=1)
    return float(alphas[deviance.argmin()])


def _mean_kernel(backend: Backend, sample: RatioSample, nystrom: Nystrom) -> Floats:
    """Each centre's mean kernel with the sample's rows."""
    dtype = working_type(len(sample.share), len(nystrom.whitening))
    centres = backend.to_device(nystrom.centres)
    means = backend.kernels.matvec(
        centres, sample.table, sample.share, nystrom.gamma, dtype, nystrom.scale
    )
    return np.asarray(backend.to_host(means))


def solve_low_rank(
    backend: Backend,
    source: RatioSample,
    target: RatioSample,
    nystrom: Nystrom,
    alpha: float | None,
    bounds: Bounds,
    limits: SolverOptions,
    rng: np.random.Generator,
) -> Matching:
    """Stops when a step would change the weights by less than ``tol``, in root mean square."""
    share, rank = source.share, len(nystrom.whitening)
    stored = nystrom.features(backend, source.table)
    features, shared = backend.matrix(stored), target.table is source.table
    # Rounded as it was for the source, or the rounding would look like a gap between the samples.
    whitening = nystrom.whitening.astype(stored.dtype).astype(float)
    if shared:
        wanted = column_sums(features, target.share)
    else:
        wanted = _mean_kernel(backend, target, nystrom) @ whitening

    ones = backend.full(share, 1.0)
    free, gram = share, features.gram(share)
    moments = gram[:-1, :-1]
    gradient = column_sums(features, share) - wanted
    if alpha is None:
        few = (replace(target, table=stored) if shared else target).draw(backend, _SPREAD_ROWS, rng)
        drawn = few.table if shared else nystrom.features(backend, few.table)
        spread = backend.matrix(drawn).gram(few.share)[:-1, :-1]
        alpha = _choose_alpha(moments, spread, gradient, source.size, target.size)
    penalty, low, high = alpha, max(0.0, 1 - bounds.slack), 1 + bounds.slack

    def dual(coef: Floats, scores: Array) -> tuple[float, Array, float]:
        weights, shift = backend.kernels.project(scores, ones, share, bounds.upper, low, high)
        fit = float((share * weights) @ (scores - weights / 2))
        return fit + float(penalty * (coef @ coef) / 2 - wanted @ coef), weights, float(shift[0])

    coef, scores, weights = np.zeros(rank), ones, ones
    value, shift, n_iter = 0.5, 0.0, 0
    while True:
        direction = -_solve_ridge(moments, alpha, gradient)
        decrease = -gradient @ direction
        converged = decrease <= limits.tol**2
        if converged or n_iter == limits.max_iter:
            break
        along = combine_columns(features, direction)
        for length in 0.5 ** np.arange(40):
            trial = dual(coef + length * direction, scores + float(length) * along)
            if trial[0] <= value - 1e-4 * length * decrease + 1e-14 * abs(value):
                break
        else:
            break
        n_iter += 1
        coef, scores = coef + length * direction, scores + float(length) * along
        value, weights, shift = trial
        gradient = column_sums(features, share * weights) - wanted + alpha * coef

        # Only the rows that reached or left a bound change the Hessian.
        was_free, free = free, share * ((weights > 0) & (weights < bounds.upper))
        gram += features.gram(free - was_free)
        moments = gram[:-1, :-1]
        if shift != 0 and gram[-1, -1] > 1e-9:  # the mean is held, so the features are centred
            moments = moments - np.outer(gram[-1, :-1], gram[-1, :-1]) / gram[-1, -1]

    by_centre = whitening @ coef
    model = KernelExpansion(nystrom.centres, by_centre, nystrom.gamma, nystrom.scale, 1 + shift)
    return Matching(weights, alpha, n_iter, bool(converged), model)


def _solve_ridge(moments: Floats, alpha: float, vector: Floats) -> Floats:
    """(moments + alpha I)⁻¹ vector, where rounding may have left ``moments`` indefinite."""
    try:
        factor = scipy.linalg.cho_factor(moments + alpha * np.eye(len(vector)), check_finite=False)
        return scipy.linalg.cho_solve(factor, vector, check_finite=False)
    except np.linalg.LinAlgError:
        eigenvalues, axes = np.linalg.eigh(moments)
        return axes @ (vector @ axes / (np.maximum(eigenvalues, -eigenvalues[0]) + alpha))

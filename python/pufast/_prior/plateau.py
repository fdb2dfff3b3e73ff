"""The level at which the chance of being labeled stops rising, found from held-out ranks.

Under random labeling the odds that a row is labeled are |L| / (k |U|) times the chance that it is
positive were it unlabeled, where k is the share of positives in U. That chance is modelled as
sigma(h), with h a monotone, piecewise linear function of the row's rank. Where the top of the
ranking is flat, the data fix k. Where it still rises, the curve is extrapolated, and the posterior
is as wide as the shapes that fit.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, log_expit, logsumexp, ndtri, softmax

from pufast._data.ranking import weights_at_or_above
from pufast._fit.context import FitContext
from pufast._prior.rows import held_out
from pufast._prior.scores import candidate_scores
from pufast._prior.share import Share, counting_variance
from pufast._utils.typing import Floats

_BINS, _PIECES, _GRID = 48, 8, 24
_LABELED_PART = 0.7  # of the mixture that ranks are taken in, which spreads the bins over the top
# The folds train on each other's rows, so held-out rows hold less evidence than fresh ones.
_EVIDENCE = 0.8
_MODEL_EVIDENCE = 0.5  # the power on a model's likelihood, so that a narrow win settles little

# A rank is a normal quantile from -3 (the top) to 3. theta is the logarithm of h + 2 at -2, and
# those of the slopes of the pieces, so h = BASIS @ exp(theta) - 2.
_KNOTS = np.linspace(-3, 3, _PIECES + 1)
_RANKS = ((np.arange(_BINS) + 0.5) * 6 / _BINS - 3)[:, None]
_SPANS = np.clip(-2, _KNOTS[:-1], _KNOTS[1:]) - np.clip(_RANKS, _KNOTS[:-1], _KNOTS[1:])
_BASIS = np.hstack([np.ones((_BINS, 1)), _SPANS])
# theta's prior is normal: one factor for how far apart the classes are, one for all the slopes,
# and a wander from each slope to the next.
_MEAN = np.array([2.0] + [0.9] * _PIECES)
_COVARIANCE = np.full((_PIECES + 1, _PIECES + 1), 0.6**2)
_COVARIANCE[0, 0] += 0.4**2
_COVARIANCE[1:, 1:] += 0.4**2 + 0.8**2 * np.exp(-abs(_KNOTS[1:, None] - _KNOTS[1:]) / 2)
_PRECISION = np.linalg.inv(_COVARIANCE)


def _binned(scores: Floats, labeled: Floats, unlabeled: Floats) -> Floats:
    _, *above = weights_at_or_above(np, scores, labeled, unlabeled)
    at = np.diff(above, prepend=0.0)
    shares = (above - at / 2) / at.sum(axis=1, keepdims=True)
    rank = ndtri((_LABELED_PART * shares[0] + (1 - _LABELED_PART) * shares[1]).clip(0, 1))
    bins = np.clip((rank + 3) * _BINS / 6 + 1e-9, 0, _BINS - 1).astype(int)
    return np.array([np.bincount(bins, side, _BINS) for side in at], float)


@dataclass(frozen=True)
class _Curves:
    """The likeliest curve for each log k of a grid."""

    theta: Floats
    log_density: Floats
    """Of log k, by Laplace's approximation and with a flat prior on k."""
    share: Floats
    """Of U that the curve makes positive: nearly k, but free of the noise in |L| / |U|."""
    variance: Floats


def _fit_curves(labeled: Floats, unlabeled: Floats, grid: Floats, theta: Floats) -> _Curves:
    """Damped Fisher scoring, on the whole grid at once."""
    both, size = labeled + unlabeled, unlabeled.sum()
    top = (np.log(labeled.sum() / size) - grid)[:, None]

    def at(theta: Floats) -> tuple[Floats, Floats]:
        log_f = log_expit(np.exp(theta) @ _BASIS.T - 2)
        penalty = ((theta - _MEAN) @ _PRECISION * (theta - _MEAN)).sum(axis=1) / 2
        return (top + log_f) @ labeled - np.logaddexp(0, top + log_f) @ both - penalty, log_f

    (value, log_f), reach = at(theta), np.ones(len(grid))
    for _ in range(40):
        f, g = np.exp(log_f), expit(top + log_f)
        slopes = (_BASIS * np.exp(theta)[:, None] * (1 - f)[..., None]).transpose(0, 2, 1)
        gradient = (slopes @ (labeled - both * g)[..., None])[..., 0] - (theta - _MEAN) @ _PRECISION
        information = (slopes * (both * g * (1 - g))[:, None]) @ slopes.transpose(0, 2, 1)
        information += _PRECISION
        step = np.linalg.solve(information, gradient[..., None])[..., 0]
        # A curve far behind the best will carry no weight, and need not converge.
        gain = (step * gradient).sum(axis=1) / 2
        if (gain * reach < np.maximum(0.01, (value.max() - value - 10) / 10)).all():
            break
        trial = theta + step * (reach / np.maximum(1, np.abs(step).max(axis=1)))[:, None]
        trial_value, trial_log_f = at(trial)
        better = trial_value > value
        theta = np.where(better[:, None], trial, theta)
        value[better], log_f[better] = trial_value[better], trial_log_f[better]
        reach = np.where(better, np.minimum(1, 2 * reach), reach / 3)
    pull = slopes @ (f * unlabeled / size)[..., None]
    variance = (pull * np.linalg.solve(information, pull)).sum(axis=(1, 2))
    log_density = value - np.linalg.slogdet(information)[1] / 2 + grid
    return _Curves(theta, log_density, f @ unlabeled / size, variance)


def _posterior(labeled: Floats, unlabeled: Floats) -> tuple[Share, float]:
    """The share, and the log of how much better than chance the ranks explain the labels."""
    n_p, n_u = labeled.sum(), unlabeled.sum()
    grid = np.linspace(np.log(min(0.1 / n_u, 0.01)), np.log(1.1 + 3 / np.sqrt(n_p)), _GRID)
    curves = _fit_curves(labeled, unlabeled, grid, np.tile(_MEAN, (_GRID, 1)))
    for _ in range(5):  # close in until the grid resolves the posterior
        likely = np.flatnonzero(curves.log_density > curves.log_density.max() - 8)
        if len(likely) >= _GRID // 2:
            break
        first, last = max(likely[0] - 1, 0), min(likely[-1] + 1, _GRID - 1)
        finer = np.linspace(grid[first], grid[last], _GRID)
        start = curves.theta[np.abs(finer[:, None] - grid + 1e-9).argmin(axis=1)]
        grid, curves = finer, _fit_curves(labeled, unlabeled, finer, start)
    chance = n_p * np.log(n_p / (n_p + n_u)) + n_u * np.log(n_u / (n_p + n_u))
    evidence = float(logsumexp(curves.log_density) + np.log(grid[1] - grid[0]) - chance)
    variances = curves.variance + counting_variance(curves.share, n_u)
    variances += np.gradient(curves.share) ** 2 / 12
    return Share(np.nan, softmax(curves.log_density), curves.share, variances), evidence


def combine(rankings: list[tuple[Floats, Floats, Floats]]) -> Share:
    """The posterior's median, with each ranking weighted by how well it explains the labels."""
    posteriors = [_posterior(*_EVIDENCE * _binned(*ranking)) for ranking in rankings]
    shares, evidence = zip(*posteriors, strict=True)
    odds = softmax(_MODEL_EVIDENCE * np.array(evidence))
    mixture = Share(
        np.nan,
        np.concatenate([part * share.weights for part, share in zip(odds, shares, strict=True)]),
        np.concatenate([share.means for share in shares]),
        np.concatenate([share.variances for share in shares]),
    )
    return replace(mixture, value=mixture.quantile(0.5))


def find(context: FitContext) -> Share:
    if context.model.is_linear:
        return combine(candidate_scores(context))
    scores, labeled, unlabeled = map(context.backend.to_host, held_out(context))
    return combine([(scores, labeled, unlabeled)])

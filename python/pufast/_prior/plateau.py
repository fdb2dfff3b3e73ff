"""The level at which the chance of being labeled stops rising, found from held-out ranks.

Under random labeling the odds that a row is labeled are |L| / (k |U|) times the chance that it is
positive were it unlabeled, where k is the share of positives in U. That chance is modelled as
sigma(h), with h a monotone, piecewise linear function of the row's rank. Where the top of the
ranking is flat, the data fix k. Where it still rises, the curve is extrapolated, and the posterior
is as wide as the shapes that fit.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp, ndtr, softmax

from pufast import _core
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
_BIN_ENDS = np.append(ndtr((np.arange(1, _BINS) - 1e-9) * 6 / _BINS - 3), 2.0)  # as shares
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
    """Each side's weight in each bin of ranks. Tied rows share the middle of their ranks."""
    mixed = labeled * (_LABELED_PART / labeled.sum())
    mixed += unlabeled * ((1 - _LABELED_PART) / unlabeled.sum())
    _, share, *above = weights_at_or_above(np, scores, mixed, labeled, unlabeled)
    ends = np.searchsorted(share - np.diff(share, prepend=0.0) / 2, _BIN_ENDS)
    return np.diff([np.where(ends, side[ends - 1], 0.0) for side in above], prepend=0.0)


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
    size = unlabeled.sum()
    top = np.log(labeled.sum() / size) - grid
    theta, found = _core.fit_curves(labeled, unlabeled, _BASIS, _MEAN, _PRECISION, top, theta)
    return _Curves(theta, found[0] + grid, found[1] / size, found[2] / size**2)


def _posterior(labeled: Floats, unlabeled: Floats) -> tuple[Share, float]:
    """The share, and the log of how much better than chance the ranks explain the labels."""
    n_p, n_u = labeled.sum(), unlabeled.sum()
    grid = np.linspace(np.log(min(0.1 / n_u, 0.01)), np.log(1.1 + 3 / np.sqrt(n_p)), _GRID)
    curves = _fit_curves(labeled, unlabeled, grid, np.tile(_MEAN, (_GRID, 1)))
    for _ in range(5):  # close in until the grid resolves the posterior
        likely = np.flatnonzero(curves.log_density > curves.log_density.max() - 8)
        if len(likely) >= _GRID // 2:
            break
        first, last = max(int(likely[0]) - 1, 0), min(int(likely[-1]) + 1, _GRID - 1)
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
    return combine([(scores.round(9), labeled, unlabeled)])  # or rounding errors would break ties

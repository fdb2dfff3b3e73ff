"""How likely an unlabeled row is to be positive, from its rank, the labels and the checked rows.

If the known positives are typical, the odds that a row is labeled are a constant times the chance
p that it is positive were it unlabeled. So the labels give the shape of p along the ranking, but
not its level. Any checked rows give that, even if they were chosen by their scores.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit, ndtri
from scipy.stats import nbinom

from pufast._review.count import Estimate
from pufast._utils.typing import Floats, Positions

TAILS = (0.025, 0.975)
_REACH, _PIECES, _BINS = 3.0, 16, 120
_EVIDENCE = 0.8  # the folds train on each other's rows, so held-out rows hold less than fresh ones
_KNOTS = np.linspace(-_REACH, _REACH, _PIECES + 1)
_CENTRES = np.linspace(-_REACH, _REACH, _BINS)

# The parameters are the log-odds of p at a height of 1, the logarithms of the pieces' slopes, the
# logarithm of the constant, and its tilt along the ranking. Their prior is normal. The slopes share
# a factor, and wander from each to the next, far enough for the curve to level off at the top.
_SLOPES, _CONSTANT, _TILT = slice(1, _PIECES + 1), -2, -1
_MEAN = np.array([0.0, *[0.5] * _PIECES, 0.0, 0.0])
_COVARIANCE = np.diag([3.0**2, *[0.0] * _PIECES, 10.0**2, 0.0])
_COVARIANCE[_SLOPES, _SLOPES] = 0.8**2 + 1.5**2 * np.exp(-abs(_KNOTS[1:, None] - _KNOTS[1:]))
_TILTS = (0.05, 0.5)  # its standard deviation if the known positives are typical, and if not
_DOUBT = 1.5  # the log-odds, before the checks, that they are


def heights(order: Positions, ties: Floats, sides: tuple[Floats, Floats]) -> Floats:
    """Each row's rank as a normal quantile, in an even mixture of the two sides.

    ``order`` rises, and rows that follow each other there share a rank if their ``ties`` are equal.
    """
    level = np.empty(len(order), np.intp)
    level[order] = np.append(0, np.cumsum(np.diff(ties[order]) != 0))
    at = np.bincount(level, sides[0] / sides[0].sum() + sides[1] / sides[1].sum()) / 2
    return ndtri((np.cumsum(at) - at / 2).clip(0, 1)).clip(-_REACH, _REACH)[level]


def _binned(height: Floats, weight: Floats) -> Floats:
    bins = np.rint((height + _REACH) * (_BINS - 1) / (2 * _REACH)).astype(int)
    return np.bincount(bins, weight, _BINS).astype(float)


def _curve(theta: Floats, height: Floats) -> tuple[Floats, Floats]:
    """The log-odds of p at these heights, and their derivatives by the parameters."""
    spans = np.clip(height[:, None], _KNOTS[:-1], _KNOTS[1:]) - np.clip(1, _KNOTS[:-1], _KNOTS[1:])
    slopes = np.zeros((len(height), len(theta)))
    slopes[:, 0], slopes[:, _SLOPES] = 1.0, spans * np.exp(theta[_SLOPES])
    return theta[0] + slopes[:, _SLOPES].sum(axis=1), slopes


@dataclass(frozen=True)
class Anchor:
    """What is known from elsewhere of the number of positives among all the unlabeled rows."""

    total: float
    deviation: float
    """Of its logarithm."""


@dataclass(frozen=True)
class RankCurve:
    """The likeliest parameters, and their covariance by Laplace's approximation."""

    theta: Floats
    covariance: Floats
    evidence: float
    """The logarithm of the marginal likelihood."""
    tilted: bool
    """Whether the chance of being labeled changes along the ranking."""

    def log_odds(self, height: Floats) -> Floats:
        return np.interp(height, _KNOTS, _curve(self.theta, _KNOTS)[0])

    def variance_of_sum(self, height: Floats, p: Floats, weight: Floats) -> float:
        """How uncertain the curve leaves the expected number of positives among these rows."""
        pull = _binned(height, weight * p * (1 - p)) @ _curve(self.theta, _CENTRES)[1]
        return float(pull @ self.covariance @ pull)

    def positives(self, height: Floats, p: Floats, weight: Floats) -> Estimate:
        """Among rows with the chances p, whose weights count rows."""
        mean = max(float(weight @ p), 1e-9)
        variance = self.variance_of_sum(height, p, weight) + float(weight @ (p * (1 - p)))
        ratio = min(mean / max(variance, 1e-12), 0.999)
        low, high = nbinom.ppf(TAILS, mean * ratio / (1 - ratio), ratio)
        return Estimate(mean, (min(float(low), mean), float(np.clip(high, mean, weight.sum()))))


def fit_curve(
    height: Floats,
    sides: tuple[Floats, Floats],
    checked: Positions,
    answers: Floats,
    anchor: Anchor | None = None,
) -> RankCurve:
    """``sides`` are each row's evidence as a labeled and as an unlabeled row."""
    labeled, unlabeled = (_binned(height, side) for side in sides)
    hits, checks = (_binned(height[checked], side) for side in (answers, np.ones(len(answers))))
    typical, tilted = (_fit(labeled, unlabeled, hits, checks, anchor, tilt) for tilt in _TILTS)
    return tilted if tilted.evidence > typical.evidence + _DOUBT else typical


def _fit(
    labeled: Floats,
    unlabeled: Floats,
    hits: Floats,
    checks: Floats,
    anchor: Anchor | None,
    tilt: float,
) -> RankCurve:
    """By damped Fisher scoring, on the counts in each bin."""
    successes = np.append(_EVIDENCE * labeled, hits)
    trials = np.append(_EVIDENCE * (labeled + unlabeled), checks)
    covariance = _COVARIANCE.copy()
    covariance[_TILT, _TILT] = tilt**2
    precision = np.linalg.inv(covariance)

    def at(theta: Floats) -> tuple[float, Floats, Floats]:
        """The log-posterior, its gradient, and Fisher's information."""
        h, of_checks = _curve(theta, _CENTRES)
        of_labels = of_checks * expit(-h)[:, None]
        of_labels[:, _CONSTANT], of_labels[:, _TILT] = 1.0, _CENTRES
        z = np.append(log_expit(h) + theta[_CONSTANT] + theta[_TILT] * _CENTRES, h)
        slopes, chance, away = np.vstack([of_labels, of_checks]), expit(z), theta - _MEAN
        value = successes @ z - trials @ np.logaddexp(0, z) - away @ precision @ away / 2
        gradient = (successes - trials * chance) @ slopes - precision @ away
        information = slopes.T * (trials * chance * (1 - chance)) @ slopes + precision
        if anchor is not None:
            total = unlabeled @ expit(h)
            pull = (unlabeled * expit(h) * expit(-h)) @ of_checks / (total * anchor.deviation)
            miss = np.log(total / anchor.total) / anchor.deviation
            value, gradient = value - miss**2 / 2, gradient - miss * pull
            information += np.outer(pull, pull)
        return float(value), gradient, information

    theta = _MEAN.copy()
    theta[_CONSTANT] = np.log(labeled.sum() / (unlabeled @ expit(_curve(theta, _CENTRES)[0])))
    (value, gradient, information), reach = at(theta), 1.0
    for _ in range(200):
        step = np.linalg.solve(information, gradient)
        if reach * (step @ gradient) < 1e-4:
            break
        trial = theta + step * reach / max(1.0, np.abs(step).max())
        if (found := at(trial))[0] > value:
            theta, (value, gradient, information), reach = trial, found, min(1.0, 2 * reach)
        else:
            reach /= 3
    evidence = value - np.linalg.slogdet(information @ covariance)[1] / 2
    return RankCurve(
        theta, np.linalg.inv(information).astype(float), float(evidence), tilt > _TILTS[0]
    )

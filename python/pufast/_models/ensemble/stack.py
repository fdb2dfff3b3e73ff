"""The weights that join the members' held-out scores into one."""

from dataclasses import dataclass, replace

import numpy as np

from pufast._backend import Backend
from pufast._data.folds import check_held_out, group_effect
from pufast._models.ensemble.rows import HostRows
from pufast._models.scaled_logistic import likelihood_problem
from pufast._solvers.design import Design
from pufast._solvers.newton import minimize
from pufast._solvers.options import SolverOptions
from pufast._utils.links import sigmoid
from pufast._utils.typing import Floats, Positions

_MOST_LABELED, _UNLABELED_EACH, _FEWEST_UNLABELED = 10_000, 8, 2000
_SLOPE_PENALTY = 0.02  # it only has to bound the slope where a score separates the labels
_MIX_PENALTY = 3.0  # for each member: a weight departs from the equal share by about 0.25
LEAST_SLOPE = 0.01  # without a signal, folds make noise look like its reverse
# If doubtful cases were labeled first, a flexible member learns that the clear ones are negative,
# and the labels cannot show it wrong. A line goes on rising, so it keeps at least this share.
_HEDGE = 0.15


@dataclass(frozen=True)
class Judges:
    """The held-out rows that scores are judged on. Their weights count rows' worth of evidence."""

    at: Positions
    label: Floats
    weight: Floats
    units: Positions | None
    """A number that those share who are not independent."""

    @classmethod
    def draw(cls, rows: HostRows, pilot: Floats, scored: Floats) -> "Judges":
        """Of the ``scored`` rows, with few that the ``pilot`` log-odds call surely negative."""
        labeled, unlabeled = (side * scored for side in rows.sides)
        check_held_out(bool(labeled.any() and unlabeled.any()), "the models cannot be weighed")
        count = np.count_nonzero(labeled)
        share = min(1.0, _MOST_LABELED / count)
        interest = sigmoid(np, pilot)
        interest = (interest + interest.mean() / 2) * (unlabeled > 0)
        wanted = max(_UNLABELED_EACH * share * count, _FEWEST_UNLABELED)
        chance = np.minimum(interest * (wanted / interest.sum()) + share * (labeled > 0), 1.0)
        at = np.flatnonzero(rows.rng.random(len(chance)) < chance)
        alike = group_effect(rows.backend, rows.units, pilot, labeled)
        # Uneven weights hold less evidence than as many rows would.
        alike *= max(rows.rows_per_weight * (labeled @ labeled) / labeled.sum(), 1.0)
        weight = (labeled[at] + unlabeled[at]) / chance[at]
        weight *= rows.rows_per_weight * share / alike
        return cls(
            at, rows.labels.label[at], weight, None if rows.units is None else rows.units[at]
        )

    def standard_error(self, values: Floats) -> float:
        """Of a sum of weighted values."""
        return float(
            np.linalg.norm(values if self.units is None else np.bincount(self.units, values))
        )

    def fit(self, backend: Backend, scores: Floats, penalty: Floats) -> tuple[Floats, float]:
        """P(labeled) = sigma(t) sigma(z), with z linear in some lines of scores at these rows.

        It gives the coefficients of z, with the intercept last, and t.
        """
        table, ones = np.ascontiguousarray(scores.T), np.ones(len(scores))
        centre = scores @ self.label / self.label.sum()
        design = Design(backend, table, None, centre, ones, ones)
        problem, start = likelihood_problem(design, self.label, self.weight, np.append(penalty, 0))
        start[0, 0], start[0, -1] = 1.0, 0.0
        total = float(self.weight.sum())
        theta = minimize(problem, start, SolverOptions(1e-6, 50, least_gain=1e-3 / total)).theta
        return design.coefficients(theta[0]), float(theta[1, -1])


@dataclass(frozen=True)
class Mix:
    weights: Floats
    intercept: float
    ceiling: float
    """The log-odds that a row with the highest of scores is labeled."""


def _calibrated(backend: Backend, judges: Judges, scores: Floats) -> Mix:
    (slope, intercept), ceiling = judges.fit(backend, scores[None], np.array([_SLOPE_PENALTY]))
    if slope < LEAST_SLOPE:
        slope, intercept = LEAST_SLOPE, intercept + (slope - LEAST_SLOPE) * scores.mean()
    return Mix(np.array([slope]), float(intercept), ceiling)


def _weights(backend: Backend, judges: Judges, scores: Floats) -> Floats:
    """Of calibrated scores: near equal, and never below 0."""
    kept = np.ones(len(scores), bool)
    while kept.sum() > 1:
        mean, count = scores[kept].mean(axis=0), kept.sum()
        penalty = np.append(_SLOPE_PENALTY, np.full(count, _MIX_PENALTY * len(kept)))
        coef, _ = judges.fit(backend, np.vstack([mean, scores[kept] - mean]), penalty)
        if coef[0] < LEAST_SLOPE:
            break
        weights = np.zeros(len(kept))
        weights[kept] = coef[1:-1] + (coef[0] - coef[1:-1].sum()) / count
        if weights.min() >= 0:
            return weights
        kept[weights.argmin()] = False
    return kept / kept.sum()


def stack(backend: Backend, judges: Judges, scores: Floats, linear: int | None) -> Mix:
    """Calibrates each line of scores, and weights them. ``linear`` is a linear member's place.

    The chance of being labeled levels off below 1, since most positives are not. With that ceiling
    in the likelihood, the stacked score is like the log-odds of being positive.
    """
    slopes = np.array([_calibrated(backend, judges, each).weights[0] for each in scores])
    weights = _weights(backend, judges, scores * slopes[:, None])
    if linear is not None:
        weights *= 1 - _HEDGE
        weights[linear] += _HEDGE
    mix = _calibrated(backend, judges, (weights * slopes) @ scores)
    return replace(mix, weights=mix.weights * weights * slopes)

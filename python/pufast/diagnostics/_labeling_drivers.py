"""What the labeling depends on, as far as a model can tell.

P(s=1|x) = f(x)·e(x) is fitted on the host, with the mean of f held near the prior. The propensity
e follows either f itself or a few columns, which are added one at a time by a score test.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, ndtri

from pufast._data.pu_labels import PULabels
from pufast._fit.context import FitContext
from pufast._utils.typing import Array, Floats
from pufast.diagnostics._labeling_scores import dense_part, telling_columns

_MOST_COLUMNS = 32
_MOST_DRIVERS = 5
_MOST_ROWS = 20_000  # of each label
_FEW_ROWS = 5000
_RIDGE = 0.5
_LEVEL = 0.002  # for a column to be named. It is strict because the model is never quite right
_LEAST_GAIN = 0.1  # of what the columns before it explain
_DISCOUNT = 0.85  # for each further column, since enough of them can imitate f


@dataclass(frozen=True)
class Drivers:
    columns: tuple[int, ...] = ()
    """Positions in the fit's table, strongest first."""
    slopes: tuple[float, ...] = ()
    typicality: int = 0
    """The sign of e's slope in f, if that explains the labels better than any columns do."""
    runners_up: tuple[int, ...] = ()
    """The one or two columns that then explain them nearly as well."""
    nearly_typicality: bool = False
    """Whether f explains the labels nearly as well as the columns do."""


@dataclass(frozen=True)
class ProductFit:
    """``theta`` holds f's coefficients and then e's. The arrays have a line for each feature."""

    theta: Floats
    deviance: float
    posterior: Floats
    propensity: Floats
    jacobian: Floats
    """Of log P(s=1|x)."""
    information: Floats


@dataclass(frozen=True)
class Product:
    """The likelihood of the labels. A case-control table is a censoring one with another prior."""

    features: Floats
    label: Floats
    weight: Floats
    groups: Array | None
    prior: float | None

    def _at(self, theta: Floats, terms: Floats, typical: bool) -> tuple[float, Floats, Floats]:
        f = expit(theta[: len(self.features)] @ self.features)
        slopes = theta[len(self.features) :]
        e = expit(slopes[: len(terms)] @ terms + typical * slopes[-1] * f)
        g = np.clip(f * e, 1e-9, 1 - 1e-9)
        deviance = -2 * self.weight @ np.log(np.where(self.label > 0, g, 1 - g))
        deviance += self._ridge(len(theta)) @ theta**2 + self._from_prior(f)[0] ** 2
        return float(deviance), f, e

    def _ridge(self, size: int) -> Floats:
        return np.where(np.isin(np.arange(size), [0, len(self.features)]), 1e-2, _RIDGE)

    def _from_prior(self, f: Floats) -> tuple[float, float]:
        """How many standard errors the sum of f is from the prior's, and 1 over that error."""
        if self.prior is None:
            return 0.0, 0.0
        total = float(self.weight.sum())
        precision = 1 / math.sqrt(total * self.prior * (1 - self.prior))
        return (float(self.weight @ f) - total * self.prior) * precision, precision

    def _moments(self, f: Floats, e: Floats) -> tuple[Floats, Floats]:
        """Each row's score for log P(s=1|x), and its information."""
        g = np.minimum(f * e, 1 - 1e-6)
        return self.weight * (self.label - g) / (1 - g), self.weight * g / (1 - g)

    def fit(self, theta: Floats, terms: Floats, typical: bool = False) -> ProductFit:
        """Fisher scoring. ``terms`` are e's features, and ``typical`` adds f to them."""
        size, ridge = len(self.features), self._ridge(len(theta))
        deviance, f, e = self._at(theta, terms, typical)
        jacobian, pull = np.empty((len(theta), len(f))), np.zeros(len(theta))
        for _ in range(30):
            through = (1 - f) * (1 + typical * theta[-1] * f * (1 - e))
            np.multiply(self.features, through, out=jacobian[:size])
            jacobian[size:] = (np.vstack([terms, f]) if typical else terms) * (1 - e)
            residual, curvature = self._moments(f, e)
            distance, precision = self._from_prior(f)
            pull[:size] = self.features @ (self.weight * f * (1 - f)) * precision
            root = jacobian * np.sqrt(curvature)
            information = root @ root.T + np.diag(ridge) + np.outer(pull, pull)
            gradient = jacobian @ residual - ridge * theta - distance * pull
            step, before = np.linalg.solve(information, gradient), deviance
            for length in 0.5 ** np.arange(10 if step @ gradient > 0.1 else 0):
                if (trial := self._at(theta + length * step, terms, typical))[0] < deviance:
                    theta, (deviance, f, e) = theta + length * step, trial
                    break
            if before - deviance < 0.02:
                break
        return ProductFit(theta, deviance, f, e, jacobian, information)

    def best_term(self, fit: ProductFit, candidates: Floats) -> tuple[int, float]:
        """The candidate for e with the largest score test, and its design effect.

        That is how many times weights and groups make the test's variance what the model assumes.
        """
        residual, curvature = self._moments(fit.posterior, fit.propensity)
        terms = candidates * (1 - fit.propensity)
        cross = (fit.jacobian * curvature) @ terms.T
        explained = np.linalg.solve(fit.information, cross)
        variance = terms**2 @ curvature - (cross * explained).sum(axis=0) + _RIDGE
        best = int(((terms @ residual) ** 2 / variance).argmax())
        scores = (terms[best] - explained[:, best] @ fit.jacobian) * residual
        assumed = float(scores**2 @ (1 / self.weight)) + _RIDGE
        scores = scores if self.groups is None else np.bincount(self.groups, scores)
        return best, max(float(scores @ scores) / assumed, 1.0)


def _standardized(values: Floats) -> Floats:
    centred = values - values.mean(axis=-1, keepdims=True)
    return np.asarray(centred / np.maximum(centred.std(axis=-1, keepdims=True), 1e-300))


def _draw(
    context: FitContext, labels: PULabels, rough: Floats, usable: Array
) -> tuple[Array, Floats]:
    """The rows to fit, and their weights. Unlabeled rows tell little where labels are rare."""
    rows, side = np.flatnonzero(usable), labels.label[usable].astype(np.intp)
    chance = np.ones(len(rows))
    if len(rows) > _FEW_ROWS:
        chance = np.where(side, 1, np.clip(expit(rough[rows]) / side.mean(), 0.1, 1))
    chance *= np.minimum(_MOST_ROWS / np.bincount(side, chance), 1)[side]
    kept = context.rng.random(len(rows)) < chance
    weight = labels.weighted(np.ones(len(usable)))[rows[kept]] / chance[kept]
    return rows[kept], weight / weight[side[kept] == 1].mean()


def find_drivers(
    context: FitContext,
    labels: PULabels,
    rough: Floats,
    usable: Array,
    groups: Array | None,
    prior: float | None,
    nonlinear: Floats | None,
) -> Drivers:
    """From host arrays. ``rough`` is any log-odds of being labeled, to sample the rows by.

    ``nonlinear`` is a held-out score for f to use, if the columns alone cannot follow it.
    """
    most = min(_MOST_COLUMNS, int(labels.label[usable].sum()) // 5)
    columns = telling_columns(context, usable, most)
    if not len(columns):
        return Drivers()
    rows, weight = _draw(context, labels, rough, usable)
    values = dense_part(context.backend.to_host(context.table.values), rows, columns).T.copy()
    numeric = ((values != 0) & (values != 1)).any(axis=1)
    values -= values.mean(axis=1, keepdims=True)
    values[numeric] = _standardized(values[numeric])
    # With curves of its own, f does not borrow them from e.
    curves = _standardized(np.minimum(values[numeric] ** 2, 9))
    ones = np.ones((1, len(rows)))
    extra = [] if nonlinear is None else [_standardized(nonlinear[rows])]
    features = np.vstack([ones, values, curves, *extra])

    labeled = labels.labeled / labels.total
    share = None if prior is None else min(labeled / labels.label_frequency(prior), 0.999)
    groups = None if groups is None else groups[rows]
    model = Product(features, labels.label[rows], weight, groups, share)
    start, guess = np.zeros(len(features) + 1), share or math.sqrt(labeled)
    start[[0, -1]] = logit([guess, min(labeled / guess, 0.99)])
    flat = fit = model.fit(start, ones)

    hurdle = float(ndtri(_LEVEL / 2 / len(columns))) ** 2
    chosen: list[int] = []
    gains: list[float] = []
    while len(chosen) < min(_MOST_DRIVERS, len(columns)):
        left = [j for j in range(len(columns)) if j not in chosen]
        best, effect = model.best_term(fit, values[left])
        trial = model.fit(np.append(fit.theta, 0), np.vstack([ones, values[[*chosen, left[best]]]]))
        gain = fit.deviance - trial.deviance
        if gain < max(hurdle * effect, _LEAST_GAIN * (flat.deviance - fit.deviance)):
            break
        fit, chosen, gains = trial, [*chosen, left[best]], [*gains, gain - hurdle * effect]

    typical = model.fit(np.append(flat.theta, 0), ones, typical=True)
    effect = model.best_term(flat, flat.posterior[None])[1]
    rival = flat.deviance - typical.deviance - float(ndtri(_LEVEL / 2)) ** 2 * effect
    evidence = sum(gains) * _DISCOUNT ** max(len(gains) - 1, 0)
    named = tuple(columns[chosen].tolist())
    if rival <= (evidence if len(chosen) <= 2 else evidence / 2):  # many columns are f in disguise
        slopes = tuple(fit.theta[len(features) + 1 :].tolist())
        return Drivers(named, slopes, nearly_typicality=rival > evidence / 2)
    close = len(chosen) <= 2 and evidence > rival / 2
    return Drivers(typicality=int(np.sign(typical.theta[-1])), runners_up=named if close else ())

"""What the checked rows teach beyond their scores: a small logistic term in the columns."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from pufast._backend import Backend
from pufast._data.form import TableForm
from pufast._models.ensemble.features import SmoothFeatures
from pufast._models.ensemble.functions import SmoothFunction
from pufast._review.rows import spaced_rows
from pufast._utils.typing import Floats, Positions, Table

_VARIANCE = 0.5  # that the penalty allows the term among the checked rows
_SCALE_ROWS = 2000
_BAND = 0.5  # of the heights


def correction(
    host: Backend,
    table: Table,
    form: TableForm,
    checked: Positions,
    answers: Floats,
    offset: Floats,
) -> tuple[Floats, float]:
    """What to add to each row's log-odds, and the log of how much likelier that makes the answers.

    ``offset`` is the checked rows' log-odds before it. The term counts for as much as the chance
    that there is anything to learn, since otherwise it only adds noise.
    """
    if (words := form.is_word).any():  # they go last
        table = table[:, np.argsort(words, kind="stable")]
    some = table[spaced_rows(table.shape[0], _SCALE_ROWS)]
    features = SmoothFeatures.fit(some, form.categorical, int(words.sum()))
    seen = features.of(host, table[checked])
    squares = seen**2 if isinstance(seen, np.ndarray) else seen.power(2)
    each = np.full(len(checked), 1 / len(checked))
    mean = seen.T @ each
    scale = np.sqrt(_VARIANCE / max(float((squares.T @ each - mean**2).sum()), 1.0))

    def loss(coef: Floats) -> tuple[float, Floats]:
        z = offset + scale * (seen @ coef - mean @ coef)
        residual = expit(z) - answers
        value = np.logaddexp(0, z).sum() - answers @ z + coef @ coef / 2
        return float(value), scale * (seen.T @ residual - mean * residual.sum()) + coef

    found = minimize(loss, np.zeros(len(mean)), jac=True, method="L-BFGS-B", tol=1e-7)
    # Laplace's approximation, with the features taken as unrelated.
    weight = expit(offset) * expit(-offset) + 1e-12
    curvature = squares.T @ weight - (seen.T @ weight) ** 2 / weight.sum()
    evidence = loss(0 * found.x)[0] - found.fun - np.log1p(scale**2 * curvature.clip(0)).sum() / 2
    coef = scale * expit(evidence) * found.x
    term = SmoothFunction(features, np.append(coef, -mean @ coef)).scores(host, table)
    return term, float(evidence)


def within_bands(z: Floats, term: Floats, height: Floats, weight: Floats) -> Floats:
    """z plus the term, shifted so that each band of the ranking keeps its expected positives.

    The checked rows are nearly all at the top. They can say which rows of a band are the likelier,
    but a line through them says nothing of how many positives lie far below.
    """
    band = np.rint((height - height.min()) / _BAND).astype(int)
    mass, wanted = (np.bincount(band, weight * values) for values in (1.0, expit(z)))
    centres, z = np.bincount(band, weight * height)[mass > 0] / mass[mass > 0], z + term
    for _ in range(4):  # Newton's steps
        p = expit(z)
        found, slope = (np.bincount(band, weight * values) for values in (p, p * (1 - p)))
        z += np.interp(height, centres, ((wanted - found) / (slope + 1e-9)).clip(-2, 2)[mass > 0])
    return z

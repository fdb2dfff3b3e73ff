"""What the checked rows teach beyond their scores: a small logistic term in the columns."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from pufast._backend import Backend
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
    categorical: tuple[int, ...],
    checked: Positions,
    answers: Floats,
    offset: Floats,
) -> Floats:
    """What to add to each row's log-odds. ``offset`` is those of the checked rows before it."""
    features = SmoothFeatures.fit(table[spaced_rows(table.shape[0], _SCALE_ROWS)], categorical)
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

    coef = scale * minimize(loss, np.zeros(len(mean)), jac=True, method="L-BFGS-B", tol=1e-7).x
    return SmoothFunction(features, np.append(coef, -mean @ coef)).scores(host, table)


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

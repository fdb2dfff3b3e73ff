"""Best-bin estimation (Garg et al. 2021)."""

import math

import numpy as np
from scipy.special import betaincinv

from pufast._data.ranking import weights_at_or_above
from pufast._fit.context import FitContext
from pufast._prior.rows import held_out
from pufast._prior.share import Share

_LEVELS = (np.arange(400) + 0.5) / 400


def find(context: FitContext) -> Share:
    _, labeled, unlabeled = weights_at_or_above(context.backend.xp, *held_out(context))
    n_p, n_u = float(labeled[-1]), float(unlabeled[-1])
    q_p, q_u = labeled[labeled > 0] / n_p, unlabeled[labeled > 0] / n_u
    slack = sum(math.sqrt(math.log(4 / 0.1) / (2 * size)) for size in (n_p, n_u))
    best = int(((q_u + 1.01 * slack) / q_p).argmin())
    p, u = float(q_p[best]), float(q_u[best])
    floor = max(u, 1 / n_u)  # a bin with no unlabeled row is still uncertain by about one
    variance = floor * (1 - min(u, 1 - 1 / n_u)) / n_u
    # The bin ends at a labeled row, so the share of all positives in it is an order statistic.
    shares = betaincinv(p * n_p, (1 - p) * n_p + 1, _LEVELS).clip(1e-9, 1)
    weights = np.full(len(shares), 1 / len(shares))
    return Share(u / p, weights, np.minimum(u / shares, 1), variance / shares**2)

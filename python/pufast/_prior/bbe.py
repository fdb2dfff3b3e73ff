"""Best-bin estimation (Garg et al. 2021)."""

import math

from pufast._prior.rows import held_out
from pufast._prior.share import Share
from pufast._ranking import weights_at_or_above
from pufast._task import Task


def find(task: Task) -> Share:
    _, labeled, unlabeled = weights_at_or_above(task.backend.xp, *held_out(task))
    n_p, n_u = float(labeled[-1]), float(unlabeled[-1])
    q_p, q_u = labeled[labeled > 0] / n_p, unlabeled[labeled > 0] / n_u
    slack = sum(math.sqrt(math.log(4 / 0.1) / (2 * size)) for size in (n_p, n_u))
    best = int(((q_u + 1.01 * slack) / q_p).argmin())
    p, u = float(q_p[best]), float(q_u[best])
    floor = max(u, 1 / n_u)  # a bin with no unlabeled row is still uncertain by about one
    variance = floor * (1 - min(u, 1 - 1 / n_u)) / n_u + (u / p) ** 2 * p * (1 - p) / n_p
    return Share.normal(u / p, variance / p**2)

"""Weighted statistics of ranked scores, with ties handled exactly."""

import numpy as np

from pufast._backend import Backend
from pufast._data.pu_labels import PULabels
from pufast._utils.typing import Array, ArrayModule, Floats


def weights_at_or_above(xp: ArrayModule, scores: Array, *weights: Array) -> tuple[Array, ...]:
    """The distinct scores, falling, and for each of the weights its sum at or above each."""
    order = xp.argsort(-scores)
    ranked = scores[order]
    last = xp.concatenate([ranked[1:] != ranked[:-1], xp.ones(1, dtype=bool)])
    # Without an axis CuPy would call CUB's scan, whose rounding changes from run to run.
    return (ranked[last], *(xp.cumsum(weight[order], axis=0)[last] for weight in weights))


def cut_at_share(backend: Backend, scores: Array, weight: Array | None, share: float) -> float:
    """The threshold that the nearest possible to ``share`` of the weight exceeds.

    It lies midway between two distinct scores, so that rounding moves no row across it. If all
    scores are equal, none exceeds it.
    """
    scores, weight = backend.around_share(scores, weight, share)
    values, above = weights_at_or_above(backend.xp, scores[weight > 0], weight[weight > 0])
    if len(values) == 1:
        return float(values[0])
    gap = int(backend.xp.abs(above[:-1] - share * float(above[-1])).argmin())
    return float(values[gap] + values[gap + 1]) / 2


def mean_of_lowest(backend: Backend, scores: Array, weight: Array, amount: float) -> float:
    """The weighted mean of the lowest scores that together weigh ``amount``."""
    xp, count, present = backend.xp, int(amount), weight > 0
    while True:
        count = 8 * count + 8
        lowest, mass = backend.least(count, scores[present], weight[present])
        if len(lowest) < count or mass.sum() >= amount:
            break
    values, reached = weights_at_or_above(xp, -lowest, mass)
    counted = xp.diff(xp.concatenate([xp.zeros(1), xp.minimum(reached, amount)]))
    return -float((values * counted).sum() / counted.sum())


def roc_auc(xp: ArrayModule, scores: Array, positive: Array, negative: Array) -> float:
    """The chance that a row drawn by one weight outranks one drawn by the other; ties are half."""
    _, true, false = weights_at_or_above(xp, scores, positive, negative)
    area = true[0] * false[0] + ((true[1:] + true[:-1]) * (false[1:] - false[:-1])).sum()
    return float(area / (2 * true[-1] * false[-1]))


def lead_over_luck(scores: Floats, labels: PULabels) -> float:
    """By how many standard errors the known positives outrank the other rows."""
    sides = labels.weighted(labels.label), labels.weighted(1 - labels.label)
    variance = (1 / labels.labeled + 1 / labels.unlabeled) / (12 * labels.rows_per_weight)
    return float((roc_auc(np, scores, *sides) - 0.5) / variance**0.5)

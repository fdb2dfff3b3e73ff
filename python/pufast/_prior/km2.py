"""KM2 (Ramaswamy, Scott and Tewari 2016), on a bounded draw of the rows.

If U is a share k of positives, then m U + (1 - m) L is a distribution up to m = 1 / (1 - k). Its
kernel mean then leaves those of all distributions on the rows, and the distance starts to grow.
"""

import numpy as np
import scipy.linalg

from pufast._data.folds import deal
from pufast._fit.context import FitContext
from pufast._models.centres import distances_among, median_gamma, take_rows
from pufast._prior.rows import DrawnRows
from pufast._prior.share import Share, counting_variance
from pufast._utils.typing import Floats

_MOST_ROWS = (400, 800)
_MULTIPLES = np.append(1.0, np.geomspace(1.05, 10, 23))
_WIDTHS = np.logspace(-1, 1, 5)  # times the median distance


def _onto_simplex(points: Floats) -> Floats:
    ranked = np.sort(points, axis=1)[:, ::-1]
    shift = ((np.cumsum(ranked, axis=1) - 1) / np.arange(1, points.shape[1] + 1)).max(axis=1)
    return np.asarray(np.maximum(points - shift[:, None], 0))


def hull_distances(kernel: Floats, targets: Floats) -> Floats:
    """From each row of signed weights to the nearest distribution, in the kernel's norm. ADMM."""
    stiffness = len(kernel) / 200 * max(1 - float(kernel.mean()), 1e-6)
    inverse = stiffness * scipy.linalg.inv(kernel + stiffness * np.eye(len(kernel)))
    nearest, dual = _onto_simplex(targets), np.zeros_like(targets)
    distances, sizes = np.full(len(targets), np.inf), np.abs(targets).sum(axis=1)
    for count in range(300):
        free = targets + (nearest - dual - targets) @ inverse
        dual += 1.6 * free - 0.6 * nearest
        nearest = _onto_simplex(dual)
        dual -= nearest
        if count % 10 == 9:
            gap, before = nearest - targets, distances
            distances = np.sqrt(np.maximum((gap @ kernel * gap).sum(axis=1), 0))
            if (np.abs(distances - before) <= 2e-4 * sizes / sizes.max() * distances.max()).all():
                break
    return distances


def _share(kernel: Floats, sides: Floats) -> float:
    labeled, unlabeled = sides / sides.sum(axis=1, keepdims=True)
    apart = unlabeled - labeled
    final = np.sqrt(max(float(apart @ kernel @ apart), 0.0))
    if final < 1e-7:
        return 1.0
    distances = hull_distances(kernel, labeled + _MULTIPLES[:, None] * apart)
    slopes = np.maximum.accumulate(np.diff(distances) / np.diff(_MULTIPLES))
    middles = (_MULTIPLES[1:] + _MULTIPLES[:-1]) / 2
    return 1 - 1 / float(np.interp(0.8 * slopes[0] + 0.2 * final, slopes, middles))


def find(context: FitContext) -> Share:
    backend, rows = context.backend, DrawnRows.of(context, *_MOST_ROWS)
    table = backend.to_host(take_rows(backend, context.table.values, rows.at))
    distances, sides = distances_among(backend, table, context.model.kernel_scale), rows.sides
    some = context.rng.permutation(len(rows.at))[:512]
    gamma = median_gamma(distances[np.ix_(some, some)], rows.weight[some])
    apart = sides[0] / sides[0].sum() - sides[1] / sides[1].sum()
    kernels = (np.exp(-np.minimum(gamma / (2 * width**2) * distances, 40)) for width in _WIDTHS)
    kernel = max(kernels, key=lambda kernel: float(apart @ kernel @ apart))
    share = _share(kernel, sides)

    # The paper has no interval. This one is from the spread among quarters of the rows.
    groups, spreads = None if context.dependent is None else context.dependent[rows.at], []
    for _ in range(3):
        quarter = deal(rows.label > 0, rows.label == 0, groups, 4, context.rng)
        parts = [np.flatnonzero(quarter == number) for number in range(4)]
        parts = [part for part in parts if sides[:, part].any(axis=1).all()]
        shares = [_share(kernel[np.ix_(part, part)], sides[:, part]) for part in parts]
        spreads.append(np.mean((np.array(shares) - share) ** 2) / 3 if len(shares) > 1 else 1.0)
    floor = float(counting_variance(share, sides[1].sum()))
    return Share.normal(share, max(float(np.mean(spreads)), floor))

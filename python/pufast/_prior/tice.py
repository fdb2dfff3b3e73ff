"""TIcE (Bekker and Davis 2018): a tree looks for the subset in which labels are densest."""

import heapq

import numpy as np
from scipy.sparse import csr_matrix

from pufast._fit.context import FitContext
from pufast._models.centres import take_rows, values_at
from pufast._prior.rows import DrawnRows
from pufast._prior.share import Share, counting_variance
from pufast._utils.typing import Array, Floats

_RANGES, _MOST_SPLITS, _LEAST_ROWS, _BEPP = 4, 500, 10, 5
_MOST_ROWS, _MOST_COLUMNS = (15_000, 45_000), 500


def _codes(context: FitContext, rows: DrawnRows) -> Array:
    """Which of its column's equal ranges each value is in. A wide table keeps its fullest ones."""
    table = context.backend.to_host(take_rows(context.backend, context.table.values, rows.at))
    if table.shape[1] > _MOST_COLUMNS:
        nonzero: Array | csr_matrix = table != 0
        filled = np.ravel(nonzero.T @ rows.weight) * (context.table.columns.variance > 0)
        table = table[:, np.sort(np.argsort(-filled, kind="stable")[:_MOST_COLUMNS])]
    values = table if isinstance(table, np.ndarray) else table.toarray()
    low, span = values.min(axis=0), np.ptp(values, axis=0)
    ranges = (values - low) / np.where(span > 0, span, 1) * _RANGES
    return np.minimum(ranges, _RANGES - 1).astype(np.uint8)


def _lower_bound(labeled: Floats, total: Floats, c: float, delta: float) -> Floats:
    """On the label frequency, by the one-sided Chebyshev inequality."""
    size = np.maximum(total, 1e-9)
    return labeled / size - np.sqrt(c * (1 - c) * (1 - delta) / (delta * size))


def _best_subset(
    codes: Array, counts: Floats, growing: Array, judging: Array, c: float
) -> tuple[float, float, float]:
    """The best bound among a tree's nodes, and that node's labeled and total ``judging`` rows.

    ``counts`` has each row's weight as a labeled row, and its weight.
    """
    offsets, cells = _RANGES * np.arange(codes.shape[1]), _RANGES * codes.shape[1]

    def histogram(rows: Array) -> Floats:
        keys = (codes[rows] + offsets).ravel()
        sums = [np.bincount(keys, side[rows].repeat(len(offsets)), cells) for side in counts]
        return np.reshape(sums, (2, -1, _RANGES))

    labeled, total = counts[:, judging].sum(axis=1)
    best, delta = (labeled / total, labeled, total), max(0.025, 1 / (1 + 0.004 * total))
    queue, made = [(0.0, 0, growing, judging, histogram(growing))], 0
    for _ in range(_MOST_SPLITS):
        if not queue:
            break
        _, _, growing, judging, sums = heapq.heappop(queue)
        splits = (sums[1] > 1e-9).sum(axis=1) > 1
        if not splits.any():
            continue
        column = int(np.where(splits, (sums[0] / (sums[1] + _BEPP)).max(axis=1), -1).argmax())
        grown, judged = codes[growing, column], codes[judging, column]
        found = np.array([np.bincount(judged, side[judging], _RANGES) for side in counts])
        bounds = np.where(found[1] >= _LEAST_ROWS, _lower_bound(found[0], found[1], c, delta), 0.0)
        best = max(best, (bounds.max(), *found[:, bounds.argmax()]))

        promise = _lower_bound(sums[0, column], sums[1, column], c, delta)
        reachable = _lower_bound(found[0], found[0], c, delta)  # were its labeled rows set apart
        mixed = (sums[0, column] > 1e-9) & (sums[0, column] < sums[1, column] - 1e-9)
        rest = sums.copy()
        order = np.argsort(sums[1, column], kind="stable")
        for part in order[sums[1, column, order] > 1e-9]:
            rows = growing[grown == part]
            child = rest if part == order[-1] else histogram(rows)  # the largest is what is left
            rest = rest - child
            if mixed[part] and sums[1, column, part] > _LEAST_ROWS and reachable[part] > best[0]:
                made += 1
                heapq.heappush(queue, (-promise[part], made, rows, judging[judged == part], child))
    return best


def find(context: FitContext) -> Share:
    rows = DrawnRows.of(context, *_MOST_ROWS)
    codes, counts = _codes(context, rows), np.array([rows.label * rows.weight, rows.weight])
    # As in the paper, the small part of a split grows the tree and the large part judges it.
    parts = [
        [np.flatnonzero(values_at(context.backend, mask, rows.at)) for mask in (test, train)]
        for train, test in context.folds()
    ]
    c = 0.5
    for _ in range(2):  # the bound depends on c, so the first answer is fed back once
        subsets = [_best_subset(codes, counts, small, large, c) for small, large in parts]
        bound, labeled, total = np.array(subsets).T
        c = float(bound.mean())

    n_p, n_u = rows.sides.sum(axis=1)
    # The estimate rests on a bound, so the interval reaches to the subsets' own frequency.
    ends = np.maximum([c, (labeled / total).mean()], 1e-12)
    shares = n_p / n_u * (1 - ends) / ends
    noise = np.maximum(1 / np.maximum(labeled, 1) - 1 / n_p, 0) + 1 / np.maximum(total - labeled, 1)
    variances = shares**2 * noise.mean() + counting_variance(np.minimum(shares, 1), n_u)
    return Share(float(shares[0]), np.full(2, 0.5), np.minimum(shares, 1), variances)

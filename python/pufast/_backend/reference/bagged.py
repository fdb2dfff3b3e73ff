"""The kernels of bagged forests, as in ``cpp/bins.hpp`` and ``cpp/bagged.hpp``.

A tree's bag is drawn with the kernel's own random numbers. Its splits are not: they are defined by
what each node may choose from, which the tests hold every node to.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np

from pufast._utils.typing import Array, Floats, Positions

TRAINS, HELD_OUT = 1, 2
MOST_DRAWN = 32767
BINS = np.arange(256)
_GOLDEN = 0x9E3779B97F4A7C15


def find_edges(column: Floats) -> Floats:
    values, counts = np.unique(column[~np.isnan(column)].astype(float), return_counts=True)
    low, high = values[:-1], values[1:]
    with np.errstate(invalid="ignore"):
        middle = low / 2 + high / 2
    edges = np.where((low <= middle) & (middle < high), middle, low)
    if len(values) <= 255:
        return edges
    below, k = np.cumsum(np.minimum(counts, 1 + len(column) // 255)), np.arange(1, 255)
    gaps = np.searchsorted(below * 255**3, below[-1] * k**2 * (3 * 255 - 2 * k))
    return edges[np.unique(gaps[gaps < len(edges)])]


def bin_rows(X: Floats, edges: list[Floats]) -> Array:
    """For a dense table, and without the padding."""
    below = [(own < column[:, None]).sum(axis=1) for column, own in zip(X.T, edges, strict=True)]
    return np.where(np.isnan(X), 0, 1 + np.column_stack(below)).astype(np.uint8)


def _scramble(z: int) -> int:
    z %= 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def hash_row(row: Floats) -> int:
    bits = np.where(np.isnan(row), np.uint64(1), row.astype(float).view(np.uint64))
    terms = (int(bits[j]) + _scramble((int(j) + 1) * _GOLDEN) for j in np.flatnonzero(row))
    return sum(map(_scramble, terms)) % 2**64


def _draw(weight: Floats, wanted: float, numbers: Iterator[int]) -> Positions:
    """A row from each of so many equally heavy strata. One more random number goes unused."""
    size = int(np.clip(np.floor(wanted + 0.5), 1, MOST_DRAWN)) if weight.any() else 0
    within = np.array([next(numbers) >> 44 for _ in range(size + 1)])[:size] / 2**20
    points = (np.arange(size) + within) * weight.sum() / max(size, 1)
    return np.searchsorted(np.cumsum(weight), points, "right")


def draw_bag(
    weights: Floats, part: Array, uses: Array, unit: float, ratio: float, seed: int, tree: int
) -> tuple[Positions, Positions]:
    """The positives and the negatives, from each row's weight as the one and as the other."""
    numbers = map(_scramble, count(_scramble(seed + tree * _GOLDEN) + _GOLDEN, _GOLDEN))
    rows = np.argsort(part, kind="stable")
    positive, negative = (weights * (uses[part] == TRAINS))[:, rows]
    drawn = _draw(positive, positive.sum() / unit, numbers)
    return rows[drawn], rows[_draw(negative, ratio * len(drawn), numbers)]


def goes_right(rule: int, sets: Array) -> Array:
    """A mask of the bins."""
    if rule < 256:
        return rule < BINS
    if rule < 512:
        return (rule - 255 < BINS) | (BINS == 0)
    return sets.reshape(-1, 8)[rule - 512, BINS // 32] >> BINS % 32 & 1 == 1


def possible_splits(bins: Array, positive: Array, categorical: bool) -> Array:
    """For each split of a node's column, a mask of the rows that go right.

    Numbers are cut anywhere, with the missing ones on either side. Levels are cut in the order of
    their shares of positives.
    """
    levels, level = np.unique(bins, return_inverse=True)
    if categorical:
        shares = np.bincount(level, positive) / np.bincount(level)
        orders = [np.argsort(np.argsort(shares, kind="stable"))[level]]
    else:
        orders = [level, np.where(bins == 0, len(levels), level)]
    return np.vstack([order > np.unique(order)[:-1, None] for order in orders])


def gini_falls(right: Array, positive: Array, leaf: int) -> Floats:
    """The fall in rows times p (1 - p) at each split, or -inf if a side is under ``leaf`` rows."""

    def impurity(side: Array) -> Floats:
        size, positives = side.sum(axis=-1), (side & positive).sum(axis=-1)
        return np.where(size >= leaf, positives * (size - positives) / np.maximum(size, 1), np.inf)

    return positive.sum() * (~positive).mean() - impurity(right) - impurity(~right)


def charge(bins: Array, positive: Array) -> float:
    """What is taken from a category's fall before it competes with other columns."""
    size, positives = len(bins), int(positive.sum())
    return 2 * (len(np.unique(bins)) - 2) * positives * (size - positives) // (3 * size) / size


def mean_of_leaves(
    nodes: tuple[Array, Array, Array, Array], bins: Array, held: tuple[Array, Array] | None = None
) -> Floats:
    """Over all trees, or over those that hold out the row's part, with NaN if none does."""
    roots, splits, values, sets = nodes

    def leaves(node: int, rows: Array) -> Floats:
        column, child, rule = splits[node]
        found = np.full(len(rows), float(values[node]))
        if child != node and len(rows):
            right = goes_right(rule, sets)[rows[:, column]]
            found[~right], found[right] = (
                leaves(child, rows[~right]),
                leaves(child + 1, rows[right]),
            )
        return found

    each = np.array([leaves(root, bins) for root in roots])
    counted = np.ones(each.shape) if held is None else held[1][:, held[0]] == HELD_OUT
    with np.errstate(invalid="ignore"):
        return (each * counted).sum(axis=0) / counted.sum(axis=0)


def mean_of_paths(nodes: tuple[Array, Array, Array, Array], bins: Array) -> Floats:
    """What each column's splits add to the nodes' values on a row's way down the average tree."""
    roots, splits, values, sets = nodes
    terms = np.zeros(bins.shape)

    def descend(node: int, rows: Positions) -> None:
        column, child, rule = splits[node]
        if child != node and len(rows):
            right = goes_right(rule, sets)[bins[rows, column]]
            for below, some in ((child, rows[~right]), (child + 1, rows[right])):
                terms[some, column] += float(values[below]) - float(values[node])
                descend(below, some)

    for root in roots:
        descend(root, np.arange(len(bins)))
    return terms / len(roots)

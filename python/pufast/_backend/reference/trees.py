"""The kernels of boosted trees."""

from typing import Protocol

import numpy as np
from scipy.special import expit

from pufast._backend.objectives import RowObjective
from pufast._backend.reference.passes import row_terms
from pufast._utils.typing import Array, Floats


def weighted_terms(
    objective: RowObjective, z: Floats, s: Floats, weight: Floats, fisher: bool = False
) -> tuple[Floats, Floats, Floats]:
    """Fisher's curvature is the expected outer product of the gradient."""
    parts, gradient, curvature = row_terms(objective, z, s)
    if fisher:
        chance = expit(z).prod(axis=0)
        if objective.kind == "capped-likelihood":
            chance = chance * expit(objective.offset)
        elif objective.kind == "case-control-likelihood":
            chance = chance / (chance + np.exp(-objective.offset))
        one, zero = (row_terms(objective, z, 0 * s + label)[1] for label in (1, 0))
        outer = chance * one * one[:, None] + (1 - chance) * zero * zero[:, None]
        curvature = outer[[0, 0, 1], [0, 1, 1]] / objective.mix[0]
    return weight * (objective.mix @ parts), weight * gradient, weight * curvature


class Nodes(Protocol):
    """The arrays of ``cpp/forest.hpp``."""

    roots: Array
    column: Array
    children: Array
    value: Floats
    missing_left: Array
    set_starts: Array
    sets: Array


def _path(forest: Nodes, root: int, row: Floats) -> list[int]:
    """The nodes that a row passes, down to its leaf."""
    path = [root]
    while forest.column[node := path[-1]] >= 0:
        x = float(row[forest.column[node]])
        words = forest.sets[forest.set_starts[node] : forest.set_starts[node + 1]]
        if np.isnan(x):
            left = forest.missing_left[node]
        elif len(words):
            left = x in [k for k in range(32 * len(words)) if words[k // 32] >> k % 32 & 1]
        else:
            left = x <= forest.value[node]
        path.append(forest.children[node, 0 if left else 1])
    return path


def forest_scores(forest: Nodes, X: Floats) -> Floats:
    """The sum of each row's leaves, for a dense table."""
    leaves = [[_path(forest, root, row)[-1] for root in forest.roots] for row in X]
    return forest.value[np.array(leaves, int)].sum(axis=1)


def forest_contributions(forest: Nodes, counts: Array, X: Floats) -> tuple[Floats, float]:
    """What each column's splits add to the nodes' means along each row's paths; and the roots'."""
    means = forest.value.copy()
    for node in np.flatnonzero(forest.column >= 0)[::-1]:
        pair = forest.children[node]
        means[node] = np.average(means[pair], weights=counts[pair] if counts[pair].any() else None)
    terms = np.zeros(X.shape)
    for row, own in zip(X, terms, strict=True):
        for root in forest.roots:
            path = _path(forest, root, row)
            np.add.at(own, forest.column[path[:-1]], np.diff(means[path]))
    return terms, float(means[forest.roots].sum())

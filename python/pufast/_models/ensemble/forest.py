"""Trees that are each grown on a small, balanced bag of rows (Mordelet and Vert 2014)."""

from dataclasses import dataclass

import numpy as np

from pufast import _core
from pufast._models.contributions import Contributions
from pufast._models.ensemble.rows import HostRows
from pufast._utils.typing import Array, Floats

_MOST_LABELED = 4000  # a bag is drawn as if there were no more, which bounds a tree's size
_MOST_WITH_WORDS = 1000  # a split on a word peels off few rows, so such trees grow deep


@dataclass(frozen=True)
class Recipe:
    """How one forest is grown."""

    trees: int
    random: bool
    """Whether a node tries one random split of each column, and not its best one."""
    columns: int
    """How many a node tries."""
    ratio: float
    """Unlabeled rows in a bag for each labeled one."""
    leaf: int
    """The fewest rows of a bag that a leaf holds."""


@dataclass(frozen=True)
class BaggedForest:
    """The nodes of all trees in one numbering, as in ``cpp/bagged.hpp``, which checks them."""

    roots: Array
    splits: Array
    """Each node's column, left child and rule."""
    values: Array
    sets: Array

    def shares(
        self, bins: Array, width: int, threads: int, held: tuple[Array, Array] | None = None
    ) -> Floats:
        """The labeled share of each row's leaves: in every tree, or in those that ``held`` it out.

        ``held`` is each row's part, and each tree's use of each part.
        """
        nodes = self.roots, self.splits, self.values, self.sets
        return _core.mean_of_leaves(*nodes, bins, width, held, threads)

    def contributions(self, bins: Array, width: int, threads: int) -> Contributions:
        """Of the bins' columns to `shares`, along each row's paths."""
        nodes = self.roots, self.splits, self.values, self.sets
        terms = _core.mean_of_paths(*nodes, bins, width, threads)
        return Contributions(terms, float(self.values[self.roots].mean(dtype=float)))


class Grower:
    """What the forests of one table share."""

    def __init__(self, rows: HostRows) -> None:
        self._rows, self._threads = rows, rows.backend.threads
        self.labeled = min(rows.distinct_labeled, _MOST_WITH_WORDS if rows.words else _MOST_LABELED)
        self.bins, self._binned = rows.binned()
        self._positives, self._negatives = map(self._side, rows.sides)

    def _side(self, mass: Floats) -> tuple[Array, Floats, Array]:
        """The rows that have some, by part; the mass before each; and where each part starts."""
        holdout, rows = self._rows.holdout, np.flatnonzero(mass)
        part, parts = holdout.part[rows], holdout.folds.shape[1]
        rows = rows[np.argsort(part.astype(np.min_scalar_type(parts)), kind="stable")]
        before = np.append(0.0, np.cumsum(mass[rows] / mass.max()))
        return rows, before, np.append(0, np.cumsum(np.bincount(part, minlength=parts)))

    def grow(self, recipe: Recipe) -> tuple[BaggedForest, Floats, Floats]:
        """The forest, its out-of-bag shares, and how much it gained from each of the columns."""
        rows, columns = self._rows, self.bins.columns
        plan = rows.holdout.plan(recipe.trees, rows.rng)
        *nodes, sizes = _core.grow_trees(
            self._binned,
            np.isin(columns, rows.categorical).astype(np.uint8),
            plan,
            self._positives,
            self._negatives,
            self._positives[1][-1] / self.labeled,
            recipe.ratio,
            recipe.random,
            min(recipe.columns, len(columns)),
            recipe.leaf,
            int(rows.rng.integers(2**63)),
            self._threads,
        )
        forest, held = BaggedForest(*nodes), (rows.holdout.part, plan)
        shares = forest.shares(self._binned, len(columns), self._threads, held)
        if (never := np.isnan(shares)).any():  # a splitter need not hold out every row
            shares[never] = forest.shares(self._binned[never], len(columns), self._threads)
        return forest, shares, _gains(forest, sizes, columns, rows.table.shape[1])


def _gains(forest: BaggedForest, sizes: Array, columns: Array, width: int) -> Floats:
    """From the falls in Gini's index. They are squared, or the many splits on noise would win."""
    column, left, _ = forest.splits[forest.splits[:, 1] != np.arange(len(sizes))].T
    gap = (forest.values[left] - forest.values[left + 1]).astype(float)
    fall = gap**2 / (1 / sizes[left] + 1 / sizes[left + 1])
    return np.sqrt(np.bincount(columns[column], fall**2, width))

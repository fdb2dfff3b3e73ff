"""The test itself: no set of rows, chosen without their labels, is labeled more often than c."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from pufast._data.pu_labels import PULabels
from pufast._data.ranking import weights_at_or_above
from pufast._utils.typing import Array, Floats

LEVEL = 0.05
_GROWTH = 1.5
_FEWEST_ROWS = 8
_REACH = 32  # a top set has between 1/32 of, and 32 times, as many rows as are labeled


def _shares(labels: PULabels, n_rows: int) -> Floats:
    """The top sets' sizes as shares of the rows, rising. They do not depend on the prior."""
    labeled = labels.labeled / labels.total
    most = min(0.75, _REACH * labeled)
    least = min(most, max(labeled / _REACH, _FEWEST_ROWS / n_rows))
    return np.asarray(
        most / _GROWTH ** np.arange(int(np.log(most / least) / np.log(_GROWTH)), -1, -1)
    )


def _first_set(scores: Floats, weight: Floats, fold: Array, shares: Floats) -> Array:
    """The smallest top set that holds each row. Each fold is ranked apart, and ties stay whole."""
    first = np.empty(len(scores), np.intp)
    for number in np.unique(fold):
        rows = fold == number
        values, above = weights_at_or_above(np, scores[rows], weight[rows])
        sets = np.searchsorted(shares * above[-1], (np.append(0, above[:-1]) + above) / 2)
        first[rows] = sets[np.searchsorted(-values, -scores[rows])]
    return first


@dataclass(frozen=True)
class TopSets:
    """Sums over nested sets of top-scoring rows, a line for each set.

    Each has four cells: labeled and unlabeled rows inside the set, then the same outside it.
    """

    labels: PULabels
    rows: Floats
    mass: Floats
    """The sums of weights."""
    squares: Floats
    """The sums of squared weights."""
    products: Floats | None
    """The sum over groups of the outer product of a group's four masses."""

    @classmethod
    def count(
        cls, labels: PULabels, scores: list[Floats], fold: Array, groups: Array | None
    ) -> "TopSets":
        """From host arrays. Rows whose ``fold`` is negative are left out."""
        tested = fold >= 0
        weight = labels.weighted(np.ones(len(fold)))[tested]
        side = (labels.label[tested] == 0).astype(np.intp)
        shares = _shares(labels, len(weight))
        groups = None if groups is None else groups[tested]
        sums, products = [], []
        for score in scores:
            first = _first_set(score[tested], weight, fold[tested], shares)
            key, size = 2 * first + side, 2 * len(shares) + 2
            powers = np.array([np.bincount(key, weight**power, size) for power in range(3)])
            inside = powers.reshape(3, -1, 2).cumsum(axis=1)
            sums.append(np.dstack([inside, inside[:, -1:] - inside])[:, :-1])
            if groups is None:
                continue
            for number in range(len(shares)):
                key = 4 * groups + 2 * (first > number) + side
                cells = np.bincount(key, weight, 4 * groups.max() + 4).reshape(-1, 4)
                products.append(cells.T @ cells)
        rows, mass, squares = np.hstack(sums)
        filled = rows[:, :2].any(axis=1)
        by_group = None if groups is None else np.array(products)[filled]
        return cls(labels, rows[filled], mass[filled], squares[filled], by_group)

    @property
    def labeled_share(self) -> Floats:
        return np.asarray(self.mass[:, 0] / self.mass[:, :2].sum(axis=1))

    def p_values(self, prior: float, *, exact_frequency: bool) -> Floats:
        """For each set, the chance of so many labels if every row in it were positive.

        It is a binomial tail, on as many rows as give the variance that the excess of labels has.
        That variance holds the weights, the groups, and the noise in c where c comes from the
        prior. The prior is taken as the population's, which gives more noise than the table's own.
        """
        mass, censoring = self.mass, self.labels.censoring
        if not len(mass):
            return np.ones(0)
        sides = mass[0, :2] + mass[0, 2:]
        # A splitter may hold out more than their share of the labeled rows.
        tested = PULabels(np.array([1.0, 0.0]), sides, censoring)
        c = max(self.labels.label_frequency(prior), tested.label_frequency(prior))
        if c > 1 - 1e-9:
            return np.ones(len(mass))
        size = mass[:, :2].sum(axis=1, keepdims=True)
        slope = c * (sides[1] / sides.sum() if censoring else 1 - c) / sides * [1, -1]
        outside = -size * slope * (not exact_frequency)
        influence = np.hstack([outside + np.array([1 - c, -c]), outside])

        # Each cell's weight per row, for the cells that are nearly empty too.
        unit = np.tile((self.squares[0, :2] + self.squares[0, 2:]) / sides, 2)
        unit = np.maximum(unit, self.squares / np.where(self.rows > 0, mass, np.inf))
        expected = size * [c, 1 - c]
        expected = np.hstack([expected, np.maximum(sides - expected, 0)])
        variance = (expected * unit * influence**2).sum(axis=1)
        if self.products is not None:
            together = np.einsum("si,sij,sj->s", influence, self.products, influence)
            apart = (self.squares * influence**2).sum(axis=1)
            variance *= np.maximum(together / np.where(apart > 0, apart, np.inf), 1)
        binomial = (expected * unit)[:, :2] @ np.array([1 - c, c]) ** 2
        variance = np.maximum(variance, binomial / 4)  # it vanishes as a set takes in every row
        labeled, unlabeled = (mass / unit)[:, :2].T * binomial / variance
        odds = c / (1 - c) * unit[:, 1] / unit[:, 0]
        tail = betainc(np.maximum(labeled, 1e-300), unlabeled + 1, odds / (1 + odds))
        return np.where(self.labeled_share > c, tail, 1.0)

    def p_value(self, prior: float, *, exact_frequency: bool) -> float:
        """Simes's combination, which holds its level because the sets overlap."""
        ranked = np.sort(self.p_values(prior, exact_frequency=exact_frequency))
        return float((ranked * len(ranked) / np.arange(1, len(ranked) + 1)).min(initial=1.0))

    def max_prior(self, *, exact_frequency: bool) -> float:
        """The prior above which random labeling is rejected, or 1."""
        low, high = 0.0, 1.0
        for _ in range(30):
            middle = (low + high) / 2
            rejected = self.p_value(middle, exact_frequency=exact_frequency) < LEVEL
            low, high = (low, middle) if rejected else (middle, high)
        return high

    def strongest(self, prior: float, exact_frequency: bool) -> tuple[int, float]:
        """The rows and the labeled share of the set with the least p-value; on a tie, the most."""
        if not len(self.mass):  # every row has the same score
            return len(self.labels.label), self.labels.labeled / self.labels.total
        p_values = self.p_values(prior, exact_frequency=exact_frequency)
        best = np.lexsort([-self.labeled_share, p_values])[0]
        return int(self.rows[best, :2].sum()), float(self.labeled_share[best])

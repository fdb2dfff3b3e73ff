"""The table with the answers in it, in a form that every PU classifier learns from without bias.

Rows that were asked about are no random sample of their class, so they cannot join the labeled
positives or the known negatives. But they were chosen by their columns alone, so their answers
follow P(y | x, unlabeled). Each answer adds what the row would have been, on average, had it been
drawn and labeled like the rest: more weight as an unlabeled row and, if it is positive, a labeled
copy. That changes the distribution of x and the prior, but neither P(y | x) nor the propensity.
"""

from dataclasses import dataclass, replace

import numpy as np

from pufast._compat import OldAttributes
from pufast._data.frames import as_mixed
from pufast._data.pu_labels import PULabels
from pufast._review.calibration import fit_curve, heights
from pufast._review.rows import Indexable, as_indexable
from pufast._utils.links import sigmoid
from pufast._utils.typing import Array, Floats, Given

_MOST_HIDDEN = 0.99


def indexable(X: Given) -> Indexable:
    """`as_indexable`, but in lists that mix text and numbers each cell keeps its type."""
    mixed = None if hasattr(X, "shape") else as_mixed(X)
    return as_indexable(X if mixed is None else mixed)


@dataclass(frozen=True)
class Pool(OldAttributes):
    """The rows as they were given. The labels always have weights."""

    X: Indexable
    labels: PULabels
    groups: Array | None
    prior: float
    propensity: Floats
    """Each row's chance of being labeled if it is positive, over the mean of that chance."""
    scores: Floats | None = None
    """The warm-up's, held out if they can be. They are kept only if the prior was estimated."""

    def __setstate__(self, state: dict[str, object]) -> None:
        super().__setstate__({"scores": None} | state)

    def in_light_of(self, rows: Array, answers: Floats) -> "Pool":
        """With the prior that the answers point to, if they refute an estimated one."""
        rows, answers = rows[~np.isnan(answers)], answers[~np.isnan(answers)]
        if self.scores is None or not len(rows):
            return self
        labels, each = self.labels, self.labels.rows_per_weight
        sides = labels.weighted(labels.label) * each, labels.weighted(1 - labels.label) * each
        height = heights(np.argsort(self.scores), self.scores, sides)
        curve, others = fit_curve(height, sides, rows, answers), sides[1].copy()
        found, others[rows] = float(others[rows] @ answers), 0.0
        left = curve.positives(height, sigmoid(np, curve.log_odds(height)), others)
        if left.interval[0] <= labels.n_hidden(self.prior) * each - found <= left.interval[1]:
            return self
        share = (found + left.estimate) / (each * labels.unlabeled)
        return replace(self, prior=labels.prior_from_hidden(min(share, _MOST_HIDDEN)))

    def with_answers(self, rows: Array, answers: Floats) -> tuple[Array, PULabels, float]:
        """The positions in X of the larger table's rows, its labels, and its prior.

        Every answer has a copy, if only of weight 0, so that later tables extend earlier ones.
        """
        labels = self.labels
        weight = labels.weighted(np.ones(len(labels.label)))
        c, relative = labels.label_frequency(self.prior), self.propensity[rows]
        missed = np.maximum(1 - c * relative, 0) if labels.censoring else 1 - c
        unlabeled = weight[rows] * ~np.isnan(answers) * missed / c
        labeled = weight[rows] * (answers == 1) * relative
        weight[rows] += unlabeled
        larger = PULabels(
            np.append(labels.label, np.ones(len(rows))),
            np.append(weight, labeled),
            labels.censoring,
        )
        found = unlabeled[answers == 1].sum() + labels.censoring * labeled.sum()
        prior = float(self.prior * labels.population + found) / larger.population
        return np.append(np.arange(len(weight)), rows), larger, prior

    def resampled(self, numbers: Array, rng: np.random.Generator) -> PULabels:
        """A Bayesian bootstrap of the units that ``numbers`` gives, with each side's total kept."""
        labels = self.labels
        drawn = labels.reweighted(rng.exponential(size=numbers.max() + 1)[numbers])
        factors = labels.labeled / drawn.labeled, labels.unlabeled / drawn.unlabeled
        return drawn.reweighted(np.where(labels.label > 0, *factors))

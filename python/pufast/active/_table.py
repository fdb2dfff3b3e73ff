"""The table with the answers in it, in a form that every PU classifier learns from without bias.

Rows that were asked about are no random sample of their class, so they cannot join the labeled
positives or the known negatives. But they were chosen by their columns alone, so their answers
follow P(y | x, unlabeled). Each answer adds what the row would have been, on average, had it been
drawn and labeled like the rest: more weight as an unlabeled row and, if it is positive, a labeled
copy. That changes the distribution of x and the prior, but neither P(y | x) nor the propensity.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from pufast._data.frames import as_mixed
from pufast._data.pu_labels import PULabels
from pufast._utils.typing import Array, Floats


def indexable(X: Any) -> Any:
    if scipy.sparse.issparse(X):
        return X.tocsr()
    if hasattr(X, "shape"):
        return X
    return np.asarray(X) if (mixed := as_mixed(X)) is None else mixed


@dataclass(frozen=True)
class Pool:
    """The rows as they were given. The sample always has weights."""

    X: Any
    sample: PULabels
    groups: Any
    prior: float
    propensity: Floats
    """Each row's chance of being labeled if it is positive, over the mean of that chance."""

    def with_answers(self, rows: Array, answers: Floats) -> tuple[Array, PULabels, float]:
        """The positions in X of the larger table's rows, its sample, and its prior.

        Every answer has a copy, if only of weight 0, so that later tables extend earlier ones.
        """
        sample = self.sample
        weight = sample.weighted(np.ones(len(sample.label)))
        c, relative = sample.label_frequency(self.prior), self.propensity[rows]
        missed = np.maximum(1 - c * relative, 0) if sample.censoring else 1 - c
        unlabeled = weight[rows] * ~np.isnan(answers) * missed / c
        labeled = weight[rows] * (answers == 1) * relative
        weight[rows] += unlabeled
        larger = PULabels(
            np.append(sample.label, np.ones(len(rows))),
            np.append(weight, labeled),
            sample.censoring,
        )
        found = unlabeled[answers == 1].sum() + sample.censoring * labeled.sum()
        prior = float(self.prior * sample.population + found) / larger.population
        return np.append(np.arange(len(weight)), rows), larger, prior

    def resampled(self, numbers: Array, rng: np.random.Generator) -> PULabels:
        """A Bayesian bootstrap of the units that ``numbers`` gives, with each side's total kept."""
        sample = self.sample
        drawn = sample.reweighted(rng.exponential(size=numbers.max() + 1)[numbers])
        factors = sample.labeled / drawn.labeled, sample.unlabeled / drawn.unlabeled
        return drawn.reweighted(np.where(sample.label > 0, *factors))

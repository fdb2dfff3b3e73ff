"""Trees for the classifier f in P(labeled | x) = f(x) e(x), when e is not known.

Trees can take on the shape of any propensity, so the labels cannot say how to share the work
between f and an e that is fitted beside them. The shape of e is therefore settled first.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from pufast._backend import Backend
from pufast._compat import old_names
from pufast._fit.context import FitContext
from pufast._models.boosted_likelihood import BoostedLikelihood
from pufast._models.fold_booster import TreeFit
from pufast._models.functions import DecisionFunction, LinearFunction, SumFunction
from pufast._models.learners import TreeLearner
from pufast._models.tree_sums import TreeFunction
from pufast._utils.links import log_sigmoid
from pufast._utils.typing import Array, Table


@dataclass(frozen=True)
class GapFunction:
    """The log-odds of a propensity that follows the trees' probability."""

    trees: TreeFunction
    level: float
    gap: float

    coded: ClassVar[bool] = True

    def __call__(self, backend: Backend, table: Table, names: Any) -> Array:
        return self.level + self.gap * log_sigmoid(backend.xp, self.trees(backend, table, names))


def grow_likelihood(
    context: FitContext,
    prior: float,
    alpha: float,
    *,
    gap: float = 0.0,
    linear: DecisionFunction | None = None,
) -> tuple[TreeFit[BoostedLikelihood], DecisionFunction]:
    """The fit, and the log-odds of its propensity, of which only the level is fitted here.

    That is constant, or follows f by ``gap``, or has the slopes of a ``linear`` model's.
    """
    rest = None if linear is None else linear(context.backend, context.table, context.encoded_names)
    start = BoostedLikelihood.start(context.sample, prior, context.backend.threads, gap, rest)
    fit = context.booster.grow(start, alpha)
    level = fit.held_out.goal.level
    if linear is None:
        constant = TreeFunction.constant(level, context.shape[1])
        return fit, GapFunction(fit.model, level, gap) if gap else constant
    fill = context.columns.mean
    return fit, SumFunction((linear, LinearFunction(np.append(np.zeros_like(fill), level), fill)))


def explains_labels(context: FitContext, fit: TreeFit[BoostedLikelihood]) -> bool:
    """Whether held-out labels are about as likely under the fit as under trees free of all theory.

    On classes that no plane separates, a linear model bends its propensity to mend its classifier.
    Trees that are held to such a propensity fail this.
    """
    sample, failure = context.sample, context.control.failure
    free = TreeLearner(context.booster, context.auto_alpha(sample.total)).fit(
        sample.label, sample.weight
    )
    context.control.failure = failure
    excess = fit.held_out.losses - free.held_out.losses
    repeats = (
        1.0 if sample.weight is None else np.maximum(sample.weight * sample.rows_per_weight, 1)
    )
    return bool(excess.sum() <= 2 * np.linalg.norm(excess / np.sqrt(repeats)))


__getattr__ = old_names(__name__)

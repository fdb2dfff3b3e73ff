"""Trees for the classifier f in P(labeled | x) = f(x) e(x), when e is not known.

Trees can take on the shape of any propensity, so the labels cannot say how to share the work
between f and an e that is fitted beside them. The shape of e is therefore settled first.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from pufast._backend import Backend
from pufast._links import log_sigmoid
from pufast._models.forest import TreeScorer
from pufast._models.grove import TreeFit
from pufast._models.learners import TreeLearner
from pufast._models.likelihood_goal import LikelihoodGoal
from pufast._models.scorers import LinearScorer, Scorer, SumScorer
from pufast._task import Task
from pufast._typing import Array, Table


@dataclass(frozen=True)
class GapScorer:
    """The log-odds of a propensity that follows the trees' probability."""

    trees: TreeScorer
    level: float
    gap: float

    coded: ClassVar[bool] = True

    def __call__(self, backend: Backend, table: Table, names: Any) -> Array:
        return self.level + self.gap * log_sigmoid(backend.xp, self.trees(backend, table, names))


def grow_likelihood(
    task: Task, prior: float, alpha: float, *, gap: float = 0.0, linear: Scorer | None = None
) -> tuple[TreeFit[LikelihoodGoal], Scorer]:
    """The fit, and the log-odds of its propensity, of which only the level is fitted here.

    That is constant, or follows f by ``gap``, or has the slopes of a ``linear`` model's.
    """
    rest = None if linear is None else linear(task.backend, task.table, task.encoded_names)
    start = LikelihoodGoal.start(task.sample, prior, task.backend.threads, gap, rest)
    fit = task.grove.grow(start, alpha)
    level = fit.held_out.goal.level
    if linear is None:
        constant = TreeScorer.constant(level, task.shape[1])
        return fit, GapScorer(fit.model, level, gap) if gap else constant
    fill = task.columns.mean
    return fit, SumScorer((linear, LinearScorer(np.append(np.zeros_like(fill), level), fill)))


def explains_labels(task: Task, fit: TreeFit[LikelihoodGoal]) -> bool:
    """Whether held-out labels are about as likely under the fit as under trees free of all theory.

    On classes that no plane separates, a linear model bends its propensity to mend its classifier.
    Trees that are held to such a propensity fail this.
    """
    sample, failure = task.sample, task.control.failure
    free = TreeLearner(task.grove, task.auto_alpha(sample.total)).fit(sample.label, sample.weight)
    task.control.failure = failure
    excess = fit.held_out.losses - free.held_out.losses
    repeats = (
        1.0 if sample.weight is None else np.maximum(sample.weight * sample.rows_per_weight, 1)
    )
    return bool(excess.sum() <= 2 * np.linalg.norm(excess / np.sqrt(repeats)))

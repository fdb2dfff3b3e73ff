"""The rows that a method works on, and how much evidence they hold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import rankdata

from pufast._backend import Backend
from pufast._folds import group_numbers
from pufast._models.centres import draw_positions
from pufast._task import Task
from pufast._typing import Array, Floats


@dataclass(frozen=True)
class Rows:
    """On the host. The weights count rows' worth of evidence.

    Drawing labeled and unlabeled rows at different rates changes the label frequency, but not the
    share of positives among the unlabeled rows, which is what every method returns.
    """

    at: Any
    """Their rising positions in the table."""
    label: Floats
    weight: Floats

    @classmethod
    def of(cls, task: Task) -> "Rows":
        sample, to_host = task.sample, task.backend.to_host
        label = to_host(sample.label)
        weight = np.ones(len(label)) if sample.weight is None else to_host(sample.weight)
        return cls(np.arange(len(label)), label, weight * sample.rows_per_weight)

    @property
    def sides(self) -> Floats:
        """The weights as labeled rows, and as unlabeled ones."""
        return np.array([self.label, 1 - self.label]) * self.weight

    def draw(self, task: Task, labeled: int, unlabeled: int) -> "Rows":
        """At most so many of each side, and none of weight 0."""
        weight = np.zeros(len(self.label))
        for side, count in zip(self.sides, (labeled, unlabeled), strict=True):
            size = np.count_nonzero(side)
            if size <= count:
                weight += side
            else:
                drawn, mass = draw_positions(task.backend, len(side), count, task.rng, side)
                weight[drawn] = mass * (side.sum() / mass.sum() * count / size)
        kept = np.flatnonzero(weight)
        return Rows(self.at[kept], self.label[kept], weight[kept])


def check_held_out(sides: Any) -> None:
    if not all(bool(side.any()) for side in sides):
        raise ValueError(
            "cv holds out no labeled row, or no unlabeled row, so the prior cannot be estimated. "
            "Use a splitter that shuffles or stratifies, or give cv a number of folds."
        )


def group_effect(backend: Backend, groups: Any, scores: Array, side: Array) -> float:
    """How many rows hold one row's evidence, given how alike the ranks within a group are."""
    if groups is None:
        return 1.0
    scores, side = backend.to_host(scores), backend.to_host(side)
    present = side > 0
    ranks, weight = rankdata(scores[present]), side[present]
    apart = weight * (ranks - np.average(ranks, weights=weight))
    together = np.bincount(group_numbers(groups)[present], apart)
    return max(1.0, float(together @ together) / max(float(apart @ apart), 1e-9))


def held_out(task: Task) -> tuple[Array, Array, Array]:
    """The learner's held-out scores, and each row's evidence as labeled and as unlabeled."""
    sample, (scores, scored) = task.sample, task.held_out
    sides = [sample.weighted(side * scored) for side in (sample.label, 1 - sample.label)]
    check_held_out(sides)
    labeled, unlabeled = (
        side * (sample.rows_per_weight / group_effect(task.backend, task.groups, scores, side))
        for side in sides
    )
    return scores, labeled, unlabeled

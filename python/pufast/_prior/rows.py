"""The rows that a method works on, and how much evidence they hold."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pufast._backend import HOST, Backend
from pufast._data.folds import check_held_out, group_effect
from pufast._fit.context import FitContext
from pufast._models.centres import draw_positions, values_at
from pufast._utils.typing import Array, Floats


@dataclass(frozen=True)
class DrawnRows:
    """On the host. The weights count rows' worth of evidence.

    Drawing labeled and unlabeled rows at different rates changes the label frequency, but not the
    share of positives among the unlabeled rows, which is what every method returns.
    """

    at: Array
    """Their rising positions in the table."""
    label: Floats
    weight: Floats

    @classmethod
    def of(cls, context: FitContext, labeled: int, unlabeled: int) -> "DrawnRows":
        """At most so many of each side of the fit's rows, and none of weight 0."""
        labels = context.labels
        sides = (
            labels.weighted(side) * labels.rows_per_weight
            for side in (labels.label, 1 - labels.label)
        )
        return cls(*_draw(context.backend, sides, (labeled, unlabeled), context.rng))

    @property
    def sides(self) -> Floats:
        """The weights as labeled rows, and as unlabeled ones."""
        return np.array([self.label, 1 - self.label]) * self.weight

    def draw(self, context: FitContext, labeled: int, unlabeled: int) -> "DrawnRows":
        """At most so many of each side of these rows."""
        kept, label, weight = _draw(HOST, self.sides, (labeled, unlabeled), context.rng)
        return DrawnRows(self.at[kept], label, weight)


def _draw(
    backend: Backend, sides: Iterable[Array], counts: tuple[int, int], rng: np.random.Generator
) -> tuple[Array, Floats, Floats]:
    """The rising positions, labels and weights. Only they leave the device."""
    parts = []
    for side, count, label in zip(sides, counts, (1.0, 0.0), strict=True):
        size = int(backend.xp.count_nonzero(side))
        if size <= count:
            drawn = backend.to_host(backend.xp.flatnonzero(side))
            mass = values_at(backend, side, drawn)
        else:
            drawn, mass = draw_positions(backend, len(side), count, rng, side)
            mass *= float(side.sum()) / mass.sum() * count / size
        parts.append((drawn, np.full(len(drawn), label), mass))
    at, labels, weights = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(at)
    return at[order], labels[order], weights[order]


def check_sides(sides: Iterable[Array]) -> None:
    """Of the held-out rows' weights as labeled and as unlabeled."""
    check_held_out(all(bool(side.any()) for side in sides), "the prior cannot be estimated")


def held_out(context: FitContext) -> tuple[Array, Array, Array]:
    """The learner's held-out scores, and each row's evidence as labeled and as unlabeled."""
    labels, (scores, scored) = context.labels, context.model.held_out
    sides = [labels.weighted(side * scored) for side in (labels.label, 1 - labels.label)]
    check_sides(sides)

    def evidence(side: Array) -> Array:
        effect = group_effect(context.backend, context.dependent, scores, side)
        return side * (labels.rows_per_weight / effect)

    return scores, evidence(sides[0]), evidence(sides[1])

"""The PU risks as boosting needs them: a gradient and a positive curvature for each row."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pufast._backend.objectives import RowObjective
from pufast._backend.row_terms import row_terms
from pufast._utils.typing import Floats

# An unbiased risk falls without end wherever more rows are labeled than the prior allows. So a
# score above this, a probability of 0.993, is pushed no further and earns no more.
CEILING = 5.0
_SMOOTHING = 0.2
_RELEASE = 0.1  # N's weight falls from 1 to 0 as N falls to this multiple of the prior below 0


@dataclass(frozen=True)
class BoostedRisk:
    """A margin risk, as a mean over the rows with these weights."""

    objective: RowObjective
    label: Floats
    weight: Floats | None
    share: float
    """Of positives."""
    size: float
    bounded: bool = False
    """Whether the risk has a least value of itself, as it has with labels in [0, 1]."""
    non_negative: bool = False
    threads: int = 1

    @property
    def intercept(self) -> float:
        """The best constant, or the middle for a loss whose best is where it has no slope."""
        logistic = math.log(self.share / (1 - self.share))
        return {"logistic": logistic, "squared": 2 * self.share - 1}.get(self.objective.kind, 0.0)

    def _terms(self, objective: RowObjective, z: Floats, mask: Floats) -> tuple[Floats, ...]:
        weight = mask * self.size if self.weight is None else mask * self.size * self.weight
        value, slope, curvature = row_terms(objective, z, self.label, weight, threads=self.threads)
        if stand_in := objective.traits.stand_in_curvature:
            positive, flipped, unlabeled = objective.mix
            mass = (positive + flipped) * self.label + unlabeled * (1 - self.label)
            return value, slope[0], stand_in * mass * weight
        return value, slope[0], curvature[0]

    def review(self, held: Floats, mask: Floats) -> tuple["BoostedRisk", Floats]:
        traits = self.objective.traits
        if traits.quadratic or traits.kinked:  # beyond ±1 lies only noise
            held = held.clip(-1, 1)
        elif not self.bounded:
            held = np.minimum(held, CEILING)
        return self, self._terms(self.objective, held, mask)[0]

    def derivatives(self, scores: Floats, mask: Floats) -> tuple[Floats, Floats]:
        objective = replace(self.objective, smoothing=_SMOOTHING)
        if self.non_negative:
            positive, flipped, unlabeled = objective.mix
            negative = replace(self.objective, mix=(0.0, flipped, unlabeled))
            risk = float(self._terms(negative, scores, mask)[0].sum() / mask.mean()) / self.size
            t = min(max(1 + risk / (_RELEASE * self.share), 0.0), 1.0)
            objective = replace(objective, mix=(positive, t * flipped, t * unlabeled))
        _, slope, curvature = self._terms(objective, scores, mask)
        return slope if self.bounded else slope * (scores < CEILING), np.maximum(curvature, 0.0)

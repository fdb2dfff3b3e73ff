"""The likelihood of the labels as an objective for boosting, with Fisher's curvature."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from pufast._backend.row_terms import row_terms
from pufast._data.pu_labels import PULabels
from pufast._utils.links import sigmoid
from pufast._utils.typing import Floats


@dataclass(frozen=True)
class BoostedLikelihood:
    """P(s=1|x) = f e, with f = sigma(z) and e = sigma(level + rest).

    Each review moves the intercept of z until the population's mean of f is the prior, and takes a
    step on the level. Under case-control, where e is known only up to a factor, it sets that factor
    instead.
    """

    labels: PULabels
    prior: float
    threads: int
    intercept: float
    level: float
    rest: Floats | None = None
    mean_labeled: float = 1.0
    """Under case-control, the population's mean of f e."""

    @classmethod
    def start(
        cls, labels: PULabels, prior: float, threads: int, rest: Floats | None = None
    ) -> "BoostedLikelihood":
        c = min(labels.label_frequency(prior), 0.999) if labels.censoring else 0.1
        level = logit(c) if rest is None else 0.0
        moved = cls(labels, prior, threads, float(logit(prior)), float(level), rest)
        everyone = np.ones(len(labels.label))
        for _ in range(3):
            moved = moved.review(everyone * moved.intercept, everyone)[0]
        return moved

    @property
    def size(self) -> float:
        return self.labels.total * self.labels.rows_per_weight

    def _propensity_scores(self, z: Floats) -> Floats:
        return np.full(len(z), self.level) if self.rest is None else self.level + self.rest

    def terms(self, z: Floats, mask: Floats) -> tuple[Floats, Floats, Floats]:
        labels, scores = self.labels, np.array([z, self._propensity_scores(z)])
        objective = labels.likelihood(labels.rows_per_weight, self.mean_labeled)
        weight = labels.weighted(mask)
        return row_terms(objective, scores, labels.label, weight, fisher=True, threads=self.threads)

    def _population(self, mask: Floats) -> Floats:
        weight = self.labels.population_weight
        return mask if weight is None else mask * weight

    def review(self, held: Floats, mask: Floats) -> tuple["BoostedLikelihood", Floats]:
        labels, population, shift = self.labels, self._population(mask), 0.0
        population = population / population.sum()
        for _ in range(2):
            f = sigmoid(np, held + shift)
            excess, slope = population @ f - self.prior, population @ (f * (1 - f))
            shift -= float(np.clip(excess / max(slope, 1e-12), -1, 1))
        moved, z = replace(self, intercept=self.intercept + shift), held + shift
        if labels.censoring:
            _, slope, curvature = moved.terms(z, mask)
            step = np.clip(slope[1].sum() / max(curvature[2].sum(), 1e-12), -1, 1)
            moved = replace(moved, level=min(moved.level - float(step), 30.0))
        else:
            labeled = population @ (sigmoid(np, z) * sigmoid(np, self._propensity_scores(z)))
            moved = replace(moved, mean_labeled=max(float(labeled), 1e-300))
        return moved, moved.terms(z, mask)[0]

    def derivatives(self, scores: Floats, mask: Floats) -> tuple[Floats, Floats]:
        _, (slope, _), (curvature, _, _) = self.terms(scores, mask)
        not_f = sigmoid(np, -scores)
        spread = self._population(mask) * not_f * (1 - not_f)
        # The prior's Lagrange multiplier is the one that leaves no pull on the intercept.
        slope -= spread * (slope.sum() / max(spread.sum(), 1e-12))
        return slope, np.maximum(curvature, 0.0)

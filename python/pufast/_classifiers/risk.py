"""Minimising a PU risk, for the classifiers that do."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.optimize import minimize_scalar

from pufast._backend.objectives import LOSSES
from pufast._classifiers.base import PUClassifier
from pufast._data import stored
from pufast._data.params import check_choice
from pufast._data.pu_labels import PULabels
from pufast._fit.context import FitContext
from pufast._models.base import Fit
from pufast._utils.links import sigmoid
from pufast._utils.typing import Array, ArrayModule

PROPER_LOSSES = ("logistic", "squared")  # their optimum gives the probability


def linear_link(xp: ArrayModule, z: Array) -> Array:
    """The probability that a score of the squared loss stands for."""
    return xp.clip((z + 1) / 2, 0, 1)


def effective_rows(labeled: float, prior: float) -> float:
    """The size of a fully labeled table whose risk is about as noisy as the unbiased one."""
    return 0.25 * labeled / prior


def _temperature(xp: ArrayModule, labels: PULabels, scores: Array, prior: float) -> float:
    """The factor a for which sigma(a * score) has the least unbiased estimate of Brier's score."""
    labeled = labels.weighted(labels.label) * (2 * prior / labels.labeled)

    def brier(log_factor: float) -> float:
        p = sigmoid(xp, scores * float(np.exp(log_factor)))
        return labels.population_sum(p * p) / labels.population - float((p * labeled).sum())

    found = minimize_scalar(brier, bounds=(-5, 3), method="bounded", options={"xatol": 0.01})
    return float(np.exp(found.x))


@dataclass(kw_only=True, eq=False, repr=False)
class RiskClassifier(PUClassifier):
    loss: str = "logistic"

    __pufast_stored__: ClassVar[stored.Fields] = {
        "linear_link": stored.FLAG,
        "link_slope": stored.Number(0, stored.MOST_SCORE),
    }

    def _check_own_arguments(self) -> None:
        check_choice("loss", self.loss, LOSSES)

    def _begin(self, context: FitContext) -> float:
        """Settles the prior and alpha, and returns the prior."""
        self.prior_ = prior = self._needed_prior(context)
        self.alpha_ = self._alpha_for(context, effective_rows(context.labels.labeled, prior))
        return prior

    def _alpha_for(self, context: FitContext, rows: float) -> float:
        """The sigmoid loss is at most a quarter as steep as the rest, so it needs less penalty."""
        return context.model.chosen_alpha(rows * (4 if self.loss == "sigmoid" else 1))

    def _calibrate(self, context: FitContext, fit: Fit, labels: PULabels, prior: float) -> None:
        """Settles the probabilities."""
        self.calibrated_, self._linear_link = True, self.loss == "squared"
        proper = self.loss in PROPER_LOSSES
        self._factor = 1.0
        if not proper:
            if context.model.holds_out:  # those scores behave like the scores of new rows
                labels, scores = labels.reweighted(fit.held_out.mask), fit.held_out.scores
            else:
                scores = fit.scores()
            self._factor = _temperature(context.backend.xp, labels, scores, prior)
            # A slope cannot mend a cut that is in the wrong place, and the mean then shows it.
            p = sigmoid(context.backend.xp, self._factor * scores)
            mean = labels.population_sum(p) / labels.population
            self.calibrated_ = abs(mean - prior) < min(prior, 1 - prior) / 4

    def _conclude(self, context: FitContext, fit: Fit, prior: float) -> tuple[float, float]:
        """The fit's unsmoothed positive risk and N. Also settles the probabilities."""
        self._calibrate(context, fit, context.labels, prior)
        return context.labels.risks(fit.parts(context.labels, self.loss), prior)

    def _probability(self, xp: ArrayModule, z: Array) -> Array:
        return linear_link(xp, z) if self._linear_link else sigmoid(xp, self._factor * z)

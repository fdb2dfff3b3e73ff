"""Elkan and Noto's method."""

import math
from dataclasses import dataclass
from typing import ClassVar

from sklearn.base import BaseEstimator

from pufast._classifiers.base import PUClassifier
from pufast._data import stored
from pufast._data.params import check_flag
from pufast._data.pu_labels import SCENARIOS
from pufast._fit.context import FitContext
from pufast._models.base import Fit, Learner
from pufast._utils.links import sigmoid
from pufast._utils.typing import Array, ArrayModule, Given


def labeling_scores(context: FitContext, learner: Learner) -> Array:
    """The log-odds that each row is labeled: out of fold, if the learner could memorise them."""
    labels = context.labels
    if not context.model.memorizes:
        return learner.fit(labels.label, labels.weight).scores()
    scores, scored = context.model.held_out
    if bool(scored.all()):
        return scores
    in_sample = learner.fit(labels.label, labels.weight).scores()
    return context.backend.xp.where(scored, scores, in_sample)


def hidden_probability(xp: ArrayModule, log_odds: Array, frequency: float) -> Array:
    """P(y=1 | x, s=0) under random labeling, from the log-odds of being labeled."""
    return xp.minimum((1 - frequency) / frequency * xp.exp(xp.minimum(log_odds, 600.0)), 1.0)


@dataclass(kw_only=True, eq=False, repr=False)
class WPUClassifier(PUClassifier):
    """Learn which rows are labeled, and correct for the share of positives that are not.

    Assumes that positives were labeled at random (Elkan and Noto 2008). The published estimate of
    that share, ``prior="elkan-noto"``, is too low where the classes overlap, so it is not the
    default.

    Parameters
    ----------
    weighted : bool, default=True
        Refit with each unlabeled row counted partly as a positive. Otherwise rescale the first
        fit's probabilities.
    estimator : classifier, optional
        Any scikit-learn classifier, in place of ``model``.
    (shared parameters)

    Attributes
    ----------
    label_frequency_ : float
        The share of the table's positives that are labeled.
    estimator_ : classifier
        The last fit of ``estimator``, if one was given.
    (shared attributes)

    Examples
    --------
    >>> from pufast import WPUClassifier
    >>> X, y = [[-2], [-1], [-1], [1], [2], [2]], [0, 0, 0, 0, 1, 1]
    >>> WPUClassifier(prior=0.5).fit(X, y).predict(X)
    array([0, 0, 0, 1, 1, 1])
    """

    weighted: bool = True
    estimator: BaseEstimator | None = None

    __pufast_stored__: ClassVar[stored.Fields] = {
        "label_frequency_": stored.Number(1e-300, 1 + 1e-6),
        "rescaled": stored.Choice((None, *SCENARIOS)),
    }

    def _check_own_arguments(self) -> None:
        check_flag("weighted", self.weighted)
        if self.estimator is not None:
            self._warn_unused(("standardize",), "beside estimator")

    def _solve(self, context: FitContext, **per_row: Given) -> tuple[Fit, float]:
        labels, xp = context.labels, context.backend.xp
        self.prior_ = self._needed_prior(context)
        self.label_frequency_ = c = labels.label_frequency(self.prior_)
        self.alpha_ = context.model.chosen_alpha(labels.total)
        self.calibrated_ = True
        self._rescaled = None if self.weighted else self.scenario
        learner = context.model.learner(self.alpha_)
        if not self.weighted:  # cut where min(g / c, 1), or under case-control q, is a half
            odds = c / (2 - c) if labels.censoring else c / (2 - 2 * c)
            return learner.fit(labels.label, labels.weight), math.log(odds)
        hidden = hidden_probability(xp, labeling_scores(context, learner), c)
        return learner.fit(xp.maximum(labels.label, hidden), labels.population_weight), 0.0

    def _probability(self, xp: ArrayModule, z: Array) -> Array:
        c = self.label_frequency_
        if self._rescaled == "censoring":
            return xp.minimum(sigmoid(xp, z + math.log(c / (2 - c))) / c, 1.0)
        if self._rescaled == "case-control":
            return xp.minimum(xp.exp(xp.minimum(z, 1.0)) / 2, 1.0)
        return sigmoid(xp, z)

"""Unlabeled rows as cheaper negatives: the biased SVM and weighted logistic regression."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from pufast._backend.objectives import RowObjective
from pufast._data.params import check_auto, check_number
from pufast._data.pu_labels import PULabels
from pufast._fit.context import FitContext
from pufast._models.learners import CoefficientFit, Fit, LogisticLearner
from pufast._solvers.newton import Control, minimize
from pufast._solvers.problem import Constraint, Problem
from pufast._utils.typing import Array
from pufast.classic._base import PriorFreeClassifier, lee_liu_score

# Costs are the one that balances L and U, times these powers of 2.
_HIGHEST, _LOWEST = 1, -6


def costed(sample: PULabels, cost: float) -> PULabels:
    """The labeled rows weigh ``cost`` times more, and all rows together as much as before."""
    factor = sample.total / (cost * sample.labeled + sample.unlabeled)
    return sample.reweighted(factor * (1 + (cost - 1) * sample.label))


@dataclass(kw_only=True, eq=False, repr=False)
class CostClassifier(PriorFreeClassifier):
    cost: float | str = "auto"

    def _check_own_arguments(self) -> None:
        if check_auto("cost", self.cost) is not None:
            check_number("cost", self.cost, 1e-12, 1e12, "[]", also="'auto'")

    def _fitter(self, context: FitContext, control: Control) -> Callable[[PULabels], Fit]:
        """Fits labeled against unlabeled rows under the sample's weights."""
        raise NotImplementedError

    def _solve(self, context: FitContext, **per_row: Any) -> tuple[Fit, float]:
        sample, prior = context.sample, self._optional_prior(context)
        self.alpha_ = self._chosen_alpha(context, 2 * min(sample.labeled, sample.unlabeled))
        if not isinstance(self.cost, str):
            self.cost_ = float(self.cost)
        elif prior is None:
            self.cost_ = self._search(context)
        else:  # the odds against a label where P(y=1 | x) is a half
            self.cost_ = 2 * prior * sample.population / sample.labeled - sample.censoring
        fit = self._fitter(context, context.control)(costed(sample, self.cost_))
        return fit, 0.0 if prior is None else self._cut_at_prior(context, fit.scores(), prior)

    def _held_out(self, context: FitContext) -> Callable[[float], tuple[Array, Array]]:
        """For a cost, the held-out scores and a mask of the rows that have one."""
        xp, fit = context.backend.xp, self._fitter(context, Control(tol=1e-2, max_iter=30))
        folds = list(context.folds())
        scored = sum(test.astype(float) for _, test in folds) > 0

        def scores(cost: float) -> tuple[Array, Array]:
            total = xp.zeros(len(context.sample.label))
            for train, test in folds:
                total += test * fit(costed(context.sample.reweighted(train), cost)).scores()
            return total, scored

        return scores

    def _search(self, context: FitContext) -> float:
        sample, held_out = context.sample, self._held_out(context)
        balanced = sample.unlabeled / sample.labeled

        @cache
        def merit(power: float) -> tuple[float, float]:
            scores, scored = held_out(balanced * 2**power)
            if not all(sample.weighted(side * scored).any() for side in sides):
                raise ValueError(
                    "cv holds out no labeled row, or no unlabeled row, so cost cannot be chosen. "
                    "Use a splitter that shuffles or stratifies, or give cost or the prior."
                )
            return round(lee_liu_score(sample.reweighted(scored), scores > 0), 9), -abs(power)

        sides = sample.label, 1 - sample.label
        # Under censoring a cost of 1 is right if no positive is hidden, and a lower one never is.
        lowest = min(-math.ceil(math.log2(balanced)), 0) if sample.censoring else _LOWEST
        best = max(range(lowest, _HIGHEST + 1), key=merit)
        return float(balanced * 2 ** max((best, best - 0.5, best + 0.5), key=merit))


@dataclass(kw_only=True, eq=False, repr=False)
class WeightedLogisticClassifier(CostClassifier):
    """Logistic regression of labeled against unlabeled rows, in which the labeled weigh more.

    Assumes that positives were labeled at random (Lee and Liu 2003), and needs no prior. If one is
    given, that share is called positive. ``predict_proba`` is not a probability.

    Parameters
    ----------
    cost : float or "auto", default="auto"
        The weight of a labeled row over that of an unlabeled one. "auto" takes the best held-out
        value of Lee and Liu's score, recall² / share called positive, which stands in for F1. If
        a prior is given, it takes the cost that is in theory best for accuracy.
    (shared parameters)

    Attributes
    ----------
    cost_ : float
        The value used. ``prior_`` is None unless a prior was given or its method named.
    (shared attributes)

    Examples
    --------
    >>> from pufast.classic import WeightedLogisticClassifier
    >>> X, y = [[-2], [-1], [-1], [1], [2], [2]], [0, 0, 0, 0, 1, 1]
    >>> WeightedLogisticClassifier(cost=3).fit(X, y).predict(X)
    array([0, 0, 0, 1, 1, 1])
    """

    def _fitter(self, context: FitContext, control: Control) -> Callable[[PULabels], Fit]:
        trees = self.model == "trees"
        control = control if control is context.control else context.control.rough()
        learner = (
            context.learner(self.alpha_)
            if trees
            else LogisticLearner(context.feature_map, self.alpha_, control)
        )
        return lambda sample: learner.fit(sample.label, sample.weight)

    def _held_out(self, context: FitContext) -> Callable[[float], tuple[Array, Array]]:
        if self.model != "trees":
            return super()._held_out(context)

        def scores(cost: float) -> tuple[Array, Array]:  # trees come with held-out scores
            fit: Any = self._fitter(context, context.control)(costed(context.sample, cost))
            context.control.failure = None
            return fit.held_out.scores, fit.held_out.mask > 0

        return scores


@dataclass(kw_only=True, eq=False, repr=False)
class BiasedSVMClassifier(CostClassifier):
    """A support vector machine of labeled against unlabeled rows, with a cost for each side.

    Assumes that positives were labeled at random (Liu, Dai, Li, Lee and Yu 2003), and needs no
    prior. If one is given, that share is called positive. ``predict_proba`` is not a probability,
    and ``model`` cannot be "trees".

    Parameters
    ----------
    cost : float or "auto", default="auto"
        As in `WeightedLogisticClassifier`. It is the ratio of the two published costs, and
        ``alpha`` sets their size.
    (shared parameters)

    Attributes
    ----------
    cost_ : float
        The value used. ``prior_`` is None unless a prior was given or its method named.
    (shared attributes)

    Examples
    --------
    >>> from pufast.classic import BiasedSVMClassifier
    >>> X, y = [[-2], [-1], [-1], [1], [2], [2]], [0, 0, 0, 0, 1, 1]
    >>> BiasedSVMClassifier(cost=3).fit(X, y).predict(X)
    array([0, 0, 0, 1, 1, 1])
    """

    def _check_own_arguments(self) -> None:
        super()._check_own_arguments()
        self._refuse_trees("the hinge loss has no curvature", "use WeightedLogisticClassifier")

    def _fitter(self, context: FitContext, control: Control) -> Callable[[PULabels], Fit]:
        feature_map, penalty = context.feature_map, self.alpha_ * context.feature_map.penalty[None]
        theta = np.zeros_like(penalty)

        def fit(sample: PULabels) -> Fit:
            # The hinge is the double hinge plus the ramp, here a term whose multiplier stays at 1.
            mix = (1 / sample.total, 0.0, 1 / sample.total)
            ramp = Constraint(RowObjective("ramp", mix), low=1, high=1, multiplier=1)
            objective, share = RowObjective("double-hinge", mix), sample.labeled / sample.total
            problem = Problem(
                feature_map.design,
                objective,
                sample.label,
                sample.weight,
                penalty,
                share,
                None,
                ramp,
            )
            theta[:] = minimize(problem, theta.copy(), control).theta
            return CoefficientFit(feature_map, theta[0].copy())

        return fit

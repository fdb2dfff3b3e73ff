"""Unlabeled rows as cheaper negatives: the biased SVM and weighted logistic regression."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np

from pufast._backend.objectives import RowObjective
from pufast._data import stored
from pufast._data.folds import check_held_out
from pufast._data.params import check_auto, check_number
from pufast._data.pu_labels import PULabels
from pufast._fit.context import FitContext
from pufast._models.base import Fit
from pufast._models.coefficients import CoefficientFit
from pufast._solvers.directions import WIDE, ConjugateGradients
from pufast._solvers.newton import minimize
from pufast._solvers.options import SolverOptions
from pufast._solvers.problem import Constraint, Problem
from pufast._utils.typing import Array, Given
from pufast.classic._base import PriorFreeClassifier, lee_liu_score

# Costs are the one that balances L and U, times these powers of 2.
_HIGHEST, _LOWEST = 1, -6
_SEARCH = SolverOptions(tol=1e-2, max_iter=30)  # for the hinge loss, whose solves take many rounds


def costed(labels: PULabels, cost: float) -> PULabels:
    """The labeled rows weigh ``cost`` times more, and all rows together as much as before."""
    factor = labels.total / (cost * labels.labeled + labels.unlabeled)
    return labels.reweighted(factor * (1 + (cost - 1) * labels.label))


@dataclass(kw_only=True, eq=False, repr=False)
class CostClassifier(PriorFreeClassifier):
    cost: float | str = "auto"

    __pufast_stored__: ClassVar[stored.Fields] = {"cost_": stored.POSITIVE}

    def _check_own_arguments(self) -> None:
        if check_auto("cost", self.cost) is not None:
            check_number("cost", self.cost, 1e-12, 1e12, "[]", also="'auto'")

    def _fitter(self, context: FitContext, rough: bool) -> Callable[[PULabels], Fit]:
        """Fits labeled against unlabeled rows under the weights of the labels that it is given."""
        raise NotImplementedError

    def _solve(self, context: FitContext, **per_row: Given) -> tuple[Fit, float]:
        labels, prior = context.labels, self._optional_prior(context)
        self.alpha_ = context.model.chosen_alpha(2 * min(labels.labeled, labels.unlabeled))
        if not isinstance(self.cost, str):
            self.cost_ = float(self.cost)
        elif prior is None:
            self.cost_ = self._search(context)
        else:  # the odds against a label where P(y=1 | x) is a half
            self.cost_ = 2 * prior * labels.population / labels.labeled - labels.censoring
        fit = self._fitter(context, rough=False)(costed(labels, self.cost_))
        return fit, 0.0 if prior is None else self._cut_at_prior(context, fit.scores(), prior)

    def _held_out(self, context: FitContext) -> Callable[[float], tuple[Array, Array]]:
        """For a cost, the held-out scores and a mask of the rows that have one."""
        labels, fit = context.labels, self._fitter(context, rough=True)
        folds = [] if context.model.holds_out else list(context.folds())

        def own_scores(cost: float) -> tuple[Array, Array]:
            held = fit(costed(labels, cost)).held_out
            context.report.failure = None
            return held.scores, held.mask > 0

        def refitted_scores(cost: float) -> tuple[Array, Array]:
            total, count = context.backend.xp.zeros((2, len(labels.label)))
            for train, test in folds:
                total += test * fit(costed(labels.reweighted(train), cost)).scores()
                count += test
            return total, count > 0

        return own_scores if context.model.holds_out else refitted_scores

    def _search(self, context: FitContext) -> float:
        labels, held_out = context.labels, self._held_out(context)
        balanced = labels.unlabeled / labels.labeled
        sides = labels.label, 1 - labels.label

        @cache
        def merit(power: float) -> tuple[float, float]:
            scores, scored = held_out(balanced * 2**power)
            has_both = all(labels.weighted(side * scored).any() for side in sides)
            check_held_out(has_both, "cost cannot be chosen", cure="give cost or the prior")
            return round(lee_liu_score(labels.reweighted(scored), scores > 0), 9), -abs(power)

        # Under censoring a cost of 1 is right if no positive is hidden, and a lower one never is.
        lowest = min(-math.ceil(math.log2(balanced)), 0) if labels.censoring else _LOWEST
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

    def _fitter(self, context: FitContext, rough: bool) -> Callable[[PULabels], Fit]:
        learner = context.model.learner(self.alpha_, rough=rough)
        return lambda labels: learner.fit(labels.label, labels.weight)


@dataclass(kw_only=True, eq=False, repr=False)
class BiasedSVMClassifier(CostClassifier):
    """A support vector machine of labeled against unlabeled rows, with a cost for each side.

    Assumes that positives were labeled at random (Liu, Dai, Li, Lee and Yu 2003), and needs no
    prior. If one is given, that share is called positive. ``predict_proba`` is not a probability,
    and ``model`` must be "linear" or "rbf".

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
        self._refuse_without_coefficients(
            "the hinge loss has no curvature", "use WeightedLogisticClassifier"
        )

    def _fitter(self, context: FitContext, rough: bool) -> Callable[[PULabels], Fit]:
        feature_map = context.model.feature_map
        design, penalty = feature_map.design, self.alpha_ * feature_map.penalty[None]
        theta = np.zeros_like(penalty)
        solver, report = (_SEARCH, None) if rough else (context.options.solver, context.report)
        # The search's many rough solves end after a few steps, too few to repay a wide Hessian.
        directions = ConjugateGradients() if rough and theta.size > WIDE else None

        def fit(labels: PULabels) -> Fit:
            # The hinge is the double hinge plus the ramp, here a term whose multiplier stays at 1.
            mix = (1 / labels.total, 0.0, 1 / labels.total)
            ramp = Constraint(RowObjective("ramp", mix), low=1, high=1, multiplier=1)
            objective, share = RowObjective("double-hinge", mix), labels.labeled / labels.total
            label, weight = labels.label, labels.weight
            problem = Problem(design, objective, label, weight, penalty, share, constraint=ramp)
            theta[:] = minimize(problem, theta.copy(), solver, report, directions).theta
            return CoefficientFit(feature_map, theta[0].copy())

        return fit

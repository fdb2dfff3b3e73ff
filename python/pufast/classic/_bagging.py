"""PU bagging."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import ClassVar

import numpy as np
from scipy.special import expit, logit
from sklearn.base import BaseEstimator

from pufast._data import stored
from pufast._data.folds import group_numbers
from pufast._data.params import check_count
from pufast._fit.context import FitContext
from pufast._models.base import Fit, log_loss
from pufast._models.coefficients import CoefficientFit, risk_problem
from pufast._models.outside import OutsideFit, mean_margins
from pufast._solvers.newton import minimizing_alike
from pufast._solvers.problem import Problem
from pufast._solvers.steps import run
from pufast._utils.typing import Array, Floats, Given
from pufast.classic._base import PriorFreeClassifier, lee_liu_cut

_TURNS = 5  # each unit sits out one bag in this many
_LARGE_BAG = 0.3  # of the rows; about what one more problem adds to a shared pass

Bag = tuple[Floats, Array]
"""On the host: the rows' weights, equal in sum on L and U, and a mask of the rows left out."""


def _units(context: FitContext) -> Array:
    """A number for each row, shared by a group or else by copies of a row, in no order of theirs.

    A unit is in a bag or out of it as a whole, so that no copy can vouch for another.
    """
    if context.groups is not None:
        return group_numbers(context.groups)
    design = context.model.feature_map.design
    key = context.backend.to_host(design.scores(context.rng.normal(size=len(design.scale) + 1)))
    order = np.argsort(key)
    units = np.zeros(len(key), np.intp)
    units[order[1:]] = np.cumsum(np.diff(key[order]) > 1e-12 * np.ptp(key))
    return units


def bags(context: FitContext, count: int, max_samples: int | None) -> Iterator[Bag]:
    labels, rng, units = context.labels, context.rng, _units(context)
    sides = [context.backend.to_host(labels.weighted(s)) for s in (labels.label, 1 - labels.label)]
    labeled, unlabeled = (np.bincount(units, side) for side in sides)
    kind = (labeled > 0) + 2 * (unlabeled > 0)
    kinds = [some for each in (1, 2, 3) if len(some := np.flatnonzero(kind == each)) > 1]
    size = max_samples or max(1, round(labels.labeled * labels.rows_per_weight))
    turn = np.full(len(kind), -1)
    for bag in range(count):
        if bag % _TURNS == 0:
            for some in kinds:
                turn[rng.permutation(some)] = (rng.integers(_TURNS) + np.arange(len(some))) % _TURNS
        allowed = turn != bag % _TURNS
        edges = np.cumsum(unlabeled * allowed)
        drawn = np.searchsorted(edges, np.sort(rng.random(size)) * edges[-1], "right")
        times = np.bincount(drawn, minlength=len(kind))
        weight = sides[1] * (times / np.where(times, unlabeled, 1))[units] / size
        weight += sides[0] * allowed[units] / (labeled @ allowed)
        yield weight * labels.labeled, ((times == 0) & (labeled * allowed == 0))[units]


@dataclass(frozen=True)
class MeanClassifier:
    """The mean probability of several fitted classifiers."""

    estimators_: tuple[BaseEstimator, ...]

    def predict_proba(self, X: Given) -> Floats:
        total = sum(each.predict_proba(X) for each in self.estimators_)
        return np.asarray(total / len(self.estimators_))

    def decision_function(self, X: Given) -> Floats | None:
        """Only to order the rows whose mean probability has rounded to 0 or 1."""
        return mean_margins(self.estimators_, X)


class _OutOfBag:
    """Each row's mean value over the bags that leave it out."""

    def __init__(self, size: int) -> None:
        self._total, self.count = np.zeros((2, size))

    def add(self, values: Floats, out: Array) -> None:
        self._total += out * values
        self.count += out

    def mean(self) -> Floats:
        return self._total / np.maximum(self.count, 1)


def _mean_of_coefficients(
    context: FitContext, drawn: Iterator[Bag], alpha: float
) -> tuple[Fit, Floats, Array]:
    """The mean fit, the out-of-bag log-odds, and a mask of the rows that have them."""
    backend, label, features = context.backend, context.labels.label, context.model.feature_map

    def problem(weight: Floats) -> Problem:
        """A large bag shares the table's passes. A small one is quicker on a copy of its rows."""
        rows, weight = backend.to_device(np.flatnonzero(weight)), backend.to_device(weight)
        if len(rows) > _LARGE_BAG * len(label):
            return risk_problem(features, log_loss(label, weight), alpha)
        in_bag = replace(features, design=features.design.take(rows))
        return risk_problem(in_bag, log_loss(label[rows], weight[rows]), alpha)

    thetas, out_of_bag = [np.zeros(len(features.penalty))], _OutOfBag(len(label))
    while some := list(islice(drawn, _TURNS)):
        problems, solver = [problem(weight) for weight, _ in some], context.options.solver
        found = run(minimizing_alike(problems, thetas[-1][None], solver, context.report))[:, 0]
        for scores, (_, out) in zip(features.design.scores_of_each(found), some, strict=True):
            out_of_bag.add(backend.to_host(scores), out)
        thetas.extend(found)
    fit = CoefficientFit(features, np.mean(thetas[1:], axis=0))
    return fit, out_of_bag.mean(), out_of_bag.count > 0


def _mean_of_probabilities(context: FitContext, drawn: Iterable[Bag]) -> tuple[Fit, Floats, Array]:
    """The same for the user's ``estimator``, whose log-odds may be infinite."""
    backend, label = context.backend, context.labels.label
    members, out_of_bag = [], _OutOfBag(len(label))
    for weight, out in drawn:
        fit = context.model.learner().fit(label, backend.to_device(weight))
        members.append(fit.decision().attributes(1.0)["estimator_"])
        out_of_bag.add(expit(backend.to_host(fit.scores())), out)
    assert isinstance(fit, OutsideFit)
    function = replace(fit.model, estimator=MeanClassifier(tuple(members)))
    mean = replace(fit, model=function)
    return mean, logit(out_of_bag.mean().clip(1e-15, 1 - 1e-15)), out_of_bag.count > 0


@dataclass(kw_only=True, eq=False, repr=False)
class BaggingPUClassifier(PriorFreeClassifier):
    """Average many fits of the labeled rows against small random draws of the unlabeled.

    Assumes that positives were labeled at random (Mordelet and Vert 2014), and needs no prior. Each
    bag leaves out a fifth of the labeled rows, so that they have out-of-bag scores too. The cut has
    the best Lee and Liu score out of bag; or, if a prior is given, calls that share positive.
    ``predict_proba`` is not a probability. For trees, give ``estimator``.

    Parameters
    ----------
    n_estimators : int, default=50
        The number of bags, at least 5.
    max_samples : int, optional
        The unlabeled rows in each. By default, as many as there are labeled rows.
    estimator : classifier, optional
        Any scikit-learn classifier, such as a decision tree, in place of ``model``.
    (shared parameters)

    Attributes
    ----------
    oob_decision_function_ : array of shape (n_rows,)
        ``decision_function`` of each training row, by the bags that hold no copy of it and no row
        of its group; by all bags if there is none such, as for the only labeled row.
    threshold_ : float
        The cut, which both have already subtracted. ``prior_`` is None unless a prior was given or
        its method named.
    estimator_ : object
        If ``estimator`` was given, its fits are this object's ``estimators_``.
    (shared attributes)

    Examples
    --------
    >>> from pufast.classic import BaggingPUClassifier
    >>> X, y = [[-2], [-1], [-1], [1], [2], [2]], [0, 0, 0, 0, 1, 1]
    >>> BaggingPUClassifier(prior=0.5, random_state=0).fit(X, y).predict(X)
    array([0, 0, 0, 1, 1, 1])
    """

    n_estimators: int = 50
    max_samples: int | None = None
    estimator: BaseEstimator | None = None

    __pufast_stored__: ClassVar[stored.Fields] = {
        "threshold_": stored.Number(),
        "oob_decision_function_": stored.Array("rows"),
    }

    def _check_own_arguments(self) -> None:
        check_count("n_estimators", self.n_estimators, least=_TURNS)
        if self.max_samples is not None:
            check_count("max_samples", self.max_samples)
        if self.estimator is not None:
            self._warn_unused(("standardize",), "beside estimator")
        self._refuse_without_coefficients(
            "that model is already made of many fits",
            "use that model with another classifier, or give estimator=DecisionTreeClassifier()",
        )

    def _solve(self, context: FitContext, **per_row: Given) -> tuple[Fit, float]:
        backend, model, prior = context.backend, context.model, self._optional_prior(context)
        self.alpha_ = model.chosen_alpha(2 * context.labels.labeled)
        drawn = bags(context, self.n_estimators, self.max_samples)
        if model.has_coefficients:
            fit, out_of_bag, scored = _mean_of_coefficients(context, drawn, self.alpha_)
        else:
            fit, out_of_bag, scored = _mean_of_probabilities(context, drawn)
        scores = fit.scores()
        held = backend.xp.where(backend.to_device(scored), backend.to_device(out_of_bag), scores)
        if prior is None:
            self.threshold_ = lee_liu_cut(context, held)
        else:
            trusted = held if model.memorizes else scores
            self.threshold_ = self._cut_at_prior(context, trusted, prior)
        sign = 1.0 if context.classes.positive else -1.0
        self.oob_decision_function_ = sign * (backend.to_host(held) - self.threshold_)
        return fit, self.threshold_

"""PU bagging."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, logit

from pufast._data import stored
from pufast._data.folds import group_numbers
from pufast._data.params import check_count
from pufast._fit.context import FitContext
from pufast._models.base import Fit
from pufast._models.coefficients import CoefficientFit, LogisticLearner
from pufast._models.outside import mean_margins
from pufast._utils.typing import Array, Floats
from pufast.classic._base import PriorFreeClassifier, lee_liu_cut

_TURNS = 5  # each unit sits out one bag in this many


def _units(context: FitContext) -> Any:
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


def bags(context: FitContext, count: int, max_samples: int | None) -> Iterator[tuple[Floats, Any]]:
    """On the host, each bag's row weights, equal in sum on L and U; and a mask of the rows out."""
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

    estimators_: tuple[Any, ...]

    def predict_proba(self, X: Any) -> Any:
        return sum(each.predict_proba(X) for each in self.estimators_) / len(self.estimators_)

    def decision_function(self, X: Any) -> Floats | None:
        """Only to order the rows whose mean probability has rounded to 0 or 1."""
        return mean_margins(self.estimators_, X)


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
    estimator: Any = None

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
        self._refuse_trees("those are boosted", "give estimator=DecisionTreeClassifier()")

    def _fit_bag(self, context: FitContext, weight: Floats) -> Any:
        backend, label = context.backend, context.labels.label
        if self.estimator is not None:
            return context.model.learner().fit(label, backend.to_device(weight))
        rows = backend.to_device(np.flatnonzero(weight))
        feature_map = replace(
            context.model.feature_map, design=context.model.feature_map.design.take(rows)
        )
        learner = LogisticLearner(feature_map, self.alpha_, context.options.solver, context.report)
        return CoefficientFit(
            context.model.feature_map,
            learner.fit(label[rows], backend.to_device(weight)[rows]).theta,
        )

    def _solve(self, context: FitContext, **per_row: Any) -> tuple[Fit, float]:
        backend, prior, outside = (
            context.backend,
            self._optional_prior(context),
            self.estimator is not None,
        )
        self.alpha_ = context.model.chosen_alpha(2 * context.labels.labeled)
        total, count = np.zeros((2, len(context.labels.label)))
        members = []
        for weight, out in bags(context, self.n_estimators, self.max_samples):
            fit = self._fit_bag(context, weight)
            members.append(fit.model.estimator if outside else fit.theta)
            z = backend.to_host(fit.scores())
            total += out * (expit(z) if outside else z)  # a tree's log-odds may be infinite
            count += out
        mean = total / np.maximum(count, 1)
        if outside:
            fit = replace(fit, model=replace(fit.model, estimator=MeanClassifier(tuple(members))))
            mean = logit(mean.clip(1e-15, 1 - 1e-15))
        else:
            fit = CoefficientFit(context.model.feature_map, np.mean(members, axis=0))
        scores = fit.scores()
        held: Array = backend.xp.where(
            backend.to_device(count > 0), backend.to_device(mean), scores
        )
        if prior is None:
            self.threshold_ = lee_liu_cut(context, held)
        else:
            self.threshold_ = self._cut_at_prior(context, held if outside else scores, prior)
        sign = 1.0 if context.classes.positive else -1.0
        self.oob_decision_function_ = sign * (backend.to_host(held) - self.threshold_)
        return fit, self.threshold_

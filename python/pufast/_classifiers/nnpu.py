"""Non-negative PU learning."""

from dataclasses import dataclass, replace
from typing import Any

from pufast._classifiers.risk import Risk, RiskClassifier, minimize_unbiased, unbiased_problem
from pufast._data.params import check_count, check_number
from pufast._fit.context import FitContext
from pufast._models.learners import CoefficientFit, Fit
from pufast._solvers.minibatch import Schedule, descend
from pufast._solvers.newton import minimize
from pufast._solvers.problem import Constraint, Point, Problem
from pufast._utils.typing import Floats

_RAISES, _RAISE = 4, 10**0.5
# Separable classes put N a little below 0 by chance, and there more penalty does harm.
_FAR_BELOW = 0.5


@dataclass(kw_only=True, eq=False, repr=False)
class NNPUClassifier(RiskClassifier):
    """Minimise the unbiased PU risk, with its estimate N of the negatives' loss kept from below 0.

    Assumes that positives were labeled at random (Kiryo et al. 2017). In full batch and with a
    convex loss the result is the exact optimum. N far below 0 is the sign of too weak a penalty, so
    ``alpha="auto"`` first raises alpha, up to a hundredfold, until the unbiased optimum has
    N ≥ -prior / 2.

    Parameters
    ----------
    loss : {"logistic", "squared", "double-hinge", "sigmoid", "ramp"}, default="logistic"
        As in `UPUClassifier`.
    batch_size : int, optional
        Descend by Adam in minibatches of this size, for at most ``max_iter`` epochs. Not for trees.
    beta : float, default=0
        A minibatch with N < -beta takes the correction step, which raises N. Where a batch holds
        under 32 positives, N is a running mean over enough batches to hold that many.
    discount : float, default=1
        The correction step descends on -discount * N.
    learning_rate : float, default=0.05
        Adam's first rate. Each epoch that does not lower the risk halves it.
    (shared parameters)

    Attributes
    ----------
    risk_ : float
        The clipped training risk, without the penalty.
    (shared attributes)

    Examples
    --------
    >>> from pufast import NNPUClassifier
    >>> X, y = [[-2], [-1], [-1], [1], [2], [2]], [0, 0, 0, 0, 1, 1]
    >>> NNPUClassifier(prior=0.5).fit(X, y).predict(X)
    array([0, 0, 0, 1, 1, 1])
    """

    batch_size: int | None = None
    beta: float = 0.0
    discount: float = 1.0
    learning_rate: float = 0.05

    def _check_own_arguments(self) -> None:
        super()._check_own_arguments()
        check_number("beta", self.beta, ends="[)")
        check_number("discount", self.discount, 0, 1, "[]")
        check_number("learning_rate", self.learning_rate, 0, 1e6)
        if self.batch_size is None:
            self._warn_unused(("beta", "discount", "learning_rate"), "without batch_size")
        else:
            check_count("batch_size", self.batch_size, least=2)
            if self.model == "trees":
                raise ValueError(
                    "Trees are grown on all rows at once, so model='trees' takes no batch_size. "
                    "Leave it at None, or choose model='linear' or 'rbf'."
                )

    def _unbiased_optimum(self, context: FitContext, prior: float) -> tuple[Problem, Point]:
        """With the automatic alpha, this raises ``alpha_`` while N is far below 0 there."""
        start, raises_left = None, _RAISES if self.alpha == "auto" else 0
        while True:
            problem = unbiased_problem(context, context.sample, self.loss, prior, self.alpha_)
            context.control.failure = None  # only the last of these solves counts
            point = minimize_unbiased(context, problem, start)
            if (
                not raises_left
                or context.sample.risks(point.parts, prior)[1] >= -_FAR_BELOW * prior
            ):
                return problem, point
            start, raises_left, self.alpha_ = point.theta, raises_left - 1, self.alpha_ * _RAISE

    def _full_batch(self, context: FitContext, prior: float) -> Point:
        sample = context.sample
        problem, point = self._unbiased_optimum(context, prior)
        if sample.risks(point.parts, prior)[1] >= 0:
            return point
        clip = Constraint(sample.negative_risk(self.loss, prior), 0, 1, 0, 0.5, 1 / prior)
        problem = replace(
            problem, objective=sample.positive_risk(self.loss, prior), constraint=clip
        )
        context.control.failure = None
        return minimize(problem, point.theta, context.control)

    def _minibatches(self, context: FitContext, prior: float, size: int) -> Floats:
        if self.alpha == "auto":
            self._unbiased_optimum(context, prior)
        design, penalty = (
            context.feature_map.design,
            self.alpha_ * context.feature_map.penalty[None],
        )
        schedule = Schedule(size, self.beta, self.discount, self.learning_rate)
        return descend(
            design,
            context.sample,
            self.loss,
            prior,
            penalty,
            schedule,
            context.rng,
            context.control,
        )

    def _solve(self, context: FitContext, **per_row: Any) -> tuple[Fit, float]:
        prior, parts = self._begin(context), None
        if context.settings.trees:
            risk = Risk.unbiased(context.sample, self.loss, prior)
            fit: Fit = risk.grow(context, self.alpha_, non_negative=True)
        elif self.batch_size is None:
            point = self._full_batch(context, prior)
            fit, parts = CoefficientFit(context.feature_map, point.theta[0]), point.parts
        else:
            fit = CoefficientFit(
                context.feature_map, self._minibatches(context, prior, self.batch_size)[0]
            )
        positive, negative = self._conclude(context, fit, parts, prior)
        self.risk_ = positive + max(negative, 0.0)
        return fit, 0.0

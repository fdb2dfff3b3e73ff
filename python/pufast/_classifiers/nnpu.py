"""Non-negative PU learning."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pufast._backend.objectives import CONVEX_LOSSES
from pufast._classifiers.risk import RiskClassifier, effective_rows
from pufast._data import stored
from pufast._data.params import check_count, check_number
from pufast._fit.context import FitContext
from pufast._fit.options import model_named
from pufast._models.base import Fit, Risk
from pufast._models.coefficients import CoefficientFit
from pufast._solvers.minibatch import Schedule, descend
from pufast._solvers.steps import Steps, run
from pufast._utils.typing import Given
from pufast._utils.warn import warn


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
        Descend by Adam in minibatches of this size, for at most ``max_iter`` epochs. Only for
        the linear and kernel models. The sigmoid and ramp losses start from a rough fit to
        all rows, and undo each epoch that raises the risk.
    beta : float, default=0
        A minibatch with N < -beta takes the correction step, which raises N. Where a batch holds
        under 32 positives, N is a running mean over enough batches to hold that many.
    discount : float, default=1
        The correction step descends on -discount * N.
    learning_rate : float, default=0.05
        Adam's first rate. Each epoch that does not lower the risk halves it. The rate of
        ``model="trees"`` is set in ``model_params``.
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

    __pufast_stored__: ClassVar[stored.Fields] = {"risk_": stored.Number()}

    def _check_own_arguments(self) -> None:
        super()._check_own_arguments()
        check_number("beta", self.beta, ends="[)")
        check_number("discount", self.discount, 0, 1, "[]")
        check_number("learning_rate", self.learning_rate, 0, 1e6)
        if self.batch_size is None:
            self._warn_of_minibatch_arguments()
        else:
            check_count("batch_size", self.batch_size, least=2)
            self._require_coefficients(
                "Trees are grown on all rows at once, so {model} takes no batch_size. "
                "Leave it at None, or choose model='linear' or 'rbf'."
            )

    def _warn_of_minibatch_arguments(self) -> None:
        names: tuple[str, ...] = ("beta", "discount", "learning_rate")
        if self.model == "trees" and self.learning_rate != NNPUClassifier.learning_rate:
            names = ("beta", "discount")
            warn(
                "learning_rate has no effect with model='trees'. To set the trees' own rate, give "
                f"model_params={{'learning_rate': {self.learning_rate:g}}}."
            )
        batched = model_named(self.model).has_coefficients
        self._warn_unused(names, "without batch_size" if batched else f"with model={self.model!r}")

    def _in_minibatches(self, context: FitContext, prior: float, size: int) -> Fit:
        model = context.coefficient_model
        if self.alpha == "auto":
            _, self.alpha_ = run(model.unbiased_optimum(self.loss, prior, self.alpha_))
        features = model.feature_map
        start = np.zeros((1, len(features.penalty)))
        if self.loss not in CONVEX_LOSSES:
            # From zero, Adam runs onto the plateau where every row has the commoner class.
            safe = model.auto_alpha(effective_rows(context.labels.labeled, prior))
            risk = Risk.unbiased(context.labels, self.loss, prior)
            start = model.solve(model.problem(risk, max(self.alpha_, safe)), rough=True).theta
        theta = descend(
            features.design,
            context.labels,
            self.loss,
            prior,
            self.alpha_ * features.penalty[None],
            start,
            Schedule(size, self.beta, self.discount, self.learning_rate),
            context.rng,
            context.options.solver,
            context.report,
        )
        return CoefficientFit(features, theta[0])

    def _solving(self, context: FitContext, **per_row: Given) -> Steps[tuple[Fit, float]]:
        prior = self._begin(context)
        if self.batch_size is None:
            solve = context.model.minimizing_non_negative(self.loss, prior, self.alpha_)
            fit, self.alpha_ = yield from solve
        else:
            fit = self._in_minibatches(context, prior, self.batch_size)
        positive, negative = self._conclude(context, fit, prior)
        self.risk_ = positive + max(negative, 0.0)
        return fit, 0.0

"""Unbiased PU learning."""

from dataclasses import dataclass
from typing import ClassVar

from pufast._classifiers.risk import RiskClassifier
from pufast._data import stored
from pufast._fit.context import FitContext
from pufast._models.base import Fit, Risk
from pufast._solvers.steps import Steps
from pufast._utils.typing import Given


@dataclass(kw_only=True, eq=False, repr=False)
class UPUClassifier(RiskClassifier):
    """Minimise an unbiased estimate of the risk that all true labels would give.

    Assumes that positives were labeled at random (du Plessis, Niu and Sugiyama 2014, 2015).

    Parameters
    ----------
    loss : {"logistic", "squared", "double-hinge", "sigmoid", "ramp"}, default="logistic"
        The first three are convex. The last three estimate no probability, so ``predict_proba``
        is a logistic function of their score, with a fitted slope.
    (shared parameters)

    Attributes
    ----------
    risk_ : float
        The training risk, without the penalty. Below 0 it is a sign of overfitting.
    (shared attributes)

    Examples
    --------
    >>> from pufast import UPUClassifier
    >>> X, y = [[-2], [-1], [-1], [1], [2], [2]], [0, 0, 0, 0, 1, 1]
    >>> UPUClassifier(prior=0.5).fit(X, y).predict(X)
    array([0, 0, 0, 1, 1, 1])
    """

    __pufast_stored__: ClassVar[stored.Fields] = {"risk_": stored.Number()}

    def _solving(self, context: FitContext, **per_row: Given) -> Steps[tuple[Fit, float]]:
        prior = self._begin(context)
        risk = Risk.unbiased(context.labels, self.loss, prior)
        fit = yield from context.model.minimizing(risk, self.alpha_)
        positive, negative = self._conclude(context, fit, prior)
        self.risk_ = positive + negative
        return fit, 0.0

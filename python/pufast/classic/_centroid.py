"""Loss decomposition and centroid estimation."""

import math
from dataclasses import dataclass, replace

from pufast._backend.objectives import CONVEX_LOSSES, RowObjective
from pufast._classifiers.risk import RiskClassifier
from pufast._data.params import check_choice, check_number
from pufast._fit.context import FitContext
from pufast._models.base import Fit, Risk
from pufast._models.coefficients import CoefficientFit
from pufast._solvers.problem import Constraint
from pufast._utils.typing import Given

_ROUNDS = 30
_LEAST_SPREAD = 0.01  # of the labeled rows' scores; the square root is rounded off below it


@dataclass(kw_only=True, eq=False, repr=False)
class CentroidClassifier(RiskClassifier):
    """Estimate the one term of the risk that needs labels, the centroid, and allow for its error.

    Assumes that positives were labeled at random (Gong, Shi, Liu, Zhang, Yang and Tao 2019). The
    risk splits into a part free of labels and one linear in the mean of y x. With that mean at its
    unbiased estimate this is `UPUClassifier`. Here it is at its worst within an ellipsoid around
    the estimate, which adds radius * prior * (the standard error of the labeled rows' mean score)
    to the risk. ``model`` must be "linear" or "rbf".

    Parameters
    ----------
    radius : float, default=1
        The size of the ellipsoid, in standard errors of the labeled rows' mean.
    loss : {"logistic", "squared", "double-hinge"}, default="logistic"
        The last is, but for a constant, the published upper bound on the hinge loss.
    (shared parameters)

    Attributes
    ----------
    (shared attributes)

    Examples
    --------
    >>> from pufast.classic import CentroidClassifier
    >>> X, y = [[-2], [-1], [-1], [1], [2], [2]], [0, 0, 0, 0, 1, 1]
    >>> CentroidClassifier(prior=0.5).fit(X, y).predict(X)
    array([0, 0, 0, 1, 1, 1])
    """

    radius: float = 1.0

    def _check_own_arguments(self) -> None:
        check_choice("loss", self.loss, CONVEX_LOSSES)
        check_number("radius", self.radius, 0, 100, "[]")
        self._require_coefficients(
            "CentroidClassifier needs a score that is linear in some features, so it has no "
            "{model}. Choose 'linear' or 'rbf', or use UPUClassifier."
        )

    def _solve(self, context: FitContext, **per_row: Given) -> tuple[Fit, float]:
        labels, prior = context.labels, self._begin(context)
        model = context.coefficient_model
        problem = model.problem(Risk.unbiased(labels, self.loss, prior), self.alpha_)
        theta = model.solve(problem).theta
        share = labels.weighted(labels.label) / labels.labeled
        price = self.radius * prior / math.sqrt(labels.labeled * labels.rows_per_weight)
        last = (math.inf, math.inf)
        for _ in range(_ROUNDS if price else 0):
            z = model.feature_map.design.scores(theta[0])
            mean = float((share * z).sum())
            spread = max(math.sqrt(float((share * (z - mean) ** 2).sum())), _LEAST_SPREAD)
            if math.dist(last, (mean, spread)) < math.sqrt(self.tol):
                break
            last = mean, spread
            # The spread lies below mean (z - mean)² / (2 spread) + spread / 2, and touches it here.
            each = price / (spread * labels.labeled)
            bound = RowObjective("squared", (each * (1 + mean), each * (1 - mean), 0.0))
            term = Constraint(bound, low=1, high=1, multiplier=1)
            context.report.failure = None
            theta = model.solve(replace(problem, constraint=term), theta).theta
        fit = CoefficientFit(model.feature_map, theta[0])
        self._calibrate(context, fit, labels, prior)
        return fit, 0.0

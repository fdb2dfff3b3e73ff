"""PNU classification."""

from collections.abc import Iterator
from dataclasses import dataclass

from pufast._backend.objectives import RowObjective
from pufast._classifiers.risk import RiskClassifier, linear_link
from pufast._data.pu_labels import PULabels
from pufast._fit.context import FitContext
from pufast._models.base import Fit, Risk
from pufast._models.coefficients import CoefficientFit
from pufast._utils.links import sigmoid
from pufast._utils.typing import Array, Floats, Given
from pufast.pnu._base import WithNegatives
from pufast.pnu._sides import Sides


def mixed_risk(sides: Sides, loss: str, prior: float, eta: float, censoring: bool) -> Risk:
    """(1 - eta) PN + eta PU; or for eta < 0, the risk of minus the score with classes exchanged."""
    if eta < 0:
        return mixed_risk(sides.swapped(), loss, 1 - prior, -eta, censoring)
    labeled, _, population = sides.sizes
    _, negative, everyone = sides.shares()
    label, each = (sides.positive > 0).astype(float), prior / labeled
    flipped = eta * (censoring / population - each) if eta else 0.0
    others = (1 - label) * ((1 - eta) * (1 - prior) * negative + eta * everyone)
    objective = RowObjective(loss, (each, flipped, each))
    return Risk(objective, label, sides.positive + others / each, prior)


@dataclass(kw_only=True, eq=False, repr=False)
class PNUClassifier(WithNegatives, RiskClassifier):
    """Mix the supervised risk of the known rows with the PU risk, or with its mirror image NU.

    Assumes that the known positives and the known negatives are each a random sample of their
    class (Sakai, du Plessis, Niu and Sugiyama 2017). With no known negative it is `UPUClassifier`.

    ``prior`` may also be "energy", the energy-distance estimate. "auto" takes that from 30 known
    rows of each class.

    Parameters
    ----------
    eta : float in [-1, 1] or "auto", default="auto"
        The risk is (1 - |eta|) PN + |eta| PU, with NU in place of PU where eta < 0. "auto" takes
        the least held-out Brier score; or, with under 10 known rows of a class, the mix that varies
        least. Trees take no eta below 0.
    loss : {"logistic", "squared", "double-hinge", "sigmoid", "ramp"}, default="logistic"
        As in `UPUClassifier`.
    (shared parameters)

    Attributes
    ----------
    eta_ : float
        The value used.
    (shared attributes)

    Examples
    --------
    >>> from pufast.pnu import PNUClassifier
    >>> X, y = [[-2], [-1], [-1], [1], [2], [2]], [0, 0, 0, 0, 1, 1]
    >>> known = [False, True, False, False, False, False]
    >>> PNUClassifier(prior=0.5).fit(X, y, known_negative=known).predict(X)
    array([0, 0, 0, 1, 1, 1])
    """

    def _check_own_arguments(self) -> None:
        super()._check_own_arguments()
        if not isinstance(self.eta, str) and self.eta < 0:
            self._require_coefficients(
                f"{{model}} takes no eta below 0, but eta={self.eta:g}. Give one in [0, 1], or "
                "choose model='linear' or 'rbf'."
            )

    def _solve(self, context: FitContext, **per_row: Given) -> tuple[Fit, float]:
        sides = self._read_sides(context, per_row.get("known_negative"))
        etas = self._candidates(context, sides)
        if context.model.holds_out:
            allowed = sorted({max(eta, 0.0) for eta in etas})
            self.eta_, fit = self._best_held_out(context, sides, allowed)
        else:
            self.eta_ = self._best_eta(
                context, sides, etas, lambda rows: self._path(context, rows, etas), self._brier
            )
            fit = self._with_coefficients(context, sides, self.eta_)
        self.alpha_ = self._alpha(context, sides, self.eta_)
        self._calibrate(context, fit, self._calibration_rows(context, sides), self.prior_)
        return fit, 0.0

    def _alpha(self, context: FitContext, sides: Sides, eta: float) -> float:
        return self._alpha_for(context, sides.effective_rows(self.prior_, eta))

    def _risk(self, context: FitContext, sides: Sides, eta: float) -> Risk:
        return mixed_risk(sides, self.loss, self.prior_, eta, context.labels.censoring)

    def _with_coefficients(
        self,
        context: FitContext,
        sides: Sides,
        eta: float,
        start: Floats | None = None,
        rough: bool = False,
    ) -> CoefficientFit:
        model, sign = context.coefficient_model, -1.0 if eta < 0 else 1.0
        problem = model.problem(self._risk(context, sides, eta), self._alpha(context, sides, eta))
        point = model.solve(problem, None if start is None else sign * start[None], rough=rough)
        return CoefficientFit(model.feature_map, sign * point.theta[0])

    def _path(self, context: FitContext, sides: Sides, etas: list[float]) -> Iterator[Array]:
        start = None
        for eta in etas:
            fit = self._with_coefficients(context, sides, eta, start, rough=True)
            start = fit.theta
            yield fit.scores()

    def _best_held_out(
        self, context: FitContext, sides: Sides, etas: list[float]
    ) -> tuple[float, Fit]:
        """For a model whose every fit comes with its own held-out scores."""

        def trial(eta: float) -> tuple[float, float, Fit, str | None]:
            context.report.failure = None
            risk, alpha = self._risk(context, sides, eta), self._alpha(context, sides, eta)
            fit = context.model.minimize(risk, alpha)
            error = self._brier(context, sides.within(fit.held_out.mask), fit.held_out.scores)
            return error, eta, fit, context.report.failure

        _, eta, fit, context.report.failure = min(map(trial, etas), key=lambda found: found[0])
        return eta, fit

    def _brier(self, context: FitContext, sides: Sides, z: Array) -> float:
        """An unbiased estimate of Brier's score, by the one mix that suits every candidate."""
        xp, prior = context.backend.xp, self.prior_
        p = sigmoid(xp, z) if self.loss == "logistic" else linear_link(xp, z)
        if (eta := sides.steadiest_eta(prior)) < 0:
            sides, p, prior, eta = sides.swapped(), 1 - p, 1 - prior, -eta
        positive, negative, everyone = sides.shares()
        as_negative = (1 - eta) * (1 - prior) * negative + eta * (everyone - prior * positive)
        return float((prior * positive * (1 - p) ** 2 + as_negative * p**2).sum())

    def _calibration_rows(self, context: FitContext, sides: Sides) -> PULabels:
        """The slope is fitted on L and M. With no M, the two known samples stand in for it."""
        labels = context.labels
        if labels.censoring:
            return labels
        if sides.sizes[2]:
            return PULabels(labels.label, sides.positive + sides.population, censoring=False)
        return PULabels(labels.label, sides.mixture(self.prior_), censoring=True)

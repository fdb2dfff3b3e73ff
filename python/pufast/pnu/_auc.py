"""PU-AUC and PNU-AUC optimisation."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pufast._data import stored
from pufast._data.ranking import cut_at_share, roc_auc
from pufast._fit.context import FitContext
from pufast._models.base import Fit
from pufast._models.coefficients import CoefficientFit
from pufast._solvers.design import column_sums
from pufast._solvers.moments import Quadratic
from pufast._solvers.options import ROUGH, SolverOptions, SolverReport
from pufast._utils.typing import Array, Floats, Given
from pufast._utils.warn import warn
from pufast.pnu._base import WithNegatives
from pufast.pnu._sides import Sides

_L, _Q, _M = range(3)


def pair_weights(prior: float, eta: float) -> dict[tuple[int, int], float]:
    """The risk, as a mix of mean losses over pairs whose first row should outrank their second."""
    if eta >= 0:
        return {
            (_L, _Q): 1 - eta,
            (_L, _M): eta / (1 - prior),
            (_L, _L): -eta * prior / (1 - prior),
        }
    return {(_L, _Q): 1 + eta, (_M, _Q): -eta / prior, (_Q, _Q): eta * (1 - prior) / prior}


def pair_risk(
    context: FitContext, sides: Sides, prior: float, eta: float
) -> tuple[Quadratic, Floats]:
    """H and h, for which the mix of (z - z' - 1)² / 4 is w'Hw / 2 - h'w and a constant."""
    design, shares = context.model.feature_map.design, sides.shares()
    means = np.array([column_sums(design, share) for share in shares])
    squares, linear, coupling = np.zeros(3), np.zeros(3), np.zeros((3, 3))
    for (upper, lower), weight in pair_weights(prior, eta).items():
        if upper == lower:  # no row is paired with itself
            count = sides.sizes[upper] * sides.rows_per_weight
            weight *= count / (count - 1) if count >= 2 else 1.0
        for side, other, sign in ((upper, lower, 1), (lower, upper, -1)):
            squares[side] += weight / 2
            coupling[side, other] -= weight / 2
            linear[side] += sign * weight / 2
    terms = [float(factor) * share for factor, share in zip(squares, shares, strict=True)]
    return Quadratic(design, terms[_L] + terms[_Q] + terms[_M], means, coupling), linear @ means


@dataclass(kw_only=True, eq=False, repr=False)
class AUCClassifier(WithNegatives):
    """Learn the ranking with the best AUC, and call the top share positive.

    Minimises an unbiased estimate of the squared loss over pairs of a positive and a negative
    (Sakai, Niu and Sugiyama 2018): PU-AUC, or with known negatives PNU-AUC. No pair is formed.
    Assumes that the known rows are random samples of their classes. ``predict_proba`` is not a
    probability, and ``model`` must be "linear" or "rbf".

    On a small sample that estimate may have no minimum. Then alpha is raised until half of it
    would give one, with a warning if alpha was given. ``prior`` is as in `PNUClassifier`.

    Parameters
    ----------
    eta : float in [-1, 1] or "auto", default="auto"
        As in `PNUClassifier`, but chosen by the held-out AUC.
    (shared parameters)

    Attributes
    ----------
    eta_ : float
        The value used.
    threshold_ : float
        The cut, which ``decision_function`` has already subtracted.
    (shared attributes)

    Examples
    --------
    >>> from pufast.pnu import AUCClassifier
    >>> X, y = [[-2], [-1], [-1], [1], [2], [2]], [0, 0, 0, 0, 1, 1]
    >>> AUCClassifier(prior=0.5).fit(X, y).predict(X)
    array([0, 0, 0, 1, 1, 1])
    """

    __pufast_stored__: ClassVar[stored.Fields] = {"threshold_": stored.Number()}

    def _check_own_arguments(self) -> None:
        super()._check_own_arguments()
        self._require_coefficients(
            "AUCClassifier solves for coefficients, so it has no {model}. Choose "
            "'linear' or 'rbf', or use PNUClassifier."
        )

    def _solve(self, context: FitContext, **per_row: Given) -> tuple[Fit, float]:
        sides = self._read_sides(context, per_row.get("known_negative"))
        etas = self._candidates(context, sides)

        def scores(rows: Sides) -> Iterator[Array]:
            for eta in etas:
                fit, _ = self._minimum(context, rows, eta, ROUGH, SolverReport())
                yield fit.scores()

        self.eta_ = self._best_eta(context, sides, etas, scores, self._misranked)
        fit, self.alpha_ = self._minimum(
            context, sides, self.eta_, context.options.solver, context.report
        )
        if not isinstance(self.alpha, str) and self.alpha_ != self.alpha:
            warn(
                f"At alpha={self.alpha:g} the AUC risk of this sample has no minimum, so alpha was "
                f"raised to {self.alpha_:.3g}. Give at least that, or check the prior."
            )
        population = sides.shares()[_M] if sides.sizes[_M] else sides.mixture(self.prior_)
        self.calibrated_ = False
        self.threshold_ = cut_at_share(context.backend, fit.scores(), population, self.prior_)
        return fit, self.threshold_

    def _minimum(
        self,
        context: FitContext,
        sides: Sides,
        eta: float,
        solver: SolverOptions,
        report: SolverReport,
    ) -> tuple[CoefficientFit, float]:
        """The fit, and the alpha that it needed."""
        quadratic, right = pair_risk(context, sides, self.prior_, eta)
        model, rows = context.model, sides.effective_rows(self.prior_, eta)
        shape, alpha = model.feature_map.penalty[:-1], model.chosen_alpha(rows)
        margin = 0.5 if isinstance(self.alpha, str) else 1.0
        while True:
            if quadratic.is_definite(margin * alpha * shape):
                coef = quadratic.solve(alpha * shape, right, solver, report)
                if coef is not None:
                    return CoefficientFit(model.feature_map, np.append(coef, 0.0)), alpha
            alpha, margin = max(2 * alpha, model.auto_alpha(rows)), 0.5

    def _misranked(self, context: FitContext, sides: Sides, z: Array) -> float:
        """Minus an unbiased estimate of the AUC, by the one mix that suits every candidate."""
        pairs = pair_weights(self.prior_, sides.steadiest_eta(self.prior_))
        return -sum(
            weight * roc_auc(context.backend.xp, z, sides.weights[upper], sides.weights[lower])
            for (upper, lower), weight in pairs.items()
        )

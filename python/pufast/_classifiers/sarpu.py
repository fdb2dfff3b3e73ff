"""PU learning when the chance of being labeled depends on a row's attributes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pufast._backend import deliver
from pufast._classifiers.auto.coefficients import fit_coefficients
from pufast._classifiers.base import PUClassifier
from pufast._classifiers.free_fit import explains_labels
from pufast._classifiers.risk import effective_rows
from pufast._data import stored
from pufast._data.arrays import as_vector_or_constant, check_propensity
from pufast._data.glimpse import scored_rows
from pufast._data.params import check_number
from pufast._fit.context import FitContext
from pufast._models.base import Fit, Risk
from pufast._models.coefficients import CoefficientFit, sound_start
from pufast._models.functions import DecisionFunction
from pufast._models.propensity import joint_features, select_columns
from pufast._solvers.likelihood import maximize_likelihood
from pufast._utils.links import sigmoid
from pufast._utils.typing import Array, Given
from pufast._utils.warn import warn

_DOUBTFUL = 0.06  # of the rows; noise alone reclassifies fewer
_LABELS_A_SLOPE = 10  # with fewer, a free propensity fits noise


def _start(context: FitContext, prior: float, alpha: float) -> CoefficientFit:
    """A rough classifier for random labeling."""
    labels, model = context.labels, context.coefficient_model
    rough = model.auto_alpha(effective_rows(labels.labeled, prior))
    start = model.problem(Risk.unbiased(labels, "logistic", prior), max(rough, alpha))
    return CoefficientFit(model.feature_map, sound_start(start, model.solve(start, rough=True))[0])


def _departs(context: FitContext, fit: CoefficientFit, start: CoefficientFit, prior: float) -> bool:
    """Whether the two put so many rows in different classes that one of them is badly wrong."""
    rows = scored_rows(len(context.labels.label), context.backend.xp)
    design, weight = fit.feature_map.design.take(rows), context.row_weights[rows]
    differs = (design.scores(fit.theta) > 0) != (design.scores(start.theta) > 0)
    return float((weight * differs).sum()) > min(_DOUBTFUL, prior / 2) * float(weight.sum())


def _joint_fit(
    context: FitContext,
    start: CoefficientFit,
    chosen: Array | None,
    prior: float,
    hold_prior: bool,
    alpha: float,
    apart: bool = False,
) -> tuple[CoefficientFit, DecisionFunction]:
    """The likeliest classifier in the model's features, and the log-odds of its propensity.

    With ``apart``, a linear classifier does not see the ``chosen`` columns.
    """
    labels, model, table = context.labels, context.coefficient_model, context.table
    theta = start.theta.copy()
    standardize = model.options.standardize
    joint = joint_features(
        context.backend, model.feature_map, table.values, table.columns, standardize, chosen
    )
    if apart:
        assert joint.free is not None
        joint.free[0, chosen] = theta[chosen] = 0.0
    z, u = maximize_likelihood(
        joint.design,
        labels,
        alpha * joint.penalty,
        joint.free,
        joint.widen(theta),
        prior,
        hold_prior,
        context.options.solver,
        context.report,
    ).theta
    return CoefficientFit(model.feature_map, joint.narrow(z)), joint.propensity_function(u)


def _checked(
    context: FitContext,
    start: CoefficientFit,
    fit: CoefficientFit,
    propensity: DecisionFunction,
    alpha: float,
    prior: float,
    known: bool,
) -> tuple[CoefficientFit, DecisionFunction]:
    """A fit whose propensity sees everything, unless that has taken the classifier's work."""
    aside = FitContext.of(context.model.data, context.options)  # with a report of its own
    aside.model.feature_map = context.model.feature_map
    constant = _joint_fit(aside, start, np.zeros(0, np.intp), prior, True, alpha)
    if not _departs(context, fit, constant[0], prior):
        return fit, propensity
    failure = aside.report.failure
    found = fit_coefficients(aside, prior, alpha, fixed_alpha=True, known=known)
    if not found.compared or found.mechanism != "random":
        return fit, propensity
    context.report.failure = failure
    return constant


@dataclass(kw_only=True, eq=False, repr=False)
class SARPUClassifier(PUClassifier):
    """Correct for each positive's own chance of being labeled, its propensity e(x).

    With propensities given to ``fit``, each labeled row stands for 1/e positives. Without them,
    P(labeled | x) = f(x) e(x) is fitted by maximum likelihood, where f is the classifier (Bekker,
    Robberechts and Davis 2019).

    Under censoring, known propensities or a proper subset of ``propensity_features`` determine the
    prior, so "auto" needs no assumption of random labeling. A prior that is given always holds.
    With trees, a forest or the ensemble only known propensities determine it, and a learned e is
    linear.

    Parameters
    ----------
    propensity_features : list of positions or names, slice or mask, optional
        The columns that labeling may depend on; e is logistic in them. By default it sees all
        that the classifier sees, unless that moves many rows to the other class and the check of
        `AutoPUClassifier` finds no bias. An empty list is random labeling.
    min_propensity : float, default=0.001
        Known propensities are raised to at least this, with a warning.
    (shared parameters)

    Attributes
    ----------
    (shared attributes)

    Examples
    --------
    >>> from pufast import SARPUClassifier
    >>> X, y = [[-2], [-1], [-1], [1], [2], [2]], [0, 0, 0, 0, 1, 1]
    >>> SARPUClassifier().fit(X, y, propensity=[0.1, 0.2, 0.2, 0.4, 0.7, 0.7]).predict(X)
    array([0, 0, 0, 1, 1, 1])
    """

    propensity_features: int | str | slice | Iterable[int | str] | None = None
    min_propensity: float = 1e-3

    _for_biased_labels: ClassVar[bool] = True

    __pufast_stored__: ClassVar[stored.Fields] = {"propensity": stored.OrNone(stored.FUNCTION)}

    def _check_own_arguments(self) -> None:
        check_number("min_propensity", self.min_propensity, 1e-12, 1, "[]")

    def fit(
        self,
        X: Given,
        y: Given,
        sample_weight: Given = None,
        *,
        groups: Given = None,
        propensity: Given = None,
    ) -> "SARPUClassifier":
        """Learn from known positives and unlabeled rows.

        Parameters
        ----------
        X, y, sample_weight, groups
            As for every PU classifier.
        propensity : float or array of shape (n_rows,), optional
            P(labeled | positive, x), in (0, 1]. Only the labeled rows' values are used, so the
            others may be NaN. Under case-control any multiple of them in that range will do.
        """
        return self._fit(X, y, sample_weight, groups, propensity=propensity)

    def predict_propensity(self, X: Given) -> Array:
        """The learned chance that each row is labeled if it is positive.

        Under case-control it is known only up to a factor.
        """
        self._check_fitted()
        if self._propensity is None:
            raise ValueError(
                "This model was given its propensities, so it learned none. Fit it without "
                "propensity to learn them."
            )
        return self._score_rows(
            X, self._propensity, lambda on, u: deliver(on, sigmoid(on.xp, u), X)
        )

    def _solve(self, context: FitContext, **per_row: Given) -> tuple[Fit, float]:
        self.calibrated_ = True
        self._propensity: DecisionFunction | None = None
        if per_row.get("propensity") is None:
            self._warn_unused(("min_propensity",), "unless fit is given propensity")
            return self._learn_propensity(context), 0.0
        self._warn_unused(("propensity_features",), "when fit is given propensity")
        inverse = self._inverse_propensity(context, per_row.get("propensity"))
        return self._weight_by(context, inverse), 0.0

    def _inverse_propensity(self, context: FitContext, given: Given) -> Array:
        """1/e at the labeled rows, and 1 elsewhere."""
        xp, labeled = context.backend.xp, context.labels.label > 0
        e = as_vector_or_constant(context.backend, given, len(labeled), "propensity")
        check_propensity(e, needed=labeled | ~xp.isnan(e))
        e = xp.where(labeled, e, 1.0)
        if raised := int((e < self.min_propensity).sum()):
            warn(
                f"The propensity of {raised} labeled rows was raised to min_propensity="
                f"{self.min_propensity:g}. Lower that to use them as they are."
            )
        return 1 / xp.maximum(e, self.min_propensity)

    def _weight_by(self, context: FitContext, inverse: Array) -> Fit:
        labels, weighted = context.labels, context.labels.reweighted(inverse)
        if labels.censoring:
            prior = self._prior_choice.given(labels) or weighted.labeled / labels.total
        else:
            prior = self._needed_prior(context)
        if prior >= 1:
            raise ValueError(
                f"By their propensities the labeled rows stand for {weighted.labeled:.0f} "
                f"positives, but there are only {labels.total:g} rows, so the risk has no minimum. "
                "Check the propensities, raise min_propensity, or give the prior."
            )
        # Uneven weights leave fewer labeled rows' worth of evidence.
        evenness = weighted.labeled**2 / float(weighted.weighted(inverse * labels.label).sum())
        self.prior_ = prior
        self.alpha_ = context.model.chosen_alpha(effective_rows(evenness, prior))
        risk = Risk(*labels.inverse_weighted_risk(inverse, prior), prior)
        return context.model.with_positives_weighted(inverse).minimize(risk, self.alpha_)

    def _learn_propensity(self, context: FitContext) -> Fit:
        labels, n_columns, chosen = context.labels, context.table.shape[1], None
        if self.propensity_features is not None:
            chosen = select_columns(self.propensity_features, n_columns, context.table.names)
            chosen = context.table.expand(chosen) if len(chosen) < n_columns else None
        if not context.model.has_coefficients:
            return self._learn_flexibly(context, chosen)
        identified = labels.censoring and chosen is not None
        unknown = identified and self._prior_choice.is_default
        guess = (1 + 2 * labels.labeled / labels.total) / 3
        prior = guess if unknown else self._needed_prior(context)
        self.alpha_ = context.model.chosen_alpha(labels.total)
        start = _start(context, prior, self.alpha_)
        fit, self._propensity = _joint_fit(context, start, chosen, prior, not unknown, self.alpha_)
        wide = labels.labeled * labels.rows_per_weight < _LABELS_A_SLOPE * len(fit.theta)
        if chosen is None and (wide or _departs(context, fit, start, prior)):
            known = self._prior_estimate is None
            fit, self._propensity = _checked(
                context, start, fit, self._propensity, self.alpha_, prior, known
            )
        if unknown:
            f = sigmoid(context.backend.xp, fit.scores())
            prior = float(labels.weighted(f).sum()) / labels.total
        self.prior_ = prior
        return fit

    def _learn_flexibly(self, context: FitContext, chosen: Array | None) -> Fit:
        """The propensity has the slopes of a linear fit's, chosen by the held-out likelihood."""
        self.prior_ = prior = self._needed_prior(context)
        self.alpha_ = alpha = context.model.chosen_alpha(context.labels.total)
        plain = context.linear()
        context.table.warn_of_tails()

        def fit_with_slopes(apart: bool) -> tuple[Fit, DecisionFunction]:
            penalty = plain.model.auto_alpha(context.labels.total)
            _, linear = _joint_fit(
                plain, _start(plain, prior, penalty), chosen, prior, True, penalty, apart
            )
            return context.flexible_model.maximize_likelihood(prior, alpha, linear=linear)

        found = [fit_with_slopes(apart=False)]
        if chosen is None and not explains_labels(context, found[0][0]):
            found = [context.flexible_model.maximize_likelihood(prior, alpha)]
        elif chosen is not None and len(chosen):
            # A linear classifier that cannot follow the classes takes the propensity's slopes.
            found.append(fit_with_slopes(apart=True))
        fit, self._propensity = min(found, key=lambda pair: pair[0].held_out.losses.sum())
        return fit

"""PU learning with a selection bias."""

from dataclasses import dataclass
from typing import ClassVar

from pufast._classifiers.base import PUClassifier
from pufast._classifiers.risk import effective_rows
from pufast._data import stored
from pufast._data.params import check_choice
from pufast._data.pu_labels import PULabels
from pufast._data.ranking import cut_at_share
from pufast._fit.context import FitContext
from pufast._models.base import Fit, Risk
from pufast._models.ratio_fit import RatioFit, RatioFunction
from pufast._utils.typing import Given
from pufast.density_ratio import ULSIF
from pufast.density_ratio._base import expansion_of, fit_tables


def _fit_ratio(context: FitContext, ratio: ULSIF, labels: PULabels) -> None:
    rows = context.backend.xp.flatnonzero(labels.label)
    fit_tables(
        ratio,
        context.backend,
        context.table.values,
        context.table.values[rows],
        source_weight=labels.population_weight,
        target_weight=None if labels.weight is None else labels.weight[rows],
        scale=context.model.kernel_scale,
    )


@dataclass(kw_only=True, eq=False, repr=False)
class PUSBClassifier(PUClassifier):
    """Rank rows by how much they resemble the labeled ones, and call the top share positive.

    Assumes that the likelier a row is to be positive, the likelier it is to be labeled (Kato,
    Teshima and Honda 2019). The share is the prior. ``predict_proba`` is not a probability.

    Parameters
    ----------
    method : {"risk", "density-ratio"}, default="risk"
        Learn the ranking from the logistic PU risk, or as the least-squares estimate of the
        labeled rows' density over the population's. With ``model="rbf"`` the second is kernel
        uLSIF, whose automatic ``gamma`` and ``alpha`` are chosen on held-out rows.
    (shared parameters)

    Attributes
    ----------
    threshold_ : float
        The cut, which ``decision_function`` has already subtracted.
    (shared attributes)

    Examples
    --------
    >>> from pufast import PUSBClassifier
    >>> X, y = [[-2], [-1], [-1], [1], [2], [2]], [0, 0, 0, 0, 1, 1]
    >>> PUSBClassifier(prior=0.5).fit(X, y).predict(X)
    array([0, 0, 0, 1, 1, 1])
    """

    method: str = "risk"

    _for_biased_labels: ClassVar[bool] = True

    __pufast_stored__: ClassVar[stored.Fields] = {"threshold_": stored.Number()}

    def _check_own_arguments(self) -> None:
        check_choice("method", self.method, ("risk", "density-ratio"))

    def _solve(self, context: FitContext, **per_row: Given) -> tuple[Fit, float]:
        self.prior_ = prior = self._needed_prior(context)
        self.calibrated_ = False
        by_kernel_ratio = self.method == "density-ratio" and context.model.has_kernel
        fit = self._kernel_ratio(context) if by_kernel_ratio else self._risk(context, prior)
        weight = context.labels.population_weight
        self.threshold_ = cut_at_share(context.backend, fit.scores(), weight, prior)
        return fit, self.threshold_

    def _risk(self, context: FitContext, prior: float) -> Fit:
        # The squared loss is uLSIF's objective, for the ratio (z + 1) / (2 * prior).
        loss = "logistic" if self.method == "risk" else "squared"
        self.alpha_ = context.model.chosen_alpha(effective_rows(context.labels.labeled, prior))
        return context.model.minimize(Risk.unbiased(context.labels, loss, prior), self.alpha_)

    def _kernel_ratio(self, context: FitContext) -> Fit:
        self._warn_unused(("tol", "max_iter"), "on kernel uLSIF, which is one linear solve")
        labels, seed = context.labels, int(context.rng.integers(2**31 - 1))
        ratio = ULSIF(
            gamma=self.gamma, alpha=self.alpha, n_components=self.n_components, random_state=seed
        )
        if context.dependent is not None:  # its search sees one row of each, so none straddles
            kept = context.one_per_group(context.dependent)
            _fit_ratio(context, ratio, labels.reweighted(kept))
            ratio.set_params(gamma=ratio.gamma_, alpha=ratio.alpha_)
        _fit_ratio(context, ratio, labels)
        self.alpha_, self.gamma_ = ratio.alpha_, ratio.gamma_
        expansion = expansion_of(ratio)
        scores = expansion.scores(context.backend, context.table.values)
        return RatioFit(RatioFunction(expansion, context.table.columns.mean), scores)

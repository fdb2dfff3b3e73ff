"""PU learning with a selection bias."""

from dataclasses import dataclass
from typing import Any, ClassVar

from pufast._classifiers.base import PUClassifier
from pufast._classifiers.risk import Risk, effective_rows
from pufast._data.folds import one_per_group
from pufast._data.params import check_choice
from pufast._data.pu_labels import PULabels
from pufast._data.ranking import cut_at_share
from pufast._fit.context import FitContext
from pufast._models.learners import Fit
from pufast._models.ratio_fit import RatioFit, RatioFunction
from pufast.density_ratio import ULSIF


def _fit_ratio(context: FitContext, ratio: ULSIF, sample: PULabels) -> None:
    rows = context.backend.xp.flatnonzero(sample.label)
    ratio._fit_tables(
        context.backend,
        context.table,
        context.table[rows],
        source_weight=sample.population_weight,
        target_weight=None if sample.weight is None else sample.weight[rows],
        scale=context.kernel_scale,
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

    def _check_own_arguments(self) -> None:
        check_choice("method", self.method, ("risk", "density-ratio"))

    def _solve(self, context: FitContext, **per_row: Any) -> tuple[Fit, float]:
        self.prior_ = prior = self._needed_prior(context)
        self.calibrated_ = False
        by_kernel_ratio = self.method == "density-ratio" and self.model == "rbf"
        fit = self._kernel_ratio(context) if by_kernel_ratio else self._risk(context, prior)
        weight = context.sample.population_weight
        self.threshold_ = cut_at_share(context.backend.xp, fit.scores(), weight, prior)
        return fit, self.threshold_

    def _risk(self, context: FitContext, prior: float) -> Fit:
        # The squared loss is uLSIF's objective, for the ratio (z + 1) / (2 * prior).
        loss = "logistic" if self.method == "risk" else "squared"
        self.alpha_ = self._chosen_alpha(context, effective_rows(context.sample.labeled, prior))
        return Risk.unbiased(context.sample, loss, prior).minimize(context, self.alpha_)[0]

    def _kernel_ratio(self, context: FitContext) -> Fit:
        self._warn_unused(("tol", "max_iter"), "on kernel uLSIF, which is one linear solve")
        sample, seed = context.sample, int(context.rng.integers(2**31 - 1))
        ratio = ULSIF(
            gamma=self.gamma, alpha=self.alpha, n_components=self.n_components, random_state=seed
        )
        if context.groups is not None:  # its search sees one row of each group, so none straddles
            _fit_ratio(
                context,
                ratio,
                sample.reweighted(
                    one_per_group(context.backend, sample, context.groups, context.rng)
                ),
            )
            ratio.set_params(gamma=ratio.gamma_, alpha=ratio.alpha_)
        _fit_ratio(context, ratio, sample)
        self.alpha_, self.gamma_ = ratio.alpha_, ratio.gamma_
        assert ratio._model is not None
        scores = ratio._model.scores(context.backend, context.table)
        return RatioFit(RatioFunction(ratio._model, context.columns.mean), scores)

"""PU learning with a selection bias."""

from dataclasses import dataclass
from typing import Any, ClassVar

from pufast._classifiers.base import PUClassifier
from pufast._classifiers.risk import effective_rows, minimize_unbiased, unbiased_problem
from pufast._models.learners import Fit, SpaceFit
from pufast._ranking import cut_at_share
from pufast._task import Task
from pufast._validation.params import check_choice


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

    def _solve(self, task: Task, **per_row: Any) -> tuple[Fit, float]:
        sample = task.sample
        self.prior_ = prior = self._needed_prior(task)
        self.calibrated_ = False
        # The squared loss is uLSIF's objective, for the ratio (z + 1) / (2 * prior).
        loss = "logistic" if self.method == "risk" else "squared"
        self.alpha_ = self._chosen_alpha(task, effective_rows(sample.labeled, prior))
        problem = unbiased_problem(task, sample, loss, prior, self.alpha_)
        fit = SpaceFit(task.space, minimize_unbiased(task, problem).theta[0])
        xp = task.backend.xp
        self.threshold_ = cut_at_share(xp, fit.scores(), sample.population_weight, prior)
        return fit, self.threshold_

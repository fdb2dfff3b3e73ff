"""PU objectives for your own LightGBM or XGBoost training. Neither library is imported here."""

import re
import sys
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from pufast._backend import HOST
from pufast._backend.row_terms import row_terms
from pufast._data.arrays import as_vector, as_vector_or_constant, as_weights, check_propensity
from pufast._data.params import check_choice, check_number
from pufast._data.pu_labels import SCENARIOS, PULabels
from pufast._models.boosted_risk import BoostedRisk
from pufast._utils.typing import Array, Floats, Given
from pufast._utils.warn import warn

if TYPE_CHECKING:
    from typing_extensions import TypeIs

__all__ = ["PUObjective"]

_METHODS = ("likelihood", "upu", "nnpu")
_NAME = "pu_risk"
# Neither library bounds a leaf by default, and these curvatures vanish sooner than the gradients.
_LONGEST_STEP = 10.0
_CERTAIN = 36.0  # log-odds at which the logistic function rounds to 1
_XGBOOST_WITH_WEIGHTS = 2, 1


class _DataSet(Protocol):
    """LightGBM's ``Dataset`` or XGBoost's ``DMatrix``."""

    def get_label(self) -> Array: ...
    def get_weight(self) -> Array | None: ...


def _is_data_set(value: object) -> "TypeIs[_DataSet]":
    return hasattr(value, "get_label")


def _read(
    first: ArrayLike, second: ArrayLike | _DataSet, weight: Given
) -> tuple[ArrayLike, ArrayLike, Given]:
    """Labels, scores and weights, from (scores, data set) or from (labels, scores, weights)."""
    if not _is_data_set(second):
        return first, second, weight
    own = second.get_weight()
    return second.get_label(), first, own if own is not None and len(own) else None


def _warn_of_dropped_weights(caller: str) -> None:
    """``caller`` is the module that called the objective with no weights."""
    if caller != "xgboost.sklearn":
        return
    version = sys.modules["xgboost"].__version__
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _XGBOOST_WITH_WEIGHTS:
        warn(
            f"The scikit-learn interface of XGBoost {version} does not pass sample_weight to a "
            "custom objective, so any weights are ignored. Upgrade to XGBoost 2.1 or later, or use "
            "xgboost.train."
        )


@dataclass(frozen=True)
class PUObjective:
    """A PU objective, which both libraries can call in both of their interfaces.

    The booster's raw score is the log-odds of the true class. Stop early on the matching metric:
    trees soon learn which rows are labeled. XGBoost's scikit-learn interface passes row weights on
    from version 2.1, and an older one draws a warning.

    Parameters
    ----------
    prior : float
        P(y=1) in the population, or the result of `estimate_prior`.
    method : {"likelihood", "upu", "nnpu"}, default="likelihood"
        The likelihood of the labels under random labeling, with Fisher's curvature; or the unbiased
        or the non-negative risk with the logistic loss.
    scenario : {"censoring", "case-control"}, default="censoring"

    Examples
    --------
    >>> objective = PUObjective(0.25)
    >>> gradient, curvature = objective([1, 0, 0, 0, 0, 0, 0, 0], [0.0] * 8)
    >>> objective.probability([0.0], init_score=objective.initial_score).round(2)
    array([0.25])
    """

    prior: float
    _: KW_ONLY
    method: str = "likelihood"
    scenario: str = "censoring"

    def __post_init__(self) -> None:
        estimated = hasattr(self.prior, "n_hidden")
        prior = check_number("prior", float(self.prior) if estimated else self.prior, 0, 1)
        object.__setattr__(self, "prior", prior)
        check_choice("method", self.method, _METHODS)
        check_choice("scenario", self.scenario, SCENARIOS)

    @property
    def initial_score(self) -> float:
        """The best raw score to start from, which is the prior's log-odds."""
        return float(logit(self.prior))

    def probability(self, raw_scores: ArrayLike, *, init_score: float = 0.0) -> Floats:
        """P(y=1 | x), from raw scores or margins.

        LightGBM leaves its ``init_score`` out of its predictions, so if you gave one, give it here.
        """
        return np.asarray(expit(np.asarray(raw_scores, float) + init_score))

    def labels(self, y: ArrayLike, propensity: ArrayLike) -> Floats:
        """Labels to train on where propensities are known: 1/e if a row is labeled, else 0.

        They travel with their rows into any subset or validation set. They are not classes, so in
        the scikit-learn interfaces they need the regressors.
        """
        if self.method == "likelihood":
            raise ValueError("Known propensities need method='upu' or method='nnpu'.")
        label = as_vector(HOST, y, np.size(y), "y")
        if not np.isin(label, (0, 1)).all():
            raise ValueError("y must be 1 for each known positive, and 0 for each unlabeled row.")
        e = as_vector_or_constant(HOST, propensity, len(label), "propensity")
        check_propensity(e, label > 0, least=1e-30, also="")
        return label / np.where(label > 0, e, 1.0)

    def _checked(
        self, y: ArrayLike, raw: ArrayLike, weight: Given
    ) -> tuple[PULabels, Floats, Floats]:
        """The labels, each row's 1/e or 0, and its log-odds."""
        inverse = as_vector(HOST, y, np.size(y), "y")
        z = as_vector(HOST, np.ravel(raw), len(inverse), "The scores")
        most = 1 if self.method == "likelihood" else 1e38
        valid = (inverse == 0) | ((inverse >= 1) & (inverse <= most))
        if not valid.all():
            raise ValueError(
                f"y is {inverse[valid.argmin()]:g} at row {valid.argmin()}. Give 1 for each known "
                "positive and 0 for each unlabeled row, or the result of PUObjective.labels."
            )
        if not np.isfinite(z).all():
            raise ValueError("The scores are not all finite. Lower the learning rate.")
        if inverse.all() or not inverse.any():
            raise ValueError(
                f"y has no {'unlabeled' if inverse.any() else 'labeled'} row. Give the training "
                "set and each validation set rows of both kinds."
            )
        weights = as_weights(HOST, weight, len(z))
        return PULabels(np.sign(inverse), weights, self.scenario == "censoring"), inverse, z

    def _likelihood(self, labels: PULabels, z: Floats) -> tuple[Floats, Floats, Floats]:
        objective = labels.likelihood(1.0, self.prior)
        frequency = labels.label_frequency(self.prior)
        u = min(logit(frequency), _CERTAIN) if labels.censoring else _CERTAIN
        scores = np.array([z, np.full(len(z), u)])
        value, slope, curvature = row_terms(
            objective, scores, labels.label, labels.weight, fisher=True
        )
        return value, slope[0], curvature[0]

    def _risk(self, labels: PULabels, inverse: Floats) -> BoostedRisk:
        size, non_negative = labels.labeled / self.prior, self.method == "nnpu"
        objective, label, weight = labels.inverse_weighted_risk(np.maximum(inverse, 1), self.prior)
        return BoostedRisk(objective, label, weight, self.prior, size, non_negative=non_negative)

    def __call__(
        self, first: ArrayLike, second: ArrayLike | _DataSet, sample_weight: Given = None
    ) -> tuple[Floats, Floats]:
        """Each row's gradient and curvature, given ``(scores, data set)`` or ``(y, scores)``."""
        if sample_weight is None:
            _warn_of_dropped_weights(sys._getframe(1).f_globals.get("__name__", ""))
        labels, inverse, z = self._checked(*_read(first, second, sample_weight))
        labels.check_prior(self.prior)
        if self.method == "likelihood":
            _, slope, curvature = self._likelihood(labels, z)
        else:
            slope, curvature = self._risk(labels, inverse).derivatives(z, np.ones(len(z)))
        return slope, np.maximum(curvature, np.abs(slope) / _LONGEST_STEP + 1e-16)

    def _value(self, y: ArrayLike, raw: ArrayLike, weight: Given) -> float:
        labels, inverse, z = self._checked(y, raw, weight)
        if self.method == "likelihood":
            return float(self._likelihood(labels, z)[0].sum()) / labels.total
        risk = self._risk(labels, inverse)
        return float(risk.review(z, np.ones(len(z)))[1].sum()) / risk.size

    def lightgbm_metric(
        self, first: ArrayLike, second: ArrayLike | _DataSet, sample_weight: Given = None
    ) -> tuple[str, float, bool]:
        """The mean risk, lower being better: LightGBM's ``feval`` or ``eval_metric``."""
        return _NAME, self._value(*_read(first, second, sample_weight)), False

    def xgboost_metric(
        self, first: ArrayLike, second: ArrayLike | _DataSet, sample_weight: Given = None
    ) -> tuple[str, float] | float:
        """The same, as XGBoost's ``custom_metric`` or ``eval_metric``."""
        value = self._value(*_read(first, second, sample_weight))
        return (_NAME, value) if _is_data_set(second) else value

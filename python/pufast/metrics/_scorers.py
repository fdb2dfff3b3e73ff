"""The metrics as scorers, for scikit-learn's searches and cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from pufast._backend import HOST
from pufast._data.params import check_choice, check_flag
from pufast._data.pu_labels import SCENARIOS
from pufast._fit.checks import warn_unused
from pufast._prior import PriorEstimate
from pufast._utils.typing import Floats, Given
from pufast.metrics import _curves, _predictions
from pufast.metrics._rows import LabeledRows, as_prior

_METRICS: dict[str, Callable[..., float]] = {
    "accuracy": _predictions.accuracy_score,
    "average_precision": _curves.average_precision_score,
    "f1": _predictions.f1_score,
    "lee_liu": _predictions.lee_liu_score,
    "precision": _predictions.precision_score,
    "recall": _predictions.recall_score,
    "roc_auc": _curves.roc_auc_score,
}
_OF_SCORES = ("average_precision", "roc_auc")
_WITHOUT_PRIOR = ("lee_liu", "recall")


def _innermost(model: BaseEstimator) -> BaseEstimator:
    while isinstance(model, Pipeline) or hasattr(model, "best_estimator_"):
        model = model[-1] if isinstance(model, Pipeline) else model.best_estimator_
    return model


def fitted_pos_label(model: BaseEstimator) -> object:
    """The positive label of a pufast classifier, even inside pipelines and searches; or None."""
    return getattr(_innermost(model), "pos_label_", None)


def positive_scores(model: BaseEstimator, X: Given, pos_label: object) -> Floats:
    """A classifier's scores, turned so that they rise with the chance of ``pos_label``."""
    if not hasattr(model, "classes_"):
        raise NotFittedError(
            f"This {type(model).__name__} is no fitted classifier. Call fit first."
        )
    classes = np.asarray(model.classes_).tolist()
    if len(classes) != 2 or pos_label not in classes:
        raise ValueError(
            f"The model was fitted on the labels {classes}, but it needs two, of which "
            f"{pos_label!r} is one. Fit it on the same labels, with folds that are stratified."
        )
    column = classes.index(pos_label)
    if hasattr(model, "decision_function"):
        return (2 * column - 1) * HOST.to_host(model.decision_function(X))
    return HOST.to_host(model.predict_proba(X))[:, column]


@dataclass(frozen=True)
class PUScorer:
    metric: str
    prior: float | None
    scenario: str | None
    pos_label: object
    clip: bool

    def __call__(
        self,
        estimator: BaseEstimator,
        X: Given,
        y: Given,
        sample_weight: Given = None,
        propensity: Given = None,
    ) -> float:
        pos_label = fitted_pos_label(estimator) if self.pos_label is None else self.pos_label
        scenario = self.scenario or getattr(_innermost(estimator), "scenario", "censoring")
        rows = LabeledRows(y, scenario, pos_label, None, None)
        pos_label = rows.classes.pos_label
        options = {"scenario": scenario, "sample_weight": sample_weight, "propensity": propensity}
        if self.prior is not None:
            options |= {"prior": self.prior, "clip": self.clip}
        if self.metric in _OF_SCORES:
            scores = positive_scores(estimator, X, pos_label)
            return _METRICS[self.metric](rows.labeled, scores, **options)
        return _METRICS[self.metric](y, estimator.predict(X), pos_label=pos_label, **options)

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=type(self).__name__)
        for name in ("sample_weight", "propensity"):
            request.score.add_request(param=name, alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        """A search with several scorers asks this of each."""
        return True


def make_scorer(
    metric: str,
    *,
    prior: float | PriorEstimate | None = None,
    scenario: str | None = None,
    pos_label: object = None,
    clip: bool = False,
) -> Callable[..., float]:
    """A ``scoring`` argument for `GridSearchCV`, `cross_val_score` and the like.

    Parameters
    ----------
    metric : {"roc_auc", "average_precision", "f1", "accuracy", "precision", "recall", "lee_liu"}
    prior : float or result of `estimate_prior`
        Needed by all but "recall" and "lee_liu". It is never read from the model that is scored,
        which could then raise its own grade by claiming a higher one.
    scenario : {"censoring", "case-control"}, optional
        By default a pufast classifier's own, and "censoring" for any other.
    pos_label : optional
        The known positives' value in y. By default a pufast classifier's own.
    clip : bool, default=False
        Whether to hold each fold's estimate to [0, 1]. Good candidates may then tie at 1.

    Returns
    -------
    A picklable ``scorer(estimator, X, y, sample_weight=None, propensity=None)``. With
    scikit-learn's metadata routing on, it asks for both keywords.
    """
    check_choice("metric", metric, tuple(_METRICS))
    if scenario is not None:
        check_choice("scenario", scenario, SCENARIOS)
    clip = check_flag("clip", clip)
    if metric in _WITHOUT_PRIOR:
        if prior is not None or clip:
            warn_unused("clip" if prior is None else "prior", f"on {metric!r}")
        return PUScorer(metric, None, scenario, pos_label, clip)
    if prior is None:
        raise ValueError(
            f"{metric!r} needs a prior, the same for every candidate. Give a number or the result "
            "of estimate_prior, or score by 'lee_liu', which needs none."
        )
    return PUScorer(metric, as_prior(prior), scenario, pos_label, clip)

"""Any scikit-learn classifier as a model."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from scipy.special import logit
from sklearn import config_context
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import PredefinedSplit
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from pufast._backend import Backend
from pufast._data.arrays import refuse_non_finite
from pufast._data.folds import deal, group_numbers
from pufast._data.frames import Frame, is_mixed_frame, is_pandas, rows_of
from pufast._models.base import Fit, Learner, Model, Risk
from pufast._models.functions import DecisionFunction, complete
from pufast._utils.typing import Array, Floats, Given, Names, Positions, Table

if TYPE_CHECKING:
    import pandas as pd

EstimatorInput: TypeAlias = "Frame | Table"

# The log-odds beyond which 1 - p has too few digits left to tell rows apart.
_EDGE, _EDGE_FLOAT32 = 20.0, 10.0


def check_estimator(estimator: object) -> None:
    usable = hasattr(estimator, "get_params") and not isinstance(estimator, type)
    if not (usable and is_classifier(estimator)):
        raise ValueError(
            f"estimator={estimator!r} is not a scikit-learn classifier. Give an instance of one, "
            "such as RandomForestClassifier()."
        )


def _allows_nan(estimator: BaseEstimator) -> bool:
    """A pipeline does if each step does, up to one that may be there to fill the gaps."""
    pipeline = isinstance(estimator, Pipeline)
    for step in [step for _, step in estimator.steps] if pipeline else [estimator]:
        if isinstance(step, ColumnTransformer) or type(step).__name__.endswith("Imputer"):
            return True
        if hasattr(step, "fit") and not get_tags(step).input_tags.allow_nan:
            return False
    return True


def _weight_keyword(estimator: BaseEstimator) -> str | None:
    """The name under which ``fit`` takes row weights, if it does."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        inner = _weight_keyword(last)
        return inner and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def margins(estimator: BaseEstimator, X: Given) -> Floats | None:
    """A score that still rises where the probability has rounded to 1, if the estimator has one."""
    if isinstance(estimator, CalibratedClassifierCV):
        members = [each.estimator for each in estimator.calibrated_classifiers_]
        return mean_margins(members, X)
    if hasattr(estimator, "decision_function"):
        found = estimator.decision_function(X)
    elif hasattr(estimator, "predict_log_proba"):
        with np.errstate(divide="ignore"):  # many take the logarithm of the rounded probability
            found = np.diff(estimator.predict_log_proba(X))
    else:
        return None
    return None if found is None else np.asarray(found, float).ravel()


def mean_margins(estimators: Iterable[BaseEstimator], X: Given) -> Floats | None:
    """None unless they all have `margins`."""
    found = [margins(each, X) for each in estimators]
    present = [each for each in found if each is not None]
    with np.errstate(invalid="ignore"):
        return np.mean(present, axis=0) if len(present) == len(found) else None


@dataclass(frozen=True)
class OutsideFunction(DecisionFunction):
    estimator: BaseEstimator
    fill: Floats | None = None
    """None if the estimator deals with missing values itself."""
    frame: "pd.DataFrame | None" = None
    """An empty copy of the data frame that it was trained on, if it was one."""
    as_given: bool = False
    cut: float = 0.0

    def prepare(self, backend: Backend, table: Table, names: Names | None) -> EstimatorInput:
        """The table as the estimator takes it."""
        if self.as_given:
            return table
        if self.fill is None:
            refuse_non_finite(backend, table, allow_nan=True, names=names)
        else:
            table = complete(backend, table, self.fill, names)
        X = backend.to_host(table)
        if self.frame is None:
            return X
        dense = X if isinstance(X, np.ndarray) else X.toarray()
        return type(self.frame)(dense, columns=self.frame.columns)

    def log_odds(self, X: Given) -> Floats:
        """Beyond the reach of the probability's digits, the estimator's margin keeps the order."""
        probability = np.asarray(self.estimator.predict_proba(X))[:, 1]
        z = logit(np.clip(probability.astype(float), 1e-15, 1 - 1e-15))
        edge = _EDGE_FLOAT32 if probability.dtype == np.float32 else _EDGE
        if (far := np.abs(z) > edge).any() and (found := margins(self.estimator, X)) is not None:
            far &= np.isfinite(found)
            side = np.sign(z[far])
            z[far] = side * np.logaddexp(edge, side * found[far])
        return np.asarray(z - self.cut)

    def attributes(self, sign: float) -> dict[str, object]:
        return {"estimator_": self.estimator}

    def __call__(self, backend: Backend, table: Table, names: Names | None) -> Array:
        return backend.to_device(self.log_odds(self.prepare(backend, table, names)))


@dataclass(frozen=True)
class OutsideFit(Fit):
    model: OutsideFunction
    backend: Backend
    X: EstimatorInput

    def scores(self) -> Array:
        return self.backend.to_device(self.model.log_odds(self.X))

    def decision(self, cut: float = 0.0) -> OutsideFunction:
        return replace(self.model, cut=cut)


class OutsideLearner:
    """Gives the estimator labels of 0 and 1, the columns as they are, and a seed if it has none."""

    def __init__(
        self,
        template: OutsideFunction,
        backend: Backend,
        X: EstimatorInput,
        groups: Array | None,
        rng: np.random.Generator,
    ) -> None:
        self._template, self._backend, self._X = template, backend, X
        self._groups, self._rng = groups, rng

    def _seeded(self) -> BaseEstimator:
        estimator = clone(self._template.estimator)
        seeds = {
            name: int(self._rng.integers(2**31 - 1))
            for name, value in estimator.get_params().items()
            if name.split("__")[-1] == "random_state" and value is None
        }
        return estimator.set_params(**seeds)

    def _resample(self, weights: Floats) -> Positions:
        """Positions repeated in proportion to their weights, for an estimator that takes none."""
        counts = np.floor(weights + self._rng.random(len(weights)))
        return np.repeat(np.arange(len(weights)), counts.astype(int))

    def fit(self, label: Array, weight: Array | None) -> OutsideFit:
        label = self._backend.to_host(label)
        sides = np.array([1 - label, label]).T
        if weight is not None:
            sides *= self._backend.to_host(weight)[:, None]
        rows, y = np.nonzero(sides)  # a row with a soft label enters once for each class
        weights = sides[rows, y]
        weights *= max(1.0, len(np.unique(rows)) / weights.sum())

        estimator = self._seeded()
        keyword, calibrate = _weight_keyword(estimator), not hasattr(estimator, "predict_proba")
        if keyword is None or (calibrate and keyword != "sample_weight"):
            keyword, drawn = None, self._resample(weights)
            rows, y = rows[drawn], y[drawn]
        if calibrate:  # the copies of a row, and the rows of a group, share a fold
            groups = rows if self._groups is None else group_numbers(self._groups)[rows]
            if min(len(np.unique(groups[y == side])) for side in (0, 1)) < 2:
                unit = "rows" if self._groups is None else "groups"
                raise ValueError(
                    f"estimator has no predict_proba, and calibrating it needs 2 {unit} of each "
                    f"class in every training split. Give at least 4 labeled and 4 unlabeled "
                    f"{unit}, or an estimator that has probabilities."
                )
            folds = deal(y == 1, y == 0, groups, min(3, int(np.bincount(y).min())), self._rng)
            estimator = CalibratedClassifierCV(estimator, cv=PredefinedSplit(folds), ensemble=False)
        X = rows_of(self._X, rows)
        with config_context(enable_metadata_routing=False):  # the keyword names its own route
            estimator.fit(X, y, **({keyword: weights} if keyword and (weights != 1).any() else {}))
        return OutsideFit(replace(self._template, estimator=estimator), self._backend, self._X)


class OutsideModel(Model):
    """The user's ``estimator``. It has its own penalty, and minimises only its own loss."""

    def auto_alpha(self, rows: float) -> Any:
        """None, which becomes ``alpha_``. No risk is minimised, so nothing computes with it."""
        return None

    chosen_alpha = auto_alpha

    def learner(self, alpha: float | None = None, *, rough: bool = False) -> Learner:
        data, estimator, raw = self.data, self.options.estimator, self.data.table.raw
        if raw.mixed is not None or is_mixed_frame(raw.given):  # it has its own encoding
            template = OutsideFunction(estimator, as_given=True)
            X: EstimatorInput = raw.given if raw.mixed is None else raw.mixed
        else:
            frame = raw.given.iloc[:0].copy() if is_pandas(raw.given) else None
            fill = data.table.columns.mean
            template = OutsideFunction(estimator, None if _allows_nan(estimator) else fill, frame)
            X = template.prepare(data.backend, data.table.one_hot, data.table.names)
        return OutsideLearner(template, data.backend, X, data.units, data.rng)

    def minimize(self, risk: Risk, alpha: float) -> Fit:
        raise TypeError("An outside estimator cannot minimise a PU risk. Leave estimator out.")

    def minimize_non_negative(self, loss: str, prior: float, alpha: float) -> tuple[Fit, float]:
        return self.minimize(Risk.unbiased(self.data.labels, loss, prior), alpha), alpha

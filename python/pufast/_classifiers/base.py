"""What all PU classifiers share: their arguments, their validation, and prediction."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, fields
from typing import Any, ClassVar, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from pufast import _prior
from pufast._backend import Backend, prediction_device, use_backend
from pufast._classifiers.answers import Answers
from pufast._classifiers.docs import SHARED_ATTRIBUTES, SHARED_PARAMETERS
from pufast._classifiers.importances import importances_of
from pufast._classifiers.named import NamedResults
from pufast._data.arrays import as_table
from pufast._data.encoder import Encoder
from pufast._data.frames import as_mixed, match_columns, refuse_repeated_names
from pufast._data.labels import Classes
from pufast._data.pu_labels import PULabels
from pufast._fit.context import FitContext, open_context
from pufast._fit.options import FitOptions, model_named
from pufast._models.base import Fit
from pufast._models.functions import DecisionFunction
from pufast._models.outside import OutsideFunction
from pufast._prior import PriorChoice, PriorEstimate
from pufast._utils.links import sigmoid
from pufast._utils.typing import Array, Table
from pufast._utils.warn import warn

Self = TypeVar("Self", bound="PUClassifier")
Opener = Callable[[FitOptions], AbstractContextManager[tuple[FitContext, dict[str, Any]]]]
"""Reads a fit's data: its context, and what else `_solve` is given for each row."""
_LONG = 50_000  # rows, beyond which a few are looked at before all


def only_class(labels: PULabels, positive: Array) -> str | None:
    """The class that every training row is put in, if they are all put in one."""
    share = float(labels.weighted(positive).sum()) / labels.total
    return None if 0 < share < 1 - 1e-12 else "positive" if share else "negative"


def warn_of_one_class(who: str, only: str, advice: str = "") -> None:
    warn(
        f"{who} predicts one class only: every training row is {only}. "
        f"Check the prior, the scenario and alpha, or rank by decision_function.{advice}"
    )


def _only_class(context: FitContext, fit: Fit, cut: float) -> str | None:
    """`only_class`, without scoring all of a long table where a few rows settle it."""
    labels, size = context.labels, len(context.labels.label)
    if size > _LONG:
        rows = context.backend.xp.arange(0, size, size // 500)
        rows = rows if labels.weight is None else rows[labels.weight[rows] > 0]
        scores = fit.some_scores(rows) if len(rows) else None
        if scores is not None and 0 < int((scores > cut).sum()) < len(rows):
            return None
    return only_class(labels, fit.scores() > cut)


@dataclass(kw_only=True, eq=False, repr=False)
class BaseClassifier(Answers, ClassifierMixin, BaseEstimator):
    """What `PUClassifier` shares with the classifier that trains a network."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _warn_unused(self, names: tuple[str, ...], reason: str) -> None:
        defaults = {field.name: field.default for field in fields(self)}
        for name in names:
            if not np.array_equal(getattr(self, name), defaults[name]):  # type: ignore[arg-type]
                message = f"{name} has no effect {reason}. Leave it at its default."
                warn(message)

    @contextmanager
    def _undone_on_failure(self) -> Iterator[None]:
        """A fit that fails or is interrupted leaves the last one whole."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _keep_classes(self, classes: Classes) -> None:
        self.classes_, self.pos_label_ = classes.values, classes.values[classes.positive]
        self._sign = 1.0 if classes.positive else -1.0


@dataclass(kw_only=True, eq=False, repr=False)
class PUClassifier(NamedResults, BaseClassifier):
    """A method supplies `_solve`. Its scores are positive for the positive class."""

    prior: Any = "auto"
    label_frequency: float | None = None
    scenario: str = "censoring"
    model: str = "linear"
    gamma: float | str = "auto"
    n_components: int = 256
    alpha: float | str = "auto"
    standardize: bool = True
    pos_label: Any = None
    cv: Any = 5
    tol: float = 1e-6
    max_iter: int = 200
    device: str = "auto"
    n_jobs: int | None = None
    random_state: Any = None
    verbose: bool | int = False

    _for_biased_labels: ClassVar[bool] = False
    _own_priors: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if cls.__doc__:
            cls.__doc__ = cls.__doc__.replace("(shared parameters)", SHARED_PARAMETERS)
            cls.__doc__ = cls.__doc__.replace("(shared attributes)", SHARED_ATTRIBUTES)

    # What a method supplies

    def _check_own_arguments(self) -> None:
        """Checks the arguments that the method adds, before any work is done."""

    def _solve(self, context: FitContext, **per_row: Any) -> tuple[Fit, float]:
        """The fit and the score to cut it at. Also sets the method's own attributes."""
        raise NotImplementedError

    def _probability(self, xp: Any, z: Array) -> Array:
        return sigmoid(xp, z)

    # What a method may use

    def _require_coefficients(self, message: str) -> None:
        """Refuses a model whose score is not linear in some features. It is ``{model}`` there."""
        if not model_named(self.model).has_coefficients:
            raise ValueError(message.format(model=f"model={self.model!r}"))

    @property
    def _prior_choice(self) -> PriorChoice:
        return PriorChoice(self.prior, self.label_frequency)

    def _needed_prior(self, context: FitContext) -> float:
        prior = self._prior_choice.given(context.labels)
        if prior is None:
            estimate = _prior.estimate(context, self.prior)
            self._prior_estimate: PriorEstimate | None = estimate
            prior = estimate.prior
            if self._for_biased_labels:
                _prior.warn_of_assumed_randomness(type(self).__name__, prior)
        return prior

    # Fitting

    def _checked_options(self) -> FitOptions:
        prior = self._prior_choice.check(self._own_priors)
        shared = {each.name: getattr(self, each.name) for each in fields(PUClassifier)}
        del shared["prior"], shared["label_frequency"]
        options = FitOptions.check(**shared, estimator=getattr(self, "estimator", None))
        self._check_own_arguments()
        prior.warn_of_another_scenario(self.scenario)
        if options.model.estimator is not None:
            self._warn_unused(("model", "alpha", "tol", "max_iter"), "beside estimator")
        return options

    def fit(self: Self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Learn from known positives and unlabeled rows.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_columns)
            NaN is a missing value. A frame may hold text, categories, booleans and dates.
        y : array of shape (n_rows,)
            1 for a known positive, 0 for an unlabeled row; or any two values, with ``pos_label``.
        sample_weight : array of shape (n_rows,), optional
            Counts as repeated rows in every mean.
        groups : array of shape (n_rows,), optional
            Rows of one group stay together in every internal split.
        """
        return self._fit(X, y, sample_weight, groups)

    def _fit(self: Self, X: Any, y: Any, sample_weight: Any, groups: Any, **per_row: Any) -> Self:
        @contextmanager
        def opener(options: FitOptions) -> Iterator[tuple[FitContext, dict[str, Any]]]:
            refuse_repeated_names(getattr(X, "columns", None))
            with open_context(options, X, y, sample_weight, groups) as context:
                yield context, per_row

        return self._fit_opened(opener)

    def _fit_opened(self: Self, opener: Opener) -> Self:
        options = self._checked_options()
        with self._undone_on_failure():
            for name in list(vars(self)):
                if name.endswith("_") and not name.startswith("_"):
                    delattr(self, name)
            self._prior_estimate = self.prior if isinstance(self.prior, PriorEstimate) else None
            with opener(options) as (context, per_row):
                match_columns(self, context.table.raw.given)
                self.n_features_in_ = context.table.shape[1]
                fit, cut = self._solve(context, **per_row)
                self._keep(context, fit.decision(cut))
                known = per_row.get("propensity") is not None
                self._keep_labeling(context.labels, getattr(self, "prior_", None), known)
                only = _only_class(context, fit, cut)
        context.report.warn_if_failed(type(self).__name__)
        if fit.ran_away and not context.report.failure:
            warn(
                f"{type(self).__name__}'s coefficients ran away: along some column nothing but a "
                "very weak penalty bounds the risk. Raise alpha, or set standardize=True."
            )
        if only:
            unscaled = "" if self.standardize else " With large columns, set standardize=True."
            warn_of_one_class(type(self).__name__, only, unscaled)
        return self

    def _keep(self, context: FitContext, decision: DecisionFunction) -> None:
        self._decision = decision
        outside = isinstance(decision, OutsideFunction)
        self._encoder = None if outside else context.table.encoder
        self._importances = None if outside else importances_of(context, decision)
        self._keep_classes(context.classes)
        self.n_iter_ = max(1, context.report.n_iter)
        for name, value in decision.attributes(self._sign).items():
            setattr(self, name, value)

    # Predicting

    def _check_columns(self, X: Any, table: Table) -> None:
        named = hasattr(X, "columns") or hasattr(self, "feature_names_in_")
        if named or table.shape[1] != self.n_features_in_:
            match_columns(self, X if named else table, reset=False)

    def _table_for(self, backend: Backend, X: Any, decision: DecisionFunction) -> tuple[Table, Any]:
        """The rows in the form that the scorer asks for, and the names of that form's columns."""
        names, encoder = getattr(X, "columns", None), self._encoder
        as_given = decision.as_given
        if encoder is None and not as_given:
            try:
                table = as_table(backend, X)
            except (TypeError, ValueError):
                if as_mixed(X) is None:  # otherwise the encoder reads it, or says what changed
                    raise
            else:
                self._check_columns(X, table)
                return table, names
        given = X if names is not None else as_mixed(X)
        if given is None:
            given = backend.to_host(as_table(backend, X))
            given = given.toarray() if hasattr(given, "toarray") else given
        self._check_columns(X, given)
        if as_given:
            return given, names
        encoder = encoder or Encoder.of_numbers(self.n_features_in_, names)
        if decision.coded:
            return backend.to_device(encoder.coded(encoder.read(given))), names
        return backend.to_device(encoder.one_hot(encoder.read(given))), encoder.names

    def _score_rows(
        self, X: Any, decision: DecisionFunction, finish: Callable[[Backend, Array], Any]
    ) -> Any:
        with use_backend(prediction_device(self.device), self.n_jobs, X) as backend:
            return finish(backend, decision(backend, *self._table_for(backend, X, decision)))


# What the rest of the package may ask of a classifier, beyond its public interface.


def check_arguments(model: PUClassifier) -> None:
    model._checked_options()  # noqa: SLF001


def fit_opened(model: PUClassifier, opener: Opener) -> None:
    """`fit`, on data that the caller reads in its own way."""
    model._fit_opened(opener)  # noqa: SLF001


def is_for_biased_labels(model: PUClassifier) -> bool:
    return model._for_biased_labels  # noqa: SLF001

"""What all PU classifiers share: their arguments, and the course of a fit."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, fields
from typing import Any, ClassVar, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from pufast._backend import Backend
from pufast._classifiers.answers import Function
from pufast._classifiers.degenerate import only_class_of_fit, warn_if_degenerate
from pufast._classifiers.docs import SHARED_ATTRIBUTES, SHARED_PARAMETERS
from pufast._classifiers.importances import importances_of
from pufast._classifiers.named import NamedResults
from pufast._classifiers.prediction import Predictor, TablePredictor
from pufast._data.form import TableForm
from pufast._data.frames import match_columns, refuse_repeated_names
from pufast._data.labels import Classes
from pufast._data.no_data import NoData
from pufast._fit.checks import warn_unused
from pufast._fit.context import FitContext, open_context
from pufast._fit.options import FitOptions, model_named
from pufast._fit.typing import Folds, MissingValues, ModelParams, Seed, TextColumns
from pufast._models.base import Fit
from pufast._models.functions import DecisionFunction
from pufast._prior import Prior, PriorChoice, PriorEstimate, warn_of_assumed_randomness
from pufast._solvers.steps import Steps, already, run
from pufast._utils.rollback import restored_on_failure
from pufast._utils.typing import Floats, Given, Table

Self = TypeVar("Self", bound="PUClassifier")
Opener = Callable[[FitOptions], AbstractContextManager[tuple[FitContext, dict[str, Given]]]]
"""Reads a fit's data: its context, and what else `_solve` is given for each row."""


@dataclass(kw_only=True, eq=False, repr=False)
class BaseClassifier(Predictor[Function], ClassifierMixin, BaseEstimator):
    """What `PUClassifier` shares with the classifier that trains a network."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _warn_unused(self, names: tuple[str, ...], reason: str) -> None:
        """Warns of each of these arguments that is not at its default."""
        defaults: dict[str, Any] = {field.name: field.default for field in fields(self)}
        for name in names:
            if not np.array_equal(getattr(self, name), defaults[name]):
                warn_unused(name, reason)

    def _keep_classes(self, classes: Classes) -> None:
        self.classes_, self.pos_label_ = classes.values, classes.values[classes.positive]
        self._sign = 1.0 if classes.positive else -1.0


@dataclass(kw_only=True, eq=False, repr=False)
class PUClassifier(TablePredictor, NamedResults, BaseClassifier[DecisionFunction]):
    """A method supplies `_solve`, and `_probability` if its scores are not log-odds.

    Its scores are positive for the positive class.
    """

    prior: Prior = "auto"
    label_frequency: float | None = None
    scenario: str = "censoring"
    model: str = "linear"
    gamma: float | str = "auto"
    n_components: int = 256
    alpha: float | str = "auto"
    standardize: bool = True
    model_params: ModelParams = None
    text: TextColumns = "auto"
    missing: MissingValues = "auto"
    pos_label: object = None
    cv: Folds = 5
    tol: float = 1e-6
    max_iter: int = 200
    device: str = "auto"
    n_jobs: int | None = None
    random_state: Seed = None
    verbose: bool | int = False

    _for_biased_labels: ClassVar[bool] = False
    _own_priors: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, **keywords: object) -> None:
        super().__init_subclass__(**keywords)
        if cls.__doc__:
            cls.__doc__ = cls.__doc__.replace("(shared parameters)", SHARED_PARAMETERS)
            cls.__doc__ = cls.__doc__.replace("(shared attributes)", SHARED_ATTRIBUTES)

    def __setstate__(self, state: dict[str, object]) -> None:
        """A model that was fitted before there were no-data codes has none."""
        super().__setstate__(({"_no_data": NoData()} if "classes_" in state else {}) | state)

    # What a method supplies

    def _check_own_arguments(self) -> None:
        """Checks the arguments that the method adds, before any work is done."""

    def _solve(self, context: FitContext, **per_row: Given) -> tuple[Fit, float]:
        """The fit and the score to cut it at. Also sets the method's own attributes."""
        raise NotImplementedError

    def _solving(self, context: FitContext, **per_row: Given) -> Steps[tuple[Fit, float]]:
        """A method supplies this in place of `_solve` if its fits can go in step with others."""
        return already(self._solve(context, **per_row))

    # What a method may use

    def _require_coefficients(self, message: str) -> None:
        """Refuses a model whose score is not linear in some features. It is ``{model}`` there."""
        if not model_named(self.model).has_coefficients:
            raise ValueError(message.format(model=f"model={self.model!r}"))

    @property
    def _prior_choice(self) -> PriorChoice:
        return PriorChoice(self.prior, self.label_frequency)

    def _needed_prior(self, context: FitContext, warns: bool = True) -> float:
        prior = self._prior_choice.given(context.labels)
        if prior is None:
            estimate = self._prior_choice.estimate(context)
            self._prior_estimate: PriorEstimate | None = estimate
            prior = estimate.prior
            if self._for_biased_labels and warns:
                warn_of_assumed_randomness(type(self).__name__, prior)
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
            self._warn_unused(("model", "alpha", "tol", "max_iter", "text"), "beside estimator")
        return options

    def fit(
        self: Self, X: Given, y: Given, sample_weight: Given = None, *, groups: Given = None
    ) -> Self:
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

    def _fit(
        self: Self, X: Given, y: Given, sample_weight: Given, groups: Given, **per_row: Given
    ) -> Self:
        self._fit_opened(opener_of(X, y, sample_weight, groups, per_row))
        return self

    def _fit_opened(self, opener: Opener) -> tuple[Fit, float]:
        options = self._checked_options()
        with restored_on_failure(self), opener(options) as (context, per_row):
            context.warn_of_tails()  # first, since its pass serves the leaks too
            fit, cut, only = run(self._fitting(context, per_row))
        self._warn_of_fit(context, fit, only)
        return fit, cut

    def _fitting(
        self, context: FitContext, per_row: dict[str, Given]
    ) -> Steps[tuple[Fit, float, str | None]]:
        """The fit, its cut, and the class that it gives to all rows if it does."""
        for name in list(vars(self)):
            if name.endswith("_") and not name.startswith("_"):
                delattr(self, name)
        self._prior_estimate = self.prior if isinstance(self.prior, PriorEstimate) else None
        match_columns(self, context.table.raw.given)
        self.n_features_in_ = context.table.shape[1]
        context.warn_of_leaks()
        fit, cut = yield from self._solving(context, **per_row)
        self._keep(context, fit.decision(cut))
        known = per_row.get("propensity") is not None
        self._keep_labeling(context.labels, getattr(self, "prior_", None), known)
        return fit, cut, only_class_of_fit(context, fit, cut)

    def _warn_of_fit(self, context: FitContext, fit: Fit, only: str | None) -> None:
        context.report.warn_if_failed(type(self).__name__)
        ran_away = fit.ran_away and not context.report.failure
        warn_if_degenerate(type(self).__name__, ran_away, only, self.standardize)

    def _keep(self, context: FitContext, decision: DecisionFunction) -> None:
        if decision.as_given:
            self._warn_unused(("missing",), "on a frame that reaches estimator untouched")
        self._decision = decision
        self._encoder = None if decision.as_given else context.table.encoder
        self._no_data = NoData() if decision.as_given else context.table.no_data
        self._importances = importances_of(context, decision)
        self._keep_classes(context.classes)
        self.n_iter_ = max(1, context.report.n_iter)
        for name, value in decision.attributes(self._sign).items():
            setattr(self, name, value)


# What the rest of the package may ask of a classifier, beyond its public interface.


def check_arguments(model: PUClassifier) -> FitOptions:
    return model._checked_options()  # noqa: SLF001


def opener_of(
    X: Given, y: Given, sample_weight: Given, groups: Given, per_row: dict[str, Given]
) -> Opener:
    @contextmanager
    def opener(options: FitOptions) -> Iterator[tuple[FitContext, dict[str, Given]]]:
        refuse_repeated_names(getattr(X, "columns", None))
        with open_context(options, X, y, sample_weight, groups) as context:
            yield context, per_row

    return opener


def fit_opened(model: PUClassifier, opener: Opener) -> tuple[Fit, float]:
    """`fit`, on data that the caller reads in its own way. It gives the fit and its cut."""
    return model._fit_opened(opener)  # noqa: SLF001


def fitting(
    model: PUClassifier, context: FitContext, per_row: dict[str, Given]
) -> Steps[tuple[Fit, float]]:
    """The same on an open context, in step with the fits that share its features."""
    fit, cut, only = yield from model._fitting(context, per_row)  # noqa: SLF001
    model._warn_of_fit(context, fit, only)  # noqa: SLF001
    return fit, cut


def hidden_of_scores(model: PUClassifier, z: Floats, propensity: Floats | None) -> Floats:
    """`hidden_positive_proba`, from the positive class's scores and e, if that is not constant."""
    return model._hidden(np, z, None if propensity is None else 1 - propensity)  # noqa: SLF001


def table_for(model: PUClassifier, host: Backend, X: Given) -> tuple[Table, TableForm] | None:
    """X as numbers, and what its columns are; None if the model takes it as it is."""
    decision, encoder = model._decision, model._encoder  # noqa: SLF001
    if decision.as_given:
        return None
    table = model._table_for(host, X, decision)[0]  # noqa: SLF001
    return table, TableForm(encoder, decision.coded, model.n_features_in_, None)


def is_for_biased_labels(model: PUClassifier) -> bool:
    return model._for_biased_labels  # noqa: SLF001

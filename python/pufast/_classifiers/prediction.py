"""A fitted classifier's scores, classes and probabilities for new rows."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse

from pufast._backend import Backend, deliver, prediction_device, use_backend
from pufast._classifiers.answers import Answers, FittedState, Function, Result
from pufast._classifiers.contributions import MOST_DENSE_COLUMNS, laid_out
from pufast._data.arrays import as_table, as_weights, refuse_non_finite
from pufast._data.encoder import Encoder
from pufast._data.form import TableForm
from pufast._data.frames import as_mixed, match_columns
from pufast._data.labels import read_as
from pufast._data.no_data import NoData
from pufast._data.pu_labels import PULabels
from pufast._data.ranking import roc_auc
from pufast._models.contributions import Credit, Terms, as_dense
from pufast._models.functions import DecisionFunction
from pufast._models.outside import OutsideFunction
from pufast._utils.links import agree_with_sign, sigmoid
from pufast._utils.typing import Array, ArrayModule, Given, Names, Table

if TYPE_CHECKING:
    import pandas as pd


class Predictor(Answers[Function]):
    """scikit-learn's methods of prediction, from the scores."""

    def _deliver(self, backend: Backend, result: Array, X: Given) -> Array:
        """Moves a prediction to where the user is to find it."""
        return deliver(backend, result, X)

    def decision_function(self, X: Given) -> Array:
        """Each row's unclipped score. As in scikit-learn, above 0 means ``classes_[1]``."""

        def finish(backend: Backend, z: Array) -> Array:
            return self._deliver(backend, self._sign * z, X)

        self._check_fitted()
        return self._score_rows(X, self._decision, finish)

    def predict(self, X: Given) -> Array:
        """Each row's true class, as one of ``classes_``: the unlabeled value means negative."""

        def finish(backend: Backend, z: Array) -> Array:
            second = (self._sign * z > 0).astype(np.intp)
            if self.classes_.dtype.kind not in "biuf":
                return self.classes_[backend.to_host(second)]
            return self._deliver(backend, backend.to_device(self.classes_)[second], X)

        self._check_fitted()
        return self._score_rows(X, self._decision, finish)

    def predict_proba(self, X: Given) -> Array:
        """The probability of each true class, in the order of ``classes_``.

        Where ``calibrated_`` is false, it is only a monotone score with 0.5 at the cut.
        """

        def finish(backend: Backend, z: Array) -> Array:
            xp, column = backend.xp, int(self._sign > 0)
            both = xp.empty((len(z), 2))
            both[:, column] = positive = agree_with_sign(xp, self._probability(xp, z), z)
            both[:, 1 - column] = 1 - positive
            return self._deliver(backend, both, X)

        self._check_fitted()
        return self._score_rows(X, self._decision, finish)

    def score(self, X: Given, y: Given, sample_weight: Given = None) -> float:
        """The ROC AUC of labeled against unlabeled rows.

        Unlike accuracy on these labels, it does not reward calling hidden positives negative.
        """

        def finish(backend: Backend, z: Array) -> float:
            label = read_as(backend, y, len(z), self._classes)
            labels = PULabels(label, as_weights(backend, sample_weight, len(z)), censoring=True)
            return roc_auc(backend.xp, z, labels.weighted(label), labels.weighted(1 - label))

        self._check_fitted()
        return float(self._score_rows(X, self._decision, finish))


def _frame_or_array(backend: Backend, X: Given) -> "pd.DataFrame | Array":
    """X with its values as they are: a frame untouched, and anything else dense, on the host."""
    if getattr(X, "columns", None) is not None:
        return X
    if (mixed := as_mixed(X)) is not None:
        return mixed
    table = backend.to_host(as_table(backend, X))
    return table if isinstance(table, np.ndarray) else table.toarray()


class TablePredictor(Predictor[DecisionFunction]):
    """Mixed into `PUClassifier`. A method that learns e(x) sets ``_propensity``, its log-odds."""

    device: str
    n_jobs: int | None
    n_features_in_: int
    _encoder: Encoder | None
    _no_data: NoData

    def _probability(self, xp: ArrayModule, z: Array) -> Array:
        return sigmoid(xp, z)

    def _check_columns(self, X: Given, table: Table) -> None:
        named = hasattr(X, "columns") or hasattr(self, "feature_names_in_")
        if named or table.shape[1] != self.n_features_in_:
            match_columns(self, X if named else table, reset=False)

    def _table_for(
        self, backend: Backend, X: Given, decision: DecisionFunction
    ) -> tuple[Table, Names | None]:
        """The rows in the form that the function asks for, and that form's column names."""
        table, names = self._read(backend, X, decision)
        form = TableForm(
            self._encoder, decision.coded, self.n_features_in_, getattr(X, "columns", None)
        )
        return self._no_data.blank(backend, table, form), names

    def _read(
        self, backend: Backend, X: Given, decision: DecisionFunction
    ) -> tuple[Table, Names | None]:
        names, encoder = getattr(X, "columns", None), self._encoder
        if encoder is None and not decision.as_given:
            try:
                table = as_table(backend, X)
            except (TypeError, ValueError):
                if as_mixed(X) is None:  # otherwise the encoder reads it, or says what changed
                    raise
            else:
                self._check_columns(X, table)
                return table, names
        given = _frame_or_array(backend, X)
        self._check_columns(X, given)
        if decision.as_given:
            return given, names
        encoder = encoder or Encoder.of_numbers(self.n_features_in_, names, self._no_data.given)
        if decision.coded:
            return backend.to_device(encoder.coded(encoder.read(given))), names
        return backend.to_device(encoder.one_hot(encoder.read(given))), encoder.names

    def _score_rows(
        self, X: Given, decision: DecisionFunction, finish: Callable[[Backend, Array], Result]
    ) -> Result:
        with use_backend(prediction_device(self.device), self.n_jobs, X) as backend:
            return finish(backend, decision(backend, *self._table_for(backend, X, decision)))

    def _learned_propensity(self, backend: Backend, X: Given) -> Array | None:
        if (decision := getattr(self, "_propensity", None)) is None:
            return None
        return decision(backend, *self._table_for(backend, X, decision))

    def contributions(self, X: Given) -> Terms:
        """Each row's ``decision_function``, split into a term for each column and a constant.

        Linear terms are measured from the column's mean. Trees credit a column with what its
        splits add along the row's path, and kernels are split by integrated gradients.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_columns)

        Returns
        -------
        array of shape (n_rows, n_columns + 1)
            On the host, with the constant last. For a sparse X of over 100 columns it is sparse
            too, and linear and kernel terms are then measured from 0.

        Raises
        ------
        ValueError
            If the model was fitted with an outside ``estimator``.
        """
        self._check_fitted()
        found = self._contributions(X, self._sign, by_word=False)
        if not scipy.sparse.issparse(X):
            return as_dense(found)
        as_matrix = scipy.sparse.issparse(found) and isinstance(X, scipy.sparse.spmatrix)
        return scipy.sparse.csr_matrix(found) if as_matrix else found

    def _contributions(self, X: Given, sign: float, by_word: bool) -> Terms:
        decision, width = self._decision, self.n_features_in_
        if isinstance(decision, OutsideFunction):
            raise ValueError(
                f"This {type(self).__name__} takes its scores from a "
                f"{type(decision.estimator).__name__}, which pufast cannot split among the "
                "columns. Explain its estimator_ with a tool for that kind of model, or leave "
                "estimator out and choose a model, such as model='ensemble'."
            )
        form = TableForm(self._encoder, decision.coded, width, None)
        origin, words = form.origin.copy(), form.is_word
        if by_word:
            origin[words] = width + np.arange(words.sum())
            width += int(words.sum())
        wide = scipy.sparse.issparse(X) and self.n_features_in_ > MOST_DENSE_COLUMNS
        credit = Credit(origin, width, wide or bool(words.any()), ~words & (not wide))
        with use_backend("cpu", self.n_jobs, X) as host:
            table, names = self._table_for(host, X, decision)
            refuse_non_finite(host, table, allow_nan=True, names=names)
            return laid_out(host, decision, table, credit, sign)


def terms_by_word(model: TablePredictor, X: Given) -> Terms:
    """The columns' terms, then those of the words of free text, and no constant.

    They are positive towards the positive class, wherever its label sorts.
    """
    model._check_fitted()  # noqa: SLF001
    return model._contributions(X, 1.0, by_word=True)[:, :-1]  # noqa: SLF001


def answers_of_each(
    backend: Backend, models: Iterable[TablePredictor], X: Given, kind: str
) -> Iterator[Array]:
    """Each "score", "class", "probability" or "hidden" chance, by models that read X alike."""
    xp = backend.xp
    forms: dict[tuple[bool, bool], tuple[Table, Names | None]] = {}

    def scores(model: TablePredictor, decision: DecisionFunction) -> Array:
        if (form := (decision.coded, decision.as_given)) not in forms:
            forms[form] = model._table_for(backend, X, decision)  # noqa: SLF001
        return decision(backend, *forms[form])

    for model in models:
        state = FittedState.of(model)
        z = scores(model, state.decision)
        if kind == "hidden":
            model._check_calibrated()  # noqa: SLF001
            u = None if state.propensity is None else scores(model, state.propensity)
            yield model._hidden(xp, z, None if u is None else sigmoid(xp, -u))  # noqa: SLF001
        elif kind == "probability":
            yield agree_with_sign(xp, model._probability(xp, z), z)  # noqa: SLF001
        else:
            yield z if kind == "score" else z > 0

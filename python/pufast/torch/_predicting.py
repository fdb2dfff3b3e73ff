"""What a trained network answers."""

from collections.abc import Callable

import numpy as np

from pufast._backend import HOST, Backend
from pufast._classifiers.answers import Result
from pufast._classifiers.base import BaseClassifier
from pufast._classifiers.risk import linear_link
from pufast._data.encoder import Encoder
from pufast._data.frames import as_mixed, match_columns, refuse_repeated_names
from pufast._utils.links import sigmoid
from pufast._utils.typing import Array, ArrayModule, Floats, Given
from pufast.torch._inputs import Inputs, as_attributes, as_rows, on_host
from pufast.torch._methods import Propensity
from pufast.torch._network import NetworkFunction, threads


class Predicting(BaseClassifier[NetworkFunction]):
    n_jobs: int | None
    _encoder: Encoder | None
    _propensity: Propensity | None
    _linear_link: bool

    def _read_first(self, X: Given) -> Inputs:
        """The training rows, with text and categories as indicator columns."""
        refuse_repeated_names(getattr(X, "columns", None))
        if (mixed := as_mixed(X)) is None:
            self._encoder, rows = None, as_rows(X)
            match_columns(self, X if hasattr(X, "columns") else rows)
            return rows
        self._encoder, cells = Encoder.learn(mixed, None)
        match_columns(self, mixed)
        return as_rows(self._encoder.one_hot(cells), names=self._encoder.names)

    def _read(self, X: Given) -> Inputs:
        """Rows in the form that the network was trained on."""
        if self._encoder is not None:
            given = X if hasattr(X, "columns") else np.asarray(on_host(X), object)
            match_columns(self, given, reset=False)
            table = self._encoder.one_hot(self._encoder.read(given))
            return as_rows(table, names=self._encoder.names)
        rows, shape = as_rows(X), self._decision.scaling.mean.shape
        if rows.shape[1:] != shape and (len(rows.shape), len(shape)) != (2, 1):
            raise ValueError(
                f"Each row of X has shape {rows.shape[1:]}, but the network was trained on rows of "
                f"shape {shape}. Give rows of that shape."
            )
        match_columns(self, X if hasattr(X, "columns") else rows, reset=False)
        return rows

    def _scores(self, X: Given) -> Floats:
        """Positive for the positive class."""
        self._check_fitted()
        with threads(self.n_jobs):
            return self._decision.scores(self._read(X))

    def _score_rows(
        self, X: Given, decision: NetworkFunction, finish: Callable[[Backend, Array], Result]
    ) -> Result:
        return finish(HOST, self._scores(X))

    def _deliver(self, backend: Backend, result: Array, X: Given) -> Array:
        """Predictions stay on the host, wherever X is."""
        return result

    def _probability(self, xp: ArrayModule, z: Array) -> Array:
        return linear_link(xp, z) if self._linear_link else sigmoid(xp, z)

    def _learned_propensity(self, backend: Backend, X: Given) -> Array | None:
        if self._propensity is None or self._propensity.needs_attributes:
            return None
        return self._propensity(self._scores(X), self._read(X))

    def predict_propensity(self, X: Given, *, attributes: Given = None) -> Floats:
        """The learned chance that each row is labeled if it is positive.

        Give ``attributes`` if ``fit`` had them. Under case-control the result is known only up to
        a factor.
        """
        z, learned = self._scores(X), self._propensity
        if learned is None:
            raise ValueError(
                "This model learned no propensity. Fit it with method='adaptive', or with 'sarpu' "
                "and no propensity."
            )
        if learned.needs_attributes != (attributes is not None):
            raise ValueError("Give attributes here if, and only if, fit was given them.")
        x = self._read(X) if attributes is None else as_attributes(attributes, len(z))
        return sigmoid(np, learned(z, x))

    def hidden_positive_proba(self, X: Given, *, propensity: Given = None) -> Array:
        """The chance that each row is positive, given that it is unlabeled: P(y=1 | x, s=0).

        ``propensity`` is for a model whose ``fit`` was given ``propensity`` or ``attributes``.
        """
        self._check_fitted()
        learned = self._propensity
        if propensity is None and self._censoring and learned and learned.needs_attributes:
            raise ValueError(
                "This model's propensity depends on attributes that are not in X. Pass "
                "propensity=model.predict_propensity(X, attributes=...)."
            )
        return super().hidden_positive_proba(X, propensity=on_host(propensity))

    def score(self, X: Given, y: Given, sample_weight: Given = None) -> float:
        """The ROC AUC of labeled against unlabeled rows."""
        return super().score(X, on_host(y), on_host(sample_weight))

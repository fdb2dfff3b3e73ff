"""What users ask of a fitted classifier: which unlabeled rows are positive, and where to cut."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from scipy.special import betainc
from sklearn.exceptions import NotFittedError

from pufast._backend import Backend, deliver
from pufast._classifiers.importances import Importances
from pufast._compat import OldAttributes
from pufast._data.arrays import as_vector_or_constant
from pufast._data.encoder import Encoder
from pufast._data.labels import Classes, labeled_rows
from pufast._data.params import check_number
from pufast._data.pu_labels import PULabels
from pufast._models.functions import DecisionFunction
from pufast._prior import PriorEstimate
from pufast._utils.links import sigmoid
from pufast._utils.typing import Array, ArrayModule, Floats, Given
from pufast._utils.warn import warn

# A score's last bits depend on the table's layout, and must not move tied rows across a threshold.
_ROUNDING = 1e-9
_SHORTFALL = 0.05  # of recall; less may be the noise of propensities learned from random labels

Function = TypeVar("Function")
Result = TypeVar("Result")


def safe_rank(count: int, recall: float, confidence: float) -> int:
    """The largest k for which the k-th lowest of ``count`` positives keeps the promise, or 0.

    The share of positives that score below it is at most Beta(k, count + 1 - k).
    """

    def fails(k: int) -> bool:
        return bool(betainc(k, count + 1 - k, 1 - recall) < confidence - 1e-13)

    return bisect_left(range(1, count + 1), True, key=fails)


class Answers(OldAttributes, Generic[Function]):
    """For a classifier of tables or a network, whose scores come from a ``Function``."""

    calibrated_: bool
    classes_: Array
    _sign: float
    _decision: Function

    # What a classifier supplies

    def _score_rows(
        self, X: Given, decision: Function, finish: Callable[[Backend, Array], Result]
    ) -> Result:
        """``finish`` of the rows' scores, while their back end is still open."""
        raise NotImplementedError

    def _probability(self, xp: ArrayModule, z: Array) -> Array:
        """Of the positive class, from the scores."""
        raise NotImplementedError

    def _learned_propensity(self, backend: Backend, X: Given) -> Array | None:
        """The log-odds of e(x), if the model has them."""
        raise NotImplementedError

    # What follows from that

    def _check_fitted(self) -> None:
        if not hasattr(self, "_decision"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _check_calibrated(self) -> None:
        if not self.calibrated_:
            raise ValueError(
                f"This {type(self).__name__} only ranks and cuts (calibrated_ is false), so it has "
                "no probabilities to sum into a count. Rank by decision_function, or fit a model "
                "that is calibrated, such as AutoPUClassifier."
            )

    @property
    def _classes(self) -> Classes:
        return Classes(self.classes_, int(self._sign > 0))

    def _keep_labeling(self, labels: PULabels, prior: float | None, propensity_given: bool) -> None:
        self._censoring, self._propensity_given = labels.censoring, propensity_given
        frequency = 1.0 if prior is None else labels.label_frequency(prior)
        self._label_frequency = frequency if frequency < 1 - _ROUNDING else 1.0

    def _hidden(self, xp: ArrayModule, z: Array, missed: Array | None) -> Array:
        """``missed`` is each row's 1 - e, if that is not the same for all."""
        f = self._probability(xp, z)
        if not self._censoring:
            return f
        hidden = f * (1 - self._label_frequency if missed is None else missed)
        return hidden / xp.maximum(hidden + (1 - f), 1e-300)

    def hidden_positive_proba(self, X: Given, *, propensity: Given = None) -> Array:
        """The chance that each row is positive, given that it is unlabeled: P(y=1 | x, s=0).

        Its sum over a table's unlabeled rows is the expected number of hidden positives. Under
        censoring it is f (1 - e) / (1 - f e), with f the probability of the positive class and e
        the chance that a positive is labeled. Under case-control it is f.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_columns)
        propensity : float or array of shape (n_rows,), optional
            e at these rows, in [0, 1]. For a model that was given ``propensity`` in ``fit``.

        Returns
        -------
        array of shape (n_rows,)

        Raises
        ------
        ValueError
            If ``calibrated_`` is false.
        """
        self._check_fitted()
        self._check_calibrated()
        needed = self._censoring and self._propensity_given
        if needed and propensity is None:
            raise ValueError(
                "This model was given its propensities, so it does not know those of these rows. "
                "Pass them as propensity."
            )
        if propensity is not None and not needed:
            reason = "unless fit was given propensity" if self._censoring else "under case-control"
            warn(f"propensity has no effect {reason}. Leave it out.")

        def finish(backend: Backend, z: Array) -> Array:
            missed = None
            if needed:
                missed = 1 - _checked_propensity(backend, propensity, len(z))
            elif self._censoring and (u := self._learned_propensity(backend, X)) is not None:
                missed = sigmoid(backend.xp, -u)
            return deliver(backend, self._hidden(backend.xp, z, missed), X)

        return self._score_rows(X, self._decision, finish)

    def threshold_for_recall(
        self, X: Given, y: Given, recall: float = 0.9, confidence: float = 0.95
    ) -> float:
        """The strictest cut of ``decision_function`` that can be promised to reach ``recall``.

        Call a row positive if ``decision_function(X) >= threshold``; or if it is ``<= threshold``
        where ``pos_label_`` is ``classes_[0]``, since the positives then score lowest.

        The promise needs no prior and no correct model. It is about positives like the labeled
        ones, and so about all positives only if they were labeled at random.

        Parameters
        ----------
        X, y
            Independent rows that the model was not fitted or tuned on, and their labels as in
            ``fit``. Only the labeled ones count, and there need be no others.
        recall : float, default=0.9
            The share of positives that must pass.
        confidence : float, default=0.95
            The chance, over the draw of these rows, that at least that share does.
        """
        self._check_fitted()
        recall = check_number("recall", recall, 0, 1)
        confidence = check_number("confidence", confidence, 0, 1)

        def finish(backend: Backend, z: Array) -> float:
            labeled = labeled_rows(backend, y, len(z), self._classes)
            scores = backend.to_host(z[labeled])
            rank = safe_rank(len(scores), recall, confidence)
            if rank == 0:
                needed = math.ceil(math.log1p(-confidence) / math.log(recall) - _ROUNDING)
                raise ValueError(
                    f"Promising recall={recall:g} with confidence={confidence:g} needs at least "
                    f"{max(needed, len(scores) + 1)} labeled rows, but y has {len(scores)}. Hold "
                    "out more of them, or ask for less."
                )
            cut = float(np.partition(scores, rank - 1)[rank - 1])
            cut -= _ROUNDING * max(1.0, abs(cut))
            u = self._learned_propensity(backend, X)
            e = None if u is None else backend.to_host(sigmoid(backend.xp, u[labeled]))
            self._warn_if_biased(scores >= cut, e, recall)
            return self._sign * cut

        return float(self._score_rows(X, self._decision, finish))

    def _warn_if_biased(self, passed: Array, e: Floats | None, recall: float) -> None:
        overall = recall if e is None else float(np.average(passed, weights=e.min() / e))
        mechanism = getattr(self, "mechanism_", None)
        biased = overall < recall - _SHORTFALL if mechanism is None else mechanism != "random"
        if biased:
            warn(
                f"{type(self).__name__} found that positives were not labeled at random, so the "
                "threshold promises its recall only on positives like the labeled ones."
                + ("" if e is None else f" Over all positives it may be about {overall:.2f}.")
            )


def _checked_propensity(backend: Backend, given: Given, size: int) -> Array:
    """For every row, and so 0 is allowed and NaN is not."""
    e = as_vector_or_constant(backend, given, size, "propensity")
    valid = (e >= 0) & (e <= 1)
    if not bool(valid.all()):
        row = int(valid.argmin())
        raise ValueError(
            f"propensity is {float(e[row])} at row {row}, outside [0, 1]. Give the chance that the "
            "row is labeled if it is positive, for the unlabeled rows too."
        )
    return e


@dataclass(frozen=True)
class FittedState:
    """What a fit leaves beside the public attributes, for the rest of the package to read.

    A network's ``decision`` and ``propensity`` are of its own types, so do not call them.
    """

    decision: DecisionFunction
    classes: Classes
    encoder: Encoder | None
    importances: Importances | None
    prior_estimate: PriorEstimate | None
    """None if the prior was given as a number."""
    propensity: DecisionFunction | None
    """The log-odds of e(x), if they were learned."""
    needs_propensity: bool
    """Whether `hidden_positive_proba` must be given the rows' propensities."""

    @property
    def sign(self) -> float:
        """1 if the positive class is the second of ``classes_``, and otherwise -1."""
        return 1.0 if self.classes.positive else -1.0

    @classmethod
    def of(cls, model: object) -> "FittedState":
        found = vars(model)
        return cls(
            found["_decision"],
            Classes(found["classes_"], int(found["_sign"] > 0)),
            found["_encoder"],
            found.get("_importances"),
            found.get("_prior_estimate"),
            found.get("_propensity"),
            found["_censoring"] and found["_propensity_given"],
        )

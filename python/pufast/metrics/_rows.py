"""The metrics' input, checked: labels, weights, predictions and scores, on the host."""

import math
import re
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from pufast._backend import HOST, receive
from pufast._data.arrays import as_vector, as_vector_or_constant, as_weights, check_propensity
from pufast._data.labels import encode_labels
from pufast._data.lazy import refuse_lazy
from pufast._data.params import check_choice, check_flag, check_number
from pufast._data.pu_labels import SCENARIOS, PULabels
from pufast._prior import PriorEstimate
from pufast._utils.typing import Array, Floats, Given
from pufast._utils.warn import warn

_FAR_OUTSIDE = 0.05
_PARAMETERS = {
    "y": """y : array of shape (n_rows,)
        The observed labels: 1 for a known positive and 0 for an unlabeled row; or any two values,
        with ``pos_label``.""",
    "y_pred": """y_pred : array of shape (n_rows,)
        Predicted classes, in the values of ``y``; or booleans, where True is positive.""",
    "y_score": """y_score : array of shape (n_rows,) or (n_rows, 2)
        Higher means likelier positive. Or both columns of ``predict_proba``.""",
    "prior": """prior : float or result of `estimate_prior`
        P(y=1) in the population.""",
    "shared": """scenario : {"censoring", "case-control"}, default="censoring"
        One table in which some positives are marked, or positives and unlabeled rows sampled
        apart.
    pos_label : optional
        The known positives' value in y. 0/1, -1/1 and False/True need none.
    sample_weight : array of shape (n_rows,), optional
        Counts as repeated rows.
    propensity : array of shape (n_rows,), optional
        Each row's chance of being labeled if it is positive, or any multiple of that in (0, 1].
        Only the labeled rows' values are read. Without it, labeling is taken to be at random.""",
    "clip": """clip : bool, default=True
        Whether to hold the estimate to [0, 1], which it can leave.""",
}

Function = TypeVar("Function", bound=Callable[..., object])


def documented(function: Function) -> Function:
    """Expands a docstring's line of parameter names, such as ``(y, y_pred, shared)``."""

    def expand(line: re.Match[str]) -> str:
        text = "\n    ".join(_PARAMETERS[name] for name in line[2].split(", "))
        return line[1] + text.replace("\n    ", "\n" + line[1])

    if function.__doc__:
        function.__doc__ = re.sub(r"(?m)^( *)\((y, .*)\)$", expand, function.__doc__)
    return function


def as_prior(prior: float | PriorEstimate) -> float:
    prior = prior.prior if isinstance(prior, PriorEstimate) else prior
    return check_number("prior", prior, 0, 1, also="the result of estimate_prior")


def bounded(name: str, value: float, clip: bool) -> float:
    if not check_flag("clip", clip):
        return value
    if not -_FAR_OUTSIDE <= value <= 1 + _FAR_OUTSIDE:
        warn(
            f"The estimate of {name} is {value:.3g}, and was clipped to [0, 1]. The prior is "
            "wrong, or positives were not labeled at random, or too few are labeled. Check the "
            "prior or give propensity; clip=False returns the estimate as it is."
        )
    return min(max(value, 0.0), 1.0)


def _on_host(name: str, given: Given) -> Any:
    """Whatever NumPy can measure: it is not converted, since a list of labels has its own rules."""
    refuse_lazy(given, name)
    return receive(HOST, given)


class LabeledRows:
    """``positives`` weights the labeled rows and ``population`` those of M. Each sums to 1."""

    def __init__(
        self, y: Given, scenario: str, pos_label: object, sample_weight: Given, propensity: Given
    ) -> None:
        check_choice("scenario", scenario, SCENARIOS)
        column = _on_host("y", y)
        self.size = len(column) if np.ndim(column) else 0
        if y is not None and not self.size:
            raise ValueError("y has no rows. Give an array with one label for each row.")
        self.classes, label = encode_labels(HOST, column, self.size, pos_label)
        weight = as_weights(HOST, self._each("sample_weight", sample_weight), self.size)
        self.labels = labels = PULabels(label, weight, scenario == "censoring")
        self.labeled = label > 0
        positives = labels.weighted(label)
        if propensity is not None:
            positives = positives * self._inverse(propensity, positives > 0)
        self.positives: Floats = positives / positives.sum()
        population = labels.population_weight
        population = np.ones(self.size) if population is None else population
        self.population: Floats = population / labels.population

    def _each(self, name: str, given: Given) -> Any:
        values = _on_host(name, given)
        if np.ndim(values) and len(values) != self.size:
            raise ValueError(
                f"{name} has {len(values)} rows, but y has {self.size}. Give one value for each."
            )
        return values

    def _inverse(self, propensity: Given, used: Array) -> Floats:
        given = self._each("propensity", propensity)
        e = as_vector_or_constant(HOST, given, self.size, "propensity")
        check_propensity(e, needed=used)
        return e[used].min() / np.where(used, e, 1.0)

    def prior(self, given: float | PriorEstimate) -> float:
        """The checked prior. A test fold may hold more positives than its share, by chance."""
        prior, labels = as_prior(given), self.labels
        chance = 4 * math.sqrt(prior * (1 - prior) / (labels.total * labels.rows_per_weight))
        beyond = labels.labeled / labels.total > prior + chance
        return labels.check_prior(prior) if beyond else prior

    def shares(self, y_pred: Given) -> tuple[float, float]:
        """The shares of the positives and of the population that are predicted positive."""
        called, values = np.asarray(self._each("y_pred", y_pred)), self.classes.values
        if called.shape != (self.size,):
            raise ValueError(
                f"y_pred has shape {called.shape}. Give one predicted class for each row of y."
            )
        if called.dtype != bool or values.dtype == bool:
            try:
                is_value = [np.asarray(called == value, bool) for value in values]
                unknown = called[~(is_value[0] | is_value[1])]
            except TypeError:  # pandas' NA is neither equal nor unequal
                unknown = np.array(["a missing value"])
            if len(unknown):
                raise ValueError(
                    f"y_pred holds {unknown[:1].tolist()[0]!r}, but y holds {values.tolist()}. "
                    "Give predicted classes in those values, or booleans; not scores."
                )
            called = is_value[self.classes.positive]
        recall, share = (
            float(side[called].sum() / side.sum()) for side in (self.positives, self.population)
        )
        return min(recall, 1.0), min(share, 1.0)

    def scores(self, given: Given) -> Floats:
        y_score = self._each("y_score", given)
        both = np.ndim(y_score) == 2 and np.shape(y_score)[1] == 2
        if both:
            y_score = np.asarray(y_score)[:, self.classes.positive]
        elif np.ndim(y_score) != 1:
            raise ValueError(
                f"y_score has shape {np.shape(y_score)}. Give one score for each row of y, or "
                "both columns of predict_proba."
            )
        scores = as_vector(HOST, y_score, self.size, "y_score")
        if not (finite := np.isfinite(scores)).all():
            raise ValueError(
                f"y_score is {scores[~finite][0]} at row {finite.argmin()}. Give every row a "
                "finite score, or leave the row out."
            )
        if not both and not self.classes.positive:
            self._warn_if_reversed(scores)
        return scores

    def _warn_if_reversed(self, scores: Floats) -> None:
        """decision_function points to the label that sorts last, which here is the wrong one."""
        known, others = scores[self.labeled], scores[~self.labeled]
        middle = np.median(others)
        lead = int((known < middle).sum()) - int((known > middle).sum())
        if lead > 3 * math.sqrt(len(known) * (1 + len(known) / len(others))):
            first, last = self.classes.values.tolist()
            warn(
                f"The rows labeled {first!r} score lower than the rest, but y_score should rise "
                f"with the chance of being positive. decision_function points to {last!r}: "
                "negate it, or pass both columns of predict_proba."
            )

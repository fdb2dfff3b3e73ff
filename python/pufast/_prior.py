"""Estimates of the class prior."""

import math
from dataclasses import dataclass
from typing import Any

from scipy.special import ndtri

from pufast._backend import use_backend
from pufast._links import sigmoid
from pufast._ranking import weights_at_or_above
from pufast._task import Settings, Task
from pufast._typing import Array
from pufast._validation.params import check_choice, check_number
from pufast._warn import warn

_ASSUMPTIONS = {
    "bbe": (
        "Positives were labeled at random, and the rows that score highest are all positive. "
        "Where the second fails, the estimate is too high."
    ),
    "elkan-noto": (
        "Positives were labeled at random, and the classes do not overlap. "
        "Where they do, the estimate is too high."
    ),
}
METHODS = ("auto", *_ASSUMPTIONS)
_MOST_HIDDEN = 0.99


@dataclass(frozen=True)
class PriorEstimate:
    """The result of `estimate_prior`. ``float()`` of it is its ``prior``."""

    prior: float
    """P(y=1) in the population."""
    label_frequency: float
    """The share of the table's positives that are labeled."""
    n_hidden: float
    """How many of the unlabeled rows are positive."""
    interval: tuple[float, float]
    """For the prior. It covers sampling noise, not a failure of the assumption."""
    assumption: str
    method: str

    def __float__(self) -> float:
        return self.prior


def _best_bin(xp: Any, scores: Array, sides: list[Array], rows: float) -> tuple[float, float]:
    """Garg et al.'s estimate of the share of positives in U, and its standard error."""
    _, labeled, unlabeled = weights_at_or_above(xp, scores, *sides)
    n_p, n_u = float(labeled[-1]) * rows, float(unlabeled[-1]) * rows
    q_p, q_u = labeled[labeled > 0] / labeled[-1], unlabeled[labeled > 0] / unlabeled[-1]
    slack = sum(math.sqrt(math.log(4 / 0.1) / (2 * size)) for size in (n_p, n_u))
    best = int(((q_u + 1.01 * slack) / q_p).argmin())
    p, u = float(q_p[best]), float(q_u[best])
    floor = max(u, 1 / n_u)  # a bin with no unlabeled row is still uncertain by about one
    variance = floor * (1 - min(u, 1 - 1 / n_u)) / n_u + (u / p) ** 2 * p * (1 - p) / n_p
    return u / p, math.sqrt(variance) / p


def _elkan_noto(task: Task, scores: Array, labeled: Array) -> tuple[float, float]:
    """The share of positives in U, from the mean held-out P(s=1|x) of L; and its standard error."""
    sample, g = task.sample, sigmoid(task.backend.xp, scores)
    size = float(labeled.sum())
    c = max(float((labeled * g).sum()) / size, 1e-12)
    spread = float((labeled * (g - c) ** 2).sum()) / size + c**2 * (1 - c)  # g's own noise too
    error = math.sqrt(spread / (size * sample.rows_per_weight))
    ratio = sample.labeled / sample.unlabeled
    return ratio * (1 - c) / c, ratio * error / c**2


def estimate(task: Task, method: str, confidence: float = 0.95) -> PriorEstimate:
    sample, method = task.sample, "bbe" if method == "auto" else method
    scores, scored = task.held_out
    sides = [sample.weighted(side * scored) for side in (sample.label, 1 - sample.label)]
    if not all(bool(side.any()) for side in sides):
        raise ValueError(
            "cv holds out no labeled row, or no unlabeled row, so the prior cannot be estimated. "
            "Use a splitter that shuffles or stratifies, or give cv a number of folds."
        )
    if method == "bbe":
        hidden, error = _best_bin(task.backend.xp, scores, sides, sample.rows_per_weight)
    else:
        hidden, error = _elkan_noto(task, scores, sides[0])
    if hidden > 0.75:
        warn(
            "The labeled rows look much like the unlabeled ones, so the data hardly bounds the "
            "prior. Either most rows are positive, or the model cannot tell the classes apart and "
            "the estimate is far too high. Give the prior, or columns that tell more."
        )

    count = sample.unlabeled * sample.rows_per_weight
    least = 0.0 if sample.censoring else min(0.5 / count, 0.5)
    error = math.sqrt(error**2 + (sample.labeled / sample.total**2 if sample.censoring else 0.0))
    margin = float(ndtri((1 + confidence) / 2)) * error
    hidden = min(max(hidden, least), _MOST_HIDDEN)
    low, prior, high = map(
        sample.prior_from_hidden, (max(hidden - margin, 0.0), hidden, min(hidden + margin, 1.0))
    )
    return PriorEstimate(
        prior=prior,
        label_frequency=sample.label_frequency(prior),
        n_hidden=hidden * sample.unlabeled,
        interval=(low, high),
        assumption=_ASSUMPTIONS[method],
        method=method,
    )


def estimate_prior(
    X: Any,
    y: Any,
    *,
    method: str = "auto",
    confidence: float = 0.95,
    scenario: str = "censoring",
    model: str = "linear",
    gamma: float | str = "auto",
    n_components: int = 256,
    estimator: Any = None,
    standardize: bool = True,
    pos_label: Any = None,
    cv: Any = 5,
    sample_weight: Any = None,
    groups: Any = None,
    device: str = "auto",
    n_jobs: int | None = None,
    random_state: Any = None,
) -> PriorEstimate:
    """Estimate P(y=1) from out-of-fold scores of labeled against unlabeled rows.

    The data alone only bound the prior from above, and only if positives were labeled at random:
    read the result's ``assumption``.

    Parameters
    ----------
    X : array, sparse matrix or data frame of shape (n_rows, n_columns)
    y : array of shape (n_rows,)
        1 for a known positive, 0 for an unlabeled row.
    method : {"auto", "bbe", "elkan-noto"}
        "auto" is "bbe", best-bin estimation (Garg et al. 2021).
    confidence : float
        The level of the result's ``interval``.
    estimator : classifier, optional
        Scores the rows in place of ``model``.

    The other arguments are those of the classifiers and of their ``fit``.

    Returns
    -------
    An object with ``prior``, ``label_frequency``, ``n_hidden``, ``interval``, ``assumption`` and
    ``method``. ``float()`` of it is the prior, and a classifier takes it as ``prior``.
    """
    check_choice("method", method, METHODS)
    check_number("confidence", confidence, 0, 1)
    settings = Settings(
        scenario, model, gamma, n_components, standardize, pos_label, cv, random_state, estimator
    )
    with use_backend(device, n_jobs, X) as backend:
        result = estimate(Task(backend, settings, X, y, sample_weight, groups), method, confidence)
    settings.control.warn_if_failed("estimate_prior")
    return result

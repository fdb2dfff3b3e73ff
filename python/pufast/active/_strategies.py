"""Which rows to ask about (Han, Chen and Xu). A row's loss is sigma(z): its loss as a negative."""

from dataclasses import dataclass

import numpy as np

from pufast._classifiers.base import BaseClassifier
from pufast._fit.context import open_context
from pufast._fit.options import FitOptions
from pufast._models.centres import distances_among, draw_rows, median_gamma
from pufast._review.rows import Indexable
from pufast._utils.links import sigmoid
from pufast._utils.typing import Floats

BY_VARIANCE = ("variance", "window-variance")
STRATEGIES = ("least-confidence", "uncertainty-density", *BY_VARIANCE, "largest-loss", "random")
_ANCHORS = 512


@dataclass(frozen=True)
class History:
    """Each row's latest score, and its losses: the recent ones, and the moments of all."""

    scores: Floats
    recent: tuple[Floats, ...]
    count: int
    mean: Floats
    squares: Floats

    @classmethod
    def empty(cls, size: int) -> "History":
        return cls(np.zeros(size), (), 0, np.zeros(size), np.zeros(size))

    def after(self, scores: Floats, window: int) -> "History":
        loss, count = sigmoid(np, scores), self.count + 1
        mean = self.mean + (loss - self.mean) / count
        squares = self.squares + (loss - self.mean) * (loss - mean)
        return History(scores, (*self.recent, loss)[-window:], count, mean, squares)


def density(
    X: Indexable, label: Floats, weight: Floats, estimator: BaseClassifier, seed: int
) -> Floats:
    """Each row's mean kernel to a sample of the unlabeled rows, at the median bandwidth."""
    standardize = bool(estimator.standardize)
    if len(X.shape) > 2 and hasattr(X, "reshape"):
        # Scaling each pixel of an image would stress those that are rarely set.
        X, standardize = X.reshape(X.shape[0], -1), False
    options = FitOptions.check(
        standardize=standardize, random_state=seed, device="cpu", n_jobs=estimator.n_jobs
    )
    with open_context(options, X, label, weight) as context:
        backend, table, scale = context.backend, context.table.values, context.model.kernel_scale
        anchors, mass = draw_rows(backend, table, _ANCHORS, context.rng, weight * (1 - label))
        gamma = median_gamma(distances_among(backend, anchors, scale), mass)
        return backend.kernels.matvec(table, anchors, mass / mass.sum(), gamma, np.float32, scale)


def merit(strategy: str, history: History, densities: Floats | None) -> Floats:
    """Higher is asked first. Scores stand in for losses where those would round to 0 or 1."""
    z = history.scores
    if strategy == "least-confidence":
        return -np.abs(z)
    if strategy == "uncertainty-density":
        return sigmoid(np, -np.abs(z)) * densities
    if strategy == "variance":
        return history.squares
    if strategy == "window-variance":
        return np.var(history.recent, axis=0)
    return z if strategy == "largest-loss" else np.zeros(len(z))

"""Fully labeled data, and ways to hide its labels, for trying PU methods against the truth."""

import os
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import brentq
from scipy.special import expit, log_expit, logit
from sklearn.utils import Bunch, check_array

from pufast._data.lazy import refuse_lazy
from pufast._data.params import check_choice, check_count, check_flag, check_number, check_rng
from pufast._utils.typing import Floats
from pufast.datasets._adult import FEATURE_NAMES, read_adult_file

__all__ = ["label_positives", "load_adult", "make_two_gaussians"]

_Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None

_TINY = np.finfo(np.float64).tiny
_MECHANISM_ARGUMENTS = {
    "random": None,
    "posterior": "posterior",
    "hardest": "posterior",
    "columns": "columns",
}


def make_two_gaussians(
    n_samples: int = 1000,
    *,
    n_features: int = 2,
    prior: float = 0.5,
    separation: float = 2.0,
    return_posterior: bool = False,
    random_state: _Seed = None,
) -> tuple[np.ndarray, ...]:
    """Draw two Gaussian classes of unit variance, whose means differ in the first column.

    Parameters
    ----------
    n_samples : int, default=1000
        Number of rows. They come in random order.
    n_features : int, default=2
        Number of columns. All but the first are noise.
    prior : float, default=0.5
        Share of positive rows, met to the nearest row.
    separation : float, default=2.0
        Distance between the means, which lie at plus (positives) and minus half of it.
    return_posterior : bool, default=False
        Also return the true P(y=1 | x).
    random_state : int, RandomState or Generator, optional

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)
        The true classes, 0 or 1. `label_positives` turns them into PU labels.
    posterior : ndarray of shape (n_samples,)
        Only with ``return_posterior=True``.

    Examples
    --------
    >>> X, y = make_two_gaussians(200, prior=0.25, random_state=0)
    >>> X.shape, int(y.sum())
    ((200, 2), 50)
    """
    n_samples = check_count("n_samples", n_samples)
    n_features = check_count("n_features", n_features)
    prior = check_number("prior", prior, 0, 1)
    separation = check_number("separation", separation, ends="[)")
    check_flag("return_posterior", return_posterior)
    rng = check_rng(random_state)
    y = (rng.permutation(n_samples) < round(prior * n_samples)).astype(np.int64)
    X = rng.standard_normal((n_samples, n_features))
    X[:, 0] += separation * (y - 0.5)
    return (X, y, expit(separation * X[:, 0] + logit(prior))) if return_posterior else (X, y)


def load_adult(folder: str | os.PathLike[str]) -> Bunch:
    """Read the UCI Adult census data, with its own split into training and test rows.

    Parameters
    ----------
    folder : path
        Holds ``adult.data`` and ``adult.test``, from https://archive.ics.uci.edu/dataset/2/adult.

    Returns
    -------
    Bunch
        ``X_train`` (32,561 rows) and ``X_test`` (16,281 rows) are dense float64 with 108 columns:
        the six numeric fields, unscaled, then a 0/1 column for each category, where a missing
        value (``?``) is a category of its own. ``y_train`` and ``y_test`` are 1 for an income
        over 50K, else 0. ``feature_names`` names the columns, as in ``"sex=Female"``.
    """
    paths = [Path(folder).expanduser() / name for name in ("adult.data", "adult.test")]
    for path in paths:
        if not path.is_file():
            raise FileNotFoundError(
                f"There is no file {path}. Give the folder that holds adult.data and adult.test; "
                "they are published at https://archive.ics.uci.edu/dataset/2/adult."
            )
    (X_train, y_train), (X_test, y_test) = map(read_adult_file, paths)
    names = list(FEATURE_NAMES)
    return Bunch(
        X_train=X_train, y_train=y_train, X_test=X_test, y_test=y_test, feature_names=names
    )


def label_positives(
    y: ArrayLike,
    fraction: float,
    *,
    mechanism: str = "random",
    posterior: ArrayLike | None = None,
    columns: ArrayLike | None = None,
    power: float = 1.0,
    return_propensity: bool = False,
    random_state: _Seed = None,
) -> Any:
    """Label a share of the positives and leave every other row unlabeled.

    A positive's chance of being labeled, its propensity, is in proportion to its weight raised to
    ``power``, and is capped at 1.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The true classes, as 0/1, -1/1 or booleans.
    fraction : float
        Share of the positives to label, in (0, 1]. Every draw meets it to the nearest row.
    mechanism : {"random", "posterior", "hardest", "columns"}, default="random"
        What a row's weight is: 1; ``posterior``; ``1 - posterior``, which favours the positives
        that look most like negatives; or the logistic function of the sum of its ``columns``,
        each standardised.
    posterior : array-like of shape (n_samples,), optional
        P(y=1 | x), from a supervised model for instance. For "posterior" and "hardest".
    columns : array-like of shape (n_samples,) or (n_samples, n_columns), optional
        The values that labeling depends on, such as ``X[:, [0, 2]]``. For "columns".
    power : float, default=1.0
        Strength of the bias. A large power labels the positives in order of weight.
    return_propensity : bool, default=False
        Also return the true propensities.
    random_state : int, RandomState or Generator, optional

    Returns
    -------
    labels : ndarray of shape (n_samples,)
        1 for a labeled positive, 0 for an unlabeled row.
    propensity : ndarray of shape (n_samples,)
        P(labeled | y=1, x), in (0, 1]. Negative rows get the value that a positive with their
        weight would have, so it does not give the class away. Only with
        ``return_propensity=True``.

    Examples
    --------
    >>> X, y, p = make_two_gaussians(200, return_posterior=True, random_state=0)
    >>> int(label_positives(y, 0.3, mechanism="posterior", posterior=p).sum())
    30
    """
    positive = _positive_rows(y)
    fraction = check_number("fraction", fraction, 0, 1, "(]")
    power = check_number("power", power, 0, 1e4, "[]")
    check_flag("return_propensity", return_propensity)
    rng = check_rng(random_state)
    count = round(fraction * int(positive.sum()))
    if count == 0:
        raise ValueError(
            f"fraction={fraction:g} of the {positive.sum()} positives in y is less than one row. "
            "Raise the fraction, or give more positives."
        )
    log_weight = power * _log_weights(mechanism, len(positive), posterior, columns)
    if mechanism == "random" and power != 1:
        raise ValueError("power has no effect with mechanism='random'. Choose another mechanism.")
    propensity = _scale_to_count(log_weight, positive, count)
    labels = np.zeros(len(positive), np.int64)
    labels[_draw(np.flatnonzero(positive), propensity, count, rng)] = 1
    return (labels, propensity) if return_propensity else labels


def _positive_rows(y: ArrayLike) -> NDArray[np.bool_]:
    refuse_lazy(y, "y")
    classes = np.asarray(y)
    if classes.ndim != 1:
        raise ValueError(f"y has shape {classes.shape}. Give one class for each row.")
    values = set(classes.tolist())
    if not (values <= {0, 1} or values <= {-1, 1}):
        raise ValueError(
            f"y holds {', '.join(sorted(map(repr, values))[:5])}, so its positive class is not "
            "known. Give 0/1, -1/1 or booleans, such as y == 'spam'."
        )
    return np.asarray(classes == 1, bool)


def _log_weights(
    mechanism: str, n_rows: int, posterior: ArrayLike | None, columns: ArrayLike | None
) -> Floats:
    needed = _MECHANISM_ARGUMENTS[check_choice("mechanism", mechanism, list(_MECHANISM_ARGUMENTS))]
    given = {"posterior": posterior, "columns": columns}
    for name, value in given.items():
        if name == needed and value is None:
            raise ValueError(f"mechanism={mechanism!r} needs {name}. Give it for every row.")
        if name != needed and value is not None:
            raise ValueError(
                f"{name} has no effect with mechanism={mechanism!r}. Remove it, or set "
                f"mechanism={name!r}."
            )
    if needed is None:
        return np.zeros(n_rows)
    refuse_lazy(given[needed], needed)
    values = check_array(given[needed], dtype=np.float64, ensure_2d=False, input_name=needed)
    if len(values) != n_rows:
        raise ValueError(f"{needed} has {len(values)} rows, but y has {n_rows}. Give one for each.")
    if needed == "columns":
        values = values.reshape(n_rows, -1)
        varying = values[:, np.ptp(values, axis=0) > 0]
        varying = varying / np.abs(varying).max(axis=0)
        return log_expit(((varying - varying.mean(axis=0)) / varying.std(axis=0)).sum(axis=1))
    if values.ndim != 1 or values.min() < 0 or values.max() > 1:
        raise ValueError(
            f"posterior has shape {values.shape} and runs from {values.min():g} to "
            f"{values.max():g}. Give one probability for each row, such as predict_proba(X)[:, 1]."
        )
    return np.log(np.maximum(1 - values if mechanism == "hardest" else values, _TINY))


def _scale_to_count(log_weight: Floats, positive: NDArray[np.bool_], count: int) -> Floats:
    """min(1, k * weight), with the k at which it sums to ``count`` over the positives."""
    if count == positive.sum():
        return np.ones(len(positive))
    # Measured from the last positive that would be labeled in order of weight, log k is small
    # however far the weights spread.
    log_weight = log_weight - np.partition(log_weight[positive], -count)[-count]
    among = log_weight[positive]

    def excess(log_k: float) -> float:
        return float(np.exp(np.minimum(among + log_k, 0)).sum()) - count

    log_k = brentq(excess, -np.log(len(among)) - 1, 0, xtol=1e-15, disp=False)
    return np.maximum(np.exp(np.minimum(log_weight + log_k, 0)), _TINY)


def _draw(
    rows: NDArray[np.intp], chance: Floats, count: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """Exactly ``count`` of the rows, each with its own chance: systematic sampling.

    Drawing one row at a time without replacement would flatten the chances.
    """
    sure = chance[rows] > 1 - 1e-6
    others = rng.permutation(rows[~sure])
    n_left = count - int(sure.sum())
    if n_left <= 0:
        return rows[sure][:count]
    edges = np.cumsum(chance[others])
    points = (rng.random() + np.arange(n_left)) * (edges[-1] / n_left)
    return np.concatenate([rows[sure], others[np.searchsorted(edges[:-1], points, "right")]])

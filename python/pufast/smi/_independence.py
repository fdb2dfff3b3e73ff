"""A permutation test of whether the columns tell anything about the class."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pufast._data.folds import group_numbers
from pufast._data.params import check_count
from pufast._fit.context import FitContext
from pufast._solvers.moments import NARROW, feature_sums
from pufast._utils.typing import Array, Floats, Given
from pufast.smi._estimate import covariance
from pufast.smi._validation import MODEL, SHARED, opened

_RIDGE = 0.05  # of the features' total variance: directions that vary much less are mostly noise


@dataclass(frozen=True)
class IndependenceTest:
    """The result of `independence_test`."""

    statistic: float
    """In proportion to the SMI of a least-squares fit to the rows that were tested."""
    p_value: float


def _counts(context: FitContext) -> Array:
    """How many independent rows each row stands for."""
    weight = context.backend.to_host(context.row_weights)
    if (weight % 1).any() or context.labels.rows_per_weight != 1:
        raise ValueError(
            "independence_test permutes rows, so sample_weight can only count their repeats: "
            "whole numbers, with a mean of at most 20. Leave other weights out."
        )
    if context.groups is None:
        return weight.astype(np.int64)
    rows = np.flatnonzero(weight)
    rows = rows[np.argsort(context.rng.exponential(size=len(rows)) / weight[rows])]
    counts = np.zeros(len(weight), np.int64)
    counts[rows[np.unique(group_numbers(context.groups)[rows], return_index=True)[1]]] = 1
    return counts


def _statistic(context: FitContext, counts: Array) -> Callable[[Array], float]:
    """Of the labeled rows' counts. Nothing that it is built from depends on the labels."""
    backend, feature_map = context.backend, context.model.feature_map
    quadratic = covariance(context, backend.to_device(counts / counts.sum()))
    penalty = feature_map.penalty
    ridge = _RIDGE * feature_map.spread * penalty[:-1] / np.sqrt(len(penalty))
    inverse: Floats = 1 / (feature_map.design.variance + ridge)
    if len(ridge) <= NARROW:
        inverse = np.linalg.inv(quadratic.dense + np.diag(ridge))

    def statistic(labeled: Array) -> float:
        share = backend.to_device(labeled / labeled.sum())
        gap = feature_sums(feature_map.design, share) - quadratic.means[0]
        return float(gap @ (inverse @ gap if inverse.ndim == 2 else inverse * gap)) / 2

    return statistic


def independence_test(
    X: Given,
    y: Given,
    *,
    n_permutations: int = 999,
    sample_weight: Given = None,
    groups: Given = None,
    **options: object,
) -> IndependenceTest:
    """Test the hypothesis that the columns are independent of the true class.

    Then labeled and unlabeled rows are alike in either scenario, and the labels may be permuted.
    So the test needs no prior, and keeps its level at any size of sample. If positives were not
    labeled at random, it may reject because of the labeling alone.

    Parameters
    ----------
    X, y
        As in the classifiers' ``fit``.
    n_permutations : int, default=999
        The least p-value is 1 / (n_permutations + 1).
    sample_weight : array of shape (n_rows,), optional
        Whole numbers of repeats.
    groups : array of shape (n_rows,), optional
        Rows of a group are not independent, so one of each is drawn and the others are left out.
    **options
        ``scenario``, ``model``, ``gamma``, ``n_components``, ``standardize``, ``pos_label``,
        ``device``, ``n_jobs`` and ``random_state``, as for the classifiers. ``model`` defaults to
        "rbf"; "linear" sees only differences of means.

    Examples
    --------
    >>> from pufast.datasets import label_positives, make_two_gaussians
    >>> X, truth = make_two_gaussians(500, random_state=0)
    >>> independence_test(X, label_positives(truth, 0.3, random_state=0), random_state=0).p_value
    0.001
    """
    n_permutations = check_count("n_permutations", n_permutations)
    options, data = {"model": "rbf", **options}, (X, y, sample_weight, groups)
    with opened("independence_test", (*MODEL, *SHARED), options, *data) as (_, context):
        counts = _counts(context)
        labeled = counts * (context.backend.to_host(context.labels.label) > 0)
        size = int(labeled.sum())
        if size in (0, counts.sum()):
            raise ValueError(
                "One row was drawn from each group, and those hold no labeled row or no unlabeled "
                "one, so there is nothing to test. Give more groups."
            )
        statistic, rows = _statistic(context, counts), np.repeat(np.arange(len(counts)), counts)
        observed, reached = statistic(labeled), 0
        to_reach = observed * (1 - 1e-6) - 1e-18  # a tie must count, whichever way it was rounded
        for _ in range(n_permutations):
            drawn = context.rng.choice(rows, size, replace=False, shuffle=False)
            reached += statistic(np.bincount(drawn, minlength=len(counts))) >= to_reach
    return IndependenceTest(observed, (1 + reached) / (1 + n_permutations))

"""The PU-SMI of each column on its own, with a ratio that is constant on bins of its values."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_matrix, csr_matrix

from pufast._utils.typing import Array, Floats, Given, Table
from pufast.smi._validation import PRIOR, SHARED, as_smi, check_sizes, opened

_BLOCK_ENTRIES = 2**21


@dataclass(frozen=True, eq=False)
class FeatureRanking:
    """The result of `rank_features`."""

    columns: tuple[Hashable, ...]
    """The names, or in an array the positions, with the most telling first."""
    scores: Floats
    """Each column's SMI, in the order of X. That of a useless one may be a little below 0."""


def _bins(block: Table, weight: Floats, categorical: Array, count: int) -> tuple[csr_matrix, Array]:
    """A 0/1 matrix of bins by rows, and each bin's column. The zeros of a column are in no bin.

    A category and NaN have bins of their own. Numbers are cut at weighted quantiles, between
    distinct values.
    """
    entries = coo_matrix(block)
    kept = np.flatnonzero((entries.data != 0) & (weight[entries.row] > 0))
    kept = kept[np.lexsort((entries.data[kept], entries.col[kept]))]
    rows, columns, values = entries.row[kept], entries.col[kept], entries.data[kept]
    missing = np.isnan(values)
    values = np.where(missing, np.inf, values)

    def starts(*keys: Array) -> Array:
        changed = np.any([key[1:] != key[:-1] for key in keys], axis=0)
        return np.append(True, changed)[: len(rows)]

    run = np.cumsum(starts(columns, values)) - 1
    mass, totals = np.bincount(run, weight[rows]), np.bincount(columns, weight[rows])
    middle = (np.cumsum(mass) - mass / 2)[run] - (np.cumsum(totals) - totals)[columns]
    quantile = np.floor(count * middle / totals[columns] + 1e-9)
    first = starts(columns, np.where(missing | categorical[columns], -1 - run, quantile))
    pointers = np.append(np.flatnonzero(first), len(rows))
    shape = len(pointers) - 1, len(weight)
    return csr_matrix((np.ones(len(rows)), rows, pointers), shape), columns[first]


def _objectives(bins: csr_matrix, owner: Array, width: int, folds: Floats) -> Floats:
    """``folds`` has, for each row and fold, its weights in L and M to train and then to test."""
    flat = folds.reshape(len(folds), -1)
    inside, totals, zeros = bins @ flat, flat.sum(axis=0), np.zeros((width, flat.shape[1]))
    np.add.at(zeros, owner, inside)
    counts = np.vstack([inside, np.maximum(totals - zeros, 0)]).reshape(-1, *folds.shape[1:])
    totals = totals.reshape(folds.shape[1:])
    shares, row = counts[..., :2] / totals[:, :2], 1 / totals[:, 0]
    r = (shares[..., 0] + row) / (shares[..., 1] + row)  # drawn towards 1
    labeled, population = totals[:, 2:].sum(axis=0)
    check_sizes(labeled, population)
    terms = counts[..., 2] * r / labeled - counts[..., 3] * r * r / (2 * population)
    return np.bincount(np.append(owner, np.arange(width)), terms.sum(axis=1)).astype(float)


def rank_features(
    X: Given, y: Given, *, sample_weight: Given = None, groups: Given = None, **options: object
) -> FeatureRanking:
    """Rank the columns by how much each, on its own, tells about the true class.

    The score is that of `estimate_smi`, with the ratio constant on each category, on NaN, on 0
    and on bins of the other numbers. It finds any shape of dependence on one column. It is taken
    on held-out rows, so a column gains nothing by having many values.

    Parameters
    ----------
    X, y, sample_weight, groups
        As in the classifiers' ``fit``.
    **options
        ``prior`` or ``label_frequency``, ``scenario``, ``pos_label``, ``cv``, ``device``,
        ``n_jobs`` and ``random_state``, as for the classifiers. The prior scales all the scores
        alike. The bins are counted on the CPU.

    Examples
    --------
    >>> from pufast.datasets import label_positives, make_two_gaussians
    >>> X, truth = make_two_gaussians(1000, n_features=5, random_state=0)
    >>> y = label_positives(truth, 0.3, random_state=0)
    >>> rank_features(X, y, prior=0.5, random_state=0).columns[0]
    0
    """
    data = X, y, sample_weight, groups
    with opened("rank_features", (*PRIOR, *SHARED), options, *data) as (choice, context):
        prior, labels, to_host = choice.settle(context), context.labels, context.backend.to_host
        weight, label = to_host(context.row_weights) * labels.rows_per_weight, to_host(labels.label)
        sides = weight * label, weight * (1 - label * (not labels.censoring))
        masks = [[to_host(mask) for mask in fold] for fold in context.folds()]
        table = to_host(context.table.coded)
    folds = np.array([[mask * side for mask in fold for side in sides] for fold in masks])
    folds = np.ascontiguousarray(folds.transpose(2, 0, 1))
    count = int(np.clip(round(sides[0].sum() ** (1 / 3)), 3, 32))
    width = context.table.shape[1]
    categorical = np.isin(np.arange(width), context.table.categorical)
    table = table if isinstance(table, np.ndarray) else table.tocsc()
    step = max(1, _BLOCK_ENTRIES * width // max(table.size, 1))
    objectives = []
    for start in range(0, width, step):
        block = table[:, start : start + step]
        bins, owner = _bins(block, weight, categorical[start : start + step], count)
        objectives.append(_objectives(bins, owner, block.shape[1], folds))
    scores = as_smi(np.concatenate(objectives), prior)
    order = np.argsort(-scores, kind="stable")
    return FeatureRanking(tuple(map(context.table.name_of, order)), scores)

"""Scores for the test of random labeling: each fold's come from the folds before it.

Ordinary cross-fitting will not do. There two rows each help to score the other, so their labels'
noise counts twice, and where the posterior is flat the test would reject too often.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter
from threadpoolctl import threadpool_limits

from pufast._data.folds import group_numbers
from pufast._data.pu_labels import PULabels
from pufast._fit.context import FitContext
from pufast._utils.typing import Array, Floats, Table

_TREE_ROWS = 4000  # of each label
_TREE_COLUMNS = 32
_LEAF_ROWS = 20
_BINS = 64


@dataclass(frozen=True)
class Stages:
    """Host arrays."""

    fold: Array
    """The stage at which each row is tested, or -1."""
    training: dict[int, Array]
    """Each stage's training rows, as a mask."""


def _has_both(labels: PULabels, rows: Array) -> bool:
    return all(labels.weighted(side * rows).any() for side in (labels.label, 1 - labels.label))


def stages(context: FitContext, labels: PULabels) -> Stages:
    """A row is tested by the first split that holds it out, and trains only the later ones."""
    present = labels.weighted(np.ones(len(labels.label))) > 0
    units = np.arange(len(present)) if context.groups is None else group_numbers(context.groups)
    for side, name in ((1, "labeled"), (0, "unlabeled")):
        if not np.ptp(units[present & (labels.label == side)]):
            unit = f"{name} row" if context.groups is None else f"group with {name} rows"
            raise ValueError(
                f"There is 1 {unit}, but the check needs some to learn from and others to test on. "
                "Add more."
            )
    splits = [[context.backend.to_host(rows) for rows in split] for split in context.folds()]
    first = np.full(len(present), -1)
    for number, (_, test) in enumerate(splits):
        first[test & (first < 0) & present] = number
    fold, training = np.full(len(present), -1), {}
    for number, (train, _) in enumerate(splits):
        train, test = train & (first < number) & present, first == number
        if test.any() and _has_both(labels, train):
            fold[test], training[number] = number, train
    if not _has_both(labels, fold >= 0):
        raise ValueError(
            "cv leaves no labeled row, or no unlabeled row, to test on after the rows that it "
            "learns from. Add more of each, or use a splitter that shuffles or stratifies."
        )
    return Stages(fold, training)


def own_scores(context: FitContext, plan: Stages) -> Floats:
    """The log-odds of being labeled, by the fit's own model."""
    backend, learner, scores = context.backend, context.model.learner(), np.zeros(len(plan.fold))
    for number, train in plan.training.items():
        weight = context.labels.weighted(backend.to_device(train.astype(float)))
        fitted = backend.to_host(learner.fit(context.labels.label, weight).scores())
        scores = np.where(plan.fold == number, fitted, scores)
    return scores


def telling_columns(context: FitContext, rows: Array, most: int) -> Array:
    """The columns whose mean or spread differs most between labeled and unlabeled ``rows``."""
    columns, labels = context.table.columns, context.labels
    varying = np.flatnonzero(columns.variance > 0)
    if len(varying) <= most:
        return varying
    matrix = context.backend.matrix(context.table.values)
    rows = context.backend.to_device(rows.astype(float))
    weights = [labels.weighted(rows * side) for side in (labels.label, 1 - labels.label)]
    labeled, unlabeled = (matrix.column_moments(w)[:2, varying] / float(w.sum()) for w in weights)
    (first, second), variance = labeled - unlabeled, columns.variance[varying]
    spread = (second - 2 * columns.mean[varying] * first) / variance
    difference = first**2 / variance + spread**2 / 2 * (columns.scale[varying] != 1)
    return np.sort(varying[np.argsort(-difference)[:most]])


def dense_part(table: Table, rows: Array, columns: Array) -> Floats:
    if isinstance(table, np.ndarray):
        return np.asarray(table[np.ix_(rows, columns)], float)
    return np.asarray(table[rows][:, columns].toarray(), float)


def _binned(train: Floats, test: Floats) -> tuple[Floats, Floats]:
    """Both as quantile bins of ``train``. The trees' own binning takes as long as their fit."""
    edges = np.sort(train, axis=0)[np.linspace(0, len(train) - 1, _BINS - 1).astype(int)]
    for column, cuts in enumerate(edges.T):
        for part in (train, test):
            part[:, column] = cuts.searchsorted(part[:, column])
    return train, test


def _pair_scores(seen: Floats, label: Floats, weight: Array | None, unseen: Floats) -> Floats:
    """The smoothed labeled share over the two binned columns that each tell most."""
    weight = np.ones(len(label)) if weight is None else weight
    excess = weight * (label - np.average(label, weights=weight))
    coarse = seen.T.astype(np.intp) // 8
    tells = [np.bincount(c, excess) ** 2 @ (1 / (np.bincount(c, weight) + 1)) for c in coarse]
    pair = np.argsort(tells)[[-1, -min(2, len(tells))]]
    cells, wanted = (part[:, pair].astype(np.intp) @ [_BINS, 1] for part in (seen, unseen))
    width = _BINS / 12 / float(label.sum()) ** (1 / 6)
    above, mass = (
        gaussian_filter(np.bincount(cells, values, _BINS**2).reshape(_BINS, -1), width).ravel()
        for values in (excess, weight)
    )
    return np.asarray(above / (mass + mass.mean() / 5))[wanted.astype(np.intp)]


def nonlinear_scores(context: FitContext, labels: PULabels, plan: Stages) -> list[Floats]:
    """Two scores for shapes that a line misses: a smoother's, then small boosted trees'.

    Trees follow many columns at once, but not a thin curved region.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier

    table, scores = context.backend.to_host(context.table.values), np.zeros((2, len(plan.fold)))
    shuffled = context.rng.permutation(len(plan.fold))
    for number, train in plan.training.items():
        columns, test = telling_columns(context, train, _TREE_COLUMNS), plan.fold == number
        rows = shuffled[train[shuffled]]
        rows = np.concatenate([rows[labels.label[rows] == side][:_TREE_ROWS] for side in (0, 1)])
        if not len(columns) or len(rows) < 2 * _LEAF_ROWS:
            continue
        trees = HistGradientBoostingClassifier(
            max_iter=16,
            learning_rate=0.35,
            max_leaf_nodes=10,
            min_samples_leaf=_LEAF_ROWS,
            l2_regularization=5.0,
            early_stopping=False,
            random_state=0,
        )
        weight = None if labels.weight is None else labels.weight[rows] / labels.weight[rows].mean()
        seen, unseen = (dense_part(table, at, columns) for at in (rows, np.flatnonzero(test)))
        seen, unseen = _binned(seen, unseen)
        with threadpool_limits(1, "openmp"):  # GNU OpenMP's threads do not survive fork
            trees.fit(seen, labels.label[rows], sample_weight=weight)
            scores[1, test] = trees.decision_function(unseen)
        scores[0, test] = _pair_scores(seen, labels.label[rows], weight, unseen)
    return list(scores)

"""Held-out scores made for finding the top of the ranking, from a bounded draw of the rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from pufast._data.folds import group_effect
from pufast._data.reading import ReadOptions
from pufast._data.table import InputTable, RawTable
from pufast._data.tails import Taming
from pufast._fit.context import FitContext
from pufast._models.centres import take_rows, values_at
from pufast._models.coefficients import LogisticLearner
from pufast._models.feature_map import FeatureMap, kernel_features
from pufast._models.scaled_logistic import likelihood_problem
from pufast._prior.rows import DrawnRows, check_sides
from pufast._solvers.directions import directions_for
from pufast._solvers.newton import minimize
from pufast._solvers.options import SolverOptions
from pufast._utils.typing import Array, Floats

_CENTRES = 64
_WIDEST_FOR_KERNEL = 2000
_LINEAR_VARIANCE, _KERNEL_VARIANCE = 2.0, 4.0

ScoresAt = Callable[[Array], Floats]
"""From positions in the table to their scores."""
Fitted = Iterator[tuple[Floats, ScoresAt]]
"""For each fold, the scores of the rows drawn for training, and the way to score others."""


def unit_penalty(context: FitContext) -> tuple[FeatureMap, Floats]:
    """The features, and the penalty under which a score's prior variance is 1."""
    feature_map, labels = context.model.feature_map, context.labels
    narrow = context.table.values.shape[1] <= labels.labeled * labels.rows_per_weight
    if narrow or context.model.has_kernel or not context.options.model.standardize:
        return feature_map, feature_map.penalty * feature_map.spread
    # On a wide table, unit variance would let each rare word fit its own row. So a column that is
    # mostly 0 is penalised by the size of its other values, as a 0/1 column is.
    matrix = context.backend.matrix(context.table.values)
    first, second, _, other = matrix.column_moments(labels.weight) / labels.total
    filled = np.where(other > 0, np.maximum(other, first**2 / np.maximum(second, 1e-300)), 1.0)
    variance = feature_map.design.variance
    filled /= np.where(
        (other > 0) & (variance > 0), variance, 1.0
    )  # unless it is scaled so already
    spread = float(variance @ filled) or 1.0
    return feature_map, np.append(1 / filled, 0.0) * spread


def _loose(rows: DrawnRows) -> SolverOptions:
    """Only ranks are used, so a loose fit will do; but each rank counts among very few rows."""
    return SolverOptions(3e-4 if len(rows.at) > _CENTRES else 1e-8, 60)


def _linear(context: FitContext, few: DrawnRows, weights: list[Array]) -> Fitted:
    """c sigma(z), which unlike logistic regression levels off without distorting z."""
    on_device = context.backend.to_device
    feature_map, penalty = unit_penalty(context)
    whole = len(few.at) == context.table.shape[0]
    design = feature_map.design if whole else feature_map.design.take(on_device(few.at))
    label, weight = on_device(few.label), on_device(few.weight)
    problem, theta = likelihood_problem(design, label, weight, penalty / _LINEAR_VARIANCE)
    directions = directions_for(problem)
    for weight in weights:
        fold = replace(problem, weight=weight)
        theta = minimize(fold, theta, _loose(few), directions=directions).theta
        score = partial(values_at, context.backend, feature_map.design.scores(theta[0]))
        yield score(few.at), score


def _kernel(context: FitContext, few: DrawnRows, weights: list[Array]) -> Fitted:
    """Logistic regression on a few kernels, of which half are centred on labeled rows."""
    backend, columns = context.backend, context.table.columns
    table, sides = take_rows(backend, context.table.values, few.at), few.sides
    balanced = backend.to_device((sides / sides.sum(axis=1, keepdims=True)).sum(axis=0))
    feature_map = kernel_features(
        backend,
        table,
        columns.mean,
        backend.to_device(few.weight),
        drawn_by=balanced,
        gamma=None,
        n_components=_CENTRES,
        rng=context.rng,
        scale=np.where(columns.variance > 0, columns.scale, 0.0),
    )
    alpha = feature_map.spread / (_KERNEL_VARIANCE * float(few.weight.sum()))
    learner = LogisticLearner(feature_map, alpha, _loose(few))

    def score(coef: Floats, at: Array) -> Floats:
        assert feature_map.kernel is not None
        rows = take_rows(backend, context.table.values, at)
        return backend.to_host(feature_map.kernel.scores(backend, rows, coef[:-1])) + coef[-1]

    for weight in weights:
        fit = learner.fit(backend.to_device(few.label), weight)
        yield backend.to_host(fit.scores()), partial(score, feature_map.coefficients(fit.theta))


def _tamed(context: FitContext) -> FitContext:
    """The context, with amounts as their logarithms and extreme cells drawn in, if it has any."""
    backend, table = context.backend, context.table
    if context.model.has_kernel:
        return context
    columns = table.columns
    taming = Taming.find(backend, table.one_hot, columns)
    if not len(taming.columns):
        return context
    reading = ReadOptions(finds_counts=table.raw.options.finds_counts)
    raw = RawTable.read(backend, taming.of(backend, table.one_hot), reading)
    data = replace(context.model.data, table=InputTable(backend, raw, context.labels))
    return FitContext.of(data, context.options, context.report)


def candidate_scores(
    context: FitContext, kernel: bool = True
) -> list[tuple[Floats, Floats, Floats]]:
    """As `rows.held_out`, on the host: once by a linear model, and once by a kernel model."""
    backend, labels, width = context.backend, context.labels, context.table.values.shape[1]
    # Where labeled rows are few the hidden positives may be too, and none of them can be spared.
    rate = 4000 / int(backend.xp.count_nonzero(labels.weighted(labels.label)))
    rows = DrawnRows.of(context, 25_000, max(100_000, int(rate * len(labels.label))))
    at = backend.to_device(rows.at)
    folds = [[backend.to_host(mask[at]) for mask in fold] for fold in context.folds()]
    count = np.sum([test for _, test in folds], axis=0)
    sides = rows.sides * (count > 0)
    check_sides(sides)
    groups = None if context.dependent is None else context.dependent[rows.at]

    models = [(_linear, max(3000, 30 * width)), (_kernel, 2000)]
    found, context = [], _tamed(context)
    for model, size in models[: 1 + (kernel and width <= _WIDEST_FOR_KERNEL)]:
        few, scores = rows.draw(context, size, 3 * size), np.zeros(len(rows.at))
        among = np.searchsorted(rows.at, few.at)
        weights = [backend.to_device(few.weight * train[among]) for train, _ in folds]
        for (_, test), (trained, score) in zip(folds, model(context, few, weights), strict=True):
            # The folds' models differ in intercept and scale, which would shuffle their ranks.
            held = np.flatnonzero(test)
            centre = np.average(trained, weights=few.weight)
            deviation = np.sqrt(np.average((trained - centre) ** 2, weights=few.weight))
            if len(held) and deviation > 1e-9:
                scores[held] += (score(rows.at[held]) - centre) / deviation
        scores = np.round(scores / np.maximum(count, 1), 6)  # so that equal rows stay tied
        labeled, unlabeled = (side / group_effect(backend, groups, scores, side) for side in sides)
        found.append((scores, labeled, unlabeled))
    return found

"""Held-out scores made for finding the top of the ranking, from a bounded draw of the rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pufast._data.columns import count_stored
from pufast._data.folds import group_effect
from pufast._fit.context import FitContext
from pufast._models.centres import take_rows, values_at, working_type
from pufast._models.coefficients import logistic_fits
from pufast._models.feature_map import FeatureMap, kernel_features
from pufast._models.scaled_logistic import likelihood_problem
from pufast._prior.rows import DrawnRows, check_sides
from pufast._solvers.design import Design
from pufast._solvers.newton import minimizing_alike
from pufast._solvers.options import SolverOptions
from pufast._solvers.steps import run
from pufast._utils.typing import Array, Floats, Positions

_CENTRES = 64
_WIDEST_FOR_KERNEL = 2000
_LINEAR_VARIANCE, _KERNEL_VARIANCE = 2.0, 4.0

# Of a very wide table the commonest columns are used: so many, or those with this share of entries.
_COMMON_COLUMNS, _COMMON_SHARE = 2**15, 0.9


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


def _common_columns(design: Design) -> Positions | None:
    """Rare columns are most of a wide solve's work, and tell little about a held-out row."""
    backend, table = design.backend, design.table
    if table.shape[1] <= _COMMON_COLUMNS or not backend.sparse.issparse(table):
        return None
    stored = count_stored(backend, table)
    order = np.argsort(-stored, kind="stable")
    count = np.searchsorted(np.cumsum(stored[order]), _COMMON_SHARE * stored.sum()) + 1
    return np.sort(order[: max(count, _COMMON_COLUMNS)])


def _linear(
    context: FitContext, rows: DrawnRows, few: DrawnRows, weights: list[Array]
) -> Sequence[Floats]:
    """c sigma(z), which unlike logistic regression levels off without distorting z."""
    backend, on_device = context.backend, context.backend.to_device
    feature_map, penalty = unit_penalty(context)
    whole = feature_map.design
    design = whole if len(few.at) == whole.shape[0] else whole.take(on_device(few.at))
    kept: Positions | slice = slice(None)
    if (common := _common_columns(design)) is not None:
        design, kept = design.take_columns(common), np.append(common, -1)
    label, weight = on_device(few.label), on_device(few.weight)
    problem, start = likelihood_problem(design, label, weight, penalty[kept] / _LINEAR_VARIANCE)
    folds = [replace(problem, weight=weight) for weight in weights]
    found = run(minimizing_alike(folds, start, _loose(few)))[:, 0]
    if len(few.at) == len(rows.at):
        return [*map(backend.to_host, design.scores_of_each(found))]
    thetas = np.zeros((len(folds), len(penalty)))
    thetas[:, kept] = found
    if 2 * len(rows.at) < whole.shape[0]:
        return [*map(backend.to_host, whole.take(on_device(rows.at)).scores_of_each(thetas))]
    return [values_at(backend, line, rows.at) for line in whole.scores_of_each(thetas)]


def _kernel(
    context: FitContext, rows: DrawnRows, few: DrawnRows, weights: list[Array]
) -> Sequence[Floats]:
    """Logistic regression on a few kernels, of which half are centred on labeled rows."""
    backend, columns, table = context.backend, context.table.columns, context.table.values
    sides, label = few.sides, backend.to_device(few.label)
    balanced = backend.to_device((sides / sides.sum(axis=1, keepdims=True)).sum(axis=0))
    feature_map = kernel_features(
        backend,
        take_rows(backend, table, few.at),
        columns.mean,
        backend.to_device(few.weight),
        drawn_by=balanced,
        gamma=None,
        n_components=_CENTRES,
        rng=context.rng,
        scale=np.where(columns.variance > 0, columns.scale, 0.0),
    )
    alpha = feature_map.spread / (_KERNEL_VARIANCE * float(few.weight.sum()))
    thetas = run(logistic_fits(feature_map, alpha, label, weights, _loose(few)))
    kernel, coef = feature_map.kernel, feature_map.design.coefficients(thetas)
    assert kernel is not None
    coef[:, :-1] = coef[:, :-1] @ kernel.whitening.T  # the intercepts are of no account
    centres, dtype = backend.to_device(kernel.centres), working_type(len(rows.at), _CENTRES)
    scores, size = np.empty((len(coef), len(rows.at))), 4 * backend.block_entries // _CENTRES
    for start in range(0, len(rows.at), size):
        at = rows.at[start : start + size]
        block = table if len(at) == table.shape[0] else take_rows(backend, table, at)
        values = backend.kernels.rbf(block, centres, kernel.gamma, dtype, kernel.scale)
        for line, found in zip(scores, backend.matrix(values).scores_of_each(coef), strict=True):
            line[start : start + size] = backend.to_host(found)
    return list(scores)


def _tamed(context: FitContext) -> FitContext:
    if context.model.has_kernel or context.table.tamed is None:
        return context
    data = replace(context.model.data, table=context.table.tamed)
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
        share = few.weight / few.weight.sum()
        for (_, test), line in zip(folds, model(context, rows, few, weights), strict=True):
            # The folds' models differ in intercept and scale, which would shuffle their ranks.
            centre = (trained := line[among]) @ share
            if (deviation := np.sqrt((trained - centre) ** 2 @ share)) > 1e-9:
                scores += test * (line - centre) / deviation
        scores = np.round(scores / np.maximum(count, 1), 6)  # so that equal rows stay tied
        labeled, unlabeled = (side / group_effect(backend, groups, scores, side) for side in sides)
        found.append((scores, labeled, unlabeled))
    return found

"""The label frequency c at the greatest likelihood of P(s=1|x) = c sigma(z)."""

import numpy as np
from scipy.special import ndtri

from pufast._data.columns import column_statistics
from pufast._data.folds import group_effect
from pufast._fit.context import FitContext
from pufast._models.feature_map import linear_features
from pufast._models.scaled_logistic import likelihood_problem, log_odds_variance
from pufast._prior.scores import candidate_scores, unit_penalty
from pufast._prior.share import Share, counting_variance
from pufast._solvers.newton import minimize

_SCORE_VARIANCE = 256.0  # shrinking z would raise c, so the penalty is weak
_NODES = 400


def needs_folds(context: FitContext) -> bool:
    """Whether z would fit single labeled rows. It is then held out, and only rescaled here."""
    labels, centres = context.labels, context.options.model.n_components
    features = centres if context.model.has_kernel else context.table.values.shape[1]
    return bool(labels.labeled * labels.rows_per_weight < 20 * features)


def find(context: FitContext) -> Share:
    labels, backend = context.labels, context.backend
    if needs_folds(context):
        scores, labeled, unlabeled = candidate_scores(context, kernel=False)[0]
        label = backend.to_device(1.0 * (labeled > 0))
        weight = backend.to_device(labeled + unlabeled)
        column = column_statistics(backend, backend.to_device(scores[:, None]), weight)
        feature_map, groups = linear_features(backend, *column, standardize=True), None
        penalty = feature_map.penalty
    else:
        feature_map, penalty = unit_penalty(context)
        label, groups = labels.label, context.dependent
        weight = context.row_weights * labels.rows_per_weight
    n_p, n_u = (float((weight * side).sum()) for side in (label, 1 - label))
    design = feature_map.design
    problem, start = likelihood_problem(design, label, weight, penalty / _SCORE_VARIANCE)
    point = minimize(problem, start, context.options.solver, context.report)
    share = n_p / n_u * float(np.exp(-point.theta[1, -1]))

    # The sizes of the two sides say nothing of the share, so their noise is taken out.
    spread = log_odds_variance(problem, point, n_p + n_u) - 1 / n_p - 1 / n_u
    counted = min(max(share, 1 / n_u), 1.0)
    spread = max(spread, float(counting_variance(counted, n_u)) / counted**2)
    spread *= group_effect(backend, groups, design.scores(point.theta[0]), weight * label)
    normal = ndtri((np.arange(_NODES) + 0.5) / _NODES)
    shares = share * np.exp(np.sqrt(min(spread, 25.0)) * normal)
    return Share(share, np.full(_NODES, 1 / _NODES), shares, np.gradient(shares) ** 2)

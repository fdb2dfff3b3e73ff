"""Whether a linear classifier's propensity is only mending the classifier's shape."""

from dataclasses import replace

from pufast._classifiers.auto.search import Candidate, Search
from pufast._fit.context import FitContext
from pufast._models.coefficients import KernelModel, LogisticLearner
from pufast._models.feature_map import kernel_features
from pufast._models.functions import capped
from pufast._solvers.adaptive import T
from pufast._solvers.newton import minimize
from pufast._utils.links import log_sigmoid
from pufast._utils.typing import Array

_CENTRES = 128


def _by_kernels(context: FitContext, search: Search) -> Array:
    """Each row's held-out log-likelihood under a model with no theory of the labeling."""
    design, labels = search.likelihood.design, search.scored.labels
    backend, label, table = design.backend, labels.label, design.table
    balanced = labels.weighted(label / labels.labeled + (1 - label) / labels.unlabeled)
    feature_map = kernel_features(
        backend,
        table,
        context.table.columns.mean,
        labels.weight,
        drawn_by=balanced,
        gamma=None,
        n_components=_CENTRES,
        rng=context.rng,
        scale=design.scale,
    )
    alpha = feature_map.spread / (KernelModel.score_variance * search.likelihood.rows)
    learner = LogisticLearner(feature_map, alpha, search.likelihood.solver)
    z = sum(test * learner.fit(label, fold.labels.weight).scores() for fold, test in search.folds)
    return log_sigmoid(backend.xp, (2 * label - 1) * z / search.count)


def _without_the_prior(search: Search, found: Candidate) -> Array:
    """The same under the candidate. If it is right, a prior that assumed otherwise is wrong."""
    theta, total, design = found.theta, 0.0, search.likelihood.design
    for fold, test in search.folds:
        problem = replace(fold.problem(found.shape, found.alpha), soft=None)
        theta = minimize(problem, theta, fold.solver).theta
        z, u = map(design.scores, problem.both(theta))
        total += test * fold.of_rows(z, capped(design.backend.xp, u, theta[0, T]))
    return total / search.count


def curved_fit_does_better(
    context: FitContext, search: Search, found: Candidate, rows: Array | slice
) -> bool:
    """Whether a kernel model beats the candidate by two standard errors, on the search's ``rows``.

    Two sigmoids multiplied make a bump, so a class that lies in the middle of a column's range
    looks like biased labeling. If labeling were the cause, the candidate would fit well.
    """
    gain = _by_kernels(context, search) - _without_the_prior(search, found)
    gain = search.scored.labels.weighted(gain)
    return float(gain.sum()) > 2 * context.standard_error(gain, rows)

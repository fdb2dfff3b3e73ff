"""The PU-SMI estimate."""

import numpy as np

from pufast._fit.context import FitContext
from pufast._solvers.design import column_sums
from pufast._solvers.moments import Quadratic
from pufast._utils.typing import Array, Floats, Given
from pufast.smi._validation import MODEL, PRIOR, SHARED, as_smi, check_sizes, opened

_FACTORS = (0.1, 1.0, 10.0, 100.0, 1000.0)  # of the automatic alpha


def covariance(context: FitContext, share: Array) -> Quadratic:
    """Of the features, under weights that sum to 1."""
    design = context.model.feature_map.design
    return Quadratic(design, share, column_sums(design, share)[None], -np.ones((1, 1)))


def _held_out_objectives(context: FitContext, alphas: list[float]) -> Floats:
    """For each alpha, of r = 1 + w'(x - mean over M), fitted by least squares and clipped at 0."""
    labels, features, xp = context.labels, context.model.feature_map, context.backend.xp
    design, penalty = features.design, features.penalty[:-1]
    labeled = labels.weighted(labels.label)
    population = labels.weighted(1 - labels.label * (not labels.censoring))
    solver = context.options.solver, context.report
    sums, sizes = np.zeros((len(alphas), 2)), np.zeros(2)
    for train, test in context.folds():
        positives, everyone = (
            side * train / (side * train).sum() for side in (labeled, population)
        )
        quadratic = covariance(context, everyone)
        gap = column_sums(design, positives) - quadratic.means[0]
        held = labeled * test, population * test
        sizes += [float(side.sum()) for side in held]
        for at, alpha in enumerate(alphas):
            coef = quadratic.solve(alpha * penalty, gap, *solver)
            if coef is None:
                raise ValueError(
                    f"At alpha={alpha:g} the columns are too nearly dependent to solve. Raise it."
                )
            r = xp.maximum(design.scores(np.append(coef, 1 - coef @ quadratic.means[0])), 0.0)
            sums[at] += float((held[0] * r).sum()), -float((held[1] * r * r).sum()) / 2
    check_sizes(*sizes)
    return sums @ (1 / sizes)


def estimate_smi(
    X: Given, y: Given, *, sample_weight: Given = None, groups: Given = None, **options: object
) -> float:
    """How much the columns tell about the true class, from 0 (nothing) to 0.5 (everything).

    It is prior / (1 - prior) * (mean over L of r - mean over M of r² / 2 - 1 / 2), where r models
    the positives' density over the population's. The means are over rows that r has not seen, so
    a model that is too simple or too noisy gives too little, not too much.

    Parameters
    ----------
    X, y, sample_weight, groups
        As in the classifiers' ``fit``.
    **options
        ``prior`` or ``label_frequency``, ``scenario``, ``model``, ``gamma``, ``n_components``,
        ``alpha``, ``standardize``, ``pos_label``, ``cv``, ``tol``, ``max_iter``, ``device``,
        ``n_jobs`` and ``random_state``, as for the classifiers. ``model`` defaults to "rbf" and
        must be "linear" or "rbf". The automatic ``alpha`` is the best of five on the held-out rows.

    Examples
    --------
    >>> from pufast.datasets import label_positives, make_two_gaussians
    >>> X, truth = make_two_gaussians(2000, separation=8, random_state=0)
    >>> y = label_positives(truth, 0.5, random_state=0)
    >>> round(estimate_smi(X, y, prior=0.5, random_state=0), 1)
    0.5
    """
    allowed = (*PRIOR, *MODEL, "alpha", "tol", "max_iter", *SHARED)
    options, data = {"model": "rbf", **options}, (X, y, sample_weight, groups)
    with opened("estimate_smi", allowed, options, *data) as (choice, context):
        prior = choice.settle(context)
        alpha = context.model.chosen_alpha(context.labels.labeled)
        factors = _FACTORS if context.options.model.alpha is None else (1.0,)
        objectives = _held_out_objectives(context, [alpha * factor for factor in factors])
    return float(np.clip(as_smi(objectives, prior).max(), 0.0, 0.5))

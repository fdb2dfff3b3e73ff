"""The automatic classifier on a linear or a kernel model: a search, then one fit on all rows."""

from dataclasses import replace

import numpy as np

from pufast._classifiers.auto.evidence import Outcome, choose
from pufast._classifiers.auto.likelihood import Likelihood, Shape
from pufast._classifiers.auto.misfit import curved_fit_does_better
from pufast._classifiers.auto.proposals import thin
from pufast._classifiers.auto.search import Search
from pufast._classifiers.risk import effective_rows
from pufast._fit.context import FitContext
from pufast._models.base import Risk
from pufast._models.coefficients import CoefficientFit
from pufast._models.feature_map import linear_features
from pufast._models.functions import CappedFunction, DecisionFunction, SumFunction
from pufast._models.propensity import JointFeatures, joint_features
from pufast._solvers.adaptive import T
from pufast._solvers.design import Design
from pufast._utils.typing import Array, Floats

_FEWEST_LABELED = 10  # to learn anything from held-out rows
_KERNEL_COLUMNS = 32


def _usual(context: FitContext, prior: float) -> Floats:
    """A rough classifier for random labeling, with scores of a moderate size."""
    labels, model = context.labels, context.coefficient_model
    rough = model.auto_alpha(effective_rows(labels.labeled, prior))
    problem = model.problem(Risk.unbiased(labels, "logistic", prior), rough)
    theta = model.solve(problem, rough=True).theta[0]
    z = model.feature_map.design.scores(np.append(theta[:-1], 0.0))
    spread = (float(labels.weighted(z * z).sum()) / labels.total) ** 0.5
    return theta * min(3 / max(spread, 3.0), 10 / max(abs(theta[-1]), 10.0))


def _telling_columns(context: FitContext) -> Array:
    """The columns on which the labeled rows differ most, for a kernel model's propensity."""
    table, labels = context.table, context.labels
    design = linear_features(context.backend, table.values, table.columns, True).design
    level = np.eye(1, len(design.scale) + 1, len(design.scale))
    sums = design.hessian_product(labels.weighted(labels.label)[None], level)[0, :-1]
    return np.sort(np.argsort(sums**2 / -np.maximum(design.variance, 1e-300))[:_KERNEL_COLUMNS])


def _joint(
    context: FitContext, design: Design, rows: Array | slice, chosen: Array | None
) -> JointFeatures:
    values, columns = context.table.values, context.table.columns
    if chosen is not None and not isinstance(rows, slice):
        values = values[rows]
    feature_map = replace(context.model.feature_map, design=design)
    standardize = context.options.model.standardize
    return joint_features(context.backend, feature_map, values, columns, standardize, chosen)


def _on(joint: JointFeatures, likelihood: Likelihood) -> Likelihood:
    visible = np.ones(joint.penalty.shape[1]) if joint.free is None else joint.free[0]
    return replace(likelihood, design=joint.design, penalty=joint.penalty[0], visible=visible)


def _propensity(joint: JointFeatures, u: Floats) -> DecisionFunction:
    if joint.appended is None:
        return joint.feature_map.decision(u)
    by_score = joint.feature_map.decision(np.append(joint.narrow(u)[:-1], 0.0))
    return SumFunction((by_score, joint.propensity_function(u)))


def fit_coefficients(
    context: FitContext, prior: float, alpha: float, fixed_alpha: bool, estimated: bool = False
) -> Outcome:
    """``alpha`` is where the search for the penalty starts, unless it is fixed.

    An ``estimated`` prior is no outside knowledge, so a finding of columns or of a falling
    propensity then rests on the model's shape alone, and is kept only if that shape fits.
    """
    feature_map, labels = context.model.feature_map, context.labels
    width, usual = len(feature_map.penalty), _usual(context, prior)
    whole = Likelihood(
        feature_map.design,
        labels,
        prior,
        feature_map.penalty,
        np.ones(width),
        labels.rows_per_weight,
    )
    if labels.labeled * labels.rows_per_weight < _FEWEST_LABELED:
        problem = whole.problem(Shape(), alpha, exact=True)
        theta = context.coefficient_model.solve(problem, whole.start(usual)).theta
        return Outcome(CoefficientFit(feature_map, theta[0, :width]), None, "random", alpha)

    some, rows = thin(whole, usual, context.rng)
    chosen = _telling_columns(context) if context.model.has_kernel else None
    joint = _joint(context, some.design, rows, chosen)
    eligible = (joint.design.variance > 0) * (1 if joint.free is None else joint.free[1, :-1])
    search = Search(
        _on(joint, some), context.folds_among(rows), eligible, context.options.solver, fixed_alpha
    )
    found = search.run(joint.widen(usual), alpha)
    best, evidence = choose(context, found, prior, search.scored.labels, rows)
    bump = bool(best.shape.columns) or (best.shape.gap and best.calibration.g < 0)
    in_doubt = estimated and context.model.is_linear and bump
    if misfit := in_doubt and curved_fit_does_better(context, search, best, rows):
        best = found[0]

    best = search.settle(best)
    shape, theta = best.shape, best.theta
    if not shape.columns:  # which spares a kernel model the copy that appending them takes
        theta, chosen = np.append(joint.narrow(theta[0, :T]), theta[0, T:])[None], None
    joint = _joint(context, feature_map.design, slice(None), chosen)
    problem = _on(joint, whole).problem(shape, best.alpha)
    theta = context.coefficient_model.solve(problem, theta).theta
    z, u = problem.both(best.calibration.apply(theta, problem.width))
    columns = problem.columns if chosen is None else chosen[problem.columns - (width - 1)]
    propensity = None
    if shape != Shape():
        propensity = CappedFunction(_propensity(joint, u), best.calibration.ceiling)
    return Outcome(
        CoefficientFit(feature_map, joint.narrow(z)),
        propensity,
        shape.mechanism,
        best.alpha,
        evidence,
        best.calibration.g > 0,
        tuple(dict.fromkeys(context.table.origin[columns].tolist())),
        misfit,
    )

"""The automatic classifier on a linear or a kernel model: a search, then one fit on all rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from pufast._classifiers.auto_evidence import Outcome, choose
from pufast._classifiers.auto_likelihood import Likelihood, Shape
from pufast._classifiers.auto_misfit import curved_fit_does_better
from pufast._classifiers.auto_proposals import thin
from pufast._classifiers.auto_search import Search
from pufast._classifiers.risk import effective_rows, minimize_unbiased, unbiased_problem
from pufast._models.learners import SpaceFit
from pufast._models.propensity import JointSpace, joint_space
from pufast._models.scorers import CappedScorer, Scorer, SumScorer
from pufast._models.space import linear_space
from pufast._solvers.adaptive import T
from pufast._solvers.design import Design
from pufast._solvers.newton import minimize
from pufast._task import Task
from pufast._typing import Floats

_FEWEST_LABELED = 10  # to learn anything from held-out rows
_KERNEL_COLUMNS = 32


def _usual(task: Task, prior: float) -> Floats:
    """A rough classifier for random labeling, with scores of a moderate size."""
    sample = task.sample
    rough = task.auto_alpha(effective_rows(sample.labeled, prior))
    problem = unbiased_problem(task, sample, "logistic", prior, rough)
    theta = minimize_unbiased(task, problem, control=task.control.rough()).theta[0]
    z = task.space.design.scores(np.append(theta[:-1], 0.0))
    spread = (float(sample.weighted(z * z).sum()) / sample.total) ** 0.5
    return theta * min(3 / max(spread, 3.0), 10 / max(abs(theta[-1]), 10.0))


def _telling_columns(task: Task) -> Any:
    """The columns on which the labeled rows differ most, for a kernel model's propensity."""
    design = linear_space(task.backend, task.table, task.columns, True).design
    level = np.eye(1, len(design.scale) + 1, len(design.scale))
    sums = design.hessian_product(task.sample.weighted(task.sample.label)[None], level)[0, :-1]
    return np.sort(np.argsort(sums**2 / -np.maximum(design.variance, 1e-300))[:_KERNEL_COLUMNS])


def _joint(task: Task, design: Design, rows: Any, chosen: Any) -> JointSpace:
    table = task.table if chosen is None or isinstance(rows, slice) else task.table[rows]
    space, standardize = replace(task.space, design=design), task.settings.standardize
    return joint_space(task.backend, space, table, task.columns, standardize, chosen)


def _on(joint: JointSpace, likelihood: Likelihood) -> Likelihood:
    visible = np.ones(joint.penalty.shape[1]) if joint.free is None else joint.free[0]
    return replace(likelihood, design=joint.design, penalty=joint.penalty[0], visible=visible)


def _propensity(joint: JointSpace, u: Floats) -> Scorer:
    if joint.appended is None:
        return joint.space.scorer(u)
    by_score = joint.space.scorer(np.append(joint.narrow(u)[:-1], 0.0))
    return SumScorer((by_score, joint.propensity_scorer(u)))


def fit_space(
    task: Task, prior: float, alpha: float, fixed_alpha: bool, estimated: bool = False
) -> Outcome:
    """``alpha`` is where the search for the penalty starts, unless it is fixed.

    An ``estimated`` prior is no outside knowledge, so a finding of columns or of a falling
    propensity then rests on the model's shape alone, and is kept only if that shape fits.
    """
    space, sample = task.space, task.sample
    width, usual = len(space.penalty), _usual(task, prior)
    whole = Likelihood(
        space.design, sample, prior, space.penalty, np.ones(width), sample.rows_per_weight
    )
    if sample.labeled * sample.rows_per_weight < _FEWEST_LABELED:
        problem = whole.problem(Shape(), alpha, exact=True)
        theta = minimize(problem, whole.start(usual), task.control).theta
        return Outcome(SpaceFit(space, theta[0, :width]), None, "random", alpha)

    some, rows = thin(whole, usual, task.rng)
    chosen = None if space.kernel is None else _telling_columns(task)
    joint = _joint(task, some.design, rows, chosen)
    eligible = (joint.design.variance > 0) * (1 if joint.free is None else joint.free[1, :-1])
    search = Search(_on(joint, some), task.folds_among(rows), eligible, task.control, fixed_alpha)
    found = search.run(joint.widen(usual), alpha)
    best, evidence = choose(task, found, prior, search.scored.sample, rows)
    bump = bool(best.shape.columns) or (best.shape.gap and best.calibration.g < 0)
    in_doubt = estimated and space.kernel is None and bump
    if misfit := in_doubt and curved_fit_does_better(task, search, best):
        best = found[0]

    best = search.settle(best)
    shape, theta = best.shape, best.theta
    if not shape.columns:  # which spares a kernel model the copy that appending them takes
        theta, chosen = np.append(joint.narrow(theta[0, :T]), theta[0, T:])[None], None
    joint = _joint(task, space.design, slice(None), chosen)
    problem = _on(joint, whole).problem(shape, best.alpha)
    theta = minimize(problem, theta, task.control).theta
    z, u = problem.both(best.calibration.apply(theta, problem.width))
    columns = problem.columns if chosen is None else chosen[problem.columns - (width - 1)]
    return Outcome(
        SpaceFit(space, joint.narrow(z)),
        None if shape == Shape() else CappedScorer(_propensity(joint, u), best.calibration.ceiling),
        shape.mechanism,
        best.alpha,
        evidence,
        best.calibration.g > 0,
        tuple(dict.fromkeys(task.origin[columns].tolist())),
        misfit,
    )

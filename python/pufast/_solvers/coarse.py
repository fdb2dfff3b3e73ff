"""A start for Newton's method from a small share of the rows."""

from dataclasses import replace

import numpy as np

from pufast._solvers.directions import sampling_step
from pufast._solvers.newton import minimizing
from pufast._solvers.options import SolverOptions, SolverReport
from pufast._solvers.problem import Problem
from pufast._solvers.steps import Steps
from pufast._utils.typing import Floats

_MOST_ROWS = 100_000  # of each side, unless the table is very wide


def coarse_start(problem: Problem, theta: Floats) -> Steps[Floats]:
    """The optimum on a sample, which spares the first few passes; or theta, on a small table.

    Rows with and without a label are sampled apart, so that rare positives are all kept.
    """
    # On a table of middling length, a rougher sample than the Hessian's still pays.
    rough = min(7, len(problem.label) // max(4000, 40 * problem.penalty.size))
    step = min(max(sampling_step(problem), rough), 63)
    if step < 4 or problem.objective.traits.quadratic:
        return theta
    backend = problem.design.backend
    xp = backend.xp
    size = min(len(problem.label) // step, max(_MOST_ROWS, 100 * problem.penalty.size))
    rows, weights = [], []
    for side in (problem.label > 0.5, problem.label <= 0.5):
        among = xp.flatnonzero(side if problem.weight is None else side & (problem.weight > 0))
        if not len(among):
            continue
        drawn = backend.collect(among[:: max(1, len(among) // size)])
        weight = xp.ones(len(drawn)) if problem.weight is None else problem.weight[drawn]
        total = len(among) if problem.weight is None else float(problem.weight[among].sum())
        rows.append(drawn)
        weights.append(weight * (total / float(weight.sum())))
    drawn = xp.concatenate(rows)
    sample = replace(
        problem,
        design=problem.design.take(drawn),
        objective=replace(problem.objective, kind="logistic"),
        label=problem.label[drawn],
        weight=xp.concatenate(weights),
        penalty=problem.penalty * np.sqrt(step),
    )
    report = SolverReport()
    found = yield from minimizing(sample, theta, SolverOptions(tol=2e-3, max_iter=10), report)
    return theta if report.failure else found.theta

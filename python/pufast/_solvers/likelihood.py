"""The likelihood of the labels under a posterior f = sigma(z) and a propensity e = sigma(u)."""

from dataclasses import replace

import numpy as np

from pufast._data.pu_labels import PULabels
from pufast._solvers.design import Design
from pufast._solvers.newton import minimize, minimizing
from pufast._solvers.options import SolverOptions, SolverReport
from pufast._solvers.problem import Constraint, Point, Problem
from pufast._solvers.propensity_penalty import PropensityPenalty
from pufast._solvers.steps import run, together
from pufast._utils.typing import Floats

# Under case-control the labels fix e only up to a factor, but that factor decides how soon the
# logistic curve levels off. These mean propensities are tried, and the likeliest is kept.
# A constant e has no curve, and one is enough.
_MEAN_PROPENSITIES = (0.5, 0.2, 0.05)
# When e sees every feature, this much more penalty falls on what is not a multiple of z. With
# less, e takes over the classifier's work wherever the classes are nearly separable.
_DEPARTURE = 256
# The penalty on that multiple, in rows' worth of log-likelihood. The penalty on the coefficients
# is least when f and e share the slope, so without this, random labeling would look biased.
_SLACK = 30


def _logit(p: float) -> float:
    p = min(max(p, 1e-6), 1 - 1e-3)
    return float(np.log(p / (1 - p)))


def maximize_likelihood(
    design: Design,
    labels: PULabels,
    penalty: Floats,
    free: Floats | None,
    start: Floats,
    prior: float,
    hold_prior: bool,
    options: SolverOptions,
    report: SolverReport,
    slopes: Floats | float = 0.0,
) -> Point:
    """Fit z and u, the two rows of theta, from the coefficients ``start`` and e's ``slopes``.

    With ``hold_prior`` the population's mean of f is held to ``prior``, which otherwise only sets
    the start. With no ``free`` mask u sees all that z sees, and is held near a multiple of it.
    """
    share = labels.labeled / labels.total
    hold = Constraint(labels.population_mean(), -np.inf, np.inf, prior, 0.0, 30 * share / prior**2)
    propensity_penalty = PropensityPenalty(
        _DEPARTURE * penalty[1], _SLACK / (labels.total * labels.rows_per_weight)
    )
    problem = Problem(
        design,
        labels.likelihood(1 / labels.total),
        labels.label,
        labels.weight,
        penalty,
        min(share, prior),
        free,
        hold if hold_prior else None,
        propensity_penalty if free is None else None,
    )
    theta = np.array([start, np.zeros_like(start)])
    theta[1, :-1] = slopes
    if labels.censoring:
        theta[1, -1] = _logit(labels.label_frequency(prior))
        return minimize(problem, theta, options, report)

    solves = []
    constant = free is not None and not (free[1, :-1].any() or np.any(slopes))
    for frequency in _MEAN_PROPENSITIES[1:2] if constant else _MEAN_PROPENSITIES:
        objective = labels.likelihood(1 / labels.total, prior, frequency)
        at_frequency = replace(problem, objective=objective)
        theta[1, -1] = _logit(frequency)
        solves.append(minimizing(at_frequency, theta.copy(), options, report))
    return min(run(together(solves)), key=lambda point: point.value)

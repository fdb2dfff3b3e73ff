"""Each problem's gradient and Hessian against finite differences of its value."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pufast._backend.cpu import CpuBackend
from pufast._backend.objectives import KINDS, LOSSES, RowObjective
from pufast._solvers.design import Design
from pufast._solvers.problem import Constraint, Problem
from pufast._solvers.propensity_penalty import PropensityPenalty
from pufast._solvers.steps import run


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("bounds", [None, (-np.inf, np.inf), (0.0, 0.01)])
def test_derivatives(kind, bounds):
    rng = np.random.default_rng(0)
    design = Design(CpuBackend(1), rng.normal(size=(30, 3)), *rng.uniform(0.5, 1, (4, 3)))
    objective = RowObjective(kind, (0.3, -0.1 * (kind in LOSSES), 0.2), smoothing=0.5, offset=0.4)
    theta = rng.normal(size=(objective.n_scores, 4))
    problem = Problem(
        design,
        objective,
        label=rng.integers(2, size=30).astype(float),
        weight=rng.random(30),
        penalty=rng.random(theta.shape),
        share=0.3,
        constraint=bounds
        and Constraint(RowObjective("sigmoid", (0, 0.1, 0.1)), *bounds, 0.2, 1, 2),
        propensity_penalty=PropensityPenalty(rng.random(4), 0.3) if len(theta) == 2 else None,
    )
    point, steps = run(problem.at(theta)), np.eye(theta.size).reshape(-1, *theta.shape)
    pairs = [(run(problem.at(theta + 1e-5 * h)), run(problem.at(theta - 1e-5 * h))) for h in steps]

    slopes = [(up.value - down.value) / 2e-5 for up, down in pairs]
    bends = [(up.gradient - down.gradient).ravel() / 2e-5 for up, down in pairs]
    assert_allclose(point.gradient.ravel(), slopes, atol=1e-7)
    assert_allclose(run(problem.hessian(point)), bends, atol=1e-7)
    assert_allclose(
        [run(problem.hessian_product(point, h)).ravel() for h in steps], bends, atol=1e-7
    )

"""The derivatives of the likelihood whose propensity is tied to the classifier's score."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from problems import logistic_problem
from pufast._backend import select_backend
from pufast._classifiers.auto.likelihood import Likelihood, Shape
from pufast._data.pu_labels import PULabels
from pufast._models.functions import capped
from pufast._solvers.design import Design
from pufast._solvers.steps import run


@pytest.fixture(params=["censoring", "case-control"])
def likelihood(request):
    data, ones = logistic_problem(200, 0, request.param), np.ones(4)
    design = Design(select_backend("cpu", 1), data.X, None, 0.1 * ones, 0.5 * ones, ones)
    weight = np.random.default_rng(0).uniform(0.5, 2, len(data.s))
    sample = PULabels(data.s.astype(float), weight, request.param == "censoring")
    return Likelihood(design, sample, data.prior, np.append(ones, 0.0), np.ones(5), 1.0)


@pytest.mark.parametrize("columns", [(), (2,), (3, 1)])
@pytest.mark.parametrize("seed", range(3))
def test_derivatives_match_finite_differences(likelihood, columns, seed):
    problem = likelihood.problem(Shape(True, columns), alpha=0.05)
    theta, vector = np.random.default_rng(seed).normal(size=(2, *problem.penalty.shape))
    point = run(problem.at(theta))
    ahead, behind = run(problem.at(theta + 1e-6 * vector)), run(problem.at(theta - 1e-6 * vector))
    assert (ahead.value - behind.value) / 2e-6 == pytest.approx(np.vdot(point.gradient, vector))
    bend = (ahead.gradient - behind.gradient) / 2e-6
    assert_allclose(run(problem.hessian_product(point, vector)), bend, rtol=1e-5, atol=1e-6)
    assert_allclose(vector @ run(problem.hessian(point)), bend, rtol=1e-5, atol=1e-6)


def test_the_rows_likelihoods_sum_to_the_compiled_one(likelihood):
    problem = likelihood.problem(Shape(True, (2,)), alpha=0.0)
    theta = np.random.default_rng(0).normal(size=problem.penalty.shape)
    z, u = map(likelihood.design.scores, problem.both(theta))
    u = capped(np, u, theta[0, -3])
    total = likelihood.labels.weighted(likelihood.of_rows(z, u)).sum()
    assert -total == pytest.approx(run(problem.at(theta)).parts[0])

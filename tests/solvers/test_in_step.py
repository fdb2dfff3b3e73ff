"""Solves that share their passes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from problems import logistic_problem
from pufast import AutoPUClassifier, NNPUClassifier
from pufast._backend.cpu import CpuBackend, CpuMatrix
from pufast._backend.objectives import RowObjective
from pufast._models.ensemble import model as ensemble
from pufast._solvers.design import Design
from pufast._solvers.directions import ConjugateGradients
from pufast._solvers.newton import minimize, minimizing, minimizing_alike
from pufast._solvers.options import SolverOptions, SolverReport
from pufast._solvers.problem import Problem
from pufast._solvers.steps import already, run, together
from pufast.diagnostics import sweep_prior

DATA = logistic_problem(600, 0, "censoring")
OPTIONS, START, ONES = SolverOptions(tol=1e-10), np.zeros((1, 5)), np.ones(4)
DESIGN = Design(CpuBackend(1), DATA.X, None, 0 * ONES, ONES, ONES)


@pytest.fixture
def reads(monkeypatch):
    """How many passes each read of a table served."""
    sizes, original = [], CpuMatrix.together

    def counted(self, passes, *others):
        sizes.append(len(passes))
        return original(self, passes, *others)

    monkeypatch.setattr(CpuMatrix, "together", counted)
    return sizes


def problem(alpha, weight=None):
    objective = RowObjective("logistic", (1 / 600, 0, 1 / 600))
    return Problem(DESIGN, objective, DATA.s * 1.0, weight, np.full((1, 5), alpha), 0.2)


@pytest.mark.parametrize("directions", [None, ConjugateGradients()])
def test_solves_reach_their_own_optima_and_drop_out(reads, directions):
    problems, alone = [problem(alpha) for alpha in (100, 1, 1e-2, 1e-5)], []
    for each in problems:
        reads.clear()
        alone.append((minimize(each, START, OPTIONS, None, directions).theta, len(reads)))
    reads.clear()
    points = run(together(minimizing(each, START, OPTIONS, None, directions) for each in problems))
    assert_allclose([point.theta for point in points], [theta for theta, _ in alone], atol=1e-8)
    assert len(reads) <= max(count for _, count in alone) + 1
    assert reads == sorted(reads, reverse=True)
    assert reads[0] == 4 > reads[-1]


def test_only_so_many_go_on_at_a_time(reads):
    solves = [minimizing(problem(2.0**-k), START, OPTIONS) for k in range(7)]
    found = run(together([already("first"), *solves], most=3))
    assert max(reads) == 3
    assert found[0] == "first"
    assert (np.diff([point.value for point in found[1:]]) < 0).all()


def test_folds_share_a_report_but_not_a_limit_on_their_steps():
    folds = [problem(0.01, 1.0 * (np.arange(600) % 8 != k)) for k in range(8)]
    report = SolverReport()
    thetas = run(minimizing_alike(folds, START, SolverOptions(1e-10, max_iter=15), report))
    assert report.failure is None
    assert report.n_iter > 15
    assert_allclose(thetas, [minimize(each, START, OPTIONS).theta for each in folds], atol=1e-8)


def test_a_sweep_of_priors_shares_its_passes(reads):
    sweep_prior(NNPUClassifier(prior=DATA.prior), DATA.X, DATA.s)
    assert max(reads) >= 6


def test_a_sweep_grows_one_forest_for_all_its_other_priors(monkeypatch):
    grown, original = [], ensemble.fit_stack
    monkeypatch.setattr(ensemble, "fit_stack", lambda *a: grown.append(0) or original(*a))
    found = sweep_prior(NNPUClassifier(prior=DATA.prior, model="forest"), DATA.X, DATA.s)
    assert len(grown) == 2
    assert (np.diff(found.share_positive) >= 0).all()


@pytest.mark.parametrize("model", ["rbf", "forest", "ensemble"])
def test_the_fits_of_a_sweep_differ_by_their_priors_alone(model):
    estimator = AutoPUClassifier(prior=DATA.prior, model=model, random_state=0)
    found = sweep_prior(estimator, DATA.X, DATA.s, [DATA.prior + 1e-6])
    assert (found.highest_probability - found.lowest_probability).max() < 1e-3

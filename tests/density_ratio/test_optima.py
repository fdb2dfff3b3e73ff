"""Each solver's optimum against an independent solver's."""

import cvxopt
import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel

from pufast._backend.cpu import CpuBackend, CpuKernels
from pufast.density_ratio import KLIEP, KMM, ULSIF
from pufast.density_ratio._base import fit_tables


def samples(n, columns, shift, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, columns)), shift + 0.8 * rng.normal(size=(n * 3 // 4, columns))


def kmm_problem(source, target, gamma, alpha, B, eps):
    """The objective, and cvxopt's minimiser."""
    n = len(source)
    quadratic = rbf_kernel(source, gamma=gamma) + n * alpha * np.eye(n)
    linear = n * rbf_kernel(source, target, gamma=gamma).mean(axis=1) + n * alpha
    rows = np.vstack([-np.eye(n), np.eye(n), np.ones(n), -np.ones(n)])
    limits = np.r_[np.zeros(n), np.full(n, B), n * (1 + eps + 1e-11), n * (eps - 1)]
    options = {"show_progress": False, "reltol": 1e-10, "abstol": 1e-10}
    found = cvxopt.solvers.qp(
        *map(cvxopt.matrix, (quadratic, -linear, rows, limits)), options=options
    )
    return lambda w: w @ quadratic @ w / 2 - linear @ w, np.ravel(found["x"])


def closed(objective, weights, best):
    uniform = objective(np.ones(len(best)))
    return (uniform - objective(weights)) / (uniform - objective(best))


BOUNDS = [(1000, 0.9), (1.5, 0.9), (1000, 0.01), (2, 0), (1000, 5)]


@pytest.mark.parametrize(("B", "eps"), BOUNDS)
@pytest.mark.parametrize(("columns", "shift", "gamma"), [(1, 0.5, 1), (8, 0.3, 0.05), (3, 1.5, 2)])
@pytest.mark.parametrize(("tol", "share"), [(KMM().tol, 0.999), (1e-7, 0.999999)])
def test_exact_kmm(B, eps, columns, shift, gamma, tol, share):
    source, target = samples(100, columns, shift)
    model = KMM(solver="exact", gamma=gamma, B=B, eps=eps, tol=tol, max_iter=10**5, random_state=0)
    weights = model.fit(source, target).weights_
    objective, best = kmm_problem(source, target, gamma, 0, B, eps)
    assert ((weights >= 0) & (weights <= B)).all()
    assert abs(weights.mean() - 1) <= eps + 1e-10
    assert closed(objective, weights, best) >= share


@pytest.mark.parametrize("limit", [2**30, 0])
def test_exact_kmm_in_float32_with_and_without_a_stored_gram_matrix(limit, monkeypatch):
    source, target = samples(1030, 10, 0.1)
    model = KMM(solver="exact", gamma=0.05, eps=0.9, random_state=0)
    monkeypatch.setattr(CpuKernels, "storage_limit", lambda _: limit)
    monkeypatch.delattr(CpuKernels, "rbf" if limit == 0 else "product")
    weights = model.fit(source, target).weights_
    # With no bound but 0 in play, the optimum is that of non-negative least squares.
    gram = rbf_kernel(source, gamma=0.05)
    linear = len(source) * rbf_kernel(source, target, gamma=0.05).mean(axis=1)
    factor = np.linalg.cholesky(gram)
    best = scipy.optimize.nnls(factor.T, np.linalg.solve(factor, linear))[0]
    assert closed(lambda w: w @ gram @ w / 2 - linear @ w, weights, best) >= 0.999


@pytest.mark.parametrize(("B", "eps"), BOUNDS)
@pytest.mark.parametrize("solver", ["low-rank", "exact"])
@pytest.mark.parametrize("shift", [0.3, 2])
def test_penalised_kmm_with_every_row_a_centre(B, eps, solver, shift):
    source, target = samples(80, 5, shift)
    model = KMM(solver=solver, gamma=0.3, alpha=1e-3, B=B, eps=eps, random_state=0)
    model.set_params(tol=1e-11 if solver == "exact" else 1e-7).fit(source, target)
    assert_allclose(model.weights_, kmm_problem(source, target, 0.3, 1e-3, B, eps)[1], atol=2e-3)
    if solver == "low-rank":
        assert_allclose(model.predict(source), model.weights_, atol=1e-8)


@pytest.mark.parametrize("relative", [0, 0.3])
def test_ulsif(relative):
    source, target = samples(60, 3, 0.5)
    at_source, at_target = (rbf_kernel(X, target, gamma=0.7) for X in (source, target))

    def objective(coef):
        first, second = at_source @ coef, at_target @ coef
        squares = (1 - relative) * np.mean(first**2) + relative * np.mean(second**2)
        return squares / 2 - second.mean() + 0.01 * coef @ coef / 2

    best = scipy.optimize.minimize(objective, np.zeros(len(target)), jac="3-point", tol=1e-9).x
    model = ULSIF(gamma=0.7, alpha=0.01, relative=relative).fit(source, np.vstack([target] * 2))
    assert_allclose(model.weights_, np.maximum(at_source @ best, 0), atol=1e-5)


@pytest.mark.parametrize("gamma", [0.01, 0.5, 3])
def test_kliep(gamma):
    source, target = samples(80, 2, 0.3)
    kernel, means = (
        rbf_kernel(target, gamma=gamma),
        rbf_kernel(target, source, gamma=gamma).mean(axis=1),
    )
    best = scipy.optimize.minimize(
        lambda coef: -np.log(kernel @ coef).mean(),
        np.full(len(target), 1 / means.sum()),
        jac=lambda coef: -(1 / (kernel @ coef)) @ kernel / len(target),
        method="SLSQP",
        bounds=[(1e-14, None)] * len(target),
        constraints=scipy.optimize.LinearConstraint(means, 1, 1),
        options={"ftol": 1e-13, "maxiter": 1000},
    )
    model = KLIEP(gamma=gamma, tol=1e-8).fit(source, target)
    assert_allclose(model.weights_.mean(), 1)
    assert_allclose(np.log(model.predict(target)).mean(), -best.fun, atol=1e-7)


def test_kliep_is_not_upset_by_a_target_row_whose_kernels_underflow():
    source, target = samples(3000, 1, 0)
    near = KLIEP(gamma=1, n_components=20, random_state=0).fit(source, target).weights_
    target[0] = 1e3
    far = KLIEP(gamma=1, n_components=20, random_state=0).fit(source, target).weights_
    assert np.median(abs(far - near)) < 0.02


def test_exact_kmm_with_a_given_gamma_needs_no_seed():
    first, second = (KMM(solver="exact", gamma=0.5).fit(*samples(50, 3, 0.3)) for _ in range(2))
    assert (first.weights_ == second.weights_).all()


@pytest.mark.parametrize("alpha", ["auto", 1e-3])
def test_kmm_on_one_table_with_two_weightings_is_kmm_on_two_copies(alpha):
    table, _ = samples(1500, 3, 0.0)
    kept = (table[:, 0] < 1) * 1.0
    model = KMM(alpha=alpha, n_components=64, random_state=0)
    shared, copied = (
        fit_tables(model, CpuBackend(1), table, target, source_weight=kept)[kept > 0]
        for target in (table, table.copy())
    )
    assert np.ptp(copied) > 1
    assert_allclose(shared, copied, atol=1e-6)

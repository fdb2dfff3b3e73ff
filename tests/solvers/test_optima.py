"""Each convex solver's optimum against an independent solver of the published objective."""

import cvxopt
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from problems import logistic_problem, loss, pu_risks
from pufast import NNPUClassifier, SARPUClassifier, UPUClassifier, WPUClassifier

ALPHA = 0.01
SCENARIOS = ["censoring", "case-control"]


def theta_of(model):
    return np.append(model.coef_, model.intercept_)


def penalised(risk, X, alpha=ALPHA):
    return lambda theta: risk(X @ theta[:-1] + theta[-1]) + alpha * theta[:-1] @ theta[:-1] / 2


def scipy_optimum(objective, size):
    return minimize(objective, np.zeros(size), method="BFGS", jac="3-point", tol=1e-9)


def overfitting_problem(scenario):
    """Few rows and many columns, so that N < 0 at the unbiased optimum."""
    rng = np.random.default_rng(1)
    data = logistic_problem(60, scenario=scenario)
    return np.column_stack([data.X, rng.normal(size=(len(data.X), 8))]), data.s


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("name", ["logistic", "squared"])
def test_upu(name, scenario):
    data = logistic_problem(400, scenario=scenario)
    X, weight = data.X * [1, 30, 0.1, 1] + 2, np.random.default_rng(0).random(len(data.s))
    model = UPUClassifier(prior=0.4, loss=name, alpha=ALPHA, standardize=False, scenario=scenario)
    model.fit(X, data.s, weight)

    def risk(z):
        return sum(pu_risks(name, z, data.s, 0.4, scenario, weight))

    assert_allclose(theta_of(model), scipy_optimum(penalised(risk, X), 5).x, atol=2e-4)
    assert model.risk_ == pytest.approx(risk(model.decision_function(X)))


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("name", ["logistic", "squared"])
def test_nnpu_where_the_clip_is_active(name, scenario):
    X, s = overfitting_problem(scenario)
    options = {"prior": 0.5, "loss": name, "alpha": ALPHA, "standardize": False}
    unbiased = UPUClassifier(scenario=scenario, **options).fit(X, s)
    assert pu_risks(name, unbiased.decision_function(X), s, 0.5, scenario)[1] < -0.01

    def risks(point):
        return pu_risks(name, X @ point[:-2] + point[-2], s, 0.5, scenario)

    expected = minimize(  # the last variable bounds max(0, N) from above
        lambda point: risks(point)[0] + point[-1] + ALPHA * point[:-2] @ point[:-2] / 2,
        np.append(np.zeros(13), 1),
        method="SLSQP",
        constraints={"type": "ineq", "fun": lambda point: [point[-1], point[-1] - risks(point)[1]]},
        options={"ftol": 1e-13, "maxiter": 500},
    )
    model = NNPUClassifier(scenario=scenario, **options).fit(X, s)
    assert_allclose(theta_of(model), expected.x[:-1], atol=2e-4)
    assert model.risk_ + ALPHA * (model.coef_**2).sum() / 2 == pytest.approx(expected.fun, abs=1e-6)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("classifier", [UPUClassifier, NNPUClassifier])
def test_double_hinge_against_its_quadratic_program(classifier, dtype):
    X, s = overfitting_problem("censoring")
    X = X.astype(dtype)
    (n, d), ones, eye = X.shape, np.column_stack([X, np.ones(len(X))]), np.eye(len(X))
    # Variables: theta, a bound on each l(-z), a bound on each l(z), and one on the risk.
    zero, column = 0 * eye, np.zeros((n, 1))
    G = np.block(
        [[k * ones, -eye, zero, column] for k in (1, 0.5, 0)]
        + [[-k * ones, zero, -eye, column] for k in (1, 0.5, 0)]
    )
    h = np.tile(np.repeat([0, -0.5, 0], n), 2)
    risks = [np.concatenate([-0.5 * ones[s == 1].mean(0), np.full(n, 1 / n), 0 * s, [-1]])]
    if classifier is NNPUClassifier:
        risks.append(np.concatenate([np.zeros(d + 1 + n), 0.5 * s / s.sum(), [-1]]))
    P = np.diag(np.append(np.full(d, ALPHA), np.zeros(2 * n + 2)))
    q = np.append(np.full(len(P) - 1, 1e-10) * (np.arange(len(P) - 1) > d), 1)
    arguments = P, q, np.vstack([G, *risks]), np.append(h, np.zeros(len(risks)))
    solved = cvxopt.solvers.qp(*map(cvxopt.matrix, arguments), options={"show_progress": False})
    assert solved["status"] == "optimal"

    model = classifier(prior=0.5, loss="double-hinge", alpha=ALPHA, standardize=False).fit(X, s)
    value = model.risk_ + ALPHA * (model.coef_**2).sum() / 2
    assert value == pytest.approx(solved["primal objective"], abs=5e-6)


@pytest.mark.parametrize("name", ["sigmoid", "ramp"])
@pytest.mark.parametrize("classifier", [UPUClassifier, NNPUClassifier])
def test_a_loss_that_is_not_convex_ends_at_a_local_minimum(classifier, name):
    X, s = overfitting_problem("censoring")
    model = classifier(prior=0.5, loss=name, alpha=ALPHA, standardize=False).fit(X, s)

    def risk(z):
        positive, negative = pu_risks(name, z, s, 0.5)
        return positive + (max(negative, 0) if classifier is NNPUClassifier else negative)

    objective, theta = penalised(risk, X), theta_of(model)
    around = theta + 0.01 * np.random.default_rng(0).normal(size=(200, 13))
    assert objective(theta) < min(map(objective, around))


def test_wide_data_reaches_the_optimum_without_a_gram_matrix(monkeypatch):
    monkeypatch.delattr("pufast._core.gram")
    X = scipy.sparse.random(300, 5000, density=0.01, format="csr", random_state=0)
    s = (np.arange(300) % 4 == 0).astype(int)
    model = UPUClassifier(label_frequency=1, alpha=1e-3, standardize=False, tol=1e-9).fit(X, s)
    expected = LogisticRegression(C=1 / (300 * 1e-3), tol=1e-12, solver="newton-cg").fit(X, s)
    assert_allclose(theta_of(model), theta_of(expected), atol=1e-5)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_wpu_against_the_published_steps_on_scikit_learn(scenario):
    data = logistic_problem(500, scenario=scenario)
    X, s, censoring = data.X, data.s, scenario == "censoring"

    def regression(X, y, weight):
        model = LogisticRegression(C=1 / (ALPHA * weight.sum()), tol=1e-12, solver="newton-cg")
        return model.fit(X, y, weight)

    g = regression(X, s, np.ones(len(s))).predict_proba(X)[:, 1]
    c = s.mean() / 0.4 if censoring else s.sum() / (s.sum() + 0.4 * (1 - s).sum())
    q = np.clip((1 - c) / c * g / (1 - g), 0, 1)
    weight = np.append(np.where(s, censoring, q), np.where(s, 0, 1 - q))
    expected = regression(np.vstack([X, X]), np.repeat([1, 0], len(s)), weight)

    options = {"prior": 0.4, "alpha": ALPHA, "standardize": False, "scenario": scenario}
    assert_allclose(theta_of(WPUClassifier(**options).fit(X, s)), theta_of(expected), atol=1e-4)
    unweighted = WPUClassifier(weighted=False, **options).fit(X, s).predict_proba(X)[:, 1]
    assert_allclose(unweighted, np.minimum(g / c, 1) if censoring else q, atol=1e-4)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_sarpu_with_known_propensities(scenario):
    data = logistic_problem(500, scenario=scenario, propensity=lambda X: expit(X[:, 0] / 2))
    s, inverse = data.s, data.s / data.propensity

    def risk(z):
        if scenario == "censoring":
            return np.mean(inverse * loss("logistic", z) + (1 - inverse) * loss("logistic", -z))
        return sum(pu_risks("logistic", z, s, 0.4, scenario, np.where(s, inverse, 1)))

    prior = "auto" if scenario == "censoring" else 0.4
    model = SARPUClassifier(prior=prior, alpha=ALPHA, standardize=False, scenario=scenario)
    model.fit(data.X, s, propensity=data.propensity)
    assert_allclose(theta_of(model), scipy_optimum(penalised(risk, data.X), 5).x, atol=2e-4)
    assert model.prior_ == pytest.approx(inverse.mean() if scenario == "censoring" else 0.4)


def test_sarpu_maximises_the_likelihood():
    data = logistic_problem(3000, propensity=lambda X: expit(1.5 * X[:, 3]))

    def objective(theta):
        p = expit(data.X @ theta[:4] + theta[4]) * expit(data.X[:, 3] * theta[5] + theta[6])
        return -np.mean(np.log(np.where(data.s, p, 1 - p)))

    expected = scipy_optimum(objective, 7).x
    model = SARPUClassifier(propensity_features=[3], alpha=0, tol=1e-8).fit(data.X, data.s)
    assert_allclose(theta_of(model), expected[:5], atol=1e-4)
    propensity = expit(data.X[:, 3] * expected[5] + expected[6])
    assert_allclose(model.predict_propensity(data.X), propensity, atol=1e-4)


@pytest.mark.parametrize("awkward", [False, True])
def test_a_table_large_enough_to_be_sampled_reaches_the_same_optimum(awkward):
    """Awkward: rows sorted by label, and a column whose few values any sample would miss."""
    data, rng = logistic_problem(60_000), np.random.default_rng(0)
    X, s = np.column_stack([data.X, rng.normal(size=(60_000, 26))]), data.s
    if awkward:
        X, s = X[np.argsort(s)], np.sort(s)
        X[:, -1] = 0
        X[[1, 2, 7, 11, 59_999], -1] = [3, 2, 1, 4, 5]
    weight = rng.integers(1, 3, size=len(s))
    model = UPUClassifier(prior=data.prior, alpha=1e-4, standardize=False).fit(X, s, weight)
    target = s * data.prior / np.average(s, weights=weight)
    residual = weight * (expit(model.decision_function(X)) - target) / weight.sum()
    assert_allclose(np.append(residual @ X + 1e-4 * model.coef_, residual.sum()), 0, atol=2e-6)
    assert model.n_iter_ < 15

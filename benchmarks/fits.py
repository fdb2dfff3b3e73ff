"""The risk, the uPU fit and prediction, beside the fastest supervised code."""

from functools import partial

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import problems
from harness import Row, Suite, compare, faster, fastest, measure, within
from problems import classifier, fit_without_prior

suite = Suite("Linear fits")
run = suite.run

TOLERANCE = 1e-6


def soft_labels(problem):
    """The logistic uPU risk is the logistic loss on these labels."""
    return problem.labels * (problem.prior / problem.labels.mean())


def logistic_gradient(X, targets, coef, intercept):
    """The mean logistic loss's gradient in float64, with the intercept's entry last."""
    total = np.zeros(X.shape[1] + 1)
    for start in range(0, X.shape[0], 50_000):
        block = X[start : start + 50_000].astype(np.float64)
        residual = expit(block @ coef + intercept) - targets[start : start + 50_000]
        total += np.r_[block.T @ residual, residual.sum()]
    return total / X.shape[0]


def gradient_norm(X, targets, model, alpha):
    """The largest entry of the penalised gradient at a fitted model."""
    coef = np.ravel(model.coef_)
    gradient = logistic_gradient(X, targets, coef, np.ravel(model.intercept_)[0])
    return np.abs(gradient + np.r_[alpha * coef, 0]).max()


def supervised(problem, alpha, **options):
    """scikit-learn's fit to the true classes, with pufast's penalty."""
    model = LogisticRegression(C=1 / (alpha * len(problem.y)), max_iter=1000, **options)
    return partial(model.fit, problem.X, problem.y)


def upu(problem, **options):
    model = classifier("uPU", prior=problem.prior, **options)
    return measure(partial(model.fit, problem.X, problem.labels))


def versus(work, ours, problem, peer, peer_problem, target):
    answers = problem.describe(ours.result), peer_problem.describe(peer.result)
    return Row(work, ours.seconds, peer.label, peer.seconds, target, *answers)


def without_prior(work, problem, peer, target=None, method="uPU"):
    ours = measure(partial(fit_without_prior, method, problem.X, problem.labels))
    answer = f"{problem.describe(ours.result)}, prior {ours.result.prior_:.3f}"
    answer += f" (true {problem.prior:.3f})"
    return Row(f"{work}, no arguments", ours.seconds, peer.label, peer.seconds, target, answer)


def risk_call(problem):
    """Coefficients, a call that gives pufast's gradient there, and a gradient's relative error."""
    from pufast import ops

    X, labels = problem.X, problem.labels
    coef = (0.1 * np.random.default_rng(0).standard_normal(X.shape[1])).astype(X.dtype)
    exact = logistic_gradient(X, soft_labels(problem), coef, 0.0)[:-1]

    def call():
        return ops.risk_and_gradient(X, labels, coef, 0.0, prior=problem.prior)[1]

    return coef, call, lambda gradient: np.abs(gradient - exact).max() / np.abs(exact).max()


@suite.case
def risk_beside_one_read():
    """The logistic uPU risk and its gradient, beside a product that only reads the matrix. The
    error is relative to NumPy's gradient in float64, and must be under 1e-4."""
    problem = problems.dense(1_000_000, 108, np.float32)
    coef, call, error = risk_call(problem)
    ours, peer = (
        measure(call, repeats=20),
        fastest({"`X @ w`": lambda: problem.X @ coef}, repeats=20),
    )
    work, off = "`risk_and_gradient`, float32, 1,000,000 × 108", error(ours.result)
    figures = ours.seconds, peer.label, peer.seconds, within(1.25)
    yield Row(work, *figures, f"gradient error {off:.0e}", sound=bool(off < 1e-4))


@suite.case
def risk_beside_autograd():
    """The same risk written in PyTorch, on Adult's standardised training rows, with the tensors
    and each row's weight made beforehand."""
    import torch

    scaled = problems.adult().scaled()
    for dtype in (np.float64, np.float32):
        problem = problems.Problem(scaled.X.astype(dtype), scaled.y, None, None)
        coef, call, error = risk_call(problem)
        X, targets = map(torch.from_numpy, (problem.X, soft_labels(problem).astype(dtype)))

        def autograd(X=X, targets=targets, coef=coef):
            weights = torch.tensor(coef, requires_grad=True)
            intercept = torch.zeros((), dtype=X.dtype, requires_grad=True)
            z = X @ weights + intercept
            (torch.nn.functional.softplus(z) - targets * z).mean().backward()
            return weights.grad.numpy()

        ours, peer = measure(call, repeats=100), fastest({"PyTorch": autograd}, repeats=100)
        yield compare(
            f"`risk_and_gradient`, {dtype.__name__}, Adult",
            *(ours, peer, faster(3)),
            quality=lambda gradient, error=error: f"gradient error {error(gradient):.0e}",
            sound=error(ours.result) < 1e-4,
        )


@suite.case
def upu_adult():
    """From the dense 32,561 × 108 training array to a fitted model, with 30% of the positives
    labeled at random. The peers fit all the true labels, with the same penalty and their own
    looser tolerance of 1e-4. The faster of them carries the target."""
    from glum import GeneralizedLinearRegressor

    problem = problems.adult()
    scaled, ours = problem.scaled(), upu(problem)
    alpha = ours.result.alpha_
    newton = supervised(scaled, alpha, solver="newton-cholesky")
    glm = partial(GeneralizedLinearRegressor, family="binomial", alpha=alpha, l1_ratio=0)
    glum = {
        f"glum {solver}": partial(glm(solver=solver, gradient_tol=1e-4).fit, scaled.X, scaled.y)
        for solver in ("irls-ls", "lbfgs")
    }
    scikit_learn = fastest({"scikit-learn newton-cholesky": newton})
    peers = sorted([scikit_learn, fastest(glum, budget=1)], key=lambda peer: peer.seconds)
    yield versus("uPU fit, Adult", ours, problem, peers[0], scaled, faster(6))
    yield versus("uPU fit, Adult", ours, problem, peers[1], scaled, None)
    yield without_prior("uPU fit, Adult", problem, scikit_learn, faster(4))
    yield without_prior("AutoPU fit, Adult", problem, scikit_learn, within(2), "AutoPU")


@suite.case
def upu_dense():
    """500,000 × 100 standardised Gaussian columns in float64, independent or with a correlation of
    0.9 between neighbours. scikit-learn fits the true labels with the same penalty, by the faster
    of lbfgs and newton-cholesky, its two best solvers for such data. Both sides must bring the
    largest entry of the gradient, recomputed in NumPy, under 1e-6."""
    for name, correlation in {"independent": 0.0, "correlated": 0.9}.items():
        problem = problems.dense(500_000, 100, correlation=correlation).scaled()
        ours = upu(problem, tol=TOLERANCE)
        alpha = ours.result.alpha_
        norm = partial(gradient_norm, problem.X, problem.y, alpha=alpha)
        solvers = {
            f"scikit-learn {solver}": supervised(problem, alpha, solver=solver, tol=TOLERANCE)
            for solver in ("lbfgs", "newton-cholesky")
        }
        peer = fastest(solvers, accept=lambda model, norm=norm: norm(model) <= TOLERANCE)
        reached = gradient_norm(problem.X, soft_labels(problem), ours.result, alpha)
        work = f"uPU fit, dense, {name}"
        yield Row(
            *(work, ours.seconds, peer.label, peer.seconds, faster(3)),
            f"{problem.describe(ours.result)}, gradient {reached:.0e}",
            f"{problem.describe(peer.result)}, gradient {norm(peer.result):.0e}",
            sound=bool(reached <= TOLERANCE),
        )
        yield without_prior(work, problem, peer)


@suite.case
def upu_sparse():
    """200,000 × 1,000,000 with 50 entries a row: 0/1 "words" whose frequencies follow Zipf's law,
    and Gaussian values in uniformly drawn columns (with `standardize=False`, so that the penalties
    match). liblinear fits the true labels with the same penalty and its own tolerance of 1e-4, in
    the primal or the dual, whichever is faster."""
    for name, words in {"words": True, "uniform": False}.items():
        problem = problems.sparse(200_000, 1_000_000, 50, words=words)
        ours = upu(problem, standardize=words)
        liblinear = partial(supervised, problem, ours.result.alpha_, solver="liblinear")
        solvers = {"liblinear primal": liblinear(), "liblinear dual": liblinear(dual=True)}
        peer = fastest(solvers, threads=[1])
        yield versus(f"uPU fit, sparse, {name}", ours, problem, peer, problem, faster(2))
        if words:
            yield without_prior(f"uPU fit, sparse, {name}", problem, peer, within(1))


@suite.case
def predict_one_row():
    """`predict_proba` on one row of Adult, as the mean of 500 calls."""
    problem = problems.adult()
    scaled, model = problem.scaled(), upu(problem).result
    logistic = supervised(scaled, model.alpha_, solver="newton-cholesky")()
    ours = measure(partial(model.predict_proba, problem.X_test[:1]), number=500)
    call = partial(logistic.predict_proba, scaled.X_test[:1])
    peer = fastest({"scikit-learn": call}, number=500)
    answers = problem.describe(model), scaled.describe(logistic)
    yield Row(
        "`predict_proba`, one row", ours.seconds, peer.label, peer.seconds, faster(1), *answers
    )


if __name__ == "__main__":
    suite.main()

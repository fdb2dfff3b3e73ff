import numpy as np
from numpy.testing import assert_allclose

from pufast._solvers.design import Design
from pufast._solvers.problem import Problem
from pufast.classic import BiasedSVMClassifier

RNG = np.random.default_rng(0)
Y = RNG.random(1000) < 0.3
X = RNG.normal(size=(1000, 320)) + 2 * Y[:, None] * (np.arange(320) < 4)
S = Y & (RNG.random(1000) < 0.5)


def test_a_wide_fit_puts_few_rows_through_gram_matrices(monkeypatch):
    """Each such row costs the square of the columns."""
    gram, rows = Design.gram, []

    def counted(design, weight):
        rows.append(np.count_nonzero(weight))
        return gram(design, weight)

    monkeypatch.setattr(Design, "gram", counted)
    BiasedSVMClassifier(random_state=0).fit(X, S)
    assert sum(rows) < 30 * len(X)


def test_leaving_rows_out_of_the_hessian_moves_no_optimum(monkeypatch):
    found = BiasedSVMClassifier(cost=5).fit(X, S).decision_function(X)
    monkeypatch.setattr(Problem, "near_kinks", lambda _, point: point)
    assert_allclose(found, BiasedSVMClassifier(cost=5).fit(X, S).decision_function(X), atol=1e-3)

"""The model P(s=1|x) = c sigma(z), as a problem for Newton's method.

It serves case-control data too: pooled, the two samples are one table with a larger intercept.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import logit

from pufast._backend.matrix import GramPass
from pufast._data.pu_labels import PULabels
from pufast._solvers.design import Design
from pufast._solvers.problem import Point, Problem
from pufast._solvers.steps import Steps, run
from pufast._utils.typing import Array, Floats

# On z's intercept and on the log-odds of c. Without it either runs off where no plateau shows.
_INTERCEPT_PENALTY = (0.02, 0.2)


@dataclass(frozen=True)
class _ConstantPropensity(Problem):
    """Only the intercept of the second score moves, so one Gram matrix does for three."""

    def hessian(self, point: Point, step: int = 1) -> Steps[Floats]:
        size = self.penalty.shape[1]
        [(gram, _)] = yield [(self.design, GramPass(point.curvature[0]))]
        hessian = np.zeros((2 * size, 2 * size))
        hessian[:size, :size] = gram + np.diag(self.penalty[0])
        by_frequency = yield from self.hessian_product(point, _frequency(size))
        hessian[-1] = hessian[:, -1] = by_frequency.ravel()
        return hessian


def _frequency(size: int) -> Floats:
    """The direction in theta that moves c alone."""
    return np.eye(1, 2 * size, 2 * size - 1).reshape(2, size)


def likelihood_problem(
    design: Design, label: Array, weight: Array, penalty: Floats
) -> tuple[Problem, Floats]:
    """The problem and a start. ``weight`` counts rows, and ``penalty`` is on their sum."""
    total = float(weight.sum())
    pooled = PULabels(label, weight, censoring=True)
    share = pooled.labeled / total
    both = np.array([penalty, np.zeros_like(penalty)])
    both[:, -1] = _INTERCEPT_PENALTY
    free, start = _frequency(len(penalty)), np.zeros_like(both)
    free[0], start[:, -1] = 1, logit(min(np.sqrt(share), 0.999))
    objective = pooled.likelihood(1 / total)
    return _ConstantPropensity(design, objective, label, weight, both / total, share, free), start


def log_odds_variance(problem: Problem, point: Point, rows: float) -> float:
    """Of c, from the inverse of the Hessian."""
    shape, size = point.theta.shape, point.theta.size
    diagonal = problem.hessian_diagonal(point).ravel()
    hessian = LinearOperator(
        (size, size), lambda v: run(problem.hessian_product(point, v.reshape(shape))), dtype=float
    )
    scaling = LinearOperator((size, size), lambda v: v / diagonal, dtype=float)
    column = cg(hessian, _frequency(shape[1]).ravel(), rtol=1e-6, maxiter=500, M=scaling)[0]
    widest = 1 / _INTERCEPT_PENALTY[1]
    return min(float(column[-1]) / rows, widest) if column[-1] > 0 else widest

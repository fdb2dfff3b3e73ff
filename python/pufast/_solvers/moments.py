"""Quadratics in the scores' first and second moments, which may not be convex."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from pufast._solvers.conjugate_gradients import conjugate_gradients
from pufast._solvers.design import Design
from pufast._solvers.options import SolverOptions, SolverReport
from pufast._solvers.steps import already, run
from pufast._utils.typing import Array, Floats

NARROW = 600  # columns; beyond them no square matrix is formed
_PRODUCTS = 25  # for each step that max_iter allows


@dataclass(frozen=True)
class Quadratic:
    """H = the sum of weight x x' over the rows + means' coupling means, with no intercept."""

    design: Design
    weight: Array
    means: Floats
    """One vector in each row."""
    coupling: Floats

    @cached_property
    def dense(self) -> Floats:
        return self.design.gram(self.weight)[:-1, :-1] + self.means.T @ self.coupling @ self.means

    @cached_property
    def _diagonal(self) -> Floats:
        """A positive stand-in for it."""
        return float(abs(self.weight).sum()) * self.design.variance

    def _product(self, vector: Floats) -> Floats:
        rows = self.design.hessian_product(self.weight[None], np.append(vector, 0.0)[None])
        return rows[0, :-1] + self.coupling @ (self.means @ vector) @ self.means

    def solve(
        self, penalty: Floats, right: Floats, options: SolverOptions, report: SolverReport
    ) -> Floats | None:
        """The solution of (H + diag(penalty)) w = right, or None if that proves indefinite."""
        penalty = penalty + 1e-12 * (self._diagonal + (self._diagonal == 0))
        report.n_iter += 1
        if len(right) <= NARROW:
            factor, failed = dpotrf(self.dense + np.diag(penalty), lower=1)
            return None if failed else np.asarray(dpotrs(factor, right, lower=1)[0])
        solve = conjugate_gradients(
            lambda vector: already(self._product(vector) + penalty * vector),
            right,
            self._diagonal + penalty,
            enough=options.tol * float(np.linalg.norm(right)),
            max_steps=_PRODUCTS * options.max_iter,
        )
        solution, outcome = run(solve)
        if outcome == "unfinished":
            report.failure = (
                f"its linear system is unsolved after max_iter={options.max_iter} rounds. Raise "
                "max_iter or alpha."
            )
        return None if outcome == "indefinite" else solution

    def is_definite(self, penalty: Floats) -> bool:
        """Conjugate gradients cannot solve for a random vector and miss a negative direction."""
        right = np.random.default_rng(0).normal(size=len(penalty)) * np.sqrt(self._diagonal)
        options = SolverOptions(tol=1e-2 / np.sqrt(len(right)))
        return self.solve(penalty, right, options, SolverReport()) is not None

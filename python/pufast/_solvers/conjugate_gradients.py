"""Conjugate gradients, for a symmetric system that may prove not to be positive definite."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from pufast._solvers.steps import Steps
from pufast._utils.typing import Floats


def conjugate_gradients(
    multiply: Callable[[Floats], Steps[Floats]],
    right: Floats,
    diagonal: Floats,
    enough: float,
    max_steps: int,
) -> Steps[tuple[Floats, Literal["solved", "indefinite", "unfinished"]]]:
    """Solves multiply(x) = right from x = 0, until the residual's norm is at most ``enough``.

    ``diagonal`` is the positive preconditioner. On meeting a direction without positive curvature
    it gives the last x or, before the first step, that direction. Either points downhill.
    """
    inverse = 1 / diagonal
    solution, residual, search = np.zeros_like(right), right.copy(), right * inverse
    size = np.vdot(residual, search)
    for step in range(max_steps):
        if np.linalg.norm(residual) <= enough:
            return solution, "solved"
        product = yield from multiply(search)
        curvature = np.vdot(search, product)
        if not curvature > 0:
            return (solution if step else search), "indefinite"
        solution += size / curvature * search
        residual -= size / curvature * product
        scaled = residual * inverse
        size, previous = np.vdot(residual, scaled), size
        search *= size / previous
        search += scaled
    return solution, "unfinished"

"""Newton's method, and the rounds that take it through kinks and constraints."""

import sys
from dataclasses import dataclass, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from pufast._solvers.directions import Directions, directions_for
from pufast._solvers.problem import Point, Problem
from pufast._utils.typing import Floats
from pufast._utils.warn import warn

_MAX_ROUNDS = 30
_DOUBLE, _SINGLE = 1e-13, 1e-7  # how far rounding may move a value, as a share of its terms


@dataclass
class Control:
    """The limits that every solve of one fit obeys, and the record of how they went."""

    tol: float = 1e-6
    max_iter: int = 200
    verbose: bool = False
    n_iter: int = 0
    failure: str | None = None
    least_gain: float = 0.0
    """A solve also ends after a whole step that lowers the objective by less."""

    def rough(self) -> "Control":
        """Limits for a solve that only finds a start, and so cannot fail."""
        return Control(tol=1e-3, max_iter=30)

    def say(self, message: str) -> None:
        if self.verbose:
            print(message, file=sys.stderr, flush=True)

    def warn_if_failed(self, who: str) -> None:
        if self.failure:
            message = f"{who} did not converge: {self.failure}"
            warn(message, ConvergenceWarning)


def _line_search(
    problem: Problem, point: Point, direction: Floats, precision: float
) -> tuple[Point, float] | None:
    slope, step = float(np.vdot(point.gradient, direction)), 1.0
    if not problem.objective.traits.convex:
        # A long step can land on the plateau where every row has one class, and never leave it.
        reach = max(1.0, float(np.linalg.norm(point.theta)) / 2)
        step = reach / max(reach, float(np.linalg.norm(direction)))
    terms = abs(point.value) + float(np.abs(point.parts * problem.objective.mix).sum())
    rounding = precision * terms
    for _ in range(50 if slope < 0 else 0):
        trial = problem.at(point.theta + step * direction)
        rise = trial.value - point.value
        if rise <= 0.05 * step * slope and rise < -rounding:
            return trial, step
        if abs(rise) <= rounding:  # the value can no longer tell, but the gradient can
            return (trial, step) if trial.residual < point.residual else None
        del trial  # its row curvatures are as long as the table
        parabola = -slope * step / (2 * (rise - slope * step))
        step *= min(max(parabola, 0.1), 0.5) if np.isfinite(parabola) else 0.1
    return None


def _newton(
    problem: Problem, theta: Floats, tol: float, control: Control, directions: Directions
) -> tuple[Point, str | None]:
    """The last point, and why it is no optimum if it is not.

    Where float32 is much faster it goes as far as it can, and float64 checks or ends its work.
    """
    tolerance, last = tol * min(1.0, 20 * problem.share), control.n_iter + control.max_iter
    single = None if problem.objective.traits.quadratic else problem.design.in_single()
    if single is not None:
        rough = replace(problem, design=single)
        theta = _descend(rough, theta, tolerance, control, directions, last, _SINGLE)[0].theta
    return _descend(problem, theta, tolerance, control, directions, last, _DOUBLE)


def _descend(
    problem: Problem,
    theta: Floats,
    tolerance: float,
    control: Control,
    directions: Directions,
    last_step: int,
    precision: float,
) -> tuple[Point, str | None]:
    point, retried = problem.at(theta), False
    while control.n_iter < last_step:
        if point.residual <= tolerance:
            break
        control.n_iter += 1
        direction = directions.propose(problem, point, tolerance)
        found = _line_search(problem, point, direction, precision)
        directions.observe(point, *(found or (point, 0.0)))
        if found is None and retried:
            return point, (
                f"no step lowers the risk, though its gradient is still {point.residual:.1e}. "
                "Raise alpha or tol."
            )
        if found and found[1] == 1 and 0 < point.value - found[0].value < control.least_gain:
            return found[0], None
        point, retried = (found[0], False) if found else (point, True)
        control.say(
            f"step {control.n_iter}: objective {point.value:.10g}, gradient {point.residual:.2e}"
        )
    if point.residual <= tolerance:
        return point, None
    return point, (
        f"the gradient is still {point.residual:.1e} after max_iter={control.max_iter} steps. "
        "Raise max_iter, or raise alpha: with a weak penalty the risk may have no minimum."
    )


def _rounded(problem: Problem, width: float) -> Problem:
    bound = problem.constraint
    if bound is not None:
        bound = replace(bound, objective=replace(bound.objective, smoothing=width))
    return replace(problem, objective=replace(problem.objective, smoothing=width), constraint=bound)


def minimize(
    problem: Problem, theta: Floats, control: Control, directions: Directions | None = None
) -> Point:
    """Minimise from ``theta``, and note in ``control`` if that fails.

    A smooth problem takes one round of Newton's method. Otherwise each round smooths a kinked loss
    less, and moves a constraint's multiplier. Passing one ``directions`` to several similar
    problems lets them share a factorisation.
    """
    directions = directions or directions_for(problem)
    narrowest = max(10 * control.tol, 1e-7) if problem.objective.traits.kinked else 0.0
    width = 1.0 if narrowest else 0.0
    for _ in range(_MAX_ROUNDS):
        last = width <= narrowest
        tol = control.tol if last else max(control.tol, 1e-3 * width)
        point, failure = _newton(_rounded(problem, width), theta, tol, control, directions)
        theta, width = point.theta, max(width / 5, narrowest)
        if (bound := problem.constraint) is not None:
            violation = abs(point.multiplier - bound.multiplier) / bound.stiffness
            last = last and (violation <= control.tol * problem.share or failure is not None)
            stiffness = min(4 * bound.stiffness, 1e4 / problem.share)
            bound = replace(bound, multiplier=point.multiplier, stiffness=stiffness)
            problem = replace(problem, constraint=bound)
        if last:
            break
        point.curvature = None  # or it would outlive the whole next round
    else:
        failure = f"its constraint is still unmet after {_MAX_ROUNDS} rounds. Raise alpha or tol."
    control.failure = control.failure or failure
    return point

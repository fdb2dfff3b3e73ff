"""Newton's method, and the rounds that take it through kinks and constraints."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pufast._solvers.directions import Directions, directions_for
from pufast._solvers.options import SolverOptions, SolverReport
from pufast._solvers.problem import Point, Problem
from pufast._solvers.steps import Steps, run, together
from pufast._utils.typing import Floats

_MAX_ROUNDS = 30
_ENTRIES_IN_STEP = 2**20  # of all their thetas; each solve holds a dozen such vectors
_DOUBLE, _SINGLE = 1e-13, 1e-7  # how far rounding may move a value, as a share of its terms


def _line_search(
    problem: Problem, point: Point, direction: Floats, precision: float
) -> Steps[tuple[Point, float] | None]:
    slope, step = float(np.vdot(point.gradient, direction)), 1.0
    if not problem.objective.traits.convex:
        # A long step can land on the plateau where every row has one class, and never leave it.
        reach = max(1.0, float(np.linalg.norm(point.theta)) / 2)
        step = reach / max(reach, float(np.linalg.norm(direction)))
    terms = abs(point.value) + float(np.abs(point.parts * problem.objective.mix).sum())
    rounding = precision * terms
    for _ in range(50 if slope < 0 else 0):
        trial = yield from problem.at(point.theta + step * direction)
        rise = trial.value - point.value
        if rise <= 0.05 * step * slope and rise < -rounding:
            return trial, step
        if abs(rise) <= rounding:  # the value can no longer tell, but the gradient can
            return (trial, step) if trial.residual < point.residual else None
        del trial  # its row curvatures are as long as the table
        parabola = -slope * step / (2 * (rise - slope * step))
        step *= min(max(parabola, 0.1), 0.5) if np.isfinite(parabola) else 0.1
    return None


@dataclass
class _Newton:
    options: SolverOptions
    report: SolverReport
    directions: Directions
    steps_left: int = 0

    def solve(self, problem: Problem, theta: Floats, tol: float) -> Steps[tuple[Point, str | None]]:
        """The last point, and why it is no optimum if it is not.

        Where float32 is much faster it goes as far as it can, and float64 checks or ends its work.
        """
        tolerance = tol * min(1.0, 20 * problem.share)
        self.steps_left = self.options.max_iter
        single = None if problem.objective.traits.quadratic else problem.design.in_single()
        if single is not None:
            rough = replace(problem, design=single)
            theta = (yield from self._descend(rough, theta, tolerance, _SINGLE))[0].theta
        return (yield from self._descend(problem, theta, tolerance, _DOUBLE))

    def _descend(
        self, problem: Problem, theta: Floats, tolerance: float, precision: float
    ) -> Steps[tuple[Point, str | None]]:
        options, report, foreseeing = self.options, self.report, self.directions.foreseeing
        point, retried = (yield from foreseeing(problem).at(theta)), False
        while self.steps_left and not point.residual <= tolerance:
            report.n_iter, self.steps_left = report.n_iter + 1, self.steps_left - 1
            direction = yield from self.directions.propose(problem, point, tolerance)
            found = yield from _line_search(foreseeing(problem), point, direction, precision)
            self.directions.observe(point, *(found or (point, 0.0)))
            if found is None and retried:
                return point, (
                    f"no step lowers the risk, though its gradient is still {point.residual:.1e}. "
                    "Raise alpha or tol."
                )
            if found and found[1] == 1 and 0 < point.value - found[0].value < options.least_gain:
                return found[0], None
            point, retried = (found[0], False) if found else (point, True)
            options.say(
                f"step {report.n_iter}: objective {point.value:.10g}, gradient {point.residual:.2e}"
            )
        if point.residual <= tolerance:
            return point, None
        return point, (
            f"the gradient is still {point.residual:.1e} after max_iter={options.max_iter} steps. "
            "Raise max_iter, or raise alpha: with a weak penalty the risk may have no minimum."
        )


def _rounded(problem: Problem, width: float) -> Problem:
    bound = problem.constraint
    if bound is not None:
        bound = replace(bound, objective=replace(bound.objective, smoothing=width))
    return replace(problem, objective=replace(problem.objective, smoothing=width), constraint=bound)


def minimizing(
    problem: Problem,
    theta: Floats,
    options: SolverOptions,
    report: SolverReport | None = None,
    directions: Directions | None = None,
) -> Steps[Point]:
    """Minimise from ``theta``, and note in ``report`` if that fails.

    A smooth problem takes one round of Newton's method. Otherwise each round smooths a kinked loss
    less, and moves a constraint's multiplier. Passing one ``directions`` to several similar
    problems lets them share a factorisation.
    """
    report = report or SolverReport()
    newton = _Newton(options, report, directions or directions_for(problem))
    narrowest = max(10 * options.tol, 1e-7) if problem.objective.traits.kinked else 0.0
    width = 1.0 if narrowest else 0.0
    for _ in range(_MAX_ROUNDS):
        last = width <= narrowest
        tol = options.tol if last else max(options.tol, 1e-3 * width)
        point, failure = yield from newton.solve(_rounded(problem, width), theta, tol)
        theta, width = point.theta, max(width / 5, narrowest)
        if (bound := problem.constraint) is not None:
            violation = abs(point.multiplier - bound.multiplier) / bound.stiffness
            last = last and (violation <= options.tol * problem.share or failure is not None)
            stiffness = min(4 * bound.stiffness, 1e4 / problem.share)
            bound = replace(bound, multiplier=point.multiplier, stiffness=stiffness)
            problem = replace(problem, constraint=bound)
        if last:
            break
        point.curvature = np.empty(0)  # or it would outlive the whole next round
    else:
        failure = f"its constraint is still unmet after {_MAX_ROUNDS} rounds. Raise alpha or tol."
    report.failure = report.failure or failure
    return point


def minimize(
    problem: Problem,
    theta: Floats,
    options: SolverOptions,
    report: SolverReport | None = None,
    directions: Directions | None = None,
) -> Point:
    """`minimizing`, by itself."""
    return run(minimizing(problem, theta, options, report, directions))


def minimizing_alike(
    problems: Sequence[Problem],
    theta: Floats,
    options: SolverOptions,
    report: SolverReport | None = None,
) -> Steps[Floats]:
    """The optima of problems that differ little, such as folds.

    The first is solved from ``theta``. The others start from its optimum and its factorisation, and
    go in step.
    """
    first, *others = problems
    directions = directions_for(first)
    lead = yield from minimizing(first, theta, options, report, directions)
    if others:
        yield from directions.prepare(first, lead)
    solves = (minimizing(each, lead.theta, options, report, directions.fork()) for each in others)
    points = yield from together(solves, _ENTRIES_IN_STEP // theta.size)
    return np.array([point.theta for point in (lead, *points)])

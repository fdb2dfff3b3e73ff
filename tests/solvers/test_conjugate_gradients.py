import numpy as np

from pufast._solvers.conjugate_gradients import conjugate_gradients
from pufast._solvers.steps import already, run

RIGHT = np.array([1.0, 2.0, 3.0])
DEFINITE = np.array([[4.0, 1.0, 0.0], [1.0, 3.0, 1.0], [0.0, 1.0, 2.0]])


def solve(matrix, max_steps=10):
    diagonal = np.abs(matrix.diagonal())
    return run(
        conjugate_gradients(lambda v: already(matrix @ v), RIGHT, diagonal, 1e-12, max_steps)
    )


def test_a_definite_system_is_solved():
    solution, outcome = solve(DEFINITE)
    assert outcome == "solved"
    np.testing.assert_allclose(DEFINITE @ solution, RIGHT)


def test_too_few_steps_are_reported():
    assert solve(DEFINITE, max_steps=1)[1] == "unfinished"


def test_an_indefinite_system_still_gives_a_way_downhill():
    for diagonal in ([-1.0, -2.0, -3.0], [-1.0, 2.0, 3.0]):  # at the first step, and at a later one
        solution, outcome = solve(np.diag(diagonal))
        assert outcome == "indefinite"
        assert solution @ RIGHT > 0

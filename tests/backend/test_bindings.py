"""Nothing passed to the compiled module can make it read or write out of bounds."""

import numpy as np
import pytest

from pufast import _core

X = np.ones((3, 2))
MATRIX = _core.CheckedMatrix(X)
INDICES, INDPTR = np.array([0, 1, 1], np.int32), np.array([0, 2, 3])
UNALIGNED = np.frombuffer(bytes(49), float, offset=1)
READ_ONLY = np.broadcast_to(np.ones(3), (1, 3))


def evaluate(**changes):
    arguments = {
        "matrix": MATRIX,
        "kind": "logistic",
        "mix": (1, 0, 1),
        "smoothing": 0,
        "offset": 0,
    }
    arguments |= {"coef": np.ones((1, 3)), "label": np.ones(3), "weight": None, "curvature": None}
    matrix, *evaluation = (arguments | changes).values()
    return _core.together(matrix, [tuple(evaluation)], [], False, 1)[0][0]


def test_the_baseline_calls_work():
    assert evaluate()[0][0] == pytest.approx(3 * np.logaddexp(0, -3))
    assert _core.CheckedMatrix(np.ones(3), INDICES, INDPTR, 2).canonical
    assert not _core.CheckedMatrix(np.ones(3), INDICES[::-1].copy(), INDPTR, 2).canonical
    assert not _core.gram(_core.CheckedMatrix(X[:0]), np.ones(0), 2).any()


@pytest.mark.parametrize(
    "call",
    [
        lambda: _core.CheckedMatrix(np.ones(3)),
        lambda: _core.CheckedMatrix(X.astype(int)),
        lambda: _core.CheckedMatrix(X.astype(">f8")),
        lambda: _core.CheckedMatrix(X[:, :0]),
        lambda: _core.CheckedMatrix(np.ones((6, 6))[::2, ::2]),
        lambda: _core.CheckedMatrix(UNALIGNED.reshape(3, 2)),
        lambda: _core.CheckedMatrix(X, np.ones(1)),
        lambda: _core.CheckedMatrix(np.ones(2), INDICES, INDPTR, 2),
        lambda: _core.CheckedMatrix(np.ones(3), INDICES, INDPTR, 1),
        lambda: _core.CheckedMatrix(np.ones(3), INDICES, INDPTR, 2**31),
        lambda: _core.CheckedMatrix(np.ones(3), INDICES - 1, INDPTR, 2),
        lambda: _core.CheckedMatrix(np.ones(3), INDICES.astype(np.int64), INDPTR, 2),
        lambda: _core.CheckedMatrix(np.ones(3), INDICES, INDPTR[:0], 2),
        lambda: _core.CheckedMatrix(np.ones(3), INDICES, np.array([0, 9, 3]), 2),
        lambda: _core.CheckedMatrix(np.ones(3), INDICES, np.array([0, 2, 4]), 2),
        lambda: _core.CheckedMatrix(np.ones(3), INDICES, np.array([-1, 2, 3]), 2),
        lambda: _core.scores(MATRIX, np.ones(2), 1),
        lambda: _core.scores(MATRIX, np.ones(6)[::2], 1),
        lambda: _core.scores(MATRIX, UNALIGNED[:3], 1),
        lambda: _core.scores(MATRIX, np.ones(3), 0),
        lambda: _core.scores(None, np.ones(3), 1),
        lambda: evaluate(kind="hinge"),
        lambda: evaluate(kind="censoring-likelihood"),
        lambda: evaluate(label=np.ones(3, np.float32)),
        lambda: evaluate(weight=np.ones(2)),
        lambda: evaluate(curvature=np.ones(3)),
        lambda: evaluate(curvature=READ_ONLY),
        lambda: evaluate(label=np.ones(2, np.uint8)),
        lambda: _core.together(MATRIX, [], [(np.ones((1, 3)), np.ones((2, 3)))], False, 1),
        lambda: _core.scores(MATRIX, np.ones((2, 2)), 1),
        lambda: _core.label_lines(X.T, np.arange(2.0), 1),
        lambda: _core.label_lines(X, np.arange(2, dtype=np.float32), 1),
        lambda: _core.label_lines(X, np.arange(1.0), 1),
        lambda: _core.label_lines(X[0], np.arange(2.0), 1),
        lambda: _core.gram(MATRIX, np.ones(4), 1),
        lambda: _core.gram(_core.CheckedMatrix(np.ones(3), INDICES, INDPTR, 10**9), np.ones(2), 1),
        lambda: _core.column_moments(MATRIX, np.ones(2), 1),
        lambda: _core.pack(_core.CheckedMatrix(np.ones(3), INDICES, INDPTR, 2), 9, 1),
        lambda: _core.select_isa("mmx"),
    ],
)
def test_bad_arguments_raise(call):
    with pytest.raises((ValueError, TypeError)):
        call()


@pytest.mark.parametrize("position", [0, 1, 4096, 4097, 9999])
def test_one_bad_index_is_found_anywhere_in_a_long_row(position):
    values, indices, indptr = np.ones(10_000), np.arange(10_000, dtype=np.int32), np.r_[0, 10_000]
    assert _core.CheckedMatrix(values, indices, indptr, 10_000).canonical
    indices[position] = abs(position - 1)
    assert not _core.CheckedMatrix(values, indices, indptr, 10_000).canonical
    for outside in (-1, 10_000):
        indices[position] = outside
        with pytest.raises(ValueError, match="corrupt"):
            _core.CheckedMatrix(values, indices, indptr, 10_000)

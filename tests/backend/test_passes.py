"""The compiled matrix passes against the NumPy reference."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pufast import _core
from pufast._backend.cpu import CpuBackend
from pufast._backend.matrix import GramPass, ProductPass, RiskPass
from pufast._backend.objectives import KINDS, RowObjective
from pufast._backend.reference.passes import ReferenceMatrix, alone, label_lines
from strategies import LAYOUTS, lay_out, rngs, tables, threads

pytestmark = pytest.mark.usefixtures("isa")


def pair(table, n_threads, rng=None):
    """The compiled matrix and its reference; with ``rng``, dense ones are centred at times."""
    centre = None
    if rng is not None and isinstance(table, np.ndarray) and rng.random() < 0.5:
        centre = rng.normal(size=table.shape[1]).astype(table.dtype).astype(float)
    return CpuBackend(n_threads).matrix(table, centre), ReferenceMatrix(table, centre)


def assert_close(actual, expected, tolerance=1e-11):
    scale = max(1.0, np.abs(expected).max())
    assert_allclose(actual, expected, rtol=0, atol=tolerance * scale, equal_nan=False)


@given(tables(), threads, rngs)
def test_scores(table, n_threads, rng):
    matrix, reference = pair(table, n_threads, rng)
    coef = rng.normal(size=table.shape[1] + 1)
    assert_close(matrix.scores(coef), reference.scores(coef))


@pytest.mark.parametrize("kind", KINDS)
@given(tables(), threads, rngs, st.sampled_from([0.0, 0.3]), st.sampled_from([0.3, 5, 1e4]))
def test_evaluate(kind, table, n_threads, rng, smoothing, size):
    matrix, reference = pair(table, n_threads, rng)
    n, d = table.shape
    objective = RowObjective(kind, tuple(rng.normal(size=3)), smoothing, rng.normal())
    coef = size * rng.normal(size=(objective.n_scores, d + 1)) / np.sqrt(d)
    label = rng.random(n) if rng.random() < 0.3 else rng.integers(2, size=n).astype(float)
    weight = rng.random(n) * rng.integers(3, size=n) if rng.random() < 0.5 else None
    curvature, expected_curvature = np.full((2, objective.n_curvatures, n), np.nan)

    parts, gradient = matrix.evaluate(objective, coef, label, weight, curvature)
    expected = reference.evaluate(objective, coef, label, weight, expected_curvature)

    tolerance = 1e-11 if size < 1e4 else 1e-9
    assert_close(parts, expected[0], tolerance)
    assert_close(gradient, expected[1], tolerance)
    assert_close(curvature, expected_curvature, tolerance)


@given(tables(), threads, rngs)
def test_evaluate_in_native_precision(table, n_threads, rng):
    matrix, reference = pair(table, n_threads)
    n, d = table.shape
    arguments = RowObjective("logistic", (1, -1, 1)), rng.normal(size=(1, d + 1)), rng.random(n)
    actual = matrix.evaluate(*arguments, native_precision=True)
    for got, expected in zip(actual, reference.evaluate(*arguments), strict=True):
        assert_close(got, expected, 1e-5 if table.dtype == np.float32 else 1e-11)


def test_logistic_terms_keep_their_relative_accuracy_in_the_tails():
    z = np.concatenate([np.linspace(-700, 700, 281), np.linspace(-4, 4, 401)])
    objective, one = RowObjective("logistic", (1, 0, 0)), np.ones(1)
    matrix, reference = pair(np.zeros((1, 1)), 1)
    actual, expected = (
        [np.append(*m.evaluate(objective, np.array([[0, score]]), one)) for score in z]
        for m in (matrix, reference)
    )
    assert_allclose(actual, expected, rtol=2e-15)


@given(tables(), threads, rngs, st.sampled_from([1, 2]))
def test_hessian_product(table, n_threads, rng, n_scores):
    matrix, reference = pair(table, n_threads, rng)
    curvature = rng.normal(size=(2 * n_scores - 1, table.shape[0]))
    vector = rng.normal(size=(n_scores, table.shape[1] + 1))
    assert_close(
        matrix.hessian_product(curvature, vector), reference.hessian_product(curvature, vector)
    )


def random_pass(rng, n, d):
    if rng.random() < 0.3:
        n_scores = rng.integers(1, 3)
        return ProductPass(
            rng.normal(size=(2 * n_scores - 1, n)), rng.normal(size=(n_scores, d + 1))
        )
    objective = RowObjective(rng.choice(KINDS), tuple(rng.normal(size=3)), 0.3, rng.normal())
    coef = rng.normal(size=(objective.n_scores, d + 1)) / np.sqrt(d)
    label = rng.random(n) if rng.random() < 0.5 else rng.integers(2, size=n).astype(np.uint8)
    weight = rng.random(n) * rng.integers(3, size=n) if rng.random() < 0.5 else None
    return RiskPass(objective, coef, label, weight, np.full((objective.n_curvatures, n), np.nan))


@given(tables(), threads, rngs, st.sampled_from([2, 3, 5, 9, 17, 40]), st.booleans())
def test_many_passes_together(table, n_threads, rng, count, native):
    matrix, reference = pair(table, n_threads, rng)
    passes = [random_pass(rng, *table.shape) for _ in range(count)]
    passes.insert(1, GramPass(rng.random(table.shape[0])))
    single = table.dtype == np.float32
    for work, sums in zip(passes, matrix.together(passes, native), strict=True):
        tolerance = 1e-4 if single and (native or isinstance(work, GramPass)) else 1e-11
        curvature = work.curvature.copy() if isinstance(work, RiskPass) else None
        expected = alone(reference, work)
        assert_close(sums.values, expected.values, tolerance)
        if curvature is not None:
            assert_close(sums.parts, expected.parts, tolerance)
            assert_close(curvature, work.curvature, tolerance)


@given(tables(), threads, rngs, st.integers(1, 40))
def test_scores_of_each(table, n_threads, rng, count):
    matrix, reference = pair(table, n_threads, rng)
    coef = rng.normal(size=(count, table.shape[1] + 1))
    assert_close(matrix.scores_of_each(coef), reference.scores_of_each(coef))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("layout", ["C", "F", "csr"])
def test_a_non_finite_entry_reaches_every_problem(bad, layout):
    values = np.ones((9, 19))
    values[4, 17] = bad
    work = RiskPass(RowObjective("logistic", (1, 0, 1)), np.ones((1, 20)), *np.zeros((2, 9)))
    for sums in CpuBackend(1).matrix(lay_out(values, layout)).together([work] * 11):
        assert not np.isfinite(sums.values).all()


@given(rngs, threads, st.sampled_from(["?", "i1", "i2", "f4", "i8", "f8"]), st.booleans())
def test_label_lines(rng, n_threads, dtype, stray):
    labels = rng.integers(2, size=(rng.integers(1, 300), rng.choice([1, 7, 40]))).astype(dtype)
    labels.flat[rng.integers(labels.size)] = 2 if stray else 1
    values = np.array([0, 1], dtype)
    found, expected = _core.label_lines(labels, values, n_threads), label_lines(labels, values)
    assert (expected is None) == (stray and dtype != "?")
    assert_array_equal(found, expected, strict=True)


@given(tables(), threads, rngs, st.sampled_from([1.0, 1e-60]))
def test_gram(table, n_threads, rng, size):
    matrix, reference = pair(table, n_threads, rng)
    weight = rng.normal(size=table.shape[0]) * rng.integers(3, size=table.shape[0])
    gram = matrix.gram(weight * size) / size
    assert_close(gram, reference.gram(weight), 2e-5 if table.dtype == np.float32 else 1e-11)
    assert_array_equal(gram, gram.T)


@given(tables(), threads, rngs, st.sampled_from(LAYOUTS))
def test_column_moments(table, n_threads, rng, layout):
    values = ReferenceMatrix(table).values.astype(table.dtype)
    values[:, ::3] = values[:, ::3] > 0
    values[rng.random(values.shape) < 0.02] = np.nan
    matrix, reference = pair(lay_out(values, layout), n_threads, rng)
    weight = rng.integers(3, size=len(values)).astype(float) if rng.random() < 0.5 else None
    moments = matrix.column_moments(weight)
    assert_close(moments, reference.column_moments(weight))
    assert_array_equal(moments[2] > 0, np.isnan(values).any(axis=0))


@given(tables(layout=st.sampled_from(LAYOUTS[:6])), threads)
def test_pack(table, n_threads):
    table[table > 0.5] = 1  # ones are not read a second time
    table[0, -1] = np.nan
    expected = scipy.sparse.csr_matrix(table)
    packed = CpuBackend(n_threads).pack(table, expected.nnz)
    for name in ("data", "indices", "indptr"):
        assert_array_equal(getattr(packed, name), getattr(expected, name), strict=True)
    assert CpuBackend(n_threads).pack(table, expected.nnz - 1) is None


@given(rngs, threads)
def test_unsorted_and_repeated_sparse_indices_add_up(rng, n_threads):
    indptr = np.append(0, rng.integers(9, size=30).cumsum())
    entries = rng.normal(size=indptr[-1]), rng.integers(5, size=indptr[-1]), indptr
    matrix, reference = pair(scipy.sparse.csr_matrix(entries, shape=(30, 5)), n_threads)
    weight, coef = rng.normal(size=30), rng.normal(size=6)
    assert_close(matrix.gram(weight), reference.gram(weight))
    assert_close(matrix.scores(coef), reference.scores(coef))


@pytest.mark.parametrize("n_threads", [1, 3])
def test_a_sparse_matrix_wide_enough_to_be_prefetched(n_threads):
    rng = np.random.default_rng(0)
    table = scipy.sparse.random(70, 40_000, density=0.002, format="csr", random_state=0)
    matrix, reference = pair(table, n_threads)
    arguments = RowObjective("logistic", (1, -1, 1)), rng.normal(size=(1, 40_001)), rng.random(70)
    assert_close(matrix.evaluate(*arguments)[1], reference.evaluate(*arguments)[1])
    assert_close(matrix.column_moments(), reference.column_moments())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("layout", ["C", "F", "csr"])
def test_a_non_finite_entry_reaches_the_gradient(kind, bad, layout):
    values = np.ones((9, 19))
    values[4, 17] = bad
    objective = RowObjective(kind, (1, 0, 1))
    matrix = CpuBackend(1).matrix(lay_out(values, layout))
    _, gradient = matrix.evaluate(objective, np.ones((objective.n_scores, 20)), *np.zeros((2, 9)))
    assert not np.isfinite(gradient).all()


@pytest.mark.parametrize("layout", ["C", "F", "csr"])
def test_threaded_sums_repeat_bit_for_bit(layout):
    rng = np.random.default_rng(0)
    matrix = CpuBackend(4).matrix(lay_out(rng.normal(size=(20_000, 21)), layout))
    arguments = RowObjective("logistic", (1, 0, 1)), rng.normal(size=(1, 22)), rng.random(20_000)
    results = {
        matrix.evaluate(*arguments)[1].tobytes() + matrix.gram(arguments[2]).tobytes()
        for _ in range(8)
    }
    assert len(results) == 1


@pytest.mark.parametrize("kind", ["logistic", "censoring-likelihood"])
@pytest.mark.parametrize("n_threads", [1, 2])
def test_a_sparse_matrix_full_enough_to_pair_coefficients_with_gradients(kind, n_threads):
    rng, n, d, length = np.random.default_rng(0), 70, 140_001, 17_000
    entries = rng.normal(size=n * length), rng.integers(d, size=n * length)
    table = scipy.sparse.csr_matrix((*entries, np.arange(n + 1) * length), shape=(n, d))
    matrix, reference = pair(table, n_threads)
    objective = RowObjective(kind, (1, -1, 1))
    coef, curvature = rng.normal(size=(objective.n_scores, d + 1)) / 100, np.empty((3, n))
    arguments = objective, coef, rng.random(n), None, curvature[: objective.n_curvatures]
    for got, expected in zip(
        matrix.evaluate(*arguments), reference.evaluate(*arguments), strict=True
    ):
        assert_close(got, expected)


def test_a_back_end_checks_its_largest_sparse_table_once():
    backend, table = CpuBackend(1), scipy.sparse.csr_matrix(np.arange(12.0).reshape(4, 3))
    matrix = backend.matrix(table)
    assert_array_equal(backend.matrix(table[:2]).scores(np.ones(4)), [4, 13])
    assert backend.matrix(table) is matrix
    corrupt = table.copy()
    corrupt.indices[-1] = 3
    with pytest.raises(ValueError, match="corrupt"):
        backend.matrix(corrupt)

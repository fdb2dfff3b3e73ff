"""The compiled kernel primitives against the NumPy reference."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pufast import _core
from pufast._backend.cpu import CpuKernels
from pufast._backend.reference.kernels import ReferenceKernels
from strategies import column_counts, dtypes, lay_out, layouts, rngs, threads

pytestmark = pytest.mark.usefixtures("isa")

REFERENCE = ReferenceKernels()
TOLERANCE = {np.float32: 5e-5, np.float64: 1e-11}
counts = st.integers(1, 40) | st.sampled_from([145, 257, 300])


@st.composite
def pairs(draw, x_rows=counts, y_rows=counts, columns=column_counts):
    """Two tables that share some rows, a column scale, and a gamma, from wide to narrow."""
    rng, n, m, d = draw(rngs), draw(x_rows), draw(y_rows), draw(columns)
    density = draw(st.sampled_from([1.0, 0.5, 0.05, None])) or rng.random(d) ** 4
    values = rng.normal(size=(n + m, d)) * (rng.random((n + m, d)) < density)
    place = draw(st.sampled_from(["origin", "far", "clusters", "outliers"]))
    share = {"origin": 0, "far": 1, "clusters": 0.5, "outliers": 0.04}[place]
    values[rng.random(n + m) < share, 0] += draw(st.sampled_from([30, 1e4, 1.7e9]))
    shared = min(n, m, 5)
    values[:shared] = values[n : n + shared]
    x = lay_out(values[:n].astype(draw(dtypes)), draw(layouts))
    y = lay_out(values[n:].astype(draw(dtypes)), draw(layouts))
    scale = rng.uniform(0.1, 3, d) if draw(st.booleans()) else None
    return x, y, scale, draw(st.sampled_from([1e-12, 0.3, 1, 30, 1e6])) / d


@given(pairs(), threads)
def test_distances(case, n_threads):
    x, y, scale, _ = case
    found = CpuKernels(n_threads).distances(x, y, scale)
    assert_allclose(found, REFERENCE.distances(x, y, scale), rtol=1e-11, atol=0)


@given(pairs() | pairs(st.just(8), st.just(70), st.just(1500)), dtypes, threads)
def test_rbf(case, dtype, n_threads):
    x, y, scale, gamma = case
    found = CpuKernels(n_threads).rbf(x, y, gamma, dtype, scale)
    assert found.dtype == dtype
    assert found.max() <= 1
    expected = REFERENCE.rbf(x, y, gamma, np.float64, scale)
    assert_allclose(found, expected, rtol=4 * TOLERANCE[dtype], atol=1e-30)


@given(
    pairs() | pairs(st.integers(1, 20), st.just(4100), st.integers(1, 9)),
    dtypes,
    threads,
    rngs,
    st.sampled_from([1, 1e-60, 1e60]),
)
def test_matvec(case, dtype, n_threads, rng, size):
    x, y, scale, gamma = case
    weights = size * rng.normal(size=y.shape[0])
    found = CpuKernels(n_threads).matvec(x, y, weights, gamma, dtype, scale)
    kernel = REFERENCE.rbf(y, x, gamma, np.float64, scale).T
    allowed = TOLERANCE[dtype] * (kernel @ abs(weights) + 1e-12 * size)
    assert (abs(found - kernel @ weights) <= allowed).all()


@given(pairs(), dtypes)
def test_a_row_does_not_depend_on_the_others(case, dtype):
    x, y, scale, gamma = case
    whole = CpuKernels(2).rbf(x, y, gamma, dtype, scale)
    assert_array_equal(CpuKernels(1).rbf(x[-1:], y, gamma, dtype, scale), whole[-1:])


@given(rngs, dtypes, st.sampled_from([0.05, 1e5]))
def test_very_wide_sparse_tables(rng, dtype, gamma):
    narrow = rng.normal(size=(90, 60)) * (rng.random((90, 60)) < rng.random(60) ** 6)
    narrow[-5:] = narrow[:5]
    packed = scipy.sparse.csr_matrix(narrow)
    columns = np.sort(rng.choice(2**21 - 1, 60, replace=False)) * 1024
    wide = scipy.sparse.csr_matrix(
        (packed.data, columns[packed.indices], packed.indptr), shape=(90, 2**31 - 1)
    )
    found = CpuKernels(2).rbf(wide[:50], wide[50:], gamma, dtype)
    expected = REFERENCE.rbf(narrow[:50], narrow[50:], gamma, dtype)
    assert_allclose(found, expected, atol=TOLERANCE[dtype])


@pytest.mark.parametrize("layout", ["C", "csr"])
@pytest.mark.parametrize("gamma", [1e-300, 1.0, 1.7e308])
@pytest.mark.parametrize(("dtype", "huge"), [(np.float32, 3e38), (np.float64, 1e150)])
def test_huge_values_do_not_overflow(layout, gamma, dtype, huge):
    values = np.zeros((40, 4), dtype)
    values[:, 0] = np.arange(40)
    values[[1, 2, 3, 4, 5], [0, 0, 1, 1, 2]] = huge, -huge, huge, -huge, 1
    table = lay_out(values, layout)
    with np.errstate(over="ignore"):
        expected = REFERENCE.rbf(table, table, gamma, dtype)
    assert_allclose(CpuKernels(1).rbf(table, table, gamma, dtype), expected, atol=1e-4)


@given(counts, column_counts | st.just(1500), column_counts, dtypes, threads, rngs, st.booleans())
def test_product(n, depth, width, dtype, n_threads, rng, triangular):
    a, b = rng.normal(size=(n, depth)).astype(dtype), rng.normal(size=(depth, width)).astype(dtype)
    b = (np.triu(b) if triangular else b) / dtype(np.sqrt(depth))
    found, expected = np.full((n + 1, width), np.nan, dtype), np.full((n + 1, width), np.nan)
    CpuKernels(n_threads).product(a, b, found[:n])
    REFERENCE.product(a, b, expected[:n])
    assert_allclose(found, expected, atol=TOLERANCE[dtype])


@given(counts | st.just(1031), dtypes, threads, rngs)
def test_symmetric_product(n, dtype, n_threads, rng):
    half = rng.random((n, n)).astype(dtype)
    gram, vector = half + half.T, rng.normal(size=n)
    found = CpuKernels(n_threads).symmetric_product(gram, vector)
    assert_allclose(found, REFERENCE.symmetric_product(gram, vector), atol=5 * TOLERANCE[dtype])


@given(counts, rngs, st.sampled_from([-50, 0, 1, 50]), st.sampled_from([0, 0.1, 1]))
def test_project(n, rng, offset, slack):
    values, step = offset + 3 * rng.normal(size=n), rng.uniform(0.01, 2, n)
    weight = rng.random(n) * (rng.random(n) < 0.8)
    weight[0] = 1
    bounds = rng.choice([1, 2.5, 1000]), weight.sum() * (1 - slack), weight.sum() * (1 + slack)
    found, shift = CpuKernels(1).project(values, step, weight, *bounds)
    expected, _ = REFERENCE.project(values, step, weight, *bounds)
    assert_allclose(weight * found, weight * expected, atol=1e-9)
    assert_allclose(found, np.clip(values + shift * step, 0, bounds[0]), atol=1e-12)


DENSE = _core.CheckedMatrix(np.ones((3, 2)))
SQUARE = _core.CheckedMatrix(np.ones((2, 2)))
UNSORTED = _core.CheckedMatrix(np.ones(2), np.array([1, 0], np.int32), np.array([0, 2]), 2)
SPARSE = _core.CheckedMatrix(np.ones(2), np.array([0, 1], np.int32), np.array([0, 1, 2]), 2)
ONES = np.ones(3)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (_core.distances, (DENSE, _core.CheckedMatrix(np.ones((3, 3))), None, 1), "same columns"),
        (_core.distances, (DENSE, UNSORTED, None, 1), "sorted"),
        (_core.distances, (DENSE, DENSE, ONES, 1), "scale"),
        (_core.distances, (DENSE, DENSE, None, 0), "threads"),
        (_core.rbf, (DENSE, DENSE, np.nan, False, None, 1), "gamma"),
        (_core.matvec, (DENSE, SQUARE, ONES, 1.0, False, None, 1), "weights"),
        (_core.matvec, (DENSE, DENSE, ONES.astype("f"), 1.0, False, None, 1), "weights"),
        (_core.product, (DENSE, DENSE, np.ones((3, 2)), 1), "shape or type"),
        (_core.product, (DENSE, SPARSE, np.ones((3, 2)), 1), "dense"),
        (_core.product, (DENSE, SQUARE, np.ones((2, 2)), 1), "out"),
        (_core.product, (DENSE, SQUARE, np.ones((3, 2), "f"), 1), "out"),
        (_core.symmetric_product, (DENSE, ONES, 1), "square"),
        (_core.symmetric_product, (SQUARE, ONES, 1), "vector"),
        (_core.project, (ONES, ONES[:2], ONES, 1.0, 0.0, 1.0), "step"),
    ],
)
def test_the_bindings_refuse_what_does_not_fit(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)


@pytest.mark.parametrize("layout", ["C", "csr"])
def test_empty_and_non_finite_input_returns(layout):
    kernels = CpuKernels(2)
    empty, bad = lay_out(np.ones((0, 2)), layout), lay_out(np.array([[np.nan, np.inf]]), layout)
    for x, y in [(empty, bad), (bad, empty), (empty, empty), (bad, bad)]:
        assert kernels.distances(x, y).shape == (x.shape[0], y.shape[0])
        assert kernels.rbf(x, y, 1.0, np.float32).shape == (x.shape[0], y.shape[0])
        assert kernels.matvec(x, y, np.ones(y.shape[0]), 1.0, np.float32).shape == x.shape[:1]
    assert kernels.project(ONES, 0 * ONES, ONES, np.nan, 5.0, np.nan)[0].shape == (3,)

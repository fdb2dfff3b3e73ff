"""The CUDA primitives of the kernel methods against the NumPy reference."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pufast._backend.reference.kernels import ReferenceKernels
from strategies import dtypes, lay_out, rngs, tables

reference = ReferenceKernels()
counts = st.integers(1, 20) | st.sampled_from([63, 64, 65, 150, 260])


@st.composite
def table_pairs(draw):
    """Two tables, gamma and a scale. A quarter of them are sparse enough to be merged."""
    rng = draw(rngs)
    if draw(st.integers(0, 3)):
        width = st.just(draw(st.integers(1, 20) | st.sampled_from([32, 33, 50])))
        x, y = draw(tables(counts, width)), draw(tables(counts, width))
    else:
        shapes = [(draw(counts), 300), (draw(st.integers(1, 70)), 300)]
        values = [rng.normal(size=shape) * (rng.random(shape) < 0.015) * 8 for shape in shapes]
        x, y = (lay_out(v.astype(draw(dtypes)), "csr") for v in values)
    scale = rng.choice([0, 0.3, 1, 1.7], x.shape[1]) if draw(st.booleans()) else None
    return x, y, draw(st.sampled_from([0.05, 1.0])) / x.shape[1], scale


def tolerance(dtype):
    return 2e-6 if dtype == np.float32 else 1e-13


@given(pair=table_pairs())
def test_distances(gpu, place, pair):
    x, y, _, scale = pair
    actual = gpu.kernels.distances(place(x), place(y), scale).get()
    assert_allclose(actual, reference.distances(x, y, scale), rtol=1e-13, strict=True)


@given(pair=table_pairs(), dtype=dtypes)
def test_rbf(gpu, place, pair, dtype):
    x, y, gamma, scale = pair
    actual = gpu.kernels.rbf(place(x), place(y), gamma, dtype, scale).get()
    expected = reference.rbf(x, y, gamma, dtype, scale)
    assert_allclose(actual, expected, rtol=0, atol=tolerance(dtype), strict=True)


@given(pair=table_pairs(), dtype=dtypes, rng=rngs)
def test_matvec(gpu, place, pair, dtype, rng):
    x, y, gamma, scale = pair
    weights = rng.normal(size=y.shape[0])
    actual = gpu.kernels.matvec(place(x), place(y), gpu.to_device(weights), gamma, dtype, scale)
    expected = reference.matvec(x, y, weights, gamma, dtype, scale)
    bound = tolerance(dtype) * np.abs(weights).sum()
    assert_allclose(actual.get(), expected, rtol=0, atol=bound, strict=True)


@pytest.mark.parametrize(("n", "m"), [(3, 2000), (2000, 70)])
def test_matvec_when_either_table_is_long(gpu, n, m):
    rng = np.random.default_rng(0)
    arrays = rng.normal(size=(n, 2)), rng.normal(size=(m, 2)), rng.random(m)
    actual = gpu.kernels.matvec(*map(gpu.to_device, arrays), 0.5, np.float64).get()
    assert_allclose(actual, reference.matvec(*arrays, 0.5, np.float64), rtol=1e-13)


@pytest.mark.parametrize(
    ("dtype", "layout", "density"),
    [(np.float32, "C", 1), (np.float64, "F", 1), (np.float64, "csr", 0.01)],
)
def test_pairs_that_fill_the_gpu(gpu, cupy, place, dtype, layout, density):
    """There are more tiles than an H100 runs blocks at once."""
    rng = np.random.default_rng(0)
    n, m = (130, 70) if cupy.__version__ == "stand-in" else (2100, 1300)
    x, y = (
        lay_out(rng.standard_normal((rows, 70), dtype) * (rng.random((rows, 70)) < density), layout)
        for rows in (n, m)
    )
    expected, weights = reference.rbf(x, y, 0.01, np.float64), rng.random(m) / m
    stored = gpu.kernels.rbf(place(x), place(y), 0.01, dtype)
    summed = gpu.kernels.matvec(place(x), place(y), gpu.to_device(weights), 0.01, dtype)
    assert_allclose(stored.get(), expected, rtol=0, atol=tolerance(dtype))
    assert_allclose(summed.get(), expected @ weights, rtol=0, atol=tolerance(dtype))


def test_a_sparse_table_is_never_made_dense(gpu):
    columns = np.array([0, 2**22 - 1, 5, 2**22 - 1])
    x = scipy.sparse.csr_matrix(([1.0, 2, 3, 4], columns, [0, 2, 2, 4]), shape=(3, 2**22))
    actual = gpu.kernels.distances(gpu.to_device(x), gpu.to_device(x)).get()
    assert_array_equal(actual, [[0, 5, 14], [5, 0, 25], [14, 25, 0]])


@pytest.mark.parametrize("layout", ["C", "csr"])
@pytest.mark.parametrize("stored", [np.float32, np.float64])
@pytest.mark.parametrize("gamma", [1e-80, 1e-12, 1.0, 1e6, 1e80])
def test_accuracy_holds_far_from_the_origin_at_any_gamma(gpu, place, layout, stored, gamma):
    rng = np.random.default_rng(0)
    x = lay_out((rng.normal(size=(9, 3)) + np.array([1.7e9, 1e4, 0])).astype(stored), layout)
    actual = gpu.kernels.rbf(place(x), place(x), gamma, np.float32).get()
    assert_array_equal(actual.diagonal(), 1)
    assert_allclose(actual, reference.rbf(x, x, gamma, np.float32), rtol=0, atol=2e-6)


@given(rng=rngs, dtype=dtypes, n=counts)
def test_products(gpu, rng, dtype, n):
    a, b = rng.normal(size=(n, 7)).astype(dtype), rng.normal(size=(7, 3)).astype(dtype)
    out = gpu.xp.empty((n, 3), dtype)
    gpu.kernels.product(gpu.to_device(a), gpu.to_device(b), out)
    assert_allclose(out.get(), a.astype(float) @ b, atol=100 * tolerance(dtype))

    gram, vector = a @ a.T, rng.normal(size=n)
    actual = gpu.kernels.symmetric_product(gpu.to_device(gram), gpu.to_device(vector)).get()
    expected = reference.symmetric_product(gram, vector)
    assert_allclose(actual, expected, atol=100 * n * tolerance(dtype), strict=True)


@given(
    rng=rngs,
    n=st.integers(1, 40) | st.sampled_from([511, 513, 1500, 3500]),
    offset=st.sampled_from([-1e6, -3, 0, 1, 5, 1e6]),
    upper=st.sampled_from([1.0, 1.5, 1000.0]),
    slack=st.sampled_from([0, 0.01, 0.9]),
)
def test_project(gpu, rng, n, offset, upper, slack):
    values, step = offset + rng.normal(size=n), np.exp(2 * rng.normal(size=n))
    weight = rng.integers(3, size=n) + (np.arange(n) == 0) * 1.0
    bounds = upper, weight.sum() * (1 - slack), weight.sum() * (1 + slack)
    projected, shift = gpu.kernels.project(*map(gpu.to_device, (values, step, weight)), *bounds)
    expected, expected_shift = reference.project(values, step, weight, *bounds)
    assert_allclose(shift.get(), expected_shift, rtol=1e-9, atol=1e-9, strict=True)
    assert_allclose(projected.get(), expected, atol=1e-9 * (1 + abs(offset)))


@pytest.mark.parametrize(
    ("values", "upper", "low", "high", "shift"),
    [
        ([-1, -5, -9], 1, 1, 1, 2),  # the sum stays at 1 for every shift from 2 to 5
        ([2, 5, 9], 1, 0, 0, -9),
        ([-1, -5, -9], 1, 3, 3, 10),
        ([-1, -5, -9], np.inf, 2, 3, 3),
    ],
)
def test_project_takes_the_nearest_end_of_a_flat_stretch(gpu, values, upper, low, high, shift):
    values, ones = gpu.to_device(np.array(values, float)), gpu.xp.ones(3)
    _, found = gpu.kernels.project(values, ones, ones, upper, low, high)
    assert found.item() == pytest.approx(shift, rel=1e-12)


def test_a_projection_that_fills_the_gpu(gpu, cupy):
    """More blocks than a warp has lanes exchange their sums, and a stale one would show."""
    rng = np.random.default_rng(0)
    n, repeats = (5000, 2) if cupy.__version__ == "stand-in" else (300_001, 100)
    arrays = rng.normal(size=n), np.exp(rng.normal(size=n)), rng.random(n)
    bounds, placed = (3.0, 0.9 * n, n), [gpu.to_device(array) for array in arrays]
    first = gpu.kernels.project(*placed, *bounds)[0].get()
    assert_allclose(first, reference.project(*arrays, *bounds)[0], rtol=0, atol=1e-9)
    for _ in range(repeats):
        assert_array_equal(gpu.kernels.project(*placed, *bounds)[0].get(), first)


def test_project_ends_on_nan(gpu):
    values, ones = gpu.to_device(np.array([np.nan, 1])), gpu.xp.ones(2)
    assert np.isnan(gpu.kernels.project(values, ones, ones, 5, 2, 2)[0].get()[0])


@pytest.mark.parametrize("layout", ["C", "csr"])
def test_the_steps_of_an_iteration_never_wait_for_the_gpu(gpu, place, traffic, layout):
    x, ones = place(lay_out(np.eye(5), layout)), gpu.xp.ones(5)
    gram = gpu.kernels.rbf(x, x, 1.0, np.float32)
    traffic.downloads.clear()
    gpu.kernels.matvec(x, x, ones, 1.0, np.float32)
    gpu.kernels.project(gpu.kernels.symmetric_product(gram, ones), ones, ones, 10, 4, 6)
    assert traffic.downloads == []


def test_the_storage_limit_follows_the_limit_of_the_pool(gpu):
    pool = gpu.xp.get_default_memory_pool()
    unlimited = gpu.kernels.storage_limit()
    pool.set_limit(size=pool.used_bytes() + 2**20)
    try:
        assert gpu.kernels.storage_limit() == 2**19 < unlimited
    finally:
        pool.set_limit(size=0)

"""The compiled binning and hashing of rows against the NumPy reference."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pufast import _core
from pufast._backend.cpu import core_matrix
from pufast._backend.reference import bagged as reference
from strategies import column_counts, dtypes, lay_out, layouts, rngs, row_counts, threads


def awkward_table(rng, n, width, dtype):
    """Columns of numbers, of ties, of about as many codes as bins, of one value and of extremes."""
    limits = np.finfo(dtype)
    extremes = [np.inf, limits.max, limits.smallest_subnormal, 0, 1, 1 + limits.eps]
    kinds = [
        lambda: rng.normal(size=n),
        lambda: rng.normal(size=n).round(1),
        lambda: rng.permutation(n) % rng.choice([2, 254, 255, 256, 257, 1000]),
        lambda: np.full(n, rng.choice([0, 3, np.nan])),
        lambda: rng.choice(extremes, n) * rng.choice([-1, 1], n),
    ]
    X = np.column_stack([kinds[kind]() for kind in rng.integers(len(kinds), size=width)])
    X = X.astype(dtype)
    for value in (0, np.nan):
        X[rng.random(X.shape) < rng.choice([0, 0, 0, 0.1, 0.7], width)] = value
    return X


def edges_of(X, layout="C", n_threads=1):
    starts, edges = _core.find_edges(core_matrix(lay_out(X.T, layout)), n_threads)
    assert (starts[0], starts[-1]) == (0, len(edges))
    return np.split(edges, starts[1:-1])


def bins_of(X, edges, layout="C", n_threads=1):
    starts = np.cumsum([0, *map(len, edges)], dtype=np.int32)
    return _core.bin_rows(core_matrix(lay_out(X, layout)), starts, np.concatenate(edges), n_threads)


@given(row_counts | st.integers(250, 1500), st.integers(1, 20), dtypes, layouts, threads, rngs)
def test_edges(n, width, dtype, layout, n_threads, rng):
    X = awkward_table(rng, n, width, dtype)
    for edges, column in zip(edges_of(X, layout, n_threads), X.T, strict=True):
        assert_array_equal(edges, reference.find_edges(column))


@given(row_counts, column_counts, dtypes, layouts, threads, rngs)
def test_bins(n, width, dtype, layout, n_threads, rng):
    X = awkward_table(rng, n, width, dtype)
    edges = edges_of(X[: rng.integers(1, n + 1)])
    for j, own in enumerate(edges):
        X[rng.integers(n, size=len(own)), j] = own

    bins = bins_of(X, edges, layout, n_threads)

    assert_array_equal(bins[:, :width], reference.bin_rows(X, edges))
    assert not bins[:, width:].any()


@given(st.integers(1, 1500), dtypes, rngs)
def test_bins_rise_with_the_values_and_keep_up_to_255_apart(n, dtype, rng):
    X = awkward_table(rng, n, 8, dtype)
    for bins, column in zip(bins_of(X, edges_of(X)).T[:8], X.T, strict=True):
        known = ~np.isnan(column)
        assert_array_equal(bins > 0, known)
        values, first = np.unique(column[known], return_index=True)
        steps = set(np.diff(bins[known][first].astype(int)))
        assert steps <= ({1} if len(values) <= 255 else {0, 1})


def test_many_values_get_finer_bins_in_the_tails_and_a_common_one_takes_only_one():
    X = np.append(np.arange(1.0, 20_001), np.zeros(20_000))[:, None]
    sizes = np.bincount(bins_of(X, edges_of(X))[:, 0])
    assert len(sizes) > 240
    assert sizes[1] == 20_000
    assert sizes[-5:].max() < sizes[128] / 10


@given(st.integers(1, 60), st.integers(1, 9), dtypes, layouts, rngs)
def test_rows_share_a_hash_only_with_their_copies(n, width, dtype, layout, rng):
    codes = rng.integers(rng.integers(1, 6), size=(n, width))
    X = np.array([0, np.nan, 1, -1, 0.1], dtype)[codes]
    X[(codes < 2) & (rng.random(X.shape) < 0.5)] *= -1
    X[(codes == 1) & (rng.random(X.shape) < 0.5)] = -np.nan

    hashes = _core.hash_rows(core_matrix(lay_out(X, layout)), 1)

    assert hashes.tolist() == [reference.hash_row(row) for row in X]
    assert_array_equal(hashes == hashes[:, None], (codes == codes[:, None]).all(axis=2))


def test_threads_change_no_hash():
    X = core_matrix(awkward_table(np.random.default_rng(0), 5001, 20, np.float32))
    assert_array_equal(_core.hash_rows(X, 3), _core.hash_rows(X, 1))


def int32(*values):
    return np.array(values, np.int32)


def test_a_stored_zero_is_like_any_other():
    stored = _core.CheckedMatrix(np.array([0.0, 2.0]), int32(0, 1), np.array([0, 2]), 3)
    dense = core_matrix(np.array([[0.0, 2.0, 0.0]]))
    assert_array_equal(_core.hash_rows(stored, 1), _core.hash_rows(dense, 1))
    assert_array_equal(_core.find_edges(stored, 1)[1], [1.0])


@pytest.mark.parametrize("indices", [(1, 1), (1, 0)])
def test_repeated_or_unsorted_entries_are_refused(indices):
    X = _core.CheckedMatrix(np.ones(2), int32(*indices), np.array([0, 2]), 2)
    for kernel, arguments in [
        (_core.find_edges, ()),
        (_core.hash_rows, ()),
        (_core.bin_rows, (int32(0, 0, 0), np.zeros(0))),
    ]:
        with pytest.raises(ValueError, match="repeat no entry"):
            kernel(X, *arguments, 1)


def test_a_sample_too_large_to_count_is_refused():
    X = _core.CheckedMatrix(np.zeros(0), int32(), np.array([0, 0]), 2**31 - 1)
    with pytest.raises(ValueError, match="too large"):
        _core.find_edges(X, 1)


@pytest.mark.parametrize(
    ("starts", "edges", "message"),
    [
        (int32(0, 1), [1], "starts must be"),
        (np.array([0, 1, 2]), [1, 2], "starts must be"),
        (int32(-1, 0, 1), [1], "starts must rise"),
        (int32(0, 2, 1), [1], "starts must rise"),
        (int32(0, 255, 255), range(255), "starts must rise"),
        (int32(0, 1, 2), [1], "edges must be"),
        (int32(0, 0, 2), [2, 1], "edges must rise"),
        (int32(0, 0, 2), [1, np.nan], "edges must rise"),
        (int32(0, 1, 2), [1, np.nan], "edges must rise"),
    ],
)
def test_damaged_edges_are_refused(starts, edges, message):
    with pytest.raises(ValueError, match=message):
        _core.bin_rows(core_matrix(np.eye(2)), starts, np.array(edges, float), 1)

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.metrics import pairwise

from pufast.ops._kernels import rbf_kernel, rbf_matvec


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csc_array, scipy.sparse.coo_matrix])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_agreement_with_scikit_learn(form, dtype):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(50, 7)).astype(dtype), rng.normal(size=(30, 7)).astype(dtype)
    weights, expected = rng.normal(size=30), pairwise.rbf_kernel(X, Y, gamma=0.2)
    kernel, sums = rbf_kernel(form(X), Y, gamma=0.2), rbf_matvec(X, form(Y), weights, gamma=0.2)
    assert kernel.dtype == sums.dtype == dtype
    assert_allclose(kernel, expected, atol=20 * np.finfo(dtype).eps)
    assert_allclose(sums, expected @ weights, atol=100 * np.finfo(dtype).eps)


def test_repeated_sparse_indices_are_summed():
    X = scipy.sparse.csr_matrix(([1.0, 5.0, 2.0], [1, 0, 1], [0, 3]), shape=(1, 2))
    assert_allclose(rbf_kernel(X, [[5, 3], [5, 2]], gamma=1), [[1, np.exp(-1)]])


@pytest.mark.parametrize(
    ("X", "Y", "weights", "gamma", "message"),
    [
        ([[1, 2]], [[1]], [1], 1, "X has 2 columns, but Y has 1"),
        ([[1, np.nan]], [[1, 2]], [1], 1, "X contains NaN in column 1"),
        ([[1, 2]], [[np.inf, 2]], [1], 1, "Y contains infinity in column 0"),
        ([[1, 2]], [[1, 2]], [1, 2], 1, "but Y has 1 rows"),
        ([[1, 2]], [[1, 2]], [np.nan], 1, "weights is nan at row 0"),
        ([[1, 2]], [[1, 2]], [1], 0, "gamma=0"),
        ([[1, 2]], [[1, 2]], [1], np.inf, "gamma=inf"),
    ],
)
def test_bad_input(X, Y, weights, gamma, message):
    with pytest.raises(ValueError, match=message):
        rbf_matvec(X, Y, weights, gamma=gamma)

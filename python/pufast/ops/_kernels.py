"""The public RBF operations."""

import numpy as np

from pufast._backend import Backend, deliver, use_device
from pufast._data.arrays import as_finite_pair, as_vector
from pufast._data.params import check_number
from pufast._utils.typing import Array, Given


def _weights(backend: Backend, weights: Given, rows: int) -> Array:
    shape = tuple(weights.shape) if hasattr(weights, "shape") else np.asarray(weights).shape
    if shape != (rows,):
        raise ValueError(f"weights has shape {shape}, but Y has {rows} rows. Give one for each.")
    vector = as_vector(backend, weights, rows, "weights")
    finite = backend.xp.isfinite(vector)
    if not bool(finite.all()):
        row = int(finite.argmin())
        raise ValueError(f"weights is {float(vector[row])} at row {row}. Give finite values.")
    return vector


def rbf_kernel(X: Given, Y: Given, *, gamma: float) -> Array:
    """The matrix of exp(-gamma * |X[i] - Y[j]|²).

    Parameters
    ----------
    X, Y : arrays or sparse matrices of shapes (n, d) and (m, d)
        Finite values. Accuracy does not depend on how far they are from the origin.
    gamma : float
        Positive.

    Returns
    -------
    array of shape (n, m)
        float32 if X and Y both are, otherwise float64.

    Examples
    --------
    >>> rbf_kernel([[0.0], [1.0]], [[1.0]], gamma=0.5).round(3).tolist()
    [[0.607], [1.0]]
    """
    gamma = check_number("gamma", gamma)
    with use_device("auto", None, X, Y) as backend:
        x, y = as_finite_pair(backend, X, Y, ("X", "Y"))
        kernel = backend.kernels.rbf(x, y, gamma, np.result_type(x.dtype, y.dtype))
        return deliver(backend, kernel, X)


def rbf_matvec(X: Given, Y: Given, weights: Given, *, gamma: float) -> Array:
    """``rbf_kernel(X, Y, gamma=gamma) @ weights``, without storing the matrix.

    Parameters
    ----------
    X, Y : arrays or sparse matrices of shapes (n, d) and (m, d)
        Finite values.
    weights : array of shape (m,)
        Finite, of either sign.
    gamma : float
        Positive.

    Returns
    -------
    array of shape (n,)
        float32 if X and Y both are, otherwise float64.

    Examples
    --------
    >>> rbf_matvec([[0.0]], [[0.0], [1.0]], [1.0, 2.0], gamma=0.5).round(3).tolist()
    [2.213]
    """
    gamma = check_number("gamma", gamma)
    with use_device("auto", None, X, Y, weights) as backend:
        x, y = as_finite_pair(backend, X, Y, ("X", "Y"))
        dtype = np.result_type(x.dtype, y.dtype)
        sums = backend.kernels.matvec(x, y, _weights(backend, weights, y.shape[0]), gamma, dtype)
        return deliver(backend, sums.astype(dtype, copy=False), X)
